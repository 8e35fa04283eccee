"""Queries over a whole embedding: all its keys, a random sample of them, and `top_k`.

A search cuts the rows into a slice for each thread, and reads each slice in blocks that fit the
cache. It reads rows in place, or unpacks one block at a time. Each slice keeps a heap of the best
rows for each query, with the worst of them on top. That row's score is the query's floor: a tile of
scores that are all below their floors is skipped. Ties go to the lesser key, so the result depends
on neither the slices nor the order of the rows.
"""

cimport numpy as cnp
from cython cimport floating
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcmp, memcpy, memset

from mapkit._native.embedding.row_math cimport Matrix, copy_rows, row_at
from mapkit._native.embedding.rows cimport EmbeddingRows
from mapkit._native.support.arrays cimport data_of, new_array, require_int64
from mapkit._native.support.gil cimport GilToken
from mapkit._native.support.lock cimport (
    begin_python_read, begin_read, continue_in_python, end_python_read,
)
from mapkit._native.support.memory cimport Block, release, reserve
from mapkit._native.support.threads cimport Task, run_on_team
from mapkit._native.table.index cimport NO_ROW, uses_vector_loops
from mapkit._native.table.keys cimport Key, KeyBatch, KeyStore, stored_key
from mapkit._native.table.keyset cimport new_rows
from mapkit._native.table.stable_hash cimport splitmix

from mapkit._native.embedding.row_math import are_splits
from mapkit._native.support.threads import get_num_threads

cnp.import_array()

cdef extern from "machine.h" nogil:
    """
    MK_WITH_VECTOR_FORM(mk_search_slices)
    """
    Task search_task "mk_search_slices_form"(bint uses_vectors)

cdef extern from "score_tile.h" nogil:
    enum:
        TILE_ROWS "MK_TILE_ROWS"
        PANEL_BYTES "MK_PANEL_BYTES"
    bint score_floats "mk_score_floats"(
        const char* rows, size_t step, size_t dim, const float* panel, bint is_half,
        const float* floors, float* scores,
    )
    bint score_doubles "mk_score_doubles"(
        const char* rows, size_t step, size_t dim, const double* panel, bint is_half,
        const double* floors, double* scores,
    )

cdef enum:
    BLOCK_BYTES = 1 << 14  # of rows that are scored against every panel while they are cached
    MOST_TILES = 16  # in a block
    MOST_LANES = 16  # the queries in a panel, if they are float32
    BYTES_PER_THREAD = 1 << 20  # of rows, counted once for each panel

cdef cnp.dtype INT64 = cnp.dtype("int64"), UINT64 = cnp.dtype("uint64")


cdef struct Entry:
    double score
    uint32_t row


cdef struct Search:
    Matrix table
    size_t size
    const KeyStore* keys
    size_t key_bytes
    char key_kind  # NumPy's
    size_t k
    bint is_cosine
    size_t queries
    size_t places  # `queries`, rounded up to whole panels
    char* panels
    uint32_t* excluded  # rows, sorted within each run that `splits` gives
    const int64_t* splits
    size_t split_stride  # 0 if one run serves every query, or else 1
    size_t block_rows
    size_t slices
    size_t slice_bytes
    char* scratch  # the memory of each Slice, one after another


cdef struct Slice:
    Entry* heaps  # `k` entries for each query
    size_t* counts  # of the entries in each heap
    char* floors  # a score for each query, and for the padding of the last panel
    char* block


def all_keys(EmbeddingRows store not None):
    """The keys, in the order of their rows."""
    begin_python_read(&store.lock)
    try:
        keys = store.copy_keys(NULL, store.engine.size)
    finally:
        end_python_read(&store.lock)
    store.check_intact()
    return keys


def random_words(uint64_t seed, count):
    """The first `count` numbers of the SplitMix64 sequence for `seed`."""
    cdef cnp.ndarray words = new_array(UINT64, (count,))
    cdef uint64_t stream = splitmix(seed, 1)
    cdef size_t i
    for i in range(<size_t>count):
        (<uint64_t*>data_of(words))[i] = splitmix(stream, i + 1)
    return words


def drawn_keys(EmbeddingRows store not None, cnp.ndarray words not None):
    """For each random word, the key of row `word % size`. None if the table is empty."""
    words = require_int64(words, 1)
    cdef size_t count = cnp.PyArray_SIZE(words), size, i
    cdef cnp.ndarray rows = new_rows(count)
    begin_python_read(&store.lock)
    try:
        size = store.engine.size
        if count > 0 and size == 0:
            return None
        for i in range(count):
            (<uint32_t*>data_of(rows))[i] = (<const uint64_t*>data_of(words))[i] % size
        keys = store.copy_keys(<uint32_t*>data_of(rows), count)
    finally:
        end_python_read(&store.lock)
    store.check_intact()
    return keys


cdef inline uint64_t sortable_bits(const Search* search, Key key) noexcept nogil:
    """Map a numeric key to an unsigned word that sorts in the same order."""
    cdef uint64_t word = 0, sign = 1ULL << 63
    memcpy(&word, key.start, search.key_bytes)
    word <<= 64 - 8 * search.key_bytes
    if search.key_kind == c"f" and word & sign:
        return ~word
    return word ^ sign if search.key_kind == c"f" or search.key_kind == c"i" else word


cdef inline bint is_better(const Search* search, Entry first, Entry second) noexcept nogil:
    """The greater score is better, and NaN is the worst. The lesser key wins a tie."""
    if first.score > second.score or first.score < second.score:
        return first.score > second.score
    if (first.score != first.score) != (second.score != second.score):
        return first.score == first.score
    cdef Key own = stored_key(search.keys, first.row), other = stored_key(search.keys, second.row)
    if search.key_bytes > 0:
        return sortable_bits(search, own) < sortable_bits(search, other)
    cdef size_t shared = min(own.length, other.length)
    cdef int order = memcmp(own.start, other.start, shared) if shared > 0 else 0
    return order < 0 if order != 0 else own.length < other.length


cdef void replace_worst(
    const Search* search, Entry* heap, size_t count, Entry entry
) noexcept nogil:
    cdef size_t place = 0, child = 1
    while child < count:
        child += child + 1 < count and is_better(search, heap[child], heap[child + 1])
        if not is_better(search, entry, heap[child]):
            break
        heap[place], place, child = heap[child], child, 2 * child + 1
    heap[place] = entry


cdef void offer(const Search* search, Slice part, size_t query, Entry entry) noexcept nogil:
    """Put an entry in a query's heap, if it is among the best so far and is not excluded."""
    cdef Entry* heap = part.heaps + query * search.k
    cdef size_t place = part.counts[query]
    if place == search.k and not is_better(search, entry, heap[0]):
        return
    if is_excluded(search, query, entry.row):
        return
    if place == search.k:
        replace_worst(search, heap, place, entry)
        return
    part.counts[query] += 1
    while place > 0 and is_better(search, heap[(place - 1) // 2], entry):
        heap[place], place = heap[(place - 1) // 2], (place - 1) // 2
    heap[place] = entry


cdef inline bint is_excluded(const Search* search, size_t query, uint32_t row) noexcept nogil:
    cdef const int64_t* run = search.splits + query * search.split_stride
    cdef size_t low = run[0], high = run[1], middle
    while low < high:
        middle = (low + high) // 2
        if search.excluded[middle] < row:
            low = middle + 1
        else:
            high = middle
    return low < <size_t>run[1] and search.excluded[low] == row


cdef int compare_rows(const void* first, const void* second) noexcept nogil:
    cdef uint32_t own = (<const uint32_t*>first)[0], other = (<const uint32_t*>second)[0]
    return (own > other) - (own < other)


cdef inline void normalize(floating* rows, size_t count, size_t dim) noexcept nogil:
    """Scale rows to a length of 1. Several rows are summed at once, so that additions overlap."""
    cdef double[TILE_ROWS] totals
    cdef double number, scale
    cdef size_t first = 0, row, k
    while first < count:
        memset(totals, 0, sizeof(totals))
        for k in range(dim):
            for row in range(<size_t>TILE_ROWS):
                number = rows[min(first + row, count - 1) * dim + k]
                totals[row] += number * number
        for row in range(first, min(first + TILE_ROWS, count)):
            scale = 0 if totals[row - first] == 0 else 1 / sqrt(totals[row - first])
            for k in range(dim):
                rows[row * dim + k] = <floating>(rows[row * dim + k] * scale)
        first += TILE_ROWS


cdef inline Slice slice_at(const Search* search, size_t number) noexcept nogil:
    cdef Entry* heaps = <Entry*>(search.scratch + number * search.slice_bytes)
    cdef size_t* counts = <size_t*>(heaps + search.queries * search.k)
    cdef char* floors = <char*>(counts + search.queries)
    return Slice(heaps, counts, floors, floors + search.places * sizeof(double))


cdef inline void search_block(
    const Search* search, Slice part, floating* floors, size_t first, size_t count
) noexcept nogil:
    cdef size_t dim = search.table.layout.dim, step = search.table.layout.row_bytes
    cdef size_t lanes = PANEL_BYTES // sizeof(floating), tiles = (count - 1) // TILE_ROWS + 1
    cdef size_t panel, tile, row, query
    cdef const char* rows = row_at(search.table, first)
    cdef const char* top
    cdef const floating* columns
    cdef uint32_t[MOST_TILES * TILE_ROWS] numbers
    cdef floating[TILE_ROWS * MOST_LANES] scores
    cdef floating score
    cdef bint has_hit, is_half
    if (
        search.is_cosine or count % TILE_ROWS
        or search.table.layout.stored_type != search.table.layout.weight_type
    ):
        for row in range(tiles * TILE_ROWS):
            numbers[row] = first + row if row < count else NO_ROW
        rows, step = part.block, search.table.layout.weight_bytes
        copy_rows(search.table, numbers, tiles * TILE_ROWS, NULL, 0, part.block, step)
        if search.is_cosine:
            normalize(<floating*>part.block, count, dim)
    for panel in range(search.places // lanes):
        columns = <const floating*>search.panels + panel * lanes * dim
        is_half = 2 * (search.queries - panel * lanes) <= lanes
        for tile in range(tiles):
            top, query = rows + tile * TILE_ROWS * step, panel * lanes
            if floating is float:
                has_hit = score_floats(top, step, dim, columns, is_half, floors + query, scores)
            else:
                has_hit = score_doubles(top, step, dim, columns, is_half, floors + query, scores)
            if not has_hit:
                continue
            for row in range(tile * TILE_ROWS, min((tile + 1) * TILE_ROWS, count)):
                for query in range(panel * lanes, min((panel + 1) * lanes, search.queries)):
                    score = scores[row % TILE_ROWS * lanes + query % lanes]
                    if not score < floors[query]:
                        offer(search, part, query, Entry(score, first + row))
                        if part.counts[query] == search.k:
                            floors[query] = <floating>part.heaps[query * search.k].score


cdef inline void search_slice(
    const Search* search, Slice part, floating* floors, size_t first, size_t stop
) noexcept nogil:
    cdef size_t place
    memset(part.counts, 0, search.queries * sizeof(size_t))
    for place in range(search.places):
        floors[place] = -INFINITY if place < search.queries else INFINITY
    while first < stop and search.k > 0:
        search_block(search, part, floors, first, min(search.block_rows, stop - first))
        first += search.block_rows


cdef void search_slices "mk_search_slices"(void* context, size_t start, size_t stop) noexcept nogil:
    cdef const Search* search = <Search*>context
    cdef size_t number, first, end
    cdef Slice part
    for number in range(start, stop):
        part, first = slice_at(search, number), search.size * number // search.slices
        end = search.size * (number + 1) // search.slices
        if search.table.layout.weight_type == cnp.NPY_FLOAT64:
            search_slice(search, part, <double*>part.floors, first, end)
        else:
            search_slice(search, part, <float*>part.floors, first, end)


cdef void make_panels(const Search* search, floating* queries) noexcept nogil:
    cdef size_t dim = search.table.layout.dim, lanes = PANEL_BYTES // sizeof(floating), query, k
    cdef floating* panels = <floating*>search.panels
    if search.is_cosine:
        normalize(queries, search.queries, dim)
    memset(panels, 0, search.places * dim * sizeof(floating))
    for query in range(search.queries):
        for k in range(dim):
            panels[(query // lanes * dim + k) * lanes + query % lanes] = queries[query * dim + k]


cdef size_t run_search(
    Search* search, floating* queries, uint32_t* rows, floating* scores, int64_t* counts
) noexcept nogil:
    """Write each query's results after those of the one before. Returns how many there are."""
    cdef Slice whole = slice_at(search, 0), part
    cdef size_t total = 0, query, number, i
    cdef Entry* heap
    make_panels(search, queries)
    run_on_team(search_task(uses_vector_loops()), search, search.slices, search.slices)
    for query in range(search.queries):
        for number in range(1, search.slices):
            part = slice_at(search, number)
            for i in range(part.counts[query]):
                offer(search, whole, query, part.heaps[query * search.k + i])
        heap, counts[query] = whole.heaps + query * search.k, whole.counts[query]
        for i in range(whole.counts[query], 0, -1):
            rows[total + i - 1], scores[total + i - 1] = heap[0].row, <floating>heap[0].score
            replace_worst(search, heap, i - 1, heap[i - 1])
        total += whole.counts[query]
    return total


def best_keys(
    EmbeddingRows store not None, cnp.ndarray queries not None, size_t k, bint is_cosine,
    str key_kind not None, excluded, cnp.ndarray splits not None,
):
    """Return each query's best keys (at most `k`), their scores, and how many each query got.

    The results are flat. `splits` cuts `excluded` into one run for all queries, or one for each.
    """
    cdef Search search
    cdef KeyBatch batch
    cdef size_t count = len(queries), runs, total, i
    cdef size_t row_bytes = store.layout.weight_bytes, lanes = PANEL_BYTES // store.dtype.itemsize
    queries = store.as_rows(queries, count, store.layout.dim, store.dtype).copy()
    excluded, splits = store.view(excluded, &batch, False), require_int64(splits, 1).copy()
    runs = len(splits) - 1
    if not are_splits(splits, batch.count) or runs not in (1, count) or store.key_bytes > 8:
        raise ValueError("the excluded keys do not fit the queries")
    cdef size_t size = len(store)
    search.k, search.is_cosine, search.key_kind = min(k, size), is_cosine, ord(key_kind)
    search.queries, search.places = count, (count + lanes - 1) // lanes * lanes
    search.splits, search.split_stride = <int64_t*>data_of(splits), runs != 1
    search.keys, search.key_bytes = &store.engine.keys, store.key_bytes
    cdef size_t tiles = BLOCK_BYTES // (TILE_ROWS * row_bytes) + 1
    search.block_rows = TILE_ROWS * min(tiles, <size_t>MOST_TILES)
    work = <object>size * row_bytes * (search.places // lanes)
    search.slices = min(get_num_threads(), work // BYTES_PER_THREAD + 1)
    cdef cnp.ndarray scores = new_array(store.dtype, (<object>count * search.k,))
    cdef cnp.ndarray counts = new_array(INT64, (count,)), rows = new_rows(count * search.k)
    cdef cnp.ndarray excluded_rows = new_rows(batch.count)
    search.excluded = <uint32_t*>data_of(excluded_rows)
    search.slice_bytes = 64 * (  # whole cache lines, so that threads share none
        (count * (search.k * sizeof(Entry) + sizeof(size_t)) + search.places * sizeof(double)
         + search.block_rows * row_bytes) // 64 + 1
    )
    cdef Block block = Block(NULL, 0)
    if not reserve(&block, search.slices * search.slice_bytes + search.places * row_bytes):
        raise MemoryError
    search.scratch, search.panels = block.data, block.data + search.slices * search.slice_bytes
    cdef char* given = data_of(queries)
    cdef char* out = data_of(scores)
    cdef uint32_t* best = <uint32_t*>data_of(rows)
    cdef int64_t* lengths = <int64_t*>data_of(counts)
    cdef GilToken token = begin_read(&store.lock, False)
    search.table, search.size = store.table(), store.engine.size
    store.locate(&batch, search.excluded)
    for i in range(runs):
        total = search.splits[i + 1] - search.splits[i]
        qsort(search.excluded + search.splits[i], total, sizeof(uint32_t), compare_rows)
    if search.table.layout.weight_type == cnp.NPY_FLOAT64:
        total = run_search(&search, <double*>given, best, <double*>out, lengths)
    else:
        total = run_search(&search, <float*>given, best, <float*>out, lengths)
    continue_in_python(&store.lock, token)
    try:
        keys = store.copy_keys(best, total)
    finally:
        end_python_read(&store.lock)
        release(&block)
    store.check_intact()
    return keys, scores[:total], counts
