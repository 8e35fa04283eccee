"""A base and its deltas resume bit for bit, and any other delta changes nothing."""

import contextlib
import threading

import numpy as np
import pytest
from common import both_key_dtypes, column, whole_state
from hypothesis import given
from hypothesis import strategies as st

import mapkit as mk
from mapkit._cli import main
from mapkit._native.support import memory
from mapkit._saving.file_format import SavedFile, write_file
from mapkit._saving.state import State
from mapkit.errors import DataLossError, FailedPreconditionError, InvalidArgumentError
from mapkit.optimizers import SGD, Adam

pytestmark = pytest.mark.filterwarnings("ignore:The counters .* are nearly full")


def make(key_dtype=mk.int64, dim=2, **settings):
    return mk.Embedding(dim, key_dtype, optimizer=Adam(0.1), track_changes=True, **settings)


def step(emb, keys):
    with mk.GradientTape() as tape:
        loss = np.sum((emb(keys) - 1) ** 2)
    emb.apply_gradients(tape.gradient(loss, emb))


CHANGES = {
    "step": step,
    "read": lambda emb, keys: emb(keys),
    "update": lambda emb, keys: emb.apply_gradients(
        mk.SparseGradient(keys, np.ones((len(keys), 2)))
    ),
    "assign": lambda emb, keys: emb.assign(keys, np.ones((len(keys), 2))),
    "remove": lambda emb, keys: emb.remove(keys),
    "evict": lambda emb, keys: emb.evict(unused_for=len(keys)),
    "decay": lambda emb, keys: emb.decay_counts(0.5),
    "bounds": lambda emb, keys: emb.set_bounds(min_count=1 + len(keys) % 3, max_size=6 + len(keys)),
    "rate": lambda emb, keys: setattr(emb.optimizer, "lr", len(keys) / 8),
}
changes = st.tuples(
    st.sampled_from([*CHANGES, "step", "step"]), st.lists(st.integers(0, 15), max_size=6)
)


@both_key_dtypes
@given(st.lists(st.lists(changes, max_size=5), min_size=2, max_size=5))
def test_a_base_and_its_deltas_are_the_same_state(tmp_path_factory, key_dtype, rounds):
    path, emb, replica = (
        tmp_path_factory.getbasetemp() / "delta",
        make(key_dtype, counters=64),
        None,
    )
    for some in rounds:
        for name, numbers in some:
            CHANGES[name](emb, column(key_dtype, numbers))
        if replica is None:
            emb.save(path)
            replica = mk.load(path)
        else:
            emb.save_delta(path)
            replica.apply_delta(path)
        assert whole_state(replica) == whole_state(emb)
    for each in (emb, replica):
        step(each, column(key_dtype, range(14, 20)))
    assert whole_state(replica) == whole_state(emb)


@pytest.fixture
def chain(tmp_path):
    """An embedding, its base, and three deltas."""
    emb, paths = make(min_count=2, max_size=30), [tmp_path / str(n) for n in range(4)]
    for n, path in enumerate(paths):
        step(emb, np.arange(10 * n, 10 * n + 20).repeat(2))
        (emb.save_delta if n else emb.save)(path)
    return emb, *paths


@contextlib.contextmanager
def refused(emb, error, message):
    before = whole_state(emb)
    with pytest.raises(error, match=message):
        yield
    assert whole_state(emb) == before


def test_only_the_next_delta_is_taken(chain, tmp_path):
    emb, base, first, second, third = chain
    replica = mk.load(base)
    with refused(replica, FailedPreconditionError, "out of order"):
        replica.apply_delta(second)
    replica.lookup([1, 99])
    replica.apply_delta(first)
    with refused(replica, FailedPreconditionError, "already been applied"):
        replica.apply_delta(first)
    with refused(replica, InvalidArgumentError, "no delta"):
        replica.apply_delta(base)
    replica.save(tmp_path / "compacted")
    replica = mk.load(tmp_path / "compacted", mmap=True).copy()
    replica.apply_delta(second)
    replica.apply_delta(third)
    assert whole_state(replica) == whole_state(emb)


def test_another_base_is_refused(chain, tmp_path):
    _, base, first, *_ = chain
    changed, other = mk.load(base), make(dim=3)
    changed([1])
    other.save(tmp_path / "other")
    for emb, message in [
        (changed, "has changed since"),
        (changed.copy(), "another base"),
        (other, "another base"),
        (mk.Embedding(2, optimizer=SGD()), "another base"),
        (mk.load(base, mmap=True), "read-only"),
        (mk.load(base).for_serving(), "read-only"),
    ]:
        with refused(emb, FailedPreconditionError, message):
            emb.apply_delta(first)


def test_a_damaged_delta_is_refused(chain):
    _, base, first, *_ = chain
    replica, whole = mk.load(base), first.read_bytes()
    for place in range(0, len(whole), 37):
        if whole[place] != ord(" "):
            first.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
            with refused(replica, DataLossError, first.name):
                replica.apply_delta(first)
    first.write_bytes(whole)
    replica.apply_delta(first)


def test_a_delta_with_sound_checksums_and_any_contents_never_crashes(chain):
    _, base, first, *_ = chain
    with contextlib.closing(SavedFile(first)) as file:
        settings, arrays = file.settings, file.read(file.arrays)
    random, refusals = np.random.default_rng(0), 0
    for name in ["keys", "places", "recency", "counter_places", "total"] * 30:
        state = State("EmbeddingDelta", dict(settings), {k: v.copy() for k, v in arrays.items()})
        if name == "total":
            state.settings[name] = int(random.integers(60))
        else:
            state.arrays[name][random.integers(len(arrays[name]))] = random.integers(60)
        write_file(first, state)
        replica = mk.load(base)
        before = whole_state(replica)
        try:
            replica.apply_delta(first)
        except DataLossError:
            refusals += 1
            assert whole_state(replica) == before
        step(replica, np.arange(100, 130).repeat(2))
        assert replica.contains(replica.copy().export()[0]).all()
    assert refusals > 30


def test_running_out_of_memory_changes_nothing(chain):
    _, base, first, *_ = chain
    replica = mk.load(base)
    before = whole_state(replica)
    for after in range(100):
        memory.fail_allocation(after)
        with contextlib.suppress(MemoryError):
            replica.apply_delta(first)
        if not memory.fail_allocation(None):
            break
        assert whole_state(replica) == before
    assert 0 < after < 99 and whole_state(replica) != before


@pytest.mark.parametrize("method", ["save", "save_delta"])
def test_a_save_that_fails_loses_no_change(method, tmp_path):
    emb = make()
    emb.save(tmp_path / "base")
    step(emb, [1, 2])
    with pytest.raises(OSError, match="missing"):
        getattr(emb, method)(tmp_path / "missing" / "file")
    step(emb, [3])
    emb.save_delta(tmp_path / "delta")
    replica = mk.load(tmp_path / "base")
    replica.apply_delta(tmp_path / "delta")
    assert whole_state(replica) == whole_state(emb)


def test_deltas_saved_beside_a_thread_that_trains(tmp_path):
    emb, is_done = make(max_size=3000), threading.Event()
    emb.save(tmp_path / "base")
    replica, random = mk.load(tmp_path / "base"), np.random.default_rng(0)

    def train():
        while not is_done.is_set():
            step(emb, random.integers(5000, size=2000))

    (thread := threading.Thread(target=train)).start()
    try:
        for _ in range(20):
            emb.save_delta(tmp_path / "delta")
            replica.apply_delta(tmp_path / "delta")
    finally:
        is_done.set()
        thread.join()
    emb.save_delta(tmp_path / "delta")
    replica.apply_delta(tmp_path / "delta")
    assert whole_state(replica) == whole_state(emb)


def test_readers_see_a_delta_whole_or_not_at_all(tmp_path):
    emb, keys, seen = make(), np.arange(20_000), set()
    for version in range(8):
        emb.assign(keys, np.full((len(keys), 2), version))
        (emb.save_delta if version else emb.save)(tmp_path / str(version))
    replica = mk.load(tmp_path / "0")
    paths = [tmp_path / str(version) for version in range(1, 8)]
    (thread := threading.Thread(target=lambda: [*map(replica.apply_delta, paths)])).start()
    while thread.is_alive():
        seen.add(len(np.unique(replica[keys])))
    assert seen <= {1} and (replica[keys] == 7).all()


def test_a_delta_follows_the_change_in_size(tmp_path):
    emb = make(dim=16, min_count=2)
    step(emb, np.arange(20_000).repeat(2))
    emb.save(tmp_path / "base")
    step(emb, np.arange(200))
    emb.save_delta(tmp_path / "delta")
    assert (tmp_path / "base").stat().st_size > 50 * (tmp_path / "delta").stat().st_size


def test_what_a_delta_needs(chain, tmp_path, capsys):
    with pytest.raises(FailedPreconditionError, match="track_changes=True"):
        mk.Embedding(1, optimizer=SGD()).save_delta(tmp_path / "delta")
    with pytest.raises(FailedPreconditionError, match="use save first"):
        make().save_delta(tmp_path / "delta")
    with pytest.raises(FailedPreconditionError, match="apply_delta"):
        mk.load(chain[2])
    assert main(["inspect", str(chain[2])]) == 0 and "EmbeddingDelta" in capsys.readouterr().out
