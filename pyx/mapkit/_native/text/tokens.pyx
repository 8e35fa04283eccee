"""Turns texts into tokens as TensorFlow's string ops do, and sorts tokens.

Rows of tokens are held as one `Strings`, with int64 row splits.
"""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcmp

from mapkit._native.support.arrays cimport data_of, new_array, require_int64
from mapkit._native.support.gil cimport GilToken, release_gil, retake_gil
from mapkit._native.support.machine cimport copy_bytes
from mapkit._native.support.memory cimport Block, release, reserve
from mapkit._native.text.strings cimport Strings, with_room

cnp.import_array()

cdef cnp.dtype INT64 = cnp.dtype("int64")

cdef struct Rules:  # lookup tables, indexed by byte
    uint8_t[256] becomes
    uint8_t[256] is_kept

cdef struct Entry:
    uint64_t head  # the first 8 bytes, most significant first, which settle most comparisons
    int64_t position


cdef inline bint is_space(uint8_t byte) noexcept nogil:
    return (byte == 32) | (<uint8_t>(byte - 9) < 5)


cdef inline bint is_punctuation(uint8_t byte) noexcept nogil:
    return 32 < byte < 127 and not (48 <= byte <= 57 or 97 <= (byte | 32) <= 122)


cdef Rules rules_for(bint lowers, bint strips, bint drops_spaces) noexcept:
    cdef Rules rules
    cdef size_t i
    for i in range(256):
        rules.becomes[i] = i + 32 if lowers and 65 <= i <= 90 else i
        rules.is_kept[i] = not ((strips and is_punctuation(i)) or (drops_spaces and is_space(i)))
    return rules


def standardize(Strings texts not None, bint lowers, bint strips):
    """Lower ASCII letters, and remove ASCII punctuation. Other bytes stay as they are."""
    cdef const int64_t* offsets = texts.offsets()
    cdef Strings result = with_room(texts.count, offsets[texts.count] + 1)
    cdef const uint8_t* source = <const uint8_t*>texts.data.data
    cdef uint8_t* out = <uint8_t*>result.data.data
    cdef int64_t* ends = result.offsets() + 1
    cdef Rules rules = rules_for(lowers, strips, False)
    cdef uint8_t byte
    cdef int64_t used = 0, at
    cdef size_t i
    cdef GilToken token = release_gil(offsets[texts.count])
    for i in range(texts.count):
        for at in range(offsets[i], offsets[i + 1]):
            byte = source[at]
            out[used] = rules.becomes[byte]
            used += rules.is_kept[byte]
        ends[i] = used
    retake_gil(token)
    result.count = texts.count
    return result


def split_words(Strings texts not None, bint lowers, bint strips):
    """Standardize and split at ASCII white space in one pass. Gives the words and their splits."""
    cdef const int64_t* offsets = texts.offsets()
    cdef cnp.ndarray splits = new_array(INT64, (texts.count + 1,))
    cdef int64_t* cuts = <int64_t*>data_of(splits)
    cdef Strings words = with_room(0, offsets[texts.count] + 1)
    cdef const uint8_t* source = <const uint8_t*>texts.data.data
    cdef uint8_t* out = <uint8_t*>words.data.data
    cdef int64_t* ends
    cdef int64_t used = 0, count = 0, at
    cdef Rules rules = rules_for(lowers, strips, True)
    cdef int64_t in_word, ends_word
    cdef bint has_room = True
    cdef uint8_t byte
    cdef size_t i
    cdef GilToken token = release_gil(offsets[texts.count])
    cuts[0] = 0
    for i in range(texts.count):
        has_room = words.make_room(count + (offsets[i + 1] - offsets[i]) // 2 + 2, 0)
        if not has_room:
            break
        ends, in_word = words.offsets() + 1, 0
        # The loop has no branch, since the end of a word cannot be predicted.
        for at in range(offsets[i], offsets[i + 1]):
            byte = source[at]
            out[used] = rules.becomes[byte]
            used += rules.is_kept[byte]
            ends[count] = used
            ends_word = in_word & is_space(byte)
            count += ends_word
            in_word = (in_word ^ ends_word) | rules.is_kept[byte]
        count += in_word
        cuts[i + 1] = count
    retake_gil(token)
    if not has_room:
        raise MemoryError
    words.count = count
    return words, splits


cdef inline int64_t character_length(const uint8_t* text, int64_t available) noexcept nogil:
    """The length of the first UTF-8 character.

    If it is invalid, returns minus the number of bytes to skip: its valid prefix, or at least 1.
    """
    cdef uint8_t lead = text[0]
    if lead < 0x80:
        return 1
    if not 0xC2 <= lead <= 0xF4:
        return -1
    cdef int64_t length = 2 + (lead >= 0xE0) + (lead >= 0xF0), n
    cdef uint8_t least = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
    cdef uint8_t most = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
    for n in range(1, length):
        if n == available or not least <= text[n] <= most:
            return -n
        least, most = 0x80, 0xBF
    return length


def split_characters(Strings texts not None):
    """Split UTF-8 into characters, with U+FFFD for invalid bytes. Also returns the row splits."""
    cdef const int64_t* offsets = texts.offsets()
    cdef cnp.ndarray splits = new_array(INT64, (texts.count + 1,))
    cdef int64_t* cuts = <int64_t*>data_of(splits)
    cdef Strings characters = with_room(offsets[texts.count], offsets[texts.count])
    cdef const char* source = texts.data.data
    cdef int64_t at, length
    cdef bint has_room = True
    cdef size_t i
    cdef GilToken token = release_gil(offsets[texts.count])
    cuts[0] = 0
    for i in range(texts.count):
        at = offsets[i]
        while has_room and at < offsets[i + 1]:
            length = character_length(<const uint8_t*>source + at, offsets[i + 1] - at)
            if length > 0:
                has_room = characters.append(source + at, length)
                at += length
            else:
                has_room = characters.append(b"\xef\xbf\xbd", 3)
                at -= length
        cuts[i + 1] = characters.count
    retake_gil(token)
    if not has_room:
        raise MemoryError
    return characters, splits


cdef inline bint append_ngram(
    Strings ngrams, const char* source, const int64_t* offsets, int64_t width
) noexcept nogil:
    cdef int64_t used = ngrams.offsets()[ngrams.count], n
    if not ngrams.make_room(ngrams.count + 1, used + offsets[width] - offsets[0] + width):
        return False
    for n in range(width):
        copy_bytes(ngrams.data.data + used, source + offsets[n], offsets[n + 1] - offsets[n])
        used += offsets[n + 1] - offsets[n] + 1
        ngrams.data.data[used - 1] = b" "
    ngrams.count += 1
    ngrams.offsets()[ngrams.count] = used - 1
    return True


def join_ngrams(Strings tokens not None, cnp.ndarray splits not None, cnp.ndarray widths not None):
    """Return each row's n-grams, width by width and joined by spaces, and their row splits."""
    # The copies keep another thread from changing a bound after its check.
    splits, widths = require_int64(splits, 1).copy(), require_int64(widths, 1).copy()
    cdef int64_t* cuts = <int64_t*>data_of(splits)
    cdef const int64_t* sizes = <const int64_t*>data_of(widths)
    cdef int64_t rows = len(splits) - 1, kinds = len(widths), start = 0, stop, row, kind, at
    if rows < 0 or cuts[0] or <size_t>cuts[rows] != tokens.count:
        raise ValueError("the splits do not span the tokens")
    if (splits[1:] < splits[:rows]).any() or (widths < 1).any():
        raise ValueError("the splits must not fall, and the widths must be positive")
    cdef const int64_t* offsets = tokens.offsets()
    cdef Strings ngrams = Strings()
    cdef bint has_room = True
    cdef GilToken token = release_gil(offsets[tokens.count] + 8 * tokens.count)
    for row in range(rows):
        stop = cuts[row + 1]
        for kind in range(kinds):
            at = start
            while has_room and stop - at >= sizes[kind]:
                has_room = append_ngram(ngrams, tokens.data.data, offsets + at, sizes[kind])
                at += 1
        start, cuts[row + 1] = stop, ngrams.count
    retake_gil(token)
    if not has_room:
        raise MemoryError
    return ngrams, splits


cdef inline bint is_less(Entry a, Entry b, const char* text, const int64_t* offsets) noexcept nogil:
    if a.head != b.head:
        return a.head < b.head
    cdef int64_t start = offsets[a.position], length = offsets[a.position + 1] - start
    cdef int64_t other = offsets[b.position], other_length = offsets[b.position + 1] - other
    cdef int order = memcmp(text + start, text + other, min(length, other_length))
    return order < 0 if order else length < other_length


cdef Entry* merge_sort(
    Entry* entries, Entry* spare, size_t count, const char* text, const int64_t* offsets
) noexcept nogil:
    """Gives whichever of the two buffers holds the sorted entries."""
    cdef size_t width = 1, at, left, right, middle, stop
    cdef bint takes_right
    while width < count:
        at = 0
        while at < count:
            left, middle, stop = at, min(at + width, count), min(at + 2 * width, count)
            right = middle
            while left < middle and right < stop:
                takes_right = is_less(entries[right], entries[left], text, offsets)
                spare[at] = entries[right if takes_right else left]
                at, left, right = at + 1, left + (not takes_right), right + takes_right
            left = left if left < middle else right
            copy_bytes(<char*>(spare + at), <char*>(entries + left), (stop - at) * sizeof(Entry))
            at = stop
        entries, spare, width = spare, entries, 2 * width
    return entries


def argsort(Strings tokens not None):
    """The positions of the tokens, in the order of their bytes."""
    cdef const int64_t* offsets = tokens.offsets()
    cdef const uint8_t* text = <const uint8_t*>tokens.data.data
    cdef cnp.ndarray order = new_array(INT64, (tokens.count,))
    cdef int64_t* positions = <int64_t*>data_of(order)
    cdef Block block = Block(NULL, 0)
    if not reserve(&block, 2 * tokens.count * sizeof(Entry)):
        raise MemoryError
    cdef Entry* entries = <Entry*>block.data
    cdef uint64_t head
    cdef int64_t at
    cdef size_t i
    cdef GilToken token = release_gil(64 * tokens.count)
    for i in range(tokens.count):
        head = 0
        for at in range(offsets[i], offsets[i] + 8):
            head = head << 8 | (text[at] if at < offsets[i + 1] else 0)
        entries[i] = Entry(head, i)
    entries = merge_sort(entries, entries + tokens.count, tokens.count, <const char*>text, offsets)
    for i in range(tokens.count):
        positions[i] = entries[i].position
    retake_gil(token)
    release(&block)
    return order
