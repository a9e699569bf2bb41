"""A family whose sufficient statistics are the moments of a function of its values is fitted by maximum likelihood."""

import numpy as np
import pytest
from scipy import stats

import bnet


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
