"""Slices of sparse tensors, and their gradient."""
