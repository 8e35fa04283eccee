"""Two ranks keep equal tables, which match those of one process on the joined batch."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from common import whole_state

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
    alone, models = RANKS["train"](scenario), []
    for each in outcomes:
        models.append(ranked := RANKS["model_for"](scenario, seed=0))
        ranked.load_state_dict(each[scenario])
    first, second = (
        [*map(whole_state, (*m.features.tables.values(), m.other.table))] for m in models
    )
    assert first == second
    torch.testing.assert_close(*(each.head.state_dict() for each in models), rtol=0, atol=0)
    for table, expected in zip(
        *((*m.features.tables.values(), m.other.table) for m in (ranked, alone)), strict=True
    ):
        keys, rows = expected.export()
        assert sorted(table.export()[0]) == sorted(keys) and expected.stats()["evicted"] > 0
        torch.testing.assert_close(table[keys], rows, rtol=1e-4, atol=1e-5)
    torch.testing.assert_close(ranked.head.state_dict(), alone.head.state_dict())


@pytest.mark.parametrize("habit", [each.__name__ for each in RANKS["HABITS"]])
def test_only_the_layer_is_swapped(outcomes, habit):
    (ours, theirs), (others, _) = (each[habit] for each in outcomes)
    torch.testing.assert_close(ours, others, rtol=0, atol=0)
    most = 1e-4 if habit == "with_compression" else 1e-5  # torch's rows go as float16
    torch.testing.assert_close(ours, theirs, rtol=0, atol=most)


@pytest.mark.parametrize("way", ["wrapped", "by its group"])
def test_every_rank_gives_the_ids_of_one_process(outcomes, way):
    by_step = zip(
        RANKS["numbered"]("alone"), *(each[f"ids {way}"] for each in outcomes), strict=True
    )
    for alone, first, second in by_step:
        joined = {name: torch.cat([first[name], second[name]]) for name in alone}
        torch.testing.assert_close(joined, alone)


def test_rows_that_fsdp_shards_match_one_process(outcomes):
    alone = RANKS["numbered_under_fsdp"]()
    for each in outcomes:
        (model := RANKS["tied_rows"]()).load_state_dict(each["ids under FSDP"])
        assert model[0].keys().tolist() == [70, 50, 60]
        torch.testing.assert_close(model[1].weight, alone["1.weight"])


def test_rows_that_any_rank_reads_without_admitting_learn_and_stay_on_all(outcomes):
    assert [each["without admitting"] for each in outcomes] == [{0: 3.5, 1: 3.5, 9: -1}] * 2


def test_what_cannot_work_is_refused_on_every_rank(outcomes):
    for outcome in outcomes:
        assert all(cause in message for cause, message in outcome["refusals"].items())
