"""Saving, resuming and serving an embedding."""

import contextlib
import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from common import both_key_dtypes, both_modes, column
from numpy.testing import assert_array_equal

import mapkit as mk
from mapkit._cli import main
from mapkit._native.table.keyset import keep_hash_bits
from mapkit._saving.file_format import write_file
from mapkit._stores.embedding import Rows
from mapkit.errors import DataLossError, FailedPreconditionError, InvalidArgumentError
from mapkit.optimizers import SGD, Adagrad, Adam

FOLDER = Path(__file__).parents[1] / "saved" / "v1"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "embedding.safetensors"


def make(key_dtype=mk.int64, **changes):
    rule = Adam(np.float32(0.1), 0.01, betas=(0.8, 0.95), eps=1e-6)
    settings = {"optimizer": rule, "seed": -5, "min_count": 3, "counters": 1000, "max_size": 40}
    return mk.Embedding(3, key_dtype, **settings | changes)


def train(emb, key_dtype, turns):
    """Gives the bytes of all that it saw."""
    seen = []
    for turn in turns:
        keys = column(key_dtype, np.random.default_rng(turn).integers(150, size=32))
        with mk.GradientTape() as tape:
            bags = emb(keys, row_splits=[0, 5, 5, 32])
            loss = np.sum((bags - 1) ** 2)
        emb.apply_gradients(tape.gradient(loss, emb))
        emb.remove(keys[:1])
        emb.optimizer.lr = float(emb.optimizer.lr) * 0.99
        seen += [bags.numpy().tobytes(), contents(emb)]
    return seen


def contents(emb):
    keys, rows = emb.export()
    return keys.tolist(), rows.tobytes(), emb[keys].tobytes()


def reloaded(emb, path, mmap=False):
    emb.save(path)
    return mk.load(path, mmap)


def out_of_band(emb, _):
    buffers = []
    return pickle.loads(pickle.dumps(emb, 5, buffer_callback=buffers.append), buffers=buffers)


ROUTES = {
    "file": reloaded,
    "pickle": lambda emb, _: pickle.loads(pickle.dumps(emb)),
    "out of band": out_of_band,
    "copy": lambda emb, _: emb.copy(),
    "deepcopy": lambda emb, _: copy.deepcopy(emb),
    "mapped and copied": lambda emb, path: reloaded(emb, path, True).copy(),
    "mapped and saved": lambda emb, path: reloaded(reloaded(emb, path, True), path),
}


@both_key_dtypes
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("stop", [0, 12])
def test_resuming_is_exact(path, key_dtype, route, stop):
    emb = make(key_dtype)
    train(emb, key_dtype, range(stop))
    keep_hash_bits(3)
    resumed = ROUTES[route](emb, path)
    assert type(resumed) is mk.Embedding and resumed.optimizer is not emb.optimizer
    rest = range(stop, 24)
    assert train(emb, key_dtype, rest) == train(resumed, key_dtype, rest)


@pytest.mark.parametrize("dtype", [mk.float32, mk.float64], ids=str)
@pytest.mark.parametrize("rule", [SGD, Adagrad, Adam])
@pytest.mark.parametrize("bounds", [{"min_count": 1}, {"max_size": None}], ids=str)
def test_resuming_with_other_settings(path, dtype, rule, bounds):
    emb = make(optimizer=rule(0.1), dtype=dtype, init_std=0.3, **bounds)
    train(emb, mk.int64, range(8))
    resumed = reloaded(emb, path)
    assert repr(resumed) == repr(emb)
    assert train(emb, mk.int64, range(8, 14)) == train(resumed, mk.int64, range(8, 14))


@both_key_dtypes
@pytest.mark.parametrize("kept", [10, 9000], ids=["mostly removed", "many pieces"])
def test_a_large_embedding_resumes(path, key_dtype, kept):
    random = np.random.default_rng(0)
    emb = mk.Embedding(50, key_dtype, optimizer=Adam(), max_size=9000)
    keys, fresh = column(key_dtype, range(9000)), column(key_dtype, range(9000, 17_995))
    gradient = mk.SparseGradient(keys, random.normal(size=(9000, 50)))
    emb(keys), emb.apply_gradients(gradient), emb(random.permutation(keys))
    emb.remove(keys[kept:])
    resumed = reloaded(emb, path)
    for each in (emb, resumed):
        each.apply_gradients(gradient)
    assert contents(emb) == contents(resumed) == contents(reloaded(emb, path, True))
    emb(fresh), resumed(fresh)
    assert contents(emb) == contents(resumed)


def test_the_file_is_as_documented(path):
    bounds = {"max_size": 5, "min_count": 2, "counters": 9}
    emb = mk.Embedding(1, optimizer=Adagrad(1), init_std=0, seed=0, **bounds)
    emb([7, 8, 9, 9, 8, 7])
    emb.apply_gradients(mk.SparseGradient([8], [[3]]))
    emb.save(path)
    arrays = {name: each.tolist() for name, each in safetensors.numpy.load_file(path).items()}
    assert arrays["keys"] == [7, 8, 9] and arrays["recency"] == [2, 1, 0]
    assert arrays["values"] == [[0], [-1], [0]] and arrays["moments"] == [[[0]], [[9]], [[0]]]
    assert len(arrays["counters"]) == 9


def test_what_would_not_load_is_not_saved(path):
    emb = make()
    emb.optimizer.lr = -1
    with pytest.raises(InvalidArgumentError, match="lr"):
        emb.save(path)
    assert not path.exists()


@both_key_dtypes
@pytest.mark.parametrize("turns", [0, 12])
def test_a_mapped_embedding_serves_and_refuses_changes(path, probe, key_dtype, turns):
    emb, keys = make(key_dtype), [*column(key_dtype, range(150)), None]
    train(emb, key_dtype, range(turns))
    mapped = reloaded(emb, path, True)
    for change in [
        lambda: mapped(keys[:1]),
        lambda: mapped(keys[:1], row_splits=[0, 1]),
        lambda: mapped.assign(keys[:1], [[1, 2, 3]]),
        lambda: mapped.remove(keys[:1]),
        lambda: mapped.apply_gradients(mk.SparseGradient(keys[:1], [[1, 2, 3]])),
    ]:
        with pytest.raises(FailedPreconditionError, match="read-only"):
            change()
    assert contents(mapped) == contents(emb) and len(mapped) == len(emb)
    assert_array_equal(mapped.contains(keys), emb.contains(keys))
    for count in (150, 151):
        for options in ({}, {"row_splits": [0, 0, 70, count], "weights": np.arange(count)}):
            assert_array_equal(*(each.lookup(keys[:count], **options) for each in (mapped, emb)))


def test_mapping_makes_no_counters(path, monkeypatch):
    """They may take gigabytes, and serving has no use for them."""
    make(counters=1 << 20).save(path)
    sizes = []
    monkeypatch.setattr(Rows, "__init__", lambda rows, *_: sizes.append(rows.nbytes))
    mk.load(path, mmap=True)
    assert max(sizes) < 1 << 20


def use_in_every_way(emb, key_dtype):
    """Each may give a wrong answer or say that the file is damaged, and nothing else."""
    keys = column(key_dtype, range(150))
    for use in [
        lambda: (emb[keys], emb.contains(keys), repr(emb), emb.nbytes),
        lambda: emb.lookup(keys, row_splits=[0, 150]),
        emb.export,
        lambda: train(emb.copy(), key_dtype, range(3)),
    ]:
        with contextlib.suppress(DataLossError):
            use()


@both_key_dtypes
@pytest.mark.filterwarnings("ignore:The counters .* are nearly full")
def test_truncation_and_random_damage(path, key_dtype):
    emb, random = make(key_dtype, counters=100), np.random.default_rng(0)
    train(emb, key_dtype, range(12))
    emb.save(path)
    whole = path.read_bytes()
    # The others would turn a space into another of JSON's blanks, which does no damage.
    masks = np.setdiff1d(range(1, 256), [ord(" ") ^ blank for blank in b"\t\n\r"])
    for turn in range(150):
        data, start = np.frombuffer(whole, np.uint8).copy(), random.integers(len(whole))
        data[start : start + random.choice([1, 8, 200])] ^= np.uint8(random.choice(masks))
        path.unlink()
        path.write_bytes(data if turn % 10 else whole[:start])
        with pytest.raises(DataLossError, match=path.name):
            mk.load(path)
        with contextlib.suppress(DataLossError):
            use_in_every_way(mk.load(path, mmap=True), key_dtype)


def write_changed(path, settings=(), arrays=()):
    """An embedding of three keys, with sound checksums. `...` removes."""
    emb = make(counters=8, max_size=4)
    emb.assign([10, 20, 30], np.ones((3, 3)))
    state = emb._state()
    state.settings = {k: v for k, v in (state.settings | dict(settings)).items() if v is not ...}
    changed = state.arrays | dict(arrays)
    state.arrays = {name: np.asarray(each) for name, each in changed.items() if each is not ...}
    write_file(path, state)


WRONG_SETTINGS = {
    "size": [..., -1, 2, 4, 2**62],
    "dim": [..., 0, 2, 2**24, 2**62, "3"],
    "dtype": [..., "float64", "int32", "str", []],
    "key_dtype": ["int32", "str", "resource", 7],
    "init_std": [-1, "1"],
    "seed": [..., 2**64, 1.5],
    "min_count": [0, 65_536, None],
    "max_size": [..., 0, "4"],
    "counters": [0, 9, 2**32 - 1, 2**62],
    "rule": [None, "lion", "sgd", "adagrad", []],
    "used_tallies": [1, -1, None],
    "optimizer": [
        *(..., "Adam", {}, {"class": []}, {"class": "Lion"}),
        *({"class": "Adam", name: value} for name, value in [("lr", -1), ("betas", 1), ("x", 1)]),
    ],
}
MISFITS = [
    *[({name: value}, {}) for name, values in WRONG_SETTINGS.items() for value in values],
    *[({}, {name: ...}) for name in ("keys", "values", "moments", "counters")],
    ({}, {"keys": np.int32([10, 20, 30])}),
    ({}, {"values": np.zeros((3, 3))}),
    ({}, {"moments": np.zeros((3, 1, 3), np.float32)}),
    ({}, {"counters": np.zeros(7, np.uint16)}),
]
MISFITS_FOR_TRAINING = [
    *[({"steps": steps}, {}) for steps in (..., -1, 2**63 - 1, 1.0)],
    *[({"first_step": step}, {}) for step in (-1, 1, None)],
    *[({"max_size": size}, {}) for size in (2, None)],
    ({"used_tallies": 1}, {"tally_streams": [5], "tallies": np.uint16([1])}),  # beside a sketch
    ({"min_count": 1}, {}),
    *[({}, {"recency": rows}) for rows in (..., [0, 1], [0, 1, 3], [0, 1, -1], [0, 1, 2**32])],
    ({}, {"recency": [0, 0, 0]}),
    ({}, {"recency": np.int32([0, 1, 2])}),
    ({}, {"moments": np.zeros((3, 2, 3))}),
    ({}, {"counters": np.zeros(8, np.int16)}),
    ({}, {"keys": [10, 20, 10]}),
]


def name_of(changes):
    return " ".join(f"{name}={value}" for name, value in changes.items()).replace("\n", "")[:40]


@both_modes
def test_a_file_that_is_rewritten_unchanged_loads(path, mmap):
    write_changed(path)
    assert mk.load(path, mmap)[[10, 11]].tolist() == [[1, 1, 1], [0, 0, 0]]


@pytest.mark.parametrize(("settings", "arrays"), MISFITS, ids=name_of)
def test_settings_and_arrays_that_do_not_fit(path, settings, arrays):
    write_changed(path, settings, arrays)
    for mmap in (False, True):
        with pytest.raises(DataLossError, match=path.name):
            mk.load(path, mmap)


@pytest.mark.parametrize(("settings", "arrays"), MISFITS_FOR_TRAINING, ids=name_of)
def test_misfits_that_serving_may_overlook(path, settings, arrays):
    write_changed(path, settings, arrays)
    with contextlib.suppress(DataLossError):
        use_in_every_way(mk.load(path, mmap=True), mk.int64)
    with pytest.raises(DataLossError, match=path.name):
        mk.load(path)


@pytest.mark.parametrize("settings", [{"steps": -1}, {"max_size": 2}], ids=name_of)
def test_inspect_finds_settings_that_do_not_load(path, settings):
    write_changed(path, settings)
    assert main(["inspect", str(path)]) == 1


@pytest.mark.filterwarnings("ignore:.*private memory")
def test_an_index_of_another_layout_is_rebuilt(path):
    write_changed(path, {"index_layout": 999})
    rebuilt = mk.load(path, mmap=True)
    assert rebuilt[[10, 11]].tolist() == [[1, 1, 1], [0, 0, 0]]
    with pytest.raises(FailedPreconditionError, match="read-only"):
        rebuilt([10])
    rebuilt.copy()([10])


@pytest.mark.filterwarnings("ignore:.*private memory")
@pytest.mark.parametrize("route", ["read", "mapped", "pickle"])
def test_version_1(route, probe):
    """Every release opens these files, and goes on from them alike. Never write them again."""
    if route == "pickle":
        emb = pickle.loads((FOLDER / "embedding.pickle").read_bytes())
    else:
        emb = mk.load(FOLDER / "embedding.safetensors", mmap=route == "mapped")
    keys, rows = ["red", "a longer key", "é"], [[0.475, 2.1944444], [3, 4], [3.9044118, 4.7651515]]
    assert emb.export()[0].tolist() == keys
    assert emb.optimizer == Adam(0.5, 0.25, betas=(0.5, 0.75), eps=0.125)
    assert_array_equal(emb[[*keys, "once"]], np.float32([*rows, [0, 0]]), strict=True)

    emb = emb.copy() if route == "mapped" else emb
    assert emb(["once", "never"]).numpy().tolist() == [
        [1.183728575706482, 0.12388332188129425],
        [0, 0],
    ]
    assert emb.contains(keys).tolist() == [True, False, True]
    new = emb(["another long key"] * 2).numpy()
    assert new.tolist() == [[-0.47832992672920227, 0.6598116755485535]] * 2
    assert emb.contains(keys).tolist() == [True, False, False]
    emb.apply_gradients(mk.SparseGradient(["red"], [[1, 1]]))
    assert emb["red"].tolist() == [-0.004902750253677368, 1.9201388359069824]


def test_inspect_version_1():
    assert main(["inspect", str(FOLDER / "embedding.safetensors")]) == 0


@pytest.mark.parametrize(
    ("key_dtype", "key", "row"),
    [
        (mk.int64, -1, [0.46470770770704917, -1.4049424752761297, -1.6023527739007477]),
        (mk.int64, 2**40, [-0.6466858874417767, 0.2794726305970414, -0.3789651862307437]),
        (mk.int8, -1, [0.7360134943564844, -0.9627483734856241, 0.08127302947474391]),
        (mk.float32, 0.5, [-0.9233668296815267, 0.26672964576255254, -0.49327244877531484]),
    ],
)
def test_the_rows_of_new_numbers_never_change(key_dtype, key, row):
    emb = mk.Embedding(3, key_dtype, optimizer=SGD(), dtype=mk.float64, init_std=1, seed=-3)
    assert emb(key).numpy().tolist() == row
