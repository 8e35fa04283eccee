"""Turns what users hold into one Column, and results back into what they held."""
