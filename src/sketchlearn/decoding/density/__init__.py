"""The density behind the Fourier features, as a mixture of many Gaussians."""
