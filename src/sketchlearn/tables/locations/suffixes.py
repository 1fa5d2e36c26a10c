"""How the files of each format are named."""

import re

PARQUET = (".parquet", ".parq", ".pq")
JSON_LINES = (".jsonl", ".ndjson", ".json")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PLAIN = (".npy", ".csv", ".tsv")

TABLES = (*PARQUET, *_PLAIN)  # what is read from a folder
DOCUMENTS = (".jsonl", ".ndjson", *WORKBOOKS)  # and from one that has none of those
NOT_PARQUET = (*_PLAIN, *DOCUMENTS)

_COMPRESSED = re.compile(r"(?i)\.(gz|zst|zstd|bz2)$")


def without_compression(name: str) -> str:
    return _COMPRESSED.sub("", name)
