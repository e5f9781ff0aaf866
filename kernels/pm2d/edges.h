/* Finds the edges of one level of a model's picture. */
#pragma once

#include "core/image.h"
#include "core/memory.h"

typedef struct {
    float x, y;
    float nx, ny; /* the unit gradient */
    float slope;  /* grey levels per pixel of its level */
    float step;   /* as Pm2dProbes measures it */
    float normal; /* the gradient's angle, from +x towards +y */
    bool soft;    /* a ramp rather than a step */
} Pm2dEdge;

typedef struct {
    const ReticleImage *grey; /* with at least 3 pixels round the area */
    int left, top, width, height;
    float least_slope;
    bool adapts; /* raises that to a share of the typical edge's slope */
    /* Unless NULL, the mask of the area at level 0. */
    const ReticleImage *mask;
    int level;
} Pm2dEdgeSearch;

typedef struct {
    Pm2dEdge *edges; /* in the pixels of `grey`, along one contour after another */
    int n;
    float least_slope; /* the threshold that the picture led to */
} Pm2dContours;

/* reticle_free() the edges. */
bool pm2d_find_edges(const Pm2dEdgeSearch *search, Pm2dContours *contours, ReticleError *error);

/* Whether a level-0 mask hides a point of `level`, and what lies next to it along (nx, ny). So an
 * edge on the mask's own border counts: in a cut-out picture, that is the part's outline. */
bool pm2d_is_masked(const ReticleImage *mask, int level, float x, float y, float nx, float ny);

/* The Sobel gradient of an inner pixel, in grey levels per pixel. */
void pm2d_gradient(const ReticleImage *grey, int x, int y, float *gx, float *gy);

/* The index of the i-th of `wanted` items spread evenly over `n`. */
RETICLE_INLINE int pm2d_pick(int i, int wanted, int n)
{
    return (int)(((int64_t)i * n + n / 2) / wanted);
}
