"""Calls that allocate, each with the object that must come through a failure unchanged.

A scenario takes a size and a folder, and gives (subject, call).
"""

import pickle

import numpy as np

import mapkit as mk
from mapkit import list_ops, map_ops, raw_ops

SCENARIOS = {}


def scenario(make):
    SCENARIOS[make.__name__] = make
    return make


def keyed(make):
    """Registers it for integer keys and for strings."""
    SCENARIOS[f"{make.__name__}-int64"] = lambda *rest: make(mk.int64, np.arange, *rest)
    SCENARIOS[f"{make.__name__}-str"] = lambda *rest: make(str, words, *rest)
    return make


def words(start, stop):
    return [f"word number {n}" for n in range(start, stop)]


def with_a_null(keys):
    return [None, *keys] if isinstance(keys, list) else np.ma.masked_equal(keys, 30)


def contents(subject):
    """All that can be told about it, as bytes."""
    if isinstance(subject, mk.TensorMap):
        return repr([(key.item(), value.numpy().tobytes()) for key, value in subject.items()])
    if isinstance(subject, mk.TensorList):
        return repr([element.numpy().tobytes() for element in subject])
    assert subject.contains(subject.export()[0]).all()
    return pickle.dumps(subject)


def table_of(dtype, keys):
    table = mk.lookup.MutableHashTable(dtype, mk.int64, -1)
    table[keys] = np.arange(len(keys))
    return table


def embedding_of(dtype, keys, **settings):
    settings = {"seed": 0, "counters": 1 << 14} | settings
    embedding = mk.Embedding(4, dtype, optimizer=mk.optimizers.Adam(0.1), **settings)
    embedding(keys)
    return embedding


@keyed
def insert(dtype, keys, n, folder):
    table, new, values = table_of(dtype, keys(0, 50)), keys(25, n), np.arange(25, n)
    return table, lambda: table.insert(new, values)


@keyed
def accumulate(dtype, keys, n, folder):
    table, new = table_of(dtype, keys(0, 50)), keys(25, n)
    return table, lambda: table.accumulate(new, 1)


@keyed
def accumulate_floats(dtype, keys, n, folder):
    table, new = mk.lookup.MutableHashTable(dtype, mk.float16, 0), keys(25, n)
    table[keys(0, 50)] = 0.5
    return table, lambda: table.accumulate(new, 1)


@keyed
def reserve(dtype, keys, n, folder):
    table = table_of(dtype, keys(0, 50))
    return table, lambda: table.reserve(n)


@keyed
def remove_with_nulls(dtype, keys, n, folder):
    table, gone = table_of(dtype, keys(0, 50)), with_a_null(keys(25, n))
    return table, lambda: table.remove(gone)


@keyed
def lookup_with_nulls(dtype, keys, n, folder):
    table, wanted = table_of(dtype, keys(0, 50)), with_a_null(keys(25, n))
    return table, lambda: (table[wanted], table.contains(wanted))


@keyed
def import_pairs(dtype, keys, n, folder):
    table, new, values = table_of(dtype, keys(0, 50)), keys(25, n), np.arange(25, n)
    return table, lambda: raw_ops.LookupTableImportV2(table.resource_handle, new, values)


@keyed
def export_and_copy(dtype, keys, n, folder):
    table = table_of(dtype, keys(0, n))
    return table, lambda: (table.export(), table.copy())


@keyed
def build(dtype, keys, n, folder):
    new, ids = keys(0, n), np.arange(n)[::-1]
    table, pairs = table_of(dtype, keys(0, 50)), mk.lookup.KeyValueTensorInitializer
    return table, lambda: mk.lookup.StaticVocabularyTable(pairs(new, ids), 3)[new]


@keyed
def add_to_vocabulary(dtype, keys, n, folder):
    vocabulary, new = mk.lookup.Vocabulary(dtype), keys(25, n)
    vocabulary.add(keys(0, 50))
    return vocabulary, lambda: vocabulary.add(new)


@keyed
def save_and_load(dtype, keys, n, folder):
    table, path, wanted = table_of(dtype, keys(0, n)), folder / "table.safetensors", keys(0, 9)
    return table, lambda: (table.save(path), mk.load(path), mk.load(path, mmap=True)[wanted])


@scenario
def read_text(n, folder):
    path, table = folder / "words.txt", table_of(str, ["a"])
    path.write_text("\n".join(words(0, n)))
    return table, lambda: mk.lookup.Vocabulary.from_file(path)


@keyed
def admit(dtype, keys, n, folder):
    embedding, new = embedding_of(dtype, keys(0, 50), max_size=n), keys(25, n + 20)
    return embedding, lambda: embedding(new)


@keyed
def admit_bags_with_watched_weights(dtype, keys, n, folder):
    embedding, new = embedding_of(dtype, keys(0, 50), min_count=2), keys(0, n)
    weights = mk.constant(np.ones(n, np.float32))

    def call():
        with mk.GradientTape() as tape:
            tape.watch(weights)
            embedding(new, row_splits=[0, 9, n], weights=weights)

    return embedding, call


@keyed
def admit_under_a_tape(dtype, keys, n, folder):
    embedding, new = embedding_of(dtype, keys(0, 50)), keys(0, n)

    def call():
        with mk.GradientTape():
            embedding(new)

    return embedding, call


@keyed
def admit_with_padding_under_a_tape(dtype, keys, n, folder):
    embedding, new = embedding_of(dtype, keys(0, 50)), with_a_null(keys(0, n))

    def call():
        with mk.GradientTape():
            embedding(new)

    return embedding, call


@keyed
def step(dtype, keys, n, folder):
    embedding = embedding_of(dtype, keys(0, n))
    gradient = mk.SparseGradient([*keys(0, n), *keys(0, n)], np.ones((2 * n, 4)))
    return embedding, lambda: embedding.apply_gradients(gradient)


def counting_exactly(dtype, keys, **settings):
    """Of its keys, every other one has a row, and the rest a count."""
    embedding = embedding_of(dtype, keys, min_count=2, counters=None, **settings)
    embedding(keys[::2])
    return embedding


@keyed
def admit_by_exact_counts(dtype, keys, n, folder):
    embedding = counting_exactly(dtype, keys(0, 50), max_size=n)
    new = [*keys(25, n + 20), *keys(500, n + 20)]
    return embedding, lambda: embedding(new)


@keyed
def assign_with_exact_counts(dtype, keys, n, folder):
    embedding, new, rows = counting_exactly(dtype, keys(0, 50)), keys(25, n), np.ones((n - 25, 4))
    return embedding, lambda: embedding.assign(new, rows)


@keyed
def load_exact_counts(dtype, keys, n, folder):
    embedding, path = counting_exactly(dtype, keys(0, n)), folder / "rows.safetensors"
    return embedding, lambda: (embedding.save(path), mk.load(path))


@keyed
def evict_past_held_rows(dtype, keys, n, folder):
    embedding, new = embedding_of(dtype, keys(0, 50), max_size=n), keys(50, n + 20)
    with mk.GradientTape() as tape:
        embedding(keys(0, 25))
    embedding(keys(25, 50))
    return embedding, lambda: (embedding(new), tape)


@keyed
def read_the_whole_embedding(dtype, keys, n, folder):
    embedding, excluded, queries = embedding_of(dtype, keys(0, n)), keys(0, 9), np.ones((2, 4))

    def call():
        return embedding.keys(), embedding.sample(n), embedding.top_k(queries, 9, exclude=excluded)

    return embedding, call


@keyed
def change_the_optimizer(dtype, keys, n, folder):
    embedding = embedding_of(dtype, keys(0, n), max_size=n)
    embedding.apply_gradients(mk.SparseGradient(keys(0, n), np.ones((n, 4))))
    rule = mk.optimizers.RMSprop(momentum=0.5, centered=True)
    return embedding, lambda: setattr(embedding, "optimizer", rule)


@keyed
def load_embedding(dtype, keys, n, folder):
    embedding, path = embedding_of(dtype, keys(0, n), max_size=n), folder / "rows.safetensors"
    embedding.save(path)
    return embedding, lambda: mk.load(path)


def map_of(count):
    result = mk.TensorMap()
    for key in range(count):
        result = map_ops.tensor_map_insert(result, key, float(key))
    return result


@scenario
def update_map(n, folder):
    old, value = map_of(40), np.ones(n)

    def call():
        new = map_ops.tensor_map_erase(map_ops.tensor_map_insert(old, 40, value), 7, mk.float32)
        return map_ops.tensor_map_stack_keys(new, mk.int32)

    return old, call


@scenario
def update_list(n, folder):
    row = np.ones(n // 20, np.float32)
    old = list_ops.tensor_list_from_tensor(np.ones((20, len(row)), np.float32), row.shape)
    rows = np.stack([row, row])

    def call():
        new = list_ops.tensor_list_set_item(list_ops.tensor_list_push_back(old, row), 3, row)
        new = list_ops.tensor_list_scatter(rows, [1, 30], input_handle=new)
        new, _ = list_ops.tensor_list_pop_back(list_ops.tensor_list_resize(new, 25), mk.float32)
        return list_ops.tensor_list_stack(new, mk.float32)

    return old, call


@scenario
def differentiate(n, folder):
    old, x = map_of(40), mk.constant(np.ones(n, np.float32))

    def call():
        with mk.GradientTape() as tape:
            tape.watch(x)
            new = map_ops.tensor_map_insert(old, "x", x)
            both = list_ops.empty_tensor_list(x.shape, mk.float32)
            for _ in range(2):
                both = list_ops.tensor_list_push_back(both, new["x"])
            stacked = list_ops.tensor_list_stack(both, mk.float32)
        return tape.gradient(stacked, x)

    return old, call


def sparse_entries(n):
    """Unsorted, with repeats and with empty rows."""
    indices = np.stack([np.arange(n) * 14 % 300, np.arange(n) % 7], axis=1)
    return mk.constant(indices), mk.constant(np.ones(n, np.float32)), mk.constant([300, 7], int)


@scenario
def move_sparse_entries(n, folder):
    indices, values, shape = entries = sparse_entries(n)

    def call():
        mk.raw_ops.SparseReorder(*entries)
        mk.raw_ops.SparseReshape(indices, shape, [-1, 3])
        mk.raw_ops.SparseToDense(indices, shape, values, 0, False)
        mk.raw_ops.SparseConcat(*mk.raw_ops.SparseSplit(1, *entries, 2), 1)
        _, filled, _, places = mk.raw_ops.SparseFillEmptyRows(*entries, 0)
        mk.raw_ops.SparseFillEmptyRowsGrad(places, filled)

    return map_of(1), call


@scenario
def sum_sparse_entries(n, folder):
    entries, dense = sparse_entries(n), mk.constant(np.ones((7, 16), np.float32))
    picks, ids = entries[0][:, 1], mk.constant(np.arange(n) // 3)

    def call():
        mk.raw_ops.SparseReduceSum(*entries, 0)
        mk.raw_ops.SparseReduceSumSparse(*entries, 1)
        indices, sums, _ = mk.raw_ops.SparseAdd(*entries, *entries, 1)
        mk.raw_ops.SparseAddGrad(sums, entries[0], entries[0], indices)
        mk.raw_ops.SparseSoftmax(*entries)
        with mk.GradientTape() as tape:
            tape.watch([entries[1], dense])
            product = mk.raw_ops.SparseTensorDenseMatMul(*entries, dense)
            means = mk.sparse.segment_mean(dense, picks, ids)
        tape.gradient([product, means], [entries[1], dense])
        mk.raw_ops.SparseSegmentSqrtNGradV2(means, picks, ids, 7)

    return map_of(1), call
