"""Races between small calls, which a GIL hides. `.ci/platforms 3.14t` runs them without one."""

import contextlib
import pickle

import numpy as np
import pytest
from common import run_python
from threads import exit_code_in_child, repeating, together

import mapkit as mk
from mapkit import raw_ops
from mapkit._embedding.interface import replace_entries
from mapkit._native.support.counter import Counter

TURNS = 5000
pytestmark = pytest.mark.usefixtures("switch_threads_often")


def test_no_compiled_module_turns_the_gil_on():
    program = """
        import importlib, pathlib, sys, sysconfig
        import mapkit

        root = pathlib.Path(mapkit.__file__).parents[1]
        paths = list(root.glob("mapkit/_native/**/*" + sysconfig.get_config_var("EXT_SUFFIX")))
        for path in paths:
            importlib.import_module(".".join(path.relative_to(root).parts).split(".cpython")[0])
        has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
        print(len(paths) > 40, has_gil != bool(sysconfig.get_config_var("Py_GIL_DISABLED")))
    """
    assert run_python(program) == "True True\n"


def test_sums_of_one_key_lose_nothing_while_the_table_grows():
    table = mk.lookup.MutableHashTable(int, int, 0)

    def count(n):
        for turn in range(TURNS):
            table.accumulate(-1, 1)
            table.accumulate([-2, turn], 1)
            table[TURNS * (n + 1) + turn] = turn

    with repeating(lambda turn: table.accumulate(np.full(2000, -3), 0), lambda turn: len(table)):
        together(count)
    assert table[[-1, -2]].tolist() == [4 * TURNS] * 2
    assert (table[np.arange(TURNS)] == 4).all()
    assert (table[np.arange(TURNS, 5 * TURNS)] == np.tile(np.arange(TURNS), 4)).all()


def test_threads_agree_on_the_id_of_each_key():
    words = [f"wörd number {n}" for n in range(TURNS)]
    vocabulary = mk.lookup.Vocabulary(str)
    ids = together(lambda n: [int(vocabulary.add(word)) for word in words])
    assert ids == [list(range(TURNS))] * 4


def test_small_reads_see_no_half_of_a_small_write():
    table, keys = mk.lookup.MutableHashTable(int, int, [0] * 32), np.arange(16)

    def read(turn):
        assert np.ptp(table[keys]) == 0

    with repeating(read, read):
        for turn in range(TURNS):
            table[keys] = np.full((16, 32), turn)
            if turn % 3 == 0:
                table.remove(keys)


def test_small_steps_of_an_embedding_lose_nothing():
    embedding = mk.Embedding(4, optimizer=mk.optimizers.SGD(1.0), init_std=0, max_size=100)
    keys = np.arange(8)
    gradient = mk.SparseGradient(keys, np.ones((8, 4), np.float32))
    embedding(keys)

    def train(n):
        for _ in range(300):
            assert np.ptp(embedding(keys).numpy()) == 0
            embedding.apply_gradients(gradient)

    together(train)
    assert (embedding.lookup(keys) == -1200).all()


def test_strings_are_read_while_they_are_replaced():
    table = mk.lookup.MutableHashTable(int, str, "")
    table[[1, 2]] = ["0 0"] * 2

    def read(turn):
        for text in (table.get(1), *table[[1, 2]], *table.export()[1]):
            first, second = text.split()
            assert first == second

    with repeating(read, read):
        for turn in range(TURNS):
            table[[1, 2]] = [f"{turn} {turn}"] * 2


@pytest.mark.parametrize("way", ["import", "checkpoint"])
def test_small_calls_while_all_the_entries_are_replaced(way):
    table, keys = mk.lookup.MutableHashTable(int, int, -1), np.arange(300)
    table[keys] = keys

    def use(turn):
        key = turn % 300
        table[key] = key
        assert table.get(key) == table[key] == table[[key]][0] == key and key in table

    def save(turn):
        assert (pickle.loads(pickle.dumps(table))[keys] == keys).all()

    original = table.copy()
    with repeating(use, use, save):
        for _ in range(500):
            if way == "import":
                raw_ops.LookupTableImportV2(table.resource_handle, keys, keys)
            else:
                replace_entries(table, original.copy())


def test_a_saved_view_outlasts_an_import():
    table, keys = mk.lookup.MutableHashTable(int, int, -1), np.arange(1000)
    table[keys] = keys
    viewed_keys, viewed_values, _ = table.resource_handle.store.export(lent=True)
    raw_ops.LookupTableImportV2(table.resource_handle, keys + 1, -keys)
    table[keys + 2000] = -keys
    assert viewed_keys.tolist() == viewed_values.tolist() == keys.tolist()
    assert table[[0, 5]].tolist() == [-1, -4]


@pytest.mark.parametrize("item", [lambda n: f"clé {n}", lambda n: 10**12 + n], ids=["str", "int"])
def test_a_short_list_whose_items_another_thread_frees(item):
    known = [item(n) for n in range(50)]
    vocabulary, keys = mk.lookup.Vocabulary(type(known[0])), []
    vocabulary.add(known)

    def refill(turn):
        keys.clear()
        keys.extend([item(n) for n in range(turn % 50)])

    with repeating(refill):
        for _ in range(TURNS):
            ids = vocabulary[keys].tolist()
            assert ids == list(range(len(ids)))
            with contextlib.suppress(mk.errors.OpError):  # an empty list may have another dtype
                vocabulary.add(keys)
                mk.constant(keys, vocabulary.resource_handle.key_dtype)
    assert len(vocabulary) == 50


def test_threads_share_the_forms_that_a_string_tensor_makes_on_first_use():
    words = [b"word %d" % n for n in range(200)]
    packed = [mk.constant(words) for _ in range(300)]
    boxed = [each[::-1] for each in map(mk.constant, [words] * 300)]

    def convert(n):
        return [each._array for each in packed] + [each._strings for each in boxed]

    first, *others = together(convert)
    assert all(
        one is another for forms in others for one, another in zip(first, forms, strict=True)
    )


def test_no_two_tensors_have_one_serial_number():
    serials = together(lambda n: [mk.constant(n)._serial for _ in range(2 * TURNS)])
    assert len(np.unique(serials)) == 8 * TURNS


def test_each_thread_keeps_its_own_mode():
    x = mk.constant(3.0)

    def differentiate():
        with mk.GradientTape() as tape:
            tape.watch(x)
            y = x * x
        z = y * x  # which a tape that failed to stop would record
        return [None if each is None else float(each) for each in tape.gradient([y, z], [x])]

    def infer():
        return type(mk.eval_shape(mk.map_ops.tensor_map_size, mk.TensorMap()))

    def work(n):
        return {repr(call()) for _ in range(500) for call in (differentiate, infer)}

    assert together(work) == [{"[6.0]", repr(mk.TensorSpec)}] * 4


def test_of_threads_that_spend_one_tape_one_wins():
    x, tapes = mk.constant(3.0), []
    for _ in range(300):
        with mk.GradientTape() as tape:
            tape.watch(x)
            tapes.append((tape, x * x))

    def spend(n):
        gradients = []
        for tape, y in tapes:
            with contextlib.suppress(RuntimeError):
                gradients.append(float(tape.gradient(y, x)))
        return gradients

    assert [each for gradients in together(spend) for each in gradients] == [6.0] * 300


def test_threads_read_the_keys_of_one_gradient():
    embedding, gradients = mk.Embedding(2, key_dtype=str), []
    for _ in range(200):
        with mk.GradientTape() as tape:
            loss = np.sum(embedding(["a", "b"]))
        gradients.append(tape.gradient(loss, embedding))
    found = together(lambda n: [each.keys.tolist() for each in gradients])
    assert found == [[["a", "b"]] * 200] * 4


def test_snapshots_that_are_taken_at_once_all_take_the_next_delta(tmp_path):
    embedding = mk.Embedding(2, track_changes=True)

    def snapshot(n):
        for turn in range(40):
            embedding([4 * turn + n])
            yield pickle.dumps(embedding)

    pickles = [each for own in together(lambda n: list(snapshot(n))) for each in own]
    embedding([1000])
    embedding.save_delta(tmp_path / "delta")
    keys = embedding.keys()
    for copy in map(pickle.loads, pickles):
        copy.apply_delta(tmp_path / "delta")
        assert (copy.lookup(keys) == embedding.lookup(keys)).all()


def test_a_counter_loses_nothing():
    counter = Counter()
    totals = together(lambda n: [counter.add(1) for _ in range(TURNS)])
    assert len(np.unique(totals)) == counter.value == 4 * TURNS


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_threads_of_a_child_share_a_table_that_was_busy_at_the_fork():
    table, keys = mk.lookup.MutableHashTable(int, int, 0), np.arange(2000)

    def count(n):
        for _ in range(50):
            table.accumulate(keys, 1)
            table.accumulate([0, 1], 1)

    def use_the_table():
        before = table.get(0)
        together(count)
        assert table[[0, 1]].tolist() == [before + 400] * 2

    together(count)  # Python itself cannot fork while another thread imports
    use_the_table()
    with repeating(count, lambda turn: table[[0, 1]], lambda turn: table.export()):
        for _ in range(10):
            assert exit_code_in_child(use_the_table) == 0
