"""Scores by their definitions, a search of all DAGs, and random tables, with none of bnet's code."""

import functools
import math
from itertools import combinations, permutations

import numpy as np
import pandas as pd


def is_real(column):
    return column.dtype.kind == "f"


def family_score(frame, child, parents, score="bic", ess=1):
    """The score of one family. Columns of floats are continuous."""
    discrete = [parent for parent in parents if not is_real(frame[parent])]
    continuous = [parent for parent in parents if is_real(frame[parent])]
    configurations = math.prod(frame[parent].nunique() for parent in discrete)
    groups = [group for _, group in frame.groupby(discrete)] if discrete else [frame]
    penalty = {"bic": math.log(len(frame)) / 2, "aic": 1}.get(score, 0)
    total = 0.0
    if is_real(frame[child]):
        for group in groups:
            design = np.column_stack([np.ones(len(group)), group[continuous]])
            residuals = group[child] - design @ np.linalg.lstsq(design, group[child])[0]
            total -= len(group) / 2 * (math.log(2 * math.pi * np.mean(residuals**2)) + 1)
        return total - penalty * configurations * (len(continuous) + 2)
    states = frame[child].nunique()
    for group in groups:
        counts = group[child].value_counts().tolist()
        if score == "bdeu":
            prior = ess / configurations
            total += math.lgamma(prior) - math.lgamma(prior + len(group))
            total += sum(math.lgamma(prior / states + count) - math.lgamma(prior / states) for count in counts)
        else:
            total += sum(count * math.log(count / len(group)) for count in counts)
    return total - penalty * configurations * (states - 1)


def graph_score(frame, graph, score="bic"):
    return sum(family_score(frame, child, list(graph.predecessors(child)), score) for child in graph)


def best_score(frame, score="bic", allows=lambda child, parents: True):
    """The highest score of any DAG, from all orders of the columns."""

    @functools.cache
    def of_family(child, parents):
        is_possible = is_real(frame[child]) or not any(is_real(frame[parent]) for parent in parents)
        return family_score(frame, child, parents, score) if is_possible and allows(child, parents) else -math.inf

    def best_given(child, earlier):
        subsets = (subset for size in range(len(earlier) + 1) for subset in combinations(sorted(earlier), size))
        return max(of_family(child, subset) for subset in subsets)

    return max(sum(best_given(child, order[:at]) for at, child in enumerate(order)) for order in permutations(frame))


def random_table(seed, sizes, reals=0, rows=400):
    """A table from a random conditional linear Gaussian network, with discrete columns of these sizes."""
    rng = np.random.default_rng(seed)
    columns = {}
    for position, name in enumerate(f"V{number}" for number in rng.permutation(len(sizes) + reals)):
        parents = [columns[earlier] for earlier in rng.permutation(list(columns))[: rng.integers(3)]]
        configurations, count, mean = np.zeros(rows, int), 1, np.zeros(rows)
        for parent in parents:
            if is_real(parent):
                mean += rng.uniform(0.5, 1.5) * parent
            else:
                configurations, count = configurations * (parent.max() + 1) + parent, count * (parent.max() + 1)
        if position < len(sizes):
            cumulative = (0.7 * rng.dirichlet([0.5] * sizes[position], count) + 0.3 / sizes[position]).cumsum(axis=1)
            columns[name] = (cumulative[configurations, :-1] < rng.random((rows, 1))).sum(axis=1)
        else:
            columns[name] = mean + rng.normal(size=count)[configurations] + rng.normal(size=rows)
    return pd.DataFrame(
        {name: values if is_real(values) else [f"s{code}" for code in values] for name, values in columns.items()}
    )


def with_gaps(frame, share, seed=0):
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < share)


def saved_text(net, folder):
    net.save(folder / "learned.bn")
    return (folder / "learned.bn").read_text(encoding="utf-8")
