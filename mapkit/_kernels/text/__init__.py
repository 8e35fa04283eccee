"""The reader of text files."""
