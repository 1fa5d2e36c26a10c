"""Every model's quality and verdict, over many tables and seeds.

A change to a decoder, a correction or a limit is judged here: save a run before it, and hold a run
after it `--against` that one. Each result is a *shortfall* from a peer that sees the rows, so 0 is
level with the peer and less is better.
"""

import argparse
import itertools
import os

import numpy as np
import pandas as pd
from broad_models import MODELS, results_of
from broad_tables import FAMILIES
from common import SCRATCH, heading, row
from joblib import Parallel, delayed


def summarise(results):
    """A table's figure is that of its median seed, and the worst is that of any seed."""
    columns = ("Tables", "Median", "90%", "Worst", "On", "Poor", "Bad", "Bad but good", "Refused")
    heading("Shortfall from a peer that sees the rows", "Model", "Family", *columns)
    for (model, family), own in results.groupby(["model", "family"], sort=False):
        by_table, bad = own.groupby("table").shortfall.median(), own.shortfall > MODELS[model][1]
        worst = own.loc[own.shortfall.fillna(-np.inf).idxmax()]
        figures = by_table.median(), by_table.quantile(0.9), worst.shortfall, worst.table
        good, poor, refused = (own.verdict == word for word in ("good", "poor", "refused"))
        counts = f"{poor.sum()} of {len(own)}", bad.sum(), (bad & good).sum(), refused.sum()
        row(model, family, len(by_table), *figures, *counts)


def compare(results, earlier):
    """A table has moved if all of its seeds lie beyond all of the earlier run's."""
    keys = ["model", "family", "table", "seed"]
    both = results.merge(earlier, on=keys, suffixes=("", "_before"))
    columns = ("Mean", "Before", "Worst seeds", "Before", "Poor", "Before", "CPU s", "Before")
    heading("Against the earlier run", "Model", "Family", *columns, "Better on", "Worse on")
    for (model, family), own in both.groupby(["model", "family"], sort=False):
        now, then = (own.groupby("table")[name] for name in ("shortfall", "shortfall_before"))
        means = [figure.mean() for figure in (now.mean(), then.mean(), now.max(), then.max())]
        poor = [(own[name] != "good").sum() for name in ("verdict", "verdict_before")]
        seconds = [f"{own[name].sum():.0f}" for name in ("seconds", "seconds_before")]
        better, worse = then.min() > now.max() + 0.002, now.min() > then.max() + 0.002
        row(model, family, *means, *poor, *seconds, better.sum(), ", ".join(worse.index[worse]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--save", default="latest", help="the name to keep this run under")
    parser.add_argument("--against", help="the name of an earlier run")
    options = parser.parse_args()
    cases = [case for family in options.families for case in FAMILIES[family]()]
    found = Parallel(int(os.environ.get("BENCH_JOBS", -1)))(
        delayed(results_of)(case, options.models, range(options.seeds)) for case in cases
    )
    columns = ["model", "family", "table", "seed", "shortfall", "verdict", "seconds"]
    results = pd.DataFrame(itertools.chain(*found), columns=columns)
    results = results.sort_values("model", key=lambda m: m.map(list(MODELS).index), kind="stable")
    results.to_csv(SCRATCH / f"broad-{options.save}.csv", index=False)
    summarise(results)
    if options.against:
        compare(results, pd.read_csv(SCRATCH / f"broad-{options.against}.csv"))


if __name__ == "__main__":
    main()
