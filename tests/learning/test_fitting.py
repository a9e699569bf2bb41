import random
from collections import Counter
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import bnet
from tests.networks import random_spec, rngs

PAIR = "var A {a, b}; var B {x, y}; P(A) = ?; P(B | A) = ?"
FROZEN = Path(__file__).parents[1] / "formats" / "frozen" / "version1.bn"
may_warn = pytest.mark.filterwarnings("ignore::bnet.BnetWarning")


def with_gaps(table, share, seed=0):
    rng = random.Random(seed)
    return {name: [None if rng.random() < share else cell for cell in table[name]] for name in table}


def reloaded(net, tmp_path):
    net.save(tmp_path / "fitted.bn")
    return bnet.load(tmp_path / "fitted.bn")


def never_falls(net):
    history = np.array(net.report.log_likelihoods)
    return len(history) > 1 and (np.diff(history) >= -1e-11 * abs(history[0])).all()


@given(rngs)
def test_complete_data_give_the_smoothed_counts_as_exact_fractions(tmp_path_factory, rng):
    spec = random_spec(rng, 4)
    table, weights = bnet.loads(spec.text).sample(30, seed=1), [rng.randrange(3) + 1 for _ in range(30)]
    fitted = reloaded(bnet.loads(spec.text).fit(table, alpha=0.5, weights=weights), tmp_path_factory.mktemp("fit"))
    for name, parents in spec.parents.items():
        counts = Counter()
        for *key, weight in zip(*(table[each] for each in (*parents, name)), weights, strict=True):
            counts[tuple(key)] += weight
        for key in spec.rows[name]:
            row = [counts[(*key, state)] + Fraction(1, 2) for state in spec.states[name]]
            spec.rows[name][key] = [count / sum(row) for count in row]
    joint = fitted.ask(f"table({', '.join(spec.states)})", exact=True)
    assert list(joint.values()) == spec.posterior(list(spec.states))


@may_warn
@given(rngs)
def test_em_ends_where_its_expected_counts_give_its_own_tables(rng):
    spec = random_spec(rng, 3, sizes=(2, 3), weights=(1, 2, 5))
    table = with_gaps(bnet.loads(spec.text).sample(40, seed=1), 0.3)
    fitted = bnet.loads(spec.text).fit(table, alpha=1, tolerance=1e-15)
    rows = [
        {name: cell for name, cell in zip(table, row, strict=True) if cell} for row in zip(*table.values(), strict=True)
    ]
    for name, parents in spec.parents.items():
        # With one count added to each cell, the stationary point of the likelihood has this form.
        joint = fitted.query([*parents, name]).array
        own = joint / joint.sum(axis=-1, keepdims=True)
        counts = 1 + sum(fitted.query([*parents, name], given=row, method="enumeration").array for row in rows)
        np.testing.assert_allclose(own, counts / counts.sum(axis=-1, keepdims=True), atol=1e-6)
    assert not fitted.report.log_likelihoods or never_falls(fitted)


def test_no_row_is_dropped():
    fitted = bnet.loads(PAIR).fit({"A": ["a"] * 4 + ["b"] * 6, "B": list("xxxyxy") + [None] * 4})
    assert fitted.ask("P(A = a)", exact=True) == Fraction(2, 5)
    assert (fitted.report.rows, fitted.report.gaps, fitted.report.log_likelihoods) == (10, {"B": 4}, [])


def test_states_keep_their_declared_order_and_spellings_are_one_state():
    net = bnet.loads("var L {low, mid, high}; var A {yes, None}; P(L) = ?; P(A) = ?")
    fitted = net.fit({"L": ["high", "mid", "high", "low"], "A": [" yes", "Yes", "yes", "None"]})
    assert (fitted.query("L").array.tolist(), fitted.query("A")["None"]) == ([0.25, 0.25, 0.5], 0.25)


def test_a_combination_that_never_occurs():
    with pytest.warns(bnet.BnetWarning, match=r"never occur are uniform.*1 of B \(as for A = b\)"):
        fitted = bnet.loads(PAIR).fit({"A": ["a"], "B": ["x"]})
    assert (fitted.query("B", do={"A": "b"}).array.tolist(), fitted.report.unseen) == ([0.5, 0.5], {"B": 1})


def test_a_table_that_is_too_large_is_named():
    names = [f"V{number}" for number in range(35)]
    net = bnet.loads(
        "\n".join([*(f"var {each}; P({each}) = ?" for each in names), f"var Big; P(Big | {', '.join(names)}) = ?"])
    )
    with pytest.raises(bnet.TooLarge, match="'Big'"):
        net.fit({"Big": [True]})


def test_a_hidden_cause_is_recovered_and_keeps_its_meaning_if_it_had_one():
    text = "var H, X, Y, Z; P(H) = 0.8\n" + "".join(f"P({v} | H) {{ true -> 0.9; false -> 0.1 }}\n" for v in "XYZ")
    table = bnet.loads(text).sample(20_000, seed=1).to_pandas().drop(columns="H")
    blind = bnet.loads("var H, X, Y, Z; P(H) = ?; P(X | H) = ?; P(Y | H) = ?; P(Z | H) = ?").fit(table)
    assert sorted(blind.query("H").array) == pytest.approx([0.2, 0.8], abs=0.015)
    assert (blind.report.hidden, never_falls(blind)) == (["H"], True)
    assert blind.report.log_likelihoods[-1] == pytest.approx(blind.log_likelihood(table).sum())
    assert bnet.loads(text).fit(table).ask("P(X | H)") == pytest.approx(0.9, abs=0.015)


def test_noisy_tables_normals_mixtures_and_counts_are_recovered(tmp_path):
    text = """
        var A, B, E; var T, M, N real; var V real[2]
        P(A) = 0.4; P(B) = 0.5
        P(E | A, B) = noisy_or(A: {0}, B: {1}, leak: {2})
        P(T | A) {{ true -> {3}; false -> normal(0, 1) }}
        P(M) = {4}
        P(N | B) {{ true -> {5}; false -> {6} }}
        P(V | E) {{ true -> {7}; false -> {8} }}
    """
    numbers = [0.7, 0.3, 0.1, "normal(3, 2)", "mixture(0.3: normal(1e9, 1), 0.7: normal(1e9 + 9, 2))"]
    numbers += ["poisson(6)", "poisson(1)", "normal([1, 2], [1, 3])", "normal(0, 1)"]
    truth = bnet.loads(text.format(*numbers))
    table = truth.sample(10_000, seed=1).to_pandas()
    table.loc[::3, ["A", "T"]], table.loc[::4, "B"] = None, None
    marks = [*"????", "mixture(?: ?, ?: ?)".replace(": ?", ": normal(?, ?)"), "poisson(?)", "poisson(?)", "?", "?"]
    fitted = bnet.loads(text.format(*marks)).fit(table, restarts=2)
    fresh, again = truth.sample(5000, seed=2), reloaded(fitted, tmp_path)
    assert never_falls(fitted)
    assert fitted.log_likelihood(fresh).mean() == pytest.approx(truth.log_likelihood(fresh).mean(), abs=0.005)
    np.testing.assert_allclose(again.log_likelihood(fresh), fitted.log_likelihood(fresh), rtol=1e-13)
    assert again.ask("P(not E | A, not B)") == pytest.approx(0.3 * 0.9, abs=0.03)
    assert "P(A) = 0.4; P(B) = 0.5" in (tmp_path / "fitted.bn").read_text()


@may_warn
def test_every_construct_can_be_relearned_and_saved(tmp_path):
    net = bnet.load(FROZEN)
    table = net.sample(3000, seed=1)
    fitted = net.fit(table, alpha=0.01, iterations=30)
    logs = fitted.log_likelihood(table)
    assert 0 < logs.mean() - net.log_likelihood(table).mean() < 0.02
    np.testing.assert_allclose(reloaded(fitted, tmp_path).log_likelihood(table), logs, rtol=1e-12)


def test_priors():
    table = {"A": ["a", "a", "b"], "B": ["x", "x", "y"]}

    def learned(**options):
        return bnet.loads(PAIR).fit(table, **options).ask("P(B = x | A = a)", exact=True)

    assert learned(ess=4) == Fraction(3, 4)
    assert learned(alpha={"B": {"x": 1, "y": 5}}) == learned(alpha={"B": [2, 6]}, estimate="map") == Fraction(3, 8)
    for options in {"alpha": -1}, {"alpha": {"C": 1}}, {"alpha": [1, 2, 3]}, {"alpha": 0.5, "estimate": "map"}:
        with pytest.raises(bnet.QueryError):
            learned(**options)


@settings(max_examples=10)
@given(rngs)
def test_updating_a_saved_model_equals_fitting_all_the_data(tmp_path_factory, rng):
    text = random_spec(rng, 3, sizes=(2, 3), weights=(1, 2)).text + "\nvar T real; P(T | V0) { * -> normal(5, 2) }"
    net, table = bnet.loads(text), bnet.loads(text).sample(200, seed=1).to_pandas()
    first = reloaded(net.fit(table[:120], alpha=1), tmp_path_factory.mktemp("fit"))
    updated, whole = first.fit(table[120:], update=True), net.fit(table, alpha=1)
    np.testing.assert_allclose(updated.log_likelihood(table), whole.log_likelihood(table), rtol=1e-12)


def test_tied_rows_components_and_only(tmp_path):
    net = bnet.loads(
        "var A, B; P(A) = 1/3; P(B | A) { * -> ? }  # tied\n"
        "component Lamp() { var On; P(On) = ? }\nuse L, R = Lamp()\nlet Both = L.On and R.On"
    )
    table = {"A": [1, 0, 0], "B": [1, 1, 0], "L.On": ["yes", "yes", "yes"], "R.On": ["TRUE", "no", "0"]}
    with pytest.raises(bnet.QueryError, match=r"'L\.On' has a '\?'; run fit"):
        net.query("Both")
    assert net.ask("P(A)") == pytest.approx(1 / 3)
    assert reloaded(net.fit(table), tmp_path).ask("P(Both, B, A)", exact=True) == Fraction(4, 9) * Fraction(2, 9)
    assert "* -> 2/3 worth 3 }  # tied" in (tmp_path / "fitted.bn").read_text()
    assert "P(On) = ?" in (reloaded(net.fit(table, only="B"), tmp_path) and (tmp_path / "fitted.bn").read_text())


def test_a_row_that_the_fixed_tables_rule_out_is_named():
    net = bnet.loads("var A, B, H; P(A) = 1; P(H) = ?; P(B | H) = ?")
    with pytest.raises(bnet.ImpossibleEvidence, match=r"the table, row 1: .*not A has probability 0"):
        net.fit({"A": [True, False], "B": [True, True]})


def test_the_commands(run, shared):
    status, output, _ = run("fit", "tennis", shared / "data" / "tennis.csv", "-o", "t.bn")
    assert (status, output) == (0, "14 rows used\ncolumns not used: Day\n")
    assert "No  -> {Sunny: 3/5, Rain: 2/5} worth 5" in Path("t.bn").read_text()
    assert run("draw", "tennis", "--show", "tables", "-o", "t.svg")[0] == 0
    Path("new.csv").write_text("outlook,temp,humidity,wind\nSunny,Cool,High,Strong\n,,,\nFoggy,,,Weak\n")
    status, _, messages = run("predict", "t.bn", "new.csv", "--target", "PlayTennis", "-o", "out.csv")
    assert "ignored 1 cell with an unknown state (1 in Outlook); the first is in new.csv, row 4" in messages
    scored = pd.read_csv("out.csv")
    assert scored["PlayTennis"].tolist() == ["No", "Yes", "Yes"]
    assert scored["P(PlayTennis = No)"].tolist() == pytest.approx([486 / 611, 5 / 14, 1 / 4])


@pytest.mark.parametrize("declaration", ["{false, true}", "{x, y, z}", "real"])
def test_variables_that_share_a_table_must_have_the_same_states(declaration):
    network = bnet.loads(f"component C(X) {{ P(X) = ? }}; var A; var B {declaration}; use a = C(A); use b = C(B)")
    with pytest.raises(bnet.ModelError, match="A, B share one table, so they must have the same states"):
        network.fit({"A": [True, True]})


def test_a_member_without_a_table_of_its_own_cannot_be_learned_alone():
    with pytest.raises(bnet.QueryError, match="no table of its own; name its plate, 'X'"):
        bnet.loads("var X[3]; P(X[i]) = 0.5").fit({"X[2]": [True]}, only="X[2]")


def test_counting_in_threads_gives_the_frequencies(monkeypatch):
    monkeypatch.setattr("bnet.kernels.threads.thread_count", lambda: 3)
    net = bnet.example("asia")
    frame = net.sample(20_000, seed=1).to_pandas()
    frame.loc[::3, "dysp"] = None
    fitted = net.fit(frame, only=["smoke", "bronc", "lung", "xray"])
    for child in "bronc", "lung":
        frequency = (frame[child][frame["smoke"] == "yes"] == "yes").mean()
        assert fitted.query(child, given={"smoke": "yes"})["yes"] == pytest.approx(frequency)


def test_a_variable_that_weights_the_rows_does_so_by_the_numbers_that_its_states_name():
    net, table = bnet.loads("var N {1, 2, 3}; var B; P(N) = ?; P(B) = ?"), {"N": [1, 2, 3], "B": [True, False, False]}
    assert net.fit(table, weights="N").query("B")["true"] == pytest.approx(1 / 6)
    assert net.fit({" n ": table["N"], "B": table["B"]}, weights="N").query("B")["true"] == pytest.approx(1 / 6)
    with pytest.raises(bnet.DataError, match="may be meant for a variable"):
        net.fit(table, weights="n")
    with pytest.raises(bnet.DataError, match="'B' cannot hold the weights"):
        net.fit(table, weights="B")
    with pytest.raises(bnet.DataError, match="row 1: a weight must be a number"):
        net.fit({**table, "N": [1, None, 3]}, weights="N")
