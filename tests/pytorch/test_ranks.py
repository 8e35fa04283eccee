"""Two ranks keep equal tables, which match those of one process on the joined batch."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.needs("torch")

SCRIPT = Path(__file__).with_name("ranks.py")
RANKS = runpy.run_path(str(SCRIPT))


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    ranks = [subprocess.Popen([sys.executable, SCRIPT, folder, str(rank)]) for rank in range(2)]
    try:
        assert [rank.wait(timeout=300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    return [torch.load(folder / str(rank)) for rank in range(2)]


@pytest.mark.parametrize("scenario", RANKS["SCENARIOS"])
def test_the_ranks_agree_with_each_other_and_with_one_process(outcomes, scenario):
    first, second = (each[scenario] for each in outcomes)
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    alone, ranked = RANKS["train"](scenario), RANKS["Model"](0, RANKS["SCENARIOS"][scenario][0])
    ranked.load_state_dict(first)
    for table, expected in zip(
        *((*m.features.tables.values(), m.other.table) for m in (ranked, alone)), strict=True
    ):
        keys, rows = expected.export()
        assert sorted(table.export()[0]) == sorted(keys) and expected.stats()["evicted"] > 0
        torch.testing.assert_close(table[keys], rows, rtol=1e-4, atol=1e-5)
    torch.testing.assert_close(ranked.head.state_dict(), alone.head.state_dict())


def test_ranks_without_a_group_are_told(outcomes):
    for outcome in outcomes:
        [warning] = outcome["warnings"]
        assert "process_group=torch.distributed.group.WORLD" in warning
