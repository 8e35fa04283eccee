"""The spec against a copy of TensorFlow's op registry. CI compares it with the real one too."""

import copy
import json

import pytest
from loaded import SPEC

from conformance.registry import RECORD, all_differences

DEFINITIONS = json.loads(RECORD.read_text())


@pytest.fixture(autouse=True)
def spec_read_once(monkeypatch):
    monkeypatch.setattr("conformance.registry.load_spec", lambda folder: SPEC)


def test_every_shared_op_has_tensorflows_signature():
    assert all_differences(DEFINITIONS) == []


def test_each_kind_of_difference_is_noticed():
    changed = copy.deepcopy(DEFINITIONS)
    changed["SparseConcat"]["inputs"][0][2] = False
    changed["SparseReduceSum"]["attrs"]["T"]["dtypes"] += ["string", "float8_e9m9"]
    changed["SparseReorder"]["outputs"][0][1] = "int32"
    changed["SparseReshape"]["parameters"].reverse()
    changed["SparseSplit"]["attrs"]["num_split"]["type"] = "float"
    changed["SparseToDense"]["attrs"]["validate_indices"]["default"] = False
    assert [each.partition(": mapkit")[0] for each in all_differences(changed)] == [
        "SparseConcat: inputs",
        "SparseReduceSum: T lacks string",
        "SparseReorder: outputs",
        "SparseReshape: parameters",
        "SparseSplit: the type of num_split",
        "SparseToDense: the default of validate_indices",
        "The porting guide does not name the dtype float8_e9m9",
    ]
