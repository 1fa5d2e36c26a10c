"""Mixtures from a sketch against EM on the rows, in ten dimensions."""

import matplotlib.pyplot as plt
import numpy as np
from _shared import clusters, save, thinned
from sklearn.mixture import GaussianMixture

import sketchlearn as sl

figure, axes = plt.subplots(1, 2, figsize=(9, 4))
sizes = thinned([64, 128, 256, 512, 1024])
for ax, count in zip(axes, (5, 20), strict=True):
    rows, fresh = np.split(clusters(count, count, 40_000), 2)
    models = [sl.GaussianMixture(count, covariance_type="diag", size=size) for size in sizes]
    ax.semilogx(sizes, [model.fit(rows).score(fresh) for model in models], "o-", label="sketch")
    em = GaussianMixture(count, covariance_type="diag", n_init=5, random_state=0).fit(rows)
    ax.axhline(em.score(fresh), color="grey", linestyle="--", label="EM")
    ax.set(xlabel="m", ylabel="log-likelihood of fresh rows", title=f"K = {count}")
    ax.legend()
save(figure, __file__)
