import math
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest

import bnet

CALLS = {"JohnCalls": True, "MaryCalls": "true"}
BURGLED = 592242590 / 2084100239


@pytest.fixture
def net():
    return bnet.example("burglary")


def test_a_distribution(net):
    joint = net.query(["Earthquake", "Burglary"])
    assert joint.variables == ("Earthquake", "Burglary")
    assert joint["true", False] == joint.array[0, 1] == joint.to_dict()["true", "false"] == pytest.approx(0.002 * 0.999)
    assert ("true", "maybe") not in joint
    with pytest.raises(bnet.QueryError, match="give 2 states"):
        joint["true"]


def test_nothing_that_is_handed_out_can_change_the_network(net):
    assert nx.is_directed_acyclic_graph(net.graph)
    assert list(net.graph.predecessors("Alarm")) == ["Burglary", "Earthquake"]
    net.graph.clear()
    net.query("Burglary").array[:] = 0
    with pytest.raises(TypeError):
        net.variables["Alarm"] = None
    with pytest.raises(AttributeError):
        net.variables["Alarm"].states = ()
    assert (len(net.graph), net.query("Burglary")["true"]) == (5, pytest.approx(0.001))


def test_threads_get_their_own_answers_while_the_network_moves_to_the_kernels(net, monkeypatch):
    monkeypatch.setattr("bnet.kernels.loading._SECONDS_TO_IMPORT_NUMBA", 0)

    def alarm(number):
        return net.marginals(given={"Burglary": bool(number % 2), "Earthquake": False})["Alarm"]["true"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(alarm, range(400))) == pytest.approx([0.001, 0.94] * 200)
    assert net._engine.compiled.is_ready


def test_probabilities(net):
    assert net.probability({"Burglary": np.True_}, given=CALLS) == pytest.approx(BURGLED)
    assert net.log_probability({"Burglary": True, "Earthquake": True}) == pytest.approx(math.log(2e-6))
    assert net.probability({"Burglary": bnet.Likelihood({True: 3})}) == pytest.approx(0.003)
    assert bnet.example("clairvoyant").log_probability({"ESP": True}, given="Called") == pytest.approx(
        -8.765e-19, rel=1e-4, abs=0
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"targets": "Burglar"}, "did you mean 'Burglary'"),
        ({"targets": ["Alarm", "Alarm"]}, "twice"),
        ({"targets": []}, "at least one"),
        ({"targets": 0}, "named by strings"),
        ({"given": {"Alarm": "maybe"}}, "its states are true, false"),
        ({"given": {"Alarm": 2}}, "no state '2'"),
        ({"given": {"Alarm": 0.5}}, "not the name of a state"),
        ({"given": {"Alarm": [True]}}, "not the name of a state"),
        ({"given": ["Alarm"]}, "maps variables to states"),
        ({"given": {"Alarm": bnet.Likelihood({True: -1})}}, "0 or more"),
        ({"given": {"Alarm": bnet.Likelihood({True: math.nan})}}, "finite"),
        ({"method": "elimnation"}, "did you mean 'elimination'"),
    ],
)
def test_bad_questions(net, arguments, message):
    with pytest.raises(bnet.QueryError, match=message):
        net.query(**{"targets": "Burglary", **arguments})


def test_display_in_a_notebook(net):
    assert ">JohnCalls</text>" in net._repr_svg_()
    page = bnet.loads('var "<i>" {"<b>", "&"}; P("<i>") = uniform').query("<i>")._repr_html_()
    assert all(text in page for text in ("<th>&lt;i&gt;</th>", "<td>&lt;b&gt;</td>", "<td>&amp;</td>", "0.5"))
