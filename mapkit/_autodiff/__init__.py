"""The gradient tape, and the arithmetic on tensors that it can follow."""
