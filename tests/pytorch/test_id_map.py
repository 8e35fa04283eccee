"""IdMap and IdMaps. test_ranks.py has them on several ranks."""

import copy
import datetime as dt
import io
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mapkit as mk
from mapkit.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    ResourceExhaustedError,
    UnimplementedError,
)

torch = pytest.importorskip("torch")
mt = pytest.importorskip("mapkit.torch")
pytestmark = pytest.mark.needs("torch")

KINDS = {
    "int": (mk.int64, lambda n: (n - 4) * 2**59),
    "uint": (mk.uint64, lambda n: 2**64 - 1 - n),
    "str": (str, lambda n: "é" * n),
    "float": (mk.float32, lambda n: n / 4),
    "date": ("datetime64[D]", lambda n: dt.date(2020, 1, 1 + n)),
    "pair": ((str, mk.int8), lambda n: ("ab"[n % 2], n // 2)),
}


@pytest.mark.parametrize("kind", KINDS)
@given(
    batches=st.lists(st.tuples(st.lists(st.none() | st.integers(0, 9)), st.booleans()), max_size=5),
    settings=st.tuples(st.integers(1, 3), st.booleans(), st.integers(1, 3), st.booleans()),
)
def test_it_agrees_with_a_dict(kind, batches, settings):
    (dtype, key_of), (oov, pads, min_count, refuses) = KINDS[kind], settings
    padding, when_full = key_of(0) if pads else None, "error" if refuses else "oov"
    ids = mt.IdMap(
        pads + oov + 4, dtype, num_oov_ids=oov, padding_key=padding, min_count=min_count,
        when_full=when_full,
    )  # fmt: skip
    known, counts, hashed = {}, Counter(), {}
    for numbers, is_training in batches:
        keys = [None if n is None else key_of(n) for n in numbers]
        real = [key for key in keys if key is not None and key != padding]
        after = counts + Counter(real)
        due = [k for k in dict.fromkeys(real) if after[k] >= min_count and k not in known]
        ids.train(is_training)
        if is_training and refuses and len(known) + len(due) > 4:
            with pytest.raises(ResourceExhaustedError, match="when_full='oov'"):
                ids(keys)
            continue
        if is_training:
            counts = after
            known |= {k: pads + oov + len(known) + n for n, k in enumerate(due[: 4 - len(known)])}
        for key, found in zip(keys, ids(keys).tolist(), strict=True):
            if key in known or (pads and key not in real):
                assert found == known.get(key, 0)
            else:
                assert pads <= found < pads + oov and hashed.setdefault(key, found) == found
        assert ids.keys(list(known.values()), None).tolist() == list(known)


def test_unknown_integers_spread_over_their_ids():
    found = mt.IdMap(10, num_oov_ids=10).eval()(np.arange(1000) * 1000)
    assert 70 < found.bincount().min() <= found.bincount().max() < 130


def test_when_keys_are_admitted():
    ids = mt.IdMap(9)
    with torch.no_grad():
        ids([1])
    with torch.inference_mode():
        ids([2])
    ids.requires_grad_(False)([3])
    ids.requires_grad_()
    assert ids([3], admit=False).tolist() == ids.eval()([4]).tolist() == [0]
    assert ids.train()(torch.tensor([[5, 6]], dtype=torch.int32)).tolist() == [[1, 2]]
    assert ids.keys().tolist() == [5, 6] and (ids.first_id, ids.num_ids) == (1, 9)


def test_the_rows_are_torchs():
    model = torch.nn.Sequential(mt.IdMap(4, str), torch.nn.Embedding(4, 1))
    torch.nn.init.zeros_(model[1].weight)
    model(["a", "b", "a"]).sum().backward()
    torch.optim.SGD(model.parameters(), 1).step()
    assert model[1].weight.flatten().tolist() == [0, -2, -1, 0]
    assert model.to("meta")(["a"]).is_meta


@pytest.mark.parametrize("make", [mk.ragged, pa.array, pl.Series, pd.Series])
def test_ragged_rows_give_a_jagged_tensor(make):
    ids = mt.IdMap(9, str)
    found = ids(make([["a", "b"], [], ["a"]]))
    assert [row.tolist() for row in found.unbind()] == [[1, 2], [], [1]]
    assert ids.keys(found).to_list() == [["a", "b"], [], ["a"]]


def test_a_jagged_tensor_keeps_its_shape():
    rows = torch.nested.nested_tensor_from_jagged(torch.tensor([7, 8, 7]), torch.tensor([0, 2, 3]))
    found = mt.IdMap(9)(rows)
    assert found.shape == rows.shape and found.values().tolist() == [1, 2, 1]


def test_without_ids_for_unknown_keys():
    ids = mt.IdMap(2, str, num_oov_ids=0)
    with pytest.raises(InvalidArgumentError, match=r"keys\[1\] is null"):
        ids(["x", None])
    assert ids(["a", "b"]).tolist() == [0, 1]
    with pytest.raises(InvalidArgumentError, match="'c' is unknown"):
        ids.eval()(["a", "c"])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: mt.IdMap(0), "at least 1"),
        (lambda: mt.IdMap(2, num_oov_ids=2, padding_key=0), "cover the ids"),
        (lambda: mt.IdMap(9, num_oov_ids=0, min_count=2), "cannot be 0"),
        (lambda: mt.IdMap(9, when_full="evict"), "when_full must be"),
        (lambda: mt.IdMap(9, min_count=0), "min_count"),
        (lambda: mt.IdMap(9, process_group="all"), "process_group must be"),
        (lambda: mt.IdMap(9)(["a"]), "keys are strings"),
        (lambda: mt.IdMap(9)(torch.ones(1)), "keys are float32"),
        (lambda: mt.IdMap(9, mk.int8)([300]), "cannot hold"),
        (lambda: mt.IdMap(9)(mk.SparseTensor([[0]], [1], [1])), "no sparse tensor"),
        (lambda: mt.IdMap(9).keys([0]), "id 0 has no key"),
        (lambda: mt.IdMap(9).keys([1]), "the map is empty"),
        (lambda: mt.IdMap(9)([1], admit="no"), "admit"),
        (lambda: mt.IdMaps({"a": 9}), "to an IdMap each"),
        (lambda: mt.IdMaps({"a": mt.IdMap(9)})({"b": [1]}), "no feature 'a'"),
        (lambda: mt.IdMaps({"a": mt.IdMap(9)})({"a": ["x"]}), "feature 'a': The keys are"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(InvalidArgumentError, match=words):
        call()


def test_a_worker_cannot_admit_keys():
    loader = torch.utils.data.DataLoader([1], num_workers=1, collate_fn=mt.IdMap(9))
    with pytest.raises(FailedPreconditionError, match="only a copy of this IdMap"):
        next(iter(loader))


def features(**settings):
    items = mt.IdMap(5, **settings)
    return mt.IdMaps({"user.name": mt.IdMap(5, str), "items": items, "training": items})


BATCH = {"user.name": ["a", "b"], "items": [7, 8], "training": [[9, 7], [7, 7]], "other": [0, 0]}
IDS = {"user.name": [1, 2], "items": [1, 2], "training": [[3, 1], [1, 1]]}


def as_lists(found):
    return {name: [row.tolist() for row in each.unbind()] for name, each in found.items()}


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_features(make):
    ids = features()
    assert as_lists(ids(make(BATCH))) == IDS and ids.maps["items"] is ids.maps["training"]


def test_a_full_map_changes_no_other():
    ids = features()
    with pytest.raises(
        ResourceExhaustedError, match="room for 4 more keys, but the batch brings 5"
    ):
        ids(BATCH | {"items": [1, 2, 3]})
    assert [len(each.vocabulary) for each in ids.maps.values()] == [0, 0, 0]


@pytest.mark.parametrize("bad", [[2], mk.SparseTensor([[0]], [1], [1])])
def test_a_refused_feature_changes_no_other(bad):
    ids = mt.IdMaps({"a": mt.IdMap(9), "b": mt.IdMap(9, num_oov_ids=0).eval()})
    with pytest.raises(InvalidArgumentError, match="The feature 'b'"):
        ids({"a": [1], "b": bad})
    assert len(ids.maps["a"].vocabulary) == 0


def by_safetensors(model, fresh):
    from safetensors.torch import load, save

    fresh.load_state_dict(load(save(model.state_dict())))
    return fresh


def by_torch(model, fresh):
    torch.save(model.state_dict(), file := io.BytesIO())
    fresh.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    return fresh


@pytest.mark.parametrize(
    "travel",
    [
        by_safetensors,
        by_torch,
        lambda m, _: copy.deepcopy(m),
        lambda m, _: pickle.loads(pickle.dumps(m)),
    ],
)
def test_keys_and_counts_travel(travel):
    (ids := features(min_count=2))(BATCH)
    twin = travel(ids, features(min_count=2))
    batch = BATCH | {"items": [9, 5], "training": [[7]]}
    assert as_lists(twin(batch)) == IDS | {"items": [2, 0], "training": [[1]]}
    assert len(ids.maps["items"].vocabulary) == 1


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (lambda: mt.IdMap(9, num_oov_ids=2), "num_oov_ids is 1"),
        (lambda: mt.IdMap(9, padding_key=0), "every id would differ"),
        (lambda: mt.IdMap(2), "no room for its 2 keys"),
        (lambda: mt.IdMap(9, str), "key dtype"),
    ],
)
def test_a_checkpoint_that_would_change_ids_is_refused(other, words):
    (ids := mt.IdMap(3))([7, 8])
    with pytest.raises(RuntimeError, match=words):
        (other := other()).load_state_dict(ids.state_dict())
    assert len(other.vocabulary) == 0
    (larger := mt.IdMap(99)).load_state_dict(ids.state_dict())
    assert larger([8, 9]).tolist() == [2, 3]


def test_an_averaged_model_takes_the_keys_with_the_rows():
    model = torch.nn.Sequential(mt.IdMap(9), torch.nn.Embedding(9, 1))
    original = torch.optim.swa_utils.AveragedModel(model).eval()
    for key, averaged in enumerate([pickle.loads(pickle.dumps(original)), original]):
        rows = model([key])
        assert len(averaged.module[0].vocabulary) == 0
        averaged.update_parameters(model)
        assert torch.equal(averaged([key]), rows)


def test_decay_forgets_counts():
    (ids := mt.IdMap(9, min_count=2))([7])
    ids.decay_counts()
    assert [ids([7]).item() for _ in range(2)] == [0, 1]


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_a_checkpoint_counts_once_and_reads_the_same(use_reentrant):
    from torch.utils.checkpoint import checkpoint

    ids, rows = mt.IdMap(3, min_count=2), torch.nn.Embedding(3, 1)
    scale = torch.ones((), requires_grad=True)
    reads = [
        checkpoint(
            lambda x, keys: (x * rows(ids(keys))).sum(), scale, keys, use_reentrant=use_reentrant
        )
        for keys in (torch.tensor([7, 8]), torch.tensor([7]))
    ]
    sum(reads).backward()
    assert rows.weight.grad.flatten().tolist() == [2, 1, 0] and ids.keys().tolist() == [7]


def test_it_compiles_in_one_graph():
    from torch._dynamo.testing import CompileCounterWithBackend

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.ids, self.alone = mt.IdMaps({"a": mt.IdMap(9), "b": mt.IdMap(9)}), mt.IdMap(9)
            self.rows = torch.nn.Embedding(9, 1)

        def forward(self, batch):
            self.alone(batch["a"])  # its result is unused, and it must still admit
            return self.rows(self.ids(batch)["b"])

    backend, models = CompileCounterWithBackend("aot_eager"), [Model(), Model()]
    for model in models:
        compiled = torch.compile(model, backend=backend, fullgraph=True)
        for start in (5, 6):
            compiled({"a": torch.tensor([start]), "b": torch.tensor([[start, 1]])}).sum().backward()
        assert model.alone.keys().tolist() == [5, 6]
        assert model.rows.weight.grad.flatten().tolist()[:5] == [0, 1, 2, 1, 0]
    assert backend.frame_count == 1
    with torch.no_grad():
        compiled({"a": torch.tensor([9]), "b": torch.tensor([[9, 9]])})
    assert len(model.alone.vocabulary) == 2


def test_a_jagged_tensor_compiles():
    rows = torch.nested.nested_tensor_from_jagged(torch.tensor([7, 8, 7]), torch.tensor([0, 2, 3]))
    found = torch.compile(mt.IdMap(9), backend="aot_eager", fullgraph=True)(rows)
    assert found.values().tolist() == [1, 2, 1]


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
def test_a_trace_is_refused():
    with pytest.raises(UnimplementedError, match="trace"):
        torch.jit.trace(mt.IdMap(9), torch.tensor([1]))
