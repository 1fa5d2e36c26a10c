"""What privacy costs in k-means on the flights table."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from _shared import SMALL, cost_ratio, save, thinned

import sketchlearn as sl

table = pd.read_csv(
    Path(__file__).parent.parent / "data/flights.csv.gz", nrows=3000 if SMALL else None
)
rows = table.select_dtypes("number").dropna().to_numpy()
rows = (rows - rows.min(axis=0)) / np.maximum(
    np.ptp(rows, axis=0), 1
)  # take these as public bounds
bounds, epsilons = dict.fromkeys(range(10), (0, 1)), thinned([0.01, 0.03, 0.1, 0.3, 1, 3])
figure, ax = plt.subplots()
for delta in (1e-6, 0):
    sketches = (
        sl.sketch(rows, bounds=bounds, epsilon=epsilon, delta=delta) for epsilon in epsilons
    )
    ratios = [cost_ratio(rows, sl.KMeans(10).fit_sketch(sketch)) for sketch in sketches]
    ax.semilogx(epsilons, ratios, "o-", label=f"δ = {delta:g}")
ax.set(xlabel="ε", ylabel="cost over the non-private one", title=f"K = 10, {len(rows):,} rows")
ax.legend()
save(figure, __file__)
