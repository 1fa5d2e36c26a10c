"""Files at a URL: in object stores through Arrow, and anywhere else through fsspec."""

import io
import re
import string
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING, Any, Literal, Protocol, TypeAlias
from urllib.parse import parse_qsl, quote, unquote

from sketchlearn.base.errors import URL, InputError, need, without_credentials

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem

ARROW_SCHEMES = ("s3", "gs", "gcs", "abfs", "abfss", "hdfs", "viewfs")
WEB_SCHEMES = ("http", "https")
REQUEST_BYTES = 1 << 21  # each request waits for a round trip, so few of them should be small
CONNECT_SECONDS, SILENT_SECONDS = 30, 300
ATTEMPTS, FIRST_WAIT = 5, 0.1  # for a busy or failing server; the wait doubles each time
_SECRET_OPTION = re.compile("(?i)key|secret|token|sig|pass|cred|auth")
_VERSION_FIELDS = ("etag", "last-modified", "generation", "mtime", "modify", "created")

Status: TypeAlias = tuple[int | None, tuple[str, ...]]  # a size, and what a rewrite would change


class Store(Protocol):
    """What is needed of a file system. Its paths are called keys."""

    def is_folder(self, key: str) -> bool: ...

    def keys_below(self, key: str) -> list[str]: ...

    def status(self, key: str) -> Status: ...

    def open(self, key: str, seekable: bool) -> IO[bytes]: ...


@dataclass(frozen=True)
class ArrowStore:
    system: "FileSystem"

    def is_folder(self, key: str) -> bool:
        return self.system.get_file_info(key).type.name == "Directory"

    def keys_below(self, key: str) -> list[str]:
        from pyarrow.fs import FileSelector

        entries = self.system.get_file_info(FileSelector(key, allow_not_found=True, recursive=True))
        return [entry.path for entry in entries if entry.is_file]

    def status(self, key: str) -> Status:
        with self.system.open_input_file(key) as file:
            return file.size(), _version(file.metadata())

    def open(self, key: str, seekable: bool) -> IO[bytes]:
        if seekable:
            return self.system.open_input_file(key)
        return self.system.open_input_stream(key, compression=None, buffer_size=REQUEST_BYTES)


@dataclass(frozen=True)
class FsspecStore:
    system: Any

    def is_folder(self, key: str) -> bool:
        return self.system.isdir(key)

    def keys_below(self, key: str) -> list[str]:
        return self.system.find(key)

    def status(self, key: str) -> Status:
        self.system.invalidate_cache(key)
        details = self.system.info(key)
        if details.get("mimetype") == "text/html":
            raise ValueError("it is a web page; give the address of the file itself")
        return details["size"], _version(details)

    def open(self, key: str, seekable: bool) -> IO[bytes]:
        return self.system.open(key, "rb")


@dataclass(frozen=True)
class WebStore(FsspecStore):
    """A web server has no folders, and need not serve parts of a file unless we seek in it."""

    sizes: dict[str, int | None] = field(default_factory=dict)  # so that opening takes no request

    def is_folder(self, key: str) -> bool:
        return False

    def status(self, key: str) -> Status:
        self.sizes[key], version = super().status(key)
        return self.sizes[key], version

    def open(self, key: str, seekable: bool) -> IO[bytes]:
        if seekable:
            return self.system.open(key, "rb", cache_type="none", size=self.sizes.get(key))
        return self.system.open(key, "rb", block_size=0)


async def _web_client(**options: Any) -> Any:
    """It has no limit on a download's length, only on silence, and it follows proxy variables."""
    from aiohttp import ClientTimeout
    from aiohttp_retry import ExponentialRetry, RetryClient

    timeout = ClientTimeout(total=None, sock_connect=CONNECT_SECONDS, sock_read=SILENT_SECONDS)
    retry = ExponentialRetry(ATTEMPTS, FIRST_WAIT, statuses={429})
    return RetryClient(
        retry_options=retry, timeout=timeout, trust_env=True, requote_redirect_url=False, **options
    )


def _version(details: dict[str, object]) -> tuple[str, ...]:
    return tuple(str(details[name]) for name in sorted(details) if name.lower() in _VERSION_FIELDS)


def is_url(text: str) -> bool:
    return URL.match(text) is not None


@dataclass(frozen=True)
class Url:
    """A file or folder in a store, with those methods of `Path` that the readers use.

    It prints without its credentials or its query, so its name is safe in a note or a message.
    """

    scheme: str
    host: str
    path: PurePosixPath
    store: Store = field(repr=False, compare=False)
    key: str = field(repr=False)
    login: str = field(repr=False)  # user:password, or nothing
    query: str = field(repr=False)
    twin: int = 1  # numbers the URLs that would otherwise print alike

    @classmethod
    def parse(cls, text: str) -> "Url":
        parts = URL.match(text)
        assert parts is not None
        scheme, login = parts["scheme"].lower(), parts["login"] or ""
        place, _, query = text[parts.start("place") :].partition("?")
        host, _, path = place.partition("/")
        with explained(f"{scheme}://{place}", login, query):
            store, key = _connect(scheme, login, host, path, query)
        return cls(scheme, host, PurePosixPath("/", path), store, key, login, query)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}{self.path}" + f" ({self.twin})" * (self.twin > 1)

    @property
    def options(self) -> dict[str, str]:
        return dict(parse_qsl(self.query))

    @property
    def endpoint(self) -> str | None:
        """The server, if it is not the store's usual one."""
        return self.options.get("endpoint_override")

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def parent(self) -> "Url":
        return replace(self, path=self.path.parent, key=self.key.rpartition("/")[0])

    @property
    def parts(self) -> tuple[str, ...]:
        return self.path.parts[1:]

    def __truediv__(self, below: str) -> "Url":
        return replace(self, path=self.path / below, key=f"{self.key.rstrip('/')}/{below}")

    def absolute(self) -> "Url":
        return self

    def is_file(self) -> bool:
        """A URL is never a pipe, so it can be read again."""
        return True

    def is_dir(self) -> bool:
        with self.explained():
            return self.store.is_folder(self.key)

    def files_below(self) -> list["Url"]:
        start = len(self.key.strip("/"))
        with self.explained():
            keys = self.store.keys_below(self.key)
        return [self / key.lstrip("/")[start:].lstrip("/") for key in sorted(keys)]

    def status(self) -> Status:
        with self.explained():
            return self.store.status(self.key)

    def open(self, mode: Literal["rb"] = "rb", *, seekable: bool = True) -> io.BufferedReader:
        with self.explained():
            return io.BufferedReader(_Download(self, self.store.open(self.key, seekable)))

    @contextmanager
    def explained(self) -> Iterator[None]:
        with explained(str(self), self.login, self.query):
            yield


File: TypeAlias = Path | Url


def open_in_order(file: File) -> io.BufferedReader:
    """Open a file that will be read from its start, with no seeking."""
    return file.open(seekable=False) if isinstance(file, Url) else file.open("rb")


def size_of(file: File) -> int | None:
    return file.status()[0] if isinstance(file, Url) else file.stat().st_size


def _connect(scheme: str, login: str, host: str, path: str, query: str) -> tuple[Store, str]:
    """A store, and the key in it. A key is taken as it is written, as the stores' own tools do."""
    login = quote(login, safe=":%")  # a secret key is often pasted with its slashes
    root, options = f"{scheme}://{login}{'@' * bool(login)}{host}", f"?{query}" * bool(query)
    if scheme in ARROW_SCHEMES:
        from pyarrow.fs import FileSystem

        system, bucket = FileSystem.from_uri(f"{root}/{options}")
        return ArrowStore(system), f"{bucket.rstrip('/')}/{path}".rstrip("/")
    fsspec = need("fsspec", "urls", f"a URL that starts with {scheme}://")
    if scheme in WEB_SCHEMES:
        need("aiohttp_retry", "urls", "a web address")
        # A signature covers the address as it is spelled, so only what cannot be sent is escaped.
        rest = quote(f"{path}{options}", safe=string.punctuation)
        system = fsspec.filesystem(scheme, get_client=_web_client, encoded=True)
        return WebStore(system), f"{root}/{rest}"
    system, key = fsspec.url_to_fs(f"{root}/{path}{options}")
    return FsspecStore(system), key


@contextmanager
def explained(name: str, login: str = "", query: str = "") -> Iterator[None]:
    """Turn a store's error, which may quote the URL or a part of it, into one that is safe."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each store's library has its own kinds
        cause = error.__cause__ or error  # fsspec reports any failed request as a missing file
        missing = isinstance(cause, FileNotFoundError)
        reason = "there is no such file" if missing else str(cause) or type(cause).__name__
        if "range requests" in reason:
            reason = "this format needs a server that answers range requests; download the file"
        secrets = [login, login.partition(":")[2], query]
        secrets += [value for option, value in parse_qsl(query) if _SECRET_OPTION.search(option)]
        reason = without_credentials(" ".join(reason.split()))
        for secret in filter(None, secrets):
            for spelling in (secret, unquote(secret), quote(secret, safe="")):
                reason = reason.replace(spelling, "…")
        raise InputError(f"cannot read {name}: {reason}") from None


class _Download(io.RawIOBase):
    """A store's open file, whose failures are explained."""

    def __init__(self, url: Url, file: IO[bytes]) -> None:
        self._url, self._file, self._place = url, file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._place

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with self._url.explained():
            self._place = self._file.seek(offset, whence)
        return self._place

    def readinto(self, buffer: Any) -> int:
        with self._url.explained():
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._place += len(data)
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()
