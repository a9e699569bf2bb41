"""A damaged table is refused, or is read: no command ends in a traceback."""

import csv
import gzip
import io
import re

import pandas as pd
import pytest
import xlwt

import bnet
from bnet.data.raw_tables import open_raw_table
from tests.mutation import damaged, damaged_archive, damaged_bytes, fuzz

NETWORK = """var Rain; var Soil {clay, "fine sand"}; var Age bins(18, 65); var Crop real
P(Rain) = 0.3; P(Soil | Rain) { true -> [0.4, 0.6]; false -> [0.7, 0.3] }; P(Age) = [0.2, 0.5, 0.3]
P(Crop | Rain) { true -> normal(1500, 900); false -> normal(2, 900) }"""
TEMPLATE = """hmm Farm { var Season, Rain; var Crop real
P(Season[0]) = 0.5; P(Season[t] | Season[t-1]) { true -> 0.7; false -> 0.3 }
P(Rain[t] | Season[t]) { true -> 0.9; false -> 0.2 }
P(Crop[t] | Season[t]) { true -> normal(1500, 900); false -> normal(2, 900) } }"""
CSV = """id,date,Rain,Soil,Age,Crop,note
1,2024-01-01,true,clay,12,1250.5,"wet, cold"
1,2024-01-02,false,fine sand,40,2.25,
1,2024-01-03,true,?,70,1800,"a 5"" puddle"
2,2024-01-01,false,clay,33,NA,"two
lines"
2,2024-01-02,true,fine sand,,3.5,dry
2,2024-01-03,false,clay,18,7,dry
"""
EUROPEAN = """Harvest report;;;;;
;;;;;
id;time;Rain;Soil;Age;Crop
a;1;yes;clay;12,5;1.250
a;2;no;"fine sand";40;2,25
b;1;YES;Clay;70;1.800,5
b;2;no;fine sand;33;25%
Total;;;;155,5;3.053
"""
ROW_NAMES = '```\n"id"\t"Rain"\t"Crop"\n"1"\t1\tTRUE\t1.500\n"2"\t1\tFALSE\tNA\n"3"\t2\tFALSE\t2e1\n```\n'
TEXTS = {"table.csv": CSV, "european.csv": EUROPEAN, "row names.tsv": ROW_NAMES}
COMMANDS = [
    "fit network.bn TABLE -o out.bn --iterations 2 --restarts 1",
    "predict network.bn TABLE --target Rain --why",
    "score network.bn TABLE",
    "impute network.bn TABLE -o out.csv",
    "impute network.bn TABLE -o out.parquet",
    "anomalies network.bn TABLE",
    "learn TABLE -o out.bn --search tree",
    "naive-bayes TABLE --target Rain -o out.bn",
    "hmm smooth template.bn TABLE",
    "hmm likelihood template.bn TABLE --by id",
]


@pytest.fixture
def reading(run, tmp_path):
    """Return a function that runs commands on a table, and gives their statuses. A model that they write must load."""
    (tmp_path / "network.bn").write_text(NETWORK)
    (tmp_path / "template.bn").write_text(TEMPLATE)

    def reading(name, content, commands=COMMANDS):
        (tmp_path / name).write_bytes(content)
        statuses = set()
        for command in commands:
            status, _, _ = run(*(name if word == "TABLE" else word for word in command.split()))
            if status == 0 and "out.bn" in command:
                assert run("check", "out.bn")[0] == 0
            statuses.add(status)
        return statuses

    return reading


def stored(extension):
    """Return the bytes of the table in a binary format."""
    frame, file = pd.read_csv(io.StringIO(CSV), parse_dates=["date"]), io.BytesIO()
    if extension == "parquet":
        frame.to_parquet(file, compression=None)
    elif extension == "xls":
        book = xlwt.Workbook()
        sheet = book.add_sheet("Farm")
        for row, cells in enumerate(csv.reader(io.StringIO(CSV))):
            for column, cell in enumerate(cells):
                sheet.write(row, column, cell)
        book.save(file)
    else:
        frame.to_excel(file, index=False, engine="odf" if extension == "ods" else "xlsxwriter")
    return file.getvalue()


@pytest.mark.parametrize("name", TEXTS)
def test_text_under_every_command(name, reading):
    assert reading(name, TEXTS[name].encode()) == {0}
    fuzz(lambda mutant: reading(name, mutant.encode()), TEXTS[name], share=0.1)


def test_a_table_that_is_strict_csv_is_read_as_python_reads_it(tmp_path):
    header, _, body = CSV.partition("\n")

    def check(mutant):
        (tmp_path / "table.csv").write_bytes(f"{header}\n{mutant}".encode())
        table = open_raw_table(tmp_path / "table.csv", header.split(","))
        chunks = [columns for _, columns in table.chunks(range(len(table.header)))]
        rows = [[cell.as_py() for cell in row] for columns in chunks for row in zip(*columns, strict=True)]
        # A byte order mark at the start of a line is that of a file which was joined on.
        text = re.sub("(?<![^\r\n])\ufeff+", "", mutant)
        try:
            expected = [row for row in csv.reader(io.StringIO(text, ""), strict=True) if row]
        except csv.Error:
            return
        if all(len(row) == 7 and any(row) for row in expected):
            assert rows == expected

    fuzz(check, body, share=3)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("table.csv.gz", gzip.compress(CSV.encode(), mtime=0)),
        ("table.csv", CSV.encode("utf-16")),
        ("table.parquet", stored("parquet")),
    ],
    ids=["gzip", "utf-16", "parquet"],
)
def test_damaged_bytes(name, content, reading):
    assert reading(name, content) == {0}
    fuzz(lambda mutant: reading(name, mutant), content, damaged_bytes, share=0.1)


@pytest.mark.parametrize(
    ("extension", "damage"),
    [("xlsx", damaged_archive), ("ods", damaged_archive), ("xlsx", damaged_bytes), ("xls", damaged_bytes)],
)
def test_damaged_workbooks(extension, damage, reading):
    name, content, commands = f"table.{extension}", stored(extension), ["impute network.bn TABLE -o out.csv"]
    assert reading(name, content, commands) == {0}
    fuzz(lambda mutant: reading(name, mutant, commands), content, damage, share=0.05)


def test_typed_sequences():
    farm = bnet.loads(TEMPLATE).hmm()

    def check(text):
        assert farm.smooth(text)["Season"].sum(axis=1) == pytest.approx(1)

    sequence = "Rain = [true, ?, false], Crop = [1250.5, 2, ?], Season[1] = true"
    check(sequence)
    fuzz(check, sequence, damaged, share=3)
