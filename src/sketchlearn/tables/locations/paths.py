"""From paths, URLs, folders and globs to the files of a table."""

import fnmatch
import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from sketchlearn.base.errors import InputError, listing
from sketchlearn.base.files import PathLike
from sketchlearn.tables.locations.lakes import (
    folders_above,
    folders_with_logs,
    is_delta,
    refuse_logged_tables,
)
from sketchlearn.tables.locations.suffixes import (
    DOCUMENTS,
    NOT_PARQUET,
    TABLES,
    without_compression,
)
from sketchlearn.tables.locations.urls import WEB_SCHEMES, File, Url, is_url


@dataclass(frozen=True)
class Found:
    """A file, a Delta table's folder, or standard input if there is no path."""

    path: File | None
    depth: int = 0  # how many of its folders lie below the path that the user gave
    is_delta: bool = False

    def local_paths(self) -> list[PathLike]:
        """What an output must not replace."""
        if isinstance(self.path, Url):
            return []
        if self.path and self.is_delta:
            return [path for path in self.path.rglob("*") if path.suffix in (".parquet", ".json")]
        return [self.path or "/dev/stdin"]


def find_files(patterns: Iterable[PathLike], notes: list[str]) -> list[Found]:
    """Each file once, in the order given."""
    files: dict[object, Found] = {}
    for pattern in (os.fspath(pattern) for pattern in patterns):
        for file in _expand(pattern, notes):
            key = _identity(file.path)
            if key in files:
                notes.append(f"{file.path or 'standard input'} is listed twice, and was read once")
            files.setdefault(key, file)
    # An export to CSV that was saved in a logged table's folder is not one of that table's files.
    paths = (file.path for file in files.values() if isinstance(file.path, Path))
    real = (path.resolve() for path in paths if path.is_file())
    refuse_logged_tables(path.parent for path in real if not _is_named(path.name, NOT_PARQUET))
    return _named_apart(files.values())


def _identity(path: File | None) -> object:
    if isinstance(path, Url):
        return path.scheme, path.host, path.endpoint, path.key
    return path and os.path.realpath(path)


def _named_apart(files: Iterable[Found]) -> list[Found]:
    """Number the URLs that differ only in their queries, which are never shown."""
    seen, named = Counter[str](), []
    for file in files:
        if isinstance(file.path, Url):
            seen[str(file.path)] += 1
            file = replace(file, path=replace(file.path, twin=seen[str(file.path)]))
        named.append(file)
    return named


def _expand(pattern: str, notes: list[str]) -> list[Found]:
    if pattern == "-":
        return [Found(None)]
    if pattern.startswith("file://"):
        from urllib.request import url2pathname  # which knows of drive letters, and loads slowly

        pattern = url2pathname(urlsplit(pattern).path)
    if is_url(pattern):
        return _expand_url(Url.parse(pattern), notes)
    pattern = os.path.expanduser(pattern)
    paths, given = [Path(pattern)], len(Path(pattern).parts)
    if not os.path.exists(pattern):  # a name that exists is never a glob, brackets or not
        paths, given = _matches(pattern, notes)
    found: list[Found] = []
    for path in paths:
        if is_delta(path):
            found.append(Found(path, is_delta=True))
        else:
            found += _below(_in_folder(path, notes) if path.is_dir() else [path], given)
    return found


def _below(files: Sequence[File], given: int) -> list[Found]:
    """`given` is how many parts of their paths the user spelled out."""
    return [Found(file, max(len(file.parent.parts) - given, 0)) for file in files]


def _matches(pattern: str, notes: list[str]) -> tuple[list[Path], int]:
    """What a glob matches, and how many parts of it come before the first wildcard."""
    found, wildcards = glob.glob(pattern.replace("[", "[[]"), recursive=True), set("*?")
    if not found:
        found, wildcards = glob.glob(pattern, recursive=True), set("*?[")
    parts = Path(pattern).parts
    given = next((k for k, part in enumerate(parts) if wildcards & set(part)), len(parts))
    paths: list[Path] = []
    skipped: list[Path] = []
    for path in map(Path, sorted(found)):
        if not ("**" in pattern and path.is_dir()):
            (paths if _is_wanted(path.parts[given:], parts[given:]) else skipped).append(path)
    _note_markers(skipped, notes)
    if not paths:
        outside = " outside hidden and marker folders" if skipped else ""
        raise InputError(f"no file matches {pattern}{outside}")
    return paths, given


def _expand_url(url: Url, notes: list[str]) -> list[Found]:
    """A store lists all that lies below a folder at once, so a glob filters that list."""
    given = next((k for k, part in enumerate(url.parts) if "*" in part), len(url.parts))
    wildcards, folder = url.parts[given:], url
    if url.scheme in WEB_SCHEMES or not (wildcards or url.is_dir()):
        refuse_logged_tables([] if _is_named(url.name, NOT_PARQUET) else [url.parent])
        return [Found(url)]
    if not wildcards and is_delta(url):
        return [Found(url, is_delta=True)]
    for _ in wildcards:
        folder = folder.parent
    pattern = _glob_pattern(wildcards)
    matched: list[File] = []
    in_folders: list[File] = []
    skipped: list[File] = []
    listed = folder.files_below()
    for file in listed:
        below = file.parts[given:]
        if match := pattern.match("".join(f"{part}/" for part in below)):
            kept = matched if match.end() == len(match.string) else in_folders
            (kept if _is_wanted(below, wildcards) else skipped).append(file)
    _note_markers(skipped, notes)
    if not matched and not in_folders:
        raise InputError(f"no file matches {url}")
    files = sorted([*matched, *_tables_among(in_folders, notes)], key=_in_order)
    # To ask about a folder takes requests, so the list says which of those below are in doubt.
    parts = [file for file in files if in_folders or not _is_named(file.name, NOT_PARQUET)]
    read = {above for file in parts for above in folders_above(file)}
    refuse_logged_tables(read & {folder, *folders_with_logs(listed)})
    return _below(files, given)


def _glob_pattern(parts: Sequence[str]) -> re.Pattern[str]:
    """For the start of a path in which every name ends with a slash."""
    names = (re.escape(part).replace(r"\*", "[^/]*") + "/" for part in parts)
    return re.compile("".join(names).replace("[^/]*[^/]*/", "(?:[^/]*/)*"))


def _is_wanted(names: Sequence[str], wildcards: Sequence[str]) -> bool:
    """Whether a path has no markers, but for those that the glob spells out."""
    asked_for = [part for part in wildcards if part.startswith(("_", "."))]
    markers = filter(_is_marker, names)
    return all(any(fnmatch.fnmatch(marker, own) for own in asked_for) for marker in markers)


def _is_marker(name: str) -> bool:
    """Hidden files, Excel's locks, and what Spark leaves beside its data, such as _temporary/."""
    is_data = "=" in name or _is_named(name, TABLES)
    return name.startswith((".", "~$")) or (name.startswith("_") and not is_data)


def _is_named(name: str, suffixes: tuple[str, ...]) -> bool:
    return without_compression(name).lower().endswith(suffixes)


def _note_markers(skipped: Sequence[File], notes: list[str]) -> None:
    """Name those that are, or hold, tables. A checksum or an empty _SUCCESS is not worth a note."""

    def holds_table(path: File) -> bool:
        inside = os.walk(path) if isinstance(path, Path) else ()
        names = [path.name, *(name for *_, names in inside for name in names)]
        return any(_is_named(name, TABLES) for name in names)

    if tables := sorted(filter(holds_table, skipped), key=_in_order):
        notes.append(f"skipped, as hidden or unfinished: {listing(tables, 3)}")


def _in_order(path: File) -> tuple[str, ...]:
    return path.parts


def _in_folder(folder: Path, notes: list[str]) -> list[File]:
    def refuse(error: OSError) -> None:
        raise error

    files, markers, walked = [], [], []
    for root, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        walked.append(Path(root))
        markers += [Path(root, name) for name in (*folders, *names) if _is_marker(name)]
        folders[:] = [name for name in folders if not _is_marker(name)]
        files += [Path(root, name) for name in names if not _is_marker(name)]
    refuse_logged_tables(walked)
    _note_markers(markers, notes)
    if not files:
        raise InputError(f"the folder {folder} holds no files")
    return _tables_among(files, notes)


def _tables_among(files: Sequence[File], notes: list[str]) -> list[File]:
    """A workbook or JSON beside other tables is often a copy or a log, so it is not one of them."""
    kinds = ([path for path in files if _is_named(path.name, k)] for k in (TABLES, DOCUMENTS))
    tables = sorted(next(filter(None, kinds), files), key=_in_order)
    if others := sorted(set(files) - set(tables), key=_in_order):
        notes.append(f"skipped, as not named like tables: {listing(others, 3)}")
    # zstd keeps the file that it compresses, and to read both would count each row twice.
    originals: dict[str, File] = {}
    for path in tables:
        if (original := originals.setdefault(without_compression(str(path)), path)) != path:
            notes.append(f"{path} was skipped, as a compressed copy of {original.name}")
    return list(originals.values())
