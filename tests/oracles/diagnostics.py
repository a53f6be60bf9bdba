"""Empirical CDFs and long-run variances, straight from their definitions."""

import numpy as np


def ecdf(points, corners):
    return (points[None] <= corners[:, None]).all(axis=2).mean(axis=1)


def corners_of(points):
    """The points, and the componentwise maxima of those at or below each in one coordinate."""
    lowest = [points[column <= value].max(axis=0) for column in points.T for value in column]
    return np.concatenate([points, lowest])


def symmetry(uv, radial):
    if radial:
        return ((ecdf(uv, uv) - uv.sum(axis=1) + 1 - ecdf(uv, 1 - uv)) ** 2).sum()
    return ((ecdf(uv, uv) - ecdf(uv, uv[:, ::-1])) ** 2).sum()


def bartlett(z, lags):
    distance = np.abs(np.subtract.outer(np.arange(len(z)), np.arange(len(z))))
    return z @ np.maximum(1 - distance / (lags + 1), 0) @ z
