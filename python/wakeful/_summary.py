"""A result in words and tables, for a terminal, a notebook, a report or JSON."""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


def figure(value: float) -> str:
    """About four significant digits, without an exponent in the everyday range."""
    if math.isnan(value):
        return "-"
    if 1000 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:#.4g}".rstrip(".") if value else "0"


def percent(share: float, sign: str = "") -> str:
    return f"{share:{sign}z.1%}" if math.isfinite(share) else "-"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def printable(text: str) -> str:
    """Keeps a user's text from acting on the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    # The leading columns that name a row.
    keys: int = 1

    def text(self) -> str:
        lines = [[printable(cell) for cell in line] for line in [self.columns, *self.rows]]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligned = (
            [
                (str.ljust if n < self.keys else str.rjust)(cell, widths[n])
                for n, cell in enumerate(line)
            ]
            for line in lines
        )
        return "\n".join([self.title, *("  " + "  ".join(line).rstrip() for line in aligned)])

    def html(self) -> str:
        def line(cells: Sequence[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

        return (
            f"<table><caption>{html.escape(self.title)}</caption>"
            f"<thead>{line(self.columns, 'th')}</thead>"
            f"<tbody>{''.join(line(row, 'td') for row in self.rows)}</tbody></table>"
        )


@dataclass
class SummaryParts:
    """A summary while it is written, or read by a report."""

    sentences: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    # How the input was read. It stands before the first sentence, which is the headline.
    opening: list[str] = field(default_factory=list)

    @staticmethod
    def of(summary: "Summary") -> "SummaryParts":
        return summary._draft

    def finished(self) -> "Summary":
        return Summary(self)


class Summary:
    """Prints as text and shows as tables in a notebook. `to_dict` gives its figures."""

    def __init__(self, draft: SummaryParts) -> None:
        self._draft = draft

    def to_dict(self) -> dict[str, Any]:
        """The figures, unrounded."""
        return dict(self._draft.facts)

    def __repr__(self) -> str:
        sentences = "\n".join(map(printable, [*self._draft.opening, *self._draft.sentences]))
        return "\n\n".join([sentences, *(table.text() for table in self._draft.tables)])

    def _repr_html_(self) -> str:
        texts = [*self._draft.opening, *self._draft.sentences]
        sentences = "".join(f"<p>{html.escape(text)}</p>" for text in texts)
        return sentences + "".join(table.html() for table in self._draft.tables)


class Summarised:
    """A result that shows as its summary."""

    def summary(self) -> Summary:
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
