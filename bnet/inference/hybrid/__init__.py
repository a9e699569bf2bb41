"""Exact inference in conditional linear Gaussian networks."""
