"""The public interface, which may grow but never change."""

import inspect
from pathlib import Path
from typing import Unpack, get_origin

import bnet
from bnet.cli.parsers import shell_parser
from bnet.sklearn import NaiveBayes

# Users receive objects of the other classes, but never make them.
CONSTRUCTED = (bnet.Builder, bnet.Likelihood)


def parameters(name, function):
    """A line for each parameter, so that a new option is a new line."""
    yield name
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if each.kind is each.KEYWORD_ONLY else position
        if each.kind is each.VAR_KEYWORD and get_origin(each.annotation) is not Unpack:
            yield f"{name} {position} **{each.name}"
        elif each.kind is each.VAR_KEYWORD:
            yield from (f"{name} keyword {key}=None" for key in each.annotation.__args__[0].__annotations__)
        elif each.name != "self":
            yield f"{name} {place} {each.name}" + ("" if each.default is each.empty else f"={each.default!r}")


def members(owner):
    inherited = [name for base in owner.__mro__ if base.__module__.startswith("bnet") for name in vars(base)]
    names = {*inherited, *getattr(owner, "__dataclass_fields__", ())}
    for name in sorted(name for name in names if not name.startswith(("_", "set_"))):
        member, path = getattr(owner, name, None), f"{owner.__name__}.{name}"
        yield from parameters(path, member) if inspect.isroutine(member) else [path]


def options(name, command):
    yield name
    for action in command._actions:
        yield from (f"{name} {option}" for option in action.option_strings if action.dest != "help")
        for word, inner in action.choices.items() if action.nargs == "A..." else ():
            yield from options(f"{name} {word}", inner)


def interface():
    for name in bnet.__all__:
        public = getattr(bnet, name)
        yield from parameters(name, public) if inspect.isfunction(public) or public in CONSTRUCTED else [name]
        yield from members(public) if inspect.isclass(public) else ()
    yield from parameters("sklearn.NaiveBayes", NaiveBayes)
    yield from members(NaiveBayes)
    yield from options("$ bnet", shell_parser())


def test_the_interface_is_the_pinned_one():
    assert list(interface()) == Path(__file__).with_name("signatures.txt").read_text().splitlines()


def test_results_whose_classes_have_no_public_name_keep_their_members():
    net, hmm = bnet.example("burglary"), bnet.example("umbrella").hmm()
    classification = net.classify("Alarm", over="Burglary")
    pinned = {
        "name states about": net.variables["Alarm"],
        "label comment position": net.variables["Alarm"].about,
        "method pruned order work memory feasible": net.plan("P(Alarm)"),
        "finding shift without alone path": net.why("Alarm", given={"JohnCalls": True})[0],
        "variable bits cost value": net.next("Alarm")[0],
        "parameter value derivative file line": net.sensitivity("P(Alarm)")[0],
        "map ml optimal gibbs": classification,
        "state hypothesis probabilities": classification.map,
        "rows gaps hidden unseen converged log_likelihoods": net.fit(net.sample(5), alpha=1).report,
        "target folds rows left_out accuracy baseline log_loss classes confusion": net.cross_validate(
            net.sample(9), "Alarm"
        ),
        "rmse mae baseline_rmse baseline_mae": bnet.loads("var X real; P(X) = ?").cross_validate({"X": range(9)}, "X"),
        "states positions log_probability": hmm.viterbi({"Umbrella": [True]}),
        "expected_utility policy distribution": bnet.example("oil").solve(),
        "mean sd quantile": bnet.example("river").hmm().filter({"Flow": [1120]})["Level"],
        "free joint": net.count_parameters(),
        "factor_sizes": net.plan("P(JohnCalls)", order=["Burglary", "Earthquake", "Alarm"]),
        "update log_likelihood": hmm.track(),
        "classes_ network_": NaiveBayes().fit([[0.0], [1.0]], ["a", "b"]),
    }
    assert [name for names, result in pinned.items() for name in names.split() if not hasattr(result, name)] == []
