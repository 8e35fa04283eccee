from libc.stdint cimport int64_t, uint64_t


cdef class Snapshot:
    cdef public object keys, weights, moments, stamps, index
    cdef public object places  # of the rows, if it has only some of them
    cdef public object order  # the rows that were used last, oldest first; a whole one has them all
    cdef public object counters  # those of the sketch
    cdef public object counter_places  # None if it has every counter
    cdef public object tally_streams, tallies
    cdef public uint64_t total_tallies  # of the embedding, of which a delta may have only some
    cdef public bytes optimizer
    cdef public uint64_t size, min_count, max_size
    cdef public int64_t steps, first_step
    cdef public bint tracks_changes
    # The rest is from history.pxd.
    cdef public int64_t save_id  # 0 if the state has no id
    cdef public object ancestors  # the lineage before `save_id`
    cdef public int64_t delta_number
    cdef public object shards
    # Pairs of a word's number and its 64 marks.
    cdef public object changed_rows, changed_counters, changed_tallies
