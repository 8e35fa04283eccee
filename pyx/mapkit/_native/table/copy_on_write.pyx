"""Lets arrays view an engine's memory, so that saving copies nothing.

A change while such views live first moves the engine to a copy, and leaves them the old memory.
"""

cimport cython
from libc.string cimport memcpy

from mapkit._native.table.engine cimport release_engine
from mapkit._native.table.index cimport Bucket
from mapkit._native.support.machine cimport count_holders
from mapkit._native.support.memory cimport Block, allocate_zeros, release, reserve


@cython.final
@cython.no_gc
cdef class Loan:
    """The base of the arrays that view the memory."""

    def __dealloc__(self):
        if self.shared != NULL:
            let_go(self.shared)


cdef void let_go(Shared* shared) noexcept nogil:
    cdef Block own = shared.own
    if count_holders(&shared.holders, -1) == 0:
        release_engine(&shared.left_behind)
        release(&own)


cdef Loan lend(Shared** shared, lender):
    """Call with the GIL and the read lock."""
    cdef Loan loan = Loan.__new__(Loan)
    cdef Block own = Block(NULL, 0)
    if shared[0] == NULL:
        if not allocate_zeros(&own, sizeof(Shared)):
            raise MemoryError
        shared[0] = <Shared*>own.data
        shared[0].own, shared[0].holders = own, 1
    count_holders(&shared[0].holders, 1)
    loan.shared, loan.lender = shared[0], lender
    return loan


cdef bint copy_block(Block* target, const Block* source, size_t used) noexcept nogil:
    if not reserve(target, used):
        return False
    if used > 0:
        memcpy(target.data, source.data, used)
    return True


cdef bint reclaim(Shared** shared, Engine* engine) noexcept nogil:
    """Call with the write lock, before a change. False if there is no memory for the copy."""
    if shared[0] == NULL:
        return True
    cdef Engine copy = engine[0]
    cdef size_t index_bytes = sizeof(Bucket) * (copy.index.buckets.count + 1)
    if count_holders(&shared[0].holders, 0) > 1:
        copy.index.block = copy.keys.rows = copy.keys.arena = copy.values = Block(NULL, 0)
        if not (
            copy_block(&copy.index.block, &engine.index.block, index_bytes)
            and copy_block(&copy.keys.rows, &engine.keys.rows, 8 * copy.size)
            and copy_block(&copy.keys.arena, &engine.keys.arena, copy.keys.arena_used)
            and copy_block(&copy.values, &engine.values, copy.row_bytes * copy.size)
        ):
            release_engine(&copy)
            return False
        copy.index.buckets.first = <Bucket*>copy.index.block.data + 1
        shared[0].left_behind, engine[0] = engine[0], copy
    let_go(shared[0])
    shared[0] = NULL
    return True
