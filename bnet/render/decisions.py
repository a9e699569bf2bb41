"""How decisions and utilities look in the diagram of a network."""

from bnet.inference.decisions.policies import Policies
from bnet.inference.decisions.solver import solve
from bnet.inference.engine import Engine
from bnet.inference.identification import warn_if_unidentified
from bnet.model.evidence import Evidence
from bnet.notation import as_float, counted
from bnet.render import labels
from bnet.render.text import choice_text, utility_text, utility_texts

_MOST_OPTIONS_SHOWN = 6


def policy_markup(engine: Engine, evidence: Evidence) -> tuple[dict[str, str], str]:
    """Return the markup for the table of each open decision, and the sentence that gives the value of the policy."""
    policies = Policies(solve(engine, evidence, exact=False))
    model, tables = engine.model, {}
    warn_if_unidentified(model, [model.utilities], evidence)
    for index, stage in enumerate(policies.solver.stages):
        rows, options = policies.rows(index), model.states(stage.decision)
        shows_options = len(options) <= _MOST_OPTIONS_SHOWN
        cells = [[*rows.observations, "best", *([f"EU({option})" for option in options] if shows_options else ["EU"])]]
        for case, utilities, best in zip(rows.cases[: labels.MAX_ROWS], rows.utilities, rows.best, strict=False):
            states = [model.states(name)[state] for name, state in zip(rows.observations, case, strict=True)]
            texts = utility_texts(utilities.tolist(), best.tolist())
            cells.append(
                [*states, choice_text(options, best.tolist()), *(texts if shows_options else [texts[best.argmax()]])]
            )
        if len(rows.cases) > labels.MAX_ROWS:
            cells.append([f"and {counted(len(rows.cases) - labels.MAX_ROWS, 'more case')}"])
        tables[stage.decision] = labels.table(cells, len(rows.observations) + 1)
    value = utility_text(as_float(policies.solver.expected_utility.settled().value))
    return tables, f"Maximum expected utility: {value}"
