"""The paper's detector written plainly in float64, window by window and pixel by pixel."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def convolve(maps, filters, biases, padding):
    maps = np.pad(maps, ((0, 0), (0, 0), (padding, padding), (padding, padding)))
    patches = sliding_window_view(maps, filters.shape[2:], axis=(2, 3))
    return np.einsum("ncyxij,fcij->nfyx", patches, filters, optimize=True) + biases[:, None, None]


def leaky(values):
    return np.where(values > 0, values, 0.01 * values)


def pool(maps, side):
    count, channels, height, width = maps.shape
    return maps.reshape(count, channels, height // side, side, width // side, side).max(axis=(3, 5))


def outputs(weights, windows):
    """The two outputs before softmax, for windows as [n, 3, 32, 32] in 0..255."""
    w = {name: array.astype(np.float64) for name, array in weights.items()}
    x = windows.astype(np.float64)
    x = (x - x.mean(axis=(1, 2, 3), keepdims=True)) / (x.std(axis=(1, 2, 3), keepdims=True) + 4)
    x = pool(leaky(convolve(x, w["conv1.weight"], w["conv1.bias"], 0)), 2)
    x = leaky(convolve(x, w["conv2.weight"], w["conv2.bias"], 1))
    x = pool(leaky(convolve(x, w["conv3.weight"], w["conv3.bias"], 0)), 3)
    x = leaky(convolve(x, w["conv4.weight"], w["conv4.bias"], 1))
    return convolve(x, w["dense.weight"], w["dense.bias"], 0)[:, :, 0, 0]


def softmax(values):
    powers = np.exp(values - values.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def window_probabilities(network, rgb, stride):
    """The probability of an animal in each window, as [row, column]."""
    windows = sliding_window_view(rgb, (32, 32), axis=(0, 1))[::stride, ::stride]
    return np.array([softmax(outputs(network.weights, row))[:, 1] for row in windows])


def red_and_blue(shares, whole, width, height, stride):
    """Eq. 1 and 2 for each pixel, in exact integers, where a window's probability is `share / whole`."""
    animal, other = np.zeros((2, height, width), object)
    for (row, column), share in np.ndenumerate(shares):
        pixels = np.s_[row * stride : row * stride + 32, column * stride : column * stride + 32]
        animal[pixels] += int(share)
        other[pixels] += whole - int(share)
    both = np.maximum(animal**2 + other**2, 1)
    return (255 * animal**2 // both).astype(int), (255 * other**2 // both).astype(int)
