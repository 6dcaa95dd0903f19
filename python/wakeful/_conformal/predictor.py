"""A conformal predictor's state: examples in, p-values out."""

import hashlib
import struct
from collections.abc import Hashable
from typing import Any

import numpy as np

from wakeful import _checks, _core, _progress
from wakeful._conformal.engine import RANK_PARTS
from wakeful._conformal.examples import Examples
from wakeful._conformal.martingale import tie_breakers
from wakeful._conformal.settings import Settings
from wakeful._distances import metric_spec
from wakeful._inputs.arrays import Flags, Floats, Indices
from wakeful._inputs.labels import Coded, Registry, in_order, label_array
from wakeful._objects import Objects, read_objects, require_width
from wakeful._saving.model import Description
from wakeful.metrics import Diffusion


class Predictor:
    """`width` and `names` are those of the first table of objects. For `graph_only`, see
    `DiffusionEngine`."""

    def __init__(
        self,
        settings: Settings,
        seed: int,
        width: int,
        names: list[Hashable] | None,
        columns: int,
        graph_only: bool = False,
    ) -> None:
        self.settings, self.seed, self.width, self.names = settings, seed, width, names
        precomputed = settings.metric == "precomputed"
        self.known = Examples(settings.taxonomy, precomputed, np.empty((0, columns)))
        self._graph_only, self._engine = graph_only, settings.engine(graph_only)

    @property
    def classes(self) -> Any:
        return label_array(self._sorted_classes().labels)

    def _sorted_classes(self) -> Coded:
        return in_order(np.arange(len(self.known.classes)), list(self.known.classes))

    def read(self, table: Any, owner: str, what: str = "X", *, joining: bool = False) -> Floats:
        objects = read_objects(table, self.settings.base_metric, self.names, what)
        return self.fitting(objects, owner, what, joining=joining)

    def fitting(self, objects: Objects, owner: str, what: str, *, joining: bool) -> Floats:
        """The objects' values, if they are as wide as they must be."""
        width, rows = self.width, len(objects.values)
        if self.known.precomputed:
            width = len(self.known) + joining * rows
            # The last object's distance to itself may be left out.
            width -= joining and objects.width == width - 1
        require_width(objects, width, owner, what)
        if self.known.precomputed and joining and rows > 1:
            among_new = objects.values[:, len(self.known) :]
            if among_new[0, 1:].any() and not any(r[:i].any() for i, r in enumerate(among_new)):
                raise ValueError("precomputed distances are read below the diagonal, and all are 0")
        return objects.values

    def p_values(self, objects: Floats, progress: bool) -> Floats:
        sizes = np.full(len(objects), len(self.known))
        return self._from_ranks(self._rank(objects, progress), objects, sizes)

    def likeliest(self, objects: Floats) -> Indices:
        """The column of each object's likeliest label."""
        return _likeliest(self._rank(objects, False))

    def _rank(self, objects: Floats, progress: bool) -> Floats:
        with _progress.tracked(progress, len(objects), "objects", kept=False) as bar:
            ranks = self._engine.rank(self.known, objects, bar) if len(objects) else np.empty(0)
        return self._by_class(ranks, len(objects))

    def learn(
        self,
        objects: Floats,
        labels: Coded,
        classes: list[Hashable],
        unlabelled: Floats | None,
        *,
        ranked: bool,
        progress: bool,
    ) -> tuple[Floats, Floats, Indices] | None:
        """Learns the examples in order. If `ranked`, gives the p-values that each had before,
        that of its own label smoothed, and the column of its likeliest label."""
        known, before = self.known, (self._engine, self.known.unlabelled)
        sizes = len(known) + np.arange(len(objects))
        with known.classes.undone_on_error():
            for label in [*classes, *labels.labels]:
                known.classes.setdefault(label, len(known.classes))
            codes = np.array([known.classes[label] for label in labels.labels], np.uint32)[
                labels.codes
            ]
            if unlabelled is not None:
                self._engine, known.unlabelled = (
                    self.settings.engine(self._graph_only),
                    unlabelled + 0.0,
                )
            try:
                with _progress.tracked(progress, len(objects), "examples") as bar:
                    ranks = (
                        self._engine.learn(known, objects, codes, ranked, bar)
                        if len(objects)
                        else np.empty(0)
                    )
            except BaseException as error:
                if (done := _progress.steps_done(error)) is None:
                    self._engine, known.unlabelled = before
                known.extend(objects[: done or 0], codes[: done or 0])
                raise
        known.extend(objects, codes)
        if not ranked:
            return None
        ranks = self._by_class(ranks, len(codes))
        higher, same, total, _ = ranks[
            :, np.arange(len(codes)), self._sorted_classes().codes[codes]
        ]
        smoothed = (higher + same * tie_breakers(len(codes))) / total
        return self._from_ranks(ranks, objects, sizes), smoothed, _likeliest(ranks)

    def retain(self, keep: Flags) -> None:
        self._engine.retain(keep)
        self.known.retain(keep)

    def _by_class(self, ranks: Floats, rows: int) -> Floats:
        """An engine's ranks as a table for each part, with columns in the order of `classes`."""
        by_code = ranks.reshape(rows, len(self.known.classes), RANK_PARTS)
        return np.moveaxis(by_code.take(np.argsort(self._sorted_classes().codes), axis=1), 2, 0)

    def _from_ranks(self, ranks: Floats, objects: Floats, sizes: Any) -> Floats:
        higher, same, total, _ = ranks
        if self.settings.smoothed:
            same = same * np.array(list(map(self._tie_breaker, objects, sizes.tolist())))[:, None]
        p_values: Floats = (higher + same) / total
        return p_values

    def _tie_breaker(self, row: Floats, size: int) -> float:
        """Uniform on (0, 1), and the same for an object whatever batch it comes in."""
        values = (row[:size] if self.known.precomputed else row) + 0.0
        message = struct.pack("<QQ", self.seed, size) + values.astype("<f8").tobytes()
        bits = int.from_bytes(hashlib.blake2b(message, digest_size=8).digest()) >> 12
        return (bits + 0.5) / 2**52

    def describe(self) -> tuple[Description, bytes]:
        known = self.known
        description = {
            "seed": self.seed,
            "width": self.width,
            "names": self.names,
            "columns": known.unlabelled.shape[1],
            "classes": list(known.classes),
            "labels": list(known.labels),
        }
        if isinstance(self.settings.metric, Diffusion):
            description["graph_only"] = self._graph_only
        values = np.concatenate([*known.objects, known.unlabelled.reshape(-1)])
        return description, values.astype("<f8").tobytes()

    @classmethod
    def restored(cls, settings: Settings, description: Description, state: bytes) -> "Predictor":
        seed, width, columns = (int(description[key]) for key in ("seed", "width", "columns"))
        names, labels = description["names"], np.array(description["labels"], np.uint32, ndmin=1)
        graph_only = _checks.flag("graph_only", description.get("graph_only", True))
        names = None if names is None else list(names)
        predictor = cls(settings, seed, width, names, columns, graph_only)
        known, count = predictor.known, len(labels)
        known.classes = Registry.of(description["classes"])
        values = np.frombuffer(state, "<f8").astype(np.float64)
        if known.precomputed:
            whole = len(values) == count * (count - 1) // 2
            _core.check_objects(values[None], metric_spec("precomputed"))
            known.objects = [values[row * (row - 1) // 2 :][:row] for row in range(count)]
        else:
            objects = values.reshape(-1, columns)
            whole = len(objects) >= count
            _core.check_objects(objects, metric_spec(settings.base_metric))
            known.objects, known.unlabelled = list(objects[:count]), objects[count:]
        numbered = list(known.classes.values()) == list(range(len(known.classes)))
        if (
            not (whole and numbered and 0 <= seed < 2**64 and labels.ndim == 1)
            or (labels >= len(known.classes)).any()
        ):
            raise ValueError("its description does not fit its examples")
        known.labels = labels.tolist()
        return predictor


def _likeliest(ranks: Floats) -> Indices:
    """The lowest score among the labels with the largest p-value. One place less is as good, since
    the object can change that by moving its own neighbour's score. A label whose category has no
    example has the p-value 1 on no evidence, and comes last."""
    higher, same, total, scores = ranks
    places = np.where(total > 1, higher + same, -1)
    tied = (places + 1) / total >= (places / total).max(axis=1, keepdims=True, initial=-1)
    columns: Indices = np.where(tied, np.nan_to_num(scores), np.inf).argmin(axis=1)
    return columns
