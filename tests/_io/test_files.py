"""A file as people save it gives the result of a clean one, or a message that names the cause."""

import datetime as dt
import gzip
import io
import re
import unicodedata
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

import wakeful
from wakeful._io import delimited

HEADER = ["date", "shop", "y", "naïve", "b"]
ROWS = [
    [
        dt.date(2024, 1, day),
        shop,
        1000.5 + 7 * day,
        990.25 + 9 * day,
        None if day % 4 == 0 else 1012 + 6 * day,
    ]
    for day in range(9, 17)
    for shop in ("01", "NA")
]
COMMAND = "combine in --target y --time date --series shop --out -"


def text(delimiter=",", number=str, date=str, gap="", header=HEADER, rows=ROWS):
    lines = [
        [date(d), shop, *(gap if x is None else number(x) for x in rest)] for d, shop, *rest in rows
    ]
    return "".join(delimiter.join(line) + "\n" for line in [header, *lines])


def german(x):
    return f"{x:,.2f}".translate(str.maketrans(",.", ".,"))


def workbook(rows=ROWS, title=True):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in [["Sales"], [], HEADER, *rows][0 if title else 2 :]:
        sheet.append(row)
    book.save(file)
    return file.getvalue()


def parquet():
    file = io.BytesIO()
    pl.DataFrame(ROWS, HEADER, orient="row").write_parquet(file)
    return file.getvalue()


FORMS = {
    "semicolons and decimal commas": text(";", german),
    "tabs": text("\t"),
    "sep line": "sep=|\n" + text("|"),
    "thousands": text(number=lambda x: f'"{x:,}"'),
    "spaces in numbers": text(";", lambda x: f"{x:,}".replace(",", "\u202f").replace(".", ",")),
    "currency": text(number=lambda x: f'" ${x:,.2f} "'),
    "decomposed accents": unicodedata.normalize("NFD", text()),
    "typeset minus": text(number=lambda x: f"{x * 10}e\u22121"),
    "exponents": text(number=lambda x: f"{x:.6E}"),
    "padding": text(" , "),
    "bom and crlf": "\ufeff" + text().replace("\n", "\r\n"),
    "old mac": text().replace("\n", "\r"),
    "no last newline": text().rstrip(),
    "title": "Sales, by shop\nTarget:,y\n\n" + text(),
    "note below": text() + "\nSource: our own till\n",
    "empty rows": text().replace("\n", "\n,,,,\n\n"),
    "ragged": text().replace(",\n", "\n").replace("0\n", "0,,\n"),
    "header again": text(rows=ROWS[:4]) + text(rows=ROWS[4:]),
    "index column": "".join(f"{n or ''},{line}\n" for n, line in enumerate(text().splitlines())),
    "other case": text(header=[" Date", "SHOP ", "Y", "naïve", '"b\n(new)"']),
    "NA": text(gap="NA"),
    "dash": text(gap=" - "),
    "day first": text(date=lambda d: f"{d:%d/%m/%y}"),
    "month first": text(date=lambda d: f"{d.month}/{d.day}/{d.year} 0:00"),
    "dots": text(date=lambda d: f"{d:%d.%m.%Y}"),
    "words": text(date=lambda d: f'"{d:%B} {d.day}, {d.year}"'),
    "compact": text(date=lambda d: f"{d:%Y%m%d}"),
    "utf-16": text("\t").encode("utf-16"),
    "windows": text(";", german).encode("cp1252"),
    "gzip": gzip.compress(text().encode()),
    "excel": workbook(),
    "parquet": parquet(),
}


def run(cli, content, options="", code=0):
    Path("in").write_bytes(content if isinstance(content, bytes) else content.encode())
    return cli(COMMAND, options, code=code)


def values(result):
    return [line.split(",")[-3:] for line in result.stdout.splitlines()[1:]]


@pytest.mark.parametrize("form", FORMS)
def test_any_form_gives_the_same(cli, form):
    expected, result = values(run(cli, text())), run(cli, FORMS[form])
    assert expected[:2] == [["01", "1063.5", "1068.625"], ["NA", "1063.5", "1068.625"]]
    assert values(result) == expected
    assert "naïve" in result.stderr
    assert values(cli(COMMAND.replace(" in ", " - "), stdin=Path("in").read_bytes())) == expected


def test_newest_rows_first(cli):
    assert values(run(cli, text(rows=ROWS[::-1])))[::-1] == values(run(cli, text()))


@pytest.mark.parametrize(
    "form", ["semicolons and decimal commas", "other case", "empty rows", "note below"]
)
def test_blocks_do_not_matter(cli, form, monkeypatch):
    rows = "".join(FORMS[form].splitlines(True)[2:6]) * 200
    long = FORMS[form].replace("\n2024", "\n" + rows + "2024", 1)
    expected = values(run(cli, long))
    monkeypatch.setattr(delimited, "_BLOCK", 3000)
    assert values(run(cli, long)) == expected


WHOLE = [[*row[:2], 1234, 1111, 1333] for row in ROWS]
TOTALS = ["Total", None, *(sum(row[c] or 0 for row in ROWS) for c in (2, 3, 4))]


@pytest.mark.parametrize(
    ("content", "message", "option", "clean"),
    [
        (
            text(date=lambda d: f"{d:%d/%m/%Y}", rows=ROWS[:8]),
            "line 2.*9 January.*--date-order",
            "--date-order dmy",
            ROWS[:8],
        ),
        (
            text(";", lambda x: german(x)[:-3], rows=WHOLE),
            "line 2.*'1.111' is ambiguous.*--decimal",
            "--decimal ,",
            WHOLE,
        ),
        (text() + "Total,,1,2,3\n", "line 18.*totals row.*--skip-footer", "--skip-footer 1", ROWS),
        (
            text() + ",,{},{},{}\n".format(*TOTALS[2:]),
            "line 18.*totals.*--skip-footer",
            "--skip-footer 1",
            ROWS,
        ),
        (workbook([*ROWS, TOTALS]), "row 20.*totals row", "--skip-footer 1", ROWS),
        (text(gap="#N/A"), "line 8, column 'b'.*Excel error.*--missing", "--missing #N/A", ROWS),
        (
            workbook([[*r[:4], r[4] or "#DIV/0!"] for r in ROWS]),
            "row 10, column 'b'.*Excel error",
            "--missing #DIV/0!",
            ROWS,
        ),
        (
            text(header=[*HEADER[:4], "naïve"]),
            "'naïve' is repeated.*--number-repeats",
            "--number-repeats",
            ROWS,
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("--") else "",
)
def test_doubt_is_named_with_the_option_that_settles_it(cli, content, message, option, clean):
    assert re.search(message, run(cli, content, code=2).stderr)
    assert values(run(cli, content, option)) == values(run(cli, text(rows=clean)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text().replace("1080.25", "1O80.25"), "line 4, column 'naïve': '1O80.25' is not a number"),
        (text().replace("1080.25", '"1080,25"'), "line 4.*decimal mark"),
        (text().replace("1080.25", "1080,25"), "line 4.*past the header's 5 columns"),
        (text().replace("1080.25", "\uff11"), "line 4.*is not a number"),
        (text().replace("1080.25", "inf"), "line 4, expert 'naïve'"),
        (text().replace("1080.25", '"1080.25'), "quotes in line 4"),
        (text().replace("2024-01-10", "2024-02-30"), "line 4.*'2024-02-30' is not a date"),
        (text().replace("2024-01-10", ""), "line 4: the time is missing"),
        (text().replace(",y,", ",sales,"), "no column 'y'.*date, shop, sales.*--outcomes"),
        (workbook([[*r[:4], "=1+1"] for r in ROWS]), "row 4, column 'b'.*UNCALCULATED"),
        ("", "empty"),
        (text(rows=[]), "no rows below the header"),
        (gzip.compress(text().encode())[:-20], "^Error: in: "),
        (workbook()[:900], "^Error: in: "),
        (parquet()[:200], "^Error: in: "),
        (bytes(range(256)) * 9, "^Error: in"),
        ("y," + "9" * 2**24, "line of more than"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 70 else "",
)
def test_a_bad_file_gets_one_message(cli, content, message):
    result = run(cli, content, code=2)
    assert re.search(message, result.stderr)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)


def test_one_label_in_two_spellings_is_one_series(cli):
    result = run(cli, text().replace(",01,", ",1,", 1))
    assert "read '1' as '01'" in result.stderr
    assert [row[1:] for row in values(result)] == [row[1:] for row in values(run(cli, text()))]


def test_a_late_fraction_is_not_rounded(cli):
    table = "y,a\n" + "1,2\n" * 30_000 + "1,2.25\n"
    out = cli("combine - --target y --rule aa --out -", stdin=table).stdout
    assert out.endswith("1.0,2.25\n")


def test_the_raw_public_files(cli, shared):
    raw = shared / "data" / "raw"
    load = ["--target", "Gesamt (Netzlast) [MWh] Berechnete Auflösungen", "--time", "Datum von"]
    files = [*raw.glob("Prog*"), "--outcomes", *raw.glob("Real*")]
    assert "has the target's name" in cli("combine", files, load, code=2).stderr
    assert "42,397" in cli("combine --loss absolute --experts", [load[1]], files, load).stdout
    assert (
        "380 rows"
        in cli("combine --target FTHG --time Date --experts HST,HC", raw.glob("foot*")).stdout
    )
    for file in [*raw.glob("*.xlsx"), *raw.glob("*flusion*")]:
        assert "give --outcomes" in cli("combine --target y", [file], code=2).stderr


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    "names", [["north", "North ", "south"], ["12.0", "7.0"], ["007", "7a"], ["1.0", "x"]]
)
def test_the_labels_of_a_large_file_come_back_as_those_of_a_small_one(
    names, suffix, tmp_path, monkeypatch
):
    day, shop = np.divmod(np.arange(300), len(names))
    table = pl.DataFrame({"day": day, "shop": np.array(names)[shop], "y": day % 5, "a": day % 7})
    getattr(table, f"write_{suffix}")(path := tmp_path / f"in.{suffix}")
    small = wakeful.combine(path, time="day", series="shop", out=tmp_path / "small.csv")
    monkeypatch.setattr("wakeful._tables.parts._MOST_ROWS", 64)
    monkeypatch.setattr("wakeful._tables.parts._MANY_VALUES", 64)
    large = wakeful.combine(path, time="day", series="shop", out=tmp_path / "large.csv")
    assert large.to_frame().equals(small.to_frame())
    assert large.scores("shop").equals(small.scores("shop"))
    assert (tmp_path / "large.csv").read_bytes() == (tmp_path / "small.csv").read_bytes()
