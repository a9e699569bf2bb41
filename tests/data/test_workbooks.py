"""Workbooks as people make them give the same result as the clean table."""

import datetime
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter
import xlwt

import bnet
from bnet.data.raw_tables import open_raw_table

NET = bnet.loads("var Rain; var Size {1, 2}; P(Rain) = ?; P(Size | Rain) = ?")
HEADER = ["Rain", "Size"]
BODY = [[True, 1], [True, 2], [False, 2], [True, 1], [False, 2]]
NOTES = [["About this file"], ["It was collected in May."]]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def workbook(hidden=(), merged=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for cells in merged:
            sheet.merge_cells(cells)
    book.save("t.xlsx")
    return "t.xlsx"


def texts(path, wanted=()):
    table = open_raw_table(path, wanted)
    named = [position for position, title in enumerate(table.header) if title]
    rows = [zip(*(each.to_pylist() for each in columns), strict=True) for _, columns in table.chunks(named)]
    return [[table.header[position] for position in named], *(list(row) for chunk in rows for row in chunk)]


def assert_is_the_clean_fit(path):
    fitted = NET.fit(path)
    assert fitted.report.rows == 5
    assert fitted.ask("P(Rain)") == pytest.approx(3 / 5)
    assert fitted.ask("P(Size = 1 | Rain)") == pytest.approx(2 / 3)


def test_every_format_is_read():
    frame = pd.DataFrame(BODY, columns=HEADER)
    frame.to_excel("a.xlsx", engine="xlsxwriter")
    frame.to_excel("a.xlsm", engine="openpyxl")
    frame.to_excel("a.ods", index=False)
    frame.to_csv("text.xls")
    book = xlwt.Workbook()
    sheet = book.add_sheet("Old")
    for row, cells in enumerate([HEADER, *BODY]):
        for column, cell in enumerate(cells):
            sheet.write(row + 2, column + 1, cell)
    book.save("A.XLS")
    for path in "a.xlsx", "a.xlsm", "a.ods", "A.XLS", "text.xls":
        assert_is_the_clean_fit(path)


def test_titles_spacing_totals_and_footnotes_are_passed_over():
    body = [[None, None, rain, None, size] for rain, size in BODY]
    top = [[], ["Survey"], ["Year:", 2024], [], [None, None, "Rain", None, "Size"]]
    bottom = [[None, None, "Total", None, "=SUM(E6:E11)"], [], ["Source: our own"], ["* Not checked"]]
    path = workbook(Data=[*top, *body[:2], [], *body[2:], *bottom])
    with pytest.warns(bnet.BnetWarning) as caught:
        assert_is_the_clean_fit(path)
    assert [str(each.message) for each in caught] == [
        "the text below the table in sheet 'Data' of t.xlsx is left out, from 'Source: our own' on",
        "the last row of sheet 'Data' of t.xlsx looks like a row of totals, and is left out",
    ]
    with pytest.warns(bnet.BnetWarning):
        assert texts(path) == [HEADER, *([str(rain).lower(), str(size)] for rain, size in BODY)]


def test_a_column_may_mix_texts_numbers_and_booleans():
    rows = [["yes", "1"], [1, 2.0], [False, " 2 "], ["TRUE", "1.0"], [0.0, 2]]
    assert_is_the_clean_fit(workbook(Data=[[" rain", "Size\n"], *rows]))


def test_dates_percentages_and_awkward_texts_keep_their_values():
    with xlsxwriter.Workbook("t.xlsx", {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Day", "Share", "Note"])
        sheet.write_row(1, 0, [datetime.date(2024, 1, 2), None, 'a 5" pipe, wet;\ncafé'])
        sheet.write(1, 1, 0.25, book.add_format({"num_format": "0%"}))
        sheet.write_row(2, 0, [datetime.datetime(2024, 1, 2, 6, 30), 1 / 3, "#1"])
    assert texts("t.xlsx")[1:] == [
        ["2024-01-02", "0.25", 'a 5" pipe, wet; café'],
        ["2024-01-02 06:30:00", repr(1 / 3), "#1"],
    ]


def test_an_error_is_a_gap_with_a_warning_only_where_it_is_read():
    path = workbook(Data=[["A", "B", "C"], [1, "#N/A", "#REF!"], [], [2, "#DIV/0!", 1], [3, "#NAME?", 1], [4, 8, 1]])
    with pytest.warns(bnet.BnetWarning, match="row 4, column 'B': #DIV/0! is read as a gap") as caught:
        fitted = bnet.loads("var A {1, 2, 3, 4}; var B {7, 8}; P(A) = ?; P(B) = ?").fit(path)
    assert len(caught) == 1
    assert (fitted.ask("P(A = 1)"), fitted.ask("P(B = 8)")) == pytest.approx((1 / 4, 1))


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_a_formula_that_was_never_calculated_is_no_zero(engine):
    pd.DataFrame({"A": [1, 2], "B": [5, "=A3*2"]}).to_excel("t.xlsx", index=False, engine=engine)
    with pytest.warns(bnet.BnetWarning, match="row 3, column 'B': the formula has never been calculated"):
        assert texts("t.xlsx") == [["A", "B"], ["1", "5"], ["2", ""]]


def test_a_calculated_formula_gives_its_value():
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["A", "B"])
        for row in 1, 2:
            sheet.write(row, 0, row)
            sheet.write_formula(row, 1, f"=A{row + 1}-1", None, row - 1)
    assert texts("t.xlsx") == [["A", "B"], ["1", "0"], ["2", "1"]]


def test_a_merged_cell_counts_in_each_of_its_rows():
    rows = [["Survey"], ["Who", "Signs"], [None, "Cough", "Fever"], ["ann", 1, 0], [None, 0, 0], ["bob", 1, 1]]
    path = workbook(Data=rows, merged=["A1:C1", "A2:A3", "B2:C2", "A4:A5"])
    assert texts(path) == [["Who", "Cough", "Fever"], ["ann", "1", "0"], ["ann", "0", "0"], ["bob", "1", "1"]]


def test_merged_cells_of_an_open_document_bring_a_warning():
    pd.DataFrame({"A": ["x", "x"], "B": [1, 2], "C": [3, 4]}).set_index(["A", "B"]).to_excel("t.ods")
    with pytest.warns(bnet.BnetWarning, match="merged over several rows"):
        texts("t.ods")


def test_an_error_gives_the_sheet_and_the_row_as_a_spreadsheet_shows_them():
    path = workbook(Data=[[], ["A title\nof two lines"], HEADER, [True, 1, "x\ny"], [], [True, 3]])
    with pytest.raises(bnet.DataError, match=r"sheet 'Data' of t\.xlsx, row 6, column 'Size'"):
        NET.fit(path)


def test_the_sheet_that_names_the_variables_is_taken():
    codebook = [["Name", "Meaning"], ["Colour", "As seen"], *([f"Q{number}", "Unused"] for number in range(30))]
    path = workbook(
        Notes=NOTES, Old=[HEADER, [False, 1]], Codes=codebook, Empty=[], Data=[HEADER, *BODY], hidden=["Old"]
    )
    assert_is_the_clean_fit(path)
    assert NET.fit("t.xlsx#old", alpha=1).report.rows == 1


def test_with_no_names_the_table_is_taken_and_the_notes_are_named():
    path = workbook(Notes=NOTES * 20, Data=[HEADER, *BODY], Codes=[["Name", "Meaning"], ["Rain", "Wet"]])
    with pytest.warns(bnet.BnetWarning, match="from sheet 'Data' of t.xlsx, and not from 'Notes', 'Codes'"):
        assert len(texts(path)) == 6


@pytest.mark.parametrize("wanted", [(), HEADER])
def test_sheets_of_the_same_columns_need_a_choice(wanted):
    path = workbook(Train=[HEADER, *BODY * 9], Test=[HEADER, *BODY])
    with pytest.raises(bnet.DataError, match=r"any of the sheets 'Train', 'Test'; .*--sheet.*'t\.xlsx#Train'"):
        open_raw_table(path, wanted)


def test_the_shell_chooses_a_sheet(run):
    workbook(
        **{
            "Train": [[*HEADER, "Umbrella"], [True, 1, False]],
            "May #2": [[*HEADER, "Umbrella"], *([*row, True] for row in BODY)],
        }
    )
    NET.save("net.bn")
    assert run("fit", "net.bn", "t.xlsx", "--sheet", "May #2", "-o", "fitted.bn")[0] == 0
    assert bnet.load("fitted.bn").ask("P(Rain)") == pytest.approx(3 / 5)
    assert run("plan", "fitted.bn", "P(Rain)", "--table", "t.xlsx", "--sheet", "Train")[0] == 0
    typed = run("hmm", "likelihood", "umbrella", "Rain = [true], Umbrella = [false]")
    assert run("hmm", "likelihood", "umbrella", "t.xlsx", "--sheet", "Train") == typed
    assert "did you mean 'Train'" in run("fit", "net.bn", "t.xlsx#Trian", "-o", "x.bn")[2]
    assert "--sheet is for a table in a workbook" in run("fit", "net.bn", "t.csv", "--sheet", "A", "-o", "x.bn")[2]
    assert "names a sheet already" in run("fit", "net.bn", "t.xlsx#B", "--sheet", "A", "-o", "x.bn")[2]


def test_no_workbook_is_written(run, tmp_path):
    for command in ["sample", "burglary"], ["hmm", "filter", "umbrella", "Umbrella = [true]"]:
        status, _, messages = run(*command, "-o", "out.xlsx")
        assert status == 1
        assert "reads workbooks, but writes tables as .csv" in messages
    assert not list(tmp_path.iterdir())


def test_empty_rows_in_a_sequence_bring_a_warning():
    hmm = bnet.example("umbrella").hmm()
    path = workbook(Days=[["Umbrella", "Note"], [True, "a"], [], [False, "b"]])
    with pytest.warns(bnet.BnetWarning, match="empty rows .* if they are steps"):
        beliefs = hmm.smooth(path)["Rain"]
    np.testing.assert_allclose(beliefs, hmm.smooth({"Umbrella": [True, False]})["Rain"])


def test_a_long_sheet_is_read_whole():
    path = workbook(Data=[HEADER, *BODY * 3300, [], ["Source: our own"]])
    with pytest.warns(bnet.BnetWarning, match="text below the table"):
        assert NET.fit(path).report.rows == 16_500


@pytest.mark.parametrize("corner", ["XFD1048576", "XFD1300"])
def test_a_far_cell_is_refused(corner):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet("Data")
        sheet.write("A1", "Rain")
        sheet.write(corner, 1)
    with pytest.raises(bnet.DataError, match=r"sheet 'Data' .*over the limit of 20,000,000 cells"):
        NET.fit("t.xlsx")


def test_an_archive_that_unpacks_to_too_much_is_refused():
    with zipfile.ZipFile(workbook(Data=[HEADER, *BODY]), "a") as archive:
        archive.writestr("xl/more.xml", b" ")
        archive.getinfo("xl/more.xml").file_size = 2 * 10**9
    with pytest.raises(bnet.DataError, match="unpacks to over the limit of 1 GB"):
        NET.fit("t.xlsx")


def test_a_file_that_cannot_be_read_says_why(tmp_path):
    whole = (tmp_path / workbook(Data=[HEADER, *BODY])).read_bytes()
    (tmp_path / "cut.xlsx").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "junk.xls").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(range(256)) * 9)
    (tmp_path / "named.csv").write_bytes(whole)
    workbook(Empty=[], Data=[HEADER, *BODY], hidden=["Data"])
    causes = {
        "cut.xlsx": "damaged",
        "junk.xls": "damaged",
        "named.csv": "must end in its extension",
        "lost.xlsx#Data": "No such file",
        "t.xlsx": "nothing but hidden sheets, 'Data'",
        "t.xlsx#Empty": "'Empty' of t.xlsx is empty",
    }
    for path, cause in causes.items():
        with pytest.raises(bnet.DataError, match=cause):
            NET.fit(path)


@pytest.mark.parametrize("text", ["170,5", "1.234,5", "1.234.567"])
def test_a_text_never_makes_a_stored_number_a_thousand_times_as_large(text):
    net = bnet.loads("var X real; P(X) = ?")
    with pytest.raises(bnet.DataError, match=f"row 3, column 'X': '{text}' is not a number with '.' for decimals"):
        net.fit(workbook(Data=[["X"], [170.125], [text], [171]]))


def test_texts_that_agree_with_the_stored_numbers_are_read():
    net = bnet.loads("var X, Y real; P(X) = normal(0, 1); P(Y) = normal(0, 1)")
    filled = net.impute(workbook(Data=[["X", "Y"], [170.125, "1,5"], ["1,234", 2]]))
    assert (filled["X"].tolist(), filled["Y"].tolist()) == ([170.125, 1234], [1.5, 2])
