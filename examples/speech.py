"""Train a small-vocabulary recogniser on made-up voices, and have it transcribe a new recording.

The words are hummed vowels, so that no recordings are needed. It needs the extra `speech`.

It prints:
recogniser: 3 words, from 36 recordings
test.wav    eye ooh ooh e
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile

RATE = 8000
FORMANTS = {"AA": (730, 1090), "IY": (270, 2290), "UW": (300, 870)}
LEXICON = {"eye": ["AA", "IY"], "e": ["IY"], "ooh": ["UW"]}


def vowel(phone, pitch, seconds):
    """Return the samples of a vowel: the harmonics of the pitch, loudest near the vowel's two formants."""
    harmonics = pitch * np.arange(1, 22)[:, None]
    times = np.arange(int(RATE * seconds)) / RATE
    gains = sum(1 / (1 + ((harmonics - formant) / 90) ** 2) for formant in FORMANTS[phone])
    return (gains * np.sin(2 * np.pi * harmonics * times)).sum(axis=0)


def hum(words, rng):
    """Return a recording of the words in a random voice, with a short pause after each and a little noise."""
    pitch = rng.uniform(100, 160)
    pieces = []
    for word in words:
        seconds = rng.uniform(0.12, 0.2)
        for phone in LEXICON[word]:
            pieces.append(vowel(phone, pitch, seconds))
        pieces.append(np.zeros(RATE // 12))
    sound = np.concatenate(pieces) / 8
    return sound + rng.normal(0, 0.002, len(sound))


def bnet(*arguments):
    """Run a command of bnet, and print its result."""
    finished = subprocess.run([sys.executable, "-m", "bnet", *arguments], stdout=subprocess.PIPE, text=True)
    print(finished.stdout, end="")


if __name__ == "__main__":
    rng = np.random.default_rng(1)
    manifest = ["audio,text\n"]
    for number, word in enumerate(list(LEXICON) * 12):
        soundfile.write(f"{number}.wav", hum([word], rng), RATE)
        manifest.append(f"{number}.wav,{word}\n")
    Path("train.csv").write_text("".join(manifest))
    Path("words.dict").write_text("".join(f"{word} {' '.join(phones)}\n" for word, phones in LEXICON.items()))
    soundfile.write("test.wav", hum(["eye", "ooh", "ooh", "e"], rng), RATE)

    bnet("speech", "train", "train.csv", "--lexicon", "words.dict", "-o", "recogniser")
    bnet("speech", "recognize", "recogniser", "test.wav")
