/* Finds the edges of one level of a model's picture. */
#pragma once

#include "core/image.h"
#include "core/memory.h"

typedef struct {
    float x, y;
    float nx, ny; /* the unit gradient */
    float slope;  /* grey levels per pixel of its level */
    float step;   /* as EdgeProbes measures it */
    float normal; /* the gradient's angle, from +x towards +y */
    bool soft;    /* a ramp rather than a step */
} Edge;

typedef struct {
    const ReticleImage *grey; /* with at least 3 pixels round the area */
    int left, top, width, height;
    float min_slope;
    bool adapts; /* raises that to a share of the typical edge's slope */
    /* Unless NULL, the mask of the area at level 0. */
    const ReticleImage *mask;
    int level;
} EdgeSearch;

typedef struct {
    Edge *edges; /* in the pixels of `grey`, along one contour after another */
    int n;
    float min_slope; /* the threshold that the picture led to */
} EdgeContours;

/* reticle_free() the edges. */
bool edge_find_contours(const EdgeSearch *search, EdgeContours *contours, ReticleError *error);

/* Whether a level-0 mask hides a point of `level`, and what lies next to it along (nx, ny). So an
 * edge on the mask's own border counts: in a cut-out picture, that is the part's outline. */
bool edge_is_masked(const ReticleImage *mask, int level, float x, float y, float nx, float ny);

/* The Sobel gradient of an inner pixel, in grey levels per pixel. */
void edge_gradient(const ReticleImage *grey, int x, int y, float *gx, float *gy);

/* The index of the i-th of `wanted` items spread evenly over `n`. */
RETICLE_INLINE int edge_pick(int i, int wanted, int n)
{
    return (int)(((int64_t)i * n + n / 2) / wanted);
}
