"""A span of text in memory that something else owns."""


cdef struct Text:
    const char* start
    const char* stop


cdef inline Text text_of(bytes data) except *:
    return Text(data, <const char*>data + len(data))


cdef inline bytes bytes_of(Text text):
    return text.start[:text.stop - text.start]


cdef inline bint is_padding(char character) noexcept:
    return character == b" " or character == b"\t"


cdef inline Text without_padding(Text text) noexcept:
    while text.start < text.stop and is_padding(text.start[0]):
        text.start += 1
    while text.start < text.stop and is_padding((text.stop - 1)[0]):
        text.stop -= 1
    return text
