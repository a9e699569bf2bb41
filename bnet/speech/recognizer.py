"""From sound to words: the best paths through the diagram of all sentences."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.data.records import Records
from bnet.inference.limits import DEFAULT_MEMORY_LIMIT
from bnet.inference.temporal.chain import Chain
from bnet.inference.temporal.forward_backward import whole_likelihoods
from bnet.inference.temporal.state_space import diagram_state_space
from bnet.inference.temporal.viterbi import best_paths
from bnet.model.state_diagrams import SYMBOL, StateDiagram
from bnet.speech.composing import PAUSE, single_word
from bnet.speech.features import STEP_SECONDS, features
from bnet.speech.storage import Settings

# Many paths spell the same words, so this many are tried for each sentence that is wanted.
_PATHS_FOR_A_SENTENCE = 30


class Word(NamedTuple):
    text: str
    start: float
    end: float


class Hypothesis(NamedTuple):
    words: list[Word]
    score: float

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(word.text for word in self.words)


class Recognizer:
    def __init__(self, sentence: StateDiagram, settings: Settings, *, isolated: bool = False) -> None:
        words = {name: part for name, part in sentence.parts.items() if name != PAUSE}
        diagram = single_word(words, sentence.parts[PAUSE]) if isolated else sentence
        self.settings, self.vocabulary, self._chain = settings, words.keys(), Chain(diagram_state_space(diagram))
        self._names = [name for name in diagram.transitions if name]
        parts = [diagram.parts[name] for name in self._names]
        # For each state of the chain: its word, whether a word begins there, and whether it is a pause.
        self._word_of = np.arange(len(parts)).repeat([part.size for part in parts])
        firsts = [[target for source, target, _ in part.flat.paths if source < 0] for part in parts]
        self._is_first = np.concatenate([np.isin(range(part.size), at) for part, at in zip(parts, firsts, strict=True)])
        self._is_quiet = np.array([PAUSE in name.split(".") for name in diagram.flat.names])

    def recognize(self, samples: Array, count: int = 1) -> list[Hypothesis]:
        """Up to so many different sentences, best first."""
        frames = features(samples, self.settings.rate)
        heard = whole_likelihoods(self._chain, Records(len(frames), {SYMBOL: frames}), DEFAULT_MEMORY_LIMIT)
        scale, found = self.settings.acoustic_scale, dict[tuple[str, ...], Hypothesis]()
        heard = heard._replace(logs=heard.logs * scale, peaks=heard.peaks * scale)
        tries = 1 if count == 1 else count * _PATHS_FOR_A_SENTENCE
        for path, score in best_paths(self._chain, heard, tries, self.settings.beam, self._word_of):
            hypothesis = Hypothesis(self._words(path), score)
            found.setdefault(hypothesis.texts, hypothesis)
            if len(found) == count:
                break
        return list(found.values())

    def _words(self, path: Array) -> list[Word]:
        is_quiet = self._is_quiet[path]
        starts = np.flatnonzero(self._is_first[path] & ~is_quiet & np.append(True, path[1:] != path[:-1])).tolist()
        return [
            Word(
                self._names[self._word_of[path[start]]],
                start * STEP_SECONDS,
                (end - is_quiet[start:end].sum()) * STEP_SECONDS,
            )
            for start, end in pairwise([*starts, len(path)])
        ]


def word_errors(spoken: tuple[str, ...], heard: tuple[str, ...]) -> Array:
    """The substitutions, deletions and insertions of an alignment with the fewest."""
    row = [(inserted, 0, 0, inserted) for inserted in range(len(heard) + 1)]
    for word in spoken:
        above, row = row, [_after(row[0], 2)]
        for place, other in enumerate(heard):
            paired = above[place] if word == other else _after(above[place], 1)
            row.append(min(paired, _after(above[place + 1], 2), _after(row[-1], 3)))
    return np.array(row[-1][1:])


def _after(counts: tuple[int, ...], kind: int) -> tuple[int, int, int, int]:
    return counts[0] + 1, counts[1] + (kind == 1), counts[2] + (kind == 2), counts[3] + (kind == 3)
