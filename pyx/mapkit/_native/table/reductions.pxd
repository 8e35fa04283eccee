"""Adds deltas to value rows, or keeps the lesser or the greater, for every numeric dtype.

Integers are added in place, with wrapping and no branch, and an overflow is only noted. Wrapping
sums can be taken back exactly, so the rare batch that overflows is then subtracted again.

Floats narrower than a double are summed in scratch rows of doubles, and rounded once. When the
batch first names a row, the row is copied to the scratch, and the copy's index is written over its
first four bytes. A list of the copied rows tells such an index from a number, as in Briggs and
Torczon's sparse sets. So the cost depends on the batch, and not on the size of the table.
"""

from libc.math cimport INFINITY, copysign, fabs
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy

from mapkit._native.table.index cimport LOOKAHEAD
from mapkit._native.support.bfloat16 cimport BFloat16, narrow, widen
from mapkit._native.support.machine cimport prefetch
from mapkit._native.support.memory cimport Block, release, reserve


cdef extern from "Python.h" nogil:  # they touch no Python object unless a number overflows
    double PyFloat_Unpack2(const char* half, int is_little_endian)
    int PyFloat_Pack2(double number, char* half, int is_little_endian)


cdef enum:
    STACK_DOUBLES = 256  # scratch that a small batch gets without an allocation


cdef struct Half:
    uint16_t bits


ctypedef fused integer_t:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t


ctypedef fused float_t:
    Half
    BFloat16
    float
    double


cdef enum Operator:
    ADD
    ADD_ABOVE_LOWEST  # a signed integer's lowest value counts as an overflow too
    MINIMUM
    MAXIMUM


cdef enum Verdict:  # unless it is REDUCED, the rows are as they were
    REDUCED
    OVERFLOWED
    NO_SCRATCH


cdef struct Reduction:
    Operator op
    char* table  # its room is a multiple of four bytes
    size_t size  # the rows in the table
    size_t width  # the numbers in a row
    const uint32_t* rows  # each key's row
    size_t count
    const char* deltas
    size_t delta_step  # zero if one row of deltas serves every key
    uint64_t* operands  # receives the two numbers of the first sum that overflows


cdef inline integer_t _overflow_bits(
    integer_t value, integer_t delta, integer_t total, bint excludes_lowest
) noexcept nogil:
    """A number whose top bit is set if `total`, the wrapped sum of the other two, is not right."""
    cdef integer_t lowest_bit = total & <integer_t>(0 - <uint64_t>total)
    if integer_t is int8_t or integer_t is int16_t or integer_t is int32_t or integer_t is int64_t:
        return (value ^ total) & (delta ^ total) | lowest_bit & -<integer_t>excludes_lowest
    else:
        return value & delta | (value | delta) & ~total


cdef inline bint _has_top_bit(integer_t bits) noexcept nogil:
    return <uint64_t>bits >> (8 * sizeof(integer_t) - 1) & 1


cdef inline bint _add_wrapping(
    integer_t* table, Reduction job, size_t width, bint excludes_lowest
) noexcept nogil:
    """Returns whether any sum overflowed."""
    cdef const integer_t* deltas
    cdef integer_t* row
    cdef integer_t total, overflows = 0
    cdef size_t i, k
    for i in range(job.count):
        if i + LOOKAHEAD < job.count:
            prefetch(table + job.rows[i + LOOKAHEAD] * width)
        row = table + job.rows[i] * width
        deltas = <const integer_t*>(job.deltas + i * job.delta_step)
        for k in range(width):
            total = <integer_t>(<uint64_t>row[k] + <uint64_t>deltas[k])
            overflows |= _overflow_bits(row[k], <integer_t>deltas[k], total, excludes_lowest)
            row[k] = total
    return _has_top_bit(overflows)


cdef inline void _take_back(integer_t* table, Reduction job) noexcept nogil:
    """Undo `_add_wrapping`. It goes backwards, so the overflow that it notes last is the first."""
    cdef integer_t* row
    cdef integer_t total, delta
    cdef size_t i, k
    for i in reversed(range(job.count)):
        row = table + job.rows[i] * job.width
        for k in reversed(range(job.width)):
            total, delta = row[k], (<const integer_t*>(job.deltas + i * job.delta_step))[k]
            row[k] = <integer_t>(<uint64_t>total - <uint64_t>delta)
            if _has_top_bit(_overflow_bits(row[k], delta, total, job.op == ADD_ABOVE_LOWEST)):
                job.operands[0], job.operands[1] = <uint64_t>row[k], <uint64_t>delta


cdef inline Verdict _reduce_integers(integer_t* table, Reduction job) noexcept nogil:
    cdef const integer_t* deltas
    cdef integer_t* row
    cdef size_t i, k
    cdef bint has_overflowed
    if job.op == ADD or job.op == ADD_ABOVE_LOWEST:
        if job.op == ADD and job.width == 1:  # constants give counting a loop of its own
            has_overflowed = _add_wrapping(table, job, 1, False)
        else:
            has_overflowed = _add_wrapping(table, job, job.width, job.op == ADD_ABOVE_LOWEST)
        if has_overflowed:
            _take_back(table, job)
        return OVERFLOWED if has_overflowed else REDUCED
    for i in range(job.count):
        if i + LOOKAHEAD < job.count:
            prefetch(table + job.rows[i + LOOKAHEAD] * job.width)
        row = table + job.rows[i] * job.width
        deltas = <const integer_t*>(job.deltas + i * job.delta_step)
        if job.op == MINIMUM:
            for k in range(job.width):
                row[k] = deltas[k] if deltas[k] < row[k] else row[k]
        else:
            for k in range(job.width):
                row[k] = deltas[k] if deltas[k] > row[k] else row[k]
    return REDUCED


cdef inline double _load(const float_t* number) noexcept nogil:
    if float_t is Half:
        return PyFloat_Unpack2(<const char*>number, True)
    elif float_t is BFloat16:
        return widen(number[0])
    else:
        return number[0]


cdef inline float _round_to_odd(double number) noexcept nogil:
    """A float that rounds to a narrower type as `number` does. The nearest might be a false tie."""
    cdef float nearest = <float>number
    cdef uint32_t bits
    if nearest < number or nearest > number:
        memcpy(&bits, &nearest, 4)
        bits = (bits - (fabs(nearest) > fabs(number))) | 1
        memcpy(&nearest, &bits, 4)
    return nearest


cdef inline void _store(float_t* target, double number) noexcept nogil:
    if float_t is Half:
        number = copysign(INFINITY, number) if fabs(number) >= 65520 else number
        PyFloat_Pack2(number, <char*>target, True)
    elif float_t is BFloat16:
        target[0] = narrow(_round_to_odd(number))
    else:
        target[0] = <float_t>number


cdef inline void _add_doubles(double* table, Reduction job) noexcept nogil:
    cdef const double* deltas
    cdef double* row
    cdef size_t i, k
    for i in range(job.count):
        if i + LOOKAHEAD < job.count:
            prefetch(table + job.rows[i + LOOKAHEAD] * job.width)
        row = table + job.rows[i] * job.width
        deltas = <const double*>(job.deltas + i * job.delta_step)
        for k in range(job.width):
            row[k] += deltas[k]


cdef inline Verdict _add_rounding_once(float_t* table, Reduction job, size_t width) noexcept nogil:
    # Rows are copied in groups: one row, or two if one is too short to hold an index.
    cdef size_t is_paired = width * sizeof(float_t) < sizeof(uint32_t)
    cdef size_t span = width << is_paired, most = min(job.count, job.size), used = 0, i, k
    cdef size_t needed = most * (span * sizeof(double) + sizeof(uint32_t))
    cdef double[STACK_DOUBLES] on_stack
    cdef Block scratch = Block(NULL, 0)
    cdef double* sums = on_stack
    if needed > sizeof(on_stack):
        if not reserve(&scratch, needed):
            return NO_SCRATCH
        sums = <double*>scratch.data
    cdef uint32_t* copied = <uint32_t*>(sums + most * span)
    cdef uint32_t group, index
    cdef const float_t* deltas
    cdef float_t* numbers
    for i in range(job.count):
        if i + LOOKAHEAD < job.count:
            prefetch(table + job.rows[i + LOOKAHEAD] * width)
        group = job.rows[i] >> is_paired
        numbers = table + group * span
        memcpy(&index, numbers, sizeof(index))
        if index >= used or copied[index] != group:
            index, copied[used] = used, group
            used += 1
            for k in range(span):
                sums[index * span + k] = _load(numbers + k)
            memcpy(numbers, &index, sizeof(index))
        deltas = <const float_t*>(job.deltas + i * job.delta_step)
        for k in range(width):
            sums[index * span + (job.rows[i] & is_paired) + k] += _load(deltas + k)
    for i in range(used):
        if i + LOOKAHEAD < used:
            prefetch(table + copied[i + LOOKAHEAD] * span)
        for k in range(span):
            _store(table + copied[i] * span + k, sums[i * span + k])
    release(&scratch)
    return REDUCED


cdef inline Verdict _reduce_floats(float_t* table, Reduction job) noexcept nogil:
    cdef const float_t* deltas
    cdef float_t* row
    cdef double value, delta
    cdef size_t i, k
    if job.op == ADD or job.op == ADD_ABOVE_LOWEST:
        if float_t is double:
            _add_doubles(table, job)
            return REDUCED
        elif job.width == 1:  # a constant removes the inner loops
            return _add_rounding_once(table, job, 1)
        else:
            return _add_rounding_once(table, job, job.width)
    for i in range(job.count):
        if i + LOOKAHEAD < job.count:
            prefetch(table + job.rows[i + LOOKAHEAD] * job.width)
        row = table + job.rows[i] * job.width
        deltas = <const float_t*>(job.deltas + i * job.delta_step)
        for k in range(job.width):  # as in NumPy, NaN wins
            value, delta = _load(row + k), _load(deltas + k)
            if job.op == MINIMUM:
                row[k] = deltas[k] if delta < value or delta != delta else row[k]
            else:
                row[k] = deltas[k] if delta > value or delta != delta else row[k]
    return REDUCED


cdef inline Verdict reduce_rows(Reduction job, char kind, size_t number_bytes) noexcept nogil:
    """`kind` is NumPy's, so V for bfloat16. Complex numbers add as two floats."""
    if job.width == 0:
        return REDUCED
    if kind == b"V":
        return _reduce_floats(<BFloat16*>job.table, job)
    if kind in b"fc":
        if number_bytes == 2:
            return _reduce_floats(<Half*>job.table, job)
        if number_bytes == 4:
            return _reduce_floats(<float*>job.table, job)
        return _reduce_floats(<double*>job.table, job)
    if kind == b"u":
        if number_bytes == 1:
            return _reduce_integers(<uint8_t*>job.table, job)
        if number_bytes == 2:
            return _reduce_integers(<uint16_t*>job.table, job)
        if number_bytes == 4:
            return _reduce_integers(<uint32_t*>job.table, job)
        return _reduce_integers(<uint64_t*>job.table, job)
    if number_bytes == 1:
        return _reduce_integers(<int8_t*>job.table, job)
    if number_bytes == 2:
        return _reduce_integers(<int16_t*>job.table, job)
    if number_bytes == 4:
        return _reduce_integers(<int32_t*>job.table, job)
    return _reduce_integers(<int64_t*>job.table, job)
