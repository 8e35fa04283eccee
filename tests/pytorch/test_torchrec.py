"""IdMaps with TorchRec."""

import subprocess
import sys
from pathlib import Path

import pytest
from common import run_python

pytestmark = [pytest.mark.needs("torch"), pytest.mark.needs("torchrec")]


def test_sharded_rows_match_one_process():
    script = Path(__file__).parents[2] / "examples" / "torchrec_ids.py"
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert "2 ranks match one process" in done.stdout, done.stderr


def test_a_keyed_jagged_tensor_keeps_all_but_its_ids():
    script = """
        import logging, warnings
        logging.disable(logging.WARNING)
        warnings.simplefilter("ignore")  # TorchRec's own
        import torch, mapkit.torch
        from torchrec import KeyedJaggedTensor

        values, weights = torch.tensor([70, 80, 5, 70]).int(), torch.arange(4.0)
        for lengths, strides in [([2, 0, 1, 0, 0, 1], None), ([2, 1, 0, 1], [[1], [2], [1]])]:
            batch = KeyedJaggedTensor(
                ["a", "ready", "b"], values, weights, torch.tensor(lengths),
                stride_per_key_per_rank=strides,
            )
            items = mapkit.torch.IdMap(9)
            found = mapkit.torch.IdMaps({"a": items, "b": items})(batch)
            assert found.values().tolist() == [1, 2, 5, 1] and found.keys() == batch.keys()
            assert found.weights() is weights and found.lengths().tolist() == lengths
            assert found.stride_per_key() == batch.stride_per_key()
            frozen = mapkit.torch.freeze(mapkit.torch.IdMaps({"a": items, "b": items}))(batch)
            assert frozen.values().equal(found.values()) and frozen.weights() is weights
            if strides is None:
                rows = mapkit.torch.EmbeddingCollection({"a": 2, "b": 3}, mode={"a": "sum"})
                torch.testing.assert_close(rows(batch), mapkit.torch.freeze(rows)(batch))
            print(found["b"].values().tolist())
    """
    assert run_python(script).split() == ["[1]", "[1]"]
