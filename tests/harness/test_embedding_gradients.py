"""The embeddings' gradient cases notice wrong gradients, and spare older backends and runners."""

import json

import numpy as np
import pytest
from loaded import CASES, PATHS

from mapkit._autodiff.op_rules import trainable
from mapkit.harness.backends.mapkit import MapkitBackend
from mapkit.harness.cases import CaseFileError, format_of, load_cases
from mapkit.harness.runner import is_supported, run_case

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
    residual_of = trainable.residual_of
    monkeypatch.setattr(trainable, "residual_of", lambda result: (None, residual_of(result)[1]))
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
    monkeypatch.setattr(trainable.LookupGradient, "of_weights", lambda *_: None)
    failure = run_case(CASES["EmbeddingBags/gradient/not_yet_admitted"], MapkitBackend())
    assert "gradient of weights" in failure.text


def test_a_backend_of_the_first_release_skips_just_these_cases():
    methods = {name: getattr(MapkitBackend(), name) for name in ("supports", "call", "gradient")}
    backend = type("Released", (), {**methods, "infer": MapkitBackend().infer})()
    skipped = {name for name, case in CASES.items() if not is_supported(case, backend)}
    prefixes = "EmbeddingLookup/gradient/", "EmbeddingBags/gradient/"
    assert skipped == {name for name in CASES if name.startswith(prefixes)}


def test_only_the_files_that_need_format_2_have_it(tmp_path):
    for path in PATHS.cases.glob("*.json"):
        document = json.loads(path.read_bytes())
        cases = [CASES[case["name"]] for case in document["cases"]]  # where `shapes_of` has steps
        assert set(map(format_of, cases)) == {document["format"]}
    text = (PATHS.cases / "EmbeddingLookup.format2.json").read_text()
    (tmp_path / "mine.json").write_text(text.replace('"format": 2', '"format": 1'))
    with pytest.raises(CaseFileError, match="row_gradients needs format 2"):
        load_cases(tmp_path)
