"""A file as the source of a table of forecasts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wakeful import _progress
from wakeful._files.columns import code
from wakeful._files.sheet import Sheet
from wakeful._inputs.frames import Frame
from wakeful._inputs.labels import name_key
from wakeful._tables.source import SAMPLE, Cells


class FileSource:
    """Names match whatever their case and spacing, and several can stand between commas."""

    def __init__(self, sheet: Sheet, progress: bool = False) -> None:
        self._sheet, self._progress = sheet, progress
        self.title, self.names, self.nameless = sheet.file, sheet.names, sheet.nameless

    def find(self, name: Any, option: str) -> str:
        return self._sheet.find(str(name), f"--{option}")

    def find_all(self, names: Sequence[Any], option: str) -> list[Any]:
        return self._sheet.find_all(list(map(str, names)), f"--{option}")

    def match(self, wanted: Sequence[Any], labels: Sequence[Any]) -> list[tuple[Any, int | None]]:
        positions = {name_key(label): position for position, label in enumerate(labels)}
        lists = ([text] if name_key(text) in positions else text.split(",") for text in wanted)
        return [(n.strip(), positions.get(name_key(n))) for names in lists for n in names]

    def number_share(self, name: Any) -> float | None:
        return self._sheet.number_share(name)

    def sample(self, name: Any) -> Any:
        return self._sheet.cells(name).head(SAMPLE)

    def dated_index(self) -> None:
        return None

    def read(self, numbers: Sequence[Any], target: Any, others: Sequence[Any]) -> Cells:
        with _progress.tracked(self._progress, None, "rows read") as bar:
            columns = self._sheet.read(numbers, others, bar, apart=target)
        forecasts, outcomes = columns.numbers, columns.apart
        if outcomes is None:
            outcomes = np.full(len(forecasts), np.nan)
        frame = Frame(columns.texts)
        return Cells(forecasts, outcomes, frame, columns.places, columns.date_order, code)
