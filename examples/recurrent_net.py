"""Train a recurrent net, unrolled into a TensorList, to repeat its input from two steps before."""

from typing import Any

import numpy as np

import mapkit as mk

STEPS, BATCH, HIDDEN, DELAY = 12, 32, 8, 2
UPDATES, LEARNING_RATE = 300, 0.2


def predict(weights: dict[str, mk.Tensor], inputs: mk.Tensor) -> mk.Tensor:
    states = mk.list_ops.empty_tensor_list([BATCH, HIDDEN], mk.float64)
    state: Any = np.zeros((BATCH, HIDDEN))
    for step in inputs:
        state = np.tanh(step @ weights["input"] + state @ weights["state"])
        states = mk.list_ops.tensor_list_push_back(states, state)
    return mk.list_ops.tensor_list_stack(states, mk.float64) @ weights["output"]


def mean_squared_error(weights: dict[str, mk.Tensor], inputs: mk.Tensor) -> mk.Tensor:
    return ((predict(weights, inputs)[DELAY:] - inputs[:-DELAY]) ** 2).mean()


def main() -> None:
    rng = np.random.default_rng(0)

    def sequences() -> mk.Tensor:
        return mk.constant(rng.choice([-1.0, 1.0], (STEPS, BATCH, 1)))

    shapes = {"input": (1, HIDDEN), "state": (HIDDEN, HIDDEN), "output": (HIDDEN, 1)}
    weights = {name: mk.constant(rng.normal(0, 0.3, shape)) for name, shape in shapes.items()}
    held_out = sequences()
    print(f"Held-out error before training: {float(mean_squared_error(weights, held_out)):.4f}")

    for _ in range(UPDATES):
        with mk.GradientTape() as tape:
            tape.watch(weights)
            loss = mean_squared_error(weights, sequences())
        gradients = tape.gradient(loss, weights)
        weights = {name: weights[name] - LEARNING_RATE * gradients[name] for name in weights}

    error = float(mean_squared_error(weights, held_out))
    print(f"Held-out error after {UPDATES} updates: {error:.4f}")


if __name__ == "__main__":
    main()
