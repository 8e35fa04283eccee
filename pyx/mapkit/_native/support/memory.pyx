"""The allocator of the compiled modules. It counts their bytes, and tests can make it fail.

Small blocks come from the C heap. Large ones are mapped on huge pages, grow without copying where
the system has mremap, and go back to the system when released.
"""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset
from posix.mman cimport MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_READ, PROT_WRITE, mmap, munmap
from posix.stdlib cimport posix_memalign

from mapkit._native.support.machine cimport (
    CAN_REMAP, advise_huge_pages, atomic_add, poison, remap, unpoison,
)
from mapkit._native.support.threads cimport run_on_threads

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMemAllocator:
        void* (*malloc)(void* context, size_t size) noexcept nogil
        void* (*calloc)(void* context, size_t count, size_t size) noexcept nogil
    ctypedef struct PyDataMem_Handler:
        PyDataMemAllocator allocator
    object PyDataMem_GetHandler()
    object PyDataMem_SetHandler(object handler)


cdef enum:
    CACHE_LINE = 64
    SMALL_PAGE = 4096
    HUGE_PAGE = 2 << 20  # also the smallest mapped block: below it, zeroing a page costs too much

cdef size_t LARGEST_BLOCK = <size_t>1 << 56  # keeps the size arithmetic from overflowing

cdef int64_t bytes_held = 0
cdef int64_t allocations_before_fault = 0
cdef bint fault_is_armed = False
cdef bint fault_lasts = False

cdef object usual_handler = PyDataMem_GetHandler()
cdef PyDataMem_Handler usual_arrays = (
    <PyDataMem_Handler*>PyCapsule_GetPointer(usual_handler, "mem_handler")
)[0]
cdef PyDataMem_Handler failing_arrays = usual_arrays
failing_arrays.allocator.malloc, failing_arrays.allocator.calloc = allocate_array, allocate_zeroed


def allocated_bytes():
    """The bytes that all live blocks hold."""
    return bytes_held


def fail_allocation(after, lasting=False, arrays=False):
    """Test hook: let `after` allocations succeed, then fail the next; with `lasting`, all the rest.

    `after=None` turns this off. With `arrays`, NumPy's allocations in this thread count too.
    Returns whether an allocation was made to fail since the last call.
    """
    global allocations_before_fault, fault_is_armed, fault_lasts
    cdef bint has_failed = fault_is_armed and allocations_before_fault < 0
    PyDataMem_SetHandler(
        PyCapsule_New(&failing_arrays, "mem_handler", NULL) if arrays else usual_handler
    )
    fault_is_armed = after is not None
    allocations_before_fault = after or 0
    fault_lasts = lasting
    return has_failed


cdef void* allocate_array(void* context, size_t size) noexcept nogil:
    return NULL if is_refused(size) else usual_arrays.allocator.malloc(context, size)


cdef void* allocate_zeroed(void* context, size_t count, size_t size) noexcept nogil:
    return NULL if is_refused(size) else usual_arrays.allocator.calloc(context, count, size)


cdef bint is_refused(size_t size) noexcept nogil:
    """Whether an allocation must fail: it is absurdly large, or `fail_allocation` says so."""
    cdef int64_t remaining
    if not fault_is_armed:
        return size > LARGEST_BLOCK
    remaining = atomic_add(&allocations_before_fault, -1)
    return remaining == 0 or (remaining < 0 and fault_lasts) or size > LARGEST_BLOCK


cdef size_t rounded(size_t size) noexcept nogil:
    cdef size_t unit = HUGE_PAGE if size >= HUGE_PAGE - CACHE_LINE else CACHE_LINE
    return (max(size, <size_t>1) + unit - 1) // unit * unit


cdef bint allocate(Block* block, size_t capacity) noexcept nogil:
    cdef void* data = NULL
    if capacity >= HUGE_PAGE:
        data = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
        if data == MAP_FAILED:
            return False
        advise_huge_pages(data, capacity)
    elif posix_memalign(&data, CACHE_LINE, capacity) != 0:
        return False
    block[0] = Block(<char*>data, capacity)
    atomic_add(&bytes_held, capacity)
    return True


cdef void touch_pages(void* data, size_t start, size_t stop) noexcept nogil:
    """The system zeroes a page when it is first written, and threads can share that work."""
    while start < stop:
        (<char*>data)[start] = 0
        start += SMALL_PAGE


cdef void copy_chunk(void* ends, size_t start, size_t stop) noexcept nogil:
    memcpy((<char**>ends)[0] + start, (<char**>ends)[1] + start, stop - start)


cdef void copy_memory(char* target, const char* source, size_t size) noexcept nogil:
    """As memcpy, but a large copy is split over threads, which also share its page faults."""
    cdef (char*)[2] ends = [target, <char*>source]
    run_on_threads(copy_chunk, ends, size, HUGE_PAGE, size // HUGE_PAGE)


cdef bint reserve_zeros(Block* block, size_t size) noexcept nogil:
    """Fill the empty `block` with `size` zero bytes. Its pages take no room until they are used."""
    if is_refused(size) or not allocate(block, rounded(size)):
        return False
    if block.capacity < HUGE_PAGE:
        memset(block.data, 0, block.capacity)
    poison(block.data + size, block.capacity - size)
    return True


cdef bint allocate_zeros(Block* block, size_t size) noexcept nogil:
    """As `reserve_zeros`, for memory that will all be used."""
    if not reserve_zeros(block, size):
        return False
    if block.capacity >= HUGE_PAGE:
        run_on_threads(touch_pages, block.data, size, HUGE_PAGE, size // HUGE_PAGE)
    return True


cdef bint grow(Block* block, size_t size) noexcept nogil:
    cdef Block larger
    cdef void* moved = MAP_FAILED
    if is_refused(size):
        return False
    cdef size_t spare = block.capacity // 2
    if CAN_REMAP:  # growing is then cheap, so a large block needs little spare room
        spare = min(spare, max(<size_t>4 * HUGE_PAGE, block.capacity // 256))
    cdef size_t capacity = rounded(max(size, block.capacity + spare))
    unpoison(block.data, block.capacity)
    if block.capacity >= HUGE_PAGE:
        moved = remap(block.data, block.capacity, capacity)
    if moved != MAP_FAILED:
        atomic_add(&bytes_held, capacity - block.capacity)
        larger = Block(<char*>moved, capacity)
    elif allocate(&larger, capacity):
        if block.data != NULL:
            memcpy(larger.data, block.data, block.capacity)
        release(block)
    else:
        return False
    block[0] = larger
    poison(block.data + size, capacity - size)
    return True


cdef void trim(Block* block, size_t size) noexcept nogil:
    """Give back the pages of a mapped block that lie beyond `size`."""
    cdef size_t kept = rounded(max(size, <size_t>HUGE_PAGE))
    if block.capacity > kept:
        unpoison(block.data, block.capacity)
        if munmap(block.data + kept, block.capacity - kept) == 0:
            atomic_add(&bytes_held, kept - block.capacity)
            block.capacity = kept


cdef void release(Block* block) noexcept nogil:
    if block.capacity >= HUGE_PAGE:
        unpoison(block.data, block.capacity)
        munmap(block.data, block.capacity)
    elif block.capacity > 0:
        free(block.data)
    atomic_add(&bytes_held, -<int64_t>block.capacity)
    block[0] = Block(NULL, 0)
