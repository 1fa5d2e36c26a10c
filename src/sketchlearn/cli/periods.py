"""`sketchlearn sketch --every`: keep a folder with a sketch for each period."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeAlias

from sketchlearn.base.errors import InputError, counted
from sketchlearn.base.files import check_output, exclusively
from sketchlearn.cli.output import show
from sketchlearn.execution.loading import load_sketch
from sketchlearn.sketching.plain import PlainSketch
from sketchlearn.sketching.sketch import Sketch

# Reads the table and gives its periods, like the sketch at a path or else as the options say.
Sketcher: TypeAlias = Callable[[Path | None], Mapping[str, Sketch]]


def write_periods(
    folder: Path, sketcher: Sketcher, own_plan: bool, add: bool, as_json: bool
) -> None:
    """Rows that the folder has already are skipped, so a run that broke off can be repeated."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"with --every, the output is a folder, and {folder} is a file")
    check_output(folder / "any.sketch" if folder.exists() else folder)
    latest = None if own_plan else max(folder.glob("*.sketch"), default=None)
    fresh = dict(sketcher(latest))  # so the series keeps its plan
    folder.mkdir(exist_ok=True)
    with exclusively(folder.resolve()):
        paths = {name: folder / f"{name}.sketch" for name in fresh}
        held = {name: load_sketch(path) for name, path in paths.items() if path.exists()}
        held = {name: sketch for name, sketch in held.items() if sketch.n_rows}
        for name, old in held.items():
            # Late rows take the plan that their period has, which keeps it exact.
            if fresh[name].n_rows and old.plan.difference(fresh[name].plan) and not old.privacy:
                again = sketcher(paths[name])
                fresh |= {n: again[n] for n in held if not old.plan.difference(held[n].plan)}
        joined = {
            name: _joined(held.get(name), own, paths[name], add) for name, own in fresh.items()
        }
        for name, sketch in joined.items():
            if sketch is not held.get(name):
                sketch.save(paths[name])
    rows = {name: sketch.n_rows for name, sketch in fresh.items()}
    known = sum(rows[name] for name, sketch in held.items() if joined[name] is sketch)
    total, private = sum(rows.values()), [own for own in fresh.values() if own.privacy]
    line = f"{folder}: {'about ' * bool(private)}{counted(total, 'row')}"
    line += f" in {counted(len(rows), 'period')}"
    line += f", from {min(rows)} to {max(rows)}" if rows else ""
    line += f"; it had {known:,} of them already" if known else ""
    fields = {"output": str(folder), "rows": total, "known_rows": known, "periods": rows}
    show(as_json, fields, [line, *(own.privacy_statement for own in private[:1])])


def _joined(old: Sketch | None, new: Sketch, path: Path, add: bool) -> Sketch:
    """What a period's file is to hold."""
    if old is None or not new.n_rows:
        return old or new
    if not (isinstance(old, PlainSketch) and isinstance(new, PlainSketch)):
        raise InputError(f"{path} exists, and a private run cannot add to it; use another folder")
    if old.holds(new):
        return old
    if not add:
        raise InputError(
            f"{path} holds other rows; pass --add if these came late, or remove it if they are to "
            "take its place"
        )
    try:
        return old.merge(new)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
