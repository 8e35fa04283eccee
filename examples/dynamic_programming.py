"""Find the cheapest path across a grid by differentiating its cost, memoised in a TensorMap.

A path steps right or down. The least total cost has a gradient of 1 for each cell on the cheapest
path and 0 for the rest, so the backward pass does the work of back-pointers.
"""

import itertools
import sys
from collections.abc import Iterator

import numpy as np

import mapkit as mk

SIDE = 7


def least_cost(
    costs: mk.Tensor, cell: list[int], memo: mk.TensorMap
) -> tuple[mk.Tensor, mk.TensorMap]:
    """The least cost from the top left corner to `cell`, and the memo with that in it."""
    if mk.map_ops.tensor_map_has_key(memo, cell):
        return mk.map_ops.tensor_map_lookup(memo, cell, costs.dtype), memo
    row, column = cell
    options = []
    for before in ([row - 1, column], [row, column - 1]):
        if min(before) >= 0:
            option, memo = least_cost(costs, before, memo)
            options.append(option)
    total = costs[row, column] + (mk.constant(options).min() if options else 0)
    return total, mk.map_ops.tensor_map_insert(memo, cell, total)


def every_path() -> Iterator[np.ndarray]:
    """Each path as a grid of ones and zeros."""
    moves = np.arange(2 * SIDE - 1)
    for downs in itertools.combinations(moves[1:], SIDE - 1):
        rows = np.isin(moves, downs).cumsum()
        path = np.zeros((SIDE, SIDE))
        path[rows, moves - rows] = 1
        yield path


def main() -> int:
    grid = np.random.default_rng(0).uniform(1, 9, (SIDE, SIDE))
    costs = mk.constant(grid)
    with mk.GradientTape() as tape:
        tape.watch(costs)
        total, memo = least_cost(costs, [SIDE - 1, SIDE - 1], mk.map_ops.empty_tensor_map())
    path = tape.gradient(total, costs).numpy()

    print(f"Least cost: {float(total):.2f}, from {len(memo)} memoised cells")
    for cells in zip(grid, path, strict=True):
        print("".join(f"[{c:.1f}]" if on else f" {c:.1f} " for c, on in zip(*cells, strict=True)))

    paths = list(every_path())
    agrees = np.array_equal(path, min(paths, key=lambda each: (each * grid).sum()))
    print(f"The gradient {'marks' if agrees else 'misses'} the cheapest of all {len(paths)} paths")
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
