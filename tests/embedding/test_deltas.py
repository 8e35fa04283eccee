"""A base and its deltas resume bit for bit, and any other delta changes nothing."""

import contextlib
import errno
import itertools
import os
import signal
import threading

import numpy as np
import pytest
from chains import CHANGES, interrupted, step
from common import both_key_dtypes, both_modes, column, entries, run_python, whole_state
from hypothesis import given
from hypothesis import strategies as st

import mapkit as mk
from mapkit._cli import main
from mapkit._native.support import memory
from mapkit._saving.file_format import SavedFile, write_file
from mapkit._saving.state import State
from mapkit.errors import (
    AlreadyExistsError,
    DataLossError,
    FailedPreconditionError,
    InvalidArgumentError,
)
from mapkit.optimizers import SGD, Adam

pytestmark = pytest.mark.filterwarnings("ignore:The counters .* are nearly full")


def make(key_dtype=mk.int64, dim=2, **settings):
    return mk.Embedding(dim, key_dtype, optimizer=Adam(0.1), seed=0, track_changes=True, **settings)


changes = st.tuples(
    st.sampled_from([*CHANGES, "step", "step"]), st.lists(st.integers(0, 15), max_size=6)
)


@both_key_dtypes
@given(st.sampled_from([64, None]), st.lists(st.lists(changes, max_size=5), min_size=2, max_size=5))
def test_a_base_and_its_deltas_are_the_same_state(tmp_path_factory, key_dtype, counters, rounds):
    folder, replica = tmp_path_factory.mktemp("chain"), None
    emb = make(key_dtype, counters=counters)
    for n, some in enumerate(rounds):
        path = folder / str(n)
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
    emb = make(min_count=2, max_size=30, counters=4096)
    paths = [tmp_path / str(n) for n in range(4)]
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


@pytest.mark.parametrize(("ours", "theirs"), [(str, mk.int64), (mk.int64, str), (mk.int32, int)])
def test_a_delta_of_other_keys_is_of_another_base(ours, theirs, tmp_path):
    emb, other = make(ours), make(theirs)
    emb.save(tmp_path / "ours"), other.save(tmp_path / "theirs")
    other(column(theirs, [1, 2]))
    other.save_delta(tmp_path / "delta")
    for each in (emb, emb.for_serving()):
        with refused(each, FailedPreconditionError, "another base"):
            each.apply_delta(tmp_path / "delta")


def test_a_save_does_not_replace_a_delta(chain, tmp_path):
    emb, base, first, *_ = chain
    (tmp_path / "link").symlink_to(first)
    before, table = first.read_bytes(), mk.lookup.Vocabulary(str)
    for each, path in itertools.product((emb, table), (first, tmp_path / "link")):
        with pytest.raises(AlreadyExistsError, match="is a delta"):
            each.save(path)
    assert first.read_bytes() == before
    emb.save(base)


def test_the_save_of_a_forked_child_takes_the_next_delta(tmp_path):
    script = """
        import os, sys
        import mapkit as mk
        os.chdir(sys.argv[1])
        emb = mk.Embedding(2, track_changes=True)
        emb.save("base")
        emb([1])
        if (child := os.fork()) == 0:
            emb.save("backup")
            os._exit(0)
        os.waitpid(child, 0)
        emb([2])
        emb.save_delta("delta")
        emb.save("end")
    """
    run_python(script, tmp_path)
    for name in ("base", "backup"):
        replica = mk.load(tmp_path / name)
        replica.apply_delta(tmp_path / "delta")
        assert whole_state(replica) == whole_state(mk.load(tmp_path / "end"))


def test_another_base_is_refused(chain, tmp_path):
    _, base, first, *_ = chain
    changed, other = mk.load(base), make(dim=3)
    changed([1])
    other.save(tmp_path / "other")
    for emb, message in [
        (changed, "has changed since"),
        (changed.copy(), "has changed since"),
        (other, "another base"),
        (mk.Embedding(2, optimizer=SGD()), "another base"),
        (mk.load(base, mmap=True), "read-only"),
        (changed.for_serving(), "has changed since"),
        (other.for_serving(), "another base"),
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


@both_key_dtypes
def test_nor_does_it_in_a_delta_of_exact_counts_and_another_optimizer(key_dtype, tmp_path):
    emb = make(key_dtype, min_count=2)
    step(emb, column(key_dtype, [*range(40), *range(20)]))
    emb.save(tmp_path / "base")
    before, emb.optimizer = whole_state(emb), SGD(momentum=0.5)
    step(emb, column(key_dtype, [*range(1500), *range(500)]))
    emb.save_delta(tmp_path / "delta")
    for after in itertools.count():
        replica = mk.load(tmp_path / "base")
        memory.fail_allocation(after)
        with contextlib.suppress(mk.errors.ResourceExhaustedError):
            replica.apply_delta(tmp_path / "delta")
        has_failed = memory.fail_allocation(None)
        if replica.stats().delta_number == 0:
            assert has_failed and whole_state(replica) == before
            replica.apply_delta(tmp_path / "delta")
        assert whole_state(replica) == whole_state(emb)
        if not has_failed:
            break
    assert after > 5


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
        for n in range(20):
            emb.save_delta(tmp_path / str(n))
            replica.apply_delta(tmp_path / str(n))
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


def replayed(base, *deltas):
    replica = mk.load(base)
    for delta in deltas:
        replica.apply_delta(delta)
    return replica


@pytest.mark.parametrize("taken", ["base", "delta", "link", "broken link", "folder"])
def test_a_delta_replaces_nothing(chain, tmp_path, taken):
    emb, base, *deltas = chain
    (tmp_path / "link").symlink_to(base)
    (tmp_path / "broken link").symlink_to(tmp_path / "nowhere")
    (tmp_path / "folder").mkdir()
    step(emb, [1, 1])
    before, names = emb.stats(), sorted(tmp_path.iterdir())
    with pytest.raises(AlreadyExistsError, match="already exists"):
        emb.save_delta({"base": base, "delta": deltas[-1]}.get(taken, tmp_path / taken))
    assert (emb.stats(), sorted(tmp_path.iterdir())) == (before, names)
    emb.save_delta(tmp_path / "next")
    assert whole_state(replayed(base, *deltas, tmp_path / "next")) == whole_state(emb)


@pytest.mark.parametrize("has_links", [True, False])
def test_a_name_that_is_taken_while_a_delta_is_written(chain, tmp_path, monkeypatch, has_links):
    emb, *paths = chain
    step(emb, [1, 1])

    def refuse(*_):
        raise OSError(errno.EPERM, "no hard links here")

    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    with monkeypatch.context() as patch, pytest.raises(AlreadyExistsError):
        patch.setattr(os, "fsync", lambda _: (tmp_path / "4").write_text("theirs"))
        emb.save_delta(tmp_path / "4")
    emb.save_delta(tmp_path / "5")
    assert (tmp_path / "4").read_text() == "theirs" and len(list(tmp_path.iterdir())) == 6
    assert whole_state(replayed(*paths, tmp_path / "5")) == whole_state(emb)


@pytest.mark.parametrize(("method", "name"), [("save", "base"), ("save_delta", "1")])
def test_ctrl_c_at_each_point_of_a_save(tmp_path, monkeypatch, method, name):
    monkeypatch.setattr(os, "fsync", lambda _: None)  # only to be quick
    in_place = set()
    for point in itertools.count(step=5):
        (folder := tmp_path / str(point)).mkdir()
        emb = make()
        emb.save(folder / "base")
        emb([1])
        if not interrupted(point, getattr(emb, method), folder / name):
            break
        in_place.add(len(replayed(folder / "base", *folder.glob("1"))))
        emb([2])
        emb.save_delta(folder / "2")
        replica = replayed(folder / "base", *sorted(folder.glob("[12]")))
        assert whole_state(replica) == whole_state(emb)
    assert in_place == {0, 1}


def test_ctrl_c_at_each_point_of_applying(tmp_path):
    emb, outcomes = make(), set()
    emb.save(tmp_path / "base")
    before = whole_state(emb)
    step(emb, [1, 2])
    emb.optimizer.lr = 0.5
    emb.set_bounds(max_size=7)
    emb.save_delta(tmp_path / "delta")
    replica = mk.load(tmp_path / "base")
    for point in itertools.count():
        replica = mk.load(tmp_path / "base") if len(replica) else replica
        if not interrupted(point, replica.apply_delta, tmp_path / "delta"):
            break
        outcomes.add(is_applied := len(replica) > 0)
        assert whole_state(replica) == (whole_state(emb) if is_applied else before)
    assert outcomes == {False, True}


@pytest.mark.parametrize("by", ["a thread", "a signal handler"])
@pytest.mark.parametrize("other", ["2", "backup", "absent/backup", "absent/2"])
def test_a_save_that_overlaps_a_delta(tmp_path, monkeypatch, by, other):
    emb, fsync = make(), os.fsync
    emb.save(tmp_path / "base")
    emb([1])

    def overlap(*_):
        emb([2])
        with contextlib.suppress(FileNotFoundError):
            (emb.save_delta if other.endswith("2") else emb.save)(tmp_path / other)

    def start_it(descriptor):
        monkeypatch.setattr(os, "fsync", fsync)
        if by == "a thread":
            (thread := threading.Thread(target=overlap)).start()
            thread.join()
        else:
            handler = signal.signal(signal.SIGUSR1, overlap)
            signal.raise_signal(signal.SIGUSR1)
            signal.signal(signal.SIGUSR1, handler)

    monkeypatch.setattr(os, "fsync", start_it)
    emb.save_delta(tmp_path / "1")
    emb([3])
    emb.save_delta(tmp_path / "3")
    replicas = [replayed(tmp_path / "base", *sorted(tmp_path.glob("[123]")))]
    replicas += [replayed(backup, tmp_path / "3") for backup in tmp_path.glob("backup")]
    assert len(emb) == 3 and all(whole_state(each) == whole_state(emb) for each in replicas)


def test_a_copy_from_after_the_point_of_resuming_is_refused(tmp_path):
    emb = make()
    emb.save(tmp_path / "base")
    emb([1])
    resumed, earlier = emb.copy(), emb.for_serving()
    emb([2])
    later = emb.copy()
    resumed([3])
    resumed.save_delta(tmp_path / "delta")
    with refused(later, FailedPreconditionError, "has changed since"):
        later.apply_delta(tmp_path / "delta")
    earlier.apply_delta(tmp_path / "delta")
    assert entries(earlier) == entries(resumed)


HARMLESS = {
    "no keys": lambda emb: emb(np.zeros(0, int)),
    "an absent key removed": lambda emb: emb.remove([999]),
    "nothing evicted": lambda emb: emb.evict(unused_for=100),
    "the same bounds": lambda emb: emb.set_bounds(min_count=2),
    "no decay": lambda emb: emb.decay_counts(1),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_a_call_that_changes_nothing_leaves_a_replica_in_its_chain(chain, name):
    _, base, first, *_ = chain
    HARMLESS[name](replica := mk.load(base))
    replica.apply_delta(first)
    assert whole_state(replica) == whole_state(replayed(base, first))


def test_a_call_that_runs_out_of_memory_leaves_a_replica_in_its_chain(tmp_path):
    emb = make(min_count=2)
    emb.save(tmp_path / "base")
    emb([1, 1, 2])
    emb.save_delta(tmp_path / "delta")
    keys = np.arange(1000).repeat(2)
    for after in itertools.count():
        replica = mk.load(tmp_path / "base")
        memory.fail_allocation(after, arrays=True)
        try:
            replica(keys)
            break
        except mk.errors.ResourceExhaustedError:
            memory.fail_allocation(None)
        replica.apply_delta(tmp_path / "delta")
        assert whole_state(replica) == whole_state(emb)
    assert after > 5


@both_modes
@pytest.mark.parametrize("dtype", [None, "float32", "float16", "int8"])
def test_a_serving_copy_takes_deltas(tmp_path, mmap, dtype):
    emb = make(str, dtype=mk.float64, max_size=30)
    step(emb, column(str, range(25)))
    emb.save(tmp_path / "base")
    mk.load(tmp_path / "base", mmap).for_serving(dtype).save(tmp_path / "served")
    served = mk.load(tmp_path / "served", mmap).copy()
    for n in range(1, 4):
        step(emb, column(str, range(20 * n, 20 * n + 15)))
        emb.remove(column(str, range(18 * n, 18 * n + 6)))
        emb.save_delta(tmp_path / str(n))
        served.apply_delta(tmp_path / str(n))
        assert whole_state(served) == whole_state(emb.for_serving(dtype))
    assert served.dtype == (mk.float32 if dtype else mk.float64)
    with pytest.raises(FailedPreconditionError, match="read-only"):
        served.remove(column(str, [60]))


def test_a_delta_that_cannot_be_served_changes_nothing(tmp_path):
    emb = make()
    served = emb.for_serving(mk.float16)
    emb.assign([1, 2], [[1, 1], [1e5, 1]])
    emb.save_delta(tmp_path / "1")
    with refused(served, InvalidArgumentError, "cannot be served as float16"):
        served.apply_delta(tmp_path / "1")


def test_stats_tell_the_state(chain):
    def position(emb):
        return [emb.stats()[name] for name in ("steps", "delta_number", "save_id")]

    emb, base, *deltas = chain
    assert "save_id" not in make().stats()
    copies, seen = [mk.load(base), mk.load(base, mmap=True).for_serving(mk.int8)], []
    for delta in deltas:
        seen.append(position(copies[0]))
        assert position(copies[1]) == seen[-1]
        for each in copies:
            each.apply_delta(delta)
    assert position(copies[0]) == position(copies[1]) == position(emb)
    steps, numbers, ids = zip(*seen, position(emb), strict=True)
    assert (steps, numbers, len(set(ids))) == ((1, 2, 3, 4), (0, 1, 2, 3), 4)
    step(emb, [1])
    assert position(emb) == [5, 3, None]
