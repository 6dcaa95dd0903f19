"""Figures 2.1 and 2.2: validity and confidence on the USPS digits 4 and 9."""

import numpy as np

from common import arguments, panels, print_table
from wakeful import ConformalClassifier, metrics

METRICS = {
    "Euclidean": "euclidean",
    "hop counts (the thesis)": metrics.Geodesic(weighted=False),
    "edge lengths": metrics.Geodesic(),
}

options, random = arguments(__doc__), np.random.default_rng(0)
usps = np.load(options.data / "usps.npz")
chosen = np.isin(usps["y"], [4, 9])
X, y = usps["X"][chosen] / usps["scale"], usps["y"][chosen] == 9
figure, (validity, confidence) = panels(2)

order = random.permutation(len(y))
record = ConformalClassifier(metric=METRICS["hop counts (the thesis)"]).run(X[order], y[order])
record.plot(epsilon=0.01, ax=validity).set_yscale("symlog")

rows, shuffles = [], [random.permutation(len(y))[:100] for _ in range(30)]
for name, metric in METRICS.items():
    pool = None if metric == "euclidean" else X
    p = np.array(
        [
            ConformalClassifier(metric=metric).run(X[s], y[s], [False, True], pool).p_values
            for s in shuffles
        ]
    )
    ends = range(15, 101)
    confidence.plot(ends, [np.median(1 - p[:, n - 10 : n].min(axis=2)) for n in ends], label=name)
    median = np.median(1 - p[:, 10:50].min(axis=2), axis=1).mean()
    wrong = (p.argmax(axis=2) != y[shuffles])[:, 10:50].mean()
    rows.append(
        [name, f"{median:.3f}", f"{wrong:.1%}", f"{(p[:, 20:] > 0.05).all(axis=2).mean():.1%}"]
    )
confidence.set_title("Median confidence in the last 10, over 30 shuffles", loc="left")
confidence.set_xlabel("examples")
confidence.legend(frameon=False)
figure.savefig(options.out / "usps.png")
print_table(
    ["Distance", "Median confidence, 11-50", "Forced errors, 11-50", "Both labels at 5%, 21-100"],
    rows,
)
