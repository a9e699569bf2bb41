"""The worked solution of a query, as a teacher would write it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import chain

from bnet.analysis import workings
from bnet.analysis.chosen_order import ChosenOrder, named_members, require_one_posterior
from bnet.analysis.document import Block, Cells, Heading, Line, line
from bnet.analysis.independence_workings import independence_working
from bnet.analysis.order_workings import elimination_in_order, require_little_work
from bnet.analysis.posterior_workings import posterior_steps, posterior_table
from bnet.analysis.subjects import Subject, query_text
from bnet.analysis.summary_workings import summary_working
from bnet.analysis.trellis import Trellis
from bnet.errors import ImpossibleEvidence, QueryError
from bnet.expressions.tree import And, Arithmetic, Function, Quantity
from bnet.inference import answers, summaries
from bnet.inference.engine import Engine
from bnet.inference.options import Options
from bnet.model.dag import Model
from bnet.model.evidence import with_gates
from bnet.model.queries import (
    Each,
    Independent,
    MapQuery,
    MaximumExpectedUtility,
    Posterior,
    Probability,
    Query,
    Summary,
)
from bnet.model.texts import state_text
from bnet.notation import as_fractions, counted, listing

# Up to this many hypotheses, a MAP query is explained by their posterior.
_MAX_HYPOTHESES = 4096
_MAX_WORKED_CASES = 50


def worked_solution(
    engine: Engine, query: Query, options: Options, order: Sequence[str] | None = None
) -> Iterator[Block]:
    """Yield the headings, lines and tables that lead to the answer of any query, or of one elimination in an order."""
    if options.is_sampling:
        yield line(
            f"The method '{options.method}' only estimates an answer. This working is exact, and draws no samples."
        )
        options = options.without_sampling()
    if isinstance(query, MapQuery | Posterior | Probability | Summary) and (
        decisions := query.evidence.leaves_open(engine.model)
    ):
        yield line(f"This assumes the best policy for {listing(decisions)}, which the steps of meu() work out.")
    match query:
        case _ if order is not None:
            yield from _steps_in_order(engine, require_one_posterior(engine.model, query), options, order)
        case MaximumExpectedUtility():
            yield from _decision_steps(engine, query, options)
        case Independent():
            yield from independence_working(engine, query)
        case MapQuery() | Posterior() | Probability() | Summary() if _is_hybrid(engine, query):
            yield from _hybrid_steps(engine, query, options)
        case MapQuery():
            yield from _map_steps(engine, query, options)
        case Posterior():
            subject = Subject.of(engine, query)
            yield from workings.preparation(engine.model, subject)
            yield from posterior_steps(subject, options)
        case Probability():
            yield from _probability_steps(engine, query, options)
        case Summary():
            yield from _summary_steps(engine, query, options)
        case Each():
            yield from _steps_for_each(engine, query, options)
        case _:
            yield from _formula_steps(engine, query, options)


def _steps_in_order(
    engine: Engine, query: Probability | Posterior, options: Options, order: Sequence[str]
) -> Iterator[Block]:
    """Yield the steps to a posterior or a probability, by an elimination in the user's order."""
    subject = Subject.of(engine, query, beside=named_members(engine.model, order))
    chosen = ChosenOrder(subject.engine.model, query.targets, subject.known_in_tables, subject.settings, order)
    require_little_work(chosen)
    yield from workings.preparation(engine.model, subject)
    sums = chain(
        workings.factorisation(replace(subject, targets=(*query.targets, *chosen.needless))),
        elimination_in_order(chosen, subject.known_in_tables, exact=options.exact),
    )
    yield from posterior_steps(subject, options, sums)
    if isinstance(query, Probability):
        yield from _answer(engine, query, options)


def _answer(engine: Engine, query: Probability | Summary, options: Options) -> Iterator[Block]:
    yield Heading("Answer")
    yield line(query_text(engine, query), " = ", answers.quantity(engine, query, options))


def _decision_steps(engine: Engine, query: MaximumExpectedUtility, options: Options) -> Iterator[Block]:
    """Yield the steps to the maximum expected utility."""
    from bnet.analysis.choices import maximum_expected_utility  # Few queries need them.
    from bnet.analysis.decision_workings import decision_working
    from bnet.inference.decisions.solver import solve

    solver = solve(engine, query.evidence, exact=options.exact)
    yield from decision_working(solver)
    yield Heading("Answer")
    yield line(query_text(engine, query), " = ", maximum_expected_utility(engine, solver, query, options))


def _is_hybrid(engine: Engine, query: MapQuery | Posterior | Probability | Summary) -> bool:
    """Return whether a query needs more of a continuous variable than its reading under discrete parents."""
    model, findings = query.evidence.apply(engine.model)
    return model.has_hybrid_ancestry([*query.targets, *findings]) or not all(map(model.states, query.targets))


def _hybrid_steps(
    engine: Engine, query: MapQuery | Posterior | Probability | Summary, options: Options
) -> Iterator[Block]:
    """Yield the steps through the cases of the continuous variables, and then the answer."""
    from bnet.analysis.hybrid_workings import answer_of_posterior, hybrid_working

    model, targets, groups = engine.model, list(query.targets), list[tuple[str, ...]]()
    if isinstance(query, Summary):
        model, targets, groups = summaries.targets_for(model, query)
    elif isinstance(query, Probability):
        model, targets = with_gates(model, [query.event])
    elif not any(map(model.states, targets)):
        targets, groups = [], [query.targets]
    elif not all(map(model.states, targets)):
        raise QueryError("a joint posterior is of discrete variables or of continuous ones, and not of both")
    under, findings = engine.on(model).under(query.evidence, query.targets)
    yield from hybrid_working(under, targets, groups, findings, options)
    yield Heading("Answer")
    if isinstance(query, MapQuery):
        yield _likeliest_line(model, query, answers.likeliest(engine, query, options))
    elif not isinstance(query, Posterior):
        yield line(query_text(engine, query), " = ", answers.quantity(engine, query, options))
    elif groups:
        yield from answer_of_posterior(under, query.targets, findings, options)
    else:
        subject, posterior = Subject.of(engine, query), as_fractions(answers.posterior(engine, query, options).tolist())
        yield posterior_table(subject, posterior)


def _probability_steps(engine: Engine, query: Probability, options: Options) -> Iterator[Block]:
    """Yield the steps to the probability of an event."""
    if trellis := _sequence_trellis(engine, query, options):
        yield from trellis.forward_backward(targets=())
        yield line("The last row adds up to the probability of the sequence.")
    else:
        subject = Subject.of(engine, query)
        yield from workings.preparation(engine.model, subject)
        yield from posterior_steps(subject, options)
    yield from _answer(engine, query, options)


def _summary_steps(engine: Engine, query: Summary, options: Options) -> Iterator[Block]:
    """Yield the steps to the distribution of a quantity, and from there to the number that sums it up."""
    model, ((name, values),) = summaries.variables_for(engine.model, [query.quantity], query.span)
    if name:
        subject = Subject.of(engine.on(model), Posterior((name,), query.evidence))
        yield from workings.preparation(engine.model, subject)
        yield from posterior_steps(subject, options)
        posterior, _ = subject.engine.posterior(subject.targets, subject.findings, options)
        yield from summary_working(query, summaries.outcomes_of(values, posterior, query.span))
    yield from _answer(engine, query, options)


def _steps_for_each(engine: Engine, query: Each, options: Options) -> Iterator[Block]:
    """Yield the worked solution of each case in turn."""
    if len(query.cases) > _MAX_WORKED_CASES:
        raise QueryError(f"steps can be shown for {_MAX_WORKED_CASES} cases of 'each'; name the states that you want")
    for states, case in query.cases:
        yield Heading("Case: " + listing(map(partial(state_text, engine.model), query.variables, states)))
        try:
            yield from list(worked_solution(engine, case, options))
        except ImpossibleEvidence:
            yield line("The evidence is impossible in this case, so there is no answer.")


def _sequence_trellis(engine: Engine, query: Probability, options: Options) -> Trellis | None:
    """Return a trellis if the query asks how probable some steps of a template are, and they are possible."""
    if query.evidence or not isinstance(query.event, And) or not engine.model.templates or engine.model.decisions:
        return None
    engine, findings = answers.as_findings(engine, {}, query.event)
    if engine.evidence_probability(findings, options).is_zero:
        return None
    return Trellis.of(Subject(engine, targets=(), findings=findings), options)


def _map_steps(engine: Engine, query: MapQuery, options: Options) -> Iterator[Block]:
    """Yield the steps to the likeliest states of a `map`, `mpe` or `ml` query."""
    subject = Subject.of(engine, query)
    best = answers.likeliest(engine, query, options)
    model = subject.engine.model
    yield from workings.preparation(engine.model, subject)
    could_be_path = query.kind != "ml" and len(best.states) > 1
    if could_be_path and (trellis := Trellis.of(subject, options)):
        yield from trellis.viterbi()
    elif query.kind == "mpe":
        yield from workings.factorisation(subject)
        yield from workings.term_at(subject, best.states)
    elif math.prod(len(model.states(name)) for name in subject.targets) <= _MAX_HYPOTHESES:
        yield from posterior_steps(subject, options)
    else:
        yield from workings.factorisation(subject)
        count = counted(len(best.states), "variable")
        yield line(f"The other variables are summed out, and {count} maximised in turn.")

    yield Heading("Answer")
    yield _likeliest_line(model, query, best)


def _likeliest_line(model: Model, query: MapQuery, best: answers.Best) -> Line:
    states = listing((state_text(model, name, state) for name, state in best.states.items()), 20)
    measure = "likelihood" if query.kind == "ml" else "posterior"
    return line(f"The largest {measure} is ", best.probability, f", for {states}." if states else ".")


def _formula_steps(engine: Engine, formula: Quantity, options: Options) -> Iterator[Block]:
    """Yield the steps to each distinct query in a formula, and then the arithmetic that combines them."""
    leaves = [leaf for leaf in formula.leaves() if isinstance(leaf, Probability | Summary | MaximumExpectedUtility)]
    parts = {query_text(engine, leaf): leaf for leaf in leaves}
    for number, (text, part) in enumerate(parts.items(), 1):
        yield Heading(f"Part {number}: {text}")
        yield from worked_solution(engine, part, options)
    yield Heading("Together")
    yield line(*_substituted(engine, formula, options), " = ", answers.quantity(engine, formula, options))


def _substituted(engine: Engine, quantity: Quantity, options: Options) -> Cells:
    """Return the parts of a formula's text, with the value of each probability in its place."""
    if isinstance(quantity, Function):
        arguments = [part for each in quantity.arguments for part in (", ", *_substituted(engine, each, options))]
        return [f"{quantity.name}(", *arguments[1:], ")"]
    if not isinstance(quantity, Arithmetic):
        return [answers.quantity(engine, quantity, options)]
    parts = _operand(engine, quantity.first, options)
    for operator, operand in quantity.operations:
        sign = "×" if operator == "*" else operator
        parts += [f" {sign} ", *_operand(engine, operand, options)]
    return parts


def _operand(engine: Engine, quantity: Quantity, options: Options) -> Cells:
    """Return an operand with its values substituted, in parentheses unless it is sure to print as a plain decimal."""
    parts = _substituted(engine, quantity, options)
    # An exact number has a fraction bar, and one close to 1 prints as a difference, such as "1 - 2e-7".
    is_plain = len(parts) == 1 and not options.exact and 0 <= Fraction(parts[0]) < 0.9999
    return parts if is_plain or isinstance(quantity, Function) else ["(", *parts, ")"]
