"""`wakeful classify`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import click
import numpy as np
import polars as pl

import wakeful
from wakeful import _checks
from wakeful._cli.shared import Job, add_columns, split_names, warn, with_job
from wakeful._inputs.arrays import BadValue, Floats, first
from wakeful._io.numbers import gap_words
from wakeful._summary import Draft, Table, counted, figure
from wakeful._tables.labels import code
from wakeful._tables.parts import Parts
from wakeful._tables.roles import number_columns
from wakeful.results import Confidence

# These can be classes.
_LABELS = ("none", "nat")


@click.command()
@click.option(
    "--label", metavar="COLUMN", required=True, help="The labels. Empty ones are predicted."
)
@click.option(
    "--epsilon", type=float, default=0.05, show_default=True, help="The error rate allowed."
)
@click.option(
    "--classes", metavar="A,B", multiple=True, help="All the labels, if some may have no row yet."
)
@click.option(
    "--diffusion",
    is_flag=True,
    help="Learn from the rows without a label too. Best for few labels.",
)
@click.option(
    "--geodesic", is_flag=True, help="Measure along a graph of all rows, labelled or not."
)
@click.option(
    "--protect",
    metavar="LABEL",
    help="Flag rows unlikely to have this label, and at most epsilon of those that have it.",
)
@click.option("--mondrian", is_flag=True, help="Hold the error rate for each label.")
@click.option(
    "--features", metavar="A,B", multiple=True, help="By default, all other columns of numbers."
)
@click.option(
    "--ignore", metavar="A,B", multiple=True, help="Columns that are no features, such as ids."
)
@click.option("--standardize", is_flag=True, help="Give every feature the same spread.")
@click.option(
    "--metric", type=click.Choice(["euclidean", "manhattan", "cosine"]), default="euclidean"
)
@click.option(
    "--score",
    type=click.Choice(["ratio", "count", "ridge"]),
    help="The nonconformity: by default ratio, or with --diffusion ridge.",
)
@click.option(
    "--neighbors", metavar="K", type=click.IntRange(1), default=1, help="How many the score uses."
)
@with_job
def classify(job: Job, label: str, epsilon: float, protect: str | None, **options: Any) -> None:
    """Give each row of FILE that has no label a set of labels, wrong at most epsilon of the time.

    The error rate is checked on the labelled rows, each predicted from others in a random order.

    \b
    Example:
      wakeful classify plants.csv --label species --epsilon 0.1 --diffusion --out sets.csv
    """
    _checks.level("--epsilon", epsilon)
    model = _model(protect, options)
    job.check_paths()
    table = job.read([label], [label, *options["ignore"]])
    label = str(table.find([label], "label")[0])
    features, left_out = _features(table, label, options)
    matrix = table.matrix(features, table.numbers(features))
    with table.places.in_errors():
        objects = _objects(matrix, features, options)
    labels = _labels(
        table.cells(label).alias(label),
        [x for x in gap_words(job.dialect) if x not in _LABELS or x in job.dialect.missing],
    )
    known, unknown = np.flatnonzero(labels != ""), np.flatnonzero(labels == "")
    if not len(known):
        raise ValueError(f"{table.title}: no row has a label in column {label!r}")
    with table.places.in_errors():
        classes = _classes(options["classes"], labels, label)
    # Shuffled to be exchangeable, and sorted first so that the file's order does not matter.
    known = known[np.lexsort([labels[known], *objects[known].T[np.argsort(features)]])]
    known = known[np.random.RandomState(0).permutation(len(known))]

    pool = objects if options["geodesic"] or options["diffusion"] else None
    with _advice_in_flags():
        online = model.run(objects[known], labels[known], classes, pool, progress=job.progress)
    p_values = model.predict_p(objects[unknown], progress=job.progress)
    # Asked about no rows, for its warning when there are too few labels.
    (model.predict_set if protect is None else model.flag)(objects[:0], epsilon)

    summary = Draft.of(online.summary(epsilon))
    if protect is None:
        results = _sets(summary, p_values, model.classes_, epsilon)
        kinds = "errors", "confidence"
        pictures = [partial(_plot, online, kind=kind, epsilon=epsilon) for kind in kinds]
    else:
        results, pictures = _flags(summary, p_values, epsilon), [partial(_plot, online)]
    add_columns(summary, table, "features", features, left_out)
    numbers = pl.Series("row", unknown + 1)
    carried = [table.cells(name).alias(str(name)).gather(unknown) for name in left_out]
    if len(unknown) and job.out is None:
        summary.tables.append(_preview([numbers, *results]))
    job.write(summary, lambda: [numbers, *carried, *results], pictures)
    job.say(summary)


def _features(
    table: Parts, label: str, options: dict[str, Any]
) -> tuple[list[Any], dict[Any, str]]:
    chosen, ignored = (table.find(options[role], role) for role in ("features", "ignore"))
    features, left_out = number_columns(table, [label], chosen, ignored, truths=True)
    if not chosen:
        left_out |= {name: "empty" for name in features if table.share(name) is None}
        features = [name for name in features if name not in left_out]
    if not features:
        raise ValueError(f"{table.title}: there is no column of numbers besides {label!r}")
    return features, left_out


def _model(protect: str | None, options: dict[str, Any]) -> Any:
    metric, diffusion = options["metric"], options["diffusion"]
    score = options["score"] or ("ridge" if diffusion else "ratio")
    if diffusion and options["geodesic"]:
        raise ValueError("give --diffusion or --geodesic, not both")
    if score == "ridge" and not diffusion:
        raise ValueError("--score ridge needs --diffusion")
    if score == "ridge" and options["neighbors"] != 1:
        raise ValueError("--neighbors is for --score ratio or count; ridge uses all the labels")
    if diffusion:
        metric = wakeful.metrics.Diffusion(base=metric)
    elif options["geodesic"]:
        metric = wakeful.metrics.Geodesic(base=metric)
    settings = score, options["neighbors"], metric
    if protect is None:
        return wakeful.ConformalClassifier(*settings, mondrian=options["mondrian"])
    return wakeful.OneSidedClassifier(protect.strip().removesuffix(".0"), *settings)


def _classes(lists: tuple[str, ...], labels: Any, column: str) -> list[str] | None:
    """The declared classes, spelled as the file's labels are. Those must be among them."""
    if not lists:
        return None
    seen = set(labels.tolist()) - {""}
    names = [n for text in lists for n in ([text] if text in seen else split_names([text])) if n]
    if not names:
        raise ValueError("--classes names no class; list the labels, as in --classes A,B")
    classes = [name if name in seen else name.removesuffix(".0") for name in names]
    if (row := first(~np.isin(labels, ["", *classes]))) is not None:
        problem = f"{str(labels[row])!r} is not among --classes: {_checks.listing(classes)}"
        raise BadValue(row, f"column {column!r}", problem)
    return classes


@contextmanager
def _advice_in_flags() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        yield
    for warning in caught:
        warn(str(warning.message).replace("with classes=", "with --classes"))


def _preview(columns: list[pl.Series]) -> Table:
    rows = zip(*(column.head(10) for column in columns), strict=True)
    lines = [[figure(c) if isinstance(c, float) else str(c) for c in row] for row in rows]
    title = "The first rows without a label; --out writes all"
    return Table(title, [column.name for column in columns], lines)


def _plot(online: Any, ax: Any, **options: Any) -> Any:
    return online.plot(ax=ax, **options)


def _objects(numbers: Floats, features: list[str], options: dict[str, Any]) -> Floats:
    for row, column in np.argwhere(~(np.abs(numbers) <= 1e150))[:1].tolist():
        problem = (
            "every row needs a finite value; fill it in, or leave the column out with --ignore"
        )
        raise BadValue(row, f"column {features[column]!r}", problem)
    for name, values in zip(features, numbers.T, strict=True):
        if len(values) > 10 and not options["features"] and (np.diff(values) == 1).all():
            warn(f"column {name!r} looks like a row number; leave it out with --ignore {name!r}")
    if options["standardize"]:
        spreads = numbers.std(axis=0)
        numbers = (numbers - numbers.mean(axis=0)) / np.where(spreads > 0, spreads, 1)
    if (
        options["metric"] == "cosine"
        and (row := first(np.count_nonzero(numbers, axis=1) == 0)) is not None
    ):
        raise BadValue(row, "", "an object of zeros has no direction, which --metric cosine needs")
    return numbers


def _labels(cells: pl.Series, gaps: list[str]) -> Any:
    """Text, which is empty for rows without a label."""
    cells = cells.cast(pl.String)
    coded = code(
        cells.set(cells.str.to_lowercase().is_in(gaps).fill_null(True), None), as_text=True
    )
    labels = [label or "" for label in coded.labels]
    if len(labels) > 1000 and 2 * len(labels) > len(coded):
        raise ValueError(
            f"column {cells.name!r} has {len(labels):,} different values, so it holds no classes"
        )
    return np.array(labels)[coded.codes]


def _lead_with(summary: Draft, sentence: str, **facts: int) -> None:
    summary.sentences.insert(0, sentence)
    check = "As a check, the labelled rows were predicted in a random order, so from fewer labels."
    summary.sentences.insert(1, check)
    summary.facts.update(facts)


def _sets(summary: Draft, p_values: Floats, classes: Any, epsilon: float) -> list[pl.Series]:
    sets, (confidence, credibility) = p_values > epsilon, Confidence.of(p_values)
    single, empty = (int((sets.sum(axis=1) == size).sum()) for size in (1, 0))
    _lead_with(
        summary,
        f"Of {counted(len(sets), 'row')} without a label, {single:,} got one label, "
        f"{len(sets) - single - empty:,} several and {empty:,} none"
        + (f": {sets.sum() / len(sets):.2f} on average." if len(sets) else "."),
        unlabelled=len(sets),
        single=single,
        empty=empty,
    )
    return [
        pl.Series("prediction", classes[p_values.argmax(axis=1)].tolist(), pl.String),
        pl.Series("set", ["|".join(classes[chosen]) for chosen in sets], pl.String),
        pl.Series("confidence", confidence),
        pl.Series("credibility", credibility),
    ]


def _flags(summary: Draft, p_values: Floats, epsilon: float) -> list[pl.Series]:
    flagged = int((flags := p_values <= epsilon).sum())
    verdict = counted(flagged, "was", "were")
    sentence = f"Of {counted(len(flags), 'row')} without a label, {verdict} flagged."
    _lead_with(summary, sentence, unlabelled=len(flags), flagged=flagged)
    return [pl.Series("p_value", p_values), pl.Series("flag", flags)]
