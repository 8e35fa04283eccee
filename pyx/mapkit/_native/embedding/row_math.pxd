from cython cimport floating
from libc.stdint cimport int64_t, uint8_t, uint32_t

from mapkit._native.embedding.row_layout cimport RowLayout


cdef struct Matrix:
    char* data
    RowLayout layout


cpdef enum Mode:
    SUM
    MEAN
    SQRTN
    MAX


cdef struct Bags:
    const int64_t* splits  # count + 1 of them, ascending from 0
    size_t count
    const char* weights  # NULL if they are all 1
    size_t weight_stride  # 0 if one weight serves every key, or else 1
    Mode mode
    const uint8_t* modes  # one for each bag, or NULL if `mode` serves them all
    const char* default_row  # for a key that has no row, or NULL for zeros
    uint32_t* winners  # for each element of each MAX bag, the key that won; or NULL


cdef inline Bags bags_of(const int64_t* splits, size_t count, Mode mode) noexcept nogil:
    return Bags(splits, count, NULL, 0, mode, NULL, NULL, NULL)


cdef enum Rule:
    SGD
    MOMENTUM_SGD
    ADAGRAD
    ROWWISE_ADAGRAD
    ADAM
    AMSGRAD
    RMSPROP
    MOMENTUM_RMSPROP
    CENTERED_RMSPROP
    CENTERED_MOMENTUM_RMSPROP
    FTRL


cdef struct Update:  # the settings of one step; each rule reads only some of them
    double rate
    double rate_decay
    double eps
    double start  # the initial sum of squares; a row stores only what was added to it
    double beta1  # also the momentum
    double beta2  # also RMSprop's alpha
    double dampening
    double kept  # the fraction of a weight that is left after decoupled weight decay
    double penalty  # the multiple of a weight that is added to its gradient
    bint is_nesterov
    bint corrects_eps
    double l1
    double l2  # includes FTRL's beta term
    double power  # of FTRL's sums of squares


cdef inline char* row_at(Matrix table, size_t row) noexcept nogil:
    return table.data + row * table.layout.row_bytes


cdef extern from "add_scaled.h" nogil:
    void add_floats "mk_add_floats"(float* total, const float* row, float scale, size_t dim)
    void add_doubles "mk_add_doubles"(double* total, const double* row, double scale, size_t dim)


cdef inline void add_scaled(
    floating* total, const floating* row, floating scale, size_t dim
) noexcept nogil:
    if floating is float:
        add_floats(total, row, scale, dim)
    else:
        add_doubles(total, row, scale, dim)


cdef object read_bags(Bags* bags, splits, weights, Mode mode, size_t keys, RowLayout layout)
cdef void copy_rows(
    Matrix table, const uint32_t* rows, size_t count, const char* defaults, size_t default_stride,
    char* out, size_t out_stride,
) noexcept nogil
cdef void combine_rows(
    Matrix table, const uint32_t* rows, Bags bags, char* out, size_t out_stride
) noexcept nogil
cdef size_t bytes_to_merge(size_t count, size_t distinct) noexcept nogil
cdef void merge_rows(
    RowLayout layout, const int64_t* ids, size_t count, size_t distinct, Bags bags,
    const char* gradients, size_t gradient_stride, char* scratch, char* out,
) noexcept nogil
cdef void update_rows(
    Matrix table, const uint32_t* rows, size_t count, const char* gradients, Update update
) noexcept nogil
