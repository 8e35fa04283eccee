"""Seeded programs give what they gave in 0.2.0, bit for bit."""

import json
from pathlib import Path

import pytest
from programs import PROGRAMS, SEEDS

RECORD = json.loads((Path(__file__).parents[1] / "saved/0.2.0/programs.json").read_text())


@pytest.mark.filterwarnings("ignore:The counters .* are nearly full")
@pytest.mark.parametrize(
    "name", ["on_a_tape", pytest.param("in_pytorch", marks=pytest.mark.needs("torch"))]
)
def test_a_program_gives_what_it_gave(name):
    assert list(map(PROGRAMS[name], SEEDS)) == RECORD[name]
