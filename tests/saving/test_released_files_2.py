"""The files and pickles in saved/v2, which hold what the first format cannot."""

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


def test_a_base_and_its_delta_resume():
    emb = opened("tracked", "read")
    emb.apply_delta(FOLDER / "delta.safetensors")
    emb(["seen", "<pad>", "<pad>"])
    emb.apply_gradients(mk.SparseGradient(["c"], [[0, 24**0.5]]))
    assert emb.contains(["a", "b", "seen", "<pad>"]).tolist() == [False, True, True, False]
    assert emb.get("c") == pytest.approx([-0.25, -0.25 - 24**0.5 / 8])
    assert emb.evict(unused_for=1).tolist() == ["b", "c"]


@pytest.mark.parametrize("route", ["read", "mapped"])
@pytest.mark.parametrize("name", ["float16", "int8"])
def test_rows_for_serving(name, route):
    assert opened(name, route).lookup(["b", "<pad>"], row_splits=[0, 2]).tolist() == [[-127, 64]]


@pytest.mark.needs("torch")
def test_torch_modules():
    import torch

    saved = torch.load(FOLDER / "training.pt", weights_only=False)
    features, optimizer = saved["model"][0], saved["optimizer"]
    saved["model"].load_state_dict(saved["model state"])
    found = features({"x": ["b"], "y": ["<pad>"], "n": [[0, 7]]})
    found.sum().backward()
    optimizer.step()
    assert found.tolist() == [[-127, 64, 0, 0, 0]] and features.tables["n"].get(7) == [-1]
    assert [group["lr"] for group in optimizer.param_groups] == [0.25, 0.5, 1]
    assert saved["lookup"](["a", "z"]).tolist() == [0, -1]
