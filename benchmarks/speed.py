"""From a Parquet file to a model, as whole processes, start-up included."""

import json
import os
import subprocess
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import SCRATCH, available, cost, heading, row, run
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

ROWS, PART, RUNS = 10_000_000, 500_000, 5
FILE, SKETCH, MODEL = (SCRATCH / name for name in ("flights.parquet", "speed.sketch", "model.json"))
COMMAND = [sys.executable, "-m", "sketchlearn"]
READ = f"""
import json, numpy as np, pyarrow.parquet as pq
file = pq.ParquetFile("{FILE}", pre_buffer=False, buffer_size=1 << 20)
rng, count = np.random.default_rng(np.random.randint(99)), file.metadata.num_rows
def batches():
    for batch in file.iter_batches(1 << 17):
        yield np.asarray(batch.to_tensor())
def everything():
    rows, start = np.empty((count, 10)), 0
    for batch in batches():
        rows[start : (start := start + len(batch))] = batch
    return rows
def sample(size):
    return np.concatenate([b[rng.random(len(b)) < size / count] for b in batches()])
def coreset(size):  # Bachem, Lucic and Krause's lightweight coreset, about a pilot's mean
    pilot = next(batches())
    mean, spread, kept = pilot.mean(0), pilot.var(0).sum(), []
    for b in batches():
        odds = (1 + ((b - mean) ** 2).sum(1) / spread) / 2 * size / count
        chosen = rng.random(len(b)) < odds
        kept.append(np.c_[b[chosen], 1 / np.minimum(odds[chosen], 1)])
    kept = np.concatenate(kept)
    return kept[:, :-1], None, kept[:, -1]
def save(**fields):
    json.dump({{name: array.tolist() for name, array in fields.items()}}, open("{MODEL}", "w"))
"""
SKLEARN = "from sklearn.cluster import *; save(centers={}.cluster_centers_)"
PARENT = """
import os, resource, sys
assert os.spawnv(os.P_WAIT, sys.argv[1], sys.argv[1:]) == 0
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
FAISS = """
import faiss
model = faiss.Kmeans(10, 10, nredo=10, max_points_per_centroid=2000, seed=int(rng.integers(99)))
model.train(everything().astype("f"))
save(centers=model.centroids)
"""
MIXTURE = f"""
from sklearn.mixture import GaussianMixture
model = GaussianMixture(10).fit(np.asarray(next(file.iter_batches({PART})).to_tensor()))
save(weights=model.weights_, means=model.means_, covariances=model.covariances_)
"""
MINI_BATCH = """
from sklearn.cluster import MiniBatchKMeans
model = MiniBatchKMeans(10, n_init=3, compute_labels=False)
for batch in batches():  # much faster than `fit`, whose every step takes time in proportion to n
    model.partial_fit(batch)
save(centers=model.cluster_centers_)
"""
PYCLE = """
from pycle import sketching as s, compressive_learning as c
rows = sample(200_000)
mean, unit = rows.mean(0), rows.std(0).max()
rows = (rows - mean) / unit
drawn = s.drawFrequencies("AR", 10, 1000, s.estimate_Sigma(rows[:5000], 500))
features, box = s.SimpleFeatureMap("ComplexExponential", drawn), [rows.min(0), rows.max(0)]
solver = c.CLOMP_CKM(features, 10, np.array(box), s.computeSketch(rows, features))
solver.fit_once()
save(centers=solver.get_centroids() * unit + mean)
"""


def jittered_flights(seed, count):
    ((_, rows, _),) = available(["flights"])
    rng = np.random.default_rng(seed)
    return rng.choice(rows, count) + rng.normal(size=(count, 10)) * 0.01 * rows.std(axis=0)


def _prepare():
    if not FILE.exists():
        tables = (
            pa.table(list(jittered_flights(n, ROWS // 10).T), list("abcdefghij")) for n in range(10)
        )
        pq.write_table(pa.concat_tables(tables), FILE)
    _ours("kmeans", FILE, "-k", 2)
    return jittered_flights(0, 1_000_000)


def measure(*commands):
    """Wall seconds in all, and the peak memory in MB. A small parent keeps our own out of it."""
    start, peak = time.perf_counter(), 0
    for command in commands:
        done = subprocess.run(
            [sys.executable, "-S", "-c", PARENT, *map(str, command)],
            stdout=subprocess.PIPE,
            check=True,
        )
        peak = max(peak, int(done.stdout.split()[-1]) // 1000)
    return time.perf_counter() - start, peak


def _peer(code, seed=0):
    return measure(
        [
            sys.executable,
            "-W",
            "ignore",
            "-c",
            f"import numpy; numpy.random.seed({seed})\n{READ}\n{code}",
        ]
    )


def _ours(*fit):
    return measure([*COMMAND, "fit", *fit, "-o", MODEL, "--save-sketch", SKETCH])


def kmeans():
    rows = _prepare()
    small = os.path.getsize(SKETCH) // 80
    peers = {
        "KMeans": SKLEARN.format("KMeans(10, copy_x=False).fit(everything())"),
        "MiniBatchKMeans, streamed": MINI_BATCH,
        "faiss": FAISS,
        **{
            f"sample of {n:,}": SKLEARN.format(f"KMeans(10, n_init=10).fit(sample({n}))")
            for n in (20_000, small)
        },
        **{
            f"coreset of {n:,}": SKLEARN.format(f"KMeans(10, n_init=10).fit(*coreset({n}))")
            for n in (20_000, small)
        },
        "pycle, on 2% of the rows": PYCLE,
    }
    runs = {name: [] for name in ["sketchlearn", *peers]}
    for seed in range(RUNS):  # the tools take turns, so that a slow spell falls on them all
        for name, own in runs.items():
            if name not in peers:
                seconds, peak = _ours("kmeans", FILE, "-k", 10, "--seed", seed)
            elif seed == 0 or "pycle" not in name:
                seconds, peak = _peer(peers[name], seed)
            else:
                continue
            centres = np.array(json.loads(MODEL.read_text())["centers"])
            own.append((seconds, peak, cost(rows, centres)))
    results = {name: np.median(own, axis=0) for name, own in runs.items()}
    heading(
        f"K-means, ten million rows; medians of {RUNS}",
        "Tool",
        "Seconds",
        "Over ours",
        "Peak MB",
        "Cost over KMeans'",
    )
    for name, (seconds, peak, found) in results.items():
        row(
            name,
            f"{seconds:.1f}",
            f"{seconds / results['sketchlearn'][0]:.2f}",
            round(peak),
            found / results["KMeans"][2],
        )


def mixture():
    rows = _prepare()[:100_000]

    def likelihood():
        model = json.loads(MODEL.read_text())
        parts = zip(model["weights"], model["means"], model["covariances"], strict=True)
        return logsumexp(
            [np.log(w) + multivariate_normal(m, c).logpdf(rows) for w, m, c in parts], axis=0
        ).mean()

    heading(
        f"Ten full-covariance Gaussians, {PART:,} rows",
        "Tool",
        "Seconds",
        "Over ours",
        "Peak MB",
        "Log-likelihood",
    )
    part = pa.Table.from_batches([next(pq.ParquetFile(FILE).iter_batches(PART))])
    pq.write_table(part, path := SCRATCH / "part.parquet")
    _ours("gmm", path, "-k", 2)  # compiles
    ours, peak = _ours("gmm", path, "-k", 10)
    row("sketchlearn", f"{ours:.1f}", "1.0", peak, f"{likelihood():.2f}")
    seconds, peak = _peer(MIXTURE)
    row("GaussianMixture", f"{seconds:.1f}", f"{seconds / ours:.1f}", peak, f"{likelihood():.2f}")


def scale():
    _prepare()
    heading("Sketching a growing folder", "Rows", "Seconds", "Peak MB")
    for copies in (1, 3, 10):
        folder = SCRATCH / f"times{copies}"
        folder.mkdir(exist_ok=True)
        links = [folder / f"{number}.parquet" for number in range(copies)]
        for link in links:
            link.hardlink_to(FILE)
        seconds, peak = measure([*COMMAND, "sketch", folder, "-o", SKETCH])
        row(f"{copies * ROWS:,}", f"{seconds:.1f}", peak)
        for link in links:
            link.unlink()


if __name__ == "__main__":
    run(kmeans, mixture, scale)
