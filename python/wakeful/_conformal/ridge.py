"""The ridge score under a kernel of the objects, kept up to date by the core."""

from wakeful import _core, _limits
from wakeful._conformal.examples import Codes, Examples
from wakeful._conformal.neighbors import caught_up
from wakeful._distances import metric_spec
from wakeful._inputs.arrays import Flags, Floats
from wakeful._progress import Report
from wakeful.metrics import Mixed

# Time grows as the cube of the number of examples, and memory as its square.
_MOST_EXAMPLES = 10_000
_ADVICE = "use the score 'ratio', or calibration.Probabilities around a model of your own"


def _require_room(examples: int) -> None:
    if examples > _MOST_EXAMPLES:
        raise ValueError(
            f"the score 'ridge' takes at most {_MOST_EXAMPLES:,} examples, and there would be "
            f"{examples:,}; {_ADVICE}"
        )
    _limits.require_memory(8 * examples**2, f"a ridge fit to {examples:,} examples", _ADVICE)


class RidgeEngine:
    def __init__(self, metric: str | Mixed) -> None:
        self._metric = metric_spec(metric)
        self._core: _core.KernelRidge | None = None
        self._classes = 0

    def rank(self, known: Examples, objects: Floats, bar: Report) -> Floats:
        return self._prepared(known, objects).rank(objects, known.categories(objects), bar)

    def learn(
        self, known: Examples, objects: Floats, labels: Codes, ranked: bool, bar: Report
    ) -> Floats:
        _require_room(len(known) + len(objects))
        categories = known.categories(objects)
        return self._prepared(known, objects).learn(objects, categories, labels, ranked, bar)

    def retain(self, keep: Flags) -> None:
        core, self._core = self._core, None
        if core is not None and core.examples == len(keep):
            core.retain(keep)
            self._core = core

    def _prepared(self, known: Examples, objects: Floats) -> _core.KernelRidge:
        classes = len(known.classes)
        if self._core is None or (self._core.examples, self._classes) != (len(known), classes):
            _require_room(len(known))
            core = _core.KernelRidge(self._metric, objects.shape[1], 0, classes)
            self._core, self._classes = caught_up(core, known), classes
        return self._core
