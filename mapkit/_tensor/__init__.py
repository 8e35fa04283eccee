"""Helpers for tensors: shape inference, nested structures, selection, and arrays of variants."""
