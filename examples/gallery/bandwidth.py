"""One bandwidth must be right. The default has many, and nothing to choose."""

import matplotlib.pyplot as plt
import numpy as np
from _shared import TRIALS, clusters, cost_ratio, save, thinned

import sketchlearn as sl
from sketchlearn import features


def ratio(bandwidth, seed):
    rows = clusters(seed)
    if bandwidth is None:
        return cost_ratio(rows, sl.KMeans(10, size=512, random_state=seed).fit(rows))
    sketch = sl.sketch(rows, features=features.Fourier(features.gaussian(10, 512, bandwidth)))
    return cost_ratio(rows, sl.KMeans(10, decoder="clompr").fit_sketch(sketch))


figure, ax = plt.subplots()
bandwidths = thinned(np.geomspace(0.5, 200, 10))
medians = [np.median([ratio(b, seed) for seed in TRIALS]) for b in [*bandwidths, None]]
ax.loglog(bandwidths, medians[:-1], "o-", label="one bandwidth, CL-OMPR")
ax.axhline(medians[-1], color="C1", label="the default, at the same size")
ax.set(xlabel="bandwidth", ylabel="cost over Lloyd's", title="Sensitivity to the bandwidth")
ax.legend()
save(figure, __file__)
