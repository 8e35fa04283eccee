"""The results of a run, as one web page that needs no other file and runs no script."""

import html
from collections.abc import Iterator

from mapkit._base import dtypes
from mapkit._base.messages import printable
from mapkit.harness.cases import KINDS, kind_of
from mapkit.harness.causes import Results, causes_of
from mapkit.harness.reports import (
    Run,
    by_op,
    closing_line,
    counts_of,
    grouped,
    shortened,
    unsupported,
)
from mapkit.harness.tensors import Json

_HEAD = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; margin: 1.5rem; color: #1c1c1c; background: #fff; }
table { border-collapse: separate; border-spacing: 2px; font-size: 13px; }
thead th { position: sticky; top: 0; background: #fff; vertical-align: bottom; }
thead span { writing-mode: vertical-rl; rotate: 180deg; padding: 4px 0; }
th { font-weight: 500; }
tbody th { text-align: right; padding-right: 6px; }
td { padding: 0; }
td a, .key { display: block; min-width: 26px; padding: 2px 3px; text-align: center; }
td a { color: inherit; text-decoration: none; }
td a:hover, td a:focus { outline: 2px solid #1c1c1c; }
.key { display: inline-block; padding: 2px 8px; }
.passed { background: #a6dbb4; }
.partly { background: #dcefe0; }
.failed { background: #c62f2f; color: #fff; }
.skipped { background: #ececec; color: #555; }
.cell { display: none; position: fixed; inset: 0 0 0 auto; width: min(50rem, 85vw); padding: 1rem;
  overflow: auto; background: #fff; box-shadow: 0 0 1rem #0006; }
.cell:target { display: block; }
pre { margin: .3rem 0 1rem; padding: .5rem; overflow: auto; background: #f6f6f6; font-size: 12px; }
summary { cursor: pointer; }
</style>"""
_KEY = {
    "passed": "all passed",
    "partly": "some passed, and the rest were skipped",
    "failed": "this many failed",
    "skipped": "all skipped",
}


def as_html(run: Run) -> str:
    title = _text(f"mapkit conformance: {run.backend} {run.version or ''}")
    parts = [_HEAD, f"<title>{title}</title>", f"<h1>{title}</h1>"]
    parts += [f"<p>{_text(line)}</p>" for line in (closing_line(run.results), *run.notices)]
    parts += [*_grid(run.results), *_causes(run.results), "</html>\n"]
    return "\n".join(parts)


def _text(text: str) -> str:
    return html.escape(printable(text))


def _column_of(case: Json) -> str:
    """The dtype that a dtype case tries. Any other case goes under its kind."""
    return str(case["name"].rpartition("=")[2]) if kind_of(case) == "dtype" else kind_of(case)


def _grid(results: Results) -> Iterator[str]:
    found = grouped(results, _column_of)
    own_kinds = [name for name in found if name not in (*KINDS, *dtypes.DECLARED)]
    columns = [name for name in (*KINDS, *own_kinds, *dtypes.DECLARED) if name in found]
    yield "<h2>Ops by kind of case, and by dtype</h2><p>"
    yield from (f'<span class="key {name}">{meaning}</span>' for name, meaning in _KEY.items())
    yield " Click a cell for its cases.</p><table><thead><tr><th>"
    yield from (f"<th><span>{_text(name)}</span>" for name in columns)
    yield "<tbody>"
    panels: list[str] = []
    for op, own in by_op(results).items():
        yield f"<tr><th>{_text(op)}"
        cells = grouped(own, _column_of)
        for column in columns:
            if column not in cells:
                yield "<td>"
                continue
            name = f"cell{len(panels)}"
            yield _cell(name, cells[column])
            panels.append(_panel(name, f"{op}, {column}", cells[column]))
    yield "</table>"
    yield from panels


def _cell(name: str, results: Results) -> str:
    counts = counts_of(results)
    status = "failed" if counts["failed"] else "passed" if counts["passed"] else "skipped"
    style = "partly" if status == "passed" and counts["skipped"] else status
    link = f'<a class="{style}" href="#{name}" title="{closing_line(results)}">'
    return f"<td>{link}{counts[status] if status != 'skipped' else '&ndash;'}</a>"


def _panel(name: str, title: str, results: Results) -> str:
    parts = [f'<section class="cell" id="{name}"><a href="#none">Close</a><h2>{_text(title)}</h2>']
    for case, result in sorted(results, key=lambda each: each[1].status != "failed"):
        key = f'<span class="key {result.status}">{result.status}</span>'
        parts.append(f"<p>{key} {_text(case['name'])}</p>{_detail(result.detail)}")
    return "".join(parts) + "</section>"


def _detail(text: str) -> str:
    return f"<pre>{_text(shortened(text))}</pre>" if text else ""


def _causes(results: Results) -> Iterator[str]:
    if causes := causes_of(results):
        yield "<h2>Failures by cause, each with its smallest case</h2>"
    for text, failures in causes:
        case, result = failures[0]
        names = ", ".join(each["name"] for each, _ in failures)
        summary = _text(f"{len(failures)}: {text} ({case['name']})")
        yield f"<details><summary>{summary}</summary>{_detail(result.detail)}"
        yield f"<p>{_text(names)}</p></details>"
    if reasons := unsupported(results):
        yield "<h2>Skipped as unsupported</h2><ul>"
        yield from (f"<li>{count}: {_text(reason)}" for reason, count in reasons)
        yield "</ul>"
