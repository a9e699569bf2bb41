"""Variable elimination in an order that the user chooses, as a textbook does it: the factors, without their numbers.

Each variable has one factor, its full CPT, so a gate or a noisy-OR is not taken apart as it is for an answer.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from bnet.analysis.sizes import count_text
from bnet.errors import QueryError, TooLarge
from bnet.graph.bucket_tree import Bucket, BucketTree
from bnet.graph.orders import good_order
from bnet.model.dag import Model
from bnet.model.findings import Findings, VirtualEvidence, is_observed
from bnet.model.queries import Posterior, Probability, Query
from bnet.notation import listing

# The planner of an answer in floats searches for as long as this many eliminations take.
_RUNS = 0.5
_MOST_STEPS_LISTED = 50
# Ordering the variables of one factor takes cubic time.
MAX_SCOPE = 500


class Input(NamedTuple):
    """The CPT of a variable or, if it `is_likelihood`, its virtual evidence. The scope has no observed variable."""

    variable: str
    scope: tuple[str, ...]
    is_likelihood: bool = False


class Step(NamedTuple):
    """The product of some factors, with a variable summed out of it to give a new factor over `scope`.

    Factors are numbered as they appear: first the inputs, and then the result of each step.
    """

    variable: str
    factors: list[int]
    scope: tuple[str, ...]
    product_entries: int
    entries: int


class ChosenOrder:
    """The steps that sum out all but the targets of a query.

    `known` has the findings and the values that interventions set, and `settings` names the latter, which have no
    factor. Without an `order`, bnet chooses one. An order may name a variable that could be pruned, as textbooks do.

    Attributes:
        variables: Those that take part, parents first.
        needless: Those of them that take part only because the order names them.
        remaining: The factors that are left after the last step.
    """

    def __init__(
        self,
        model: Model,
        targets: Sequence[str],
        known: Findings,
        settings: Collection[str],
        order: Sequence[str] | None,
    ) -> None:
        self.model, self._targets, self._known = model, targets, known
        needed = model.ancestry([*targets, *known])
        chosen = read_order(model, order or (), filter(self._is_hidden, needed))
        for name in chosen:
            self._require_hidden(name, is_set=name in settings)
        families = model.ancestry([*targets, *known, *chosen])
        for name, family in families.items():
            is_reading = is_observed(known.get(name)) and name not in targets
            if family.distribution.is_hybrid or not (model.states(name) or is_reading):
                raise no_order_for(next(each for each in (*family.parents, name) if not model.states(each)))

        self.variables = list(families)
        self.needless = [name for name in families if name not in needed]
        self._numbers = {name: number for number, name in enumerate(families)}
        self._sizes = [len(model.states(name)) or 1 for name in families]
        self.inputs = [
            Input(name, tuple(each for each in (*family.parents, name) if not is_observed(known.get(each))))
            for name, family in families.items()
            if name not in settings
        ]
        self.inputs += [
            Input(name, (name,), is_likelihood=True) for name in known if isinstance(known[name], VirtualEvidence)
        ]
        for each in self.inputs:
            _require_few_variables(each.scope, f"the table of '{each.variable}' is")
        if order is not None:
            self._require_complete(chosen)
        self.steps, self.remaining = self._eliminate(self._own_order if order is None else chosen)

    @property
    def order(self) -> tuple[str, ...]:
        return tuple(step.variable for step in self.steps)

    @property
    def work(self) -> int:
        """The number of multiplications. A step with one factor counts each of its entries once."""
        products = [(step.factors, step.product_entries) for step in self.steps]
        products.append((self.remaining, self._entries_of_answer))
        return sum(max(len(factors) - 1, 1) * entries for factors, entries in products)

    @property
    def most_entries(self) -> int:
        """A bound on the numbers that are held at once: all the factors, and the largest product."""
        factors = sum(self.entries(each.scope) for each in self.inputs) + sum(step.entries for step in self.steps)
        return factors + max([self._entries_of_answer, *(step.product_entries for step in self.steps)])

    def entries(self, scope: Collection[str]) -> int:
        """Return the size of a factor over some variables."""
        return math.prod(self._sizes[self._numbers[name]] for name in scope)

    def factor_name(self, number: int) -> str:
        """Return the name of the factor that a step makes, such as `f2(A, B)`, by the step's position."""
        return f"f{number + 1}({listing(self.steps[number].scope)})"

    def size_table(self) -> list[list[str]]:
        """Return a header, and a row for each step with the sizes of its product and of its new factor."""
        rows = [["sum out", "entries in the product", "new factor", "entries"]]
        for number, step in enumerate(self.steps[:_MOST_STEPS_LISTED]):
            sizes = count_text(step.product_entries), count_text(step.entries)
            rows.append([step.variable, sizes[0], self.factor_name(number), sizes[1]])
        if len(self.steps) > _MOST_STEPS_LISTED:
            rows.append([f"{len(self.steps) - _MOST_STEPS_LISTED:,} more"])
        return rows

    def remarks(self) -> list[str]:
        """Return sentences on the largest factor, on what bnet's own order would make, and on needless steps."""
        if not self.steps:
            return []
        largest = max(range(len(self.steps)), key=lambda number: self.steps[number].entries)
        sentences = [
            f"The largest new factor is {self.factor_name(largest)}, of size {count_text(self.steps[largest].entries)}."
            f" The products have {count_text(_total(self.steps))} entries in all."
        ]
        if self._own_order == list(self.order):
            sentences.append("This is the order that bnet's min-fill heuristic finds.")
        else:
            own, _ = self._eliminate(self._own_order)
            sentences.append(f"bnet's min-fill heuristic finds the order {listing(self._own_order, 12)}.")
            sentences.append(
                f"That {_comparison(own, self.steps)}: its largest new factor is of size "
                f"{count_text(max(step.entries for step in own))}, and its products have "
                f"{count_text(_total(own))} entries."
            )
        if self.needless:
            sentences.append(f"Nothing asked or observed depends on {listing(self.needless)}, which could be pruned.")
        return sentences

    @property
    def _entries_of_answer(self) -> int:
        return self.entries({name for name in self._targets if not is_observed(self._known.get(name))})

    def _is_hidden(self, name: str) -> bool:
        return name not in self._targets and not is_observed(self._known.get(name))

    def _require_hidden(self, name: str, *, is_set: bool) -> None:
        if self._is_hidden(name):
            return
        given = "set to one value" if is_set else "observed"
        role = "asked about" if name in self._targets else given
        raise QueryError(f"'{name}' is {role}, so it is not summed out; take it out of the order")

    def _require_complete(self, order: Sequence[str]) -> None:
        named = set(order)
        if missing := [name for name in self.variables if self._is_hidden(name) and name not in named]:
            raise QueryError(f"the order leaves out {listing(missing, 20)}, which must be summed out too")

    def _numbered_scopes(self) -> list[list[int]]:
        return [[self._numbers[name] for name in each.scope] for each in self.inputs]

    @cached_property
    def _own_order(self) -> list[str]:
        kept = [self._numbers[name] for name in self._targets]
        found = good_order(self._numbered_scopes(), self._sizes, kept, _RUNS)
        return [self.variables[number] for number in found.variables]

    def _eliminate(self, order: Sequence[str]) -> tuple[list[Step], list[int]]:
        """Return the steps of bucket elimination in an order, and the factors that remain."""
        tree = BucketTree(self._numbered_scopes(), [self._numbers[name] for name in order])
        scopes = [each.scope for each in self.inputs]
        made_by: dict[int, int] = {}

        def factors_in(bucket: Bucket) -> list[int]:
            return [*bucket.factors, *(made_by[child] for child in bucket.children)]

        steps = []
        for number, bucket in tree.buckets.items():
            variable, factors = self.variables[number], factors_in(bucket)
            others = {name for factor in factors for name in scopes[factor]} - {variable}
            _require_few_variables(others, f"summing out '{variable}' makes")
            scope = tuple(sorted(others, key=self._numbers.__getitem__))
            made_by[number] = len(scopes)
            scopes.append(scope)
            entries = self.entries(scope)
            steps.append(Step(variable, factors, scope, entries * self._sizes[number], entries))
        return steps, factors_in(tree.root)


def read_order(model: Model, names: Sequence[str], wanted: Iterable[str]) -> list[str]:
    """Return the single variables of an order. A plate stands for those of its members that are `wanted`, in turn."""
    positions_in: dict[str, list[int]] = {}
    for variable, position in map(model.locate, wanted):
        if position is not None:
            positions_in.setdefault(variable.name, []).append(position)

    order: dict[str, None] = {}
    for name in names:
        declaration = model.declaration(name)
        if declaration.index is None or name != declaration.name:
            members = [name]
        elif name in positions_in:
            members = [declaration.member(position) for position in sorted(positions_in[name])]
        else:
            raise QueryError(f"no member of '{name}' needs to be eliminated; take it out of the order")
        for member in members:
            if member in order:
                raise QueryError(f"the order names '{member}' twice")
            order[member] = None
    return list(order)


def named_members(model: Model, order: Sequence[str]) -> list[str]:
    """Return the single variables of an order, as far as an open decision could be a cause of them."""
    return model.members(name for name in order if name not in model.template_variables) if model.decisions else []


def require_one_posterior(model: Model, query: Query) -> Probability | Posterior:
    """Return a query, unless it is of a kind that no single elimination answers."""
    if not isinstance(query, Probability | Posterior):
        raise QueryError("an order is for one probability or distribution, such as P(A | B)")
    for name in query.targets:
        if not model.states(name):
            raise no_order_for(name)
    return query


def no_order_for(continuous: str) -> QueryError:
    """Return the error for an order in a query that needs more of a continuous variable than a reading."""
    return QueryError(f"an order is for sums over tables, and this depends on the continuous variable '{continuous}'")


def _require_few_variables(scope: Collection[str], source: str) -> None:
    if len(scope) > MAX_SCOPE:
        raise TooLarge(f"{source} a factor over {len(scope):,} variables, and sizes are given for up to {MAX_SCOPE}")


def _total(steps: Sequence[Step]) -> int:
    return sum(step.product_entries for step in steps)


def _comparison(first: Sequence[Step], second: Sequence[Step]) -> str:
    """Return how the first of two eliminations compares with the second, by the entries in all its products."""
    if _total(first) == _total(second):
        return "costs the same"
    return "costs less" if _total(first) < _total(second) else "costs more"
