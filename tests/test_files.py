import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bnet
from bnet import files

TEXT = "# Größe in €\nvar Café {süß, herb}\nP(Café) = [0.25, 0.75]\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("name", ["model.bn", "MODEL.BN", "model.bn.gz"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline, name):
    data = TEXT.replace("\n", newline).encode(encoding)
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    assert bnet.load(tmp_path / name).query("Café").to_dict() == {"süß": 0.25, "herb": 0.75}


@given(st.text(st.characters(categories=["L", "N", "S", "P", "M"]), min_size=1))
def test_utf8_is_never_taken_for_something_else(tmp_path_factory, word):
    path = tmp_path_factory.mktemp("text") / "model.bn"
    path.write_text(f"var A # {word}\n", encoding="utf-8")
    assert files.read_source(path).text == f"var A # {word}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("pattern", ["{}", "K{}ln", "var A # {}\n", "a,b\n" * 1000 + "{},1\n"], ids=len)
def test_one_accent_or_symbol_is_enough_to_tell_the_encoding(encoding, pattern):
    for character in bytes(range(128, 256)).decode("cp1252", "ignore"):
        text = pattern.format(character)
        data = text.encode(encoding)
        assert data.decode(files.encoding_of(data)).removeprefix("\ufeff") == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("declared", ["UTF-8", "windows-1252", "ISO-8859-1"])
def test_the_bytes_outweigh_a_declared_western_encoding(tmp_path, encoding, declared):
    text = f'<?xml version="1.0" encoding="{declared}"?><NAME>Köln</NAME>'
    (tmp_path / "model.xml").write_text(text, encoding=encoding)
    assert files.read_source(tmp_path / "model.xml").text == text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.bn.gz", b"not gzip", "cannot read"),
        ("a.bn.gz", gzip.compress(b"var A" * 50)[:-9], "cannot read"),
        ("a.bn", b"\x81\x8d\xff", "not text"),
        ("a.txt", b"var A", "cannot tell the format"),
        ("a.bn.gz", gzip.compress(b" " * 2000), "over the limit"),
    ],
    ids=["not-gzip", "truncated", "binary", "extension", "too-long"],
)
def test_unreadable_files(tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(bnet.ModelError, match=message):
        bnet.load(tmp_path / name)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    def write_half(path):
        with files.replacing(path) as scratch:
            scratch.write_text("ne")
            raise KeyboardInterrupt

    (tmp_path / "model.bn").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_half(tmp_path / "model.bn")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
