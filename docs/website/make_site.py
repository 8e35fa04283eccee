"""Builds the manual as a site, in build/docs/html. `make docs` runs this.

Sphinx reads one folder, so the Markdown pages are copied to build/docs/source, in their places
relative to each other, and the reference is written beside them. Any warning fails the build.
"""

import os
import re
import shutil
import sys
from pathlib import Path

from reference import write_reference
from sphinx.cmd.build import build_main

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SOURCE, HTML = ROOT / "build/docs/source", ROOT / "build/docs/html"
README, REFERENCE = ROOT / "README.md", ROOT / "docs/reference.md"
PAGES = [README, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/*.md")]
IMAGES = {".png", ".svg"}
LANGUAGES = {".c": "c", ".h": "c", ".py": "python"}
LANGUAGES |= {f".{name}": name for name in ("css", "js", "json", "toml", "yaml")}
# Code is matched first, so that brackets inside it are not taken for a link.
CODE_OR_LINK = re.compile(r"(`+).+?\1|\]\((?![a-z]+:)(?P<path>[^)#\s]+)", re.S)


def staged_path(path: Path) -> Path:
    """Give the place in SOURCE of a page or an image, or of the page that shows another file."""
    if path == README:
        return SOURCE / "index.md"
    staged = SOURCE / path.relative_to(ROOT)
    if path in PAGES or path.suffix in IMAGES:
        return staged
    return staged.with_name(f"{staged.name}.rst")


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


def show_files(path: Path) -> str:
    """Make a page that shows a file of the repository, or the source files in a folder."""
    title = f"``{path.relative_to(ROOT)}``"
    text = f":orphan:\n:nosearch:\n\n{title}\n{'=' * len(title)}\n"
    files = [path]
    if path.is_dir():
        files = sorted(each for each in path.rglob("*") if each.suffix in LANGUAGES)
    for file in files:
        text += f"\n.. literalinclude:: /{os.path.relpath(file, SOURCE)}\n"
        text += f"   :language: {LANGUAGES.get(file.suffix, 'text')}\n"
        if path.is_dir():
            text += f"   :caption: {file.relative_to(path)}\n"
    return text


def stage_links(page: Path) -> str:
    """Give a page's text with its links pointing into SOURCE, and put their targets there."""

    def replace(match: re.Match[str]) -> str:
        if not match["path"]:
            return match[0]
        target = (page.parent / match["path"]).resolve()
        staged = staged_path(target)
        if target.suffix in IMAGES:
            staged.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(target, staged)
        elif target not in PAGES:
            write(staged, show_files(target))
        return f"]({os.path.relpath(staged, staged_path(page).parent)}"

    return CODE_OR_LINK.sub(replace, page.read_text("utf-8"))


def toctree(entries: list[str], caption: str = "") -> str:
    options = f":hidden:\n:caption: {caption}" if caption else ":hidden:"
    return "\n```{toctree}\n" + options + "\n\n" + "\n".join(entries) + "\n```\n"


def sidebar() -> str:
    """Make a group of the sidebar from each table of pages in the README."""
    groups = []
    for section in README.read_text("utf-8").split("\n### ")[1:]:
        pages = re.findall(r"^\| \[([^]]+)\]\(([^)]+)\.md\) \|", section, re.M)
        entries = [f"{title} <{page}>" for title, page in pages]
        groups.append(toctree(entries, caption=section.partition("\n")[0]))
    return "".join(groups)


def main() -> int:
    shutil.rmtree(SOURCE.parent, ignore_errors=True)
    modules = write_reference(SOURCE / "docs/reference")
    endings = {README: sidebar(), REFERENCE: toctree([f"reference/{name}" for name in modules])}
    for page in PAGES:
        write(staged_path(page), stage_links(page) + endings.get(page, ""))
    options = ["--quiet", "--fail-on-warning", "--conf-dir", str(HERE)]
    options += ["--doctree-dir", str(SOURCE.with_name("doctrees"))]
    status = build_main([*options, str(SOURCE), str(HTML)])
    if status == 0:
        print(f"The manual is at {(HTML / 'index.html').as_uri()}")
    return status


if __name__ == "__main__":
    sys.exit(main())
