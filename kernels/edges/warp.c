/* The C reference of the warp, and the choice of a version for this CPU. */
#include "edges/warp.h"

#include "core/tiers.h"
#include "core/util.h"

/* Returns the source coordinate of pixel `i`, within an axis of `size` pixels. */
static int source_of(const int32_t *nodes, int i, int size)
{
    const int32_t *cell = nodes + i / EDGE_WARP_CELL;
    const int rise = (cell[1] - cell[0]) * (i % EDGE_WARP_CELL);
    /* The shift rounds down also where the coordinate falls along the row. */
    return clamp_int(cell[0] + ((rise + EDGE_WARP_CELL / 2) >> 3), 0, (size - 1) * EDGE_WARP_ONE);
}

void edge_warp_row_c(const ReticleImage *grey, const int32_t *xs, const int32_t *ys, uint8_t *out,
                     int n)
{
    for (int i = 0; i < n; i++) {
        const int x = source_of(xs, i, grey->width), y = source_of(ys, i, grey->height);
        const int left = x / EDGE_WARP_ONE, right = min_int(left + 1, grey->width - 1);
        const int across = x % EDGE_WARP_ONE, down = y % EDGE_WARP_ONE;
        int rows[2];
        for (int k = 0; k < 2; k++) {
            const uint8_t *row =
                reticle_image_row(grey, min_int(y / EDGE_WARP_ONE + k, grey->height - 1));
            rows[k] = row[left] * (EDGE_WARP_ONE - across) + row[right] * across;
        }
        out[i] = (uint8_t)((rows[0] * (EDGE_WARP_ONE - down) + rows[1] * down + 128) >> 8);
    }
}

EdgeWarpRow edge_warp_row_choose(void)
{
    return CPU_HIGHEST_TIER(reticle_cpu_flags(), edge_warp_row, edge_warp_row_c);
}
