"""Whether the data that a model was learned from determine the effect of an intervention.

For latent variables, this is the ID algorithm in Tian's form, with Shpitser and Pearl's reduction of conditional
effects. Only its verdict is needed, not its formula. It works on the DAG itself, since the latent projection can have
quadratically many edges. `directions.py` has the test for undirected edges.
"""

from collections.abc import Callable, Iterable, Set
from typing import NamedTuple
from weakref import WeakKeyDictionary

import networkx as nx

from bnet.errors import warn
from bnet.inference.directions import deciding_edges
from bnet.model.dag import Model
from bnet.model.evidence import Evidence
from bnet.notation import listing, spell

_MOST_REMEMBERED = 1000


class Effect(NamedTuple):
    """The single variables of P(targets | do(intervened), given)."""

    targets: frozenset[str]
    intervened: frozenset[str]
    given: frozenset[str]


# It returns the names of what keeps an effect from being identified.
_Test = Callable[[Model, Effect], list[str]]

# A loop asks about the same variables again and again, and the test costs as much as a small query.
_verdicts: WeakKeyDictionary[Model, dict[tuple[_Test, Effect], list[str]]] = WeakKeyDictionary()


def warn_if_unidentified(
    model: Model, groups: Iterable[Iterable[str]], evidence: Evidence, *, drops_findings: bool = False
) -> None:
    """Warn if the data leave open what the interventions do to the joint posterior of some group of targets.

    An answer that `drops_findings` also uses their posterior without some of the findings.
    """
    if not (evidence.interventions and (model.latent or model.undirected)):
        return
    target_lists = [list(group) for group in groups]
    if _rest_on_a_policy(model, target_lists, evidence):
        target_lists.append(list(model.utilities))
    if model.latent:
        _warn_of_latent_variables(model, target_lists, evidence)
    if model.undirected:
        # The test passes for all the targets together if and only if it does for each group.
        targets = [name for each in target_lists for name in each]
        warn_of_undirected_edges(model, targets, evidence, drops_findings=drops_findings)


def _rest_on_a_policy(model: Model, groups: Iterable[Iterable[str]], evidence: Evidence) -> bool:
    """Return whether an open decision can change some target. Its best policy is worked out from the utilities."""
    open_decisions = evidence.leaves_open(model)
    if not open_decisions:
        return False
    intervened, _ = evidence.apply(model)
    return not intervened.ancestry(name for group in groups for name in group).keys().isdisjoint(open_decisions)


def warn_of_undirected_edges(model: Model, targets: Iterable[str], evidence: Evidence, *, drops_findings: bool) -> None:
    """Warn if the joint posterior of the targets may depend on which way an undirected edge points."""
    effect = _effect(targets, evidence)
    if drops_findings:
        effect = effect._replace(targets=effect.targets | effect.given, given=frozenset())
    arrows = _remembered(_deciding_arrows, model, effect)
    if not arrows:
        return
    settings = listing(map(model.spell, evidence.interventions))
    edges = "the edge" if len(arrows) == 1 else "the edges"
    warn(
        f"the effect of do({settings}) depends on the direction of {edges} {listing(arrows)}, which the data did not "
        "determine; if you know the direction, learn again with tiers= or require= (--tiers, --require) or, if the "
        "arrow is right, delete its 'did not determine' comment from the saved model"
    )


def _deciding_arrows(model: Model, effect: Effect) -> list[str]:
    return [f"{spell(parent)} -> {spell(child)}" for parent, child in deciding_edges(model, *effect)]


def _effect(targets: Iterable[str], evidence: Evidence) -> Effect:
    given = frozenset(name for name, finding in evidence.findings.items() if finding.is_observation)
    # A likelihood or an event weighs a joint distribution, so its variables count as targets.
    weighed = {*(evidence.findings.keys() - given), *(name for event in evidence.events for name in event.variables)}
    return Effect(frozenset(weighed.union(targets)), frozenset(evidence.interventions), given)


def _warn_of_latent_variables(model: Model, target_lists: list[list[str]], evidence: Evidence) -> None:
    """Warn once if the joint posterior of some list of targets rests on what fitting made of a latent variable."""
    beside_targets = _effect((), evidence)

    def culprits_of(targets: Iterable[str]) -> list[str]:
        effect = beside_targets._replace(targets=beside_targets.targets.union(targets))
        return _remembered(unidentifying_variables, model, effect)

    if not culprits_of(name for targets in target_lists for name in targets):
        return
    # Later variables tend to have more ancestors, and so to fail sooner.
    culprits = next(filter(None, map(culprits_of, reversed(target_lists))), None)
    if culprits:
        settings = listing(map(model.spell, evidence.interventions))
        warn(
            f"the effect of do({settings}) rests on {listing(culprits)}, which the fitted data never observed, so "
            "tables that fit those data equally well can give other answers; fit to data with "
            f"{listing(culprits)} or, to vouch for the tables, delete the 'never observed' comment from the saved model"
        )


def unidentifying_variables(model: Model, effect: Effect) -> list[str]:
    """Return the names in `Model.latent` that keep an effect from being identified, or none if it is."""
    targets = effect.targets - effect.intervened - effect.given
    graph = model.ancestral_graph(sorted(targets | effect.given))
    if effect.intervened.isdisjoint(graph):
        return []
    # A latent target without children here confounds nothing, and is tested like any other outcome.
    outcomes = {name for name in targets if graph.out_degree(name) == 0}
    latent = {name for name in graph if name in model.latent or model.declared_name(name) in model.latent} - outcomes

    relevant = _relevant(graph, targets, effect)
    relevant_families = relevant.union(*(graph.pred[name] for name in relevant))
    culprits = latent & relevant_families & (effect.intervened | effect.given)
    if not culprits:
        culprits = _Projection(graph, latent).confounders(relevant - latent)
    return sorted({name if name in model.latent else model.declared_name(name) for name in culprits})


def _remembered(test: _Test, model: Model, effect: Effect) -> list[str]:
    verdicts = _verdicts.setdefault(model, {})
    culprits = verdicts.get((test, effect))
    if culprits is None:
        if len(verdicts) >= _MOST_REMEMBERED:
            verdicts.clear()
        culprits = verdicts[test, effect] = test(model, effect)
    return culprits


def _relevant(graph: "nx.DiGraph[str]", targets: Set[str], effect: Effect) -> set[str]:
    """Return the variables whose CPDs the effect is made of.

    A given variable is among them only if it has an open back-door path to a target. By rule 2 of the do-calculus, any
    other might as well have been set.
    """
    given = effect.given - effect.intervened
    ancestors = _reached(targets | given, lambda name: graph.pred[name].keys() - effect.intervened)

    def neighbours(name: str) -> set[str]:
        parents = graph.pred[name].keys() - given
        children = () if name in given else graph.succ[name]
        return parents.union(children) & ancestors

    return _reached(targets, neighbours)


class _Projection:
    """The latent projection of a DAG. Every set that its methods take or return is of observed variables."""

    def __init__(self, graph: "nx.DiGraph[str]", latent: Set[str]) -> None:
        self._parents = {name: set(graph.pred[name]) for name in graph}
        self._children = graph.succ
        self._latent = latent

    def confounders(self, variables: Set[str]) -> set[str]:
        """Return latent variables that keep P(variables | do(all others)) from being identified, if there are any."""
        observed = self._parents.keys() - self._latent
        enclosing = {name: component for component in self._c_components(observed) for name in component}
        for component in self._c_components(variables):
            if hedge := self._hedge(component, enclosing[min(component)]):
                causes = self._latent_causes(hedge)
                children = causes | hedge
                return {name for name in causes if len(children.intersection(self._children[name])) > 1}
        return set()

    def _hedge(self, component: Set[str], enclosing: Set[str]) -> set[str]:
        """Shrink a c-component towards one inside it, by Tian's Identify. Return where that fails, or nothing."""
        while True:
            ancestors = self._ancestors(component, within=enclosing)
            if ancestors == component:
                return set()
            if ancestors == enclosing:
                return ancestors
            enclosing = next(each for each in self._c_components(ancestors) if component <= each)

    def _ancestors(self, variables: Set[str], within: Set[str]) -> set[str]:
        def parents(name: str) -> list[str]:
            return [parent for parent in self._parents[name] if parent in within or parent in self._latent]

        return _reached(variables, parents) - self._latent

    def _latent_causes(self, variables: Set[str]) -> set[str]:
        """Return the latent variables from which a path through latent ones alone leads to these."""
        return _reached(variables, lambda name: self._parents[name] & self._latent) - variables

    def _c_components(self, variables: Set[str]) -> list[set[str]]:
        """Split the variables into the sets that latent common causes join."""
        joined: nx.Graph[str] = nx.Graph()
        joined.add_nodes_from(sorted(variables))
        for name in self._latent_causes(variables) | variables:
            joined.add_edges_from((parent, name) for parent in self._parents[name] & self._latent)
        return [component - self._latent for component in nx.connected_components(joined)]


def _reached(starts: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    """Return the starts and all that they lead to. networkx would need a filtered copy of the graph for each search."""
    reached = set(starts)
    waiting = list(reached)
    while waiting:
        new = set(neighbours(waiting.pop())) - reached
        reached |= new
        waiting += new
    return reached
