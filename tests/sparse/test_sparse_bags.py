"""A sparse tensor of keys as bags: for mk.ragged, the embeddings and a dense table of rows."""

import numpy as np
import pandas as pd
import pytest
from common import finite_differences
from numpy.testing import assert_allclose

import mapkit as mk
from mapkit import sparse
from mapkit.errors import InvalidArgumentError, ResourceExhaustedError

each = pytest.mark.parametrize
PLACES = [[2, 1], [0, 3], [2, 0], [0, 1], [2, 1]]  # unsorted, with a repeat and empty rows
IDS = mk.SparseTensor(PLACES, [3, 1, 0, 2, 1], [4, 5])
WEIGHTS = np.array([1.0, 2, 4, 8, 16])
BAGS, BAG_WEIGHTS = [[2, 1], [], [0, 3, 1], []], [[8.0, 2], [], [4, 1, 16], []]
TABLE = np.array([[3.0, 4], [1, 0], [0, 2], [0, 0]])
LOOKUPS = [sparse.embedding_lookup_sparse, sparse.safe_embedding_lookup_sparse]
COMBINERS = ["sum", "mean", "sqrtn"]


def pooled(combiner, weights=BAG_WEIGHTS, table=TABLE):
    rows = np.zeros((len(BAGS), 2))
    for row, bag, factors in zip(rows, BAGS, weights, strict=True):
        divisor = {"sum": 1, "mean": sum(factors), "sqrtn": np.linalg.norm(factors)}[combiner]
        row += sum(table[key] * factor / divisor for key, factor in zip(bag, factors, strict=True))
    return rows


def embedding():
    emb = mk.Embedding(2, optimizer=mk.optimizers.SGD(1.0))
    emb.assign(np.arange(4), TABLE)
    return emb


def test_ragged_rows():
    assert mk.ragged(IDS).to_list() == BAGS
    assert mk.ragged(IDS.with_values(list("abcde"))).to_list()[0] == [b"d", b"b"]
    assert mk.ragged(IDS[:0]).to_list() == []
    ordered = sparse.from_dense([[5, 6]])
    mk.ragged(ordered).values[0] = 9
    assert ordered.values.numpy().tolist() == [5, 6]


def test_ragged_rows_refuse_to_lose_a_gradient():
    sp = IDS.with_values(WEIGHTS)
    with mk.GradientTape() as tape:
        tape.watch(sp.values)
        with pytest.raises((TypeError, InvalidArgumentError), match="put in a Ragged"):
            mk.ragged(sp)


@each("mode", COMBINERS)
@each(
    "weights",
    [
        IDS.with_values(WEIGHTS),
        sparse.reorder(IDS.with_values(WEIGHTS)),
        WEIGHTS,
        WEIGHTS.tolist(),
        pd.Series(WEIGHTS),
        BAG_WEIGHTS,
        mk.ragged(BAG_WEIGHTS),
    ],
)
def test_an_embedding_pools_each_row(mode, weights):
    emb = embedding()
    assert_allclose(emb(IDS, mode=mode, weights=weights), pooled(mode), rtol=1e-6)
    assert_allclose(emb.lookup(IDS, mode=mode, weights=weights), pooled(mode), rtol=1e-6)


def test_sparse_keys_act_as_ragged_ones():
    emb, words = embedding(), mk.Embedding(2)
    assert_allclose(emb.lookup(IDS), emb.lookup(mk.ragged(BAGS)))
    assert words(IDS.with_values(np.arange(5, dtype=np.int32))).shape == (4, 2)
    assert len(words) == 5
    assert emb.top_k(np.ones((4, 2)), 1, exclude=IDS)[0].tolist() == [[0], [0], [2], [0]]
    for ids in (
        lambda: IDS,
        lambda: mk.SparseTensor(*[mk.TensorSpec(x, int) for x in ([9, 2], [9])], [4, 5]),
    ):
        assert mk.eval_shape(lambda ids=ids: emb(ids())) == mk.TensorSpec([4, 2], mk.float32)


@each("as_weights", [IDS.with_values, lambda values: values])
def test_weights_get_their_gradient_in_their_own_order(as_weights):
    emb, weights = embedding(), mk.constant(WEIGHTS, mk.float32)
    with mk.GradientTape() as tape:
        tape.watch(weights)
        loss = np.sum(emb(IDS, mode="sum", weights=as_weights(weights)))
    rows, slopes = tape.gradient(loss, [emb, weights])
    assert slopes.numpy().tolist() == [0, 1, 7, 2, 1]
    assert dict(zip(rows.keys, rows.values[:, 0], strict=True)) == {0: 4, 1: 18, 2: 8, 3: 1}


@pytest.mark.needs("torch")
def test_torch_modules():
    torch, mt = pytest.importorskip("torch"), pytest.importorskip("mapkit.torch")
    bag = mt.EmbeddingBag.from_table(embedding(), mode="sum")
    assert_allclose(bag(IDS, None, IDS.with_values(WEIGHTS)).detach(), pooled("sum"))
    weights = torch.tensor(WEIGHTS, dtype=torch.float32, requires_grad=True)
    bag(IDS, per_sample_weights=weights).sum().backward()
    assert weights.grad.tolist() == [0, 1, 7, 2, 1]
    features = mt.EmbeddingCollection({"ids": 2})
    assert torch.equal(features({"ids": IDS}), features({"ids": BAGS}))
    with pytest.raises(InvalidArgumentError, match="bags already"):
        bag(IDS, [0])
    with pytest.raises(InvalidArgumentError, match=r"mk\.ragged"):
        mt.Embedding(2)(IDS)


@each("lookup", LOOKUPS)
@each("combiner", COMBINERS)
def test_rows_of_a_dense_table(lookup, combiner):
    weights, ones = IDS.with_values(WEIGHTS), [[1] * len(bag) for bag in BAGS]
    assert_allclose(lookup(TABLE, IDS, None, combiner), pooled(combiner, ones))
    for table in (TABLE, [TABLE[:1], TABLE[:0], TABLE[1:]]):
        assert_allclose(lookup(table, IDS, weights, combiner), pooled(combiner))
    rows = mk.ragged(BAGS), mk.ragged(BAG_WEIGHTS)
    assert_allclose(lookup(TABLE, *rows, combiner), pooled(combiner))
    clipped = np.array([[0.9, 1.2], [1, 0], [0, 1.5], [0, 0]])
    found = lookup(TABLE, IDS, weights, combiner, max_norm=1.5)
    assert_allclose(found, pooled(combiner, table=clipped))
    halves = lookup(TABLE.astype(np.float16)[:, None], IDS, weights, combiner)
    assert (halves.dtype, halves.shape) == (mk.float16, (4, 1, 2))
    assert_allclose(halves[:, 0], pooled(combiner), rtol=1e-3)
    assert lookup(TABLE, mk.ragged([[], []]), None, combiner).numpy().tolist() == [[0, 0]] * 2
    table = mk.TensorSpec([None, 7], mk.float32)
    for given in ((IDS, weights), rows):
        assert mk.eval_shape(lookup, table, *given) == mk.TensorSpec([4, 7], mk.float32)


def test_invalid_entries_and_higher_ranks_as_in_tensorflow():
    safe, ids = LOOKUPS[1], mk.SparseTensor([[0, 0], [0, 1], [2, 0], [3, 0]], [1, 2, 2, -1], [4, 2])
    weights = ids.with_values([1.0, -1, 0, 1])
    assert safe(TABLE, ids, weights, "sum", 0).numpy().tolist() == [[1, -2], [3, 4], [0, 0], [3, 4]]
    assert safe(TABLE, ids, weights).numpy().tolist() == [[1, 0], [0, 0], [0, 0], [0, 0]]
    assert_allclose(safe(TABLE, ids, default_id=0, max_norm=1)[1], [0.6, 0.8])
    assert not LOOKUPS[0](TABLE, ids[:3], weights[:3]).numpy().any()  # each divisor is zero
    cube = mk.SparseTensor([[0, 0, 0], [1, 1, 0]], [1, 2], [2, 2, 1])
    assert LOOKUPS[0](TABLE, cube, None).numpy().tolist() == [[1, 0], [0, 2]]
    assert safe(TABLE, cube).numpy().tolist() == [[[1, 0], [0, 0]], [[0, 0], [0, 2]]]
    assert safe(TABLE, mk.SparseTensor([[0], [2]], [1, 2], [4])).numpy().tolist() == [0.5, 1]


@each("combiner", COMBINERS)
@each("max_norm", [None, 1.5])
def test_gradients_of_a_dense_table_to_second_order(combiner, max_norm):
    point, direction = np.append(TABLE, WEIGHTS / 8), np.cos(np.arange(13))

    def loss(x):
        shards, weights = [x[:2].reshape(1, 2), x[2:8].reshape(3, 2)], IDS.with_values(x[8:])
        return np.sum(np.sin(LOOKUPS[1](shards, IDS, weights, combiner, 2, max_norm)))

    def gradient(x, of=loss):
        with mk.GradientTape() as tape:
            tape.watch(x := x if isinstance(x, mk.Tensor) else mk.constant(x))
            result = of(x)
        return tape.gradient(result, x)

    assert_allclose(gradient(point), finite_differences(lambda x: float(loss(x)), point), atol=1e-6)
    expected = finite_differences(lambda x: float(gradient(x) @ direction), point)
    assert_allclose(gradient(point, lambda x: gradient(x) @ direction), expected, atol=1e-5)


TALL = mk.SparseTensor([[0, 0]], [1], [2**62, 1])
MOVED = mk.SparseTensor([[3, 0], *PLACES[1:]], WEIGHTS, [4, 5])


@each(
    "call, error, cause",
    [
        (lambda: mk.ragged(sparse.reshape(IDS, [-1])), InvalidArgumentError, "must be a matrix"),
        (lambda: mk.ragged(TALL), ResourceExhaustedError, "ragged"),
        (lambda: embedding()(IDS, row_splits=[0, 5]), InvalidArgumentError, "bags already"),
        (lambda: embedding()(IDS, weights=MOVED), InvalidArgumentError, "with_values"),
        (lambda: embedding()(IDS, weights=[1, 2]), InvalidArgumentError, "weight"),
        (lambda: embedding()(BAGS, weights=MOVED), InvalidArgumentError, "must be one too"),
        (lambda: LOOKUPS[0](TABLE, IDS, MOVED), InvalidArgumentError, "with_values"),
        (lambda: LOOKUPS[0](TABLE, IDS, WEIGHTS), TypeError, "Expected a SparseTensor"),
        (lambda: LOOKUPS[0](TABLE, IDS, IDS * 1j), InvalidArgumentError, "real numbers"),
        (lambda: LOOKUPS[0](TABLE, -IDS, None), InvalidArgumentError, r"id -2, not in \[0, 4\)"),
        (lambda: LOOKUPS[0](TABLE, TALL, None), ResourceExhaustedError, "memory"),
        (lambda: LOOKUPS[1](TABLE[:3], IDS), InvalidArgumentError, r"id 3, not in \[0, 3\)"),
        (lambda: LOOKUPS[1](TABLE, IDS, default_id=-1), InvalidArgumentError, "default_id"),
        (lambda: LOOKUPS[1](TABLE, IDS, combiner="max"), InvalidArgumentError, "one of 'mean'"),
        (lambda: LOOKUPS[1](TABLE, IDS, max_norm=-1), InvalidArgumentError, "at least 0"),
        (lambda: LOOKUPS[1](TABLE, MOVED), InvalidArgumentError, "integer ids"),
        (lambda: LOOKUPS[1]([1, 2, 3, 4], IDS), InvalidArgumentError, "rows of floats"),
        (lambda: LOOKUPS[1]([TABLE, TABLE.T], IDS), InvalidArgumentError, "one shape and dtype"),
        (lambda: LOOKUPS[1](embedding(), IDS), TypeError, "pools bags itself"),
    ],
)
def test_wrong_calls(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


def test_the_gaps_of_scipys_matrix_never_become_keys():
    scipy = pytest.importorskip("scipy.sparse")
    embedding = mk.Embedding(2)
    for keys in (scipy.csr_array([[0, 5], [7, 0]]), scipy.csr_matrix([[0, 5], [7, 0]])):
        for read in (mk.ragged, mk.lookup.Vocabulary(mk.int64).add, embedding):
            with pytest.raises(mk.errors.InvalidArgumentError, match="from_scipy"):
                read(keys)
    assert len(embedding) == 0


@pytest.mark.needs("torch")
def test_the_advice_for_a_sparse_torch_tensor():
    torch = pytest.importorskip("torch")
    t = torch.tensor([[6, 0], [7, 5]]).to_sparse()
    with pytest.raises(mk.errors.InvalidArgumentError, match=r"SparseTensor\(t.indices"):
        mk.ragged(t)
    assert mk.ragged(mk.SparseTensor(t.indices().T, t.values(), t.shape)).to_list() == [[6], [7, 5]]


@pytest.mark.parametrize("weight", [1e-30, 1e20])
def test_sqrtn_with_extreme_weights(weight):
    ids, weights = (mk.SparseTensor([[0, 0]], [value], [1, 1]) for value in (0, weight))
    found = mk.sparse.embedding_lookup_sparse(np.ones((1, 1), np.float32), ids, weights, "sqrtn")
    assert found.dtype == np.float32 and found.numpy().tolist() == [[1]]


def test_a_dense_term_is_never_rounded():
    with pytest.raises(mk.errors.InvalidArgumentError, match="one dtype"):
        mk.sparse.add(mk.sparse.from_dense([[1.0, 0]]), np.array([[0, 16777217.0]]))


def test_scipys_matrices_are_refused_inside_a_list_too():
    scipy = pytest.importorskip("scipy.sparse")
    matrix = scipy.csr_array([[0, 5], [7, 0]])
    with pytest.raises(InvalidArgumentError, match="from_scipy"):
        mk.ragged([matrix[0], matrix[1]])
    words = mk.lookup.Vocabulary(mk.int64)
    with pytest.raises(InvalidArgumentError, match="from_scipy"):
        words.add([matrix, matrix])
    assert len(words) == 0


@pytest.mark.parametrize(
    "nest",
    [
        lambda m: [np.array([[0, 1]]), m],
        lambda m: [[[0, 1]], m],
        lambda m: [[m]],
        lambda m: [[[[0, 1]]], [m]],
    ],
)
def test_scipys_matrices_are_refused_anywhere_in_a_list(nest):
    matrix = pytest.importorskip("scipy.sparse").csr_array([[0, 1]])
    table = mk.lookup.StaticHashTable({0: 5, 1: 6}, -1)
    pairs = mk.lookup.Vocabulary((int, int))
    for read in (table.lookup, mk.ragged, pairs.add):
        with pytest.raises(InvalidArgumentError, match="from_scipy"):
            read(nest(matrix))
    assert len(pairs) == 0
    assert table[mk.SparseTensor.from_scipy(matrix)].values.numpy().tolist() == [6]
    dense = np.array(nest(matrix.toarray()))
    assert mk.constant(nest(matrix)).numpy().tolist() == dense.tolist()  # to an op, a gap is zero
