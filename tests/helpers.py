"""Data with known answers, and oracles that share no code with the package."""

import io
import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.linalg import hadamard
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

ROOT = Path(__file__).parent.parent
FLIGHTS = ROOT / "examples" / "data" / "flights.csv.gz"
COMMAND = [sys.executable, "-m", "sketchlearn"]


def blobs(rows=3000, width=3, count=4, seed=0, gap=8.0):
    """Unit Gaussians whose centres are at least `gap` apart: rows, labels and centres."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(count, width))
    centres *= gap / (cdist(centres, centres) + 1e9 * np.eye(count)).min()
    labels = rng.integers(count, size=rows)
    return centres[labels] + rng.normal(size=(rows, width)), labels, centres


def frame(rows, names="abcdefgh"):
    return pd.DataFrame(rows, columns=list(names)[: rows.shape[1]])


def mixed_table(rows, seed=0):
    """Customers, with categories, a date, a pile at zero and missing cells."""
    rng = np.random.default_rng(seed)
    tier = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    days = pd.to_timedelta(rng.integers(0, 400, rows) + 150 * tier, "D")
    table = pd.DataFrame(
        {
            "age": rng.normal(35 + 9 * tier, 7).round(2),
            "plan": np.array(["free", "basic", "gold"])[tier],
            "spend": (rng.lognormal(2 + tier, 0.4) * (rng.random(rows) < 0.3 + 0.3 * tier)).round(
                2
            ),
            "joined": pd.Timestamp("2024-01-01") + days,
            "visits": rng.poisson(1 + 2 * tier),
            "region": np.array(["north", "east", "west"])[(tier + (rng.random(rows) < 0.4)) % 3],
        }
    )
    gappy = {"age": 0.15, "spend": 0.05, "joined": 0.02, "region": 0.1}
    return table.assign(**{n: table[n].mask(rng.random(rows) < p) for n, p in gappy.items()})


def without_trees(sketch):
    """As a sketch of format 2 is."""
    plan = sketch.plan.with_parts(forest=None, formulas=None, determinations=None)
    return sketch + type(sketch)(plan, sketch.by, {})


def stored(content):
    """The header and the arrays of a sketch file, read as docs/formats.md describes it."""
    members = dict(np.load(io.BytesIO(content)))
    header, start = json.loads(members.pop("header").tobytes()), 0
    planes = members.pop("planes", None)
    for name, (dtype, shape) in header.pop("arrays", {}).items():
        size = np.dtype(dtype).itemsize
        end = start + size * math.prod(shape)
        own = planes[start:end].reshape(size // 2 if "c" in dtype else size, -1)
        members[name], start = np.frombuffer(own.T.tobytes(), dtype).reshape(shape), end
    return header, members


def by_sequency(size):
    """The rows of a Hadamard matrix, sorted by how often they change sign."""
    matrix = hadamard(size)
    return matrix[np.argsort(np.count_nonzero(np.diff(matrix), axis=1))]


def cost(rows, centres):
    return cdist(rows, centres, "sqeuclidean").min(axis=1).mean()


def cost_ratio(rows, centres):
    lloyd = KMeans(len(centres), n_init=10, random_state=0).fit(rows).cluster_centers_
    return cost(rows, centres) / cost(rows, lloyd)


def farthest(found, wanted):
    """How far the worst-served wanted point is from any found one."""
    return cdist(wanted, found).min(axis=1).max()


def assert_same_sketch(first, second):
    assert (first.n_rows, first.columns) == (second.n_rows, second.columns)
    np.testing.assert_allclose(first.values, second.values, atol=1e-6)
    np.testing.assert_allclose(first.mean, second.mean, rtol=1e-10, atol=1e-10)
    np.testing.assert_allclose(first.covariance, second.covariance, rtol=1e-8, atol=1e-10)


def assert_same_rows(found, rows, **options):
    """The sketch has every column of these rows, and is what they give in memory."""
    import sketchlearn as sl

    kinds = [
        {column.name: column.kind for column in sketch.plan.schema}
        for sketch in (found, sl.sketch(rows, size=8, **options))
    ]
    assert kinds[0] == kinds[1]
    wanted = sl.sketch(rows, like=found, **options)
    assert_same_sketch(found, wanted)
    for name in found.plan.schema.categories:
        assert found.counts(name) == wanted.counts(name)
    # Fingerprints are sums over every cell, however the rows are split among inputs.
    marks = [sum(mark * times for mark, times in sketch.inputs) for sketch in (found, wanted)]
    assert marks[0] % 2**64 == marks[1] % 2**64


def spawn(*arguments, **options):
    """Run the command in a process of its own."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 200} | options
    return subprocess.run([*COMMAND, *map(str, arguments)], **options)
