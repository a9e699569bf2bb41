"""Model files as Windows and tools in other locales leave them."""

import pytest

import bnet

FORMATS = ["bn", "bif", "xmlbif", "net", "xdsl", "uai"]

pytestmark = pytest.mark.filterwarnings("ignore:UAI holds no names")


@pytest.fixture(params=FORMATS)
def path(request, tmp_path):
    path = tmp_path / f"model.{request.param}"
    bnet.loads("var A; P(A) = 0.25").save(path)
    return path


def marginal(path):
    (only,) = bnet.load(path).marginals().values()
    return only.array.tolist()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_second_byte_order_mark_and_a_final_control_z_are_ignored(path, encoding):
    path.write_text(f"\ufeff{path.read_text()}\x1a", encoding, newline="\r\n")
    assert marginal(path) == [0.25, 0.75]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_its_mark_is_refused_for_that(path, encoding):
    path.write_text(path.read_text(), encoding)
    with pytest.raises(bnet.ModelError, match="its encoding cannot be told; save it as UTF-8"):
        bnet.load(path)


def test_mixed_encodings_bring_a_warning(tmp_path):
    (tmp_path / "model.bn").write_bytes("# Café\n".encode() + "# Thé\nvar A; P(A) = 0.25".encode("cp1252"))
    with pytest.warns(bnet.BnetWarning, match="mixes UTF-8 with Windows-1252"):
        assert marginal(tmp_path / "model.bn") == [0.25, 0.75]


@pytest.mark.parametrize("path", ["net", "xdsl", "uai"], indirect=True)
def test_a_decimal_comma_is_named_as_the_cause(path):
    with pytest.raises(bnet.ModelError, match=r"decimals with a point|a point for decimals"):
        bnet.loads(path.read_text().replace("0.", "0,"), path.suffix)


def test_only_white_space_with_a_line_break_is_shortened_in_a_name():
    spaces = " " * 200_000
    text = f'node A {{ states = ("a \\n\\t b" "c{spaces}d"); }} potential (A) {{ data = (1 0); }}'
    assert bnet.loads(text, "net").variables["A"].states == ("a b", f"c{spaces}d")
