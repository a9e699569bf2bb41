import io
import os
import runpy
import threading
from pathlib import Path

import numpy as np
import pytest
import soundfile

from bnet.errors import DataError
from bnet.speech.audio import rate_of, read_audio
from bnet.speech.texts import read_lexicon, words_of

hum = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "speech.py"))["hum"]
TONE = 0.4 * np.sin(0.2 * np.arange(70_000))


@pytest.mark.parametrize(
    ("name", "subtype"),
    [
        ("a.wav", "GSM610"),
        ("a.wav", "G721_32"),
        ("a.wav", "NMS_ADPCM_16"),
        ("a.wav", "NMS_ADPCM_32"),
        ("a.wav", "IMA_ADPCM"),
        ("a.wav", "ULAW"),
        ("a.au", "G723_24"),
        ("a.aiff", "GSM610"),
        ("a.flac", "PCM_16"),
    ],
)
def test_compressed_recordings_are_read_whole(tmp_path, name, subtype):
    soundfile.write(tmp_path / name, TONE, 8000, subtype)
    expected, _ = soundfile.read(tmp_path / name)
    assert np.array_equal(read_audio(tmp_path / name, 8000), expected - expected.mean())


def test_a_recording_that_cannot_seek_has_the_same_limit_of_length(tmp_path, monkeypatch):
    monkeypatch.setattr("bnet.speech.audio.MAX_SECONDS", 8)
    soundfile.write(tmp_path / "a.wav", TONE, 8000, "GSM610")
    with pytest.raises(DataError, match="last up to 8 seconds"):
        read_audio(tmp_path / "a.wav", 8000)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
def test_a_pipe_is_read_once_whatever_length_its_header_gives(tmp_path):
    pipe, stream = tmp_path / "pipe", io.BytesIO()
    os.mkfifo(pipe)
    with pytest.raises(DataError, match="is a pipe"):
        rate_of(pipe)
    soundfile.write(stream, TONE, 8000, format="WAV")
    content = bytearray(stream.getvalue())
    content[4:8] = content[40:44] = (2**31 - 4096).to_bytes(4, "little")
    threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
    assert read_audio(pipe, 8000) == pytest.approx(TONE, abs=1e-3)


@pytest.mark.parametrize(
    ("text", "lines", "expected"),
    [
        ("At 9 A.M.", "a.m. EY2 EH1 M|a.m.(2) AE M", {"a.m": ["EY EH M", "AE M"]}),
        ("Mr. Goin’, get ‘em!", "mr. M R|goin' G N|'em AH M", {"mr": ["M R"], "goin": ["G N"], "em": ["AH M"]}),
        ("mr", "MR. M R", {"mr": ["M R"]}),
        ("a", "a. EY|a AH|#a is odd", {"a": ["AH"]}),
        ("get 'em.", "em EH M|'em AH M", {"em": ["EH M", "AH M"]}),
        ("[noise]", "[NOISE] NSN", {"noise": ["NSN"]}),
        ("C++, c#, c.", "c S|c++ S P|c# S SH", {"c": ["S"], "c++": ["S P"], "c#": ["S SH"]}),
        ("one . two", ". D AA T", {}),
    ],
)
def test_lexicon_words_with_punctuation_are_found(tmp_path, text, lines, expected):
    (tmp_path / "w.dict").write_text(lines.replace("|", "\n"))
    lexicon = read_lexicon(tmp_path / "w.dict", [text])
    assert {word: list(map(" ".join, ways)) for word, ways in lexicon.items()} == expected
    assert set(expected) <= set(words_of(text, lexicon))


def test_symbols_separate_only_unknown_words_and_marks_never_do():
    assert words_of("(AT&T) and/or one,two", {"at&t"}) == ("at&t", "and", "or", "one", "two")
    assert words_of("नमस्ते, दुनिया। ❤️") == ("नमस्ते", "दुनिया")


def test_words_with_punctuation_are_trained_stored_and_scored(run):
    rng, rows = np.random.default_rng(0), ["audio,text"]
    for number, (sound, text) in enumerate([("eye", "A.M."), ("e", "'em"), ("ooh", "AT&T!")] * 3):
        soundfile.write(f"{number}.wav", hum([sound], rng), 8000, "GSM610")
        rows.append(f"{number}.wav,{text}")
    Path("clips.csv").write_text("\n".join(rows))
    Path("w.dict").write_text("a.m. AA1 IY\n'em IY\nat&t UW\n")
    status, output, _ = run("speech", "train", "clips.csv", "--lexicon", "w.dict", "-o", "model")
    assert (status, output) == (0, "model: 3 words, from 9 recordings\n")
    assert run("speech", "recognize", "model", "0.wav", "2.wav") == (0, "0.wav\ta.m\n2.wav\tat&t\n", "")
    status, output, messages = run("speech", "score", "model", "clips.csv")
    assert (status, output.splitlines()[0], messages) == (0, "word error rate 0.00%", "")


@pytest.mark.parametrize("sample", [1e200, -1e308, np.inf, np.nan])
def test_a_sample_whose_energy_is_no_number_is_refused(tmp_path, sample):
    soundfile.write(tmp_path / "a.wav", np.append(TONE, sample), 8000, "DOUBLE")
    with pytest.raises(DataError, match="some of its samples are not numbers, or are over"):
        read_audio(tmp_path / "a.wav", 8000)


@pytest.mark.parametrize("rate", ["9" * 5000, "[" * 5000], ids=["long", "nested"])
def test_settings_that_python_cannot_read_are_refused(run, rate):
    Path("settings.toml").write_text(f"rate = {rate}")
    status, _, message = run("speech", "recognize", ".", "a.wav")
    assert status == 1
    assert "a rate from 4000 to 48000" in message
