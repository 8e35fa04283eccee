from libc.stdint cimport int64_t, uint64_t


cdef class Snapshot:
    cdef public object keys, weights, moments, stamps, index
    cdef public object places  # the row numbers, if the snapshot has only some rows
    cdef public object order  # the most recently used rows, oldest first; all, unless a delta
    cdef public object counters  # the values of the sketch's counters
    cdef public object counter_places  # their positions, or None if all are there
    cdef public object tally_streams, tallies
    cdef public uint64_t total_tallies  # in the embedding; a delta may hold only some
    cdef public bytes optimizer
    cdef public uint64_t size, min_count, max_size
    cdef public int64_t steps, first_step
    cdef public bint tracks_changes
    # The rest is from history.pxd.
    cdef public int64_t save_id  # 0 if the state has no id
    cdef public object ancestors  # the lineage before `save_id`
    cdef public int64_t delta_number
    cdef public object shards
    # The marks, as pairs of a word's index in the bitset and its 64 bits.
    cdef public object changed_rows, changed_counters, changed_tallies
