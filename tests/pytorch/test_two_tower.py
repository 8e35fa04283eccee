"""The two-tower example learns, and its frozen model gives the same scores in ONNX Runtime."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.needs(name) for name in ("torch", "matplotlib", "onnxruntime")]

SCRIPT = Path(__file__).parents[2] / "examples" / "two_tower.py"


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(SCRIPT))
    rows = example["made_up_log"](30_000).to_pylist()
    Path("log.csv").write_text("who,item\n" + "".join(f"u{r['user']},{r['item']}\n" for r in rows))
    return example


def test_it_learns_and_exports(example):
    command = [sys.executable, SCRIPT, "log.csv", "--user", "who"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True)
    rate, by_chance = map(float, re.search(r": (\S+); by chance, (\S+)", done.stdout).groups())
    assert rate > 10 * by_chance and float(re.search(r"at most (\S+)\.", done.stdout)[1]) < 1e-4
    made = {path.name for path in Path("two_tower").iterdir()}
    assert made >= {"hit_rate.png", "model.onnx", "users.safetensors"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["absent.csv"], "cannot use absent.csv"), (["log.csv"], "no column 'user', only who, item")],
)
def test_it_names_what_is_wrong(example, monkeypatch, capsys, arguments, message):
    monkeypatch.setattr(sys, "argv", [SCRIPT.name, *arguments])
    with pytest.raises(SystemExit, match="2"):
        example["main"]()
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("delimiter", ",;\t")
def test_ids_in_a_csv_file_stay_apart(example, delimiter):
    rows = [("user", "item", "n"), ("007", 2**64 - 1, 5), ("7", 2**64 - 2, -5), ("", 1, 1)]
    rows += [("7 ", 2**64 - 1, 5)]
    Path("ids.csv").write_text("".join(delimiter.join(map(str, row)) + "\n" for row in rows))
    log = example["read"](Path("ids.csv"), ["user", "item", "n"])
    ids = [example["as_ids"](column, Path("saved")).tolist() for column in log.columns]
    assert ids == [[0, 1, 1], [0, 1, 0], [5, -5, 5]]
