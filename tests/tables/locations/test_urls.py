"""Against an S3 server and a web server that these tests start on loopback."""

import functools
import http.server
import re
import threading
import traceback
from pathlib import Path

import deltalake
import fsspec
import numpy as np
import pyarrow.fs
import pytest
from helpers import assert_same_rows, mixed_table
from moto.server import ThreadedMotoServer

import sketchlearn as sl
from sketchlearn.base.errors import InputError, without_credentials
from sketchlearn.tables.table import Table

ROWS = mixed_table(300)
CSV = ROWS.to_csv(index=False).encode()
KEY, SECRET = "dummy-key", "dummy/s3cr3t+"


def read(data, **options):
    return sl.sketch(data, size=16, **options)


class Bucket:
    def __init__(self, port):
        self.server = f"127.0.0.1:{port}"
        self.query = f"region=us-east-1&scheme=http&endpoint_override={self.server}"
        self.system = pyarrow.fs.S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            region="us-east-1",
            scheme="http",
            endpoint_override=self.server,
            allow_bucket_creation=True,
        )
        self.system.create_dir("data")

    def url(self, key):
        return f"s3://{KEY}:{SECRET}@data/{key}?{self.query}"

    def put(self, key, contents):
        with self.system.open_output_stream(f"data/{key}", compression=None) as file:
            file.write(contents)
        return self.url(key)

    def upload(self, folder):
        for path in Path(folder).rglob("*"):
            if path.is_file():
                self.put(path, path.read_bytes())


@pytest.fixture(scope="module")
def bucket():
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    yield Bucket(server.get_host_and_port()[1])
    server.stop()


class Pages(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def site(tmp_path):
    """Python's own server, which cannot serve a part of a file."""
    handler = functools.partial(Pages, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_files_of_each_kind(bucket):
    ROWS.to_csv("t.csv.gz", index=False)
    ROWS.to_parquet("t.parquet", row_group_size=100)
    ROWS.to_json("t.jsonl", orient="records", lines=True, date_format="iso")
    ROWS.to_excel("t.xlsx", index=False)
    for name in ("t.csv.gz", "t.parquet", "t.jsonl", "t.xlsx"):
        assert_same_rows(read(bucket.put(f"my files/{name}", Path(name).read_bytes())), ROWS)
    np.save("t.npy", numbers := np.asfortranarray(np.arange(20.0).reshape(10, 2)))
    assert_same_rows(read(bucket.put("t.npy", Path("t.npy").read_bytes())), numbers)


def test_folders_partitions_and_globs(bucket, cli):
    ROWS.to_parquet("parts", partition_cols=["plan"])
    bucket.upload("parts")
    bucket.put("parts/_SUCCESS", b"")
    bucket.put("parts/_temporary/0.parquet", ROWS.to_parquet())
    bucket.put("parts2/0.parquet", ROWS.to_parquet())
    for given in ("parts/", "parts/**/*.parquet", "parts/plan=*"):
        assert_same_rows(read(bucket.url(given)), ROWS)
    assert read(bucket.url("parts/plan=g*/*")).n_rows == (ROWS.plan == "gold").sum()
    cli("sketch --size 16 -o s", bucket.url("parts"))
    assert "unfinished: s3://data/parts/_temporary/0.parquet" in cli.err
    cli("fit pca -k 1 -o m.json", bucket.url("parts/plan=gold"))
    cli("predict m.json -o there.csv", bucket.url("parts"))
    cli("predict m.json -o here.csv parts")
    assert Path("there.csv").read_text() == Path("here.csv").read_text()


def test_credentials_from_the_environment(bucket, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{bucket.server}")
    bucket.put("plain.csv", CSV)
    assert read(f"s3://data/plain.csv?{bucket.query}").n_rows == 300


def test_a_file_given_twice_or_rewritten(bucket):
    url = bucket.put("twice/t.csv", CSV)
    found = read([url, bucket.url("twice")])
    assert found.n_rows == 300 and "listed twice" in found.reading.notes[0]
    with pytest.raises(InputError, match="already hold the same rows"):
        found + read(ROWS, like=found)
    batches = Table(url).batches()
    next(batches)
    bucket.put("twice/t.csv", CSV.replace(b"1", b"2"))  # the same size, within the same second
    with pytest.raises(InputError, match="changed while it was being read"):
        list(batches)


def test_logged_tables(bucket):
    deltalake.write_deltalake("delta", ROWS, partition_by=["plan"])
    deltalake.DeltaTable("delta").delete("visits = 2")
    bucket.upload("delta")
    assert_same_rows(read(bucket.url("delta")), ROWS[ROWS.visits != 2])
    for given in ("delta/plan=free", "delta/*/*.parquet", "del*"):
        with pytest.raises(InputError, match="is a Delta table"):
            read(bucket.url(given))
    bucket.put("ice/metadata/v1.metadata.json", b"{}")
    bucket.put("ice/data/0.parquet", ROWS.to_parquet())
    for given in ("ice", "ic*", "ice/data/0.parquet"):
        with pytest.raises(InputError, match="is an Iceberg table"):
            read(bucket.url(given))


def test_credentials_reach_no_file_and_no_message(bucket, site, cli):
    Path("t.csv").write_bytes(b"A title\n\n" + CSV)
    Path("t.parquet").write_bytes(b"PAR1 and no more")
    web = f"http://me:s3cr3t@{site}/%s?token=s3cr3t"
    for url in (bucket.put("titled.csv", b"A title\n\n" + CSV), web % "t.csv"):
        cli("sketch --size 16 -o s", url)
        assert "titles" in cli.err and "s3cr3t" not in cli.out + cli.err
        assert "s3cr3t" not in repr(sl.load("s").reading) + cli("info s --json")
    bad = [bucket.url("none.csv"), bucket.url("none/*"), bucket.put("bad.parquet", b"PAR1")]
    bad += [bucket.url("t.csv") + "&secret=s3cr3t", web % "none.csv", web % "t.parquet", web % ""]
    for url in bad:
        with pytest.raises(InputError) as caught:
            read(url)
        assert "s3cr3t" not in "".join(traceback.format_exception(caught.value))
    assert "s3cr3t" not in cli.refuses("sketch t.csv -o", bucket.url("out.sketch"))


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://key:a/b+c@data/t.csv?region=x", "s3://data/t.csv"),
        ("s3://key:12/b@data/t.csv", "s3://data/t.csv"),
        ("https://me@x.test:p@ss@host.test/t.csv", "https://host.test/t.csv"),
        ("http://host.test:80/a@b.csv", "http://host.test:80/a@b.csv"),
        ("s3://data/at=10:30/a@b.csv", "s3://data/at=10:30/a@b.csv"),
    ],
)
def test_how_a_url_is_shown(url, shown):
    assert without_credentials(f"see {url} now") == f"see {shown} now"


def test_web_addresses(site, bucket):
    Path("t.csv").write_bytes(CSV)
    assert_same_rows(read(f"http://{site}/t.csv"), ROWS)
    assert read([f"http://{site}/t.csv?page={k}" for k in (1, 2, 2)]).n_rows == 600
    with pytest.raises(InputError, match="is a web page"):
        read(f"http://{site}/")
    with pytest.raises(InputError, match="404"):
        read(f"http://{site}/none.csv")
    ROWS.to_parquet("t.parquet")
    with pytest.raises(InputError, match="range requests"):
        read(f"http://{site}/t.parquet")
    with bucket.system.open_output_stream("data/open", metadata={"ACL": "public-read"}) as file:
        file.write(ROWS.to_parquet())
    assert_same_rows(read(f"http://{bucket.server}/data/open"), ROWS)


def test_other_schemes():
    fsspec.filesystem("memory").pipe({"/t/k=1/a.parquet": ROWS.to_parquet(), "/t/README": b"x"})
    assert read("memory://t").counts("k") == {"1": 300}
    Path("my t.csv").write_bytes(CSV)
    assert read(Path("my t.csv").absolute().as_uri()).n_rows == 300
    with pytest.raises(InputError, match=re.escape("cannot read nothing://t.csv")):
        read("nothing://t.csv")
