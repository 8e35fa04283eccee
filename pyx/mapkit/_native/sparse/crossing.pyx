"""Crosses features: for each row, every way to take one value from each of them."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from mapkit._native.support.arrays cimport data_of, new_array, require_int64
from mapkit._native.support.gil cimport GilToken, release_gil, retake_gil
from mapkit._native.support.machine cimport add_overflows, copy_bytes, multiply_overflows
from mapkit._native.support.memory cimport Block, release, reserve
from mapkit._native.text.strings cimport Strings, with_room

cnp.import_array()

cdef cnp.dtype INT64 = cnp.dtype("int64")
cdef uint64_t MULTIPLIER = 0xC6A4A7935BD1E995ULL


cdef struct Feature:
    const int64_t* starts  # of each row's values; NULL for a dense feature
    const int64_t* stops
    int64_t width  # of a dense feature
    const uint64_t* hashes
    const char* text
    const int64_t* offsets
    int64_t start  # the current row's range of values, and the current combination's choice
    int64_t stop
    int64_t position


cdef inline uint64_t shift_mix(uint64_t word) noexcept nogil:
    return word ^ word >> 47


cdef inline uint64_t combine(uint64_t first, uint64_t second) noexcept nogil:
    """TensorFlow's FingerprintCat64. It must never change."""
    cdef uint64_t word = (first ^ MULTIPLIER ^ shift_mix(second * MULTIPLIER) * MULTIPLIER)
    return shift_mix(shift_mix(word * MULTIPLIER) * MULTIPLIER)


@cython.final
cdef class Crossing:
    """One pass over the combinations in some rows, for one thread.

    `rows` lists the rows, or is a count of rows from 0. A sparse feature's layout is two arrays,
    which say where its values start and stop in each of those rows. A dense feature's layout is its
    width. No other thread may change these arrays.
    """

    cdef Block block
    cdef Feature* features
    cdef size_t count
    cdef const int64_t* rows
    cdef size_t row_count
    cdef list arrays  # keeps alive the memory that the pointers point into
    cdef int64_t total
    cdef readonly int64_t widest
    cdef readonly cnp.ndarray indices  # filled by `hashed` or `joined`

    def __cinit__(self, rows, list layouts not None):
        cdef Feature* feature
        cdef size_t k
        self.count, self.arrays = len(layouts), []
        if not reserve(&self.block, self.count * sizeof(Feature)):
            raise MemoryError
        self.features = <Feature*>self.block.data
        self.row_count = rows if isinstance(rows, int) else len(rows)
        if not isinstance(rows, int):
            self.rows = self.vector(rows, self.row_count)
        for k in range(self.count):
            feature, layout = self.features + k, layouts[k]
            if isinstance(layout, int):
                feature.starts, feature.width = NULL, layout
            else:
                starts, stops = layout
                feature.starts, feature.width = self.vector(starts, self.row_count), 0
                feature.stops = self.vector(stops, self.row_count)
        if not self.measure():
            raise MemoryError("the crosses are too many to count")
        self.indices = new_array(INT64, (self.total, 2))

    def __dealloc__(self):
        release(&self.block)

    cdef const int64_t* vector(self, cnp.ndarray array, size_t length) except NULL:
        array = require_int64(<cnp.ndarray?>array, 1)
        if <size_t>cnp.PyArray_SIZE(array) != length:
            raise ValueError("the arrays differ in length")
        self.arrays.append(array)
        return <const int64_t*>data_of(array)

    cdef int require_values(self, size_t k, int64_t length) except -1:
        """Check that every row of feature `k` lies within its `length` values."""
        cdef Feature feature = self.features[k]
        cdef int64_t rows = length // feature.width if feature.width > 0 else INT64_MAX
        cdef bint fits = feature.width >= 0
        cdef size_t i
        for i in range(self.row_count):
            if feature.starts == NULL:
                fits &= 0 <= self.row_at(i) < rows
            else:
                fits &= 0 <= feature.starts[i] <= feature.stops[i] <= length
        if not fits:
            raise ValueError("a feature has too few values for its rows")
        return 0

    cdef inline int64_t row_at(self, size_t i) noexcept nogil:
        return <int64_t>i if self.rows == NULL else self.rows[i]

    cdef inline int64_t begin_row(self, size_t i) noexcept nogil:
        """Go to a row's first combination. Returns how many it has, or -1 if that overflows."""
        cdef int64_t product = self.count > 0
        cdef bint overflows = False, is_empty = False
        cdef Feature* feature
        cdef size_t k
        for k in range(self.count):
            feature = self.features + k
            if feature.starts == NULL:
                feature.start = self.row_at(i) * feature.width
                feature.stop = feature.start + feature.width
            else:
                feature.start, feature.stop = feature.starts[i], feature.stops[i]
            feature.position = feature.start
            is_empty |= feature.start == feature.stop
            overflows |= multiply_overflows(product, feature.stop - feature.start, &product)
        return -1 if overflows and not is_empty else product

    cdef inline void advance(self) noexcept nogil:
        cdef Feature* feature = self.features + self.count
        while feature != self.features:
            feature -= 1
            feature.position += 1
            if feature.position < feature.stop:
                return
            feature.position = feature.start

    cdef bint measure(self) noexcept nogil:
        cdef int64_t crosses
        cdef size_t i
        for i in range(self.row_count):
            crosses = self.begin_row(i)
            if crosses < 0 or add_overflows(self.total, crosses, &self.total):
                return False
            self.widest = max(self.widest, crosses)
        return True

    cdef inline void place(self, size_t done, size_t i, int64_t column) noexcept nogil:
        cdef int64_t* index = <int64_t*>cnp.PyArray_DATA(self.indices) + 2 * done
        index[0], index[1] = self.row_at(i), column

    def hashed(self, list hashes not None, key, int64_t buckets):
        """Combine each feature's int64 hashes, after `key` unless that is None."""
        cdef cnp.ndarray values = new_array(INT64, (self.total,))
        cdef uint64_t* out = <uint64_t*>data_of(values)
        if <size_t>len(hashes) != self.count:
            raise ValueError("there are not hashes for each feature")
        cdef uint64_t modulus = buckets if buckets > 0 else INT64_MAX, word
        cdef uint64_t first = <int64_t>(key or 0)
        cdef size_t has_no_key = key is None, done = 0, i, k
        cdef int64_t column
        for k in range(self.count):
            self.require_values(k, len(hashes[k]))
            self.features[k].hashes = <const uint64_t*>self.vector(hashes[k], len(hashes[k]))
        cdef GilToken token = release_gil(24 * self.total)
        for i in range(self.row_count):
            for column in range(self.begin_row(i)):
                word = self.features[0].hashes[self.features[0].position] if has_no_key else first
                for k in range(has_no_key, self.count):
                    word = combine(word, self.features[k].hashes[self.features[k].position])
                out[done] = word % modulus
                self.place(done, i, column)
                self.advance()
                done += 1
        retake_gil(token)
        return values

    def joined(self, list texts not None, bytes separator not None):
        """Join each feature's `Strings`."""
        cdef Strings joined = with_room(self.total, 0), text
        cdef const char* between = separator
        cdef size_t gap = len(separator), i, k
        cdef bint has_room = True
        cdef int64_t column
        if <size_t>len(texts) != self.count:
            raise ValueError("there are not texts for each feature")
        for k in range(self.count):
            text = <Strings?>texts[k]
            self.require_values(k, text.count)
            self.features[k].text, self.features[k].offsets = text.data.data, text.offsets()
        cdef GilToken token = release_gil(32 * self.total)
        for i in range(self.row_count):
            for column in range(self.begin_row(i) if has_room else 0):
                self.place(joined.count, i, column)
                has_room = self.join_one(joined, between, gap)
                if not has_room:
                    break
                self.advance()
        retake_gil(token)
        if not has_room:
            raise MemoryError
        return joined

    cdef inline bint join_one(self, Strings joined, const char* between, size_t gap) noexcept nogil:
        cdef size_t used = joined.offsets()[joined.count], length, k
        cdef const int64_t* ends
        for k in range(self.count):
            ends = self.features[k].offsets + self.features[k].position
            length = ends[1] - ends[0]
            if not reserve(&joined.data, used + length + gap):
                return False
            copy_bytes(joined.data.data + used, self.features[k].text + ends[0], length)
            copy_bytes(joined.data.data + used + length, between, gap)
            used += length + gap
        joined.count += 1
        joined.offsets()[joined.count] = used - gap
        return True
