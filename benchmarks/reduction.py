"""Random projections against scikit-learn's."""

from functools import partial

import numpy as np
from common import heading, row, run, timed
from sklearn.random_projection import GaussianRandomProjection, SparseRandomProjection

import sketchlearn as sl
from sketchlearn.reduction import distortions


def projections():
    rng = np.random.default_rng(0)
    rows, spiky = rng.normal(size=(2000, 16384)), rng.normal(size=(200, 16384))
    spiky *= rng.random(spiky.shape) < 3e-4
    columns = ("Map", "Seconds, float64", "Seconds, float32", "Worst distortion", "On sparse rows")
    heading("Transforming 2,000 rows from 16,384 to 1,024 columns", *columns)
    maps = {
        f"ours, {m}": sl.RandomProjection(1024, method=m)
        for m in ("hadamard", "sparse", "gaussian")
    }
    maps |= {
        peer.__name__: peer(1024, random_state=0)
        for peer in (GaussianRandomProjection, SparseRandomProjection)
    }
    for name, model in maps.items():
        seconds = [
            timed(partial(model.fit(x).transform, x), 4)[0] for x in (rows, rows.astype("f"))
        ]
        row(
            name, *seconds, *(distortions(x, model.transform(x)).max() for x in (rows[:200], spiky))
        )


if __name__ == "__main__":
    run(projections)
