"""Against Spark in local mode, on loopback."""

import os
import shutil
import sys

import numpy as np
import pytest
from helpers import assert_same_rows, assert_same_sketch, mixed_table

import sketchlearn as sl
from sketchlearn.base.errors import InputError
from sketchlearn.execution.request import Request

pytestmark = pytest.mark.skipif(
    not (shutil.which("java") or os.environ.get("JAVA_HOME")), reason="Spark needs Java 17 or later"
)

ROWS = mixed_table(3000).rename(columns={"visits": "visits.total"})


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # the JVM starts sooner
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.sql.execution.arrow.maxRecordsPerBatch": "200",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        # One worker, and two tries for each task.
        session = SparkSession.builder.master("local[1,2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(scope="module")
def frame(spark, tmp_path_factory):
    path = tmp_path_factory.mktemp("spark") / "t.parquet"
    ROWS.assign(customer=[f"c{k}" for k in ROWS.index]).to_parquet(path, coerce_timestamps="us")
    return spark.read.parquet(str(path)).repartition(6).cache()


def test_a_frame_gives_the_local_sketch(frame):
    found = sl.sketch(frame, by="plan", size=32)
    assert list(found.left_out) == ["customer"]
    assert_same_rows(found, ROWS, by="plan")
    assert_same_sketch(found.group("gold"), sl.sketch(ROWS, by="plan", like=found).group("gold"))


def test_every_row_counts_once_when_a_task_is_retried(frame, tmp_path):
    fuse = str(tmp_path / "fuse")

    def flaky(batches):
        from pyspark import TaskContext

        for number, batch in enumerate(batches):
            yield batch
            if number == 1 and TaskContext.get().partitionId() == 1 and os.path.exists(fuse):
                os.remove(fuse)
                raise OSError("this task fails once, after some of its rows")

    first, rows = sl.sketch(ROWS, size=32), frame.drop("customer").coalesce(2)
    rows = rows.withColumnRenamed("visits.total", "v")
    rows = rows.mapInArrow(flaky, rows.schema).withColumnRenamed("v", "visits.total")
    # The fuse is set once the columns have been looked at, so that it is the sum that fails.
    found = Request.of(rows, like=first, on_open=lambda _: open(fuse, "w").close()).sketch()
    assert not os.path.exists(fuse)
    assert_same_rows(found, ROWS)


def test_noise_is_added_once(frame):
    settings = {"bounds": {"visits.total": (0, 30), "age": (0, 99)}, "size": 1024}
    private = sl.sketch(frame.coalesce(3), epsilon=1, delta=1e-6, **settings)
    noise = private.parts[0].sums - sl.sketch(ROWS, **settings).parts[0].sums
    assert np.mean(np.abs(noise) ** 2) / 2 == pytest.approx(
        private.release.variances[0, 3], rel=0.25
    )


def test_a_bad_cell_is_named(frame):
    with pytest.raises(InputError, match="partition 0: .*column w: a weight cannot be negative"):
        weighted = frame.coalesce(1).selectExpr("age", "-1 as w")
        sl.sketch(weighted, sample_weight="w", like=sl.sketch(ROWS[["age"]], size=16))


def test_an_interval_stops_nothing_and_a_unit_is_refused(spark):
    frame = spark.sql("select id * 2 as v, interval 1 year as span from range(3)")
    assert sl.sketch(frame, size=8, exclude=["span"]).mean == [2]
    with pytest.raises(InputError, match="cannot run on a cluster"):
        sl.sketch(frame, bounds={"v": [0, 9]}, epsilon=1, unit="span", max_rows=1)
