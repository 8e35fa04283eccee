"""Two Ray workers train one embedding of users and items, checkpoint it, and resume."""

import tempfile

import numpy as np
import ray

import mapkit as mk
from mapkit.ray import ShardedEmbedding

USERS, ITEMS, DIM, BATCH, STEPS = 300, 200, 8, 512, 40


def ratings(rng: np.random.Generator) -> tuple[list[str], list[str], np.ndarray]:
    """A batch of made-up ratings: each is the product of two hidden vectors."""
    hidden = np.random.default_rng(0).normal(size=(USERS + ITEMS, 2)).astype(np.float32)
    users, items = rng.integers(USERS, size=BATCH), rng.integers(ITEMS, size=BATCH)
    scores = (hidden[users] * hidden[USERS + items]).sum(axis=1)
    return [f"user {n}" for n in users], [f"item {n}" for n in items], scores


@ray.remote
def train(embedding: ShardedEmbedding, seed: int) -> None:
    rng = np.random.default_rng(seed)
    for _ in range(STEPS):
        users, items, scores = ratings(rng)
        with mk.GradientTape() as tape:
            loss = np.mean((np.sum(embedding(users) * embedding(items), axis=1) - scores) ** 2)
        embedding.apply_gradients(tape.gradient(loss, embedding))


def report(stage: str, embedding: ShardedEmbedding) -> None:
    users, items, scores = ratings(np.random.default_rng(1))
    error = np.mean(((embedding.lookup(users) * embedding.lookup(items)).sum(axis=1) - scores) ** 2)
    print(f"{stage:<28}{len(embedding):>5} keys, held-out error {error:.3f}")


def main() -> None:
    optimizer = mk.optimizers.Adagrad(0.2)
    embedding = ShardedEmbedding(2, DIM, str, optimizer=optimizer, init_std=0.1, seed=0)
    report("At the start", embedding)
    ray.get([train.remote(embedding, seed) for seed in (2, 3)])
    report("Trained on 2 shards", embedding)
    with tempfile.TemporaryDirectory() as folder:  # on a cluster, a folder that all nodes share
        embedding.save(folder)
        embedding.close()
        resumed = ShardedEmbedding.load(folder, num_shards=3)
    report("Loaded on 3 shards", resumed)
    ray.get([train.remote(resumed, seed) for seed in (4, 5)])
    report("Trained further", resumed)


if __name__ == "__main__":
    main()
