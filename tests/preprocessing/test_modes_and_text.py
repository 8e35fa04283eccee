"""Output modes, texts and crosses. Literal results are Keras's; see conformance/keras_layers.py."""

import json
import pickle
import string
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mapkit as mk
from mapkit.errors import FailedPreconditionError, InvalidArgumentError, ResourceExhaustedError
from mapkit.preprocessing import (
    CategoryEncoding,
    HashedCrossing,
    Hashing,
    IntegerLookup,
    StringLookup,
    TextVectorization,
)

ROWS = [["b", "b", ""], ["a", "z", ""]]
TREES = (["ash", "elm", "ash"], [1, 2, 3])


def words(mode, **arguments):
    weights = [1, 2] if mode == "tf_idf" else None
    arguments |= {"mask_token": "", "idf_weights": weights, "output_mode": mode}
    return StringLookup(vocabulary=["a", "b"], **arguments)


def text(**arguments):
    return TextVectorization(vocabulary=["a", "b", "a b"], **arguments)


def plain(result):
    if isinstance(result, mk.Ragged):
        return result.to_list()
    return (result.to_dense().numpy() if isinstance(result, mk.SparseTensor) else result).tolist()


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("one_hot", [[[0, 0, 1], [0, 0, 1], [0, 0, 0]], [[0, 1, 0], [1, 0, 0], [0, 0, 0]]]),
        ("multi_hot", [[0, 0, 1], [1, 1, 0]]),
        ("count", [[0, 0, 2], [1, 1, 0]]),
        ("tf_idf", [[0, 0, 4], [1.5, 1, 0]]),
    ],
)
def test_a_mask_has_no_column(mode, expected, sparse):
    layer = words(mode, sparse=sparse)
    found = layer(ROWS)
    assert (plain(found), isinstance(found, mk.SparseTensor)) == (expected, sparse)
    assert found.dtype == (np.float32 if mode == "tf_idf" else np.int64)
    assert plain(layer(ROWS[0])) == expected[0]
    assert layer(np.empty((0, 3), object)).shape == (0, *np.shape(expected)[1:])
    assert layer.get_vocabulary() == ["[UNK]", "a", "b"]
    assert words(mode, max_tokens=5, pad_to_max_tokens=True)(ROWS).shape[-1] == 5


def test_rows_in_every_form():
    layer, expected = words("count"), [[0, 0, 2], [0, 0, 0], [1, 1, 0]]
    rows = [["b", None, "b"], None, ["a", "z"]]
    unordered = mk.SparseTensor([[2, 0], [0, 1], [2, 5], [0, 0]], ["a", "b", "z", "b"], [3, 6])
    for inputs in mk.ragged(rows), pa.array(rows), pl.Series(rows), unordered:
        assert layer(inputs).tolist() == expected
    assert words("one_hot")(mk.ragged([["a"], []])).to_list() == [[[0, 1, 0]], []]
    assert words("one_hot")(pd.Categorical(["b", "b", "b"])).tolist() == 3 * [[0, 0, 1]]
    assert CategoryEncoding(3, "count")([[[1, 1], [2, 0]]]).tolist() == [[[0, 1, 1], [1, 1, 0]]]


@given(
    st.lists(st.lists(st.integers(0, 9) | st.integers(0, 2**63 - 1), max_size=4), max_size=4),
    st.sampled_from([1, 7, 2**24, 2**40]),
    st.sampled_from([1, 3, 16, 30]),
)
def test_sparse_counts_are_those_of_a_counter(rows, depth, repeats):
    rows = [repeats * row for row in rows]
    ids = mk.Ragged(np.array(sum(rows, []), np.int64), np.cumsum([0, *map(len, rows)]))  # noqa: RUF017
    found = CategoryEncoding(depth, "count", sparse=True)(ids)
    counts = Counter((n, each) for n, row in enumerate(rows) for each in row if each < depth)
    entries = zip(map(tuple, found.indices.numpy().tolist()), found.values.numpy(), strict=True)
    assert list(entries) == sorted(counts.items())


def test_weights_and_nulls_in_category_encoding():
    layer = CategoryEncoding(3, "count")
    assert layer([[2, 0, 2]], count_weights=[[0.5, 3, 1]]).tolist() == [[3, 0, 1.5]]
    ids, weights = mk.ragged([[1], [1, 2]]), mk.ragged([[4], [5, 6]])
    assert layer(ids, weights).tolist() == [[0, 4, 0], [0, 5, 6]]
    assert layer([1.9, None, np.nan]).tolist() == [0, 1, 0]
    assert CategoryEncoding(2, "one_hot", dtype="int8")([-1, 1]).tolist() == [[0, 0], [0, 1]]


def test_adapt_counts_documents():
    layer = StringLookup(output_mode="tf_idf")
    rows, weights = [["a", "a", "b"], ["a"]], np.log([1 + 2 / 3, 1 + 2 / 2])
    for data in rows, mk.ragged(rows), iter(rows), [rows[0], ["a", None, None]]:
        layer.adapt(data)
        assert layer.idf_weights == pytest.approx([weights.mean(), *weights])
    layer.adapt(["a", "a", "b"])
    assert layer.idf_weights[1:] == pytest.approx(np.log([1 + 3 / 3, 1 + 3 / 2]))


@given(
    st.lists(st.text("aAZz@[`{'é É\t\n\x0b\x1c\0", max_size=30), max_size=5),
    st.sampled_from([(1,), (1, 2), (3, 1)]),
)
def test_tokens_are_those_of_a_plain_loop(texts, widths):
    texts, rows = [*texts, "a"], []
    for each in texts:
        split = each.encode().lower().translate(None, string.punctuation.encode()).split()
        runs = (split[at : at + n] for n in widths for at in range(len(split) - n + 1))
        rows.append([b" ".join(run) for run in runs])
    counts = Counter(token for row in rows for token in row)
    order = sorted(counts, key=lambda token: (counts[token], token), reverse=True)
    (layer := TextVectorization(ngrams=widths, ragged=True)).adapt(pa.array(texts))
    assert layer.get_vocabulary(False) == [token.decode() for token in order]
    assert layer(texts).to_list() == [[2 + order.index(token) for token in row] for row in rows]


@given(st.lists(st.sampled_from(b"a\x80\x90\xa0\xbf\xc0\xc3\xe0\xed\xf0\xf4\xff"), min_size=1))
def test_invalid_bytes_become_replacement_characters(codes):
    (layer := TextVectorization(split="character")).adapt([bytes(codes)])
    found = np.array(layer.get_vocabulary())[layer(bytes(codes))]
    assert "".join(found) == bytes(codes).decode(errors="replace")


@pytest.mark.parametrize(
    ("arguments", "inputs", "expected"),
    [
        ({}, "A, b", [2, 3]),
        ({}, [["a b"], [None]], [[2, 3], [0, 0]]),
        ({}, pd.Categorical(["a", None, "a", "a"]), [[2], [0], [2], [2]]),
        ({}, [[["a"]]], [[[2]]]),
        ({}, [], []),
        ({"standardize": "lower"}, ["A b!"], [[2, 1]]),
        ({"standardize": "strip_punctuation"}, ["A b!"], [[1, 3]]),
        ({"ngrams": (2, 1)}, ["a b", "b"], [[4, 2, 3], [3, 0, 0]]),
        ({"ragged": True, "output_sequence_length": 1}, ["a b", "", "b"], [[2], [], [3]]),
        ({"output_sequence_length": 3}, "", [0, 0, 0]),
        ({"split": None}, "a b", 4),
        ({"split": None, "ngrams": 2}, mk.ragged([["a", "b"], []]), [[2, 3, 4], [0, 0, 0]]),
        ({"split": None, "output_sequence_length": 3}, [["a"], ["b"]], [[2, 0, 0], [3, 0, 0]]),
        ({"output_mode": "count"}, ["a a z", ""], [[1, 2, 0, 0], [0, 0, 0, 0]]),
        ({"output_mode": "one_hot"}, ["b", ""], [[[0, 0, 1, 0]], []]),
        ({"standardize": np.strings.swapcase}, ["A b"], [[2, 1]]),
        ({"split": lambda texts: [x.split("x") for x in texts]}, ["a bxb", "a"], [[4, 3], [2, 0]]),
    ],
)
def test_texts(arguments, inputs, expected):
    assert plain(text(**arguments)(inputs)) == expected


def test_crosses():
    layer, bins = HashedCrossing(1000), [672, 186, 103]
    frames = (make(dict(zip("tn", TREES, strict=True))) for make in (pd.DataFrame, pl.DataFrame))
    for inputs in TREES, (pd.Categorical(TREES[0]), np.uint8(TREES[1])), *frames:
        assert layer(inputs).tolist() == bins
    assert layer(("ash", 1)).tolist() == 672
    assert layer(([["ash"]], [[1]])).tolist() == [[672]]
    assert layer(([], [])).shape == (0,)
    assert HashedCrossing(1000, "one_hot", True)(TREES).indices.numpy()[:, 1].tolist() == bins


@pytest.mark.parametrize("feature", [[None], [None, "a"], [None, 5], pl.Series([None, 5])])
def test_a_null_is_crossed_as_the_empty_string(feature):
    layer = HashedCrossing(2**40)
    assert layer((feature, [1, 2][: len(feature)]))[0] == layer(("", 1))


def test_map_gives_a_result_for_each_row():
    series = pd.Series(["b", None], index=[7, 3], name="tag")
    pd.testing.assert_series_equal(
        words("int").map(series), pd.Series([3, 0], [7, 3], name="tag"), check_dtype=False
    )
    assert words("count").map(series).tolist() == [[0, 0, 1], [0, 0, 0]]
    assert words("int").map(pl.Series([["a", "z"], None])).to_list() == [[2, 1], None]
    assert words("count").map(pa.array([["a", "a"], []])).to_pylist() == [[0, 2, 0], [0, 0, 0]]
    assert words("int", invert=True).map(pl.Series([3, 2])).to_list() == ["b", "a"]
    assert text(ragged=True).map(pl.Series(["a b", ""])).to_list() == [[2, 3], []]
    assert text().map(["a b", ""]) == [[2, 3], [0, 0]]
    assert text(split=None).map(["a b", "a"]) == [4, 2]
    assert text(split=None, ngrams=2).map(["a", "b"]) == [[2], [3]]
    assert CategoryEncoding(2).map(np.array([1, 0])).tolist() == [[0, 1], [1, 0]]
    assert Hashing(1, output_mode="count").map(["a", "b"]) == [[1], [1]]
    frame = pd.DataFrame(dict(zip("tn", TREES, strict=True)), index=[9, 8, 7])
    for given_as in frame, (frame.t, frame.n):
        assert HashedCrossing(1000).map(given_as).to_dict() == {9: 672, 8: 186, 7: 103}


def test_map_in_a_lazy_query():
    query = pl.LazyFrame({"tree": TREES[0], "n": TREES[1], "text": ["a b", None, "b"]}).select(
        bin=HashedCrossing(1000).map(pl.struct("tree", "n")),
        ids=text(ragged=True).map(pl.col("text")),
        bag=words("count").map(pl.col("text")),
    )
    expected = [(672, [2, 3], [1, 0, 0]), (186, [], [0, 0, 0]), (103, [3], [0, 0, 1])]
    assert query.collect().rows() == expected
    with pytest.raises(InvalidArgumentError, match="ragged=True"):
        text().map(pl.col("text"))


def adapted(layer, data):
    layer.adapt(data)
    return layer


LAYERS = [
    (lambda: words("tf_idf", max_tokens=5, pad_to_max_tokens=True), ROWS),
    (lambda: words("multi_hot", sparse=True), ROWS),
    (
        lambda: adapted(
            StringLookup(output_mode="tf_idf", encoding="latin-1"), [b"\xe9", b"a", b"a"]
        ),
        [b"\xe9", b"z"],
    ),
    (lambda: adapted(IntegerLookup(mask_token=0), [4, 5]), mk.ragged([[4, 0], [9]])),
    (lambda: adapted(TextVectorization(ngrams=(1, 2)), ["a b"]), ["a b z"]),
    (lambda: Hashing(9, b"\xff", 3, "count"), [[b"\xff", b"a"]]),
    (lambda: HashedCrossing(1000), TREES),
    (lambda: CategoryEncoding(3, "one_hot"), [2, 0]),
]


@pytest.mark.parametrize(("make", "inputs"), LAYERS)
def test_copies_and_files(tmp_path, make, inputs):
    (layer := make()).save(path := tmp_path / "layer.safetensors")
    with pytest.warns(UserWarning, match="private memory"):
        copies = [mk.load(path, mmap=True), mk.load(path), layer.copy()]
    copies += [pickle.loads(pickle.dumps(layer)), type(layer).from_config(layer.get_config())]
    for other in copies:
        assert (type(other), other.get_config()) == (type(layer), layer.get_config())
        assert plain(other(inputs)) == plain(layer(inputs))


def test_a_loaded_layer_can_be_adapted_if_the_saved_one_could(tmp_path):
    TextVectorization(output_mode="tf_idf").save(path := tmp_path / "layer.safetensors")
    assert adapted(mk.load(path), ["a"]).get_vocabulary() == ["[UNK]", "a"]
    text().save(path)
    with pytest.raises(InvalidArgumentError, match="cannot be adapted"):
        mk.load(path).adapt(["a"])


def test_a_function_is_pickled_but_not_saved(tmp_path):
    layer = text(standardize=np.strings.swapcase)
    with pytest.raises(InvalidArgumentError, match=r"standardize is a function.*pickle"):
        layer.save(tmp_path / "layer.safetensors")
    assert pickle.loads(pickle.dumps(layer))(["A"]).tolist() == [[2]]


@pytest.mark.needs("torch")
@pytest.mark.parametrize(("make", "inputs"), LAYERS)
def test_a_layer_in_a_torch_module(make, inputs):
    module = mk.torch.Lookup(layer := make())
    module.load_state_dict(mk.torch.Lookup(make()).state_dict())
    found = module(inputs)
    rows = found.unbind() if found.is_nested else found.to_dense()
    assert [row.tolist() for row in rows] == plain(layer(inputs))


@pytest.mark.needs("torch")
def test_a_state_dict_carries_the_vocabulary():
    def module(**arguments):
        return mk.torch.Lookup(TextVectorization(standardize=np.strings.lower, **arguments))

    saved, fresh = module(vocabulary=["b", "a"]).state_dict(), module()
    fresh.load_state_dict(saved)
    assert fresh(["A b"]).tolist() == [[3, 2]]
    with pytest.raises(RuntimeError, match="checkpoint's ngrams is null, but the module's is 2"):
        module(ngrams=2).load_state_dict(saved)
    with pytest.raises(RuntimeError, match="checkpoint's class is TextVectorization"):
        mk.torch.Lookup(Hashing(2)).load_state_dict(saved)
    with pytest.raises(mk.errors.UnimplementedError, match="holds a TextVectorization"):
        mk.torch.freeze(fresh)
    with pytest.raises(InvalidArgumentError, match="gives strings"):
        mk.torch.Lookup(words("int", invert=True))


@pytest.mark.parametrize(
    ("layer", "given_shape", "shape"),
    [
        (words("one_hot"), [None, 1], (None, 3)),
        (words("tf_idf"), [None, 4], (None, 3)),
        (Hashing(5, output_mode="one_hot"), [None, 2], (None, 2, 5)),
        (text(output_sequence_length=6), [None, 1], (None, 6)),
        (text(output_mode="count"), [None], (None, 4)),
        (lambda x: HashedCrossing(5, "one_hot")((x, x)), [None], (None, 5)),
        (lambda x: CategoryEncoding(5)(Hashing(5)(x)), [None, 2], (None, 5)),
    ],
)
def test_inference(layer, given_shape, shape):
    spec = mk.eval_shape(layer, mk.TensorSpec(given_shape, mk.string))
    real = layer(np.full([n or 7 for n in given_shape], "a"))
    assert (spec.shape, spec.dtype, real.shape) == (shape, real.dtype, (7, *shape[1:]))


def test_configs_of_keras(tmp_path):
    def ids(inputs, **config):
        return StringLookup.from_config(config)(inputs).tolist()

    assert ids(["a"], vocabulary=["a"], batch_input_shape=[None], dtype="string") == [1]
    listed = [b"[UNK]", b"a"]
    assert ids(["a"], vocabulary=listed, vocabulary_size=2) == [1]  # it was a constant
    assert ids(["a"], vocabulary=listed, vocabulary_size=3) == [2]
    (path := tmp_path / "long.txt").write_text("a\nb\nc\n")
    assert ids(["c"], **StringLookup(2, vocabulary=path).get_config()) == [3]
    padded = StringLookup(2, vocabulary=path, output_mode="count", pad_to_max_tokens=True)
    assert ids(["a", "c"], **padded.get_config()) == [0, 1]
    latin = {"encoding": "latin-1", "vocabulary_size": 2}
    decoded = ["[UNK]", np.str_("é")]
    assert ids([b"\xe9", "é".encode()], vocabulary=decoded, **latin) == [1, 0]
    assert ids([b"\xe9", "é".encode()], vocabulary=["é"], **latin) == [0, 1]
    with pytest.raises(InvalidArgumentError, match=r"two meanings.*encode\('latin-1'\)"):
        ids([], vocabulary=json.loads(json.dumps(decoded)), **latin)
    assert ids([b"\xe9"], vocabulary=[b"[UNK]", b"\xe9"], **latin) == [1]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: words("count", invert=True), "invert=True needs"),
        (lambda: StringLookup(vocabulary=["a"], output_mode="tf_idf"), "needs idf_weights"),
        (lambda: words("tf_idf").set_vocabulary(["a"], [1, 2]), "1 tokens, but idf_weights has 2"),
        (lambda: words("tf_idf").set_vocabulary(["a"], ["x"]), "idf_weights"),
        (lambda: words("tf_idf").set_vocabulary("words.txt", [1]), "takes no file"),
        (lambda: words("one_hot", sparse=True)(mk.ragged([["a"]])), "takes no Ragged"),
        (lambda: words("count")(mk.SparseTensor([[0, 0, 0]], ["a"], [1, 1, 1])), "has rank 3"),
        (lambda: words("count", sparse=True).map(["a"]), "call the layer"),
        (lambda: words("int").map("a"), "not a scalar"),
        (lambda: text(standardize="upper"), "standardize must be"),
        (lambda: text(split=["a"]), "split must be"),
        (lambda: text(ngrams=10**9), "1 to 1000 widths"),
        (lambda: text(ngrams=(1, 0)), "ngrams must be at least 1"),
        (lambda: text(ragged=True, output_mode="count"), "ragged=True needs"),
        (lambda: text()([["a", "b"]]), "split=None"),
        (lambda: text()(mk.ragged([["a"]])), "not a Ragged"),
        (lambda: text()([1]), "int64"),
        (lambda: text(standardize=lambda texts: texts[:1])(["a", "b"]), r"shape \(2,\) into"),
        (lambda: text(split=lambda texts: [["a"]])(["a", "b"]), "must give 2 rows"),
        (lambda: CategoryEncoding(), "num_tokens"),
        (lambda: CategoryEncoding(2, dtype=str), "an integer or a float"),
        (lambda: CategoryEncoding(2)([[0, -1]]), r"inputs\[0, 1\] is -1"),
        (lambda: CategoryEncoding(2)([0], [1.0]), "needs output_mode='count'"),
        (lambda: CategoryEncoding(2, "count")([0], [1.0, 2.0]), "the shape and the rows"),
        (lambda: HashedCrossing(5)([["a"]]), "two or more"),
        (lambda: HashedCrossing(5)((["a"], [1.5])), r"inputs\[1\] is float"),
        (lambda: HashedCrossing(5)((["a"], [1, 2])), "one shape"),
        (lambda: HashedCrossing(5)((mk.ragged([["a"]]), [1])), "cross_hashed"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        call()


def test_vectors_need_a_vocabulary_and_room():
    for layer in StringLookup(output_mode="count"), TextVectorization():
        with pytest.raises(FailedPreconditionError, match="call adapt"):
            layer(["a"])
    with pytest.raises(ResourceExhaustedError, match="sparse=True"):
        CategoryEncoding(2**62)([[1]])
    assert CategoryEncoding(2**62, sparse=True)([[1]]).shape == (1, 2**62)


def test_the_state_that_0_2_0_pickled_has_no_modes():
    for layer in words("int"), Hashing(5):
        added = ("sparse", "pad_to_max_tokens", "_weights")
        state = {name: each for name, each in layer.__getstate__().items() if name not in added}
        (old := object.__new__(type(layer))).__setstate__(state)
        assert (old.get_config(), plain(old(ROWS))) == (layer.get_config(), plain(layer(ROWS)))
