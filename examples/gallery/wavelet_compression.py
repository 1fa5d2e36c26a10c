"""A photograph from its largest wavelet coefficients."""

import matplotlib.pyplot as plt
from _shared import SMALL, save
from skimage.data import camera

import sketchlearn as sl
from sketchlearn import sensing

image = camera()[::8, ::8] if SMALL else camera()
figure, axes = plt.subplots(1, 5, figsize=(14, 3.2))
for ax, share in zip(axes, (0.015, 0.03, 0.05, 0.1, 0.5), strict=True):
    decoded = sl.reduction.keep_largest(image, round(share * image.size), "wavelet").decode()
    ax.imshow(decoded, cmap="grey", vmin=0, vmax=255)
    ax.set_title(f"{share:.1%}: {sensing.psnr(image, decoded):.1f} dB")
    ax.set_axis_off()
save(figure, __file__)
