"""Reads the spec and writes everything that follows from it."""
