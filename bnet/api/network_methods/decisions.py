"""The methods of a network for decisions and causal questions."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bnet.api.evidence import listed_names
from bnet.api.network_methods.base import Given, NetworkBase, one_name

if TYPE_CHECKING:
    from bnet.api.solutions import Solution


class DecisionMethods(NetworkBase):
    """The best policy, the value of information, and what the graph says about causes."""

    __slots__ = ()

    def solve(self, *, given: Given = None, do: Mapping[str, Any] | None = None, exact: bool = False) -> "Solution":
        """Return the best way to make the decisions: its `expected_utility`, `policy` and `distribution`.

        `policy` maps each open decision to a table of its best option, and of the expected utility of every option,
        in each case that can occur. `distribution` is that of the total utility.

        Args:
            given: Evidence that is known from the start. A decision in it is imposed.
            do, exact: See `Network`.

        Raises:
            QueryError: There are no utilities, or the evidence is about a consequence of an open decision.
            ImpossibleEvidence, TooLarge: See `Network`.

        Example:
            >>> solution = bnet.example("oil").solve()
            >>> solution.expected_utility, solution.policy["Test"]["best"].tolist()
            (22.5, ['yes'])
        """
        from bnet.api.deciding import solution

        return solution(self._engine, self._evidence(given, do), exact=exact)

    def value_of_information(
        self,
        variables: str | Sequence[str],
        *,
        before: str | None = None,
        given: Given = None,
        do: Mapping[str, Any] | None = None,
        exact: bool = False,
    ) -> Any:
        """Return how much the maximum expected utility rises if a variable is observed before a decision.

        Args:
            variables: The name of a chance variable, or a list of those that would be observed together.
            before: The name of an open decision. The default is the first.
            given, do, exact: As for `solve`.

        Raises:
            QueryError: A variable is a consequence of the decision that it would inform. See also `solve`.

        Example:
            >>> bnet.example("oil").value_of_information("Oil", before="Drill")
            32.5
        """
        from bnet.api.deciding import value_of_information

        names = self._document.model.members(listed_names(variables))
        decision = None if before is None else one_name(before)
        return value_of_information(self._engine, self._evidence(given, do), names, decision, exact=exact)

    def adjustment_sets(
        self, treatment: str, outcome: str, *, hidden: str | Sequence[str] = ()
    ) -> list[frozenset[str]]:
        """Return the minimal sets of variables that meet the back-door criterion, the smallest first.

        An empty set means that nothing needs adjusting for, and an empty list that no set will do.

        Args:
            treatment, outcome: The names of the supposed cause and of its effect.
            hidden: Variables that cannot be measured. So are any that the model was fitted without.

        Raises:
            QueryError: A variable is unknown, or the treatment is in a joint table.
            TooLarge: There are over 10,000 sets.

        Example:
            >>> bnet.example("asia").adjustment_sets("bronc", "dysp", hidden=["smoke"])
            [frozenset({'either'}), frozenset({'lung'})]
        """
        from bnet.analysis.causal import BackDoor

        back_door = BackDoor(self._document.model, one_name(treatment), one_name(outcome), listed_names(hidden))
        return list(map(frozenset, back_door.minimal_sets()))

    def markov_blanket(self, variable: str) -> frozenset[str]:
        """Return a variable's parents, its children and their other parents. Given these, no others tell about it.

        Args:
            variable: The name of a single variable.

        Raises:
            QueryError: The variable is unknown, or is in a template or a parent of one.

        Example:
            >>> sorted(bnet.example("burglary").markov_blanket("Burglary"))
            ['Alarm', 'Earthquake']
        """
        from bnet.analysis.causal import markov_blanket

        return frozenset().union(*markov_blanket(self._document.model, one_name(variable)).values())
