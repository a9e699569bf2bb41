"""Samples of a model, and estimates from them that say how far they can be trusted."""
