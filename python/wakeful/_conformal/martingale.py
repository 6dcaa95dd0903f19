"""Evidence against exchangeability, by betting on p-values."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from wakeful import _checks, _core
from wakeful._inputs import values
from wakeful._inputs.arrays import Floats, as_vector, first
from wakeful._saving.model import Description, Model
from wakeful._summary import Summarised, Summary, SummaryParts, counted, figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# By Ville's inequality, exchangeable examples ever take a martingale this high once in 100 runs.
ALARM = 100
_TRAIL = 512


def tie_breakers(count: int) -> Floats:
    """Uniform numbers for smoothing p-values. They are always the same, so that a verdict is too,
    and their seed is not one that a user's data is likely to come from."""
    return np.random.RandomState(0x7A3E_91C5).random_sample(count)


def _amount(log_value: float) -> str:
    if abs(log_value) < 20:
        return figure(math.exp(log_value))
    return f"10^{log_value / math.log(10):,.0f}"


@dataclass(frozen=True, repr=False, eq=False)
class MartingaleRecord(Summarised):
    """The natural logarithm of the martingale after each p-value."""

    log_values: Floats

    def summary(self) -> Summary:
        """How high the martingale rose, and when it first reached 100."""
        draft = verdict(self)
        draft.facts["examples"] = count = len(self.log_values)
        if not draft.sentences:
            draft.sentences.append(
                f"Over {counted(count, 'p-value')} there is no strong evidence against "
                f"exchangeability: the martingale was at most "
                f"{_amount(draft.facts['log_martingale_peak'])}, and the alarm is {ALARM}."
            )
        return draft.finished()

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the martingale."""
        from wakeful._plots import conformal

        steps = np.arange(1, len(self.log_values) + 1)
        return conformal.martingale(steps, self.log_values, ALARM, ax)


def alarm_of(record: MartingaleRecord) -> int | None:
    """After how many p-values the martingale first reached the alarm."""
    index = first(record.log_values >= math.log(ALARM))
    return None if index is None else index + 1


def verdict(record: MartingaleRecord, noun: str = "example") -> SummaryParts:
    """The martingale's figures for a summary, with a sentence if they are alarming."""
    peak = float(record.log_values.max(initial=0))
    draft = SummaryParts(facts={"log_martingale_peak": peak})
    if (alarm := alarm_of(record)) is not None:
        draft.facts["alarm_after"] = alarm
        draft.sentences.append(
            f"The examples do not look exchangeable, so an error rate may not hold: a martingale "
            f"that bets against that reached {ALARM} after {counted(alarm, noun)}, and rose to "
            f"{_amount(peak)}. Their order may not be random, or their source may have changed."
        )
    return draft


class SimpleJumper(Model):
    """A martingale that grows when p-values are not independent and uniform.

    The smoothed p-values of an online conformal predictor are so if the examples are exchangeable.
    The martingale then ever reaches c with probability at most 1 / c, however long it is watched.
    It is kept in logarithms, and never overflows.

    Parameters
    ----------
    jump : the share of the capital that is spread anew over the bets at each step.
    bets : bet e multiplies its capital by 1 + e (p - 1/2). Each is strictly between -2 and 2.

    >>> SimpleJumper().run([0.01] * 20).log_values[-1].round(2).item()
    6.28
    """

    _kind = "SimpleJumper"

    def __init__(self, jump: float = 0.01, bets: Sequence[float] = (-1, -0.5, 0, 0.5, 1)) -> None:
        self._jump = _checks.probability("jump", jump)
        self._bets = [
            _checks.number("a bet", bet, lambda e: -2 < e < 2, "strictly between -2 and 2")
            for bet in as_vector(bets, "bets").tolist()
        ]
        if not self._bets:
            raise ValueError("at least one bet is needed")
        self._log_capital = np.full(len(self._bets), -math.log(len(self._bets)))
        self._steps, self._log_value = 0, 0.0
        # The values at evenly spaced steps, so that a picture needs no history.
        self._trail = np.zeros(_TRAIL)

    @property
    def log_value(self) -> float:
        """The natural logarithm of the martingale now."""
        return self._log_value

    def learn_one(self, p_value: float) -> float:
        """Bet on one p-value, and give the new `log_value`."""
        return float(self.run([_checks.probability("p_value", p_value)]).log_values[0])

    def run(self, p_values: Any) -> MartingaleRecord:
        """Bet on each p-value in turn, going on from the present state."""
        p = values.within(p_values, "p_values", None, 0, 1, "from 0 to 1")
        with self._lock:
            log_values, capital = _core.simple_jumper(self._jump, self._bets, self._log_capital, p)
            before, steps = self._steps, self._steps + len(p)
            stride, old_stride = _stride(steps), _stride(before)
            old = self._trail[stride // old_stride - 1 :: stride // old_stride][: before // stride]
            new = log_values[(-before - 1) % stride :: stride]
            self._trail = np.concatenate([old, new, np.zeros(_TRAIL - len(old) - len(new))])
            self._log_capital, self._steps = capital, steps
            if len(p):
                self._log_value = float(log_values[-1])
        return MartingaleRecord(log_values)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the martingale since its start, at up to 512 evenly spaced steps."""
        from wakeful._plots import conformal

        with self._lock:
            stride = _stride(self._steps)
            steps = np.r_[np.arange(stride, self._steps, stride), self._steps]
            log_values = np.r_[self._trail[: len(steps) - 1], self._log_value]
        return conformal.martingale(steps, log_values, ALARM, ax)

    def _describe(self) -> tuple[Description, bytes]:
        numbers = np.r_[self._log_value, self._log_capital, self._trail].astype("<f8")
        state = struct.pack("<Q", self._steps) + numbers.tobytes()
        return {"jump": self._jump, "bets": self._bets}, state

    def _restore(self, description: Description, state: bytes) -> None:
        SimpleJumper.__init__(self, description["jump"], description["bets"])
        length = 1 + len(self._bets) + _TRAIL
        numbers = values.finite(np.frombuffer(state[8:], "<f8").copy(), "its state", length)
        self._steps = _checks.count("its steps", int.from_bytes(state[:8], "little"), 0)
        self._log_value = float(numbers[0])
        self._log_capital, self._trail = numbers[1:-_TRAIL], numbers[-_TRAIL:]


def _stride(steps: int) -> int:
    """The least power of 2 at whose multiples the steps fit in the trail."""
    return 1 << (steps // _TRAIL).bit_length()
