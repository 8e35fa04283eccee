"""Finds the gradient of a function of one array by finite differences, exactly where it can."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from mapkit._base.dtypes import Array

# Gives the terms of a sum. Subtracting term by term keeps the rounding of unmoved terms out.
Loss: TypeAlias = Callable[[Array], Array]

# A slope that is a multiple of this is taken to be free of rounding errors.
FINEST_SLOPE = 2.0**-8

_STEPS = 2.0 ** -np.arange(3, 21)


def exact_slopes(loss: Loss, array: Array) -> Array | None:
    """None unless two steps give the same short binary fractions, as for a linear op."""
    slopes = np.zeros(array.size, array.dtype)
    at_rest = loss(array)
    for position in range(array.size):
        bends, found = [], set()
        for step in _STEPS[:2]:
            above, below = _rises(loss, array, position, step, at_rest)
            found.add(float((above - below).sum()) / (2 * step))
            bends.append(float((above + below).sum()))
        # At a kink the bend is in proportion to the step, and not to its square.
        if len(found) > 1 or (slope := found.pop()) % FINEST_SLOPE or bends[0] != 4 * bends[1]:
            return None
        slopes[position] = slope
    return slopes.reshape(array.shape)


def estimated_slopes(loss: Loss, array: Array) -> tuple[Array, float]:
    """The slopes, and a bound on their error. That is large or infinite at a kink or a pole."""
    at_rest = loss(array)
    estimates = [_estimate(loss, array, position, at_rest) for position in range(array.size)]
    slopes = np.array([slope for slope, _ in estimates]).reshape(array.shape)
    return slopes, max((error for _, error in estimates), default=0.0)


def _estimate(loss: Loss, array: Array, position: int, at_rest: Array) -> tuple[float, float]:
    """Halve the step, and keep the Richardson extrapolation that the next step changes least."""
    rows = []
    for step in _STEPS:
        above, below = _rises(loss, array, position, step, at_rest)
        moved = (above != 0) | (below != 0)
        noise = np.finfo(array.dtype).eps * abs(at_rest[moved]).sum() / step
        slope, jump = (above - below).sum() / (2 * step), (above + below).sum() / step
        rows.append((slope, jump, noise, moved.sum()))
    central, jumps, noises, counts = np.array(rows).T
    slopes = (4 * central[1:] - central[:-1]) / 3
    kinks = abs(2 * jumps[1:] - jumps[:-1])  # the difference of the two one-sided slopes
    errors = abs(np.diff(slopes)) + kinks[1:] + noises[2:]
    errors[np.isnan(errors)] = np.inf
    # A step that moves no term shows a slope of zero only if no larger step shows a steady one.
    is_lost = (counts[2:] == 0) & (errors < abs(slopes[1:]) / 2).any()
    errors[is_lost] = np.inf
    best = int(errors.argmin())
    return float(slopes[best + 1]), float(errors[best])


def _rises(
    loss: Loss, array: Array, position: int, step: float, at_rest: Array
) -> tuple[Array, Array]:
    """How each term changes when one element moves up by `step`, and when it moves down."""

    def rise(change: float) -> Array:
        nudged = array.copy()
        nudged.flat[position] += change
        if nudged.flat[position].item() - array.flat[position].item() == 0:
            return np.full_like(at_rest, np.nan)  # the step is lost in rounding
        terms = loss(nudged)
        return terms - at_rest if terms.shape == at_rest.shape else np.full_like(at_rest, np.nan)

    return rise(step), rise(-step)
