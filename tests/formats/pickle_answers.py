"""Ask an unpickled object for its answers, through the public API alone, as values that JSON can hold.

A pickle's name is `KIND-SUBJECT`, or `KIND-SUBJECT-VARIANT`. The kind picks the function that asks, and the subject
picks further queries and training data. The frozen answers came from these queries, so they have to stay as they are.
"""

import re
import tempfile
import warnings
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import bnet

QUERIES = {
    "burglary": ["P(Burglary | JohnCalls, MaryCalls)", "P(Alarm | do(Earthquake))", "independent(Burglary, Alarm)"],
    "umbrella": ["P(Rain[2] | Umbrella = [true, true, false])"],
    "casino": ["P(Die[1] | Roll = [6, 6, 1])"],
    "bigram": ["P(Symbol = [the, old, dog, sleeps])"],
    "version1": [
        "P(Flu) / error + tosses",
        "P(Fever | Temperature = 39.5)",
        "P(Spam | Has = [true, ?])",
        'P(Spam | Has["see you"] = likelihood(true: 2, false: 1))',
        "P(Tired | do(Sick))",
        "P(A | do(B = 0))",
        "P(Left.Fail and Right.Fail | not Cold)",
    ],
    "version1_learning_and_time": [
        "P(Kind | Age = 70, Clicks = 0)",
        "P(Kind | Age = 70, Place = [5, 1])",
        "P(X[2])",
        "P(Bar.Symbol = [tick, tock])",
    ],
    "version1_numbers": ["E(Mean | Least > 1)", "E(Root)", "P(Either | Fails)", "survival"],
    "curve": ["P(Cured | Dose = 30)"],
    "plant": [
        "P(Left.Wear) / wear + spare",
        "P(Debris | NoFlow, Noise = [1, 2], Heat = 61.5)",
        "P(Debris | Age = 12, Clicks = 3)",
        "P(Debris | Has[rust], not Has[sand])",
        "P(Damage, Grip | Left.Fail)",
    ],
    "plain": ["P(Sky | Wet, Drops = 2)", "P(Sky | Has[coat])"],
    "mixed": ["P(Kind | Size = 1.5, Clicks = 2, Place = [0.5, 1])"],
}

LAWN = {
    "Season": ["dry", "dry", "dry", "wet", "wet", "wet", "wet"],
    "Rain": [False, False, True, True, True, False, True],
    "Wet": [False, True, True, True, False, False, True],
}
MIXED = {
    "Kind": ["a", "a", "a", "b", "b", "b"],
    "Size": [1.0, 1.5, 2.5, 3.0, 4.5, 5.0],
    "Clicks": [0, 1, 3, 2, 5, 4],
    "Place": np.array([[0.0, 1.0], [0.5, 2.0], [1.0, 0.5], [2.0, 2.5], [3.5, 1.0], [2.5, 4.0]]),
}
# Complete data, so that fitting counts and never starts from random numbers.
TRAINING = {
    "curve": {"Dose": [0, 0, 0, 10, 10, 20, 20, 20], "Cured": [0, 0, 1, 0, 1, 0, 1, 1]},
    "lawn": LAWN,
    "built": LAWN,
    "mixed": MIXED,
    "tied": {
        "Dirt": [True, True, False, False, False],
        "Left.Fail": [True, True, False, False, True],
        "Right.Fail": [True, False, False, False, False],
    },
}

SEQUENCES = {
    "umbrella": {"Umbrella": [True, True, None, False, True]},
    "casino": {"Roll": ["6", "6", "6", None, "1", "6", "6"]},
    "bigram": {"Symbol": ["the", "old", None, "sleeps"]},
    "second": {"X": [True, None, True, False]},
    "mama": {"Symbol": ["m", "a", "o", "m", "a"]},
    "factorial": {"Level": [0.2, 1.9, 3.4, 2.2, 0.7], "Clicks": [0, 2, 5, 1, 1]},
    "vector": {"Symbol": np.array([[0.1, 0.3], [0.4, -0.2], [2.2, 1.1], [3.1, 0.6], [1.7, 1.9]])},
    "arrays": {"Symbol": np.array([0, 2, 1, -1, 2, 0])},
    "normal": {"Symbol": np.array([0.1, 0.7, 2.9, 3.6, -0.4, 2.2])},
}

READINGS = {
    "Y": [0.5, 2.0, 3.5, 1.0, -0.5, 2.5],
    "On": [True, False, True, True, False, True],
    "V": np.array([[0.1, 0.4], [2.0, 3.0], [3.5, 2.5], [1.0, 1.5], [-0.5, 0.2], [4.0, 3.9]]),
}
# For networks with continuous parents. They are scored and, if the network has a `?`, fitted first.
CASES = {
    "market": {
        "Subsidy": [True, False],
        "Harvest": [4.5, 1.5],
        "Cost": [6.5, 9.0],
        "Buys": [True, False],
        "Grade": ["a", "c"],
        "Noise": [40.0, 3.0],
        "Place": np.array([[6.0, 9.5], [8.0, 2.0]]),
        "Square[1]": [44.0, 80.5],
        "Total": [20.0, 25.0],
        "Profit": [13.0, 7.5],
        "Alarms": [1, 2],
    },
    "families": {"Load": [1.5], "Gap": [0.3], "Wear": [2.0], "Life": [4.0], "Share": [0.2], "Size": [1.1]},
    "regressions": {
        "X": [1.0, 2.0, 2.5, 3.0, 4.0, 5.5],
        "Whole": [2.5, 3.0, 6.0, 5.5, 9.0, 10.5],
        "Slope": [0.5, -1.0, -2.5, -1.5, -4.0, -4.5],
        "Curve": [0.2, 1.5, 1.7, 2.5, 2.6, 3.5],
        "Sold": [False, True, False, False, True, True],
        "Liked": [True, True, False, True, False, False],
    },
}

FRUIT = pd.DataFrame(
    {
        "colour": ["green", "red", None, "yellow", "yellow", "green", "orange", "red"],
        "grams": [180.5, 165.0, 171.0, 120.0, 104.5, 131.0, 99.0, np.nan],
        "seeds": [5, 7, 6, 2, 0, 3, 1, 8],
        "shiny": [True, True, False, False, True, False, False, True],
    }
)
COUNTS = np.array([[(row * 5 + column * column + row * column) % 4 for column in range(12)] for row in range(8)])
FEATURES = {"fruit": FRUIT, "sparse": sparse.csr_array(COUNTS), "dense": COUNTS[:, :3] + 0.25 * COUNTS[:, 3:6]}
CLASSES = np.array(["apple", "apple", "apple", "lemon", "lemon", "lemon", "lemon", "apple"])

LONG_DECIMAL = re.compile(r"\d+\.\d{10,}")

# The documented members of each kind of result.
SAMPLING = ["stderr", "samples", "ess", "rhat", "trusted"]
MEMBERS = {
    "distribution": ["variables", "array", *SAMPLING],
    "assignment": ["states", "probability", "log_probability", *SAMPLING],
    "estimate": ["real", *SAMPLING],
    "independence": ["path"],
    "likelihood": ["weights"],
    "plan": ["method", "pruned", "order", "work", "memory", "feasible"],
    "influence": ["finding", "shift", "without", "alone", "path"],
    "suggestion": ["variable", "bits", "cost"],
    "sensitivity": ["parameter", "value", "derivative", "file", "line"],
    "verdict": ["state", "probabilities", "hypothesis"],
    "report": ["rows", "gaps", "hidden", "unseen", "converged", "log_likelihoods"],
    "path": ["states", "positions", "log_probability"],
    "about": ["label", "comment", "position"],
}


def answers(name, unpickled):
    """Return the answers of the object from the pickle of this name. Asking may change the object."""
    kind, subject, *_ = name.split("-")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bnet.BnetWarning)  # The data are small, so some cases never occur.
        return as_json(ASKERS[kind](unpickled, subject))


def as_json(value):
    """Return the value in JSON's types, with a fraction as text."""
    if isinstance(value, np.ndarray | np.generic):
        return as_json(value.tolist())
    if isinstance(value, Fraction):
        return f"{value.numerator}/{value.denominator}"
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, bnet.Independence):
        return repr(value)
    return value


def members(result, kind):
    return {member: getattr(result, member) for member in MEMBERS[kind]}


def answer_or_refusal(function, *arguments, **options):
    """Return the function's result, or its error: a model with `?` tables, say, has to go on refusing queries."""
    try:
        return function(*arguments, **options)
    except bnet.TooLarge as error:
        # The limit comes from the pickle, but the memory needed depends on the algorithm.
        return {"refused": "TooLarge", "message": re.search(r"the limit of [\d.]+ \w+", str(error))[0]}
    except bnet.BnetError as error:
        return {"refused": type(error).__name__, "message": str(error)}


def saved_text(model):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.bn"
        model.save(path)
        return path.read_text(encoding="utf-8")


def ask_variable(variable, subject=None):
    return [variable.name, variable.states, *members(variable.about, "about").values()]


def ask_report(report):
    return None if report is None else {"repr": repr(report), **members(report, "report")}


def ask_sensitivity(network, query):
    """Return the first few entries of CPTs by name, since rounding may reorder equal derivatives."""
    entries = [item for item in network.sensitivity(query) if item.parameter.startswith("P(")]
    items = sorted(entries, key=lambda item: item.parameter)
    return [list(members(item, "sensitivity").values()) for item in items[:4]]


def ask_network(network, subject):
    found = {
        "repr": repr(network),
        "name": network.name,
        "variables": [ask_variable(variable) for variable in network.variables.values()],
        "edges": sorted(network.graph.edges),
        "text": saved_text(network),
        "report": ask_report(network.report),
        "marginals": answer_or_refusal(network.marginals),
    }
    for query in QUERIES.get(subject, []):
        found[query] = [answer_or_refusal(network.ask, query, exact=exact) for exact in (False, True)]
    discrete = [name for name in found["marginals"] if name not in ("refused", "message")]
    if discrete:
        last = discrete[-1]
        name, bracket, label = last.partition("[")
        reference = f'"{name}"{bracket}{label}'
        state = next(iter(found["marginals"][last]))
        found["exact"] = answer_or_refusal(network.ask, f"P({reference})", exact=True)
        found["sensitivity"] = answer_or_refusal(ask_sensitivity, network, f'P({reference} = "{state}")')
        found["posterior"] = answer_or_refusal(network.query, discrete[0], given={last: state})
    if subject in TRAINING:
        for update in False, True:
            found[f"fit, update={update}"] = answer_or_refusal(ask_fit, network, TRAINING[subject], update)
    return found


def ask_fit(network, table, update):
    fitted = network.fit(table, alpha=1, update=update)
    # The last digits of a learned number depend on the order of summation, so those are compared as floats.
    text = saved_text(fitted)
    return {
        "report": ask_report(fitted.report),
        "text": LONG_DECIMAL.sub("...", text),
        "numbers": [float(number) for number in LONG_DECIMAL.findall(text)],
        "scores": fitted.log_likelihood(table),
    }


def ask_builder(builder, subject):
    builder.add("Slippery", {True: 0.7, ...: Fraction(1, 30)}, parents=["Wet"])
    return ask_network(builder.build(), "builder")


def ask_hmm(hmm, subject):
    sequence = SEQUENCES[subject]
    found = {
        "repr": repr(hmm),
        "name": hmm.name,
        "variables": [ask_variable(variable) for variable in hmm.variables.values()],
        "text": saved_text(hmm),
        "report": ask_report(hmm.report),
        "log_likelihood": answer_or_refusal(hmm.log_likelihood, sequence),
        "smooth": answer_or_refusal(hmm.smooth, sequence),
    }
    if "refused" not in list(found["smooth"]):
        fitted = hmm.fit([sequence], alpha=1, restarts=1, iterations=2)
        found["filter"] = hmm.filter(sequence)
        found["viterbi"] = members(hmm.viterbi(sequence), "path")
        found["unrolled"] = hmm.unroll(2).marginals()
        found["fit"] = [ask_report(fitted.report), fitted.log_likelihood(sequence)]
    if subject in ("arrays", "normal"):
        found["arrays"] = {
            name: array.toarray() if sparse.issparse(array) else array for name, array in hmm.to_arrays().items()
        }
    return found


def ask_tracker(tracker, subject):
    found = [tracker.log_likelihood]
    for step in range(2):
        found.append(tracker.update({name: values[step] for name, values in SEQUENCES[subject].items()}))
        found.append(tracker.log_likelihood)
    return found


def ask_classifier(classifier, subject):
    features = FEATURES[subject]
    found = {"options": classifier.get_params()}
    if hasattr(classifier, "network_"):
        found["classes"] = classifier.classes_
        found["probabilities"] = classifier.predict_proba(features)
        found["predictions"] = classifier.predict(features)
        found["text"] = saved_text(classifier.network_)
    classifier.partial_fit(features, CLASSES)
    found["after partial_fit"] = classifier.predict_proba(features)
    return found


def ask_result(result, subject):
    return {"repr": repr(result), **members(result, subject)}


def ask_distribution(distribution, subject):
    by_key = [[key, distribution[key]] for key in distribution]
    return {"items": by_key, "dict": distribution.to_dict(), **ask_result(distribution, "distribution")}


def ask_ranking(ranking, subject):
    return {"repr": repr(ranking), "items": [members(item, subject) for item in ranking]}


def ask_classification(classification, subject):
    verdicts = {name: members(getattr(classification, name), "verdict") for name in ("map", "ml", "optimal", "gibbs")}
    return {"repr": repr(classification), **verdicts}


def ask_table(table, subject):
    columns = {name: table[name] for name in table}
    return {"repr": repr(table), "rows": len(table), "columns": columns, "frame": table.to_pandas().to_dict("list")}


def ask_error(error, subject):
    classes = [getattr(bnet, name) for name in ("BnetError", "BnetWarning", "DataError", "ImpossibleEvidence")]
    classes += [bnet.ModelError, bnet.QueryError, bnet.TooLarge, KeyError, ValueError]
    return {"message": str(error), "is": [each.__name__ for each in classes if isinstance(error, each)]}


def ask_hybrid(network, subject):
    found = {"text": saved_text(network), "edges": sorted(network.graph.edges), "report": None}
    found["variables"] = [ask_variable(variable) for variable in network.variables.values()]
    if network.report:
        found["report"] = members(network.report, "report")
    if "?" in found["text"]:
        network = network.fit(CASES[subject])
    return found | {"scores": network.log_likelihood(CASES[subject])}


def ask_density(density, subject):
    found = {member: getattr(density, member) for member in ("variables", "mean", "sd", "covariance", "samples", "ess")}
    if np.ndim(density.mean) == 0:
        found |= {"cdf": density.cdf([5, 7]), "quantile": density.quantile([0.1, 0.9])}
    return found


def ask_posteriors(posteriors, subject=None):
    """Return the posteriors of an HMM's variables, of which the continuous ones have a mean and a deviation."""
    return {name: [each.mean, each.sd] if hasattr(each, "sd") else each for name, each in posteriors.items()}


def ask_series(hmm, subject):
    readings = {name: values for name, values in READINGS.items() if name in hmm.variables}
    found = {"text": saved_text(hmm), "log_likelihood": hmm.log_likelihood(readings)}
    return found | {"smooth": ask_posteriors(hmm.smooth(readings))}


def ask_filter(tracker, subject):
    before = tracker.log_likelihood
    step = {"Y": 1.5, "On": True} if subject == "inputs" else {"Y": 1.5}
    return [before, ask_posteriors(tracker.update(step)), tracker.log_likelihood]


ASKERS = {
    "network": ask_network,
    "builder": ask_builder,
    "hmm": ask_hmm,
    "tracker": ask_tracker,
    "classifier": ask_classifier,
    "result": ask_result,
    "distribution": ask_distribution,
    "ranking": ask_ranking,
    "item": members,
    "classification": ask_classification,
    "table": ask_table,
    "variable": ask_variable,
    "index": lambda index, subject: [index.size, index.names],
    "variables": lambda variables, subject: {name: ask_variable(each) for name, each in variables.items()},
    "mapping": lambda mapping, subject: mapping,
    "evidence": lambda given, subject: bnet.example(subject).marginals(given=given),
    "error": ask_error,
    "hybrid": ask_hybrid,
    "density": ask_density,
    "series": ask_series,
    "filter": ask_filter,
    "steps": lambda steps, subject: [steps.mean, steps.sd, steps.quantile(0.9)],
}
