"""Document word sequence embedding (DSE), the input of B-CNN and of some baselines.

Each word is followed by three *extension words*: two categories and an entity class.
"""
