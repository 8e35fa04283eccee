"""Every example runs as a script and prints what it should."""

import re
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, *arguments):
    command = [sys.executable, "-W", "error", EXAMPLES / name, *arguments]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (finished.returncode, finished.stderr) == (0, "")
    return finished.stdout


def test_recurrent_net_learns():
    before, after = map(float, re.findall(r": (\S+)\n", run("recurrent_net.py")))
    assert before > 0.5
    assert after < 0.01


def test_logistic_regression_learns():
    accuracies = re.findall(r"accuracy (\S+)%", run("logistic_regression.py"))
    assert 90 < float(accuracies[-1]) > float(accuracies[0])


def test_dynamic_programming_finds_the_cheapest_path():
    output = run("dynamic_programming.py")
    total = float(re.match(r"Least cost: (\S+), from 49 memoised cells", output)[1])
    marked = [float(cost) for cost in re.findall(r"\[(.*?)\]", output)]
    assert len(marked) == 13
    assert abs(sum(marked) - total) < 13 * 0.05
    assert output.endswith("The gradient marks the cheapest of all 924 paths\n")


def test_demo_on_a_small_file(tmp_path):
    path = tmp_path / "words.txt"
    path.write_text("to be, or not to be: naïve\n", encoding="utf-8")
    output = run("demo.py", path)
    assert ": 7 (5 distinct)" in output
    assert "mapkit's ids equal the dict's" in output
