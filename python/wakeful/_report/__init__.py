"""One self-contained HTML page: the answer first, then tables and pictures."""

import base64
import io
import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from wakeful._saving.atomic import replacing
from wakeful._summary import SummaryParts, Table

# Each draws on the axes that it is given.
Picture = Callable[[Any], Any]
Pictures = Sequence[Picture]

_WIDE, _NARROW = (9, 3.4), (4.4, 3.3)
_NOT_HTML = ".pdf", ".png", ".docx", ".xlsx", ".csv", ".parquet"


@dataclass(frozen=True)
class Folded:
    """A table that the reader opens."""

    table: Table


@dataclass(frozen=True)
class Alarm:
    sentence: str


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Panels:
    """Small pictures, side by side where there is room."""

    pictures: Pictures


@dataclass(frozen=True)
class Answers:
    """Short questions, each with its answer, side by side where there is room."""

    pairs: Sequence[tuple[str, str | Table]]


Part = str | Answers | Alarm | Heading | Table | Folded | Panels | Picture


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]


def check_name(path: str, role: str) -> None:
    if path == "-" or path.lower().endswith(_NOT_HTML):
        raise ValueError(f"{role} needs the name of an HTML file, not {path}")
    if not os.path.isdir(os.path.dirname(os.path.realpath(path))):
        raise ValueError(f"{role}: the folder of {path} does not exist")


def plain(summary: SummaryParts, pictures: Pictures) -> list[Section]:
    return [Section("", [*summary.sentences[1:], *summary.tables, *pictures])]


def write(path: str, source: str | None, headline: str, sections: Sequence[Section]) -> None:
    import jinja2

    template = jinja2.Template(
        files(__name__).joinpath("page.html").read_text("utf-8"), autoescape=True
    )
    page = template.render(
        source=source,
        headline=headline,
        sections=[(x.title, list(map(_shown, x.parts))) for x in sections if x.parts],
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _shown(part: Part) -> tuple[str, Any]:
    match part:
        case str():
            return "sentence", part
        case Alarm(sentence):
            return "alarm", sentence
        case Heading(text):
            return "heading", text
        case Answers(pairs):
            return "answers", pairs
        case Table():
            return "table", part
        case Folded(table):
            return "folded", table
        case Panels(pictures) if len(pictures) > 1:
            return "panels", [_rendered(draw, [_NARROW]) for draw in pictures]
        case Panels(pictures):
            return _shown(pictures[0])
    return "picture", _rendered(part, [_WIDE, _NARROW])


def _rendered(draw: Picture, sizes: Sequence[tuple[float, float]]) -> tuple[str, list[str]]:
    """The picture's title, and the picture without it at each size, as SVG in base 64."""
    import matplotlib
    from matplotlib.figure import Figure

    from wakeful._plots.canvas import narrowed

    # Text stays text, so the browser finds the glyphs that matplotlib's font lacks.
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")
        figure = Figure(figsize=sizes[0], layout="constrained")
        ax = draw(figure.add_subplot())
        title, images = ax.get_title("left").replace(r"\$", "$"), []
        ax.set_title("", loc="left")
        for size in sizes:
            figure.set_size_inches(size)
            if size == _NARROW:
                narrowed(ax)
            figure.savefig(
                svg := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None}
            )
            images.append(base64.b64encode(svg.getvalue()).decode())
    return title, images
