"""The commands that explain an answer: its cost, its evidence, what to observe next, and which numbers matter."""

from collections.abc import Iterable, Sequence
from typing import Any

from bnet.api import front_end
from bnet.cli import console
from bnet.cli.arguments import EXACT, JSON, METHOD, ON_MODEL, SAMPLES, Argument, given, words
from bnet.cli.clauses import ORDER, query_and_order
from bnet.cli.context import Context
from bnet.cli.replies import finite, print_json
from bnet.cli.table import Repl, command
from bnet.errors import QueryError

_QUERY = words("query", "QUERY", 'such as "P(Burglary | JohnCalls)"')
_TABLE = Argument(
    "--table", metavar="TABLE", help='plan P(X) for each of its rows, or with "" their log-likelihoods', is_table=True
)


@command(
    "plan",
    "show the method, order, work and memory of a query; only a decision diagram is built to find them",
    shell=[*ON_MODEL, _QUERY, given(), METHOD, EXACT, SAMPLES, JSON, _TABLE, ORDER],
    repl=Repl(
        "[QUERY] [order ...]",
        details="With an order, as in `order E, A`, it lists the size of each factor.",
        completes="queries",
    ),
)
def plan(context: Context, query: str, json: bool = False, table: str | None = None, order: str | None = None) -> None:
    """Print how a query would be answered, and at what cost."""
    network, options = context.network, context.options
    query, chosen = query_and_order(context, query, order)
    query = context.query_or_last(query) if table is None else query
    found = network.plan(
        query,
        given=context.evidence,
        exact=options.exact,
        method=options.method,
        samples=options.samples,
        table=table,
        order=chosen,
    )
    if json:
        fields = _fields(found, ["method", "pruned", "order", "work", "memory", "feasible"])
        if chosen is not None or found.factor_sizes:
            fields["factor_sizes"] = list(map(finite, found.factor_sizes))
        _print_json(context, query, fields)
    else:
        context.report(str(found), query)


@command(
    "why",
    "rank the findings by how far each moves a variable or an event",
    shell=[*ON_MODEL, words("query", "X", 'such as "Burglary | JohnCalls, MaryCalls"'), given(), JSON],
    repl=Repl("X [| EVIDENCE]"),
)
def why(context: Context, query: str, json: bool = False) -> None:
    """Print the findings, ranked by their influence on the target."""
    request = front_end.read_request(context.network, query, context.evidence)
    ranking = context.network.why(request.query, exact=context.options.exact, method=context.options.method)
    if json:
        _print_json(context, query, _ranking_fields(ranking, ["finding", "shift", "without", "alone", "path"]))
    else:
        console.result(str(ranking))


@command(
    "next",
    "rank what to observe by what it would tell about X, or by its value for a decision",
    shell=[
        *ON_MODEL,
        words("query", "X", 'such as "Burglary among Alarm, JohnCalls costs Alarm: 20"', required=False),
        given(),
        JSON,
    ],
    repl=Repl(
        "X [among ...] [costs ...]",
        details="For example: next Burglary among JohnCalls, MaryCalls, Alarm costs Alarm: 20, JohnCalls: 2\n"
        "With costs, the ranking is by bits for the cost, and a variable that has none costs 1.\n"
        "With utilities, it is by the value of information less the cost. X is then a decision, by default the next.",
    ),
)
def next_observation(context: Context, query: str, json: bool = False) -> None:
    """Print the variables that could be observed, ranked by their value of information."""
    network, options = context.network, context.options
    first_word = next(iter(query.split()), "")
    if first_word in ("", "|", "among", "costs") and not front_end.defines(network, first_word):
        query = f"{front_end.first_open_decision(network, context.evidence)} {query}".strip()
    if not query:
        raise QueryError("name a variable or an event, as in: next Burglary")
    request = front_end.read_request(network, query, context.evidence, clauses=["among", "costs"])
    ranking = network.next(
        request.query, among=request.among or None, costs=request.costs, exact=options.exact, method=options.method
    )
    has_values = any(item.value is not None for item in ranking)
    if json:
        names = ["variable", "bits", "cost", *(["value"] if has_values else [])]
        _print_json(context, query, _ranking_fields(ranking, names))
    elif has_values:
        console.result("\n".join(filter(None, [str(ranking), context.given_line(request.query)])))
    else:
        context.report(str(ranking), request.query)


@command(
    "classify",
    "compare the MAP, maximum-likelihood, Bayes-optimal and Gibbs classifiers",
    shell=[
        *ON_MODEL,
        words("query", "X", 'such as "Prediction over Hypothesis"'),
        given(),
        Argument("--seed", type=int, metavar="S", help="make the Gibbs classifier repeatable", is_setting=True),
        JSON,
    ],
    repl=Repl("X over H [| EVIDENCE]", details="H is the variable whose states are the hypotheses."),
)
def classify(context: Context, query: str, json: bool = False) -> None:
    """Print what each of the four classifiers predicts."""
    request = front_end.read_request(context.network, query, context.evidence, clauses=["over"])
    if len(request.over) != 1:
        raise QueryError("name the variable of the hypotheses, as in: classify Prediction over Hypothesis")
    found = context.network.classify(request.query, over=request.over[0], seed=context.options.seed)
    if json:
        verdicts = {"map": found.map, "ml": found.ml, "optimal": found.optimal, "gibbs": found.gibbs}
        names = ["state", "hypothesis", "probabilities"]
        _print_json(context, query, {key: _fields(verdict, names) for key, verdict in verdicts.items()})
    else:
        context.report(str(found), request.query)


@command(
    "sensitivity",
    "rank the model's numbers by the derivative of a probability",
    shell=[*ON_MODEL, _QUERY, given(), JSON],
    repl=Repl("[QUERY]", completes="queries"),
)
def sensitivity(context: Context, query: str, json: bool = False) -> None:
    """Print the model's parameters, ranked by the derivative of a probability with respect to each."""
    network = context.network
    query = context.query_or_last(query)
    ranking = network.sensitivity(query, given=context.given_text or context.evidence)
    if json:
        _print_json(context, query, _ranking_fields(ranking, ["parameter", "value", "derivative", "file", "line"]))
    else:
        context.report(str(ranking), query)


def _print_json(context: Context, query: str, fields: dict[str, Any]) -> None:
    print_json({"query": query, "given": context.evidence_texts(), **fields})


def _ranking_fields(ranking: Sequence[object], names: Sequence[str]) -> dict[str, Any]:
    """Return the JSON fields of a ranking: the sentence that heads its text, and all of its items."""
    heading, _, _ = str(ranking).partition("\n")
    return {"summary": heading, "ranking": [_fields(item, names) for item in ranking]}


def _fields(result: object, names: Iterable[str]) -> dict[str, Any]:
    """Return some attributes of a result as JSON fields, so that they have the same names as in Python."""
    fields = {}
    for name in names:
        value = getattr(result, name)
        fields[name] = finite(value) if isinstance(value, int | float) else value
    return fields
