"""Trainable rows, and their arithmetic."""
