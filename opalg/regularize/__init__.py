"""Schemes, the rule that chooses α, and `solve`."""
