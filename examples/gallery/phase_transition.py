"""Where basis pursuit recovers exactly, beside the Donoho–Tanner curve."""

import matplotlib.pyplot as plt
import numpy as np
from _shared import TRIALS, save, thinned

import sketchlearn as sl
from sketchlearn import sensing

rng, width = np.random.default_rng(0), 100


def recovers(count, sparsity):
    A, x = (
        rng.normal(size=(count, width)),
        np.r_[rng.normal(size=sparsity), np.zeros(width - sparsity)],
    )
    return np.allclose(sensing.basis_pursuit(A, A @ x, max_iter=1000).x, x, atol=1e-3)


grid = thinned(range(4, width, 7))
rates = [[np.mean([recovers(m, s) for _ in TRIALS]) if s < m else 0 for s in grid] for m in grid]
figure, ax = plt.subplots()
figure.colorbar(ax.pcolormesh(grid, grid, rates, cmap="Blues"), label="share recovered")
ax.plot(grid, [sl.guarantees.sparse_threshold(width, s) for s in grid], "C1", label="predicted")
ax.set(xlabel="nonzeros", ylabel="measurements", title=f"Sparse recovery, d = {width}")
ax.legend(loc="lower right")
save(figure, __file__)
