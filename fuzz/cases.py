"""A case file is refused with its cause, or else its cases run, and fail only as cases do."""

import contextlib
import functools
import json
import re
import warnings
from pathlib import Path
from random import Random
from typing import Any, cast

from fuzz.driver import is_readable
from fuzz.mutation import DTYPES, few, mutate_bytes, mutate_tree, to_json
from mapkit import errors
from mapkit._base.paths import ProjectPaths
from mapkit.harness import Program, page, reports
from mapkit.harness.backends.mapkit import MapkitBackend
from mapkit.harness.cases import FORMAT_VERSION, CaseFileError, digest, load_cases
from mapkit.harness.child import Result
from mapkit.harness.comparison import Strictness
from mapkit.harness.runner import CaseRunner
from mapkit.harness.snippet import snippet

_WORDS = [*DTYPES, "inf", "$DIR", "$ID", "core", "fix", "accepts", "a/b/c", str(2**63), "\xff"]
_WORDS += ["..", "1.txt"]
_ARGUMENTS: list[Any] = [{"output": [0, 0]}, {"stack": [{"output": [0, 0]}]}, {"shape": None}]
_ARGUMENTS += [{"element": [{"output": [0, 0]}, 0]}, {"file": "a"}]
_ARGUMENTS += [{"list": [{"output": [0, 0]}]}, {"handle": True}]


def make(random: Random) -> dict[str, bytes]:
    cases = json.loads(random.choice(_samples()))
    document = {"format": random.randint(1, FORMAT_VERSION), "cases": cases}
    for _ in few(random):
        if random.random() < 0.5:
            _reshape(random, cases)
        else:
            mutate_tree(random, document, _WORDS + _ARGUMENTS)
    text = to_json(random, document).encode()
    return {"cases.json": mutate_bytes(random, text) if random.random() < 0.05 else text}


def _reshape(random: Random, cases: Any) -> None:
    """Changes that keep a file valid, and so reach the runner."""
    with contextlib.suppress(LookupError, TypeError, AttributeError):  # an earlier change broke it
        steps = cases[0]["steps"]
        step, other = random.choice(steps), random.choice(steps)
        name = random.choice(list(step["arguments"]))
        match random.randrange(7):
            case 0:
                steps.append(json.loads(json.dumps(step)))
            case 1:
                step["unordered"] = True
            case 2:
                arguments = [*other["arguments"].values(), *_ARGUMENTS[:-1]]
                step["arguments"][name] = json.loads(json.dumps(random.choice(arguments)))
            case 3:
                shape = random.choice([[0], [0, 2], [2**40, 0], [0, 2**40], [0] * 64])
                random.choice([step["arguments"][name], *step["outputs"]])["tensor"].update(
                    shape=shape, data=[]
                )
            case 4:
                step["loop"] = {"length": random.randint(1, 2), "count": random.randint(1, 3)}
            case _:
                mutate_tree(random, step["arguments"][name], _WORDS)


def check(folder: Path) -> str:
    warnings.filterwarnings("ignore", category=UserWarning)  # about a changed text file
    try:
        cases = load_cases(folder)
    except CaseFileError as error:
        assert is_readable(error), "the refusal is not readable"
        return "refused"
    results = []
    for case in cases:
        digest(case)
        compile(snippet(case), "snippet", "exec")
        for runner in _RUNNERS:
            failure = runner.run(case)
            blames = re.search("breaks the interface: (.*)", failure.text if failure else "")
            if blames and "handle_shape" not in json.dumps(case):  # only a run can check that shape
                raise AssertionError(f"{blames[1]}, for which the backend is blamed")
        results.append((case, Result("failed", *failure) if failure else Result("passed")))
    run = reports.Run("mapkit", None, results, [], False)
    for write in (reports.as_text, reports.as_json, reports.as_junit, page.as_html):
        write(run).encode()
    return "passed" if all(result.status == "passed" for _, result in results) else "failed"


class _Backend(MapkitBackend):
    """Opens no file but the case's own, whatever path a change has made."""

    def call(self, op: str, arguments: dict[str, Any]) -> list[Any]:
        if re.search(r"/dev/|\.\./", str(arguments.get("filename"))):
            raise errors.NotFoundError("outside the case's folder")
        return super().call(op, arguments)


class _Compiling:
    def supports(self, op: str) -> bool:
        return True

    def run(self, program: Program) -> list[Any]:
        return program.trace(_Backend().call, program.inputs)


_RUNNERS = [CaseRunner(cast(Any, _Compiling()), Strictness()), CaseRunner(_Backend(), Strictness())]


@functools.cache
def _samples() -> list[str]:
    """Each case of the suite, after the one that it names, if any."""
    samples = []
    for path in sorted(ProjectPaths.of_this_package().cases.glob("*.json")):
        cases = {case["name"]: case for case in json.loads(path.read_bytes())["cases"]}
        for case in cases.values():
            source = [cases[case["shapes_of"]]] if "shapes_of" in case else []
            samples.append(json.dumps([*source, case]))
    return samples
