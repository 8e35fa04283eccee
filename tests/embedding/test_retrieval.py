"""The table as a whole: `keys`, `sample`, `top_k`, and reads that admit nothing."""

import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from common import whole_state
from numpy.testing import assert_allclose, assert_array_equal

import mapkit as mk
from mapkit.errors import FailedPreconditionError, InvalidArgumentError, ResourceExhaustedError

each = pytest.mark.parametrize


def holding(keys, rows, key_dtype=mk.int64, **settings):
    emb = mk.Embedding(np.shape(rows)[1], key_dtype, **settings)
    emb.assign(keys, rows)
    return emb


def ranked(keys, scores, k):
    order = np.lexsort((np.broadcast_to(keys, scores.shape), -scores))[:, :k]
    return keys[order], np.take_along_axis(scores, order, 1)


@each("threads", [1, 3])
@each(
    ("size", "dim", "count", "k", "dtype"),
    [
        (1, 1, 1, 1, mk.float32),
        (7, 3, 17, 7, mk.float64),
        (5003, 19, 300, 9, mk.float32),
        (3001, 33, 23, 3000, mk.float64),
        (50, 3000, 3, 2, mk.float32),
    ],
)
def test_it_is_exact_and_ties_go_to_the_lesser_key(probe, threads, size, dim, count, k, dtype):
    mk.set_num_threads(threads)
    random = np.random.default_rng(0)
    keys = random.permutation(size) - size // 2
    rows, queries = (random.integers(-2, 3, (n, dim)).astype(dtype) for n in (size, count))
    emb = holding(keys, rows, dtype=dtype, optimizer=mk.optimizers.Adam(), max_size=size)
    scores = queries @ rows.T
    assert_array_equal(emb.top_k(queries, k), ranked(keys, scores, k))
    if k < size:
        best = scores.argmax(1)
        scores[np.arange(count), best] = -np.inf
        assert_array_equal(emb.top_k(queries, k, exclude=keys[best, None]), ranked(keys, scores, k))


@each("metric", ["dot", "cosine"])
@each("stored", [mk.float32, mk.float16, mk.int8])
def test_packed_and_mapped_rows_score_as_lookup_gives_them(metric, stored, tmp_path):
    emb = mk.Embedding(11, str, init_std=1, seed=0)
    queries = emb(np.arange(500).astype(str)).numpy()[:20]
    (served := emb.for_serving(stored)).save(tmp_path / "rows")
    keys, rows = served.export()
    expected = holding(keys[::-1], rows[::-1], str).top_k(queries, 5, metric=metric, exclude=["3"])
    for table in (served, mk.load(tmp_path / "rows", mmap=True)):
        found = table.top_k(queries, 5, metric=metric, exclude=["3"])
        assert all(map(np.array_equal, found, expected))
        assert_array_equal(table.keys(), keys)
        assert_array_equal(table.sample(9, seed=1), emb.sample(9, seed=1))
    if metric == "cosine":
        queries, rows = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (queries, rows))
    scores = np.delete(queries @ rows.T, 3, axis=1)
    assert_allclose(expected[1], -np.sort(-scores)[:, :5], atol=1e-5)


@each(
    ("key_dtype", "keys"),
    [
        (mk.int8, [-128, -1, 0, 127]),
        (mk.uint64, [0, 255, 256, 2**64 - 1]),
        (mk.float16, [-np.inf, -2, -1, 0.5]),
        (str, ["", "a", "ab", "é"]),
        ("datetime64[s]", np.array([-5, 0, 1, 256], "M8[s]")),
        ((str, mk.int64), [("a", 1), ("a", 2), ("a", 3), ("a", 4)]),
    ],
)
def test_every_kind_of_key(key_dtype, keys):
    emb = holding(keys[::-1], np.ones((4, 1)), key_dtype)
    assert_array_equal(ordered := emb.keys(), emb.export()[0], strict=True)
    assert_array_equal(emb.top_k([1], 4)[0], ordered[::-1], strict=True)
    for exclude in (keys[:1], keys[0], [keys[:1]], ordered[None, -1:]):
        assert_array_equal(emb.top_k([[1]], 3, exclude=exclude)[0], [ordered[-2::-1]])
    assert emb.contains(emb.sample(5)).all()


@each("form", [list, mk.ragged, pa.array, pd.Series])
def test_each_query_may_exclude_its_own_keys_and_nulls_are_ignored(form):
    emb = holding([0, 1, 2], [[3], [2], [1]], mk.int8)
    exclude = form([[None, 1, 256], [], [0, None, 1], None])
    assert emb.top_k([[1]] * 4, 1, exclude=exclude)[0].tolist() == [[0], [0], [2], [0]]
    assert emb.top_k([1], 1, exclude=[])[0].tolist() == [0]


@each(
    ("arguments", "message"),
    [
        ({"queries": [1, 2]}, "rows of shape"),
        ({"queries": 1}, "rows of shape"),
        ({"queries": [[[1]]]}, "rows of shape"),
        ({"queries": [["a"]]}, "queries are strings"),
        ({"k": -1}, "at least 0"),
        ({"k": 1.5}, "k"),
        ({"k": 2**62}, "only 2 keys"),
        ({"k": 2, "exclude": [7]}, "only 1 keys"),
        ({"metric": "l2"}, "metric must be"),
        ({"exclude": ["a"]}, "strings"),
        ({"exclude": [[7], [8]]}, "one for each of 3 queries"),
        ({"exclude": np.zeros((3, 1, 1), int)}, "must be a vector"),
    ],
)
def test_a_bad_search_is_refused(arguments, message):
    with pytest.raises(InvalidArgumentError, match=message):
        holding([7, 8], [[1], [2]]).top_k(**{"queries": [[1]] * 3, "k": 1} | arguments)


def test_samples_are_uniform_and_follow_the_seed():
    emb = holding(range(11), np.zeros((11, 1)))
    emb.remove([0])
    assert_allclose(np.bincount(emb.sample(10_000, seed=0)), [0] + [1000] * 10, rtol=0.12)
    draws = [emb.sample(40, seed=seed).tobytes() for seed in (1, 1, 2, None, None)]
    assert draws[0] == draws[1] and len(set(draws)) == 4
    for error, call in [
        (FailedPreconditionError, lambda: mk.Embedding(1).sample(1)),
        (InvalidArgumentError, lambda: emb.sample(-1)),
        (ResourceExhaustedError, lambda: emb.sample(2**62)),
    ]:
        with pytest.raises(error):
            call()


def test_they_change_nothing_and_copy_no_rows():
    emb = mk.Embedding(256, max_size=9999, track_changes=True)
    query = emb(range(4000)).numpy()[0]
    before = whole_state(emb), emb.stats()
    tracemalloc.start()
    emb.keys(), emb.sample(9), emb.top_k(query, 9, metric="cosine")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < emb.nbytes / 10 and (whole_state(emb), emb.stats()) == before


def test_their_shapes_are_inferred():
    emb, queries = mk.Embedding(2, str), mk.TensorSpec([None, 2], mk.float32)

    def read(queries, one, keys):
        searches = *emb.top_k(queries, 3, exclude=keys), emb.top_k(one, 4)[0]
        return emb.keys(), emb.sample(5), *searches, emb(keys, admit=False)

    specs = mk.TensorSpec([2], mk.float32), mk.TensorSpec([9], mk.string)
    shapes = [spec.shape for spec in mk.eval_shape(read, queries, *specs)]
    assert shapes == [(None,), (5,), (None, 3), (None, 3), (4,), (9, 2)]


def test_without_admitting_rows_learn_but_no_key_is_added_counted_or_used():
    settings = {"optimizer": mk.optimizers.SGD(1), "min_count": 2, "max_size": 2}
    emb = holding([1, 2], [[4], [8]], mk.int8, **settings)
    with mk.GradientTape() as tape:
        rows = emb([1, 3, 3, 257, None], admit=False)
        loss = np.sum(rows) + np.sum(emb([[1, 257, None]], mode="mean", admit=False))
    emb.apply_gradients(tape.gradient(loss, emb))
    assert rows.numpy().ravel().tolist() == [4, 0, 0, 0, 0] and emb[1] == 2.5
    emb([3, 4, 4])
    assert sorted(emb.keys()) == [2, 4]


def test_without_admitting_rows_stay_until_their_step_but_not_for_a_lookup():
    emb = holding([1, 2, 3], [[4]] * 3, optimizer=mk.optimizers.SGD(1), max_size=3)
    with mk.GradientTape() as tape:
        loss = np.sum(emb([1], admit=False))
        emb.lookup([2])
    emb([4])
    emb.apply_gradients(tape.gradient(loss, emb))
    assert sorted(emb.keys()) == [1, 3, 4] and emb[1] == 3
