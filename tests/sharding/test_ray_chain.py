"""A sharded embedding's checkpoints, deltas and restores lose nothing when things go wrong."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest import mock

import numpy as np
import pytest
from chains import CHANGES, Chain, step
from common import entries, whole_state

import mapkit as mk
from mapkit._saving.file_format import SavedFile
from mapkit.errors import FailedPreconditionError, InvalidArgumentError

pytestmark = [
    pytest.mark.needs("ray"),
    pytest.mark.filterwarnings("ignore:The counters .* are nearly full"),
]


@pytest.fixture(scope="module")
def ray(loopback_ray):
    loopback_ray.init(num_cpus=2, include_dashboard=False, object_store_memory=100 << 20)
    return loopback_ray


def settings():
    return {"optimizer": mk.optimizers.Adam(0.1), "seed": 0, "counters": 200, "track_changes": True}


@pytest.fixture(scope="module")
def pair(ray, tmp_path_factory):
    """Two embeddings of three shards, and an empty checkpoint. Actors are slow to start."""
    with closing(mk.ray.ShardedEmbedding(3, 2, **settings())) as first:
        first.save(empty := tmp_path_factory.mktemp("empty"))
        with closing(first.copy()) as second:
            yield first, second, empty


@pytest.fixture
def trainer(pair):
    pair[0].restore(pair[2])
    return pair[0]


@pytest.fixture
def replica(pair):
    return pair[1]


def merged(emb):
    return entries(emb.for_serving())


class ShardedChain(Chain):
    changes = CHANGES | {
        "bounds": lambda emb, keys: emb.set_bounds(min_count=1 + len(keys) % 3, max_size=None)
    }
    points = 450

    def __init__(self, trainer, spare, folder, seed):
        self.spare = spare
        super().__init__(trainer, folder, seed)

    def contents(self, emb):
        return entries(emb.for_serving()), emb.stats().steps

    @contextlib.contextmanager
    def opened(self, path):
        self.spare.restore(path)
        yield self.spare

    def keep(self, copy, dtype):
        super().keep(copy if dtype else copy.for_serving(), dtype or "float32")

    def copy(self):
        self.keep(self.trainer.for_serving("int8"), "int8")

    def resume(self):
        self.trainer.save(path := self.folder / f"{next(self.names)}.backup")
        step(self.trainer, [1, 1, 1])
        self.trainer.restore(path)
        self.seen.add("resumed")


def test_the_files_on_disk_replay_after_each_event(trainer, replica, tmp_path):
    (chain := ShardedChain(trainer, replica, tmp_path, 0)).run(70)
    assert chain.seen >= {"ctrl-c", "resumed", "followed as float32", "followed as int8"}


def test_saves_from_several_handles_form_one_chain(ray, trainer, replica, tmp_path):
    def work(number):
        handle = ray.get(ray.put(trainer))
        for turn in range(4):
            step(handle, np.arange(6) + 10 * number + turn)
            handle.save_delta(tmp_path / f"{number}{turn}.delta")
            handle.save(tmp_path / f"{number}{turn}.backup")

    def number_of(path):
        with closing(SavedFile(next(path.glob("*.0-of-*")))) as file:
            return file.settings["delta_number"]

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    trainer.save_delta(tmp_path / "last.delta")
    deltas = sorted(tmp_path.glob("*.delta"), key=number_of)
    assert len(set(map(number_of, deltas))) == 13
    for backup in sorted(tmp_path.glob("*.backup")):
        served = mk.load(backup).for_serving()
        for delta in deltas:
            if number_of(delta) > served.stats().delta_number:
                served.apply_delta(delta)
        assert entries(served) == merged(trainer)


def test_a_merged_serving_copy_follows_shards_that_grow_and_shrink(trainer, tmp_path):
    random = np.random.default_rng(0)
    trainer.save(tmp_path / "base")
    served = mk.load(tmp_path / "base").for_serving(mk.float16)
    for n in range(12):
        step(trainer, random.integers(400, size=random.choice([0, 3, 200])))
        trainer.remove(random.integers(400, size=random.choice([0, 3, 600])))
        trainer.save_delta(tmp_path / str(n))
        served.save(tmp_path / "served")
        (served := mk.load(tmp_path / "served")).apply_delta(tmp_path / str(n))
        assert entries(served) == entries(trainer.for_serving(mk.float16))
        assert served.stats().save_id == trainer.stats().save_id is not None
    before = whole_state(served)
    for n, message in [(11, "already been applied"), (3, "out of order")]:
        with pytest.raises(FailedPreconditionError, match=message):
            served.apply_delta(tmp_path / str(n))
    assert whole_state(served) == before
    with pytest.raises(InvalidArgumentError, match=r"3 shards.*for_serving"):
        mk.load(tmp_path / "base").apply_delta(tmp_path / "0")


@pytest.fixture
def delta(trainer, replica, tmp_path):
    """The replica's next delta, which changes every shard, the rate and a bound."""
    trainer.save(tmp_path / "base")
    replica.restore(tmp_path / "base")
    step(trainer, np.arange(30))
    trainer.optimizer.lr = replica.optimizer.lr + 1
    trainer.set_bounds(max_size=60)
    trainer.save_delta(tmp_path / "delta")
    return tmp_path / "delta"


def test_callers_that_apply_one_delta_at_once(trainer, replica, delta):
    with ThreadPoolExecutor(4) as pool:
        errors = [
            each.exception() for each in [pool.submit(replica.apply_delta, delta) for _ in "abcd"]
        ]
    assert None in errors and all("already been applied" in str(each) for each in errors if each)
    assert merged(replica) == merged(trainer)


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_a_delta_that_reached_only_one_shard(trainer, replica, delta, error):
    call, failures = replica._actors._call, [error]

    def fail_once(method, arguments, *rest, **options):
        if method == "apply_delta" and failures:
            call(method, {0: arguments[0]}, *rest, **options)
            raise failures.pop()
        return call(method, arguments, *rest, **options)

    with mock.patch.object(replica._actors, "_call", fail_once), pytest.raises(error):
        replica.apply_delta(delta)
    if error is MemoryError:
        replica.apply_delta(delta)
    assert merged(replica) == merged(trainer)
    assert repr(replica) == repr(trainer)


def test_a_lost_shard_is_restored_after_new_bounds(ray, trainer, tmp_path):
    trainer.set_bounds(max_size=100)
    trainer(np.arange(10))
    trainer.save(tmp_path)
    trainer.set_bounds(min_count=2, max_size=200)
    ray.kill(trainer.actors[0])
    trainer.restore()
    assert len(trainer) == 10 and "max_size=100" in repr(trainer)


def test_a_handle_keeps_the_bound_that_another_set(ray, trainer):
    trainer.set_bounds(max_size=9)
    other = ray.get(ray.put(trainer))
    trainer.set_bounds(max_size=200)
    trainer(np.arange(50))
    other.set_bounds(min_count=2)
    assert len(trainer) == 50 and "max_size=200" in repr(other)


@pytest.mark.parametrize("how", ["load", "restore"])
def test_resharding_a_full_embedding_drops_no_row(ray, trainer, tmp_path, how):
    with closing(mk.ray.ShardedEmbedding(1, 2, max_size=100, **settings())) as full:
        full(np.arange(100))
        full.save(tmp_path)
    with contextlib.ExitStack() as stack:
        if how == "load":
            trainer = stack.enter_context(closing(mk.ray.ShardedEmbedding.load(tmp_path, 2)))
        else:
            trainer.restore(tmp_path)
        trainer.set_bounds(min_count=1)
        assert trainer.contains(np.arange(100)).all()
        trainer(np.arange(100, 130))
        assert len(trainer) == 100
