"""From recordings and transcripts to phones and words, by a flat start and embedded re-estimation."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.data.records import Records
from bnet.inference.limits import DEFAULT_MEMORY_LIMIT
from bnet.inference.temporal.state_space import diagram_state_space
from bnet.learning.baum_welch import diagram_parts, lessons, train
from bnet.learning.em import EMOptions, replacements
from bnet.learning.priors import Prior
from bnet.model.blocks import Parameters
from bnet.model.densities import GaussianMixture
from bnet.model.state_diagrams import SYMBOL, StateDiagram
from bnet.speech import composing
from bnet.speech.composing import SILENCE
from bnet.speech.features import STEP_SECONDS, features
from bnet.speech.texts import Lexicon

_PLAIN_ITERATIONS, _ITERATIONS, _SPLITS = 8, 3, 3
_FEWEST_IN_CONTEXT = 10
_FRAMES_FOR_A_PART = 60
# As a share of the variance of all frames. A high floor keeps the phones from fitting just the voices heard.
_VARIANCE_FLOOR = 0.25
_ALTERED_COPIES, _JOINED = 2, 5
_WARP, _TILT, _NOISE = 0.1, 0.5, (-4, -2)


class Recording(NamedTuple):
    name: str
    words: tuple[str, ...]
    samples: Array


class Trained(NamedTuple):
    phones: dict[str, StateDiagram]
    words: dict[str, StateDiagram]


def train_words(recordings: Sequence[Recording], lexicon: Lexicon, rate: int, report: Callable[[str], None]) -> Trained:
    """Plain phones come first. Then each frequent context gets a copy, and the mixtures grow by splitting."""
    course: dict[tuple[str, ...], dict[str, Records]] = {}
    for name, spoken, frames in _heard(recordings, rate):
        course.setdefault(spoken, {})[name] = Records(len(frames), {SYMBOL: frames})
    frames = np.concatenate([each.columns[SYMBOL] for group in course.values() for each in group.values()])
    quietest, floor = frames[frames[:, 0] <= np.quantile(frames[:, 0], 0.1)], _VARIANCE_FLOOR * frames.var(axis=0)
    names = sorted({phone for pronunciations in lexicon.values() for each in pronunciations for phone in each})
    phones = {name: composing.phone(name, _normal(frames, floor)) for name in names}
    phones[SILENCE] = composing.silence(_normal(quietest, floor))

    def reestimated(phones: dict[str, StateDiagram], iterations: int, stage: str) -> Trained:
        model = Trained(phones, {name: composing.word(name, each, phones) for name, each in lexicon.items()})
        model, log_likelihood = _reestimated(model, course, EMOptions(1, iterations, 0, variance_floor=floor))
        report(f"{stage}: log-likelihood {log_likelihood / len(frames):.2f} a frame")
        return model

    model = reestimated(phones, _PLAIN_ITERATIONS, "plain phones")
    contexts = Counter(
        pair
        for recording in recordings
        for name in recording.words
        for each in lexicon[name]
        for pair in zip(composing.in_context(each), each, strict=True)
    )
    copies = {
        exact: _copy(model.phones[own], exact)
        for (exact, own), count in contexts.items()
        if count >= _FEWEST_IN_CONTEXT
    }
    model = reestimated(model.phones | copies, _ITERATIONS, "phones in context")
    for split in range(1, _SPLITS + 1):
        phones = {name: _with_sounds(each, _split) for name, each in model.phones.items()}
        model = reestimated(phones, _ITERATIONS, f"up to {2**split} normals")
    return model


def _heard(recordings: Sequence[Recording], rate: int) -> Iterator[tuple[str, tuple[str, ...], Array]]:
    """Each recording as it is, and as it might be: among others, with pauses, in another voice and room."""
    rng, step = np.random.default_rng(0), round(STEP_SECONDS * rate)
    yield from (
        (f"{each.name} ({number})", each.words, features(each.samples, rate)) for number, each in enumerate(recordings)
    )
    for copy in range(_ALTERED_COPIES):
        for group in np.array_split(rng.permutation(len(recordings)), -(-len(recordings) // _JOINED)):
            pieces = []
            for samples in (recordings[number].samples for number in group):
                before, after = step * rng.integers(30, size=2) * (rng.random(2) < 0.3)
                piece = np.pad(
                    samples / abs(samples).max() * 10 ** rng.uniform(-0.5, 0), (before, after + -len(samples) % step)
                )
                pieces.append(np.convolve(piece, [1, rng.uniform(-_TILT, _TILT)], "same"))
            joined = np.concatenate(pieces)
            joined += rng.normal(0, 10 ** rng.uniform(*_NOISE), len(joined))
            frames = features(joined, rate, round(1 + rng.uniform(-_WARP, _WARP), 2))
            for number, part in zip(
                group, np.split(frames, np.cumsum([len(each) // step for each in pieces[:-1]])), strict=True
            ):
                yield f"{recordings[number].name} ({number}, {copy})", recordings[number].words, part


def _reestimated(
    model: Trained, course: Mapping[tuple[str, ...], Mapping[str, Records]], search: EMOptions
) -> tuple[Trained, float]:
    diagrams = [*model.phones.values(), *model.words.values()]
    opened, parts = diagram_parts(diagrams, None, Prior(alpha=1), update=False)
    model = _with_blocks(model, opened)
    structures = {
        spoken: diagram_state_space(composing.utterance(spoken, model.words, model.phones[SILENCE]))
        for spoken in course
    }
    taught = [lesson for spoken, sequences in course.items() for lesson in lessons(structures[spoken], sequences)]
    climb = train(parts, taught, search, DEFAULT_MEMORY_LIMIT)
    return _with_blocks(model, replacements(parts, climb.blocks)), climb.history[-1]


def _with_blocks(model: Trained, new: Mapping[Parameters, Parameters]) -> Trained:
    done: dict[StateDiagram, StateDiagram] = {}
    return Trained(*({name: each.with_parameters(new, done) for name, each in diagrams.items()} for diagrams in model))


def _normal(frames: Array, floor: Array) -> GaussianMixture:
    return GaussianMixture(
        np.ones((1, 1)), frames.mean(axis=0)[None, None], np.sqrt(frames.var(axis=0) + floor + 1e-9)[None, None]
    )


def _copy(phone: StateDiagram, name: str) -> StateDiagram:
    return replace(
        phone.with_parameters({choice.block: replace(choice.block) for _, choice in phone.choices()}), name=name
    )


def _with_sounds(phone: StateDiagram, change: Callable[[GaussianMixture], GaussianMixture]) -> StateDiagram:
    return phone.with_parameters(
        {block: change(block) for block, _ in phone.emissions.values() if isinstance(block, GaussianMixture)}
    )


def _split(sound: GaussianMixture) -> GaussianMixture:
    """Each part that has frames enough becomes two, a little apart."""
    (weights,), (means,), (deviations,) = sound.weights, sound.means, sound.deviations
    frames = weights * (0 if sound.origin.worth is None else sound.origin.worth[0])
    copies = np.where(frames >= 2 * _FRAMES_FOR_A_PART, 2, weights > 1e-3)
    shifts = np.concatenate([[[], [0], [-0.2, 0.2]][count] for count in copies])[:, None]
    parts = np.arange(len(weights)).repeat(copies)
    shares = weights[parts] / copies[parts]
    return GaussianMixture(
        shares[None] / shares.sum(), (means[parts] + shifts * deviations[parts])[None], deviations[parts][None]
    )
