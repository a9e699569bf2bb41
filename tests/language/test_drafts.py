"""A model that is typed a statement at a time is the model of its whole text."""

import random
from dataclasses import fields

import pytest

from bnet.diagnostics import Source
from bnet.errors import ModelError
from bnet.language import drafts
from bnet.language.compiler import compile_source
from bnet.language.drafts import Draft
from bnet.language.printer import model_text
from bnet.language.saving import unformatted_text

# In each, $ stands for a single variable and @ for a plate.
STATEMENTS = [
    *["var $", "var $; P($) = 0.5", "P($) = 0.25", "P($ | $) { true -> 0.9; false -> 0.2 }"] * 3,
    "var $, $",
    "var $ {low, high}",
    "var $ real",
    "P($) = p",
    "P($) = 1.5",
    "P($) = ?  # a comment",
    "P($) = normal(0, 1)",
    "P($ | $) { true -> 0.9 }",
    "P($ | $) { * -> 0.5; true -> 0.1 }",
    "P($ | $, $) = noisy_or($: 0.5, $: 0.5)",
    "P($, $) { *, * -> 1/4 }",
    "let $ = $ or not $",
    "let $ = @[1] and $",
    "const p = 1/3",
    "const p = q / 2; const q = 0.1",
    "index I {first, second, third}",
    "var @[3]",
    "var @[3]; P(@[0]) = 0.1",
    "var @[I]",
    'var "X[1]"',
    "P(@[i]) = 0.5",
    "P(@[j]) = 0.5",
    "P(@[0]) = 0.5",
    "P(@[1] | @[0]) { * -> 0.5 }",
    "P(@[0] | @[2]) { * -> 0.5 }",
    "P(@[i] | @[i-1]) { * -> 0.5 }",
    "P(@[i] | $) { * -> 0.5 }",
    "P($ | @) = noisy_or(@: 0.5)",
    "let @[i] = @[i] or $",
    "component Part(input) { var Out; P(Out | input) { * -> 0.5 } }",
    "component Part(input) { let Out = input and A }",
    "use U = Part($)",
    "use V = Part(U.Out)",
    "P($ | V.Out) { * -> 0.5 }",
    "P(U.Out) = 0.5",
    'about $ {label: "one"}',
    'about $ {comment: "two"}',
    "network Typed",
    'about {comment: "all"}',
    "P($) = 0.5\n# $ was never observed in the data that this model was fitted to.",
    "# The data did not determine the direction of the edge between $ and $.",
    "P($ | $) { * -> 0.5 }  # Bootstrap samples that have an edge between $ and $: 50%.",
    "expect P($) > 0",
]
TEXTBOOK_STATEMENTS = [
    *["P($ | $) = 0.9", "P($ | ~$) = 0.2", "P(¬$) = 0.4", "P(low) = 0.3", "P($ | high) = 1; P($ | low) = 0"] * 2,
    "P(B | A) = 0.9; P(B | ~A) = 0.2",
    "graph $ -> $",
    "var low",
    "let $ = high",
    "expect P(low) > 0",
]
RARE_STATEMENTS = [
    "hmm H { var $; P(A[t]) = 0.5 }",
    "hmm Inner { start -> a; a -> end }",
    "hmm Outer { start -> x; x -> end; use x = Inner }",
    "expect P(H.A[0]) > 0",
    "expect mpe(A) = [true]",
]
FITTED = "var L; P(L) = 0.5\n\n# L was never observed in the data that this model was fitted to.\n"


def random_statement(rng, statements):
    choices = {"$": "ABCD", "@": "XY"}
    return "".join(rng.choice(choices.get(character, character)) for character in rng.choice(statements))


def outcome(draft, statement):
    try:
        return draft.add(statement), draft.size, draft.unfinished
    except ModelError as error:
        return error


def described(document):
    model = document.model
    families = {name: (family.parents, family.lags, family.span.text) for name, family in model.families.items()}
    expectations = [(each.span.text, each.query) for each in document.expectations]
    # Every field is compared as it is, unless it is listed here.
    return {field.name: getattr(each, field.name) for each in (document, model) for field in fields(each)} | {
        "model": None if document.unfinished else model_text(model),
        "variables": list(model.variables.items()),
        "families": list(families.items()),
        "graph": list(model.graph.edges(data=True)),
        "templates": list(model.templates),
        "expectations": expectations,
        "pieces": unformatted_text(document),
        # A draft gives each warning once, when its statement is added.
        "warnings": None,
        "lone_states": [(span.text, name) for span, name in document.lone_states.items()],
    }


@pytest.mark.parametrize("seed", range(8))
def test_merging_agrees_with_compiling_the_whole_text(seed, monkeypatch):
    rng = random.Random(seed)
    statements = STATEMENTS + RARE_STATEMENTS if seed % 2 else STATEMENTS
    if seed >= 4:
        statements = statements + TEXTBOOK_STATEMENTS
    start = compile_source(Source("model", FITTED)) if seed % 4 >= 2 else None
    merged, compiled = Draft(start), Draft(start)
    monkeypatch.setattr(compiled, "_merge", lambda *_: None)
    for statement in ["var A", *(random_statement(rng, statements) for _ in range(60))]:
        ours, expected = outcome(merged, statement), outcome(compiled, statement)
        if isinstance(expected, ModelError):
            assert isinstance(ours, ModelError), statement
            # A statement with several faults may have only some of them reported.
            assert str(ours).splitlines()[0] in str(expected) or "already" in str(expected), statement
            continue
        assert ours == expected, statement
        from_text = compile_source(Source("model", unformatted_text(merged.document)), is_draft=True)
        assert described(merged.document) == described(from_text) == described(compiled.document), statement


@pytest.mark.parametrize(
    ("first", "each"),
    [
        ("var V0; P(V0) = 0.5", "var V{i}; P(V{i}) = 0.5"),
        ("var V0", "let V{i} = V{before} or V0"),
        ("var " + ", ".join(f"V{i}" for i in range(20)), "P(V{i} | V{before}) {{ * -> 0.5 }}"),
        ("; ".join(f"var V{i}; P(V{i}) = 0.5" for i in range(20)), "var V{i}; P(V{i}) = 0.25"),
        ("; ".join(f"var V{i}; P(V{i}) = 0.5" for i in range(20)), "P(V{i}) = 1.5"),
        ("var X[20]", "P(X[{i}] | X[{before}]) {{ * -> 0.5 }}"),
        ("var S0.Out; component Stage(x) { let Out = not x }", "use S{i} = Stage(S{before}.Out)"),
        ("hmm Part { start -> a; a -> end }", "hmm W{i} {{ start -> x; x -> end; use x = Part }}"),
    ],
    ids=["roots", "gates", "tables", "replacements", "mistakes", "members", "instances", "templates"],
)
def test_a_statement_is_compiled_without_those_before_it(first, each, monkeypatch):
    draft, lengths, analyse = Draft(None), [], drafts.analyse
    draft.add(first)

    def measuring(source, **options):
        lengths.append(len(source.text))
        return analyse(source, **options)

    monkeypatch.setattr(drafts, "analyse", measuring)
    for i in range(1, 20):
        outcome(draft, each.format(i=i, before=i - 1))
    assert len(lengths) == 19
    assert max(lengths) < 120
