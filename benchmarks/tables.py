"""Each library's int64 -> int64 table behind one interface."""

from abc import ABC, abstractmethod
from functools import partial
from types import ModuleType
from typing import Any

import cykhash
import numpy as np
import pandas as pd
import tensorflow as tf

import mapkit as mk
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


class PandasWithValues(PandasTables):
    """A miss has the position -1, and so takes the default from the end."""

    def build(self, keys: Any, values: Any) -> Any:
        return super().build(keys, values), np.append(values, MISSING)

    def find(self, table: Any, queries: Any) -> Any:
        index, values = table
        return values.take(index.get_indexer(queries))


class CykhashTables(Tables):
    def build(self, keys: Any, values: Any) -> Any:
        return cykhash.Int64toInt64Map_from_buffers(keys, values, size_hint=1.0)

    def find(self, table: Any, queries: Any) -> Any:
        found = np.empty_like(queries)
        cykhash.Int64toInt64Map_to(
            table, queries, found, stop_at_unknown=False, default_value=MISSING
        )
        return found


MAPKIT_TABLES = RawOpTables(mk)
TENSORFLOW_TABLES = TensorFlowTables(tf)
CYKHASH_TABLES = CykhashTables()
LIBRARIES: dict[str, Tables] = {
    MAPKIT: MAPKIT_TABLES,
    "TensorFlow": TENSORFLOW_TABLES,
    "pandas": PandasTables(),
    "cykhash": CYKHASH_TABLES,
}
WITH_VALUES = LIBRARIES | {"pandas": PandasWithValues()}  # for values that are not positions
# The targets for finding and building are set against the faster of these.
BASELINES = ("TensorFlow", "pandas")
