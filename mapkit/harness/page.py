"""The results of a run, as one web page that needs no other file and runs no script."""

import html
from collections.abc import Iterator

from mapkit._base import dtypes
from mapkit._base.messages import printable
from mapkit.harness.cases import KINDS, dtype_tried_by, kind_of
from mapkit.harness.causes import Results, causes_of
from mapkit.harness.outcomes import FAILURES, MEANINGS, PASSED, SKIPS, category_of
from mapkit.harness.reports import (
    Run,
    by_op,
    categories_of,
    closing_line,
    counts_of,
    failed_dtypes,
    grouped,
    headline,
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
a { color: inherit; }
td a { text-decoration: none; }
td a:hover, td a:focus { outline: 2px solid #1c1c1c; }
.key { display: inline-block; padding: 2px 8px; }
.passed { background: #a6dbb4; }
.partly { background: #dcefe0; }
.wrong { background: #b3201f; color: #fff; }
.crashed { background: #4b2a75; color: #fff; }
.refused { background: #f6c667; }
.skipped { background: #ececec; color: #555; }
.unrun { background: #fff; color: #555; box-shadow: inset 0 0 0 1px #bbb; }
.cell { display: none; position: fixed; inset: 0 0 0 auto; width: min(50rem, 85vw); padding: 1rem;
  overflow: auto; background: #fff; box-shadow: 0 0 1rem #0006; }
.cell:target { display: block; }
pre { margin: .3rem 0 1rem; padding: .5rem; overflow: auto; background: #f6f6f6; font-size: 12px; }
summary { cursor: pointer; overflow-wrap: anywhere; }
details { margin: .4rem 0; }
.totals td { padding: 0 6px; }
.totals th { text-align: right; }
.totals .key { display: block; }
</style>"""
_KEY = {
    "passed": "all passed",
    "partly": "some passed, and the rest were skipped",
    "wrong": "a wrong result or a missed error",
    "crashed": "a crash or a hang",
    "refused": "a refusal or a wrong error",
    "skipped": "unsupported or known to fail",
    "unrun": "not run",
}
_STYLES = {
    "passed": "passed",
    "wrong result": "wrong",
    "missed error": "wrong",
    "crash or hang": "crashed",
    "broken": "crashed",
    "refusal": "refused",
    "wrong error": "refused",
    "unsupported": "skipped",
    "known failure": "skipped",
    "not run": "unrun",
}


def as_html(run: Run) -> str:
    title = _text(f"mapkit conformance: {run.backend} {run.version or ''}")
    parts = [_HEAD, f"<title>{title}</title>", f"<h1>{title}</h1>"]
    lines = closing_line(run.results), failed_dtypes(run.results), *run.notices
    parts += [f"<p>{_text(line)}</p>" for line in lines if line]
    parts += [*_totals(run.results), *_causes(run.results), *_grid(run.results), "</html>\n"]
    return "\n".join(parts)


def _text(text: str) -> str:
    return html.escape(printable(text))


def _badge(category: str) -> str:
    return f'<span class="key {_STYLES[category]}">{category}</span>'


def _totals(results: Results) -> Iterator[str]:
    yield '<table class="totals">'
    for category, count in categories_of(results).items():
        meaning = f"The backend {MEANINGS[category]}." if category in MEANINGS else ""
        yield f"<tr><th>{count}<td>{_badge(category)}<td>{meaning}"
    yield "</table>"


def _column_of(case: Json) -> str:
    """The dtype that a dtype case tries. Any other case goes under its kind."""
    return dtype_tried_by(case) or kind_of(case)


def _grid(results: Results) -> Iterator[str]:
    found = grouped(results, _column_of)
    own_kinds = [name for name in found if name not in (*KINDS, *dtypes.DECLARED)]
    columns = [name for name in (*KINDS, *own_kinds, *dtypes.DECLARED) if name in found]
    yield "<h2>Ops by kind of case, and by dtype</h2><p>"
    yield from (f'<span class="key {name}">{meaning}</span>' for name, meaning in _KEY.items())
    yield "</p><p>A cell has the colour of its worst result, and counts its failures or else its"
    yield " passes. Click it for its cases.</p><table><thead><tr><th>"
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
    counts, categories = counts_of(results), categories_of(results)
    worst = next(name for name in (*FAILURES, PASSED, *SKIPS) if name in categories)
    style = "partly" if worst == PASSED and counts["skipped"] else _STYLES[worst]
    title = ", ".join(f"{name}: {count}" for name, count in categories.items())
    link = f'<a class="{style}" href="#{name}" title="{title}">'
    return f"<td>{link}{counts['failed'] or counts['passed'] or '&ndash;'}</a>"


def _panel(name: str, title: str, results: Results) -> str:
    parts = [f'<section class="cell" id="{name}"><a href="#none">Close</a><h2>{_text(title)}</h2>']
    for case, result in sorted(results, key=lambda each: each[1].status != "failed"):
        key = _badge(category_of(result))
        parts.append(f"<p>{key} {_text(case['name'])}</p>{_detail(result.detail)}")
    return "".join(parts) + "</section>"


def _detail(text: str) -> str:
    return f"<pre>{_text(shortened(text))}</pre>" if text else ""


def _causes(results: Results) -> Iterator[str]:
    if causes := causes_of(results):
        yield "<h2>Failures by cause, each with its smallest case</h2>"
    for cause in causes:
        case, result = cause.failures[0]
        names = ", ".join(each["name"] for each, _ in cause.failures)
        summary = _text(f"{len(cause.failures)}: {headline(cause)}")
        yield f"<details><summary>{_badge(cause.category)} {summary}</summary>"
        yield _detail(f"{case['name']}, {result.detail}")
        yield f"<p>{_text(names)}</p></details>"
    if reasons := unsupported(results):
        yield "<h2>Skipped as unsupported</h2><ul>"
        yield from (f"<li>{count}: {_text(reason)}" for reason, count in reasons)
        yield "</ul>"
