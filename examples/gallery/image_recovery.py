"""Four solvers on the same measurements of a photograph."""

import matplotlib.pyplot as plt
from _shared import SMALL, save
from skimage.data import camera

from sketchlearn import sensing

image = camera()[:: 16 if SMALL else 2, :: 16 if SMALL else 2]
taken = sensing.measure(image, 0.3)
figure, axes = plt.subplots(1, 4, figsize=(12, 3.4))
for ax, solver in zip(axes, ("least-squares", "omp", "lasso", "amp"), strict=True):
    found = taken.recover(solver).x
    ax.imshow(found, cmap="grey", vmin=0, vmax=255)
    ax.set_title(f"{solver}: {sensing.psnr(image, found):.1f} dB")
    ax.set_axis_off()
save(figure, __file__)
