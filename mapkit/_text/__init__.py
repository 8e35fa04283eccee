"""Text files: opening, splitting, the checks for doubtful files, JSON and word vectors."""
