"""The options of `recover` that say what took the measurements, and the files that they name."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from sketchlearn.base.errors import InputError

if TYPE_CHECKING:
    from sketchlearn.base.arrays import Array
    from sketchlearn.sensing.instruments import WalshOrder
    from sketchlearn.sensing.readings import Readings
    from sketchlearn.sensing.readings.kspace import Origin

# The option that names each kind of instrument, and the other options that may go with it.
COMPANIONS = {
    "matrix": {"shape", "rate"},
    "kspace": {"mask", "coils", "origin"},
    "patterns": {"shape"},
    "walsh": {"shape", "order"},
    "blur": {"mask", "missing"},
    "mask": {"rate"},
    "missing": {"rate"},
}


@dataclass(frozen=True)
class Original:
    """`dtype` is the signal's if the measurements are its own samples. `rate` is a sound's."""

    readings: "Readings"
    dtype: str | None = None
    rate: int | None = None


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
    coils: str | None
    origin: "Origin | None"
    order: "WalshOrder | None"
    shape: tuple[int, ...] | None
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
        for name in given:
            if kind is None:
                hosts = " or ".join(f"--{k}" for k, names in COMPANIONS.items() if name in names)
                raise InputError(f"--{name} goes with {hosts}; a measurement file does not need it")
            if name != kind and name not in COMPANIONS[kind]:
                raise InputError(f"--{name} does not go with --{kind}")
        return kind

    def read(self, path: str) -> Original:
        from sketchlearn.sensing import readings
        from sketchlearn.sensing.signals import read_array, read_numbers

        if self.matrix:
            found = readings.from_matrix(read_array(self.matrix), read_numbers(path), self.shape)
        elif self.kspace:
            mask = readings.read_mask(self.mask) if self.mask else None
            coils = read_numbers(self.coils) if self.coils else None
            found = readings.from_kspace(read_numbers(path), mask, coils, self.origin)
        elif self.patterns:
            stack = read_numbers(self.patterns)
            found = readings.from_patterns(read_numbers(path), stack, self.shape)
        elif self.walsh:
            rows = _walsh_rows(self.walsh)
            found = readings.from_walsh(read_numbers(path), rows, self.shape, self.order)
        else:
            return self._damaged(path)
        return Original(found, rate=self.rate)

    def _damaged(self, path: str) -> Original:
        from sketchlearn.sensing import readings, sounds

        rate: int | None
        if sounds.is_sound(path):
            if self.blur or self.rate:
                raise InputError(f"--{'blur' if self.blur else 'rate'} is not for a WAV file")
            rate, signal = sounds.read_sound(path)
        else:
            rate, signal = self.rate, _read_any(path)
        found = None
        if marks := self.mask or self.missing:
            mask = readings.read_mask(marks)
            if rate and mask.ndim == 2:
                raise InputError(
                    f"a sound's mask has one entry a sample, not the shape {mask.shape}"
                )
            found = readings.from_gaps(signal, mask, marks_missing=bool(self.missing))
        if self.blur:
            found = readings.from_blur(signal, _read_any(self.blur), found)
        assert found is not None
        if rate:
            found = replace(found, values=found.values - sounds.silence_of(signal.dtype))
        return Original(found, signal.dtype.name, rate)


def _read_any(path: str) -> "Array":
    """An image, or an array that may hold NaN in its gaps."""
    from sketchlearn.sensing import signals

    return signals.read_numbers(path) if signals.is_array(path) else signals.read_signal(path)


def _walsh_rows(path: str) -> "Array":
    """The patterns' numbers, or a Boolean mask over all the patterns."""
    from sketchlearn.sensing import readings, signals

    if signals.is_array(path):
        rows = signals.read_numbers(path).squeeze()
        if rows.ndim == 1 and not (len(rows) > 2 and ((rows == 0) | (rows == 1)).all()):
            return rows
    return readings.read_mask(path)
