"""The files and pickles in saved/v2: times, keys of several columns, and vocabularies' extras."""

import datetime as dt
import pickle
from pathlib import Path

import pytest

import mapkit as mk

FOLDER = Path(__file__).parents[1] / "saved" / "v2"
DAY, NOON = dt.date(2020, 1, 2), dt.datetime(2020, 1, 2, 12, tzinfo=dt.UTC)
# Some keys, and what they give.
TABLES = {
    "times": ([NOON, NOON.replace(hour=1)], [dt.timedelta(hours=1), None]),
    "columns": ([("é", -1, DAY), ("", 2**40, DAY), ("é", 2**40, DAY)], [7, 8, -1]),
    "repeats": (["seal", "heron", "emu"], [0, 3, 1]),
    "counts": (["a", "b", "c"], [1, 2, 0]),
    "embedding": ([("ash", 1), ("ash", 2)], [[-1], [0]]),
}

# A later release may rebuild the index, but must then still give these results.
pytestmark = pytest.mark.filterwarnings("ignore:.*private memory")
every_route = pytest.mark.parametrize("route", ["read", "mapped", "pickle"])


def opened(name, route="pickle"):
    if route == "pickle":
        return pickle.loads((FOLDER / "objects.pickle").read_bytes())[name]
    return mk.load(FOLDER / f"{name}.safetensors", mmap=route == "mapped")


@every_route
@pytest.mark.parametrize("name", TABLES)
def test_tables(name, route):
    keys, values = TABLES[name]
    assert opened(name, route)[keys].tolist() == values


@every_route
def test_vocabularies(route):
    assert opened("repeats", route).keys().tolist() == ["seal", "otter", "seal", "heron"]
    assert opened("counts", route).counts.tolist() == [0, 2, 1]


def test_other_objects():
    embedding = opened("embedding")
    embedding.apply_gradients(opened("gradient"))
    assert embedding.get(("ash", 1)) == [-2]
    assert opened("rows").to_list() == [["a", None], None, []]
    assert mk.lookup.StaticHashTable(opened("initializer"), 0)[DAY] == 1
