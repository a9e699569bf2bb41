"""Four ways to classify, when a variable holds the hypothesis."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bnet.analysis.subjects import Subject
from bnet.arrays import Array
from bnet.errors import QueryError
from bnet.inference import answers
from bnet.inference.options import AUTO, require_whole
from bnet.notation import columns, listing, number_text

_TIED = 1 - 1e-12


@dataclass(frozen=True)
class Verdict:
    """The `state` that a classifier says, with the `probabilities` of all states by its reckoning.

    For the Gibbs classifier those are how often it says each. `hypothesis` is the one that it went by, if any.
    """

    state: str
    probabilities: Mapping[str, float]
    hypothesis: str | None
    _note: str = ""


@dataclass(frozen=True, repr=False)
class Classification:
    map: Verdict
    ml: Verdict
    optimal: Verdict
    gibbs: Verdict

    def __repr__(self) -> str:
        named = {"MAP": self.map, "maximum likelihood": self.ml, "Bayes-optimal": self.optimal, "Gibbs": self.gibbs}
        rows = [
            [title, each.state, *map(number_text, each.probabilities.values()), each._note]
            for title, each in named.items()
        ]
        return "\n".join(columns([["classifier", "says", *self.map.probabilities, "going by"], *rows]))


def classify(subject: Subject, over: str, seed: int | None) -> Classification:
    engine, findings = subject.engine, subject.findings
    require_whole("seed", seed or 0)
    hypotheses = engine.model.states(over)
    if len(subject.targets) != 1 or over in subject.targets or not hypotheses:
        raise QueryError("name one variable to classify, and another, discrete one for the hypothesis")
    states, flat = engine.model.states(subject.targets[0]), answers.with_flat_roots(engine, [over])
    posterior = engine.posterior([over], findings, AUTO)[0].astype(float)
    joint = flat.posterior([over, *subject.targets], findings, AUTO)[0].astype(float).reshape(len(hypotheses), -1)
    masses, prior = joint.sum(axis=1), flat.posterior([over], {}, AUTO)[0].astype(float)
    predictions, likelihoods = joint / np.where(masses, masses, 1)[:, None], masses / np.where(prior, prior, 1)

    def verdict(shares: Array, said: int, hypothesis: int | None, note: str) -> Verdict:
        probabilities = dict(zip(states, shares.tolist(), strict=True))
        return Verdict(states[said], probabilities, None if hypothesis is None else hypotheses[hypothesis], note)

    def following(scores: Array) -> Verdict:
        best, *tied = np.flatnonzero(scores >= scores.max() * _TIED).tolist()
        note = f", which ties with {listing((hypotheses[each] for each in tied), 3)}" if tied else ""
        return verdict(predictions[best], predictions[best].argmax(), best, hypotheses[best] + note)

    says, drawn = predictions.argmax(axis=1), np.random.default_rng(seed).choice(len(posterior), p=posterior)
    average, how_often = posterior @ predictions, np.bincount(says, posterior, len(states))
    return Classification(
        following(posterior),
        following(likelihoods),
        verdict(average, average.argmax(), None, "all, weighed by their posteriors"),
        verdict(how_often, says[drawn], drawn, f"{hypotheses[drawn]}, drawn from the posterior"),
    )
