"""Gaps and clipped peaks in sounds."""

import struct
import wave
from pathlib import Path

import numpy as np
import pytest
from scipy import linalg, optimize, signal
from scipy.io import wavfile

import sketchlearn as sl
from sketchlearn import sensing
from sketchlearn.sensing import gaps, interpolation

RATE, TIME = 4000, np.arange(3000)
CHORD = sum(np.sin(pitch * TIME + pitch) for pitch in (0.11, 0.29, 0.47)) / 4
LOST = (TIME >= 1400) & (TIME < 1500)


def snr(original, found, where):
    return 10 * np.log10(np.sum(original[where] ** 2.0) / np.sum((original - found)[where] ** 2.0))


def test_levinson_agrees_with_a_dense_solver(rng):
    column, right_side = 0.9 ** np.arange(70) * np.cos(np.arange(70)), rng.normal(size=70)
    expected = linalg.solve(linalg.toeplitz(column), right_side)
    np.testing.assert_allclose(interpolation._levinson(column, right_side), expected)


def test_burg_finds_the_filter_that_made_a_noise(rng):
    samples = signal.lfilter([1], [1, -1.2, 0.7, -0.2], rng.normal(size=200_000))
    np.testing.assert_allclose(interpolation._burg(samples, 4), [1, -1.2, 0.7, -0.2, 0], atol=0.01)


def test_an_autoregressive_fill_has_the_least_prediction_error(rng):
    sound, places = CHORD[:400] + rng.normal(0, 0.01, 400), np.r_[190:200, 204, 210:215]
    taps = interpolation._burg(sound, 8)
    errors = linalg.convolution_matrix(taps, 400)
    known = np.where(np.isin(TIME[:400], places), 0, sound)
    expected = optimize.lsq_linear(errors[:, places], -errors @ known).x
    prior = interpolation.SoundPrior(reach=1, rounds=1, memory=8 / RATE)
    found = interpolation.interpolate(sound, places, np.zeros(16), RATE, prior)
    np.testing.assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize(
    ("lost", "least"),
    [
        (LOST, 45),
        (np.random.default_rng(0).random(3000) < 0.4, 45),
        (TIME // 40 % 12 == 5, 40),
        ((TIME < 20) | (TIME >= 2980), 0),
    ],
    ids=["one gap", "scattered", "packets", "the ends"],
)
def test_a_chord_is_carried_through(lost, least):
    found = sensing.restore(np.where(lost, np.nan, CHORD), RATE, lost)
    assert snr(CHORD, found, lost) > least and np.array_equal(found[~lost], CHORD[~lost])


def test_noise_is_not_made_up(rng):
    noise = rng.normal(size=3000)
    assert snr(noise, sensing.restore(noise, RATE, LOST), LOST) > -0.3


def test_silence_stays_silent():
    assert not sensing.restore(np.zeros(3000), RATE, LOST).any()
    assert (sensing.restore(np.full(5, 128, np.uint8), RATE, [0, 0, 1, 0, 0]) == 128).all()


def test_distant_sound_plays_no_part(rng):
    near, far = np.tile(CHORD, 2), rng.normal(size=100_000)
    lost = np.arange(106_000) // 50 == 60
    alone = sensing.restore(near, RATE, lost[:6000])
    np.testing.assert_array_equal(sensing.restore(np.r_[near, far], RATE, lost)[:6000], alone)


def test_a_very_long_gap_fades_to_silence(monkeypatch):
    monkeypatch.setattr(gaps, "LONGEST", 600)
    found = sensing.restore(CHORD, RATE, (TIME >= 1000) & (TIME < 2000))
    assert snr(CHORD, found, np.r_[1000:1030, 1970:2000]) > 10 and not found[1300:1700].any()


@pytest.mark.parametrize("how", ["--clipped", "--missing lost.npy"])
def test_clipped_peaks_rise_again(cli, how):
    sound = (CHORD * 30_000).astype(np.int16)
    clipped = sound.clip(-14_000, 12_000)
    lost = (clipped == -14_000) | (clipped == 12_000)
    wavfile.write("in.wav", RATE, clipped), np.save("lost.npy", lost)
    assert f"{lost.sum()} clipped" in cli(f"recover in.wav {how} -o out.wav")
    found = wavfile.read("out.wav")[1]
    assert snr(sound, found, lost) > snr(sound, clipped, lost) + 15 and found.dtype == np.int16
    assert (np.abs(found) >= np.abs(clipped)).all() and (found == sound)[~lost].all()


def test_peaks_beyond_full_scale_are_written_as_floats(cli):
    sound = np.rint(CHORD * 60_000)
    clipped = sound.clip(-32768, 32767).astype(np.int16)
    wavfile.write("in.wav", RATE, clipped)
    cli("recover in.wav --clipped -o out.wav")
    found, lost = wavfile.read("out.wav")[1] * 32768, sound != clipped
    assert "floats" in cli.err and snr(sound, found, lost) > 30 and (found == sound)[~lost].all()


def test_a_gap_blanked_at_full_scale_is_not_taken_for_clipping():
    lost = LOST | (TIME % 500 == 250)
    assert snr(CHORD, sensing.restore(np.where(lost, -1, CHORD), RATE, lost), lost) > 40


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_only_the_bytes_of_the_gap_change(cli, width):
    scale, lost = 2 ** (8 * width - 1), np.c_[LOST, np.roll(LOST, 300)]
    sound = np.rint(np.c_[CHORD, CHORD[::-1]] * scale).astype("<i4")
    stored = sound * ~lost + (128 if width == 1 else 0)
    with wave.open("in.wav", "wb") as file:
        file.setparams((2, width, RATE, 0, "NONE", ""))
        file.writeframes(stored.reshape(-1, 1).view("u1")[:, :width].tobytes())
    before = Path("in.wav").read_bytes() + b"LIST\4\0\0\0INFO"
    before = b"RIFF" + struct.pack("<I", len(before) - 8) + before[8:]
    Path("in.wav").write_bytes(before), np.save("lost.npy", lost)
    cli("recover in.wav --missing lost.npy -o out.wav")
    changed = np.frombuffer(Path("out.wav").read_bytes(), "u1") != np.frombuffer(before, "u1")
    assert lost.ravel()[(np.flatnonzero(changed) - 44) // width].all()
    found = wavfile.read("out.wav")[1].astype(int) - (128 if width == 1 else 0)
    assert snr(sound, found >> 8 if width == 3 else found, lost) > 30


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("method", ["", "--solver least-squares"])
def test_floats_come_back_exactly(cli, dtype, method):
    sound = (3 * CHORD).astype(dtype)
    wavfile.write("in.wav", RATE, np.where(LOST, np.nan, sound)), np.save("kept.npy", ~LOST)
    cli(f"recover in.wav --mask kept.npy {method} -o out.wav")
    np.testing.assert_array_equal(wavfile.read("out.wav")[1][~LOST], sound[~LOST], strict=True)


def test_the_measured_samples_may_come_alone(cli):
    wavfile.write("in.wav", RATE, CHORD[~LOST]), np.save("kept.npy", ~LOST)
    cli("recover in.wav --mask kept.npy -o out.wav")
    assert snr(CHORD, wavfile.read("out.wav")[1], LOST) > 45


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ((CHORD, RATE), {}, "say what to restore"),
        ((CHORD, RATE, LOST[:9]), {}, "has shape"),
        ((CHORD, 0, LOST), {}, "the rate"),
        ((CHORD, RATE, TIME >= 0), {}, "no sample"),
        ((CHORD * 1j, RATE, LOST), {}, "must be real"),
        ((np.where(LOST, np.nan, CHORD), RATE, ~LOST), {}, "NaN"),
        ((CHORD, RATE), {"clipped": True}, "pile up"),
    ],
)
def test_bad_input(arguments, options, cause):
    with pytest.raises(sl.InputError, match=cause):
        sensing.restore(*arguments, **options)
