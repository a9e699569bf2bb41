"""Completion of commands, files, variables and states."""

from collections.abc import Iterable, Iterator

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document

from bnet.api import front_end
from bnet.cli.session import Session
from bnet.cli.table import repl_commands, repl_help
from bnet.formats.registry import example_names
from bnet.language.completion import FIRST_WORDS, QUERY_WORDS, states_in_brief, variable_before_state, word_at_end
from bnet.notation import spell


class SessionCompleter(Completer):
    """Offers what the table of commands says that a command takes, and else the model's variables and states."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        line = document.text_before_cursor.lstrip()
        first, space, rest = line.partition(" ")
        takes = _what_follows(first)
        if space and takes in ("files", "models") and " " not in rest:
            yield from PathCompleter(expanduser=True).get_completions(Document(rest), complete_event)
            if takes == "models":
                bundled = [name for name in example_names() if name.startswith(rest)]
                yield from (Completion(name, -len(rest), display_meta="bundled") for name in bundled)
            return
        word = word_at_end(line)
        typed = word.removeprefix('"').lower()
        for text, description in self._candidates(first, line.removesuffix(word)):
            if text.removeprefix('"').lower().startswith(typed):
                yield Completion(text, -len(word), display_meta=description)

    def _candidates(self, first: str, before: str) -> Iterable[tuple[str, str]]:
        """Return the words that may follow the text `before`, whose first word is `first`, each with a description."""
        if not before:
            commands = [(name, repl_help(name)[1]) for name in repl_commands()]
            return [*QUERY_WORDS, *commands, *FIRST_WORDS]
        takes = _what_follows(first)
        if isinstance(takes, tuple):
            return [(choice, "") for choice in takes]
        if takes == "commands":
            return [(name, "") for name in repl_commands()]
        if takes == "queries" and before.strip() == first:
            return QUERY_WORDS
        network = self.session.model_so_far
        if takes == "constants" and before.count("(") <= before.count(")"):
            constants = front_end.constant_texts(network) if network else {}
            names = (
                [] if before.rstrip().endswith("=") else [(f"{spell(name)}=", text) for name, text in constants.items()]
            )
            return [*names, *QUERY_WORDS] if first == "sweep" and before.strip() == first else names
        variables = front_end.declarations(network) if network else {}
        subject = variable_before_state(before)
        if subject is not None and subject in variables:
            return [(spell(state), "") for state in variables[subject].states]
        return [(spell(name), states_in_brief(variable)) for name, variable in variables.items()]


def _what_follows(first: str) -> str | tuple[str, ...]:
    """Return what is completed after an entry's first word, as `Repl.completes` says it."""
    if command := repl_commands().get(first):
        return command.completes
    return "queries" if first == "expect" else "variables"
