"""A recogniser as a folder: three `.bn` files that import each other, and its settings."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from bnet.errors import BnetError, ModelError
from bnet.files import read_source, write_text
from bnet.formats.registry import read_file
from bnet.language.printer import template_text
from bnet.model.blocks import Parameters
from bnet.model.densities import GaussianMixture
from bnet.model.state_diagrams import StateDiagram
from bnet.model.tables import CategoricalRows
from bnet.speech.composing import PAUSE, SENTENCE, SOUND

_SETTINGS, _PHONES, _WORDS, _SENTENCE = "settings.toml", "phones.bn", "words.bn", "sentence.bn"


@dataclass(frozen=True)
class Settings:
    """`acoustic_scale` weighs the frames, which overlap and so say less than they seem to, against the words."""

    rate: int
    acoustic_scale: float = 0.2
    beam: float = 60.0
    format: int = 1


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BnetError(f"cannot make the folder {folder}: {error.strerror}") from None


def save(folder: Path, sentence: StateDiagram, settings: Settings) -> None:
    rounded = {choice.block: _rounded(choice.block) for each in sentence.family_tree for _, choice in each.choices()}
    *parts, whole = sentence.with_parameters(rounded).family_tree

    def text(heading: str, diagrams: Sequence[StateDiagram]) -> str:
        return "\n\n".join([heading, *map(template_text, sorted(diagrams, key=lambda each: each.name))]) + "\n"

    texts = {
        _PHONES: text("# W-AH+N is the phone AH after W and before N.", [each for each in parts if each.emissions]),
        _WORDS: text(f'import "{_PHONES}"', [each for each in parts if not each.emissions]),
        _SENTENCE: text(f'import "{_WORDS}"', [whole]),
        _SETTINGS: "".join(f"{name} = {value}\n" for name, value in asdict(settings).items()),
    }
    for name, content in texts.items():
        write_text(folder / name, content)


def load(folder: Path) -> tuple[StateDiagram, Settings]:
    if not os.path.isfile(folder / _SETTINGS):
        raise ModelError(f"{folder} is not a recogniser: it has no {_SETTINGS}; make one with bnet speech train")
    try:
        settings = Settings(**tomllib.loads(read_source(folder / _SETTINGS).text))
        is_sound = settings.rate in range(4000, 48_001) and 0 < settings.acoustic_scale < 1e3 and settings.beam > 0
    except (tomllib.TOMLDecodeError, TypeError):
        is_sound = False
    if not is_sound or settings.format != 1:
        raise ModelError(f"{folder / _SETTINGS} needs format = 1, a rate, and a positive acoustic_scale and beam")
    sentence = read_file(folder / _SENTENCE).model.templates.get(SENTENCE)
    if not (isinstance(sentence, StateDiagram) and sentence.symbol == SOUND and PAUSE in sentence.parts):
        raise ModelError(f"{folder / _SENTENCE} needs a diagram {SENTENCE}, of a {PAUSE} and words that emit sounds")
    if sentence.emissions or sentence.unlearned:
        raise ModelError(f"in {folder / _SENTENCE}, every state must be a word, and no number a '?'")
    return sentence, replace(settings, rate=int(settings.rate))


def _rounded(block: Parameters) -> Parameters:
    """More digits would only make the files longer."""
    digits = np.vectorize(lambda value, count: float(f"{value:.{count}g}"))
    if isinstance(block, CategoricalRows):
        return CategoricalRows(digits(block.floats, 7))
    assert isinstance(block, GaussianMixture)
    return GaussianMixture(digits(block.weights, 7), digits(block.means, 4), digits(block.deviations, 4))
