"""Whole processes, in trouble."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, ROOT, blobs, spawn

import sketchlearn as sl


@pytest.fixture(autouse=True)
def _files(_own_folder):
    np.save("t.npy", blobs(200)[0])
    sl.sketch("t.npy", size=64).save("s")
    Path("out").write_text("old")


def assert_nothing_lost():
    assert Path("out").read_text() == "old"
    assert sorted(os.listdir()) == ["out", "s", "t.npy"]


def limit(kind, amount):
    return lambda: resource.setrlimit(kind, (amount, amount))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_in_mid_write_leaves_the_old_output(stop):
    sl.PCA(1).fit_sketch("s").save("s")
    command = [*COMMAND, "predict", "s", "-", "-o", "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(b"1,2,3.5\n" * 1_500_000)  # returns once several chunks are done
        process.send_signal(stop)
        assert process.wait(60) != 0 and b"Traceback" not in process.stderr.read()
    assert_nothing_lost()


def test_a_full_disk_leaves_the_old_output():
    done = spawn("merge", "s", "-o", "out", preexec_fn=limit(resource.RLIMIT_FSIZE, 1000))
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
    assert_nothing_lost()


def test_merges_into_one_total_at_once_lose_nothing():
    slowly = (
        "import time; from sketchlearn.cli import main; from sketchlearn.sketching import plain; "
        "write = plain.write_sketch; "
        "plain.write_sketch = lambda *given: (time.sleep(0.5), write(*given)); main()"
    )
    for seed in (1, 2, 3):
        sl.sketch(blobs(10, seed=seed)[0], like="s").save(f"part{seed}")
    commands = [[sys.executable, "-c", slowly, "merge", "s", f"part{n}", "-o", "s"] for n in "123"]
    assert [process.wait(100) for process in list(map(subprocess.Popen, commands))] == [0, 0, 0]
    assert sl.load("s").n_rows == 230


def test_an_unwritable_output_is_found_before_reading():
    reader, writer = os.pipe()  # never written to
    assert b"cannot write" in spawn("sketch", "-", "-o", "no/out", stdin=reader).stderr
    os.close(reader), os.close(writer)


def test_standard_input_good_and_bad():
    assert spawn("sketch", "-", "-o", "s", input=b"p,q\n1,2\n3,6\n").returncode == 0
    assert sl.load("s").mean.tolist() == [2, 4]
    done = spawn("sketch", "-", "-o", "out", input=b"p,q\n" + b"1,2\n" * 10**6 + b"1\n" * 10**6)
    assert done.returncode == 2 and done.stderr.startswith(b"error: standard input, line 1000002")
    assert_nothing_lost()


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    assert spawn("info", "s", stdout=writer).stderr == b""
    os.close(writer)


@pytest.mark.parametrize(
    ("arguments", "stream"),
    [
        ("sketch t.npy --size 1000000000", ""),
        ("fit kmeans s -k 100000000", ""),
        ("sketch -", "1," * 100_000 + "1\n"),
        ("sketch - --by g", "p,g\n" + "".join(f"1,g{n}\n" for n in range(50_000))),
    ],
    ids=["size", "K", "columns", "groups"],
)
def test_past_a_limit_the_refusal_needs_little_memory(arguments, stream):
    capped = limit(resource.RLIMIT_DATA, 1 << 30)
    done = spawn(*arguments.split(), "-o", "out", input=stream.encode(), preexec_fn=capped)
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1) and b"memory" not in done.stderr


def test_two_first_runs_at_once_and_one_with_nowhere_to_cache(tmp_path):
    """A file stands where each cache folder would go, which stops even root."""
    shutil.copytree(ROOT / "src", "locked", ignore=shutil.ignore_patterns("__pycache__"))
    for package in list(Path("locked").rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    nowhere = {
        "PYTHONPATH": "locked",
        "HOME": "out",
        "XDG_CACHE_HOME": "out",
        "NUMBA_CACHE_DIR": "",
    }
    fresh = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    processes = [
        subprocess.Popen(
            [*COMMAND, "sketch", "t.npy", "--like", "s", "-o", f"made{number}"],
            env=os.environ | settings,
            stderr=subprocess.PIPE,
        )
        for number, settings in enumerate([fresh, fresh, nowhere])
    ]
    for number, process in enumerate(processes):
        assert process.communicate(timeout=200)[1] == b""
        np.testing.assert_allclose(sl.load(f"made{number}").values, sl.load("s").values)


@pytest.mark.parametrize("line", ["--help", "info s", "merge s -o out"])
def test_light_commands_import_nothing_heavy(line):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *line.split()]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "click" in imported and not {"numba", "sklearn", "matplotlib", "pandas"} & set(imported)
