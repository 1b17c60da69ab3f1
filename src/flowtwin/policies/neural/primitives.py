"""Compiled layers and activations, in a form that runs on the processor's vector units."""

from functools import partial

import numpy as np

from flowtwin.arrays import Floats
from flowtwin.compiled import compiled

# Matrix products round differently at different sizes, so every product has this many rows, whatever the batch.
BLOCK = 8
ZERO = np.float32(0.0)
HALF = np.float32(0.5)
ONE = np.float32(1.0)
# A rectifier's slope below zero. With none, the noise of the timing loss silences most units for good.
LEAK = 0.1
MGF_LIMIT = 8.0  # on the exponent, which keeps the features finite

fast_math = partial(compiled, fastmath=True, error_model="numpy")


@fast_math
def tanh(x: np.float32) -> np.float32:
    """Lambert's continued fraction, to 1e-5."""
    x = min(max(x, np.float32(-6.3)), np.float32(6.3))
    s = x * x
    above = np.float32(135135) + s * (np.float32(990) + s)
    above = np.float32(4729725) + s * above
    above = np.float32(34459425) + s * above
    below = np.float32(13860) + s * np.float32(45)
    below = np.float32(945945) + s * below
    below = np.float32(16216200) + s * below
    below = np.float32(34459425) + s * below
    return x * above / below


@fast_math
def sigmoid(x: np.float32) -> np.float32:
    return HALF + HALF * tanh(HALF * x)


@fast_math
def exp(x: np.float32) -> np.float32:
    """The 32nd power of a short series, to 1e-5 relative between -20 and 20."""
    y = max(x, np.float32(-30.0)) * np.float32(1 / 32)
    series = np.float32(1 / 5040) + y * np.float32(1 / 40320)
    series = np.float32(1 / 720) + y * series
    series = np.float32(1 / 120) + y * series
    series = np.float32(1 / 24) + y * series
    series = np.float32(1 / 6) + y * series
    series = HALF + y * series
    series = ONE + y * series
    series = ONE + y * series
    for _ in range(5):
        series *= series
    return series


@fast_math
def softplus(x: np.float32) -> np.float32:
    """With the logarithm as a series in `(e - 1) / (e + 1)`, to 1e-6."""
    small = exp(-abs(x))
    z = small / (np.float32(2.0) + small)
    s = z * z
    series = np.float32(2 / 7) + s * np.float32(2 / 9)
    series = np.float32(2 / 5) + s * series
    series = np.float32(2 / 3) + s * series
    series = np.float32(2.0) + s * series
    return max(x, ZERO) + z * series


@fast_math
def blocks(rows: int, columns: int) -> Floats:
    """Zeros, with the rows rounded up to whole blocks."""
    return np.zeros((-(-rows // BLOCK) * BLOCK, columns), np.float32)


@fast_math
def product(inputs: Floats, weights: Floats) -> Floats:
    out = np.empty((len(inputs), weights.shape[1]), np.float32)
    for first in range(0, len(inputs), BLOCK):
        np.dot(inputs[first : first + BLOCK], weights, out[first : first + BLOCK])
    return out


@fast_math
def linear(inputs: Floats, layer: Floats) -> Floats:
    """A layer is a matrix with a row for each input, and the bias as its last row."""
    out = product(inputs, layer[:-1])
    bias = layer[-1]
    for row in range(len(out)):
        for j in range(len(bias)):
            out[row, j] += bias[j]
    return out


@fast_math
def leaky_relu(values: Floats) -> Floats:
    flat = values.reshape(values.size)
    for j in range(len(flat)):
        flat[j] = max(flat[j], np.float32(LEAK) * flat[j])
    return values


@fast_math
def softmax(values: Floats, rows: int) -> Floats:
    """Of each of the first rows, in place."""
    for row in range(rows):
        top = values[row, 0]
        total = ZERO
        for j in range(values.shape[1]):
            top = max(top, values[row, j])
        for j in range(values.shape[1]):
            values[row, j] = exp(values[row, j] - top)
            total += values[row, j]
        for j in range(values.shape[1]):
            values[row, j] /= total
    return values
