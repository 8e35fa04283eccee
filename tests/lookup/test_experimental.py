"""TensorFlow's home of the mutable tables."""

from common import run_python

import mapkit as mk


def test_it_has_the_same_classes():
    assert mk.lookup.experimental.MutableHashTable is mk.lookup.MutableHashTable
    assert mk.lookup.experimental.DenseHashTable is mk.lookup.DenseHashTable


def test_it_can_be_the_first_import():
    script = "from mapkit.lookup.experimental import DenseHashTable as T; print(T.__module__)"
    assert run_python(script) == "mapkit.lookup\n"
