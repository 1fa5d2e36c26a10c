import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_sketch, blobs
from hypothesis import given
from hypothesis import strategies as st

import sketchlearn as sl

ROWS, LABELS, _ = blobs(200)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    sketch, path = sl.sketch(ROWS, by=LABELS, size=16), tmp_path_factory.mktemp("file") / "s"
    sketch.save(path)
    return sketch, path.read_bytes()


def loaded(content):
    Path("t.sketch").write_bytes(content)
    return sl.load("t.sketch")


def rewritten(content, header=lambda fields: None, **changes):
    arrays = dict(np.load(io.BytesIO(content)))
    header(fields := json.loads(arrays["header"].tobytes()))
    arrays["header"] = np.frombuffer(json.dumps(fields).encode(), np.uint8)
    np.savez(out := io.BytesIO(), **arrays | changes)
    return out.getvalue()


def test_a_round_trip(saved):
    sketch = loaded(saved[1])
    assert_same_sketch(sketch, saved[0])
    assert (sketch.groups, sketch.inputs) == (saved[0].groups, saved[0].inputs)


def test_the_format_can_be_read_from_its_description(saved):
    arrays = np.load(io.BytesIO(saved[1]))
    header = json.loads(arrays["header"].tobytes())
    rows = ROWS[int(header["groups"][0]) == LABELS]
    phases = (
        (rows - arrays["encoder.centre"])
        / arrays["encoder.scale"]
        @ arrays["encoder.frequencies"].T
    )
    np.testing.assert_allclose(
        arrays["geometry.sums"][0], np.exp(-1j * phases).sum(axis=0), atol=1e-3
    )
    scatter = len(rows) * np.cov(rows.T, ddof=0)
    np.testing.assert_allclose(arrays["geometry.scatter"][0], scatter[np.triu_indices(3)])


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 7))
def test_a_flipped_bit_is_refused_or_harmless(saved, place, bit):
    content = bytearray(saved[1])
    content[int(place * len(content))] ^= 1 << bit
    try:
        assert_same_sketch(loaded(content), saved[0])
    except sl.InputError as error:
        assert "\n" not in str(error)


@given(st.floats(0, 1, exclude_max=True))
def test_a_truncated_file_is_refused(saved, share):
    with pytest.raises(sl.InputError):
        loaded(saved[1][: int(share * len(saved[1]))])


@given(
    st.sampled_from(["schema", "encoder", "lengths", "groups", "dropped_rows", "version"]),
    st.sampled_from([None, -1, "x", [], [[]], {}, 1.5, [{"rows": 1}]]),
)
def test_a_header_that_makes_no_sense_is_refused(saved, key, value):
    with pytest.raises(sl.InputError):
        loaded(rewritten(saved[1], lambda fields: fields.update({key: value})))


def test_newer_foreign_and_pickled_files(saved):
    with pytest.raises(sl.InputError, match="newer format"):
        loaded(rewritten(saved[1], lambda fields: fields.update(version=4)))
    with pytest.raises(sl.InputError, match="not a sketch"):
        loaded(b"a,b\n1,2\n")
    with pytest.raises(sl.InputError, match="damaged"):
        loaded(rewritten(saved[1], fingerprints=np.array([print, 1, 2], object)))


def test_a_huge_declared_shape_allocates_nothing():
    with zipfile.ZipFile("t.sketch", "w") as archive, archive.open("header.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**14,)}
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(sl.InputError, match="damaged"):
        sl.load("t.sketch")
