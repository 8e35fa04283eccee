from libc.stdint cimport uint64_t


cdef uint64_t fingerprint(const char* text, size_t length) noexcept nogil
