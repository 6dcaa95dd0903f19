"""The report, and all the evidence in it, on every kind of result."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wakeful
from wakeful import losses, rules
from wakeful._experts.combination import sections_of_several
from wakeful._report import Heading
from wakeful._summary import SummaryParts

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
KEYS = {"time": "time", "issued": "issued", "series": "shop"}


def sales(days=30, experts=3):
    rng = np.random.default_rng(0)
    day, shop, horizon = np.indices((days, 2, 3)).reshape(3, -1)
    y = rng.normal(50, 5, (days + 3, 2))[day + horizon, shop]
    issued = pd.Timestamp("2024-01-01", tz="Europe/Berlin") + pd.to_timedelta(day, "D")
    table = pd.DataFrame({"issued": issued, "time": issued + pd.to_timedelta(horizon + 1, "D")})
    table = table.assign(shop=shop, y=np.where(day + horizon + 1 < days, y, np.nan))
    return table.assign(**{f"m{n}": y + rng.normal(0, n + 1, len(y)) for n in range(experts)})


def daily(folder, *parts, **options):
    return [wakeful.combine(part, state=folder / "s", **options) for part in parts][-1]


def history(folder, *parts, **options):
    daily(folder, *parts, **options)
    return wakeful.history(folder / "s")


def run(forecasts, outcomes, **options):
    return wakeful.Combiner(**options).run(forecasts, outcomes)


RNG = np.random.default_rng(1)
POINTS, LABELS = RNG.normal(10, 1, (40, 3)), RNG.integers(0, 2, 40)
ONE_AHEAD = sales()[::3].drop(columns="issued")
RESULTS = {
    "arrays": lambda _: run(POINTS, POINTS[:, 0] + 1, interval=0.9, limits=(0, None)),
    "bounded": lambda _: run(
        POINTS, POINTS[:, 0], rule=rules.FixedShare(), loss=losses.Square((0, 20))
    ),
    "classes": lambda _: run(RNG.dirichlet([1, 1, 1], (40, 2)), LABELS, loss="brier"),
    "certain": lambda _: run(np.c_[np.zeros(40), np.full(40, 0.5)], LABELS, loss="log"),
    "one level": lambda _: run(POINTS, POINTS[:, 0], loss=losses.Pinball(0.9)),
    "levels": lambda _: run(
        POINTS[:, :, None] + [-1, 0, 1], POINTS[:, 0], loss=losses.Pinball([0.1, 0.5, 0.9])
    ),
    "grid": lambda _: run(np.sort(RNG.random((40, 2, 3))), LABELS, loss=losses.CRPS([0, 0.5, 1])),
    "huge": lambda _: run(POINTS * np.where(RNG.random((40, 3)) < 0.1, 1e300, 1), POINTS[:, 0]),
    "zeros": lambda _: run(np.zeros((40, 2)), np.zeros(40), interval=0.9),
    "one cell": lambda _: run([[1.0]], [2.0]),
    "no outcome": lambda _: run(POINTS, np.full(40, np.nan), interval=0.9),
    "no forecast": lambda _: run(np.full((3, 2), np.nan), [1, 2, np.nan]),
    "no rows": lambda _: run(np.zeros((0, 2)), []),
    "partly awake": lambda _: wakeful.Combiner().run(
        POINTS, POINTS[:, 0], awake=RNG.random((40, 3)).round(1)
    ),
    "quantiles": lambda _: wakeful.combine(
        sales(), quantiles=[0.1, 0.5, 0.9], interval=0.9, **KEYS
    ),
    "groups": lambda _: wakeful.combine(sales(), time="time", issued="issued", by="shop"),
    "groups without times": lambda _: wakeful.combine(ONE_AHEAD.drop(columns="time"), by="shop"),
    "a day": lambda folder: daily(folder, sales()[:-6], sales()[-6:], interval=0.9, **KEYS),
    "nothing new": lambda folder: daily(folder, sales()[:60], sales()[:60], **KEYS),
    "revised": lambda folder: daily(folder, *({"y": [1, y], "a": [1, 2]} for y in (2, 3))),
    "history": lambda folder: history(
        folder, sales(), sales().assign(m0=49.0)[-6:], sales(31), **KEYS
    ),
    "history without issues": lambda folder: history(
        folder, ONE_AHEAD, ONE_AHEAD.assign(m0=49.0)[-2:], time="time", series="shop"
    ),
}


@pytest.mark.parametrize("name", RESULTS)
def test_every_result_gives_its_evidence(name, tmp_path, monkeypatch):
    # Laying out a picture takes far longer than drawing it.
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    result = RESULTS[name](tmp_path)
    facts, scores = result.summary().to_dict(), result.scores()
    assert list(scores["forecaster"][:3]) == ["combined", "average", "median"] * (
        "combined" in facts
    )
    assert result.compare().rows == facts["scored_rows"]
    assert len(result.alerts()) == sum(facts["alert_counts"].values())
    assert len(result.contributions()) == len(result.experts)
    assert all(0 <= share <= 1 for share in result.coverage()["covered"])
    result.report(tmp_path / "r.html")
    page = html.unescape((tmp_path / "r.html").read_text("utf-8"))
    assert SummaryParts.of(result.summary()).sentences[0] in page
    assert not re.search(r"\bnan\b", page.partition("<body>")[2])


def test_several_combinations_are_reported_question_by_question():
    results = {"north": run(POINTS, POINTS[:, 0]), "south": run(POINTS, np.full(40, np.nan))}
    sections = sections_of_several(results, SummaryParts(["Two regions.", "A remark."]))
    named = [[part.text for part in x.parts if isinstance(part, Heading)] for x in sections]
    assert (named[0], named[4], named[6]) == (["north", "south"], [], ["north"])
    assert sections[2].parts[1] == SummaryParts.of(results["north"].summary()).sentences[0]
    assert sections[-1].parts[0] == "A remark."


def test_the_report_answers_in_order_and_lists_every_expert(cli):
    table = sales(experts=12).rename(columns={"m11": "<script>$x$"})
    table.to_csv("sales.csv", index=False)
    cli("combine sales.csv --time time --issued issued --series shop", "--interval 0.9 --state s")
    cli("history s --report r.html")
    page = Path("r.html").read_text("utf-8")
    assert re.findall("<h2>(.*)</h2>", page)[:6] == [
        "What is the forecast now?",
        "Is anything broken?",
        "Is it better?",
        "Where is it better?",
        "Is it calibrated?",
        "What does each expert add?",
    ]
    experts = page.partition("All 12 experts")[2]
    assert all(f">{html.escape(name)}</td>" in experts for name in table.columns[4:])
    assert "series 0: the latest forecast" in page
    assert "total loss" not in page.partition("<h2>Guarantees")[0].lower()
    assert not re.search(r"<script|(src|srcset|href)=\"(?!data:|#)", page)


@pytest.mark.parametrize("path", ["r.pdf", "-", "no/folder.html", 3])
def test_a_report_needs_the_name_of_an_html_file(path):
    with pytest.raises(ValueError, match="HTML file|does not exist"):
        run([[1.0]], [2.0]).report(path)
