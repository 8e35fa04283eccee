"""Lets arrays view an engine's memory, so that saving copies nothing.

If the table changes while such views exist, the engine first moves to a copy of its memory, and
the views keep the original.
"""

cimport cython
from libc.string cimport memcpy

from mapkit._native.table.engine cimport release_engine
from mapkit._native.table.index cimport Bucket
from mapkit._native.support.machine cimport add_seq_cst
from mapkit._native.support.memory cimport Block, allocate_zeros, release, reserve


@cython.final
@cython.no_gc
cdef class ViewOwner:
    """The `base` of the arrays that view an engine's memory. It keeps that memory alive."""

    def __dealloc__(self):
        if self.shared != NULL:
            drop_reference(self.shared)


cdef void drop_reference(SharedMemory* shared) noexcept nogil:
    cdef Block block = shared.block
    if add_seq_cst(&shared.references, -1) == 0:
        release_engine(&shared.old_engine)
        release(&block)


cdef ViewOwner share_memory(SharedMemory** shared, table):
    """Return an owner for new views of the table's memory. Call with the GIL and the read lock."""
    cdef ViewOwner owner = ViewOwner.__new__(ViewOwner)
    cdef Block block = Block(NULL, 0)
    with cython.critical_section(table):  # other readers may be here too
        if shared[0] == NULL:
            if not allocate_zeros(&block, sizeof(SharedMemory)):
                raise MemoryError
            shared[0] = <SharedMemory*>block.data
            shared[0].block, shared[0].references = block, 1
    add_seq_cst(&shared[0].references, 1)
    owner.shared, owner.table = shared[0], table
    return owner


cdef bint copy_block(Block* target, const Block* source, size_t used) noexcept nogil:
    if not reserve(target, used):
        return False
    if used > 0:
        memcpy(target.data, source.data, used)
    return True


cdef bint unshare_memory(SharedMemory** shared, Engine* engine) noexcept nogil:
    """Move the engine to a copy if views share its memory. Returns False if the copy fails.

    Call with the write lock, before any change.
    """
    if shared[0] == NULL:
        return True
    cdef Engine copy = engine[0]
    cdef size_t index_bytes = sizeof(Bucket) * (copy.index.buckets.count + 1)
    if add_seq_cst(&shared[0].references, 0) > 1:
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
        shared[0].old_engine, engine[0] = engine[0], copy
    drop_reference(shared[0])
    shared[0] = NULL
    return True


cdef void abandon_memory(SharedMemory** shared, Engine* engine) noexcept nogil:
    """Free the memory of an engine that nothing will use again, or leave it to its views."""
    if shared[0] == NULL:
        release_engine(engine)
    else:
        shared[0].old_engine = engine[0]
        drop_reference(shared[0])
