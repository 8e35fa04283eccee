"""A naive implementation of every op, which gives the cases their expected values.

It has one function for each op, in a module named after the op's spec file, and shares no code
with the kernels. Tensors are NumPy arrays, and the constraints are read straight from the spec.
"""
