"""B-CNN, the Boltzmann-convolutional network of Yan et al. (2018).

`architecture`, `settings`, `parameters` and `scorer` can be imported without PyTorch.
"""
