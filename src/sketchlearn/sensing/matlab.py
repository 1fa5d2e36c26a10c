"""Arrays from MATLAB's files. `scan.mat:NAME` names one variable among several."""

import os
import re
import warnings
from typing import Any

import numpy as np
from scipy import sparse

from sketchlearn.base import limits
from sketchlearn.base.errors import InputError, listing
from sketchlearn.base.files import PathLike

_NAMED = re.compile(r"(?is)(.*\.mat)(?::(\w+))?")
_NUMERIC = re.compile(r"double|single|logical|sparse|u?int\d+")  # MATLAB's classes


def is_matlab(path: PathLike) -> bool:
    return bool(_NAMED.fullmatch(os.fspath(path)))


def file_of(path: str) -> str:
    """The path without the name of a variable."""
    return named[1] if (named := _NAMED.fullmatch(path)) else path


def read_matlab(path: PathLike) -> Any:
    """The variable that the path names, or else the file's only array of numbers."""
    from scipy import io

    file, name = _NAMED.findall(os.fspath(path))[0]
    with open(file, "rb") as stream, warnings.catch_warnings(action="ignore"):
        try:
            name, kind = _chosen(file, name, io.whosmat(stream))
            array = io.loadmat(stream, variable_names=[name])[name]
            if sparse.issparse(array):
                array = sparse.csc_array(array)
                array.check_format()
                return array
        except InputError:
            raise
        except NotImplementedError:
            raise InputError(
                f"{file} is of version 7.3, which SciPy cannot read; in MATLAB, load it and save "
                "it again with the option '-v7', or read it with h5py and save it as .npy"
            ) from None
        except Exception:  # SciPy's parser raises many kinds
            raise InputError(f"{file} is damaged, or is not a MATLAB file") from None
    # MATLAB stores whole numbers in the smallest type that holds them, whatever their class.
    return array if np.iscomplexobj(array) else array.astype(bool if kind == "logical" else kind)


def _chosen(file: str, name: str, variables: list[tuple[str, Any, str]]) -> tuple[str, str]:
    """The name and the class of the variable to read. Single numbers are settings, not data."""
    arrays = {key: (shape, kind) for key, shape, kind in variables if _NUMERIC.fullmatch(kind)}
    candidates = [key for key, (shape, _) in arrays.items() if max(shape) > 1]
    if not candidates and name not in arrays:
        raise InputError(f"{file} holds no array of numbers outside a struct or a cell")
    if not name and len(candidates) == 1:
        name = candidates[0]
    if name not in arrays:
        raise InputError(
            f"{file} holds {listing(candidates)}; name one of them, as in {file}:{candidates[0]}"
        )
    shape, kind = arrays[name]
    if kind not in ("sparse", "logical"):  # a sparse mask has the class of a dense one
        limits.check_bytes(8 * np.prod(shape, dtype=float), f"{file}:{name}", "save one slice")
    return name, kind
