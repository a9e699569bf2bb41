"""Marginals of a hybrid network, for targets that cannot all be answered together, or cannot all be exact."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import networkx as nx

from bnet.cpds.real_definitions import ThresholdCPD
from bnet.errors import TooLarge
from bnet.inference.hybrid.components import Group
from bnet.inference.limits import NotExact
from bnet.model.dag import Model

_Answer = TypeVar("_Answer")

# Targets share one pass if that takes no more than this, and so much more for each.
_MEMORY_FOR_ONE_PASS, _MEMORY_PER_TARGET = 50_000_000, 2000
# More discrete ancestors than this are not worth telling apart.
_MOST_SWITCHES_TRACED = 64


def in_passes(
    model: Model, groups: Sequence[Group], memory_limit: int, answer: Callable[[Sequence[Group], int], list[_Answer]]
) -> list[_Answer]:
    """Return the answer for each group of targets, from a function of some groups and a limit on memory.

    Together, targets can need a far larger mixture than any does alone. Then those that depend on the same switches
    and thresholds get a pass of their own.
    """
    if len(groups) < 2:
        return answer(groups, memory_limit)
    try:
        return answer(groups, min(memory_limit, _MEMORY_FOR_ONE_PASS + len(groups) * _MEMORY_PER_TARGET))
    except (NotExact, TooLarge):
        causes = _causes_of_mixtures(model, [name for group in groups for name in group])
    passes: dict[frozenset[str], list[Group]] = {}
    for group in groups:
        passes.setdefault(frozenset().union(*(causes[name] for name in group)), []).append(group)
    answers: dict[Group, _Answer] = {}
    # The largest mixture comes first, since it is the likeliest to be refused.
    for key in sorted(passes, key=len, reverse=True):
        answers.update(zip(passes[key], answer(passes[key], memory_limit), strict=True))
    return [answers[group] for group in groups]


def _causes_of_mixtures(model: Model, names: Sequence[str]) -> dict[str, frozenset[str]]:
    """Return for each variable the switches, mixtures and thresholds among itself and its ancestors."""
    causes: dict[str, frozenset[str]] = {}
    for name, family in model.ancestry(names).items():
        cpd = family.distribution
        own = set()
        if not model.states(name) or cpd.is_hybrid:
            own = {parent for parent, size in zip(family.parents, cpd.sizes, strict=True) if size}
        if isinstance(cpd, ThresholdCPD) or any(each.has_latent_components for each in cpd.parameters):
            own.add(name)
        inherited = [causes[parent] for parent in family.parents]
        largest = max(inherited, key=len, default=frozenset[str]())
        causes[name] = largest if len(largest) > _MOST_SWITCHES_TRACED else largest.union(own, *inherited)
    return causes


def as_far_as_exact(
    model: Model, targets: Sequence[str], answer: Callable[[list[str]], _Answer]
) -> tuple[_Answer, list[str]]:
    """Return the answer for the targets that no table is in the way of, and the others, which need a sampler.

    A continuous target that rests on a `?` is in neither. If a table is in the way of the evidence itself, this raises
    `NotExact`.
    """
    if unlearned := {model.declared_name(name) for name in model.unlearned}:
        unlearned |= nx.multi_source_dijkstra_path_length(model.graph, unlearned).keys()
        targets = [name for name in targets if model.states(name) or model.declared_name(name) not in unlearned]
    kept = list(targets)
    while True:
        try:
            found = answer(kept)
        except NotExact as error:
            blocked = set(error.targets) or _descendants(model, kept, error.name)
            if blocked.isdisjoint(kept):
                raise
            kept = [name for name in kept if name not in blocked]
        else:
            answered = set(kept)
            return found, [name for name in targets if name not in answered]


def _descendants(model: Model, names: Sequence[str], origin: str) -> set[str]:
    """Return those among some variables and their ancestors that share the origin's CPD, or descend from such a one."""
    families = model.ancestry(names)
    if origin not in families:
        return set()
    found: set[str] = set()
    for name, family in families.items():
        if family.distribution is families[origin].distribution or not found.isdisjoint(family.parents):
            found.add(name)
    return found
