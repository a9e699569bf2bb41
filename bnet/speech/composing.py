"""Phones, words and sentences, each a state diagram whose states are the smaller ones."""

import copy
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from bnet.model.densities import GaussianMixture
from bnet.model.state_diagrams import SYMBOL, Choice, DiagramState, StateDiagram
from bnet.model.tables import CategoricalRows
from bnet.speech.features import DIMENSIONS
from bnet.speech.texts import Pronunciation
from bnet.variables import Variable

SOUND = Variable(SYMBOL, (), dimensions=DIMENSIONS)
SILENCE, SENTENCE = "Silence", "Sentence"
# No word has capitals, so these states cannot be taken for words.
PAUSE = "Pause"
_LEAST_UNSEEN = 0.1
_STATES = ("onset", "middle", "ending")


def choice(shares: Mapping[DiagramState, float]) -> Choice:
    return Choice(CategoricalRows(np.array([list(shares.values())], float)), tuple(shares))


def phone(name: str, sound: GaussianMixture) -> StateDiagram:
    """Three states in a row that all emit alike. The middle one can be skipped, for fast speech."""
    onset, middle, ending = _STATES
    transitions = {
        None: choice({onset: 1}),
        onset: choice({onset: 0.6, middle: 0.35, ending: 0.05}),
        middle: choice({middle: 0.6, ending: 0.4}),
        ending: choice({ending: 0.6, None: 0.4}),
    }
    return StateDiagram(name, SOUND, transitions, {state: Choice(copy.copy(sound)) for state in _STATES})


def silence(sound: GaussianMixture) -> StateDiagram:
    """It may last no time at all."""
    transitions = {None: choice({"quiet": 0.5, None: 0.5}), "quiet": choice({"quiet": 0.8, None: 0.2})}
    return StateDiagram(SILENCE, SOUND, transitions, {"quiet": Choice(sound)})


def in_context(pronunciation: Pronunciation) -> list[str]:
    """Each phone with its neighbours in the word, as `W-AH+N`. The edge of the word is `#`."""
    return [
        f"{before}-{own}+{after}"
        for before, own, after in zip(("#", *pronunciation), pronunciation, (*pronunciation[1:], "#"), strict=False)
    ]


def word(name: str, pronunciations: Sequence[Pronunciation], phones: Mapping[str, StateDiagram]) -> StateDiagram:
    """One of its pronunciations, and then a pause. A phone has a model for its context, or else its plain one."""
    transitions: dict[DiagramState, Choice] = {None: choice({})}
    parts, firsts = {}, []
    for variant, pronunciation in enumerate(pronunciations, 1):
        states = [f"{own}_{variant}_{place}" for place, own in enumerate(pronunciation, 1)]
        firsts.append(states[0])
        transitions |= {state: choice({following: 1}) for state, following in pairwise([*states, PAUSE])}
        for state, own, exact in zip(states, pronunciation, in_context(pronunciation), strict=True):
            parts[state] = phones.get(exact, phones[own])
    transitions |= {None: choice(dict.fromkeys(firsts, 1)), PAUSE: choice({None: 1})}
    return StateDiagram(name, SOUND, transitions, {}, {**parts, PAUSE: phones[SILENCE]})


def utterance(spoken: Sequence[str], words: Mapping[str, StateDiagram], pause: StateDiagram) -> StateDiagram:
    """Just these words."""
    parts = {PAUSE: pause} | {str(place): words[name] for place, name in enumerate(spoken)}
    return StateDiagram("", SOUND, {state: choice({to: 1}) for state, to in pairwise([None, *parts, None])}, {}, parts)


def single_word(words: Mapping[str, StateDiagram], pause: StateDiagram) -> StateDiagram:
    transitions = {None: choice({PAUSE: 1}), PAUSE: choice(dict.fromkeys(words, 1))} | dict.fromkeys(
        words, choice({None: 1})
    )
    return StateDiagram("", SOUND, transitions, {}, {PAUSE: pause, **words})


def sentence(text: Sequence[Sequence[str]], words: Mapping[str, StateDiagram], pause: StateDiagram) -> StateDiagram:
    """Any words, by a bigram with Witten-Bell smoothing: the more kinds follow a word, the likelier a new one."""
    followers: dict[DiagramState, Counter[DiagramState]] = {name: Counter() for name in (PAUSE, *words)}
    overall = Counter[DiagramState]([*words, None])
    for spoken in text:
        overall.update([*spoken, None])
        for before, after in pairwise([PAUSE, *spoken, None]):
            followers[before][after] += 1
    transitions: dict[DiagramState, Choice] = {None: choice({PAUSE: 1})}
    for before, counts in followers.items():
        # Even where no text joins two words, speech may: so new words always keep a share.
        unseen = max(len(counts), _LEAST_UNSEEN * counts.total(), 1)
        transitions[before] = choice(
            {after: counts[after] + unseen * count / overall.total() for after, count in overall.items()}
        )
    return StateDiagram(SENTENCE, SOUND, transitions, {}, {PAUSE: pause, **words})
