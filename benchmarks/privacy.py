"""K-means from private sketches, beside diffprivlib's, and synthetic rows, beside AIM's and MST's.

The peers run in environments of their own. The slow ones run on request: `privacy.py mst aim`.
"""

import subprocess
import time

import numpy as np
import pandas as pd
from common import SCRATCH, available, best_cost, cost, environment, heading, mixed_tables, row, run
from fidelity import TARGETS, Judge, halves

import sketchlearn as sl

PEER = """
import sys, numpy as np
from diffprivlib.models import KMeans
rows = np.load(sys.argv[1])
fits = [KMeans(10, epsilon=float(sys.argv[2]), bounds=(0, 1)).fit(rows) for _ in range(5)]
np.save(sys.argv[1], [fit.cluster_centers_ for fit in fits])
"""
SYNTHESISER = """
import functools, sys, time, mbi, pandas as pd
from snsynth import Synthesizer
# The default, rounding, adds correlations that the model does not have.
field = mbi.MarkovRandomField
field.synthetic_data = functools.partialmethod(field.synthetic_data, method="sample")
path, name, epsilon, rows = sys.argv[1:]
codes, start = pd.read_csv(path), time.process_time()
model = Synthesizer.create(name, epsilon=float(epsilon), delta=1e-6)
model.fit(codes, categorical_columns=list(codes), preprocessor_eps=0.0)
model.sample(int(rows)).to_csv(path, index=False)
print(time.process_time() - start)
"""
GRID, ROWS, WHOLE_TABLES = 32, 100_000, ("adult", "wages", "stops")
MEASURES = ("3-way error", "Utility", "CPU s")


def _tables():
    for name, rows, _ in available(["flights", "fashion10"]):
        yield name, (rows - rows.min(axis=0)) / np.ptp(rows, axis=0)


def _releases(rows, low, high, **budget):
    bounds = dict.fromkeys(range(rows.shape[1]), (low, high))
    sketches = (sl.sketch(rows, bounds=bounds, random_state=seed, **budget) for seed in range(5))
    models = [sl.KMeans(10).fit_sketch(sketch) for sketch in sketches]
    ratio = np.median([cost(rows, m.cluster_centers_) for m in models]) / best_cost(rows, 10)
    return f"{ratio:.3f} ({sum(model.verdict_ == 'good' for model in models)} good)"


def sketches():
    title = "Cost over the non-private one, median of five releases"
    heading(title, "Table", "ε", "δ = 1e-6", "δ = 1e-6, bounds 10 times too wide", "δ = 0")
    for name, rows in _tables():
        for epsilon in (1, 0.1):
            cases = ((0, 1, 1e-6), (-3, 7, 1e-6), (0, 1, 0))
            row(
                name,
                str(epsilon),
                *(_releases(rows, a, b, epsilon=epsilon, delta=d) for a, b, d in cases),
            )


def diffprivlib():
    python = environment("diffprivlib", "diffprivlib", "scikit-learn<1.6")
    path = SCRATCH / "private.npy"
    heading("diffprivlib's KMeans, δ = 0, median of five", "Table", "ε", "Cost ratio")
    for name, rows in _tables():
        for epsilon in (1, 0.1):
            np.save(path, rows)
            subprocess.run([python, "-c", PEER, path, str(epsilon)], check=True)
            costs = [cost(rows, centres) for centres in np.load(path)]
            row(name, str(epsilon), np.median(costs) / best_cost(rows, 10))


def _gridded():
    """Numbers as one of 32 even bins, which is all that AIM and MST can return."""
    for name, _, frame in mixed_tables(WHOLE_TABLES):
        for column, cells in frame.select_dtypes("number").items():
            if cells.nunique() > GRID:
                frame[column] = pd.cut(cells, GRID, labels=False)
        seen, unseen = halves(frame)
        bounds = {column: _entry(frame[column].dropna()) for column in seen}
        yield name, bounds, Judge(seen, unseen, TARGETS[name])


def _entry(cells):
    if cells.dtype.kind not in "iuf":
        return {"levels": cells.unique().tolist()}
    return {"range": [cells.min(), cells.max()], "integer": bool((cells % 1 == 0).all())}


def _synthetic(judge, bounds, epsilon, sites):
    start, budget = time.process_time(), {"epsilon": epsilon, "delta": 1e-6}
    total = sum(sl.sketch(judge.seen[k::sites], bounds=bounds, **budget) for k in range(sites))
    made = sl.sample(total, ROWS, as_frame=True)
    seconds = time.process_time() - start
    return judge.table_error(made, 3), judge.utility(made), seconds


def whole_tables():
    heading("Synthetic rows, δ = 1e-6, median of five", "Table", "ε", "Sites", *MEASURES)
    for name, bounds, judge in _gridded():
        for epsilon, sites in ((1, 1), (0.1, 1), (1, 3)):
            runs = [_synthetic(judge, bounds, epsilon, sites) for _ in range(5)]
            row(name, str(epsilon), sites, *np.median(runs, axis=0))


def peer_rows(frame, method, epsilon, count):
    """A peer's synthetic rows, and its CPU seconds. It is given each column as codes."""
    python, path = environment("smartnoise", "smartnoise-synth==1.0.8"), SCRATCH / f"{method}.csv"
    coded = {name: pd.factorize(cells, use_na_sentinel=False) for name, cells in frame.items()}
    pd.DataFrame({name: codes for name, (codes, _) in coded.items()}).to_csv(path, index=False)
    command = [python, "-c", SYNTHESISER, path, method, str(epsilon), str(count)]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    made = {name: coded[name][1].take(codes) for name, codes in pd.read_csv(path).items()}
    return pd.DataFrame(made), float(printed.split()[-1])


def _synthesiser(method):
    heading(f"{method.upper()}, δ = 1e-6, one run each", "Table", "ε", *MEASURES)
    for epsilon in (0.1, 1):
        for name, _, judge in _gridded():
            made, seconds = peer_rows(judge.seen, method, epsilon, ROWS)
            row(name, str(epsilon), judge.table_error(made, 3), judge.utility(made), seconds)


def mst():
    _synthesiser("mst")


def aim():
    _synthesiser("aim")


if __name__ == "__main__":
    run(sketches, diffprivlib, whole_tables, slow=[mst, aim])
