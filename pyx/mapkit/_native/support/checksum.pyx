"""zlib's CRC-32, several times as fast where the processor has carry-less multiplication.

A CRC is the remainder of a polynomial division. So a block of the message can be multiplied by a
constant and added to a later block without changing the result. That folds a message of any length
into 64 bytes, and zlib does the rest.
"""

import zlib

cimport cython
from libc.stdint cimport int64_t, uint32_t
from posix.types cimport off_t, pid_t
from posix.unistd cimport getpid, pread

from mapkit._native.support.machine cimport atomic_add
from mapkit._native.support.threads cimport pthread_join, pthread_t, start_thread

from mapkit._native.support.threads import get_num_threads


cdef extern from * nogil:
    """
    #ifdef __x86_64__
    #include <immintrin.h>

    #define mk_can_fold() __builtin_cpu_supports("pclmul")

    __attribute__((target("pclmul")))
    static void mk_fold(const unsigned char *data, size_t blocks, uint32_t state, char *folded) {
        /* x^480 and x^544 modulo the CRC's polynomial, with their 33 bits reversed. */
        const __m128i factors = _mm_set_epi64x(0x1c6e41596, 0x154442bd4);
        __m128i lanes[4];
        memcpy(lanes, data, 64);
        lanes[0] ^= _mm_cvtsi32_si128((int)state);
        while (--blocks) {
            data += 64;
            __builtin_prefetch((const void *)((uintptr_t)data + 2048));
            for (int k = 0; k < 4; k++)
                lanes[k] = _mm_clmulepi64_si128(lanes[k], factors, 0x00)
                    ^ _mm_clmulepi64_si128(lanes[k], factors, 0x11)
                    ^ _mm_loadu_si128((const __m128i *)(data + 16 * k));
        }
        memcpy(folded, lanes, 64);
    }
    #else
    #define mk_can_fold() 0
    #define mk_fold(data, blocks, state, folded) ((void)0)
    #endif
    """
    bint mk_can_fold()
    void mk_fold(const unsigned char* data, size_t blocks, uint32_t state, char* folded)


def crc32(data, uint32_t checksum=0):
    """The same as `zlib.crc32(data, checksum)`, for a vector of bytes."""
    cdef const unsigned char[::1] view = data
    cdef size_t blocks = view.shape[0] // 64
    cdef char[64] folded
    if blocks < 2 or not mk_can_fold():
        return zlib.crc32(data, checksum)
    with nogil:
        mk_fold(&view[0], blocks, ~checksum, folded)
    return zlib.crc32(data[64 * blocks:], checksum_of(folded))


cdef object checksum_of(const char* folded):
    """The CRC of 64 folded bytes. zlib inverts its initial value, so 0xFFFFFFFF starts it at 0."""
    return zlib.crc32(folded[:64], 0xFFFFFFFF)


cdef enum:
    PIECE = 1 << 17  # stays in the cache between a read and its fold


cdef struct Scan:
    int descriptor
    off_t offset
    size_t size
    size_t done
    char* buffer  # the 64 bytes folded so far, then room for a piece
    int64_t is_stopped


cdef void* scan_pieces(void* argument) noexcept nogil:
    cdef Scan* scan = <Scan*>argument
    cdef unsigned char* piece = <unsigned char*>scan.buffer + 64
    while scan.done + PIECE <= scan.size and not atomic_add(&scan.is_stopped, 0):
        if pread(scan.descriptor, piece, PIECE, scan.offset + scan.done) != PIECE:
            break
        if scan.done == 0:
            mk_fold(piece, PIECE // 64, 0xFFFFFFFFU, scan.buffer)
        else:
            mk_fold(piece - 64, PIECE // 64 + 1, 0, scan.buffer)
        scan.done += PIECE
    return NULL


@cython.final
cdef class BackgroundChecksum:
    """Checksums a range of a file on a native thread, which takes no lock and needs no GIL.

    The thread may stop early. The caller then checksums the rest, and so meets any read error.
    """

    cdef Scan scan
    cdef bytearray buffer
    cdef pthread_t thread
    cdef pid_t process  # the process that started the thread; a forked child must not join it

    def __cinit__(self, int descriptor, off_t offset, size_t size):
        if size < 8 * PIECE or get_num_threads() == 1 or not mk_can_fold():
            return
        self.buffer = bytearray(64 + PIECE)
        self.scan = Scan(descriptor, offset, size, 0, self.buffer, 0)
        if start_thread(&self.thread, scan_pieces, &self.scan):
            self.process = getpid()

    def __dealloc__(self):
        self.join()

    def stop(self):
        """End the thread. Returns how many bytes it covered, and their checksum."""
        if not self.join() or self.scan.done == 0:
            return 0, 0
        return self.scan.done, checksum_of(self.scan.buffer)

    cdef bint join(self) noexcept:
        if self.process != getpid():
            return False
        self.process = 0
        atomic_add(&self.scan.is_stopped, 1)
        with nogil:
            pthread_join(self.thread, NULL)
        return True
