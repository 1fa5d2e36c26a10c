"""Open a sketch file of any version, plain or private."""

from typing import Any

from sketchlearn.base.archive import Arrays, read_archive, require
from sketchlearn.base.errors import InputError
from sketchlearn.base.files import PathLike
from sketchlearn.privacy.release import Release
from sketchlearn.privacy.sketch import PrivateSketch
from sketchlearn.sketching.file import VERSION
from sketchlearn.sketching.migration import from_version_1
from sketchlearn.sketching.plain import restore_plain
from sketchlearn.sketching.plan import Plan
from sketchlearn.sketching.reading import Conventions
from sketchlearn.sketching.rebuilt import Rebuilt
from sketchlearn.sketching.sketch import Sketch


def load_sketch(path: PathLike) -> Sketch:
    """Read a sketch file."""
    return read_archive(path, "sketch", VERSION, _restore)


def as_sketch(sketch: "Sketch | PathLike") -> Sketch:
    if isinstance(sketch, Sketch):
        return sketch
    if not isinstance(sketch, str) and not hasattr(sketch, "__fspath__"):
        raise InputError(f"this takes a Sketch or its path, not {type(sketch).__name__}")
    return load_sketch(sketch)


def _restore(header: Any, arrays: Arrays) -> Sketch:
    if header["version"] == 1:
        header, arrays = from_version_1(header, arrays)
    require(isinstance(header["by"], str | None))
    plan = Plan.restore(header, arrays)
    if "privacy" in header:
        release, rebuilt = Release.restore(plan, header, arrays), Rebuilt.from_fields(header)
        options = Conventions.from_fields(header)
        return PrivateSketch(plan, header["by"], release, options, rebuilt=rebuilt)
    return restore_plain(plan, header, arrays)
