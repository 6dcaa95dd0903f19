"""The options that settle what a file leaves ambiguous."""

import codecs
from dataclasses import dataclass

from wakeful import _checks
from wakeful._wording import option


@dataclass(frozen=True)
class Dialect:
    encoding: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    sheet: str | None = None
    skip_footer: int | None = None
    number_repeats: bool = False

    def __post_init__(self) -> None:
        _checks.flag("number_repeats", self.number_repeats)
        if self.decimal is not None:
            _checks.choice("decimal", self.decimal, [".", ","])
        if self.skip_footer is not None:
            _checks.count("skip_footer", self.skip_footer, 0)
        try:
            codecs.lookup(self.encoding or "utf-8")
        except (LookupError, TypeError):
            raise ValueError(f"{option('encoding', self.encoding)} is no known encoding") from None
