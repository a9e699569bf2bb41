"""A program that does the server's inference, so that a hard model can be stopped and never delays an editor.

Its arguments are a limit on memory in bytes, and one on the seconds for each question. It reads a question from each
line of standard input, and answers on a line of standard output, both in JSON. A question has the key `expectation`,
with the number of an `expect` line, or the key `marginal`, with a variable. If it is about another text than the last,
it also has `document`, a name and a text, and `imports`, which has the text for each path.
"""

import faulthandler
import json
import os
import sys
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from bnet.analysis.expectations import failure
from bnet.diagnostics import Source, SourceError
from bnet.errors import BnetError, ModelError
from bnet.expressions.tree import Quantity
from bnet.inference import answers
from bnet.inference.engine import Engine
from bnet.inference.limits import without_samplers
from bnet.inference.options import AUTO
from bnet.lsp.snapshot import Snapshot
from bnet.lsp.soundness import Soundness
from bnet.model.evidence import Evidence
from bnet.model.queries import Posterior
from bnet.notation import as_fractions, counted
from bnet.render.text import Outcome, answer_text, bars
from bnet.variables import Role

_MOST_STATES_SHOWN = 20


class Inference:
    """Answers questions about one snapshot, as far as its errors allow."""

    def __init__(self, snapshot: Snapshot, memory_limit: int) -> None:
        self._document, self._memory_limit = snapshot.document, memory_limit
        self._soundness = Soundness(snapshot)

    def complaint(self, number: int) -> str:
        """Return the error for an `expect` line, or nothing if it holds or rests on a part that has errors."""
        expectation = self._document.expectations[number]
        if not self._soundness.can_check(expectation):
            return ""
        try:
            return failure(expectation, self._engine) or ""
        except ModelError:
            return ""

    def marginal(self, name: str) -> str:
        """Return the marginal of a single variable as text, or why there is none."""
        if not self._soundness.are_ancestors_sound([name]):
            return "no marginal yet: something that it depends on is unfinished, or has an error"
        if self._document.model.variable(name).dimensions:
            return f"no marginal here for a vector; ask for P({self._document.model.spell(name)})"
        try:
            with without_samplers():
                text = self._bars(name) if self._document.model.states(name) else self._moments(name)
        except (BnetError, SourceError) as error:
            return f"no marginal: {error}"
        model = self._engine.model
        if model.decisions and any(model.variable(each).role is Role.DECISION for each in model.ancestry([name])):
            return f"{text}\nunder the best policy"
        return text

    @cached_property
    def _engine(self) -> Engine:
        return Engine(self._soundness.queryable_model(), self._memory_limit)

    def _bars(self, name: str) -> str:
        probabilities = as_fractions(answers.posterior(self._engine, Posterior((name,), Evidence()), AUTO).tolist())
        states = self._document.model.states(name)
        likeliest = sorted(range(len(states)), key=probabilities.__getitem__, reverse=True)[:_MOST_STATES_SHOWN]
        outcomes = [Outcome([states[state]], probabilities[state], 0) for state in sorted(likeliest)]
        text = bars([name], outcomes, exact=False)
        hidden = len(states) - len(outcomes)
        return f"{text}\nand {counted(hidden, 'more state')}, none likelier than these" if hidden else text

    def _moments(self, name: str) -> str:
        queries = [f"{statistic}({self._document.model.spell(name)})" for statistic in ("E", "sd")]
        values = [answers.quantity(self._engine, cast(Quantity, self._document.query(each)), AUTO) for each in queries]
        lines = [f"{query} = {answer_text(value, exact=False)}" for query, value in zip(queries, values, strict=True)]
        return "\n".join(lines)


def main(memory_limit: int, seconds: float) -> None:
    """Answer questions until standard input ends, or one takes too long."""
    replies, sys.stdout = sys.stdout, sys.stderr
    snapshot = None
    with open(os.devnull, "w") as nowhere:
        for line in sys.stdin.buffer:
            # This ends the process even inside compiled code, and even if the server has gone.
            faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
            question = json.loads(line)
            if "document" in question:
                snapshot = _snapshot(question, snapshot)
                inference = Inference(snapshot, memory_limit)
            if "marginal" in question:
                answer = inference.marginal(question["marginal"])
            else:
                answer = inference.complaint(question["expectation"])
            faulthandler.cancel_dump_traceback_later()
            print(json.dumps(answer), file=replies, flush=True)


def _snapshot(question: Mapping[str, Any], previous: Snapshot | None) -> Snapshot:
    def read_import(path: Path) -> Source:
        if str(path) not in question["imports"]:
            raise ModelError(f"there is no file {path}")
        return Source(str(path), question["imports"][str(path)])

    return Snapshot(Source(*question["document"]), read_import, previous)


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]))
