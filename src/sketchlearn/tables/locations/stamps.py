"""Notice that a file has changed since its table was opened, whatever kind of file it is."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from sketchlearn.base.errors import InputError
from sketchlearn.tables.locations.urls import File, Url

T = TypeVar("T")


@dataclass(frozen=True)
class Stamp:
    """What the file system said of a file. Writing to it or replacing it changes that."""

    path: File
    size: int | None  # which a web server need not tell
    version: tuple[int | str, ...]

    @classmethod
    def of(cls, path: File) -> "Stamp":
        if isinstance(path, Url):
            return cls(path, *path.status())
        try:
            status = path.stat()
        except FileNotFoundError:
            return cls(path, -1, ())
        return cls(path, status.st_size, (status.st_ino, status.st_mtime_ns, status.st_ctime_ns))

    @property
    def is_local(self) -> bool:
        return not isinstance(self.path, Url)

    def check(self) -> None:
        if Stamp.of(self.path) != self:
            raise InputError(
                f"{self.path} changed while it was being read; "
                "run again when nothing is writing to it, or read a copy"
            ) from None

    def on_worker(self) -> "Stamp":
        """The stamp on another machine, whose mount or copy has the same size but its own times."""
        own = Stamp.of(self.path) if self.is_local else self
        if own.size != self.size:
            raise InputError(
                f"{self.path} changed while it was being read, or a worker sees another file "
                "or none at that path"
            )
        return own


@contextmanager
def unchanged(stamps: Iterable[Stamp]) -> Iterator[None]:
    """Check the files when the block ends, and when it fails, since a change looks like damage.

    To check a URL takes a request, so those are left to `watched`.
    """
    try:
        yield
    except Exception:
        _check_local(stamps)
        raise
    _check_local(stamps)


def _check_local(stamps: Iterable[Stamp]) -> None:
    for stamp in stamps:
        if stamp.is_local:
            stamp.check()


def watched(items: Iterable[T], stamp: Stamp | None) -> Iterator[T]:
    """Pass on what is read from a file. It is checked at the end and, if local, at each item."""
    if stamp is None:
        yield from items
        return
    try:
        for item in items:
            _check_local([stamp])
            yield item
    except Exception:
        stamp.check()
        raise
    stamp.check()
