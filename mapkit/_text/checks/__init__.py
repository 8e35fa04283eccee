"""Refuses files that would load, but not as their author meant. See docs/text-files.md.

These are guesses, so no op makes them. A class looks at the head of a file, calls the op,
and watches it read the rest. Each message names the options that settle the doubt.
"""
