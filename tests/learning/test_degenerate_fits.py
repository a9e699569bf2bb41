"""EM that is stuck in a symmetry, collapses onto a value, or goes downhill."""

import math
from pathlib import Path

import numpy as np
import pytest

import bnet
from bnet.cpds.poisson import Poisson

EVEN, STICKY = [[0.5, 0.5], [0.5, 0.5]], [[0.9, 0.1], [0.1, 0.9]]
HALVES = {"Symbol": [0] * 4 + [1] * 4}
AGREEING = dict.fromkeys("ABC", [True] * 10 + [False] * 10)
THREE_KINDS = {"H": ["a"] + [None] * 29} | {name: [name == each for each in "ABC"] * 10 for name in "ABC"}
MIXTURE = "var X real; P(X) = mixture(?: normal(?, ?), ?: normal(?, ?))"
DIAGRAM = "hmm M {{ {}; start -> {{a: 0.5, b: 0.5}}; a -> {{a: 0.5, b: 0.5}}; b -> {{a: 0.5, b: 0.5}}; {} }}"


def symbols(transition=EVEN, emission=EVEN):
    size = len(transition)
    return bnet.HMM.from_arrays(start=[1 / size] * size, transition=transition, emission=emission)


def normals(means=(0, 5)):
    return bnet.HMM.from_arrays(start=[0.5, 0.5], transition=EVEN, means=means, deviations=np.ones(np.shape(means)))


def normal_diagram(second=5):
    return bnet.loads(DIAGRAM.format("var Symbol real", f"a emits normal(0, 1); b emits normal({second}, 1)")).hmm()


def hidden_class(rows="{ * -> 0.5 }", hidden="var H; P(H) = 0.3"):
    return bnet.loads(f"{hidden}; var A, B, C\n" + "\n".join(f"P({name} | H) {rows}" for name in "ABC"))


@pytest.mark.parametrize(
    ("model", "data", "subject"),
    [
        (symbols(), HALVES, "states 0, 1 of State"),
        (symbols(STICKY), HALVES, "states 0, 1 of State"),
        (symbols(emission=[[0.5, 0.5], [0.5000001, 0.4999999]]), HALVES, "states 0, 1 of State"),
        (symbols(np.full((3, 3), 1 / 3), [[0.5, 0.5], [0.9, 0.1], [0.5, 0.5]]), HALVES, "states 0, 2 of State"),
        (normals((1, 1)), {"Symbol": [0, 0.1, -0.1, 4, 5, 6.0]}, "states 0, 1 of State"),
        (normal_diagram(0), {"Symbol": [0, 0.1, -0.1, 4, 5, 6.0]}, "states a, b of State"),
        (
            bnet.loads(DIAGRAM.format("var Symbol {x, y}", "a emits {x: 0.5, y: 0.5}; b emits {y: 0.5, x: 0.5}")).hmm(),
            {"Symbol": list("xxxxyyyy")},
            "states a, b of State",
        ),
        (hidden_class(), AGREEING, "states true, false of H"),
        (hidden_class("= ?", "var H {a, b, c}; P(H) = ?"), THREE_KINDS, "states b, c of H"),
        (
            bnet.loads("var H; var N real; P(H) = 0.5; P(N | H) { * -> poisson(3) }"),
            {"N": [0, 1, 0, 20, 22]},
            "states true, false of H",
        ),
        (
            bnet.loads("var H; var X[3]; P(H) = 0.5; P(X[i] | H) { * -> 0.5 }"),
            {"X": np.array([[True] * 3, [False] * 3] * 5)},
            "states true, false of H",
        ),
        (
            bnet.loads("var X real; P(X) = mixture(0.3: normal(0, 1), 0.7: normal(0, 1))"),
            {"X": [0, 0.5, 1, 9, 10, 11]},
            "parts 1, 2 of the mixture of X",
        ),
    ],
)
def test_what_starts_alike_and_stays_alike_is_named_and_restarts_do_better(model, data, subject):
    with pytest.warns(bnet.BnetWarning, match=f"{subject} started alike.*restarts=5") as caught:
        stuck = model.fit(data)
    assert len(caught) == 1
    assert subject in str(stuck.report)
    assert model.fit(data, restarts=5).report.log_likelihoods[-1] > stuck.report.log_likelihoods[-1] + 0.1


def test_restarts_reach_the_maximum():
    assert hidden_class().fit(AGREEING, restarts=5).report.log_likelihoods[-1] == pytest.approx(20 * math.log(0.5))
    best = 3 * math.log(3 / 4) + math.log(1 / 4)
    assert symbols().fit(HALVES, restarts=5).report.log_likelihoods[-1] == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (symbols(emission=[[0.6, 0.4], [0.4, 0.6]]), HALVES),
        (bnet.HMM.from_arrays(start=[1, 0], transition=[[0.5, 0.5], [0, 1]], emission=EVEN), HALVES),
        (symbols(np.full((3, 3), 1 / 3), [[1, 0], [1, 0], [0, 1]]), HALVES),
        (hidden_class("{ * -> ? }"), AGREEING),
        (hidden_class(), dict.fromkeys("ABC", (True, False) * 3) | {"H": [True, True, False, False, None, None]}),
        (normals((0, 1e6)), {"Symbol": [-1, 0, 1, 1e6 - 1, 1e6, 1e6 + 1]}),
        (normals((2, 4)), {"Symbol": [3.0] * 5}),
        (normal_diagram(), {"Symbol": [-1, 0, 1, 4, 5, 6.0]}),
    ],
)
def test_sound_fits_are_silent(model, data):
    report = model.fit(data).report
    assert report.converged
    assert "alike" not in str(report)
    assert "collapsed" not in str(report)


@pytest.mark.parametrize(
    ("model", "values", "message"),
    [
        (normals(), [-1, 0, 1, 50.0], "Symbol given State = 1 has shrunk onto one reading, 50"),
        (normals(), [0, 0, 0, 4, 5, 6.0], "Symbol given State = 0 has shrunk onto a repeated value, 0"),
        (normals(), [-1, 0, 1, 50, 50.00001], "State = 1 has shrunk onto a repeated value, 50"),
        (normal_diagram(), [-1, 0, 1, 50.0], "Symbol given State = b has shrunk onto one reading, 50"),
        (normal_diagram(), [0, 0, 0, 4, 5, 6.0], "Symbol given State = a has shrunk onto a repeated value, 0"),
        (normals([[0, 0], [5, 5]]), [[0, 1], [1, 1], [-1, 1], [4, 6], [6, 5], [5, 4]], "dimension 1 of Symbol given"),
        (bnet.loads(MIXTURE.replace("X", "Symbol")), [-1, 0, 1, 0.5, -0.5, 50], "part . of the mixture of Symbol has"),
        (
            bnet.loads("var H; var Symbol real; P(H) = .5; P(Symbol | H) { true -> normal(0, 1); * -> normal(5, 1) }"),
            [-1, 0, 1, 50.0],
            "Symbol given not H has shrunk onto one reading",
        ),
    ],
)
def test_a_collapsed_normal_is_named(model, values, message):
    with pytest.warns(bnet.BnetWarning, match=f"{message}.*fewer states") as caught:
        model.fit({"Symbol": np.array(values, float)})
    assert len(caught) == 1


@pytest.mark.filterwarnings("ignore::bnet.BnetWarning")
def test_a_state_diagram_has_the_variance_floor_of_all_the_data():
    values = [-1, 0, 1, 50.0]
    deviations = normal_diagram().fit({"Symbol": values}).to_arrays()["deviations"]
    assert np.ravel(deviations) == pytest.approx([np.std(values[:3]), math.sqrt(1e-9 * np.var(values))])


def test_a_worth_keeps_a_normal_from_collapsing():
    emissions = "a emits normal(0, 1) worth 1; b emits normal(5, 1) worth 1"
    hmm = bnet.loads(DIAGRAM.format("var Symbol real", emissions)).hmm()
    assert hmm.fit({"Symbol": [0, 0, 0, 4, 5, 6.0]}, update=True).to_arrays()["deviations"].min() > 0.4


def test_a_sound_run_wins_over_a_collapsed_one():
    values = {"X": [-1.2, -0.4, 0, 0.3, 1.1, 4, 4.6, 5.1, 5.5, 6.2, 9]}
    start = bnet.loads("var X real; P(X) = mixture(0.9: normal(3, 3), 0.1: normal(9, 0.1))")
    with pytest.warns(bnet.BnetWarning, match="collapsed"):
        collapsed = start.fit(values)
    sound = start.fit(values, restarts=5)
    assert sound.report.log_likelihoods[-1] < collapsed.report.log_likelihoods[-1]
    assert "passed over" in str(sound.report)
    assert sound.log_likelihood({"X": [9.0]})[0] < 0


def test_complete_data_with_one_reading_in_a_class_get_a_note():
    net = bnet.loads("var C; var X real; P(C) = ?; P(X | C) = ?")
    assert "X given not C has shrunk onto one reading, 7" in str(net.fit({"C": [1, 1, 0], "X": [1, 2, 7]}).report)


def test_the_shell_warns(run):
    normals().save("m.bn")
    Path("t.csv").write_text("Symbol\n-1\n0\n1\n50\n")
    for command in ["fit"], ["hmm", "fit"]:
        status, _, messages = run(*command, "m.bn", "t.csv", "-o", "f.bn")
        assert status == 0
        assert "warning: a normal has collapsed" in messages


def test_an_objective_that_falls_is_not_convergence(monkeypatch):
    factors = iter([1, 1.5])
    monkeypatch.setattr(Poisson, "from_moments", classmethod(lambda cls, means, _: cls(means * next(factors, 1))))
    net = bnet.loads("var H; var N real; P(H) = 0.5; P(N | H) { true -> poisson(1); false -> poisson(9) }")
    with pytest.warns(bnet.BnetWarning, match="log-likelihood fell from .* in iteration 3"):
        assert not net.fit({"N": [0, 1, 2, 20, 22]}).report.converged


def test_em_goes_on_from_a_start_that_is_narrower_than_a_fit_can_be():
    text = "var H; var X, Y real; P(H) = 0.5; P(X) = normal(3, 1e-6)\n"
    net = bnet.loads(text + "P(Y | H) { true -> normal(4, 3); false -> normal(6, 3) }")
    fitted = net.fit({"X": [3.0] * 6, "Y": [-1, 0, 1, 9, 10, 11]})
    assert fitted.ask("P(H | Y = 3)") == pytest.approx(1)


def test_only_rows_without_a_prior_are_said_to_be_uniform():
    net = bnet.loads("var A, B, C; P(A) = ?; P(B | A) = ?; P(C | A) = ?")
    with pytest.warns(bnet.BnetWarning, match=r"are uniform[^:]*: 1 of C \(as for not A\)$"):
        fitted = net.fit(dict.fromkeys("ABC", (True,)), alpha={"B": [3, 1]})
    assert "keep their prior, or their numbers: 1 of B" in str(fitted.report)
    assert (fitted.ask("P(B | do(not A))"), fitted.ask("P(C | do(not A))")) == (0.75, 0.5)


def test_a_narrow_cluster_that_the_variance_floor_widens_is_reported():
    net = bnet.loads("var H; var X real; P(H) = ?; P(X | H) = ?")
    table = {"H": [True] * 4 + [False] * 4, "X": [-0.001, 0.001] * 2 + [999, 1001] * 2}
    assert "raised the deviation of X given H from 0.001 to 0.0158" in str(net.fit(table).report)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("gamma(?, ?)", "cannot learn 'Wait': no gamma distribution fits these values: 0 is not positive"),
        ("exponential(?)", "cannot learn 'Wait': .* they are all the same, and the likeliest would have an infinite"),
    ],
)
def test_values_that_a_family_cannot_fit_are_blamed_on_their_variable(row, message):
    with pytest.raises(bnet.DataError, match=message):
        bnet.loads(f"var Wait real; P(Wait) = {row}").fit({"Wait": [0, 0]})
