"""The types that enter and leave the package, and the rules for their fields."""
