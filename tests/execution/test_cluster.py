"""Against real worker processes, on loopback."""

import os
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster
from helpers import assert_same_sketch, blobs, frame

import sketchlearn as sl

ROWS, LABELS, _ = blobs(4000)
TABLE = frame(ROWS).assign(kind=LABELS.astype(str))


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_dask_arrays_and_frames_need_no_cluster():
    found = sl.sketch(da.from_array(ROWS, chunks=(300, 2)), size=32)
    assert_same_sketch(found, sl.sketch(ROWS, like=found))
    table = TABLE.assign(a=TABLE.a.mask(TABLE.index % 50 == 0))
    table["word"] = np.where(table.b > 0, "up", "down")
    found = sl.sketch(dd.from_pandas(table, npartitions=11), by="kind", size=32)
    wanted = sl.sketch(table, by="kind", like=found)
    assert found.counts("word", "a") == wanted.counts("word", "a")
    assert_same_sketch(found.group("2"), wanted.group("2"))
    assert (found.schema[0]["missing"], found.inputs) == (80, wanted.inputs)


def test_files_and_row_groups_spread_over_workers(cli, client):
    TABLE[:3000].to_parquet("a.parquet", row_group_size=250)
    TABLE[3000:].to_csv("b.csv", index=False)
    cli("sketch a.parquet b.csv --by kind --size 32 -o s --scheduler", client.scheduler.address)
    assert_same_sketch(sl.load("s"), sl.sketch(TABLE, by="kind", like="s"))
    Path("b.csv").write_text("a,b,c,kind\n1,2,3,0\n1,oops,3,0\n4,5,6,0\n")
    assert "line 3, column b" in cli.refuses(
        "sketch b.csv --like s -o t --scheduler", client.scheduler.address
    )


def test_every_row_counts_once_when_a_worker_is_killed(client, tmp_path):
    def load(rows, block_id=None, fuse=str(tmp_path / "fuse")):
        if block_id == (13, 0) and not os.path.exists(fuse):
            os.mkdir(fuse)
            os.kill(os.getpid(), 9)
        return rows

    wanted = sl.sketch(ROWS, size=32)
    array = da.from_array(ROWS, chunks=(200, 3)).map_blocks(load, meta=ROWS[:0])
    assert_same_sketch(sl.sketch(array, like=wanted, scheduler=client), wanted)
    assert (tmp_path / "fuse").exists()


def test_noise_is_added_once(client):
    settings = {"bounds": dict.fromkeys(range(3), (-99, 99)), "size": 1024}
    private = sl.sketch(
        da.from_array(ROWS, chunks=(250, 3)), epsilon=1, delta=1e-6, scheduler=client, **settings
    )
    noise = private.parts[0].sums - sl.sketch(ROWS, **settings).parts[0].sums
    assert np.mean(np.abs(noise) ** 2) / 2 == pytest.approx(
        private.release.variances[0, 3], rel=0.2
    )
    assert len(private.privacy.releases) == 1
