"""The one error that means "your input cannot be used", and helpers that word it."""

import re
from collections.abc import Iterable
from importlib import import_module
from typing import Any

# A login may hold a slash or an @. Digits and a slash after the colon are a port, but S3 has none.
URL = re.compile(
    r"(?P<scheme>[a-zA-Z][a-zA-Z0-9+.-]{1,30})://"
    r"(?:(?P<login>[^\s/?]*|(?:(?<=s3://)|(?![^/]*:[0-9]+/))[^\s/?@:]*:[^\s?@]*)@)?"
    r"(?P<place>[^\s?]*)(?:\?[^\s'\"]*)?"
)


class InputError(ValueError):
    """Data, a file or an option cannot be used. The message says why, in one line.

    Examples
    --------
    >>> import sketchlearn as sl
    >>> try:
    ...     sl.sketch({"age": [30, 40]}).counts("height")
    ... except sl.InputError as error:
    ...     print(error)
    the sketch lacks column height; it has age
    """


class InputWarning(UserWarning):
    """Something in the input was skipped, left out or looks mistaken.

    Examples
    --------
    Turn it into an error where nothing may be left out:

    >>> import warnings
    >>> import sketchlearn as sl
    >>> table = {"day": ["2026-01-30", None], "sales": [3, 4]}
    >>> with warnings.catch_warnings(action="error", category=sl.InputWarning):
    ...     sl.sketch_periods(table, "day")
    Traceback (most recent call last):
    sketchlearn.base.errors.InputWarning: ...
    """


def listing(names: Iterable[object], most: int = 8) -> str:
    """Join names for a message, cutting a long list short."""
    words = [str(name) for name in names]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def counted(count: int, noun: str) -> str:
    """Write a count with its noun: "1 row", "1,200 rows"."""
    plural = re.sub("(?<=[^aeiou])y$", "ie", noun) + "s"
    return f"{count:,} {noun if count == 1 else plural}"


def without_credentials(text: str) -> str:
    """Cut the login and the query, where a token may be, from each URL in a message."""
    return URL.sub(r"\g<scheme>://\g<place>", text)


def need(module: str, extra: str, purpose: str) -> Any:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"{purpose} needs the {extra} extra: pip install 'sketchlearn[{extra}]'"
        ) from None
