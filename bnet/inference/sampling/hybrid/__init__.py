"""Sampling of networks in which a continuous variable is unobserved, or is a parent."""
