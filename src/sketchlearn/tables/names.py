"""Find columns by name in each piece of a table."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

from sketchlearn.base import limits
from sketchlearn.base.errors import InputError, listing
from sketchlearn.tables.pieces import INDEX, NUMBER, OUTER_KEY, Header, Selection
from sketchlearn.tables.text.formula_escaping import unguarded_name

EXCLUDED, NOT_CHOSEN = "excluded", "not chosen"


def default_names(width: int) -> list[str]:
    return [f"x{index}" for index in range(width)]


def check_unique(names: Iterable[str], where: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            times = "twice" if count == 2 else f"{count} times"
            raise InputError(f"{where}: column {name} appears {times}")


def check_width(width: int, where: str) -> None:
    if width > limits.COLUMNS:
        raise InputError(f"{where} has {width:,} columns; the limit is {limits.COLUMNS:,}")


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", unguarded_name(name)).casefold().split())


def matching(wanted: Sequence[str], available: Iterable[str]) -> dict[str, str]:
    """The source's spelling of each wanted name that it has. Case and spacing only settle a tie."""
    available = dict.fromkeys(available)
    if all(name in available for name in wanted):
        return {name: name for name in wanted}
    taken = set(wanted)
    loose: dict[str, list[str]] = {}
    for name in available:
        if name not in taken:
            loose.setdefault(_folded(name), []).append(name)
    found = {}
    for name in wanted:
        matches = [name] if name in available else loose.pop(_folded(name), [])
        if len(matches) == 1:
            found[name] = matches[0]
    return found


def find(wanted: Sequence[str], available: Iterable[str], where: str) -> list[str]:
    """Each wanted name as the source spells it. It is an error if the source lacks one."""
    available = list(available)
    found = matching(wanted, available)
    if lacking := [name for name in wanted if name not in found]:
        noun = "column" if len(lacking) == 1 else "columns"
        raise InputError(
            f"{where} lacks {noun} {listing(lacking)}; it has {listing(available, 20)}"
        )
    return [found[name] for name in wanted]


def expanded(names: Sequence[str], header: Header) -> list[str]:
    """Let the name of a list column stand for all of its elements."""
    elements: dict[str, list[str]] = {}
    for name in header.kinds:
        stem, bracket, _ = name.rpartition("[")
        if bracket and stem not in header.kinds:
            elements.setdefault(stem, []).append(name)
    return [element for name in names for element in elements.get(name, [name])]


@dataclass(frozen=True)
class Binding:
    """A selection in one piece's own spelling."""

    stored: dict[str, str]  # the piece's name for each column of the schema that it has
    weights: str | None
    by: str | None
    absent: list[str]  # the columns of the schema that it lacks
    unexpected: list[str]  # its columns that the selection knows nothing of
    carried: list[str]

    @property
    def names(self) -> list[str]:
        others = filter(None, [self.weights, self.by, *self.carried])
        return list(dict.fromkeys([*self.stored.values(), *others]))


def bind(selection: Selection, header: Header, where: str) -> Binding:
    """Match by name, or by position where the piece has no names."""
    weights, by = (
        name and find([name], header.kinds, where)[0] for name in (selection.weights, selection.by)
    )
    wanted = selection.schema.names
    excluded = {_folded(name) for name, why in selection.left_out.items() if why == EXCLUDED}
    usable = [
        name
        for name, kind in header.kinds.items()
        if name not in (weights, by) and kind not in (INDEX, OUTER_KEY)
    ]
    if excluded:
        usable = [name for name in usable if _folded(name) not in excluded]
    if header.named or (not selection.fixed and all(name in header.kinds for name in wanted)):
        stored = matching(wanted, header.kinds)
    else:
        stored = _by_position(selection, header, usable, where)
    absent = [name for name in wanted if name not in stored]
    if absent and not (selection.allow_absent and stored):
        find(absent, header.kinds, where)
    read, left_out = set(stored.values()), set(map(_folded, selection.left_out))
    unexpected = [name for name in usable if name not in read and _folded(name) not in left_out]
    if selection.automatic and (extra := [n for n in unexpected if header.kinds[n] == NUMBER]):
        raise InputError(
            f"{where} has numbers in column {listing(extra)}, which the input before it "
            "does not; choose the features with --columns or --exclude"
        )
    carried = find(selection.carry, header.kinds, where)
    return Binding(stored, weights, by, absent, unexpected, carried)


def _by_position(
    selection: Selection, header: Header, usable: list[str], where: str
) -> dict[str, str]:
    """Match unnamed columns with the whole schema or, failing that, with its numbers."""
    schema = selection.schema
    numeric = [name for name in usable if header.kinds[name] == NUMBER]
    present = all(name in header.kinds for name in schema.names)
    same_names = {name: name for name in schema.names}
    if present and len(schema.numbers) < len(schema):
        return same_names
    for wanted, found in ((schema.names, usable), (schema.numbers, numeric)):
        if len(wanted) == len(found):
            in_place = wanted if set(wanted) == set(found) else found
            return dict(zip(wanted, in_place, strict=True))
    if present and list(schema.names) != default_names(len(schema)):
        return same_names
    raise InputError(
        f"{where} has {len(numeric)} unnamed numeric columns, but "
        f"{len(schema.numbers)} are needed: {listing(schema.numbers)}"
    )


def as_names(columns: Iterable[object]) -> list[str]:
    """Names as a list. A number stands for that column of an array."""
    columns = [columns] if isinstance(columns, str) else columns
    return [f"x{name}" if isinstance(name, Integral) else str(name) for name in columns]


def unasked(left_out: Mapping[str, str]) -> dict[str, str]:
    """The columns that were left out other than by the user's own choice, with the reasons."""
    return {name: why for name, why in left_out.items() if why not in (EXCLUDED, NOT_CHOSEN)}
