"""Synthetic rows, beside TabularARGN's and SDV's. Each peer has its own environment."""

import os
import subprocess
import time
import warnings

import numpy as np
import pandas as pd
from broad_tables import as_they_come
from common import SCRATCH, environment, heading, mixed_tables, named_frame, row, run
from fidelity import Judge, halves
from scipy.stats import ks_2samp

import sketchlearn as sl
from sketchlearn.synthesis.synthesiser import Synthesiser
from sketchlearn.tables.writer import record_batch

ROWS = 100_000
TABLES = (
    "adult",
    "stops",
    "mothers",
    "wages",
    "departures",
    "hotel",
    "weather",
    "loans",
    "lending",
)
COLUMNS = ("3-way error", "Detection", "Lost skill", "Filtered counts", "Closeness", "CPU s")
ARGN = """
import sys, tempfile, time, pandas as pd
from mostlyai import engine
frame, start = pd.read_parquet(sys.argv[1]), time.process_time()
with tempfile.TemporaryDirectory() as folder:
    model = engine.TabularARGN(workspace_dir=folder, verbose=0)
    model.fit(frame)
    model.sample(n_samples=int(sys.argv[3])).to_parquet(sys.argv[1])
print(time.process_time() - start)
"""
SDV = """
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
    measures = judge.detection, judge.lost_skill, judge.count_error, judge.closeness
    return judge.table_error(made, 3), *(measure(made) for measure in measures), f"{seconds:.1f}"


def _judges(names):
    for name, _, frame in mixed_tables(names):
        frame = frame.drop(columns=[n for n in frame if frame[n].nunique() < 2])
        yield name, Judge(*halves(frame), None)


def ours():
    heading(f"{ROWS:,} synthetic rows", "Table", *COLUMNS, "To sample")
    sl.sample(sl.sketch(named_frame("flights")[:2000]), 10)  # loads the compiled loops
    for name, judge in _judges(TABLES):
        start = time.process_time()
        sketch, sketched = sl.sketch(judge.seen, progress=False), time.process_time()
        made, end = sl.sample(sketch, ROWS, as_frame=True), time.process_time()
        row(name, *_figures(judge, made, end - start), f"{end - sketched:.1f}")


def _faults(real, made):
    """How far the worst column and the rank correlations are off, and the share of real rows."""
    numbers = [name for name in made.select_dtypes("number") if real[name].dtype.kind in "iuf"]
    real, made = (own[numbers].astype(float) for own in (real, made))
    gaps = [
        ks_2samp(real[name].dropna(), made[name].dropna(), method="asymp").statistic
        - 1 / real[name].count() ** 0.5
        for name in numbers
        if made[name].count()
    ]
    errors = (real.corr("spearman", 20) - made.corr("spearman")).abs().stack()
    is_personal = real.nunique() > 0.9 * len(real)
    own_values = [
        made[name].isin(real[name].drop_duplicates(keep=False).dropna()).mean()
        for name in real.columns[is_personal]
        if real[name].sort_values().diff().quantile(0.25) > 20 * _step(real[name])
    ]
    return max(gaps, default=0), errors.mean(), max(own_values, default=np.nan)


def _step(cells):
    return next(
        (10.0**-n for n in range(9) if np.allclose(cells.round(n), cells, 0, 1e-10, True)), 0
    )


def many():
    """Each figure is over the tables. A fault of the product is an error here."""
    found, poor = {}, []
    for name, frame in as_they_come(int(os.environ.get("BENCH_TABLES", 400))):
        try:
            sketch = sl.sketch(frame, progress=False)
        except sl.InputError:  # it holds only names and free text
            continue
        start = time.process_time()
        with warnings.catch_warnings(record=True, action="always") as caught:
            made = sl.sample(sketch, 5000, as_frame=True)
        seconds = time.process_time() - start
        poor += [f"{name}: {w.message}" for w in caught if "verdict" in str(w.message)]
        found[name] = (*_faults(frame, made), seconds)
    figures = pd.DataFrame(found, ["Worst column", "Correlations", "Own values", "CPU s"]).T
    figures.to_csv(SCRATCH / "synthesis-many.csv")
    heading(f"{len(found)} tables, of which {len(poor)} are poor", "", *figures)
    for label, share in (("Median", 0.5), ("99th percentile", 0.99), ("Worst", 1)):
        row(label, *figures.quantile(share))
    print(*poor, sep="\n")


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


def _peer(title, python, code, model, names):
    path = SCRATCH / "peer.parquet"
    heading(title, "Table", *COLUMNS)
    for name, judge in _judges(names):
        judge.seen.to_parquet(path)
        command = [python, "-P", "-W", "ignore", "-c", code, path, model, str(ROWS)]
        seconds = float(subprocess.check_output(command).split()[-1])
        made = pd.read_parquet(path).astype(dict.fromkeys(judge.numbers, float))
        row(name, *_figures(judge, made, seconds))


def argn():
    python = environment("argn", "mostlyai-engine")
    # Its language models need this, which may not match the build of torch that is at hand.
    subprocess.run(
        [python, "-m", "pip", "uninstall", "-qy", "torchvision", "torchaudio"], check=True
    )
    _peer("MOSTLY AI's TabularARGN", python, ARGN, "", TABLES[:3])


def _sdv(model):
    python = environment("sdv", "torch==2.13.0", "sdv>=2", "pyarrow")
    _peer(f"SDV's {model}", python, SDV, model, ["adult"])


def copula():
    _sdv("GaussianCopulaSynthesizer")


def tvae():
    _sdv("TVAESynthesizer")


if __name__ == "__main__":
    run(ours, many, speed, copula, slow=[argn, tvae])
