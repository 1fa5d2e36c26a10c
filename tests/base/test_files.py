import errno
from pathlib import Path

import pytest

from sketchlearn.base.errors import InputError
from sketchlearn.base.files import replacing


def test_a_full_disk_names_the_file_and_leaves_the_old_one():
    Path("total").write_text("old")
    with pytest.raises(InputError, match="cannot write total: No space"), replacing("total"):
        raise OSError(errno.ENOSPC, "whatever the library says")
    assert Path("total").read_text() == "old"
