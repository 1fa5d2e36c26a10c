"""How often `query`'s intervals cover the truth, how wide they are, and how long it takes."""

import os
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from common import SCRATCH, heading, mixed_tables, row, run, timed
from passes import resampled

import sketchlearn as sl

QUESTIONS, FEWEST_ROWS = int(os.environ.get("BENCH_QUESTIONS", 300)), 500
STATISTICS = ("count", "mean", "sum", "median")
COLUMNS = [f"{name.title()}s covered" for name in STATISTICS]
COLUMNS += ["Half-width of a count", "A sample's", "Of a mean, in deviations", "A sample's"]


def _questions(frame, sketch):
    """Two conditions, each from one real row's cell, and a number to average."""
    rng, names = np.random.default_rng(0), list(sketch.profile.columns)
    names = [n for n in names if n in sketch.columns or frame[n].dtype.kind not in "Mmiuf"]
    names = [n for n in names if n not in sketch.plan.schema.dates]
    numbers = [n for n in sketch.columns if frame[n].nunique() > 1]
    cells = {
        n: frame[n].to_numpy(float) if n in sketch.columns else pd.factorize(frame[n])[0]
        for n in names
    }
    while True:
        place, where, met = rng.integers(len(frame)), [], True
        for name in rng.choice(names, 2, replace=False):
            value, sign = cells[name][place], rng.choice(["<=", ">="])
            if name in sketch.columns:
                where.append(f"{name} {sign} {float(value)!r}")
                met = met & (cells[name] <= value if sign == "<=" else cells[name] >= value)
            else:
                where.append(f"{name}={frame[name].iloc[place]}")
                met = met & (cells[name] == value) & (value >= 0)
        values = cells[number := rng.choice(numbers)][met]
        if met.sum() >= FEWEST_ROWS and np.isfinite(values).sum() > 1:
            yield where, number, values


def _judge(title, frame, sketch):
    """The sample is uniform, and as large as the sketch when both are compressed."""
    sketch.save(path := SCRATCH / "asked.sketch")
    some = frame[list(sketch.profile.columns)].sample(min(len(frame), 20_000), random_state=0)
    row_bytes = len(some.to_parquet(compression="zstd", index=False)) / len(some)
    share, found = min(path.stat().st_size / row_bytes / len(frame), 1), []
    for _, (where, name, values) in zip(range(QUESTIONS), _questions(frame, sketch), strict=False):
        answers = sl.query(sketch, where, mean=[name], sum=[name], median=[name]).answers
        truths = len(values), np.nanmean(values), np.nansum(values), np.nanmedian(values)
        covered = [
            own["value"] is not None
            and abs(own["value"] - truth) <= own["error"] + 1e-9 * abs(truth)
            for own, truth in zip(answers, truths, strict=True)
        ]
        sampled = 1.96 * np.sqrt((1 - share) / share / len(values))
        unit = frame[name].astype(float).std()
        widths = answers[0]["error"] / len(values), sampled * (1 - len(values) / len(frame)) ** 0.5
        found.append(
            [*covered, *widths, answers[1]["error"] / unit, sampled * np.nanstd(values) / unit]
        )
    covered, widths = np.split(np.array(found), [4], axis=1)
    counts, means = np.split(np.median(widths, axis=0), 2)
    row(
        title,
        *(f"{own:.0%}" for own in covered.mean(axis=0)),
        *(f"{own:.1%}" for own in counts),
        *means,
    )


def plain():
    heading(f"{QUESTIONS} questions with two conditions", "Table", *COLUMNS)
    folder = Path(os.environ.get("BENCH_DATA", "."), "mixed")
    for name, _, frame in mixed_tables(sorted(path.stem for path in folder.glob("*.parquet"))):
        _judge(name, frame, sl.sketch(frame, progress=False))


def public_bounds(frame):
    """Each number's range, and the levels of each category that has few."""
    bounds = {}
    for name, cells in frame.items():
        if cells.dtype.kind in "iuf":
            whole = bool((cells.dropna() % 1 == 0).all())
            bounds[name] = {"range": [float(cells.min()), float(cells.max())], "integer": whole}
        elif cells.nunique() <= 100:
            bounds[name] = {"levels": sorted(cells.dropna().unique())}
    return bounds


def private():
    heading("The same from private sketches at ε = 1", "Table", *COLUMNS)
    for name, _, frame in mixed_tables(["adult", "stops", "wages"]):
        for delta in (1e-6, 0):
            sketch = sl.sketch(
                frame, bounds=public_bounds(frame), epsilon=1, delta=delta, progress=False
            )
            _judge(f"{name}, δ = {delta:g}", frame, sketch)


def error_bars():
    """`info` gives two standard errors."""
    figures = ("Mean", "Deviation", "1%", "Median", "99%")
    heading("Private figures within their error bars, at ε = 1", "Table", "δ", *figures)
    for name, _, frame in mixed_tables(["adult", "stops", "wages", "weather", "housing"]):
        for delta in (1e-6, 0):
            covered = []
            for _ in range(5):
                sketch = sl.sketch(
                    frame,
                    bounds=public_bounds(frame.loc[:, frame.nunique() > 1]),
                    epsilon=1,
                    delta=delta,
                    progress=False,
                )
                for own in (own for own in sketch.schema if own["kind"] == "number"):
                    column = sketch.profile[own["name"]]
                    cells, errors = frame[own["name"]].astype(float), own["errors"]
                    gaps = [
                        (column.mean - cells.mean(), errors["mean"]),
                        (column.deviation - cells.std(ddof=0), errors["std"]),
                    ]
                    gaps += [
                        (own["quantiles"][str(q)] - cells.quantile(q), errors["quantiles"][str(q)])
                        for q in (0.01, 0.5, 0.99)
                    ]
                    covered.append([abs(gap) <= 2 * error + 1e-9 for gap, error in gaps])
            row(name, f"{delta:g}", *(f"{own:.0%}" for own in np.mean(covered, axis=0)))


def speed():
    heading(
        "Milliseconds for a later question, on ten million rows",
        "Question",
        "Ours",
        "DuckDB",
        "Ratio",
    )
    if not (path := resampled("adult")):
        return
    sketch = sl.sketch(path, progress=False)
    sl.query(sketch, ["age > 30", "fnlwgt > 99999"], mean=["hours_per_week"])
    for title, where, by in (
        ("Mean by a category", [], ["occupation"]),
        ("Mean under two conditions", ["age >= 41", "fnlwgt < 150000"], []),
        ("The same, by a category", ["age >= 41", "fnlwgt < 150000"], ["education"]),
    ):
        sql = f"SELECT {', '.join([*by, 'count(*)'])}, avg(hours_per_week) FROM '{path}'"
        sql += f" WHERE {' AND '.join(where or ['true'])} GROUP BY ALL"
        ours, _ = timed(lambda w=where, b=by: sl.query(sketch, w, b, mean=["hours_per_week"]), 5)
        theirs, _ = timed(lambda s=sql: duckdb.sql(s).fetchall(), 5)
        row(title, f"{1e3 * ours:.1f}", f"{1e3 * theirs:.0f}", f"{ours / theirs:.2f}")


if __name__ == "__main__":
    run(plain, private, error_bars, speed)
