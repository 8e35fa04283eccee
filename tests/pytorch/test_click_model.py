"""The click model learns, and its server ends up with the rows that were trained."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
unpack_tables = pytest.importorskip("mapkit.torch._packing").unpack_tables
pytestmark = [pytest.mark.needs(name) for name in ("torch", "matplotlib")]

SCRIPT = Path(__file__).parents[2] / "examples" / "click_model.py"


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(SCRIPT))
    log = example["made_up_log"](12_000)
    example["pq"].write_table(log.append_column("price", [[0.5] * len(log)]), "log.parquet")
    return example


def test_it_learns_and_serves_the_trained_rows(example):
    arguments = ["log.parquet", "--keep", "out", "--features", "user", "ad", "site", "tags"]
    subprocess.run([sys.executable, SCRIPT, *arguments], check=True, timeout=300)
    losses = json.loads(Path("out/serving.json").read_text())
    assert len(losses) == 11 and losses[-1] < 0.9 * losses[1] and Path("loss.png").exists()
    trained, served = torch.load("out/trained.pt"), torch.load("out/served.pt")
    torch.testing.assert_close(served, trained, rtol=0, atol=0)
    state, _ = unpack_tables(served["features._extra_state"].numpy())["tables.tags"]
    assert state.arrays["values"].shape == (200, 8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.parquet"], "cannot use absent.parquet"),
        ([str(SCRIPT)], "not a parquet file"),
        (["log.parquet"], "'price' is double"),
        (["log.parquet", "--label", "click"], "no column 'click', only clicked, user"),
        (["log.parquet", "--label", "ad", "--features", "user"], "'ad' must have both 0 and 1"),
        (["log.parquet", "--features", "user", "--keep", "."], "File exists"),
    ],
)
def test_it_names_what_is_wrong(example, monkeypatch, capsys, arguments, message):
    monkeypatch.setattr(sys, "argv", [SCRIPT.name, *arguments])
    with pytest.raises(SystemExit, match="2"):
        example["main"]()
    assert message in capsys.readouterr().err
