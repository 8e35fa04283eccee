"""Turns what users hold into tensors, and infers shapes without running a kernel."""
