"""One function for each op, named after it. The generated wrappers have checked the arguments."""
