/* Joins strong pixels into connected components, one row at a time.
 *
 * Only the runs of the current and of the previous row are kept, and a component is handed over as
 * soon as a row does not continue it. The memory therefore depends on the frame's width alone. */
#pragma once

#include <stdint.h>

#include "core/memory.h"

/* Strong pixels that are joined by their sides. */
typedef struct {
    uint32_t first_pixel; /* y * width + x of the first, row by row */
    uint32_t n_pixels;
    double sum, x_moment, y_moment; /* the sums of value, value * x and value * y */
} SpotComponent;

typedef void (*SpotComponentSink)(void *context, const SpotComponent *component);

typedef struct SpotRun SpotRun;

/* A struct of all zeros is ready for spot_labeller_start(). The members are private. */
typedef struct {
    ReticleScratch memory;
    SpotComponentSink sink;
    void *context;
    int width, y;
    SpotRun *runs; /* those of the previous row, and then those of row `y` */
    int n_previous, n_runs;
} SpotLabeller;

/* Starts a frame, whose components will go to `sink`. */
bool spot_labeller_start(SpotLabeller *labeller, int width, SpotComponentSink sink, void *context,
                         ReticleError *error);

/* Adds a strong pixel. Pixels must come row by row, from left to right. */
void spot_labeller_add(SpotLabeller *labeller, int x, int y, double value);

/* Hands over the components that are still open. */
void spot_labeller_finish(SpotLabeller *labeller);

void spot_labeller_clear(SpotLabeller *labeller);
