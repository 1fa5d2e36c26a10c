"""How the web client behaves, against a server on loopback that these tests start."""

import http.server
import threading

import numpy as np
import pandas as pd
import pytest

import sketchlearn as sl
from sketchlearn.tables.locations.urls import Url

CSV = b"a\n1\n3\n"


class Handler(http.server.BaseHTTPRequestHandler):
    """Serves one file, in part if asked, once it has failed with each of `server.failures`."""

    def do_GET(self):
        server, body, status = self.server, self.server.body, 200
        server.asked.append(self.path)
        if server.failures:
            self.send_error(server.failures.pop())
            return
        if span := self.headers["Range"]:
            first, last = map(int, span.removeprefix("bytes=").split("-"))
            body, status = body[first : last + 1], 206
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        own.body, own.asked, own.failures = CSV, [], []
        own.url = f"http://127.0.0.1:{own.server_port}"
        threading.Thread(target=own.serve_forever, args=[0.01], daemon=True).start()
        yield own
        own.shutdown()


def test_a_signed_address_is_sent_as_it_is_spelled(server):
    path = "/a%2Fb%7E.csv?signature=x%2By%3D&scope=a%2Fb"
    assert sl.sketch(server.url + path, size=8).mean == [2] and set(server.asked) == {path}


def test_a_busy_server_is_asked_again(server):
    server.failures = [429, 503, 500]
    assert sl.sketch(f"{server.url}/t.csv", size=8).mean == [2]


def test_proxy_variables_are_followed(server, monkeypatch):
    for name in ("no_proxy", "NO_PROXY", "HTTP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", server.url)
    sl.sketch(f"{server.url}/t.csv", size=8)
    assert set(server.asked) == {f"{server.url}/t.csv"}  # a proxy is asked for the whole address


def test_only_silence_ends_a_download(server):
    (url := Url.parse(f"{server.url}/t.csv")).status()
    timeout = url.store.system._session._client.timeout
    assert timeout.total is None and timeout.sock_read


def test_parquet_takes_a_few_requests_for_each_piece(server, rng):
    table = pd.DataFrame(rng.normal(size=(8000, 20))).rename(columns=str).assign(kind="a")
    server.body = table.to_parquet(row_group_size=1000)
    found = sl.sketch(f"{server.url}/t.parquet", size=8)
    np.testing.assert_allclose(found.mean, table.mean(numeric_only=True))
    assert len(server.asked) < 8 * 8
