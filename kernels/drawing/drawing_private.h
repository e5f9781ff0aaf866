/* The data of a drawing, and the functions on it that training needs. */
#pragma once

#include <stdint.h>

#include "core/image.h"
#include "drawing/drawing.h"

/* No coordinate is larger, in the drawing's units. */
#define DRAWING_MAX_COORDINATE 1e12

/* A model file stores these as they are. */
typedef struct {
    double x, y, bulge;
} DrawingVertex;

typedef struct {
    uint32_t n_vertices;
    uint32_t part; /* which outline a hole belongs to, counted from 0 */
} DrawingContour;

typedef struct {
    size_t first; /* the index of the contour's first vertex */
    double length;
    bool is_hole;
} DrawingMeasures;

struct ReticleDrawing {
    double unit;
    size_t n_contours, n_vertices, n_parts;
    DrawingContour *contours;
    DrawingVertex *vertices; /* contour after contour */

    /* These follow from the above. */
    DrawingMeasures *measures; /* of each contour */
    double *distances;         /* of each vertex, along its contour */
    double bounds[4];
};

/* Makes a drawing from copies of contours that have the material on their left. The arrays may be
 * unaligned and may come from a damaged file. */
ReticleDrawing *drawing_new(double unit, const void *contours, size_t n_contours,
                            const void *vertices, size_t n_vertices, ReticleError *error);

/* Where a drawing lies in its picture, which is just large enough to hold it. */
typedef struct {
    double pixel_size; /* in millimetres */
    bool is_mirrored;  /* y runs down the picture */
    int width, height;
    double transform[6]; /* from the drawing's coordinates to pixels, as two rows of three */
} DrawingLayout;

/* Fails if the picture would be too small to show edges, or too large. */
bool drawing_lay_out(const ReticleDrawing *drawing, double pixel_size, bool is_mirrored,
                     DrawingLayout *layout, ReticleError *error);

/* Fills a U8 picture of the layout's size with the material, bright on dark, convolved with a
 * Gaussian of `blur` pixels. Fails if contours cross, since the material is then undefined. */
bool drawing_render(const ReticleDrawing *drawing, const DrawingLayout *layout, double blur,
                    const ReticleImage *picture, ReticleError *error);
