"""What the benchmarks share: reference tables, peers' results, timing and printing."""

import compileall
import gzip
import os
import subprocess
import sys
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances_argmin_min
from threadpoolctl import threadpool_info

ROOT = Path(__file__).parent.parent
SCRATCH = ROOT / "build" / "benchmarks"
FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
CLUSTERS = {
    "flights": 10,
    "california": 10,
    "fashion10": 10,
    "fashion50": 10,
    "letter": 26,
    "astronaut": 16,
    "a3": 50,
    "unbalance": 8,
    "far": 5,
}
remembered = Memory(SCRATCH, verbose=0).cache  # for peers' quality only, never for their time


@cache
def table(name):
    """Rows and labels, from NAME.parquet in the folder $BENCH_DATA or else from a package."""
    path = Path(os.environ.get("BENCH_DATA", "."), f"{name}.parquet")
    if path.exists():
        frame = pd.read_parquet(path)
        labels = frame.pop("label").to_numpy() if "label" in frame else None
        return frame.to_numpy(float), labels
    if name == "flights":
        frame = pd.read_csv(ROOT / "examples/data/flights.csv.gz")
        return frame.select_dtypes("number").dropna().to_numpy(float), None
    if name == "astronaut":
        from skimage.data import astronaut

        return astronaut().reshape(-1, 3).astype(float), None
    if name.startswith("fashion") and FASHION.exists():
        rows, labels = _fashion("images-idx3", 16).reshape(-1, 784), _fashion("labels-idx1", 8)
        width = int(name.removeprefix("fashion"))
        return rows.astype(float) if width == 784 else PCA(width).fit_transform(rows), labels
    return None, None


def _fashion(kind, header):
    files = [FASHION / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k")]
    parts = [np.frombuffer(gzip.decompress(f.read_bytes()), np.uint8, offset=header) for f in files]
    return np.concatenate(parts)


def mixed_tables(names=("adult", "wages", "stops", "loans", "lending", "pizza")):
    """Whole tables as they come: each one's name, path and frame, from $BENCH_DATA/mixed."""
    for name in names:
        path = Path(os.environ.get("BENCH_DATA", "."), "mixed", f"{name}.parquet")
        if path.exists():
            yield name, path, pd.read_parquet(path)
        else:
            print(f"(skipped {name}: there is no mixed/{name}.parquet in $BENCH_DATA)")


def named_frame(name):
    """One of the tables of numbers, with its column names."""
    path = Path(os.environ.get("BENCH_DATA", "."), f"{name}.parquet")
    if path.exists():
        return pd.read_parquet(path)
    return pd.read_csv(ROOT / f"examples/data/{name}.csv.gz").select_dtypes("number").dropna()


def environment(name, *packages):
    """The Python of a peer's own environment, which is made on first use."""
    python = SCRATCH / name / "bin" / "python"
    if not (done := python.parent / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", SCRATCH / name], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
        done.touch()
    return python


def available(names):
    """The tables that can be had here. The others are named and skipped."""
    for name in names:
        rows, labels = table(name)
        if rows is None:
            print(f"(skipped {name}: there is no {name}.parquet in $BENCH_DATA)")
        else:
            yield name, rows, labels


def spread(rows):
    deviations = rows.std(axis=0)
    return np.where(deviations > 0, deviations, 1)


def cost(rows, centres, scale=1.0):
    """The mean squared distance to the nearest centre."""
    origin = np.median(rows, axis=0)
    _, distances = pairwise_distances_argmin_min(
        (rows - origin) / scale, (centres - origin) / scale
    )
    return float(np.mean(distances**2))


@remembered
def best_cost(rows, count, scale=1.0):
    """The cost of scikit-learn's KMeans with ten starts."""
    centres = KMeans(count, n_init=10, random_state=0).fit(rows / scale).cluster_centers_
    return cost(rows, centres * scale, scale)


def timed(function, repeats=1):
    """The shortest wall time, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    texts = [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells]
    print("| " + " | ".join(texts) + " |", flush=True)


def span(values, form=".3f"):
    return f"{min(values):{form}}–{max(values):{form}}"


def run(*sections, slow=()):
    """Run the sections named on the command line, or else all but the slow ones."""
    warnings.simplefilter("ignore")
    compileall.compile_dir(ROOT / "src", quiet=1)  # as pip has done for the peers
    SCRATCH.mkdir(parents=True, exist_ok=True)
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    print(f"OpenBLAS runs its {', '.join(sorted(kernels))} kernel.")
    for section in (*sections, *slow):
        if section.__name__ in sys.argv[1:] or (len(sys.argv) == 1 and section in sections):
            section()
