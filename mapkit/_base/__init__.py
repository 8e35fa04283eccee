"""What every layer uses: dtypes, attrs, messages, limits and progress. Nothing here is compiled."""
