"""An embedding's rows, bags, gradients and optimizers."""

import itertools
import statistics
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from common import both_key_dtypes, column, finite_differences, whole_state
from numpy.testing import assert_allclose, assert_array_equal

import mapkit as mk
from mapkit._native.table.index import use_vector_probe
from mapkit._native.table.keyset import keep_hash_bits
from mapkit.errors import InvalidArgumentError
from mapkit.optimizers import SGD, Adagrad, Adam

every_mode = pytest.mark.parametrize("mode", ["sum", "mean", "sqrtn"])
both_dtypes = pytest.mark.parametrize("dtype", [mk.float32, mk.float64], ids=str)

KEYS, SPLITS = np.array([3, 0, 3, 1, 4, 4, 2, 3]), np.array([0, 0, 3, 4, 4, 8, 8])


def make(dim=2, key_dtype=mk.int64, optimizer=None, **settings):
    return mk.Embedding(dim, key_dtype, optimizer=optimizer or SGD(1.0), **{"seed": 0} | settings)


def holding(rows, **settings):
    """Key i has row i."""
    emb = make(len(rows[0]), **settings)
    emb.assign(np.arange(len(rows)), rows)
    return emb


def by_key(gradient):
    assert len(set(gradient.keys.tolist())) == len(gradient.keys)
    return dict(zip(gradient.keys.tolist(), gradient.values.tolist(), strict=True))


def plain_bags(rows, splits, weights, mode):
    bags = np.zeros((len(splits) - 1, rows.shape[1]))
    for bag, (start, stop) in zip(bags, itertools.pairwise(splits), strict=True):
        own = weights[start:stop]
        divisor = {"sum": 1, "mean": own.sum(), "sqrtn": np.sqrt(own @ own)}[mode]
        bag[:] = own @ rows[start:stop] / divisor if divisor else 0
    return bags


def test_a_repeated_key_gets_the_sum_of_its_gradients():
    emb = make(1, str, SGD(0.5), init_std=0)
    with mk.GradientTape() as tape:
        loss = np.sum(emb(["u1", "u2", "u1"]))
    emb.apply_gradients(tape.gradient(loss, emb))
    assert emb.lookup(["u1", "u2", "u3"]).tolist() == [[-1], [-0.5], [0]]
    assert len(emb) == 2


@both_key_dtypes
@pytest.mark.parametrize(
    "settings",
    [{}, {"optimizer": Adam()}, {"max_size": 20}, {"min_count": 2, "counters": 512}],
    ids=["plain", "adam", "evicting", "counting"],
)
def test_a_new_row_depends_on_the_seed_and_the_key_alone(key_dtype, settings):
    numbers = np.arange(-50, 50)
    expected = make(5, key_dtype, seed=9)(column(key_dtype, numbers)).numpy()
    keep_hash_bits(3)
    emb = make(5, key_dtype, seed=9, **settings)
    for batch in np.random.default_rng(0).permutation(100).reshape(10, 10).repeat(2, axis=1):
        assert_array_equal(emb(column(key_dtype, numbers[batch])).numpy(), expected[batch])
    assert (make(5, key_dtype, seed=10)(column(key_dtype, numbers)).numpy() != expected).all()


@both_dtypes
@pytest.mark.parametrize(
    ("key_dtype", "keys"),
    [
        (mk.int64, np.arange(20_000)),
        (mk.int64, np.arange(20_000) << 44),
        (str, np.arange(20_000).astype(str)),
    ],
    ids=["consecutive", "high bits", "strings"],
)
def test_new_rows_are_normal_and_independent(key_dtype, keys, dtype):
    rows, others = (
        make(5, key_dtype, dtype=dtype, init_std=3, seed=seed)(keys).numpy() / 3 for seed in (0, 1)
    )
    assert rows.dtype == dtype and 3.5 < np.abs(rows).max() < 3.7
    assert abs(rows.mean()) < 0.015 and abs(rows.std() - 1) < 0.01
    for point in np.linspace(-3, 3, 13):
        assert abs((rows < point).mean() - statistics.NormalDist().cdf(point)) < 0.007
    neighbours = np.hstack([rows[1:], rows[:-1], others[1:]])
    assert_allclose(np.corrcoef(neighbours.T), np.eye(15), atol=0.035)


@pytest.mark.parametrize(
    ("key_dtype", "keys"),
    [
        (mk.int8, [-128, 127, -128]),
        (mk.uint64, [2**64 - 1, 0, 2**64 - 1]),
        (mk.bool, [True, False, True]),
        (mk.float32, [0.0, np.nan, -0.0]),
        (mk.float16, [np.nan, 1.0, -np.nan]),
        (mk.string, [b"\xff", b"", b"\xff"]),
        (str, ["a\0", "a", b"a\0"]),
    ],
    ids=str,
)
def test_every_kind_of_key_trains(key_dtype, keys):
    emb = make(1, key_dtype, init_std=0)
    with mk.GradientTape() as tape:
        loss = np.sum(emb(keys[:2])) + np.sum(emb(keys[2:]))
    gradient = tape.gradient(loss, emb)
    assert len(gradient.keys) == len(emb) == 2
    emb.apply_gradients(gradient)
    assert emb[keys].tolist() == [[-2], [-1], [-2]]


@both_key_dtypes
@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (3, 1, 2)], ids=str)
def test_keys_keep_their_shape(key_dtype, shape):
    emb, keys = make(3, key_dtype), np.full(shape, 7, key_dtype)
    with mk.GradientTape() as tape:
        rows = emb(keys)
    assert rows.shape == emb.lookup(keys).shape == (*shape, 3)
    gradient = tape.gradient(rows, emb)
    assert gradient.values.tolist() == [[keys.size] * 3] * len(emb)
    emb.apply_gradients(gradient)


@every_mode
@both_dtypes
@pytest.mark.parametrize("dim", [1, 7, 33])
@pytest.mark.parametrize("weights", [None, 2.5, np.linspace(-1, 3, 8)], ids=["none", "one", "each"])
def test_bags(probe, mode, dtype, dim, weights):
    emb = make(dim, dtype=dtype, init_std=1, optimizer=Adam(), max_size=5)
    bags = emb(KEYS, row_splits=SPLITS, mode=mode, weights=weights).numpy()
    each = np.broadcast_to(1.0 if weights is None else weights, 8)
    assert bags.dtype == dtype
    assert_allclose(bags, plain_bags(emb[KEYS], SPLITS, each, mode), atol=1e-5)
    assert_array_equal(emb.lookup(KEYS, row_splits=SPLITS, mode=mode, weights=weights), bags)


@every_mode
@pytest.mark.parametrize("shape", [(), (8,)], ids=["one weight", "a weight each"])
def test_the_gradients_of_bags_by_finite_differences(mode, shape):
    random = np.random.default_rng(0)
    rows, weights = random.normal(size=(5, 3)), np.asarray(random.uniform(0.5, 2, shape))

    def loss_of(emb, weights):
        return np.sum((emb(KEYS, row_splits=SPLITS, mode=mode, weights=weights) - 0.3) ** 3)

    def value(rows, weights):
        return float(loss_of(holding(rows, dtype=mk.float64), weights))

    emb, watched = holding(rows, dtype=mk.float64), mk.constant(weights)
    with mk.GradientTape() as tape:
        tape.watch(watched)
        loss = loss_of(emb, watched)
    emb.assign(KEYS, np.zeros((8, 3)))  # the gradient is of the rows that were read
    sparse, slopes = tape.gradient(loss, [emb, watched])
    close = {"rtol": 1e-5, "atol": 1e-5, "strict": True}
    expected = finite_differences(lambda x: value(x, weights), rows)
    assert_allclose(sparse.values, expected[sparse.keys], **close)
    assert_allclose(slopes.numpy(), finite_differences(lambda x: value(rows, x), weights), **close)


@pytest.mark.parametrize(
    ("mode", "keys", "weights"),
    [("mean", [0, 1], [2, -2]), ("sqrtn", [0, 1], [0, 0]), ("sum", [], []), ("mean", [], [])],
)
def test_a_bag_without_a_divisor_has_zero_gradients(mode, keys, weights):
    emb, weights = holding([[1, 2], [3, 4]]), mk.constant(np.float32(weights))
    with mk.GradientTape() as tape:
        tape.watch(weights)
        bags = emb(keys, row_splits=[0, len(keys)], mode=mode, weights=weights)
    sparse, slopes = tape.gradient(bags, [emb, weights])
    assert bags.numpy().tolist() == [[0, 0]]
    assert by_key(sparse) == {key: [0, 0] for key in keys}
    assert slopes.numpy().tolist() == [0] * len(keys)


def test_no_bags_at_all():
    emb = make()
    with mk.GradientTape() as tape:
        bags = emb([], row_splits=[0])
    assert bags.shape == tape.gradient(bags, emb).values.shape == (0, 2)


@every_mode
def test_a_weight_of_zero_leaves_padding_out(mode):
    emb = holding([[100, 100], [1, 2], [3, 4]])
    padded = emb.lookup([1, 0, 2, 0], row_splits=[0, 4], mode=mode, weights=[1, 0, 1, 0])
    assert_array_equal(padded, emb.lookup([1, 2], row_splits=[0, 2], mode=mode))


@both_key_dtypes
@pytest.mark.parametrize("optimizer", [Adagrad(0.1), Adam(0.1)], ids=["adagrad", "adam"])
def test_several_lookups_give_one_update(key_dtype, optimizer):
    emb, twin, other = (make(1, key_dtype, optimizer) for _ in range(3))
    a, b, c, unused = column(key_dtype, range(4))
    for _ in range(2):
        with mk.GradientTape() as tape:
            emb([unused])
            shared = emb([a, b])
            loss = np.sum(shared) + np.sum(shared * 2) + np.sum(emb([[b], [c]])) + np.sum(other(a))
            loss = loss + np.sum(emb([a, c], row_splits=[0, 2])) + np.sum(emb.lookup(unused))
        gradients = tape.gradient(loss, {"emb": emb, "other": other, "twin": twin})
        assert by_key(gradients["emb"]) == {a: [3.5], b: [4], c: [1.5]}
        assert by_key(gradients["other"]) == {a: [1]} and gradients["twin"] is None
        emb.apply_gradients(gradients["emb"])
        twin([a, b, c, unused])
        twin.apply_gradients(mk.SparseGradient([c, b, a, b], [[1.5], [1], [3.5], [3]]))
        assert_array_equal(emb[[a, b, c, unused]], twin[[a, b, c, unused]])


def test_a_persistent_tape_gives_independent_gradients():
    emb = holding([[1], [2]])
    with mk.GradientTape(persistent=True) as tape:
        first, second = np.sum(emb([0, 1]) ** 2), np.sum(emb([1]))
    for _ in range(2):
        assert by_key(tape.gradient([first, second], emb)) == {0: [2], 1: [5]}
        assert by_key(tape.gradient(second, emb, 3.0)) == {1: [3]}
        tape.gradient(first, emb).values[:] = 99
        emb.apply_gradients(tape.gradient(first, emb))


def test_nested_tapes():
    emb, x = holding([[2], [3]]), mk.constant(np.float32(5))
    with mk.GradientTape() as outer:
        before = np.sum(emb(0))
        with mk.GradientTape() as inner:
            inner.watch(x)
            loss = np.sum(emb(1) ** 2 * x) + before + np.sum(mk.stop_gradient(emb(0)))
        sparse, slope = inner.gradient(loss, [emb, x])
        penalised = loss + slope
    assert by_key(sparse) == {1: [30]}
    assert by_key(outer.gradient(penalised, emb)) == {0: [1], 1: [36]}


@pytest.mark.parametrize("watches_weights", [False, True], ids=["unwatched", "watched"])
def test_a_second_derivative_through_weights_is_right_or_refused(watches_weights):
    emb, weights = holding([[2], [3]]), mk.constant(np.float32([1, 1]))
    with mk.GradientTape() as outer:
        outer.watch([weights] * watches_weights)
        with mk.GradientTape() as inner:
            inner.watch(weights)
            loss = np.sum(emb([0, 1], row_splits=[0, 2], mode="sum", weights=weights))
        penalised = loss + np.sum(inner.gradient(loss, weights) ** 2)
    try:
        gradient = outer.gradient(penalised, emb)
    except TypeError as error:
        assert "cannot be differentiated again" in str(error)
    else:
        assert by_key(gradient) == {0: [5], 1: [7]}


def test_a_tape_follows_only_its_own_thread():
    emb = make(1)

    def work(key):
        with mk.GradientTape() as tape:
            loss = sum(np.sum(emb([key, -1])) for _ in range(50))
        return by_key(tape.gradient(loss, emb))

    with mk.GradientTape() as tape, ThreadPoolExecutor(3) as pool:
        loss = np.sum(emb([9])) + np.sum(pool.submit(emb, [8]).result())
        assert list(pool.map(work, range(6))) == [{key: [50], -1: [50]} for key in range(6)]
    assert by_key(tape.gradient(loss, emb)) == {9: [1]}


def plain_step(rule, step, lr, row, first, second, g):
    if isinstance(rule, SGD):
        return row - lr * g, first, second
    if isinstance(rule, Adagrad):
        return row - lr * g / (np.sqrt(first + g * g) + rule.eps), first + g * g, second
    b1, b2 = rule.betas
    first, second = b1 * first + (1 - b1) * g, b2 * second + (1 - b2) * g * g
    move = lr * np.sqrt(1 - b2**step) / (1 - b1**step) * first / (np.sqrt(second) + rule.eps)
    return row * (1 - lr * rule.weight_decay) - move, first, second


@both_dtypes
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (SGD, {}),
        (Adagrad, {}),
        (Adagrad, {"eps": 0.5}),
        (Adam, {}),
        (Adam, {"weight_decay": 0.3, "betas": (0.5, 0.8), "eps": 0.1}),
    ],
)
def test_optimizers_follow_their_formulas(probe, dtype, kind, settings):
    random, rule = np.random.default_rng(0), kind(0.1, **settings)
    model = np.zeros((3, 12, 19))
    model[0] = random.normal(size=(12, 19)).astype(dtype)
    emb = holding(model[0], optimizer=rule, dtype=dtype)
    for step in range(1, 20):
        keys = random.integers(15, size=random.integers(10))  # some repeat, and some are absent
        values, sums = random.normal(size=(len(keys), 19)).astype(dtype), np.zeros((15, 19))
        np.add.at(sums, keys, values)
        rule.lr *= 0.9
        lr = None if step % 3 else 0.05
        emb.apply_gradients(mk.SparseGradient(keys, values), lr=lr)
        hit = np.unique(keys[keys < 12])
        model[:, hit] = plain_step(rule, step, lr or rule.lr, *model[:, hit], sums[hit])
        assert_allclose(emb.export()[1], model[0], rtol=0, atol=200 * np.finfo(dtype).eps)


def test_assign_keeps_moments_and_remove_drops_them():
    emb = holding([[0], [0]], optimizer=Adagrad(5, eps=0))
    emb.apply_gradients(mk.SparseGradient([0, 1], [[3], [3]]))
    emb.remove(1)
    emb.assign([0, 1, 0], [[99], [10], [10]])
    emb.apply_gradients(mk.SparseGradient([0, 1], [[4], [4]]))
    assert emb[[0, 1]].tolist() == [[6], [5]]


@both_dtypes
@pytest.mark.parametrize("optimizer", [SGD(0.1), Adagrad(0.1), Adam(0.1, 0.1)], ids=repr)
def test_neither_the_loops_nor_the_threads_change_a_bit(optimizer, dtype):
    def run(vectors, threads):
        use_vector_probe(vectors)
        mk.set_num_threads(threads)
        random, results = np.random.default_rng(0), []
        emb = make(67, optimizer=optimizer, dtype=dtype, max_size=11_000)
        for mode in ("mean", "sqrtn"):
            keys = random.integers(20_000, size=12_000)
            splits = np.r_[0, np.sort(random.integers(12_000, size=3000)), 12_000]
            weights = mk.constant(random.random(12_000).astype(dtype))
            with mk.GradientTape() as tape:
                tape.watch(weights)
                found = [emb(keys), emb(keys, row_splits=splits, mode=mode, weights=weights)]
            sparse, slopes = tape.gradient(found, [emb, weights], found)
            emb.apply_gradients(sparse)
            results += [found[1].numpy(), slopes.numpy(), sparse.keys, sparse.values]
        return [array.tobytes() for array in (*results, *emb.export())]

    expected = run(False, 1)
    for setting in [(True, 1), (True, 4), (False, 4)]:
        assert all(map(bytes.__eq__, run(*setting), expected)), setting


@pytest.mark.parametrize(
    ("key_dtype", "stored", "null"),
    [
        (mk.int64, [0, 1], None),
        (mk.int8, [0, 1], 256),
        (str, ["", "a"], None),
        (str, ["", "a"], np.nan),
    ],
    ids=str,
)
def test_a_null_is_padding_and_a_key_that_does_not_fit_is_unknown(key_dtype, stored, null):
    emb, keys = make(1, key_dtype), [null, stored[1]]
    emb.assign(stored, [[100], [6]])
    assert emb.lookup(keys).tolist() == [[0], [6]] and emb.lookup(null).tolist() == [0]
    fits = null != 256
    bags = emb.lookup(keys, row_splits=[0, 0, 2], weights=[2, 1])
    assert bags.tolist() == [[0], [6 if fits else 2]]
    assert emb.contains(keys).tolist() == [False, True]
    assert not fits or emb(keys).numpy().tolist() == [[0], [6]]
    for call in (emb, lambda keys: emb.assign(keys, [[1], [1]]))[fits:]:
        with pytest.raises(InvalidArgumentError, match=r"keys\[0\] is"):
            call(keys)
    emb.remove(keys)
    assert [array.tolist() for array in emb.export()] == [stored[:1], [[100]]]


def test_eval_shape():
    emb, spec = holding([[1, 2, 3]]), mk.TensorSpec
    keys, splits = spec([None], mk.int64), spec([5], mk.int64)
    for read in (emb, emb.lookup):
        assert mk.eval_shape(read, spec([None, 4], mk.int64)) == spec([None, 4, 3], mk.float32)
        assert mk.eval_shape(read, [7, 8]) == spec([2, 3], mk.float32)
        assert mk.eval_shape(read, keys, row_splits=splits) == spec([4, 3], mk.float32)
        with pytest.raises(InvalidArgumentError):
            mk.eval_shape(read, spec([2], mk.string))
    with mk.GradientTape():
        assert mk.eval_shape(lambda: make(6)(keys)) == spec([None, 6], mk.float32)
    mk.eval_shape(emb.apply_gradients, mk.SparseGradient([0], [[1, 1, 1]]))
    with pytest.raises(InvalidArgumentError, match="for the gradients"):
        mk.eval_shape(emb.apply_gradients, mk.SparseGradient(keys, spec([None, 2], mk.float32)))
    assert [array.tolist() for array in emb.export()] == [[0], [[1, 2, 3]]]


def bags(keys=(0, 7), row_splits=(0, 2), **options):
    return lambda emb: emb(keys, row_splits=row_splits, **options)


def step(keys, values, **options):
    return lambda emb: emb.apply_gradients(mk.SparseGradient(keys, values), **options)


WRONG_CALLS = {
    "float keys": (lambda emb: emb([7.5]), "is 7.5, which int64 cannot hold"),
    "string keys": (lambda emb: emb(["7"]), "are strings, but the table holds int64 keys"),
    "int32 tensor": (lambda emb: emb(mk.constant(np.int32([7]))), "are int32, but .* int64 keys"),
    "huge key": (lambda emb: emb([7, 2**63]), "cannot hold"),
    "ragged keys": (lambda emb: emb([[7], [7, 8]]), "Cannot convert keys"),
    "too many keys": (lambda emb: emb([0, 7, 8, 9] * 2), "4 distinct keys.*max_size is 3"),
    "too many in bags": (bags([0, 7, 8, 9] * 2, [0, 8]), "max_size is 3"),
    "too many rows": (lambda emb: emb.assign(range(4), np.ones((4, 2))), "max_size is 3"),
    "matrix of keys": (bags([[0, 7]]), "must be a vector"),
    "no splits": (bags(row_splits=[]), "row_splits"),
    "scalar splits": (bags(row_splits=2), "row_splits"),
    "late start": (bags(row_splits=[1, 2]), "from 0 to"),
    "negative start": (bags(row_splits=[-1, 2]), "from 0 to"),
    "early end": (bags(row_splits=[0, 1]), "from 0 to"),
    "late end": (bags(row_splits=[0, 2**62]), "from 0 to"),
    "falling": (bags(row_splits=[0, 2, 1, 2]), "never fall"),
    "falling far": (bags(row_splits=[0, 2**63 - 1, -(2**63), 2]), "never fall"),
    "float splits": (bags(row_splits=[0.0, 2.0]), "int64"),
    "mode": (bags(mode="min"), "mode must be"),
    "max with weights": (bags(mode="max", weights=[1, 1]), "takes no weights"),
    "few weights": (bags(weights=[1]), "for weights"),
    "wide weights": (bags(weights=mk.constant(np.ones(2))), "weights are float64"),
    "weights alone": (bags(row_splits=None, weights=[1, 1]), "row_splits"),
    "mode alone": (bags(row_splits=None, mode="sum"), "row_splits"),
    "rows of strings": (lambda emb: emb.assign([0], [["a", "b"]]), "The rows are strings"),
    "strings in a gradient": (step([0], [["a", "b"]]), "The gradients are strings"),
    "narrow rows": (lambda emb: emb.assign([0, 7], [[1], [2]]), "shape"),
    "narrow gradient": (step([0], [[1]]), "for the gradients"),
    "short gradient": (step([0, 1], [[1, 1]]), "for the gradients"),
    "wide gradient": (step([0], mk.constant(np.ones((1, 2)))), "gradients are float64"),
    "gradient of strings": (step(["0"], [[1, 1]]), "are strings, but .* int64 keys"),
    "negative rate": (step([0], [[1, 1]], lr=-1), "lr must be"),
    "nan rate": (step([0], [[1, 1]], lr=np.nan), "lr must be"),
    "no gradient": (lambda emb: emb.apply_gradients(None), "did not depend"),
    "dense gradient": (lambda emb: emb.apply_gradients(np.ones((2, 2))), "SparseGradient"),
}


@pytest.mark.parametrize("name", WRONG_CALLS)
def test_a_wrong_call_changes_nothing(name):
    emb = holding([[1, 2], [3, 4]], optimizer=Adam(), min_count=2, counters=16, max_size=3)
    before, (call, message) = whole_state(emb), WRONG_CALLS[name]
    with pytest.raises(InvalidArgumentError, match=message):
        call(emb)
    assert whole_state(emb) == before


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("dim", dim) for dim in (0, -1, 2.0, 2**40)],
        *[("dtype", dtype) for dtype in (mk.float16, mk.int32, str)],
        *[("init_std", deviation) for deviation in (-1, np.inf, "1")],
        *[("min_count", count) for count in (0, 65_536)],
        *[("max_size", size) for size in (0, -2, 1e6)],
        *[("counters", count) for count in (0, 2**32)],
        *[("optimizer", rule) for rule in ("adam", Adam)],
        ("key_dtype", mk.complex64),
        ("seed", 1.5),
    ],
    ids=str,
)
def test_wrong_settings(name, value):
    with pytest.raises(InvalidArgumentError, match=name):
        make(**{name: value})


@pytest.mark.parametrize("when", ["at first", "between steps"])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("lr", -1),
        ("lr", None),
        ("eps", np.nan),
        ("weight_decay", -0.1),
        *[("betas", betas) for betas in [(0.9, 1), (0.9,), (0.9, 0.9, 0.9), 0.9]],
    ],
    ids=str,
)
def test_wrong_optimizer_settings(when, name, value):
    emb = holding([[1, 2]], optimizer=Adam())
    with pytest.raises(InvalidArgumentError, match=name.removesuffix("s")):
        if when == "at first":
            Adam(**{name: value})
        else:
            setattr(emb.optimizer, name, value)
            step([0], [[1, 1]])(emb)
    assert emb[0].tolist() == [1, 2]


def test_an_optimizer_may_be_replaced_by_one_of_mapkits_alone():
    emb = holding([[1, 2]], optimizer=Adam())
    emb.optimizer = SGD(2)
    for other in (Adam, "adam"):
        with pytest.raises(InvalidArgumentError, match="must be like"):
            emb.optimizer = other
    step([0], [[1, 1]])(emb)
    assert emb[0].tolist() == [-1, 0]


def test_a_misspelt_setting_is_refused():
    settings = "lr, eps, rowwise, initial_accumulator_value, lr_decay, weight_decay"
    with pytest.raises(AttributeError, match=f"no setting 'learning_rate'; it has {settings}$"):
        Adagrad().learning_rate = 0.5


@pytest.mark.parametrize("key_dtype", [np.int64, "U1", "S1", object], ids=str)
def test_arrays_may_change_after_a_call(key_dtype):
    emb = make(1, mk.int64 if key_dtype is np.int64 else str)
    keys, rows = np.array(["1", "2", "2"]).astype(key_dtype), np.float32([[1], [2], [2]])
    splits, weights, original = np.array([0, 1, 3]), np.float32([1, 2, 3]), keys.copy()
    emb.assign(keys, rows)
    with mk.GradientTape() as tape:
        found = [emb(keys), emb(keys, row_splits=splits, mode="sum", weights=weights)]
    keys[:], splits[1], weights[:], rows[:] = keys[0], 2, 0, 0
    emb.lookup(original)[:] = emb.export()[1][:] = 0
    exported = emb.export()
    emb.apply_gradients(tape.gradient(found, emb, [None, [[1], [10]]]))
    assert emb[original].tolist() == [[-1], [-50], [-50]]
    assert found[0].numpy().tolist() == [[1], [2], [2]] and exported[1].tolist() == [[1], [2]]


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        lambda array: array[::-1].copy()[::-1],
        lambda array: array.astype(array.dtype.newbyteorder()),
        lambda array: np.frombuffer(b"-" + array.tobytes(), array.dtype, offset=1).reshape(
            array.shape
        ),
    ],
    ids=["fortran", "reversed", "swapped", "unaligned"],
)
def test_arrays_of_any_layout(layout):
    def run(layout):
        emb, values = make(3), np.arange(24, dtype=np.float32).reshape(8, 3)
        emb.assign(layout(KEYS), layout(values))
        with mk.GradientTape() as tape:
            found = emb(layout(KEYS), row_splits=layout(SPLITS), weights=layout(values[:, 1]))
        emb.apply_gradients(tape.gradient(found, emb, layout(values[:6])))
        emb.apply_gradients(mk.SparseGradient(layout(KEYS), layout(values)))
        return found.numpy().tolist(), emb[KEYS].tolist()

    assert run(layout) == run(np.array)
