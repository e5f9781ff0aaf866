/* Finds the sub-pixel edges of an 8-bit picture, linked into contours. */
#pragma once

#include "core/image.h"
#include "core/memory.h"

/* A point on an edge. edge_find_contours() fills the fields up to `slope`, and zeroes the rest. */
typedef struct {
    float x, y;
    float nx, ny; /* the unit normal, from dark to bright */
    float slope;  /* in grey levels per pixel */
    float step;   /* the grey step across the edge, as a probe measures it */
    float normal; /* the normal's angle in radians, from +x towards +y */
    bool soft;    /* the edge is a ramp with no exact position, and not a step */
} Edge;

/* Where to look for edges, and how strong they must be. */
typedef struct {
    const ReticleImage *grey; /* U8, with at least 3 pixels on every side of area and margin */
    int left, top, width, height;
    int margin;      /* edges are also sought this many pixels outside the area */
    float min_slope; /* in grey levels per pixel; above 0 */
    bool adapts;     /* raises `min_slope` to EDGE_MIN_SLOPE_FRACTION of the typical slope */
    /* `mask` is NULL, or U8 and 0 where edges are ignored. It covers the area at pyramid level 0,
     * and `grey` is at `level`. */
    const ReticleImage *mask;
    int level;
} EdgeSearch;

typedef struct {
    Edge *edges; /* in the pixels of `grey`, in order along each contour */
    int n;
    float min_slope; /* the threshold that was applied */
} EdgeContours;

/* Finds the edges of an area. The caller frees `contours->edges` with reticle_free(). */
bool edge_find_contours(const EdgeSearch *search, EdgeContours *contours, ReticleError *error);

/* Returns whether a level-0 mask hides a point of `level` and also its neighbours on both sides
 * along (nx, ny). An edge on the mask's own border is therefore kept: in a cut-out picture, that
 * edge is the part's outline. */
bool edge_is_masked(const ReticleImage *mask, int level, float x, float y, float nx, float ny);

/* Gives the Sobel gradient, in grey levels per pixel, of a pixel that is not on the border. */
void edge_gradient(const ReticleImage *grey, int x, int y, float *gx, float *gy);

/* Returns the fraction of the pixels round an edge whose slope is below the edge's own, divided by
 * `ratio`. It is high for print and holes, and low within grain. */
float edge_plainness(const ReticleImage *grey, const Edge *edge, float ratio);

/* Returns the index of sample `i`, when `wanted` samples are spread evenly over `n` items. */
RETICLE_INLINE int edge_pick(int i, int wanted, int n)
{
    return (int)(((int64_t)i * n + n / 2) / wanted);
}
