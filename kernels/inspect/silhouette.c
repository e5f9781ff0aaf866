/* Floods the ground from the picture's border, through all pixels that have hardly any slope. */
#include "inspect/silhouette.h"

#include "inspect/raster.h"
#include "inspect/tuning.h"

/* Values of the map while it is made. They follow those of InspectLayer. */
enum {
    FLAT = INSPECT_CLUTTER + 1,
    SLOPED,
    ENCLOSED,
};

static void mark_slopes(const ReticleImage *grey, const ReticleImage *mask, float min_slope,
                        const ReticleImage *map)
{
    for (int y = 1; y < grey->height - 1; y++) {
        const uint8_t *visible = reticle_image_row(mask, y);
        uint8_t *row = reticle_image_row(map, y);
        for (int x = 1; x < grey->width - 1; x++) {
            float gx, gy;
            edge_gradient(grey, x, y, &gx, &gy);
            if (visible[x] && gx * gx + gy * gy >= min_slope * min_slope)
                row[x] = SLOPED;
        }
    }
}

/* Makes the largest enclosed area the part, and the others clutter. */
static void choose_part(const ReticleImage *map, uint32_t *stack)
{
    uint8_t *pixels = map->data;
    const size_t n = inspect_n_pixels(map);
    for (size_t i = 0; i < n; i++)
        pixels[i] = pixels[i] == INSPECT_GROUND ? INSPECT_GROUND : ENCLOSED;
    size_t largest = 0, start = 0;
    for (size_t i = 0; i < n; i++) {
        const size_t area =
            pixels[i] == ENCLOSED ? inspect_fill(map, i, INSPECT_CLUTTER, stack).area : 0;
        if (area > largest) {
            largest = area;
            start = i;
        }
    }
    if (largest > 0)
        inspect_fill(map, start, INSPECT_PART, stack);
}

static bool is_whole_part(const ReticleImage *map, const EdgeContours *edges)
{
    int n_own = 0, n_flooded = 0;
    for (int i = 0; i < edges->n; i++) {
        const Edge *edge = &edges->edges[i];
        const float dx = INSPECT_GROUND_DISTANCE * edge->nx,
                    dy = INSPECT_GROUND_DISTANCE * edge->ny;
        if (inspect_pixel_near(map, edge->x, edge->y) != INSPECT_PART)
            continue;
        n_own++;
        n_flooded += inspect_pixel_near(map, edge->x + dx, edge->y + dy) == INSPECT_GROUND &&
                     inspect_pixel_near(map, edge->x - dx, edge->y - dy) == INSPECT_GROUND;
    }
    return (float)n_own >= INSPECT_MIN_OWN_EDGES * (float)edges->n &&
           (float)n_flooded <= INSPECT_MAX_FLOODED_EDGES * (float)n_own;
}

bool inspect_find_silhouette(const ReticleImage *grey, const ReticleImage *mask,
                             const EdgeContours *edges, float min_slope, ReticleImage *layers,
                             ReticleError *error)
{
    uint32_t *stack = reticle_alloc(inspect_n_pixels(grey), sizeof *stack, error);
    if (!stack || !inspect_alloc_like(grey, FLAT, layers, error)) {
        reticle_free(stack);
        return false;
    }
    mark_slopes(grey, mask, min_slope, layers);
    /* This closes small gaps in the outline. */
    inspect_dilate(layers, 1, (uint8_t *)stack);
    /* The picture's margin is flat, so its corner leads all round. */
    inspect_fill(layers, 0, INSPECT_GROUND, stack);
    choose_part(layers, stack);
    reticle_free(stack);
    if (!is_whole_part(layers, edges)) {
        reticle_free(layers->data);
        *layers = (ReticleImage){0};
    }
    return true;
}
