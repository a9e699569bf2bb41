"""A proposal for importance sampling that leans towards the evidence, after EPIS-BN (Yuan and Druzdzel, 2003)."""

import math
from collections.abc import Sequence

import numpy as np

from bnet.arrays import Array
from bnet.inference.factors import Factor, Scope, aligned
from bnet.inference.sampling.beliefs import propagate_beliefs, propagate_through_functions
from bnet.inference.sampling.network import LogFactors, SplitNetwork
from bnet.inference.sampling.seeds import Seeds
from bnet.inference.sampling.tallies import weighted_counts

_LARGEST_TABLE = 2048
# Defensive sampling: every state that may be possible keeps a share, in case the beliefs are wrong. These are the
# expected number of such draws in one sample, and the largest share for one variable.
_DEFENSIVE_DRAWS = 0.3
_LARGEST_DEFENSIVE_SHARE = 0.02
# When a row adapts, its old probabilities count as this many samples.
_EQUIVALENT_SAMPLE_SIZE = 10
# A row stays as it is unless the samples' chi-square, for each degree of freedom, is over this.
_CHI_SQUARE_THRESHOLD = 8


class Proposal:
    """A CPT to draw from for each upstream variable. Unless `tables` are given, belief propagation supplies them."""

    def __init__(self, network: SplitNetwork, tables: Sequence[Factor] | None = None) -> None:
        self.network = network
        self.tables = _initial_tables(network) if tables is None else tables
        self.sampler = network.ancestral_sampler(self.tables)
        ratios = [_log_ratio(prior, table) for prior, table in zip(network.upstream, self.tables, strict=True)]
        self._weights = LogFactors([*ratios, *network.likelihoods], network.sizes)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return states of shape (variables, count), and the logarithm of each sample's importance weight."""
        states = self.sampler.draw(count, rng)
        return states, self._weights.log_product(states)

    def adapted(self, count: int, seeds: Seeds) -> "Proposal":
        """Return a proposal nearer to the posterior of `count` samples, as in AIS-BN (Cheng and Druzdzel, 2000)."""
        states, log_weights = self.draw(count, seeds.next())
        if log_weights.max() == -np.inf:
            return self
        counts = weighted_counts(self.sampler.scopes, states, np.exp(log_weights - log_weights.max()))
        tables = []
        for table, offset in zip(self.tables, self.sampler.scopes.offsets, strict=False):
            old = table.values
            weights, squared_weights = counts[offset : offset + old.size].T.reshape(2, *old.shape)
            new = _adapted_rows(old, weights, squared_weights)
            tables.append(_defensive_table(table.scope, new, old > 0, self.network))
        return Proposal(self.network, tables)


def _adapted_rows(old: Array, weights: Array, squared_weights: Array) -> Array:
    """Return a CPT's rows, each moved towards its weighted frequencies as far as they differ by more than chance.

    All three arrays have the CPT's shape. The last two hold sums over the samples that fell on each entry.
    """
    change = _normalised(weights) - old
    row_ess = weights.sum(axis=-1) ** 2 / np.maximum(squared_weights.sum(axis=-1), 1e-300)
    degrees_of_freedom = old.shape[-1] - 1
    chi_square = row_ess * (change**2 / np.where(old > 0, old, 1)).sum(axis=-1) / degrees_of_freedom
    significance = 1 - _CHI_SQUARE_THRESHOLD / np.maximum(chi_square, _CHI_SQUARE_THRESHOLD)
    learning_rate = significance * row_ess / (row_ess + _EQUIVALENT_SAMPLE_SIZE)
    return np.asarray(old + learning_rate[..., None] * change)


def _initial_tables(network: SplitNetwork) -> list[Factor]:
    """Return each upstream CPT times the likelihood of the evidence below it, by loopy belief propagation.

    Where there is room, a table also depends on the other causes of that evidence that are drawn before it.
    """
    if not network.upstream:
        return []
    log_tables = {table.scope[-1]: Factor(table.scope, table.logarithms(), None) for table in network.upstream}
    factors = network.posterior_factors
    all_messages = (
        propagate_through_functions(network)
        if network.has_functions
        else list(propagate_beliefs(factors, network.sizes))
    )
    for number, (factor, messages) in enumerate(zip(factors, all_messages, strict=False)):
        # A variable's own CPT is in its table from the start.
        child = factor.scope[-1] if number < len(network.upstream) else None
        # Variables are drawn in rising order. Each sees the factor with those that are drawn later summed out.
        scope = tuple(sorted(factor.scope))
        logs = aligned(factor.scope, factor.logarithms(), scope)
        for variable in reversed(scope):
            if variable != child and variable in log_tables:
                likelihood, message = Factor(scope, logs, None), messages.sent[variable]
                log_tables[variable] = _times_likelihood(log_tables[variable], likelihood, message, network.sizes)
            logs = np.logaddexp.reduce(logs + messages.received[variable], axis=-1)
            scope = scope[:-1]
    # A function has no table to lean, but it passes the evidence on to its parents.
    for messages in all_messages[len(factors) :]:
        for variable in messages.sent.keys() & log_tables.keys():
            table = log_tables[variable]
            log_tables[variable] = table._replace(values=table.values + messages.sent[variable])

    tables = []
    for scope, logs, _ in log_tables.values():
        row_peaks = logs.max(axis=-1, keepdims=True)
        values = np.exp(logs - np.where(row_peaks > -np.inf, row_peaks, 0))
        tables.append(_defensive_table(scope, values, logs > -np.inf, network))
    return tables


def _times_likelihood(table: Factor, likelihood: Factor, message: Array, sizes: Sequence[int]) -> Factor:
    """Return the product, in logarithms, of a table and a likelihood that end in the same variable.

    If that would be too large, `message`, which is over that variable alone, stands in for the likelihood.
    """
    parents = sorted({*table.scope[:-1], *likelihood.scope[:-1]})
    scope = (*parents, table.scope[-1])
    if math.prod(sizes[variable] for variable in scope) > _LARGEST_TABLE:
        return Factor(table.scope, table.values + message, None)
    logs = aligned(table.scope, table.values, scope) + aligned(likelihood.scope, likelihood.values, scope)
    return Factor(scope, logs, None)


def _log_ratio(prior: Factor, proposal: Factor) -> Factor:
    """Return the logarithm of a CPT divided by its proposal, or -inf where the proposal never draws."""
    is_drawn = proposal.values > 0
    log_prior = aligned(prior.scope, prior.logarithms(), proposal.scope)
    log_proposal = np.log(np.where(is_drawn, proposal.values, 1))
    return Factor(proposal.scope, np.where(is_drawn, log_prior - log_proposal, -np.inf), None)


def _defensive_table(scope: Scope, values: Array, is_possible: Array, network: SplitNetwork) -> Factor:
    """Return a CPT that is proportional to `values`, except that no possible state is very unlikely."""
    share = min(_DEFENSIVE_DRAWS / len(network.upstream), _LARGEST_DEFENSIVE_SHARE)
    floor = share * _normalised(is_possible)
    return Factor(scope, _normalised(np.maximum(_normalised(values), floor)), 0)


def _normalised(values: Array) -> Array:
    """Return each row divided by its sum. A row of zeros stays as it is."""
    sums = values.sum(axis=-1, keepdims=True)
    return np.asarray(values / np.where(sums > 0, sums, 1))
