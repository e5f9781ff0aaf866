#include "geometry/spatial_hash.h"

#include <string.h>

bool spatial_hash_reset(SpatialHash *buckets, size_t n_items, float radius, ReticleError *error)
{
    if (n_items > INT32_MAX / 4)
        return RETICLE_FAIL(error, TOO_LARGE, "%zu candidates are too many; raise min-score",
                            n_items);
    size_t n_lists = 4;
    while (n_lists < 2 * n_items)
        n_lists *= 2;
    buckets->heads =
        reticle_scratch_extend(&buckets->memory, n_lists + n_items, sizeof(int32_t), error);
    if (!buckets->heads)
        return false;
    memset(buckets->heads, 0xff, n_lists * sizeof(int32_t));
    buckets->next = buckets->heads + n_lists;
    buckets->mask = (uint32_t)n_lists - 1;
    buckets->radius = radius;
    buckets->cells_per_pixel = 0.5F / radius;
    return true;
}

void spatial_hash_add(SpatialHash *buckets, int32_t item, float x, float y)
{
    int32_t *list = spatial_hash_list(buckets, x, y, 0);
    buckets->next[item] = *list;
    *list = item;
}
