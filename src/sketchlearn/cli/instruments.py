"""The options of `recover` that say what took the measurements, and the files that they name."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from sketchlearn.base.errors import InputError

if TYPE_CHECKING:
    from sketchlearn.base.arrays import Array
    from sketchlearn.sensing.instruments import WalshOrder
    from sketchlearn.sensing.readings import Readings, Recording
    from sketchlearn.sensing.readings.kspace import Origin

# The option that names each kind of instrument, and the other options that may go with it.
COMPANIONS = {
    "matrix": {"shape", "rate", "by_column"},
    "kspace": {"mask", "coils", "origin"},
    "patterns": {"shape"},
    "walsh": {"shape", "order", "by_column"},
    "blur": {"mask", "missing"},
    "mask": {"rate", "clipped"},
    "missing": {"rate", "clipped"},
    "clipped": {"rate"},
}


@dataclass(frozen=True)
class Original:
    """`dtype` is the signal's if the measurements are its own samples. `rate` is a sound's."""

    readings: "Readings | Recording"
    dtype: str | None = None
    rate: int | None = None
    is_whole: bool = False  # whether the file has a place for every sample of the sound


@dataclass(frozen=True)
class Instrument:
    """Each field is the option of that name."""

    matrix: str | None
    kspace: bool
    patterns: str | None
    walsh: str | None
    blur: str | None
    mask: str | None
    missing: str | None
    clipped: bool
    coils: str | None
    origin: "Origin | None"
    order: "WalshOrder | None"
    shape: tuple[int, ...] | None
    by_column: bool
    rate: int | None

    @property
    def files(self) -> list[str]:
        names = self.matrix, self.patterns, self.walsh, self.blur, self.mask, self.missing
        return [name for name in (*names, self.coils) if name]

    @property
    def kind(self) -> str | None:
        """A key of COMPANIONS, or None for a measurement file. Stray options are refused."""
        given = [name for name, value in vars(self).items() if value]
        kind = next((name for name in COMPANIONS if name in given), None)
        if self.mask and self.missing:
            raise InputError("--missing is the opposite of --mask; give one or the other")
        if self.rate and len(self.shape or ()) == 2:
            raise InputError("--rate is for a sound, and --shape for an image; give one of them")
        if self.by_column and len(self.shape or ()) != 2:
            raise InputError("--by-column is for an image; give its height and width with --shape")
        for name in given:
            option = f"--{name.replace('_', '-')}"
            if kind is None:
                hosts = " or ".join(f"--{k}" for k, names in COMPANIONS.items() if name in names)
                raise InputError(f"{option} goes with {hosts}; a measurement file does not need it")
            if name != kind and name not in COMPANIONS[kind]:
                raise InputError(f"{option} does not go with --{kind}")
        return kind

    def read(self, path: str) -> Original:
        from sketchlearn.sensing import readings
        from sketchlearn.sensing.signals import read_array, read_numbers

        # To unfold an image by columns is to unfold its transpose by rows.
        shape = self.shape[::-1] if self.shape and self.by_column else self.shape
        if self.matrix:
            found = readings.from_matrix(read_array(self.matrix), read_numbers(path), shape)
        elif self.kspace:
            mask = readings.read_mask(self.mask) if self.mask else None
            coils = read_numbers(self.coils) if self.coils else None
            found = readings.from_kspace(read_numbers(path), mask, coils, self.origin)
        elif self.patterns:
            stack = read_numbers(self.patterns)
            found = readings.from_patterns(read_numbers(path), stack, self.shape)
        elif self.walsh:
            rows = _walsh_rows(self.walsh)
            found = readings.from_walsh(read_numbers(path), rows, shape, self.order)
        else:
            return self._damaged(path)
        return Original(replace(found, transposed=self.by_column), rate=self.rate)

    def _damaged(self, path: str) -> Original:
        from sketchlearn.sensing import readings, signals, sounds

        rate: int | None
        if sounds.is_sound(path):
            if self.blur or self.rate:
                raise InputError(f"--{'blur' if self.blur else 'rate'} is not for a WAV file")
            rate, signal = sounds.read_sound(path, finite=False)
        else:
            rate, signal = self.rate, signals.read_samples(path)
        marks, marks_missing = self.mask or self.missing, bool(self.missing)
        mask = readings.read_mask(marks) if marks else None
        if rate:
            recording = readings.from_recording(
                signal, rate, mask, marks_missing=marks_missing, clipped=self.clipped
            )
            return Original(recording, signal.dtype.name, rate, recording.shape == signal.shape)
        if self.clipped:
            raise InputError("--clipped is for a sound: give a WAV file, or an array with --rate")
        found = (
            None if mask is None else readings.from_gaps(signal, mask, marks_missing=marks_missing)
        )
        if self.blur:
            is_array = signals.is_readable_array(self.blur)  # whose one row or column must stay so
            kernel = (signals.read_numbers if is_array else signals.read_signal)(self.blur)
            found = readings.from_blur(signal, kernel, found)
        assert found is not None
        return Original(found, signal.dtype.name)


def _walsh_rows(path: str) -> "Array":
    """The patterns' numbers, or a Boolean mask over all the patterns."""
    from sketchlearn.sensing import readings, signals

    if signals.is_readable_array(path):
        rows = signals.read_numbers(path).squeeze()
        if rows.ndim == 1 and not (len(rows) > 2 and ((rows == 0) | (rows == 1)).all()):
            return rows
    return readings.read_mask(path)
