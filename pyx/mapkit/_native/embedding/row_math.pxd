from libc.stdint cimport int64_t, uint32_t


cdef struct Matrix:  # rows of `dim` float32 or float64 numbers
    char* data
    size_t stride
    size_t dim
    bint is_double


cpdef enum Mode:
    SUM
    MEAN
    SQRTN


cdef struct Bags:
    const int64_t* splits  # count + 1 of them, from 0 and never falling
    size_t count
    const char* weights
    size_t weight_step  # 0 if one weight serves every key, or else 1
    Mode mode


cpdef enum Rule:  # each one's number is that of its moments
    SGD
    ADAGRAD
    ADAM


cdef struct Update:
    Rule rule
    double rate
    double eps
    double beta1
    double beta2
    double kept  # the share of a weight that decay leaves


cdef object read_bags(Bags* bags, splits, weights, Mode mode, size_t keys, bint is_double)
cdef void copy_rows(
    Matrix table, const uint32_t* rows, size_t count, const char* defaults, size_t default_step,
    char* out,
) noexcept nogil
cdef void combine_rows(Matrix table, const uint32_t* rows, Bags bags, char* out) noexcept nogil
cdef void update_rows(
    Matrix table, const uint32_t* rows, size_t count, const char* gradients, Update update
) noexcept nogil
