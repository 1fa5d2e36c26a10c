"""The distance from a sample's sketch to its distribution's falls as 1/√n."""

import matplotlib.pyplot as plt
import numpy as np
from _shared import TRIALS, save, thinned

import sketchlearn as sl
from sketchlearn import features

rng, gaussian = np.random.default_rng(0), ([1.0], np.zeros((1, 5)), np.eye(5))
made = features.Fourier(features.gaussian(5, 500, 1.5))
counts = np.array(thinned([10, 100, 1000, 10_000, 100_000]))
figure, ax = plt.subplots()
for _ in TRIALS:
    sketches = (sl.sketch(rng.normal(size=(count, 5)), features=made) for count in counts)
    ax.loglog(counts, [sl.metrics.sketch_mmd(sketch, gaussian) for sketch in sketches], "C0.")
ax.loglog(counts, counts**-0.5, "--", color="grey", label="1/√n")
ax.set(xlabel="rows, n", ylabel="distance to the Gaussian's own sketch", title="Sampling error")
ax.legend()
save(figure, __file__)
