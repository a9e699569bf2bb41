"""Damaged recordings, texts and recognisers are refused, or are used: none ends in a traceback."""

import io
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from bnet.speech.audio import read_audio
from bnet.speech.features import features
from bnet.speech.texts import read_lexicon, read_manifest, words_of
from tests.mutation import damaged_bytes, fuzz

ROOT = Path(__file__).parents[2]
FROZEN = ROOT / "tests" / "formats" / "frozen" / "speech2"
hum = runpy.run_path(str(ROOT / "examples" / "speech.py"))["hum"]
SOUND = hum(["eye", "ooh"], np.random.default_rng(0))


@pytest.mark.parametrize(
    ("format", "subtype"), [("wav", "PCM_16"), ("wav", "DOUBLE"), ("wav", "IMA_ADPCM"), ("flac", "PCM_16")]
)
def test_recordings(format, subtype, tmp_path):
    path, file = tmp_path / f"sound.{format}", io.BytesIO()
    soundfile.write(file, SOUND, 8000, subtype, format=format)

    def check(content):
        path.write_bytes(content)
        assert np.isfinite(features(read_audio(path, 8000), 8000)).all()

    check(file.getvalue())
    fuzz(check, file.getvalue(), damaged_bytes, share=0.5)


def test_lexicons(tmp_path):
    def check(text):
        (tmp_path / "words.dict").write_bytes(text.encode())
        for word, pronunciations in read_lexicon(tmp_path / "words.dict", [text]).items():
            assert words_of(word, [word]) == (word,)
            assert all(phones and all(map(str.isalpha, phones)) for phones in pronunciations)

    fuzz(check, ";;; A comment\nEYE  AA1 IY0\neye(2) AA # short\n'em AH M\nat&t EY T\ncafé K AE F EY\n")


def test_manifests(run, tmp_path):
    soundfile.write("a.wav", SOUND, 8000)

    def check(text):
        Path("test.csv").write_bytes(text.encode())
        assert read_manifest(Path("test.csv"))
        run("speech", "score", FROZEN, "test.csv")

    fuzz(check, 'audio,text\na.wav,"Eye, ooh!"\n.\\a.wav,eye ooh\n', share=0.25)


@pytest.mark.parametrize("name", ["settings.toml", "sentence.bn", "words.bn", "phones.bn"])
def test_stored_recognisers(name, run):
    shutil.copytree(FROZEN, "recogniser")
    soundfile.write("a.wav", SOUND, 8000)
    assert run("speech", "recognize", "recogniser", "a.wav")[:2] == (0, "a.wav\teye ooh\n")

    def check(text):
        Path("recogniser", name).write_bytes(text.encode())
        run("speech", "recognize", "recogniser", "a.wav", "--times")
        run("speech", "recognize", "recogniser", "a.wav", "--isolated")

    fuzz(check, (FROZEN / name).read_text(), share=0.25)
