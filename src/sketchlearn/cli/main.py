"""The `sketchlearn` command, and the one place where a failure becomes a line and a status."""

import errno
import gc
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

import click

from sketchlearn import __version__
from sketchlearn.base.errors import InputError, InputWarning, without_credentials
from sketchlearn.cli import (
    arithmetic,
    bound,
    bounds,
    compare,
    compress,
    fit,
    info,
    measure,
    monitor,
    predict,
    query,
    recover,
    reduce,
    report,
    sample,
    sketch,
)
from sketchlearn.cli.output import say

MISTAKE, INTERRUPTED, CLOSED_PIPE = 2, 130, 141


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def cli() -> None:
    """Read a table once, keep a small sketch, and learn models from the sketch alone."""


for _command in (
    sketch.sketch,
    bounds.bounds,
    arithmetic.merge,
    arithmetic.subtract,
    arithmetic.convert,
    info.info,
    query.query,
    fit.fit,
    predict.predict,
    sample.sample,
    compare.compare,
    monitor.monitor,
    report.report,
    measure.measure,
    recover.recover,
    compress.compress,
    reduce.reduce,
    bound.bound,
):
    cli.add_command(_command)


def run(arguments: Sequence[str]) -> int:
    """Run a command, and return its exit status."""
    try:
        with _warnings_as_notes(), cli.make_context("sketchlearn", list(arguments)) as context:
            cli.invoke(context)
        if sys.stdout:
            sys.stdout.flush()
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        return MISTAKE
    except click.ClickException as error:
        return _fail(error.format_message())
    except InputError as error:
        return _fail(str(error))
    except MemoryError:
        return _fail("there is not enough memory for this")
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        if error.errno == errno.EPIPE:
            return CLOSED_PIPE
        where = f"{error.filename}: " if error.filename else ""
        return _fail(where + (error.strerror or str(error)))
    return 0


@contextmanager
def _warnings_as_notes() -> Iterator[None]:
    """What Python is warned of, the command says in a line."""
    with warnings.catch_warnings(action="always", category=InputWarning):
        warnings.showwarning = lambda message, *_, **__: say(f"note: {message}")
        yield


def _fail(message: str) -> int:
    say(f"error: {without_credentials(' '.join(message.split()))}")
    return MISTAKE


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # tidy up as for Ctrl-C
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Arrow's own allocator holds on to a hundred megabytes more, and is no faster here.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    gc.set_threshold(50_000)  # importing Numba makes many objects, and none is garbage
    status = run(sys.argv[1:])
    gc.freeze()  # nor need they be searched on the way out
    if status and sys.stdout:  # or Python would try the broken output again, and complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)
