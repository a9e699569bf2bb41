"""The worked solution of a question, as a teacher would write it."""

import math
from collections.abc import Iterator
from fractions import Fraction

from bnet.analysis import workings
from bnet.analysis.document import Block, Cells, Grid, Heading, line
from bnet.analysis.subjects import Subject, conditional_text, probabilities_in, probability_text
from bnet.analysis.trellis import Trellis
from bnet.inference import answers
from bnet.inference.engine import Engine
from bnet.inference.exact import enumeration
from bnet.inference.options import Options
from bnet.inference.semirings import EvidenceProbability
from bnet.inference.separation import open_path
from bnet.model.events import And
from bnet.model.evidence import finding_text
from bnet.model.queries import Formula, Independent, MapQuery, Posterior, Probability, Quantity, Query
from bnet.notation import as_fractions, counted, listing

_MOST_TERMS_BY_HAND = 32
_MOST_HYPOTHESES = 4096


def worked_solution(engine: Engine, question: Query, options: Options) -> Iterator[Block]:
    match question:
        case Independent():
            yield from _separation(engine, question)
        case MapQuery():
            yield from _likeliest(engine, question, options)
        case Probability() | Posterior():
            if isinstance(question, Probability) and (trellis := _of_a_sequence(engine, question, options)):
                yield from trellis.sums(())
                yield line("The last row adds up to the probability of the sequence.")
            else:
                yield from _posterior(Subject.of(engine, question), options)
            if isinstance(question, Probability):
                yield Heading("Answer")
                yield line(probability_text(engine, question), " = ", answers.quantity(engine, question, options))
        case _:
            terms = {probability_text(engine, each): each for each in probabilities_in(question)}
            for number, (text, probability) in enumerate(terms.items(), 1):
                yield Heading(f"Part {number}: {text}")
                yield from worked_solution(engine, probability, options)
            yield Heading("Together")
            yield line(*_substituted(engine, question, options), " = ", answers.quantity(engine, question, options))


def _of_a_sequence(engine: Engine, question: Probability, options: Options) -> Trellis | None:
    """Where the question is how probable some steps of a template are, and they are possible."""
    if question.evidence or not isinstance(question.event, And) or not engine.model.templates:
        return None
    engine, findings = answers.as_findings(engine, {}, question.event)
    return None if engine.mass(findings, options).is_zero else Trellis.of(Subject(engine, (), findings, ()), options)


def _posterior(subject: Subject, options: Options) -> Iterator[Block]:
    engine, targets, findings = subject.engine, subject.targets, subject.findings
    values, mass = engine.posterior(targets, findings, options)
    is_short = enumeration.term_count(engine.model, targets, findings) <= _MOST_TERMS_BY_HAND
    if trellis := Trellis.of(subject, options):
        yield from trellis.sums(targets)
    elif options.method == "enumeration" or (options.method == "auto" and is_short):
        yield from workings.factorisation(subject)
        yield from workings.enumeration_terms(subject)
    else:
        yield from workings.factorisation(subject)
        yield from workings.elimination_factors(subject, options.exact)

    outcomes, posterior = subject.outcomes(), as_fractions(values.tolist())
    ranked = sorted(range(len(outcomes)), key=lambda outcome: (outcome != subject.focus, -posterior[outcome]))
    shown = sorted(ranked[: workings.MAX_ROWS])
    more = [[f"{len(outcomes) - len(shown):,} less likely"]] if len(outcomes) > len(shown) else []
    if not findings:
        yield Heading("Add up the terms of each outcome")
        sums: list[Cells] = [[outcomes[each], posterior[each]] for each in shown]
        yield Grid(["outcome", "probability"], [*sums, *more])
        return

    prior = as_fractions(engine.posterior(targets, {}, options)[0].tolist())
    total = mass.over(EvidenceProbability.of(Fraction(1)))
    joint = [share * total for share in posterior]
    rows: list[Cells] = [
        [
            outcomes[each],
            prior[each],
            joint[each] / prior[each] if prior[each] else "undefined",
            joint[each],
            posterior[each],
        ]
        for each in shown
    ]
    yield Heading("Bayes' rule")
    yield line("With h for a hypothesis and e for the evidence, P(h | e) = P(h) × P(e | h) / P(e).")
    yield Grid(["hypothesis", "prior", "likelihood", "prior × likelihood", "posterior"], [*rows, *more])
    added = [part for term in joint for part in (" + ", term)][1:]
    addition = [*added, " = "] if len(joint) <= 4 else []
    evidence = conditional_text(listing(subject.evidence), subject.interventions)
    yield line("The marginal likelihood is ", evidence, " = ", *addition, total, ".")
    yield line("Each posterior is prior × likelihood, divided by the marginal likelihood.")


def _likeliest(engine: Engine, question: MapQuery, options: Options) -> Iterator[Block]:
    subject, best = Subject.of(engine, question), answers.likeliest(engine, question, options)
    model = subject.engine.model
    if question.kind != "ml" and len(best.states) > 1 and (trellis := Trellis.of(subject, options)):
        yield from trellis.maxima()
    elif question.kind == "mpe":
        yield from workings.factorisation(subject)
        yield from workings.term_at(subject, best.states)
    elif math.prod(len(model.states(name)) for name in subject.targets) <= _MOST_HYPOTHESES:
        yield from _posterior(subject, options)
    else:
        yield from workings.factorisation(subject)
        count = counted(len(best.states), "variable")
        yield line(f"The other variables are summed out, and {count} maximised in turn.")
    states = listing((finding_text(model, name, state) for name, state in best.states.items()), 20)
    yield Heading("Answer")
    measure = "likelihood" if question.kind == "ml" else "posterior"
    yield line(f"The largest {measure} is ", best.probability, f", for {states}." if states else ".")


def _separation(engine: Engine, question: Independent) -> Iterator[Block]:
    path = open_path(engine.model, question)
    yield Heading("Look for an open path")
    yield line("A path is blocked at a chain (-> X ->) or a fork (<- X ->) if X is observed.")
    yield line("It is blocked at a collider (-> X <-) unless X or a descendant of X is observed.")
    yield Heading("Answer")
    if path:
        yield line(f"Nothing blocks {path}, so the graph does not make them independent.")
    else:
        yield line(f"Every path between {question.first} and {question.second} is blocked, so they are independent.")


def _substituted(engine: Engine, question: Quantity, options: Options) -> list[str | Fraction]:
    """A formula with the value of each term in its place."""
    if not isinstance(question, Formula):
        return [answers.quantity(engine, question, options)]

    def term(quantity: Quantity) -> list[str | Fraction]:
        parts = _substituted(engine, quantity, options)
        is_plain = len(parts) == 1 and not options.exact and 0 <= Fraction(parts[0]) < 0.9999
        return parts if is_plain else ["(", *parts, ")"]

    operations = [[f" {operator.replace('*', '×')} ", *term(each)] for operator, each in question.operations]
    return [*term(question.first), *(part for operation in operations for part in operation)]
