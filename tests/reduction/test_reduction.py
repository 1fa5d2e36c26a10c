from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse
from scipy.io import wavfile
from scipy.linalg import hadamard
from scipy.spatial.distance import pdist
from skimage import data, metrics

import sketchlearn as sl
from sketchlearn.reduction import keep_largest
from sketchlearn.reduction.folding import fold_rows

METHODS = ["gaussian", "sparse", "hadamard"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["offset", "spikes"])
def test_distances_stay_within_the_distortion(rng, method, kind):
    rows = rng.normal(size=(60, 1500)) + 1e9 if kind == "offset" else np.eye(60, 1500)
    codes = sl.RandomProjection(method=method, distortion=0.3).fit_transform(rows)
    assert codes.shape[1] == sl.guarantees.jl_dimension(60, 0.3)
    assert np.abs(pdist(codes, "sqeuclidean") / pdist(rows, "sqeuclidean") - 1).max() < 0.3


@pytest.mark.parametrize("method", [*METHODS, "pca"])
@pytest.mark.parametrize("width", [7, 32, 100])
def test_dense_and_sparse_rows_go_through_one_matrix_and_back(method, width):
    rows = sparse.random_array((40, width), density=0.3, rng=0, format="csr")
    model, dense = sl.RandomProjection(5, method=method).fit(rows), rows.toarray()
    codes = (dense - dense.mean(axis=0) * (method == "pca")) @ model.components_.T
    for given in (rows, dense, model.inverse_transform(codes)):
        np.testing.assert_allclose(model.transform(given), codes, atol=1e-10)


def test_pca_loses_its_share_of_fresh_white_noise(rng):
    seen, fresh = rng.normal(size=(2, 3000, 40))
    model = sl.RandomProjection(10, method="pca").fit(seen)
    errors = model.inverse_transform(model.transform(fresh)) - fresh
    assert np.mean(errors**2) == pytest.approx(0.75, abs=0.01)


def test_on_sparse_rows_both_nonlinear_decoders_beat_pca(rng):
    rows = rng.permuted(np.c_[rng.normal(size=(600, 4)), np.zeros((600, 196))], axis=1)
    linear, random = (sl.RandomProjection(60, method=m).fit(rows[20:]) for m in ("pca", "hadamard"))
    rows = rows[:20]
    errors = linear.inverse_transform(linear.transform(rows)) - rows
    assert np.sum(errors**2) > 0.5 * np.sum(rows**2)
    np.testing.assert_allclose(
        random.inverse_transform(random.transform(rows), sparsity=8), rows, atol=1e-9
    )
    assert all((keep_largest(row, 4).decode() == row).all() for row in rows)


@pytest.mark.parametrize(
    "image", [data.camera()[:301, :250], data.astronaut()[:200, :203]], ids=["grey", "colour"]
)
def test_compression_loses_exactly_the_dropped_coefficients(cli, image):
    code = keep_largest(image, 999, "dct")
    assert np.sum((code.decode() - image) ** 2) == pytest.approx(code.dropped)
    Image.fromarray(image).save("in.png")
    results = [
        cli.json("compress in.png -o out.png --keep", keep)
        for keep in (0.015, 0.03, 0.05, 0.1, 0.5)
    ]
    scores = [result["psnr"] for result in results]
    assert scores == sorted(scores)
    assert scores[:4] == pytest.approx(
        [result["predicted_psnr"] for result in results[:4]], abs=0.3
    )
    assert scores[-1] == pytest.approx(
        metrics.peak_signal_noise_ratio(image, np.asarray(Image.open("out.png")))
    )


def test_a_stereo_sound(cli):
    sound = (9000 * np.sin(np.outer(np.arange(30_001), [0.05, 0.31]))).astype(np.int16)
    wavfile.write("in.wav", 8000, sound)
    result = cli.json("compress in.wav --keep 0.03 -o out.wav")
    rate, found = wavfile.read("out.wav")
    snr = 10 * np.log10(np.sum(sound**2.0) / np.sum((found - sound) ** 2.0))
    assert rate == 8000 and result["snr"] == pytest.approx(snr) and snr > 30
    Path("in.wav").write_bytes(Path("in.wav").read_bytes()[:-999])
    assert "not a whole WAV" in cli.refuses("compress in.wav --keep 0.03 -o out.wav")


@pytest.mark.parametrize("method", [*METHODS, "pca"])
def test_reduce_measures_itself_and_saves_its_map(rng, cli, method):
    table = pd.DataFrame(rng.normal(size=(30, 200))).add_prefix("c").assign(name="row")
    table.iloc[3, 0] = np.nan
    table.to_csv("t.csv", sep=";", decimal=",", index=False)
    result = cli.json("reduce t.csv --distortion 0.5 -o r.csv --method", method)
    codes = pd.read_csv("r.csv")
    assert codes.shape == (30, result["k"])
    assert np.flatnonzero(codes.isna().all(axis=1)).tolist() == [3]
    rows = table.dropna().iloc[:, :-1]
    if method == "pca":
        assert result["reconstruction_error"] == pytest.approx(
            1 - codes.var().sum() / rows.var().sum()
        )
    else:
        assert result["distortion"] == pytest.approx(
            np.abs((pdist(codes.dropna()) / pdist(rows)) ** 2 - 1).max()
        )
    table.iloc[10:, ::-1].to_parquet("later.parquet")
    cli("reduce later.parquet --like r.csv.map.json -o later.npy")
    np.testing.assert_allclose(np.load("later.npy"), codes[10:], atol=1e-9)
    assert "only 200 columns" in cli.refuses("reduce t.csv --distortion 0.1 -o r.csv")


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-13), (np.float32, 1e-5)])
@pytest.mark.parametrize("size", [1, 2, 8, 16, 64, 128, 1024])
def test_the_compiled_transform_keeps_the_precision_of_its_rows(rng, dtype, tolerance, size):
    rows, ones = rng.normal(size=(3, size)).astype(dtype), np.ones(size, dtype)
    out = np.zeros_like(rows)
    fold_rows(rows, ones, np.arange(size, dtype=np.uint32), ones, out)
    np.testing.assert_allclose(out, rows @ hadamard(size), rtol=0, atol=tolerance * size**0.5)
