"""Splits lines of text into the columns that hold keys and values."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memchr, memcmp, memcpy

from mapkit._native.support.arrays cimport data_of, view_memory
from mapkit._native.support.memory cimport Block, release, reserve
from mapkit._native.text.strings cimport Strings

from mapkit._native.text.strings import take
from mapkit._base.violations import Violation

cnp.import_array()

cpdef enum:
    WHOLE_LINE = -2
    LINE_NUMBER = -1


cdef struct Text:
    const char* start
    const char* stop


cdef inline const char* find(Text text, const char* needle, Py_ssize_t length) noexcept:
    """The first occurrence of `needle`, or the end of the text."""
    cdef const char* at = text.start
    while text.stop - at >= length:
        at = <const char*>memchr(at, needle[0], text.stop - at - length + 1)
        if at == NULL:
            break
        if length == 1 or memcmp(at, needle, length) == 0:
            return at
        at += 1
    return text.stop


@cython.final
cdef class Splitter:
    """Collects the fields of up to `limit` entries (-1 for all), from blocks of whole lines.

    A `lenient` one also drops repeated CRs, and takes a line of delimiters alone for a blank one.
    """

    cdef readonly Strings keys, values
    cdef readonly int64_t count  # how many entries have been read
    cdef int64_t held  # how many of them `keep` has not dropped
    cdef public int64_t line  # how many have gone by
    cdef Block lines
    cdef object path
    cdef bytes delimiter, quote
    cdef int64_t key_index, value_index, limit, first_blank
    cdef bint lenient, is_split

    def __cinit__(
        self, path, int64_t key_index, int64_t value_index, bytes delimiter not None,
        int64_t limit, bytes quote not None, bint lenient,
    ):
        if not delimiter or len(quote) > 1:
            raise ValueError("the delimiter is empty, or the quote is not one byte")
        self.keys, self.values, self.path = Strings(), Strings(), path
        self.key_index, self.value_index, self.limit = key_index, value_index, limit
        self.delimiter, self.quote, self.lenient = delimiter, quote, lenient
        self.is_split = max(key_index, value_index) >= 0

    def __dealloc__(self):
        release(&self.lines)

    @property
    def nbytes(self):
        """The size of the entries that are held."""
        cdef size_t text = self.keys.offsets()[self.keys.count]
        text += self.values.offsets()[self.values.count]
        return text + (self.keys.count + self.values.count + self.held) * sizeof(int64_t)

    def keep(self, cnp.ndarray positions not None):
        """Drop all the entries that are held but these."""
        cdef cnp.ndarray lines = self.held_lines().take(positions)
        if cnp.PyArray_SIZE(lines) > self.held:
            raise ValueError("there are more positions than entries")
        self.keys, self.values = [
            take(*column.buffers(), positions) if column else column
            for column in (self.keys, self.values)
        ]
        self.held = cnp.PyArray_SIZE(lines)
        memcpy(self.lines.data, data_of(lines), self.held * sizeof(int64_t))

    def finish(self):
        """The line of each entry that is held, counted from 1."""
        self.limit = self.count
        return self.held_lines()

    cdef cnp.ndarray held_lines(self):
        return view_memory(self.lines.data, cnp.dtype("int64"), self.held, self)

    def feed(self, bytes block not None):
        """Gives the number of bytes that were wanted."""
        cdef Text rest = Text(block, <const char*>block + len(block)), line
        cdef bint is_numbered = LINE_NUMBER in (self.key_index, self.value_index)
        while rest.start < rest.stop and self.count != self.limit:
            self.line += 1
            line = Text(rest.start, find(rest, "\n", 1))
            rest.start = line.stop + (line.stop < rest.stop)
            while line.stop > line.start and (line.stop - 1)[0] == b"\r":
                line.stop -= 1
                if not self.lenient:
                    break
            if self.is_blank(line):
                self.first_blank = self.first_blank or self.line
                continue
            if self.first_blank and is_numbered:
                raise Violation("no_blank_line", self.path, self.first_blank)
            if len(self.quote) and self.is_split:
                self.check_quotes(line)
            if self.key_index != LINE_NUMBER:
                self.add_field(self.keys, self.key_index, line)
            if self.value_index != LINE_NUMBER:
                self.add_field(self.values, self.value_index, line)
            if not reserve(&self.lines, (self.held + 1) * sizeof(int64_t)):
                raise MemoryError
            (<int64_t*>self.lines.data)[self.held] = self.line
            self.held += 1
            self.count += 1
        return rest.start - <const char*>block

    cdef inline bint is_blank(self, Text line) noexcept:
        cdef Py_ssize_t length = len(self.delimiter)
        if self.lenient and self.is_split:
            while line.stop - line.start >= length and line.start[0] == (<char*>self.delimiter)[0]:
                if memcmp(line.start, <char*>self.delimiter, length) != 0:
                    break
                line.start += length
        return line.start == line.stop

    cdef inline int add_field(self, Strings column, int64_t index, Text line) except -1:
        if index != WHOLE_LINE or self.is_quoted(line):
            return self.add_column(column, index, line)
        if not column.append(line.start, line.stop - line.start):
            raise MemoryError
        return 0

    cdef int add_column(self, Strings column, int64_t index, Text line) except -1:
        cdef Text field = line
        cdef int64_t position = 0
        while True:
            field.stop = self.end_of_field(Text(field.start, line.stop), index == WHOLE_LINE)
            if position >= index:
                break
            position += 1
            if field.stop == line.stop:
                text = line.start[:line.stop - line.start]
                needed = <object>max(self.key_index, self.value_index) + 1
                raise Violation("enough_columns", self.path, self.line, text, needed, position)
            field.start = field.stop + len(self.delimiter)
        if self.is_quoted(field):
            inner = field.start[1:field.stop - field.start - 1].replace(self.quote * 2, self.quote)
            field = Text(inner, <const char*>inner + len(inner))
        if not column.append(field.start, field.stop - field.start):
            raise MemoryError
        return 0

    cdef int check_quotes(self, Text line) except -1:
        """An open quote, even in a column that is not read, would make the next line an entry."""
        line.start = self.end_of_field(line, False)
        while line.start < line.stop:
            line.start = self.end_of_field(Text(line.start + len(self.delimiter), line.stop), False)
        return 0

    cdef inline bint is_quoted(self, Text field) noexcept:
        return len(self.quote) and field.start < field.stop and field.start[0] == self.quote[0]

    cdef inline const char* end_of_field(self, Text rest, bint is_whole_line) except NULL:
        cdef Py_ssize_t length = len(self.delimiter)
        if not self.is_quoted(rest):
            return rest.stop if is_whole_line else find(rest, self.delimiter, length)
        while self.is_quoted(rest):  # a doubled quote closes the field and opens it again
            rest.start = find(Text(rest.start + 1, rest.stop), self.quote, 1)
            if rest.start == rest.stop:
                raise Violation("quotes_close", self.path, self.line)
            rest.start += 1
        if rest.start < rest.stop and (
            is_whole_line or find(rest, self.delimiter, length) != rest.start
        ):
            raise Violation("quotes_close", self.path, self.line)
        return rest.start
