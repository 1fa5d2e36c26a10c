"""`sketchlearn bound`: one subcommand for each model set."""

from typing import Any

import click

from sketchlearn.cli import options
from sketchlearn.cli.output import show, table

_common = options.together(
    click.option(
        "--distortion",
        type=float,
        default=0.5,
        metavar="D",
        help="The relative error in squared distances. Default: 0.5.",
    ),
    click.option(
        "--failure",
        type=float,
        default=0.01,
        metavar="P",
        help="The chance of a worse one. Default: 0.01.",
    ),
    options.as_json,
)


def _size(name: str, meaning: str) -> options.Decorator:
    return click.option(name, type=int, required=True, metavar="N", help=meaning)


def _show(function: str, *sizes: Any, distortion: float, failure: float, as_json: bool) -> None:
    from sketchlearn import guarantees

    count = getattr(guarantees, function)(*sizes, distortion, failure)
    figures = {
        "measurements": count,
        "practical": count.practical,
        "log_covering": count.log_covering,
    }
    titles = (
        "measurements, for every distance",
        "measurements, for recovery",
        "log of the covering number",
    )
    rows = [
        (title, f"{round(x):,}", x.kind, x.method)
        for title, x in zip(titles, figures.values(), strict=True)
        if x is not None
    ]
    kinds = {name: x.kind for name, x in figures.items() if x is not None}
    show(
        as_json,
        {**figures, "kinds": kinds, "distortion": distortion, "failure": failure},
        table(["", "value", "kind", "from"], rows),
    )


@click.group()
def bound() -> None:
    """How many Gaussian measurements a model set needs."""


@bound.command()
@_size("--count", "The number of points.")
@_common
def points(count: int, **common: Any) -> None:
    """A finite set (Johnson–Lindenstrauss)."""
    _show("jl_dimension", count, **common)


@bound.command()
@_size("--dimension", "Of the subspace.")
@_common
def subspace(dimension: int, **common: Any) -> None:
    """One subspace."""
    _show("subspace_dimension", dimension, **common)


@bound.command()
@_size("--dimension", "The length of the vectors.")
@_size("--sparsity", "Their nonzeros.")
@_common
def sparse(dimension: int, sparsity: int, **common: Any) -> None:
    """Sparse vectors."""
    _show("sparse_dimension", dimension, sparsity, **common)


@bound.command("low-rank")
@_size("--rows", "Of the matrices.")
@_size("--columns", "Of the matrices.")
@_size("--rank", "Their rank.")
@_common
def low_rank(rows: int, columns: int, rank: int, **common: Any) -> None:
    """Matrices of low rank."""
    _show("low_rank_dimension", (rows, columns), rank, **common)
