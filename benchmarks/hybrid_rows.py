"""Learning regressions, and scoring tables with gaps on hybrid networks."""

import json

import numpy as np

import bnet
from benchmarks.harness import fastest, heading, row
from tests.continuous.networks import text_of

ROWS = 100_000


def _regression(count):
    names = [f"X{at}" for at in range(count)]
    roots = "\n".join(f"P({name}) = normal(0, 1)" for name in names)
    return f"var {', '.join(names)}, Y real\n{roots}\nP(Y | {', '.join(names)}) = normal({' + '.join(names)}, 1)"


def _factors(count):
    sensors = (f"var S{at} real; P(S{at} | F, H) = normal(F + {at / count} * H, 1)" for at in range(count))
    return "var F, H real; P(F) = normal(0, 1); P(H) = normal(0, 1)\n" + "\n".join(sensors)


def _switched_chain(count):
    lines = ["var X0 real; P(X0) = normal(0, 1)"]
    for at in range(1, count):
        rows = f"true -> normal(1 + 0.5 * X{at - 1}, 1); false -> normal(-X{at - 1}, 2)"
        lines.append(f"var G{at}; var X{at} real; P(G{at}) = 0.4; P(X{at} | G{at}, X{at - 1}) {{ {rows} }}")
    return "\n".join(lines)


def _published(folder, name):
    return text_of(json.loads((folder.parent / "continuous" / f"{name}.json").read_text())["nodes"])


def _with_gaps(network, share, latent=()):
    import pandas as pd

    sample, rng = network.sample(ROWS, seed=0), np.random.default_rng(0)
    frame = pd.DataFrame({name: sample[name] for name in network.variables if name not in latent})
    frame = frame.astype({name: "category" for name in frame if frame[name].dtype != float})
    return frame.mask(rng.random(frame.shape) < share)


def regressions(folder):
    """Time the fitting of regressions beside pgmpy, and the scoring of rows with scattered gaps."""
    heading(f"Fitting {ROWS:,} complete rows", "Network", "Seconds", "pgmpy's seconds", "Ratio")
    for title, text in ("ecoli70", _published(folder, "ecoli70")), ("20 predictors", _regression(20)):
        network = bnet.loads(text)
        frame, peer = _with_gaps(network, 0), network.to_pgmpy()
        ours, theirs = fastest(network.fit, frame, runs=3).seconds, fastest(peer.fit, frame, runs=3).seconds
        row(title, ours, theirs, theirs / ours)

    heading(f"Seconds for {ROWS:,} rows", "Network", "Missing", "log_likelihood", "predict", "One iteration of EM")
    for title, text, target, share, latent in [
        ("ecoli70", _published(folder, "ecoli70"), "lacY", 0, ()),
        ("ecoli70", _published(folder, "ecoli70"), "lacY", 0.1, ()),
        ("ecoli70", _published(folder, "ecoli70"), "lacY", 0.5, ()),
        ("20 predictors", _regression(20), "Y", 0.1, ()),
        ("2 latent factors with 20 sensors", _factors(20), "F", 0.1, ("F", "H")),
        ("A chain of 10, each with a discrete parent", _switched_chain(10), "X5", 0.1, ()),
    ]:
        network = bnet.loads(text)
        frame = _with_gaps(network, share, latent)
        jobs = (
            (network.log_likelihood, frame),
            (network.predict, frame, target),
            (lambda network, frame: network.fit(frame, iterations=1), network, frame),
        )
        row(title, f"{share:.0%}", *(fastest(*job, runs=2).seconds for job in jobs))
