"""A sound is sparse in the MDCT: nearly all of its coefficients are tiny."""

import matplotlib.pyplot as plt
import numpy as np
from _shared import SMALL, save

from sketchlearn import sensing

time, overtones = np.arange(2000 if SMALL else 22_050) / 44_100, np.arange(1, 9)[:, None]
strings = [220 * 2 ** (step / 12) * overtones for step in (0, 4, 7, 12, 7, 4)]  # a plucked arpeggio
notes = [
    np.sin(2 * np.pi * hz * time) * np.exp(-4 * overtones * time) / overtones for hz in strings
]
sound = np.concatenate([note.sum(axis=0) for note in notes])
sound += np.random.default_rng(0).normal(0, 1e-3, len(sound))
coefficients, edges = sensing.basis("mdct", len(sound)).H @ sound, np.geomspace(1e-6, 100, 80)
figure, ax = plt.subplots()
for name, values in (("samples", sound), ("MDCT coefficients", coefficients)):
    ax.hist(np.abs(values), edges, alpha=0.6, label=name)
ax.set(
    xscale="log",
    yscale="log",
    xlabel="magnitude",
    ylabel="count",
    title="The same energy, two ways",
)
ax.legend()
save(figure, __file__)
