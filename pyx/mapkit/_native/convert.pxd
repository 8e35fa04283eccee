from mapkit._native.tensor cimport Tensor


cpdef Tensor convert_common(value, dtype)
