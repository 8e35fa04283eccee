"""Runs conformance cases against a backend."""
