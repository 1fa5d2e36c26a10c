"""The sketches of a series, under one plan. Each is opened only when it is first needed."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import TypeAlias

from sketchlearn.base.errors import InputError
from sketchlearn.base.files import PathLike
from sketchlearn.drift.timing import Timing
from sketchlearn.execution.loading import as_sketch
from sketchlearn.sketching.plain import PlainSketch
from sketchlearn.sketching.sketch import Sketch

Sketches: TypeAlias = "Iterable[Sketch | PathLike] | Mapping[str, Sketch | PathLike]"
READ = ("encoder", "grid", "binning", "anchors")  # the parts of a plan that drift looks at


class Series:
    """Periods are known by their index. `window` is how many each is compared with."""

    def __init__(self, sketches: Sketches, window: int) -> None:
        self.names, self._items = _named(sketches)
        self.window, self.timing = window, Timing.of(self.names)
        self.as_made = cache(lambda index: as_sketch(self._items[index]))
        self.sketch: Callable[[int], Sketch] = cache(self._under_the_plan)
        self._blocks = dict[tuple[int, int], Sketch | None]()

    def __len__(self) -> int:
        return len(self.names)

    def earlier(self, index: int) -> range:
        return range(max(index - self.window, 0), index)

    def filled(self, index: int) -> list[int]:
        """The periods of its window that hold rows."""
        return [k for k in self.earlier(index) if self.sketch(k).n_rows]

    @cached_property
    def _model(self) -> Sketch:
        """The sketch whose plan the others take: not the last, which may be the faulty one."""
        return self.as_made(max(len(self) - 2, 0))

    def _under_the_plan(self, index: int) -> Sketch:
        model, sketch = self._model, self.as_made(index)
        try:
            sketch = model.in_my_order(model.of_my_kind(sketch, "monitor"))
            if model.plan.difference(sketch.plan):
                from sketchlearn.conversion.converting import under_plan_of

                like = _lightened(model)
                sketch = under_plan_of(sketch, like, with_features=bool(like.plan.anchors))
        except InputError as error:
            raise InputError(f"{self.names[index]}: {error}") from None
        return _lightened(sketch)

    def pooled(self, indices: Iterable[int]) -> Sketch | None:
        """None if they hold no rows."""
        return _pooled(map(self.sketch, indices))

    def before(self, index: int) -> Sketch | None:
        """All of a period's window, pooled from aligned blocks that its neighbours share."""
        span, blocks = self.earlier(index), []
        start = span.start
        while start < span.stop:
            size = start & -start or 1 << span.stop.bit_length()
            while start + size > span.stop:
                size //= 2
            blocks.append(self._block(start, size))
            start += size
        self._blocks = {key: own for key, own in self._blocks.items() if key[0] >= span.start}
        return _pooled(blocks)

    def _block(self, start: int, size: int) -> Sketch | None:
        if size == 1:
            return self.sketch(start)
        if (start, size) not in self._blocks:
            half = size // 2
            self._blocks[start, size] = _pooled(self._block(k, half) for k in (start, start + half))
        return self._blocks[start, size]


def _pooled(sketches: Iterable[Sketch | None]) -> Sketch | None:
    filled = [sketch for sketch in sketches if sketch is not None and sketch.n_rows]
    return filled[-1].pooled_with(filled[:-1]) if filled else None


def _lightened(sketch: Sketch) -> Sketch:
    """Without the summaries that only models read, which would make pooling slow."""
    if not isinstance(sketch, PlainSketch):
        return sketch
    unread = [name for name in sketch.plan.parts if not name.startswith(READ)]
    return sketch.with_only(sketch.plan.with_parts(**dict.fromkeys(unread)))


def _named(sketches: Sketches) -> tuple[list[str], list["Sketch | PathLike"]]:
    if isinstance(sketches, Sketch | str | os.PathLike):
        raise InputError("monitor takes a list of sketches or of their paths, in time order")
    if isinstance(sketches, Mapping):
        names, items = [str(name) for name in sketches], list(sketches.values())
    else:
        items = list(sketches)
        names = [str(k) if isinstance(s, Sketch) else os.fspath(s) for k, s in enumerate(items, 1)]
        if len({Path(name).stem for name in names}) == len(names):
            names = [Path(name).name.removesuffix(".sketch") for name in names]
    if not items:
        raise InputError("there are no sketches to monitor")
    return names, items
