"""The semantic tags of the RDSM paper, and the scorers that use them."""
