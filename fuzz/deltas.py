"""A delta is refused and changes nothing, or else leaves an embedding that works."""

import copy
import functools
import tempfile
import warnings
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

import mapkit as mk
from fuzz.driver import is_readable
from fuzz.saved import unless_damaged, use_table
from fuzz.saved_inputs import Parts, changed_file, taken_apart
from mapkit._embedding.interface import contents_of
from mapkit._loading.inspect import describe_file
from mapkit.errors import DataLossError, FailedPreconditionError, InvalidArgumentError

_REFUSALS = (DataLossError, FailedPreconditionError, InvalidArgumentError)


def make(random: Random) -> dict[str, bytes]:
    base, delta = random.choice(_samples())
    return {"base": base, "delta": changed_file(random, copy.deepcopy(delta))[0]}


def check(folder: Path) -> str:
    warnings.filterwarnings("ignore", "The counters behind min_count are nearly full")
    embedding: Any = mk.load(folder / "base")
    before = _contents(embedding)
    lines = unless_damaged(lambda: list(describe_file(str(folder / "delta"))))
    assert all(line.isprintable() for line in lines or ()), "inspect prints control characters"
    try:
        embedding.apply_delta(folder / "delta")
    except _REFUSALS as error:
        assert is_readable(error), "the refusal is not readable"
        assert _contents(embedding) == before, "a refused delta changed the embedding"
        return "refused"
    use_table(embedding, folder / "again")
    return "applied"


def _contents(embedding: Any) -> list[Any]:
    state = contents_of(embedding)
    return [state.settings, *((name, array.tobytes()) for name, array in state.arrays.items())]


@functools.cache
def _samples() -> list[tuple[bytes, Parts]]:
    """Saved embeddings, each with a delta that adds, changes, evicts and removes rows."""
    ids, rules, samples = np.arange(60), mk.optimizers, []
    settings: list[dict[str, Any]] = [
        {"optimizer": rules.SGD()},
        {"optimizer": rules.Adam(), "min_count": 2, "max_size": 30, "counters": 1024},
        {"optimizer": rules.Adagrad(rowwise=True), "dtype": mk.float64, "max_size": 40},
        {"optimizer": rules.RMSprop(momentum=0.5, centered=True), "min_count": 2},
    ]
    for keys in (ids, np.array([f"é{number}" * (number % 7 + 1) for number in ids])):
        for each in settings:
            embedding = mk.Embedding(2, keys.dtype, seed=0, track_changes=True, **each)
            with tempfile.TemporaryDirectory() as folder:
                base, delta = Path(folder, "base"), Path(folder, "delta")
                embedding(keys[:25].repeat(2))
                embedding.save(base)
                embedding(np.append(keys[20:42].repeat(2), keys[55:]))
                embedding.apply_gradients(mk.SparseGradient(keys[20:30], np.ones((10, 2))))
                embedding.remove(keys[22:24])
                embedding.save_delta(delta)
                samples.append((base.read_bytes(), taken_apart(delta)))
    return samples
