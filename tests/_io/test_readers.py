"""Each format's own traps, and that the fast way through a file changes nothing."""

import io
import os
import subprocess
import sys
import uuid
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.worksheet.formula import ArrayFormula

import wakeful
from wakeful._io import delimited, reading
from wakeful._io.dialect import Dialect
from wakeful._io.grid import Wanted
from wakeful._io.writing import write_table
from wakeful._saving.atomic import replacing
from wakeful._tables.parts import Parts
from wakeful._time.stamps import Spelling

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs /dev and flock")


@pytest.fixture
def read(tmp_path):
    def read(content, numbers=("y", "a"), texts=("t",), **dialect):
        path = tmp_path / "in"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        sheet = reading.read(path, Wanted(["y"], texts), Dialect(**dialect))
        parts = Parts([sheet])
        return SimpleNamespace(
            texts={name: parts.cells(name) for name in texts},
            numbers=parts.matrix(numbers, parts.numbers(numbers)),
            lines=list(map(sheet.place.line, range(len(sheet)))),
            notes=sheet.notes,
            stamps=lambda names: parts.stamps(names, Spelling()),
        )

    return read


def lines_of(count, row="{0},{0}.25,{0}"):
    return [row.format(n) for n in range(count)]


ODD_LINES = [
    *["", ",,", "t,y,a", "9,NA,", "9,,", "NA,NA,NA", "9, 1.5 ,2", "9,1.5,2.5", "9,1.5,1.250"],
    *['9,"1,000.5",2', '9,"1,5",2', '9,1.5,"2,5"', "9,x,2", "9,1.5,2,", "9,1.5,2,3", "9,1.5"],
    *['"9\n9",1.5,2', '9,"1.5,2', "9,-999.0,-999", "9,inf,1e3", " 9 ,nan,+2", "Total,1,2"],
    *["Source: us", "9,1.5,2\r", "9,5%,true", "9,1.5,99999999999999999999"],
]


@pytest.mark.parametrize("odd", ODD_LINES)
def test_typed_blocks_give_what_text_gives(read, monkeypatch, odd):
    def outcome(text, **dialect):
        try:
            found = read(text, missing=("-999",), **dialect)
        except ValueError as error:
            return str(error)
        return repr(found.numbers.tolist()), found.texts["t"].to_list(), found.lines

    monkeypatch.setattr(delimited, "_BLOCK", 2500)
    lines = ["t,y,a", "0,NA,1", *lines_of(900)]
    texts = ["\n".join([*lines[:at], odd, *lines[at:]]) for at in (700, 902)]
    german = texts[0].translate(str.maketrans(",.", ";,"))
    cases = [*texts, german, german.replace("\n800;800,25", "\n1.1.24;1.800")]
    typed, blocks = delimited._typed, []
    monkeypatch.setattr(delimited, "_typed", lambda *a: blocks.append(b := typed(*a)) or b)
    fast = [outcome(text) for text in cases], outcome(german, skip_footer=150)
    assert any(block is not None for block in blocks)
    monkeypatch.setattr(delimited, "_BLOCK", 10**6)
    assert fast == ([outcome(text) for text in cases], outcome(german, skip_footer=150))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("title", ["", "Sales\n", '"Sales\nby day"\n', '"Sales\n'])
def test_line_breaks_in_the_header(read, title, end):
    text = title + '"model\nA, new";"the\nday";y\n1,5;7;2\n'
    found = read(text.replace("\n", end), ["model A, new", "y"], ["the day"])
    assert found.numbers.tolist() == [[1.5, 2]]
    assert found.lines == [4 + title.count("\n")]


@pytest.mark.parametrize("delimiter", ["\t", " ", ";", ","])
@pytest.mark.parametrize("name", ['"{}"', '"2024-01-0{}"'])
def test_row_names_as_r_writes_them(read, delimiter, name):
    text = '"t","y","a"\n' + "".join(f'{name.format(n)},"x y",{n}.5,NA\n' for n in (1, 2))
    found = read(text.replace(",", delimiter))
    assert "row names" in found.notes[0]
    np.testing.assert_array_equal(found.numbers, [[1.5, np.nan], [2.5, np.nan]])
    assert found.texts["t"].to_list() == ["x y"] * 2


def test_a_stray_decimal_comma_is_no_row_name(read):
    with pytest.raises(ValueError, match=r"line 2.*past the header.*row names"):
        read("t,y,a\n1,5,2,5\n2,6,3,5\n")


def test_columns_lined_up_with_spaces(read):
    assert read("  t    y   a\n  1  2.5  10\n 10 12.5   3\n").numbers.tolist() == [
        [2.5, 10],
        [12.5, 3],
    ]


@pytest.mark.parametrize("name", ["^a.*$", "*"])
def test_a_name_is_never_a_pattern(cli, name):
    for option, cell in [("--time", "13/0{}/2024"), ("--series", "=s{}")]:
        Path("in").write_text(f"{name},y,a\n" + "\n".join(f"{cell.format(n)},1,2" for n in (1, 2)))
        assert cli("combine in --target y --out -", [option, name]).stdout.startswith(name + ",")


def book(change=lambda book: None):
    made, file = openpyxl.Workbook(), io.BytesIO()
    for row in (["t", "y", "a"], [1, 2, 3], [2, 3, "=B3"]):
        made.active.append(row)
    change(made)
    made.save(file)
    return file.getvalue()


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return file.getvalue()


def with_cell(xml):
    with zipfile.ZipFile(io.BytesIO(book())) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    sheet = parts["xl/worksheets/sheet1.xml"].decode()
    start, end = sheet.index('<c r="C3"'), sheet.rindex("</row>")
    return zipped(parts | {"xl/worksheets/sheet1.xml": sheet[:start] + xml + sheet[end:]})


@pytest.mark.parametrize(
    "content",
    [
        book(lambda made: made.active.__setitem__("C3", ArrayFormula("C3", "=SUM(B2:B3)"))),
        with_cell('<c s="0" r="C3"><f t="shared" si="0"/></c>'),
        with_cell('<c r="C3" t="n">\n <f ca="1">B3</f>\n <v></v>\n</c>'),
        with_cell('<c r="C3" t="str"><f>B3</f></c>'),
        with_cell('<c r="C3"><f>B3</f><v>0</v></c>'),
    ],
    ids=["array", "shared", "indented", "text", "zero"],
)
def test_a_formula_without_a_value_is_no_gap(read, content):
    with pytest.raises(ValueError, match=r"row 3, column 'a'.*UNCALCULATED"):
        read(content)


def test_a_formula_with_a_value(read):
    assert read(with_cell('<c r="C3"><f ca="1">B3</f><v>3</v></c>')).numbers[1, 1] == 3
    assert np.isnan(read(with_cell('<c r="C3" t="str"><f>""</f><v></v></c>')).numbers[1, 1])


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(read, state):
    def hide(made):
        made.active["C3"] = 4
        old = made.create_sheet("old", 0)
        old.sheet_state, made.active = state, 1
        for row in (["t", "y", "a"], [1, 8, 9]):
            old.append(row)

    assert read(book(hide)).numbers.tolist() == [[2, 3], [3, 4]]
    assert read(book(hide), sheet="old").numbers.tolist() == [[8, 9]]


@pytest.mark.parametrize(
    ("attributes", "shown", "message"),
    [
        (
            'office:value-type="string" office:string-value="" calcext:value-type="error"',
            "#N/A",
            "#N/A",
        ),
        ('office:value-type="float" office:value="0"', "Err:502", "Err:502"),
        ('office:value-type="error"', "#DIV/0!", "#DIV/0!"),
        ("", "", "#UNCALCULATED!"),
    ],
)
def test_an_opendocument_error_is_no_gap(read, attributes, shown, message):
    def cell(text, attributes='office:value-type="string"'):
        inside = f"<text:p>{text}</text:p>" if text else ""
        return f"<table:table-cell {attributes}>{inside}</table:table-cell>"

    bad = cell(shown, f'table:formula="of:=1/0" {attributes}')
    rows = ["".join(map(cell, "tya")), cell("1") + cell("2") + bad]
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": "<office:document-content><office:body><office:spreadsheet>"
        f'<table:table table:name="S">{table}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>",
    }
    with pytest.raises(ValueError, match=f"row 2, column 'a': '{message}' is an Excel error"):
        read(zipped(parts))


def parquet(t, a=(1.0, 2.0)):
    table = (
        pa.Table.from_pandas(pd.DataFrame({"t": t}))
        if isinstance(t, pd.Index)
        else pa.table({"t": t})
    )
    table = table.append_column("y", pa.array([1.0, 2.0])).append_column("a", pa.array(a))
    pq.write_table(table, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("code", ["-999.9", "9.96921e36", "-9999"])
def test_a_code_for_no_value_matches_in_any_precision(read, code):
    single = np.array([1, float(code)], np.float32)
    for content in (
        parquet([1, 2], single),
        parquet([1, 2], single.astype(float)),
        f"t,y,a\n1,1,1\n2,2,{float(code):.8e}\n",
    ):
        np.testing.assert_array_equal(read(content, missing=(code,)).numbers[:, 1], [1, np.nan])


@pytest.mark.parametrize("unit", ["M", "Q", "Q-MAR", "Y", "Y-JUN", "W", "W-SAT", "D", "h", "15min"])
def test_periods_in_parquet(read, unit):
    periods = pd.period_range("2024-02-14", periods=2, freq=unit)
    np.testing.assert_array_equal(read(parquet(periods)).stamps(["t"]).instants, periods.start_time)


@pytest.mark.parametrize("offset", ["+05:30", "-03:30", "+02:00", "+00:00"])
def test_offsets_in_parquet(read, offset):
    times = pd.to_datetime([f"2024-01-0{day}T00:00{offset}" for day in (1, 2)])
    stamps = read(parquet(times)).stamps(["t"])
    np.testing.assert_array_equal(stamps.instants, times.tz_convert(None))
    np.testing.assert_array_equal(stamps.local, times.tz_localize(None))


@pytest.mark.parametrize("option", ["--time", "--series"])
def test_any_key_in_parquet_is_read_or_named(cli, option):
    def run(keys, code=0):
        Path("in").write_bytes(parquet(keys))
        return cli("combine in --target y --experts a --out -", [option, "t"], code=code)

    for keys in (
        pd.to_timedelta([1, 2], "h"),
        pd.interval_range(0, 2),
        pa.array([1, 2], pa.time32("s")),
        pa.array([b"1", b"2"]),
        pa.array([1, 2], pa.decimal128(20, 1)),
        pa.array([1, 2], pa.uint8()),
    ):
        assert len(run(keys).stdout.splitlines()) == 3
    for keys in ([[1], [2]], [{"a": 1}, {"a": 2}]):
        assert "column 't': it holds" in run(keys, 2).stderr
    assert "missing" in run([None, None], 2).stderr
    if option == "--series":
        ids = [uuid.UUID(int=2**127 + n) for n in (1, 2)]
        out = run(pa.array([id_.bytes for id_ in ids], pa.binary(16))).stdout
        assert pl.read_csv(out.encode())["t"].to_list() == list(map(str, ids))


@posix
@pytest.mark.parametrize("name", ["/dev/fd/{}", "link"])
def test_an_open_file_is_appended_to(tmp_path, name):
    (log := tmp_path / "log").write_text("old ")
    with log.open("ab") as held:
        (tmp_path / "link").symlink_to(f"/dev/fd/{held.fileno()}")
        with replacing(tmp_path / name.format(held.fileno())) as file:
            file.write(b"new")
    assert log.read_text() == "old new"


@posix
def test_the_draft_of_a_killed_run_goes_and_that_of_a_live_one_stays(tmp_path):
    script = """
import os, sys
from wakeful._saving.atomic import replacing
with replacing(sys.argv[1]) as file:
    file.write(b"half"), file.flush(), os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script, target := tmp_path / "out"], check=True)
    assert len(os.listdir(tmp_path)) == 1
    with replacing(target) as slow:
        slow.write(b"slow"), slow.flush()
        with replacing(target) as quick:
            quick.write(b"quick")
    assert (os.listdir(tmp_path), target.read_text()) == (["out"], "slow")


@posix
def test_the_folder_is_synced_after_the_rename(tmp_path, monkeypatch):
    synced = []

    def sync(descriptor):
        synced.append((os.path.samestat(os.fstat(descriptor), tmp_path.stat()), target.exists()))

    monkeypatch.setattr(os, "fsync", sync)
    monkeypatch.setattr(os, "fdatasync", sync, raising=False)
    with replacing(target := tmp_path / "out"):
        pass
    assert synced == [(False, False), (True, True)]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_while_writing_rows_is_an_ordinary_error():
    with pytest.raises(OSError, match="No space left"):
        write_table([pl.Series("a", np.arange(10**5))], "/dev/full")


def test_a_line_of_dashes_is_no_row():
    text = b"t,y,a\n,-,--\n1,2,3\n2,,5\n"
    assert len(wakeful.combine(io.BytesIO(text), time="t").predictions) == 2
