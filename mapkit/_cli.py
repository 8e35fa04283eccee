"""The `mapkit` command. It exits with 0 on success, 1 on a failed check and 2 on a wrong call."""

import argparse
import os
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from mapkit._paths import Layout
from mapkit.errors import OpError


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mapkit", description="mapkit's suite and generator.")
    commands = parser.add_subparsers(dest="command", required=True)
    conformance = commands.add_parser("conformance", help="run the conformance suite")
    conformance.add_argument(
        "--op", default="*", metavar="PATTERN", help="only the ops that match, as in 'Sparse*'"
    )
    generate = commands.add_parser(
        "generate", help="write the wrappers, stubs, op reference and cases from the spec"
    )
    generate.add_argument(
        "--check", action="store_true", help="write nothing, and fail if a file is out of date"
    )
    ops = commands.add_parser("ops", help="list the ops, or describe one")
    ops.add_argument("name", nargs="?", metavar="NAME")
    options = parser.parse_args(arguments)
    try:
        if options.command == "generate":
            return _generate(options.check)
        if options.command == "ops":
            return _ops(options.name)
        return _conformance(options.op)
    except (ImportError, OSError, OpError) as error:
        return _fail(error)
    except KeyboardInterrupt:
        return 130


def _fail(cause: object, status: int = 1) -> int:
    print(f"mapkit: {cause}", file=sys.stderr)
    return status


def _generate(check: bool) -> int:
    from mapkit.codegen.generate import apply_changes, plan_changes
    from mapkit.codegen.model import SpecError

    try:
        changes = plan_changes(Layout.around(Path.cwd()))
    except SpecError as error:
        return _fail(error)
    if not check:
        apply_changes(changes)
    for path, content in changes.items():
        action = "out of date:" if check else "removed" if content is None else "wrote"
        print(action, os.path.relpath(path))
    if check and changes:
        return _fail("run `mapkit generate` to bring these files up to date")
    print("The generated files match the spec.")
    return 0


def _ops(name: str | None) -> int:
    from mapkit.codegen.emit_docs import describe_op
    from mapkit.codegen.loader import load_spec
    from mapkit.codegen.model import SpecError

    try:
        spec = load_spec(Layout.of_this_package().spec)
    except SpecError as error:
        return _fail(error)
    if name is None:
        print("\n".join(f"{op.name}({', '.join(op.parameters)})" for op in spec.ops.values()))
    elif name in spec.ops:
        print("\n\n".join(describe_op(spec.ops[spec.ops[name].canonical_name], spec)))
    else:
        close = "".join(f"; did you mean {each}?" for each in get_close_matches(name, spec.ops, 1))
        return _fail(f"there is no op {name!r}{close}", 2)
    return 0


def _conformance(pattern: str) -> int:
    from mapkit.harness.backend import MapkitBackend
    from mapkit.harness.runner import CaseFileError, is_supported, load_cases, run_case

    try:
        cases = load_cases(Layout.of_this_package().cases, pattern)
    except CaseFileError as error:
        return _fail(error)
    if not cases:
        return _fail(f"no op matches {pattern!r}", 2)
    backend = MapkitBackend()
    runnable = [case for case in cases if is_supported(case, backend)]
    failed = 0
    for case in runnable:
        failure = run_case(case, backend)
        if failure is not None:
            failed += 1
            print(f"FAILED {case['name']}, {failure}")
    print(f"{len(runnable) - failed} passed, {failed} failed, {len(cases) - len(runnable)} skipped")
    return 1 if failed else 0
