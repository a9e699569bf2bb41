"""What a command works on: a model, evidence, and the options of inference."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bnet.api import front_end
from bnet.api.front_end import Evidence, Query, StandingEvidence
from bnet.api.static import Network
from bnet.cli import console
from bnet.cli.opening import open_model
from bnet.errors import BnetError, QueryError
from bnet.inference.limits import DEFAULT_MEMORY_LIMIT
from bnet.inference.options import Options
from bnet.notation import listing

if TYPE_CHECKING:
    from bnet.language.constants import Value


class Context(ABC):
    """The shell's context is an `Invocation`, made from its arguments. The REPL's is a `Session`, which lasts."""

    def __init__(self, memory_limit: int, options: Options) -> None:
        self.memory_limit = memory_limit
        self.options = options
        self.last_query = ""
        # What has been observed at the REPL.
        self.standing = StandingEvidence()
        # The values of `--set`, before they are parsed.
        self.assignments: Sequence[str] = ()
        # The values of `--given`, before they are parsed.
        self.given_text = ""
        # Whether an error has been reported that did not stop the command.
        self.has_failed = False

    @property
    @abstractmethod
    def network(self) -> Network:
        """The model. Asking for it raises a `BnetError` if there is no valid one."""

    @property
    @abstractmethod
    def evidence(self) -> Evidence:
        """The evidence that every query takes as given."""

    @abstractmethod
    def adopt(self, network: Network, *, is_edit: bool = False) -> None:
        """Make this the model of later commands. An edit is a change that is in no file yet."""

    def network_with_tables_of(self, names: str) -> Network:
        """Return the model, in which only the variables in a list need to have their tables."""
        return self.network

    def open(self, name: str) -> Network:
        """Read a file or a bundled model, and give its constants the values of `--set`."""
        network = open_model(name, self.memory_limit)
        return front_end.with_constants(network, self.values_to_set(network)) if self.assignments else network

    def values_to_set(self, network: Network) -> dict[str, "Value"]:
        """Return the values of `--set`, which must be for constants of this model."""
        from bnet.cli.assignments import from_options, read_values  # Few commands need it.

        return read_values(network, from_options("--set", self.assignments))

    def query_or_last(self, query: str) -> str:
        """Return the query or, if it is empty, the last one that was asked."""
        if not (query or self.last_query):
            raise QueryError("name a query, such as P(A | B)")
        return query or self.last_query

    def evidence_texts(self) -> list[str]:
        """Return each piece of the evidence as a query would write it."""
        return front_end.evidence_texts(self.network, self.evidence)

    def given_line(self, query: str | Query | None = None) -> str:
        """Return the line that names the evidence, or only what a query uses of it. It is empty if there is none."""
        if not self.evidence:
            return ""
        network = self.network
        if query is None:
            used, partly_used = self.evidence, Evidence()
        else:
            used, partly_used = front_end.evidence_used(network, query, self.evidence)
        lists = [listing(front_end.evidence_texts(network, used), 20)] if used else []
        if partly_used:
            lists.append(f"{listing(front_end.evidence_texts(network, partly_used), 20)} unless the query overrides it")
        return "given " + "; ".join(lists) if lists else ""

    def assumed_decisions(self, query: str | Query | None = None) -> list[str]:
        """Return the decisions whose best policy an answer assumes."""
        return front_end.assumed_decisions(self.network, query, self.evidence)

    def policy_line(self, query: str | Query | None = None) -> str:
        """Return the line that names those decisions. It is empty if there are none."""
        decisions = self.assumed_decisions(query)
        return f"assuming the best policy for {listing(decisions)}" if decisions else ""

    def policy_fields(self, query: str | Query | None = None) -> dict[str, list[str]]:
        """Return the same as a JSON field, or no field."""
        decisions = self.assumed_decisions(query)
        return {"best_policy_for": decisions} if decisions else {}

    def with_given_line(self, answer: str, query: str | Query | None = None) -> str:
        """Return an answer with the evidence under it, so that the evidence cannot be overlooked.

        The answer to a `query` leaves out the evidence that the query overrides.
        """
        lines = [answer, self.given_line(query), self.policy_line(query)]
        return "\n".join(line for line in lines if line)

    def report(self, answer: str, query: str | Query | None = None) -> None:
        """Print an answer with the evidence under it."""
        console.result(self.with_given_line(answer, query))

    @contextmanager
    def continuing_after_errors(self) -> Iterator[None]:
        """Report an error in one of a command's items, so that it does not stop the others."""
        try:
            yield
        except BnetError as error:
            console.error(error)
            self.has_failed = True


class Invocation(Context):
    """One command in the shell. The model is opened when the command first asks for it."""

    def __init__(
        self,
        model: str = "",
        memory_limit: int = DEFAULT_MEMORY_LIMIT,
        given: Sequence[str] = (),
        assignments: Sequence[str] = (),
        **options: Any,
    ) -> None:
        super().__init__(memory_limit, Options(**options))
        self._model_name = model
        self.assignments = assignments
        if any(given):
            self.given_text = ", ".join(given)

    @cached_property
    def network(self) -> Network:
        return self.open(self._model_name)

    @cached_property
    def evidence(self) -> Evidence:
        return front_end.read_evidence(self.network, self.given_text) if self.given_text else Evidence()

    def adopt(self, network: Network, *, is_edit: bool = False) -> None:
        """Do nothing, since no command follows."""
