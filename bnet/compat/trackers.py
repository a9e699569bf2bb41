"""Taking up a tracker where a pickle left it."""

from bnet.api.scanning import Tracker
from bnet.arrays import Array
from bnet.inference.temporal.chain import Chain
from bnet.inference.temporal.unrolling import state_space_of
from bnet.model.dag import Template


def resumed_tracker(
    template: Template, steps: int, log_likelihood: float, in_logs: bool, next_belief: Array, last_belief: Array
) -> Tracker:
    """Return a tracker that has seen so many steps. The beliefs are over the states of the template's `StateSpace`."""
    tracker = Tracker(template, Chain(state_space_of(template)))
    forward = tracker._filter
    forward.steps, forward.log_likelihood, forward.in_logs = steps, log_likelihood, in_logs
    forward._predicted, forward._last = next_belief, last_belief
    return tracker
