"""Reads spec/*.yaml into a checked model. It needs no compiled module."""
