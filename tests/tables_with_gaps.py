"""Random tables with gaps, and a conditional linear Gaussian network, for the tests of scoring."""

import random

import numpy as np

import bnet
from tests.networks import random_spec

CLINIC = """
var Sex {female, male}; var Smokes, Ill
var Height, Weight, Pressure, Pulse real
P(Sex) = [0.6, 0.4]
P(Smokes | Sex) { female -> 0.2; male -> 0.45 }
P(Ill | Smokes) { true -> 0.5; false -> 0.1 }
P(Height | Sex) { female -> normal(165, 6); male -> normal(178, 7) }
P(Weight | Smokes, Height) { true -> normal(0.8 * Height - 70, 5); false -> normal(0.9 * Height - 80, 8) }
P(Pressure | Ill, Weight) { true -> normal(100 + 0.6 * Weight, 9); false -> normal(95 + 0.3 * Weight, 6) }
P(Pulse | Ill) { true -> normal(85, 9); false -> normal(70, 7) }
"""


def random_case(seed, count=6, rows=25):
    """A random network with zeros, and rows of which some are impossible. A variable may have no column."""
    rng = random.Random(seed)
    spec = random_spec(rng, count)
    names = [name for name in spec.states if rng.random() < 0.85] or list(spec.states)
    net = bnet.loads(spec.text)
    sample = net.sample(rows, seed=seed)
    table = {name: sample[name].tolist() for name in names}
    for name, cells in table.items():
        for row in range(rows):
            if rng.random() < 0.3:
                cells[row] = None
            elif rng.random() < 0.05:
                cells[row] = rng.choice(spec.states[name])
    return spec, net, table


def with_gaps(sample, share, seed):
    rng = np.random.default_rng(seed)
    return {name: np.where(rng.random(len(sample)) < share, None, sample[name]).tolist() for name in sample}


def observed_rows(table):
    """Each row as evidence."""
    rows = (dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True))
    return [{name: cell for name, cell in row.items() if cell is not None} for row in rows]


def without(row, name):
    return {other: cell for other, cell in row.items() if other != name}
