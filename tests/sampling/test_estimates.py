import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings

import bnet
from tests.networks import SAMPLERS, cases, grid

pytestmark = pytest.mark.usefixtures("with_kernels")

XOR = "var A, B; P(A) = 0.7; P(B) = 0.4; let X = (A and not B) or (B and not A)"
RARE_CAUSE = "var Cause, E[3]; P(Cause) = 1e-6; P(E[i] | Cause) { true -> 0.99; false -> 0.001 }"
EVERYTHING = Path(__file__).parents[1] / "formats" / "frozen" / "version1.bn"
may_doubt = pytest.mark.filterwarnings("ignore::bnet.BnetWarning")


@may_doubt
@pytest.mark.parametrize("method", SAMPLERS)
@settings(max_examples=40)
@given(case=cases())
def test_estimates_lie_near_the_joint_table(method, case):
    spec, targets, evidence = case
    assume(spec.mass(evidence) > 0.01)
    estimate = bnet.loads(spec.text).query(targets, given=evidence, method=method, samples=4000, seed=1)
    expected = np.array(spec.posterior(targets, evidence), float)
    assert (abs(estimate.array.ravel() - expected) <= 5 * estimate.stderr.ravel() + 1e-12).all()
    assert not estimate.array.ravel()[expected == 0].any()


@pytest.mark.parametrize("method", SAMPLERS)
@pytest.mark.parametrize(
    "query",
    [
        "P(Flu or Cold | Temperature = 38.2, Pain != none)",
        "P(Left.Fail | do(Cold), Right.Fail = likelihood(true: 3, false: 1))",
        "P(Wet[1] | AnyToss, Both[2], A = 1)",
        "P(Spam | Has = [true, ?]) / P(not Spam | Has[free]) - P(Tired)^2",
    ],
)
def test_every_kind_of_distribution_and_number(method, query):
    net = bnet.load(EVERYTHING)
    estimate = net.ask(query, method=method, samples=30_000, seed=2)
    assert abs(estimate - net.ask(query)) < 4 * estimate.stderr < 0.4
    assert pickle.loads(pickle.dumps(estimate)).stderr == estimate.stderr


@pytest.mark.parametrize("method", SAMPLERS)
def test_likeliest_states_and_probabilities_of_outcomes(method):
    net, options = bnet.example("asia"), {"method": method, "seed": 3}
    for query in "map(lung, bronc | dysp = yes)", "mpe(dysp = yes)", "ml(smoke | xray = yes)":
        best, exact = net.ask(query, **options), net.ask(query)
        assert best.states == exact.states
        assert abs(best.probability - exact.probability) < 4 * best.stderr
    estimate = net.log_probability({"xray": "yes"}, given={"smoke": "yes"}, **options)
    assert abs(estimate - math.log(net.ask("P(xray = yes | smoke = yes)"))) < 4 * estimate.stderr < 0.1
    assert net.probability({"either": "no"}, given={"lung": "yes"}, **options) == 0


def test_a_close_contest_is_not_trusted():
    with pytest.warns(bnet.BnetWarning, match="other states may well be likelier"):
        bnet.loads("var A; P(A) = 0.501").most_likely(method="rejection", samples=1000, seed=1)


@pytest.mark.parametrize("method", SAMPLERS)
def test_an_unseen_state_is_listed_with_an_error(method):
    estimate = bnet.loads("var A; P(A) = 1 - 1e-9").query("A", method=method, samples=100, seed=1)
    assert estimate.to_dict() == {"true": 1, "false": 0}
    assert (estimate.stderr > 0.01).all()


def test_gibbs_mixes_across_deterministic_tables():
    estimate = bnet.loads(XOR).ask("P(A | X)", method="gibbs", seed=1)
    assert abs(estimate - 7 / 9) < 3 * estimate.stderr < 0.02
    assert estimate.rhat < 1.01


def test_chains_that_cannot_meet_say_so(monkeypatch):
    monkeypatch.setattr("bnet.inference.sampling.blocks._is_tight", lambda _: False)
    with pytest.warns(bnet.BnetWarning, match="the chains disagree"):
        assert not bnet.loads(XOR).query("A", given="X", method="gibbs", seed=1).trusted


def test_gibbs_with_blocks_that_overlap(monkeypatch):
    monkeypatch.setattr("bnet.inference.sampling.blocks._LARGEST_CLIQUE", 8)
    net = bnet.loads(grid(5).replace("0.9", "0.995"))
    estimate = net.ask("P(G1_1 | G4_4, not G4_2)", method="gibbs", seed=1)
    assert abs(estimate - net.ask("P(G1_1 | G4_4, not G4_2)")) < 4 * estimate.stderr < 0.03


def test_a_rare_cause_is_found_or_the_estimate_is_not_trusted():
    net, query = bnet.loads(RARE_CAUSE), "P(Cause | E = [true, true, true])"
    for method in "gibbs", "adaptive-importance":
        assert net.ask(query, method=method, seed=1) == pytest.approx(0.99897, abs=0.001)
    with pytest.warns(bnet.BnetWarning, match="cannot be trusted.*adaptive-importance") as caught:
        estimate = net.ask(query, method="likelihood-weighting", samples=10_000, seed=1)
    assert (estimate, estimate.trusted, caught[0].filename) == (0, False, __file__)
    assert estimate.stderr > 0.4


@may_doubt
def test_heavy_samples_that_a_short_run_misses_are_in_its_error():
    net = bnet.example("burglary")
    for seed in range(20):
        estimate = net.ask("P(Alarm | JohnCalls)", method="likelihood-weighting", samples=500, seed=seed)
        assert abs(estimate - 0.04343) < 2.5 * estimate.stderr


@pytest.mark.parametrize("method", SAMPLERS)
def test_impossible_evidence_stops_every_sampler(method):
    with pytest.raises(bnet.ImpossibleEvidence, match="A, B, X"):
        bnet.loads(XOR).query("A", given="A, B, X", method=method, precision=0.01)


def test_rejection_says_why_rare_evidence_stops_it():
    with pytest.raises(bnet.QueryError, match=r"none of 1,000 samples .* probability is 9\.71e-7"):
        bnet.loads(RARE_CAUSE).query("Cause", given={"E": [True] * 3}, method="rejection", samples=1000, seed=1)


@pytest.mark.parametrize("method", SAMPLERS[1:])
def test_weights_do_not_underflow(method):
    net = bnet.loads("var A, X[2000]; P(A) = 0.3; P(X[i] | A) { true -> 0.1; false -> 0.9 }")
    estimate = net.query("A", given={"X": [True, False] * 1000}, method=method, samples=2000, seed=1)
    assert estimate["true"] == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize("method", SAMPLERS)
def test_stopping_and_seeds(method, monkeypatch):
    net, runs = bnet.example("asia"), []
    for threads in 1, 3:
        monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", threads)
        ratio = net.ask("P(lung = yes | dysp = yes) / P(bronc = yes)", method=method, precision=0.003, seed=5)
        runs.append((float(ratio), ratio.stderr, ratio.samples, net.sample(70_000, seed=5)["dysp"].tolist()))
    assert runs[0] == runs[1]
    assert 0.001 < net.query("dysp", method=method, precision=0.004, seed=5).stderr.max() <= 0.004
    assert net.query("dysp", method=method, samples=1200).samples == 1200
    with pytest.warns(bnet.BnetWarning, match="the run ended at a standard error of"):
        net.query("dysp", method=method, seconds=0.01, precision=1e-9)


def test_a_grid_that_is_refused_can_be_estimated():
    # Each cell is true with 0.2 + 0.4 a + 0.3 b, so the marginals follow a linear recurrence.
    net, exact = bnet.loads(grid(40).replace("*, true -> 0.4", "*, true -> 0.5")), np.full((40, 40), 0.4)
    for row, column in list(np.ndindex(40, 40))[1:]:
        above, left = exact[row - 1, column], exact[row, column - 1]
        exact[row, column] = 0.2 + 0.4 * above + 0.3 * left if row and column else 0.3 + 0.5 * (above if row else left)
    with pytest.raises(bnet.TooLarge, match="likelihood-weighting"):
        net.query("G39_39")
    estimate = net.ask("P(G39_39)", method="likelihood-weighting", samples=20_000, seed=1)
    assert abs(estimate - exact[-1, -1]) < 4 * estimate.stderr < 0.02


@may_doubt
@pytest.mark.parametrize("method", SAMPLERS)
@pytest.mark.parametrize("name", ["alarm", "hepar2", "win95pts"])
def test_intervals_hold_the_exact_value(shared, name, method):
    net, hits = bnet.load(shared / "networks" / f"{name}.bif.gz"), []
    for case in json.loads((shared / "networks" / f"{name}.answers.json").read_text())[1:]:
        exact = net.marginals(given=case["given"])
        samples = {"gibbs": 1000, "rejection": 20_000}.get(method, 4000)
        for seed in range(15):
            for target, estimate in net.marginals(
                given=case["given"], method=method, samples=samples, seed=seed
            ).items():
                if target not in case["given"]:
                    hits += list(abs(estimate.array - exact[target].array) <= 1.96 * estimate.stderr)
    assert 0.92 < np.mean(hits) < 0.995


def test_the_command_line(run):
    query = ["query", "burglary", "P(Burglary | JohnCalls, MaryCalls)", "--seed", 1, "--method"]
    status, output, messages = run(*query, "rejection", "--samples", "1e4", "--plot", "run.svg")
    assert (status, "±" in output, "not to be trusted" in output) == (0, True, True)
    assert messages.startswith("warning: this estimate cannot be trusted: 10,000 samples are worth only")
    assert all(f">{word}<" in Path("run.svg").read_text() for word in ("exact", "estimate", "95% interval"))
    fields = json.loads(run(*query, "gibbs", "--json")[1])
    assert abs(fields["value"] - 0.2842) < 4 * fields["stderr"]
    assert fields["trusted"]
    assert run(*query, "gibbs", "--samples", "0")[0] == run(*query, "auto", "--plot", "a.svg")[0] == 1
