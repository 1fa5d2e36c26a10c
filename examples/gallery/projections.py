"""PCA keeps most of the variance. Random projections keep every distance."""

import matplotlib.pyplot as plt
import numpy as np
from _shared import SMALL, save

import sketchlearn as sl

rng, width = np.random.default_rng(0), 200 if SMALL else 2000
known, rows = rng.normal(size=(2, 40 if SMALL else 500, width)) * np.arange(1, width + 1) ** -0.3
counts = [8, 16] if SMALL else [16, 32, 64, 128, 256, 400]
figure, ax = plt.subplots()
for method in ("pca", "gaussian", "sparse", "hadamard"):
    codes = (
        sl.RandomProjection(count, method=method).fit(known).transform(rows) for count in counts
    )
    ax.loglog(
        counts, [sl.reduction.distortions(rows, code).max() for code in codes], "o-", label=method
    )
levels = np.linspace(0.3, 0.99, 20)
bound = [sl.guarantees.jl_dimension(len(rows), level) for level in levels]
ax.plot(bound, levels, "--", color="grey", label="Johnson–Lindenstrauss bound")
ax.set(xlabel="dimensions kept", ylabel="worst distortion among fresh rows")
ax.legend()
save(figure, __file__)
