"""Markov chains over the ancestors of the evidence, by Metropolis-within-Gibbs. All chains move at once, as arrays."""

import heapq
import math
from collections import ChainMap
from collections.abc import Mapping, Sequence

import numpy as np

from bnet.arrays import Array
from bnet.diagnostics import as_query_errors
from bnet.errors import QueryError
from bnet.inference.sampling.hybrid.conditionals import (
    FormulaTable,
    NonlinearNormal,
    Normal,
    OtherDensity,
    Table,
    log_standard_normal,
)
from bnet.inference.sampling.hybrid.network import HybridNetwork, children_of
from bnet.inference.sampling.hybrid.passes import Batch, Pass

# This share of the proposals comes from a node's own distribution, and the rest from a random walk.
_SHARE_FROM_THE_MODEL = 0.3
# A random walk in one dimension does best when this share of its steps is accepted (Gelman, Roberts and Gilks, 1996).
_BEST_ACCEPTANCE = 0.44


class Chains:
    """`values` has each upstream node's value in each chain. `random` lists the nodes that the chains move."""

    def __init__(self, network: HybridNetwork, starts: Batch) -> None:
        self._network, self._nodes = network, network.nodes[: network.upstream_count]
        self._prior = Pass(network, starts.values, only_upstream=True)
        self.values, self._count = dict(starts.values), len(starts.log_ratios)
        self.log_likelihoods = starts.log_likelihoods.copy()
        self.random = [number for number, node in enumerate(self._nodes) if node.is_random]
        for number in self.random:
            name, _, form, *_ = self._nodes[number]
            if isinstance(form, OtherDensity) and form.mixes_counts:
                raise cannot_move(f"'{name}', which is a count in some rows and has a density in others")
        self._steps = {number: np.full(self._count, self.values[number].std() or 1.0) for number in self.random}
        children = children_of(self._nodes)
        self._affected = {number: self._affected_by(number, children) for number in self.random}

    def sweep(self, rng: np.random.Generator, *, is_tuning: bool = False) -> None:
        """Propose a whole new state from the prior, which can reach another mode, and then move each node in turn."""
        with np.errstate(all="ignore"):
            self._move_all(rng)
            for number in self.random:
                self._move(number, rng, is_tuning)

    def _affected_by(self, number: int, children: Sequence[Sequence[int]]) -> list[int]:
        """Return the children of a node, with those of any that is a function of it, parents first."""
        waiting, affected = sorted(children[number]), dict[int, None]()
        while waiting:
            child = heapq.heappop(waiting)
            if child not in affected and self._nodes[child].is_function:
                for each in children[child]:
                    heapq.heappush(waiting, each)
            affected[child] = None
        return list(affected)

    def _move_all(self, rng: np.random.Generator) -> None:
        """Take one step of the independence sampler."""
        proposed = self._prior.draw(self._count, rng)
        chains = rng.permutation(self._count)[: len(proposed.log_ratios)]
        is_accepted = np.log(rng.random(len(chains))) < proposed.log_likelihoods - self.log_likelihoods[chains]
        if is_accepted.any():
            self.log_likelihoods[chains[is_accepted]] = proposed.log_likelihoods[is_accepted]
            for number, values in proposed.values.items():
                self.values[number] = self.values[number].copy()
                self.values[number][chains[is_accepted]] = values[is_accepted]

    def _move(self, number: int, rng: np.random.Generator, is_tuning: bool) -> None:
        form, old = self._nodes[number].conditional, self.values[number]
        proposed, _ = self._prior.evaluate(number, self.values, self._count, rng)
        is_walking = rng.random(self._count) > _SHARE_FROM_THE_MODEL
        if isinstance(form, Table | FormulaTable):
            proposed = np.where(is_walking, rng.integers(form.size, size=self._count), proposed)
        else:
            walked = old + self._steps[number] * rng.standard_normal(self._count)
            is_count = isinstance(form, OtherDensity) and form.has_counts
            proposed = np.where(is_walking, walked.round() if is_count else walked, proposed)

        # The proposals are evaluated together with the present values, which come first.
        both = _Doubled(self.values)
        both[number] = np.concatenate([old, proposed])
        log_odds = np.where(is_walking, self._gains(self._log_density(number, both)), 0)
        changed, of_children, of_findings = self._consequences(number, both, log_odds > -np.inf, rng)
        is_accepted = np.log(rng.random(self._count)) < log_odds + of_children + of_findings
        for each, values in changed.items():
            self.values[each] = np.where(is_accepted, values[self._count :], self.values[each])
        self.log_likelihoods += np.where(is_accepted, of_findings, 0)
        if is_tuning:
            excess_acceptance = np.where(is_accepted, 1 - _BEST_ACCEPTANCE, -_BEST_ACCEPTANCE)
            self._steps[number] *= np.where(is_walking, np.exp(excess_acceptance / 2), 1)

    def _consequences(
        self, number: int, both: "_Doubled", is_possible: Array, rng: np.random.Generator
    ) -> tuple[dict[int, Array], Array, Array]:
        """Return the values that a proposal changes, and what the unobserved children and the findings gain by it.

        Where a formula fails, the proposals that have been ruled out meanwhile are taken back, and it is tried again.
        """
        old, proposed = np.split(both[number], 2)
        while True:
            changed = {number: np.concatenate([old, np.where(is_possible, proposed, old)])}
            values = ChainMap(changed, both)
            of_children, of_findings = np.where(is_possible, 0, -np.inf), np.zeros(self._count)
            failures: dict[int, QueryError | None] = {}
            for each in self._affected[number]:
                node = self._nodes[each]
                try:
                    if failures and not failures.keys().isdisjoint(node.parents):
                        failures[each] = None
                    elif node.is_random:
                        of_children += self._gains(self._log_density(each, values))
                    elif node.is_function:
                        changed[each], _ = self._prior.evaluate(each, values, 2 * self._count, rng)
                    elif (logs := self._prior.evaluate(each, values, 2 * self._count, rng)[1]) is not None:
                        of_findings += self._gains(logs)
                except QueryError as error:
                    failures[each] = error
            if not failures:
                return changed, of_children, of_findings
            is_still_possible = of_children + of_findings > -np.inf
            if np.array_equal(is_still_possible, is_possible):
                raise next(filter(None, failures.values()))
            is_possible = is_still_possible

    def _gains(self, logs: Array) -> Array:
        return np.asarray(logs[self._count :] - logs[: self._count])

    def _log_density(self, number: int, values: Mapping[int, Array]) -> Array:
        """Return the log-probability or log-density of a random node's values, given those of its parents."""
        name, parent_numbers, form, *_ = self._nodes[number]
        parents, own = [values[each] for each in parent_numbers], values[number]
        with as_query_errors():
            if isinstance(form, Table | FormulaTable):
                return np.asarray(form.log_probabilities(parents, len(own))[np.arange(len(own)), own])
            if isinstance(form, Normal | NonlinearNormal):
                means, deviations = form.moments(parents, len(own))
                logs = log_standard_normal((own - means) / deviations) - np.log(deviations)
            else:
                assert isinstance(form, OtherDensity)
                logs = form.log_density(parents, own)
        if not (logs < math.inf).all():
            raise cannot_move(f"'{name}', which can have no variance")
        return np.asarray(logs)


class _Doubled(dict[int, Array]):
    """The values of the chains twice over, each made when it is first read."""

    def __init__(self, values: Mapping[int, Array]) -> None:
        super().__init__()
        self._values = values

    def __missing__(self, number: int) -> Array:
        doubled = self[number] = np.concatenate([self._values[number]] * 2)
        return doubled


def cannot_move(what: str) -> QueryError:
    """Return the error for a variable that ties its parents, so that no one of them could move alone."""
    return QueryError(f"Gibbs sampling cannot move past {what}; use the method 'adaptive-importance'")
