"""Continuous variables in Hugin's NET files and in pgmpy's linear Gaussian networks."""

import json
import math
import re
from itertools import product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bnet
from bnet.cpds.hybrid import HybridCPD
from tests.continuous.networks import PUBLISHED
from tests.mutation import mutated
from tests.networks import awkward_names, rngs

may_warn = pytest.mark.filterwarnings("ignore::bnet.BnetWarning")

ROOTS = """node A { states = ("a" "b"); }  node B { states = ("p" "q" "r"); }
continuous node X { label = "Flow"; position = (10 20); }  continuous node E { }  continuous node Y { }
potential (A) { data = (0.3 0.7); }  potential (B) { data = (0.2 0.3 0.5); }
potential (X) { data = normal ( 1, 4 ); }
potential (E | A) { data = ( normal ( -2, 2.5E-01 ) normal ( 3, 0 ) ); }
"""
HUGIN = f"""{ROOTS}potential (Y | X A E B)
{{
    data
     = (( normal ( 1 + 2 * X - E, 1 )\t%  A=a  B=p
\t  normal ( 2 + X, 4 )\t%  A=a  B=q
\t  normal ( 3, 9 ) )\t%  A=a  B=r
\t( normal ( 4 - 0.5 * E, 16 )\t%  A=b  B=p
\t  normal ( X + E, 25 )\t%  A=b  B=q
\t  normal ( -6 - X, 0 ) ));\t%  A=b  B=r
}}
"""


def with_y(data, parents="X E"):
    return f"{ROOTS}potential (Y | {parents}) {{ data = {data}; }}"


def normals(network, name):
    """Return the intercept, the coefficients that are not 0 and the deviation, by the discrete parents' states."""
    model = network._document.model
    family = model.family(name)
    cpd, discrete = family.distribution, sorted(filter(model.states, family.parents))
    continuous = [parent for parent in family.parents if parent not in discrete]
    found = {}
    for case in product(*map(model.states, discrete)):
        positions = {parent: model.states(parent).index(state) for parent, state in zip(discrete, case, strict=True)}
        if isinstance(cpd, HybridCPD):
            row = cpd.linear([np.array([positions[each]]) if each in discrete else None for each in family.parents], 1)
            pairs = zip(continuous, row.coefficients.ravel().tolist(), strict=True)
            found[case] = (row.intercepts.item(), {key: value for key, value in pairs if value}, row.deviations.item())
        else:
            row = cpd.row_for([positions[parent] for parent in family.parents])
            found[case] = (cpd.rows.means[row].item(), {}, cpd.rows.deviations[row].item())
    return found


def all_normals(network):
    model = network._document.model
    return {name: normals(network, name) for name in model.names if not model.states(name)}


def saved(network, path):
    network.save(path)
    return bnet.load(path)


def gaussian_network(*cpds):
    """Return a network of pgmpy, from the arguments of each LinearGaussianCPD."""
    from pgmpy.factors.continuous import LinearGaussianCPD
    from pgmpy.models import LinearGaussianBayesianNetwork

    network = LinearGaussianBayesianNetwork()
    network.add_nodes_from([name for name, *_ in cpds])
    network.add_edges_from([(parent, name) for name, _, _, parents in cpds for parent in parents])
    network.add_cpds(*(LinearGaussianCPD(*arguments) for arguments in cpds))
    return network


# Hugin.


def test_normals_follow_the_discrete_parents_and_give_variances():
    network = bnet.loads(HUGIN, "net")
    assert network.variables["X"].about.label == "Flow"
    assert all_normals(network) == {
        "X": {(): (1, {}, 2)},
        "E": {("a",): (-2, {}, 0.5), ("b",): (3, {}, 0)},
        "Y": {
            ("a", "p"): (1, {"X": 2, "E": -1}, 1),
            ("a", "q"): (2, {"X": 1}, 2),
            ("a", "r"): (3, {}, 3),
            ("b", "p"): (4, {"E": -0.5}, 4),
            ("b", "q"): (0, {"X": 1, "E": 1}, 5),
            ("b", "r"): (-6, {"X": -1}, 0),
        },
    }


@pytest.mark.parametrize(
    "data",
    [
        "normal ( 0.5 - X + 20 * E, 0.04 )",
        "normal(.5+-1*X+2e1*E,4e-2)",
        "(\n normal (  0.5-1 * X+20 * E,  0.04 )\n)",
        "normal ( E * 20 + X * -1 + 0.5, 4.0E-02 )",
        "normal ( - X + 2E+01 * E - -5e-1, +0.04 )",
        "Normal ( 0.5 + 5 * E - X % The rest of E:\n + 15. * E, 0.04 )",
    ],
)
def test_a_mean_can_be_written_in_many_ways(data):
    assert normals(bnet.loads(with_y(data), "net"), "Y") == {(): (0.5, {"X": -1, "E": 20}, 0.2)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_y("normal (X * E, 1)"), "6:30: .*'Y' has a product of two parents"),
        (with_y("normal (2 X, 1)"), "'Y' has a mean that is not a sum of terms"),
        (with_y("normal (1 +, 1)"), "'Y' has a mean that is not a sum of terms"),
        (with_y("normal (, 1)"), "'Y' has a mean that is not a sum of terms"),
        (
            with_y("normal (X + E, 1)", "X"),
            "'Y' has 'E' in its mean, which is neither a number nor a continuous parent",
        ),
        (with_y("(normal (A, 1) normal (A, 1))", "A"), "'Y' has 'A' in its mean"),
        (with_y("normal (nan, 1)"), "'Y' has 'nan' in its mean"),
        (with_y("normal (1, X)"), "'Y' has a variance that is negative or not a number"),
        (with_y("normal (1, -1)"), "'Y' has a variance that is negative or not a number"),
        (with_y("normal (1, 1e-400)"), "'Y' has a number that is too large or too small"),
        (with_y("normal (1, 1e-305)"), "'Y' has a standard deviation that is neither 0 nor between"),
        (with_y("normal (1e151 * X, 1)"), "'Y' has an intercept or a coefficient over the limit"),
        (with_y("normal (1,5, 1)"), "'Y' is continuous, so each entry of its data has the form"),
        (with_y("(0.5 0.5)"), "'Y' is continuous, so each entry of its data has the form"),
        (with_y("normal (X, 1)", "B X"), "expected 3 normals here, not 1, for 'Y'"),
        (with_y("(normal (X, 1) normal (X, 1))"), "expected 1 normal here, not 2, for 'Y'"),
        (ROOTS + "potential (Y) { model_data = (Normal (0, 1)); }", "'Y' is given by an equation"),
        (ROOTS, "no table for 'Y'"),
        (HUGIN.replace("(B)", "(B | X)"), "'B' is discrete, so its table cannot have the continuous parent 'X'"),
        (HUGIN.replace("E { }", 'E { states = ("a"); }'), "'E' is a continuous node, so it cannot have states"),
        (re.sub(r"\bX\b", "7", HUGIN), "in a mean of 'Y', the parent '7' would be taken for a number"),
    ],
    ids=lambda value: value[-30:],
)
def test_what_cannot_be_read_is_one_located_error(text, message):
    with pytest.raises(bnet.ModelError, match=message) as caught:
        bnet.loads(text, "net")
    assert len(re.findall(r"^<text>:\d+:\d+: error: ", str(caught.value), re.MULTILINE)) == 1


def test_a_continuous_node_without_data_is_left_to_be_learned(tmp_path):
    with pytest.warns(bnet.BnetWarning, match=r"6:12: warning: the table of 'Y' has no data, so it is '\?'"):
        network = bnet.loads(ROOTS + "potential (Y | A X) { }", "net")
    network.save(tmp_path / "draft.bn")
    assert "P(Y | A, X) = ?" in (tmp_path / "draft.bn").read_text()
    table = {"A": list("aaaabbbb"), "X": [0, 0, 1, 1] * 2, "Y": [-1, 1, 1, 3, 3, 7, 0, 4]}
    fitted = normals(saved(network.fit(table, only="Y"), tmp_path / "fitted.bn"), "Y")
    assert fitted["b",] == (pytest.approx(5), pytest.approx({"X": -3}), pytest.approx(2))


@given(rngs)
@may_warn
def test_a_damaged_file_is_a_network_or_a_located_error(rng):
    for _ in range(10):
        try:
            network = bnet.loads(mutated(HUGIN, rng), "net")
        except bnet.ModelError as error:
            assert re.match(r"<text>:\d+:\d+: error: |<text> is empty", str(error))  # noqa: PT017
        else:
            assert len(network.variables) == 5


def test_what_is_written_is_in_hugins_own_form(tmp_path):
    text = """var X, Y real; var A; P(A) = 0.5; P(X) = normal(-1, 0.1)
    P(Y | X, A) { true -> normal(1 - X / 2, 3); false -> exactly(1e-7 * X) }"""
    bnet.loads(text).save(tmp_path / "model.net")
    written = " ".join((tmp_path / "model.net").read_text().split())
    assert "continuous node X { }" in written
    assert "potential (X) { data = normal (-1, 0.01); }" in written
    assert "potential (Y | A X) { data = (normal (1 - 0.5 * X, 9) normal (0 + 1e-07 * X, 0)); }" in written


@may_warn
@pytest.mark.parametrize("format", ["net", "oobn"])
def test_plates_definitions_and_shared_rows_are_written_out(tmp_path, format):
    text = """var Units {1, 5}; var Sale; var Price[2], Fee real
    P(Units) = uniform; P(Sale) = 0.5; P(Fee | Sale, Units) { true, * -> normal(0, 1); *, * -> normal(2, 3) }
    P(Price[i] | Fee, i) = normal(i + Fee, 2)
    let Total = Units * sum(Price) - Sale"""
    again = saved(bnet.loads(text), tmp_path / f"model.{format}")
    assert normals(again, "Price[1]") == {(): (1, {"Fee": 1}, 2)}
    assert normals(again, "Fee")["false", "1"] == normals(again, "Fee")["false", "5"] == (2, {}, 3)
    assert normals(again, "Total")["true", "5"] == (-1, {"Price[0]": 5, "Price[1]": 5}, 0)
    assert normals(again, "Total")["false", "1"] == (0, {"Price[0]": 1, "Price[1]": 1}, 0)


@pytest.mark.parametrize("target", ["NET", "pgmpy"])
@pytest.mark.parametrize(
    ("statements", "reason"),
    [
        ("var Y real; P(Y | X) = normal(X^2, 1)", "whose distribution is not a normal with a linear mean"),
        ("var Y real; P(Y | X) = normal(X, exp(X))", "whose distribution is not .* a constant variance"),
        ("let Y = abs(X)", "whose distribution is not a normal with a linear mean"),
        ("var Y real; P(Y) = poisson(2)", "whose distribution is poisson, not normal"),
        ("var Y real; P(Y) = mixture(0.5: normal(0, 1), 0.5: normal(1, 1))", "whose distribution is a mixture"),
        ("var Y real; P(Y | X) = mixture(0.5: normal(X, 1), 0.5: normal(1, 1))", "whose distribution is a mixture"),
        ("var Y real[2]; P(Y) = normal([0, 1], 1)", "which is a vector"),
    ],
)
def test_what_is_not_linear_gaussian_is_refused_by_name(tmp_path, target, statements, reason):
    network = bnet.loads(f"var X real; P(X) = normal(0, 1)\n{statements}")
    with pytest.raises(bnet.ModelError, match=f"<text>:2:.* {target} cannot hold 'Y', {reason}"):
        network.save(tmp_path / "model.net") if target == "NET" else network.to_pgmpy()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("statements", "reason"),
    [
        ("var Y; P(Y | X) = logistic(X)", "which is discrete but has the continuous parent 'X'"),
        ("let Y = X > 1", "which is discrete but has the continuous parent 'X'"),
        ("var N {0, 1}; P(N) = uniform; let Y = X / N", "whose formula fails: division by zero"),
    ],
)
def test_net_refuses_what_hugin_has_no_node_for(tmp_path, statements, reason):
    with pytest.raises(bnet.ModelError, match=f"NET cannot hold 'Y', {reason}"):
        bnet.loads(f"var X real; P(X) = normal(0, 1)\n{statements}").save(tmp_path / "model.net")


def test_too_many_normals_are_refused_before_they_are_made(tmp_path):
    network = bnet.loads("var X real; var On[40]; P(X) = normal(0, 1); P(On[i]) = 0.5; let Y = X + count(On)")
    with pytest.raises(bnet.TooLarge, match="'Y' would have"):
        network.save(tmp_path / "model.net")


@pytest.mark.parametrize("format", ["bif", "xmlbif", "xdsl", "uai"])
def test_the_other_formats_refuse_continuous_variables(tmp_path, format):
    with pytest.raises(bnet.ModelError, match="cannot hold the continuous variable 'X'"):
        bnet.loads(HUGIN, "net").save(tmp_path / f"model.{format}")


def published_as_net(nodes):
    """Return the text of a NET file for the nodes of a published network, made without bnet."""
    states = {node["name"]: node.get("states") for node in nodes}
    lines = []
    for node in nodes:
        name, discrete = node["name"], node.get("parents", node.get("discrete_parents"))
        continuous, by_case = node.get("continuous_parents", []), {tuple(row["when"]): row for row in node["rows"]}
        entries = []
        for row in map(by_case.get, product(*map(states.get, discrete))):
            if states[name]:
                entries += map(repr, row["p"])
            else:
                terms = [f"{number} * {parent}" for number, parent in zip(row["coefficients"], continuous, strict=True)]
                entries.append(f"normal ({' + '.join([repr(row['intercept']), *terms])}, {row['sd'] * row['sd']})")
        if states[name]:
            lines.append(f"node {name} {{ states = ({' '.join(map(json.dumps, states[name]))}); }}")
        else:
            lines.append(f"continuous node {name} {{ }}")
        lines.append(f"potential ({name} | {' '.join(continuous + discrete)}) {{ data = ({' '.join(entries)}); }}")
    return "\n".join(lines)


@may_warn
@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_network_keeps_its_numbers_and_answers_on_a_tour(shared, tmp_path, name):
    published = json.loads((shared / "continuous" / f"{name}.json").read_text())
    network = bnet.loads(published_as_net(published["nodes"]), "net")
    original = all_normals(network)
    for node in published["nodes"]:
        if "continuous_parents" in node:
            expected = sorted((row["intercept"], row["sd"]) for row in node["rows"])
            assert sorted((intercept, sd) for intercept, _, sd in original[node["name"]].values()) == expected
    for format in "net", "bn", "oobn":
        network = saved(network, tmp_path / f"model.{format}")
    if len(original) == len(published["nodes"]):
        network = bnet.from_pgmpy(network.to_pgmpy())
    assert all_normals(network) == original

    for case in published["cases"]:
        marginals = network.marginals(given=case["given"], continuous=True)
        assert network.log_probability(case["given"]) == pytest.approx(case["log_density"], abs=1e-8)
        for variable, expected in case["marginals"].items():
            found = marginals[variable]
            numbers = {"mean": found.mean, "sd": found.sd} if variable in original else dict(found)
            assert numbers == pytest.approx(expected, rel=1e-8, abs=1e-10)


# pgmpy.


def test_pgmpy_gives_the_joint_distribution_that_was_meant():
    text = """network Chain; var X[2] real; P(X[0]) = normal(1, 2); P(X[i] | X[i-1]) = normal(3 * X[i-1], 4)
    let Gap = X[1] - X[0] + 10"""
    network = bnet.loads(text).to_pgmpy()
    means, covariance = network.to_joint_gaussian()
    assert (type(network).__name__, network.name, network.check_model()) == (
        "LinearGaussianBayesianNetwork",
        "Chain",
        1,
    )
    assert list(nx.topological_sort(network)) == ["X[0]", "X[1]", "Gap"]
    assert means.tolist() == [1, 3, 12]
    assert covariance.tolist() == [[4, 12, 8], [12, 52, 40], [8, 40, 32]]


def test_beta_follows_the_evidence_and_not_the_edges():
    network = gaussian_network(("A", [1], 2, []), ("B", [0], 0, []), ("C", [5, 6, 7], np.float32(3), ["A", "B"]))
    network.get_cpds("C").evidence = ["B", "A"]
    expected = {"A": {(): (1, {}, 2)}, "B": {(): (0, {}, 0)}, "C": {(): (5, {"B": 6, "A": 7}, 3)}}
    assert all_normals(bnet.from_pgmpy(network)) == expected


@pytest.mark.parametrize("seed", range(3))
def test_a_random_network_of_pgmpy_has_its_joint_distribution(seed):
    from pgmpy.models import LinearGaussianBayesianNetwork

    theirs = LinearGaussianBayesianNetwork.get_random(n_nodes=6, seed=seed)
    means, covariance = theirs.to_joint_gaussian()
    joint = bnet.from_pgmpy(theirs).query([str(name) for name in nx.topological_sort(theirs)])
    # pgmpy rounds to eight decimals.
    np.testing.assert_allclose(joint.mean, means, atol=1e-8)
    np.testing.assert_allclose(joint.covariance, covariance, atol=1e-8)


@may_warn
@given(rngs, st.lists(awkward_names, min_size=1, max_size=5, unique=True))
def test_awkward_names_and_numbers_survive_a_tour(tmp_path_factory, rng, names):
    def number():
        return rng.choice([0, 1, -1, rng.gauss(0, 1), rng.gauss(0, 1) * 10.0 ** rng.randint(-140, 140)])

    cpds = []
    for position, name in enumerate(names):
        parents = rng.sample(names[:position], rng.randint(0, position))
        cpds.append((name, [number() for _ in range(len(parents) + 1)], abs(number()), parents))
    folder, network = tmp_path_factory.mktemp("tour"), bnet.from_pgmpy(gaussian_network(*cpds))
    back = saved(saved(network, folder / "model.net"), folder / "model.bn").to_pgmpy()
    assert [(cpd.variable, cpd.beta.tolist(), cpd.std, cpd.evidence) for cpd in back.get_cpds()] == cpds


@pytest.mark.parametrize("name", [0, 12, -1.5, ("Level", 0), "rest", "if", "exp"])
def test_a_parent_is_not_taken_for_a_number_or_a_keyword(tmp_path, name):
    network = bnet.from_pgmpy(gaussian_network((name, [1], 2, []), ("Y", [0, 1], 3, [name])))
    assert normals(saved(network, tmp_path / "model.bn"), "Y") == {(): (0, {str(name): 1}, 3)}


@pytest.mark.parametrize(
    ("cpd", "message"),
    [
        (("Y", [0, math.nan], 1, ["X"]), "'Y' has an intercept or a coefficient that is not finite"),
        (("Y", [0, 1], math.inf, ["X"]), "'Y' has a standard deviation that is negative or not finite"),
        (("Y", [0, 1], -1, ["X"]), "'Y' has a standard deviation that is negative or not finite"),
        (("Y", [0, 1], 1e-200, ["X"]), "'Y' has a standard deviation that is neither 0 nor between"),
        (("Y", [1], 1, ["X"]), "'Y' needs one std, and 2 numbers in its beta"),
        (("Y", [0, 1j], 1, ["X"]), "the beta and the std of 'Y' must be real numbers"),
        (("Y", [0, 1], None, ["X"]), "the beta and the std of 'Y' must be real numbers"),
    ],
)
def test_faulty_numbers_from_pgmpy_are_refused_by_name(cpd, message):
    with pytest.raises(bnet.ModelError, match=message):
        bnet.from_pgmpy(gaussian_network(("X", [0], 1, []), cpd))


def test_a_faulty_structure_from_pgmpy_is_refused_by_name():
    network = gaussian_network((1, [0], 1, []), ("1", [0], 1, []))
    with pytest.raises(bnet.ModelError, match="'1' is already declared"):
        bnet.from_pgmpy(network)
    for parent, child in (1, "1"), (1, "Bare"):
        faulty = network.copy()
        faulty.add_nodes_from(network.nodes)
        faulty.add_edge(parent, child)
        with pytest.raises(bnet.ModelError, match=f"'{child}' needs a LinearGaussianCPD over just its parents"):
            bnet.from_pgmpy(faulty)


def test_pgmpy_cannot_hold_both_kinds_of_variable():
    with pytest.raises(bnet.ModelError, match="continuous variable 'X' in one network with the discrete variable 'A'"):
        bnet.loads(HUGIN, "net").to_pgmpy()
