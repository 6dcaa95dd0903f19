"""What `Learner` and `Combiner` share in setting up the core."""

from typing import Any

import numpy as np

from wakeful import _core, rules
from wakeful._inputs.arrays import BadValue, Floats, as_vector, first


def checked_prior(prior: Any, experts: int | None = None) -> Floats:
    masses = as_vector(prior, "the prior", experts, "experts").copy()
    if (expert := first(~(np.isfinite(masses) & (masses >= 0)))) is not None:
        problem = f"it must be finite and not negative, not {masses[expert]}"
        raise BadValue(None, f"the prior of expert {expert}", problem)
    if not masses.any():
        raise ValueError("the prior must not be all zero")
    return masses


def attach_scheme(core: _core.Learner | _core.Combiner, rule: rules._Rule) -> None:
    """A user's mixing scheme is no part of the core's saved state."""
    if isinstance(rule, rules.MixPastPosteriors) and callable(scheme := rule.scheme):
        core.set_scheme(lambda round_: as_vector(scheme(round_), f"scheme({round_})").tolist())
