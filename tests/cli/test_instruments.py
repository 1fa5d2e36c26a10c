"""`recover` on files from users' own instruments, in the layouts that they are saved in.

Layouts are tested with least squares, which is quick and has a closed form.
"""

import numpy as np
import pytest
from helpers import by_sequency
from PIL import Image
from scipy import linalg, ndimage
from skimage import data, metrics, transform

PHOTO = transform.resize(data.camera()[40:296, 120:376], (32, 32), preserve_range=True).round()
COLOUR = data.astronaut()[20:276:8, 100:356:8]
PLAIN = "--solver least-squares -o out.npy"


def save(**arrays):
    for name, array in arrays.items():
        np.save(f"{name}.npy", array)


def picture(name, values):
    Image.fromarray(np.asarray(values).astype(np.uint8)).save(name)


def psnr(image, found):
    return metrics.peak_signal_noise_ratio(image * 1.0, found * 1.0, data_range=255)


def head(shape):
    down, across = np.indices(shape)
    phantom = transform.resize(data.shepp_logan_phantom(), shape, anti_aliasing=True)
    return 255 * phantom * np.exp(1j * (down / 20 + across / 30))


def lines(shape):
    """Whole columns, in a centred k-space."""
    offsets = np.abs(np.arange(shape[1]) - shape[1] // 2)
    chosen = (offsets < 5) | (np.random.default_rng(0).random(shape[1]) < 0.4)
    return np.broadcast_to(chosen, shape)


def coil_maps(shape):
    down, across = np.indices(shape) / np.reshape(shape, (2, 1, 1))
    spots = [(0, 0), (0, 1), (1, 0), (1, 1)]
    maps = [np.exp(-((down - a) ** 2) - (across - b) ** 2 + 2j * (a - b) * down) for a, b in spots]
    return maps / np.linalg.norm(maps, axis=0)


def centred_fft(images, function=np.fft.fft2):
    return np.fft.fftshift(function(np.fft.ifftshift(images, (-2, -1)), norm="ortho"), (-2, -1))


@pytest.mark.parametrize("shape", [(32, 40), (33, 39)], ids=str)
@pytest.mark.parametrize("subject", ["head", "photograph"])
@pytest.mark.parametrize("centred", [True, False], ids=["centred", "uncentred"])
@pytest.mark.parametrize("origin", ["centre", "corner"])
def test_kspace_is_centred_or_not(cli, shape, subject, centred, origin):
    image = head(shape) if subject == "head" else transform.resize(data.camera(), shape)
    mask = lines(shape)
    grid = np.fft.fft2(np.fft.ifftshift(image) if origin == "centre" else image, norm="ortho")
    save(k=np.fft.fftshift(grid) * mask if centred else grid * np.fft.ifftshift(mask))
    assert origin in cli(f"recover k.npy --kspace {PLAIN}")
    zero_filled = centred_fft(centred_fft(image) * mask, np.fft.ifft2)
    np.testing.assert_allclose(np.load("out.npy"), zero_filled, atol=1e-6)


LAYOUTS = {
    "zero-filled": lambda k, mask: k * mask,
    "whole": lambda k, mask: k,
    "values": lambda k, mask: k[mask],
    "MATLAB's values": lambda k, mask: k.T[mask.T],
    "lines": lambda k, mask: k[:, mask[0]],
    "real pairs": lambda k, mask: np.stack([k.real, k.imag], axis=-1),
    "spare axes": lambda k, mask: (k * mask)[None, ..., None],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("mask_file", ["mask.npy", "mask.png"])
def test_kspace_is_a_grid_or_only_its_samples(cli, layout, mask_file):
    grid, mask = centred_fft(head((32, 32))), lines((32, 32))
    save(k=LAYOUTS[layout](grid, mask), mask=mask), picture("mask.png", 255 * mask)
    cli(f"recover k.npy --kspace --mask {mask_file} {PLAIN}")
    np.testing.assert_allclose(centred_fft(np.load("out.npy")), grid * mask, atol=1e-6)


@pytest.mark.parametrize("turned", [False, True])
def test_a_mask_of_lines(cli, turned):
    grid, mask = centred_fft(head((32, 32))), lines((32, 32))
    sampled = grid * (mask.T if turned else mask)
    save(k=sampled, mask=mask[:1].astype("f4"))
    cli(f"recover k.npy --kspace --mask mask.npy {PLAIN}")
    np.testing.assert_allclose(centred_fft(np.load("out.npy")), sampled, atol=1e-6)


@pytest.mark.parametrize("last", [False, True], ids=["coils first", "coils last"])
@pytest.mark.parametrize("layout", ["grid", "values", "corner"])
def test_coils(cli, last, layout):
    image, mask, maps = head((16, 20)), lines((16, 20)), coil_maps((16, 20))
    grids = centred_fft(maps * image)
    kspace = {
        "grid": grids * mask,
        "values": grids[:, mask],
        "corner": np.fft.fftshift(np.fft.fft2(maps * image, norm="ortho"), (1, 2)),
    }[layout]
    save(k=np.moveaxis(kspace, 0, -last), maps=np.moveaxis(maps, 0, -last), mask=mask)
    assert "4 coils" in cli(f"recover k.npy --kspace --mask mask.npy --coils maps.npy {PLAIN}")
    np.testing.assert_allclose(np.load("out.npy"), image, atol=0.01)


def test_coils_without_maps_make_one_picture_which_is_scaled(cli):
    image, mask = head((64, 64)), lines((64, 64))
    grids = 1e-6 * centred_fft(coil_maps((64, 64)) * image) * mask
    save(k=grids, image=np.abs(image))
    result = cli.json("recover k.npy --kspace -o out.png --reference image.npy")
    assert "is white" in cli.err and np.asarray(Image.open("out.png")).max() == 255
    zero_filled = 1e6 * np.linalg.norm(centred_fft(grids, np.fft.ifft2), axis=0)
    plain = metrics.peak_signal_noise_ratio(abs(image), zero_filled, data_range=abs(image).max())
    assert "without maps" in result["input"] and result["psnr"] > plain + 2


def test_kspace_that_does_not_fit_its_mask_or_maps(cli):
    grid, mask, maps = centred_fft(head((32, 32))), lines((32, 32)), coil_maps((32, 32))
    mask = mask & (np.abs(np.arange(32) - 16) < 12)
    save(k=grid * mask, whole=grid, values=grid[mask], real=abs(grid), maps=maps)
    save(shifted=np.fft.fftshift(mask), inverted=~mask, small=mask[:9], slices=[maps, maps])
    save(grey=abs(head((32, 32))) ** 0.1 * np.linspace(0, 1, 32))
    for line, cause in {
        "k.npy --mask shifted.npy": "may be shifted",
        "k.npy --mask inverted.npy": "inverted",
        "whole.npy --mask shifted.npy": "one of it and k-space is centred",
        "k.npy --mask small.npy": "the mask has shape (9, 32)",
        "k.npy --mask grey.npy": "is no mask",
        "k.npy --coils maps.npy": "1 coil of 32 × 32",
        "values.npy": "only the sampled values",
        "real.npy": "must be complex",
        "slices.npy": "one slice",
        "k.npy --blur k.npy": "--blur does not go with --kspace",
    }.items():
        assert cause in cli.refuses(f"recover {line} --kspace -o out.npy"), line
    assert "--coils goes with --kspace" in cli.refuses("recover m --coils maps.npy -o out.npy")
    assert "say what took it" in cli.refuses("recover k.npy -o out.npy")
    assert "also an input" in cli.refuses("recover k.npy --kspace --coils maps.npy -o maps.npy")


@pytest.mark.parametrize(
    "line",
    [
        "holes.png --mask known.png",
        "holes.png --mask lost.png",
        "holes.png --mask alpha.png",
        "whole.png --mask known.npy",
        "whole.png --missing lost.png",
        "nan.npy --mask known.png",
        "values.npy --mask known.png",
    ],
)
def test_the_masks_of_an_image(cli, rng, line):
    known = rng.random((32, 32)) < 0.4
    picture("holes.png", COLOUR * known[..., None]), picture("whole.png", COLOUR)
    picture("known.png", 255 * np.dstack([known] * 3)), picture("lost.png", ~known)
    picture("alpha.png", np.dstack([0 * known, 255 * known]))
    save(known=known, nan=np.where(known[..., None], COLOUR, np.nan), values=COLOUR[known])
    cli(f"recover {line} {PLAIN}")
    np.testing.assert_allclose(np.load("out.npy"), COLOUR * known[..., None], atol=1e-9)


def test_a_mask_of_scratches_is_not_taken_for_what_was_measured(cli, rng):
    scratch = np.abs(np.subtract(*np.indices((32, 32)))) < 2
    picture("in.png", np.where(scratch, rng.integers(200, 256, (32, 32)), PHOTO))
    picture("scratch.png", 255 * scratch)
    assert "--missing" in cli.refuses("recover in.png --mask scratch.png -o out.png")
    cli("recover in.png --missing scratch.png -o out.png")
    assert psnr(PHOTO, np.asarray(Image.open("out.png"))) > 28


@pytest.mark.parametrize("form", ["as it is", "picture", "padded", "for an FFT"])
@pytest.mark.parametrize("sides", [(3, 5), (4, 4)], ids=str)
def test_a_blur_is_undone_in_place(cli, rng, form, sides):
    kernel = rng.integers(1, 20, sides)
    kernel[sides[0] // 2, sides[1] // 2] = 255
    before = np.subtract(16, np.array(sides) // 2)
    padded = np.pad(kernel, np.c_[before, 32 - before - sides])
    save(blurred=ndimage.convolve(PHOTO, kernel / kernel.sum()))
    save(kernel={"padded": padded, "for an FFT": np.fft.ifftshift(padded)}.get(form, kernel))
    picture("kernel.png", np.dstack([kernel] * 3))
    cli(f"recover blurred.npy --blur kernel.{'png' if form == 'picture' else 'npy'} {PLAIN}")
    assert np.abs(np.load("out.npy") - PHOTO)[8:-8, 8:-8].max() < 0.5


@pytest.mark.parametrize("form", ["stack", "last", "pictures", "flat", "signed"])
@pytest.mark.parametrize("channels", ["grey", "first", "last"])
def test_patterns(cli, rng, form, channels):
    stack = rng.random((80, 6, 8)) < 0.5
    stack = 2.0 * stack - 1 if form == "signed" else stack
    image = PHOTO[:6, :8] if channels == "grey" else COLOUR[:6, :8]
    y = np.tensordot(stack * 1.0, image, 2)
    forms = {
        "last": np.moveaxis(stack, 0, -1),
        "pictures": (stack > 0) * np.uint8(255),
        "flat": stack.reshape(80, -1),
    }
    save(y=y.T if channels == "first" else y, P=forms.get(form, stack))
    cli(f"recover y.npy --patterns P.npy {'--shape 6,8' * (form == 'flat')} {PLAIN}")
    np.testing.assert_allclose(np.load("out.npy"), image, atol=1e-6)


def walsh_matrix(order):
    if order == "sequency-2d":
        return np.kron(by_sequency(32), by_sequency(32))
    return by_sequency(1024) if order == "sequency" else linalg.hadamard(1024)


@pytest.mark.parametrize("order", ["natural", "sequency", "sequency-2d"])
@pytest.mark.parametrize("binary", [False, True], ids=["signed", "binary"])
@pytest.mark.parametrize("form", ["from 0", "from 1", "mask"])
def test_walsh_patterns_in_any_order(cli, rng, order, binary, form):
    chosen = np.r_[True, rng.random(1023) < 0.5]
    matrix, rows = walsh_matrix(order)[chosen], np.flatnonzero(chosen)
    save(y=((matrix + 1) / 2 if binary else matrix) @ PHOTO.ravel())
    save(rows=chosen.reshape(32, 32) if form == "mask" else rows + (form == "from 1"))
    assert f"in {order} order" in cli(f"recover y.npy --walsh rows.npy --shape 32,32 {PLAIN}")
    wanted = matrix.T @ (matrix @ PHOTO.ravel()) / 1024
    np.testing.assert_allclose(np.load("out.npy").ravel(), wanted, atol=1e-6)


def test_a_walsh_order_that_does_not_show_is_asked_for(cli, rng):
    image = rng.normal(size=(32, 32))
    save(y=walsh_matrix("sequency") @ image.ravel(), rows=np.arange(1024))
    save(none=np.zeros((32, 32)))
    assert "no pattern" in cli.refuses(f"recover y.npy --walsh none.npy {PLAIN}")
    line = f"recover y.npy --walsh rows.npy {PLAIN}"
    assert "--shape" in cli.refuses(line)
    assert "--order" in cli.refuses(line, "--shape", "32,32")
    cli(line, "--shape", "32,32", "--order", "sequency")
    np.testing.assert_allclose(np.load("out.npy"), image, atol=1e-9)


def test_a_matrix_with_several_channels(cli, rng):
    A = rng.normal(size=(60, 48))
    save(A=A, y=A @ COLOUR[:6, :8].reshape(48, 3))
    cli("recover y.npy --matrix A.npy --shape 6,8 --solver least-squares -o out.png")
    np.testing.assert_array_equal(Image.open("out.png"), COLOUR[:6, :8])


@pytest.mark.parametrize("source", ["m", "in.png --mask known.npy"])
def test_the_denoiser_can_be_chosen(cli, rng, source):
    picture("in.png", PHOTO), save(known=rng.random((32, 32)) < 0.6)
    cli("measure in.png --ratio 0.6 -o m")
    scores = [
        cli.json(f"recover {source} {choice} -o out.png --reference in.png")["psnr"]
        for choice in ("", "--denoiser blocks")
    ]
    assert min(scores) > 23 and scores[0] != scores[1]
