"""The `mapkit` command. It exits with 0 on success, 1 on a failed check and 2 on a wrong call."""

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import closing
from difflib import get_close_matches
from pathlib import Path

from mapkit._paths import Layout
from mapkit.errors import OpError

_LONGEST_TIMEOUT = 86_400


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mapkit", description="mapkit's suite and generator.")
    commands = parser.add_subparsers(dest="command", required=True)
    conformance = commands.add_parser("conformance", help="run the conformance suite")
    conformance.add_argument(
        "--op", default="*", metavar="PATTERN", help="only the ops that match, as in 'Sparse*'"
    )
    add = conformance.add_argument
    add("--backend", default="mapkit", help="a built-in or installed name, or module:attr")
    add("--mark", metavar="MARKS", help="only the cases with these marks, as in core,fix")
    add(
        "--messages",
        choices=["all", "tensorflow", "none"],
        help="the error messages to compare: all (the default), those worded as there, or none",
    )
    add("--cases", type=Path, metavar="FOLDER", help="run the case files there instead")
    add("--known-failures", type=Path, metavar="FILE", help="patterns of cases that may fail")
    add("--timeout", type=float, default=30, metavar="SECONDS", help="for each case; 30 by default")
    add("--json", type=Path, metavar="FILE", help="also write the results as JSON")
    add("--junit", type=Path, metavar="FILE", help="also write the results as JUnit XML")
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
        return _conformance(options)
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


def _conformance(options: argparse.Namespace) -> int:
    from mapkit.harness import reports, verdicts
    from mapkit.harness.cases import MARKS, CaseFileError, load_cases
    from mapkit.harness.discovery import BackendError
    from mapkit.harness.isolation import IsolatedBackend

    marks = MARKS if options.mark is None else [mark.strip() for mark in options.mark.split(",")]
    for mark in (mark for mark in marks if mark not in MARKS):
        return _fail(f"there is no mark {mark!r}: use {', '.join(MARKS)}", 2)
    if not 0 < options.timeout <= _LONGEST_TIMEOUT:
        return _fail(f"--timeout must be above 0 and at most {_LONGEST_TIMEOUT}", 2)
    files = [(options.json, reports.as_json), (options.junit, reports.as_junit)]
    for path in (path for path, _ in files if path and (path.is_dir() or not path.parent.is_dir())):
        return _fail(f"{path} is a folder, or is in none that exists", 2)
    try:
        path = options.known_failures
        known = verdicts.read_known_failures(path) if path else []
    except (OSError, UnicodeError) as error:
        return _fail(f"cannot read {path} as UTF-8 text: {error}", 2)
    folder = options.cases or Layout.of_this_package().cases
    try:
        cases = [case for case in load_cases(folder, options.op) if case["mark"] in marks]
    except CaseFileError as error:
        return _fail(error, 2 if options.cases else 1)
    if not cases:
        return _fail(f"no case in {folder} matches {options.op!r} and {','.join(marks)}", 2)
    is_tensorflow = options.backend == "tensorflow"
    messages = options.messages or ("tensorflow" if is_tensorflow else "all")
    try:
        with closing(IsolatedBackend(options.backend, options.timeout, messages)) as backend:
            results = [
                (case, verdicts.judge(case, backend, known, follows_marks=is_tensorflow))
                for case in reports.with_progress(cases, sys.stderr)
            ]
    except BackendError as error:
        return _fail(error, 2)
    run = reports.Run(options.backend, backend.version, results)
    print(reports.as_text(run))
    for path, write in files:
        if path:
            path.write_text(write(run), "utf-8")
    return 1 if any(result.status == "failed" for _, result in results) else 0
