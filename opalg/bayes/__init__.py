"""Priors, conditioning, the evidence, and `posterior`."""
