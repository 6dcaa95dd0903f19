"""Giving the core a user's mixing scheme."""

from wakeful import _core, rules
from wakeful._inputs.arrays import as_vector
from wakeful._settings import Rule


def attach_scheme(core: _core.Learner | _core.Combiner, rule: Rule) -> None:
    """A user's mixing scheme is no part of the core's saved state."""
    if isinstance(rule, rules.MixPastPosteriors) and callable(scheme := rule.scheme):
        core.set_scheme(lambda round_: as_vector(scheme(round_), f"scheme({round_})").tolist())
