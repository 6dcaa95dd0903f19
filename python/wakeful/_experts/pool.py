"""A combiner's experts, and the core that weights them."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from wakeful import _checks, _core, _progress
from wakeful._experts.scheme import attach_scheme
from wakeful._experts.settings import Settings
from wakeful._inputs.arrays import Floats, as_masses, require_length
from wakeful._inputs.labels import Registry
from wakeful._tables.forecasts import Forecasts, core_width


@dataclass
class Pool:
    """The experts and the shape of a forecast are known only when the first row comes."""

    settings: Settings
    core: _core.Combiner | None = None
    parts: tuple[int, ...] = ()
    names: list[Hashable] | None = None

    @property
    def experts(self) -> list[Hashable]:
        return list(self.names or range(self.core.experts if self.core else 0))

    def first(self, forecasts: Forecasts) -> tuple[list[Hashable] | None, Floats]:
        """The names and the prior of the experts that a new model starts with."""
        prior, names, count = self.settings.prior, forecasts.names, len(forecasts.labels)
        if not isinstance(prior, dict):
            if count == 0:
                raise ValueError("there are no experts' forecasts")
            return names, np.ones(count) if prior is None else as_masses(prior, "the prior", count)
        if names is None:
            raise ValueError("the prior names its experts, so the forecasts must name theirs")
        if unknown := [name for name in names if name not in prior]:
            raise ValueError(f"the prior has no weight for {_checks.listing(unknown)}")
        names = list(dict.fromkeys([*names, *prior]))
        return names, np.array([prior[name] for name in names])

    @contextmanager
    def with_experts(
        self, forecasts: Forecasts, *, keep: bool
    ) -> Iterator[tuple[_core.Combiner, list[int]]]:
        """The core to play on, and each column's expert. With `keep`, newcomers join for good."""
        core, names, parts = self.core, self.names, forecasts.values.shape[2:]
        if core is None:
            names, prior = self.first(forecasts)
            width = core_width(parts, self.settings.loss)
            core = _core.Combiner(self.settings.spec(len(prior)), prior, width)
            attach_scheme(core, self.settings.rule)
        elif parts != self.parts:
            raise ValueError(f"a forecast had the shape {self.parts} before, and now has {parts}")
        elif names is None and forecasts.names and set(forecasts.names) <= set(self.experts):
            names = self.experts  # the positions are used as names
        if names is None or forecasts.names is None:
            require_length("a row of forecasts", len(forecasts.labels), core.experts, "experts")
            names, slots = names or forecasts.names, list(range(core.experts))
        else:
            pool = Registry.of(names)
            slots = [pool.setdefault(name, len(pool)) for name in forecasts.names]
            if len(pool) > len(names) and not keep:
                core = core.copy()
            names = list(pool)
        try:
            yield core, slots
        except Exception as error:
            keep = keep and _progress.steps_done(error) is not None
            raise
        finally:
            if keep:
                self.core, self.parts = core, parts
                self.names = None if names is None else names[: core.experts]
