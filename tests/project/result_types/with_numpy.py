from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, assert_type

import numpy as np
from numpy.typing import ArrayLike, NDArray

import mapkit as mk
from mapkit import list_ops, map_ops

Array = NDArray[Any]


def tables() -> None:
    ids, rows = np.array([1, 2]), mk.ragged([[1], []])
    sparse = mk.SparseTensor([[0]], ids[:1], [1])
    table = mk.lookup.MutableHashTable(int, int, 0)
    assert_type(table[1], Array)
    assert_type(table[[1, 2]], Array)
    assert_type(table[ids], Array)
    assert_type(table[np.int64(1)], Array)
    assert_type(table[{1, 2}], Array)
    assert_type(table[(key for key in range(2))], Array)
    assert_type(table.lookup([], missing="error"), Array)
    assert_type(table[rows], mk.Ragged)
    assert_type(table[sparse], mk.SparseTensor)
    assert_type(table.lookup(ids, default=ids), Array)
    assert_type(table.lookup(mk.constant(ids)), Array)
    assert_type(table.lookup(keys=rows), mk.Ragged)
    assert_type(table.lookup(sparse), mk.SparseTensor)
    assert_type(table.contains(ids), Array)
    assert_type(table.contains(rows), mk.Ragged)
    assert_type(table.contains(sparse), mk.SparseTensor)
    assert_type(table.map(ids), Array)
    assert_type(table.map((1, 2)), Array)
    assert_type(table.map(range(2)), Array)
    assert_type(table.map([1, None]), list[Any])
    assert_type(table.map(rows), mk.Ragged)
    assert_type(table.map(sparse), mk.SparseTensor)
    buckets = mk.lookup.StaticVocabularyTable({1: 0}, 2)
    assert_type(buckets.lookup(ids), Array)
    assert_type(buckets.lookup(rows), mk.Ragged)
    assert_type(buckets[sparse], mk.SparseTensor)


def vocabularies() -> None:
    words = mk.lookup.Vocabulary(str)
    ids = assert_type(words.add(["to", "be"]), Array)
    rows = assert_type(words.add(mk.ragged([["or"], []])), mk.Ragged)
    sparse = assert_type(words.add(mk.SparseTensor([[0]], ["not"], [1])), mk.SparseTensor)
    assert_type(words.keys(), Array)
    assert_type(words.keys(default=""), Array)
    assert_type(words.keys(ids), Array)
    assert_type(words.keys(rows), mk.Ragged)
    assert_type(words.keys(sparse), mk.SparseTensor)
    words.save("words.safetensors")
    assert_type(mk.load("words.safetensors", cls=mk.lookup.Vocabulary), mk.lookup.Vocabulary)
    assert_type(mk.load("words.safetensors", mmap=True, cls=mk.lookup.Table), mk.lookup.Table)
    mk.load("words.safetensors").keys()


def embeddings() -> None:
    emb, bags = mk.Embedding(2, optimizer=mk.optimizers.SGD()), mk.ragged([[1], []])
    with mk.GradientTape(persistent=True) as tape:
        loss = assert_type(emb(bags), mk.Tensor).sum()
    gradient = assert_type(tape.gradient(loss, emb), mk.SparseGradient | Any)
    assert_type(tape.gradient(loss, [emb]), list[mk.SparseGradient | Any])
    assert_type(tape.gradient(loss, [emb, loss]), list[Any])
    assert_type(tape.gradient(loss, {"a": emb}), dict[str, mk.SparseGradient | Any])
    assert_type(gradient.keys, Array | Any)
    assert_type(gradient.values, Array | Any)
    emb.apply_gradients(gradient)
    emb.optimizer.lr /= 2
    assert_type(emb.lookup(bags), Array)
    assert_type(emb[bags], Array)
    assert_type(emb.map(bags), mk.Ragged)
    assert_type(emb.contains(bags), mk.Ragged)
    assert_type(emb.stats().misses, int)


def maps() -> None:
    m = assert_type(map_ops.empty_tensor_map(), mk.TensorMap)
    m = assert_type(map_ops.tensor_map_insert(m, "a", 1.0), mk.TensorMap)
    assert_type(map_ops.tensor_map_lookup(m, "a", mk.float32), mk.Tensor)
    assert_type(map_ops.tensor_map_erase(m, "a", mk.float32), mk.TensorMap)
    m, value = map_ops.tensor_map_pop(m, "a", mk.float32)
    assert_type(value, mk.Tensor)
    assert_type(mk.stop_gradient(m), mk.TensorMap)
    assert m.keys() == []


def lists() -> None:
    items = assert_type(list_ops.empty_tensor_list([], mk.int32), mk.TensorList)
    items = list_ops.tensor_list_push_back(items, 1)
    items = list_ops.tensor_list_set_item(items, 0, 2)
    items = list_ops.tensor_list_resize(items, 2)
    items = list_ops.tensor_list_scatter([3], [0], input_handle=items)
    items, _ = list_ops.tensor_list_pop_back(items, mk.int32)
    assert_type(list_ops.tensor_list_concat_lists(items, items, mk.int32), mk.TensorList)
    assert_type(list_ops.tensor_list_reserve([], 1, mk.int32), mk.TensorList)
    assert_type(list_ops.tensor_list_from_tensor([1], []), mk.TensorList)
    assert_type(list_ops.tensor_list_scatter_v2([1], [0], [], 1), mk.TensorList)
    assert_type(list_ops.tensor_list_split([1], [1], [1]), mk.TensorList)
    assert_type(list_ops.tensor_list_stack(items, mk.int32), mk.Tensor)
    assert_type(mk.raw_ops.TensorListPopBack(items, -1, mk.int32).output_handle, mk.TensorList)
    batch = mk.constant([items, items])
    assert_type(list_ops.tensor_list_push_back_batch(batch, [1, 2]), mk.Tensor)
    assert_type(list_ops.tensor_list_concat_lists(batch, batch, mk.int32), mk.Tensor)
    assert_type(mk.TensorArray(mk.int32, 1).flow, mk.TensorList)


class Weights(NamedTuple):
    scale: mk.Tensor


@mk.custom_gradient
def doubled(x: mk.Tensor) -> tuple[mk.Tensor, object]:
    return 2 * x, lambda gradient: 2 * gradient


def gradients() -> None:
    x = mk.constant(1.0)
    named: Mapping[str, mk.Tensor] = {"x": x}
    with mk.GradientTape(persistent=True) as tape:
        tape.watch(x)
        m = map_ops.tensor_map_insert(map_ops.empty_tensor_map(), "x", x)
        y = assert_type(doubled(m["x"]), mk.Tensor)
    x = x - 0.1 * assert_type(tape.gradient(y, x), mk.Tensor | Any)
    assert_type(tape.gradient(y, m), mk.TensorMap | Any)
    assert_type(tape.gradient(y, [y, y]), list[mk.Tensor | Any])
    assert_type(tape.gradient(y, named), dict[str, mk.Tensor | Any])
    assert_type(tape.gradient(y, (y, y)), tuple[mk.Tensor, mk.Tensor] | Any)
    assert_type(tape.gradient(y, Weights(y)), Weights | Any)
    assert_type(mk.eval_shape(map_ops.tensor_map_size, m), mk.TensorSpec)


def _loosely_typed(table: mk.lookup.Table, a: Iterable[str], b: ArrayLike, c: object) -> None:
    """Never run. mypy must accept these keys."""
    print(table[a], table[b], table[c])


def _mistakes(table: mk.lookup.Table, emb: mk.Embedding, tape: mk.GradientTape) -> None:
    """Never run. mypy reports an `ignore` comment that it does not need."""
    table[mk.ragged([[1]])].tolist()  # type: ignore[attr-defined]
    emb.apply_gradients(tape.gradient(0, mk.constant(0.0)))  # type: ignore[arg-type]
    print(emb.stats().mises)  # type: ignore[attr-defined]
    doubled()  # type: ignore[call-arg]
    table.lookup([1], missing="eror")  # type: ignore[call-overload]
    emb([1], mode="avg")  # type: ignore[arg-type]
