"""Scans against the unrolled network, against a walk through a diagram, and against hmmlearn."""

import itertools
import math
import random
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hmmlearn.hmm import GMMHMM, CategoricalHMM, GaussianHMM
from hypothesis import given
from scipy import sparse, stats

import bnet
from tests.networks import random_row, rngs

pytestmark = pytest.mark.usefixtures("both_paths")

STEPS = 4


def random_template(rng, weights):
    """Up to three variables with lags of up to two, and tables of their own for the first steps."""
    names, lines = "ABC"[: rng.randint(1, 3)], []
    for number, name in enumerate(names):
        choices = [(other, lag) for other in names for lag in range(3) if lag or other < name]
        parents = rng.sample(choices, rng.randint(number == 0, 2))
        own = max((lag for _, lag in parents), default=0) + (rng.random() < 0.2)
        for step in [*range(own), "t"]:
            texts = [
                f"{p}[t-{lag}]" if step == "t" else f"{p}[{step - lag}]"
                for p, lag in parents
                if step == "t" or lag <= step
            ]
            rows = [
                f"{', '.join(key)} -> " * bool(key) + f"[{', '.join(map(str, random_row(rng, 2, weights)))}]"
                for key in itertools.product("xy", repeat=len(texts))
            ]
            lines.append(
                f"P({name}[{step}] | {', '.join(texts)}) {{ {'; '.join(rows)} }}"
                if texts
                else f"P({name}[{step}]) = {rows[0]}"
            )
    return "\n".join(["hmm T {", f"var {', '.join(names)} {{x, y}}", *lines, "}"])


def random_sequence(rng, hmm):
    return {name: [rng.choice(["x", "y", None, None]) for _ in range(STEPS)] for name in hmm.variables}


@pytest.mark.parametrize("weights", [(0, 1, 2, 5), (0, 1, 10**60, 10**200)])
@given(rng=rngs)
def test_scans_equal_the_unrolled_network(weights, rng):
    hmm = bnet.loads(random_template(rng, weights)).hmm()
    seen, net = random_sequence(rng, hmm), hmm.unroll(STEPS + 1)
    assert hmm.log_likelihood(seen) == pytest.approx(net.log_probability(seen), abs=1e-9)
    if hmm.log_likelihood(seen) == -math.inf:
        for scan in hmm.filter, hmm.smooth, hmm.viterbi:
            with pytest.raises(bnet.ImpossibleEvidence, match="step"):
                scan(seen)
        return
    whole, tracker = net.marginals(given=seen, method="elimination"), hmm.track()
    for step in range(STEPS):
        so_far = net.marginals(given={name: values[: step + 1] for name, values in seen.items()}, method="elimination")
        tracked = tracker.update({name: values[step] for name, values in seen.items()})
        for name in hmm.variables:
            assert hmm.smooth(seen)[name][step] == pytest.approx(whole[f"{name}[{step}]"].array, abs=1e-10)
            assert hmm.filter(seen)[name][step] == pytest.approx(so_far[f"{name}[{step}]"].array, abs=1e-10)
            assert tracked[name] == pytest.approx(so_far[f"{name}[{step}]"].array, abs=1e-10)
    for name, beliefs in hmm.predict(seen).items():
        assert beliefs[0] == pytest.approx(whole[f"{name}[{STEPS}]"].array, abs=1e-10)


@given(rngs)
def test_the_best_paths_are_the_largest_entries_of_the_joint_table(rng):
    hmm = bnet.loads(random_template(rng, (0, 1, 2, 5))).hmm()
    seen, net = random_sequence(rng, hmm), hmm.unroll(STEPS)
    if mass := net.probability(seen):
        paths = hmm.best_paths(seen, 6)
        joint = net.query([f"{name}[{step}]" for name in paths[0].states for step in range(STEPS)], given=seen)
        largest = [mass * share for share in sorted(joint.values(), reverse=True)[:6] if share]
        keys = [tuple(itertools.chain(*path.states.values())) for path in paths]
        assert [math.exp(path.log_probability) for path in paths] == pytest.approx(largest)
        assert [mass * joint[key] for key in dict.fromkeys(keys)] == pytest.approx(largest)


@given(rngs)
def test_a_step_of_baum_welch_equals_one_of_em_on_the_unrolled_network(tmp_path_factory, rng):
    hmm, folder = bnet.loads(random_template(rng, (1, 2, 5))).hmm(), tmp_path_factory.mktemp("hmm")
    sequences = [{name: [rng.choice("xy") for _ in range(STEPS)] for name in hmm.variables} for _ in range(5)]
    hmm.fit(sequences, alpha=1, iterations=1).save(folder / "fitted.bn")
    hmm.unroll(STEPS).save(folder / "unrolled.bn")
    table = {name: np.array([each[name] for each in sequences]) for name in hmm.variables}
    expected = bnet.load(folder / "unrolled.bn").fit(table, alpha=1).log_likelihood(table)
    assert [*map(bnet.load(folder / "fitted.bn").hmm().log_likelihood, sequences)] == pytest.approx(expected)


def random_diagrams(rng):
    """Each is a state's moves and its role: a row over two symbols, or an earlier diagram. Some can be skipped."""
    diagrams = []
    for _ in range(rng.randint(1, 3)):
        roles = {
            s: rng.randrange(len(diagrams)) if diagrams and rng.random() < 0.6 else random_row(rng, 2) for s in "pq"
        }
        back = ["p"] if isinstance(roles["p"], list) else []
        targets = {"start": ["p", "q", "end"], "p": [*back, "q", "end"], "q": [*back, "end"]}
        moves = {
            state: dict(zip(to, random_row(rng, len(to), (1, 2, 3)), strict=True)) for state, to in targets.items()
        }
        diagrams.append((moves, roles))
    return diagrams


def diagram_text(diagrams):
    lines = []
    for number, (moves, roles) in enumerate(diagrams):
        lines += [
            f"hmm D{number} {{",
            *(f"{s} -> {{{', '.join(f'{t}: {p}' for t, p in to.items())}}}" for s, to in moves.items()),
        ]
        lines += [
            f"use {s} = D{r}" if isinstance(r, int) else f"{s} emits {{x: {r[0]}, y: {r[1]}}}" for s, r in roles.items()
        ]
        lines.append("}")
    return "\n".join(lines)


def probability_of(diagrams, number, symbols, state="start"):
    """That the diagram, on leaving a state, emits just these symbols and ends."""
    (moves, roles), total = diagrams[number], Fraction(0)
    for target, share in moves[state].items():
        if target == "end":
            total += share * (not symbols)
        elif isinstance(role := roles[target], int):
            cuts = range(len(symbols) + 1)
            total += share * sum(
                probability_of(diagrams, role, symbols[:c]) * probability_of(diagrams, number, symbols[c:], target)
                for c in cuts
            )
        elif symbols:
            total += share * role["xy".index(symbols[0])] * probability_of(diagrams, number, symbols[1:], target)
    return total


@given(rngs)
def test_composed_diagrams(rng):
    diagrams, symbols = random_diagrams(rng), rng.choices("xy", k=rng.randint(1, 3))
    net, last = bnet.loads(diagram_text(diagrams)), len(diagrams) - 1
    hmm, expected = net.hmm(f"D{last}"), probability_of(diagrams, last, symbols)
    assert net.ask(f"P(D{last}.Symbol = [{', '.join(symbols)}])", exact=True) == expected
    assert math.exp(hmm.log_likelihood({"Symbol": symbols})) == pytest.approx(float(expected))
    assert math.exp(hmm.log_likelihood({})) == pytest.approx(float(probability_of(diagrams, last, [])))


def test_samples_of_composed_diagrams_follow_them_and_training_recovers_them(tmp_path):
    diagrams = random_diagrams(random.Random(5))
    hmm = bnet.loads(diagram_text(diagrams)).hmm(f"D{len(diagrams) - 1}")
    sequences = [{"Symbol": hmm.sample(100, seed=seed)["Symbol"]} for seed in range(1500)]
    counts = Counter("".join(each["Symbol"]) for each in sequences)
    for symbols, count in counts.most_common(5):
        assert count / 1500 == pytest.approx(probability_of(diagrams, len(diagrams) - 1, symbols), abs=0.03)
    fitted = hmm.fit(sequences[:300], iterations=15)
    fitted.save(tmp_path / "fitted.bn")
    again, history = bnet.load(tmp_path / "fitted.bn").hmm(hmm.name), fitted.report.log_likelihoods
    assert history[0] == pytest.approx(sum(map(hmm.log_likelihood, sequences[:300])))
    assert (np.diff([*history, sum(map(again.log_likelihood, sequences[:300]))]) > 0).all()


def peers(kind, rng, zeros, states=5):
    start, moves = rng.dirichlet(np.ones(states)), rng.dirichlet(np.ones(states), states)
    moves = np.triu(moves) / np.triu(moves).sum(axis=1, keepdims=True) if zeros else moves
    options = {"n_components": states, "n_iter": 1, "init_params": "", "implementation": "log"}
    if kind == "categorical":
        peer = CategoricalHMM(**options)
        peer.emissionprob_ = rng.dirichlet(np.ones(4), states)
        arrays = {"emission": peer.emissionprob_}
    elif kind == "gaussian":
        peer = GaussianHMM(covars_prior=0, **options)
        arrays = {"means": rng.normal(0, 9, (states, 3)), "deviations": rng.uniform(0.3, 1, (states, 3))}
    else:
        peer = GMMHMM(n_mix=2, covariance_type="diag", **options)
        peer.weights_ = rng.dirichlet([9, 9], states)
        arrays = {"means": rng.normal(0, 2, (states, 2, 3)), "deviations": rng.uniform(1, 2, (states, 2, 3))}
        arrays["weights"] = peer.weights_
    if "means" in arrays:
        peer.means_, peer.covars_ = arrays["means"].copy(), arrays["deviations"] ** 2
    peer.startprob_, peer.transmat_ = start, moves
    return peer, {"start": start, "transition": moves, **arrays}


@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize("states", [7, 8, 9, 24, 31, 32, 33, 70])
def test_sizes_around_the_width_of_vector_registers(states, zeros):
    peer, arrays = peers("categorical", np.random.default_rng(states), zeros, states)
    hmm, symbols = bnet.HMM.from_arrays(**arrays), peer.sample(60, random_state=1)[0]
    np.testing.assert_allclose(hmm.smooth({"Symbol": symbols})["State"], peer.predict_proba(symbols), atol=1e-12)
    fitted = hmm.fit([{"Symbol": symbols}], iterations=1).to_arrays()
    np.testing.assert_allclose(fitted["transition"], peer.fit(symbols).transmat_, atol=1e-10)


@pytest.mark.parametrize("unit", [1e-140, 1, 1e140])
@pytest.mark.parametrize(("centre", "apart"), [(0, 1), (0, 30), (0, 1e4), (0, 1e9), (1e9, 1)])
def test_vector_readings_keep_their_precision_at_any_scale(unit, centre, apart):
    rng, even = np.random.default_rng(1), np.full(4, 0.25)
    means, deviations = unit * rng.normal(centre, apart, (4, 3)), unit * rng.uniform(0.5, 2, (4, 3))
    hmm = bnet.HMM.from_arrays(even, np.tile(even, (4, 1)), means=means, deviations=deviations)
    readings = rng.normal(means, deviations, (3, 4, 3)).reshape(-1, 3)
    logs = stats.norm.logpdf(readings[:, None], means, deviations).sum(axis=2) + np.log(even)
    expected = np.logaddexp.reduce(logs, axis=1).sum()
    assert hmm.log_likelihood({"Symbol": readings}) == pytest.approx(expected, abs=1e-10, rel=0)


@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize("kind", ["categorical", "gaussian", "mixture"])
def test_against_hmmlearn(kind, zeros):
    peer, arrays = peers(kind, np.random.default_rng(1), zeros)
    hmm, data = bnet.HMM.from_arrays(**arrays), [peer.sample(12, random_state=seed)[0] for seed in range(80)]
    for each in hmm, bnet.HMM.from_arrays(**arrays | {"transition": sparse.csr_array(arrays["transition"])}):
        for readings in data[0], np.concatenate(data):
            seen, (log_probability, path) = {"Symbol": readings}, peer.decode(readings)
            assert each.log_likelihood(seen) == pytest.approx(peer.score(readings), rel=1e-12)
            np.testing.assert_allclose(each.smooth(seen)["State"], peer.predict_proba(readings), atol=1e-9)
            assert each.viterbi(seen).positions["State"].tolist() == path.tolist()
            assert each.viterbi(seen, beam=1e6).log_probability == pytest.approx(log_probability, rel=1e-12)
        ours = each.fit([{"Symbol": readings} for readings in data], iterations=1).to_arrays()
    peer.fit(np.concatenate(data), [12] * 80)
    theirs = {"start": peer.startprob_, "transition": peer.transmat_}
    if kind == "categorical":
        theirs["emission"] = peer.emissionprob_
    elif kind == "gaussian":
        theirs |= {"means": peer.means_[:, None], "deviations": np.sqrt(peer._covars_)[:, None]}
    else:
        # hmmlearn measures a mixture's variances about the old means.
        variances = peer.covars_ - (peer.means_ - arrays["means"]) ** 2
        theirs |= {"weights": peer.weights_, "means": peer.means_, "deviations": np.sqrt(variances)}
    for fitted in ours, hmm.fit([{"Symbol": readings} for readings in data], iterations=1).to_arrays():
        for name, values in theirs.items():
            np.testing.assert_allclose(fitted[name], values, atol=1e-9)
