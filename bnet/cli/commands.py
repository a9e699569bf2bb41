"""What each command does. Each returns whether all went well."""

from argparse import Namespace
from collections.abc import Callable, Iterable
from pathlib import Path

from bnet.api import asking, estimating
from bnet.api.dynamic import HMM
from bnet.cli import console
from bnet.cli.opening import model_path, open_model, output_table, run_expectations
from bnet.cli.replies import reply_json, reply_text
from bnet.errors import BnetError, ModelError, QueryError
from bnet.files import read_source, write_text
from bnet.formats import registry
from bnet.inference.engine import Engine
from bnet.inference.options import Options, Sampling
from bnet.language.document import Document
from bnet.language.formatter import formatted
from bnet.model.evidence import Evidence
from bnet.render.diagram import Diagram
from bnet.render.images import write_image


def check(arguments: Namespace) -> bool:
    def check_one(name: str) -> bool:
        document = open_model(name)
        return run_expectations(name, document, Engine(document.model, arguments.memory_limit))

    return _for_each(arguments.models, check_one)


def query(arguments: Namespace) -> bool:
    sampling = {name: getattr(arguments, name) for name in Sampling.__annotations__}
    options = Options(arguments.method, arguments.exact, **sampling)
    if arguments.plot and (arguments.queries[1:] or arguments.steps):
        raise QueryError("--plot takes one query, and no --steps")
    document = open_model(arguments.model)
    engine = Engine(document.model, arguments.memory_limit)

    def answer_one(text: str) -> bool:
        question = document.question(text)
        if arguments.steps:
            gap = "\n" if arguments.queries[1:] else ""
            console.result(asking.steps(engine, text, question, options, arguments.format) + gap)
            return True
        reply = (
            estimating.plot_convergence(engine, text, question, options, Path(arguments.plot))
            if arguments.plot
            else asking.reply(engine, question, options)
        )
        console.result((reply_json if arguments.json else reply_text)(text, reply, options.exact))
        return True

    return _for_each(arguments.queries, answer_one)


def draw(arguments: Namespace) -> bool:
    document = open_model(arguments.model)
    if not document.model.variables:
        view = "slices" if arguments.show == "structure" else arguments.show
        HMM(document, None, arguments.memory_limit).draw(
            arguments.output, given=", ".join(arguments.given) or None, show=view
        )
        return True
    given = _given(document, arguments)
    around = [name for text in arguments.around for name in document.names(text)]
    diagram = Diagram(Engine(document.model, arguments.memory_limit), given, arguments.show, around, arguments.radius)
    write_image(Path(arguments.output), diagram.dot())
    return True


def sample(arguments: Namespace) -> bool:
    from bnet.inference.sampling.generation import generate

    document = open_model(arguments.model)
    if not (document.model.variables or arguments.given):
        from bnet.inference.temporal.long_run import random_sequence

        chain = HMM(document, None, arguments.memory_limit)._chain
        output_table(arguments.output, random_sequence(chain, arguments.count, arguments.seed))
        return True
    engine = Engine(document.model, arguments.memory_limit)
    output_table(arguments.output, generate(engine, _given(document, arguments), arguments.count, arguments.seed))
    return True


def convert(arguments: Namespace) -> bool:
    registry.write_document(Path(arguments.output), open_model(arguments.model))
    return True


def fmt(arguments: Namespace) -> bool:
    def format_one(name: str) -> bool:
        path = model_path(name)
        if registry.format_of(path) != "bn":
            raise ModelError(f"only .bn files can be formatted, and {path} is not one")
        source = read_source(path)
        text = formatted(source)
        if text != source.text:
            if not arguments.check:
                write_text(path, text)
            console.message(f"{'would reformat' if arguments.check else 'reformatted'} {path}")
        return text == source.text or not arguments.check

    return _for_each(arguments.models, format_one)


def _given(document: Document, arguments: Namespace) -> Evidence:
    return document.given(", ".join(arguments.given)) if any(arguments.given) else Evidence()


def _for_each(items: Iterable[str], action: Callable[[str], bool]) -> bool:
    """A fault in one item does not stop the others."""
    succeeded = True
    for item in items:
        try:
            succeeded &= action(item)
        except BnetError as error:
            console.error(error)
            succeeded = False
    return succeeded
