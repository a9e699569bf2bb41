"""What a pickle holds of a tracker's progress, and taking it up from there."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bnet.api.alternative_scans import AlternativeScans, ForwardPasses, Scans
from bnet.api.scanning import Methods, Tracker
from bnet.inference.limits import DEFAULT_MEMORY_LIMIT
from bnet.inference.temporal.forward_backward import Filter
from bnet.inference.temporal.hybrid_tables import Past
from bnet.kernels.linear_systems import Belief
from bnet.language.document import Document
from bnet.model.templates import find_template


def progress_of(tracker: Tracker) -> dict[str, Any]:
    """Return a tracker's beliefs and counts. One that has not yet chosen its method has none."""
    return {} if tracker._filter is None else _progress(tracker._filter)


def _progress(forward: Any) -> dict[str, Any]:
    if isinstance(forward, ForwardPasses):
        return {key: value for _, each in forward.running for key, value in _progress(each).items()}
    if isinstance(forward, Filter):
        return chain_progress(forward) | {"past": dict(forward.past.values)}
    inputs = forward.inputs
    kalman = {
        "steps": inputs.steps,
        "log_density": forward.log_density,
        "state": list(forward.model.structure.state),
        "regressors": list(forward.model.structure.regressors),
        "mean": forward.belief.mean,
        "root": forward.belief.root,
        "scales": forward.belief.scales,
        "sums": forward.belief.sums,
        "inputs": inputs.recent,
        "discrete": chain_progress(inputs.forward) if inputs.forward else None,
    }
    return {"kalman": kalman}


def chain_progress(forward: Filter) -> dict[str, Any]:
    """Return the same for a chain. The beliefs are over the states of the template's `StateSpace`."""
    return {
        "steps": forward.steps,
        "log_likelihood": forward.log_likelihood,
        "in_logs": forward.in_logs,
        "next_belief": forward._predicted,
        "last_belief": forward._last,
    }


def resumed_tracker(document: Document, name: str | None, progress: Mapping[str, Any]) -> Tracker:
    """Return a tracker that has made this progress."""
    methods = Methods(find_template(document.model, name), DEFAULT_MEMORY_LIMIT)
    tracker = Tracker(methods, document)
    running: list[tuple[Scans, Any]] = []
    if "kalman" in progress:
        scans = methods.kalman(tuple(progress["kalman"].get("regressors", ())))
        running.append((scans, kalman := scans.start()))
        _resume_kalman(kalman, progress["kalman"])
    if "steps" in progress:
        running.append((methods.discrete, forward := methods.discrete.start()))
        _resume_chain(forward, progress)
        forward.past = Past(progress["steps"], progress.get("past", {}))
    if len(running) > 1:
        tracker._scans, tracker._filter = AlternativeScans([each for each, _ in running]), ForwardPasses(running)
    elif running:
        tracker._scans, tracker._filter = running[0]
    return tracker


def _resume_chain(forward: Filter, progress: Mapping[str, Any]) -> None:
    forward.steps, forward.log_likelihood = progress["steps"], progress["log_likelihood"]
    forward.in_logs, forward._predicted, forward._last = (
        progress["in_logs"],
        progress["next_belief"],
        progress["last_belief"],
    )


def _resume_kalman(forward: Any, progress: Mapping[str, Any]) -> None:
    order = np.array([progress["state"].index(lagged) for lagged in forward.model.structure.state], int)
    arrays = progress["mean"], progress["root"], progress["scales"], progress.get("sums", np.zeros(len(order)))
    forward.belief = Belief(*(each[..., order] for each in arrays)).copy()
    forward.log_density = progress["log_density"]
    forward.inputs.steps, forward.inputs.recent = progress["steps"], progress["inputs"]
    if forward.inputs.forward:
        _resume_chain(forward.inputs.forward, progress["discrete"])
