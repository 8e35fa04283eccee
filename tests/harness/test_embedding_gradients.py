"""The embeddings' gradient cases notice wrong gradients, and spare older backends."""

import numpy as np
import pytest
from loaded import CASES

from mapkit._autodiff.op_rules import trainable
from mapkit._native.text.strings import Strings
from mapkit._stores.reading import Read, sum_by_key
from mapkit.harness.backends.mapkit import MapkitBackend
from mapkit.harness.runner import run_case, what_is_lacking

each_case = pytest.mark.parametrize(
    "case", [CASES[f"Embedding{op}/gradient/not_yet_admitted"] for op in ("Lookup", "Bags")]
)


def changing_rows(change):
    class Changing(MapkitBackend):
        def embedding_gradient(self, *arguments):
            *others, rows = super().embedding_gradient(*arguments)
            return [*others, change(*rows)]

    return Changing()


@each_case
def test_a_gradient_for_an_absent_key_is_caught(case, monkeypatch):
    def of_every_key(read, given):
        request = read._requests[0]
        bags = () if request.splits is None else (request.splits, request.weights, read._mode)
        key_bytes = 0 if isinstance(request.keys, Strings) else request.keys.itemsize
        return [sum_by_key(key_bytes, request.keys, given[0], *bags)]

    monkeypatch.setattr(Read, "gradients", of_every_key)
    assert "gradient of the rows" in run_case(case, MapkitBackend()).text


@each_case
@pytest.mark.parametrize(
    "change",
    [
        lambda keys, values: None,
        lambda keys, values: (keys[::-1], values),
        lambda keys, values: (keys, values * 2),
        lambda keys, values: (keys, values.astype(np.float64)),
        lambda keys, values: (keys.repeat(2), values.repeat(2, axis=0)),
    ],
)
def test_wrong_rows_are_caught(case, change):
    assert "gradient of the rows" in run_case(case, changing_rows(change)).text


@each_case
def test_the_keys_may_come_in_any_order(case):
    assert run_case(case, changing_rows(lambda keys, values: (keys[::-1], values[::-1]))) is None


def test_a_missing_gradient_of_the_weights_is_caught(monkeypatch):
    gradients = trainable._make_backward
    monkeypatch.setattr(trainable, "_make_backward", lambda *given: gradients(*given[:2], None))
    failure = run_case(CASES["EmbeddingBags/gradient/not_yet_admitted"], MapkitBackend())
    assert "gradient of weights" in failure.text


def test_a_backend_of_the_first_release_skips_just_these_cases():
    methods = {name: getattr(MapkitBackend(), name) for name in ("supports", "call", "gradient")}
    backend = type("Released", (), {**methods, "infer": MapkitBackend().infer})()
    skipped = {name for name, case in CASES.items() if what_is_lacking(case, backend)}
    prefixes = tuple(f"Embedding{op}/gradient/" for op in ("Lookup", "Bags", "Read"))
    assert skipped == {name for name in CASES if name.startswith(prefixes)}
