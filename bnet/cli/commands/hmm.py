"""The subcommands of `hmm`, which run a template over a sequence. The REPL takes the same options as the shell."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from bnet.api import front_end
from bnet.api.real_steps import for_chart
from bnet.api.table import columns_of
from bnet.cli import arguments, console
from bnet.cli.arguments import (
    BEAM,
    BY,
    FIT_OPTIONS,
    JSON,
    ON_MODEL,
    TABLE_HELP,
    TEMPLATE_NAME,
    Argument,
    split_names,
    whole_number,
    words,
)
from bnet.cli.context import Context
from bnet.cli.opening import typed_path
from bnet.cli.parsers import call_of, repl_parser
from bnet.cli.posteriors import (
    Output,
    output_posteriors,
    output_steps,
    posterior_fields,
    warn_of_left_out,
)
from bnet.cli.replies import finite, print_json
from bnet.cli.session import Session
from bnet.cli.subjects import output_by_subject, output_log_likelihoods, output_paths
from bnet.cli.table import Repl, command, group
from bnet.data.columns import Column, number_names
from bnet.data.writing import write_table
from bnet.formats.registry import require_writable
from bnet.notation import columns, measured_text
from bnet.render.distributions import probability_texts
from bnet.render.templates import TEMPLATE_VIEWS, plot_beliefs

# The chart of a forecast shows at least so many of the steps before it.
_LEAST_HISTORY = 100

_SEQUENCE_HELP = f'{arguments.INPUT_TABLE_HELP}, or such as "X = [a, ?, b]"'
_SEQUENCE = words("sequence", "SEQUENCE", _SEQUENCE_HELP, is_table=True)
_OPTIONAL_SEQUENCE = words("sequence", "SEQUENCE", _SEQUENCE_HELP, required=False, is_table=True)
_BELIEFS_OUTPUT = arguments.output(f"{TABLE_HELP}, or a .svg, .png or .pdf chart")


def _steps_option(default: int) -> Argument:
    return Argument(
        "-n", "--count", type=whole_number, default=default, metavar="N", help=f"steps (default: {default})"
    )


def _hmm_in_repl(session: Session, line: str) -> None:
    """Run what follows the word `hmm` at the REPL."""
    # A sequence keeps its quotes, spaces and minus signs, so the line is split only at its options.
    argv = []
    for part in re.split(r"\s+(?=--?[a-z]+(?:[\s=]|$))", line):
        for word in part.split(maxsplit=1):
            is_sequence = "=" in word or "[" in word
            argv.append(word if is_sequence else typed_path(word))
    with suppress(SystemExit):  # argparse exits after `--help`.
        call = call_of(repl_parser("hmm").parse_args(argv))
        if session.evidence:
            console.message("warning: the hmm commands take only their own sequence, and not the standing evidence")
        call.function(session, **call.keywords)


group(
    "hmm",
    "run a template over a sequence",
    repl=Repl(
        "ACTION [SEQUENCE] [OPTIONS]",
        summary="filter, smooth, forecast, viterbi, likelihood, stationary, fit and more",
        details="For example: hmm viterbi Umbrella = [true, ?, false] --best 3\n"
        "A sequence is typed, or is a table file. `hmm ACTION --help` lists the options, "
        "which are those of the shell.\nThe word hmm can be left out, except before sample and draw.",
        run=_hmm_in_repl,
    ),
)


@command(
    "hmm filter",
    "the belief at each step, given the steps so far",
    shell=[*ON_MODEL, _SEQUENCE, _BELIEFS_OUTPUT, TEMPLATE_NAME, BY, JSON],
)
def filter_sequence(
    context: Context, sequence: str, output: str | None, name: str | None, by: str | None, json: bool
) -> None:
    """Report the filtered belief at each step of a sequence."""
    hmm, target = context.network.hmm(name), Output(output, json)
    if by is not None:
        output_by_subject(hmm, by, hmm.filter(sequence, by=by), target)
        return
    batches = [hmm.filter(sequence)] if target.needs_all_steps else hmm.filter_batches(sequence)
    output_posteriors(hmm, "filtered", batches, target)


@command(
    "hmm smooth",
    "the belief at each step, given the whole sequence",
    shell=[*ON_MODEL, _SEQUENCE, _BELIEFS_OUTPUT, TEMPLATE_NAME, BY, JSON],
)
def smooth(context: Context, sequence: str, output: str | None, name: str | None, by: str | None, json: bool) -> None:
    """Report the smoothed belief at each step of a sequence."""
    hmm = context.network.hmm(name)
    if by is not None:
        output_by_subject(hmm, by, hmm.smooth(sequence, by=by), Output(output, json))
        return
    output_posteriors(hmm, "smoothed", [hmm.smooth(sequence)], Output(output, json))


@command(
    "hmm predict",
    "the beliefs at the steps after a sequence",
    shell=[*ON_MODEL, _OPTIONAL_SEQUENCE, _BELIEFS_OUTPUT, TEMPLATE_NAME, BY, _steps_option(default=1), JSON],
)
def predict(
    context: Context, sequence: str, output: str | None, name: str | None, by: str | None, count: int, json: bool
) -> None:
    """Report the beliefs at the steps that follow a sequence."""
    hmm = context.network.hmm(name)
    if by is not None:
        output_by_subject(hmm, by, hmm.predict(sequence, count, by=by), Output(output, json), is_forecast=True)
        return
    output_posteriors(hmm, "predicted", [hmm.predict(sequence or {}, count)], Output(output, json), is_forecast=True)


@command(
    "hmm forecast",
    "every variable at the steps after a sequence, with intervals",
    shell=[*ON_MODEL, _OPTIONAL_SEQUENCE, _BELIEFS_OUTPUT, TEMPLATE_NAME, BY, _steps_option(default=10), JSON],
)
def forecast(
    context: Context, sequence: str, output: str | None, name: str | None, by: str | None, count: int, json: bool
) -> None:
    """Report the posteriors of all the variables at the steps that follow a sequence."""
    hmm, target = context.network.hmm(name), Output(output, json)
    if by is not None:
        output_by_subject(hmm, by, hmm.forecast(sequence, count, by=by), target, is_forecast=True)
        return
    posteriors = hmm.forecast(sequence or {}, count)
    if output and target.is_picture:
        history = front_end.latest_filtered(hmm, sequence, max(4 * count, _LEAST_HISTORY)) if sequence else {}
        charted = for_chart(posteriors, posteriors)
        plot_beliefs(Path(output), "forecast", hmm.variables, charted, is_forecast=True, history=history)
        if not json:
            warn_of_left_out(posteriors)
            return
        target = Output(None, json)
    output_posteriors(hmm, "forecast", [posteriors], target, is_forecast=True)


@command(
    "hmm likelihood",
    "the logarithm of the probability of a sequence",
    shell=[*ON_MODEL, _SEQUENCE, arguments.output(TABLE_HELP), TEMPLATE_NAME, BY, JSON],
)
def likelihood(
    context: Context, sequence: str, output: str | None, name: str | None, by: str | None, json: bool
) -> None:
    """Report the log-likelihood of a sequence."""
    hmm = context.network.hmm(name)
    if by is not None:
        output_log_likelihoods(by, hmm.log_likelihood(sequence, by=by), Output(output, json))
        return
    log_likelihood = hmm.log_likelihood(sequence)
    if output:
        write_table(Path(output), [[Column("log_likelihood", (), np.array([log_likelihood]))]])
    if json:
        print_json({"log_likelihood": finite(log_likelihood)})
    elif not output:
        console.result(f"log-likelihood {log_likelihood:.10g}")


@command(
    "hmm viterbi",
    "the likeliest path",
    shell=[
        *ON_MODEL,
        _SEQUENCE,
        arguments.output(f"{TABLE_HELP}, or a .svg, .png or .pdf trellis"),
        TEMPLATE_NAME,
        Argument("--best", type=whole_number, default=1, metavar="N", help="so many paths (default: 1)"),
        BEAM,
        BY,
    ],
)
def viterbi(
    context: Context, sequence: str, output: str | None, name: str | None, best: int, beam: float | None, by: str | None
) -> None:
    """Report the most probable paths of hidden states."""
    hmm = context.network.hmm(name)
    if by is not None:
        output_paths(hmm, by, hmm.best_paths(sequence, best, beam=beam, by=by), Output(output), is_ranked=best > 1)
        return
    if output and Output(output).is_picture:
        hmm.draw(output, given=sequence, show="trellis")
        return
    paths = hmm.best_paths(sequence, best, beam=beam)
    if not output:
        console.result("\n".join(map(str, paths)))
        return
    content = []
    for rank, path in enumerate(paths, 1):
        for variable, positions in path.positions.items():
            title = f"{variable} {rank}" if len(paths) > 1 else variable
            content.append(Column.coded(title, hmm.variables[variable].states, positions))
    write_table(Path(output), [_numbered("step", 0, content)])


@command("hmm stationary", "the share of each state in the long run", shell=[*ON_MODEL, TEMPLATE_NAME, JSON])
def stationary(context: Context, name: str | None, json: bool) -> None:
    """Print the stationary distribution of each variable."""
    hmm = context.network.hmm(name)
    posteriors = hmm.stationary()
    warn_of_left_out(posteriors)
    if json:
        print_json(posterior_fields(hmm, posteriors))
        return
    rows = []
    for variable, posterior in posteriors.items():
        if states := hmm.variables[variable].states:
            cells = list(zip(states, probability_texts(posterior), strict=True))
            rows += [[variable if position == 0 else "", *each] for position, each in enumerate(cells)]
            continue
        numbers = number_names(variable, hmm.variables[variable])
        for number, mean, sd in zip(
            numbers, np.ravel(posterior.mean).tolist(), np.ravel(posterior.sd).tolist(), strict=True
        ):
            rows += [[number, "mean", measured_text(mean, sd)], ["", "sd", measured_text(sd, sd)]]
    console.result("\n".join(columns(rows)))


@command(
    "hmm sample",
    "draw a sequence",
    shell=[
        *ON_MODEL,
        arguments.output(TABLE_HELP),
        TEMPLATE_NAME,
        Argument("--seed", type=int, metavar="S", help="make it repeatable"),
        _steps_option(default=10),
    ],
)
def sample(context: Context, output: str | None, name: str | None, seed: int | None, count: int) -> None:
    """Write a sequence that is drawn from a template."""
    batches = context.network.hmm(name).sample_batches(count, seed=seed)
    output_steps(map(columns_of, batches), output)


@command(
    "hmm unroll",
    "write some steps as an ordinary network",
    shell=[*ON_MODEL, arguments.output("a model file", required=True), TEMPLATE_NAME, _steps_option(default=3)],
)
def unroll(context: Context, output: str, name: str | None, count: int) -> None:
    """Write some steps of a template as an ordinary network."""
    context.network.hmm(name).unroll(count).save(output)


@command(
    "hmm draw",
    "draw the template, or what it makes of a sequence",
    shell=[
        *ON_MODEL,
        _OPTIONAL_SEQUENCE,
        arguments.output("a picture", required=True),
        TEMPLATE_NAME,
        Argument("--show", choices=TEMPLATE_VIEWS, help="default: as it is written; with a sequence, posteriors"),
    ],
)
def draw(context: Context, sequence: str, output: str, name: str | None, show: str | None) -> None:
    """Write a diagram of a template, or of its inference on a sequence."""
    context.network.hmm(name).draw(output, given=sequence or None, show=show)


@command(
    "hmm fit",
    "train by EM (Baum-Welch)",
    shell=[
        *ON_MODEL,
        _SEQUENCE,
        Argument("-o", "--output", required=True, is_optional_in_repl=True, metavar="FILE", help="the fitted model"),
        TEMPLATE_NAME,
        BY,
        *FIT_OPTIONS,
    ],
)
def fit(context: Context, sequence: str, output: str | None, name: str | None, only: list[str], **options: Any) -> None:
    """Train a template by Baum-Welch."""
    hmm = context.network.hmm(name)
    if output:
        require_writable(Path(output))
    fitted = hmm.fit(sequence, only=split_names(only), **options)
    if output:
        fitted.save(output)
    console.result(str(fitted.report))
    context.adopt(front_end.network_of(fitted), is_edit=not output)


def _numbered(title: str, first: int, content: list[Column]) -> list[Column]:
    """Return columns with one before them that numbers the rows."""
    count = len(content[0].values) if content else 0
    return [Column(title, (), first + np.arange(count)), *content]
