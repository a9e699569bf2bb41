"""Columns from which naive Bayes could learn something else than was meant."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, MultinomialNB

import bnet
from bnet.sklearn import NaiveBayes

GENES, ILL = ["AA", "AA", "Aa", "Aa", "aa", "aa"], ["no"] * 4 + ["yes"] * 2


def alternating(values):
    return [position % 2 for position in range(len(values))]


def fitted(values, **options):
    return NaiveBayes(**options).fit(pd.DataFrame({"x": values}), alternating(values))


@pytest.fixture
def train(run):
    def train(columns, *options):
        pd.DataFrame(columns).to_csv("t.csv", index=False)
        return run("naive-bayes", "t.csv", "--target", list(columns)[-1], "-o", "m.bn", *options)

    return train


def test_values_that_differ_in_nothing_but_case_stay_apart(train):
    expected = CategoricalNB().fit([[0], [0], [1], [1], [2], [2]], ILL).predict_proba([[2]])[0, 1]
    assert expected == pytest.approx(21 / 31)
    assert train({"gene": GENES, "ill": ILL})[::2] == (0, "")
    assert bnet.load("m.bn").ask("P(ill = yes | gene = aa)") == pytest.approx(expected)
    whole, stepwise = NaiveBayes().fit([[gene] for gene in GENES], ILL), NaiveBayes()
    for gene, ill in zip(GENES, ILL, strict=True):
        stepwise.partial_fit([[gene]], [ill], classes=["no", "yes"])
    assert [each.predict_proba([["aa"]])[0, 1] for each in (whole, stepwise)] == pytest.approx([expected] * 2)
    train({"ill": ILL, "gene": GENES})
    assert bnet.load("m.bn").variables["gene"].states == ("AA", "Aa", "aa")


@pytest.mark.parametrize("pair", [("MW", "mW"), ("Polish", "polish"), ("AaBb", "aabb"), ("m2", "m²")])
def test_other_merged_spellings_are_named(train, pair):
    values = [*pair, "other"] * 3
    message = f"'{pair[0]}' = '{pair[1]}' in 'x'; to keep them apart"
    assert message in train({"x": values, "y": alternating(values)})[2]
    assert message in train({"y": alternating(values), "x": values})[2]
    with pytest.warns(bnet.BnetWarning, match=message):
        fitted(values)
    classifier = fitted([pair[0], "other"])
    with pytest.warns(bnet.BnetWarning, match=message):
        classifier.partial_fit(pd.DataFrame({"x": [pair[1]] * 2}), [0, 1])


@pytest.mark.parametrize(
    "values",
    [
        ["yellow", "Yellow", "yellow", "red", "red"],
        ["yes", "Yes", "YES", "no", "No"] * 2,
        ["a b", "a  b", " a b", "c"] * 2,
        ["1", "1.0", "2", "2.00"] * 2,
        ["é", "e\u0301", "e"] * 2,
    ],
)
def test_spellings_that_plainly_mean_the_same_are_one_state_in_silence(train, values):
    assert train({"x": values, "y": alternating(values)})[::2] == (0, "")
    assert len(bnet.load("m.bn").variables["x"].states) == len(fitted(values).network_.variables["x"].states) == 2


def test_options_for_bins_that_bin_nothing(train):
    X, y = np.arange(1.0, 10)[:, None], [0, 0, 0, 1, 1, 1, 0, 0, 0]
    for options in {"bins": 3}, {"binning": "width"}:
        with pytest.warns(bnet.BnetWarning, match='no effect.*kinds="binned"'):
            NaiveBayes(**options).fit(X, y)
    assert NaiveBayes(bins=3, kinds="binned").fit(X, y).predict_proba([[4.0]])[0] == pytest.approx([0.25, 0.75])
    assert "--binning had no effect" in train({"x": X[:, 0] + 0.5, "y": y}, "--binning", "width")[2]
    assert "--bins had no effect" in train({"x": y, "y": y}, "--bins", 3)[2]
    assert train({"x": X[:, 0] + 0.5, "y": y}, "--bins", 3)[2] == ""


AGES = [*range(20, 31, 2), *range(60, 71, 2)]


@pytest.mark.parametrize(
    "values", [AGES, AGES * 9, AGES[:6], pd.array(AGES, "Int8"), list(map(str, AGES)), [Decimal(n) / 8 for n in AGES]]
)
def test_measurements_that_are_not_floats(values):
    with pytest.warns(bnet.BnetWarning, match="numbers in 'x' are taken as categories.*kinds") as caught:
        fitted(values)
    assert len(caught) == 1
    assert fitted(values, kinds="gaussian").network_.variables["x"].states == ()
    assert len(fitted(values, kinds="categorical").network_.variables["x"].states) == len(set(values))


def test_measurements_that_arrive_in_small_batches():
    classifier = NaiveBayes().partial_fit([[age] for age in AGES[:6]], [0] * 6, classes=[0, 1])
    with pytest.warns(bnet.BnetWarning, match="numbers in 'x0'"):
        classifier.partial_fit([[age] for age in AGES[6:]], [1] * 6)


@pytest.mark.parametrize("values", [[*range(1, 13)] * 3, [10, 20, 50] * 2, pd.Categorical(AGES), list("abcd")])
def test_codes_and_declared_categories_are_silent(values):
    assert len(fitted(values).network_.variables["x"].states) == len(set(values))


@pytest.mark.parametrize("prices", [[1.25, 1.9, 2.6], np.arange(30), ["1,25", "1,9", "2,6", "2,6", "3,1"]])
def test_a_target_of_measurements_is_refused(train, prices):
    status, _, messages = train({"grams": np.arange(len(prices)) + 0.5, "price": prices})
    assert (status, Path("m.bn").exists()) == (1, False)
    assert ("measurements, not classes" if len(prices) <= 20 else "it must hold classes") in messages
    assert "--categorical" in messages
    assert train({"x": alternating(prices), "price": prices}, "--categorical", "price")[::2] == (0, "")
    assert len(bnet.load("m.bn").variables["price"].states) == len(set(prices))


@pytest.mark.parametrize("stars", [[1, 2, 4, 5, 5], [125, 190, 260, 300, 300], [1.0, 2.0, 4.0, 5.0, 5.0]])
def test_a_target_of_whole_numbers_gets_a_warning_at_most(train, stars):
    columns = {"c": ["red", "blue", "red", "blue", "blue"], "stars": stars}
    status, _, messages = train(columns)
    assert (status, "look like measurements" in messages, "--categorical" in messages) == (0, True, True)
    assert bnet.load("m.bn").query("stars").array == pytest.approx([0.2, 0.2, 0.2, 0.4])
    assert train(columns, "--categorical", "stars")[::2] == (0, "")


def test_a_doubtful_target_gets_a_warning_and_a_sound_one_none(train):
    assert "look like measurements" in train({"x": alternating(AGES * 3), "y": AGES * 3})[2]
    assert "a class of their own" in train({"x": [0, 1, 0, 1, 0], "y": list("abcde")})[2]
    for classes in [0.5, 1, 1.5] * 2, [-1, 0, 1], [*range(1, 13)] * 2:
        assert train({"x": alternating(classes), "y": classes})[::2] == (0, "")
    with pytest.warns(bnet.BnetWarning, match="measurements, not classes"):
        NaiveBayes().fit(np.ones((12, 1)), AGES)


def test_identifiers(train):
    codes = ["A1", "B2", "C3", "D4", "E5", "E5"]
    assert "'code' occur only once, as in an identifier" in train({"code": codes, "ill": ILL})[2]
    assert "'id' occur only once" in train({"id": [1, 2, 3, 4, 5, 5], "ill": ILL})[2]
    assert train({"code": codes, "ill": ILL}, "--categorical", "code")[::2] == (0, "")
    for values in codes, [f"p{number}" for number in range(200)]:
        with pytest.warns(bnet.BnetWarning, match="'x' occur only once, as in an identifier"):
            fitted(values)


def test_no_feature_is_left(train):
    status, _, messages = train({"code": ["A1", "B2", "C3", "D4", "E5"], "ill": ILL[:5]})
    assert (status, Path("m.bn").exists()) == (1, False)
    assert "no feature is left in t.csv; 'code' is left out: it looks like an identifier" in messages
    status, _, messages = train({"gene": GENES, "ill": ILL}, "--ignore", "gene")
    assert (status, "warning: no feature is left" in messages) == (0, True)


def test_narrow_floats_intervals_and_dates_are_named_as_they_print():
    columns = {
        ("0.1", "0.2"): np.float32([0.1, 0.2, 0.2, 0.1]),
        ("(0, 18]", "(18, 65]"): pd.cut([5, 30, 35, 4], [0, 18, 65]),
    }
    for states, values in columns.items():
        classifier = fitted(values, kinds="categorical")
        assert classifier.network_.variables["x"].states == states
    days = ["2024-01-01", "2024-01-02"] * 2
    assert fitted(pd.to_datetime(days)).predict(pd.DataFrame({"x": days})).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("kind", ["bernoulli", "multinomial", "gaussian", "categorical", "binned"])
def test_a_sparse_matrix_means_its_dense_form_however_it_is_stored(kind):
    rng = np.random.default_rng(0)
    # Each row lists six entries of four columns, in any order. Some are 0, and the first two cancel.
    values, columns = rng.integers(3, size=(12, 6)).astype(float), rng.integers(4, size=(12, 6))
    values[:, :2], columns[:, 1] = [-1, 1], columns[:, 0]
    stored, y = (values.ravel(), columns.ravel(), np.arange(13) * 6), np.arange(12) % 2
    rows = sparse.csr_array(stored, shape=(12, 4), copy=True)
    dense = rows.toarray()
    peer = {"bernoulli": BernoulliNB(), "multinomial": MultinomialNB()}.get(kind, NaiveBayes(kinds=kind))
    expected = peer.fit(dense, y).predict_proba(dense)
    others = [rows.copy().asformat(name) for name in ("csc", "coo", "bsr", "lil", "dok", "dia")]
    for matrix in rows, sparse.csr_matrix(rows), rows.astype(np.int8), *others:
        assert NaiveBayes(kinds=kind).fit(matrix, y).predict_proba(matrix) == pytest.approx(expected)
    assert [rows.data.tolist(), rows.indices.tolist()] == [each.tolist() for each in stored[:2]]


@pytest.mark.parametrize("declaration", ["var W[2]; P(W[i] | C) = ?", "var W[2] real; P(W[i] | C) { * -> poisson(?) }"])
@pytest.mark.parametrize("listed", [[1.0, 1, 1, 1], [-1.0, 3, 1, 1]])
@pytest.mark.usefixtures("every_row_method")
def test_a_network_adds_up_an_entry_that_a_sparse_matrix_lists_twice(declaration, listed):
    net = bnet.loads(f"var C; P(C) = ?; {declaration}")
    matrix = sparse.csr_array((listed, [0, 0, 1, 1], [0, 2, 3, 4]), shape=(3, 2))
    dense = matrix.toarray() > 0 if net.variables["W"].states else matrix.toarray()
    found, expected = (net.fit({"C": [0, 1, 1], "W": W}, alpha=1).log_likelihood({"W": W}) for W in (matrix, dense))
    assert found == pytest.approx(expected)
    assert matrix.data.tolist() == listed
