"""An object of a library that is too old is refused by every route, and nothing else is."""

import sys
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from common import run_python

import mapkit as mk
from mapkit._base import releases
from mapkit._base.releases import OLDEST
from mapkit.errors import FailedPreconditionError
from mapkit.lookup import KeyValueTensorInitializer, MutableHashTable, StaticHashTable, Vocabulary

each = pytest.mark.parametrize


def forget_versions():
    releases.is_supported.cache_clear()
    releases.require_release_of.cache_clear()


def refusal(library):
    return f"mapkit needs {library} {OLDEST[library]} or later, but 0.1.2 is installed"


@pytest.fixture
def make_old(monkeypatch):
    def make_old(*libraries):
        for library in libraries:
            monkeypatch.setattr(sys.modules[library], "__version__", "0.1.2")
        forget_versions()

    yield make_old
    forget_versions()


class OwnSeries(pl.Series):
    pass


INPUTS = {
    "pandas Series": pd.Series([1, 2]),
    "pandas Index": pd.Index([1, 2]),
    "pandas MultiIndex": pd.MultiIndex.from_tuples([(1, 2)]),
    "pandas array": pd.array([1, None]),
    "pandas Categorical": pd.Categorical([1, 2]),
    "pandas frame": pd.DataFrame({"a": [1], "b": [2]}),
    "pandas lists": pd.Series([[1], [2]]),
    "pandas Series in a list": [pd.Series([1, 2])],
    "polars Series": pl.Series([2**53 + 1, None]),
    "polars subclass": OwnSeries([1, 2]),
    "polars frame": pl.DataFrame({"a": [1], "b": [2]}),
    "polars lists": pl.Series([[1], [2]]),
    "polars struct": pl.Series([{"a": 1, "b": 2}]),
    "polars Series in a list": [pl.Series([1, 2])],
    "pyarrow array": pa.array([1, 2]),
    "pyarrow chunks": pa.chunked_array([[1], [2]]),
    "pyarrow table": pa.table({"a": [1], "b": [2]}),
    "pyarrow batch": pa.record_batch({"a": [1], "b": [2]}),
    "pyarrow lists": pa.array([[1], [2]]),
    "pyarrow struct": pa.array([{"a": 1, "b": 2}]),
    "pyarrow arrays in a list": [pa.array([1, 2])],
    "pyarrow under pandas": pd.Series([1, 2], dtype="int64[pyarrow]"),
    "pyarrow lists under pandas": pd.Series([[1], [2]], dtype=pd.ArrowDtype(pa.list_(pa.int64()))),
}
CALLS = {
    "constant": mk.constant,
    "an op": lambda x: mk.raw_ops.TensorListFromTensor(tensor=x, element_shape=-1),
    "lookup": lambda x: StaticHashTable({1: 2}, -1)[x],
    "contains": lambda x: StaticHashTable({1: 2}, -1).contains(x),
    "map": lambda x: StaticHashTable({1: 2}, -1).map(x),
    "map's default": lambda x: StaticHashTable({1: 2}, -1).map([1, 2], x),
    "several columns": lambda x: MutableHashTable((int, int), int, -1)[x],
    "inserted keys": lambda x: MutableHashTable(int, int, -1).insert(x, [1, 2]),
    "inserted values": lambda x: MutableHashTable(int, int, -1).insert([1, 2], x),
    "an initializer": lambda x: KeyValueTensorInitializer(x, [1, 2]),
    "from_keys": Vocabulary.from_keys,
    "from_corpus": Vocabulary.from_corpus,
    "ragged": mk.ragged,
    "an embedding": lambda x: mk.Embedding(2, optimizer=mk.optimizers.SGD(0.1)).lookup(x),
    "Keras's hashing": lambda x: mk.preprocessing.Hashing(3)(x),
}


@each("call", CALLS)
@each("name", INPUTS)
def test_every_route_refuses(make_old, name, call):
    library = name.split()[0]
    make_old(library)
    with pytest.raises(FailedPreconditionError, match=refusal(library)):
        CALLS[call](INPUTS[name])


def test_an_arrow_scalar_is_refused(make_old):
    make_old("pyarrow")
    with pytest.raises(FailedPreconditionError, match=refusal("pyarrow")):
        StaticHashTable({1: 2}, -1).get(pa.scalar(1))


def test_scipy_is_refused_in_both_directions(make_old):
    matrix = scipy.sparse.eye_array(2)
    tensor = mk.SparseTensor.from_scipy(matrix)
    make_old("scipy")
    for call in (tensor.to_scipy, lambda: mk.SparseTensor.from_scipy(matrix)):
        with pytest.raises(FailedPreconditionError, match=refusal("scipy")):
            call()


def test_bfloat16_is_refused():
    script = """
        import ml_dtypes, numpy as np, mapkit as mk
        ml_dtypes.__version__ = "0.1.2"
        assert mk.constant([1.0]).dtype == mk.float32
        array = np.ones(2, ml_dtypes.bfloat16)
        for arguments in [(array,), (list(array),), (1.0, mk.bfloat16), (1.0, "bfloat16")]:
            try:
                mk.constant(*arguments)
            except mk.errors.FailedPreconditionError as error:
                print(error)
    """
    assert run_python(script).count(refusal(ml_dtypes.__name__)) == 4


@pytest.mark.needs("torch")
@each("call", ["constant", "lookup", "map", "ragged", "inserted values"])
def test_a_torch_tensor_is_refused(make_old, call):
    import torch

    tensor = torch.tensor([1, 2])
    make_old("torch")
    with pytest.raises(FailedPreconditionError, match=refusal("torch")):
        CALLS[call](tensor)


@each("module, library", [("ray", "ray"), ("sklearn", "scikit-learn"), ("torch", "torch")])
def test_an_integration_refuses_to_be_imported(module, library):
    script = f"""
        import sys, types
        sys.modules["{module}"] = types.SimpleNamespace(__version__="0.1.2")
        try:
            import mapkit.{module}
        except ImportError as error:
            print(error)
    """
    assert refusal(library) in run_python(script)


@each("old", ["pandas", "polars", "pyarrow", "scipy"])
def test_other_libraries_are_still_read(make_old, old):
    table = StaticHashTable({"a": "x"}, "?")
    kinds = {"pandas": pd.Series, "polars": pl.Series, "pyarrow": pa.array, "numpy": np.array}
    columns = [kind(["a", "b"]) for library, kind in kinds.items() if library != old]
    make_old(old)
    for column in [*columns, ["a", "b"]]:
        assert table[column].tolist() == ["x", "?"]
        assert len(table.map(column)) == 2


def test_pandas_strings_do_without_an_old_pyarrow(make_old):
    column = pd.Series(["a", None, "b"], dtype="string[pyarrow]")
    table = StaticHashTable({"a": "x"}, "?")
    expected = table.map(column)
    make_old("pyarrow")
    pd.testing.assert_series_equal(table.map(column), expected)


@each(
    ("version", "is_supported"),
    {
        "2.6": True,
        "2.6.0+cpu": True,
        "2.6.0a0+git1234": True,
        "2.10.0": True,
        "3.0.0rc1": True,
        "3.0.0.dev0": True,
        "0+unknown": True,
        "": True,
        "2.5.1+cu124": False,
        "2.5.99rc1": False,
        "1.13.1": False,
    }.items(),
)
def test_versions(make_old, monkeypatch, version, is_supported):
    monkeypatch.setitem(OLDEST, "sample", "2.6")
    monkeypatch.setitem(sys.modules, "sample", SimpleNamespace(__version__=version))
    assert releases.is_supported("sample") is is_supported


def test_the_check_imports_no_library():
    script = """
        import sys, mapkit as mk
        from mapkit._base.releases import OLDEST
        assert mk.lookup.StaticHashTable({1: 2}, -1)[iter([1])].tolist() == [2]
        print(*OLDEST.keys() & sys.modules.keys())
    """
    assert run_python(script).split() == []
