"""Calamine gives error cells, and formulas without a value, as empty: as sleeping experts.

So they are turned into text before it reads the workbook.
"""

import io
import re
import zipfile
from typing import IO

_UNCALCULATED = b"#UNCALCULATED!"
_XLSX_ERROR = re.compile(rb"""(<(?:\w+:)?c\s[^>]*?\bt=)["']e["']""")
_XLSX_FORMULA = re.compile(
    rb"<(?P<prefix>(?:\w+:)?)c(?P<attributes>\s[^>]*)?(?<!/)>\s*"
    rb"<(?P=prefix)f\b[^>]*?(?:/>|>[^<]*</(?P=prefix)f>)\s*"
    rb"(?P<v><(?P=prefix)v\s*/>|<(?P=prefix)v>(?P<value>[^<]*)</(?P=prefix)v>)?\s*</(?P=prefix)c>"
)
_ODS_CELL = re.compile(
    rb"<table:table-cell(?P<attributes>\s[^>]*?(?:table:formula=|value-type=.error)[^>]*?)"
    rb"(?:/>|>(?P<content>.*?)</table:table-cell>)",
    re.DOTALL,
)


def as_text(stream: IO[bytes]) -> IO[bytes]:
    zipped = zipfile.is_zipfile(stream)
    stream.seek(0)
    if not zipped:
        return stream
    copy = io.BytesIO()
    with zipfile.ZipFile(stream) as source, zipfile.ZipFile(copy, "w") as target:
        names = source.namelist()
        stale = "xl/workbook.xml" in names and b"fullCalcOnLoad" in source.read("xl/workbook.xml")
        for name in names:
            data = source.read(name)
            if name.lower().startswith("xl/worksheets/") and name.lower().endswith(".xml"):
                data = _xlsx(data, stale)
            elif name == "content.xml":
                data = _ODS_CELL.sub(_ods_cell, data)
            target.writestr(name, data)
    copy.seek(0)
    return copy


def _xlsx(sheet: bytes, stale: bool) -> bytes:
    if b't="e"' in sheet or b"t='e'" in sheet:
        sheet = _XLSX_ERROR.sub(rb'\1"str"', sheet)
    if b"<f" not in sheet and b":f" not in sheet:
        return sheet
    # Libraries that cannot calculate put 0 in every formula, and ask Excel to do it on opening.
    zeros = stale and all(
        cell["value"] in (None, b"", b"0") for cell in _XLSX_FORMULA.finditer(sheet)
    )

    def marked(cell: re.Match[bytes]) -> bytes:
        attributes = cell["attributes"] or b""
        empty_text = cell["v"] and re.search(rb"\bt=.str\b", attributes)
        if empty_text or (cell["value"] and not zeros):
            return cell[0]
        kept, prefix = re.sub(rb"""\st=["']\w*["']""", b"", attributes), cell["prefix"]
        value = b"<%bv>%b</%bv>" % (prefix, _UNCALCULATED, prefix)
        return b'<%bc%b t="str">%b</%bc>' % (prefix, kept, value, prefix)

    return _XLSX_FORMULA.sub(marked, sheet)


def _ods_cell(cell: re.Match[bytes]) -> bytes:
    attributes = cell["attributes"]
    shown = re.sub(rb"<[^>]*>", b"", cell["content"] or b"").strip()
    if re.search(rb"value-type=.error", attributes) or re.match(rb"#[A-Z]|Err:\d", shown):
        text = shown or b"#ERROR!"
    elif cell["content"] or re.search(rb"office:(\w+-)?value=|value-type=.string", attributes):
        return cell[0]
    else:
        text = _UNCALCULATED
    kept = b"".join(re.findall(rb"""\stable:number-[\w-]+=["']\d+["']""", attributes))
    opening = b'<table:table-cell%b office:value-type="string">' % kept
    return opening + b"<text:p>%b</text:p></table:table-cell>" % text
