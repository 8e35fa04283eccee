"""Packed strings: reading, hashing and parsing them."""
