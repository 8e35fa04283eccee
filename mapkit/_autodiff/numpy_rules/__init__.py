"""NumPy's functions on tensors, with their gradients."""
