"""The likeliest states for `map` and `mpe`: the choice of a method, and the guards that they all share."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from bnet.arrays import configuration_at
from bnet.errors import TooLarge
from bnet.inference.engine import Engine
from bnet.inference.exact import enumeration
from bnet.inference.exact.maximisation import Maximisation, Maximum
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.options import AUTO, Options
from bnet.inference.outliers import has_lost_digits, rescale_outliers
from bnet.inference.semirings import LOWEST_FLOAT, Underflow
from bnet.kernels.loading import MAXIMISATION
from bnet.model.findings import Findings
from bnet.notation import logarithm

if TYPE_CHECKING:
    from bnet.inference.exact.search import Search

# What NumPy spends on each variable, however small the tables.
_SECONDS_PER_VARIABLE = 3e-4
_NOT_WORTH_REORDERING = 10**6
# Up to this many joint states, the targets' whole posterior costs little more than summing out the others.
_MOST_JOINT_STATES = 2**16
# A search over large sums first gets this share of its work, which is about what the other methods take to plan.
_SHARE_FOR_FIRST_TRY = 0.003
# A junction tree does this many multiplications in a second or two.
_QUICK_SUM = 2e9


def likeliest_states(engine: Engine, targets: Sequence[str], findings: Findings, options: Options) -> Maximum:
    """Return the jointly likeliest state of each target, without needing the probability of the findings."""
    if options.method == "enumeration":
        return _by_enumeration(engine, targets, findings)
    model, log_scale = rescale_outliers(engine.model, findings)
    maximum = _maximise(engine.on(model), targets, findings, options)
    if maximum.log_joint == -math.inf:
        raise engine.impossible(findings, None if maximum.sum_is_quick else partial(_is_impossible, engine))
    if has_lost_digits(maximum.log_joint, len(findings)):
        # The states that suit an outlier best are ruled out, by the model or by other findings.
        factor_graph = FactorGraph(model, targets, findings, precise=True)
        maximum = Maximisation(factor_graph, targets, engine.memory_limit).best()
    return maximum._replace(log_joint=max(maximum.log_joint + float(log_scale), LOWEST_FLOAT))


def choose_maximiser(
    engine: Engine, targets: Sequence[str], findings: Findings, options: Options
) -> "Maximisation | Search":
    """Return the way to the likeliest states, planned but not begun. `auto` loads kernels only if they pay."""
    if options.method == "elimination":
        return _on_numpy(engine, targets, findings)
    if options.method == "auto" and not engine.compiled.always_uses_kernels:
        seconds = (len(targets) + len(findings)) * _SECONDS_PER_VARIABLE
        if not MAXIMISATION.repays(seconds):
            # Looking for a good order can itself take longer than loading the kernels.
            hasty = _on_numpy(engine, targets, findings, in_haste=True)
            seconds = len(hasty.factor_graph.tables) * _SECONDS_PER_VARIABLE + hasty.seconds
            if not MAXIMISATION.choose(seconds):
                return hasty if hasty.plan.work <= _NOT_WORTH_REORDERING else _on_numpy(engine, targets, findings)
    return _search(engine, targets, findings) or _on_numpy(engine, targets, findings)


def is_quick_to_sum(engine: Engine, findings: Findings) -> bool:
    """Return whether the probability of the findings is sure to take no more than a few seconds."""
    search = _search(engine, (), findings)
    return search is not None and search.elimination_is_within(_QUICK_SUM)


def _maximise(engine: Engine, targets: Sequence[str], findings: Findings, options: Options) -> Maximum:
    chosen = choose_maximiser(engine, targets, findings, options)
    with suppress(Underflow):
        if not isinstance(chosen, Maximisation) and chosen.searches_sums:
            return _with_large_sums(engine, chosen, findings)
        return chosen.best()
    return _on_numpy(engine, targets, findings).best()


def _with_large_sums(engine: Engine, search: "Search", findings: Findings) -> Maximum:
    """Answer a marginal MAP query. A search takes the terms of a sum one by one, so others may be far quicker."""
    targets = search.targets
    with suppress(TooLarge):
        return search.best(_SHARE_FOR_FIRST_TRY)
    if math.prod(len(engine.model.states(name)) for name in targets) <= _MOST_JOINT_STATES:
        with suppress(TooLarge):
            return _by_posterior(engine, targets, findings)
    on_numpy = _on_numpy(engine, targets, findings)
    return on_numpy.best() if on_numpy.seconds < math.inf else search.best()


def _on_numpy(engine: Engine, targets: Sequence[str], findings: Findings, *, in_haste: bool = False) -> Maximisation:
    return Maximisation(engine.factor_graph(targets, findings), targets, engine.memory_limit, in_haste=in_haste)


def _search(engine: Engine, targets: Sequence[str], findings: Findings, *, any_state: bool = False) -> "Search | None":
    """Return a plan for the kernels, or None if the CPTs cannot be flattened for them."""
    from bnet.inference.exact.search import Search  # It loads the kernels.

    MAXIMISATION.mark_loaded()
    query = engine.compiled.flatten(engine.model, targets, findings)
    return None if query is None else Search(query, targets, engine.memory_limit, any_state=any_state)


def _is_impossible(engine: Engine, findings: Findings) -> bool:
    """Return whether a search finds no states that agree with the findings."""
    search = _search(engine, (), findings, any_state=True)
    if search is None:
        return engine.evidence_probability(findings, AUTO).is_zero
    return search.best().log_joint == -math.inf


def _by_posterior(engine: Engine, targets: Sequence[str], findings: Findings) -> Maximum:
    posterior, evidence_probability = engine.posterior(targets, findings, AUTO)
    best = int(posterior.argmax())
    states = configuration_at(best, [len(engine.model.states(name)) for name in targets])
    return Maximum(dict(zip(targets, states, strict=True)), evidence_probability.log + logarithm(posterior[best]))


def _by_enumeration(engine: Engine, targets: Sequence[str], findings: Findings) -> Maximum:
    joint, log_scale = enumeration.joint(engine.model, targets, findings)
    if not joint:
        raise engine.impossible(findings)
    states = max(sorted(joint), key=joint.__getitem__)
    return Maximum(dict(zip(targets, states, strict=True)), logarithm(joint[states]) + float(log_scale))
