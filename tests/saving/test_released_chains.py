"""Chains of deltas in saved/: a sharded one of 0.2.0, and those of the fourth file format."""

import pickle
from pathlib import Path

import pytest

import mapkit as mk

SAVED = Path(__file__).parents[1] / "saved"
V4 = SAVED / "v4"
AFTER_THE_DELTA = [0, 7, 3, 4, 5, 6]


@pytest.mark.parametrize("folder", [SAVED / "0.2.0", V4], ids=lambda folder: folder.name)
def test_a_sharded_base_and_its_delta(folder):
    served = mk.load(folder / "shards").for_serving()
    served.apply_delta(folder / "shards_delta")
    assert served[list("abcdef")].ravel().tolist() == AFTER_THE_DELTA


def test_a_merged_serving_copy():
    served = mk.load(V4 / "merged.safetensors")
    served.apply_delta(V4 / "shards_delta")
    assert served[list("abcdef")].ravel() == pytest.approx(AFTER_THE_DELTA)


def opened(name):
    path = V4 / name
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else mk.load(path)


@pytest.mark.parametrize("name", ["base.safetensors", "backup.safetensors", "backup.pickle"])
def test_each_snapshot_takes_the_delta(name):
    (emb := opened(name)).apply_delta(V4 / "delta.safetensors")
    emb(["seen", "new"])
    assert emb.export()[0].tolist() == ["b", "seen"] and emb.stats().delta_number == 1


@pytest.mark.parametrize("name", ["backup.safetensors", "backup.pickle"])
def test_a_trainer_that_resumes_writes_the_next_delta(name, tmp_path):
    opened(name).save_delta(tmp_path / "delta")
    (emb := opened("base.safetensors")).apply_delta(tmp_path / "delta")
    emb(["seen", "new"])
    assert emb.export()[0].tolist() == ["a", "b", "seen"]


def test_a_base_of_the_second_format_goes_on_with_new_deltas(tmp_path):
    trainer, replica = (mk.load(SAVED / "v2/tracked.safetensors") for _ in range(2))
    trainer.assign(["new"], [[1, 2]])
    trainer.save_delta(tmp_path / "delta")
    replica.apply_delta(tmp_path / "delta")
    assert replica.get("new") == [1, 2]
