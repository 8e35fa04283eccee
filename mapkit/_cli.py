"""The `mapkit` command. It exits with 0 on success, 1 on a failed check and 2 on a wrong call."""

# Each command imports what it needs: YAML is slow to import, and only some need a build.
# ruff: noqa: PLC0415

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from mapkit._base.paths import ProjectError, ProjectPaths
from mapkit._base.version import VERSION
from mapkit.errors import FailedPreconditionError, InvalidArgumentError, NotFoundError, OpError

_LONGEST_TIMEOUT = 86_400
# The messages to compare, for the built-in backends that do not have all of mapkit's.
_MESSAGES = {
    "tensorflow": "tensorflow",
    "tensorflow-graph": "none",
    "xla": "none",
    "litert": "none",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="mapkit", description="mapkit's tools.")
    parser.add_argument("--version", action="version", version=f"mapkit {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True)
    conformance = commands.add_parser("conformance", help="run the conformance suite")
    add = conformance.add_argument
    add(
        "--op",
        action="append",
        metavar="PATTERN",
        help="only the ops that match, as in 'Sparse*'; repeat it for more",
    )
    add("--case", action="append", metavar="PATTERN", help="only the cases whose names match")
    add("--kind", action="append", metavar="KINDS", help="only these kinds, as in example,model")
    add("--dtype", action="append", metavar="DTYPES", help="only the cases that use one of these")
    add(
        "--backend",
        default="mapkit",
        help="a built-in or installed name, module:attr, or exec:COMMAND",
    )
    add(
        "--mark",
        action="append",
        metavar="MARKS",
        help="only the cases with these marks, as in core,fix",
    )
    add(
        "--messages",
        choices=["all", "tensorflow", "none"],
        help="the error messages to compare: all, those worded as TensorFlow's, or none;"
        " by default all, but less for TensorFlow and the runtimes of its graphs",
    )
    add(
        "--errors",
        choices=["class", "any", "skip"],
        default="class",
        help="what an expected error needs: its class; any error; or skip the cases that have one",
    )
    add("--cases", type=Path, metavar="FOLDER", help="run the case files there instead")
    add("--known-failures", type=Path, metavar="FILE", help="patterns of cases that may fail")
    add("--timeout", type=float, default=30, metavar="SECONDS", help="for each case; 30 by default")
    add("--json", type=Path, metavar="FILE", help="also write the results as JSON")
    add("--junit", type=Path, metavar="FILE", help="also write the results as JUnit XML")
    add("--html", type=Path, metavar="FILE", help="also write the results as a web page")
    generate = commands.add_parser(
        "generate", help="write the wrappers, stubs, op reference and cases from the spec"
    )
    generate.add_argument(
        "--check", action="store_true", help="write nothing, and fail if a file is out of date"
    )
    ops = commands.add_parser("ops", help="list the ops, or describe one")
    ops.add_argument("name", nargs="?", metavar="NAME")
    for command in (conformance, generate, ops):
        command.add_argument(
            "--project",
            type=Path,
            metavar="FOLDER",
            help="a folder whose pyproject.toml has [tool.mapkit]; by default the one you are in",
        )
    commands.add_parser("schema", help="print the JSON Schema of a spec's files, for an editor")
    inspect = commands.add_parser("inspect", help="describe a saved file, and verify its checksums")
    inspect.add_argument("file", metavar="FILE", help="or the folder of a sharded table")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    handler = signal.signal(signal.SIGTERM, _terminate)
    try:
        if options.command == "generate":
            return _generate(options.check, options.project)
        if options.command == "ops":
            return _ops(options.name, options.project)
        if options.command == "schema":
            _say((ProjectPaths.of_this_package().spec / "schema.json").read_text("utf-8").rstrip())
            return 0
        if options.command == "inspect":
            return _inspect(options.file)
        return _conformance(options)
    except ProjectError as error:
        return _fail(error, 2)
    except (ImportError, OSError, OpError) as error:
        return _fail(error)
    except KeyboardInterrupt as interrupt:
        return 128 + int(interrupt.args[0] if interrupt.args else signal.SIGINT)
    finally:
        signal.signal(signal.SIGTERM, handler)


def _terminate(number: int, frame: object) -> None:
    raise KeyboardInterrupt(number)  # so that the child is ended and the reports are written


def _say(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:  # the reader has left, as `head` does, and Python flushes again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(cause: object, status: int = 1) -> int:
    print(f"mapkit: {cause}", file=sys.stderr)
    return status


def _project(folder: Path | None, refuses_others: bool = False) -> ProjectPaths:
    if folder is not None:
        return ProjectPaths.of_checkout(folder)
    return ProjectPaths.around(Path.cwd(), refuses_others=refuses_others)


def _find_layout(folder: Path | None, refuses_others: bool = False) -> ProjectPaths:
    """Names the spec on standard error, which leaves standard output fit for a pipe."""
    layout = _project(folder, refuses_others)
    print(f"Using the spec in {layout.spec}", file=sys.stderr)
    return layout


def _generate(check: bool, project: Path | None) -> int:
    from mapkit._spec.model import SpecError
    from mapkit.codegen.generate import apply_changes, plan_changes

    try:
        changes = plan_changes(_find_layout(project, refuses_others=True))
    except SpecError as error:
        return _fail(error)
    if not check:
        apply_changes(changes)
    for path, content in changes.items():
        action = "out of date:" if check else "removed" if content is None else "wrote"
        _say(f"{action} {os.path.relpath(path)}")
    if check and changes:
        return _fail("run `mapkit generate` to bring these files up to date")
    _say("The generated files match the spec.")
    return 0


def _ops(name: str | None, project: Path | None) -> int:
    from mapkit._spec.loader import load_spec
    from mapkit._spec.model import SpecError
    from mapkit.codegen.emit_docs import describe_op

    layout = _find_layout(project)
    try:
        spec = load_spec(layout.spec, layout.modules)
    except SpecError as error:
        return _fail(error)
    if name is None:
        _say("\n".join(f"{op.name}({', '.join(op.parameters)})" for op in spec.ops.values()))
    elif name in spec.ops:
        _say("\n\n".join(describe_op(spec.ops[spec.ops[name].canonical_name], spec)))
    else:
        close = "".join(f"; did you mean {each}?" for each in get_close_matches(name, spec.ops, 1))
        return _fail(f"there is no op {name!r}{close}", 2)
    return 0


def _inspect(path: str) -> int:
    from mapkit._loading.inspect import describe_file

    try:
        for line in describe_file(path):
            _say(line)
    except (NotFoundError, FailedPreconditionError, InvalidArgumentError) as error:
        return _fail(error, 2)
    return 0


def _conformance(options: argparse.Namespace) -> int:
    from mapkit.codegen.ownership import has_stale_cases
    from mapkit.harness import page, reports, verdicts
    from mapkit.harness.backends.discovery import BackendError
    from mapkit.harness.cases import CaseFileError, load_cases
    from mapkit.harness.comparison import Strictness
    from mapkit.harness.isolation import IsolatedBackend
    from mapkit.harness.selection import SelectionError, select
    from mapkit.harness.suite import run_suite

    if not 0 < options.timeout <= _LONGEST_TIMEOUT:
        return _fail(f"--timeout must be above 0 and at most {_LONGEST_TIMEOUT}", 2)
    files = [
        (options.json, reports.as_json),
        (options.junit, reports.as_junit),
        (options.html, page.as_html),
    ]
    for path, _ in files:
        if path and (path.is_dir() or not path.parent.is_dir()):
            return _fail(f"{path} is a folder, or is in none that exists", 2)
    paths = [
        os.path.realpath(p) for p in (*(path for path, _ in files), options.known_failures) if p
    ]
    if len(set(paths)) < len(paths):
        return _fail("--json, --junit, --html and --known-failures must name different files", 2)
    try:
        path = options.known_failures
        known = verdicts.read_known_failures(path) if path else []
    except (OSError, UnicodeError) as error:
        return _fail(f"cannot read {path} as UTF-8 text: {error}", 2)
    layout = _project(options.project)
    folder = options.cases or layout.cases
    if not options.cases and not folder.exists():
        return _fail(f"there are no cases in {folder}; run `mapkit generate` first")
    if not options.cases and has_stale_cases(layout):
        return _fail(
            f"the cases in {folder} are out of date: the spec or the reference has changed since"
            " they were written. Run `mapkit generate` first"
        )
    try:
        every_case = load_cases(folder)
    except CaseFileError as error:
        return _fail(error, 2 if options.cases else 1)
    filters = options.op, options.case, options.mark, options.kind, options.dtype
    try:
        cases = select(every_case, *filters)
    except SelectionError as error:
        return _fail(f"{error}, in {folder}", 2)
    messages = options.messages or _MESSAGES.get(options.backend, "all")
    try:
        strictness = Strictness(messages, options.errors)
        backend = IsolatedBackend(options.backend, options.timeout, strictness, layout)
    except BackendError as error:
        return _fail(error, 2)
    run, interrupt = run_suite(options.backend, backend, cases, every_case, known)
    status = int(run.has_failed)
    for path, write in files:  # first, since printing may block or fail
        try:
            if path:
                path.write_text(write(run), "utf-8")
        except OSError as error:
            status = _fail(f"cannot write {path}: {error}")
    if not options.cases:
        _say(f"Using the spec in {layout.spec}\n")
    _say(reports.as_text(run))
    if interrupt:
        raise interrupt
    return status
