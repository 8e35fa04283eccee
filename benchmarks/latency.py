"""One eager LookupTableFindV2 call for 8 keys, in a table of 30,000, averaged over 2,000 calls a
round. In each row, both libraries take the keys in the same form.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import tensorflow as tf

import mapkit as mk
from benchmarks.report import MAPKIT, Row, speedup
from benchmarks.tables import MAPKIT_TABLES, TENSORFLOW_TABLES, RawOpTables
from benchmarks.timing import Contender, race
from benchmarks.workloads import Workload, make_workload


def calling(tables: RawOpTables, workload: Workload, keys: Any) -> Contender:
    table = tables.building(workload).work()
    find = tables.ops.LookupTableFindV2
    return Contender(partial(find, table_handle=table, keys=keys, default_value=tables.default))


def run() -> Iterator[Row]:
    workload = make_workload(30_000, queries=8)
    keys = workload.queries
    for form, mapkit_keys, tensorflow_keys in [
        ("a ready tensor", mk.constant(keys), tf.constant(keys)),
        ("a NumPy array", keys, keys),
    ]:
        contenders = {
            MAPKIT: calling(MAPKIT_TABLES, workload, mapkit_keys),
            "TensorFlow": calling(TENSORFLOW_TABLES, workload, tensorflow_keys),
        }
        times = race(contenders, rounds=15, calls=2_000)
        yield speedup(f"Find 8 keys in {form}", times, at_least=10)
