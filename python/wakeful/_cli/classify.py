"""`wakeful classify`."""

import re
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
from wakeful._conformal.unlabelled import minus_one_is_a_mark
from wakeful._inputs.arrays import BadValue, Floats, first
from wakeful._io.numbers import gap_words
from wakeful._summary import SummaryParts, Table, counted, figure
from wakeful._tables.labels import code
from wakeful._tables.parts import Parts
from wakeful._tables.roles import number_columns
from wakeful.results import Confidence

# These can be classes.
_LABELS = ("none", "nat")
# The score "ridge" is the default up to so many labels and multiplications: a few seconds' work.
_QUICK_LABELS, _QUICK_WORK = 2000, 5e10
# Fewer rows could be in order by chance.
_LEAST_ROWS_IN_ORDER = 11
_WHOLE = re.compile(r"[+-]?\d{1,18}(\.0)?")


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
    help="The nonconformity: ridge by default, ratio for many labels, --geodesic or --neighbors.",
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
    _check_flags(options)
    job.check_paths()
    table = job.read([label], [label, *options["ignore"]])
    label = str(table.find([label], "label")[0])
    features, left_out = _features(table, label, options)
    matrix = table.matrix(features, table.numbers(features))
    labels = _labels(
        table.cells(label).alias(label),
        [x for x in gap_words(job.dialect) if x not in _LABELS or x in job.dialect.missing],
    )
    on_graph = options["geodesic"] or options["diffusion"]
    if on_graph:
        labels = _without_marks(
            labels, [*split_names(options["classes"]), *filter(None, [protect])]
        )
    known, unknown = np.flatnonzero(labels != ""), np.flatnonzero(labels == "")
    with table.places.in_errors():
        _require_finite(matrix, features)
        counters = [] if options["features"] else _row_numbers(matrix, features, unknown)
        ids = [pl.Series(name, matrix[unknown, features.index(name)]) for name in counters]
        used = [name not in counters for name in features]
        features = [name for name in features if name not in counters]
        objects = _objects(matrix.compress(used, axis=1), options)
    if not len(known):
        raise ValueError(f"{table.title}: no row has a label in column {label!r}")
    with table.places.in_errors():
        classes = _classes(options["classes"], labels, label)
    # Shuffled to be exchangeable, and sorted first so that the file's order does not matter.
    known = known[np.lexsort([labels[known], *objects[known].T[np.argsort(features)]])]
    known = known[np.random.RandomState(0).permutation(len(known))]

    score = options["score"] or _default_score(objects, labels[known], options)
    model, pool = _model(score, protect, options), objects if on_graph else None
    with _advice_in_flags():
        online = model.run(objects[known], labels[known], classes, pool, progress=job.progress)
    p_values = model.predict_p(objects[unknown], progress=job.progress)
    # Asked about no rows, for its warning when there are too few labels.
    (model.predict_set if protect is None else model.flag)(objects[:0], epsilon)

    summary = SummaryParts.of(online.summary(epsilon))
    if protect is None:
        results = _sets(summary, p_values, model.classes_, model.predict(objects[unknown]), epsilon)
        kinds = "errors", "confidence"
        pictures = [partial(_plot, online, kind=kind, epsilon=epsilon) for kind in kinds]
    else:
        results, pictures = _flags(summary, p_values, epsilon), [partial(_plot, online)]
    add_columns(
        summary, table, "features", features, left_out | dict.fromkeys(counters, "a row number")
    )
    summary.sentences.append(f"The score was {score}.")
    summary.facts["score"] = score
    numbers = pl.Series("row", unknown + 1)
    carried = [table.cells(name).alias(str(name)).gather(unknown) for name in left_out]
    carried += [column.cast(pl.Int64) for column in ids]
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


def _check_flags(options: dict[str, Any]) -> None:
    if options["diffusion"] and options["geodesic"]:
        raise ValueError("give --diffusion or --geodesic, not both")
    if options["score"] == "ridge" and options["geodesic"]:
        raise ValueError("--score ridge goes with --diffusion or no graph, not with --geodesic")
    ridge = options["score"] == "ridge" or (options["diffusion"] and not options["score"])
    if ridge and options["neighbors"] != 1:
        raise ValueError("--neighbors is for --score ratio or count; ridge uses all the labels")


def _default_score(objects: Floats, labels: Any, options: dict[str, Any]) -> str:
    if options["diffusion"]:
        return "ridge"
    (rows, columns), count = objects.shape, len(labels)
    work = rows * count * (count + columns + 20 * len(np.unique(labels)))
    quick = count <= _QUICK_LABELS and work <= _QUICK_WORK
    return "ridge" if quick and not options["geodesic"] and options["neighbors"] == 1 else "ratio"


def _model(score: str, protect: str | None, options: dict[str, Any]) -> Any:
    metric = options["metric"]
    if options["diffusion"]:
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


def _require_finite(numbers: Floats, features: list[str]) -> None:
    for row, column in np.argwhere(~(np.abs(numbers) <= 1e150))[:1].tolist():
        problem = (
            "every row needs a finite value; fill it in, or leave the column out with --ignore"
        )
        raise BadValue(row, f"column {features[column]!r}", problem)


def _row_numbers(numbers: Floats, names: list[str], unknown: Any) -> list[str]:
    """The columns that count the rows, in any order or in several runs.

    As features they would set the new rows apart from the labelled ones. Other whole numbers that
    do so, or that only rise or fall, could be ids or measurements, and are refused.
    """
    counters: list[str] = []
    for name, values in zip(names, numbers.T, strict=True):
        if len(values) < _LEAST_ROWS_IN_ORDER or values[0] % 1 or (values % 1).any():
            continue
        steps = np.diff(values)
        counts = np.mean(steps == 1) >= 0.9 or (np.diff(np.sort(values)) == 1).all()
        if counts and len(counters) + 1 < len(names):
            counters.append(name)
        elif counts or (steps > 0).all() or (steps < 0).all() or _sets_apart(values, unknown):
            raise ValueError(
                f"column {name!r} looks like an id, which would make the sets wrong; leave it out "
                f"with --ignore {name!r}, or if it is a feature, name the features with --features"
            )
    return counters


def _sets_apart(values: Floats, unknown: Any) -> bool:
    """Whether the values all differ, and those of the `unknown` rows lie to one side."""
    new, old = values[unknown], np.delete(values, unknown)
    if min(len(new), len(old)) < _LEAST_ROWS_IN_ORDER or len(np.unique(values)) < len(values):
        return False
    return bool(new.min() > old.max() or new.max() < old.min())


def _without_marks(labels: Any, classes: list[str]) -> Any:
    """The labels, with -1 made empty where it marks rows that have none."""

    def numbers(texts: list[str]) -> list[int | str]:
        return [int(t.removesuffix(".0")) if _WHOLE.fullmatch(t) else t for t in texts if t]

    if minus_one_is_a_mark(numbers(np.unique(labels).tolist()), numbers(classes)):
        return np.where(np.isin(labels, ["-1", "-1.0"]), "", labels)
    return labels


def _objects(numbers: Floats, options: dict[str, Any]) -> Floats:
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


def _lead_with(summary: SummaryParts, sentence: str, **facts: int) -> None:
    summary.sentences.insert(0, sentence)
    check = "As a check, the labelled rows were predicted in a random order, so from fewer labels."
    summary.sentences.insert(1, check)
    summary.facts.update(facts)


def _sets(
    summary: SummaryParts, p_values: Floats, classes: Any, likeliest: Any, epsilon: float
) -> list[pl.Series]:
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
        pl.Series("prediction", likeliest.tolist(), pl.String),
        pl.Series("set", ["|".join(classes[chosen]) for chosen in sets], pl.String),
        pl.Series("confidence", confidence),
        pl.Series("credibility", credibility),
    ]


def _flags(summary: SummaryParts, p_values: Floats, epsilon: float) -> list[pl.Series]:
    flagged = int((flags := p_values <= epsilon).sum())
    verdict = counted(flagged, "was", "were")
    sentence = f"Of {counted(len(flags), 'row')} without a label, {verdict} flagged."
    _lead_with(summary, sentence, unlabelled=len(flags), flagged=flagged)
    return [pl.Series("p_value", p_values), pl.Series("flag", flags)]
