"""Sets or adds to the numeric value of one key, without making an array."""

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.float cimport FLT_MAX
from libc.math cimport fabs
from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t, int64_t, uint32_t, uint64_t

from mapkit._native.support.gil cimport GilToken
from mapkit._native.support.lock cimport end_write
from mapkit._native.support.machine cimport add_overflows
from mapkit._native.support.objects cimport float_of, is_float, read_integer
from mapkit._native.table.engine cimport DONE, Outcome, find_one
from mapkit._native.table.hashmap cimport HashMap
from mapkit._native.table.index cimport NO_ROW
from mapkit._native.table.keys cimport Key, KeyBatch
from mapkit._native.table.keyset cimport check_outcome, is_brief


cdef union Number:
    int64_t as_int64
    int32_t as_int32
    double as_float64
    float as_float32


cdef inline bint read_number(PyObject* value, int kind, Number* number) noexcept:
    """Convert an int or float to the NumPy type `kind`, or return False if the converter must."""
    cdef int64_t integer
    cdef double real
    if read_integer(value, &integer):
        if kind == cnp.NPY_INT64:
            number.as_int64 = integer
            return True
        if kind == cnp.NPY_INT32:
            number.as_int32 = <int32_t>integer
            return INT32_MIN <= integer <= INT32_MAX
        if not -(1 << 24) <= integer <= 1 << 24:  # float32 holds every integer up to here
            return False
        real = integer
    elif is_float(value):
        real = float_of(value)
    else:
        return False
    if kind == cnp.NPY_FLOAT64:
        number.as_float64 = real
        return True
    if kind == cnp.NPY_FLOAT32 and fabs(real) <= FLT_MAX:
        number.as_float32 = <float>real
        return True
    return False


cdef inline bint add_to(Number* number, const char* other, int kind) noexcept nogil:
    """Add `other` to `number`. Returns False if integers overflow."""
    cdef int64_t total
    if kind == cnp.NPY_INT64:
        return not add_overflows(number.as_int64, (<const int64_t*>other)[0], &number.as_int64)
    if kind == cnp.NPY_INT32:
        total = <int64_t>number.as_int32 + (<const int32_t*>other)[0]
        number.as_int32 = <int32_t>total
        return INT32_MIN <= total <= INT32_MAX
    if kind == cnp.NPY_FLOAT64:
        number.as_float64 += (<const double*>other)[0]
    else:
        number.as_float32 += (<const float*>other)[0]
    return True


cdef inline bint write_one(HashMap store, Key key, Number number, const char* initial) except -1:
    """Set the key's value, or add to it if `initial` (a new key's starting value) is given.

    Returns False, with nothing changed, if the sum would overflow.
    """
    cdef int kind = store.value_dtype.type_num
    cdef size_t width = store.engine.row_bytes
    cdef int64_t[2] offsets = [0, key.length]
    cdef KeyBatch batch = KeyBatch(key.start, NULL, store.key_bytes, 1)
    cdef Outcome outcome = DONE
    if batch.width == 0:
        batch.offsets = offsets
    cdef GilToken token = store.begin_change(is_brief(&store.engine, &batch))
    cdef uint32_t row = find_one(&store.engine, key)
    cdef char* place = NULL if row == NO_ROW else store.engine.values.data + row * width
    cdef bint fits = initial == NULL or add_to(&number, initial if place == NULL else place, kind)
    if fits and place == NULL:
        outcome = store.write(&batch, <char*>&number, &row)
    elif fits and width == 8:
        (<uint64_t*>place)[0] = number.as_int64
    elif fits:
        (<uint32_t*>place)[0] = number.as_int32
    end_write(&store.lock, token)
    check_outcome(outcome)
    return fits
