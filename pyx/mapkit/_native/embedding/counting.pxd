"""Counts the keys that have no row yet, for `min_count`.

A key is identified by its `stream`, a seeded 64-bit hash (see row_init). Counts are kept either in
a sketch of fixed size, or exactly, as "tallies" in a table that grows. An embedding that counts
exactly may have loaded a sketch; a new tally then starts from the sketch's estimate.
"""

from libc.stdint cimport uint16_t, uint32_t, uint64_t

from mapkit._native.embedding.count_sketch cimport Counts, Sketch, estimate, put_back, raise_to
from mapkit._native.embedding.marks cimport Marks, mark, reserve_marks
from mapkit._native.support.memory cimport Block, reserve
from mapkit._native.table.adding cimport add_keys
from mapkit._native.table.engine cimport (
    DONE, OUT_OF_MEMORY, Engine, Outcome, Savepoint, drop_row, find_one, roll_back, savepoint_of,
)
from mapkit._native.table.index cimport NO_ROW
from mapkit._native.table.keys cimport Key, KeyBatch


cdef struct Counter:
    Sketch sketch
    Engine* tallies  # from streams to uint16 counts; NULL if only the sketch is used
    Marks* tally_marks  # NULL unless changes are tracked


cdef struct Round:  # the occurrences that one call counts, with what is needed to undo that
    Block block
    size_t count
    size_t raised
    uint64_t* streams
    size_t* positions  # in the batch
    uint32_t* rows  # of the tallies
    Counts* before
    Savepoint savepoint


cdef inline uint16_t* tallies_of(const Engine* tallies) noexcept nogil:
    return <uint16_t*>tallies.values.data


cdef inline uint16_t _in_sketch(const Counter* counter, uint64_t stream) noexcept nogil:
    return 0 if counter.sketch.counters == NULL else estimate(counter.sketch, stream)


cdef inline uint16_t count_of(const Counter* counter, uint64_t stream) noexcept nogil:
    cdef uint32_t row = NO_ROW
    if counter.tallies != NULL:
        row = find_one(counter.tallies, Key(<char*>&stream, sizeof(stream)))
    return _in_sketch(counter, stream) if row == NO_ROW else tallies_of(counter.tallies)[row]


cdef inline bint reserve_round(Round* round, size_t count) noexcept nogil:
    """Allocate a round. The caller fills in `streams` and `positions`, and releases `block`."""
    round.block, round.count, round.raised = Block(NULL, 0), count, 0
    if not reserve(&round.block, count * (8 + sizeof(size_t) + 4 + sizeof(Counts))):
        return False
    round.streams = <uint64_t*>round.block.data
    round.positions = <size_t*>(round.streams + count)
    round.rows = <uint32_t*>(round.positions + count)
    round.before = <Counts*>(round.rows + count)
    return True


cdef inline Outcome begin_round(Counter* counter, Round* round) noexcept nogil:
    """Give each stream a tally, if counts are exact. Otherwise the sketch must be allocated."""
    cdef Engine* tallies = counter.tallies
    cdef KeyBatch batch = KeyBatch(<char*>round.streams, NULL, sizeof(uint64_t), round.count)
    cdef size_t i
    if tallies == NULL:
        return DONE
    round.savepoint = savepoint_of(tallies)
    if counter.tally_marks != NULL:
        if not reserve_marks(counter.tally_marks, tallies.size + round.count):
            return OUT_OF_MEMORY
    cdef Outcome outcome = add_keys(tallies, &batch, round.rows)
    for i in range(round.count if outcome == DONE else 0):
        if round.rows[i] >= round.savepoint.size:
            tallies_of(tallies)[round.rows[i]] = _in_sketch(counter, round.streams[i])
    return outcome


cdef inline uint16_t count_at(const Counter* counter, const Round* round, size_t i) noexcept nogil:
    if counter.tallies == NULL:
        return estimate(counter.sketch, round.streams[i])
    return tallies_of(counter.tallies)[round.rows[i]]


cdef inline void raise_next(Counter* counter, Round* round, uint16_t count) noexcept nogil:
    """Raise the count of the round's next occurrence to at least `count`."""
    cdef size_t i = round.raised
    round.raised += 1
    if counter.tallies == NULL:
        round.before[i] = raise_to(counter.sketch, round.streams[i], count)
        return
    round.before[i].at[0] = count_at(counter, round, i)
    tallies_of(counter.tallies)[round.rows[i]] = max(round.before[i].at[0], count)
    if counter.tally_marks != NULL:
        mark(counter.tally_marks, round.rows[i])


cdef inline void undo_round(Counter* counter, Round* round) noexcept nogil:
    """Undo a round that has begun."""
    while round.raised > 0:
        round.raised -= 1
        if counter.tallies == NULL:
            put_back(counter.sketch, round.streams[round.raised], round.before[round.raised])
        else:
            tallies_of(counter.tallies)[round.rows[round.raised]] = round.before[round.raised].at[0]
    if counter.tallies != NULL:
        roll_back(counter.tallies, round.savepoint)


cdef inline bint decay_tallies(Counter* counter, double factor) noexcept nogil:
    """As the sketch's `decay`. Tallies that reach zero are dropped, and all the others marked."""
    cdef Engine* tallies = counter.tallies
    cdef size_t row
    if tallies == NULL or tallies.size == 0 or factor == 1:
        return False
    for row in reversed(range(tallies.size)):
        tallies_of(tallies)[row] = <uint16_t>(tallies_of(tallies)[row] * factor)
        if tallies_of(tallies)[row] == 0:
            drop_row(tallies, row)
    for row in range(tallies.size if counter.tally_marks != NULL else 0):
        mark(counter.tally_marks, row)
    return True
