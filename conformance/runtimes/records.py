"""The recorded results of each runtime: the harness's JSON report, without the cases' calls."""

import json
from contextlib import closing
from pathlib import Path

from mapkit._base.paths import ProjectPaths
from mapkit.harness.cases import kind_of, load_cases
from mapkit.harness.comparison import Strictness
from mapkit.harness.isolation import IsolatedBackend
from mapkit.harness.reports import as_json
from mapkit.harness.suite import run_suite
from mapkit.harness.tensors import Json

_SECONDS_FOR_A_CASE = 120
_NEED_OTHER_METHODS = ("gradient", "shapes")


def path_of(runtime: str) -> Path:
    return Path(__file__).with_name(f"{runtime}.json")


def read(runtime: str) -> Json:
    record: Json = json.loads(path_of(runtime).read_bytes())
    return record


def recorded_cases() -> list[Json]:
    """The cases that eager TensorFlow passes, and that are programs."""
    cases = load_cases(ProjectPaths.of_this_package().cases)
    return [x for x in cases if x["mark"] == "core" and kind_of(x) not in _NEED_OTHER_METHODS]


def run(runtime: str, cases: list[Json]) -> str:
    """The text of a record of these cases."""
    backend = IsolatedBackend(runtime, _SECONDS_FOR_A_CASE, Strictness("none"))
    with closing(backend):
        report, interrupt = run_suite(runtime, backend, cases, recorded_cases(), [])
    if interrupt:
        raise interrupt
    for number, (case, result) in enumerate(report.results):
        detail = result.detail.partition("\n  its calls:")[0]
        report.results[number] = case, result._replace(detail=detail)
    return as_json(report)
