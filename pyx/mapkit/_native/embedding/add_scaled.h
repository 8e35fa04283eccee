/* Adds a multiple of one row to another: the inner loop of bags and of sparse products. It uses
 * vector types, since on rows this short an auto-vectorised loop's overlap check costs too much. */
#ifndef MAPKIT_ADD_SCALED_H
#define MAPKIT_ADD_SCALED_H

#include <string.h>

#define MK_ADD_SCALED(type)                                                                   \
    static inline void mk_add_##type##s(type *total, const type *row, type scale, size_t n) { \
        type sums __attribute__((vector_size(32))), terms __attribute__((vector_size(32)));   \
        size_t k = 0, lanes = 32 / sizeof(type);                                              \
        for (; k + lanes <= n; k += lanes) {                                                  \
            memcpy(&sums, total + k, 32);                                                     \
            memcpy(&terms, row + k, 32);                                                      \
            sums += scale * terms;                                                            \
            memcpy(total + k, &sums, 32);                                                     \
        }                                                                                     \
        for (; k < n; k++)                                                                    \
            total[k] += scale * row[k];                                                       \
    }

MK_ADD_SCALED(float)
MK_ADD_SCALED(double)

#endif
