"""The methods for the rows of a table, the choice among them, and its plan."""

import json
import math
import subprocess
import sys
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import sparse

import bnet
from bnet.data.reading import Reader
from bnet.inference.rows import planner, separate
from tests.networks import random_spec, rngs

SHARED, SEPARATE, QUERIES = "one circuit for all rows", "a plan for each row", "a query for each row"
MIXED = """
    var A {a, b, c}; var B, C; var X, N real; P(A) = [0.2, 0.3, 0.5]; P(C | B) { true -> 1; false -> 0.25 }
    P(B | A) { a -> 0; b -> 0.7; c -> 0.1 }; P(N | C) { true -> poisson(3); false -> poisson(1) }
    P(X | A) { a -> normal(1, 1); b -> normal(0, 1); c -> normal(1e-9, 1) }
"""


def with_gaps(net, rows, share):
    frame = net.sample(rows, seed=1).to_pandas()
    return frame.mask(np.random.default_rng(1).random(frame.shape) < share)


def evidence_of(frame):
    return [row.dropna().to_dict() for _, row in frame.iterrows()]


@pytest.mark.usefixtures("with_kernels")
@settings(max_examples=25)
@given(rng=rngs)
def test_rows_with_several_components_and_many_zeros_agree_with_queries(rng):
    spec = random_spec(rng, rng.randint(8, 25), sizes=(1, 2, 3, 4, 5), weights=(0, 0, 0, 1, 4))
    net, target = bnet.loads(spec.text), rng.choice(list(spec.states))
    cases, rows = net.sample(8, seed=1), []
    for position in range(8):
        share = rng.choice([0.1, 0.5, 0.8])
        rows.append({name: cases[name][position] for name in cases if rng.random() < share and name != target})
        # A cell that is changed makes many rows impossible, often far from the target.
        for name in rng.sample(list(rows[-1]), min(position % 2, len(rows[-1]))):
            rows[-1][name] = rng.choice(spec.states[name])

    def table(rows):
        return {name: [row.get(name) for row in rows] for name in spec.states}

    assert net.plan("", table=table(rows)).method == SEPARATE
    logs = [net.log_probability(row, method="elimination") for row in rows]
    assert net.log_likelihood(table(rows)) == pytest.approx(logs, abs=1e-10)
    possible = [row for row, log in zip(rows, logs, strict=True) if log > -math.inf]
    expected = [net.query(target, given=row, method="elimination").array for row in possible]
    np.testing.assert_allclose(net.predict_proba(table(possible), target), expected, atol=1e-12)
    for row in rows:
        if row not in possible:
            with pytest.raises(bnet.ImpossibleEvidence, match="row 1:"):
                net.predict_proba(table([possible[0], row]), target)


@pytest.mark.usefixtures("every_row_method")
@pytest.mark.parametrize("weights", [(0, 1, 2, 5), (1, 10**120, 10**280)])
@settings(max_examples=15)
@given(rng=rngs)
def test_expected_counts_equal_those_of_the_joint_table(weights, rng):
    spec = random_spec(rng, rng.randint(2, 5), sizes=(2, 3), weights=weights)
    net = bnet.loads(spec.text)
    worlds = [(world, mass) for world, mass in spec.worlds() if mass]
    # With every leaf observed, no variable is barren, and the counts are those of the textbook.
    parents = {parent for each in spec.parents.values() for parent in each}
    rows = [
        {name: state for name, state in rng.choice(worlds)[0].items() if name not in parents or rng.random() < 0.5}
        for _ in range(4)
    ]
    row_weights = [1, 2, 0.5, 3]
    expected = Counter()
    for row, weight in zip(rows, row_weights, strict=True):
        total = spec.mass(row)
        for world, mass in spec.worlds(row):
            for name, family in spec.parents.items():
                expected[name, tuple(world[each] for each in family), world[name]] += weight * float(mass / total)

    table = {name: [row.get(name) for row in rows] for name in spec.states}
    counts = expected_counts(net, table, row_weights)
    for name, rows_of_cpt in spec.rows.items():
        of_cpt = [[expected[name, key, state] for state in spec.states[name]] for key in rows_of_cpt]
        np.testing.assert_allclose(counts[name], of_cpt, atol=1e-9)


def expected_counts(net, table, weights):
    """Return the E-step's counts for each variable."""
    model, counts = net._document.model, Counter()
    (records,) = Reader(table, model, weights=np.array(weights, float))
    for piece in planner.evaluate(net._engine, records, counting=True):
        counts.update({name: piece.counts[model.family(name).distribution.cpt] for name in model.names})
    return counts


@pytest.mark.filterwarnings("ignore::bnet.BnetWarning")
def test_em_takes_the_same_steps_with_and_without_kernels(use_kernels):
    net = bnet.loads(MIXED.replace("1e-9", "4"))
    frame = with_gaps(net, 300, 0.4)
    histories = []
    for forced in False, True:
        use_kernels(forced)
        assert net.plan("", table=frame).method == (SEPARATE if forced else SHARED)
        histories.append(net.fit(frame, alpha=1, iterations=5).report.log_likelihoods)
    assert histories[0] == pytest.approx(histories[1], rel=1e-12)


@pytest.mark.usefixtures("every_row_method")
def test_every_method_counts_the_same_barren_variables():
    net = bnet.loads("""
        var A, B, C; P(A) = 0.3; P(B | A) { true -> 0.9; false -> 0.2 }; P(C | B) { true -> 0.6; false -> 0.1 }
    """)
    counts = expected_counts(net, {"A": [True, False], "B": [None, True], "C": [None, True]}, [1, 1])
    # In the first row B is counted, since it has a child, but the leaf C is not.
    np.testing.assert_allclose(counts["B"], [[0.9, 0.1], [1, 0]])
    np.testing.assert_allclose(counts["C"], [[1, 0], [0, 0]])


@pytest.mark.usefixtures("every_row_method")
def test_a_small_posterior_survives_where_its_joint_probability_underflows():
    net = bnet.loads("""
        var T, H, A, B; P(T) = 0.5; P(H | T) { true -> 1; false -> 0 }
        P(A | H) { true -> 1e-200; false -> 1e-120 }; P(B | H) { true -> 1e-140; false -> 1e-120 }
    """)
    np.testing.assert_allclose(net.predict_proba({"A": [True] * 3, "B": [True] * 3}, "T"), [[1e-100, 1]] * 3, rtol=1e-9)


@pytest.mark.usefixtures("every_row_method")
def test_gaps_in_a_variable_of_many_states_stay_within_the_memory_limit():
    states = ", ".join(f"s{number}" for number in range(3000))
    net = bnet.loads(f"var X {{{states}}}; var Y; P(X) = uniform; P(Y | X) {{ s0 -> 0.9; * -> 0.2 }}")
    net, table = net.with_memory_limit("10 MB"), {"X": ["s0", "s2999", None], "Y": [True] * 3}
    net.log_likelihood(table)  # This may load kernels.
    tracemalloc.start()
    logs = net.log_likelihood(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.exp(logs) == pytest.approx([0.9 / 3000, 0.2 / 3000, 0.2 + 0.7 / 3000], rel=1e-10)
    assert peak < 10e6


@pytest.mark.usefixtures("with_kernels")
def test_threads_change_no_digit_under_a_small_memory_limit(shared, monkeypatch):
    import numba

    net = bnet.load(shared / "networks" / "alarm.bif.gz").with_memory_limit("10 kB")
    frame, logs = with_gaps(net, 40, 0.6), []
    for threads in 1, 2, 16:
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        logs.append(net.log_likelihood(frame).tolist())
    assert logs[0] == logs[1] == logs[2]


@pytest.mark.usefixtures("every_row_method")
def test_continuous_leaves_and_outliers_agree_with_queries():
    net = bnet.loads(MIXED)
    frame = with_gaps(net, 30, 0.4)
    frame.loc[:3, "X"], frame.loc[:2, "B"] = [50, 1e9, -1e9, 1e9], "true"
    frame.loc[:3, ["A", "C"]] = None
    rows = evidence_of(frame)
    assert net.log_likelihood(frame) == pytest.approx([net.log_probability(row) for row in rows], rel=1e-12)
    for target in "A", "C":
        expected = [net.query(target, given=row).array for row in evidence_of(frame.drop(columns=target))]
        np.testing.assert_allclose(net.predict_proba(frame, target), expected, rtol=1e-9, atol=1e-200)


@pytest.mark.usefixtures("every_row_method")
def test_a_sparse_plate_with_a_missing_parent_is_its_dense_form():
    net = bnet.loads("""
        var A, B, W[6]; P(A) = 0.3; P(B | A) { true -> 0.9; false -> 0.2 }; P(W[i] | B) { true -> 0.7; false -> 0.1 }
    """)
    words = np.random.default_rng(1).random((5, 6)) < 0.4
    others = {"A": [True, None, None, False, None], "B": [None, True, None, None, False]}
    dense, thin = {**others, "W": words}, {**others, "W": sparse.csr_array(words)}
    assert net.log_likelihood(thin) == pytest.approx(net.log_likelihood(dense))
    np.testing.assert_allclose(net.predict_proba(thin, "A"), net.predict_proba(dense, "A"))
    fits = [net.fit(table, alpha=1, iterations=3).ask("P(W[0] | B)") for table in (dense, thin)]
    assert fits[0] == pytest.approx(fits[1])


@pytest.mark.usefixtures("every_row_method")
def test_a_row_over_the_memory_limit_is_refused():
    net = bnet.example("burglary").with_memory_limit(40)
    with pytest.raises(bnet.TooLarge):
        net.log_likelihood({"JohnCalls": [True, False], "MaryCalls": [True, None]})


@pytest.mark.usefixtures("with_kernels")
def test_jobs_in_threads_give_what_one_job_does(monkeypatch):
    net = bnet.loads(MIXED)
    frame = with_gaps(net, 500, 0.3)
    whole = net.predict_proba(frame, "B"), net.fit(frame, alpha=1, iterations=2).report.log_likelihoods
    monkeypatch.setattr(separate.SeparatePlans, "job_size", 70)
    monkeypatch.setattr("bnet.kernels.threads.thread_count", lambda: 2)
    np.testing.assert_array_equal(net.predict_proba(frame, "B"), whole[0])
    assert net.fit(frame, alpha=1, iterations=2).report.log_likelihoods == pytest.approx(whole[1], rel=1e-12)


@pytest.mark.usefixtures("both_paths")
def test_a_column_whose_first_value_comes_late_is_used():
    net = bnet.example("leukemia")
    posteriors = net.predict_proba({"Test": [None] * 2000 + ["positive"]}, "Ill")
    assert posteriors[[0, -1], 0] == pytest.approx([0.008, net.query("Ill", given={"Test": "positive"})["true"]])


def test_reading_ahead_in_threads_keeps_the_rows_and_their_errors_in_order(monkeypatch):
    net = bnet.example("monty_hall")
    frame = with_gaps(net, 1500, 0.2).astype("str")
    expected = net.predict_proba(frame, "Car")
    monkeypatch.setattr("bnet.kernels.threads.thread_count", lambda: 2)
    for name in "raw_tables.CELLS_IN_A_CHUNK", "sources.CELLS_FOR_THREADS", "plain_states.CELLS_FOR_THREADS":
        monkeypatch.setattr(f"bnet.data.{name}", 1)
    monkeypatch.setattr("bnet.data.plain_states._CELLS_IN_A_BLOCK", 1)
    np.testing.assert_allclose(net.predict_proba(frame, "Car"), expected, rtol=1e-12)
    frame.loc[[700, 1400], ["Pick", "Opens"]] = "A"
    with pytest.raises(bnet.ImpossibleEvidence, match="row 700:"):
        net.predict_proba(frame, "Car")
    frame.loc[[300, 600], "Pick"] = "D"
    with pytest.raises(bnet.DataError, match="row 300,"):
        net.fit(frame)


@pytest.mark.parametrize("name", ["link", "munin1"])
def test_rows_that_are_mostly_missing_agree_with_queries(shared, name):
    net = bnet.load(shared / "networks" / f"{name}.bif.gz").compile()
    target = list(net.variables)[20]
    frame = with_gaps(net, 40, 0.9).drop(columns=target)
    rows = evidence_of(frame)
    assert net.log_likelihood(frame) == pytest.approx([net.log_probability(row) for row in rows], abs=1e-9)
    expected = [net.query(target, given=row).array for row in rows]
    np.testing.assert_allclose(net.predict_proba(frame, target), expected, atol=1e-9)


@pytest.mark.usefixtures("with_kernels")
def test_a_long_ladder_of_latent_variables_agrees_with_elimination():
    builder, noisy = bnet.Builder(), [[[0.9, 0.1], [0.4, 0.6]], [[0.3, 0.7], [0.2, 0.8]]]
    for name in "A0", "B0":
        builder.add(name, [0.3, 0.7], states=["x", "y"])
    for step in range(1, 400):
        for name in "AB":
            builder.add(f"{name}{step}", noisy[0], states=["x", "y"], parents=[f"{name}{step - 1}"])
        builder.add(f"C{step}", noisy, states=["x", "y"], parents=[f"A{step}", f"B{step}"])
    net, row = builder.build(), {f"C{step}": "xy"[step % 3 == 0] for step in range(1, 400)}
    table = {name: [state] for name, state in row.items()}
    assert net.log_likelihood(table)[0] == pytest.approx(net.log_probability(row, method="elimination"))
    assert net.predict_proba(table, "A200")[0] == pytest.approx(
        net.query("A200", given=row, method="elimination").array
    )


def test_the_rows_share_a_plan_only_where_that_is_cheaper(shared, use_kernels):
    net = bnet.load(shared / "networks" / "barley.bif.gz")
    scattered = with_gaps(net, 30_000, 0.2)
    alike = with_gaps(net, 30_000, 0).drop(columns=["ntilg", "nopt"])
    use_kernels(True)
    separately, together = net.plan("P(protein)", table=scattered), net.plan("", table=alike)
    assert (separately.method, together.method) == (SEPARATE, SHARED)
    assert separately.work < 30_000 * 10**4
    assert sorted(together.order) == ["nopt", "ntilg"]
    assert net.plan("", table=alike[:5]).method == SEPARATE
    use_kernels(False)
    assert net.plan("P(protein)", table=scattered[:50]).method == QUERIES
    assert net.plan("", table=alike[:50]).method == SHARED


def test_the_plan_of_a_table_in_the_shell(run, tmp_path):
    (tmp_path / "calls.csv").write_text("JohnCalls,Earthquake\ntrue,false\n,true\n")
    status, output, _ = run("plan", "burglary", "P(Burglary)", "--table", "calls.csv", "--json")
    plan = json.loads(output)
    assert (status, plan["method"], plan["feasible"]) == (0, SHARED, True)
    assert (plan["pruned"], plan["order"]) == (["MaryCalls"], ["Alarm", "JohnCalls"])
    assert "Burglary, Alarm, JohnCalls" in run("plan", "burglary", "", "--table", "calls.csv")[1]
    assert "would be refused" in run("plan", "burglary", "", "--table", "calls.csv", "--memory-limit", "10")[1]


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        ("P(Burglary | Alarm)", {}, "P\\(X\\) for one variable"),
        ("P(Burglary, Alarm)", {}, "P\\(X\\) for one variable"),
        ("P(Burglary)", {"given": "Alarm"}, "no evidence or method"),
        ("P(Burglary)", {"method": "gibbs"}, "no evidence or method"),
        ("P(Burglary)", {"table": {"Alarm": []}}, "no rows"),
    ],
)
def test_what_a_table_cannot_be_asked(query, options, message):
    with pytest.raises(bnet.QueryError, match=message):
        bnet.example("burglary").plan(query, **{"table": {"Alarm": [True]}, **options})


def test_small_jobs_import_neither_numba_nor_pandas(tmp_path):
    (tmp_path / "cases.csv").write_text("X,N,B\n0.5,,true\n,2,\n")
    program = """
import sys, bnet
net = bnet.example("burglary")
table = {"JohnCalls": [True, None, False] * 20, "Alarm": [None, True, False] * 20, "Burglary": [True, False, None] * 20}
net.predict_proba(table, "Burglary"), net.log_likelihood(table), net.fit(table, only="Burglary", iterations=20)
mixed = bnet.loads(sys.argv[1])
mixed.predict_proba({"X": [0.5, None], "N": [None, 2]}, "A"), mixed.predict_proba(sys.argv[2], "A")
print({"numba", "pandas"} & sys.modules.keys())
"""
    command = [sys.executable, "-c", program, MIXED, tmp_path / "cases.csv"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "set()\n"
