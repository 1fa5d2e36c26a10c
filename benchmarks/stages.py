"""Where the time goes between a file and a model, with a floor for each stage. One thread."""

import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from common import SCRATCH, available, heading, mixed_tables, row, run, timed
from pyarrow import csv
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

import sketchlearn as sl
from sketchlearn.base.arrays import compilable
from sketchlearn.tables.table import Choice, Table

ROWS = 1_000_000


def _files():
    rng = np.random.default_rng(0)
    ((_, rows, _),) = available(["flights"])
    rows = rng.choice(rows, ROWS) + rng.normal(size=(ROWS, 10)) * 0.01 * rows.std(axis=0)
    table = pa.table(list(rows.round(4).T), list("abcdefghij"))
    pq.write_table(table, path := SCRATCH / "stages.parquet")
    yield "Parquet, 10 numbers", path, pq.read_table
    csv.write_csv(table, path := SCRATCH / "stages.csv")
    yield "CSV, 10 numbers", path, csv.read_csv
    for _, _, frame in mixed_tables(["loans"]):
        frame.sample(ROWS, replace=True, random_state=0).to_parquet(
            path := SCRATCH / "mixed.parquet", index=False
        )
        yield f"Parquet, {frame.shape[1]} mixed", path, pq.read_table


def _summing(plan, batches):
    """Seconds for the geometry, the other summaries, the bare kernel, and one NumPy pass."""
    seconds, makers = Counter(), plan.summarisers()
    kernel = plan.encoder.features.summer()
    for batch in batches:
        batch = replace(batch, numbers=compilable(batch.numbers.T).T)
        for maker in makers.values():
            start = time.perf_counter()
            made = maker.summarise(batch)
            stage = "features" if hasattr(made, "parts") else "others"
            seconds[stage] += time.perf_counter() - start
        latent = np.asfortranarray(np.nan_to_num(plan.encoder.latent(batch.numbers)).clip(-8, 8))
        seconds["kernel"] += timed(lambda x=latent: kernel(x, None))[0]
        seconds["pass"] += timed(lambda x=batch.numbers: np.histogram(np.nan_to_num(x), 256))[0]
    return seconds


def _stages(path, read):
    """Ours and the floor, for reading, the features, the other summaries and k-means."""
    whole, sketch = timed(lambda: sl.sketch(path, n_jobs=1), 2)
    table = Table(path, Choice(schema=sketch.plan.schema))
    reading = timed(lambda: sum(len(batch) for batch in table.batches()), 2)[0]
    seconds = _summing(sketch.plan, table.batches())
    sample = np.nan_to_num(next(iter(table.batches())).numbers)
    sample = np.random.default_rng(0).choice(sample, 20_000)
    pairs = [
        (reading, timed(lambda: read(path), 2)[0]),
        (seconds["features"], seconds["kernel"]),
        (seconds["others"], seconds["pass"]),
        (
            timed(lambda: sl.KMeans(10).fit_sketch(sketch), 2)[0],
            timed(lambda: KMeans(10, n_init=10).fit(sample))[0],
        ),
    ]
    rest = whole - reading - seconds["features"] - seconds["others"]
    return [*(f"{ours:.2f} ({floor:.2f})" for ours, floor in pairs), f"{rest:.2f}"]


def stages():
    pa.set_cpu_count(1)
    columns = ("Reading", "Features", "Other summaries", "K-means", "Calibration and the rest")
    heading("Seconds for a million rows, with the floor in brackets", "Table", *columns)
    for name, path, read in _files():
        row(name, *_stages(path, read))


def start_up():
    pq.write_table(pa.table({"a": np.arange(20.0) ** 2}), path := SCRATCH / "tiny.parquet")
    first_call = "import pyarrow.parquet, numba; numba.njit(lambda: 0).targetctx.refresh()"
    commands = {
        "`fit kmeans` on 20 rows": ["-m", "sketchlearn", "fit", "kmeans", path, "-k", "1"],
        "Starting Arrow and Numba": ["-c", first_call],
    }
    heading("Start-up", "", "Seconds")
    for name, words in commands.items():
        command = [sys.executable, *words]
        row(name, timed(lambda c=command: subprocess.run(c, check=True, capture_output=True), 3)[0])


def small_files():
    (folder := SCRATCH / "small").mkdir(exist_ok=True)
    paths, rng = [folder / f"{number}.csv" for number in range(1000)], np.random.default_rng(0)
    for path in paths:
        pd.DataFrame(rng.normal(size=(100, 10)).round(4)).add_prefix("c").to_csv(path, index=False)
    tools = (lambda: sl.sketch(folder), lambda: pd.concat(map(pd.read_csv, paths)))
    ours, peer = np.min([[timed(tool)[0] for tool in tools] for _ in range(5)], axis=0)
    heading("A thousand CSV files of 100 rows", "Sketching", "Reading with pandas", "Ratio")
    row(f"{ours:.2f}", f"{peer:.2f}", f"{ours / peer:.1f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        run(small_files, stages, start_up)
