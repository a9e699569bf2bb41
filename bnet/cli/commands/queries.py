"""The commands that answer queries."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bnet.api import front_end
from bnet.api.asking import Reply
from bnet.api.density import Density, plot_density
from bnet.cli import console
from bnet.cli.arguments import INFERENCE_OPTIONS, JSON, ON_MODEL, Argument, OneOf, flag, given, repeatable, words
from bnet.cli.clauses import ORDER, query_and_order
from bnet.cli.commands import constants
from bnet.cli.context import Context
from bnet.cli.opening import typed_path
from bnet.cli.replies import density_fields, marginals_text, print_json, reply_fields, reply_text
from bnet.cli.table import Repl, command
from bnet.errors import QueryError
from bnet.notation import listing, multiline
from bnet.render.documents import WRITERS


@command(
    "query",
    "answer queries",
    shell=[
        *ON_MODEL,
        Argument("queries", nargs="+", metavar="QUERY", help='such as "P(Burglary | JohnCalls)"'),
        *INFERENCE_OPTIONS,
        repeatable("--sweep", "NAME=FROM..TO", "answer over a range of a constant, or a list such as NAME=1,2,5"),
        Argument("--plot", metavar="FILE", help="plot a sweep, a density or a sampler's run, as .svg, .png or .pdf"),
        OneOf(flag("--json", "print a line of JSON for each query"), flag("--steps", "show the worked solution")),
        Argument("--format", choices=WRITERS, default="text", help="of the worked solution (default: text)"),
        ORDER,
    ],
)
def query(
    context: Context,
    queries: list[str],
    sweep: list[str],
    plot: str | None,
    json: bool,
    steps: bool,
    format: str,
    order: str | None,
) -> None:
    """Print the answer to each query."""
    has_several = len(queries) > 1
    if plot and (has_several or steps):
        raise QueryError("--plot takes one query, and no --steps")
    if sweep and steps:
        raise QueryError("--steps works through one case; choose it with --set, in place of --sweep")
    if order is not None and not steps:
        raise QueryError("--order is for --steps, since no answer depends on it")
    _ = context.network  # An error in the model is reported once, and not for each query.
    for text in queries:
        with context.continuing_after_errors():
            if steps:
                solution = _worked_solution(context, *query_and_order(context, text, order), format)
                _print_document(solution + "\n" if has_several else solution, format)
            elif sweep:
                constants.sweep_by_options(context, text, sweep, plot=plot, json=json)
            else:
                answer(context, text, plot=plot, json=json)


def answer(context: Context, query: str, *, plot: str | None = None, json: bool = False) -> None:
    """Print the answer to one query, as the REPL does for an entry that is no command or statement."""
    if plot:
        reply = _plot(context, query, plot)
    else:
        # The cases of `each` would repeat their warnings.
        with console.showing_warnings(once=True):
            reply = front_end.reply(context.network, query, context.evidence, context.options)
    context.last_query = query
    if json:
        print_json({"query": query, **reply_fields(reply, context.options.exact), **context.policy_fields(query)})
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
    posteriors, left_out = front_end.marginals(context.network, names, context.evidence, context.options)
    exact = context.options.exact
    if json:
        densities = {name: each for name, each in posteriors.items() if isinstance(each, Density)}
        discrete = {name: reply_fields(each, exact) for name, each in posteriors.items() if name not in densities}
        fields: dict[str, Any] = {"given": context.evidence_texts(), "marginals": discrete}
        if densities:
            fields["densities"] = dict(zip(densities, density_fields(list(densities.values())), strict=True))
        print_json(fields | context.policy_fields() | ({"need_a_sampler": left_out} if left_out else {}))
        return
    lines = [marginals_text(posteriors, front_end.observed_variables(context.evidence))] if posteriors else []
    if left_out:
        lines.append(f"There is no exact answer for {listing(left_out)}; use the method 'likelihood-weighting'.")
    context.report("\n".join(lines))


@command(
    "steps",
    "show the worked solution of a query, or of the last one",
    repl=Repl(
        "[FORMAT] [QUERY] [order ...]",
        details="FORMAT is text, markdown or latex. `exact` gives fractions, and `method` chooses the working.\n"
        "With an order, as in `order E, A`, it eliminates those variables in turn, and lists the size of each factor.",
        completes="queries",
    ),
)
def steps(context: Context, request: str) -> None:
    """Show the worked solution of a query."""
    format, _, query = request.partition(" ")
    if format not in WRITERS:
        format, query = "text", request
    query, order = query_and_order(context, query)
    query = context.query_or_last(query)
    solution = _worked_solution(context, query, order, format)
    _print_document("\n".join(filter(None, [solution, context.given_line(query)])), format)


@command(
    "plot",
    "plot a density, or how a sampler's estimate converges, as .svg, .png or .pdf",
    repl=Repl("FILE [QUERY]", completes="files"),
)
def plot(context: Context, request: str) -> None:
    """Write a chart of a density, or of how a sampler's estimate converges."""
    match = re.fullmatch(r"""(?P<file>"[^"]*"|\S+)\s*(?P<query>.*)""", request, re.DOTALL)
    if not match:
        raise QueryError("name a file, as in: plot run.svg P(A | B)")
    query = context.query_or_last(match["query"])
    reply = _plot(context, query, typed_path(match["file"]))
    context.report(reply_text(query, reply, exact=False), query)


def _worked_solution(context: Context, query: str, order: list[str] | None, format: str) -> str:
    network, options = context.network, context.options
    return network.steps(
        query, given=context.evidence, exact=options.exact, method=options.method, format=format, order=order
    )


def _print_document(text: str, format: str) -> None:
    """Print a worked solution. Markdown and LaTeX are for other programs, which need every character as it is."""
    if format == "text":
        console.result(text)
    else:
        console.data(multiline(text) + "\n")


def _plot(context: Context, query: str, path: str) -> Reply:
    if front_end.is_for_a_density(context.network, query):
        density = front_end.reply(context.network, query, context.evidence, context.options)
        assert isinstance(density, Density)
        plot_density(density, Path(path), context.with_given_line(query, query))
        return density
    options = asdict(context.options)
    del options["exact"]
    reply: Reply = context.network.plot_convergence(query, path, given=context.evidence, **options)
    return reply
