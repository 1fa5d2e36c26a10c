"""How often the verdict and `compare` are right."""

import itertools

import numpy as np
from common import CLUSTERS, available, best_cost, cost, heading, row, run, spread
from sklearn.datasets import load_digits, make_blobs

import sketchlearn as sl


def _tables():
    rng = np.random.default_rng(0)
    for name, rows, _ in available(CLUSTERS):
        yield name, rng.permutation(rows)[:60_000]
    yield "digits", load_digits().data
    yield "gaussian", rng.normal(size=(20_000, 8))
    yield "lognormal", rng.lognormal(size=(20_000, 5))
    yield "blobs", make_blobs(20_000, 12, centers=30, random_state=0)[0]


def fits():
    """Every table at three K, four sizes and both scalings."""
    for name, rows in _tables():
        sketches = [sl.sketch(rows, size=size) for size in (48, 192, 768, None)]
        counts = {4, 30, CLUSTERS.get(name, 10)}
        for sketch, count, standardize in itertools.product(sketches, counts, (False, True)):
            model = sl.KMeans(count, standardize=standardize).fit_sketch(sketch)
            scale = spread(rows) if standardize else 1.0
            ratio = cost(rows, model.cluster_centers_, scale) / best_cost(rows, count, scale)
            yield ratio, model, (name, sketch.size, count, standardize)


def verdicts():
    ratios, poor = np.array([(ratio, m.verdict_ == "poor") for ratio, m, _ in fits()]).T
    heading("The k-means verdict", "True cost ratio", "Fits", "Called poor")
    for low, high in ((0, 1.03), (1.03, 1.15), (1.15, np.inf)):
        chosen = poor[(low <= ratios) & (ratios < high)]
        row(f"{low} to {high}", len(chosen), f"{chosen.mean():.1%}")


def alarms():
    rng, shape = np.random.default_rng(0), (20_000, 5)
    normal = lambda: rng.normal(size=shape)  # noqa: E731
    cases = {
        "Gaussian, twice": (normal, normal),
        "log-normal, twice": (lambda: rng.lognormal(size=shape),) * 2,
        "300 rows of counts, twice": (lambda: rng.poisson(1, (300, 2)),) * 2,
        "100 columns of noise, twice": (lambda: rng.normal(size=(3000, 100)),) * 2,
        "Gaussian, then uniform": (normal, lambda: rng.uniform(-(3**0.5), 3**0.5, shape)),
    }
    for name, rows, _ in available(["flights", "fashion50"]):
        cases[f"{name}, twice"] = (lambda rows=rows: rng.choice(rows, 20_000),) * 2
    heading("compare, over 20 pairs of samples", "Samples", "Called changed")
    for name, (first, second) in cases.items():
        sketches = (sl.sketch(first(), random_state=seed) for seed in range(20))
        row(name, sum(sl.compare(a, sl.sketch(second(), like=a)).changed for a in sketches))


if __name__ == "__main__":
    run(verdicts, alarms)
