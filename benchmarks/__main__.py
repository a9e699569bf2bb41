"""The command that runs the benchmarks."""

import argparse
import os
import warnings
from pathlib import Path

# The libraries read these when they are imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

from benchmarks import (
    cleaning,
    compact,
    decisions,
    editor,
    exact,
    fault_trees,
    gaussian,
    growth,
    hard,
    hybrid_rows,
    hybrid_sampling,
    kalman,
    learning,
    likeliest,
    loading,
    page,
    rows,
    sampling,
    scale,
    speech,
    startup,
    structure,
    sums,
    temporal,
)

# These take `(folder, quick)`, and the others only the folder.
QUICK_PARTS = [
    exact.marginals,
    exact.cold,
    hard.hard,
    likeliest.likeliest,
    rows.scoring,
    rows.em,
    startup.compiling,
    scale.threads,
]
PARTS = [
    *QUICK_PARTS,
    exact.target,
    fault_trees.trees,
    sums.sums,
    gaussian.gaussian,
    scale.memory,
    scale.linear,
    growth.growth,
    scale.bandwidth,
    startup.startup,
    startup.first,
    compact.compact,
    loading.loading,
    sampling.sampling,
    sampling.adaptive,
    hybrid_sampling.hybrid_sampling,
    learning.words,
    learning.streaming,
    hybrid_rows.regressions,
    cleaning.cleaning,
    structure.structure,
    decisions.decisions,
    page.page,
    editor.editor,
    temporal.hmms,
    temporal.covariances,
    temporal.lengths,
    kalman.kalman,
    speech.speech,
]


def main():
    """Run the parts that the command line chooses."""
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Compare bnet's answers and time with its peers', on one thread, and print Markdown tables.",
        epilog="parts:\n" + "\n".join(f"  {name:10} {part.__doc__}" for name, part in parts.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--only", nargs="+", choices=parts, metavar="PART")
    parser.add_argument("--quick", action="store_true", help="run only the main parts, on fewer and smaller cases")
    parser.add_argument(
        "--networks",
        type=Path,
        default=Path(__file__).resolve().parents[2] / "shared" / "networks",
        help="a folder with the bnlearn networks, as NAME.bif.gz",
    )
    arguments = parser.parse_args()
    if not (arguments.networks / "alarm.bif.gz").is_file():
        parser.error(f"there is no alarm.bif.gz in {arguments.networks}; give --networks")
    warnings.filterwarnings("ignore", "rows for combinations that never occur")
    default_parts = QUICK_PARTS if arguments.quick else PARTS
    for part in [parts[name] for name in arguments.only] if arguments.only else default_parts:
        if part in QUICK_PARTS:
            part(arguments.networks, arguments.quick)
        else:
            part(arguments.networks)


if __name__ == "__main__":
    main()
