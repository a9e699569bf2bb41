"""A recogniser as a folder: three `.bn` files that import each other, and its settings."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from bnet.arrays import Array
from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.gaussian import GaussianMixture
from bnet.cpds.parameters import Parameters
from bnet.cpds.sparse import Choice
from bnet.errors import BnetError, ModelError
from bnet.files import read_source, write_text
from bnet.formats.registry import read_file
from bnet.language.printer import diagram_text
from bnet.model.state_diagrams import StateDiagram
from bnet.speech.composing import PAUSE, SENTENCE, SOUND, sound_of
from bnet.speech.features import FRONT_ENDS, NEWEST_FORMAT

_SETTINGS, _PHONES, _WORDS, _SENTENCE = "settings.toml", "phones.bn", "words.bn", "sentence.bn"
_SETTINGS_HEADING = "# The phones were trained for this rate and format, so change neither.\n"
# More digits would only make the files longer.
_DIGITS_OF_PROBABILITIES, _DIGITS_OF_NORMALS = 7, 4


@dataclass(frozen=True)
class Settings:
    """`acoustic_scale` weighs the frames, which overlap and so say less than they seem to, against the words."""

    rate: int
    acoustic_scale: float = 0.2
    beam: float = 60.0
    format: int = 1

    @classmethod
    def newest(cls, rate: int) -> "Settings":
        """Return the settings for a recogniser that is trained now. The defaults are those of format 1."""
        return cls(rate, acoustic_scale=0.17, format=NEWEST_FORMAT)

    @property
    def adapts(self) -> bool:
        """Whether the recogniser adapts to the speaker. One of format 1 decodes as it did when it was stored."""
        return self.format > 1


def make_folder(folder: Path) -> None:
    """Make a folder and its parents, or raise `BnetError`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BnetError(f"cannot make the folder {folder}: {error.strerror}") from None


def save(folder: Path, sentence: StateDiagram, settings: Settings) -> None:
    """Write the diagram of all sentences, with its words and phones, into a folder that exists."""
    rounded = {choice.parameters: _rounded(choice) for diagram in sentence.nested for choice in diagram.choices()}
    *parts, whole = sentence.with_parameters(rounded).nested
    phones = [part for part in parts if part.emissions]
    words = [part for part in parts if not part.emissions]
    texts = {
        _PHONES: _file_text("# W-AH+N is the phone AH after W and before N.", phones),
        _WORDS: _file_text(f'import "{_PHONES}"', words),
        _SENTENCE: _file_text(f'import "{_WORDS}"', [whole]),
        _SETTINGS: _SETTINGS_HEADING + "".join(f"{name} = {value}\n" for name, value in asdict(settings).items()),
    }
    for name, text in texts.items():
        write_text(folder / name, text)


def load(folder: Path) -> tuple[StateDiagram, Settings]:
    """Return the diagram of all sentences and the settings, or raise `ModelError`."""
    settings = _load_settings(folder)
    path = folder / _SENTENCE
    template = read_file(path).model.templates.get(SENTENCE)
    sentence = template.diagram if template else None
    if template is None or sentence is None or sentence.symbol != SOUND or PAUSE not in sentence.parts:
        raise ModelError(f"{path} needs a diagram {SENTENCE}, of a {PAUSE} and words that emit sounds")
    if sentence.emissions or template.unlearned:
        raise ModelError(f"in {path}, every state must be a word, and no number a '?'")
    return sentence, settings


def _load_settings(folder: Path) -> Settings:
    path = folder / _SETTINGS
    if not os.path.isfile(path):
        raise ModelError(f"{folder} is not a recogniser: it has no {_SETTINGS}; make one with bnet speech train")
    text = read_source(path).text
    try:
        settings = Settings(**tomllib.loads(text))
        is_valid = settings.rate in range(4000, 48_001) and 0 < settings.acoustic_scale < 1e3 and settings.beam > 0
    except (ValueError, TypeError, RecursionError):
        is_valid = False
    if not is_valid or settings.format not in list(FRONT_ENDS):
        raise ModelError(
            f"{path} needs format = 1 or 2, a rate from 4000 to 48000, a positive acoustic_scale and beam, "
            "and no other key"
        )
    return replace(settings, rate=int(settings.rate))


def _file_text(heading: str, diagrams: Sequence[StateDiagram]) -> str:
    in_order = sorted(diagrams, key=lambda diagram: diagram.name)
    return "\n\n".join([heading, *map(diagram_text, in_order)]) + "\n"


def _rounded(choice: Choice) -> Parameters:
    if choice.outcomes:
        return CategoricalRows(_significant(choice.probabilities.floats, _DIGITS_OF_PROBABILITIES))
    sound = sound_of(choice)
    return GaussianMixture(
        _significant(sound.weights, _DIGITS_OF_PROBABILITIES),
        _significant(sound.means, _DIGITS_OF_NORMALS),
        _significant(sound.deviations, _DIGITS_OF_NORMALS),
    )


def _significant(numbers: Array, digits: int) -> Array:
    """Return the numbers rounded to so many significant digits."""
    return np.array([float(f"{number:.{digits}g}") for number in numbers.flat]).reshape(numbers.shape)
