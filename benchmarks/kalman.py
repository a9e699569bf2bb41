"""Kalman smoothing beside statsmodels, which is asked only for the smoothed states and their covariances."""

import numpy as np

from benchmarks.harness import fastest, geometric_mean, heading, row

STEPS = 100_000
# The dimensions of the state and of the observations.
SHAPES = [(1, 1), (2, 1), (2, 2), (4, 2), (6, 3), (10, 1), (10, 4), (10, 10)]
SHARE_MISSING = 0.1


def kalman(_folder):
    """Time Kalman smoothing of 100,000 steps, with and without gaps, beside statsmodels."""
    columns = ["bnet", "statsmodels", "Times faster"]
    heading("Kalman smoothing of 100,000 steps, in ms", "States", "Sensors", *columns, "With 10% gaps", *columns[1:])
    speedups = {0: [], SHARE_MISSING: []}
    for states, sensors in SHAPES:
        cells = []
        for share, ratios in speedups.items():
            ours, theirs = _compare_with_statsmodels(states, sensors, share)
            ratios.append(theirs / ours)
            cells += [1000 * ours, 1000 * theirs, theirs / ours]
        row(states, sensors, *cells)
    row("Geometric mean", "", *(cell for ratios in speedups.values() for cell in ("", "", geometric_mean(ratios))))


def _template_text(transition, design):
    """Return a template in which every state depends on all those before it, and every sensor on all the states."""
    states, sensors = [f"X{each}" for each in range(len(transition))], [f"Y{each}" for each in range(len(design))]

    def table(name, coefficients, step):
        parents = [f"{state}[{step}]" for state in states]
        mean = " + ".join(f"({weight!r}) * {parent}" for weight, parent in zip(coefficients, parents, strict=True))
        return f"P({name}[t] | {', '.join(parents)}) = normal({mean}, 1)"

    lines = [f"var {', '.join(states + sensors)} real", *(f"P({state}[0]) = normal(0, 2)" for state in states)]
    lines += [table(name, weights, "t-1") for name, weights in zip(states, transition.tolist(), strict=True)]
    lines += [table(name, weights, "t") for name, weights in zip(sensors, design.tolist(), strict=True)]
    return "hmm Linear {\n" + "\n".join(lines) + "\n}"


def _compare_with_statsmodels(states, sensors, share_missing):
    """Return the seconds of bnet and of statsmodels, having checked that their answers agree."""
    from statsmodels.tsa.statespace.kalman_smoother import SMOOTHER_STATE, SMOOTHER_STATE_COV, KalmanSmoother

    import bnet

    rng = np.random.default_rng(1)
    transition = 0.95 * np.linalg.qr(rng.normal(size=(states, states)))[0]
    design = rng.normal(size=(sensors, states))
    hmm = bnet.loads(_template_text(transition, design)).hmm()
    drawn = hmm.sample(STEPS, seed=2)
    readings = np.column_stack([drawn[f"Y{each}"] for each in range(sensors)])
    readings[rng.random(readings.shape) < share_missing] = np.nan
    sequence = {f"Y{each}": readings[:, each].copy() for each in range(sensors)}

    def our_job():
        smoothed = hmm.smooth(sequence)
        return [(smoothed[f"X{each}"].mean, smoothed[f"X{each}"].sd) for each in range(states)]

    peer = KalmanSmoother(sensors, states, smoother_output=SMOOTHER_STATE | SMOOTHER_STATE_COV)
    peer.bind(readings)
    peer["transition"], peer["selection"], peer["state_cov"] = transition, np.eye(states), np.eye(states)
    peer["design"], peer["obs_cov"] = design, np.eye(sensors)
    peer.initialize_known(np.zeros(states), 4 * np.eye(states))

    ours, theirs = fastest(our_job, runs=3), fastest(peer.smooth, runs=2)
    means, deviations = np.swapaxes(ours.result, 0, 1)
    np.testing.assert_allclose(means, theirs.result.smoothed_state, atol=1e-6)
    np.testing.assert_allclose(deviations**2, theirs.result.smoothed_state_cov.diagonal().T, atol=1e-6)
    return ours.seconds, theirs.seconds
