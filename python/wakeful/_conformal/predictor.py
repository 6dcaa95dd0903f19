"""A conformal predictor's state: examples in, p-values out."""

import hashlib
import struct
from collections.abc import Hashable
from typing import Any

import numpy as np

from wakeful import _core, _progress
from wakeful._conformal.examples import Examples
from wakeful._conformal.martingale import tie_breakers
from wakeful._conformal.settings import Settings
from wakeful._distances import metric_spec
from wakeful._inputs.arrays import Flags, Floats
from wakeful._inputs.labels import Coded, Registry, in_order, label_array
from wakeful._objects import Objects, read_objects, require_width
from wakeful._saving.model import Description


class Predictor:
    """`width` and `names` are those of the first table of objects."""

    def __init__(
        self, settings: Settings, seed: int, width: int, names: list[Hashable] | None, columns: int
    ) -> None:
        self.settings, self.seed, self.width, self.names = settings, seed, width, names
        precomputed = settings.metric == "precomputed"
        self.known = Examples(settings.taxonomy, precomputed, np.empty((0, columns)))
        self._engine = settings.engine()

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
        if not len(objects):
            return np.empty((0, len(self.known.classes)))
        with _progress.tracked(progress, len(objects), "objects", kept=False) as bar:
            ranks = self._engine.rank(self.known, objects, bar)
        return self._from_ranks(ranks, objects, np.full(len(objects), len(self.known)))

    def learn(
        self,
        objects: Floats,
        labels: Coded,
        classes: list[Hashable],
        unlabelled: Floats | None,
        *,
        ranked: bool,
        progress: bool,
    ) -> tuple[Floats, Floats] | None:
        """Learns the examples in order. If `ranked`, gives the p-values that each had before, and
        that of its own label smoothed."""
        known, before = self.known, (self._engine, self.known.unlabelled)
        sizes = len(known) + np.arange(len(objects))
        with known.classes.undone_on_error():
            for label in [*classes, *labels.labels]:
                known.classes.setdefault(label, len(known.classes))
            codes = np.array([known.classes[label] for label in labels.labels], np.uint32)[
                labels.codes
            ]
            if unlabelled is not None:
                self._engine, known.unlabelled = self.settings.engine(), unlabelled + 0.0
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
        by_label = ranks.reshape(len(codes), len(known.classes), 3)
        higher, same, total = by_label[np.arange(len(codes)), codes].T
        smoothed = (higher + same * tie_breakers(len(codes))) / total
        return self._from_ranks(ranks, objects, sizes), smoothed

    def retain(self, keep: Flags) -> None:
        self._engine.retain(keep)
        self.known.retain(keep)

    def _from_ranks(self, ranks: Floats, objects: Floats, sizes: Any) -> Floats:
        shape = len(objects), len(self.known.classes), 3
        higher, same, total = np.moveaxis(ranks.reshape(shape), 2, 0)
        if self.settings.smoothed:
            same = same * np.array(list(map(self._tie_breaker, objects, sizes.tolist())))[:, None]
        p_values = np.empty(shape[:2])
        p_values[:, self._sorted_classes().codes] = (higher + same) / total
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
        values = np.concatenate([*known.objects, known.unlabelled.reshape(-1)])
        return description, values.astype("<f8").tobytes()

    @classmethod
    def restored(cls, settings: Settings, description: Description, state: bytes) -> "Predictor":
        seed, width, columns = (int(description[key]) for key in ("seed", "width", "columns"))
        names, labels = description["names"], np.array(description["labels"], np.uint32, ndmin=1)
        predictor = cls(settings, seed, width, None if names is None else list(names), columns)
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
