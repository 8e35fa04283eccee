"""Sharded tables on a real Ray, against the one-process classes. An actor costs about a second."""

import errno
import gc
import io
import itertools
import os
import pickle
import re
import runpy
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest

import mapkit as mk
from mapkit.errors import (
    DeadlineExceededError,
    FailedPreconditionError,
    InvalidArgumentError,
    UnavailableError,
)

pytestmark = pytest.mark.needs("ray")

PATIENCE = 30  # seconds; only a hang takes as long
IDS = np.arange(60)
KINDS = {  # the arguments, and the keys and the values that numbers stand for
    "ints": (
        {"key_dtype": mk.int64, "value_dtype": mk.float32, "default_value": [0.5, -1]},
        lambda n: n - 20,
        lambda n: np.stack([n / 7, n * 1e5], -1).astype(np.float32),
    ),
    "strings": (
        {"key_dtype": str, "value_dtype": str, "default_value": "?"},
        lambda n: np.array(["é" * k for k in n.ravel()], object).reshape(n.shape),
        lambda n: n.astype(str).astype(object),
    ),
    "vectors": (
        {"key_dtype": mk.int32, "value_dtype": mk.int64, "default_value": 7, "key_shape": (3,)},
        lambda n: np.stack([n, -n, n % 3], -1).astype(np.int32),
        lambda n: n * 3,
    ),
    "bfloat16": (
        {"key_dtype": mk.int64, "value_dtype": mk.bfloat16, "default_value": [0.5, -1]},
        lambda n: n - 20,
        lambda n: np.stack([n / 7, n * 1e5], -1).astype(mk.bfloat16),
    ),
    "times": (
        {"key_dtype": "datetime64[s]", "value_dtype": "timedelta64[m]", "default_value": None},
        lambda n: n.astype("M8[D]"),
        lambda n: n.astype("m8[h]"),
    ),
    "columns": (
        {"key_dtype": (str, mk.int64), "value_dtype": mk.int64, "default_value": 7},
        lambda n: np.rec.fromarrays([(n % 7).astype(str), n // 7]),
        lambda n: n * 3,
    ),
}
SINGLE = [("ints", 1), ("strings", 1), ("vectors", 1)]  # the shards see the others as these


@pytest.fixture(scope="module")
def ray(loopback_ray):
    loopback_ray.init(num_cpus=2, include_dashboard=False, object_store_memory=100 << 20)
    return loopback_ray


@pytest.fixture(scope="module")
def mkray(ray):
    import mapkit.ray

    return mapkit.ray


def same(found, expected):
    np.testing.assert_array_equal(np.asarray(found), np.asarray(expected), strict=True)


def entries(table):
    keys, values = table.export()
    return keys.dtype, values.dtype, sorted(zip(keys.tolist(), values.tolist(), strict=True))


def another_handle(ray, table):
    return ray.get(ray.put(table))


def kill(ray, actor):
    """Returns once it is dead."""
    ray.kill(actor)
    with pytest.raises(ray.exceptions.RayActorError):
        ray.get(actor.__ray_call__.remote(lambda _: time.sleep(PATIENCE)))


# Tables


def test_every_handle_knows_the_names_of_the_columns(ray, mkray, tmp_path):
    pairs, swapped = pa.table({"user": [1], "item": [2]}), pa.table({"item": [2], "user": [1]})
    with closing(mkray.ShardedTable(2, (mk.int64, mk.int64), mk.int64, 0)) as table:
        with pytest.raises(InvalidArgumentError):
            table.insert(swapped, ["a"])
        another_handle(ray, table).insert(pairs, [5])
        assert table[swapped].tolist() == table[[(1, 2)]].tolist() == [5]
        table.save(tmp_path / "saved")
    assert mk.load(tmp_path / "saved")[swapped].tolist() == [5]


@pytest.fixture(scope="module", params=[*itertools.product(KINDS, [3]), *SINGLE], ids=str)
def started(request, mkray):
    kind, count = request.param
    with closing(mkray.ShardedTable(count, **KINDS[kind][0])) as table:
        yield table, *KINDS[kind]


@pytest.fixture
def twins(started):
    table, arguments, keys, values = started
    table.clear()
    local = mk.lookup.MutableHashTable(**arguments)
    for each in (table, local):
        each[keys(IDS[::2])] = values(IDS[::2])
    return table, local, keys, values


def test_every_method_equals_the_one_process_table(twins):
    table, local, keys, values = twins
    rng = np.random.default_rng(0)
    for shape in [(80,), (0,), (), (1,), (4, 5), (2, 0), (30,)]:
        new, gone, asked, numbers = (np.asarray(rng.integers(60, size=shape)) for _ in range(4))
        for each in (table, local):
            each.insert(keys(new), values(numbers))
            each.remove(keys(gone))
            each.reserve(100)
            if local.value_dtype != mk.string:
                each.accumulate(keys(asked), values(numbers))
                each.accumulate(keys(new), values(np.array(5)))
        asked = keys(np.asarray(rng.integers(80, size=shape)))
        same(table[asked], local[asked])
        same(table.contains(asked), local.contains(asked))
        for default in (values(np.array(99)), values(numbers)):
            same(table.lookup(asked, default), local.lookup(asked, default))
        same(table.size(), local.size())
        assert (len(table), entries(table)) == (len(local), entries(local))
    assert all((key in table) == (key in local) for key in keys(IDS[:6]))
    assert table.nbytes > 0
    assert f"num_shards={len(table.actors)}" in repr(table)
    for each in (table, local):
        each.clear()
    assert (len(table), entries(table)) == (0, entries(local))


def test_nulls_miss(twins):
    table, local, keys, values = twins
    present = keys(IDS[:4])
    rows = present.tolist()
    if present.dtype.names:
        rows = [dict(zip(present.dtype.names, row, strict=True)) for row in rows]
    form = pa.list_(pa.int32(), 3) if present.ndim == 2 else pa.array(rows).type
    for batch in ([None, *rows], [None] * 5):
        asked = pa.array(batch, form)
        same(table[asked], local[asked])
        same(table.lookup(asked, values(IDS[:5])), local.lookup(asked, values(IDS[:5])))
        same(table.contains(asked), local.contains(asked))
        with pytest.raises(InvalidArgumentError):
            table.insert(asked, values(IDS[:5]))
        for each in (table, local):
            each.remove(asked)
        assert entries(table) == entries(local)


def test_a_bad_batch_changes_no_table(twins):
    table, local, keys, values = twins
    for method in ("insert", "accumulate", "lookup"):
        for batch in [
            (keys(IDS), values(IDS[:7])),
            (IDS * 0.5j, values(IDS)),
            (keys(IDS), IDS * 1j),
        ]:
            with pytest.raises((InvalidArgumentError, TypeError)) as expected:
                getattr(local, method)(*batch)
            with pytest.raises(expected.type, match=re.escape(str(expected.value))):
                getattr(table, method)(*batch)
    assert entries(table) == entries(local)


def test_one_process_opens_a_checkpoint(twins, tmp_path):
    table, local, keys, _ = twins
    table.save(tmp_path)
    loaded = mk.load(tmp_path)
    assert (type(loaded), entries(loaded)) == (type(local), entries(local))
    same(loaded[keys(IDS)], local[keys(IDS)])
    table.clear()
    table.save(tmp_path)
    assert len(mk.load(tmp_path)) == 0
    assert len(os.listdir(tmp_path)) == table.num_shards + 1


@pytest.mark.parametrize(
    "bad", [{"num_shards": 0}, {"num_shards": 1.5}, {"timeout": 0}, {"timeout": np.nan}], ids=str
)
def test_bad_settings_are_refused(mkray, bad):
    with pytest.raises(InvalidArgumentError, match=next(iter(bad))):
        mkray.ShardedTable(**{"num_shards": 1} | KINDS["ints"][0] | bad)


# Sharing


@pytest.fixture(scope="module")
def started_counts(mkray):
    with closing(mkray.ShardedTable(2, mk.int64, mk.int64, -1)) as table:
        yield table


@pytest.fixture
def counts(started_counts, tmp_path_factory):
    """Two shards in which each id is its own value. They are mended afterwards."""
    started_counts.clear()
    started_counts[IDS] = IDS
    started_counts.save(folder := tmp_path_factory.mktemp("counts"))
    yield started_counts
    started_counts.restore(folder)


def test_a_batch_is_one_call_to_each_shard_with_distinct_keys(ray, counts):
    log = mock.Mock()
    spies = [
        mock.Mock(**{"run.remote.side_effect": each.run.remote}) for each in counts._actors.handles
    ]
    for shard, spy in enumerate(spies):
        log.attach_mock(spy, f"shard{shard}")
    with mock.patch.object(counts._actors, "handles", spies):
        with mock.patch.object(ray, "get", side_effect=ray.get) as get:
            log.attach_mock(get, "get")
            same(counts[np.tile(IDS, 9)], np.tile(IDS, 9))
        order = [name.partition(".")[0] for name, *_ in log.mock_calls]
        assert order[:2] == ["shard0", "shard1"] and set(order[2:]) == {"get"}
        assert sum(len(spy.run.remote.call_args.args[1]) for spy in spies) == len(IDS)
        for method in ("insert", "accumulate", "contains", "remove"):
            for keys, calls in [(IDS, [1, 1]), (np.full(9, 5), [0, 1])]:
                log.reset_mock()
                getattr(counts, method)(*[keys] * (1 + (method in ("insert", "accumulate"))))
                assert sorted(spy.run.remote.call_count for spy in spies) == calls


def test_a_task_and_an_actor_write_at_once_and_lose_nothing(ray, counts):
    def add(table):
        for _ in range(100):
            table.accumulate(np.tile(np.arange(60), 50), 1)

    @ray.remote
    class Writer:
        def __init__(self, table):
            self.table = table

        def add(self):
            add(self.table)
            return self.table

    writer = Writer.remote(counts)
    ray.get(writer.__ray_ready__.remote(), timeout=PATIENCE)
    returned, _ = ray.get([writer.add.remote(), ray.remote(add).remote(counts)], timeout=PATIENCE)
    same(counts[IDS], IDS + 10_000)
    same(returned[IDS], IDS + 10_000)


def test_a_lookup_beside_a_writer_never_gives_the_default_of_another_key(counts):
    keys = np.arange(100, 50_100)

    def come_and_go():
        for _ in range(60):
            counts[keys] = keys
            counts.remove(keys)

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(come_and_go)
        while not writing.done():
            same(abs(counts.lookup(keys, -keys)), keys)
        writing.result()


def test_a_copy_is_independent(counts):
    with closing(counts.copy()) as twin:
        twin.accumulate(IDS, 1)
        same(twin[IDS], IDS + 1)
    same(counts[IDS], IDS)
    with pytest.raises(UnavailableError):
        for _ in range(1000):  # the end takes a moment
            len(twin)


# Embeddings


def adam():
    return {"optimizer": mk.optimizers.Adam(0.05, 0.01), "seed": 3, "init_std": 0.5}


def train(embedding, seed):
    """Gives all that it read. The short batches leave shards without keys."""
    rng, read = np.random.default_rng(seed), []
    for mode, size in [("sum", 40), ("mean", 1), ("sqrtn", 25), ("mean", 0), ("mean", 30)]:
        keys, others = rng.integers(60, size=(2, size))
        splits = [0, *np.sort(rng.integers(size + 1, size=4)), size]
        weights = rng.random(size, np.float32)
        with mk.GradientTape() as tape:
            rows = embedding(keys)
            bags = embedding(others, row_splits=splits, mode=mode, weights=weights)
            loss = np.sum(rows * rows) + np.sum(bags * bags)
        embedding.apply_gradients(tape.gradient(loss, embedding))
        read += [rows, bags, embedding.lookup(keys + 30, row_splits=splits, mode=mode)]
    embedding.apply_gradients(mk.SparseGradient([1, 2, 1], np.ones((3, 4), np.float32)), lr=0.3)
    return b"".join(np.asarray(each).tobytes() for each in read)


@pytest.fixture(scope="module", params=[1, 3])
def started_embedding(request, mkray, tmp_path_factory):
    with closing(mkray.ShardedEmbedding(request.param, 4, **adam())) as embedding:
        embedding.save(empty := tmp_path_factory.mktemp("empty"))
        yield embedding, empty


@pytest.fixture
def embeddings(started_embedding):
    embedding, empty = started_embedding
    embedding.optimizer = adam()["optimizer"]  # an earlier test may have changed it
    embedding.restore(empty)
    return embedding, mk.Embedding(4, **adam())


def test_training_is_bit_equal(embeddings):
    sharded, local = embeddings
    assert train(sharded, 0) == train(local, 0)
    for each in embeddings:
        each.assign([3, 99, 3], np.arange(12, dtype=np.float32).reshape(3, 4))
        each.remove(IDS[10:20])
    assert train(sharded, 1) == train(local, 1)
    assert entries(sharded) == entries(local)
    same(sharded.contains(IDS), local.contains(IDS))
    same(sharded[pa.array([3, None, 1000])], local[pa.array([3, None, 1000])])


def test_ftrl_maxima_defaults_and_reads_that_admit_nothing(embeddings):
    outcomes = []
    for each in embeddings:
        each.optimizer = mk.optimizers.Ftrl(0.5, l1=0.1)
        with mk.GradientTape() as tape:
            bags = each(IDS.reshape(-1, 4), mode="max")
            loss = np.sum(bags * bags) + np.sum(each(IDS + 30, admit=False))
        each.apply_gradients(tape.gradient(loss, each))
        found = each.lookup((IDS + 30).reshape(-1, 4), mode="max", default=[1, 0, -1, 0])
        outcomes.append((entries(each), found.tolist()))
    assert outcomes[0] == outcomes[1] and len(embeddings[0]) == len(IDS)


def test_the_table_as_a_whole(embeddings):
    sharded, local = embeddings
    with pytest.raises(FailedPreconditionError, match="no keys"):
        sharded.sample(1)
    assert sharded.sample(0).shape == sharded.keys().shape == (0,)
    random = np.random.default_rng(0)
    rows, queries = random.integers(-1, 2, (2, 60, 4)).astype(np.float32)  # with many ties
    rows[:9, 0] = np.nan
    for each in embeddings:
        each.assign(IDS - 30, rows)
    same(keys := sharded.keys(), sharded.export()[0])
    same(sharded.sample(99, seed=1), keys[local.sample(99, seed=1) + 30])
    for k, how in [(60, {}), (5, {"metric": "cosine"}), (55, {"exclude": IDS[:, None] - [0, 30]})]:
        for pair in zip(*(each.top_k(queries, k, **how) for each in embeddings), strict=True):
            same(*pair)
    with pytest.raises(InvalidArgumentError, match="only 59 keys"):
        sharded.top_k(queries, 60, exclude=[0])


@pytest.mark.parametrize(
    "bad",
    [
        {"row_splits": [0, 40, 20, 60]},
        {"row_splits": [0, 61]},
        {"row_splits": [1, 60]},
        {"row_splits": [0, 60], "weights": [1.0, 2.0]},
        {"row_splits": [0, 60], "mode": "min"},
    ],
    ids=["unsorted", "long", "late", "weights", "mode"],
)
def test_bad_bags_admit_nothing(embeddings, bad):
    for each in embeddings:
        with pytest.raises(InvalidArgumentError):
            each(IDS, **bad)
        assert len(each) == 0


def test_training_resumes_exactly_on_any_number_of_shards(mkray, embeddings, tmp_path):
    sharded, local = embeddings
    assert train(sharded, 0) == train(local, 0)
    sharded.save(tmp_path)
    expected = train(local, 1)
    train(sharded, 2)
    sharded.restore()
    with closing(mkray.ShardedEmbedding.load(tmp_path, 2)) as resharded:
        for each in (sharded, resharded, mk.load(tmp_path)):
            assert train(each, 1) == expected
            assert entries(each) == entries(local)
    with pytest.raises(InvalidArgumentError, match="holds a"):
        mkray.ShardedTable.load(tmp_path)


@pytest.mark.needs("torch")
def test_torch_modules_train_a_sharded_table(embeddings):
    import torch

    import mapkit.torch

    for table in embeddings:
        for kind in (mapkit.torch.Embedding, mapkit.torch.EmbeddingBag):
            module = kind.from_table(table)
            optimizer = mapkit.torch.SparseOptimizer(module)
            for step in range(3):
                module(torch.arange(24).reshape(6, 4) % (9 + step)).square().sum().backward()
                optimizer.step()
                optimizer.zero_grad()
            assert module.num_embeddings == 11
    assert entries(embeddings[0]) == entries(embeddings[1])


@pytest.mark.needs("torch")
def test_a_frozen_module_holds_every_shards_rows(embeddings):
    import torch

    table, keys = embeddings[0], torch.arange(24).reshape(6, 4)
    table(keys[:4])
    for module in (mk.torch.EmbeddingBag.from_table(table), mk.torch.Lookup(table)):
        frozen = mk.torch.freeze(module)
        torch.testing.assert_close(frozen(keys), module.eval()(keys))
        assert len(frozen.state_dict()["table.sorted_keys"]) == 16


@pytest.mark.needs("torch")
def test_a_module_is_saved_only_if_its_rows_are_saved_apart(ray, embeddings):
    import torch

    table = another_handle(ray, embeddings[0])
    module = mk.torch.Embedding.from_table(table)
    module([1, 2])
    for save in (
        module.state_dict,
        lambda: module.load_state_dict({}),
        lambda: torch.save(module, io.BytesIO()),
        lambda: pickle.dumps(table),
        mk.torch.Lookup(table).state_dict,
    ):
        with pytest.raises(FailedPreconditionError, match=r"own save.*rows_in_state_dict=False"):
            save()
    assert ray.get(ray.put(module)).num_embeddings == 2
    for kind in (mk.torch.Embedding.from_table, mk.torch.EmbeddingBag.from_table, mk.torch.Lookup):
        module = kind(table, rows_in_state_dict=False)
        assert not module.state_dict()
        module.load_state_dict({})
        assert len(pickle.loads(pickle.dumps(module)).table) == 2


@pytest.fixture(scope="module")
def bounded(mkray):
    settings = adam() | {"min_count": 3, "max_size": 41, "counters": 1 << 12}
    with closing(mkray.ShardedEmbedding(2, 4, str, **settings)) as embedding:
        yield embedding


def words(numbers):
    return [f"word {n}" for n in numbers]


def test_admission_is_never_late_and_the_size_is_bounded(bounded):
    rng, seen = np.random.default_rng(0), np.zeros(100, int)
    for _ in range(40):
        keys = rng.integers(100, size=15)
        np.add.at(seen, keys, 1)
        same(bounded(words(keys)).numpy().any(axis=1), seen[keys] >= 3)
        assert len(bounded) <= 41
    assert len(bounded) == 41


def test_counts_and_bounds_survive_resharding(mkray, bounded, tmp_path):
    bounded(words(range(200, 215)) * 3)
    bounded(["twice", "twice"])
    bounded.save(tmp_path)
    assert entries(mk.load(tmp_path)) == entries(bounded)
    with closing(mkray.ShardedEmbedding.load(tmp_path, 3)) as resharded:
        for each in (resharded, mk.load(tmp_path)):
            assert each.contains(words(range(200, 215))).all()
            assert each(["twice", "once"]).numpy().any(axis=1).tolist() == [True, False]
            for start in range(300, 400, 10):
                each(words(range(start, start + 10)) * 3)
            assert len(each) == 41


def test_a_batch_beyond_a_share_of_max_size_names_the_shard(bounded):
    before = entries(bounded)
    with pytest.raises(InvalidArgumentError, match=r"(?i)shard 0 of 2"):
        bounded(words(range(500, 700)) * 3)
    assert entries(bounded) == before


def test_the_example_learns(ray, capsys):
    runpy.run_path(Path(__file__).parents[2] / "examples/shared_training.py", run_name="__main__")
    start, trained, loaded, further = map(
        float, re.findall(r"held-out error (\S+)", capsys.readouterr().out)
    )
    assert further < loaded == trained < start / 4


# Failures


def test_a_failing_manifest_write_spares_the_checkpoint(counts, tmp_path):
    counts.save(tmp_path)
    counts.accumulate(IDS, 1)
    full = OSError(errno.ENOSPC, "No space left on device")
    with mock.patch("os.replace", side_effect=full), pytest.raises(OSError, match="No space"):
        counts.save(tmp_path)
    same(mk.load(tmp_path)[IDS], IDS)
    counts.restore()
    same(counts[IDS], IDS)


@pytest.mark.parametrize("text", ['{"name": "my app"}', "[1]", "not JSON"])
def test_another_programs_manifest_is_never_replaced(counts, tmp_path, text):
    (tmp_path / "manifest.json").write_text(text)
    with pytest.raises(mk.errors.AlreadyExistsError, match=r"manifest\.json"):
        counts.save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]


def test_a_damaged_checkpoint_is_refused_before_any_shard_lets_go(counts, tmp_path):
    counts.save(tmp_path)
    counts.accumulate(IDS, 1)
    next(tmp_path.glob("*.1-of-2.*")).unlink()
    with pytest.raises(mk.errors.DataLossError, match="missing"):
        counts.restore()
    same(counts[IDS], IDS + 1)


def test_a_dead_shard_is_named_spares_the_checkpoint_and_is_restored(ray, counts, tmp_path):
    stale = another_handle(ray, counts)
    counts.save(tmp_path)
    files = set(tmp_path.iterdir())
    counts.accumulate(IDS, 1)
    kill(ray, counts.actors[1])
    start = time.monotonic()
    for call in (lambda: counts[IDS], counts.size, counts.export, lambda: counts.save(tmp_path)):
        with pytest.raises(UnavailableError, match="Shard 1 of 2"):
            call()
    assert time.monotonic() - start < PATIENCE
    assert set(tmp_path.iterdir()) == files
    same(mk.load(tmp_path)[IDS], IDS)
    counts.restore()
    stale.accumulate(IDS, 2)
    same(counts[IDS], IDS + 2)
    same(stale[IDS], IDS + 2)


def test_restore_never_goes_back_to_an_older_checkpoint_unasked(ray, counts, tmp_path):
    counts.accumulate(IDS, 1)
    another_handle(ray, counts).save(tmp_path)
    same(counts[IDS], IDS + 1)
    for actor in counts.actors:
        kill(ray, actor)
    counts.restore()
    same(counts[IDS], IDS + 1)


def test_a_lost_record_of_the_checkpoint_is_an_error_whose_advice_works(ray, counts, tmp_path):
    other = another_handle(ray, counts)
    counts.save(tmp_path)
    kill(ray, counts._record.handles[0])
    with pytest.raises(FailedPreconditionError, match=r"restore\(directory\)"):
        counts.restore()
    counts.restore(tmp_path)
    counts.clear()
    other.restore()
    same(counts[IDS], IDS)


def test_a_restored_shard_outlives_the_handle_that_restored_it(ray, counts):
    mender = another_handle(ray, counts)
    kill(ray, counts.actors[0])
    mender.restore()
    same(counts[IDS], IDS)
    del mender
    gc.collect()
    for _ in range(20):  # Ray takes a moment to end an actor that it thinks unused
        time.sleep(0.05)
        same(counts[IDS], IDS)


def test_a_shard_that_ray_restarts_gives_no_defaults(ray, mkray, tmp_path):
    with closing(mkray.ShardedTable(1, str, int, 0, actor_options={"max_restarts": 1})) as table:
        table["a"] = 1
        with pytest.raises(FailedPreconditionError, match="no checkpoint"):
            table.restore()
        table.save(tmp_path)
        ray.wait([table.actors[0].__ray_call__.remote(lambda _: os._exit(1))])
        deadline, message = time.monotonic() + PATIENCE, ""
        while "lost its entries" not in message:
            with pytest.raises(UnavailableError, match="Shard 0 of 1") as raised:
                table["a"]
            message = str(raised.value)
            assert time.monotonic() < deadline
        table.restore()
        assert table["a"] == 1


@pytest.mark.parametrize("call", ["lookup", "save"])
def test_a_silent_shard_times_out(ray, counts, tmp_path, call):
    hasty = another_handle(ray, counts)
    hasty._actors.timeout = 1
    actor = counts.actors[1]
    for _ in range(16):  # more than it has threads
        actor.__ray_call__.remote(lambda _: time.sleep(10 * PATIENCE))
    with ThreadPoolExecutor(1) as pool:
        try:
            called = pool.submit(getattr(hasty, call), IDS if call == "lookup" else tmp_path)
            error = called.exception(10)
        finally:
            kill(ray, actor)
    assert isinstance(error, DeadlineExceededError) and "Shard 1 of 2" in str(error)


# The order of changes


@contextmanager
def holding_back(ray, actor):
    """The shard's next call stalls before its turn, and ends with the block. Later calls pass it.

    Gives a function that returns once that call has reached the shard.
    """

    class Gate:
        def __init__(self, turn):
            self.turn, self.first, self.held = turn, threading.Lock(), None
            self.reached, self.opened, self.left = (threading.Event() for _ in range(3))

        def __enter__(self):
            if self.first.acquire(blocking=False):
                self.held = threading.get_ident()
                self.reached.set()
                self.opened.wait(PATIENCE)
            self.turn.__enter__()

        def __exit__(self, *_):
            self.turn.__exit__()
            if self.held == threading.get_ident():
                self.left.set()

    def release(shard):
        gate, shard._lock = shard._lock, shard._lock.turn
        gate.opened.set()
        return gate.left.wait(PATIENCE)

    def inside(function):
        return ray.get(actor.__ray_call__.remote(function), timeout=2 * PATIENCE)

    inside(lambda shard: setattr(shard, "_lock", Gate(shard._lock)))
    try:
        yield lambda: inside(lambda shard: shard._lock.reached.wait(PATIENCE))
    finally:
        assert inside(release)


def time_out(table, change, *arguments):
    with mock.patch.object(table._actors, "timeout", 0.2), pytest.raises(DeadlineExceededError):
        change(*arguments)


@pytest.mark.parametrize(
    "change", [("insert", IDS, IDS), ("accumulate", IDS, 1), ("remove", IDS), ("clear",)]
)
@pytest.mark.parametrize("successor", ["the handle", "a later copy of it"])
def test_a_change_that_timed_out_never_follows_a_later_one(ray, counts, change, successor):
    with holding_back(ray, counts.actors[1]) as arrival:
        time_out(counts, getattr(counts, change[0]), *change[1:])
        arrival()
        (counts if successor == "the handle" else another_handle(ray, counts))[IDS] = IDS + 100
    same(counts[IDS], IDS + 100)


@pytest.mark.parametrize("change", ["insert", "restore"])
def test_an_interrupted_change_never_follows_a_later_one(ray, counts, change):
    get = ray.get

    def interrupt(*_, **__):
        with mock.patch.object(ray, "get", get):
            arrival()
        raise KeyboardInterrupt

    with holding_back(ray, counts.actors[1]) as arrival:
        if change == "insert":
            with mock.patch.object(ray, "get", interrupt), pytest.raises(KeyboardInterrupt):
                counts[IDS] = IDS
        else:
            call = counts._call_with_checkpoint
            with mock.patch.object(counts, call.__name__, wraps=call) as each_shard:
                each_shard.side_effect = [[0, 0], mock.DEFAULT]  # straight on to the loading
                with mock.patch.object(ray, "wait", interrupt), pytest.raises(KeyboardInterrupt):
                    counts.restore()
        counts[IDS] = IDS + 100
    same(counts[IDS], IDS + 100)


@pytest.mark.parametrize("later", ["restore", "save", "export"])
def test_a_change_that_timed_out_never_follows_work_on_the_whole(ray, counts, tmp_path, later):
    with holding_back(ray, counts.actors[1]) as arrival:
        time_out(counts, counts.accumulate, IDS, 1)
        arrival()
        getattr(counts, later)(*[tmp_path] * (later == "save"))
    held_back = ray.get(counts.actors[1].run.remote("call_store", "export"))[0][1]
    assert len(held_back) > 0
    same(counts[held_back.ravel()], held_back.ravel())  # each id is still its own value


@pytest.mark.parametrize("change", ["admit", "update"])
def test_training_that_timed_out_never_follows_a_later_change(ray, embeddings, change):
    sharded, ones = embeddings[0], np.ones((len(IDS), 4), np.float32)
    sharded(IDS)
    with holding_back(ray, sharded.actors[0]) as arrival:
        if change == "admit":
            time_out(sharded, sharded, IDS)
        else:
            time_out(sharded, sharded.apply_gradients, mk.SparseGradient(IDS, ones))
        arrival()
        sharded.remove(IDS)
        sharded.assign(IDS[:30], ones[:30])
    assert len(sharded) == 30
    same(sharded[IDS[:30]], ones[:30])


@pytest.mark.parametrize("sharing", ["the handle", "a copy of it"])
def test_a_write_that_is_still_awaited_applies_once_despite_a_timeout(ray, counts, sharing):
    writer = counts if sharing == "the handle" else another_handle(ray, counts)
    with ThreadPoolExecutor(1) as pool:
        with holding_back(ray, counts.actors[1]) as arrival:
            writing = pool.submit(writer.accumulate, IDS, 1)
            arrival()
            with holding_back(ray, counts.actors[1]):
                time_out(counts, counts.contains, IDS)
            counts.accumulate(IDS, 10)
        writing.result(PATIENCE)
    same(counts[IDS], IDS + 11)


def test_threads_that_share_a_handle_lose_no_write(counts):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: counts.accumulate(IDS, 1), range(200)))
    same(counts[IDS], IDS + 200)


@pytest.mark.parametrize(
    "started", [(k, 3) for k in ("vectors", "columns", "times")], indirect=True
)
def test_an_overflow_on_one_shard_changes_none(twins):
    table, local, keys, values = twins
    deltas = values(IDS).astype(table.value_dtype)
    deltas[4] = np.array(2**63 - 1).astype(deltas.dtype)
    with pytest.raises(InvalidArgumentError, match="overflows"):
        table.accumulate(keys(np.tile(IDS, 2)), np.tile(deltas, 2))
    with pytest.raises(InvalidArgumentError, match="overflows"):
        table.accumulate(keys(IDS[4:5]), deltas[4])
    assert entries(table) == entries(local)


def test_an_overflow_keeps_the_sums_of_another_handle(ray, counts):
    other, call, keys = another_handle(ray, counts), counts._actors.call, np.arange(120)

    def interleaved(method, arguments):
        if method == "subtract":
            other.accumulate(keys[:90], 5)
        return call(method, arguments)

    with (
        mock.patch.object(counts._actors, "call", interleaved),
        pytest.raises(InvalidArgumentError, match="overflows"),
    ):
        counts.accumulate(keys, np.where(keys == 1, 2**63 - 1, 1))
    assert len(counts) == 90
    same(counts[keys[:90]], np.where(keys < 60, keys, counts[-1])[:90] + 5)
