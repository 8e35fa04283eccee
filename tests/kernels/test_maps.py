import pickle
import random

import numpy as np
import pytest
from common import plain

import mapkit as mk
from mapkit._native import tensor_map
from mapkit.errors import InvalidArgumentError
from mapkit.list_ops import tensor_list_from_tensor
from mapkit.map_ops import empty_tensor_map as empty
from mapkit.map_ops import tensor_map_erase as erase
from mapkit.map_ops import tensor_map_insert as insert
from mapkit.map_ops import tensor_map_lookup as lookup
from mapkit.map_ops import tensor_map_pop as pop
from mapkit.map_ops import tensor_map_size as size
from mapkit.map_ops import tensor_map_stack_keys as stack_keys


def map_of(entries):
    result = empty()
    for key, value in entries.items():
        result = insert(result, key, value)
    return result


def gradients(function, *values):
    sources = [mk.constant(value) for value in values]
    with mk.GradientTape() as tape:
        tape.watch(sources)
        target = function(*sources)
    return [plain(each) for each in tape.gradient(target, sources)]


@pytest.fixture(params=[64, 9, 4, 0])
def hash_bits(request):
    tensor_map.keep_hash_bits(request.param)
    yield
    tensor_map.keep_hash_bits(64)


def test_a_long_run_matches_a_dict_in_every_version(hash_bits):
    pick = random.Random(0)
    real, model, versions = empty(), {}, []
    for count in range(6000):
        key = pick.randrange(600)
        assert (key in real) == (key in model)
        if key not in model or pick.random() < 0.4:
            real, model[key] = insert(real, key, count), count
        elif pick.random() < 0.5:
            real, value = pop(real, key, mk.int32)
            assert value.item() == model.pop(key)
        else:
            real = erase(real, key, mk.int32)
            del model[key]
        assert len(real) == len(model)
        if count % 250 == 0:
            versions.append((real, dict(model)))
        if count % 1900 == 1899:
            real, model = pick.choice(versions)
            model = dict(model)
    assert stack_keys(real, mk.int32).numpy().tolist() == list(model)
    for key in model:
        real = erase(real, key, mk.int32)
    for version, expected in [*versions, (real, {})]:
        assert list(plain(version).items()) == list(expected.items())


def test_gradients_keep_colliding_keys_apart(hash_bits):
    def function(x):
        entries = map_of(dict(enumerate(x)))
        return sum(entries[key] * key for key in [*range(40), *range(0, 40, 2)])

    assert gradients(function, np.ones(40)) == [[key * (2 - key % 2) for key in range(40)]]


def test_an_overwritten_value_gets_zeros():
    def function(old, new):
        return lookup(insert(map_of({1: old}), 1, new), 1, mk.float32) * 5

    assert gradients(function, [1.0, 2.0], 3.0) == [[0, 0], 5]


def test_a_value_moves_to_another_key():
    def by_erase(v):
        entries = map_of({1: v})
        value = lookup(entries, 1, mk.float32)
        return lookup(insert(erase(entries, 1, mk.float32), 2, value), 2, mk.float32) * 5

    def by_pop(v):
        rest, value = pop(map_of({1: v}), 1, mk.float32)
        return lookup(insert(rest, 2, value), 2, mk.float32) * 5

    assert gradients(by_erase, 11.0) == gradients(by_pop, 11.0) == [5]


def test_a_persistent_tape_gives_gradients_between_its_ops():
    v, w = mk.constant(11.0), mk.constant(22.0)
    with mk.GradientTape(persistent=True) as tape:
        tape.watch([v, w])
        entries = map_of({1: v})
        first = entries[1] * entries[1]
        slope, unconnected = tape.gradient(first, [v, w])
        assert (plain(slope), unconnected) == (22, None)
        entries = insert(entries, 1, w)
        second = entries[1] * 3
        assert list(map(plain, tape.gradient(second, [v, w]))) == [0, 3]
        third = insert(erase(entries, 1, mk.float32), 2, first + second)[2]
    for _ in range(2):
        assert list(map(plain, tape.gradient(third, [v, w]))) == [22, 3]
        assert plain(tape.gradient(first, v)) == 22
        assert plain(tape.gradient(slope, v)) == 2


@pytest.mark.parametrize("remove", [erase, pop])
@pytest.mark.parametrize("entries", [{}, {1: 2.0}])
def test_erasing_a_missing_key_is_an_error(remove, entries):
    with pytest.raises(InvalidArgumentError, match=r"^Trying to erase non-existent item\."):
        remove(map_of(entries), 2, mk.float32)


def test_gradients_pass_entries_of_other_dtypes():
    def function(a, b):
        entries = map_of({"key": "value", 1.0: a, (1, 2): b, 3: 4})
        rest, text = pop(entries, "key", mk.string)
        assert text.item() == b"value"
        return rest[1.0] * 2 + rest[1, 2] * rest[3]

    assert gradients(function, 2.0, np.array([1.0, 2.0])) == [4, [4, 4]]


def test_unread_values_get_zeros_but_keys_and_sizes_give_none():
    def unread(key, read, other):
        return lookup(insert(map_of({2: other}), key, read), key, mk.float32)

    def only_size(value):
        return size(map_of({1: value})).astype(mk.float32)

    def only_keys(key, value):
        return stack_keys(insert(empty(), key, value), mk.float32)

    assert gradients(unread, 1.0, 2.0, [3.0, 4.0]) == [None, 1, [0, 0]]
    assert gradients(only_size, 1.0) == [None]
    assert gradients(only_keys, 1.0, 2.0) == [None, None]
    assert gradients(lambda key: insert(empty(), key, 2.0).keys()[0], 1.0) == [None]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda m: m[2] * 3, {2: [3, 3]}),
        (lambda m: m[1] * m[1] + m[2][0], {1: 10, 2: [1, 0]}),
        (lambda m: insert(m, 1, 9.0)[1], {}),
        (lambda m: erase(m, 2, mk.float32)[1], {1: 1}),
        (lambda m: pop(m, 1, mk.float32)[0][2], {2: [1, 1]}),
        (lambda m: m[3]["x"] * 2 + m[3]["y"] + m[3]["x"], {3: {b"x": 3, b"y": 1}}),
        (lambda m: m.items()[0][1], {1: 1}),
        (lambda m: size(m).astype(mk.float32), None),
    ],
)
def test_a_watched_map_gets_a_sparse_map(function, expected):
    entries = map_of({1: 5.0, 2: [6.0, 7.0], 3: map_of({"x": 1.0, "y": 2.0, "z": 3.0})})
    assert gradients(function, entries) == [expected]


def test_the_gradients_of_a_map_add_up_by_key():
    entries = map_of({1: 0.0, 2: 0.0, 3: 0.0, 4: 0.0})
    weights = [map_of({1: 1.0, 2: 2.0}), empty(), map_of({2: 10.0, 3: 20.0})]
    with mk.GradientTape(persistent=True) as tape:
        tape.watch(entries)
    assert plain(tape.gradient([entries] * 3, entries, weights)) == {1: 1, 2: 12, 3: 20}
    assert plain(weights[0]) == {1: 1, 2: 2}
    with pytest.raises(InvalidArgumentError, match="Cannot add"):
        tape.gradient([entries] * 2, entries, [weights[0], map_of({1: [1.0, 2.0]})])
    with pytest.raises(TypeError, match="output_gradients"):
        tape.gradient(entries, entries)


def test_a_map_reads_like_a_dict():
    entries = insert(map_of({"b": 1, 7: [2.0], "a": "text"}), "b", 3)
    assert (len(entries), bool(entries), bool(empty())) == (3, True, False)
    assert (entries.shape, entries.dtype) == ((), mk.variant)
    assert [key in entries for key in ("a", b"a", 7, 7.0, "c")] == [True, True, True, False, False]
    assert [key.item() for key in entries.keys()] == [b"b", 7, b"a"]  # noqa: SIM118
    assert list(plain(entries).items()) == [(b"b", 3), (7, [2]), (b"a", b"text")]
    assert list(plain(insert(erase(entries, "b", mk.int32), "b", 4))) == [7, b"a", b"b"]
    with pytest.raises(KeyError, match='Could not find key "8"'):
        entries[8]
    with pytest.raises(InvalidArgumentError, match="has it as int32, but it was given as int64"):
        entries[np.int64(7)]


def test_unpacking_a_map_points_to_pop():
    with pytest.raises(TypeError, match="tensor_map_pop"):
        _, _ = erase(map_of({1: 1, 2: 2, 3: 3}), 1, mk.int32)


def test_repr_is_brief():
    assert repr(empty()) == "TensorMap({}, size=0)"
    entries = map_of({"a": [1.5], 2: empty()})
    assert repr(entries) == "TensorMap({b'a': [1.5], 2: <TensorMap>}, size=2)"
    text = repr(map_of({key: np.zeros(1000) for key in range(1000)}))
    assert len(text) < 300
    assert text.endswith("...}, size=1000)")


def test_pickle_keeps_order_dtypes_and_nesting():
    entries = map_of({"z": np.float64(1), 0: 0, 2.5: "text", 1: map_of({3: [4]})})
    entries = insert(erase(entries, 0, mk.int32), 0, tensor_list_from_tensor([5, 6], ()))
    copy = pickle.loads(pickle.dumps(entries))
    rest, elements = pop(copy, 0, mk.variant)
    assert list(plain(rest).items()) == [(b"z", 1), (2.5, b"text"), (1, {3: [4]})]
    assert list(map(plain, elements)) == [5, 6]
    assert copy["z"].dtype == mk.float64


def test_the_layout_of_a_key_does_not_matter():
    key = np.arange(6, dtype=np.int32).reshape(2, 3)
    entries = insert(empty(), key, 1)
    for same in (np.asfortranarray(key), key.repeat(2, 1)[:, ::2], key.astype(">i4"), key.tolist()):
        assert same in entries
    assert key.reshape(3, 2) not in entries


def test_changing_an_array_later_changes_no_map():
    key, value, words = np.array([1, 2]), np.array([3.0]), np.array(["a"], object)
    entries = insert(insert(empty(), key, value), words, words)
    key[:], value[:], words[:] = 0, 0, "b"
    assert [(plain(k), plain(v)) for k, v in entries.items()] == [([1, 2], [3]), ([b"a"], [b"a"])]
    with pytest.raises(ValueError, match="read-only"):
        entries[np.array([1, 2])].numpy()[0] = 0


def test_changing_a_key_later_changes_no_gradient():
    def function(a, b):
        key = np.array(1)
        entries = insert(empty(), key, a)
        key[...] = 2
        entries = insert(entries, key, b)
        result = lookup(entries, key, mk.float32) + pop(entries, key, mk.float32)[1]
        rest = erase(entries, key, mk.float32)
        key[...] = 1
        return result + rest[key] * 10

    assert gradients(function, 1.0, 2.0) == [10, 2]


MIXED_KEYS = [("NP", 0, 3), ("NP", 0.0, 3), ("NP", "0", 3), ("NP", (0, 3)), (None, 1), ((1, 2), 3)]


def test_tuples_of_mixed_kinds_are_keys():
    chart, x = mk.TensorMap(), mk.constant(2.0)
    with mk.GradientTape() as tape:
        tape.watch(x)
        for number, key in enumerate([*MIXED_KEYS, ("NP", "0", "3")]):
            chart = mk.map_ops.tensor_map_insert(chart, key, x * number)
        same = b"NP", np.int8(0), mk.constant(3)
        loss = chart[same] + mk.map_ops.tensor_map_lookup(chart, ("NP", (0, 3)), mk.float32)
    assert float(tape.gradient(loss, x)) == 3
    assert repr(chart.keys()[:-1]) == repr(MIXED_KEYS) and chart.keys()[-1].shape == (3,)
    assert [float(value) for value in chart.values()] == [0, 2, 4, 6, 8, 10, 12]
    assert repr(chart).startswith("TensorMap({('NP', 0, 3): 0.0, ")
    assert same in chart and same not in mk.map_ops.tensor_map_erase(chart, same, mk.float32)
    with pytest.raises(KeyError, match=r"VP.*, 0, 3"):
        chart["VP", 0, 3]


@pytest.mark.parametrize(
    "item", [[1], 1j, np.longdouble(1), np.zeros(2), np.datetime64(1, "ns"), 10**5000], ids=type
)
def test_what_a_mixed_key_cannot_hold(item):
    with pytest.raises(mk.errors.InvalidArgumentError, match="key"):
        mk.map_ops.tensor_map_insert(mk.TensorMap(), ("NP", item), 1)


def test_a_string_that_only_looks_like_a_tuple_stays_one():
    for key in (b"\xfftuple[", b"\xfftuple[1, 2]", b"\xfftuple" + b"[" * 10**5):
        [found] = mk.map_ops.tensor_map_insert(mk.TensorMap(), key, 1).keys()
        assert found.numpy() == key


def test_the_gradients_of_lookups_add_up_in_one_map(hash_bits):
    keys = [*range(40), "text", 1.5, 7, 7, "text"]
    whole = mk.TensorMap()
    for key in keys:
        whole = mk.map_ops.tensor_map_insert(whole, key, 0.0)
    with mk.GradientTape() as tape:
        tape.watch(whole)
        values = [whole[key] for key in keys]
    gradient = tape.gradient(values, whole)
    assert [float(gradient[key]) for key in keys] == [keys.count(key) for key in keys]
    assert len(gradient) == len(gradient.keys()) == len(whole)
    assert gradient._key_dtypes == whole._key_dtypes
