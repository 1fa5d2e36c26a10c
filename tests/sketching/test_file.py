import contextlib
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_sketch, blobs, mixed_table, stored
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
    fields, arrays = stored(content)
    header(fields)
    arrays["header"] = np.frombuffer(json.dumps(fields).encode(), np.uint8)
    np.savez(out := io.BytesIO(), **arrays | changes)
    return out.getvalue()


def test_a_round_trip(saved):
    sketch = loaded(saved[1])
    assert_same_sketch(sketch, saved[0])
    assert (sketch.groups, sketch.inputs) == (saved[0].groups, saved[0].inputs)


def test_the_format_can_be_read_from_its_description(saved):
    header, arrays = stored(saved[1])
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


def test_a_file_that_would_unpack_past_the_limit_is_refused_unread(saved):
    content = bytearray(saved[1])
    size = content.rindex(b"PK\x01\x02") + 24  # in the directory's entry for the last member
    content[size : size + 4] = (3 << 30).to_bytes(4, "little")
    with pytest.raises(sl.InputError, match=r"unpacked, would take 3\.0 GiB"):
        loaded(content)


@pytest.mark.parametrize("name", ["splits", "inputs", "sides", "runs", "index_edges", "lengths"])
@given(place=st.floats(0, 1, exclude_max=True), value=st.sampled_from([-1, 0, 2, 100, 127]))
def test_trees_that_make_no_sense_are_refused_or_harmless(saved, name, place, value):
    array = stored(saved[1])[1][f"forest.{name}"].copy()
    array.flat[int(place * array.size)] = np.int8(value).astype(array.dtype)
    with contextlib.suppress(sl.InputError):
        damaged = loaded(rewritten(saved[1], **{f"forest.{name}": array}))
        _, weights = sl.sketch(ROWS, like=damaged).profile.trees.entries
        assert weights.sum() == ROWS.size


def test_a_file_is_far_smaller_than_its_arrays(tmp_path):
    sl.sketch(mixed_table(5000)).save(path := tmp_path / "s")
    assert path.stat().st_size < sum(a.nbytes for a in stored(path.read_bytes())[1].values()) / 2


def test_a_huge_declared_shape_allocates_nothing():
    with zipfile.ZipFile("t.sketch", "w") as archive, archive.open("header.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**14,)}
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(sl.InputError, match="damaged"):
        sl.load("t.sketch")
