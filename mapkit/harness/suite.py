"""Runs many cases and sums them up, also when the run is cut short."""

from contextlib import closing

from mapkit._base.progress import progress_bar
from mapkit.harness.backends.discovery import BackendError
from mapkit.harness.isolation import IsolatedBackend, Result
from mapkit.harness.reports import Run
from mapkit.harness.tensors import Json
from mapkit.harness.verdicts import is_known_failure, judge, stale_patterns


def run_suite(
    name: str, backend: IsolatedBackend, cases: list[Json], known: list[str], is_whole: bool
) -> tuple[Run, KeyboardInterrupt | None]:
    """Closes the backend. Only a whole suite can show that a known failure is stale."""
    results: list[tuple[Json, Result]] = []
    stop = interrupt = None
    try:
        with closing(backend), progress_bar(cases, leave=False, disable=None) as pending:
            for case in pending:
                results.append((case, judge(case, backend, known, name == "tensorflow")))
    except KeyboardInterrupt as error:
        running = "".join(f" during {case['name']}" for case in cases[len(results) :][:1])
        stop, interrupt = f"interrupted{running}", error
    except BackendError as error:
        lost = [case for case, result in results if result.outcome in ("aborts", "hangs")][-1]
        stop = f"the backend did not start again after {lost['name']}: {error}"
    rest = [(case, Result("skipped", "not_run", stop or "")) for case in cases[len(results) :]]
    notices = []
    if count := sum(is_known_failure(result) for _, result in results):
        notices.append(f"Known failures among the skipped: {count}")
    if stop:
        notices.append(f"Not run, among the skipped: {len(rest)}; {stop}")
    elif is_whole:
        stale = stale_patterns(known, results)
        notices += [f"The known failure {pattern} matches no failing case" for pattern in stale]
    is_empty = not stop and all(result[:2] == ("skipped", "lacks") for _, result in results)
    if is_empty:
        notices.append("Nothing was tested: the backend lacks what each case needs")
    has_failed = bool(stop) or is_empty or any(result.status == "failed" for _, result in results)
    return Run(name, backend.version, results + rest, notices, has_failed), interrupt
