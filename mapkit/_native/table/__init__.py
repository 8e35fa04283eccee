"""The hash engine."""
