"""A query as target variables and findings, which is the form that every analysis starts from, and its text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import product

from bnet.cpds.deterministic import TRUE
from bnet.errors import QueryError
from bnet.expressions.arithmetic import exact_text
from bnet.expressions.tree import InStates
from bnet.inference.engine import Engine
from bnet.inference.outliers import rescale_outliers
from bnet.model.evidence import Evidence, Setting, finding_text, with_gates
from bnet.model.findings import Findings
from bnet.model.queries import MapQuery, MaximumExpectedUtility, Posterior, Probability, Query, Summary
from bnet.model.texts import expression_text, state_text
from bnet.notation import listing


@dataclass(frozen=True)
class Subject:
    """The targets of a query under its evidence.

    Attributes:
        engine: An engine whose model has the interventions applied, and a gate for each compound event.
        targets: The variables that are asked about. An event is one target.
        findings: The evidence, as findings on that model.
        settings: The state to which each intervention sets its variable.
        log_scale: The logarithm of the factor by which the densities of outliers have been divided.
        focus: For an event, the state of the target in which it holds. Otherwise None.
    """

    engine: Engine
    targets: tuple[str, ...]
    findings: Findings
    settings: Mapping[str, Setting] = field(default_factory=dict)
    log_scale: Decimal = Decimal(0)
    focus: int | None = None

    @classmethod
    def of(cls, engine: Engine, query: Query, beside: Sequence[str] = ()) -> "Subject":
        """Return the subject of a query for a probability, a posterior or the likeliest states.

        Its engine can also answer for the variables `beside` the targets.
        """
        if isinstance(query, Summary):
            raise QueryError(f"this explains a probability, such as P(X >= 3), and not {query.kind}(...)")
        if isinstance(query, MaximumExpectedUtility):
            raise QueryError("this explains a probability, and not meu(); a sweep shows how that depends on a constant")
        if not isinstance(query, Probability | Posterior | MapQuery):
            raise QueryError("this needs a variable or an event, such as: Burglary | Alarm")
        if not isinstance(query, Probability) and not all(map(engine.model.states, query.targets)):
            name = engine.model.spell(next(name for name in query.targets if not engine.model.states(name)))
            raise QueryError(f"{name} is continuous, and this is for states; ask about an event, such as {name} > 0")
        imposed = query.evidence.imposed(engine.model)
        settings = {**imposed, **query.evidence.interventions}
        engine, findings = engine.under(query.evidence, [*query.targets, *beside])
        findings = {name: finding for name, finding in findings.items() if name not in imposed}
        model, log_scale = rescale_outliers(engine.model, findings)
        engine = engine.on(model)
        if not isinstance(query, Probability):
            return cls(engine, query.targets, findings, settings, log_scale)

        event = query.event
        if isinstance(event, InStates) and len(event.states) == 1:
            (state,) = event.states
            return cls(engine, (event.variable,), findings, settings, log_scale, focus=state)
        model, (gate,) = with_gates(engine.model, [event])
        return cls(engine.on(model), (gate,), findings, settings, log_scale, focus=TRUE)

    @property
    def interventions(self) -> list[str]:
        """The text of each intervention."""
        return Evidence(interventions=self.settings).texts(self.engine.model)

    @property
    def known(self) -> Findings:
        """The findings, with each variable that is set as if it were observed."""
        return {**Evidence(interventions=self.settings).settings, **self.findings}

    @property
    def known_in_tables(self) -> Findings:
        """`known`, without the continuous variables that are set. Those are in no table of a sum over states."""
        model = self.engine.model
        return {name: each for name, each in self.known.items() if model.states(name) or name in self.findings}

    @property
    def evidence(self) -> list[str]:
        """The text of each finding."""
        return [finding_text(self.engine.model, name, finding) for name, finding in self.findings.items()]

    def outcomes(self) -> list[str]:
        """Return the text of each joint state of the targets, in the order of a posterior."""
        model = self.engine.model
        texts_by_target = []
        for name in self.targets:
            states = range(len(model.states(name)))
            texts_by_target.append([state_text(model, name, state) for state in states])
        return [", ".join(texts) for texts in product(*texts_by_target)]


def query_text(engine: Engine, query: Probability | Summary | MaximumExpectedUtility) -> str:
    """Return a query as `P(event | evidence)`, `E(quantity | evidence)` or `meu(evidence)`."""
    conditions = query.evidence.texts(engine.model)
    if isinstance(query, MaximumExpectedUtility):
        return f"meu({listing(conditions)})"
    if isinstance(query, Probability):
        return conditional_text(expression_text(engine.model, query.event), conditions)
    level = f", {exact_text(query.level)}" if query.kind == "quantile" else ""
    return conditional_text(expression_text(engine.model, query.quantity) + level, conditions, query.kind)


def conditional_text(subject: str, conditions: Sequence[str], function: str = "P") -> str:
    """Return `P(subject | conditions)`, without the bar if there are no conditions."""
    return f"{function}({subject} | {listing(conditions)})" if conditions else f"{function}({subject})"
