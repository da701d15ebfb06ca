"""Training and testing several methods on the same splits."""
