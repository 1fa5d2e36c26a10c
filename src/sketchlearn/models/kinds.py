"""The names by which a user chooses a model. The command reads them before it loads any model."""

from collections.abc import Sequence

from sketchlearn.base.errors import InputError, listing

CLASSIFIERS = ("auto", "blend", "trees")
REGRESSIONS = ("linear", "additive", "mixture", "trees")
OF_EVERY_COLUMN = ("additive", "trees")  # the other regressions use only numbers by default
DECODERS = ("density", "clomp", "clompr", "descent")
COVARIANCE_TYPES = ("full", "diag", "spherical", "tied")


def check_choice(given: str, known: Sequence[str], what: str) -> None:
    if given not in known:
        raise InputError(f"{what} must be one of {listing(known)}, not {given!r}")
