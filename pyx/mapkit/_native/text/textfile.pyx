"""Splits lines of text into the columns that hold keys and values."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memchr, memcmp, memcpy

from mapkit._native.support.arrays cimport data_of, view_memory
from mapkit._native.support.memory cimport Block, release, reserve
from mapkit._native.text.span cimport Text, bytes_of, is_padding, text_of, without_padding
from mapkit._native.text.strings cimport Strings

import numpy as np

from mapkit._native.text.strings import take
from mapkit._base.violations import Violation

cnp.import_array()

cpdef enum:
    WHOLE_LINE = -2
    LINE_NUMBER = -1


cdef inline bint begins_with(Text text, const char* needle, Py_ssize_t length) noexcept:
    if text.stop - text.start < length or text.start[0] != needle[0]:
        return False
    return memcmp(text.start, needle, length) == 0


cdef inline int64_t count_byte(Text text, char byte) noexcept:
    cdef int64_t count = 0
    cdef Py_ssize_t i
    for i in range(text.stop - text.start):
        count += text.start[i] == byte
    return count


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


cdef inline int append(Strings column, const char* start, const char* stop) except -1:
    if not column.append(start, stop - start):
        raise MemoryError
    return 0


@cython.final
cdef class Splitter:
    """Collects the fields of up to `limit` entries (-1 for all), from blocks of whole lines.

    With `lenient`, it also drops repeated CRs, and treats a line of nothing but delimiters as
    blank. It records the first line with each kind of oddity, for `_text/checks` to judge.
    """

    cdef readonly Strings keys, values
    cdef readonly int64_t count  # how many entries have been read
    cdef int64_t held  # how many entries remain after `keep` has dropped some
    cdef public int64_t line  # how many lines have been read
    cdef Block lines  # the line on which each held entry begins
    cdef object kept  # the `entry_numbers` of the entries left by the last `keep`
    cdef object path
    cdef bytes delimiter
    cdef const char* between  # the delimiter's bytes
    cdef Py_ssize_t step  # the delimiter's length
    cdef int64_t key_index, value_index, last_index, maxsplit, limit, first_blank
    cdef int64_t first_line, width  # the first entry's line, and its number of fields
    cdef bint lenient, is_split, splits_at_spaces, strips, keeps_blanks, compares_widths
    cdef bint parses_keys, parses_values  # as numbers
    # The first line with another number of fields than the first entry: (line number, the first
    # entry's line number, text, its fields, the first entry's fields).
    cdef readonly tuple first_uneven
    # The first line with an empty field between two spaces: (line number, text).
    cdef readonly tuple first_gap
    # The first string field with spaces around it: (line number, field).
    cdef readonly tuple first_padded

    def __cinit__(self, path, dialect, int64_t limit, bint lenient):
        self.delimiter = dialect.delimiter
        if not self.delimiter:
            raise ValueError("the delimiter is empty")
        self.keys, self.values, self.path = Strings(), Strings(), path
        self.limit, self.lenient, self.kept = limit, lenient, np.empty(0, np.int64)
        self.key_index, self.value_index = dialect.indices
        self.last_index = max(self.key_index, self.value_index)
        self.between, self.step = self.delimiter, len(self.delimiter)
        self.parses_keys, self.parses_values = dialect.are_numbers
        self.is_split, self.splits_at_spaces = dialect.is_split, self.delimiter == b" "
        self.maxsplit, self.strips = dialect.maxsplit, dialect.strip == 1
        self.keeps_blanks = dialect.keeps_blanks
        self.compares_widths = lenient and self.is_split and self.maxsplit < 0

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
        """Keep only the held entries at these positions."""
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
        """Add a line's entry. It takes two pointers, since gcc stalls reloading a Text struct."""
        cdef bint is_suspect = start == stop or start[0] == self.between[0] or is_padding(start[0])
        if is_suspect and self.is_blank(Text(start, stop), fields):
            if not self.keeps_blanks:
                self.first_blank = self.first_blank or number
                return 0
            if self.key_index != LINE_NUMBER:
                append(self.keys, start, start)
            if self.value_index != LINE_NUMBER:
                append(self.values, start, start)
        elif self.first_blank and LINE_NUMBER in (self.key_index, self.value_index):
            raise Violation("no_blank_line", self.path, self.first_blank)
        else:
            if self.key_index != LINE_NUMBER:
                self.add_field(self.keys, self.key_index, start, stop, number, fields)
            if self.value_index != LINE_NUMBER:
                self.add_field(self.values, self.value_index, start, stop, number, fields)
        if not reserve(&self.lines, (self.held + 1) * sizeof(int64_t)):
            raise MemoryError
        (<int64_t*>self.lines.data)[self.held] = number
        self.held += 1
        self.count += 1
        return 0

    cdef bint is_blank(self, Text line, list fields) except -1:
        cdef const char* at = line.start
        cdef bint has_padding = False
        while self.lenient and at < line.stop:
            if self.is_split and begins_with(Text(at, line.stop), self.between, self.step):
                at += self.step
            elif is_padding(at[0]):
                at += 1
                has_padding = True
            else:
                break
        if at < line.stop or not has_padding:
            return at == line.stop
        # Spaces alone are blank only where they cannot be an entry.
        if self.strips or self.parses_keys or self.parses_values:
            return True
        return (self.count_fields(line, 0) if fields is None else len(fields)) <= self.last_index

    cdef inline int add_field(
        self, Strings column, int64_t index, const char* start, const char* stop, int64_t number,
        list fields,
    ) except -1:
        if index == WHOLE_LINE and fields is None:
            return self.add_text(column, start, stop, number)
        return self.add_column(column, index, start, stop, number, fields)

    cdef int add_column(
        self, Strings column, int64_t index, const char* start, const char* stop, int64_t number,
        list fields,
    ) except -1:
        cdef Text field = Text(start, stop), rest = Text(start, stop)
        cdef int64_t found = 0  # how many fields the line is known to have
        if fields is None:
            while found <= index and self.take_field(&rest, found, &field):
                found += 1
        else:
            found = len(fields)
            if 0 <= index < found or found == 1:  # a whole line may be one quoted field
                field = text_of(fields[index if 0 <= index < found else 0])
        if found <= index:
            text, needed = start[:stop - start], <object>self.last_index + 1
            raise Violation("enough_columns", self.path, number, text, needed, found)
        if self.compares_widths and index == self.last_index:
            if fields is None and rest.start != NULL:
                found = self.count_fields(rest, found)
            if not self.first_line:
                self.first_line, self.width = number, found
            elif found != self.width:
                self.first_uneven = number, self.first_line, start[:stop - start], found, self.width
                self.compares_widths = False
        if self.splits_at_spaces and index >= 0 and field.start == field.stop:
            self.first_gap = self.first_gap or (number, start[:stop - start])
        return self.add_text(column, field.start, field.stop, number)

    cdef inline int add_text(
        self, Strings column, const char* start, const char* stop, int64_t number
    ) except -1:
        if start < stop and (is_padding(start[0]) or is_padding((stop - 1)[0])):
            return self.add_padded(column, Text(start, stop), number)
        return append(column, start, stop)

    cdef int add_padded(self, Strings column, Text field, int64_t number) except -1:
        cdef Text bare = without_padding(field)
        if self.strips:
            return append(column, bare.start, bare.stop)
        cdef bint is_number = self.parses_keys if column is self.keys else self.parses_values
        cdef bint is_one_space = field.stop - field.start == 1  # a token of many vocabularies
        if not is_one_space and not is_number:
            self.first_padded = self.first_padded or (number, bytes_of(field))
        return append(column, field.start, field.stop)

    cdef inline bint take_field(self, Text* rest, int64_t position, Text* field) noexcept:
        """Cut the field at this `position` off the front of `rest`, if there is one."""
        cdef const char* start = rest.start
        cdef const char* stop = rest.stop
        if start == NULL:  # the last field has been taken
            return False
        if self.strips and self.splits_at_spaces:
            while start < stop and start[0] == b" ":
                start += 1
            if start == stop:
                return False
        if position != self.maxsplit:
            stop = find(Text(start, stop), self.between, self.step)
        field.start, field.stop = start, stop
        rest.start = NULL
        if stop < rest.stop:
            rest.start = stop + self.step
        return True

    cdef int64_t count_fields(self, Text rest, int64_t count) noexcept:
        """How many fields a line has, given the `rest` of it after `count` of them."""
        cdef Text field
        if self.step == 1 and self.maxsplit < 0 and not self.strips:
            return count + count_byte(rest, self.between[0]) + 1  # much faster on wide lines
        while self.take_field(&rest, count, &field):
            count += 1
        return count
