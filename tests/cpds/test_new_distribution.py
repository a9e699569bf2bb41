"""One class, defined here and nowhere else, gives bnet a whole new distribution."""

import math
import pickle
from dataclasses import dataclass

import numpy as np
import pytest

import bnet
from bnet.cpds.arguments import Call
from bnet.cpds.learnable import LearnableDensity
from bnet.cpds.registry import ROW_KINDS, register


@dataclass(frozen=True, eq=False)
class Waiting(LearnableDensity):
    """The time until a failure, with a rate in each row. It has a name of its own, and none of bnet's code."""

    rates: np.ndarray

    signatures = {"waiting_for": ["rate"]}  # noqa: RUF012

    @classmethod
    def from_arguments(cls, arguments, child):
        if arguments.is_unknown:
            return cls(np.ones(1))
        rates = arguments.numbers(0)[:, 0]
        arguments.require(0, rates > 0, "a rate is positive")
        return cls(rates)

    def to_arguments(self, row, child):
        return Call("waiting_for", [float(self.rates[row])])

    def log_prob(self, values, rows):
        rates = self.rates[rows]
        return np.where(values < 0, -np.inf, np.log(rates) - rates * values)

    def sample(self, rows, rng):
        return rng.exponential(1 / self.rates[rows])[:, None]

    @classmethod
    def from_moments(cls, means, variances):
        return cls(1 / means)

    def to_moments(self):
        return 1 / self.rates, 1 / self.rates**2

    def log_prior(self, pseudo_counts):
        cases, means = pseudo_counts.counts.ravel(), pseudo_counts.means.ravel()
        return float(cases @ (np.log(self.rates) - self.rates * means))


@pytest.fixture(autouse=True)
def registered():
    register(Waiting)
    yield
    del ROW_KINDS["waiting_for"]


PUMP = """
var Worn; P(Worn) = 0.3
var Life real
P(Life | Worn) {{
  true  -> waiting_for({0})  # It fails soon.
  false -> waiting_for({1})
}}
"""
KNOWN, UNKNOWN = PUMP.format(2, 0.25), PUMP.format("?", "?")


def worn_given(life):
    worn, sound = 0.3 * 2 * math.exp(-2 * life), 0.7 * 0.25 * math.exp(-0.25 * life)
    return worn / (worn + sound)


def saved_rates(network, path):
    network.save(path)
    text = path.read_text(encoding="utf-8")
    return [float(part.partition(")")[0]) for part in text.split("waiting_for(")[1:]]


@pytest.mark.parametrize("text", [KNOWN, PUMP.format("4 * 0.5", "25%")], ids=["literal", "arithmetic"])
@pytest.mark.parametrize("method", ["enumeration", "elimination", "junction-tree"])
def test_it_is_parsed_and_queried(text, method):
    network = bnet.loads(text)
    assert network.ask("P(Worn | Life = 0.5)", method=method) == pytest.approx(worn_given(0.5), rel=1e-12)
    assert network.probability({"Life": 1}) == pytest.approx(0.6 * math.exp(-2) + 0.175 * math.exp(-0.25))
    with pytest.raises(bnet.ImpossibleEvidence):
        network.ask("P(Worn | Life = -1)", method=method)


@pytest.mark.parametrize(
    ("first", "message"),
    [
        ("0", r"5:24: error: a rate is positive"),
        ("1, 2", r"waiting_for takes 1 argument: waiting_for\(rate\)"),
        ("1,5", "decimals take a point"),
        ("0.5: normal(0, 1)", r"waiting_for takes 1 argument"),
    ],
)
def test_its_faults_are_reported_at_their_places(first, message):
    with pytest.raises(bnet.ModelError, match=message):
        bnet.loads(PUMP.format(first, 1))


def test_a_misspelling_gets_a_hint():
    with pytest.raises(bnet.ModelError, match="did you mean 'waiting_for'"):
        bnet.loads(KNOWN.replace("waiting_for(2)", "waitng_for(2)"))


def test_it_is_sampled_and_serves_the_samplers():
    network = bnet.loads(KNOWN)
    means = network.sample(100_000, seed=1).to_pandas().groupby("Worn", observed=True)["Life"].mean()
    assert (means["true"], means["false"]) == pytest.approx((0.5, 4), rel=0.02)
    estimate = network.ask("P(Worn | Life = 0.5)", method="likelihood-weighting", seed=1)
    assert abs(estimate - worn_given(0.5)) < 4 * estimate.stderr


def test_it_is_fitted_updated_and_saved_in_its_place(tmp_path):
    path = tmp_path / "pump.bn"
    fitted = bnet.loads(UNKNOWN).fit({"Worn": [True, True, False], "Life": [0.25, 0.75, 8.0]})
    assert saved_rates(fitted, path) == pytest.approx([2, 1 / 8])
    assert "worth 2  # It fails soon." in path.read_text(encoding="utf-8")
    updated = bnet.load(path).fit({"Worn": [True, False], "Life": [5.0, 2.0]}, update=True)
    assert saved_rates(updated, path) == pytest.approx([3 / 6, 2 / 10])


def test_it_is_fitted_by_em_when_its_parent_is_often_missing(tmp_path):
    frame = bnet.loads(KNOWN).sample(20_000, seed=2).to_pandas()
    frame.loc[frame.index % 10 > 0, "Worn"] = None
    fitted = bnet.loads(UNKNOWN).fit(frame)
    assert len(fitted.report.log_likelihoods) > 2
    assert saved_rates(fitted, tmp_path / "pump.bn") == pytest.approx([2, 0.25], rel=0.05)


def test_a_template_emits_and_learns_it(tmp_path):
    text = "hmm Pump {{ start -> a; a -> {{a: 0.9, b: 0.1}}; b -> {{a: 0.2, b: 0.8}}\n"
    text += "a emits waiting_for({0}); b emits waiting_for({1}) }}"
    truth = bnet.loads(text.format(5, 0.2)).hmm()
    assert truth.log_likelihood({"Symbol": [0.3]}) == pytest.approx(math.log(5) - 1.5)
    lives = truth.sample(20_000, seed=3).to_pandas()["Symbol"].to_numpy()
    fitted = bnet.loads(text.format(2, 1)).hmm().fit({"Symbol": lives}, only="Symbol")
    assert saved_rates(fitted, tmp_path / "pump.bn") == pytest.approx([5, 0.2], rel=0.05)


def test_it_is_drawn_and_explained(tmp_path):
    network = bnet.loads(KNOWN)
    network.draw(tmp_path / "pump.svg", show="tables")
    assert "waiting_for(0.25)" in (tmp_path / "pump.svg").read_text(encoding="utf-8")
    # The mutual information is the prior entropy less the expected posterior entropy.
    lives = np.linspace(0, 80, 80_001)
    worn, sound = 0.6 * np.exp(-2 * lives), 0.175 * np.exp(-0.25 * lives)
    posterior_bits = -worn * np.log2(worn / (worn + sound)) - sound * np.log2(sound / (worn + sound))
    expected = -0.3 * math.log2(0.3) - 0.7 * math.log2(0.7) - np.trapezoid(posterior_bits, lives)
    assert network.next("Worn")[0].bits == pytest.approx(expected, rel=0.02)


def test_it_is_pickled():
    copy = pickle.loads(pickle.dumps(bnet.loads(KNOWN)))
    assert copy.ask("P(Worn | Life = 0.5)") == pytest.approx(worn_given(0.5), rel=1e-12)


def test_its_pickle_needs_it_to_be_registered(monkeypatch):
    rows = "{ true -> waiting_for(2); false -> waiting_for(1) }"
    data = pickle.dumps(bnet.loads(f"var Busy; P(Busy) = 0.5; var Wait real; P(Wait | Busy) {rows}"))
    assert pickle.loads(data).ask("P(Busy | Wait = 1)") == pytest.approx(2 / (2 + np.e))
    with monkeypatch.context() as patch:
        patch.delitem(ROW_KINDS, "waiting_for")
        with pytest.raises(bnet.BnetError, match="uses 'waiting_for', which this release of bnet does not have"):
            pickle.loads(data)
