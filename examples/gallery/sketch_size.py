"""K-means cost against the size of the sketch, by decoder, for d = K = 10."""

import matplotlib.pyplot as plt
import numpy as np
from _shared import TRIALS, clusters, cost_ratio, save, thinned

import sketchlearn as sl
from sketchlearn import features


def ratio(decoder, size, seed):
    rows = clusters(seed)
    frequencies = features.gaussian(10, size, features.estimate_bandwidth(rows), random_state=seed)
    sketch = sl.sketch(rows, features=features.Fourier(frequencies))
    return cost_ratio(rows, sl.KMeans(10, decoder=decoder).fit_sketch(sketch))


figure, ax = plt.subplots()
loads = thinned([0.3, 0.6, 1, 1.5, 2, 3, 5])
for decoder in ("density", "clompr", "clomp", "descent"):
    medians = [
        np.median([ratio(decoder, int(100 * load), seed) for seed in TRIALS]) for load in loads
    ]
    ax.loglog(loads, medians, "o-", label=decoder)
ax.set(
    xlabel="m / (K·d)",
    ylabel="cost over Lloyd's",
    title="A few numbers for each unknown are enough",
)
ax.legend()
save(figure, __file__)
