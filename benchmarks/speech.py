"""The recogniser on the Free Spoken Digit Dataset, beside whole-word models in hmmlearn."""

import contextlib
import io
import logging
import random
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.harness import heading, isolated, row, timed

LEXICON = """zero Z IH R OW
zero(2) Z IY R OW
one W AH N
two T UW
three TH R IY
four F AO R
five F AY V
six S IH K S
seven S EH V AH N
eight EY T
nine N AY N
"""
# The word for each digit. A name with brackets is another pronunciation.
WORDS = [line.split()[0] for line in LEXICON.splitlines() if "(" not in line]
SAMPLE_RATE = 8000
FIRST_TRAINING_TAKE = 5
DIGIT_STRINGS = 200


class Recording(NamedTuple):
    """One spoken digit, from a file named DIGIT_SPEAKER_TAKE.wav."""

    path: Path
    word: str
    speaker: str
    take: int

    @classmethod
    def from_path(cls, path):
        """Return the recording that a file's name describes."""
        digit, speaker, take = path.stem.split("_")
        return cls(path, WORDS[int(digit)], speaker, int(take))


def speech(folder):
    """Measure the word error rate and the speed of the recogniser, trained on takes 5-24."""
    import soundfile

    paths = sorted((folder.parent / "speech").resolve().glob("*.wav"))
    recordings = [Recording.from_path(path) for path in paths]
    training = [each for each in recordings if each.take >= FIRST_TRAINING_TAKE]
    test = [each for each in recordings if each.take < FIRST_TRAINING_TAKE]

    heading("Word error, %", "Test", "bnet", "hmmlearn, own features", "hmmlearn, normalised by recording")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        training_seconds, training_megabytes = isolated(train, training)
        row("Takes 0-4", *_error_rates(training, test))

        strings = _write_digit_strings(test)
        audio_seconds = sum(soundfile.info(path).duration for path, _ in strings)
        decoding = isolated(score, strings)
        string_error_rate, decoding_seconds = decoding.result
        row(f"{DIGIT_STRINGS} strings of 3 to 6 of those", string_error_rate, "", "")

        unseen_speaker_rates = []
        for speaker in sorted({each.speaker for each in recordings}):
            others = [each for each in training if each.speaker != speaker]
            own = [each for each in recordings if each.speaker == speaker]
            train(others)
            unseen_speaker_rates.append(_error_rates(others, own))
            row(f"All takes of {speaker}, left out", *unseen_speaker_rates[-1])
        row("Mean of those four", *np.mean(unseen_speaker_rates, axis=0))

    heading("Speed of the recogniser, with start-up", "Task", "Seconds", "Times real time", "MB")
    row(f"Training on {len(training)} recordings", training_seconds, "", training_megabytes)
    row("Decoding the strings", decoding_seconds, audio_seconds / decoding_seconds, decoding.megabytes)


def _write_digit_strings(recordings):
    """Write files that each join a few random recordings, and return their names with their transcripts."""
    import soundfile

    rng = random.Random(1)
    utterances = []
    for number in range(DIGIT_STRINGS):
        chosen = rng.sample(recordings, rng.randint(3, 6))
        samples = np.concatenate([soundfile.read(each.path)[0] for each in chosen])
        soundfile.write(f"{number}.wav", samples, SAMPLE_RATE)
        utterances.append((f"{number}.wav", " ".join(each.word for each in chosen)))
    return utterances


def utterances_of(recordings):
    return [(each.path, each.word) for each in recordings]


def _write_list(utterances):
    """Write list.csv from pairs of an audio file and its transcript."""
    Path("list.csv").write_text("audio,text\n" + "".join(f"{audio},{text}\n" for audio, text in utterances))


def _run_speech_command(*arguments):
    """Run `bnet speech` in this process, so that its memory can be measured. Return its output and its seconds."""
    from bnet.cli.main import main

    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(io.StringIO()):
        status, seconds = timed(main, ["speech", *arguments])
    assert status == 0
    return output.getvalue(), seconds


def train(recordings):
    """Train the recogniser "digits" in the working directory, and return the seconds that it took."""
    Path("digits.dict").write_text(LEXICON)
    _write_list(utterances_of(recordings))
    _, seconds = _run_speech_command("train", "list.csv", "--lexicon", "digits.dict", "-o", "digits")
    return seconds


def score(utterances):
    """Return the word error rate in percent of the recogniser "digits", and the seconds that decoding took."""
    _write_list(utterances)
    output, seconds = _run_speech_command("score", "digits", "list.csv")
    percentage = output.split()[3]
    return float(percentage.rstrip("%")), seconds


def _error_rates(training, test):
    """Return the word error rates in percent of the recogniser "digits", and of two baselines trained on `training`.

    One baseline has bnet's own features, for which there is no public function. The other has those features with
    each recording's mean removed.
    """
    from bnet.speech.audio import read_audio
    from bnet.speech.features import features

    our_rate, _ = score(utterances_of(test))
    own = {each: features(read_audio(each.path, SAMPLE_RATE), SAMPLE_RATE) for each in [*training, *test]}
    normalised = {each: frames - frames.mean(axis=0) for each, frames in own.items()}
    return our_rate, _hmmlearn_error_rate(own, training, test), _hmmlearn_error_rate(normalised, training, test)


def _hmmlearn_error_rate(frames_of, training, test):
    """Return the word error rate in percent of whole-word HMMs, which are told that each recording is one word."""
    models = {}
    for word in WORDS:
        models[word] = _whole_word_model([frames_of[each] for each in training if each.word == word])
    errors = 0
    for recording in test:
        scores = {word: model.score(frames_of[recording]) for word, model in models.items()}
        if max(scores, key=scores.get) != recording.word:
            errors += 1
    return 100 * errors / len(test)


def _whole_word_model(examples, states=8):
    """Return a left-to-right HMM with one Gaussian for each state, fitted to arrays of shape (frames, features)."""
    from hmmlearn.hmm import GaussianHMM

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    model = GaussianHMM(states, init_params="", params="tmc", transmat_prior=1.01)
    model.startprob_ = np.eye(states)[0]
    stay_or_advance = np.eye(states) + np.eye(states, k=1)
    model.transmat_ = stay_or_advance / stay_or_advance.sum(axis=1, keepdims=True)

    # The Gaussians start from a uniform segmentation of each example.
    segments = [np.array_split(frames, states) for frames in examples]
    frames_by_state = [np.concatenate(parts) for parts in zip(*segments, strict=True)]
    model.means_ = np.array([frames.mean(axis=0) for frames in frames_by_state])
    model.covars_ = np.array([frames.var(axis=0) for frames in frames_by_state])
    return model.fit(np.concatenate(examples), [len(frames) for frames in examples])
