"""Whatever happens to the trainer, the files on disk and the next delta form one chain."""

import os

import pytest
from chains import Chain
from common import both_key_dtypes

import mapkit as mk

pytestmark = pytest.mark.filterwarnings("ignore:The counters .* are nearly full")


@both_key_dtypes
@pytest.mark.parametrize("counters", [200, None])
@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 40), marks=pytest.mark.slow)])
def test_the_files_on_disk_replay_after_each_event(
    key_dtype, counters, seeds, tmp_path, monkeypatch
):
    monkeypatch.setattr(os, "fsync", lambda _: None)  # only to be quick
    seen = set()
    for seed in seeds:
        (folder := tmp_path / str(seed)).mkdir()
        settings = {"seed": seed, "counters": counters, "track_changes": True}
        trainer = mk.Embedding(2, key_dtype, optimizer=mk.optimizers.Adam(0.1), **settings)
        (chain := Chain(trainer, folder, seed)).run(50)
        seen |= chain.seen
    copies = {f"followed as {dtype}" for dtype in (None, "float32", "int8")}
    assert seen == {"ctrl-c", "memory", "folder", "resumed", *copies}
