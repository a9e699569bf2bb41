"""The likeliest states for `map` and `mpe`: the choice of a method, and the guards that they all share."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from bnet.arrays import configuration_at
from bnet.errors import ImpossibleEvidence, TooLarge
from bnet.inference.engine import Engine
from bnet.inference.exact import enumeration
from bnet.inference.exact.maximisation import Maximisation, Maximum
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.options import Options
from bnet.inference.outliers import has_lost_digits, rescale_outliers
from bnet.inference.semirings import LOWEST_FLOAT, Underflow
from bnet.kernels.loading import MAXIMISATION
from bnet.model.findings import Findings
from bnet.notation import logarithm

if TYPE_CHECKING:
    from bnet.inference.exact.search import Search

# What NumPy spends on each variable, however small the tables.
_SECONDS_PER_VARIABLE = 3e-4
_NOT_WORTH_REORDERING, _SECONDS_NOT_WORTH_REORDERING = 10**6, 1
# With CPTs of more entries than this on average, NumPy is as fast as the kernels, which would also copy each CPT.
_LARGE_CPT = 5000
# For so few targets and joint states, the whole posterior costs little more than summing out the other variables.
_MOST_TARGETS_IN_POSTERIOR, _MOST_STATES_IN_POSTERIOR = 12, 2**12
# Floats that are closer than this, as a ratio, may be equal but for rounding.
_TIE = 1e-10
# A search over sums first gets this share of its work, which is about what NumPy takes to find a good order.
_SHARE_FOR_FIRST_TRY, _SECONDS_FOR_FIRST_TRY = 0.003, 0.3


def likeliest_states(engine: Engine, targets: Sequence[str], findings: Findings, options: Options) -> Maximum:
    """Return the jointly likeliest state of each target, without needing the probability of the findings."""
    if engine.model.is_hybrid:
        reduced, discrete = engine.discrete(targets, findings, options)
        try:
            maximum = likeliest_states(reduced, targets, discrete.findings, options)
        except ImpossibleEvidence:
            raise engine.impossible(findings) from None
        return maximum._replace(log_joint=maximum.log_joint + float(discrete.log_scale))
    if options.method == "enumeration":
        return _by_enumeration(engine, targets, findings)
    if has_small_posterior(engine, targets, options):
        with suppress(TooLarge):
            return _by_posterior(engine, targets, findings, options)
    return _by_maximising(engine, targets, findings, options)


def has_small_posterior(engine: Engine, targets: Sequence[str], options: Options) -> bool:
    """Return whether the likeliest states are read off the targets' joint posterior, if that is within the limits."""
    if options.method == "elimination" or not 0 < len(targets) <= _MOST_TARGETS_IN_POSTERIOR:
        return False
    return math.prod(len(engine.model.states(name)) for name in targets) <= _MOST_STATES_IN_POSTERIOR


def choose_maximiser(
    engine: Engine, targets: Sequence[str], findings: Findings, options: Options
) -> "Maximisation | Search":
    """Return the way to the likeliest states, planned but not begun. `auto` loads kernels only if they pay."""
    if options.method == "elimination":
        return _on_numpy(engine, targets, findings)
    is_auto = options.method == "auto"
    if is_auto and (on_numpy := _numpy_before_kernels(engine, targets, findings)):
        return on_numpy
    search = engine.search(targets, findings)
    if search is None or search.memory > engine.memory_limit:
        return _on_numpy(engine, targets, findings)

    # The kernels add up logarithms one by one, where NumPy has matrix products.
    seconds = min(search.seconds_with_sums, _SECONDS_FOR_FIRST_TRY)
    if is_auto and search.has_sums and seconds > search.table_count * _SECONDS_PER_VARIABLE:
        on_numpy = _on_numpy(engine, targets, findings, in_haste=True)
        if on_numpy.seconds < seconds:
            return on_numpy
    return search


def _numpy_before_kernels(engine: Engine, targets: Sequence[str], findings: Findings) -> Maximisation | None:
    """Return a plan for NumPy, if that would end before the kernels were loaded or had copied the CPTs."""
    entries_per_cpt, named = engine.compiled.entries_per_cpt, len(targets) + len(findings)
    has_large_cpts = entries_per_cpt > _LARGE_CPT
    are_kernels_due = engine.compiled.always_uses_kernels or MAXIMISATION.repays(named * _SECONDS_PER_VARIABLE)
    if are_kernels_due and not has_large_cpts:
        return None
    # Looking for a good order can itself take longer than loading the kernels.
    hasty = _on_numpy(engine, targets, findings, in_haste=True)
    if hasty.factor_graph.needs_functions:
        return hasty if hasty.seconds < _SECONDS_NOT_WORTH_REORDERING else _on_numpy(engine, targets, findings)
    cpt_count = len(hasty.factor_graph.tables)
    # Elimination makes about two products for each entry, unless it joins CPTs into larger tables.
    if has_large_cpts and hasty.seconds < math.inf and hasty.plan.work <= 4 * entries_per_cpt * cpt_count:
        return hasty
    if are_kernels_due or MAXIMISATION.choose(cpt_count * _SECONDS_PER_VARIABLE + hasty.seconds):
        return None
    return hasty if hasty.plan.work <= _NOT_WORTH_REORDERING else _on_numpy(engine, targets, findings)


def _by_maximising(engine: Engine, targets: Sequence[str], findings: Findings, options: Options) -> Maximum:
    """Return the likeliest states by max-product elimination or by search, with the guard against outliers."""
    model, log_scale = rescale_outliers(engine.model, findings)
    rescaled = engine.on(model)
    maximum = _run(choose_maximiser(rescaled, targets, findings, options), rescaled, findings)
    if maximum.log_joint == -math.inf:
        raise engine.impossible(findings)
    if has_lost_digits(maximum.log_joint, len(findings)):
        # The states that suit an outlier best are ruled out, by the model or by other findings.
        factor_graph = FactorGraph(model, targets, findings, precise=True)
        maximum = Maximisation(factor_graph, targets, engine.memory_limit).best()
    return maximum._replace(log_joint=max(maximum.log_joint + float(log_scale), LOWEST_FLOAT))


def _run(chosen: "Maximisation | Search", engine: Engine, findings: Findings) -> Maximum:
    """Run a plan. Where the kernels fail, or are slow at a sum, NumPy takes over if it can."""
    if isinstance(chosen, Maximisation):
        return chosen.best()
    try:
        return chosen.best(_SHARE_FOR_FIRST_TRY if chosen.searches_sums else 1)
    except Underflow:
        return _on_numpy(engine, chosen.targets, findings).best()
    except TooLarge:
        on_numpy = _on_numpy(engine, chosen.targets, findings)
        if on_numpy.seconds < math.inf:
            return on_numpy.best()
        if not chosen.searches_sums:
            raise
    with suppress(Underflow):
        return chosen.best()
    return on_numpy.best()


def _on_numpy(engine: Engine, targets: Sequence[str], findings: Findings, *, in_haste: bool = False) -> Maximisation:
    return Maximisation(engine.factor_graph(targets, findings), targets, engine.memory_limit, in_haste=in_haste)


def _by_posterior(engine: Engine, targets: Sequence[str], findings: Findings, options: Options) -> Maximum:
    """Return the largest entry of the targets' joint posterior."""
    posterior, evidence_probability = engine.posterior(targets, findings, options)
    best = int(posterior.argmax())
    least_tied = posterior[best] if options.exact else posterior[best] * (1 - _TIE)
    if np.count_nonzero(posterior >= least_tied) > 1:
        # Rounding depends on the method of the posterior, and must not decide a tie.
        with suppress(TooLarge):
            return _by_maximising(engine, targets, findings, Options("elimination"))
    states = configuration_at(best, [len(engine.model.states(name)) for name in targets])
    return Maximum(dict(zip(targets, states, strict=True)), evidence_probability.log + logarithm(posterior[best]))


def _by_enumeration(engine: Engine, targets: Sequence[str], findings: Findings) -> Maximum:
    joint, log_scale = enumeration.joint(engine.model, targets, findings)
    if not joint:
        raise engine.impossible(findings)
    states = max(sorted(joint), key=joint.__getitem__)
    return Maximum(dict(zip(targets, states, strict=True)), logarithm(joint[states]) + float(log_scale))
