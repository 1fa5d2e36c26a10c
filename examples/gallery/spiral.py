"""A spiral, and what the density decoder and a generative network make of its sketch."""

import matplotlib.pyplot as plt
import numpy as np
from _shared import SMALL, save

import sketchlearn as sl

rng = np.random.default_rng(0)
angles = 3 * np.pi * np.sqrt(rng.random(5000 if SMALL else 1_000_000))
rows = angles[:, None] * np.c_[np.cos(angles), np.sin(angles)] + rng.normal(
    0, 0.3, (len(angles), 2)
)
sketch = sl.sketch(rows, size=256 if SMALL else None)
network = sl.GenerativeNetwork(steps=30 if SMALL else 3000).fit_sketch(sketch)
panels = {
    f"{len(rows):,} rows, kept as {sketch.size:,} sums": rows[:5000],
    "the density decoded from them": sl.sample(sketch, 5000),
    "a network trained on them": network.sample(5000),
}
figure, axes = plt.subplots(1, 3, figsize=(9, 3), sharex=True, sharey=True)
for ax, (title, points), colour in zip(axes, panels.items(), ("0.3", "C0", "C1"), strict=True):
    ax.scatter(*points.T, s=1, color=colour, alpha=0.4)
    ax.set_title(title, fontsize="medium")
    ax.set_axis_off()
save(figure, __file__)
