"""The cost of a save, a delta or an eviction follows what is in use, not the room for it."""

import tracemalloc

import numpy as np
import pytest
from common import whole_state

import mapkit as mk
from mapkit._saving.saveable import unpickle
from mapkit.optimizers import SGD


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("call", ["save", "save_delta", "copy"])
def test_unused_counters_are_not_copied(tmp_path, call):
    emb = mk.Embedding(2, optimizer=SGD(), min_count=2, counters=1 << 28, track_changes=True)
    emb.save(tmp_path / "base")
    emb([1, 1, 2])
    work = emb.copy if call == "copy" else lambda: getattr(emb, call)(tmp_path / "file")
    assert peak_bytes(work) < 1 << 20


@pytest.mark.filterwarnings("ignore:The counters .* are nearly full")
@pytest.mark.parametrize("counters", [1, 31, 32, 33, 4097, 1 << 18, (1 << 23) + 5])
def test_every_count_is_found_wherever_it_is(tmp_path, counters):
    emb = mk.Embedding(
        1, optimizer=SGD(), seed=0, min_count=9, counters=counters, track_changes=True
    )
    emb.save(tmp_path / "base")
    keys = np.arange(min(counters, 3000))
    emb(keys.repeat(4) if counters > 33 else keys[:1].repeat(4))
    emb.decay_counts(0.5)
    emb.save_delta(tmp_path / "delta")
    (replica := mk.load(tmp_path / "base")).apply_delta(tmp_path / "delta")
    assert whole_state(replica) == whole_state(emb)
    for each in (replica, emb.copy()):
        each.set_bounds(min_count=3)
        assert each(keys if counters > 33 else keys[:1]).numpy().all()


def test_an_order_of_use_that_disagrees_with_the_stamps_is_mended_on_loading():
    """Merged shards may have one, and `evict` stops at the first row that stays."""
    emb = mk.Embedding(1, optimizer=SGD(), track_changes=True)
    for key in range(4):
        emb.apply_gradients(mk.SparseGradient([key], emb([key])))
    kind, version, settings, arrays = emb.__reduce__()[1]
    loaded = unpickle(kind, version, settings, arrays | {"recency": np.array([3, 0, 2, 1])})
    assert loaded.evict(unused_for=2).tolist() == [0, 1]
