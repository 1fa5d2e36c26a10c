"""From the arrays that an instrument's user has saved to an operator and its measurements.

People lay out the same data in several ways. Each module here tells them apart from the data
themselves, or refuses with the cause.
"""

from sketchlearn.sensing.readings.common import Method, Readings, from_matrix, read_mask
from sketchlearn.sensing.readings.damaged import from_blur, from_gaps
from sketchlearn.sensing.readings.kspace import from_kspace
from sketchlearn.sensing.readings.recording import Recording, from_recording
from sketchlearn.sensing.readings.single_pixel import from_patterns, from_walsh

__all__ = [
    "Method",
    "Readings",
    "Recording",
    "from_blur",
    "from_gaps",
    "from_kspace",
    "from_matrix",
    "from_patterns",
    "from_recording",
    "from_walsh",
    "read_mask",
]
