"""Models that are compact to write and would be huge as plain tables. Their cost should grow linearly."""

import math

from benchmarks.harness import fastest, heading, isolated, row


def compact(_folder):
    """Time a noisy-OR of many causes and a plate of many observations, each at two sizes."""
    heading("Compact forms", "Model", "Size", "Seconds", "Seconds at a tenth", "Ratio", "MB")
    for title, solve, size in ("Noisy-OR", solve_noisy_or, 1000), ("Observed plate", solve_plate, 50_000):
        small = isolated(_seconds, solve, size // 10)
        large = isolated(_seconds, solve, size)
        row(title, f"{size:,}", large.result, small.result, large.result / small.result, large.megabytes)


def _seconds(solve, size):
    """Return the best time of three, after a tiny model has warmed up the imports."""
    solve(2)
    return fastest(solve, size, runs=3).seconds


def solve_noisy_or(size):
    """Load a noisy-OR of `size` causes, and check the posterior of one cause against its closed form."""
    import bnet

    prior, strength = 0.001, 0.5
    causes = [f"C{number}" for number in range(size)]
    lines = [f"var {cause}; P({cause}) = {prior}" for cause in causes]
    strengths = ", ".join(f"{cause}: {strength}" for cause in causes)
    lines.append(f"var E; P(E | {', '.join(causes)}) = noisy_or({strengths})")
    posterior = bnet.loads("\n".join(lines)).ask("P(C0 | E)")

    one_has_no_effect = 1 - prior * strength
    effect = 1 - one_has_no_effect**size
    effect_given_cause = 1 - (1 - strength) * one_has_no_effect ** (size - 1)
    assert math.isclose(posterior, prior * effect_given_cause / effect)


def solve_plate(size):
    """Load a plate of `size` children, and check that observations which cancel out leave the parent's prior."""
    import bnet

    net = bnet.loads(f"var A, X[{size}]; P(A) = 0.3; P(X[i] | A) {{ true -> 0.4; false -> 0.6 }}")
    posterior = net.query("A", given={"X": [True, False] * (size // 2)})
    assert math.isclose(posterior["true"], 0.3)
