"""The immutable model: variables, the family of each, and the graph that they form."""

from collections import ChainMap, Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from bnet.diagnostics import Span
from bnet.errors import QueryError, did_you_mean
from bnet.model.blocks import CPD, Parameters, is_unlearned, with_parameters
from bnet.model.densities import DensityCPD
from bnet.model.tables import Conditional, TabularCPD, UnknownCPD
from bnet.notation import spell
from bnet.variables import STEPS, About, Variable

if TYPE_CHECKING:
    import networkx as nx

    from bnet.model.templates import Template


@dataclass(frozen=True, eq=False)
class Family:
    """A variable's parents and its distribution given them.

    One family can serve a whole plate. A parent with a lag is then a plate too, and member `i` depends on
    its member `i - lag`. With an `index_axis`, the distribution has one more axis, for `i` itself.
    """

    parents: tuple[str, ...]
    distribution: CPD
    span: Span | None = None
    lags: tuple[int | None, ...] = ()
    index_axis: int | None = None
    # The other variables of the joint table that this family was derived from.
    joint_with: tuple[str, ...] = ()
    # The text after the heading, which learning may write anew.
    body: Span | None = None

    def learned(self, name: str) -> Conditional | DensityCPD:
        """The distribution, for a question that needs its numbers."""
        if isinstance(self.distribution, UnknownCPD) or is_unlearned(self.distribution):
            raise QueryError(f"the table of '{name}' has a '?'; run fit to learn it from data")
        return self.distribution


class Cycle(Exception):
    def __init__(self, path: list[str]) -> None:
        super().__init__(path)
        self.path = path


@dataclass(frozen=True, eq=False)
class Model:
    """`variables` holds declarations. Other names here are of single variables, like `Coin` or `Toss[3]`."""

    name: str
    variables: Mapping[str, Variable]
    # By declared name, and by member name for a member with a table of its own.
    families: Mapping[str, Family]
    # For each instance of a component, the component's name.
    instances: Mapping[str, str]
    # Their variables are not among `variables`, but a question can name any of their steps.
    templates: Mapping[str, "Template"] = field(default_factory=dict)
    about: About = field(default_factory=About)

    @cached_property
    def timed(self) -> dict[str, tuple["Template", str]]:
        """Each variable of a template, with the template and the prefix that tells it from others of its name."""
        uses = Counter(
            [*self.variables, *(name for each in self.templates.values() for name in each.plates)]
            * bool(self.templates)
        )
        prefixes = {
            each: f"{each.name}." * any(uses[name] > 1 for name in each.plates) for each in self.templates.values()
        }
        return {prefix + name: (each, prefix) for each, prefix in prefixes.items() for name in each.plates}

    @cached_property
    def declarations(self) -> Mapping[str, Variable]:
        """`variables`, and the plates of the templates."""
        plates = {
            name: replace(each.plates[name[len(prefix) :]], name=name) for name, (each, prefix) in self.timed.items()
        }
        return {**self.variables, **plates} if plates else self.variables

    def locate(self, name: str) -> tuple[Variable, int | None]:
        """The declaration of a single variable, and its position if it is the member of a plate."""
        variable = self.declarations.get(name)
        if variable and not variable.index:
            return variable, None
        if variable:
            raise QueryError(f"'{name}' is a plate; name one member, such as {variable.member(0)}")
        plate_name, _, label = name.partition("[")
        plate = self.declarations.get(plate_name)
        if not (plate and plate.index and label.endswith("]")):
            raise QueryError(f"there is no variable '{name}'{did_you_mean(name, self.declarations)}")
        position = plate.index.position(label[:-1])
        if position is None:
            raise QueryError(plate.no_such_member(label[:-1]))
        return plate, position

    def variable(self, name: str) -> Variable:
        return self.locate(name)[0]

    def states(self, name: str) -> tuple[str, ...]:
        return self.locate(name)[0].states

    def family(self, name: str) -> Family:
        """The family of a single variable, with single variables as its parents."""
        if name in self.families:
            return self.families[name]
        plate, position = self.locate(name)
        if plate.index == STEPS and plate.name in self.timed:
            template, prefix = self.timed[plate.name]
            family = template.model.family(name[len(prefix) :])
            return replace(family, parents=tuple(prefix + parent for parent in family.parents))
        family = self.families[plate.name]
        assert position is not None
        if family.lags:
            parents = tuple(
                parent if lag is None else self.variables[parent].member(position - lag)
                for parent, lag in zip(family.parents, family.lags, strict=True)
            )
            family = replace(family, parents=parents, lags=())
        if family.index_axis is not None and isinstance(family.distribution, TabularCPD | DensityCPD):
            distribution = family.distribution.fixing(family.index_axis, position)
            family = replace(family, distribution=distribution, index_axis=None)
        return family

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Every single variable, in the order of declaration."""
        return tuple(name for variable in self.variables.values() for name in variable.members())

    @cached_property
    def discrete(self) -> dict[str, Variable]:
        """Every single discrete variable, with its declaration."""
        return {name: each for each in self.variables.values() if each.states for name in each.members()}

    @cached_property
    def discrete_names(self) -> tuple[str, ...]:
        return tuple(self.discrete)

    def members(self, names: Iterable[str]) -> list[str]:
        """The single variables that these names of variables, members and whole plates stand for."""
        groups = (self.variables[name].members() if name in self.variables else [name] for name in names)
        members = dict.fromkeys(member for group in groups for member in group)
        for member in members:
            self.locate(member)
        return list(members)

    def ancestry(self, names: Iterable[str]) -> dict[str, Family]:
        """The families of these variables and of all their ancestors, parents first."""
        finished: dict[str, Family] = {}
        path: dict[str, Family] = {}
        waiting: list[Iterator[str]] = [iter(names)]
        while waiting:
            name = next(waiting[-1], None)
            if name is None:
                waiting.pop()
                if path:
                    finished.update([path.popitem()])
            elif name in path:
                trail = list(path)
                raise Cycle([name, *reversed(trail[trail.index(name) :])])
            elif name not in finished:
                path[name] = self.family(name)
                waiting.append(iter(path[name].parents))
        return finished

    def with_families(self, families: dict[str, Family], added: Iterable[Variable] = ()) -> "Model":
        variables = ChainMap({variable.name: variable for variable in added}, self.variables)  # type: ignore[arg-type]
        return replace(self, variables=variables, families=ChainMap(families, self.families))  # type: ignore[arg-type]

    def with_parameters(self, new: Mapping[Parameters, Parameters]) -> "Model":
        families = {
            name: replace(family, distribution=with_parameters(family.distribution, new))
            for name, family in self.families.items()
        }
        return replace(self, families=families)

    @cached_property
    def unlearned(self) -> list[str]:
        """The families with a `?`."""
        return [name for name, family in self.families.items() if is_unlearned(family.distribution)]

    def spell(self, name: str) -> str:
        """A single variable as a query writes it."""
        variable, position = self.locate(name)
        if variable.index is None or position is None:
            return spell(name)
        return f"{spell(variable.name)}[{spell(variable.index.label(position))}]"

    def graph(self) -> "nx.DiGraph[str]":
        """One node for each declaration. An edge's `lag` is how far back in a plate it reaches."""
        import networkx as nx  # Slow to import, and most commands never need it.

        graph: nx.DiGraph[str] = nx.DiGraph(name=self.name)
        graph.add_nodes_from((name, {"states": variable.states}) for name, variable in self.variables.items())
        for child, family in self.families.items():
            for parent, lag in zip(family.parents, family.lags or [0] * len(family.parents), strict=True):
                edge = self.declared_name(parent), self.declared_name(child)
                graph.add_edge(*edge, lag=max(lag or 0, graph.edges.get(edge, {}).get("lag", 0)))
        return graph

    def declared_name(self, name: str) -> str:
        return name if name in self.declarations else self.variable(name).name


def require_variables(model: Model) -> Model:
    if not model.variables:
        raise QueryError("this model has no variables outside its templates; use hmm() on it, or the hmm commands")
    return model
