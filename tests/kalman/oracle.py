"""Random linear Gaussian templates, and their dense joint Gaussian in exact fractions."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np


class Row(NamedTuple):
    """A normal whose mean is `intercept` plus a coefficient times each (variable, lag)."""

    intercept: Fraction
    coefficients: dict
    deviation: Fraction

    def text(self, step):
        """Return the statement's right side. `step` is a number, or None for the general one."""
        terms = [f"({coefficient}) * {member(*parent, step)}" for parent, coefficient in self.coefficients.items()]
        return f"normal({' + '.join([f'({self.intercept})', *terms])}, {self.deviation})"


def member(name, lag, step):
    if step is None:
        return f"{name}[t-{lag}]" if lag else f"{name}[t]"
    return f"{name}[{step - lag}]"


class Linear(NamedTuple):
    """For each variable, parents first, the rows of its early steps and then its general row."""

    rows: dict

    def text(self):
        lines = [f"var {', '.join(sorted(self.rows))} real"]
        for name, rows in self.rows.items():
            for step, row in zip([*range(len(rows) - 1), None], rows, strict=True):
                parents = ", ".join(member(*parent, step) for parent in row.coefficients)
                lines.append(f"P({member(name, 0, step)}{' | ' if parents else ''}{parents}) = {row.text(step)}")
        return "hmm T {\n" + "\n".join(lines) + "\n}"

    def joint(self, steps):
        """Return each (variable, step), with their means and covariances."""
        keys = [(name, step) for step in range(steps) for name in self.rows]
        means, loadings = np.full(len(keys), Fraction(0)), np.full((len(keys), len(keys)), Fraction(0))
        for position, (name, step) in enumerate(keys):
            row = self.rows[name][min(step, len(self.rows[name]) - 1)]
            means[position], loadings[position, position] = row.intercept, row.deviation
            for (parent, lag), coefficient in row.coefficients.items():
                means[position] += coefficient * means[keys.index((parent, step - lag))]
                loadings[position] += coefficient * loadings[keys.index((parent, step - lag))]
        return keys, means, loadings @ loadings.T

    def posteriors(self, sequence, steps):
        """Return the mean and deviation of each (variable, step), filtered and smoothed, and the log-likelihood."""
        keys, means, covariances = self.joint(steps)
        filtered, log_likelihood = {}, 0.0

        def marginals(chosen):
            return {keys[at]: (float(means[at]), math.sqrt(covariances[at, at])) for at in chosen}

        for at, (name, step) in enumerate(keys):
            values = sequence.get(name, ())
            if step < len(values) and values[step] is not None and (variance := covariances[at, at]):
                error, gains = Fraction(values[step]) - means[at], covariances[at] / variance
                log_likelihood -= (float(error**2 / variance) + math.log(math.tau * variance)) / 2
                means, covariances = means + gains * error, covariances - np.outer(gains, covariances[at])
            if (at + 1) % len(self.rows) == 0:
                filtered |= marginals(range(at + 1 - len(self.rows), at + 1))
        return filtered, marginals(range(len(keys))), log_likelihood

    def draw(self, steps, rng):
        """Return possible values of every variable, as fractions."""
        values = {name: [] for name in self.rows}
        for step in range(steps):
            for name, rows in self.rows.items():
                row = rows[min(step, len(rows) - 1)]
                mean = row.intercept + sum(c * values[p][step - lag] for (p, lag), c in row.coefficients.items())
                values[name].append(mean + row.deviation * Fraction(int(rng.integers(-20, 21)), 10))
        return values


def random_linear(rng, share_exact):
    """Return up to four variables with lags of up to two. About this share of their rows has no variance."""
    names = [str(name) for name in rng.permutation(list("ABCD"))[: rng.integers(1, 5)]]

    def row(position, longest):
        parents = [(name, lag) for at, name in enumerate(names) for lag in range(longest + 1) if lag or at < position]
        coefficients = {each: Fraction(int(rng.integers(-12, 13)), 10) for each in parents if rng.random() < 0.45}
        deviation = 0 if rng.random() < share_exact else Fraction(int(rng.integers(1, 30)), 10)
        return Row(Fraction(int(rng.integers(-5, 6))), coefficients, Fraction(deviation))

    rows = {}
    for position, name in enumerate(names):
        longest = int(rng.integers(0 if position else 1, 3))
        rows[name] = [row(position, step) for step in range(longest + 1)]
    first = rows[names[0]][-1]
    first.coefficients.setdefault((names[0], 1), Fraction(1, 2))
    return Linear(rows)
