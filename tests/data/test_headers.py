"""The header of a text file is found even when none of its names is known."""

import pytest

from bnet.data.raw_tables import open_raw_table

TABLES = {
    "mixed": [["Age", "Sex", "Smokes"], ["31", "f", "yes"], ["45", "m", "no"], ["52", "f", "no"], ["28", "m", "no"]],
    "two columns": [["A", "B"], ["x", "u"], ["y", "u"], ["x", "v"], ["y", "v"]],
    "gaps": [["A", "B", "C", "D"], ["1", "", "", ""], ["", "2", "", "x"], ["3", "", "y", ""], ["1", "2", "", ""]],
    "pandas index": [["", "A", "B"], ["0", "x", "1.5"], ["1", "y", "2.5"], ["2", "x", "3"]],
    "named index": [["", "A", "B"], ["ann", "w", "s"], ["bob", "x", "t"], ["cy", "x", "t"], ["di", "x", "t"]],
    "one column and an index": [["", "A"], ["0", "x"], ["1", "y"], ["2", "x"], ["3", "y"]],
}
PREAMBLES = [
    [],
    [["Survey of 2024"]],
    [[""], [""]],
    [["Survey of 2024"], ["All adults"], [""]],
    [["# exported on Monday", " by Ann"]],
    [["Title"], ["Author:", "Ann"], ["Year:", "2024"], [""]],
    [["Survey", " first wave", " adults", " north", " draft"]],
]


def read(tmp_path, text, wanted=()):
    (tmp_path / "t.csv").write_text(text)
    table = open_raw_table(tmp_path / "t.csv", wanted)
    chunks = table.chunks(range(len(table.header)))
    body = [list(row) for _, columns in chunks for row in zip(*(each.to_pylist() for each in columns), strict=True)]
    return [list(table.header), *body]


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("preamble", PREAMBLES, ids=str)
def test_titles_and_comments_are_passed_over(tmp_path, name, preamble):
    rows = TABLES[name]
    for separator in ",;\t|":
        body = [separator.join(row) for row in rows]
        as_typed = [",".join(row) for row in preamble]
        as_exported = [separator.join(row + [""] * (len(rows[0]) - len(row))) for row in preamble]
        assert read(tmp_path, "\n".join(as_typed + body)) == rows
        assert read(tmp_path, "\n".join(as_exported + body)) == rows
        assert read(tmp_path, "\n".join(as_exported + body), [rows[0][-1]]) == rows


@pytest.mark.parametrize(
    ("text", "header", "count"),
    [
        ("Weight, kg;Height, cm / 1,5;2,5 / 3,5;4,5", ["Weight, kg", "Height, cm"], 2),
        ("A,Tags / 1,x;y / 2,x;z / 3,y;z", ["A", "Tags"], 3),
        ("Height,Weight / cm,kg / 170,60 / 180,70", ["Height", "Weight"], 3),
        ("Sales / country,2019,2020 / FR,1.5,2 / DE,3,4", ["country", "2019", "2020"], 2),
        ("0,1 / a,b / c,d / c,d", ["0", "1"], 3),
        ("#,Name / 1,ann / 2,bob", ["#", "Name"], 2),
        ("Name,Town /  / ann,Oslo / bob,Rome / cy,Bern", ["Name", "Town"], 3),
        ("A,B, / x,u, / y,v,see above / x,u, / x,u,", ["A", "B", ""], 4),
        ("Person,,Habits, / Age,Sex,Smokes,Runs / 31,f,no,no / 45,m,no,yes", ["Age", "Sex", "Smokes", "Runs"], 2),
        ("A\tB / r1\tx\t1 / r2\ty\t2", ["", "A", "B"], 2),
        ("A / 1\t3.5 / 2\t4.5 / 3\t1", ["", "A"], 3),
        ("A / x / y", ["A"], 2),
        ("Here it is: / ```csv / A,B / x,1 / y,2 / ```", ["A", "B"], 2),
    ],
)
def test_no_row_of_data_is_taken_for_the_header(tmp_path, text, header, count):
    found, *body = read(tmp_path, text.replace(" / ", "\n"))
    assert (found, len(body)) == (header, count)
