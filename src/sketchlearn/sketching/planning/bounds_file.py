"""Read a bounds file: the public range or levels of each column."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sketchlearn.base import limits
from sketchlearn.base.errors import InputError
from sketchlearn.base.files import PathLike
from sketchlearn.sketching.domains import Domain, Domains, LevelList, Range
from sketchlearn.tables.beside import level_names
from sketchlearn.tables.dates import DAY
from sketchlearn.tables.formats.objects import as_text
from sketchlearn.tables.names import as_names, check_unique
from sketchlearn.tables.schema import Column, Schema, form_of_levels
from sketchlearn.tables.text.date_parsing import Spelled, read_dates_apart

LARGEST_WHOLE = 2**53  # past which a float cannot hold every whole number
FORMS = (
    '[low, high], {"range": [low, high], "integer": true}, '
    '{"range": ["2020-01-01", "2026-12-31"]} or {"levels": ["a", "b"]}'
)


def read_bounds(bounds: "Mapping[Any, Any] | PathLike") -> tuple[Schema, Domains]:
    if not isinstance(bounds, Mapping):
        try:
            bounds = json.loads(Path(bounds).read_bytes(), object_pairs_hook=_unique)
        except (json.JSONDecodeError, UnicodeError, RecursionError, TypeError) as error:
            raise InputError(f"the bounds are not a mapping or a JSON file: {error}") from None
    if not isinstance(bounds, Mapping) or not 0 < len(bounds) <= limits.COVARIANCE_WIDTH:
        raise InputError(
            f'bounds must be {{"column": [low, high], ...}}, '
            f"for 1 to {limits.COVARIANCE_WIDTH:,} columns"
        )
    names = as_names(bounds)
    check_unique(names, "the bounds")
    entries = list(map(_entry, names, bounds.values()))
    return Schema(tuple(c for c, _ in entries)), {c.name: domain for c, domain in entries}


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    check_unique((name for name, _ in pairs), "the bounds")
    return dict(pairs)


def _as_list(value: Any) -> list[Any]:
    is_list = np.iterable(value) and not isinstance(value, str | bytes | Mapping)
    return list(value) if is_list else [value]


def _entry(name: str, entry: Any) -> tuple[Column, Domain]:
    """What a template left blank counts as not given."""
    given = entry if isinstance(entry, Mapping) else {"range": entry}
    ends, levels = (_as_list(given.get(key, [])) for key in ("range", "levels"))
    has_range, integer = any(end is not None for end in ends), given.get("integer", False)
    if not has_range and not levels:
        raise InputError(f"the bounds of {name} are not filled in; give {FORMS}, or remove it")
    unknown = set(given) - {"range", "levels", "integer"}
    if unknown or (has_range and levels) or not isinstance(integer, bool):
        raise InputError(f"the bounds of {name} must be one of {FORMS}, not {entry!r}")
    if levels:
        return _category(name, levels)
    if len(ends) == 2 and all(
        isinstance(e, str | np.datetime64) or hasattr(e, "day") for e in ends
    ):
        return _date(name, ends)
    numbers = np.asarray(() if any(map(np.iterable, ends)) else ends)
    if (
        numbers.shape != (2,)
        or numbers.dtype.kind not in "iuf"
        or not (-limits.MAGNITUDE <= numbers[0] < numbers[1] <= limits.MAGNITUDE)
    ):
        raise InputError(f"the bounds of {name} must be [low, high] with low < high, not {entry!r}")
    low, high = map(float, numbers)
    if integer and (low % 1 or high % 1 or max(-low, high) >= LARGEST_WHOLE):
        raise InputError(f"{name} is an integer, so its bounds must be whole and below 2^53")
    return Column(name, "number", "integer" if integer else "float"), Range(low, high, int(integer))


def _date(name: str, ends: list[Any]) -> tuple[Column, Domain]:
    text = as_text(ends)
    low, high = read_dates_apart(text, Column(name, "date")).tolist()
    if not low < high:
        raise InputError(
            f"the bounds of {name} must be two numbers, or two dates such as 2026-01-31, with "
            f'low < high, not {ends!r}; for a category, write {{"levels": [...]}}'
        )
    form = Spelled.of(text.cast(pa.string())).form
    return Column(name, "date", form), Range(low, high, DAY * (form == "date"))


def _category(name: str, levels: list[Any]) -> tuple[Column, Domain]:
    """A missing value needs no level, so null and "" are passed over."""
    limits.check_count(len(levels), f"the number of levels of {name}", limits.LEVELS)
    if any(np.iterable(level) and not isinstance(level, str) for level in levels):
        raise InputError(f"each level of {name} must be text, a number, true or false")
    texts = {str(level) for level in levels if isinstance(level, str)} - {""}
    spelled = sorted(texts | set(level_names(v for v in levels if not isinstance(v, str))))
    if not spelled:
        raise InputError(f"the bounds of {name} list no level")
    form = "text" if texts else form_of_levels(spelled)
    return Column(name, "category", form, keeps_na="NA" in spelled), LevelList(tuple(spelled))
