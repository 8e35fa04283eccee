"""The garbage collector frees tables that hold themselves, and nothing that is in use."""

import gc
import weakref

import numpy as np
import pytest
from threads import repeating

import mapkit as mk
from mapkit import list_ops, map_ops
from mapkit._native import tensor_map


def in_map(value):
    result = map_ops.tensor_map_insert(mk.TensorMap(), "held", value)
    for key in range(40):
        result = map_ops.tensor_map_insert(result, key, 0.5)
    return result


def in_list(value):
    return list_ops.tensor_list_push_back(list_ops.empty_tensor_list([], value.dtype), value)


WRAPPERS = {
    "map": in_map,
    "list": in_list,
    "list from a tensor": lambda value: list_ops.tensor_list_from_tensor([value], []),
    "nest": lambda value: in_map(in_list(in_map(value))),
}


def new_table():
    return mk.lookup.MutableHashTable(mk.int64, mk.variant, mk.TensorMap())


@pytest.mark.parametrize("hash_bits", [64, 0])
@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
@pytest.mark.parametrize("length", [1, 3])
def test_a_ring_of_tables_is_freed(wrap, length, hash_bits, request):
    request.addfinalizer(lambda: tensor_map.keep_hash_bits(64))
    tensor_map.keep_hash_bits(hash_bits)
    tables = [new_table() for _ in range(length)]
    for n in range(length):
        tables[n][1] = tables[n][2] = wrap(tables[n - 1].resource_handle)
    watched = [weakref.ref(table.resource_handle) for table in tables]
    del tables
    gc.collect()
    assert [each() for each in watched] == [None] * length


def test_a_value_that_is_in_use_keeps_its_table():
    table = new_table()
    table[1] = value = in_map(table.resource_handle)
    del table
    gc.collect()
    found = mk.raw_ops.LookupTableFindV2(value["held"], 1, mk.TensorMap())
    assert found["held"] is value["held"]


def test_collecting_while_another_thread_changes_the_table(switch_threads_often):
    table, keys = new_table(), np.arange(5000)
    values = np.broadcast_to(in_map(table.resource_handle), keys.shape)

    def change(turn):
        table[keys] = values
        table.reserve(len(keys) * (2 + turn % 50))
        assert table[7][()]["held"] is table.resource_handle
        table.remove(keys)

    with repeating(change):
        for _ in range(100):
            gc.collect()
