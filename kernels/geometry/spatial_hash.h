/* A hashed grid that finds the items near a point in constant time. */
#pragma once

#include <math.h>

#include "core/memory.h"
#include "core/util.h"

typedef struct {
    ReticleScratch memory;
    int32_t *heads, *next; /* lists of items, ending in -1 */
    uint32_t mask;
    float radius, cells_per_pixel;
} SpatialHash;

/* Empties the grid, for up to `n_items` and look-ups within `radius` in x and y. */
bool spatial_hash_reset(SpatialHash *hash, size_t n_items, float radius, ReticleError *error);
void spatial_hash_add(SpatialHash *hash, int32_t item, float x, float y);

/* Cells are two radii wide, so a look-up touches 2x2 of them, which share no list. */
static inline int32_t *spatial_hash_list(const SpatialHash *hash, float x, float y, int corner)
{
    /* The bias makes truncation round down for points off the frame too. */
    const uint32_t column = (uint32_t)((int)(x * hash->cells_per_pixel + 1024) + corner % 2);
    const uint32_t row = (uint32_t)((int)(y * hash->cells_per_pixel + 1024) + corner / 2);
    return &hash->heads[(column + 0x9e376 * row) & hash->mask];
}

/* Visits once every item within the radius, and some others. Each list runs from its newest
 * item to its oldest, and `break` goes on to the next list. */
#define SPATIAL_HASH_FOR_NEARBY(item, hash, x, y)                                              \
    for (int corner = 0; corner < 4; corner++)                                                 \
        for (int32_t item =                                                                    \
                 *spatial_hash_list(hash, (x) - (hash)->radius, (y) - (hash)->radius, corner); \
             (item) >= 0; (item) = (hash)->next[item])
