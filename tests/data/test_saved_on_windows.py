"""Tables as Windows, its `copy` command and spreadsheets leave them."""

import pandas as pd
import pytest

import bnet
from bnet.data.columns import distinct_titles

TEXT = "Soil,Rain\r\nargilé,true\r\nsand,false\r\nargilé,true\r\nsand,true\r\n"
STATES = {"Soil": ("argilé", "sand"), "Rain": ("false", "true")}


@pytest.fixture
def learned_states(run, tmp_path):
    """Return a function that gives the states which naive Bayes finds in a file, and the messages."""

    def learned_states(content):
        (tmp_path / "table.csv").write_bytes(content)
        status, _, messages = run("naive-bayes", "table.csv", "--target", "Rain", "-o", "out.bn")
        variables = {} if status else bnet.load("out.bn").variables
        return {name: tuple(sorted(variable.states)) for name, variable in variables.items()}, messages

    return learned_states


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_final_control_z_is_no_cell(encoding, learned_states):
    assert learned_states((TEXT + "\x1a").encode(encoding)) == (STATES, "")
    assert learned_states("Rain\r\ntrue\r\nfalse\r\n\x1a".encode(encoding))[0] == {"Rain": STATES["Rain"]}


def test_a_second_byte_order_mark_is_no_part_of_a_name(learned_states):
    assert learned_states(("\ufeff" + TEXT).encode("utf-8-sig")) == (STATES, "")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", [TEXT, "Rain\ntrue\nfalse\n"])
def test_utf16_without_its_mark_is_refused_for_that(encoding, text, learned_states):
    assert "its encoding cannot be told; save it as UTF-8" in learned_states(text.encode(encoding))[1]


def test_mixed_encodings_bring_one_warning(learned_states):
    _, messages = learned_states(TEXT.encode() + "argilé,false\r\n".encode("cp1252"))
    assert messages.count("mixes UTF-8 with Windows-1252, so 'é' is read as 'Ã©'") == 1
    assert learned_states(TEXT.replace("sand", "„Fuß“").encode("cp1252"))[1] == ""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("header", ["Soil,Rain", '"Soil","Rain"'])
def test_joined_files_bring_a_warning_of_their_second_header(encoding, header, learned_states):
    _, messages = learned_states(2 * TEXT.replace("Soil,Rain", header).encode(encoding))
    assert messages.count("the header of table.csv comes again") == 1


@pytest.mark.parametrize("names", ["01", "AB"])
def test_a_row_of_data_may_equal_the_header(names, tmp_path):
    first, second = names
    rows = [(first, second), (first, first), (second, second), (first, second)]
    pd.DataFrame(rows, columns=list(names)).to_csv(tmp_path / "table.csv", index=False)
    network = bnet.loads("".join(f'var "{name}" {{{first}, {second}}}; P("{name}") = ?\n' for name in names))
    assert network.fit(tmp_path / "table.csv").query(first).to_dict() == {first: 0.75, second: 0.25}


@pytest.mark.parametrize("date", ["{}.01.2024", "2024.01.{}", "{}.1.24"])
def test_dates_with_points_are_not_taken_for_faulty_numbers(date, learned_states):
    rows = "".join(
        f"{date.format(day)};{str(day % 2 == 0).lower()};{'clay' if day % 3 else 'sand'}\n" for day in range(10, 30)
    )
    states, _ = learned_states(f"Day;Rain;Soil\n{rows}".encode())
    assert states == {"Rain": STATES["Rain"], "Soil": ("clay", "sand")}


def test_every_column_of_a_sheet_may_be_there_without_a_title():
    assert distinct_titles(["a", "a", "a.1", "a"]) == ["a", "a.2", "a.1", "a.3"]
    assert distinct_titles([""] * 16_384) == ["", *(f".{number}" for number in range(1, 16_384))]
