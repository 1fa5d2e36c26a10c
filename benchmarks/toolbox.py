"""The classical decoders, features, compressive PCA and the network."""

import time

import numpy as np
from common import best_cost, cost, heading, row, run, timed
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

import sketchlearn as sl
from sketchlearn import features
from sketchlearn.features import Fourier, Quadratic, Quantised


def separated(seed, count=20_000):
    """Ten unit Gaussians in ten dimensions, whose centres are about 13 apart."""
    rng = np.random.default_rng(seed)
    return rng.normal(0, 3, (10, 10))[rng.integers(10, size=count)] + rng.normal(size=(count, 10))


def _gaussian(rows, size, seed, **options):
    return features.gaussian(
        10, size, features.estimate_bandwidth(rows), random_state=seed, **options
    )


def _fit(rows, sketch, decoder="clompr"):
    seconds, model = timed(lambda: sl.KMeans(10, decoder=decoder).fit_sketch(sketch))
    return cost(rows, model.cluster_centers_) / best_cost(rows, 10), seconds


def _pycle(rows, sketch):
    from pycle.compressive_learning import CLOMP_CKM
    from pycle.sketching import SimpleFeatureMap

    mapped = SimpleFeatureMap("ComplexExponential", sketch.encoder.features.projection.matrix.T)
    box, values = (
        np.array([rows.min(axis=0), rows.max(axis=0)]),
        sketch.values.conj() * sketch.size**0.5,
    )
    solver = CLOMP_CKM(mapped, 10, box, values)
    seconds = timed(solver.fit_once)[0]
    return cost(rows, solver.get_centroids()) / best_cost(rows, 10), seconds


def decoders():
    heading("K = d = 10, m = 500, over 9 tables", "Decoder", "Median cost", "Worst", "Seconds")
    tables = [separated(seed) for seed in range(9)]
    pairs = [
        (x, sl.sketch(x, features=Fourier(_gaussian(x, 500, n)))) for n, x in enumerate(tables)
    ]
    for name in ("density", "clompr", "clomp", "descent", "pycle's CL-OMPR"):
        found = np.array(
            [_pycle(*pair) if "pycle" in name else _fit(*pair, name) for pair in pairs]
        )
        row(name, np.median(found[:, 0]), found[:, 0].max(), np.median(found[:, 1]))


def feature_maps():
    kinds = {
        "Hadamard, m = 500": lambda x, n: Fourier(_gaussian(x, 500, n, structured=True)),
        "one bit, m = 1000": lambda x, n: Quantised(_gaussian(x, 1000, n)),
        "optical, m = 500": lambda x, n: Fourier(
            features.Optical.draw(_gaussian(x, 500, n), x.min(), x.max())
        ),
        "adapted radius, m = 500": lambda x, n: Fourier(
            features.adapted_radius(
                10, 500, features.estimate_bandwidth(x) * 1.5 / 10**0.5, random_state=n
            )
        ),
    }
    heading("CL-OMPR on other features, over 9 tables", "Features", "Median cost", "Worst")
    for name, make in kinds.items():
        tables = enumerate(separated(seed, 10_000) for seed in range(9))
        ratios = [
            _fit(rows, sl.sketch(rows, features=make(rows, seed)))[0] for seed, rows in tables
        ]
        row(name, np.median(ratios), max(ratios))


def compressive_pca():
    heading(
        "Share of exact PCA's variance, rank 5",
        "d",
        "Sketch",
        "Numbers kept",
        "Share",
        "Seconds to fit",
    )
    for width in (500, 2500):
        rng = np.random.default_rng(width)
        rows = rng.normal(size=(3000, 5)) * [5, 4, 3, 2, 1] @ rng.normal(size=(5, width))
        rows += 3 + rng.normal(size=rows.shape)
        exact = PCA(5).fit_transform(rows).var(axis=0).sum()
        quadratic = sl.sketch(rows, features=Quadratic(features.gaussian(width, 30 * width, 1.0)))
        for name, sketch in [("quadratic", quadratic), ("default", sl.sketch(rows))]:
            seconds, model = timed(lambda sketch=sketch: sl.PCA(5).fit_sketch(sketch))
            kept = sketch.size + sketch.moments.scatter.size
            row(
                width, name, kept, f"{model.transform(rows).var(axis=0).sum() / exact:.2%}", seconds
            )


def shapes(name, count, rng):
    """Points on a spiral or on a ring of eight Gaussians."""
    if name == "spiral":
        angles = 3 * np.pi * np.sqrt(rng.random(count))
        radii = angles / np.pi
    else:
        angles, radii = np.pi / 4 * rng.integers(8, size=count), 3
    return np.c_[radii * np.cos(angles), radii * np.sin(angles)] + rng.normal(0, 0.1, (count, 2))


def network():
    columns = ("Shape", "Network", "Gaussian", "Ratio", "Fresh data", "Emptiest eighth", "Seconds")
    heading("Wasserstein-1 distance to 3,000 fresh rows", *columns)
    for name in ("spiral", "ring"):
        rng = np.random.default_rng(0)
        rows, fresh = shapes(name, 50_000, rng), shapes(name, 3000, rng)
        start = time.perf_counter()
        made = sl.GenerativeNetwork().fit_sketch(sl.sketch(rows)).sample(3000)
        seconds = time.perf_counter() - start
        single = rng.multivariate_normal(rows.mean(axis=0), np.cov(rows.T), 3000)
        ours, theirs, floor = (
            sl.metrics.wasserstein(x, fresh, 1) for x in (made, single, rows[:3000])
        )
        regions = sl.KMeans(8).fit(rows)
        shares = np.bincount(regions.predict(made), minlength=8) / 3000 / regions.weights_
        row(name, ours, theirs, ours / theirs, floor, f"{shares.min():.0%} of its share", seconds)


if __name__ == "__main__":
    with threadpool_limits(1):
        run(decoders, feature_maps, compressive_pca, network)
