"""Code that B-CNN and the transformer share. Only `base` can be imported without PyTorch."""
