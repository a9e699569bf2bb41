"""Conditional probability distributions (CPDs): one protocol, and a module for each kind."""
