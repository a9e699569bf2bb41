from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import bnet
from bnet.sklearn import NaiveBayes

rng = np.random.default_rng(1)
CLASSES, WEIGHTS = rng.integers(3, size=300), rng.random(300)
COUNTS = rng.poisson(0.4 + CLASSES[:, None] * rng.random(120) / 8)
CATEGORIES, REALS = COUNTS[:, :6].clip(max=2), rng.normal(CLASSES[:, None], [1, 20, 0.1], (300, 3))


@pytest.mark.filterwarnings("ignore::bnet.BnetWarning")
@parametrize_with_checks([NaiveBayes()])
def test_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("kind", "peer", "data"),
    [
        (None, GaussianNB(var_smoothing=0), REALS),
        (None, CategoricalNB(alpha=0.5), CATEGORIES),
        (None, MultinomialNB(alpha=0.5), sparse.csr_array(COUNTS)),
        ("multinomial", MultinomialNB(alpha=0.5), COUNTS[:, :8] / 3),
        ("bernoulli", BernoulliNB(alpha=0.5), COUNTS[:, :8]),
        ("bernoulli", BernoulliNB(alpha=0.5), COUNTS),
    ],
)
def test_probabilities_equal_scikit_learns(kind, peer, data, tmp_path):
    ours = NaiveBayes(kinds=kind, alpha=0.5).fit(data, CLASSES, WEIGHTS)
    expected = peer.fit(data, CLASSES, WEIGHTS).predict_proba(data)
    np.testing.assert_allclose(ours.predict_proba(data), expected, rtol=0, atol=1e-11)
    stepwise = NaiveBayes(kinds=kind, alpha=0.5)
    for rows in slice(2), slice(2, 300):
        stepwise.partial_fit(data[rows], CLASSES[rows], [0, 1, 2], WEIGHTS[rows])
    np.testing.assert_allclose(stepwise.predict_proba(data), expected, rtol=0, atol=1e-11)
    ours.network_.save(tmp_path / "saved.bn")
    net, row = bnet.load(tmp_path / "saved.bn"), sparse.csr_array(data[:1]).toarray()[0]
    cells = [bool(cell) if kind == "bernoulli" else cell for cell in row.tolist()]
    evidence = {"X": cells} if "X" in net.variables else {f"x{at}": cell for at, cell in enumerate(cells)}
    assert net.query("Class", given=evidence).array == pytest.approx(expected[0], abs=1e-11)


@pytest.mark.parametrize(("kind", "accuracy"), [("bernoulli", 0.9765), ("multinomial", 0.9854)])
def test_spam(shared, kind, accuracy):
    lines = (shared / "data" / "sms.tsv").read_text(encoding="utf-8").splitlines()
    labels, texts = zip(*(line.split("\t", 1) for line in lines), strict=True)
    pipeline = make_pipeline(CountVectorizer(), NaiveBayes(kinds=kind)).fit(texts[:4000], labels[:4000])
    assert pipeline.score(texts[4000:], labels[4000:]) == pytest.approx(accuracy, abs=5e-5)


def test_the_variance_floor_is_per_feature_and_a_constant_says_nothing():
    points = [[mean + sign, 1e6 * sign, 0.1] for mean in (0, 4) for sign in (-1, 1)]
    classifier = NaiveBayes().fit(points, [0, 0, 1, 1])
    assert classifier.predict_proba([[0, 0, 0.1], [0, 0, 1e4]])[:, 0] == pytest.approx(0.999665, abs=1e-6)


def test_mixed_features_gaps_bins_and_unseen_categories(tmp_path):
    frame = pd.DataFrame({"age": [1.0, 2, 3, 10, np.nan], "town": ["a", "a", "b", None, "b"], "pets": [0, 0, 2, 1, 1]})
    classes = pd.Series(list("nnyyy"), name="buys")
    for binning, edge in ("width", 5.5), ("frequency", 2.5):
        classifier = NaiveBayes(kinds={"age": "binned", "pets": "bernoulli"}, bins=2, binning=binning).fit(
            frame, classes
        )
        classifier.network_.save(tmp_path / "m.bn")
        assert f"var age bins({edge})" in (tmp_path / "m.bn").read_text()
    assert bnet.load(tmp_path / "m.bn").ask("P(buys = y | age = 2.5)") == pytest.approx(9 / 11)
    with pytest.warns(bnet.BnetWarning, match=r"ignored 2 cells with an unknown state \(2 in town\)"):
        posteriors = classifier.predict_proba(pd.DataFrame({"age": 7.0, "town": ["c", "d"], "pets": np.nan}))
    assert posteriors[:, 1] == pytest.approx(9 / 11)


def test_the_class_prior_is_smoothed_only_by_its_own_option(run, shared):
    query = "P(PlayTennis = No | Outlook = Sunny, Temp = Cool, Humidity = High, Wind = Strong)"
    for options, answer in ([], "3025/4201"), (["--alpha", 0], "486/611"), (["--class-alpha", 1], "(0.7353)"):
        output = run("naive-bayes", shared / "data" / "tennis.csv", "--target", "PlayTennis", "-o", "m.bn", *options)[1]
        assert "Day       left out: it looks like an identifier" in output
        assert answer in run("query", "m.bn", query, "--exact")[1]


def test_titanic_from_the_shell(run, shared):
    table = shared / "data" / "titanic.csv"
    status, output, _ = run("naive-bayes", table, "--target", "Survived", "-o", "m.bn", "--folds", 10)
    treatments = dict(line.split(maxsplit=1) for line in output.splitlines())
    assert status == 0
    assert [name for name, text in treatments.items() if "left out" in text] == [
        "PassengerId",
        "Name",
        "Ticket",
        "Cabin",
    ]
    assert (treatments["Age"], treatments["gaps:"]) == ("gaussian", "177 in Age, 2 in Embarked")
    assert float(treatments["accuracy"].split()[-1].rstrip("%")) > 100 * 549 / 891
    assert [sum(map(int, treatments[state].split())) for state in "01"] == [549, 342]
    assert run("predict", "m.bn", table, "--target", "Survived")[1].count("\n") == 892
    assert run("naive-bayes", table, "--target", "Survived", "-o", "m.bn", "--bins", 4, "--ignore", "Fare,Sex")[0] == 0
    assert ("var Age bins(" in Path("m.bn").read_text(), "Fare" in Path("m.bn").read_text()) == (True, False)


def test_cross_validation_equals_scikit_learns(run):
    pd.DataFrame(CATEGORIES, columns=list("abcdef")).assign(y=CLASSES).to_csv("t.csv", index=False)
    folds = (pd.Series(CLASSES).groupby(CLASSES).cumcount() + CLASSES) % 4
    predicted = cross_val_predict(CategoricalNB(), CATEGORIES, CLASSES, cv=PredefinedSplit(folds))
    lines = run("naive-bayes", "t.csv", "--target", "y", "-o", "m.bn", "--folds", 4)[1].splitlines()
    assert [[*map(int, line.split()[1:])] for line in lines[-3:]] == confusion_matrix(CLASSES, predicted).tolist()


def test_the_four_classifiers_can_all_differ():
    net = bnet.loads(
        "var H {a, b, c}; var Seen; var Label {x, y, z}; P(H) = [0.6, 0.3, 0.1]\n"
        "P(Seen | H) { a -> 0.2; b -> 0.3; c -> 0.9 }\n"
        "P(Label | H) { a -> [0.6, 0.4, 0]; b -> [0, 1, 0]; c -> [0, 0.4, 0.6] }"
    )
    verdicts = net.classify("Label", over="H", given="Seen", seed=1)
    assert (verdicts.map.state, verdicts.optimal.state, verdicts.ml.state) == ("x", "y", "z")
    assert verdicts.optimal.probabilities == pytest.approx({"x": 0.24, "y": 0.58, "z": 0.18})
    assert verdicts.gibbs.probabilities == pytest.approx({"x": 0.4, "y": 0.3, "z": 0.3})
