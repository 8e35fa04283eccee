"""Saved files and pickles. docs/saving.md has the format."""
