"""What the shell and the REPL need from a model beyond the public methods. Nothing here is public.

The command line holds `Network` and `HMM` objects. It passes evidence and parsed queries around without looking inside
them, so this module is all that it knows of how a model is represented.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from bnet.analysis.expectations import failure
from bnet.api import asking
from bnet.api.cases import Cases
from bnet.api.dynamic import HMM
from bnet.api.static import Network
from bnet.diagnostics import error_text
from bnet.errors import BnetError, QueryError, TooLarge
from bnet.formats import registry
from bnet.inference.limits import NotExact
from bnet.inference.options import AUTO, Options
from bnet.language.document import Document, Request
from bnet.language.printer import template_text
from bnet.language.standing import StandingEvidence as StandingEvidence
from bnet.model.dag import require_variables
from bnet.model.decisions import NO_UTILITIES
from bnet.model.evidence import Evidence as Evidence
from bnet.model.queries import Each, Independent, MaximumExpectedUtility, Posterior, single_queries
from bnet.model.queries import Query as Query
from bnet.notation import listing
from bnet.render import text
from bnet.variables import Variable

if TYPE_CHECKING:
    from bnet.analysis.causal import BackDoor
    from bnet.api.density import Density
    from bnet.api.results import Distribution
    from bnet.api.solutions import Solution
    from bnet.language.constants import Value
    from bnet.language.drafts import Draft

# `solve` prints the distribution of the total utility only within these limits, so that it never waits long for it.
_MOST_UTILITIES_SUMMED, _MEMORY_FOR_THE_TOTAL = 20, 200_000_000

# Opening and editing models


class Loaded(NamedTuple):
    """A network, and the warnings about its source, each ready to print."""

    network: Network
    warnings: Sequence[str]


def open_network(path: Path, memory_limit: int) -> Loaded:
    """Read a model file."""
    document = registry.read_file(path)
    return Loaded(Network(document, memory_limit), document.warnings)


def draft_of(network: Network | None) -> "Draft":
    """Return a draft that begins as this model, or empty."""
    from bnet.language.drafts import Draft  # Only the REPL needs it.

    return Draft(network._document if network else None)


def network_of_draft(draft: "Draft", memory_limit: int) -> Network:
    """Return the model that a draft has so far. Some variables may still lack a CPT."""
    return Network(draft.document, memory_limit)


def network_of(hmm: HMM) -> Network:
    """Return the whole model that a template belongs to."""
    return Network(hmm._document, hmm._memory_limit)


# Constants. Few commands need these functions, so each imports what it uses.


def constant_texts(network: Network) -> dict[str, str]:
    """Return the value of each constant, ready to print."""
    from bnet.language.constants import constant_text

    return {name: constant_text(value) for name, value in network._document.constants.items()}


def no_such_constant(network: Network, name: str) -> str | None:
    """Return the message for a name that is not a constant's, or None if it is one."""
    from bnet.language import constants

    return constants.no_such_constant(network._document, name)


def with_constants(network: Network, values: Mapping[str, "Value"]) -> Network:
    """Return the model with other values for some constants."""
    return network.with_constants(**{name: value.text for name, value in values.items()})


def is_whole_constant(network: Network, name: str) -> bool:
    """Return whether a name is that of a constant whose value is a whole number."""
    value = network._document.constants.get(name)
    return value is not None and value.denominator == 1


def allows(network: Network, name: str, number: object) -> bool:
    """Return whether the model is valid with this value of a constant."""
    from bnet.language.constants import Variations, read_value

    try:
        Variations(network._document).with_constants({name: read_value(name, number)})
    except BnetError:
        return False
    return True


def sweep(
    network: Network, query: str, series: Mapping[str, Sequence["Value"]], standing: StandingEvidence, options: Options
) -> Cases:
    """Return the answers to a query under every combination of some constants' values."""
    from bnet.api import sweeping

    def evidence_in(varied: Document) -> Evidence:
        kept, dropped = standing.carried_over(network._document, varied)
        if dropped:
            raise QueryError(f"the standing evidence {listing(dropped)} does not fit the model")
        return kept.evidence

    limit = network._engine.memory_limit
    return sweeping.sweep(network._document, limit, query, series, evidence_in, options, places_changes=True)


# Describing models


def summary(network: Network) -> str:
    """Return a phrase such as "5 variables and 1 template"."""
    return text.summary(network._document.model)


def draft_summary(draft: "Draft") -> str:
    """Return the same phrase for a draft, without making its model."""
    return text.size_text(*draft.size)


def overview(network: Network) -> str:
    """Return a table with the states and parents of each variable."""
    return text.overview(network._document.model)


def definition(network: Network, name: str) -> str:
    """Return the label, comment and CPD of a variable, or the template that it belongs to."""
    model = network._document.model
    if name in model.template_variables:
        return template_text(model.template_variables[name].template)
    member = model.members([name])[-1]
    about = model.variable(member).about
    lines = [about.label, about.comment, text.family_text(model, member)]
    return "\n".join(line for line in lines if line)


def unfinished_variables(draft: Network) -> Sequence[str]:
    """Return the variables that have no CPT yet."""
    return draft._document.unfinished


def defines(network: Network, name: str) -> bool:
    """Return whether a name is that of a variable or a constant."""
    return name in network.variables or name in network._document.constants


def declarations(network: Network) -> Mapping[str, Variable]:
    """Return every variable that a query can name, with those of the templates."""
    return network._document.model.declarations


def variables_of_interest(hmm: HMM, posteriors: Mapping[str, Any]) -> list[str]:
    """Return those of the variables in a template's posteriors that are worth showing."""
    return hmm._methods.of_interest(posteriors)


def latest_filtered(hmm: HMM, sequence: str, count: int) -> Mapping[str, Any]:
    """Return the filtered posteriors of a template's real variables at the last steps of a sequence, for a chart."""
    from bnet.api.real_steps import for_chart, latest_steps
    from bnet.api.sequences import one_sequence

    latest = latest_steps(hmm._methods.history(one_sequence(hmm._template, sequence)), count)
    return for_chart(latest, latest)


def run_expectations(network: Network) -> tuple[int, list[str]]:
    """Return the number of `expect` lines, and an error message for each that does not hold."""
    expectations = network._document.expectations
    errors = []
    for expectation in expectations:
        if message := failure(expectation, network._engine):
            errors.append(error_text(expectation.span, message))
    return len(expectations), errors


# Reading what was typed


def read_names(network: Network, names: str) -> list[str]:
    """Return the variables, members and whole plates in a list such as `A, Toss[3], "B c"`."""
    return network._document.names(names)


def read_request(network: Network, request: str, evidence: Evidence, clauses: Sequence[str] = ()) -> Request:
    """Parse text such as `A | B among C, D costs C: 5`, which may have only the clauses that are named."""
    return network._document.request(request, evidence, clauses=clauses)


def read_evidence(network: Network, evidence: str) -> Evidence:
    """Parse text such as `A = a, not B, do(C)`."""
    return network._document.evidence(evidence)


# Answering


def reply(network: Network, query: str, evidence: Evidence, options: Options) -> asking.Reply:
    """Answer a query, with every number as a fraction, which keeps one that is tiny or close to 1."""
    return asking.reply(network._engine, network._document.query(query, evidence), options)


def marginals(network: Network, names: str, evidence: Evidence, options: Options) -> tuple[dict[str, Any], list[str]]:
    """Return the posterior of each variable in a list.

    An empty list stands for all that the method can answer, and the others are returned too.
    """
    model = require_variables(network._document.model) if not names else network._document.model

    def answer(targets: Sequence[str]) -> dict[str, Any]:
        return asking.marginals(network._engine, targets, evidence, options)

    if names:
        return answer(model.members(read_names(network, names))), []
    if len(model.names) == len(model.discrete_names):
        return answer(model.discrete_names), []

    from bnet.inference.hybrid.passes import as_far_as_exact

    return as_far_as_exact(model, [name for name in model.names if not model.variable(name).dimensions], answer)


def is_for_a_density(network: Network, query: str) -> bool:
    """Return whether a query asks for the posterior of continuous variables."""
    parsed = network._document.query(query)
    return isinstance(parsed, Posterior) and asking.are_continuous(network._document.model, parsed.targets)


# Decisions and causes. Few commands need these functions, so each imports what it uses.


def require_utilities(network: Network) -> None:
    """Refuse a model that has nothing to maximise."""
    if not network._document.model.utilities:
        raise QueryError(NO_UTILITIES)


def evidence_of_meu(network: Network, query: str, standing: Evidence) -> Evidence:
    """Return all the evidence of a query such as `meu(Test = no)`."""
    parsed = network._document.query(query, standing)
    if not isinstance(parsed, MaximumExpectedUtility):
        raise QueryError("solve takes one case; to compare several, ask as in: meu(each Test)")
    return parsed.evidence


def solve(network: Network, evidence: Evidence, *, exact: bool) -> tuple["Solution", "Distribution | Density | str"]:
    """Return the solution with the distribution of its total utility or, if that is out of easy reach, the reason."""
    from bnet.api.deciding import solution

    found = solution(network._engine, evidence, exact=exact, memory_for_distribution=_MEMORY_FOR_THE_TOTAL)
    if len(network._document.model.utilities) > _MOST_UTILITIES_SUMMED:
        return (
            found,
            f"there are over {_MOST_UTILITIES_SUMMED} utilities; ask for sd(...) or quantile(...) of their sum",
        )
    try:
        return found, found.distribution
    except TooLarge:
        return found, "it takes too many values, or too much memory"
    except NotExact as error:
        return found, error.reason


def assumed_decisions(network: Network, query: str | Query | None, standing: Evidence) -> list[str]:
    """Return the decisions whose best policy an answer assumes. Without a query, only the standing evidence counts."""
    model = network._document.model
    if query is None or not model.decisions:
        return standing.leaves_open(model)
    parts = single_queries(network._document.query(query, standing) if isinstance(query, str) else query)
    assuming = [part for part in parts if not isinstance(part, Independent | MaximumExpectedUtility)]
    left_open = {name for part in assuming for name in part.evidence.leaves_open(model)}
    return [name for name in model.decisions if name in left_open]


def first_open_decision(network: Network, evidence: Evidence) -> str:
    """Return the next decision to be made as a query writes it, or nothing if there is none."""
    model = network._document.model
    return next(map(model.spell, evidence.leaves_open(model)), "")


def back_door(network: Network, treatment: str, outcome: str, hidden: Sequence[str]) -> "BackDoor":
    """Return the back-door criterion for the effect of a treatment on an outcome."""
    from bnet.analysis.causal import BackDoor

    return BackDoor(network._document.model, treatment, outcome, hidden)


def markov_blanket(network: Network, name: str) -> dict[str, list[str]]:
    """Return a variable's parents, children and their other parents, under those titles."""
    from bnet.analysis import causal

    return causal.markov_blanket(network._document.model, name)


# Standing evidence


def observe(network: Network, standing: StandingEvidence, evidence: str) -> StandingEvidence:
    """Return the standing evidence with more, which replaces earlier observations of the same variables.

    Raises `ImpossibleEvidence` if the two together have probability 0, as far as the model has the numbers to tell.
    """
    combined = standing.observing(evidence, network._document)
    engine, findings = network._engine.under(combined.evidence, ())
    if any(family.distribution.is_unlearned for family in engine.model.ancestry(findings).values()):
        return combined
    with suppress(NotExact):  # A sampler will judge it.
        engine.posterior((), findings, AUTO)
    return combined


def forget(network: Network, standing: StandingEvidence, names: str) -> StandingEvidence:
    """Return the standing evidence without what it says about a list of variables."""
    model = network._document.model
    chosen = network._document.subjects(names)
    members = {name for name in standing.evidence.names if name in chosen or model.declared_name(name) in chosen}
    if not members:
        raise QueryError(f"nothing is observed about {names}")
    return standing.without(members)


def evidence_texts(network: Network, evidence: Evidence) -> list[str]:
    """Return each piece of evidence as a query would write it."""
    return evidence.texts(network._document.model)


def observed_variables(evidence: Evidence) -> set[str]:
    """Return the variables that have an observation or a likelihood."""
    return set(evidence.findings)


def evidence_used(network: Network, query: str | Query, standing: Evidence) -> tuple[Evidence, Evidence]:
    """Return the standing evidence that all of a query uses, and that which only some of its probabilities use.

    The rest is overridden by the query's own evidence.
    """
    parsed = network._document.query(query, standing) if isinstance(query, str) else query
    parts = single_queries(parsed)
    if not parts:
        return Evidence(), Evidence()
    overridden = [_overridden(standing, part.evidence) for part in parts]
    in_some, in_all = set.union(*overridden), set.intersection(*overridden)
    if isinstance(parsed, Each):
        # One case agrees with the standing evidence by chance.
        in_all |= in_some.intersection(parsed.variables)
    partly_used = standing.without(set(standing.names) - (in_some - in_all))
    return standing.without(in_some, events=False), Evidence(partly_used.findings, (), partly_used.interventions)


def _overridden(standing: Evidence, used: Evidence) -> set[str]:
    """Return the variables whose standing finding or intervention is not among the evidence that was used."""
    findings = {name for name, finding in standing.findings.items() if used.findings.get(name) != finding}
    interventions = {name for name, state in standing.interventions.items() if used.interventions.get(name) != state}
    return findings | interventions


def carry_over(standing: StandingEvidence, old: Network, new: Network) -> tuple[StandingEvidence, list[str]]:
    """Return the evidence that still fits a changed model, and the text of each piece that does not."""
    return standing.carried_over(old._document, new._document)
