"""A family whose sufficient statistics are the moments of a function of its values is fitted by maximum likelihood."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

import bnet
from bnet.cpds.arguments import Call
from bnet.cpds.parameters import LearnableDensity
from bnet.cpds.registry import ROW_KINDS


@dataclass(frozen=True, eq=False)
class LogNormal(LearnableDensity):
    mus: np.ndarray
    sigmas: np.ndarray

    signatures = {"lognormal": ["mu", "sigma"]}  # noqa: RUF012

    @classmethod
    def from_arguments(cls, arguments, child):
        if arguments.is_unknown:
            return cls(np.zeros(1), np.ones(1))
        return cls(arguments.numbers(0)[:, 0], arguments.numbers(1)[:, 0])

    def to_arguments(self, row, child):
        return Call("lognormal", [float(self.mus[row]), float(self.sigmas[row])])

    def log_prob(self, values, rows):
        return stats.lognorm.logpdf(values, self.sigmas[rows], scale=np.exp(self.mus[rows]))

    def sample(self, rows, rng):
        return rng.lognormal(self.mus[rows], self.sigmas[rows])[:, None]

    def transformed(self, values):
        with np.errstate(invalid="ignore"):
            return np.log(values)

    @classmethod
    def from_moments(cls, means, variances):
        return cls(means, np.sqrt(variances))

    def to_moments(self):
        return self.mus, self.sigmas**2

    def log_prior(self, pseudo_counts):
        cases, means = pseudo_counts.counts.ravel(), pseudo_counts.means.ravel()
        squares = pseudo_counts.squares.ravel() + cases * (means - self.mus) ** 2
        return float(-cases @ np.log(self.sigmas) - (squares / self.sigmas**2).sum() / 2)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(ROW_KINDS, "lognormal", LogNormal)


def test_the_fit_is_that_of_maximum_likelihood():
    values = np.random.default_rng(1).lognormal(1.5, 1.2, 500)
    fitted = bnet.loads("var X real; P(X) = lognormal(?, ?)").fit({"X": values})
    shape, _, scale = stats.lognorm.fit(values, floc=0)
    assert fitted.log_likelihood({"X": values}) == pytest.approx(stats.lognorm.logpdf(values, shape, scale=scale))


def test_em_never_falls_and_reaches_the_likelihood_of_the_truth():
    text = "var A; P(A) = 0.4; var X real; P(X | A) {{ true -> lognormal({}); false -> lognormal({}) }}"
    truth = bnet.loads(text.format("1.5, 1.5", "-1, 0.5"))
    frame = truth.sample(2000, seed=1).to_pandas()
    frame.loc[frame.index % 4 > 0, "A"] = None
    fitted = bnet.loads(text.format("?, ?", "?, ?")).fit(frame)
    assert np.diff(fitted.report.log_likelihoods).min() > 0
    assert fitted.log_likelihood(frame).sum() > truth.log_likelihood(frame).sum()


def test_values_outside_the_range_are_refused():
    with pytest.raises(bnet.DataError, match="no lognormal distribution fits these values"):
        bnet.loads("var X real; P(X) = lognormal(?, ?)").fit({"X": [-1.0, -2.0]})
