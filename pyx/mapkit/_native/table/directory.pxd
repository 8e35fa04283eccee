"""A direct-mapped cache in front of the index, for a long batch of very few distinct word keys.

Each cache entry holds the row of one key, so a hit takes a multiplication, two loads and a
comparison: a third of the time of a probe. A key whose entry holds another key is looked up in the
index.
"""

from libc.stdint cimport uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from mapkit._native.support.memory cimport Block, reserve
from mapkit._native.table.engine cimport Engine
from mapkit._native.table.index cimport BLOCK, find_rows
from mapkit._native.table.keys cimport KeyBatch, codes_of

cdef enum:
    PLACE_BITS = 13  # the cache and the keys then fit in L1
    MOST_LISTED_WORDS = 1024
    LISTED_AT_ONCE = BLOCK // 4  # these arrays share the stack with those of `find_block`


cdef struct Directory:
    size_t size  # the table's size when the cache was filled; 0 if the cache is not in use
    uint64_t multiplier
    Block block


cdef inline size_t _place_of(uint64_t word, uint64_t multiplier) noexcept nogil:
    return word * multiplier >> (64 - PLACE_BITS)


cdef inline void refresh_directory(
    Directory* directory, const Engine* engine, size_t count
) noexcept nogil:
    """Fill the cache if that will pay off over `count` keys, or else turn it off."""
    cdef size_t size = engine.size, row
    if not (engine.keys.holds_words and 0 < size <= MOST_LISTED_WORDS and count >= 8 * BLOCK):
        directory.size = 0
    elif size != directory.size and reserve(&directory.block, sizeof(uint16_t) << PLACE_BITS):
        directory.size, directory.multiplier = size, engine.keys.seed | 1
        memset(directory.block.data, 0, sizeof(uint16_t) << PLACE_BITS)
        for row in reversed(range(size)):  # of two keys, the earlier is likely to be more frequent
            (<uint16_t*>directory.block.data)[
                _place_of((<const uint64_t*>engine.keys.rows.data)[row], directory.multiplier)
            ] = row


cdef inline void _find_run(
    const Directory* directory, const Engine* engine, const KeyBatch* batch, size_t start,
    size_t count, uint32_t* rows,
) noexcept nogil:
    cdef const uint16_t* places = <const uint16_t*>directory.block.data
    cdef const uint64_t* words = <const uint64_t*>engine.keys.rows.data
    cdef uint64_t[LISTED_AT_ONCE] room
    cdef uint16_t[LISTED_AT_ONCE] unlisted
    cdef uint32_t[LISTED_AT_ONCE] found
    cdef const uint64_t* codes = codes_of(&engine.keys, batch, start, count, room)
    cdef uint64_t multiplier = directory.multiplier, code
    cdef size_t total = 0, row, i
    for i in range(count):
        code = codes[i]
        row = places[_place_of(code, multiplier)]
        rows[i], unlisted[total] = row, i
        total += words[row] != code
    if total == 0:
        return
    for i in range(total):
        room[i] = codes[unlisted[i]]
    find_rows(&engine.index.buckets, room, total, found)
    for i in range(total):
        rows[unlisted[i]] = found[i]


cdef inline void find_cached(
    const Directory* directory, const Engine* engine, const KeyBatch* batch, size_t start,
    size_t count, uint32_t* rows,
) noexcept nogil:
    """As `find_block`, through the cache."""
    cdef size_t done = 0, run
    while done < count:
        run = min(<size_t>LISTED_AT_ONCE, count - done)
        _find_run(directory, engine, batch, start + done, run, rows + done)
        done += run
