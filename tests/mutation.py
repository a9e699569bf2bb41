"""Seeded random damage to texts and files, for fuzzing the parsers."""

import contextlib
import io
import random
import re
import warnings
import zipfile

from hypothesis import settings

import bnet

_SPARE = [*'(){}[],;|=*?-^/%#"\\\n\x00é', "->", "0", "1e999", "-1", "i", "rest", "uniform", "not", "P", "var", "real"]
_NUMBER = re.compile(r"[0-9]*\.?[0-9]+")
_ODD_NUMBERS = ["0", "-0", "1", "2", "-1", "0,5", "50%", "1e-305", "1e-400", "1e151", "1e308", "nan", "inf", "-inf", ""]
_LONG_NUMBERS = ["999999999", "9" * 20, "9" * 5000, "0." + "0" * 400 + "1", "1e" + "9" * 20]
_ODD_CHARACTERS = "\t\r\x0b\x0c\x1a\x1b\x7f\x85\xa0\xad\u2028\u202e\ufeff\uffff²½٣İß“−\U0001f600<>&'`_.:"


def mutated(text, rng):
    pieces = re.findall(r"\w+|\s+|.", text)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(pieces))
        other = rng.choice(rng.choice([pieces, _SPARE]))
        pieces[at] = rng.choice(["", other, other, pieces[at] + other])
    return "".join(pieces[: rng.randrange(len(pieces))] if rng.random() < 0.1 else pieces)


def damaged(text, rng):
    """Return the text with one or two changes, most of which leave its syntax whole."""
    for _ in range(rng.randint(1, 2)):
        change = rng.choice([mutated, _with_odd_number, _with_odd_character, _with_other_word, _with_moved_part])
        text = change(text, rng) if text else text
    return text


def damaged_bytes(content, rng):
    """Return the bytes cut short, or with a few of them changed, dropped or repeated."""
    if rng.random() < 0.1:
        return content[: rng.randrange(len(content))]
    changed = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        # Binary formats describe themselves at one end.
        distance = rng.randrange(min(rng.choice([60, 600, len(changed)]), len(changed)))
        at = rng.choice([distance, len(changed) - 1 - distance])
        flipped = bytes([changed[at] ^ 1 << rng.randrange(8)])
        changed[at : at + 1] = rng.choice([flipped, flipped, rng.randbytes(1), b"\x00", b"\xff", b"", flipped * 2])
    return bytes(changed)


def damaged_archive(content, rng):
    """Return a sound ZIP archive in which the XML of one member is damaged."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as archive, zipfile.ZipFile(result, "w") as copy:
        chosen = rng.choice([name for name in archive.namelist() if re.search("sheet|workbook|Strings|content", name)])
        for name in archive.namelist():
            member = archive.read(name)
            copy.writestr(name, damaged(member.decode(), rng) if name == chosen else member)
    return result.getvalue()


def fuzz(check, sample, damage=damaged, share=1.0):
    """Call `check` on mutants of the sample. It may warn, and it may raise BnetError.

    Their number is a `share` of the examples in Hypothesis's profile, and the same seeds are used in every run.
    """
    for seed in range(max(round(share * settings().max_examples), 1)):
        mutant = damage(sample, random.Random(seed))
        try:
            with contextlib.suppress(bnet.BnetError), warnings.catch_warnings():
                warnings.simplefilter("ignore", bnet.BnetWarning)
                check(mutant)
        except Exception as error:
            error.add_note(f"seed {seed} gave {mutant!r:.5000}")
            raise


def _with_odd_number(text, rng):
    return _with_one_replaced(text, _NUMBER, rng.choice(_ODD_NUMBERS + _LONG_NUMBERS), rng)


def _with_odd_character(text, rng):
    at = rng.randrange(len(text) + 1)
    return text[:at] + rng.choice(_ODD_CHARACTERS) + text[at:]


def _with_other_word(text, rng):
    """Put one of the text's words in the place of another, or a new name in all the places of one."""
    word = rng.choice(re.findall(r"\w+", text) or ["x"])
    if rng.random() < 0.5:
        return _with_one_replaced(text, r"\w+", word, rng)
    name = rng.choice([word + rng.choice(_ODD_CHARACTERS) + "x", f"{word} x", f"{word}[0]", *_SPARE, *_ODD_NUMBERS])
    return re.sub(rf"\b{word}\b", lambda match: name, text)


def _with_moved_part(text, rng):
    """Drop, repeat or move a line, a statement, or an element of XML."""
    pattern = rng.choice([r"(?m)^.*\n", r"(?<![^;{}])[^;{}]*+;", r"<[^<>]*/>|<\w[^<>]*>[^<>]*</[^<>]*>"])
    part = rng.choice([match[0] for match in re.finditer(pattern, text)] or [text])
    if rng.random() < 0.5:
        return text.replace(part, part * rng.choice([0, 0, 2, 70]), 1)
    return _with_one_replaced(text, pattern, part, rng)


def _with_one_replaced(text, pattern, new, rng):
    start, end = rng.choice([match.span() for match in re.finditer(pattern, text)] or [(0, 0)])
    return text[:start] + new + text[end:]
