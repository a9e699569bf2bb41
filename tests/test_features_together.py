"""Small models that mix the features. Each job on them agrees with the others, or is refused with a `BnetError`."""

import math
import pickle
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import bnet


class Mixture(NamedTuple):
    """A model with a constant `c` that is 0.5, some queries, and the jobs and formats that must refuse it."""

    text: str
    queries: list[str]
    refused: str = ""
    formats: str = ""
    sequence: dict | None = None

    def load(self):
        return bnet.loads("const c = 0.5\n" + self.text)


NEED_PROBABILITIES = "predict score impute anomalies why sensitivity moral junction-tree"
NEED_UTILITIES = "solve policy tree"
ALL_FORMATS = "bif xmlbif net xdsl"

TREATMENT = """
    var Ill, Result, Cured; var Dose {0..2}
    decision Test; decision Treat knowing Test, Result
    P(Ill) = 0.3
    P(Result | Ill, Test) { *, false -> 0; true, * -> 0.9; false, * -> 0.1 }
    P(Dose | Treat) { true -> [0.1, 0.3, 0.6]; false -> exactly(0) }
    P(Cured | Ill, Dose) { false, * -> 1; true, * -> logistic(-2 + 2 * Dose) }
    utility Fee = -4 * c * Test - 6 * Dose
    utility Health(Cured) { true -> 100; false -> 0 }"""
INVESTMENT = """
    var Boom, Signal; var Price, Sales real
    decision Invest knowing Signal
    P(Boom) = 0.4
    P(Signal | Boom) = 0.3 + c * Boom
    P(Price | Boom) { true -> normal(6, 1); false -> normal(2, 1) }
    P(Sales | Invest, Price) { true -> normal(2 * Price, 0.7); false -> normal(Price, 1) }
    let Profit = Sales - c * Price
    utility Gain = Profit - 4 * Invest"""
COURSE = """
    var Skill {1..3}; P(Skill) = uniform
    hmm Game {
      var Win; var Die {1..3}
      P(Die[t]) = uniform
      P(Win[0] | Skill) = logistic(Skill - 2)
      P(Win[t] | Win[t-1], Skill, Die[t]) = c * Win[t-1] / Die[t] + Skill / 10
      let Points[t] = Die[t] * Win[t] + Skill
    }"""
MIXTURES = {
    "numbers in components and plates": Mixture(
        """var Demand {0..2}; P(Demand) = binomial(2, c)
           component Unit(Load, wear) {
             var Up[2]
             P(Up[i] | i, Load) = (1 - wear)^(1 + i + Load)
             let Output = 2 * count(Up) - Load
           }
           use A, B = Unit(Demand, 0.2)
           let Short = A.Output + B.Output < 3""",
        ["P(Short | Demand > 0)", "E(-Demand | Short)", "sd(Demand | do(A.Output = 0), not Short)"],
        NEED_UTILITIES,
    ),
    "decisions over numbers": Mixture(
        TREATMENT, ["P(Cured)", "meu()", "E(Fee + Health | Test)"], NEED_PROBABILITIES, "bif"
    ),
    "decisions over continuous variables": Mixture(
        INVESTMENT,
        ["P(Gain > 0)", "meu()", "E(Sales | Signal)"],
        f"{NEED_PROBABILITIES} exact",
        ALL_FORMATS,
    ),
    "continuous variables in components and plates": Mixture(
        """component Sensor(Truth) {
             var Broken; var Reading[2] real
             P(Broken) = 0.1
             P(Reading[i] | i, Broken, Truth) { *, true -> normal(0, 5); *, false -> normal(Truth + i, c) }
             let Mean = sum(Reading) / 2
           }
           var Kind {1..2}; var Level real
           P(Kind) = uniform
           P(Level | Kind) = normal(2 * Kind, c * Kind)
           use S = Sensor(Level)""",
        ["P(Level > 3 | Kind = 2)", "E(Level * Kind)", "sd(Level | Kind = 1)"],
        f"{NEED_UTILITIES} sensitivity exact",
        "bif xmlbif xdsl",
    ),
    "numbers in a template with an outside parent": Mixture(
        COURSE,
        ["P(Points[1] > 3 | Win[0])", "E(Skill | Win = [true, true, false])"],
        NEED_UTILITIES,
        ALL_FORMATS,
        {"Win": [True, None, False], "Points": [None, 4, None]},
    ),
    "a Kalman filter with numeric inputs and outside parents": Mixture(
        """var Site; var Bias real
           P(Site) = 0.3; P(Bias) = normal(0, c)
           hmm Room {
             var Power {0, 1}; var Warmth, Reading real
             P(Power[t]) = uniform
             P(Warmth[0]) = normal(2, 1)
             P(Warmth[t] | Warmth[t-1], Power[t]) = normal(c * Warmth[t-1] + 2 * Power[t], 0.3)
             P(Reading[t] | Warmth[t], Bias, Site) = normal(Warmth[t] + Bias * (2 * Site - 1), 1)
             let Error[t] = Reading[t] - Warmth[t]
           }""",
        ["P(Warmth[1] > 2 | Site)", "E(Bias | Reading = [3, 2])"],
        f"{NEED_UTILITIES} sensitivity exact",
        ALL_FORMATS,
        {"Reading": [2.5, None, 3.0], "Power": [0, 1, 1], "Site": True},
    ),
    "a template under a decision": Mixture(
        """var Frail; P(Frail) = 0.3
           decision Care knowing Frail
           hmm Course {
             var Ill; var Heat real
             P(Ill[0]) = 0.2
             P(Ill[t] | Ill[t-1], Care) = 0.1 + c * Ill[t-1] * (1 - Care)
             P(Heat[t] | Ill[t]) = normal(37 + 2 * Ill[t], 1)
           }
           utility Worth = Care * (3 * Frail - 1)""",
        ["P(Ill[2])", "meu()", "E(Heat[1] | Care, Heat[0] = 39)"],
        NEED_PROBABILITIES,
        ALL_FORMATS,
    ),
}
for_each_mixture = pytest.mark.parametrize("mixture", MIXTURES.values(), ids=MIXTURES)
SEQUENCES = {name: each for name, each in MIXTURES.items() if each.sequence}


@pytest.fixture(autouse=True)
def in_an_empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def answers(net, queries):
    return [net.ask(query) for query in queries]


def saved(net, extension="bn"):
    net.save(f"saved.{extension}")
    return bnet.load(f"saved.{extension}")


def cases_under(net, settings, count):
    parts = [net.sample(count, given=each, seed=seed).to_pandas() for seed, each in enumerate(settings)]
    return pd.concat(parts, ignore_index=True)


@for_each_mixture
def test_the_methods_agree(mixture):
    net = mixture.load()
    for query, answer in zip(mixture.queries, answers(net, mixture.queries), strict=True):
        for method in "enumeration", "elimination", "junction-tree", "decision-diagram":
            assert net.ask(query, method=method) == pytest.approx(answer)
        for method in "likelihood-weighting", "adaptive-importance", "gibbs":
            estimate = net.ask(query, method=method, samples=8000, seed=1)
            assert estimate == pytest.approx(answer, abs=5 * getattr(estimate, "stderr", 1e-9))
        assert float(net.steps(query).rpartition(" = ")[2]) == pytest.approx(answer, rel=1e-3)
        assert net.plan(query).feasible


@for_each_mixture
@pytest.mark.filterwarnings("ignore:.* so for other tools")
def test_copies_give_the_same_answers(mixture, run):
    net = mixture.load()
    net.save("formatted.bn")
    assert run("fmt", "formatted.bn")[0] == 0
    copies = [saved(net), bnet.load("formatted.bn"), pickle.loads(pickle.dumps(net))]
    for extension in ALL_FORMATS.split():
        if extension in mixture.formats.split():
            with pytest.raises(bnet.BnetError, match="cannot hold"):
                net.save(f"refused.{extension}")
        else:
            copies.append(saved(saved(net, extension)))
    for copy in copies:
        assert answers(copy, mixture.queries) == pytest.approx(answers(net, mixture.queries))


@for_each_mixture
def test_a_constant_that_is_set_acts_as_one_that_is_written(mixture):
    net, rewritten = mixture.load(), bnet.loads("const c = 0.4\n" + mixture.text)
    expected = answers(rewritten, mixture.queries)
    assert expected != answers(net, mixture.queries)
    assert answers(saved(net.with_constants(c=0.4)), mixture.queries) == pytest.approx(expected)
    assert [net.sweep(query, c=[0.4])[query][0] for query in mixture.queries] == pytest.approx(expected)


@for_each_mixture
@pytest.mark.filterwarnings("ignore:rows for combinations", "ignore:the answer is not exact", "ignore:this page will")
def test_each_job_is_done_or_refused(mixture):
    net, query = mixture.load(), mixture.queries[0]
    first = next(iter(net.variables))
    event, _, _ = query.removeprefix("P(").removesuffix(")").partition(" | ")
    given = {first: net.variables[first].states[0]}
    cases = net.sample(30, seed=1)
    jobs = {
        "exact": lambda: net.ask(query, exact=True),
        "marginals": lambda: net.marginals(given=given, continuous=True),
        "why": lambda: net.why(event, given=given),
        "next": lambda: net.next(event),
        "sensitivity": lambda: net.sensitivity(query),
        "solve": lambda: net.solve(given=given),
        "fit": lambda: saved(net.fit(cases, alpha=1)),
        "predict": lambda: net.predict(cases, first),
        "score": lambda: net.score(cases),
        "impute": lambda: net.impute(cases),
        "anomalies": lambda: net.anomalies(cases),
        "page": lambda: net.page(given=given),
    }
    for view in "structure", "tables", "posteriors", "policy", "tree", "moral", "junction-tree":
        jobs[view] = lambda view=view: net.draw("diagram.dot", show=view)
    refused = set()
    for name, job in jobs.items():
        try:
            str(job())
        except bnet.BnetError:
            refused.add(name)
    assert refused == set(mixture.refused.split())


@pytest.mark.parametrize("name", ["numbers in components and plates", "continuous variables in components and plates"])
def test_rows_with_gaps_are_scored_as_queries_are(name):
    net = MIXTURES[name].load()
    cases = net.sample(6, seed=1).to_pandas().astype(object)
    cases = cases.drop(columns="S.Mean", errors="ignore")
    cases = cases.mask(np.random.default_rng(1).random(cases.shape) < 0.4)
    target, rows = cases.columns[0], cases.to_dict("records")
    assert net.log_likelihood(cases) == pytest.approx([net.log_probability(row) for row in rows])
    posteriors = [net.query(target, given=row | {target: None}).array for row in rows]
    assert net.predict_proba(cases, target) == pytest.approx(np.array(posteriors))


@pytest.mark.parametrize("mixture", SEQUENCES.values(), ids=SEQUENCES)
def test_a_scan_agrees_with_the_unrolled_network(mixture):
    hmm, sequence = mixture.load().hmm(), mixture.sequence
    unrolled, smoothed = saved(hmm.unroll(3)), hmm.smooth(sequence)
    assert hmm.log_likelihood(sequence) == pytest.approx(unrolled.log_probability(sequence))
    for name, steps in smoothed.items():
        posterior = unrolled.query(f"{name}[1]" if unrolled.variables[name].index else name, given=sequence)
        if isinstance(posterior, bnet.Density):
            assert (steps.mean[1], steps.sd[1]) == pytest.approx((posterior.mean, posterior.sd), abs=1e-7)
        else:
            assert steps[1] == pytest.approx(posterior.array)


@pytest.mark.parametrize(
    ("text", "blanks", "settings"),
    [
        (
            TREATMENT,
            {"P(Ill) = 0.3": "P(Ill) = ?", "[0.1, 0.3, 0.6]": "?", "-2 + 2 * Dose": "? + ? * Dose"},
            ["Test, Treat", "Test, not Treat"],
        ),
        (INVESTMENT, {"normal(6, 1)": "?", "2 * Price, 0.7": "? * Price, ?"}, ["Invest", "not Invest"]),
    ],
    ids=["numbers", "continuous"],
)
def test_a_fitted_diagram_decides_as_the_true_one(text, blanks, settings):
    truth = Mixture(text, []).load()
    for numbers, blank in blanks.items():
        text = text.replace(numbers, blank)
    unknown = Mixture(text, []).load()
    with pytest.raises(bnet.QueryError, match="run fit"):
        unknown.solve()
    fitted = unknown.fit(cases_under(truth, settings, 5000))
    for copy in fitted, saved(fitted), pickle.loads(pickle.dumps(fitted)), fitted.with_constants(c=0.5):
        assert copy.ask("meu()") == pytest.approx(truth.ask("meu()"), rel=0.03)


@pytest.fixture(scope="module")
def smokers():
    truth = bnet.loads("""var Smokes, Cough, Cancer
        P(Smokes) = 0.5; P(Cough | Smokes) = 0.2 + Smokes / 2; P(Cancer | Smokes) = 0.05 + Smokes / 4""")
    return truth.sample(2000, seed=1)


@pytest.fixture
def screening(smokers):
    """A decision over a learned structure, in which no edge has a known direction."""
    bnet.learn(smokers).save("learned.bn")
    decision = "decision Scan knowing Cough; utility Benefit = Scan * (6 * Cancer - 1)"
    return bnet.loads(Path("learned.bn").read_text() + decision)


def test_a_decision_over_a_learned_structure_is_fitted_without_its_column(screening, smokers):
    refitted, frame = screening.fit(smokers), smokers.to_pandas() == "true"
    assert refitted.report.hidden == []
    smoking = frame.Smokes.value_counts(normalize=True)
    by_smoking = frame.groupby("Smokes").mean()
    benefit_with_cough = (smoking * by_smoking.Cough * (6 * by_smoking.Cancer - 1)).sum()
    assert saved(refitted).ask("meu()") == pytest.approx(benefit_with_cough, rel=1e-4)


def test_a_decision_needs_its_column_only_if_the_data_show_a_consequence():
    net = Mixture(TREATMENT.replace("P(Ill) = 0.3", "P(Ill) = ?"), []).load()
    fitted = net.fit({"Ill": [True, False, False, False], "Treat": [True, None, None, False]})
    assert fitted.ask("P(Ill)") == 0.25
    assert fitted.report.gaps == {}
    with pytest.raises(bnet.DataError, match="what was decided for 'Treat'"):
        net.fit({"Ill": [True, False], "Cured": [True, True]})


@pytest.mark.parametrize(
    "job",
    [
        lambda net, do: net.solve(do=do),
        lambda net, do: net.value_of_information("Smokes", do=do),
        lambda net, do: net.next(do=do),
        lambda net, do: net.query("Scan", do=do),
        lambda net, do: net.draw("policy.dot", show="policy", do=do),
        lambda net, do: net.draw("tree.dot", show="tree", do=do),
    ],
    ids=["solve", "value of information", "next", "query", "policy", "tree"],
)
def test_a_policy_warns_of_an_intervention_that_the_data_do_not_identify(screening, job):
    with pytest.warns(bnet.BnetWarning, match="depends on the direction of the edge") as caught:
        job(screening, {"Cough": True})
    assert len(caught) == 1


def test_a_sampler_solves_no_decision_that_its_target_does_not_depend_on():
    net = bnet.loads("""var Kind, Claim; var Life real
        P(Kind) = 0.5; P(Life | Kind) = exponential(1 + Kind); P(Claim | Life) = exp(-Life)
        decision Cover knowing Kind; utility Gain = Cover * (Life - 0.7)""")
    # Under a rate r, a claim has the probability r / (r + 1), and then the life has the rate r + 1.
    options = {"given": "Claim", "method": "likelihood-weighting", "samples": 20_000, "seed": 1}
    assert net.ask("P(Kind)", **options) == pytest.approx(4 / 7, abs=0.02)
    assert net.ask("E(Kind)", **options) == pytest.approx(4 / 7, abs=0.02)
    assert net.query("Life", **options).mean == pytest.approx(4 / 7 / 3 + 3 / 7 / 2, abs=0.02)
    assert net.log_probability({"Kind": True}, **options) == pytest.approx(math.log(4 / 7), abs=0.04)
    assert net.most_likely("Kind", **options).states == {"Kind": "true"}
    with pytest.raises(bnet.QueryError, match="no exact answer"):
        net.ask("P(Cover)", **options)


@pytest.mark.parametrize("column", ["Win", "win[0]", "Game.Points"])
@pytest.mark.parametrize("job", ["fit", "log_likelihood", "score", "impute", "anomalies", "predict", "cross_validate"])
def test_a_table_of_cases_cannot_hold_evidence_on_a_template(job, column):
    net = Mixture(COURSE, []).load()
    target = ["Skill"] if job in ("predict", "cross_validate") else []
    with pytest.raises(bnet.DataError, match="is about the template 'Game'"):
        getattr(net, job)({"Skill": [1, 2, 3] * 2, column: [1] * 6}, *target)


def test_a_query_with_no_exact_answer_has_no_exact_plan():
    net = bnet.loads("var X real; var B; P(X) = normal(0, 1); P(B | X) = logistic(X)")
    with pytest.raises(bnet.QueryError, match="depend on the continuous 'X'"):
        net.plan("P(B)")
    assert net.plan("P(B | X = 1)").feasible
    assert net.plan("P(B)", method="gibbs").feasible


@pytest.mark.parametrize("formula", ["-Die", "-Die + 2 - Win", "-2 * Die", "-(Die - Win)", "(-Die) ^ 2", "-Die ^ 2"])
def test_a_negation_is_printed_as_it_is_written(formula):
    net = bnet.loads("var Die {1..3}; var Win {0, 1}; P(Die) = uniform; P(Win) = uniform")
    shown, _, _ = net.steps(f"E({formula})").splitlines()[-1].strip().partition(" = ")
    assert "0 - " not in shown
    assert net.ask(shown, exact=True) == net.ask(f"E({formula})", exact=True)


@pytest.mark.parametrize("options", [{"method": "enumeration"}, {"method": "elimination"}, {"order": ["A"]}])
def test_steps_leave_out_an_intervention_on_a_continuous_variable_that_does_not_matter(options):
    net = bnet.loads("var A, B; var X real; P(A) = 0.3; P(B | A) = A / 2; P(X) = normal(0, 1)")
    assert net.steps("P(B | do(X = 1))", **options).endswith("= 0.15")
    assert net.plan("P(B | do(X = 1))", **options).feasible


def test_a_continuous_variable_that_is_set_blocks_a_path():
    net = bnet.loads("var A, B; var X real; P(X) = normal(0, 1); P(A | X) = logistic(X); P(B | X) = logistic(X)")
    (influence,) = net.why("A", given="B", do={"X": 1.0})
    assert influence.path is None


def test_steps_for_a_sequence_under_an_open_decision():
    net = MIXTURES["a template under a decision"].load()
    assert net.steps("P(Ill[0], Ill[1])").endswith(f"= {0.2 * (0.1 + 0.5 * 0.7):g}")


def test_a_job_that_takes_no_sampler_suggests_none():
    net = bnet.loads("var A, B, C; var X real; P(A) = 0.3; P(X | A) = normal(A, 1); P(B | X) = logistic(X); P(C) = 0.5")
    for job in net.why, net.next, lambda target, given: net.classify(target, over="C", given=given):
        with pytest.raises(bnet.QueryError, match=r"which is not observed$"):
            job("A", given="B")
