"""Fuzzes mapkit's parsers: `python -m fuzz --help`."""
