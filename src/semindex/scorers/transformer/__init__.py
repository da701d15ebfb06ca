"""A fine-tuned Hugging Face encoder, with attention for each label.

`settings`, `parameters` and `scorer` can be imported without PyTorch.
"""
