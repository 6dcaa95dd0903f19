"""The output of statsforecast, mlforecast and neuralforecast, as an ordinary wide table."""

import re
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import polars as pl

from wakeful import _checks, losses
from wakeful._settings import traits
from wakeful._tables.options import Options
from wakeful._tables.parts import Parts
from wakeful._wording import option

_EXTRA = re.compile(
    r"(?i)(?P<model>.+?)(?:[-_ ](?P<side>lo|hi)[-_ ](?P<width>\d+\.?\d*)|-(?P<median>median)"
    r"|[-_](?:ql|q|quantile)-?(?P<level>0\.\d+)(?:_d[\d.]+)?|-q-(?P<percent>\d\d?(?:\.\d+)?)"
    r"|-(?:loc|scale|df|mu|lambda|total_count|logits|log_mu|rho|std|mean|weight|probs|beta_[lr]"
    r"|(?:spline|quantile)_(?:knot|height))(?:[-_]\d+)?)"
)


def with_defaults(options: Options) -> Options:
    if options.forecaster is not None or options.level is not None or options.value:
        others = ", ".join(map(option, ["forecaster", "value", "level"]))
        raise ValueError(f"{option('layout', 'nixtla')} is a wide table: leave out {others}")
    named = ",".join(map(str, options.by)).split(",")
    return replace(
        options,
        time=options.time or ["ds"],
        issued=options.issued or ["cutoff"] * (options.horizon is None),
        series=options.series or ["unique_id"] * ("unique_id" not in named),
    )


def is_plain(parts: Parts, options: Options) -> bool:
    """Whether the table is Nixtla's, and no option says anything else of its keys."""
    keys = (
        options.layout,
        options.time,
        options.series,
        options.forecaster,
        options.level,
        options.value,
    )
    if any(keys) or options.has_issues or "cutoff" in parts.split(options.ignore):
        return False
    return options.before.nixtla or None not in map(parts.get, ("unique_id", "ds", "cutoff"))


def is_overlooked(parts: Parts, options: Options) -> bool:
    """Whether the table has Nixtla's columns, and the options leave some of those unexplained."""
    if options.layout is not None or None in (parts.get("unique_id"), parts.get("ds")):
        return False
    if options.forecaster is not None or options.level is not None or options.value:
        return False
    cutoff = (
        parts.get("cutoff") is not None
        and not options.has_issues
        and "cutoff" not in parts.split(options.ignore)
    )
    named = options.experts is not None or options.ignore
    return cutoff or (not named and any(_extra(parts, name) for name in parts.names))


def _level(match: re.Match[str]) -> float | None:
    if match["side"]:
        return round(
            0.5 + float(match["width"]) / (200 if match["side"].lower() == "hi" else -200), 7
        )
    if match["level"] or match["percent"]:
        return round(float(match["level"] or float(match["percent"]) / 100), 7)
    return 0.5 if match["median"] else None


def _extra(parts: Parts, name: Hashable) -> re.Match[str] | None:
    """A model's quantile or parameter. A model can itself be called rolling-mean."""
    if not isinstance(name, str) or not (match := _EXTRA.fullmatch(name)):
        return None
    has_model = any(parts.get(match["model"] + ending) is not None for ending in ("", "-median"))
    return match if has_model or _level(match) is not None else None


def as_wide(parts: Parts, options: Options, joined: bool) -> tuple[Parts, Options]:
    """Each model as one column, or one for each level. With `joined`, outcomes are elsewhere."""
    shown: dict[Hashable, Hashable] = {}
    models: dict[Hashable, dict[float, Hashable]] = {}
    for name in parts.names:
        if (match := _extra(parts, name)) is None:
            shown[name] = name
        elif (level := _level(match)) is not None:
            models.setdefault(parts.get(match["model"]) or match["model"], {})[level] = name
    for model, columns in models.items():
        if model in shown or 0.5 in columns:
            columns.setdefault(0.5, shown.setdefault(model, columns.get(0.5)))
    if isinstance(loss := options.loss, losses.Pinball) and (models or traits(loss).parts):
        levels = [round(level, 7) for level in np.atleast_1d(loss.level).tolist()]
        whole = [model for model, columns in models.items() if set(levels) <= set(columns)]
        if levels == [0.5]:
            shown |= {model: models[model][0.5] for model in whole}
        elif whole:
            shown = {name: own for name, own in shown.items() if name not in whole}
            shown |= {f"{model}@{x}": models[model][x] for model in whole for x in levels}
            options = replace(options, value=[f"@{level}" for level in levels])
        else:
            offered = _checks.listing(
                sorted({x for columns in models.values() for x in columns}), 30
            )
            raise ValueError(
                f"{parts.title}: no model has the quantiles {_checks.listing(levels, 30)}; the "
                f"intervals give {offered or 'none'}. Or make them from points with "
                f"{option('quantiles')}"
            )
    # Forecasts of the future have neither a cutoff nor an outcome.
    wanted = [*options.issued[:1], *([] if joined else [options.outcome_name])]
    absent = [name for name in wanted if parts.get(name) is None]
    sheets = [
        replace(
            sheet,
            columns={
                name: sheet.columns[own] for name, own in shown.items() if own in sheet.columns
            }
            | dict.fromkeys(absent, pl.repeat(None, len(sheet), eager=True)),
            nameless=sheet.nameless | {"index"},
        )
        for sheet in parts.sheets
    ]
    return Parts(sheets), options
