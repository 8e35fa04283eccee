"""Each library's int64 -> int64 table behind one interface."""

import sys
import weakref
from abc import ABC, abstractmethod
from functools import partial
from types import ModuleType
from typing import Any

import arraykit
import cykhash
import numpy as np
import pandas as pd
import tensorflow as tf

import mapkit as mk
from benchmarks.boost import load_driver
from benchmarks.report import MAPKIT
from benchmarks.timing import Contender
from benchmarks.workloads import MISSING, Int64s, Workload


class Tables(ABC):
    """How one library builds and searches a table."""

    def prepare(self, array: Int64s) -> Any:
        """The form in which the library takes an array. Never timed."""
        return array

    @abstractmethod
    def build(self, keys: Any, values: Any) -> Any: ...

    @abstractmethod
    def find(self, table: Any, queries: Any) -> Any: ...

    def answers(self, table: Any, workload: Workload) -> list[Any]:
        """What `table` finds for the workload's queries, to compare with other libraries."""
        return [self.find(table, self.prepare(workload.queries))]

    def building(self, workload: Workload) -> Contender:
        keys, values = self.prepare(workload.keys), self.prepare(workload.values)
        return Contender(
            partial(self.build, keys, values), partial(self.answers, workload=workload)
        )

    def finding(self, workload: Workload) -> Contender:
        table = self.building(workload).work()
        return Contender(partial(self.find, table, self.prepare(workload.queries)))


class RawOpTables(Tables):
    """The ops under TensorFlow's StaticHashTable. An anonymous table is freed with its handle."""

    def __init__(self, library: ModuleType) -> None:
        self.ops = library.raw_ops
        self.int64 = library.int64
        self.default = library.constant(MISSING, library.int64)

    def build(self, keys: Any, values: Any) -> Any:
        table = self.ops.AnonymousHashTable(key_dtype=self.int64, value_dtype=self.int64)
        self.ops.LookupTableImportV2(table_handle=table, keys=keys, values=values)
        return table

    def find(self, table: Any, queries: Any) -> Any:
        return self.ops.LookupTableFindV2(
            table_handle=table, keys=queries, default_value=self.default
        )


class ClassTables(Tables):
    """mapkit's class. Its initializer copies the keys and the values, which the ops do not."""

    def build(self, keys: Any, values: Any) -> Any:
        return mk.lookup.StaticHashTable(mk.lookup.KeyValueTensorInitializer(keys, values), MISSING)

    def find(self, table: Any, queries: Any) -> Any:
        return table.lookup(queries)


class TensorFlowTables(RawOpTables):
    def prepare(self, array: Int64s) -> Any:
        return tf.constant(array)


class PandasTables(Tables):
    """An Index maps keys to positions, so it stores no values."""

    def build(self, keys: Any, values: Any) -> Any:
        index = pd.Index(keys, copy=False)
        index.get_indexer(keys[:1])  # the hash table is built on first use
        return index

    def find(self, table: Any, queries: Any) -> Any:
        return table.get_indexer(queries)


class CykhashTables(Tables):
    def build(self, keys: Any, values: Any) -> Any:
        return cykhash.Int64toInt64Map_from_buffers(keys, values, size_hint=1.0)

    def find(self, table: Any, queries: Any) -> Any:
        found = np.empty_like(queries)
        cykhash.Int64toInt64Map_to(
            table, queries, found, stop_at_unknown=False, default_value=MISSING
        )
        return found


class ArraykitTables(Tables):
    """Like pandas, it maps keys to positions, and shares an array of keys that is read-only."""

    def prepare(self, array: Int64s) -> Any:
        frozen = array.copy()
        frozen.flags.writeable = False
        return frozen

    def build(self, keys: Any, values: Any) -> Any:
        return arraykit.FrozenAutoMap(keys)

    def find(self, table: Any, queries: Any) -> Any:
        return table.get_all_fill(queries)


class WithValues(Tables):
    """Adds values to a library that gives positions. A miss is -1, so the default comes last."""

    def __init__(self, positions: Tables) -> None:
        self.positions = positions

    def prepare(self, array: Int64s) -> Any:
        return self.positions.prepare(array)

    def build(self, keys: Any, values: Any) -> Any:
        return self.positions.build(keys, values), np.append(values, MISSING)

    def find(self, table: Any, queries: Any) -> Any:
        index, values = table
        return values.take(self.positions.find(index, queries))


class BoostMap:
    def __init__(self, keys: Int64s, values: Int64s) -> None:
        self.address = BOOST.build(keys, values, len(keys))
        weakref.finalize(self, BOOST.destroy, self.address)


class BoostTables(Tables):
    def build(self, keys: Any, values: Any) -> Any:
        return BoostMap(keys, values)

    def find(self, table: Any, queries: Any) -> Any:
        found = np.empty_like(queries)
        BOOST.find(table.address, queries, len(queries), MISSING, found)
        return found


MAPKIT_TABLES = RawOpTables(mk)
TENSORFLOW_TABLES = TensorFlowTables(tf)
CYKHASH_TABLES = CykhashTables()
LIBRARIES: dict[str, Tables] = {
    MAPKIT: MAPKIT_TABLES,
    "TensorFlow": TENSORFLOW_TABLES,
    "pandas": PandasTables(),
    "arraykit": ArraykitTables(),
    "cykhash": CYKHASH_TABLES,
}
BOOST: Any = load_driver()
if BOOST is None:
    print("Boost is left out: it needs g++ and Boost 1.81 or later", file=sys.stderr)
else:
    LIBRARIES["Boost"] = BoostTables()
# For values that are not positions.
WITH_VALUES = LIBRARIES | {name: WithValues(LIBRARIES[name]) for name in ("pandas", "arraykit")}
