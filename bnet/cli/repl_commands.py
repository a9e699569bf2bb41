"""What each entry at the REPL does."""

import inspect
import os
import re
from argparse import ArgumentParser
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, NoReturn

from bnet.analysis import classification, planning
from bnet.analysis.influence import influences
from bnet.analysis.information import suggestions
from bnet.analysis.sensitivity import sensitivities
from bnet.analysis.subjects import Subject
from bnet.api import asking, estimating
from bnet.api.dynamic import HMM
from bnet.cli import console
from bnet.cli.arguments import add_hmm_actions
from bnet.cli.opening import open_model, run_expectations
from bnet.cli.replies import marginals_text, reply_text
from bnet.cli.session import Session
from bnet.data.writing import write_table
from bnet.errors import QueryError, did_you_mean
from bnet.formats.registry import example_names, write_document
from bnet.inference.options import AUTO, Options, Sampling, parse_count
from bnet.language.editing import is_statement
from bnet.language.printer import template_text
from bnet.language.tokens import QUERY_FUNCTIONS, STATEMENT_WORDS
from bnet.model.evidence import Evidence
from bnet.model.queries import Query
from bnet.notation import columns, listing
from bnet.render import text
from bnet.render.diagram import VIEWS, Diagram
from bnet.render.documents import WRITERS
from bnet.render.images import write_image

Command = Callable[[Session, str], None]
COMMANDS: dict[str, Command] = {}

_HMM_ACTIONS = ("filter", "smooth", "predict", "viterbi", "likelihood", "stationary", "unroll", "fit")
_QUERY_EXAMPLES = [
    ["P(A | B = b, not C)", "a probability, or a distribution if A is not Boolean"],
    ["P(A or B | do(C)) / P(A)", "events, interventions and arithmetic"],
    ["table(A, B | C)", "a joint distribution"],
    ["map(A, B | C), mpe(C), ml(A | C)", "the likeliest states"],
    ["independent(A, B | C)", "d-separation"],
    ["var A; P(A) = 0.5", "any statement of a model adds to it, or replaces an earlier one"],
]


def command(function: Command) -> Command:
    """The docstring is the help: the usage, a colon and a summary, and then any details."""
    COMMANDS[function.__name__] = function
    return function


def execute(session: Session, entry: str) -> None:
    entry = entry.strip()
    if not entry or (entry.startswith("#") and "\n" not in entry):
        return
    word, rest = [*entry.split(maxsplit=1), ""][:2]
    if word in _HMM_ACTIONS and not session.defines(word):
        hmm(session, entry)
    elif word == "hmm" and "{" in entry:
        session.add(entry)
    elif action := COMMANDS.get({"exit": "quit", "?": "help"}.get(word, word)):
        action(session, rest)
    elif is_statement(entry):
        session.add(entry)
    elif word.isidentifier() and word not in QUERY_FUNCTIONS and not session.defines(word):
        hint = did_you_mean(word, [*COMMANDS, *STATEMENT_WORDS]) or "; type 'help' for a list"
        raise QueryError(f"there is no command '{word}'{hint}")
    else:
        reply = asking.reply(session.engine, session.document.question(entry, session.standing), session.options)
        session.last_query = entry
        session.report(reply_text(entry, reply, session.options.exact))


@command
def load(session: Session, name: str) -> None:
    """load MODEL: open a file or a bundled model, and forget the evidence"""
    if not name:
        raise QueryError(f"name a file, or a bundled model: {listing(example_names(), 50)}")
    if session.may_discard("load"):
        # Named first, so that a faulty first model can be mended and reloaded.
        session.model_name = session.model_name if session.draft else _path(name)
        document = open_model(_path(name))
        session.model_name, session.standing = _path(name), Evidence()
        session.adopt(document)


@command
def reload(session: Session, _: str) -> None:
    """reload: read the file again, and keep the evidence that still fits"""
    if session.model_name is None:
        raise QueryError("no file has been loaded")
    if session.may_discard("reload"):
        session.adopt(open_model(session.model_name))


@command
def observe(session: Session, evidence: str) -> None:
    """observe [EVIDENCE]: take findings as given from now on, or list them

    For example: observe Alarm, Weather = rainy, not JohnCalls
    A new finding for a variable replaces the old one, and so does one in a query.
    """
    if evidence:
        standing = session.document.given(evidence).overriding(session.standing)
        engine, findings = session.engine.under(standing)
        engine.posterior((), findings, AUTO)  # Refuses impossible evidence.
        session.standing = standing
    console.result(session.given_line() or "nothing is observed")


@command
def forget(session: Session, names: str) -> None:
    """forget [VARIABLES]: drop the evidence about these variables, or all of it"""
    model, standing = session.document.model, Evidence()
    if names:
        chosen = session.document.names(names)
        members = {name for name in session.standing.names if name in chosen or model.declared_name(name) in chosen}
        standing = session.standing.without(members)
        if standing == session.standing:
            raise QueryError(f"nothing is observed about {names}")
    session.standing = standing
    observe(session, "")


@command
def show(session: Session, names: str) -> None:
    """show [VARIABLES]: list the variables, or show the tables of these"""
    model = session.document.model
    if not names:
        session.report(text.overview(model))
    for name in session.document.names(names) if names else []:
        if name in model.timed:
            console.result(template_text(model.timed[name][0]))
        else:
            member = model.members([name])[-1]
            about = model.variable(member).about
            console.result("\n".join(filter(None, [about.label, about.comment, text.family_text(model, member)])))


@command
def marginals(session: Session, names: str) -> None:
    """marginals [VARIABLES]: show the posterior of every variable, or of these"""
    model = session.document.model
    chosen = model.members(session.document.names(names)) if names else model.names
    targets = [name for name in chosen if name in model.discrete]
    if not targets:
        raise QueryError("only discrete variables have marginals")
    marginals = asking.marginals(session.engine, targets, session.standing, session.options)
    session.report(marginals_text(marginals, session.standing, session.options.exact))


@command
def steps(session: Session, request: str) -> None:
    """steps [FORMAT] [QUERY]: show the worked solution of a query, or of the last one

    FORMAT is text, markdown or latex. `exact` gives fractions, and `method` chooses the working.
    """
    format, _, query = request.partition(" ")
    format, query = (format, query) if format in WRITERS else ("text", request)
    session.report(asking.steps(session.engine, *_question(session, query), session.options, format))


@command
def plan(session: Session, query: str) -> None:
    """plan [QUERY]: show the method, order, work and memory of a query, without running it"""
    session.report(str(planning.plan(session.engine, _question(session, query)[1], session.options)))


@command
def why(session: Session, request: str) -> None:
    """why X [| EVIDENCE]: rank the findings by how far each moves a variable or an event"""
    question = session.document.request(request, session.standing).question
    console.result(str(influences(Subject.of(session.engine, question), session.options.without_sampling())))


@command
def next(session: Session, request: str) -> None:
    """next X [among ...] [costs ...]: rank what to observe by what it would tell about X

    For example: next Burglary among JohnCalls, MaryCalls, Alarm costs Alarm: 20, JohnCalls: 2
    With costs, the ranking is by bits for the cost, and a variable that has none costs 1.
    """
    question, _, among, costs = session.document.request(request, session.standing, clauses=["among", "costs"])
    subject = Subject.of(session.engine, question)
    session.report(str(suggestions(subject, among or None, costs, session.options.without_sampling())))


@command
def classify(session: Session, text: str) -> None:
    """classify X over H [| EVIDENCE]: compare the MAP, maximum-likelihood, Bayes-optimal and Gibbs classifiers

    H is the variable whose states are the hypotheses.
    """
    request = session.document.request(text, session.standing, clauses=["over"])
    if len(request.over) != 1:
        raise QueryError("name the variable of the hypotheses, as in: classify Prediction over Hypothesis")
    subject = Subject.of(session.engine, request.question)
    session.report(str(classification.classify(subject, request.over[0], session.options.seed)))


@command
def sensitivity(session: Session, query: str) -> None:
    """sensitivity [QUERY]: rank the model's numbers by the derivative of a probability"""
    console.result(str(sensitivities(Subject.of(session.engine, _question(session, query)[1]))))


@command
def method(session: Session, request: str) -> None:
    """method [NAME] [SETTING VALUE]...: choose how answers are computed, or show the choice

    A sampler stops at the first of `samples`, `precision` and `seconds`, and a `seed` makes it repeatable.
    For example: method gibbs samples 50000 seed 1
    """
    words = request.replace("=", " ").split()
    if words:
        name = session.options.method if words[0] in Sampling.__annotations__ else words.pop(0)
        settings = {key: _setting(key, value) for key, value in zip_longest(words[::2], words[1::2], fillvalue="")}
        session.options = Options(name, session.options.exact, **settings)
    chosen = {key: getattr(session.options, key) for key in ("method", *Sampling.__annotations__)}
    console.result(" ".join(f"{key} {value}" for key, value in chosen.items() if value is not None))


def _setting(key: str, value: str) -> Any:
    if key not in Sampling.__annotations__:
        raise QueryError(f"there is no setting '{key}'; they are {listing(Sampling.__annotations__)}")
    try:
        return parse_count(value) if key in ("samples", "seed") else float(value)
    except ValueError:
        raise QueryError(f"'{key}' takes a number") from None


@command
def sample(session: Session, request: str) -> None:
    """sample [N] [FILE]: draw cases, and show them or write them to .csv, .tsv or .parquet"""
    from bnet.inference.sampling.generation import generate

    number, _, name = request.partition(" ")
    if not session.document.model.variables:
        hmm(session, f"sample -n {number or 10}" + f" -o {name}" * bool(name))
        return
    arguments = session.engine, session.standing, parse_count(number or "10"), session.options.seed
    if name:
        write_table(Path(_path(name.strip())), generate(*arguments))
        console.message(f"wrote {_path(name.strip())}")
    else:
        session.report(str(asking.sample(*arguments)))


@command
def plot(session: Session, request: str) -> None:
    """plot FILE [QUERY]: plot how a sampler's estimate converges, as .svg, .png or .pdf"""
    match = re.fullmatch(r"""("[^"]*"|\S+)\s*(.*)""", request, re.DOTALL)
    if not match:
        raise QueryError("name a file, as in: plot run.svg P(A | B)")
    query, question = _question(session, match[2])
    reply = estimating.plot_convergence(session.engine, query, question, session.options, Path(_path(match[1])))
    session.report(reply_text(query, reply, exact=False))


@command
def hmm(session: Session, request: str) -> None:
    """hmm ACTION [SEQUENCE] [OPTIONS]: filter, smooth, predict, viterbi, likelihood, stationary, fit and more

    For example: hmm viterbi Umbrella = [true, ?, false] --best 3
    A sequence is typed, or is a table file. `hmm ACTION --help` lists the options, which are those of the shell.
    The word hmm can be left out, except before sample and draw.
    """
    from bnet.cli.hmm_commands import act

    parser = _ReplParser(prog="hmm", allow_abbrev=False)
    add_hmm_actions(parser, in_shell=False)
    # A sequence keeps its quotes, spaces and minus signs, so it is passed as one word.
    head, *options = re.split(r"\s+(?=--?[a-z]+(?:[\s=]|$))", request)
    words = [*head.split(maxsplit=1), *(word for option in options for word in option.split(maxsplit=1))]
    with suppress(SystemExit):
        arguments = parser.parse_args([_path(word) if not re.search(r"[=\[]", word) else word for word in words])
        model = HMM(session.document, arguments.name, session.memory_limit)
        if (fitted := act(model, arguments)) is not model:
            session.adopt(fitted._document, is_edit=not arguments.output)


class _ReplParser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise QueryError(message)


@command
def exact(session: Session, setting: str) -> None:
    """exact [on|off]: answer in fractions, or stop doing so"""
    if setting.lower() not in ("", "on", "off"):
        raise QueryError("write 'exact on' or 'exact off'")
    session.options = replace(session.options, exact=setting.lower() == "on" if setting else not session.options.exact)
    console.result(f"exact {'on' if session.options.exact else 'off'}")


@command
def check(session: Session, _: str) -> None:
    """check: run the model's expect lines"""
    if not run_expectations(session.model_name or "model", session.document, session.engine):
        raise QueryError("not every expectation is met")


@command
def draw(session: Session, request: str) -> None:
    """draw FILE [VIEW] [around VARIABLES]: write a .svg, .png, .pdf or .dot diagram

    VIEW is structure, tables or posteriors. With evidence, the default is posteriors.
    """
    views = "|".join(VIEWS)
    match = re.fullmatch(rf"(.+?)(?:\s+({views}))?(?:\s+around\s+(.+))?", request)
    if not match:
        raise QueryError("name a file, as in: draw model.svg")
    if not session.document.model.variables:
        hmm(session, f"draw -o {request}")
        return
    around = session.document.names(match[3]) if match[3] else []
    write_image(Path(_path(match[1])), Diagram(session.engine, session.standing, match[2], around).dot())
    console.message(f"wrote {_path(match[1])}")


@command
def save(session: Session, name: str) -> None:
    """save FILE: write the model, with the statements typed here, as .bn or in another format"""
    if not name:
        raise QueryError("name a file, as in: save model.bn")
    write_document(Path(_path(name)), session.document)
    session.has_edits = False
    console.message(f"wrote {_path(name)}")


@command
def help(session: Session, name: str) -> None:
    """help [COMMAND]: list the commands, or explain one"""
    if name and name not in COMMANDS:
        raise QueryError(f"there is no command '{name}'{did_you_mean(name, COMMANDS)}")
    if name:
        console.result(inspect.getdoc(COMMANDS[name]) or "")
        return
    lines = columns([*_QUERY_EXAMPLES, *(usage(action) for action in COMMANDS.values())], gap="   ")
    queries, commands = lines[: len(_QUERY_EXAMPLES)], lines[len(_QUERY_EXAMPLES) :]
    console.result("\n  ".join(["Queries and statements", *queries]) + "\n  ".join(["\nCommands", *commands]))


@command
def quit(session: Session, _: str) -> None:
    """quit: leave, as Ctrl-D does"""
    session.is_over = session.may_discard("quit")


def _question(session: Session, query: str) -> tuple[str, Query]:
    """The query, or without one the last that was asked."""
    query = query or session.last_query
    if not query:
        raise QueryError("name a query, such as P(A | B)")
    return query, session.document.question(query, session.standing)


def usage(action: Command) -> list[str]:
    return (action.__doc__ or "").partition("\n")[0].split(": ", 1)


def _path(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "\"'"
    return os.path.expanduser(text[1:-1] if is_quoted else text)
