"""The text classifier learns from both of its formats, and names what is wrong with a file."""

import random
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.needs(name) for name in ("torch", "matplotlib")]

SCRIPT = Path(__file__).parents[2] / "examples" / "text_classifier.py"
TSV = "good\tA fine film\nbad\tDull, naïve\ngood\tfine\nbad\t?!\n"
LICENCE = "  1 The licence comes first, indented | with anything in it  \n"


def generated(line):
    """600 texts, in which only the last word tells the label."""
    chance = random.Random(0)
    return "".join(
        line.format(i=i, label=i % 3, text=f"w{chance.randrange(20)} topic{i % 3}")
        for i in range(600)
    )


def figures(output):
    """Rows, megabytes and accuracy: mapkit's, then the buckets'."""
    lines = re.findall(r"([\d,]+) +(\S+) MB +(\S+)% +\S+ s\n", output)
    return [[float(cell.replace(",", "")) for cell in line] for line in lines]


@pytest.fixture
def example():
    return runpy.run_path(str(SCRIPT))


@pytest.fixture
def run(example, tmp_path, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [SCRIPT.name, *arguments])
        try:
            status = example["main"]()
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    threads = torch.get_num_threads()
    yield run
    torch.set_num_threads(threads)


def test_the_script_learns_from_a_tsv(tmp_path):
    (tmp_path / "texts.tsv").write_text(generated("{label}\t{text}\n"))
    command = [sys.executable, "-W", "error", SCRIPT, tmp_path / "texts.tsv", "--epochs", "5"]
    command += ["--plot", tmp_path / "plot.png"]
    finished = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.startswith("600 texts with 3 labels; 60 are held out\n")
    ours, hashed = figures(finished.stdout)
    assert ours[0] == 23 < hashed[0]
    assert ours[1] == pytest.approx(hashed[1], abs=0.011)
    assert ours[2] > 95 and hashed[2] > 70
    assert "mapkit: 100%" in finished.stderr and "hashed: 100%" in finished.stderr
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_wordnet_gives_the_second_field_and_the_gloss(run, tmp_path):
    line = "{i:08} 0{label} n 01 noun{i} 0 001 @ 00001740 n 0000 | {text}  \n"
    (tmp_path / "data.noun").write_text(LICENCE + generated(line))
    status, output, _ = run("--wordnet", "data.noun")
    assert status == 0 and output.startswith("600 texts with 3 labels")
    rows, _, accuracy = figures(output)[0]
    assert rows == 23 and accuracy > 95
    assert (tmp_path / "accuracy.png").exists()


def test_held_out_words_get_no_rows(run, tmp_path):
    (tmp_path / "texts.tsv").write_text(generated("{label}\tonce{i}\n"))
    assert figures(run("texts.tsv", "--epochs", "2")[1])[0][0] == 540


@pytest.mark.parametrize(
    "text",
    [
        TSV,
        "\ufeff" + TSV,
        TSV.replace("\n", "\r\n"),
        TSV.replace("\n", "\r"),
        TSV.replace("\n", "\n\n \t\n"),
        TSV.replace("\n", "\t\t\n"),
        TSV.replace("\t", " \t "),
        TSV.replace("A fine", '"A\u2028fine'),
        TSV.replace("good", '"good"', 1),
        TSV.replace("ï", "i\u0308"),
        TSV.rstrip(),
        "Label\tText\n" + TSV,
    ],
)
def test_a_tsv_as_people_save_it(example, tmp_path, text):
    (tmp_path / "texts.tsv").write_bytes(text.encode())
    assert example["read"](tmp_path / "texts.tsv", example["tsv_cells"]) == [
        ("good", ["a", "fine", "film"]),
        ("bad", ["dull", "naïve"]),
        ("good", ["fine"]),
        ("bad", []),
    ]


@pytest.mark.parametrize(
    ("option", "content", "cause"),
    [
        ("--", b"a\tb\r\n\r\nc,d\r\n", "in.txt, line 3: expected a label, one tab and a text"),
        ("--", b"a\tb\n\tc\n", "in.txt, line 2: expected a label"),
        ("--", b"a\t\n", "in.txt, line 1: expected a label"),
        ("--", b"1\ta\tb\n", "in.txt, line 1: expected a label"),
        ("--", TSV.encode("cp1252"), "in.txt, line 2: not UTF-8"),
        ("--", TSV.encode("utf-16"), "in.txt, line 1: not UTF-8"),
        ("--", b"", "found 0 for 0 texts"),
        ("--", b"a\tb\na\tc\n", "found 1 for 2 texts"),
        ("--", b"one\ta\ntwo\ta\nsix\tb\n", "in the first column; found 3 for 3 texts"),
        ("--", None, "cannot read in.txt: No such file or directory\n"),
        ("--wordnet", None, "apt-get install wordnet-base"),
        ("--wordnet", LICENCE.encode() + b"01 03 n no bar\n", "in.txt, line 2: expected an offset"),
    ],
)
def test_a_bad_file_gets_one_line(run, tmp_path, option, content, cause):
    if content is not None:
        (tmp_path / "in.txt").write_bytes(content)
    status, output, error = run(option, "in.txt")
    assert (status, output, error.count("\n")) == (2, "", 1)
    assert cause in error and "in.txt" in error


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--epochs", "0"], "at least 1"),
        (["--plot", "absent/plot.png"], "cannot write absent/plot.png"),
        (["--plot", "plot.unknown"], "cannot write plot.unknown"),
    ],
)
def test_bad_options(run, tmp_path, arguments, cause):
    (tmp_path / "texts.tsv").write_text(TSV, encoding="utf-8")
    status, _, error = run("texts.tsv", *arguments)
    assert status == 2 and cause in error.splitlines()[-1]
