"""Running a template with hidden real variables, by a Kalman filter."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bnet.api.alternative_scans import skimmed_log_likelihood
from bnet.api.by_variable import ByVariable, at_one_step
from bnet.api.chain_scans import ChainScans, beliefs_by_variable
from bnet.api.real_steps import RealSteps
from bnet.data.records import Records
from bnet.diagnostics import as_query_errors
from bnet.errors import ImpossibleEvidence
from bnet.inference.kalman.filtering import Inputs, KalmanFilter, Posteriors, discrete_records, smoothed
from bnet.inference.kalman.regimes import UnknownInput
from bnet.inference.kalman.stationary import stationary_marginals
from bnet.inference.kalman.structure import Structure
from bnet.inference.kalman.systems import StateSpaceModel
from bnet.inference.limits import require_memory
from bnet.inference.temporal.chain import Chain
from bnet.inference.temporal.stationary import stationary
from bnet.inference.temporal.unrolling import state_space_of

_NUMBERS_IN_A_PIECE = 2**18


class KalmanScans:
    """The `Scans` of a Kalman filter. Any discrete variables have a `chain` of their own."""

    def __init__(self, structure: Structure, memory_limit: int) -> None:
        self._structure, self._memory_limit = structure, memory_limit
        self._model = StateSpaceModel(structure, memory_limit)
        self.chain = Chain(state_space_of(structure.discrete_template)) if structure.discrete_template else None
        self._numbers_in_a_step = 3 * self._model.number_count + 2 + (self.chain.size if self.chain else 0)
        self.most_steps = memory_limit // (8 * self._numbers_in_a_step)

    def knows_inputs(self, records: Records) -> bool:
        """Return whether a sequence leaves no doubt about any discrete parent of a real variable."""
        inputs = Inputs(self._structure, self.chain)
        try:
            inputs.advance(records)
        except (UnknownInput, ImpossibleEvidence):
            return False
        return not inputs.left_out

    def start(self) -> KalmanFilter:
        return KalmanFilter(self._model, self.chain)

    def filter(self, forward: KalmanFilter, records: Records, *, is_future: bool = False) -> Mapping[str, Any]:
        require_memory(8 * records.count * self._numbers_in_a_step, self._memory_limit, is_exact=False)
        with as_query_errors():
            return self._by_variable(forward.advance(records, is_future=is_future), records)

    def skim(self, forward: KalmanFilter, sequence: Iterable[Records]) -> None:
        with as_query_errors():
            for records in sequence:
                forward.expect(records.count)
                for piece in records.pieces(max(_NUMBERS_IN_A_PIECE // self._numbers_in_a_step, 1)):
                    forward.advance(piece, every_step=False)

    def predict(self, forward: KalmanFilter, steps: int) -> Mapping[str, Any]:
        return self.filter(forward, Records(steps, {}), is_future=True)

    def smooth(self, records: Records) -> Mapping[str, Any]:
        require_memory(8 * records.count * self._numbers_in_a_step, self._memory_limit, is_exact=False)
        with as_query_errors():
            posteriors = smoothed(self._model, self.chain, records)
        if self.chain:
            beliefs = ChainScans(self.chain, self._memory_limit).smoothed(discrete_records(self._structure, records))
            posteriors = posteriors._replace(beliefs=beliefs)
        return self._by_variable(posteriors, records)

    def log_likelihood(self, sequence: Iterable[Records]) -> float:
        return skimmed_log_likelihood(self, sequence)

    def forecast(self, records: Records, steps: int) -> Mapping[str, Any]:
        forward = self.start()
        self.skim(forward, [records])
        return self.predict(forward, steps)

    def stationary(self) -> Mapping[str, Any]:
        self._structure.require_exact(Records(0, {}))
        with as_query_errors():
            marginals = stationary_marginals(self._model)
        beliefs = stationary(self.chain)[None] if self.chain else np.zeros((1, 0))
        return at_one_step(self._by_variable(Posteriors(marginals, beliefs, {}), Records(1, {})))

    def _by_variable(self, found: Posteriors, records: Records) -> Mapping[str, Any]:
        structure, marginals = self._structure, found.marginals
        variables = structure.template.variables
        discrete = beliefs_by_variable(self.chain, found.beliefs, records) if self.chain else {}

        def posteriors(name: str) -> Any:
            if threshold := structure.thresholds.get(name):
                parent = posteriors(threshold.parent)
                return threshold.posteriors(parent.mean, parent.sd)
            if name not in structure.values:
                return discrete[name]
            positions = structure.values[name]
            columns = slice(positions.start, positions.stop) if variables[name].dimensions else positions.start
            return RealSteps(marginals.means[:, columns].copy(), marginals.deviations[:, columns].copy())

        left_out = found.left_out | structure.reasons_left_out
        return ByVariable([name for name in variables if name not in left_out], posteriors, left_out)
