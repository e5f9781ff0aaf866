/* A spatial hash: a hashed grid that finds the items near a point in constant time. Items are
 * indices into an array of the caller's. */
#pragma once

#include <math.h>

#include "core/memory.h"
#include "core/util.h"

/* All zeros is a valid hash to reset. The owner frees `memory` with reticle_scratch_clear(). */
typedef struct {
    ReticleScratch memory;
    int32_t *heads, *next; /* linked lists of items, which end in -1 */
    uint32_t mask;         /* the number of lists, a power of two, minus 1 */
    float radius, cells_per_pixel;
} SpatialHash;

/* Empties the hash, and prepares it for items below `n_items` and for look-ups within `radius` in x
 * and in y. */
bool spatial_hash_reset(SpatialHash *hash, size_t n_items, float radius, ReticleError *error);

/* Adds an item at a position. Each item may be added once. */
void spatial_hash_add(SpatialHash *hash, int32_t item, float x, float y);

/* Returns the list of one of the 2x2 cells whose top left one holds (x, y). Cells are two radii
 * wide, so a look-up touches exactly these four, and the hash gives them four different lists. */
static inline int32_t *spatial_hash_list(const SpatialHash *hash, float x, float y, int corner)
{
    /* Adding 1024 makes the conversion round down for negative coordinates too. */
    const uint32_t column = (uint32_t)((int)(x * hash->cells_per_pixel + 1024) + corner % 2);
    const uint32_t row = (uint32_t)((int)(y * hash->cells_per_pixel + 1024) + corner / 2);
    return &hash->heads[(column + 0x9e376 * row) & hash->mask];
}

/* Loops once over every item within the radius of (x, y), and over some items beyond it. Each of
 * the four lists runs from its newest item to its oldest, and `break` goes on to the next list. */
#define SPATIAL_HASH_FOR_NEARBY(item, hash, x, y)                                              \
    for (int corner = 0; corner < 4; corner++)                                                 \
        for (int32_t item =                                                                    \
                 *spatial_hash_list(hash, (x) - (hash)->radius, (y) - (hash)->radius, corner); \
             (item) >= 0; (item) = (hash)->next[item])

/* A walk over the same items, for a result that must not depend on where the cells' borders lie.
 * Items must have been added in rising order, and the walk visits them in falling order. */
typedef struct {
    const SpatialHash *hash;
    int32_t heads[4];
} SpatialHashWalk;

static inline SpatialHashWalk spatial_hash_walk(const SpatialHash *hash, float x, float y)
{
    SpatialHashWalk walk = {.hash = hash};
    for (int corner = 0; corner < 4; corner++)
        walk.heads[corner] = *spatial_hash_list(hash, x - hash->radius, y - hash->radius, corner);
    return walk;
}

/* Returns the walk's next item, or -1 at its end. */
static inline int32_t spatial_hash_next(SpatialHashWalk *walk)
{
    int32_t *newest = walk->heads;
    for (int corner = 1; corner < 4; corner++)
        newest = walk->heads[corner] > *newest ? &walk->heads[corner] : newest;
    const int32_t item = *newest;
    if (item >= 0)
        *newest = walk->hash->next[item];
    return item;
}
