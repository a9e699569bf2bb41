"""Bayesian networks: write a model, question it in textbook notation, and draw it.

Only the names in `__all__` are public. The submodules are not.
"""

from bnet.collector import without_garbage_collection as _without_garbage_collection

# With NumPy and networkx, these imports make over 100,000 objects, none of which is garbage.
with _without_garbage_collection():
    from bnet.api.builder import Builder
    from bnet.api.density import Density
    from bnet.api.dynamic import HMM
    from bnet.api.evidence import Likelihood
    from bnet.api.loading import example, from_pgmpy, from_pyagrum, load, loads
    from bnet.api.results import Assignment, Distribution, Estimate, Independence
    from bnet.api.static import Network
    from bnet.api.structure import learn
    from bnet.api.table import Table
    from bnet.compat import addresses as _addresses
    from bnet.errors import BnetError, BnetWarning, DataError, ImpossibleEvidence, ModelError, QueryError, TooLarge

__all__ = [
    "HMM",
    "Assignment",
    "BnetError",
    "BnetWarning",
    "Builder",
    "DataError",
    "Density",
    "Distribution",
    "Estimate",
    "ImpossibleEvidence",
    "Independence",
    "Likelihood",
    "ModelError",
    "Network",
    "QueryError",
    "Table",
    "TooLarge",
    "example",
    "from_pgmpy",
    "from_pyagrum",
    "learn",
    "load",
    "loads",
]

# Pickles of format 1 name modules and classes that are not in the code.
_addresses.install()
