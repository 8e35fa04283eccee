"""What a sharded embedding keeps through checkpoints, resharding and pickles."""

import pickle
import time
from contextlib import closing

import numpy as np
import pytest
from rules import RULES

import mapkit as mk
from mapkit._cli import main
from mapkit._embedding.interface import SavedApart
from mapkit.errors import AlreadyExistsError, FailedPreconditionError, UnavailableError

pytestmark = pytest.mark.needs("ray")

KEYS = np.arange(40)


@pytest.fixture(scope="module")
def ray(loopback_ray):
    loopback_ray.init(num_cpus=2, include_dashboard=False, object_store_memory=100 << 20)
    return loopback_ray


@pytest.fixture(scope="module")
def started(ray, tmp_path_factory):
    """Two embeddings and a checkpoint of each, for the tests to share, since actors are dear."""
    folders = [tmp_path_factory.mktemp("empty") for _ in range(2)]
    settings = {"dtype": mk.float64, "track_changes": True}
    with (
        closing(mk.ray.ShardedEmbedding(2, 3, seed=0, **settings)) as two,
        closing(mk.ray.ShardedEmbedding(3, 3, **settings)) as three,
    ):
        two.save(folders[0]), three.save(folders[1])
        yield list(zip((two, three), folders, strict=True))


@pytest.fixture
def pair(started):
    for emb, folder in started:
        emb.restore(folder)
    return [emb for emb, _ in started]


def local():
    return mk.Embedding(3, dtype=mk.float64, seed=0)


def train(emb, steps):
    for step in steps:
        keys = np.random.default_rng(step).integers(40, size=30)
        with mk.GradientTape() as tape:
            loss = np.sum((emb(keys) - 1) ** 2)
        emb.apply_gradients(tape.gradient(loss, emb))


def test_every_optimizer_resumes_on_other_shards_with_the_checkpoints_seed(pair, tmp_path):
    (two, three), twin = pair, local()
    for turn, rule in enumerate(RULES.values()):  # most are another kind than the last
        for emb in (two, twin):
            emb.optimizer = rule()
            train(emb, [turn, turn + 1])
        two.save(tmp_path)
        three.optimizer = rule()
        three.restore(tmp_path)
        copies = [two, three, mk.load(tmp_path)]
        for emb in (twin, *copies):
            train(emb, [turn + 2])
            np.testing.assert_array_equal(emb([*KEYS, 100 + turn]), twin([*KEYS, 100 + turn]))


def test_restore_takes_the_checkpoints_moments_and_a_delta_a_change_of_them(pair, tmp_path):
    emb, twin = pair[0], local()
    for each in (emb, twin):
        each.optimizer = RULES["amsgrad"]()
        train(each, range(2))
    emb.save(tmp_path / "base")
    for each in (emb, twin):
        each.optimizer = RULES["momentum"]()
        train(each, range(2, 4))
    emb.save_delta(tmp_path / "delta")
    emb.restore()
    emb.apply_delta(tmp_path / "delta")
    for each in (emb, twin):
        train(each, range(4, 6))
    np.testing.assert_array_equal(emb[KEYS], twin[KEYS])


def test_a_handle_with_another_kind_of_optimizer_does_not_step(ray, pair):
    emb = pair[0]
    emb.optimizer = mk.optimizers.SGD()
    other = ray.get(ray.put(emb))
    emb.optimizer = mk.optimizers.Adam()
    with pytest.raises(FailedPreconditionError, match="Another handle"):
        train(other, [0])


def test_counts_stay_exact_through_resharding(pair, tmp_path):
    (emb, other), twin, random = pair, local(), np.random.default_rng(0)
    for each in (emb, twin):
        each.set_bounds(min_count=4)
    for turn in range(6):
        keys = random.integers(2000, size=2000)
        for each in (emb, twin):
            each(keys)
            each.decay_counts(0.5 if turn % 3 == 1 else 1)
        emb.save(tmp_path)
        other.restore(tmp_path)
        emb, other = other, emb
        assert sorted(emb.export()[0]) == sorted(twin.export()[0])
    joined = mk.load(tmp_path)
    for each in (joined, twin):
        each(np.arange(2000))
    assert sorted(joined.export()[0]) == sorted(twin.export()[0]) and 500 < len(twin) < 1900


def test_delta_numbers_go_on_across_resharding(pair, tmp_path):
    two, three = pair
    for name in ("1", "2"):
        two([int(name)])
        two.save_delta(tmp_path / name)
    two.save(tmp_path / "two")
    three.restore(tmp_path / "two")
    three.save(tmp_path / "three")
    three.save_delta(tmp_path / "3")
    joined = mk.load(tmp_path / "two")
    joined.save_delta(tmp_path / "joined")
    assert three.stats().delta_number == joined.stats().delta_number == 3


def test_a_folder_of_a_delta_is_inspected_and_not_replaced(pair, tmp_path, capsys):
    emb = pair[0]
    emb.save(tmp_path / "base")
    emb(KEYS)
    emb.save_delta(tmp_path / "delta")
    before = sorted((tmp_path / "delta").iterdir())
    with pytest.raises(AlreadyExistsError, match="is a delta"):
        emb.save(tmp_path / "delta")
    assert sorted((tmp_path / "delta").iterdir()) == before
    for name, kind in [("base", "Embedding"), ("delta", "EmbeddingDelta")]:
        assert main(["inspect", str(tmp_path / name)]) == 0
        lines = capsys.readouterr().out.splitlines()
        assert lines.count(f"class: {kind}") == lines.count("checksums: all match") == 2
        assert "shard 1 of 2" in lines


def test_bounds_that_one_shard_refuses_change_none(ray):
    with closing(mk.ray.ShardedEmbedding(2, 1)) as emb:
        emb(np.arange(41))  # so a max_size of 40 takes a row from one shard alone
        with pytest.raises(FailedPreconditionError, match="no order of use"):
            emb.set_bounds(min_count=2, max_size=40)
        emb(np.arange(100))
        assert len(emb) == 100


def test_a_pickle_is_refused_unless_the_rows_are_saved_apart(ray, pair, tmp_path):
    emb, other = pair
    emb(KEYS)
    emb.save(tmp_path)
    with pytest.raises(FailedPreconditionError, match=r"save\(directory\)"):
        pickle.dumps(emb)
    said = SavedApart([emb])
    data = pickle.dumps(emb)
    assert len(ray.get(ray.put(emb))) == 40  # Ray still passes a live handle
    with pytest.raises(FailedPreconditionError, match="running actors"):
        pickle.dumps(other)
    del said
    with pytest.raises(FailedPreconditionError, match="running actors"):
        pickle.dumps(emb)
    assert len(pickle.loads(data)) == 40  # while the actors run
    with closing(emb.copy()) as ended:
        data = pickle.dumps([SavedApart([ended]), ended])
    with closing(unpickled_once_ended(ray, data, ended)) as loaded:
        assert "num_shards=2" in repr(loaded)
        for call in (len, lambda each: each(KEYS), lambda each: each[KEYS], type(emb).copy):
            with pytest.raises(UnavailableError, match=r"restore\(directory\)"):
                call(loaded)
        loaded.restore(tmp_path)
        np.testing.assert_array_equal(loaded([*KEYS, 99]), emb([*KEYS, 99]))
        loaded([100])
        assert 100 not in emb


def unpickled_once_ended(ray, data, table):
    """Ray frees the name of an actor a moment after its end."""
    names = [f"{table._actors._name}-{shard}" for shard in range(table.num_shards)]
    while {*names} & {each["name"] for each in ray.util.list_named_actors(all_namespaces=True)}:
        time.sleep(0.05)
    return pickle.loads(data)[1]


def test_a_pickled_table_has_no_entries_until_it_is_restored(ray, tmp_path):
    with closing(mk.ray.ShardedTable(1, str, mk.int64, -1)) as table:
        table["a"] = 1
        table.save(tmp_path)
        data = pickle.dumps([SavedApart([table]), table])
    with closing(unpickled_once_ended(ray, data, table)) as loaded:
        with pytest.raises(UnavailableError, match=r"restore\(directory\)"):
            loaded[["a"]]
        loaded.restore(tmp_path)
        assert loaded[["a", "b"]].tolist() == [1, -1]
