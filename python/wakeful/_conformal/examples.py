"""The examples that a classifier has learned."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wakeful._inputs.arrays import Flags, Floats
from wakeful._inputs.labels import Registry

Codes = NDArray[np.uint32]
Taxonomy = bool | Callable[[Floats, Any], Hashable]


@dataclass
class Examples:
    """Labels are numbered by `classes`. A precomputed object holds distances to earlier ones."""

    taxonomy: Taxonomy
    precomputed: bool
    unlabelled: Floats
    objects: list[Floats] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)
    classes: Registry = field(default_factory=Registry)
    _categories: Registry = field(default_factory=Registry)

    def __len__(self) -> int:
        return len(self.labels)

    def matrix(self, start: int = 0) -> Floats:
        if not self.precomputed:
            return np.array(self.objects[start:]).reshape(-1, self.unlabelled.shape[1])
        distances = np.zeros((len(self), len(self)))
        for row, values in enumerate(self.objects):
            distances[row, :row] = values
        return distances[start:]

    def categories(self, objects: Floats) -> Codes:
        """Each object's category under each label, or one row if the object does not matter."""
        if not callable(self.taxonomy):
            return np.arange(len(self.classes), dtype=np.uint32)[None] * np.uint32(self.taxonomy)
        known = self._categories
        numbers = [
            known.setdefault(self.taxonomy(row.copy(), label), len(known))
            for row in objects
            for label in self.classes
        ]
        return np.array(numbers, np.uint32).reshape(len(objects), len(self.classes))

    def extend(self, objects: Floats, labels: Codes) -> None:
        if self.precomputed:
            self.objects += [row[: len(self) + i].copy() for i, row in enumerate(objects)]
        else:
            self.objects += list(objects + 0.0)  # a copy, in which -0.0 is 0.0
        self.labels += labels.tolist()

    def retain(self, keep: Flags) -> None:
        objects = list(compress(self.objects, keep))
        if self.precomputed:
            objects = [row[keep[: len(row)]] for row in objects]
        self.objects, self.labels = objects, list(compress(self.labels, keep))
