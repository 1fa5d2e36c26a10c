"""What a Dask cluster does with empty, changing and differing files, and with no workers."""

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

import sketchlearn as sl
from sketchlearn.base.errors import InputError, InputWarning
from sketchlearn.execution import dask
from sketchlearn.execution.scan import Scan
from sketchlearn.tables.table import Choice, Table

FRAME = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["a", "b"])
BOUNDS = {"a": (0, 1), "b": (0, 1)}
LOCAL = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "processes": False,
    "protocol": "tcp",
}


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=1, threads_per_worker=1, **LOCAL) as made:
        yield made


def test_an_empty_parquet_file(cluster, tmp_path):
    FRAME[:0].to_parquet(path := tmp_path / "empty.parquet")
    assert sl.sketch(path, like=sl.sketch(FRAME, size=16), scheduler=cluster).n_rows == 0
    assert sl.sketch(path, bounds=BOUNDS, epsilon=100, size=16, scheduler=cluster).n_rows < 50
    with pytest.raises(InputError, match="no rows"):
        sl.sketch(path, scheduler=cluster)


def test_workers_report_columns_and_changes(cluster, tmp_path):
    plan = sl.sketch(FRAME, size=16).plan
    FRAME.to_parquet(tmp_path / "1.parquet")
    FRAME.rename(columns={"b": "new"}).to_parquet(tmp_path / "2.parquet")
    table = Table(tmp_path, Choice(schema=plan.schema, allow_absent=True), remote=True)
    with dask.connected(cluster):
        Scan(table).tally(plan)
        assert (table.absent, list(table.left_out)) == (["b"], ["new"])
        FRAME[::-1].to_parquet(tmp_path / "1.parquet")
        with pytest.raises(InputError, match="changed while it was being read"):
            Scan(table).tally(plan)


def test_a_cluster_that_scales_from_zero(tmp_path):
    FRAME.to_parquet(tmp_path / "t.parquet")
    with LocalCluster(n_workers=0, threads_per_worker=1, **LOCAL) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=1000)
        assert sl.sketch(tmp_path, size=16, scheduler=cluster).n_rows == 200


def test_a_cluster_that_never_has_workers_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(dask, "QUIET_WAIT", 0.05)
    monkeypatch.setattr(dask, "LONGEST_WAIT", 0.05)
    with (
        LocalCluster(n_workers=0, **LOCAL) as cluster,
        pytest.warns(InputWarning, match="no free worker yet"),
        pytest.raises(InputError, match="no free worker"),
    ):
        sl.sketch(tmp_path, scheduler=cluster)
