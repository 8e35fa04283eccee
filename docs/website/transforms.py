"""A Sphinx extension with what plain Markdown cannot say."""

import re
from collections import defaultdict
from functools import cache

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.nodes import make_refnode

CALL = re.compile(r"(?P<name>[\w.]+)(\(.*\))?", re.S)
# One word, such as `Adam` or `add`, may well mean something else.
SEVERAL_WORDS = re.compile(r"[a-z][A-Z]|\w[._]\w")


@cache
def paths_by_name(env: BuildEnvironment) -> dict[str, str]:
    """Map each way to write a name of the reference to its full path, unless it is ambiguous."""
    candidates = defaultdict(list)
    for path, entry in env.domains.python_domain.objects.items():
        parts = path.split(".")
        if len(parts) == 1:
            continue
        names = {path, ".".join(["mk", *parts[1:]])}
        if entry.objtype in ("class", "exception", "function"):
            names.add(parts[-1])
        elif entry.objtype == "method":
            names.add(".".join(parts[-2:]))
        for name in filter(SEVERAL_WORDS.search, names):
            candidates[name].append(path)
    return {name: paths[0] for name, paths in candidates.items() if len(paths) == 1}


def can_hold_link(node: nodes.Node | None) -> bool:
    while node is not None:
        if isinstance(node, (nodes.reference, nodes.title, addnodes.desc_signature)):
            return False
        node = node.parent
    return True


def link_public_names(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Turn code such as `mk.load(path)` or `StaticHashTable` into a link to the reference."""
    for literal in list(doctree.findall(nodes.literal)):
        match = CALL.fullmatch(literal.astext())
        path = match and paths_by_name(app.env).get(match["name"])
        if path and can_hold_link(literal):
            entry = app.env.domains.python_domain.objects[path]
            link = make_refnode(app.builder, docname, entry.docname, entry.node_id, [], path)
            literal.parent.replace(literal, link)
            link.append(literal)


def search_ops_by_name_only(app: Sphinx, doctree: nodes.document) -> None:
    """The page of raw ops has nearly every word, so it would match nearly every search."""
    if app.env.docname == "docs/ops":
        for section in doctree.findall(nodes.section):
            for child in section.children:
                if not isinstance(child, (nodes.title, nodes.section)):
                    child["classes"].append("no-search")


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", search_ops_by_name_only)
    app.connect("doctree-resolved", link_public_names)
