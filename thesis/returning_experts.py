"""Three of 200 experts take turns: what it costs to find one again."""

import numpy as np

from common import arguments, panels, print_table
from wakeful import Learner, rules

ROUNDS, TURN, EXPERTS = 3000, 100, 200
RULES = {
    "Fixed Share, tuned": rules.FixedShare(share=0.01),
    "MPP, uniform past": rules.MixPastPosteriors(0.01),
    "Circadian, tuned": rules.Circadian.tuned(ROUNDS, 29, 3),
    "Fixed Share, untuned": rules.FixedShare(),
    "Circadian, untuned": rules.Circadian(),
}

options, leaders = arguments(__doc__, data=False), np.arange(ROUNDS) // TURN % 3
losses = np.random.default_rng(0).uniform(0.5, 1.5, (ROUNDS, EXPERTS))
losses[np.arange(ROUNDS), leaders] = 0
figure, (total, recovery) = panels(2)
rows = []
for name, rule in RULES.items():
    trace = Learner(rule, EXPERTS).run(losses, keep_weights=True)
    total.plot(trace.losses.cumsum(), label=name)
    on_leader = trace.weights[np.arange(ROUNDS), leaders].reshape(-1, TURN)
    recovery.plot(on_leader[3:, :25].mean(axis=0))
    turns = trace.losses.reshape(-1, TURN).sum(axis=1)
    rows.append([name, f"{turns[:3].mean():.1f}", f"{turns[3:].mean():.1f}"])
total.set(xlabel="round", ylabel="total regret")
recovery.set(xlabel="rounds since a return", ylabel="the returning expert's weight")
total.legend(frameon=False)
figure.savefig(options.out / "returning-experts.png")
print_table(["Rule", "Regret in a first turn", "Regret in a return"], rows)
