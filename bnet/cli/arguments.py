"""Descriptions of command-line arguments, and those that several commands share."""

from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from typing import Any

from bnet.errors import BnetError
from bnet.inference.limits import DEFAULT_MEMORY_LIMIT, parse_memory
from bnet.inference.options import METHODS, parse_count
from bnet.notation import bytes_text


class Argument:
    """The parameters of one call of `ArgumentParser.add_argument`.

    The value goes to the command's function as a keyword or, if it `is_setting`, into the `Context`: the settings are
    the model, the evidence and the options of inference, which the REPL keeps from one command to the next.
    An argument that `is_table` gives its command the option `--sheet`, whose value is added to the table's path.
    """

    def __init__(
        self,
        *flags: str,
        is_setting: bool = False,
        is_optional_in_repl: bool = False,
        is_table: bool = False,
        **keywords: Any,
    ) -> None:
        self.flags = flags
        self.is_setting = is_setting
        self.is_optional_in_repl = is_optional_in_repl
        self.is_table = is_table
        self.keywords = keywords


class OneOf:
    """Options that exclude one another."""

    def __init__(self, *arguments: Argument, required: bool = False) -> None:
        self.arguments = arguments
        self.required = required


class JoinWords(Action):
    """Stores the words of an argument as one text."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, option_string: Any = None) -> None:
        setattr(namespace, self.dest, " ".join(values))


def words(name: str, metavar: str, help: str, *, required: bool = True, is_table: bool = False) -> Argument:
    """Return a positional argument whose words are joined into one text, as if typed at the REPL."""
    return Argument(
        name, nargs="+" if required else "*", action=JoinWords, metavar=metavar, help=help, is_table=is_table
    )


def flag(option: str, help: str) -> Argument:
    """Return an option that takes no value."""
    return Argument(option, action="store_true", help=help)


def repeatable(option: str, metavar: str, help: str, *, is_setting: bool = False) -> Argument:
    """Return an option whose values are gathered in a list."""
    return Argument(option, action="append", default=[], metavar=metavar, help=help, is_setting=is_setting)


def output(help: str, *, required: bool = False, metavar: str = "FILE") -> Argument:
    """Return the option `-o`."""
    return Argument("-o", "--output", required=required, metavar=metavar, help=help)


def given(example: str = "A = a, B") -> Argument:
    """Return the option `--given`, which stands for the REPL's standing evidence."""
    return repeatable("--given", "EVIDENCE", f'such as "{example}"', is_setting=True)


def _argument_type(parse: Callable[[str], int]) -> Callable[[str], int]:
    """Return a parser whose errors argparse reports as wrong usage."""

    def checked(text: str) -> int:
        try:
            return parse(text)
        except BnetError as error:
            raise ArgumentTypeError(str(error)) from None

    return checked


whole_number = _argument_type(parse_count)

MODEL_HELP = "a model file, or the name of a bundled model"
# The tables that bnet writes, and those that it reads.
TABLE_HELP = "a .csv, .tsv or .parquet file"
INPUT_TABLE_HELP = "a .csv, .tsv or .parquet file, or a workbook such as .xlsx"

MEMORY_LIMIT = Argument(
    "--memory-limit",
    type=_argument_type(parse_memory),
    default=DEFAULT_MEMORY_LIMIT,
    metavar="SIZE",
    help=f"the most memory for one answer (default: {bytes_text(DEFAULT_MEMORY_LIMIT)})",
    is_setting=True,
)
SET = Argument(
    "--set",
    action="append",
    default=[],
    dest="assignments",
    metavar="NAME=VALUE",
    help="give a constant of the model another value",
    is_setting=True,
)
ON_MODEL = (Argument("model", metavar="MODEL", help=MODEL_HELP, is_setting=True), MEMORY_LIMIT, SET)
TABLE = Argument("table", metavar="TABLE", help=INPUT_TABLE_HELP, is_table=True)
SHEET = Argument("--sheet", dest="_sheet", metavar="NAME", help="the sheet of a workbook that holds the table")
BY = Argument("--by", metavar="COLUMN", help="take the rows of each of its values as one sequence")
TEMPLATE_NAME = Argument("--name", metavar="TEMPLATE", help="which template, if the model has several")
TABLE_OUTPUT = output(f"{TABLE_HELP} (default: CSV on standard output)")
JSON = flag("--json", "print one line of JSON")
BEAM = Argument("--beam", type=float, metavar="B", help="drop paths so far behind in log-probability")

METHOD = Argument(
    "--method", choices=METHODS, default="auto", metavar="METHOD", help=", ".join(METHODS), is_setting=True
)
EXACT = Argument("--exact", action="store_true", help="answer in fractions", is_setting=True)
SAMPLES = Argument("--samples", type=whole_number, metavar="N", help="stop a sampler after so many", is_setting=True)
INFERENCE_OPTIONS = (
    METHOD,
    EXACT,
    SAMPLES,
    Argument("--precision", type=float, metavar="E", help="stop a sampler at this standard error", is_setting=True),
    Argument("--seconds", type=float, metavar="T", help="stop a sampler after so long", is_setting=True),
    Argument("--seed", type=int, metavar="S", help="make a sampler's run repeatable", is_setting=True),
)

# These are named as the keywords of `Network.fit` and `HMM.fit` are.
FIT_OPTIONS = (
    Argument("--alpha", type=float, default=0, metavar="A", help="add this to every count (default: 0)"),
    Argument("--ess", type=float, default=0, metavar="N", help="the sample size of a BDeu prior"),
    Argument("--estimate", choices=["mean", "map"], default="mean", help="of the posterior (default: mean)"),
    repeatable("--only", "VARIABLES", "learn only the tables of these"),
    flag("--update", "add the data to what the rows are worth already"),
    Argument("--restarts", type=whole_number, metavar="N", help="runs of EM (default: 5 if the start is random)"),
    Argument("--iterations", type=whole_number, metavar="N", help="the most for one run of EM (default: 1,000)"),
    Argument("--tolerance", type=float, default=1e-9, metavar="T", help="the relative gain that ends EM"),
    Argument("--seed", type=int, default=0, metavar="S", help="for the random starts of EM"),
)


def split_names(texts: list[str]) -> list[str] | None:
    """Return the names in a repeatable option's comma-separated values, or None if it was not given."""
    names = [name.strip() for text in texts for name in text.split(",")]
    return names or None
