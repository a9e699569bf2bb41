"""The arithmetic behind a posterior: the terms of an enumeration, or the factors of a variable elimination."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import islice, product

from bnet.analysis.document import Block, Cells, Grid, Heading, line
from bnet.analysis.subjects import Subject, conditional_text
from bnet.cpds.deterministic import DecomposedCPD
from bnet.inference.exact import enumeration
from bnet.inference.exact.elimination import Elimination
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.semirings import EXACT, EvidenceProbability, Semiring, Tensor
from bnet.model.dag import Model
from bnet.model.findings import ContinuousObservation, is_observed, observed_states
from bnet.notation import counted, listing, without_rounding

# How many outcomes, terms, factors of a product and entries of a factor are shown.
MAX_ROWS = 16
_MAX_TERMS = 32
_MAX_FACTORS = 8
_MAX_FACTOR_ROWS = 8
# A long elimination shows only its first and last steps.
_FIRST_STEPS = 6
_LAST_STEPS = 2


def as_fraction(probability: EvidenceProbability) -> Fraction:
    """Return the probability of some evidence as a fraction, which cannot underflow."""
    return as_shown(probability.fraction, exact=probability.exact is not None)


def as_shown(value: Fraction, *, exact: bool) -> Fraction:
    """Return a product or a ratio, which unless it is `exact` counts as 1 if only rounding sets it apart from 1."""
    return value if exact else without_rounding(value)


def preparation(original: Model, subject: Subject) -> Iterator[Block]:
    """Yield what is done to the original model before any sum: interventions, and the rescaling of outliers."""
    if subject.settings:
        yield Heading("Intervene")
    for name, text in zip(subject.settings, subject.interventions, strict=True):
        parents = original.family(name).parents
        cut = f"cuts its arrows from {listing(parents)}, and " if parents else ""
        yield line(f"{text} sets {name}. That {cut}takes {cpd_name(original, name)} out of the product.")
    if subject.log_scale:
        yield Heading("Rescale the densities")
        yield line("A value lies far from every mean, so its densities are shown divided by the largest of them.")
        yield line(f"That divides each term by exp({subject.log_scale:.7g}), and changes no posterior.")


def factorisation(subject: Subject) -> Iterator[Block]:
    """Yield the joint probability as a product of CPDs, and the variables that are pruned from it."""
    model = subject.engine.model
    names = model.ancestry([*subject.targets, *subject.findings])
    tables = "the tables that remain" if subject.settings else "the network's tables"
    yield Heading(f"The joint probability is a product of {tables}")
    yield line(product_text([cpd_name(model, name) for name in names if name not in subject.settings]))
    if any(_is_event(model, name) for name in names):
        yield line("An event in square brackets counts as 1 where it holds, and as 0 elsewhere.")
    unused = [name for name in model.names if name not in names and name not in subject.settings]
    if pruned := [name for name in unused if not model.is_auxiliary(name)]:
        when = " after the intervention" if subject.settings else ""
        yield line(f"Left out, since nothing asked or observed depends on them{when}: {listing(pruned)}.")


def enumeration_terms(subject: Subject) -> Iterator[Block]:
    """Yield a table with a row for each nonzero term of the joint: its states, its factors and their product."""
    model, findings = subject.engine.model, subject.known_in_tables
    families = model.ancestry([*subject.targets, *findings])
    unobserved = [name for name in families if not is_observed(findings.get(name))]
    hidden = [name for name in unobserved if name not in subject.targets]
    state_columns = [name for name in subject.targets if name in unobserved] + hidden
    factor_columns = [name for name in families if not model.is_auxiliary(name) and name not in subject.settings]
    if len(factor_columns) > _MAX_FACTORS:
        factor_columns = []

    all_terms = enumeration.terms(model, subject.targets, findings)
    # The enumeration reuses one dictionary of states, so each is copied.
    terms = [(dict(term.states), term.value) for term in islice(all_terms, _MAX_TERMS)]
    left_out = sum(1 for _ in all_terms)
    terms.sort(key=lambda term: [term[0][name] for name in state_columns])

    rows: list[Cells] = []
    for states, weight in terms:
        row: Cells = [model.states(name)[states[name]] for name in state_columns]
        for name in factor_columns:
            weights = enumeration.local_weights(name, families[name], states, findings.get(name))
            row.append(weights[states[name]])
        rows.append([*row, weight])
    state_headings = [model.label(name) for name in state_columns]
    factor_headings = [cpd_name(model, name) for name in factor_columns]

    yield Heading(
        f"Enumerate the terms, and sum over {listing(map(model.label, hidden))}" if hidden else "Enumerate the terms"
    )
    yield Grid([*state_headings, *factor_headings, "product"], rows)
    if left_out:
        yield line(f"... and {counted(left_out, 'more term')}.")
    if len(terms) + left_out < enumeration.term_count(model, subject.targets, findings):
        yield line("Terms that are 0 are left out.")


def elimination_factors(subject: Subject, exact: bool) -> Iterator[Block]:
    """Yield each new factor of a variable elimination, as an equation and a table."""
    model = subject.engine.model
    factor_graph = FactorGraph(model, subject.targets, subject.known_in_tables, exact=exact)
    elimination = Elimination(factor_graph, factor_graph.free(subject.targets), subject.engine.memory_limit, fold=False)
    equations, remaining = _equations(subject, elimination)
    # A single step takes no more room than the line that would stand for it.
    skipped = range(_FIRST_STEPS, len(equations) - _LAST_STEPS)
    if len(skipped) < 2:
        skipped = range(0)

    def compute(semiring: Semiring) -> list[Block]:
        tensors = elimination.forwards(semiring, keeping=True)
        blocks: list[Block] = []
        for number, (result, equation) in enumerate(equations.items()):
            if number not in skipped:
                scope = sorted(tensors[result].scope)
                states = [_state_names(model, factor_graph, variable) for variable in scope]
                table = factor_table(tensors[result], semiring, list(map(factor_graph.label, scope)), states)
                blocks += [line(equation), table]
            elif number == skipped.start:
                blocks.append(line(f"... and so on, for {counted(len(skipped), 'more factor')}."))
        return blocks

    yield Heading("Eliminate the other variables in turn, with the observed ones held fixed")
    has_helper_variables = len(factor_graph.tables) > len(factor_graph.numbers)
    if has_helper_variables:
        yield line("A name with # is a partial result inside a gate or a noisy table.")
    yield from elimination.run(compute, backwards=True)
    yield line("What remains is ", product_text(remaining))


def term_at(subject: Subject, states: Mapping[str, int]) -> Iterator[Block]:
    """Yield the factors of the one term of the joint in which the unobserved variables have these states."""
    model, findings = subject.engine.model, subject.findings
    ancestry = model.ancestry([*states, *findings])
    families = {name: family for name, family in ancestry.items() if name not in subject.settings}
    # A continuous observation has a single weight, its density, at position 0.
    positions = {**dict.fromkeys(findings, 0), **observed_states(subject.known_in_tables), **states}
    rows: list[Cells] = []
    for name, family in islice(families.items(), _MAX_TERMS):
        finding = findings.get(name)
        value = finding.text if isinstance(finding, ContinuousObservation) else model.states(name)[positions[name]]
        weights = enumeration.local_weights(name, family, positions, finding)
        rows.append([cpd_name(model, name), value, weights[positions[name]]])
    yield Heading("The largest term of that product")
    yield Grid(["factor", "state", "value"], rows)
    if len(families) > len(rows):
        yield line(f"... and {counted(len(families) - len(rows), 'more factor')}.")


def _equations(subject: Subject, elimination: Elimination) -> tuple[dict[int, str], list[str]]:
    """Return the equation of each table of the plan that sums a variable out, and the factors that remain at the end.

    The plan multiplies two tables at a time. A product that sums nothing out gets no name or equation of its own.
    """
    plan, label = elimination.plan, elimination.factor_graph.label
    # For each table of the plan, the named factors whose product it is. The last input is the constant 1.
    inputs = [[name] for name in _input_names(subject.engine.model, elimination.factor_graph)]
    for name in filter(subject.engine.model.states, subject.settings):
        inputs[elimination.factor_graph.numbers[name]] = []
    # A function is named in the step that applies it, and not where its stand-in is.
    function_names = [inputs[function.child] for function in elimination.functions]
    for function in elimination.functions:
        inputs[function.child] = []
    factors_of = dict(enumerate([*inputs, []]))
    equations: dict[int, str] = {}
    for result, step in enumerate(plan.steps, plan.inputs):
        # Extending the longer list keeps a long run of products linear in time.
        factors, *shorter = sorted((factors_of.pop(table) for table in step.operands), key=len, reverse=True)
        for others in shorter:
            factors += others

        operand_scope = {variable for table in step.operands for variable in plan.scopes[table]}
        for position in step.functions:
            factors += function_names[position]
            operand_scope.update(plan.functions[position])
        if summed_out := operand_scope - plan.scopes[result]:
            arguments = listing(map(label, sorted(plan.scopes[result])), 5)
            name = f"f{len(equations) + 1}({arguments})"
            over = listing(map(label, sorted(summed_out)), 5)
            equations[result] = f"{name} = Σ over {over} of {product_text(factors)}"
            factors = [name]
        factors_of[result] = factors
    return equations, factors_of[plan.remaining[0]]


def cpd_name(model: Model, name: str) -> str:
    """Return `P(name | parents)`, or `[event]` for the indicator of an event."""
    label, parents = model.label(name), model.family(name).parents
    if _is_event(model, name):
        return f"[{label}]"
    return f"P({label} | {listing(parents, 5)})" if parents else f"P({label})"


def _is_event(model: Model, name: str) -> bool:
    """Return whether a variable only stands for an event of the query."""
    return model.is_auxiliary(name) and model.variable(name).true_position is not None


def _input_names(model: Model, factor_graph: FactorGraph) -> Iterator[str]:
    """Yield a name for each of `factor_graph.factors()`."""
    for variable, parents in enumerate(factor_graph.parents):
        if _is_event(model, factor_graph.owners[variable]) and len(parents) == 1:
            yield f"[{factor_graph.label(variable)}]"
        else:
            yield conditional_text(factor_graph.label(variable), [factor_graph.label(parent) for parent in parents])
    for factor in factor_graph.likelihoods:
        yield f"likelihood({listing(map(factor_graph.label, factor.scope), 5)})"


def factor_table(tensor: Tensor, semiring: Semiring, labels: Sequence[str], states: Sequence[Sequence[str]]) -> Grid:
    """Return the first entries of a factor. `labels` and `states` are those of its variables, by rising number."""
    normalised, evidence_probability = semiring.normalise(tensor)
    total = as_fraction(evidence_probability)
    scope = sorted(tensor.scope)
    values = normalised.transpose([tensor.scope.index(variable) for variable in scope]).flat
    entries = islice(zip(product(*states), values, strict=False), _MAX_FACTOR_ROWS)
    rows: list[Cells] = [[*case, as_shown(Fraction(value) * total, exact=semiring is EXACT)] for case, value in entries]
    if normalised.size > len(rows):
        rows.append([f"{normalised.size - len(rows):,} more"])
    return Grid([*labels, "value"], rows)


def _state_names(model: Model, factor_graph: FactorGraph, variable: int) -> Sequence[str]:
    """Return the names of a variable's states. The partial results of a noisy table have those of their owner."""
    owner = factor_graph.owners[variable]
    cpd = model.family(owner).distribution
    if variable != factor_graph.numbers[owner] and isinstance(cpd, DecomposedCPD):
        return cpd.partial_states(factor_graph.tables[variable])
    return model.states(owner)


def product_text(factors: Sequence[str]) -> str:
    """Return the product of the first few factors, with a count of the rest."""
    shown = list(factors[:_MAX_FACTORS])
    if len(factors) > _MAX_FACTORS:
        shown.append(f"({counted(len(factors) - _MAX_FACTORS, 'more factor')})")
    return " × ".join(shown) or "1"
