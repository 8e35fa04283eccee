"""Tensors of any value: shapes inferred without a kernel, nests, selections and variants."""
