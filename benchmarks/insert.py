"""Insert 1M random int64 pairs, in batches of 10,000, into an empty table with default settings.
cykhash has no batch insert, so each batch becomes a small map that is merged in.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cykhash
import numpy as np
import tensorflow as tf

from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.tables import CYKHASH_TABLES, MAPKIT_TABLES, TENSORFLOW_TABLES, RawOpTables, Tables
from benchmarks.timing import Contender, race
from benchmarks.workloads import DELETED_KEY, EMPTY_KEY, Workload, make_workload

SIZE = 1_000_000
BATCH = 10_000


def inserting(
    tables: Tables, create: Callable[[], Any], insert: Callable[..., object], workload: Workload
) -> Contender:
    keys = map(tables.prepare, np.split(workload.keys, SIZE // BATCH))
    values = map(tables.prepare, np.split(workload.values, SIZE // BATCH))
    batches = list(zip(keys, values, strict=True))

    def fill() -> Any:
        table = create()
        for batch in batches:
            insert(table, *batch)
        return table

    return Contender(fill, partial(tables.answers, workload=workload))


def inserting_by_op(
    tables: RawOpTables, create: Callable[[RawOpTables], Any], workload: Workload
) -> Contender:
    def insert(table: Any, keys: Any, values: Any) -> None:
        tables.ops.LookupTableInsertV2(table_handle=table, keys=keys, values=values)

    return inserting(tables, partial(create, tables), insert, workload)


def mutable_table(tables: RawOpTables) -> Any:
    return tables.ops.AnonymousMutableHashTable(key_dtype=tables.int64, value_dtype=tables.int64)


def dense_table(tables: RawOpTables) -> Any:
    return tables.ops.AnonymousMutableDenseHashTable(
        empty_key=tf.constant(EMPTY_KEY, tf.int64),
        deleted_key=tf.constant(DELETED_KEY, tf.int64),
        value_dtype=tables.int64,
    )


def merge_into_cykhash(table: Any, keys: Any, values: Any) -> None:
    cykhash.update_int64toint64map(table, CYKHASH_TABLES.build(keys, values))


def run() -> Iterator[Row]:
    workload = make_workload(SIZE)
    tensorflow = {
        "TensorFlow mutable": inserting_by_op(TENSORFLOW_TABLES, mutable_table, workload),
        "TensorFlow dense": inserting_by_op(TENSORFLOW_TABLES, dense_table, workload),
    }
    contenders = {
        MAPKIT: inserting_by_op(MAPKIT_TABLES, mutable_table, workload),
        **tensorflow,
        "cykhash": inserting(CYKHASH_TABLES, cykhash.Int64toInt64Map, merge_into_cykhash, workload),
    }
    yield speedup("Insert 1M in batches", race(contenders, rounds=11), tensorflow, 3)
