"""mk.preprocessing. conformance/keras_ids.py compares it with Keras itself, on random input."""

import copy
import json
import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import mapkit as mk
from conformance import keras_ids
from mapkit.errors import InvalidArgumentError, NotFoundError
from mapkit.preprocessing import Hashing, IntegerLookup, StringLookup

WORDS = ["teal", "plum", "ocre", "", "é", "[UNK]"]
NUMBERS = [40, -7, 0, -1, 2**63 - 1, -(2**63)]
# The ids are those of Keras's layers, for WORDS or NUMBERS.
IDS = [
    (StringLookup, {"vocabulary": ["plum"]}, [0, 1, 0, 0, 0, 0]),
    (
        StringLookup,
        {"vocabulary": ["plum"], "mask_token": "", "num_oov_indices": 5},
        [4, 6, 5, 0, 1, 1],
    ),
    (
        StringLookup,
        {"vocabulary": ["plum"], "num_oov_indices": 5, "salt": [1, 2]},
        [0, 5, 4, 0, 1, 1],
    ),
    (
        IntegerLookup,
        {"vocabulary": [40], "mask_token": 0, "num_oov_indices": 5},
        [6, 4, 0, 5, 3, 3],
    ),
    (
        IntegerLookup,
        {"vocabulary": [40], "num_oov_indices": 5, "oov_method": "farmhash"},
        [5, 2, 0, 0, 4, 2],
    ),
    (
        IntegerLookup,
        {"vocabulary": [40], "num_oov_indices": 5, "oov_method": "farmhash", "salt": 7},
        [5, 1, 1, 2, 1, 1],
    ),
    (Hashing, {"num_bins": 1000}, [218, 810, 449, 263, 25, 280]),
    (Hashing, {"num_bins": 1000, "mask_value": "", "salt": 7}, [247, 849, 420, 0, 888, 532]),
    (Hashing, {"num_bins": 1000, "mask_value": -1, "salt": [-5, 9]}, [91, 306, 788, 0, 615, 423]),
]
each_layer = pytest.mark.parametrize(("cls", "arguments", "ids"), IDS)


def tokens_for(cls, arguments):
    return NUMBERS if cls is IntegerLookup or arguments.get("mask_value") == -1 else WORDS


@each_layer
def test_the_ids_are_those_of_keras(cls, arguments, ids):
    layer, tokens = cls(**arguments), tokens_for(cls, arguments)
    found = layer(tokens)
    assert (found.dtype, found.tolist()) == (np.int64, ids)
    assert layer(np.reshape(tokens, (2, 3))).tolist() == [ids[:3], ids[3:]]
    assert [layer(token).tolist() for token in tokens] == ids
    assert layer([]).shape == (0,)


@each_layer
@pytest.mark.parametrize("column", [pd.Series, pd.Categorical, pl.Series, pa.array, mk.constant])
def test_columns(cls, arguments, ids, column):
    assert cls(**arguments)(column(2 * tokens_for(cls, arguments))).tolist() == 2 * ids


@each_layer
@pytest.mark.parametrize("kind", [mk.ragged, pa.array, pl.Series, pd.Series])
def test_ragged_rows(cls, arguments, ids, kind):
    layer, tokens = cls(**arguments), tokens_for(cls, arguments)
    found = layer(kind([tokens[:4], [], None, tokens[4:]]))
    assert found.to_list() == [ids[:4], [], None, ids[4:]]
    assert layer(mk.ragged([[], []])).to_list() == [[], []]


@each_layer
def test_a_sparse_tensor(cls, arguments, ids):
    places = [[row, 2 * row] for row in range(6)]
    found = cls(**arguments)(mk.sparse.SparseTensor(places, tokens_for(cls, arguments), [6, 11]))
    assert (found.indices.numpy().tolist(), found.values.numpy().tolist()) == (places, ids)


def test_adapting_and_inverting_ragged_and_sparse_tokens():
    rows, layer = mk.ragged([["a", "b", None], [], ["a"]]), StringLookup(num_oov_indices=0)
    layer.adapt(iter([rows, mk.sparse.SparseTensor([[3]], ["c"], [9])]))
    assert layer.get_vocabulary() == ["a", "c", "b"]
    layer.adapt(rows)
    with pytest.raises(InvalidArgumentError, match=r"inputs.values\[2\] is null"):
        layer(rows)
    back = StringLookup(vocabulary=layer.get_vocabulary(), invert=True)
    assert back(mk.ragged([[2], [1, 9]])).to_list() == [["b"], ["a", "[UNK]"]]
    assert back(mk.sparse.SparseTensor([[3]], [2], [9])).values.numpy().tolist() == [b"b"]


@each_layer
def test_copies_give_the_same_ids(cls, arguments, ids):
    layer = cls(**arguments)
    config = json.loads(json.dumps(layer.get_config()))
    for other in pickle.loads(pickle.dumps(layer)), copy.deepcopy(layer), cls.from_config(config):
        assert other(tokens_for(cls, arguments)).tolist() == ids
        assert repr(other) == repr(layer)


@each_layer
def test_inference(cls, arguments, ids):
    dtype = mk.string if tokens_for(cls, arguments) is WORDS else mk.int64
    spec = mk.eval_shape(cls(**arguments), mk.TensorSpec([None, 3], dtype))
    assert (spec.shape, spec.dtype) == ((None, 3), mk.int64)


def test_adapt_orders_by_count_and_then_by_the_greater_token():
    words = StringLookup(mask_token="", max_tokens=6)
    words.adapt(["a", "B", "", "", "[UNK]", "é", "z", "z", "b", None])
    assert words.get_vocabulary() == ["", "[UNK]", "z", "é", "b", "a"]
    assert words.get_vocabulary(include_special_tokens=False) == ["z", "é", "b", "a"]
    assert words.vocabulary_size() == 6
    numbers = IntegerLookup()
    numbers.adapt([[-5, 9, 10], [-5, -2, -1]])
    assert numbers.get_vocabulary() == [-1, -5, 10, 9, -2]


def test_adapt_may_leave_only_the_special_tokens():
    layer = StringLookup()
    layer.adapt(["a"])
    layer.adapt(["[UNK]"])
    assert (layer.get_vocabulary(), layer(["a"]).tolist()) == (["[UNK]"], [0])


def test_adapt_reads_batches_and_uneven_rows():
    layer = StringLookup()
    layer.adapt(iter([(["a", "b"], [0, 1]), (["a"], [0]), (["c"], [1])]), steps=2)
    assert layer.get_vocabulary() == ["[UNK]", "a", "b"]
    layer.adapt([["x"], [], ["y", "x"]])
    assert layer.get_vocabulary() == ["[UNK]", "x", "y"]


def test_a_failure_leaves_the_old_vocabulary():
    layer = StringLookup()
    layer.adapt(["a"])
    with pytest.raises(InvalidArgumentError, match="int64"):
        layer.adapt(iter([["b"], [1]]))
    with pytest.raises(InvalidArgumentError, match="repeats 'b'"):
        layer.set_vocabulary(["b", "b"])
    assert layer(["a", "b"]).tolist() == [1, 0]


def test_a_pickle_can_be_adapted_again():
    layer = IntegerLookup()
    layer.adapt([5])
    other = pickle.loads(pickle.dumps(layer))
    other.adapt([6])
    assert (layer.get_vocabulary(), other.get_vocabulary()) == ([-1, 5], [-1, 6])


def test_the_vocabulary_is_a_copy():
    tokens = np.array([5, 6])
    forward, back = (IntegerLookup(vocabulary=tokens, invert=each) for each in (False, True))
    tokens[:] = 0
    assert forward.get_vocabulary() == back.get_vocabulary() == [-1, 5, 6]


def test_invert():
    layer = StringLookup(vocabulary=["a", "é"], mask_token="", num_oov_indices=2, invert=True)
    assert layer([[0, 1, 2, 3], [4, 5, -1, None]]).tolist() == [
        ["", "[UNK]", "[UNK]", "a"],
        ["é", "[UNK]", "[UNK]", "[UNK]"],
    ]
    assert IntegerLookup(vocabulary=[40], oov_token=-9, invert=True)([1, 2]).tolist() == [40, -9]


def test_other_encodings():
    layer = StringLookup(vocabulary=[b"\xe9"], encoding="latin-1")
    assert (layer.get_vocabulary(), layer([b"\xe9"]).tolist()) == (["[UNK]", "é"], [1])
    assert StringLookup.from_config(layer.get_config())([b"\xe9"]).tolist() == [1]
    with pytest.raises(InvalidArgumentError, match="pass the layer its encoding"):
        StringLookup(vocabulary=[b"\xe9"]).get_vocabulary()


def test_nulls_and_floats():
    assert StringLookup(vocabulary=["a"], mask_token="")(["a", None, "b"]).tolist() == [2, 0, 1]
    assert IntegerLookup(vocabulary=[0, 11])(pd.Series([11, None, 11.9])).tolist() == [2, 0, 2]
    assert Hashing(9, mask_value="")([None, "teal"]).tolist()[0] == 0
    assert Hashing(1000)([1.9, -1.9]).tolist() == Hashing(1000)(["1", "-1"]).tolist()


@pytest.mark.parametrize("nulls", [None, [None, None], pl.Series([None, None])])
def test_nulls_alone(nulls):
    shape = np.shape(nulls)
    assert np.array_equal(IntegerLookup(vocabulary=[0], mask_token=5)(nulls), np.full(shape, 1))
    assert np.array_equal(IntegerLookup(vocabulary=[0], invert=True)(nulls), np.full(shape, -1))


@pytest.mark.parametrize("column", [np.array, pd.Categorical, pa.array])
def test_a_uint64_wraps_around(column):
    tokens = column(np.array([2**64 - 2, 2, 2], np.uint64))
    assert IntegerLookup(vocabulary=[-2])(tokens).tolist() == [1, 0, 0]


def test_too_many_slots_to_list():
    with pytest.raises(mk.errors.ResourceExhaustedError):
        StringLookup(num_oov_indices=2**61, invert=True)


def test_without_a_slot_an_unknown_token_is_an_error():
    layer = StringLookup(vocabulary=["a"], num_oov_indices=0)
    assert layer(pd.Categorical(["a"], categories=["a", "unused"])).tolist() == [0]
    with pytest.raises(InvalidArgumentError, match=r"inputs\[1\] is 'b'.*num_oov_indices=1"):
        layer(["a", "b"])
    with pytest.raises(InvalidArgumentError, match=r"inputs\[0\] is null"):
        layer([None, "b"])


def test_files(tmp_path):
    path = tmp_path / "vocabulary.txt"
    path.write_text("40\n-7\n")
    assert IntegerLookup(vocabulary=path, mask_token=0)([40, -7, 0, 3]).tolist() == [2, 3, 0, 1]
    path.write_text('\n[UNK]\n"a\nb, c\n')  # as Keras saves the vocabulary of a masking layer
    assert StringLookup(vocabulary=path, mask_token="")(['"a', "b, c", ""]).tolist() == [2, 3, 0]
    with pytest.raises(NotFoundError, match="missing"):
        StringLookup(vocabulary=tmp_path / "missing.txt")


@pytest.mark.parametrize(
    ("make", "tokens", "options"),
    [
        (StringLookup, ["x", "y"], {}),
        (StringLookup, ["x", "y"], {"mask_token": "[PAD]", "num_oov_indices": 2}),
        (StringLookup, ["x", "y"], {"mask_token": "[PAD]", "num_oov_indices": 0}),
        (IntegerLookup, [40, 50], {"mask_token": 0}),
    ],
)
def test_a_file_of_a_saved_vocabulary_is_refused(tmp_path, make, tokens, options):
    path, layer = tmp_path / "vocabulary.txt", make(vocabulary=tokens, **options)
    saved, specials = layer.get_vocabulary(), layer.vocabulary_size() - 2
    path.write_text("\n".join(map(str, saved)))
    with pytest.raises(InvalidArgumentError, match=f"as a list.*up by {specials}.*rename"):
        make(vocabulary=path, **options)
    lines = list(map(type(tokens[0]), path.read_text().split("\n")))
    assert make(vocabulary=lines, **options)(tokens).tolist() == layer(tokens).tolist()
    path.write_text("\n".join(map(str, [*range(90, 90 + specials), *tokens])))
    assert make(vocabulary=path, **options)(tokens).tolist() == (layer(tokens) + specials).tolist()


def test_special_tokens_that_the_layer_would_overlook(tmp_path):
    (tmp_path / "masked.txt").write_text("\n[UNK]\na\n")
    for vocabulary in (tmp_path / "masked.txt", [b"[UNK]", b"a"]):
        with pytest.raises(InvalidArgumentError, match="begins with special tokens"):
            StringLookup(vocabulary=vocabulary)
    assert StringLookup(vocabulary=[b"[UNK]", b"a"], oov_token=b"[UNK]")(["a"]).tolist() == [1]


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ("é 9\nb 4\n".encode(), {"column": 0, "delimiter": " "}),
        ("é \nb \n".encode(), {"strip": True}),
        ("é\nb\n  \n".encode(), {"strip": True}),
        ("#version: 0.2\né\nb\n".encode(), {"skip_lines": 1}),
        ("sep=,\né\nb\n".encode(), {"skip_lines": 1}),
        ("é\nb\n".encode("cp1252"), {"encoding": "cp1252"}),
        ("é\nb\n".encode("utf-16-le"), {"encoding": "utf-16-le"}),
    ],
)
def test_a_doubtful_file_is_refused(tmp_path, data, options):
    (path := tmp_path / "vocabulary.txt").write_bytes(data)
    with pytest.raises(InvalidArgumentError, match=rf"{next(iter(options))}.*from_file.*keys\(\)"):
        StringLookup(vocabulary=path)
    tokens = mk.lookup.Vocabulary.from_file(path, **options).keys()
    assert StringLookup(vocabulary=tokens)(["é", "b"]).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: StringLookup(output_mode="ints"), "output_mode must be 'int'"),
        (lambda: StringLookup(sparse=True), "sparse=True"),
        (lambda: StringLookup(idf_weights=[1.0]), "idf_weights"),
        (lambda: StringLookup(pad_to_max_tokens=True), "needs max_tokens"),
        (lambda: StringLookup(max_tokens=1), "max_tokens must be at least 2"),
        (lambda: StringLookup(max_tokens=2, vocabulary=["a", "b"]), "max_tokens is 2"),
        (lambda: StringLookup(num_oov_indices=-1), "num_oov_indices must be at least 0"),
        (lambda: StringLookup(mask_token=0), "mask_token"),
        (lambda: StringLookup(encoding="rot"), "not a text encoding"),
        (lambda: StringLookup(oov_method="modulo"), "oov_method"),
        (lambda: StringLookup(oov_token=None, invert=True), "needs an oov_token"),
        (lambda: StringLookup(vocabulary=[]), "one or more tokens"),
        (lambda: StringLookup(vocabulary=[["a"]]), r"shape \(1, 1\)"),
        (lambda: StringLookup(vocabulary=["a", None]), r"vocabulary\[1\] is null"),
        (lambda: StringLookup(vocabulary=["a", ""], mask_token=""), "is the mask_token"),
        (lambda: StringLookup(vocabulary=["a"]).adapt(["b"]), "cannot be adapted"),
        (lambda: StringLookup(vocabulary={"a", "b"}), "is a set"),
        (lambda: StringLookup().adapt(None), "data is None"),
        (lambda: StringLookup().adapt({"words": ["a"]}), "got dict"),
        (lambda: StringLookup()([1]), "inputs are int64"),
        (lambda: StringLookup.from_config({"vocabulary_size": 3}), r"get_vocabulary\(\)"),
        (lambda: IntegerLookup(vocabulary=[1.5]), "float64"),
        (lambda: IntegerLookup(vocabulary_dtype="int32"), "vocabulary_dtype must be int64"),
        (lambda: IntegerLookup(salt=1), "oov_method='farmhash'"),
        (lambda: IntegerLookup()(["a"]), "inputs are strings"),
        (lambda: IntegerLookup()(np.array([1], "M8[s]")), "inputs are datetime64"),
        (lambda: Hashing(2)(np.array([1], "M8[s]")), "inputs are datetime64"),
        (lambda: Hashing(0), "num_bins must be at least 1"),
        (lambda: Hashing(2**32, dtype="int32"), "cannot number"),
        (lambda: Hashing(2, dtype="float32"), "dtype must be int32 or int64"),
        (lambda: Hashing(2, salt=[1, 2, 3]), "one integer or a list of two"),
        (lambda: Hashing(2, salt="ab"), "salt"),
        (lambda: Hashing(2, mask_value=[1]), "one string or number"),
        (lambda: Hashing(2, mask_value="")([1]), "mask_value is ''"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        call()


def test_what_is_not_supported_is_refused_by_name():
    with pytest.raises(InvalidArgumentError, match="or 'count', got 'tf_idf'"):
        Hashing(2, output_mode="tf_idf")
    with pytest.raises(TypeError, match="activity_regularizer"):
        IntegerLookup(activity_regularizer="l2")


def test_the_comparison_with_keras_notices_other_ids(capsys):
    class Shifted(IntegerLookup):
        def _oov_slots(self, tokens):
            return np.abs(tokens.numpy()) % self.num_oov_indices

    assert keras_ids.compare(mk.preprocessing, range(150)) == 0
    tampered = SimpleNamespace(Hashing=Hashing, StringLookup=StringLookup, IntegerLookup=Shifted)
    assert keras_ids.compare(tampered, range(150)) > 0
    assert "differs in Trial(layer='IntegerLookup'" in capsys.readouterr().out


def test_the_advice_for_a_doubtful_file_of_integers_gives_its_ids(tmp_path):
    (path := tmp_path / "ids.txt").write_text("3\n70\n80\n90\n")
    with pytest.raises(mk.errors.InvalidArgumentError, match=r"skip_lines=1.*key_dtype=int"):
        IntegerLookup(vocabulary=path)
    tokens = mk.lookup.Vocabulary.from_file(path, skip_lines=1, key_dtype=int).keys()
    assert IntegerLookup(vocabulary=tokens)([70, 90, 3]).tolist() == [1, 3, 0]


@pytest.mark.parametrize(
    "inputs",
    [
        [True, 2],
        [2, True],
        [2.5, True],
        [2, 2.5, True],
        [[2], [np.True_]],
        [2, None, True],
        np.array([2, True], object),
        mk.ragged([[2], [True, 3]]),
        pd.Series([2, np.nan, True]),
        pd.DataFrame({"count": [2], "flag": [True]}),
    ],
)
def test_hashing_refuses_bools_among_numbers(inputs):
    with pytest.raises(InvalidArgumentError, match="mix bools and other numbers"):
        Hashing(1000)(inputs)


def test_hashing_takes_nulls_among_bools_or_numbers():
    layer = Hashing(1000)  # Keras gives True 570, 1 849, and NaN 112
    for value, expected in ((True, [570, 112]), (1, [849, 112])):
        assert layer([value, None]).tolist() == expected
        assert layer([[value, None]]).tolist() == [expected]
        assert layer(pd.Series([value, np.nan], dtype=object)).tolist() == expected
        assert layer(pd.DataFrame({"a": [value], "b": [None]})).tolist() == [expected]
