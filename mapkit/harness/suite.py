"""Runs many cases and sums them up, also when the run is cut short."""

from contextlib import closing

from mapkit._base.progress import progress_bar
from mapkit.harness.backends import command
from mapkit.harness.backends.discovery import BackendError
from mapkit.harness.isolation import IsolatedBackend, Result
from mapkit.harness.reports import Run
from mapkit.harness.snippet import json_calls, snippet
from mapkit.harness.tensors import Json
from mapkit.harness.verdicts import (
    NOT_TRIED,
    WithControls,
    expects_an_error,
    is_known_failure,
    judge,
    stale_patterns,
)

_LOSSES = ("aborts", "hangs", "invalid")  # the outcomes after which a backend may start afresh


def run_suite(
    name: str, backend: IsolatedBackend, cases: list[Json], every_case: list[Json], known: list[str]
) -> tuple[Run, KeyboardInterrupt | None]:
    """Runs `cases`, which are among `every_case`, and closes the backend."""
    follows_marks = name == "tensorflow" and backend.strictness.errors != "any"
    runner = WithControls(backend, every_case) if backend.compiles else backend
    show_calls = json_calls if name.startswith(command.PREFIX) else snippet
    results: list[tuple[Json, Result]] = []
    stop = interrupt = None
    try:
        with closing(backend), progress_bar(cases, leave=False, disable=None) as pending:
            for case in pending:
                if backend.strictness.errors == "skip" and expects_an_error(case):
                    results.append((case, Result("skipped", "left_out", "it expects an error")))
                else:
                    results.append((case, judge(case, runner, known, follows_marks, show_calls)))
    except KeyboardInterrupt as error:
        running = f" during {cases[len(results)]['name']}" if len(results) < len(cases) else ""
        stop, interrupt = f"interrupted{running}", error
    except BackendError as error:
        lost = [case for case, result in results if result.outcome in _LOSSES][-1]
        stop = f"the backend did not start again after {lost['name']}: {error}"
    rest = [(case, Result("skipped", "not_run", stop or "")) for case in cases[len(results) :]]
    notices = []
    if count := sum(is_known_failure(result) for _, result in results):
        notices.append(f"Known failures among the skipped: {count}")
    if stop:
        notices.append(f"Not run, among the skipped: {len(rest)}; {stop}")
    elif len(cases) == len(every_case):  # only a whole suite shows that a pattern is stale
        stale = stale_patterns(known, results)
        notices += [f"The known failure {pattern} matches no failing case" for pattern in stale]
    is_empty = not stop and all(result.outcome in NOT_TRIED for _, result in results)
    if is_empty:
        why = "the backend lacks what each case needs"
        if results and all(result.outcome == "left_out" for _, result in results):
            why = "--errors skip leaves out every case"
        notices.append(f"Nothing was tested: {why}")
    has_failed = bool(stop) or is_empty or any(result.status == "failed" for _, result in results)
    return Run(name, backend.version, results + rest, notices, has_failed), interrupt
