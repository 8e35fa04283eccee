cpdef tuple read_flat(values)
