import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import sketchlearn

PACKAGE = Path(sketchlearn.__file__).parent
KERNEL = """
from sketchlearn.base.factor import FACTOR
from sketchlearn.base.jit import compiled
from sketchlearn.base.vectors import LANES

@compiled
def value():
    return FACTOR * LANES
"""
RUN = """
import sys
from sketchlearn.base import vectors
vectors.LANES = int(sys.argv[1])
from sketchlearn.base.trial import value
print(value(), len(value.stats.cache_hits))
"""


def test_the_cache_follows_every_source_and_the_vector_width(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "sketchlearn", ignore=shutil.ignore_patterns("__pycache__"))
    folder, cache = tmp_path / "sketchlearn/base", tmp_path / "cache"
    (folder / "trial.py").write_text(KERNEL)
    env = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(cache)}

    def value_and_hits(factor, lanes):
        (folder / "factor.py").write_text(f"FACTOR = {factor}")
        return subprocess.check_output([sys.executable, "-c", RUN, str(lanes)], env=env).split()

    assert value_and_hits(1, 8) == [b"8", b"0"]
    assert value_and_hits(1, 16) == [b"16", b"0"]
    assert value_and_hits(1, 8) == [b"8", b"1"]
    assert value_and_hits(10, 8) == [b"80", b"0"]
    assert len(list(cache.rglob("*.nb?"))) == 2


def test_files_with_kernels_import_in_the_way_that_the_digest_follows():
    for path in PACKAGE.rglob("*.py"):
        if "base.jit import" in (source := path.read_text()):
            for module in re.findall(r"(?m)^from (sketchlearn\S*) import", source):
                assert (PACKAGE.parent / f"{module.replace('.', '/')}.py").is_file(), path
