"""Sphinx's settings. make_site.py runs Sphinx."""

from pathlib import Path

import mapkit

project = "mapkit"
release = mapkit.__version__
extensions = ["myst_parser", "transforms"]

default_role = "literal"  # a docstring's single backticks are code, as in Markdown
myst_heading_anchors = 6  # links name headings as they do on GitHub
smartquotes_action = "D"  # only dashes: the quotes in a docstring are Python's
maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"mapkit {release}"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_search_scorer = str(Path(__file__).with_name("scorer.js"))
html_copy_source = False
html_show_copyright = False
html_domain_indices = False
