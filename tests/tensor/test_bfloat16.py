"""bfloat16, which comes from the optional package ml_dtypes."""

import copy
import json
import pickle
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import safetensors.numpy

import mapkit as mk
from mapkit import list_ops, lookup, map_ops
from mapkit.errors import InvalidArgumentError
from mapkit.harness.cases import CaseFileError, load_cases
from mapkit.harness.snippet import snippet
from tests.common import both_modes, run_python

ROOT = Path(__file__).parents[2]
SAVED = ROOT / "tests" / "saved" / "v3" / "bfloat16.safetensors"
BF = np.dtype(ml_dtypes.bfloat16)
HIDE = "import sys; sys.modules['ml_dtypes'] = None\n"
each = pytest.mark.parametrize


def bf(values):
    return np.array(values, BF)


def check(found, expected):
    assert found.dtype == BF
    np.testing.assert_array_equal(np.asarray(found).astype(float), expected)


def make(kind, default=-1):
    if kind == "static":
        entries = lookup.KeyValueTensorInitializer([1, 2], bf([1.5, 2.0**100]))
        return lookup.StaticHashTable(entries, default)
    if kind == "dense":
        table = lookup.DenseHashTable(mk.int64, "bfloat16", default, -1, -2)
    else:
        table = lookup.MutableHashTable(mk.int64, mk.bfloat16, default)
    table.insert([1, 2], [1.5, 2.0**100])
    return table


every_table = each("kind", ["static", "mutable", "dense"])


@each("spelling", [mk.bfloat16, "bfloat16", ml_dtypes.bfloat16, BF.newbyteorder(">")])
def test_spellings(spelling):
    tensor = mk.constant([1.5, 0.1, np.inf, np.nan], spelling)
    assert tensor.dtype is mk.bfloat16 is BF
    check(tensor, [1.5, 0.10009765625, np.inf, np.nan])


@each(
    ("given", "expected"),
    [
        (3, 3),
        ([True, False], [1, 0]),
        ([256, 258, 2**100], [256, 258, 2.0**100]),
        ([0.5, 512], [0.5, 512]),
        ([257.0], [256]),
        ([bf(0.5)[()], 3], [0.5, 3]),
        (np.array([bf(0.5)[()], 3], object), [0.5, 3]),
        (np.array([2**63], np.uint64), [2.0**63]),
        (np.float16(0.5), 0.5),
        (mk.constant([1.5]), [1.5]),
        ([], []),
    ],
)
def test_what_converts(given, expected):
    check(mk.constant(given, mk.bfloat16), expected)


@each(
    "given",
    [3.4e38, [1e39], np.float32(3.4e38), 257, [0.5, 257], [2**100 + 1], [2**200], [10**400], 1j],
)
def test_what_does_not_convert(given):
    with pytest.raises(InvalidArgumentError, match="Cannot make a tensor"):
        mk.constant(given, mk.bfloat16)


def test_to_other_dtypes():
    check(mk.constant(bf([1.5])), [1.5])
    check(mk.constant([bf(1.5)[()]]), [1.5])
    for dtype in (mk.float16, mk.float32, mk.float64, mk.complex64):
        found = mk.constant(bf([1.5]), dtype)
        assert (found.dtype, found.item()) == (dtype, 1.5)
    for given, dtype in [(1e10, mk.float16), (1, mk.int32), (1, mk.bool)]:
        with pytest.raises(InvalidArgumentError, match="bfloat16 values do not convert"):
            mk.constant(bf([given]), dtype)


@each("name", ["float8_e5m2", "float8_e4m3fn", "int4"])
def test_other_dtypes_of_the_package_are_refused(name):
    with pytest.raises(InvalidArgumentError, match="not supported"):
        mk.constant(np.zeros(2, getattr(ml_dtypes, name)))


def test_gradients_flow_through_containers_and_slices():
    x = mk.constant([1, 2, 3], mk.bfloat16)
    with mk.GradientTape() as tape:
        tape.watch(x)
        rows = list_ops.tensor_list_set_item(list_ops.tensor_list_from_tensor(x, []), 0, 7)
        entries = map_ops.tensor_map_insert(map_ops.empty_tensor_map(), bf(0.5), x * x)
        sparse = mk.sparse.SparseTensor([[0], [1], [2]], x, [3])
        parts = [
            list_ops.tensor_list_stack(rows, mk.bfloat16),
            map_ops.tensor_map_lookup(entries, bf(0.5), "bfloat16"),
            mk.sparse.slice(sparse, [2], [1]).values * 10,
            sparse.to_dense(),
        ]
        loss = np.concatenate(parts).sum()
    check(loss, 62)
    check(tape.gradient(loss, x), [3, 6, 18])
    check(pickle.loads(pickle.dumps(entries))[bf(0.5)], [1, 4, 9])
    check(pickle.loads(pickle.dumps(rows))[0], 7)


@each(
    "function",
    [
        *(np.exp, np.log, np.tanh, np.sqrt, np.abs, np.mean, np.max, np.square),
        *(lambda x: x**2, lambda x: 2**x, lambda x: 1 / x, lambda x: x @ x),
        *(lambda x: np.maximum(x, 1), lambda x: np.logaddexp(x, 0), lambda x: np.stack([x, x])),
        *(lambda x: x.astype(mk.float64), lambda x: mk.constant(x, mk.float32)),
    ],
)
def test_gradients_agree_with_float32(function):
    def gradient(dtype):
        x = mk.constant([0.5, 1.25, 2], dtype)
        with mk.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return tape.gradient(y, x).numpy()

    assert gradient(BF).dtype == BF
    np.testing.assert_allclose(gradient(BF).astype(float), gradient(mk.float32), 0.03, 0.005)


def test_sums_do_not_stall_at_256():
    ones, x = mk.constant(np.ones(1024, BF)), mk.constant([1], mk.bfloat16)
    check(ones.sum(), 1024)
    check(ones.mean(), 1)
    for spread in (lambda: x * ones, lambda: x[np.zeros(1024, int)]):
        with mk.GradientTape() as tape:
            tape.watch(x)
            y = spread()
        check(tape.gradient(y, x), [1024])


@each(("stored", "asked"), [(bf(0.1), 0.1), (np.float32(1.5), bf(1.5)), (bf(2), 2)])
def test_a_map_key_of_another_dtype_is_pointed_out(stored, asked):
    entries = map_ops.tensor_map_insert(map_ops.empty_tensor_map(), stored, 1)
    assert not map_ops.tensor_map_has_key(entries, asked)
    with pytest.raises(InvalidArgumentError, match="bfloat16" if stored.dtype == BF else "float"):
        map_ops.tensor_map_lookup(entries, asked, mk.int32)


@every_table
def test_tables(kind):
    table = make(kind)
    assert table.value_dtype is BF
    for twin in (table, copy.deepcopy(table), pickle.loads(pickle.dumps(table, 5))):
        check(twin[[2, 3, 1]], [2.0**100, -1, 1.5])
        check(twin[1], 1.5)
        check(twin.export()[1], [1.5, 2.0**100])
    assert mk.eval_shape(table.lookup, mk.TensorSpec([2], mk.int64)).dtype is BF


def test_a_value_that_does_not_fit_is_refused():
    table = make("mutable")
    with pytest.raises(InvalidArgumentError, match=r"3.4e\+38, which bfloat16 cannot hold$"):
        table.insert([5], [3.4e38])
    with pytest.raises(InvalidArgumentError, match="257, which bfloat16 cannot hold exactly"):
        table.insert([5], [257])
    with pytest.raises(InvalidArgumentError, match=r"which float16 cannot hold$"):
        lookup.MutableHashTable(int, mk.float16, 0).insert([5], bf([1e10]))
    assert len(table) == 2


@each(("op", "ufunc"), [("add", np.add), ("min", np.minimum), ("max", np.maximum)])
def test_accumulating_agrees_with_ml_dtypes(op, ufunc):
    rng, keys = np.random.default_rng(0), np.arange(1 << 16)
    first = keys.astype(np.uint16).view(BF)  # every number, NaNs too
    near = (keys + rng.integers(-1200, 1200, len(keys))).astype(np.uint16).view(BF)
    for second in (near, first, rng.permutation(first)):
        table = lookup.MutableHashTable(mk.int64, mk.bfloat16, 0)
        table.insert(keys, first)
        table.accumulate(keys, second, op=op)
        with np.errstate(all="ignore"):
            check(table[keys], ufunc(first, second).astype(float))


def test_a_batch_is_rounded_once():
    table = lookup.MutableHashTable(mk.int64, mk.bfloat16, 0)
    table.accumulate([1] * 1000, 1)
    table.accumulate([2, 2, 2], bf([256, 1, 2**-30]))  # float32 would make this a tie
    check(table[[1, 2]], [1000, 258])


def test_rows_accumulate_and_nan_is_skipped():
    table = lookup.MutableHashTable(str, mk.bfloat16, [0, 1])
    table.accumulate(["a", "a", "b"], bf([[1, 2], [3, 4], [np.nan, 0]]), nulls="skip")
    check(table[["a", "b"]], [[4, 7], [0, 1]])


@every_table
@both_modes
def test_files(kind, mmap, tmp_path):
    make(kind).save(path := tmp_path / "table.safetensors")
    check(mk.load(path, mmap)[[2, 3, 1]], [2.0**100, -1, 1.5])
    check(safetensors.numpy.load_file(path)["values"], [1.5, 2.0**100])
    with safetensors.safe_open(path, "numpy") as file:
        assert file.metadata()["format_version"] == "4"
        assert file.get_slice("values").get_dtype() == "BF16"


@both_modes
@pytest.mark.filterwarnings("ignore:.*private memory")
def test_the_released_file(mmap):
    check(mk.load(SAVED, mmap)[["a", "z"]], [[1.5, 2.0**100], [0, -1]])


@each("keys", [pd.Series([1, 3]), pd.Index([1, 3]), pl.Series([1, 3]), pa.array([1, 3])])
def test_columns_get_float32(keys):
    for default, missing in [(None, np.nan), (4, 4)]:
        found = np.asarray(make("static").map(keys, default=default))
        assert found.dtype == np.float32
        np.testing.assert_array_equal(found, [1.5, missing])


def test_lists_and_ragged_rows():
    table = make("static")
    assert table.map([1, 3]) == [1.5, None]
    assert table.map(pa.array([[1], [], [1, 3]])).to_pylist() == [[1.5], [], [1.5, None]]
    assert table[mk.ragged([[1], [3]])].to_list() == [[1.5], [-1]]


def test_it_finds_keys_of_other_dtypes():
    assert lookup.StaticHashTable({1.5: 1}, 0)[bf([1.5, 2])].tolist() == [1, 0]
    assert lookup.StaticHashTable({2: 1}, 0)[bf([2, 2.5, np.nan])].tolist() == [1, 0, 0]
    for layer in (mk.preprocessing.Hashing(99), mk.preprocessing.IntegerLookup(vocabulary=[2])):
        assert layer(bf([2.5, 7])).tolist() == layer(np.float32([2.5, 7])).tolist()
    assert mk.strings.as_string(bf([0.1]), precision=4).numpy().tolist() == [b"0.1001"]


@each(
    "call",
    [
        lambda: lookup.MutableHashTable(mk.bfloat16, int, 0),
        lambda: lookup.MutableHashTable((int, mk.bfloat16), int, 0),
        lambda: lookup.StaticHashTable(lookup.KeyValueTensorInitializer(bf([1]), [1]), 0),
        lambda: lookup.Vocabulary.from_keys(bf([1])),
        lambda: lookup.StaticHashTable(lookup.TextFileInitializer(__file__, str, 0, BF, 1), 0),
        lambda: mk.raw_ops.AnonymousHashTable(mk.bfloat16, mk.int64),
        lambda: mk.Embedding(2, dtype=mk.bfloat16, optimizer=mk.optimizers.SGD()),
        lambda: mk.Embedding(2, optimizer=mk.optimizers.SGD()).for_serving(mk.bfloat16),
    ],
)
def test_where_it_is_refused(call):
    with pytest.raises(InvalidArgumentError, match="bfloat16"):
        call()


@pytest.mark.needs("torch")
def test_torch():
    import torch

    given = torch.tensor([0.1, 2.0**100], dtype=torch.bfloat16)
    assert mk.constant(given).dtype == mk.float32
    check(mk.constant(given, mk.bfloat16), given.tolist())
    table = lookup.MutableHashTable(mk.int64, mk.bfloat16, 0)
    table.insert([1, 2], given)
    module = mk.torch.Lookup(lookup.MutableHashTable(mk.int64, mk.bfloat16, 0))
    module.load_state_dict(mk.torch.Lookup(table).state_dict())
    keys = torch.tensor([1, 2])
    for found in (module.table.map(keys), module(keys), table.map(keys)):
        assert found.dtype == torch.bfloat16 and torch.equal(found, given)
    assert module(torch.tensor(2)).item() == 2.0**100


def test_case_files(tmp_path):
    def load(version, number):
        tensor = {"tensor": {"dtype": "bfloat16", "shape": [], "data": [number]}}
        steps = [{"op": "A", "arguments": {"x": tensor}, "outputs": []}]
        case = {"name": "A/b/c", "mark": "core", "steps": steps}
        (tmp_path / "A.json").write_text(json.dumps({"format": version, "cases": [case]}))
        return load_cases(tmp_path)[0]

    class Backend:
        def call(self, op, arguments):
            check(arguments["x"], -np.inf)

    exec(snippet(load(4, "-inf")), {"np": np, "backend": Backend()})
    with pytest.raises(CaseFileError, match="does not fit an array of bfloat16"):
        load(4, 3.4e38)


def test_the_package_is_imported_only_for_bfloat16():
    pickled = pickle.dumps(mk.constant([1.5], mk.bfloat16)).hex()
    script = """
        import pickle, sys
        import mapkit as mk
        mk.lookup.StaticHashTable({"a": 1.5}, 0)[["a"]]
        mk.constant([1.5, 2]).sum()
        assert "ml_dtypes" not in sys.modules
        tensor = pickle.loads(bytes.fromhex(sys.argv[1]))  # which mapkit has not asked for
        print(mk.list_ops.tensor_list_from_tensor(tensor, []).element_dtype)
    """
    assert run_python(script, pickled) == "bfloat16\n"


def test_without_the_package():
    script = """
from mapkit import *
assert lookup.StaticHashTable({"a": 1.5}, 0)["a"] == 1.5 and float32 != bfloat16
for call in (
    lambda: constant([1.5], bfloat16),
    lambda: constant([1.5]).astype("bfloat16"),
    lambda: lookup.MutableHashTable(int, "bfloat16", 0),
    lambda: lookup.MutableHashTable(int, bfloat16, 0),
    lambda: list_ops.empty_tensor_list([], bfloat16),
    lambda: load(sys.argv[1]),
    lambda: load(sys.argv[1], mmap=True),
):
    try:
        call()
    except errors.FailedPreconditionError as error:
        print(error)
"""
    lines = run_python(HIDE + script, SAVED).splitlines()
    assert len(lines) == 7 and all("needs the package ml_dtypes" in line for line in lines)


@pytest.mark.slow
def test_the_tools_without_the_package(tmp_path, monkeypatch):
    (tmp_path / "ml_dtypes.py").write_text("raise ImportError")  # child processes see this too
    (cases := tmp_path / "cases").mkdir()
    for path in (ROOT / "conformance" / "cases").glob("SparseSliceGrad.*"):
        shutil.copy(path, cases)
    monkeypatch.chdir(ROOT)
    script = """
        import contextlib, sys
        sys.path.insert(0, sys.argv[1])
        from mapkit._cli import main
        with contextlib.redirect_stderr(sys.stdout):
            assert main(["generate", "--check"]) == 0
            assert main(["conformance", "--cases", sys.argv[2]]) == 0
    """
    assert run_python(script, tmp_path, cases).endswith(" 0 failed, 2 skipped\n")


@pytest.mark.parametrize(
    ("order", "expected"), [(None, [0.6, -0.8]), (1, [1, -1]), (np.inf, [0, -1])]
)
def test_the_gradient_of_a_norm_has_its_sources_dtype(order, expected):
    x = mk.constant([3, -4], mk.bfloat16)
    with mk.GradientTape(persistent=True) as tape:
        tape.watch(x)
        norm = np.linalg.norm(x, order)
        loss = norm + np.sum(x)
    expected = np.array(expected, mk.bfloat16)
    np.testing.assert_array_equal(tape.gradient(norm, x).numpy(), expected, strict=True)
    np.testing.assert_array_equal(tape.gradient(loss, x).numpy(), expected + 1)


@pytest.mark.parametrize("is_followed", [False, True])
def test_cumsum_and_clip_do_not_depend_on_a_tape(is_followed):
    x = mk.constant(np.ones(1000, mk.bfloat16))
    with mk.GradientTape() as tape:
        tape.watch(x if is_followed else [])
        sums, clipped = np.cumsum(x), np.clip(x, 0.25, 0.5)
    assert sums.dtype == clipped.dtype == mk.bfloat16
    assert (float(sums[-1]), float(clipped[0])) == (1000, 0.5)
    assert is_followed or sums.flags.writeable
