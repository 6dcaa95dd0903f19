"""What works out ranks: for each object and label, how many examples of its category score
higher, how many the same, and how many there are, counting the object itself; and its score."""

from typing import Protocol

from wakeful._conformal.examples import Codes, Examples
from wakeful._inputs.arrays import Flags, Floats
from wakeful._progress import Report

RANK_PARTS = 4


class Engine(Protocol):
    """It may cache what it likes, but the truth is in `known`, which it never changes."""

    def rank(self, known: Examples, objects: Floats, bar: Report) -> Floats: ...

    def learn(
        self, known: Examples, objects: Floats, labels: Codes, ranked: bool, bar: Report
    ) -> Floats:
        """Takes in examples that are about to join `known`, ranking each first if asked."""
        ...

    def retain(self, keep: Flags) -> None: ...
