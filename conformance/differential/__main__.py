"""Runs the differential test. Exits with 1 on a disagreement, and 2 on a wrong call."""

import argparse
import sys
import textwrap
import traceback
from collections.abc import Sequence
from contextlib import closing

from conformance.differential.generator import Generator
from conformance.differential.tally import Tally
from mapkit.harness.backends.discovery import BackendError
from mapkit.harness.backends.mapkit import MapkitBackend
from mapkit.harness.comparison import Strictness
from mapkit.harness.isolation import IsolatedBackend
from mapkit.harness.runner import run_case
from mapkit.harness.snippet import snippet
from mapkit.harness.tensors import Json

_SECONDS_FOR_A_PROGRAM = 30
_MOST_DISAGREEMENTS = 10  # one fault tends to show in many programs


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m conformance.differential",
        description="Runs random programs on mapkit and on TensorFlow, and compares them.",
    )
    add = parser.add_argument
    add("--seed", type=int, default=0, metavar="N", help="of the first program; then they count up")
    add("--programs", type=int, default=1200, metavar="N", help="1200 by default")
    add("--backend", default="tensorflow", help="another one to compare with")
    options = parser.parse_args(arguments)
    if options.seed < 0 or options.programs < 1:
        parser.error("--seed must be at least 0, and --programs at least 1")
    try:
        # Messages are not compared: if a call has several faults, each side may name another.
        backend = IsolatedBackend(options.backend, _SECONDS_FOR_A_PROGRAM, Strictness("none"))
        with closing(backend):
            return _compare(backend, range(options.seed, options.seed + options.programs))
    except BackendError as error:
        parser.error(str(error))


def _compare(backend: IsolatedBackend, seeds: range) -> int:
    generator, tally, disagreements = Generator(), Tally(), 0
    for seed in seeds:
        if report := _try_seed(seed, generator, backend, tally):
            print(f"--seed {seed} --programs 1: {report}\n", flush=True)
            disagreements += 1
            if disagreements == _MOST_DISAGREEMENTS:
                break
    print(tally.as_text(generator.comparison.ops))
    print(f"{disagreements} new disagreements")
    return 1 if disagreements else 0


def _try_seed(
    seed: int, generator: Generator, backend: IsolatedBackend, tally: Tally
) -> str | None:
    try:
        generated = generator.generate(seed)
    except Exception:  # mapkit runs while a program is made, so this may be its fault
        return f"the program could not be made:\n{traceback.format_exc()}"
    tally.add(generated)
    failure = _disagreement(generated.case, backend)
    if failure is None:
        return None
    return f"{failure}\n  its calls:\n{textwrap.indent(snippet(generated.case), '    ')}"


def _disagreement(case: Json, backend: IsolatedBackend) -> str | None:
    # Expected gradients come from finite differences, so mapkit has yet to match them.
    if "gradients" in case["steps"][0] and (failure := run_case(case, MapkitBackend())):
        return f"in mapkit itself: {failure.text}"
    result = backend.run(case)
    # A backend may lack gradients, but a missing op must not count as agreement.
    lacks_gradients = result.status == "skipped" and "gradients" in case["steps"][0]
    if result.status == "passed" or lacks_gradients:
        return None
    return f"{result.outcome}: {result.detail}"


if __name__ == "__main__":
    sys.exit(main())
