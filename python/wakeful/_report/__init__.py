"""One self-contained HTML page: the answer first, then tables and pictures."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import Any

from wakeful._saving.atomic import replacing
from wakeful._summary import Draft

# Each draws on the axes that it is given.
Pictures = Sequence[Callable[[Any], Any]]


def write(path: str, title: str, summary: Draft, pictures: Pictures) -> None:
    import jinja2

    template = jinja2.Template(
        files(__name__).joinpath("page.html").read_text("utf-8"), autoescape=True
    )
    page = template.render(
        title=title,
        sentences=summary.sentences,
        tables=summary.tables,
        pictures=[_rendered(draw) for draw in pictures],
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _rendered(draw: Callable[[Any], Any]) -> tuple[str, str]:
    """The picture's title, and the picture as SVG in base 64."""
    import matplotlib
    from matplotlib.figure import Figure

    svg = io.BytesIO()
    # Text stays text, so the browser finds the glyphs that matplotlib's font lacks.
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(9, 3.8), layout="constrained")
        ax = draw(figure.add_subplot())
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return ax.get_title("left"), base64.b64encode(svg.getvalue()).decode()
