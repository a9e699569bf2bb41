"""The immutable model: a networkx graph of variables, the family of each, and templates over time."""

from collections import ChainMap, Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import networkx as nx

from bnet.cpds.base import CPD, Replacements, RowCPD
from bnet.cpds.hybrid import HybridCPD
from bnet.diagnostics import Span
from bnet.errors import QueryError, TooLarge, did_you_mean
from bnet.model.state_diagrams import INITIAL_STATE, STATE, SYMBOL, StateDiagram
from bnet.notation import spell
from bnet.variables import STEPS, About, Role, Variable

_MAX_DENSE_ENTRIES = 5_000_000


@dataclass(frozen=True, eq=False)
class Family:
    """A variable's parents, and its distribution given them.

    One family can serve a whole plate. A parent with a lag is then a plate too, and member `i` depends on its member
    `i - lag`. With an `index_axis`, the distribution has one more axis, for `i` itself.
    """

    parents: tuple[str, ...]
    distribution: CPD
    # The statement that it was read from, if any.
    span: Span | None = None
    # Empty, or else a lag or None for each parent.
    lags: tuple[int | None, ...] = ()
    index_axis: int | None = None
    # The other variables of the joint table that this family was derived from.
    joint_with: tuple[str, ...] = ()
    # The text after the statement's heading, which learning may write anew.
    body: Span | None = None
    # Families with the same tie are learned as one, as the instances of a component are.
    tie: str | None = None
    # A table that `graph` implies, or whose rows are statements, has no statement of its own. If learning writes one,
    # it has this heading and takes these places.
    heading: str = ""
    places: tuple[Span, ...] = ()

    @property
    def lagged_parents(self) -> Iterator[tuple[str, int | None]]:
        """Each parent with its lag, or with None if it is the same variable for every member."""
        return zip(self.parents, self.lags or [None] * len(self.parents), strict=True)

    @property
    def continuous_parents(self) -> list[str]:
        """Those of the parents that are continuous, if the family has no `index_axis`."""
        return [self.parents[axis] for axis in self.distribution.continuous_axes]

    @property
    def longest_lag(self) -> int:
        return max((lag for lag in self.lags if lag is not None), default=0)

    def with_prefix(self, prefix: str, but_for: Container[str]) -> "Family":
        """Return the family with a prefix on the name of each parent, but for some."""
        if not prefix:
            return self
        return replace(self, parents=tuple(parent if parent in but_for else prefix + parent for parent in self.parents))

    def learned(self, name: str) -> CPD:
        """Return the distribution, for a query that needs its numbers."""
        if self.distribution.is_unlearned:
            raise not_learned(name)
        return self.distribution


class Cycle(Exception):
    """Some variables depend on themselves. `path` runs from parent to child, and ends where it begins."""

    def __init__(self, path: list[str]) -> None:
        super().__init__(path)
        self.path = path


class TemplateVariable(NamedTuple):
    """A variable of a template, as the whole model knows it."""

    template: "Template"
    # It is the template's name and a dot where another variable has the same name, and else empty.
    prefix: str
    local_name: str


@dataclass(frozen=True, eq=False)
class Model:
    """A Bayesian network, as `ModelBuilder` makes it.

    `variables` holds declarations, which may be plates. Other names here are of single variables, such as `Coin` or
    `Toss[3]`. Plates are never expanded, but for the members that a query needs.
    """

    name: str
    variables: Mapping[str, Variable]
    # By declared name, and by member name for a member with a table of its own.
    families: Mapping[str, Family]
    # It is frozen, and has a node for each declaration, those of the templates included. An edge goes from a parent
    # to its child, and its `lags` say how far back in a plate it reaches. Its members never form a cycle.
    graph: "nx.DiGraph[str]"
    # For each instance of a component, the component's name.
    instances: Mapping[str, str] = field(default_factory=dict)
    # Their variables are not among `variables`, but a query can name any of their steps.
    templates: Mapping[str, "Template"] = field(default_factory=dict)
    about: About = field(default_factory=About)
    # The variables whose families one query has replaced or added, so that `graph` does not speak for them.
    overridden: frozenset[str] = frozenset()
    # The nodes of `graph`, and members of plates, that have tables fitted to data in which they were never observed.
    latent: frozenset[str] = frozenset()
    # Whether any CPD, here or in a template, may be hybrid. If none is, every continuous variable is a leaf.
    is_hybrid: bool = False
    # The (parent, child) edges of a learned structure whose direction the data did not determine.
    undirected: frozenset[tuple[str, str]] = frozenset()
    # For a (parent, child) edge, the share of bootstrap samples whose network joins the two in either direction.
    strengths: Mapping[tuple[str, str], float] = field(default_factory=dict)
    # The single decisions, in the order in which they are made. A query's model has none once policies replace them.
    decisions: tuple[str, ...] = ()

    @cached_property
    def template_variables(self) -> dict[str, TemplateVariable]:
        """Each variable of a template, by the name that queries use for it."""
        if not self.templates:
            return {}
        uses = Counter(self.variables.keys())
        for template in self.templates.values():
            uses.update(template.plates.keys())
        by_name = {}
        for template in self.templates.values():
            is_ambiguous = any(uses[name] > 1 for name in template.plates)
            prefix = f"{template.name}." if is_ambiguous else ""
            for name in template.plates:
                by_name[prefix + name] = TemplateVariable(template, prefix, name)
        return by_name

    @cached_property
    def declarations(self) -> Mapping[str, Variable]:
        """`variables`, and the plates of the templates."""
        if not self.template_variables:
            return self.variables
        declarations = dict(self.variables)
        for name, (template, _, local_name) in self.template_variables.items():
            declarations[name] = replace(template.plates[local_name], name=name)
        return declarations

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Every single variable outside the templates, in the order of declaration."""
        return tuple(name for variable in self.variables.values() for name in variable.members())

    @cached_property
    def discrete(self) -> dict[str, Variable]:
        """Every single discrete variable outside the templates, with its declaration."""
        declared = [variable for variable in self.variables.values() if variable.is_discrete]
        return {name: variable for variable in declared for name in variable.members()}

    @cached_property
    def discrete_names(self) -> tuple[str, ...]:
        return tuple(self.discrete)

    @cached_property
    def discrete_singletons(self) -> tuple[list[tuple[str]], list[tuple[Variable]]]:
        """Each name of `discrete` in a tuple of its own, and each declaration likewise, for all marginals to share."""
        return list(zip(self.discrete)), list(zip(self.discrete.values()))

    @cached_property
    def unlearned(self) -> list[str]:
        """The names of the families with a `?`."""
        return [name for name, family in self.families.items() if family.distribution.is_unlearned]

    @cached_property
    def utilities(self) -> tuple[str, ...]:
        """The single utilities, which add up to the total."""
        return self.names_in_role(Role.UTILITY)

    @property
    def is_influence_diagram(self) -> bool:
        """Whether it has any decision or utility."""
        return any(variable.role in (Role.DECISION, Role.UTILITY) for variable in self.variables.values())

    # Names.

    def names_in_role(self, role: Role) -> tuple[str, ...]:
        """Return the single variables that have a role, in the order of declaration."""
        declared = [variable for variable in self.variables.values() if variable.role is role]
        return tuple(name for variable in declared for name in variable.members())

    def locate(self, name: str) -> tuple[Variable, int | None]:
        """Return the declaration of a single variable, and its position if it is the member of a plate."""
        variable = self.variables.get(name) or self.declarations.get(name)
        if variable and not variable.index:
            return variable, None
        if variable:
            raise QueryError(f"'{name}' is a plate; name one member, such as {variable.member(0)}")
        plate_name, _, label = name.partition("[")
        if plate_name not in self.declarations:
            # A template's scans may have the member of an outside plate as a plate of its own, as in `Gene[2][0]`.
            plate_name, _, label = name.rpartition("[")
        plate = self.declarations.get(plate_name)
        if not (plate and plate.index and label.endswith("]")):
            raise QueryError(f"there is no variable '{name}'{did_you_mean(name, self.declarations)}")
        position = plate.index.position(label[:-1])
        if position is None:
            raise QueryError(plate.no_such_member(label[:-1]))
        return plate, position

    def variable(self, name: str) -> Variable:
        """Return the declaration of a single variable."""
        return self.locate(name)[0]

    def states(self, name: str) -> tuple[str, ...]:
        return self.locate(name)[0].domain.states

    def declaration(self, name: str) -> Variable:
        """Return the declaration of a single variable or of a whole plate."""
        return self.declarations.get(name) or self.variable(name)

    def declared_name(self, name: str) -> str:
        """Return the node of `graph` to which a single variable or a whole plate belongs."""
        return name if name in self.declarations else self.variable(name).name

    def members(self, names: Iterable[str]) -> list[str]:
        """Return the single variables that these names of variables, members and whole plates stand for."""
        members: list[str] = []
        for name in names:
            if name in self.variables:
                members += self.variables[name].members()
            else:
                self.locate(name)  # Refuses an unknown name.
                members.append(name)
        return list(dict.fromkeys(members))

    def spell(self, name: str) -> str:
        """Return a single variable as a query writes it."""
        variable, position = self.locate(name)
        if variable.index is None or position is None:
            return spell(name)
        return f"{spell(variable.name)}[{spell(variable.index.label(position))}]"

    def is_auxiliary(self, name: str) -> bool:
        """Return whether a single variable only stands for an event, during one query."""
        return name in self.overridden and self.variable(name).role is Role.AUXILIARY

    def label(self, name: str) -> str:
        """Return what a message calls a single variable: its name, or the event that it stands for."""
        return self.variable(name).about.label if self.is_auxiliary(name) else name

    # Structure.

    def family(self, name: str) -> Family:
        """Return the family of a single variable, with single variables as its parents."""
        if name in self.families:
            return self.families[name]
        plate, position = self.locate(name)
        assert position is not None
        if plate.name in self.template_variables:
            template, prefix, _ = self.template_variables[plate.name]
            return template.dense_model.family(name.removeprefix(prefix)).with_prefix(prefix, template.outside_parents)
        family = self.families[plate.name]
        if family.lags:
            parents = tuple(
                parent if lag is None else self.variables[parent].member(position - lag)
                for parent, lag in family.lagged_parents
            )
            family = replace(family, parents=parents, lags=())
        if family.index_axis is not None and isinstance(family.distribution, RowCPD | HybridCPD):
            distribution = family.distribution.fixing(family.index_axis, position)
            family = replace(family, distribution=distribution, index_axis=None)
        return family

    def lags_into(self, child: str) -> dict[str, frozenset[int]]:
        """Return each parent of a node of `graph`, with the lags of its edge."""
        return {parent: edge["lags"] for parent, edge in self.graph.pred[child].items()}

    def ancestry(self, names: Iterable[str]) -> dict[str, Family]:
        """Return the families of these single variables and of all their ancestors, parents first.

        This is a depth-first postorder against the edges of `graph` or, in a model with plates, against those of the
        members' families. networkx has none that starts from several nodes, or that can unroll a plate as it goes.
        """
        finished: dict[str, Family] = {}
        path: dict[str, Family] = {}
        waiting: list[Iterator[str]] = [iter(names)]
        while waiting:
            name = next(waiting[-1], None)
            if name is None:
                waiting.pop()
                if path:
                    name, family = path.popitem()
                    finished[name] = family
            elif name in path:
                trail = list(path)
                raise Cycle([name, *reversed(trail[trail.index(name) :])])
            elif name not in finished:
                family = path[name] = self.family(name)
                is_in_graph = self._has_no_plates and name not in self.overridden
                waiting.append(self.graph.predecessors(name) if is_in_graph else iter(family.parents))
        return finished

    def has_hybrid_ancestry(self, names: Sequence[str]) -> bool:
        """Return whether a hybrid CPD bears on some single variables, so that no factor graph can hold them."""
        if not self.is_hybrid:
            return False
        has_own = any(self.family(name).distribution.is_hybrid for name in names)
        return has_own or any(family.distribution.is_hybrid for family in self.ancestry(names).values())

    def ancestral_graph(self, names: Iterable[str]) -> "nx.DiGraph[str]":
        """Return the DAG of these single variables and all their ancestors, with plates unrolled."""
        families = self.ancestry(names)
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(families)
        graph.add_edges_from((parent, name) for name, family in families.items() for parent in family.parents)
        return graph

    @property
    def _has_no_plates(self) -> bool:
        return not self.graph.graph["plates"]

    # Models that share this one's graph.

    def with_families(self, families: Mapping[str, Family], added: Iterable[Variable] = ()) -> "Model":
        """Return the model of one query, with some families replaced and variables added. Nothing is copied."""
        return replace(
            self,
            variables=ChainMap({variable.name: variable for variable in added}, cast(Any, self.variables)),
            families=ChainMap(dict(families), cast(Any, self.families)),
            overridden=self.overridden.union(families),
            is_hybrid=self.is_hybrid or any(family.distribution.is_hybrid for family in families.values()),
        )

    def with_distributions(self, distributions: Mapping[str, CPD]) -> "Model":
        """Return the model with other CPDs in the named families, over the same parents."""
        families = dict(self.families)
        for name, distribution in distributions.items():
            if distribution is not families[name].distribution:
                families[name] = replace(families[name], distribution=distribution)
        return replace(self, families=families)

    def with_parameters(self, new: Replacements) -> "Model":
        """Return the model with other numbers, outside its templates."""
        return self.with_distributions(
            {name: family.distribution.with_parameters(new) for name, family in self.families.items()}
        )


@dataclass(frozen=True, eq=False)
class Template:
    """A dynamic Bayesian network, such as an HMM: a model whose variables are plates over time.

    Only its first few steps can have tables of their own. `diagram` is the state diagram that it was compiled from,
    if there was one, which is kept in order to print it, draw it and use it in other diagrams.

    A parent outside the template is declared in `model` too, without its table. The scans take the template that
    `find_template` returns, in which such parents and their ancestors are plates that are constant in time.
    """

    name: str
    model: Model
    diagram: StateDiagram | None = None
    # For each plate that is constant in time, the name in the whole model of the variable that it stands for.
    outside: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def plates(self) -> Mapping[str, Variable]:
        """Its own variables. They have no end, unless the template was found among the plates of a network."""
        endless = {name: variable for name, variable in self.model.variables.items() if variable.index == STEPS}
        return endless or self.model.variables

    @cached_property
    def outside_parents(self) -> tuple[str, ...]:
        """The single variables that its tables name, and that are not its own."""
        parents = dict.fromkeys(parent for family in self.model.families.values() for parent in family.parents)
        return tuple(parent for parent in parents if self.model.declared_name(parent) not in self.plates)

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """The variables of one step, without the state and the symbol that stand for an end."""
        if self.diagram:
            return self.diagram.variables
        return {name: replace(plate, index=None) for name, plate in self.plates.items()}

    @property
    def unlearned(self) -> list[str]:
        """The names of the families with a `?`."""
        return self.model.unlearned

    @property
    def has_end(self) -> bool:
        """Whether its sequences come to an end by themselves."""
        return self.diagram is not None and self.diagram.has_end

    @cached_property
    def dense_model(self) -> Model:
        """`model`, with the sparse CPDs of a state diagram as full tables."""
        if self.diagram is None:
            return self.model
        states, symbols = len(self.plates[STATE].states), len(self.plates[SYMBOL].states)
        if states * (states + symbols) > _MAX_DENSE_ENTRIES:
            raise TooLarge(f"'{self.name}' has too many states to be unrolled; filter, smooth or decode it instead")
        sparse = {name: self.model.families[name] for name in (INITIAL_STATE, STATE, SYMBOL)}
        dense = {name: replace(family, distribution=family.distribution.table) for name, family in sparse.items()}
        return replace(self.model, families=dense)


def not_learned(name: str) -> QueryError:
    """Return the error for a query that needs numbers which are written as `?`."""
    return QueryError(f"the table of '{name}' has a '?'; run fit to learn it from data")


def require_variables(model: Model) -> Model:
    """Return the model, unless all its variables are in templates."""
    if not model.variables:
        raise QueryError("this model has no variables outside its templates; use hmm() on it, or the hmm commands")
    return model


def has_tables(variable: Variable, families: Mapping[str, Family]) -> bool:
    """Return whether a variable has a table among some families or, for a plate, whether every member has."""
    family = families.get(variable.name)
    if variable.index is None:
        return family is not None
    # The table of a whole plate cannot serve the members before its longest lag.
    needing_their_own = family.longest_lag if family else variable.index.size
    return all(variable.member(position) in families for position in range(needing_their_own))
