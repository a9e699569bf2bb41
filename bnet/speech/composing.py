"""Phones, words and sentences, each a state diagram whose states are the smaller ones."""

import copy
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import cast

import numpy as np

from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.gaussian import GaussianMixture
from bnet.cpds.sparse import Choice
from bnet.model.state_diagrams import SYMBOL, DiagramState, StateDiagram
from bnet.speech.features import DIMENSIONS
from bnet.speech.texts import Pronunciation
from bnet.variables import Real, Variable

# What every state emits: the feature vector of one frame.
SOUND = Variable(SYMBOL, Real(DIMENSIONS))
SILENCE, SENTENCE = "Silence", "Sentence"
# No word has capitals, so this state cannot be taken for a word.
PAUSE = "Pause"
# Even where no text joins two words, speech may. So unseen pairs always keep this share of the seen ones.
_LEAST_UNSEEN = 0.1
_PHONE_STATES = ("onset", "middle", "ending")


def phone(name: str, sound: GaussianMixture) -> StateDiagram:
    """Return three states in a row that start out emitting alike. The middle one can be skipped, for fast speech."""
    onset, middle, ending = _PHONE_STATES
    transitions = {
        None: _choice({onset: 1}),
        onset: _choice({onset: 0.6, middle: 0.35, ending: 0.05}),
        middle: _choice({middle: 0.6, ending: 0.4}),
        ending: _choice({ending: 0.6, None: 0.4}),
    }
    # Each state has its own copy, so that their parameters are not tied.
    emissions = {state: Choice(copy.copy(sound)) for state in _PHONE_STATES}
    return StateDiagram(name, SOUND, transitions, emissions)


def silence(sound: GaussianMixture) -> StateDiagram:
    """Return the model of a pause, which may last no time at all."""
    transitions = {None: _choice({"quiet": 0.5, None: 0.5}), "quiet": _choice({"quiet": 0.8, None: 0.2})}
    return StateDiagram(SILENCE, SOUND, transitions, {"quiet": Choice(sound)})


def triphones(pronunciation: Pronunciation) -> list[str]:
    """Return each phone with its neighbours in the word, as in `W-AH+N`. The edge of the word is `#`."""
    padded = ("#", *pronunciation, "#")
    return [f"{padded[place - 1]}-{own}+{padded[place + 1]}" for place, own in enumerate(pronunciation, 1)]


def word(name: str, pronunciations: Sequence[Pronunciation], phones: Mapping[str, StateDiagram]) -> StateDiagram:
    """Return one of the pronunciations and then a pause. A phone has the model of its triphone, if there is one."""
    first_states, parts = [], {}
    transitions: dict[DiagramState, Choice] = {}
    for variant, pronunciation in enumerate(pronunciations, 1):
        states = [f"{own}_{variant}_{place}" for place, own in enumerate(pronunciation, 1)]
        first_states.append(states[0])
        transitions |= _in_a_row([*states, PAUSE])
        for state, own, triphone in zip(states, pronunciation, triphones(pronunciation), strict=True):
            parts[state] = phones.get(triphone, phones[own])
    transitions = {None: _choice(dict.fromkeys(first_states, 1)), **transitions, PAUSE: _choice({None: 1})}
    return StateDiagram(name, SOUND, transitions, {}, {**parts, PAUSE: phones[SILENCE]})


def utterance(spoken: Sequence[str], words: Mapping[str, StateDiagram], pause: StateDiagram) -> StateDiagram:
    """Return a pause and then just these words, in this order."""
    parts = {PAUSE: pause} | {str(place): words[name] for place, name in enumerate(spoken)}
    return StateDiagram("", SOUND, _in_a_row([None, *parts, None]), {}, parts)


def single_word(words: Mapping[str, StateDiagram], pause: StateDiagram) -> StateDiagram:
    """Return a pause and then any one of the words."""
    transitions = {None: _choice({PAUSE: 1}), PAUSE: _choice(dict.fromkeys(words, 1))}
    transitions |= dict.fromkeys(words, _choice({None: 1}))
    return StateDiagram("", SOUND, transitions, {}, {PAUSE: pause, **words})


def sentence(text: Sequence[Sequence[str]], words: Mapping[str, StateDiagram], pause: StateDiagram) -> StateDiagram:
    """Return any sequence of the words, weighed by the bigrams of a text with Witten-Bell smoothing."""
    bigrams: dict[DiagramState, Counter[DiagramState]] = {name: Counter() for name in (PAUSE, *words)}
    unigrams = Counter[DiagramState]([*words, None])
    for spoken in text:
        unigrams.update([*spoken, None])
        for before, after in pairwise([PAUSE, *spoken, None]):
            bigrams[before][after] += 1
    transitions: dict[DiagramState, Choice] = {None: _choice({PAUSE: 1})}
    for before, counts in bigrams.items():
        unseen = max(len(counts), _LEAST_UNSEEN * counts.total(), 1)
        smoothed = {after: counts[after] + unseen * count / unigrams.total() for after, count in unigrams.items()}
        transitions[before] = _choice(smoothed)
    return StateDiagram(SENTENCE, SOUND, transitions, {}, {PAUSE: pause, **words})


def sound_of(emission: Choice) -> GaussianMixture:
    """Return the mixture that a state of a phone emits from."""
    return cast(GaussianMixture, emission.parameters)


def _choice(weights: Mapping[DiagramState, float]) -> Choice:
    return Choice(CategoricalRows(np.array([list(weights.values())], float)), tuple(weights))


def _in_a_row(states: Sequence[DiagramState]) -> dict[DiagramState, Choice]:
    """Return the transitions by which each state leads to the next."""
    return {state: _choice({following: 1}) for state, following in pairwise(states)}
