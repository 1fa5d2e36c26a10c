"""Synthetic rows, beside SDV's. SDV has its own environment, since it pins older libraries."""

import subprocess
import time

import numpy as np
import pandas as pd
from common import SCRATCH, environment, heading, mixed_tables, named_frame, row, run
from fidelity import TARGETS, Judge, halves

import sketchlearn as sl
from sketchlearn.synthesis.synthesiser import Synthesiser
from sketchlearn.tables.writer import record_batch

ROWS = 100_000
COLUMNS = ("1-way", "2-way", "3-way", "Utility", "On real rows", "Detection", "CPU s")
PEER = """
import sys, time, pandas as pd, sdv.metadata, sdv.single_table
frame, start = pd.read_parquet(sys.argv[1]), time.process_time()
frame = frame.astype({name: object for name in frame.select_dtypes(exclude="number")})
metadata = sdv.metadata.Metadata.detect_from_dataframes({"t": frame})
for name in frame:
    kind = "categorical" if frame[name].dtype == object else "numerical"
    metadata.update_column(name, "t", sdtype=kind)
model = getattr(sdv.single_table, sys.argv[2])(metadata)
model.fit({"t": frame})
model.sample(num_rows=int(sys.argv[3]))["t"].to_parquet(sys.argv[1])
print(time.process_time() - start)
"""


def _figures(judge, made, seconds):
    errors = [judge.table_error(made, way) for way in (1, 2, 3)]
    scores = judge.utility(made), judge.utility(judge.seen), judge.detection(made)
    return *errors, *scores, f"{seconds:.1f}"


def _tables():
    yield from ((name, frame) for name, _, frame in mixed_tables(list(TARGETS)[:-1]))
    yield "flights", named_frame("flights")


def ours():
    heading(f"{ROWS:,} synthetic rows", "Table", *COLUMNS, "Closeness")
    for name, frame in _tables():
        judge = Judge(*halves(frame), TARGETS[name])
        sketch, start = sl.sketch(judge.seen), time.process_time()
        made = sl.sample(sketch, ROWS, as_frame=True)
        figures = _figures(judge, made, time.process_time() - start)
        small = Judge(judge.seen[:1000], judge.unseen[:1000], judge.target)
        row(name, *figures, small.closeness(sl.sample(sl.sketch(small.seen), 1500, as_frame=True)))


def speed():
    heading("CPU seconds", "Table", "To decode", "A million rows")
    for name, path, _ in mixed_tables(["adult"]):
        sketch, rng = sl.sketch(path), np.random.default_rng(0)
        start = time.process_time()
        source = Synthesiser.of(sketch, rng)
        decoded = time.process_time()
        for batch in source.batches(1_000_000, rng):
            record_batch(source.output_schema, batch)
        row(name, f"{decoded - start:.1f}", f"{time.process_time() - decoded:.1f}")


def _sdv(model):
    python, path = environment("sdv", "torch==2.13.0", "sdv>=2", "pyarrow"), SCRATCH / "sdv.parquet"
    heading(f"SDV's {model}", "Table", *COLUMNS)
    for name, _, frame in mixed_tables(["adult"]):
        judge = Judge(*halves(frame), TARGETS[name])
        judge.seen.to_parquet(path)
        command = [python, "-W", "ignore", "-c", PEER, path, model, str(ROWS)]
        seconds = float(subprocess.check_output(command).split()[-1])
        row(name, *_figures(judge, pd.read_parquet(path), seconds))


def copula():
    _sdv("GaussianCopulaSynthesizer")


def tvae():
    _sdv("TVAESynthesizer")


if __name__ == "__main__":
    run(ours, speed, copula, slow=[tvae])
