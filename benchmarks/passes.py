"""A pass over ten million rows beside DuckDB's profile and a sampling script, as whole processes.

Each figure is the median of runs in which the tools take turns.
"""

import os
import sys
import time

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import SCRATCH, heading, mixed_tables, row, run, timed
from speed import COMMAND, ROWS, SKETCH, jittered_flights, measure

import sketchlearn as sl
from sketchlearn.tables.table import Table

RUNS = int(os.environ.get("BENCH_RUNS", 5))
SUMMARIZE = "import duckdb, sys; duckdb.sql(f\"SUMMARIZE FROM '{sys.argv[1]}'\").fetchall()"
SAMPLING = """
import sys, numpy as np, pyarrow.parquet as pq
from sklearn.cluster import KMeans
file = pq.ParquetFile(sys.argv[1], pre_buffer=False, buffer_size=1 << 20)
rng = np.random.default_rng(0)
batches = (np.asarray(batch.to_tensor()) for batch in file.iter_batches(1 << 17))
share = 20_000 / file.metadata.num_rows
KMeans(10, n_init=10).fit(np.concatenate([b[rng.random(len(b)) < share] for b in batches]))
"""


def resampled(name, suffix="parquet", rows=ROWS):
    """The path of a whole table's rows, drawn with replacement. None if it cannot be had."""
    path = SCRATCH / f"long-{name}.{suffix}"
    if not path.exists() and suffix != "parquet" and (source := resampled(name)):
        duckdb.sql(f"SET enable_progress_bar = false; COPY (FROM '{source}') TO '{path}'")
    for _, source, _ in () if path.exists() or suffix != "parquet" else mixed_tables([name]):
        table, rng = pq.read_table(source), np.random.default_rng(0)
        with pq.ParquetWriter(path, table.schema) as writer:
            for _ in range(10):
                writer.write_table(table.take(rng.integers(len(table), size=rows // 10)))
    return path if path.exists() else None


def _floats():
    if not (path := SCRATCH / "long-floats.parquet").exists():
        blocks = (jittered_flights(seed, ROWS // 10).astype(np.float32) for seed in range(10))
        pq.write_table(
            pa.concat_tables(pa.table(list(b.T), list("abcdefghij")) for b in blocks), path
        )
    return path


def _in_turns(work, ours, peer):
    measure(ours)  # compiles, and brings the file into memory
    runs = np.median([[measure(command) for command in (ours, peer)] for _ in range(RUNS)], axis=0)
    (seconds, peak), (theirs, their_peak) = runs
    row(
        work,
        f"{seconds:.2f}",
        f"{theirs:.2f}",
        f"{seconds / theirs:.2f}",
        int(peak),
        int(their_peak),
    )


def _heading(title):
    heading(title, "Work", "Ours", "Peer", "Ratio", "Our peak MB", "Peer's")


def sampling():
    _heading("`fit kmeans` beside a script that clusters a sample of 20,000 rows")
    ours = [*COMMAND, "fit", "kmeans", _floats(), "-k", 10]
    _in_turns("Ten float32 columns", ours, [sys.executable, "-c", SAMPLING, _floats()])


def _profiles(*cases):
    _heading("`sketch` beside DuckDB's SUMMARIZE")
    for name, suffix, rows in cases:
        if path := resampled(name, suffix, rows):
            ours = [*COMMAND, "sketch", path, "-o", SKETCH]
            _in_turns(f"{name}, {suffix}", ours, [sys.executable, "-c", SUMMARIZE, path])


def parquet():
    _profiles(*((name, "parquet", ROWS) for name in ("adult", "departures", "loans")))


def text():
    _profiles(("adult", "csv", ROWS), ("departures", "csv", ROWS), ("adult", "jsonl", ROWS))


def threads():
    """The serial share is the time that the calling thread computes, over that of one thread."""
    heading("Within one process", "File", "One thread", "Two", "Ratio", "Serial share", "Reading")
    for path in filter(None, (resampled("adult"), resampled("adult", "csv"))):
        sl.sketch(path, progress=False)
        runs = []
        for _ in range(RUNS):
            one = timed(lambda p=path: sl.sketch(p, n_jobs=1, progress=False))[0]
            start = time.thread_time()
            two = timed(lambda p=path: sl.sketch(p, n_jobs=2, progress=False))[0]
            runs.append((one, two, time.thread_time() - start))
        one, two, serial = np.median(runs, axis=0)
        reading = timed(lambda p=path: sum(map(len, Table(p).batches())))[0]
        figures = (f"{figure:.2f}" for figure in (one, two, one / two))
        row(path.suffix[1:], *figures, f"{serial / one:.0%}", f"{reading:.2f}")


if __name__ == "__main__":
    run(sampling, parquet, text, threads)
