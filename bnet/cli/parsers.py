"""The argparse parsers that are derived from the table of commands."""

from argparse import Action, ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from bnet.cli import console
from bnet.cli.arguments import SHEET, Argument, JoinWords, OneOf
from bnet.cli.table import COMMANDS, Command, load_commands
from bnet.data.sheet_paths import with_sheet
from bnet.errors import QueryError
from bnet.formats.registry import example_names


class Call(NamedTuple):
    """A parsed command: its function, the keywords to pass to that, and the settings for its context."""

    function: Callable[..., None]
    keywords: dict[str, Any]
    settings: dict[str, Any]


def shell_parser(first_word: str | None = None) -> ArgumentParser:
    """Return the parser of the `bnet` command. If the first word of the line names a command, it knows only that."""
    parser = _Parser(
        prog="bnet",
        description="Check, question, fit and draw Bayesian networks.",
        epilog=f"Bundled models: {', '.join(example_names())}.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    load_commands(until=first_word)
    commands = [command for command in _commands_in("") if command.name == first_word]
    if not commands:
        load_commands()
        commands = _commands_in("")
    _add_commands(parser, commands, in_repl=False)
    return parser


def repl_parser(group: str) -> ArgumentParser:
    """Return the parser of a group's subcommands at the REPL, where they take no settings."""
    parser = _ReplParser(prog=group, allow_abbrev=False)
    _add_commands(parser, _commands_in(group), in_repl=True)
    return parser


def parse_shell_line(words: Sequence[str]) -> Namespace:
    """Parse the arguments of `bnet`. The words of a command's text may stand on both sides of its options."""
    parser = shell_parser(words[0] if words else None)
    parsed, left_over = parser.parse_known_args(words)
    if not left_over:
        return parsed
    values = vars(parsed)
    text_name = values["_text"]
    if text_name is None or any(word.startswith("-") for word in left_over):
        parser.error(f"unrecognized arguments: {' '.join(left_over)}")
    values[text_name] = " ".join([values[text_name], *left_over]).strip()
    return parsed


def call_of(parsed: Namespace) -> Call:
    """Sort the values that a parser has found into keywords and settings."""
    keywords = vars(parsed).copy()
    function = keywords.pop("_function")
    settings = {name: keywords.pop(name) for name in keywords.pop("_settings")}
    del keywords["_text"]
    table, sheet = keywords.pop("_table", None), keywords.pop("_sheet", None)
    if sheet is not None:
        keywords[table] = with_sheet(keywords[table], sheet)
    keywords.pop("version", None)
    return Call(function, keywords, settings)


def _commands_in(group: str) -> list[Command]:
    """Return the shell's subcommands of a group or, for "", its outermost commands, as far as they are loaded."""
    return [each for each in COMMANDS.values() if each.name.rpartition(" ")[0] == group and each.shell is not None]


def _add_commands(parent: ArgumentParser, commands: Sequence[Command], *, in_repl: bool) -> None:
    subparsers = parent.add_subparsers(required=True, metavar="COMMAND")
    for command in commands:
        _, _, word = command.name.rpartition(" ")
        parser = subparsers.add_parser(word, help=command.summary, description=command.summary, allow_abbrev=False)
        if command.function is None:
            _add_commands(parser, _commands_in(command.name), in_repl=in_repl)
        else:
            _add_arguments(parser, command, in_repl=in_repl)


def _add_arguments(parser: ArgumentParser, command: Command, *, in_repl: bool) -> None:
    settings = []

    def add(add_argument: Callable[..., Action], argument: Argument) -> None:
        if in_repl and argument.is_setting:
            return
        action = add_argument(*argument.flags, **argument.keywords)
        if in_repl and argument.is_optional_in_repl:
            action.required = False
        if argument.is_setting:
            settings.append(action.dest)
        if argument.is_table:
            parser.add_argument(*SHEET.flags, **SHEET.keywords)
            parser.set_defaults(_table=action.dest)

    for entry in command.shell or ():
        if isinstance(entry, OneOf):
            exclusive = parser.add_mutually_exclusive_group(required=entry.required)
            for argument in entry.arguments:
                add(exclusive.add_argument, argument)
        else:
            add(parser.add_argument, entry)
    parser.set_defaults(_function=command.function, _settings=settings, _text=_name_of_text(command))


def _name_of_text(command: Command) -> str | None:
    """Return the name of the argument whose words are joined into one text, if the command has one."""
    for entry in command.shell or ():
        if isinstance(entry, Argument) and entry.keywords.get("action") is JoinWords:
            return entry.flags[0]
    return None


class _Parser(ArgumentParser):
    """Prints through `console`, since argparse itself ignores a failure to write."""

    def print_help(self, file: Any = None) -> None:
        console.result(self.format_help().rstrip())

    def error(self, message: str) -> NoReturn:
        console.message(f"{self.format_usage()}{self.prog}: error: {message}")
        self.exit(2)


class _ReplParser(_Parser):
    def error(self, message: str) -> NoReturn:
        raise QueryError(message)


class _Version(Action):
    """Like argparse's own action, but it looks the version up only when asked, since that is slow."""

    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        from importlib.metadata import version

        console.result(f"bnet {version('bnet-engine')}")
        parser.exit()
