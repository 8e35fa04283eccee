"""Memory, threads and locks."""
