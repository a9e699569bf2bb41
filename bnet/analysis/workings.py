"""The arithmetic behind a posterior: the terms of an enumeration, or the factors of an elimination."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import islice, product

from bnet.analysis.document import Block, Cells, Grid, Heading, line
from bnet.analysis.subjects import Subject, conditional_text
from bnet.inference.exact import enumeration
from bnet.inference.exact.elimination import Elimination
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.semirings import EvidenceProbability, Semiring, Tensor
from bnet.model.dag import Model
from bnet.model.evidence import EventVariable, Findings, is_observed
from bnet.notation import counted, listing

MAX_ROWS = 16
_MAX_FACTORS = 8
_FIRST_STEPS, _LAST_STEPS, _ROWS_OF_A_FACTOR = 6, 2, 8


def factor_name(model: Model, name: str) -> str:
    if isinstance(model.variable(name), EventVariable):
        return f"[{name.rstrip()}]"
    parents = model.family(name).parents
    return f"P({name} | {listing(parents, 5)})" if parents else f"P({name})"


def factorisation(subject: Subject) -> Iterator[Block]:
    model = subject.engine.model
    names = model.ancestry([*subject.targets, *subject.findings])
    yield Heading("The joint probability is a product of the network's tables")
    yield line(_product_text([factor_name(model, name) for name in names]))
    if any(isinstance(model.variable(name), EventVariable) for name in names):
        yield line("An event in square brackets counts as 1 where it holds, and as 0 elsewhere.")
    if unused := [name for name in model.names if name not in names]:
        yield line(f"Left out, since nothing asked or observed depends on them: {listing(unused)}.")


def enumeration_terms(subject: Subject) -> Iterator[Block]:
    model, findings = subject.engine.model, subject.findings
    families = model.ancestry([*subject.targets, *findings])
    free = [name for name in families if not is_observed(findings.get(name))]
    hidden = [name for name in free if name not in subject.targets]
    shown = [name for name in (*subject.targets, *hidden) if name in free]
    factors = [name for name in families if not isinstance(model.variable(name), EventVariable)]
    factors = factors if len(factors) <= _MAX_FACTORS else []

    terms: list[tuple[dict[str, int], Fraction]] = []
    count = 0
    for states, weight in enumeration.terms(model, subject.targets, findings):
        count += 1
        if len(terms) < MAX_ROWS * 2:
            terms.append((dict(states), weight))
    terms.sort(key=lambda term: [term[0][name] for name in shown])
    rows: list[Cells] = [
        [
            *(model.states(name)[states[name]] for name in shown),
            *(
                enumeration.local_weights(name, families[name], states, findings.get(name))[states[name]]
                for name in factors
            ),
            weight,
        ]
        for states, weight in terms
    ]
    yield Heading(f"Enumerate the terms, and sum over {listing(hidden)}" if hidden else "Enumerate the terms")
    yield Grid([*map(str.rstrip, shown), *(factor_name(model, name) for name in factors), "product"], rows)
    if count > len(rows):
        yield line(f"... and {counted(count - len(rows), 'more term')}.")
    if count < enumeration.term_count(model, subject.targets, findings):
        yield line("Terms that are 0 are left out.")


def elimination_factors(subject: Subject, exact: bool) -> Iterator[Block]:
    model = subject.engine.model
    factor_graph = FactorGraph(model, subject.targets, subject.findings, exact=exact)
    elimination = Elimination(factor_graph, factor_graph.free(subject.targets), subject.engine.memory_limit, fold=False)
    plan = elimination.plan
    # For each table of the plan, the named factors whose product it is.
    products = dict(enumerate([[name] for name in _input_names(model, factor_graph)] + [[]]))
    equations: dict[int, str] = {}
    for result, step in enumerate(plan.steps, plan.inputs):
        parts = sorted((products.pop(table) for table in step.operands), key=len, reverse=True)
        products[result] = parts[0]
        products[result] += parts[1] if parts[1:] else []
        summed = frozenset().union(*(plan.scopes[table] for table in step.operands)) - plan.scopes[result]
        if summed:
            name = f"f{len(equations) + 1}({listing(map(factor_graph.label, sorted(plan.scopes[result])), 5)})"
            over = listing(map(factor_graph.label, sorted(summed)), 5)
            equations[result] = f"{name} = Σ over {over} of {_product_text(products[result])}"
            products[result] = [name]

    def blocks(semiring: Semiring) -> list[Block]:
        tensors, blocks = elimination.forwards(semiring, keeping=True), list[Block]()
        left_out = len(equations) - _FIRST_STEPS - _LAST_STEPS
        for number, (result, equation) in enumerate(equations.items()):
            if left_out < 2 or not _FIRST_STEPS <= number < _FIRST_STEPS + left_out:
                blocks += [line(equation), *_factor_table(model, factor_graph, tensors[result], semiring)]
            elif number == _FIRST_STEPS:
                blocks.append(line(f"... and so on, for {counted(left_out, 'more factor')}."))
        return blocks

    yield Heading("Eliminate the other variables in turn, with the observed ones held fixed")
    if len(factor_graph.tables) > len(factor_graph.numbers):
        yield line("A name with # is a partial result inside a gate or a noisy table.")
    yield from elimination.run(blocks, backwards=True)
    yield line("What remains is ", _product_text(products[plan.remaining[0]]))


def term_at(subject: Subject, states: Findings) -> Iterator[Block]:
    """The factors of the one term in which every variable has a state."""
    model, findings = subject.engine.model, subject.findings
    families = model.ancestry([*states, *findings])
    known = {name: state if isinstance(state, int) else 0 for name, state in {**findings, **states}.items()}
    rows: list[Cells] = [
        [
            factor_name(model, name),
            model.states(name)[known[name]] if model.states(name) else str(findings[name]),
            enumeration.local_weights(name, family, known, findings.get(name))[known[name]],
        ]
        for name, family in islice(families.items(), MAX_ROWS * 2)
    ]
    yield Heading("The largest term of that product")
    yield Grid(["factor", "state", "value"], rows)
    if len(families) > len(rows):
        yield line(f"... and {counted(len(families) - len(rows), 'more factor')}.")


def _input_names(model: Model, factor_graph: FactorGraph) -> Iterator[str]:
    for variable, parents in enumerate(factor_graph.parents):
        if isinstance(model.variable(factor_graph.owners[variable]), EventVariable) and len(parents) == 1:
            yield f"[{factor_graph.label(variable)}]"
        else:
            yield conditional_text(factor_graph.label(variable), [*map(factor_graph.label, parents)])
    for factor in factor_graph.likelihoods:
        yield f"likelihood({listing(map(factor_graph.label, factor.scope), 5)})"


def _factor_table(model: Model, factor_graph: FactorGraph, tensor: Tensor, semiring: Semiring) -> Iterator[Block]:
    shares, mass = semiring.normalise(tensor)
    scope, total = sorted(tensor.scope), mass.over(EvidenceProbability.of(Fraction(1)))
    values = shares.transpose([tensor.scope.index(variable) for variable in scope]).flat
    cases = islice(product(*(model.states(factor_graph.owners[variable]) for variable in scope)), _ROWS_OF_A_FACTOR)
    rows: list[Cells] = [[*states, Fraction(value) * total] for states, value in zip(cases, values, strict=False)]
    more = [[f"{shares.size - len(rows):,} more"]] if shares.size > len(rows) else []
    yield Grid([*map(factor_graph.label, scope), "value"], [*rows, *more])


def _product_text(factors: Sequence[str]) -> str:
    more = [f"({counted(len(factors) - _MAX_FACTORS, 'more factor')})"] if len(factors) > _MAX_FACTORS else []
    return " × ".join([*factors[:_MAX_FACTORS], *more])
