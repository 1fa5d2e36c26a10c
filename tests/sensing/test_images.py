import numpy as np
import pytest
import tifffile
from PIL import Image

from sketchlearn.base.errors import InputError
from sketchlearn.sensing.signals import read_signal, write_signal


def pixels(dtype, *channels):
    whole = np.dtype(dtype).kind in "iu"
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if whole else (-9, 9)
    return np.random.default_rng(1).uniform(low, high, (18, 25, *channels)).astype(dtype)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "f4"])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_grey_tiffs_keep_their_values_in_every_orientation(tmp_path, dtype, compression):
    a, path = pixels(dtype), tmp_path / "a.tif"
    upright = [a, a[:, ::-1], a[::-1, ::-1], a[::-1]]
    upright += [a.T, a.T[:, ::-1], a.T[::-1, ::-1], a.T[::-1]]
    for orientation, expected in enumerate(upright, 1):
        tifffile.imwrite(path, a, compression=compression, extratags=[(274, "H", 1, orientation)])
        np.testing.assert_array_equal(read_signal(path), expected, strict=True)


@pytest.mark.parametrize("suffix", ["tif", "png", "ppm", "bmp", "gif", "ico", "tga"])
def test_output_keeps_its_values_or_is_refused(tmp_path, suffix):
    path, written = tmp_path / f"a.{suffix}", set()
    for dtype in ["u1", "i1", "u2", "i2", "u4", "i4", "i8", "f4"]:
        for channels in [(), (2,), (3,), (4,)]:
            try:
                write_signal(path, signal := pixels(dtype, *channels))
            except InputError:
                continue
            written.add(dtype)
            back = tifffile.imread(path) if suffix == "tif" else read_signal(path)
            np.testing.assert_array_equal(back, signal)
    needed = {"tif": {"u1", "i1", "u2", "i2", "i4", "f4"}, "png": {"u1", "u2"}, "bmp": {"u1"}}
    assert written >= needed.get(suffix, set())


def test_deep_colour_is_refused_and_deep_grey_is_kept(tmp_path):
    colour, grey = pixels("u2", 3), pixels("u2")
    (tmp_path / "a.ppm").write_bytes(b"P6 25 18 65535\n" + colour.astype(">u2").tobytes())
    (tmp_path / "b.ppm").write_text("P3 1 1 1023\n1 2 1000\n")
    tifffile.imwrite(tmp_path / "a.tif", colour)
    planes = colour.transpose(2, 0, 1)
    tifffile.imwrite(tmp_path / "b.tif", planes, photometric="rgb", planarconfig="separate")
    Image.fromarray(pixels("u1")).save(tmp_path / "a.sgi", bpc=2)
    for path in list(tmp_path.iterdir()):
        with pytest.raises(InputError, match="16-bit"):
            read_signal(path)
    (tmp_path / "a.pgm").write_bytes(b"P5 25 18 65535\n" + grey.astype(">u2").tobytes())
    np.testing.assert_array_equal(read_signal(tmp_path / "a.pgm"), grey, strict=True)
