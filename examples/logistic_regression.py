"""Logistic regression on a sparse matrix, in minibatches, with the tape alone."""

import numpy as np

import mapkit as mk

EXAMPLES, FEATURES, FEATURES_EACH = 20_000, 2_000, 30
EPOCHS, BATCH, LEARNING_RATE = 5, 256, 10.0


def make_data(
    examples: int, features: int, rng: np.random.Generator
) -> tuple[mk.SparseTensor, np.ndarray]:
    """Rows with a few features each, and labels that hidden weights decide."""
    rows = np.repeat(np.arange(examples), FEATURES_EACH)
    indices = np.stack([rows, rng.integers(features, size=len(rows))], axis=1)
    x = mk.SparseTensor(indices, rng.random(len(rows), np.float32), [examples, features])
    return x, (x @ rng.standard_normal(features)).numpy() > 0


def step(weights: mk.Tensor, x: mk.SparseTensor, labels: np.ndarray) -> mk.Tensor:
    with mk.GradientTape() as tape:
        tape.watch(weights)
        logits = x @ weights
        loss = np.mean(np.logaddexp(0, logits) - labels * logits)
    return weights - LEARNING_RATE * tape.gradient(loss, weights)


def main() -> None:
    rng = np.random.default_rng(0)
    x, labels = make_data(EXAMPLES, FEATURES, rng)
    held_out = EXAMPLES // 10
    weights = mk.constant(np.zeros(FEATURES, np.float32))
    for epoch in range(1, EPOCHS + 1):
        order = rng.permutation(np.arange(held_out, EXAMPLES))
        for start in range(0, len(order), BATCH):
            rows = order[start : start + BATCH]
            weights = step(weights, mk.sparse.gather(x, rows), labels[rows])
        predictions = mk.sigmoid(x[:held_out] @ weights).numpy() > 0.5
        print(f"Epoch {epoch}: held-out accuracy {np.mean(predictions == labels[:held_out]):.1%}")


if __name__ == "__main__":
    main()
