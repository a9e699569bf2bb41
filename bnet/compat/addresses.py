"""The addresses that pickles of format 1 name, and that the code does not have.

`pickle` imports a module and asks it for a name. A module that is gone is made up when it is imported, and one that
has other contents gets a `__getattr__`. Neither loads anything until a pickle asks.
"""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

_FORMAT1 = "bnet.compat.format1"
# These stand for what was cached, or can be worked out again.
_UNUSED = f"{_FORMAT1}:Record"
_UNUSED_TUPLE = f"{_FORMAT1}:UnusedTuple"


def _moved(module: str, *names: str) -> dict[str, str]:
    """Return the addresses of some names that another module has."""
    return {name: f"{module}:{name}" for name in names}


# For each module, what each of its names leads to.
_RETIRED_MODULES = {
    "bnet.api.hmm": _moved("bnet", "HMM"),
    "bnet.api.network": _moved("bnet", "Network", "example", "from_pgmpy", "from_pyagrum", "load", "loads"),
    "bnet.language.plain": {"_TypedRows": f"{_FORMAT1}:TypedRows"},
    "bnet.language.program": _moved(_FORMAT1, "Program"),
    "bnet.model.densities": {
        **_moved(_FORMAT1, "Normals", "Poissons"),
        "Density": f"{_FORMAT1}:Table",
        "Vector": _UNUSED,
    },
    "bnet.model.diagrams": {
        **_moved(_FORMAT1, "Choice", "StateDiagram"),
        "Flat": _UNUSED_TUPLE,
        "_SilentAtTheEnd": _UNUSED,
    },
    "bnet.model.events": {
        **_moved("bnet.expressions.tree", "And", "Not", "Or"),
        "Is": "bnet.expressions.tree:InStates",
    },
    "bnet.model.gates": _moved(_FORMAT1, "Gate"),
    "bnet.model.model": _moved(_FORMAT1, "Family", "Model"),
    "bnet.model.noisy": _moved(_FORMAT1, "NoisyMax"),
    "bnet.model.questions": dict.fromkeys(["Formula", "Independent", "Likeliest", "Posterior", "Probability"], _UNUSED),
    "bnet.model.tables": _moved(_FORMAT1, "Origin", "Rows", "Table", "Unlearned"),
    "bnet.model.variables": {**_moved("bnet.variables", "About", "Index"), **_moved(_FORMAT1, "Variable")},
    "bnet.sampling": {},
    "bnet.sampling.quality": _moved("bnet.inference.sampling.quality", "Quality", "Trace"),
    "bnet.temporal": {},
    "bnet.temporal.chain": {"Chain": _UNUSED, "Likelihoods": _UNUSED_TUPLE},
    "bnet.temporal.scans": {"Filter": f"{_FORMAT1}:Record"},
    "bnet.temporal.structure": {"Emitter": _UNUSED_TUPLE, "Structure": _UNUSED},
}
_CHANGED_MODULES = {
    "bnet.errors": _moved("bnet.diagnostics", "Matches", "Source", "Span"),
    "bnet.learning.statistics": _moved("bnet.cpds.statistics", "Moments"),
    "bnet.model.evidence": {"Given": _UNUSED},
    "bnet.model.templates": _moved(_FORMAT1, "Slices"),
}


def install() -> None:
    """Make the addresses of format 1 resolve."""
    sys.meta_path.append(_RetiredModules())
    for name, addresses in _CHANGED_MODULES.items():
        _forward(import_module(name), addresses)


class _RetiredModules(MetaPathFinder, Loader):
    """Makes up the retired modules. It is the last finder, so it never hides a real one."""

    def find_spec(self, fullname: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(fullname, self, is_package=True) if fullname in _RETIRED_MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        _forward(module, _RETIRED_MODULES[module.__name__])


def _forward(module: ModuleType, addresses: dict[str, str]) -> None:
    vars(module)["__getattr__"] = partial(_resolve, module.__name__, addresses)


def _resolve(module: str, addresses: dict[str, str], name: str) -> Any:
    if name not in addresses:
        raise AttributeError(f"module '{module}' has no attribute '{name}'")
    return resolve_name(addresses[name])
