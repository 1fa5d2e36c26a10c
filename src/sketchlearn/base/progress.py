"""A progress bar on standard error, shown only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(title: str, shown: bool = True) -> Iterator[Callable[[float | None, str], None]]:
    """Yield a function that takes the share done, if that is known, and a few words of detail."""
    if not (shown and sys.stderr and sys.stderr.isatty()):
        yield lambda share, detail: None
        return
    from tqdm import tqdm

    measured = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    with tqdm(desc=title, total=1.0, leave=False, bar_format=measured, miniters=0) as bar:

        def advance(share: float | None, detail: str) -> None:
            bar.bar_format = "{desc} {elapsed}{postfix}" if share is None else measured
            bar.set_postfix_str(detail, refresh=False)
            bar.update(min(share or 0.0, 1.0) - bar.n)

        yield advance
