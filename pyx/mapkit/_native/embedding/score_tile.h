/* The inner loop of top_k: the dot products of a few rows with a panel of queries.
 *
 * A panel is a cache line's worth of queries, transposed, so each lane of a vector is one query. A
 * score is then summed column by column whatever the vectors' width, and has the same bits on every
 * machine. Six rows keep twelve sums in AVX2's sixteen registers. */
#ifndef MAPKIT_SCORE_TILE_H
#define MAPKIT_SCORE_TILE_H

#include <stdint.h>
#include <string.h>

#define MK_TILE_ROWS 6
#define MK_PANEL_BYTES 64
#define MK_EACH_ROW _Pragma("GCC unroll 6") for (int row = 0; row < MK_TILE_ROWS; row++)

/* Returns 0 if every score is below its query's floor. Otherwise it writes them all, row by row.
 * With `is_half`, the panel's second half has no queries, and is skipped. */
#define MK_SCORE_TILE(type)                                                                     \
    static inline int mk_score_##type##s(const char *rows, size_t step, size_t dim,             \
                                         const type *panel, int is_half, const type *floors,    \
                                         type *scores) {                                        \
        typedef type vector __attribute__((vector_size(32), aligned(1), may_alias));            \
        const vector *columns = (const vector *)panel, *least = (const vector *)floors;         \
        vector left[MK_TILE_ROWS], right[MK_TILE_ROWS];                                         \
        uint64_t words[4];                                                                      \
        MK_EACH_ROW left[row] = right[row] = (vector){0};                                       \
        for (size_t k = 0; is_half && k < dim; k++)                                             \
            MK_EACH_ROW left[row] += ((const type *)(rows + row * step))[k] * columns[2 * k];   \
        for (size_t k = 0; !is_half && k < dim; k++) {                                          \
            MK_EACH_ROW {                                                                       \
                type number = ((const type *)(rows + row * step))[k];                           \
                left[row] += number * columns[2 * k];                                           \
                right[row] += number * columns[2 * k + 1];                                      \
            }                                                                                   \
        }                                                                                       \
        __typeof__(left[0] < least[0]) below = left[0] < least[0];                              \
        MK_EACH_ROW below &= (left[row] < least[0]) & (right[row] < least[1]);                  \
        memcpy(words, &below, sizeof words);                                                    \
        if ((words[0] & words[1] & words[2] & words[3]) == UINT64_MAX)                          \
            return 0;                                                                           \
        MK_EACH_ROW {                                                                           \
            ((vector *)scores)[2 * row] = left[row];                                            \
            ((vector *)scores)[2 * row + 1] = right[row];                                       \
        }                                                                                       \
        return 1;                                                                               \
    }

MK_SCORE_TILE(float)
MK_SCORE_TILE(double)

#endif
