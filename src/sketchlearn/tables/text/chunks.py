"""Cut a text stream into chunks that end where a row ends, and parse them with Arrow."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.csv

from sketchlearn.base.errors import InputError
from sketchlearn.tables.arrow_types import plain_columns
from sketchlearn.tables.missing import AMONG_NUMBERS_AS_WRITTEN
from sketchlearn.tables.pieces import Columns, ReadOptions
from sketchlearn.tables.text.numbers import is_number

CHUNK = 1 << 20  # characters in the first chunk, which is looked at several times
LATER_CHUNKS = 8  # times as long
TAIL = 1 << 12  # characters before the last quote of a chunk, in which one that closes is sought
LONGEST_ROW = 1 << 23  # characters, so that an unclosed quote cannot fill the memory
_QUOTED = r'"(?:[^"\n]++|"")*+"'
_CODECS = {"gzip": rb"\x1f", "zstd": rb"\x28\xb5\x2f\xfd", "bz2": rb"BZh[1-9](1AY|\x17rE)"}


@contextmanager
def decoded(
    file: io.BufferedReader, options: ReadOptions, where: str
) -> Iterator[io.TextIOWrapper]:
    """A file's text, whether or not it is compressed."""
    start = file.peek(8)
    codec = next((name for name, magic in _CODECS.items() if re.match(magic, start)), None)
    binary = pa.CompressedInputStream(file, codec) if codec else file
    # A stray byte in a column that nobody reads does no harm; in one that is read, it is found.
    with io.TextIOWrapper(binary, options.encoding or "utf-8-sig", errors="replace") as text:
        try:
            yield text
        except UnicodeError:
            raise InputError(f"{where} is not {text.encoding} text") from None
        except OSError as error:
            if codec and "Truncated" in str(error):
                raise InputError(f"{where} is cut short: its {codec} data ends early") from None
            raise InputError(f"{where} is damaged: {error}") if codec else error from None


def read_lines(
    file: io.BufferedReader, options: ReadOptions, where: str, strict: bool
) -> Iterator[str]:
    """Chunks of the lines that the user does not skip. Unless `strict`, no line is an error."""
    skip, held, size = options.skip or 0, "", CHUNK
    with decoded(file, options, where) as text:
        while chunk := text.read(size):
            size = min(LATER_CHUNKS * CHUNK, LONGEST_ROW - 1)  # so only its last line is long
            chunk += (rest := text.readline(LONGEST_ROW))
            check_text(chunk if strict else "", where)
            if len(chunk) - (last := chunk.rfind("\n", 0, -1) + 1) >= LONGEST_ROW:
                if strict:
                    raise InputError(f"{where} has a line of over {LONGEST_ROW:,} characters")
                while rest and not rest.endswith("\n"):
                    rest = text.readline(LONGEST_ROW)
                chunk = chunk[:last] + "\0"
            *above, chunk = (chunk if chunk.endswith("\n") else chunk + "\n").split("\n", skip)
            chunk, skip = held + chunk, skip - len(above)
            end = len(chunk)
            for _ in range(min(options.skip_footer or 0, end)):
                end = chunk[:end].rstrip().rfind("\n") + 1
            held = chunk[end:]
            if end:
                yield chunk[:end]


def check_text(chunk: str, where: str) -> None:
    if "\0" in chunk:
        if re.search(".\0(.\0)*\n\0", chunk[:10_000]):
            raise InputError(f"{where} looks like UTF-16 text; read it with --encoding utf-16")
        raise InputError(
            f"{where} holds binary data; a table is text, which may be compressed with gzip, zstd "
            "or bz2, or a Parquet, .xlsx or .npy file"
        )


def line_count(chunk: str) -> int:
    """Three times as fast as `str.count`."""
    return int(np.count_nonzero(np.frombuffer(chunk.encode(errors="replace"), np.uint8) == 10))


def first_lines(chunk: str, count: int) -> str:
    return chunk[: len(chunk) - len(chunk.split("\n", count)[-1])]


@dataclass
class Row:
    line: int  # its first, counted from 1
    last_line: int
    cells: list[str]

    @cached_property
    def numbers(self) -> list[str]:
        return [cell.strip() for cell in self.cells if is_number(cell)]

    @property
    def filled(self) -> int:
        """Cells that are not empty. The first always counts, since a row index has no name."""
        return 1 + sum(bool(cell.strip()) for cell in self.cells[1:])

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("# ") or self.cells[0] == "#"


def split_rows(text: str, delimiter: str, above: int = 0) -> Iterator[Row]:
    """The rows of text that lies below `above` lines. It is slow: for heads and messages."""
    reader, line = csv.reader(io.StringIO(text), delimiter=delimiter), above
    try:
        for cells in reader:
            if cells:
                yield Row(line + 1, above + reader.line_num, cells)
            line = above + reader.line_num
    except csv.Error:  # a cell of over 128 KB; Arrow reads those
        return


def standard(text: str, delimiter: str) -> str:
    """Rewrite what Arrow cannot parse, each line by itself.

    That is cells aligned with blanks, blanks before an opening quote, and quotes written as \\".
    """
    if delimiter == " ":
        text = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
    if '"' in text and ' "' in text:
        text = re.sub(re.escape(delimiter) + ' +"', lambda _: delimiter + '"', text)
    if "\\" in text and '\\"' in text:
        text = re.sub(r'(?m)^.*\\"\w.*', lambda line: line[0].replace('\\"', '""'), text)
    return text


@cache
def _closed_rows(delimiter: str) -> re.Pattern[str]:
    """Matches rows for as long as each closes its quotes."""
    edge = re.escape(delimiter) + r"\n"
    return re.compile(
        r'(?:(?:[^"\n]++'
        rf'|(?<=[^{edge}])"'  # a quote inside a cell, as in 5" disk
        rf"|{_QUOTED}"
        rf'|"(?:[^"]++|"")*+"(?![^{edge}])'  # a cell of several lines ends with its quote
        r")*+\n)*+"
    )


def _end_of_rows(chunk: str, delimiter: str, start: int = 0) -> int:
    match = _closed_rows(delimiter).match(chunk, start) if '"' in chunk else None
    return match.end() if match else len(chunk)


def whole_rows(
    chunks: Iterable[str], line: int, delimiter: str, where: str
) -> Iterator[tuple[str, int]]:
    """Chunks that do not end inside quotes, each with the number of its first line.

    A lone quote that ends a cell leaves the text outside quotes, whatever came before it. So quotes
    are followed only from such a one near the end, and `check_quotes` is left to see to the rest.
    """
    edge, carried = re.escape(delimiter) + r"\n", ""
    closing = re.compile(rf'[^"{edge}]"[{edge}]')
    for chunk in chunks:
        chunk = carried + standard(chunk, delimiter)
        last = chunk.rfind('"')
        found = closing.search(chunk, max(last - TAIL, 0), last + 2)
        start = found.end() if found else 0
        if (end := _end_of_rows(chunk, delimiter, start)) == start:
            end = _end_of_rows(chunk, delimiter)
        chunk, carried = chunk[:end], chunk[end:]
        if chunk:
            yield chunk, line
        line += line_count(chunk)
        if len(carried) > LONGEST_ROW:
            break
    check_quotes(carried, line, delimiter, where)


def check_quotes(chunk: str, line: int, delimiter: str, where: str) -> None:
    if (end := _end_of_rows(chunk, delimiter)) < len(chunk):
        line += chunk.count("\n", 0, end)
        raise InputError(f"{where}, line {line}: a quote opens here and is never closed")


def parse(
    chunk: str,
    delimiter: str,
    names: Sequence[str],
    types: dict[str, pa.DataType],
    skips: Callable[[str], bool],
    na: Sequence[str],
    decimal: str = ".",
    bare_na: bool = False,
) -> Columns:
    """The columns in `types`; nothing if there are no rows.

    A row of the wrong width raises ArrowInvalid, unless `skips` is true of its text. With
    `bare_na`, which is for text alone, an NA without quotes is null.
    """
    # Arrow would drop a byte-order mark from the first row, unless that is an empty one.
    data = ("\n" * chunk.startswith("\ufeff") + chunk or "\n").encode(errors="replace")
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 2),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values='"' in chunk,
            invalid_row_handler=lambda row: "skip" if skips(row.text) else "error",
        ),
        pyarrow.csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=["NA"] if bare_na else AMONG_NUMBERS_AS_WRITTEN,
            strings_can_be_null=bare_na,
            quoted_strings_can_be_null=not bare_na,
            decimal_point=decimal,
            check_utf8=False,
        ),
    )
    columns = plain_columns(table, na, coded=types) if len(table) else {}
    return {name: own.fill_null("") for name, own in columns.items()} if bare_na else columns


def parse_apart(
    chunk: str, delimiters: str, names: Sequence[str], wanted: Sequence[str], na: Sequence[str]
) -> Iterator[Columns]:
    """Parse so that no line affects another. Lines that no delimiter fits are left out."""
    types, unfit = dict.fromkeys(wanted, pa.string()), list[str]()
    chunk = chunk.replace("\0", "\ufffd")

    def put_aside(line: str) -> bool:
        unfit.append(line)
        return True

    for mark in delimiters:
        chunk, edge, unclosed = standard(chunk, mark), re.escape(mark), []
        if len(names) > 1 and mark not in chunk:
            continue
        if '"' in chunk:  # an open quote would run on into the next line
            cell = rf'(?:{_QUOTED}|(?!"))[^{edge}\n]*+'
            pattern = re.compile(rf"(?m)^(?!{cell}(?:{edge}{cell})*+$).+")
            unclosed, chunk = pattern.findall(chunk), pattern.sub("", chunk)
        yield parse(chunk, mark, names, types, put_aside, na)
        if len(delimiters) == 1 or len(names) == 1:
            # A line with one cell too many ends in a delimiter, or starts with a row name from R.
            name = _QUOTED if len(names) == 1 else rf'(?:{_QUOTED}|[^{edge}".]++)'
            found = list(map(re.compile(rf"(.*){edge} *|{name}{edge}(.*)").fullmatch, unfit))
            unfit[:] = [line for line, match in zip(unfit, found, strict=True) if not match]
            mended = "\n".join(match[1] or match[2] or "" for match in found if match)
            yield parse(mended, mark, names, types, lambda _: True, na)
        chunk = "\n".join(unclosed + unfit)
        unfit.clear()
