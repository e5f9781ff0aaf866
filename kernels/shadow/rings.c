/* Groups cells into rings, and measures each ring's rate robustly. */
#include "shadow/rings.h"

#include "core/memory.h"
#include "core/stats.h"
#include "shadow/tuning.h"

static int nearest_ring(const Rings *rings, size_t cell)
{
    return min_int((int)(rings->radius[cell] + 0.5F), rings->n_rings - 1);
}

bool rings_init(Rings *rings, const Grid *grid, double x, double y, ReticleError *error)
{
    const size_t n = grid_size(grid),
                 n_rings = (size_t)hypot(grid->columns + 1, grid->rows + 1) + 2;
    float *block = reticle_alloc_zeroed(2 * n + 3 * n_rings + 2, sizeof *block, error);
    if (!block)
        return false;
    x = (x - grid->x + 0.5) / grid->cell_size - 0.5;
    y = (y - grid->y + 0.5) / grid->cell_size - 0.5;
    const double first_radius =
        floor(hypot(fmax(fmax(-x, x - grid->columns), 0), fmax(fmax(-y, y - grid->rows), 0)));
    *rings = (Rings){.grid = grid,
                     .n_rings = (int)n_rings,
                     .first_radius = (float)first_radius,
                     .radius = block,
                     .rate = block + n,
                     .exposure = block + n + n_rings,
                     .cells = (int32_t *)(block + n + 2 * n_rings),
                     .starts = (int32_t *)(block + 2 * n + 2 * n_rings)};
    for (int row = 0; row < grid->rows; row++) {
        float *radius = rings->radius + grid_index(grid, 0, row);
        for (int column = 0; column < grid->columns; column++) {
            const double distance = sqrt((column - x) * (column - x) + (row - y) * (row - y));
            radius[column] = max_float((float)(distance - first_radius), 0);
        }
    }
    /* This is a counting sort. Ring r is counted in starts[r + 2], so that after the prefix sum
     * starts[r + 1] is the ring's write position, which ends up as the start of the next ring. */
    for (size_t i = 0; i < n; i++)
        rings->starts[nearest_ring(rings, i) + 2] += grid->exposure[i] > 0;
    for (size_t ring = 0; ring < n_rings; ring++)
        rings->starts[ring + 2] += rings->starts[ring + 1];
    for (size_t i = 0; i < n; i++)
        if (grid->exposure[i] > 0)
            rings->cells[rings->starts[nearest_ring(rings, i) + 1]++] = (int32_t)i;
    return true;
}

void rings_clear(Rings *rings)
{
    reticle_free(rings->radius);
    *rings = (Rings){0};
}

/* Gets the median rate of a sample of a ring's cells. Returns false if too few are not excluded. */
static bool median_rate(const Grid *grid, const int32_t *cells, size_t n_cells,
                        const uint8_t *excluded, float *median)
{
    const size_t n_sampled = min_size(n_cells, RING_MAX_SAMPLES);
    float rates[RING_MAX_SAMPLES];
    size_t n = 0;
    for (size_t i = 0; i < n_sampled; i++) {
        const int32_t cell = cells[i * n_cells / n_sampled];
        rates[n] = grid->photons[cell] / grid->exposure[cell];
        n += !excluded || !excluded[cell];
    }
    if (n == 0 || (float)n < RING_MIN_FRACTION * (float)n_sampled)
        return false;
    *median = reticle_median(rates, n);
    return true;
}

/* A ring's rate is the mean of the cells that lie within their noise of its median. With many
 * photons that is the median, which no shadow or spot moves. With few it is the mean, where the
 * median would be 0. */
void rings_measure(const ShadowContext *context, Rings *rings, const uint8_t *excluded)
{
    const Grid *grid = rings->grid;
    for (int ring = 0; ring < rings->n_rings; ring++) {
        const int32_t *cells = rings->cells + rings->starts[ring];
        const size_t n = (size_t)(rings->starts[ring + 1] - rings->starts[ring]);
        float median, photons = 0, exposure = 0, inlier_exposure = 0;
        rings->rate[ring] = rings->exposure[ring] = 0;
        if (!median_rate(grid, cells, n, excluded, &median))
            continue;
        for (size_t i = 0; i < n; i++) {
            const int32_t cell = cells[i];
            if (excluded && excluded[cell])
                continue;
            const float noise = sqrtf(shadow_variance(context, median, grid->exposure[cell]) + 1),
                        excess = grid->photons[cell] - median * grid->exposure[cell];
            const bool is_inlier = fabsf(excess) <= RING_DEVIATIONS * noise;
            exposure += grid->exposure[cell];
            photons += is_inlier ? grid->photons[cell] : 0;
            inlier_exposure += is_inlier ? grid->exposure[cell] : 0;
        }
        rings->rate[ring] = inlier_exposure > 0 ? photons / inlier_exposure : median;
        rings->exposure[ring] = exposure;
    }
}
