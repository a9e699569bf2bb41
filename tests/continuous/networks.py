"""Conditional linear Gaussian networks as lists of nodes, their text, and their posteriors in exact fractions."""

import json
import math
from fractions import Fraction
from itertools import product

import numpy as np

import bnet

PUBLISHED = ["ecoli70", "magic-niab", "healthcare", "waste", "sangiovese"]


def published(shared, name):
    """Return a published network and its reference cases."""
    contents = json.loads((shared / "continuous" / f"{name}.json").read_text())
    return bnet.loads(text_of(contents["nodes"])), contents["cases"]


def text_of(nodes):
    lines = []
    for node in nodes:
        if "states" in node:
            domain, parents = "{" + ", ".join(map(json.dumps, node["states"])) + "}", node["parents"]
            entries = [str(row["p"]) for row in node["rows"]]
        else:
            domain, parents = "real", node["discrete_parents"] + node["continuous_parents"]
            entries = [_normal_text(row, node["continuous_parents"]) for row in node["rows"]]
        heading = f'P("{node["name"]}"' + (f" | {', '.join(map(json.dumps, parents))})" if parents else ")")
        patterns = [", ".join(map(json.dumps, row["when"])) for row in node["rows"]]
        rows = "; ".join(f"{pattern} -> {entry}" for pattern, entry in zip(patterns, entries, strict=True))
        lines += [
            f'var "{node["name"]}" {domain}',
            f"{heading} {{ {rows} }}" if patterns[0] else f"{heading} = {entries[0]}",
        ]
    return "\n".join(lines)


def _normal_text(row, parents):
    terms = "".join(f' + {slope!r} * "{parent}"' for slope, parent in zip(row["coefficients"], parents, strict=True))
    return f"normal({row['intercept']!r}{terms}, {row['sd']!r})"


def random_nodes(rng, *, discrete=2, continuous=6, certain=0.0, decades=0):
    """Return a network in which a share of the variables is `certain`, and deviations span so many `decades`."""
    nodes = []
    for number in range(discrete):
        parents = [node for node in nodes if rng.random() < 0.5]
        shares = [rng.randint(1, 9) / 10 for _ in _configurations(parents)]
        rows = [
            {"when": when, "p": [p, round(1 - p, 1)]} for when, p in zip(_configurations(parents), shares, strict=True)
        ]
        nodes.append({"name": f"D{number}", "states": ["a", "b"], "parents": _names(parents), "rows": rows})
    for number in range(continuous):
        switches = [node for node in nodes[:discrete] if rng.random() < 0.3]
        parents = [node for node in nodes[discrete:] if rng.random() < 0.4]
        scale = 0.0 if parents and rng.random() < certain else 10.0 ** rng.choice([-decades / 2, 0, decades / 2])
        rows = [
            {
                "when": when,
                "intercept": rng.uniform(-3, 3) * scale,
                "coefficients": [rng.choice([-1, 1]) * rng.uniform(0.3, 2) for _ in parents],
                "sd": rng.uniform(0.5, 2) * scale,
            }
            for when in _configurations(switches)
        ]
        names = {"discrete_parents": _names(switches), "continuous_parents": _names(parents)}
        nodes.append({"name": f"X{number}", **names, "rows": rows})
    return nodes


def _names(nodes):
    return [node["name"] for node in nodes]


def _configurations(nodes):
    return [list(states) for states in product(*(node["states"] for node in nodes))]


def _row(node, states):
    when = [states[parent] for parent in node.get("parents", node.get("discrete_parents"))]
    return next(row for row in node["rows"] if row["when"] == when)


def drawn(nodes, rng):
    """Return one random value of every variable."""
    values = {}
    for node in nodes:
        row = _row(node, values)
        if "states" in node:
            values[node["name"]] = rng.choices(node["states"], row["p"])[0]
        else:
            terms = zip(row["coefficients"], node["continuous_parents"], strict=True)
            values[node["name"]] = rng.gauss(row["intercept"] + sum(b * values[x] for b, x in terms), row["sd"])
    return values


class Oracle:
    """The dense joint normal of each joint state of the discrete variables, conditioned one reading at a time."""

    def __init__(self, nodes, given):
        discrete = [node for node in nodes if "states" in node]
        continuous = [node for node in nodes if "states" not in node]
        self.places = {node["name"]: place for place, node in enumerate(continuous)}
        self.cases, logs, means, covariances = [], [], [], []
        for configuration in _configurations(discrete):
            states = dict(zip(_names(discrete), configuration, strict=True))
            if any(given.get(name, state) != state for name, state in states.items()):
                continue
            log = sum(
                math.log(_row(node, states)["p"][node["states"].index(states[node["name"]])]) for node in discrete
            )
            mean, covariance = self._prior(continuous, states)
            for name, place in self.places.items():
                if name in given:
                    variance, surprise = covariance[place, place], Fraction(given[name]) - mean[place]
                    log -= (math.log(math.tau * variance) + surprise**2 / variance) / 2
                    gain = covariance[place] / variance
                    mean, covariance = mean + gain * surprise, covariance - np.outer(gain, covariance[place])
            self.cases.append(states)
            logs.append(log)
            means.append(mean)
            covariances.append(covariance)
        self.log_density = np.logaddexp.reduce(logs)
        self.weights = np.exp(np.array(logs) - self.log_density)
        self.means, self.covariances = np.array(means, float), np.array(covariances, float)

    def _prior(self, nodes, states):
        mean, covariance = np.full(len(nodes), Fraction(0)), np.full((len(nodes), len(nodes)), Fraction(0))
        for place, node in enumerate(nodes):
            row, slopes = _row(node, states), np.full(len(nodes), Fraction(0))
            for slope, parent in zip(row["coefficients"], node["continuous_parents"], strict=True):
                slopes[self.places[parent]] = Fraction(slope)
            mean[place] = Fraction(row["intercept"]) + slopes @ mean
            covariance[place] = covariance[:, place] = slopes @ covariance
            covariance[place, place] = slopes @ covariance[place] + Fraction(row["sd"]) ** 2
        return mean, covariance

    def probability(self, name, state):
        return sum(weight for weight, states in zip(self.weights, self.cases, strict=True) if states[name] == state)

    def components(self, name):
        """Return the mean and the deviation of a variable in each case."""
        place = self.places[name]
        return self.means[:, place], np.sqrt(self.covariances[:, place, place])

    def moments(self, names):
        places = [self.places[name] for name in names]
        means, covariances = self.means[:, places], self.covariances[:, places][:, :, places]
        mean = means[0] + self.weights @ (means - means[0])
        return mean, np.tensordot(self.weights, covariances, 1) + ((means - mean).T * self.weights) @ (means - mean)
