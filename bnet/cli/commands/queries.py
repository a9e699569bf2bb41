"""The commands that answer queries."""

import re
from dataclasses import asdict

from bnet.api import front_end
from bnet.api.asking import Reply
from bnet.cli import console
from bnet.cli.arguments import INFERENCE_OPTIONS, JSON, ON_MODEL, Argument, OneOf, flag, given, repeatable, words
from bnet.cli.commands import constants
from bnet.cli.context import Context
from bnet.cli.opening import typed_path
from bnet.cli.replies import marginals_text, print_json, reply_fields, reply_text
from bnet.cli.table import Repl, command
from bnet.errors import QueryError
from bnet.notation import multiline
from bnet.render.documents import WRITERS


@command(
    "query",
    "answer queries",
    shell=[
        *ON_MODEL,
        Argument("queries", nargs="+", metavar="QUERY", help='such as "P(Burglary | JohnCalls)"'),
        *INFERENCE_OPTIONS,
        repeatable("--sweep", "NAME=FROM..TO", "answer over a range of a constant, or a list such as NAME=1,2,5"),
        Argument("--plot", metavar="FILE", help="plot a sweep, or a sampler's convergence, as .svg, .png or .pdf"),
        OneOf(flag("--json", "print a line of JSON for each query"), flag("--steps", "show the worked solution")),
        Argument("--format", choices=WRITERS, default="text", help="of the worked solution (default: text)"),
    ],
)
def query(
    context: Context, queries: list[str], sweep: list[str], plot: str | None, json: bool, steps: bool, format: str
) -> None:
    """Print the answer to each query."""
    has_several = len(queries) > 1
    if plot and (has_several or steps):
        raise QueryError("--plot takes one query, and no --steps")
    if sweep and steps:
        raise QueryError("--steps works through one case; choose it with --set, in place of --sweep")
    _ = context.network  # An error in the model is reported once, and not for each query.
    for text in queries:
        with context.continuing_after_errors():
            if steps:
                solution = _worked_solution(context, text, format)
                _print_document(solution + "\n" if has_several else solution, format)
            elif sweep:
                constants.sweep_by_options(context, text, sweep, plot=plot, json=json)
            else:
                answer(context, text, plot=plot, json=json)


def answer(context: Context, query: str, *, plot: str | None = None, json: bool = False) -> None:
    """Print the answer to one query, as the REPL does for an entry that is no command or statement."""
    if plot:
        reply = _plot_convergence(context, query, plot)
    else:
        # The cases of `each` would repeat their warnings.
        with console.showing_warnings(once=True):
            reply = front_end.reply(context.network, query, context.evidence, context.options)
    context.last_query = query
    if json:
        print_json({"query": query, **reply_fields(reply, context.options.exact)})
    else:
        context.report(reply_text(query, reply, context.options.exact), query)


@command(
    "marginals",
    "show the posterior of every variable, or of these",
    shell=[
        *ON_MODEL,
        words("names", "VARIABLES", 'such as "A, B" (default: all)', required=False),
        given(),
        *INFERENCE_OPTIONS,
        JSON,
    ],
    repl=Repl("[VARIABLES]"),
)
def marginals(context: Context, names: str, json: bool = False) -> None:
    """Print the posterior of each named variable, or of every variable."""
    targets = front_end.read_discrete_names(context.network, names)
    if not targets:
        raise QueryError("only discrete variables have marginals")
    posteriors = context.network.marginals(targets=targets, given=context.evidence, **asdict(context.options))
    exact = context.options.exact
    if json:
        fields = {name: reply_fields(posterior, exact) for name, posterior in posteriors.items()}
        print_json({"given": context.evidence_texts(), "marginals": fields})
    else:
        context.report(marginals_text(posteriors, front_end.observed_variables(context.evidence)))


@command(
    "steps",
    "show the worked solution of a query, or of the last one",
    repl=Repl(
        "[FORMAT] [QUERY]",
        details="FORMAT is text, markdown or latex. `exact` gives fractions, and `method` chooses the working.",
        completes="queries",
    ),
)
def steps(context: Context, request: str) -> None:
    """Show the worked solution of a query."""
    format, _, query = request.partition(" ")
    if format not in WRITERS:
        format, query = "text", request
    query = context.query_or_last(query)
    _print_document(context.with_given_line(_worked_solution(context, query, format), query), format)


@command(
    "plot",
    "plot how a sampler's estimate converges, as .svg, .png or .pdf",
    repl=Repl("FILE [QUERY]", completes="files"),
)
def plot(context: Context, request: str) -> None:
    """Write a chart of how a sampler's estimate converges."""
    match = re.fullmatch(r"""(?P<file>"[^"]*"|\S+)\s*(?P<query>.*)""", request, re.DOTALL)
    if not match:
        raise QueryError("name a file, as in: plot run.svg P(A | B)")
    query = context.query_or_last(match["query"])
    reply = _plot_convergence(context, query, typed_path(match["file"]))
    context.report(reply_text(query, reply, exact=False), query)


def _worked_solution(context: Context, query: str, format: str) -> str:
    network, options = context.network, context.options
    return network.steps(query, given=context.evidence, exact=options.exact, method=options.method, format=format)


def _print_document(text: str, format: str) -> None:
    """Print a worked solution. Markdown and LaTeX are for other programs, which need every character as it is."""
    if format == "text":
        console.result(text)
    else:
        console.data(multiline(text) + "\n")


def _plot_convergence(context: Context, query: str, path: str) -> Reply:
    options = asdict(context.options)
    del options["exact"]
    reply: Reply = context.network.plot_convergence(query, path, given=context.evidence, **options)
    return reply
