"""Outputs that are either complete or absent, and never on top of an input.

The atomic write is done by hand because `tempfile`, and the libraries built on it, give the new
file a name from the start. A killed process would then leave a partial file behind, and an output
would be readable only by its owner whatever the umask.
"""

import errno
import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeAlias

from sketchlearn.base.errors import InputError

PathLike: TypeAlias = "str | os.PathLike[str]"


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse an output that could not be written or is an input, before any long work starts."""
    if os.path.exists(path) and any(
        os.path.exists(i) and os.path.samefile(i, path) for i in inputs
    ):
        raise InputError(f"the output {path} is also an input; choose another name")
    with _temporary_file(path):
        pass


def updating(path: PathLike, source: PathLike) -> AbstractContextManager[object]:
    """If the output is made from its own old contents, wait until no other process is doing so."""
    target = Path(os.path.realpath(path))
    is_own = target == Path(os.path.realpath(source)) and target.exists()
    return exclusively(target) if is_own else nullcontext()


def exclusively(target: Path) -> AbstractContextManager[object]:
    """The lock is a hidden file beside the target. It is freed even if its process is killed."""
    from filelock import FileLock

    return FileLock(target.with_name(f".{target.name}.lock"))


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` if, and only if, the block ends normally."""
    target = Path(os.path.realpath(path))
    with _temporary_file(path) as (file, name):
        yield file
        file.flush()
        os.fsync(file.fileno())
        if not name.exists():  # an unnamed file must be linked into the folder to be renamed
            folder = os.open(target.parent, os.O_RDONLY)  # giving one makes Python call linkat
            try:
                os.link(f"/proc/self/fd/{file.fileno()}", name.name, dst_dir_fd=folder)
            finally:
                os.close(folder)
        file.close()
        if target.exists():
            shutil.copymode(target, name)
        os.replace(name, target)


@contextmanager
def _temporary_file(path: PathLike) -> Iterator[tuple[BinaryIO, Path]]:
    """An open file in the output's folder, and the temporary name that it has or can be given."""
    target = Path(os.path.realpath(path))
    name = target.with_name(f".sketchlearn-{secrets.token_hex(8)}.tmp")
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is a folder or a device, not a file")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only")
    try:
        file = _unnamed_file(target.parent) or name.open("xb")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    try:
        with file:
            yield file, name
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise InputError(f"cannot write {path}: {os.strerror(error.errno)}") from None
        raise
    finally:
        name.unlink(missing_ok=True)


def _unnamed_file(folder: Path) -> BinaryIO | None:
    """On Linux, a file with no name, which vanishes even when the process is killed."""
    if not hasattr(os, "O_TMPFILE") or not os.path.isdir("/proc/self/fd"):
        return None
    try:
        return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    except OSError:  # not every file system has them
        return None


def write_json(path: PathLike, fields: Mapping[str, object], ensure_ascii: bool = True) -> None:
    """One entry to a line, so that a person can read the file, and long lists do not fill it."""
    text = partial(json.dumps, ensure_ascii=ensure_ascii)
    lines = (f"  {text(key)}: {text(value)}" for key, value in fields.items())
    with replacing(path) as file:
        file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode())
