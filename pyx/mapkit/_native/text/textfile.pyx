"""Splits lines of text into the columns that hold keys and values."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memchr, memcmp, memcpy

from mapkit._native.support.arrays cimport data_of, view_memory
from mapkit._native.support.memory cimport Block, release, reserve
from mapkit._native.text.strings cimport Strings

import numpy as np

from mapkit._native.text.strings import take
from mapkit._base.violations import Violation

cnp.import_array()

cpdef enum:
    WHOLE_LINE = -2
    LINE_NUMBER = -1


cdef struct Text:
    const char* start
    const char* stop


cdef inline Text text_of(bytes data) except *:
    return Text(data, <const char*>data + len(data))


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
    cdef public int64_t line  # how many lines have been read
    cdef Block lines  # the line on which each held entry begins
    cdef object kept  # the `entry_numbers` of those that `keep` last left
    cdef object path
    cdef bytes delimiter
    cdef int64_t key_index, value_index, limit, first_blank
    cdef bint lenient, is_split

    def __cinit__(
        self, path, int64_t key_index, int64_t value_index, bytes delimiter not None,
        int64_t limit, bint lenient,
    ):
        if not delimiter:
            raise ValueError("the delimiter is empty")
        self.keys, self.values, self.path = Strings(), Strings(), path
        self.key_index, self.value_index, self.limit = key_index, value_index, limit
        self.delimiter, self.lenient, self.kept = delimiter, lenient, np.empty(0, np.int64)
        self.is_split = max(key_index, value_index) >= 0

    def __dealloc__(self):
        release(&self.lines)

    @property
    def is_full(self):
        return self.count == self.limit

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
        self.kept = self.entry_numbers(0).take(positions)
        self.held = cnp.PyArray_SIZE(lines)
        memcpy(self.lines.data, data_of(lines), self.held * sizeof(int64_t))

    def entry_numbers(self, start):
        """The position of each held entry among all that were read, counted from `start`."""
        numbers = np.arange(start + self.count - self.held, start + self.count, dtype=np.int64)
        numbers[:len(self.kept)] = self.kept + start
        return numbers

    def finish(self):
        """The line of each entry that is held, counted from 1."""
        self.limit = self.count
        return self.held_lines()

    cdef cnp.ndarray held_lines(self):
        return view_memory(self.lines.data, cnp.dtype("int64"), self.held, self)

    def feed(self, bytes block not None):
        """Add an entry for each line. Quotes are ordinary text here."""
        cdef Text rest = text_of(block), line
        while rest.start < rest.stop and self.count != self.limit:
            self.line += 1
            line = Text(rest.start, find(rest, "\n", 1))
            rest.start = line.stop + (line.stop < rest.stop)
            while line.stop > line.start and (line.stop - 1)[0] == b"\r":
                line.stop -= 1
                if not self.lenient:
                    break
            self.add_entry(line.start, line.stop, self.line, None)

    def add_row(self, bytes text not None, list fields not None, int64_t number):
        """Add an entry whose `text` begins on line `number`, and is already split into `fields`."""
        if self.count != self.limit:
            self.add_entry(text, text_of(text).stop, number, fields)

    cdef inline int add_entry(
        self, const char* start, const char* stop, int64_t number, list fields
    ) except -1:
        """The line comes as two pointers: gcc stalls in reading a Text back from the stack."""
        cdef Text line = Text(start, stop)
        if self.is_blank(line):
            self.first_blank = self.first_blank or number
            return 0
        if self.first_blank and LINE_NUMBER in (self.key_index, self.value_index):
            raise Violation("no_blank_line", self.path, self.first_blank)
        if self.key_index != LINE_NUMBER:
            self.add_field(self.keys, self.key_index, line, number, fields)
        if self.value_index != LINE_NUMBER:
            self.add_field(self.values, self.value_index, line, number, fields)
        if not reserve(&self.lines, (self.held + 1) * sizeof(int64_t)):
            raise MemoryError
        (<int64_t*>self.lines.data)[self.held] = number
        self.held += 1
        self.count += 1
        return 0

    cdef inline bint is_blank(self, Text line) noexcept:
        cdef Py_ssize_t length = len(self.delimiter)
        if self.lenient and self.is_split:
            while line.stop - line.start >= length and line.start[0] == (<char*>self.delimiter)[0]:
                if memcmp(line.start, <char*>self.delimiter, length) != 0:
                    break
                line.start += length
        return line.start == line.stop

    cdef inline int add_field(
        self, Strings column, int64_t index, Text line, int64_t number, list fields
    ) except -1:
        if index != WHOLE_LINE or fields is not None:
            return self.add_column(column, index, line, number, fields)
        if not column.append(line.start, line.stop - line.start):
            raise MemoryError
        return 0

    cdef int add_column(
        self, Strings column, int64_t index, Text line, int64_t number, list fields
    ) except -1:
        cdef Text field = line
        cdef int64_t found = 1  # how many fields the line is known to have
        if fields is not None:
            found = len(fields)
            if 0 <= index < found or found == 1:  # a whole line may be one quoted field
                field = text_of(fields[index if 0 <= index < found else 0])
        else:
            field.stop = find(line, self.delimiter, len(self.delimiter))
            while found <= index and field.stop < line.stop:
                field = Text(field.stop + len(self.delimiter), line.stop)
                field.stop = find(field, self.delimiter, len(self.delimiter))
                found += 1
        if found <= index:
            text = line.start[:line.stop - line.start]
            needed = <object>max(self.key_index, self.value_index) + 1
            raise Violation("enough_columns", self.path, number, text, needed, found)
        if not column.append(field.start, field.stop - field.start):
            raise MemoryError
        return 0
