"""Dense, Hadamard, optical and one-bit features, decoded by CL-OMPR."""

import matplotlib.pyplot as plt
import numpy as np
from _shared import TRIALS, clusters, cost_ratio, save, thinned

import sketchlearn as sl
from sketchlearn import features


def ratios(size, seed):
    rows = clusters(seed, rows=5000)
    dense = features.gaussian(10, size, features.estimate_bandwidth(rows), random_state=seed)
    maps = [
        features.Fourier(dense),
        features.Fourier(features.Hadamard.draw(10, dense.lengths, seed)),
        features.Fourier(features.Optical.draw(dense, rows.min(), rows.max())),
        features.Quantised(dense),
    ]
    model = sl.KMeans(10, decoder="clompr")
    return [cost_ratio(rows, model.fit_sketch(sl.sketch(rows, features=made))) for made in maps]


figure, ax = plt.subplots()
sizes = thinned([50, 100, 200, 400])
medians = [np.median([ratios(size, seed) for seed in TRIALS], axis=0) for size in sizes]
ax.loglog(sizes, medians, "o-", label=["dense", "Hadamard", "optical", "one bit"])
ax.set(xlabel="m", ylabel="cost over Lloyd's", title="Cheaper features")
ax.legend()
save(figure, __file__)
