"""Fixed Share's worst-case regret under each schedule: Theorem 17, and appendix B's data."""

import numpy as np

from common import arguments, panels
from wakeful import Learner, bounds, rules, schedules

EXPERTS, LAST = 10, 10_000
SCHEDULES = {
    "0.001": 0.001,
    "1 / t": schedules.InverseTime(),
    "1 / (t ln t)": schedules.InverseTimeLog(),
    "1 / t²": schedules.Power(1),
}

options = arguments(__doc__, data=False)
figure, axes = panels(2)
for ax, first in zip(axes, [1, 100], strict=True):
    # One expert alone is good on the interval, and alone is bad in the round before it.
    losses = np.zeros((LAST, EXPERTS))
    losses[first - 1 :, 1:] = np.inf
    losses[: first - 1][-1:, 0] = np.inf
    ends = np.geomspace(first, LAST, 12).round().astype(int)
    for name, alpha in SCHEDULES.items():
        rule = rules.FixedShare(alpha)
        suffered = Learner(rule, EXPERTS).run(losses).losses[first - 1 :].cumsum()
        (line,) = ax.semilogx(np.arange(first, LAST + 1), suffered, label=f"alpha = {name}")
        ax.plot(
            ends,
            [bounds.interval(rule, EXPERTS, first, end) for end in ends],
            "o",
            color=line.get_color(),
            markersize=3,
        )
    ax.set_title(f"Regret from round {first} (lines), and its bound (dots)", loc="left")
    ax.set_xlabel("the interval's last round")
axes[0].legend(frameon=False)
figure.savefig(options.out / "adaptive-regret.png")
