"""EM for a template with hidden real variables, by Shumway and Stoffer's E-step over a Kalman smoother."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, zip_longest

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import DensityCPD, Replacements
from bnet.cpds.hybrid import LinearGaussianCPD
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.parameters import Parameters
from bnet.cpds.root_moments import RootMoments
from bnet.cpds.statistics import Comoments, Moments, Statistic
from bnet.data.records import Records, concatenated
from bnet.diagnostics import as_query_errors
from bnet.errors import ImpossibleEvidence, QueryError
from bnet.inference.kalman.filtering import Inputs, discrete_records
from bnet.inference.kalman.passes import Fault, Passes, seconds_in_numpy
from bnet.inference.kalman.regimes import Regimes, UnknownInput
from bnet.inference.kalman.regressors import regressors_for
from bnet.inference.kalman.structure import Structure
from bnet.inference.kalman.systems import StateSpaceModel
from bnet.inference.temporal.chain import Chain
from bnet.inference.temporal.unrolling import state_space_of
from bnet.kernels.loading import KALMAN
from bnet.learning.baum_welch import sequence_batches, train
from bnet.learning.em import EMOptions, EMRun, run_em
from bnet.learning.kalman_data import variance_floors, warn_of_uninformed
from bnet.learning.kalman_extrapolation import Extrapolating
from bnet.learning.kalman_start import guessed_numbers
from bnet.learning.statistics import Statistics
from bnet.learning.tied import TiedParameters
from bnet.model.dag import Template
from bnet.notation import listing

# EM is expected to make at least so many passes, when it is decided whether to load the kernels.
_PASSES_EXPECTED = 40
# A guessed step counts as so many cases, so that even the table of a first step has enough to start from.
_WEIGHT_OF_A_GUESS = 100
_NEGLIGIBLE_GAIN = 1e-3


def train_kalman(
    template: Template,
    groups: Sequence[TiedParameters],
    sequences: Mapping[str, Records],
    options: EMOptions,
    memory_limit: int,
) -> tuple[EMRun, Sequence[Records]]:
    """Run EM, as a `Trainer`. The real variables are independent of the discrete tables, which Baum-Welch learns."""
    structure = Structure(template)
    _refuse_regressors(structure, sequences)
    is_real = [not template.model.declaration(group.name).is_discrete for group in groups]
    real = [group for group, chosen in zip(groups, is_real, strict=True) if chosen]
    discrete = [group for group, chosen in zip(groups, is_real, strict=True) if not chosen]
    state_space = state_space_of(structure.discrete_template) if structure.discrete_template else None
    with as_query_errors():
        smoothing = _Smoothing(structure, Chain(state_space) if state_space else None, sequences, memory_limit)
        learned = [template.model.declared_name(group.name) for group in real]
        floors = variance_floors(structure, learned, smoothing.values)
        warn_of_uninformed(structure, learned, smoothing.values)
        passes = min(2 * (options.iterations or _PASSES_EXPECTED), _PASSES_EXPECTED)
        KALMAN.expect(passes * seconds_in_numpy(structure, len(smoothing.values)))
        run = _best_run(real, smoothing, options, floors)
    if state_space is None:
        return run, [smoothing.steps]
    of_discrete = {name: discrete_records(structure, records) for name, records in sequences.items()}
    batches = list(sequence_batches(state_space, of_discrete))
    return _merged(is_real, run, train(discrete, batches, options, memory_limit)), [smoothing.steps]


def _best_run(
    groups: Sequence[TiedParameters], smoothing: "_Smoothing", options: EMOptions, floors: Sequence[Array | None]
) -> EMRun:
    """Run EM from a guess that is smooth in time and, if that turns a learned slope round, from one that alternates."""

    def run_from(guess: Statistics[Parameters], restarts: int | None) -> EMRun:
        e_step = Extrapolating(smoothing.e_step)
        return run_em(groups, guess, Statistics(), e_step, replace(options, restarts=restarts), floors=floors)

    def signs(guess: Statistics[Parameters]) -> list[float]:
        starts = (group.start(group.gather(guess), None, rng, is_first=True) for group in groups)
        slopes = (each.coefficients for each in starts if isinstance(each, LinearGaussian))
        return [sign for each in slopes for sign in np.sign(each).ravel().tolist()]

    rng = np.random.default_rng(options.seed)
    smooth = smoothing.guessed(groups, rng, alternates=False)
    runs = [run_from(smooth, options.restarts)]
    if options.restarts != 1:
        alternating = smoothing.guessed(groups, rng, alternates=True)
        if signs(alternating) != signs(smooth):
            runs.append(run_from(alternating, 1))
    best = runs[0]
    # If both reach one maximum, rounding must not choose between its mirror images.
    if not runs[-1].collapses and runs[-1].history[-1] > best.history[-1] + _NEGLIGIBLE_GAIN:
        best = runs[-1]
    seen = [smoothing.without_gaps(group, statistic) for group, statistic in zip(groups, best.seen, strict=True)]
    return best._replace(seen=seen, restarts=sum(run.restarts for run in runs))


class _Smoothing:
    """The sequences end to end. A first step depends on no earlier one, so one pass serves them all."""

    def __init__(
        self, structure: Structure, chain: Chain | None, sequences: Mapping[str, Records], memory_limit: int
    ) -> None:
        self._structure, self._names = structure, list(sequences)
        self._model = StateSpaceModel(structure, memory_limit, with_whole_past=True)
        self._firsts = list(accumulate((records.count for records in sequences.values()), initial=0))
        settings = []
        for name, records in sequences.items():
            try:
                settings.append(Inputs(structure, chain).advance(records)[0])
            except UnknownInput as unknown:
                raise QueryError(f"{name}: {unknown.in_sequence()}") from None
            except ImpossibleEvidence as error:
                raise ImpossibleEvidence(f"{name}: {error}") from None
        self._regimes = Regimes.of_settings(structure, np.concatenate(settings))
        self.steps = concatenated(list(sequences.values()))
        self.values = structure.values_of(self.steps)
        self._counts = np.bincount(self._regimes.of_step, minlength=len(self._regimes.settings))
        self._steps_of_regimes = np.split(self._regimes.of_step.argsort(kind="stable"), self._counts.cumsum()[:-1])
        self._uses = list(self._parameter_uses())

    def e_step(self, current: Replacements) -> Statistics[Parameters]:
        """Return the expected statistics of the parameters that are being learned."""
        model = self._model
        systems = model.systems_with(self._regimes.settings, current)
        covariances = np.zeros((len(self._counts), model.number_count, model.number_count))
        passes = Passes(model, systems, self._regimes.of_step, self.values)
        try:
            marginals, log_likelihood = passes.smooth(covariances)
        except Fault as fault:
            position = int(np.searchsorted(self._firsts, fault.step, "right")) - 1
            raise fault.kind(f"{self._names[position]}: {fault.error(-self._firsts[position])}") from None
        statistics = self._statistics(list(current), marginals.means, covariances)
        statistics.log_likelihood = log_likelihood
        return statistics

    def guessed(
        self, groups: Sequence[TiedParameters], rng: "np.random.Generator", *, alternates: bool
    ) -> Statistics[Parameters]:
        """Return the statistics from which EM starts: those of a rough guess at every hidden value."""
        numbers, variances = guessed_numbers(
            self._model, self._regimes.settings, self.values, rng, alternates=alternates
        )
        covariances = self._counts[:, None, None] * np.diag(variances)
        members = [member for group in groups for member in group.members]
        return self._statistics(members, numbers, covariances, _WEIGHT_OF_A_GUESS)

    def without_gaps(self, group: TiedParameters, seen: Statistic) -> Statistic:
        """Return a regression's statistics for the report, where a row that has readings counts only those as cases."""
        if not isinstance(seen, RootMoments):
            return seen
        readings = np.zeros(len(seen.counts))
        for parameters, positions, regimes, rows in self._uses:
            if parameters in group.members:
                is_read = ~np.isnan(self.values[:, positions[-1]])
                np.add.at(readings, rows, np.bincount(self._regimes.of_step, is_read, len(self._counts))[regimes])
        shares = np.divide(readings, seen.counts[:, 0], out=np.ones_like(readings), where=readings > 0)[:, None]
        roots, rough_squares = seen.roots * np.sqrt(shares)[..., None, None], seen.rough_squares * shares[..., None]
        return RootMoments(seen.counts * shares, seen.means, roots, rough_squares)

    def _parameter_uses(self) -> Iterator[tuple[Parameters, list[int], Array, Array]]:
        """Yield the rows of each real table, the positions of a case, the regimes served, and the row of each."""
        structure, settings = self._structure, self._regimes.settings
        for step, families in enumerate(structure.steps):
            regimes = np.flatnonzero((settings[:, 0] == step) & (self._counts > 0))
            for name, own_positions in structure.values.items():
                cpd, parents = families[name]
                if not isinstance(cpd, DensityCPD | LinearGaussianCPD):
                    if cpd.is_unlearned:
                        raise structure.refusal(f"the table of '{name}' is not linear in its real parents")
                    continue
                states = self._model.parent_states(families[name], settings[regimes])
                if isinstance(cpd, DensityCPD):
                    rows = cpd.rows_for([each for each in states if each is not None], len(regimes))
                else:
                    rows = cpd.row_of[cpd.configurations_of(states, len(regimes))]
                positions = [*(self._model.positions[parents[axis]] for axis in cpd.continuous_axes), *own_positions]
                yield cpd.rows, positions, regimes, rows

    def _statistics(
        self, learned: Sequence[Parameters], numbers: Array, covariances: Array, weight: float = 1
    ) -> Statistics[Parameters]:
        """Return the statistics from each step's expected numbers, and the sum of their covariances in each regime."""
        of_regimes = Comoments.empty(len(self._counts), 1, numbers.shape[1])
        for regime, steps in enumerate(self._steps_of_regimes):
            if len(steps):
                of_regimes.set_row(regime, numbers[steps], np.full((len(steps), 1), float(weight)))
        of_regimes.products[:, 0] += weight * covariances

        statistics = Statistics[Parameters]()
        for parameters, positions, regimes, rows in self._uses:
            if parameters not in learned:
                continue
            empty = parameters.empty_statistics()
            total = Comoments.empty(len(parameters), empty.counts.shape[1], len(positions))
            for row in set(rows.tolist()):
                pooled = of_regimes[regimes[rows == row]].pooled()
                total.counts[row, 0], total.means[row, 0] = pooled.counts[0, 0], pooled.means[0, 0, positions]
                total.products[row, 0] = pooled.products[0, 0][np.ix_(positions, positions)]
            statistics.add(parameters, total.moments_of_last(len(positions)) if isinstance(empty, Moments) else total)
        return statistics


def _refuse_regressors(structure: Structure, sequences: Mapping[str, Records]) -> None:
    """Refuse a dynamic regression, which can be filtered but whose statistics EM does not gather."""
    for records in sequences.values():
        if not structure.is_exact(records) and (regressors := regressors_for(structure, records)):
            raise QueryError(
                f"'{structure.template.name}' cannot be fitted, since it is linear only given {listing(regressors)}; "
                "state its numbers, and compare choices of them by the log-likelihood"
            )


def _merged(is_real: Sequence[bool], real: EMRun, discrete: EMRun) -> EMRun:
    """Return two independent runs as one, with the groups in their original order."""
    positions = np.argsort(np.logical_not(is_real), kind="stable").tolist()
    order = np.argsort(positions).tolist()
    fitted, start, seen = (
        [[*getattr(real, field), *getattr(discrete, field)][at] for at in order]
        for field in ("fitted", "start", "seen")
    )
    collapses = [(positions[position], collapse) for position, collapse in real.collapses]
    shorter, longer = sorted([real.history, discrete.history], key=len)
    history = [sum(pair) for pair in zip_longest(shorter, longer, fillvalue=shorter[-1])]
    converged, restarts = real.converged and discrete.converged, max(real.restarts, discrete.restarts)
    return EMRun(fitted, history, converged, start, seen, collapses, restarts, real.passed_over)
