"""Answering queries with a sampler, and warning of estimates that cannot be trusted."""

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import numpy as np

from bnet.api.density import Density, density_of
from bnet.api.results import Assignment, Distribution, Estimate, named_assignment
from bnet.data.columns import number_names
from bnet.diagnostics import SourceError, as_query_errors
from bnet.errors import QueryError, TooLarge, warn
from bnet.expressions.tree import Quantity
from bnet.inference import answers
from bnet.inference.engine import Engine
from bnet.inference.options import AUTO, Options
from bnet.inference.sampling.estimates import Estimator, exponentiated
from bnet.inference.sampling.quality import Quality, Trace
from bnet.model.evidence import Evidence
from bnet.model.findings import Findings
from bnet.model.queries import MapQuery, Posterior, Probability, Query, Summary
from bnet.notation import listing
from bnet.render.text import joint_state_text


def distributions(
    engine: Engine, groups: Sequence[tuple[str, ...]], evidence: Evidence, options: Options
) -> list[Distribution]:
    """Estimate the joint posterior of each group of variables, all from one run."""
    traces = Estimator(options).posteriors(engine, groups, evidence)
    _warn_if_doubtful(traces[0])
    return [
        Distribution(group, tuple(map(engine.model.variable, group)), trace.values[-1], trace=trace)
        for group, trace in zip(groups, traces, strict=True)
    ]


def densities(engine: Engine, groups: Sequence[Sequence[str]], evidence: Evidence, options: Options) -> list[Density]:
    """Estimate the joint posterior of each group of continuous variables, all from one run."""
    estimates = Estimator(options).densities(engine, groups, evidence)
    if warning := Quality.worst([trace.quality for _, trace in estimates]).warning:
        warn(warning)
    return [
        density_of(group, [engine.model.variable(name).dimensions for name in group], posterior, trace)
        for group, (posterior, trace) in zip(groups, estimates, strict=True)
    ]


def assignment(engine: Engine, query: MapQuery, options: Options) -> Assignment:
    """Estimate the jointly most probable states of the query's targets."""
    states, trace = Estimator(options).likeliest(engine, query)
    return named_assignment(engine.model, query, states, Fraction(trace.value), trace=_warn_if_doubtful(trace))


def quantity(engine: Engine, query: Quantity, options: Options) -> Estimate:
    """Estimate a probability, or a formula of probabilities."""
    return Estimate(_warn_if_doubtful(Estimator(options).quantity(engine, query)))


def probability(engine: Engine, evidence: Evidence, outcome: Findings, options: Options, *, log: bool) -> Estimate:
    """Estimate the probability or density of an outcome given the evidence, or with `log` its natural logarithm."""
    trace = Estimator(options).log_probability(*engine.under(evidence, list(outcome)), outcome)
    return Estimate(_warn_if_doubtful(trace if log else exponentiated(trace)))


def plot_convergence(
    engine: Engine, text: str, query: Query, given: Evidence, options: Options, path: Path
) -> Distribution | Density | Estimate:
    """Estimate one number or a posterior, and plot the run beside the exact answer if that is feasible.

    The `query` has the `given` evidence in it already, but its `text` does not show that.
    """
    from bnet.render import convergence  # Few commands need it.

    if not options.is_sampling:
        raise QueryError("a convergence plot needs a sampling method, such as 'likelihood-weighting'")
    reply: Distribution | Density | Estimate
    exact = None
    if isinstance(query, Posterior) and not all(map(engine.model.states, query.targets)):
        if any(map(engine.model.states, query.targets)):
            raise QueryError("a convergence plot is of discrete variables or of continuous ones, and not of both")
        (reply,) = densities(engine, [query.targets], query.evidence, options)
        labels = [label for name in query.targets for label in number_names(name, engine.model.variable(name))]
        names = [f"{moment} of {label}" for moment in ("mean", "sd") for label in labels]
    elif isinstance(query, Posterior):
        (reply,) = distributions(engine, [query.targets], query.evidence, options)
        outcomes = [(outcome,) if isinstance(outcome, str) else outcome for outcome in reply]
        names = [joint_state_text(reply.variables, states) for states in outcomes]
        with suppress(TooLarge, QueryError):
            exact = answers.posterior(engine, query, AUTO).astype(float)
    elif isinstance(query, Probability | Summary):
        with as_query_errors():
            reply, names = quantity(engine, query, options), [text]
        with suppress(TooLarge, QueryError, SourceError):
            exact = np.array([answers.quantity(engine, query, AUTO)], float)
    else:
        raise QueryError(
            "a convergence plot is of one probability or distribution, such as P(A | B), or of one E, sd or quantile"
        )
    assert reply._trace
    title = text.strip()
    all_evidence = set(query.evidence.texts(engine.model))
    if not_overridden := [piece for piece in given.texts(engine.model) if piece in all_evidence]:
        title += f" given {listing(not_overridden, 12)}"
    are_probabilities = isinstance(query, Probability) or isinstance(reply, Distribution)
    convergence.plot_convergence(path, title, names, reply._trace, exact, are_probabilities=are_probabilities)
    return reply


def _warn_if_doubtful(trace: Trace) -> Trace:
    """Return the trace, after a warning if its diagnostics cast doubt on it."""
    if trace.quality.doubts:
        warn(trace.quality.warning)
    return trace
