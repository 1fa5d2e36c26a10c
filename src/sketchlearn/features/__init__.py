"""Feature maps: any projection times any nonlinearity."""

from sketchlearn.features.hadamard import Hadamard
from sketchlearn.features.laws import adapted_radius, estimate_bandwidth, gaussian
from sketchlearn.features.maps import Custom, FeatureMap, Fourier, Quadratic, Quantised
from sketchlearn.features.optical import Optical
from sketchlearn.features.projections import Dense, Projection

__all__ = [
    "Custom",
    "Dense",
    "FeatureMap",
    "Fourier",
    "Hadamard",
    "Optical",
    "Projection",
    "Quadratic",
    "Quantised",
    "adapted_radius",
    "estimate_bandwidth",
    "gaussian",
]
