"""What 0.3.0 saved: its files, deltas, pickles, state dicts and cases."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import mapkit as mk
from mapkit.harness.backends.mapkit import MapkitBackend
from mapkit.harness.cases import load_cases
from mapkit.harness.runner import run_case

FOLDER = Path(__file__).parents[1] / "saved" / "0.3.0"
# Some keys, and what they give.
TABLES = {
    "static_ids": ([7, 2**40, 8], [0, 1, -1]),
    "static_words": (["ash", "longer than sixteen bytes", "oak"], ["é", "b", "?"]),
    "mutable": (["a", "b"], [[1.5, 2], [0, 0]]),
    "dense": ([3, 4], [30, 0]),
    "buckets": (["a", "b"], [0, 1]),
    "vocabulary": (["y", "z"], [1, -1]),
    "pairs": ([("a", 1), ("a", 2)], [0, -1]),
    "embedding": (["a", "b"], [[-0.5, -0.5], [0, 0]]),
    "serving": (["a", "b"], [[-0.5, -0.5], [0, 0]]),
}
# The inputs of each of Keras's layers, and its result.
LAYERS = {
    "strings": (["b", "z"], [0, 1, 0, 1]),
    "integers": ([9, 5], [2, 0]),
    "text": (["B a!"], [[3, 2]]),
    "categories": ([2, 2, 0], [1, 0, 2]),
    "crossing": ((["ash", "elm"], [1, 2]), [672, 186]),
    "hashing": (["teal", "plum"], [3, 0]),
}
IDS = [[2**60, -7]]

# A later release may rebuild the index, but must then still give these results.
pytestmark = pytest.mark.filterwarnings("ignore:.*private memory")


def unpickled(name, file="objects.pickle"):
    return pickle.loads((FOLDER / file).read_bytes())[name]


@pytest.mark.parametrize("route", ["read", "mapped", "pickle"])
@pytest.mark.parametrize("name", TABLES)
def test_tables(name, route):
    path, (keys, values) = FOLDER / f"{name}.safetensors", TABLES[name]
    table = unpickled(name) if route == "pickle" else mk.load(path, mmap=route == "mapped")
    assert table.lookup(keys).tolist() == values


@pytest.mark.parametrize("route", ["read", "pickle"])
@pytest.mark.parametrize("name", LAYERS)
def test_layers(name, route):
    layer = unpickled(name) if route == "pickle" else mk.load(FOLDER / f"{name}.safetensors")
    inputs, result = LAYERS[name]
    assert layer(inputs).tolist() == result


@pytest.mark.parametrize("name", ["embedding", "serving"])
def test_a_copy_takes_the_next_delta(name):
    for copy in (mk.load(FOLDER / f"{name}.safetensors"), unpickled(name)):
        copy.apply_delta(FOLDER / "delta.safetensors")
        assert copy.lookup(["a", "c"]).tolist() == [[-0.5, -0.5], [3, 4]]


def test_an_embedding_keeps_its_momentum():
    embedding = mk.load(FOLDER / "embedding.safetensors")
    with mk.GradientTape() as tape:
        loss = np.sum(embedding(["a"]))
    embedding.apply_gradients(tape.gradient(loss, embedding))
    assert embedding.lookup("a").tolist() == [-1.25, -1.25]


def test_values():
    assert (unpickled("sparse")[1:] @ np.array([1, 10])).numpy().tolist() == [20]
    assert unpickled("array").write(2, 3).stack().numpy().tolist() == [1, 2, 3]
    assert unpickled("map")["NP", 0].numpy().tolist() == [1, 2]
    assert unpickled("ragged").to_list() == [["a"], [], ["b", "c"]]
    assert (unpickled("ftrl").l1, unpickled("rmsprop").lr) == (0.5, 0.25)


def test_public_functions_and_classes_are_found_again():
    found = pickle.loads((FOLDER / "callables.pickle").read_bytes())
    assert len(found) > 200
    for name, value in found.items():
        module, _, member = name.rpartition(".")
        assert value is getattr(getattr(mk, module) if module else mk, member), name


def test_cases():
    cases = load_cases(FOLDER / "cases")
    assert len(cases) == 4 and '"tolerance"' in json.dumps(cases)
    assert not any(run_case(case, MapkitBackend()) for case in cases)


@pytest.mark.needs("sklearn")
@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
def test_an_encoder():
    encoder = unpickled("encoder", "sklearn.pickle")
    assert encoder.transform([["a", 1], ["b", 2]]).tolist() == [[1, 0], [0, 0]]
    assert encoder.partial_fit([["b", 2]]).transform([["b", 2]]).tolist() == [[2, 1]]


def new_models(torch):
    return {
        "bag": mk.torch.EmbeddingBag(2, init_std=0),
        "ids": torch.nn.Sequential(mk.torch.IdMap(4), torch.nn.Embedding(4, 1)),
    }


@pytest.mark.needs("torch")
@pytest.mark.parametrize(("name", "result"), [("bag", [[-1, -1]]), ("ids", [[[10], [20]]])])
def test_models(name, result):
    import torch

    loaded = new_models(torch)[name]
    loaded.load_state_dict(torch.load(FOLDER / "states.pt")[name])
    whole = torch.load(FOLDER / "modules.pt", weights_only=False)
    for model in (loaded, whole[name], whole[f"frozen {name}"]):
        assert model.eval()(torch.tensor(IDS)).tolist() == result
