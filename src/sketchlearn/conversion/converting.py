"""`sketchlearn.convert`: the same rows under another plan."""

import json
import warnings
import zlib
from dataclasses import replace

from sketchlearn.base.errors import InputError, InputWarning, listing
from sketchlearn.base.files import PathLike
from sketchlearn.base.threads import serial_blas
from sketchlearn.conversion.columns import ColumnMap
from sketchlearn.conversion.plain import converted_plain
from sketchlearn.conversion.private import converted_private
from sketchlearn.execution.loading import as_sketch
from sketchlearn.execution.plan_options import plan_to_follow
from sketchlearn.privacy.sketch import PrivateSketch
from sketchlearn.sketching.plain import PlainSketch
from sketchlearn.sketching.plan import Plan
from sketchlearn.sketching.rebuilt import Conversion, Rebuilt
from sketchlearn.sketching.sketch import Sketch


def convert(sketch: "Sketch | PathLike", *, like: "Sketch | PathLike") -> Sketch:
    """Move a sketch to another's plan, so that the two can be added.

    Rows, missing cells, levels, means and covariances stay exact. The rest is counted again, on
    rows that are drawn from the sketch, and the result records that.

    Parameters
    ----------
    sketch : Sketch or path-like
        A private one stays private, at no further cost. It can only take a plan from bounds.
    like : Sketch or path-like
        A column that only it has is missing in every row, and one that it lacks is dropped, with
        a warning.

    Returns
    -------
    Sketch

    Examples
    --------
    >>> import sketchlearn as sl
    >>> old = sl.sketch({"price": [4.0, 6.0]})
    >>> new = sl.sketch({"price": [8.0, 10.0], "shop": ["east", "west"]})
    >>> total = sl.convert(old, like=new) + new
    >>> total.mean, total.counts("shop")
    (array([7.]), {'east': 1, 'west': 1})
    """
    sketch, like = as_sketch(sketch), as_sketch(like)
    if retyped := ColumnMap(sketch.plan.schema, like.plan.schema).retyped:
        raise InputError(
            f"cannot convert: the sketches have different kinds of column {listing(retyped)}; "
            "make the new one with that column among its categories, or without it"
        )
    result = under_plan_of(sketch, like)
    if dropped := lost_columns(sketch, like):
        message = f"the new plan lacks {listing(dropped)}, which the result is without"
        warnings.warn(message, InputWarning, stacklevel=2)
    if piled := sorted(result.profile.crowded - sketch.profile.crowded):
        message = (
            f"the new plan's bins do not reach the rows in {listing(piled)}, so models and queries "
            "will see little of it; a plan drawn from rows like both sketches' would"
        )
        warnings.warn(message, InputWarning, stacklevel=2)
    return result


def lost_columns(sketch: Sketch, like: Sketch) -> list[str]:
    """The columns that hold values, and that a conversion would drop."""
    removed = ColumnMap(sketch.plan.schema, like.plan.schema).removed
    columns = sketch.profile.columns
    return [name for name in removed if name in columns and columns[name].present > 0]


def under_plan_of(sketch: Sketch, like: Sketch, with_features: bool = True) -> Sketch:
    """The sketch itself if they share a plan, and otherwise its conversion.

    A column of another kind counts as absent. A caller that reads only the counts and the moments
    saves most of the time by going without the features.
    """
    sketch = like.in_my_order(sketch)
    if not like.plan.difference(sketch.plan):
        return sketch
    if not ColumnMap(sketch.plan.schema, like.plan.schema).sources:
        raise InputError(
            f"the sketches share no column: one has {listing(sketch.plan.schema.names)}, and the "
            f"other {listing(like.plan.schema.names)}"
        )
    plan, inputs = plan_to_follow(like), tuple[int, ...]()
    made: Sketch
    with serial_blas():
        if isinstance(sketch, PlainSketch):
            made, faithful = converted_plain(sketch, plan, like, with_features)
            inputs = tuple(mark for mark, times in sketch.inputs if times > 0)
        else:
            assert isinstance(sketch, PrivateSketch)
            made, faithful = converted_private(sketch, plan), True
    faithful &= 2 * sketch.rebuilt.unfaithful_rows <= sketch.n_rows
    record = Conversion(_checksum(sketch.plan), made.n_rows, inputs, faithful)
    return replace(made, rebuilt=Rebuilt((record,) if made.n_rows else ()))


def _checksum(plan: Plan) -> int:
    return zlib.crc32(json.dumps(plan.fields(), sort_keys=True).encode())
