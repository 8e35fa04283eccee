"""The interface that a backend has, and the built-in backends."""
