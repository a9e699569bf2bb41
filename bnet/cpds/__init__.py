"""Conditional probability distributions (CPDs): one protocol, and one file for each kind.

`base.py` has the protocol of a whole CPD, and `parameters.py` that of the distributions in its rows. A kind that the
language writes as `keyword(...)` registers itself when its file is imported here.
"""

from bnet.cpds import beta, gaussian, lifetimes, noisy_max, poisson, uniform

__all__ = ["beta", "gaussian", "lifetimes", "noisy_max", "poisson", "uniform"]
