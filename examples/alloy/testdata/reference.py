"""reference.py START END STEPS checks that END is the field STEPS steps after START.

It takes the steps with NumPy alone, in Fourier space throughout.
"""
import sys

import numpy as np

c, end, steps = np.load(sys.argv[1]), np.load(sys.argv[2]), int(sys.argv[3])
x, y, z = np.ix_(*(np.cos(2 * np.pi * np.fft.fftfreq(n)) for n in c.shape))
laplacian = (28 * (x + y + z) + 12 * (x * y + y * z + z * x) + 8 * x * y * z - 128) / 30
for _ in range(steps):
    mu = np.fft.fftn(c**3 - c) - laplacian * np.fft.fftn(c)
    c = c + np.fft.ifftn(laplacian * mu / (1 - 2 * laplacian + laplacian**2)).real

assert end.dtype == np.float64 and end.shape == c.shape
np.testing.assert_allclose(end, c, rtol=0, atol=1e-12)
