"""The MAP, maximum-likelihood, Bayes-optimal and Gibbs classifiers, where one variable holds the hypothesis."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bnet.analysis.subjects import Subject
from bnet.arrays import Array
from bnet.errors import QueryError
from bnet.inference import answers
from bnet.inference.limits import without_samplers
from bnet.inference.options import AUTO, require_whole
from bnet.notation import columns, listing, number_text
from bnet.pickling import Pickled

# A score of at least this fraction of the best one ties with it.
_TIED = 1 - 1e-12


@dataclass(frozen=True)
class Verdict(Pickled):
    """The prediction of one classifier.

    Attributes:
        state: The predicted state.
        probabilities: The probability that the classifier gives each state. For the Gibbs classifier, it is how
            often the classifier predicts that state.
        hypothesis: The hypothesis that the prediction follows, or None for the Bayes-optimal classifier.
    """

    state: str
    probabilities: Mapping[str, float]
    hypothesis: str | None
    _note: str = ""


@dataclass(frozen=True, repr=False)
class Classification(Pickled):
    """The predictions of four classifiers for one variable. It prints as a table.

    Attributes:
        map: The prediction of the hypothesis with the largest posterior.
        ml: The prediction of the hypothesis with the largest likelihood.
        optimal: The Bayes-optimal prediction, which weighs all hypotheses by their posteriors.
        gibbs: The prediction of one hypothesis that is drawn from the posterior.
    """

    map: Verdict
    ml: Verdict
    optimal: Verdict
    gibbs: Verdict

    def __repr__(self) -> str:
        verdicts = {"MAP": self.map, "maximum likelihood": self.ml, "Bayes-optimal": self.optimal, "Gibbs": self.gibbs}
        rows = [["classifier", "says", *self.map.probabilities, "going by"]]
        for title, verdict in verdicts.items():
            rows.append([title, verdict.state, *map(number_text, verdict.probabilities.values()), verdict._note])
        return "\n".join(columns(rows))


@without_samplers()
def classify(subject: Subject, over: str, seed: int | None) -> Classification:
    """Predict the subject's target in four ways, with the states of the variable `over` as the hypotheses."""
    require_whole("seed", seed or 0)
    hypotheses = subject.engine.model.states(over)
    if len(subject.targets) != 1 or over in subject.targets or not hypotheses:
        raise QueryError("name one variable to classify, and another, discrete one for the hypothesis")
    states = subject.engine.model.states(subject.targets[0])
    posterior, likelihoods, predictions = _hypothesis_tables(subject, over)
    predicted_states = predictions.argmax(axis=1)

    def by_state(probabilities: Array) -> dict[str, float]:
        return dict(zip(states, probabilities.tolist(), strict=True))

    def following_best(scores: Array) -> Verdict:
        best, *tied = np.flatnonzero(scores >= scores.max() * _TIED).tolist()
        note = hypotheses[best]
        if tied:
            note += f", which ties with {listing((hypotheses[other] for other in tied), 3)}"
        return Verdict(states[predicted_states[best]], by_state(predictions[best]), hypotheses[best], note)

    average = posterior @ predictions
    optimal = Verdict(states[average.argmax()], by_state(average), None, "all, weighed by their posteriors")

    drawn = np.random.default_rng(seed).choice(len(posterior), p=posterior)
    frequencies = np.bincount(predicted_states, weights=posterior, minlength=len(states))
    note = f"{hypotheses[drawn]}, drawn from the posterior"
    gibbs = Verdict(states[predicted_states[drawn]], by_state(frequencies), hypotheses[drawn], note)

    return Classification(following_best(posterior), following_best(likelihoods), optimal, gibbs)


def _hypothesis_tables(subject: Subject, over: str) -> tuple[Array, Array, Array]:
    """Return P(h | e), P(e | h) up to a constant, and P(target | h, e), for each hypothesis h and the evidence e.

    The first two have shape (hypotheses,), and the last (hypotheses, states).
    """
    engine, findings = subject.engine, subject.findings
    # Under a uniform prior, even a hypothesis whose own prior is 0 has a likelihood and a prediction.
    uniform = answers.with_flat_roots(engine, [over])
    posterior = engine.posterior([over], findings, AUTO)[0].astype(float)
    joint = uniform.posterior([over, *subject.targets], findings, AUTO)[0].astype(float).reshape(len(posterior), -1)
    prior = uniform.posterior([over], {}, AUTO)[0].astype(float)

    marginal = joint.sum(axis=1)
    likelihoods = marginal / np.where(prior > 0, prior, 1)
    predictions = joint / np.where(marginal > 0, marginal, 1)[:, None]
    return posterior, likelihoods, predictions
