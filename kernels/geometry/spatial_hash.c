/* Sizes and fills a spatial hash. The look-up is inline, in the header. */
#include "geometry/spatial_hash.h"

#include <assert.h>
#include <string.h>

bool spatial_hash_reset(SpatialHash *hash, size_t n_items, float radius, ReticleError *error)
{
    assert(radius > 0);
    if (n_items > INT32_MAX / 4)
        return RETICLE_FAIL(error, TOO_LARGE, "%zu candidates are too many; raise min-score",
                            n_items);
    size_t n_lists = 4;
    while (n_lists < 2 * n_items)
        n_lists *= 2;
    hash->heads = reticle_scratch_extend(&hash->memory, n_lists + n_items, sizeof(int32_t), error);
    if (!hash->heads)
        return false;
    memset(hash->heads, 0xff, n_lists * sizeof(int32_t));
    hash->next = hash->heads + n_lists;
    hash->mask = (uint32_t)n_lists - 1;
    hash->radius = radius;
    hash->cells_per_pixel = 0.5F / radius;
    return true;
}

void spatial_hash_add(SpatialHash *hash, int32_t item, float x, float y)
{
    assert(item >= 0 && (uint32_t)item <= hash->mask / 2);
    int32_t *list = spatial_hash_list(hash, x, y, 0);
    hash->next[item] = *list;
    *list = item;
}
