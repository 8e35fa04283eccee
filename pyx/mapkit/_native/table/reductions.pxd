"""Adds deltas to value rows, or keeps the lesser or the greater, for every numeric dtype.

Integers are added in place, with wrapping and no branch, and an overflow only sets a flag. A
wrapping sum can be undone exactly, so the rare batch that overflows is then subtracted again.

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
from mapkit._native.table.owners cimport (
    MOST_OWNERS, Owners, Share, find_owners, position_at, run_owners, share_of,
)
from mapkit._native.support.bfloat16 cimport BFloat16, narrow, widen
from mapkit._native.support.machine cimport atomic_add, prefetch
from mapkit._native.support.memory cimport Block, release, reserve


cdef extern from "Python.h" nogil:  # they touch no Python object unless a number overflows
    double PyFloat_Unpack2(const char* half, int is_little_endian)
    int PyFloat_Pack2(double number, char* half, int is_little_endian)


cdef enum:
    STACK_DOUBLES = 256  # scratch space on the stack, which spares a small batch an allocation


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
    char* table  # its capacity is a multiple of four bytes
    size_t size  # the table's rows; in one owner's job, a bound on the rows that it owns
    size_t width  # the numbers in a row
    Share share  # each key's row
    const char* deltas
    size_t delta_stride  # zero if one row of deltas serves every key
    uint64_t* operands  # receives the two numbers of the first sum that overflows
    char kind  # NumPy's dtype kind, so V for bfloat16; complex numbers add as two floats
    size_t number_bytes
    char* scratch
    bint undoes


cdef struct SplitReduction:
    Reduction whole
    Owners owners
    size_t[MOST_OWNERS] scratch_starts
    int64_t overflows


cdef inline const char* _deltas_at(const Reduction* job, size_t i) noexcept nogil:
    # A share's deltas are scattered.
    if job.share.positions != NULL and i + LOOKAHEAD < job.share.count:
        prefetch(job.deltas + job.share.positions[i + LOOKAHEAD] * job.delta_stride)
    return job.deltas + position_at(&job.share, i) * job.delta_stride


cdef inline integer_t _overflow_bits(
    integer_t value, integer_t delta, integer_t total, bint excludes_lowest
) noexcept nogil:
    """A number whose top bit is set if `total`, the wrapped sum `value + delta`, overflowed."""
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
    for i in range(job.share.count):
        if i + LOOKAHEAD < job.share.count:
            prefetch(table + job.share.rows[i + LOOKAHEAD] * width)
        row = table + job.share.rows[i] * width
        deltas = <const integer_t*>_deltas_at(&job, i)
        for k in range(width):
            total = <integer_t>(<uint64_t>row[k] + <uint64_t>deltas[k])
            overflows |= _overflow_bits(row[k], <integer_t>deltas[k], total, excludes_lowest)
            row[k] = total
    return _has_top_bit(overflows)


cdef inline void _undo_add(integer_t* table, Reduction job) noexcept nogil:
    """Undo `_add_wrapping`. It goes backwards, so `operands` ends up with the first overflow."""
    cdef integer_t* row
    cdef integer_t total, delta
    cdef size_t i, k
    for i in reversed(range(job.share.count)):
        row = table + job.share.rows[i] * job.width
        for k in reversed(range(job.width)):
            total, delta = row[k], (<const integer_t*>_deltas_at(&job, i))[k]
            row[k] = <integer_t>(<uint64_t>total - <uint64_t>delta)
            if _has_top_bit(_overflow_bits(row[k], delta, total, job.op == ADD_ABOVE_LOWEST)):
                job.operands[0], job.operands[1] = <uint64_t>row[k], <uint64_t>delta


cdef inline bint _reduce_integers(integer_t* table, Reduction job) noexcept nogil:
    """Returns whether any sum overflowed."""
    cdef const integer_t* deltas
    cdef integer_t* row
    cdef size_t i, k
    if job.undoes:
        _undo_add(table, job)
        return False
    if job.op == ADD and job.width == 1:  # constant arguments give counting a specialised loop
        return _add_wrapping(table, job, 1, False)
    if job.op == ADD or job.op == ADD_ABOVE_LOWEST:
        return _add_wrapping(table, job, job.width, job.op == ADD_ABOVE_LOWEST)
    for i in range(job.share.count):
        if i + LOOKAHEAD < job.share.count:
            prefetch(table + job.share.rows[i + LOOKAHEAD] * job.width)
        row = table + job.share.rows[i] * job.width
        deltas = <const integer_t*>_deltas_at(&job, i)
        if job.op == MINIMUM:
            for k in range(job.width):
                row[k] = deltas[k] if deltas[k] < row[k] else row[k]
        else:
            for k in range(job.width):
                row[k] = deltas[k] if deltas[k] > row[k] else row[k]
    return False


cdef inline double _load(const float_t* number) noexcept nogil:
    if float_t is Half:
        return PyFloat_Unpack2(<const char*>number, True)
    elif float_t is BFloat16:
        return widen(number[0])
    else:
        return number[0]


cdef inline float _round_to_odd(double number) noexcept nogil:
    """Round to float32, and to odd if inexact, so that rounding again to bfloat16 is correct."""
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
    for i in range(job.share.count):
        if i + LOOKAHEAD < job.share.count:
            prefetch(table + job.share.rows[i + LOOKAHEAD] * job.width)
        row = table + job.share.rows[i] * job.width
        deltas = <const double*>_deltas_at(&job, i)
        for k in range(job.width):
            row[k] += deltas[k]


cdef inline bint _is_paired(size_t row_bytes) noexcept nogil:
    """Whether rows go to the scratch in pairs, because one is too short to hold an index."""
    return row_bytes < sizeof(uint32_t)


cdef inline size_t _scratch_bytes(const Reduction* job) noexcept nogil:
    if job.kind in b"iu" or job.number_bytes == 8 or job.op == MINIMUM or job.op == MAXIMUM:
        return 0
    cdef size_t span = job.width << _is_paired(job.width * job.number_bytes)
    cdef size_t most = min(job.share.count, job.size)
    return (most * span + (most + 1) // 2) * sizeof(double)


cdef inline void _add_rounding_once(float_t* table, Reduction job, size_t width) noexcept nogil:
    cdef size_t is_paired = _is_paired(width * sizeof(float_t))
    cdef size_t span = width << is_paired, most = min(job.share.count, job.size), used = 0, i, k
    cdef double* sums = <double*>job.scratch
    cdef uint32_t* copied = <uint32_t*>(sums + most * span)
    cdef uint32_t group, index
    cdef const float_t* deltas
    cdef float_t* numbers
    for i in range(job.share.count):
        if i + LOOKAHEAD < job.share.count:
            prefetch(table + job.share.rows[i + LOOKAHEAD] * width)
        group = job.share.rows[i] >> is_paired
        numbers = table + group * span
        memcpy(&index, numbers, sizeof(index))
        if index >= used or copied[index] != group:
            index, copied[used] = used, group
            used += 1
            for k in range(span):
                sums[index * span + k] = _load(numbers + k)
            memcpy(numbers, &index, sizeof(index))
        deltas = <const float_t*>_deltas_at(&job, i)
        for k in range(width):
            sums[index * span + (job.share.rows[i] & is_paired) + k] += _load(deltas + k)
    for i in range(used):
        if i + LOOKAHEAD < used:
            prefetch(table + copied[i + LOOKAHEAD] * span)
        for k in range(span):
            _store(table + copied[i] * span + k, sums[i * span + k])


cdef inline void _reduce_floats(float_t* table, Reduction job) noexcept nogil:
    cdef const float_t* deltas
    cdef float_t* row
    cdef double value, delta
    cdef size_t i, k
    if job.op == ADD or job.op == ADD_ABOVE_LOWEST:
        if float_t is double:
            _add_doubles(table, job)
        elif job.width == 1:  # a constant removes the inner loops
            _add_rounding_once(table, job, 1)
        else:
            _add_rounding_once(table, job, job.width)
        return
    for i in range(job.share.count):
        if i + LOOKAHEAD < job.share.count:
            prefetch(table + job.share.rows[i + LOOKAHEAD] * job.width)
        row = table + job.share.rows[i] * job.width
        deltas = <const float_t*>_deltas_at(&job, i)
        for k in range(job.width):  # as in NumPy, NaN wins
            value, delta = _load(row + k), _load(deltas + k)
            if job.op == MINIMUM:
                row[k] = deltas[k] if delta < value or delta != delta else row[k]
            else:
                row[k] = deltas[k] if delta > value or delta != delta else row[k]


cdef inline bint _reduce(Reduction job) noexcept nogil:
    """Returns whether a sum of integers overflowed."""
    if job.kind == b"u":
        if job.number_bytes == 1:
            return _reduce_integers(<uint8_t*>job.table, job)
        if job.number_bytes == 2:
            return _reduce_integers(<uint16_t*>job.table, job)
        if job.number_bytes == 4:
            return _reduce_integers(<uint32_t*>job.table, job)
        return _reduce_integers(<uint64_t*>job.table, job)
    if job.kind == b"i":
        if job.number_bytes == 1:
            return _reduce_integers(<int8_t*>job.table, job)
        if job.number_bytes == 2:
            return _reduce_integers(<int16_t*>job.table, job)
        if job.number_bytes == 4:
            return _reduce_integers(<int32_t*>job.table, job)
        return _reduce_integers(<int64_t*>job.table, job)
    if job.kind == b"V":
        _reduce_floats(<BFloat16*>job.table, job)
    elif job.number_bytes == 2:
        _reduce_floats(<Half*>job.table, job)
    elif job.number_bytes == 4:
        _reduce_floats(<float*>job.table, job)
    else:
        _reduce_floats(<double*>job.table, job)
    return False


cdef inline Reduction _part_of(const SplitReduction* split, size_t owner) noexcept nogil:
    cdef Reduction job = split.whole
    job.share = share_of(&split.owners, owner)
    job.size = job.size // split.owners.count + (<size_t>1 << split.owners.shift)
    return job


cdef inline void _reduce_share(void* context, size_t owner, size_t _stop) noexcept nogil:
    cdef SplitReduction* split = <SplitReduction*>context
    cdef Reduction job = _part_of(split, owner)
    job.scratch += split.scratch_starts[owner]
    if _reduce(job):
        atomic_add(&split.overflows, 1)


cdef inline Verdict reduce_rows(Reduction job) noexcept nogil:
    if job.width == 0:
        return REDUCED
    cdef SplitReduction split
    cdef Reduction part
    cdef double[STACK_DOUBLES] on_stack
    cdef Block scratch = Block(NULL, 0)
    cdef size_t needed = 0, owner
    split.whole, split.overflows = job, 0
    split.owners = find_owners(job.share, job.width * job.number_bytes, job.size)
    for owner in range(split.owners.count):
        part, split.scratch_starts[owner] = _part_of(&split, owner), needed
        needed += _scratch_bytes(&part)
    if needed > sizeof(on_stack) and not reserve(&scratch, needed):
        release(&split.owners.block)
        return NO_SCRATCH
    split.whole.scratch = <char*>&on_stack[0] if scratch.data == NULL else scratch.data
    run_owners(&split.owners, _reduce_share, &split)
    if scratch.data != NULL:
        release(&scratch)
    if split.overflows == 0:
        return REDUCED
    job.undoes = True
    _reduce(job)
    return OVERFLOWED
