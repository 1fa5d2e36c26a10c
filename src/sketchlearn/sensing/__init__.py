"""Compressed sensing: recover x from y = Ax + noise, with fewer measurements than unknowns.

Wherever a solver takes `noise`, it is the Euclidean norm of the noise: σ√m for a deviation of σ.
"""

from sketchlearn.sensing.bases import basis
from sketchlearn.sensing.constrained import basis_pursuit
from sketchlearn.sensing.denoiser import denoise
from sketchlearn.sensing.greedy import exhaustive, omp
from sketchlearn.sensing.instruments import blur, masked, mri, patterns, walsh
from sketchlearn.sensing.lowrank import low_rank
from sketchlearn.sensing.measurement import Measurements, load, measure
from sketchlearn.sensing.messages import amp
from sketchlearn.sensing.operators import operator
from sketchlearn.sensing.penalised import lasso, lasso_path
from sketchlearn.sensing.problem import Result, least_squares
from sketchlearn.sensing.quality import psnr, ssim
from sketchlearn.sensing.readings.recording import restore
from sketchlearn.sensing.recovery import recover

__all__ = [
    "Measurements",
    "Result",
    "amp",
    "basis",
    "basis_pursuit",
    "blur",
    "denoise",
    "exhaustive",
    "lasso",
    "lasso_path",
    "least_squares",
    "load",
    "low_rank",
    "masked",
    "measure",
    "mri",
    "omp",
    "operator",
    "patterns",
    "psnr",
    "recover",
    "restore",
    "ssim",
    "walsh",
]
