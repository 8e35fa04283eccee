"""Reads lines that each hold a word and then its vector, as GloVe and word2vec write them."""

cimport cython
cimport numpy as cnp
from libc.math cimport isfinite
from libc.stdint cimport int64_t
from libc.string cimport memchr, memcpy, memmove

from mapkit._native.support.arrays cimport data_of, require_int64, view_memory
from mapkit._native.support.memory cimport Block, release, reserve
from mapkit._native.text.parse_numbers cimport NOT_A_NUMBER, NUMBER, parse_float, scan_short_float
from mapkit._native.text.span cimport Text, bytes_of, is_padding, text_of, without_padding
from mapkit._native.text.strings cimport Strings

from mapkit._base.violations import Violation

cnp.import_array()


cdef inline const char* end_of_field(const char* at, const char* stop) noexcept:
    while at < stop and not is_padding(at[0]):
        at += 1
    return at


cdef inline Text last_field(const char* start, const char* stop) noexcept:
    """The last field between `start` and `stop`, or an empty text if there is none."""
    while stop > start and is_padding((stop - 1)[0]):
        stop -= 1
    cdef const char* at = stop
    while at > start and not is_padding((at - 1)[0]):
        at -= 1
    return Text(at, stop)


cdef const char* read_numbers(
    const char* at, const char* stop, float* out, int64_t count
) except? NULL:
    """Read `count` fields. Gives where the first bad one begins, or NULL if there is none."""
    cdef const char* end
    cdef double number
    cdef int64_t i
    for i in range(count):
        while at < stop and is_padding(at[0]):
            at += 1
        end = scan_short_float(at, stop, True, &number)
        if end == NULL or (end < stop and not is_padding(end[0])):
            end = end_of_field(at, stop)
            if parse_float(Text(at, end), True, &number) != NUMBER:
                return at
        out[i] = <float>number
        at = end
    if at == stop:
        return NULL
    return at


def count_numbers(bytes line not None):
    """How many fields there are from the first number on. The first field is always a word."""
    cdef Text rest = without_padding(text_of(line))
    cdef int64_t count = 0
    cdef const char* end
    cdef double number
    rest.start = end_of_field(rest.start, rest.stop)
    while rest.start < rest.stop:
        rest = without_padding(rest)
        end = end_of_field(rest.start, rest.stop)
        if count or parse_float(Text(rest.start, end), True, &number) != NOT_A_NUMBER:
            count += 1
        rest.start = end
    return count


@cython.final
cdef class VectorReader:
    """Reads up to `limit` words (-1 for all) and their vectors, from blocks of whole lines.

    A line's last `dim` fields are its vector, and the text before them is its word. The first
    `header` lines are skipped. The reader holds one vector for each distinct word. After those come
    the vectors of the newly read words, until `settle` drops the repeats among them.
    """

    cdef readonly Strings new_words
    cdef readonly int64_t count  # how many words have been read, with repeats
    cdef readonly tuple first_repeat  # the word, its first line and its second
    cdef size_t settled  # how many distinct words there are before the new ones
    cdef Block numbers, lines
    cdef object path
    cdef int64_t dim, limit, header, line
    cdef bint is_dim_given

    def __cinit__(self, path, int64_t dim, bint is_dim_given, int64_t limit, int64_t header):
        if dim < 1:
            raise ValueError("a vector has at least one number")
        self.new_words, self.path, self.limit, self.header = Strings(), path, limit, header
        self.dim, self.is_dim_given = dim, is_dim_given

    def __dealloc__(self):
        release(&self.numbers)
        release(&self.lines)

    @property
    def is_full(self):
        return self.count == self.limit

    def settle(self, cnp.ndarray ids not None, bint keeps_last):
        """Drop the repeats among the new words. `ids` numbers words in order of first sight."""
        ids = require_int64(ids, 1)
        cdef size_t row = self.settled, row_bytes = self.dim * sizeof(float), word_id, i
        cdef int64_t* lines = <int64_t*>self.lines.data
        cdef char* numbers = <char*>self.numbers.data
        cdef bint is_first
        if <size_t>len(ids) != self.new_words.count:
            raise ValueError("there must be an id for each new word")
        words, self.new_words = self.new_words, Strings()
        for i in range(<size_t>len(ids)):
            word_id = (<int64_t*>data_of(ids))[i]
            if word_id > self.settled:
                raise ValueError("the ids are not in order of first sight")
            is_first = word_id == self.settled
            if is_first:
                lines[word_id] = lines[row]
                self.settled += 1
            elif self.first_repeat is None:
                self.first_repeat = words[i], lines[word_id], lines[row]
            if word_id != row and (is_first or keeps_last):
                memmove(numbers + word_id * row_bytes, numbers + row * row_bytes, row_bytes)
            row += 1

    def finish(self):
        """The vectors of the distinct words, end to end."""
        self.limit = self.count
        return view_memory(self.numbers.data, cnp.dtype("float32"), self.settled * self.dim, self)

    def feed(self, bytes block not None):
        cdef Text rest = text_of(block), line
        while rest.start < rest.stop and self.count != self.limit:
            self.line += 1
            line = Text(rest.start, <const char*>memchr(rest.start, b"\n", rest.stop - rest.start))
            rest.start = rest.stop if line.stop == NULL else line.stop + 1
            line.stop = rest.start
            while line.stop > line.start and (line.stop - 1)[0] in b" \t\r\n":
                line.stop -= 1
            if line.stop > line.start and self.line > self.header:
                self.add_line(line)

    def add_binary(self, bytes word not None, bytes vector not None):
        """Add an entry of a binary file. For error messages, each entry counts as one line."""
        if <size_t>len(vector) != self.dim * sizeof(float):
            raise ValueError("the vector does not have `dim` floats")
        self.line = self.header + self.count + 1
        memcpy(self.next_row(), <const char*>vector, len(vector))
        self.add_word(text_of(word))

    cdef int add_line(self, Text line) except -1:
        cdef Text word = Text(line.start, end_of_field(line.start, line.stop))
        cdef float* row
        if self.dim > line.stop - line.start:  # a wrong `dim` must not reserve memory
            self.start_of_vector(line)
        row = self.next_row()
        if word.start == word.stop or read_numbers(word.stop, line.stop, row, self.dim) != NULL:
            word = self.read_from_the_end(line, row)
        return self.add_word(word)

    cdef inline float* next_row(self) except NULL:
        """Make room for an entry, and give the place of its vector."""
        cdef size_t held = self.settled + self.new_words.count
        if not (
            reserve(&self.numbers, (held + 1) * self.dim * sizeof(float))
            and reserve(&self.lines, (held + 1) * sizeof(int64_t))
        ):
            raise MemoryError
        return <float*>self.numbers.data + held * self.dim

    cdef inline int add_word(self, Text word) except -1:
        """Complete the entry that `next_row` began."""
        (<int64_t*>self.lines.data)[self.settled + self.new_words.count] = self.line
        if not self.new_words.append(word.start, word.stop - word.start):
            raise MemoryError
        self.count += 1
        return 0

    cdef const char* start_of_vector(self, Text line) except NULL:
        cdef const char* at = line.stop
        cdef int64_t found
        for found in range(self.dim):
            at = last_field(line.start, at).start
            if at == line.start:
                raise Violation("enough_numbers", self.path, self.line, self.dim, found)
        return at

    cdef Text read_from_the_end(self, Text line, float* row) except *:
        """Read a line whose word is not simply its first field, and return the word."""
        cdef const char* vector = self.start_of_vector(line)
        cdef Text field = Text(read_numbers(vector, line.stop, row, self.dim), NULL)
        cdef double number
        if field.start != NULL:
            field.stop = end_of_field(field.start, line.stop)
            if parse_float(field, True, &number) == NOT_A_NUMBER:
                raise Violation("valid_number", self.path, self.line, bytes_of(field), self.dim)
            raise Violation("float_fits", self.path, self.line, bytes_of(field))
        field = last_field(line.start, vector)
        if field.start == field.stop:  # the word is a space, or empty
            return Text(line.start, vector - 1)
        cdef Text word = Text(line.start, field.stop)
        if self.ends_in_spare_number(word, Text(vector, end_of_field(vector, line.stop))):
            raise Violation("no_spare_number", self.path, self.line, bytes_of(word), self.dim)
        return word

    cdef bint ends_in_spare_number(self, Text word, Text first_number) except -1:
        """Whether the word's last field is probably an extra number of an overlong vector."""
        word = without_padding(word)
        cdef Text last = last_field(word.start, word.stop)
        if not is_later_number(last, word):
            return False
        if is_later_number(last_field(word.start, last.start), word):
            return True
        # In "route 66 0.5 0.25", the word's number is written unlike those of the vector.
        is_unlike = bytes_of(last).isdigit() and b"." in bytes_of(first_number)
        return not (self.is_dim_given or is_unlike)


cdef bint is_later_number(Text field, Text word) except -1:
    """Whether this is a finite number, and not the word's first field."""
    cdef double number
    if field.start == word.start or parse_float(field, True, &number) != NUMBER:
        return False
    return isfinite(number)
