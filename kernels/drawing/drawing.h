/* A drawing of a flat part, read from DXF or SVG: closed contours of lines and circular arcs.
 *
 * Coordinates are in the drawing's own units, with x to the right and y up. The y of an SVG file is
 * therefore negated. Splines and ellipses become arcs that lie within 0.001% of their size from
 * them. docs/drawings.md says what is read of each format. */
#pragma once

#include <stddef.h>

#include "../core/error.h"

/* In bytes. */
#define RETICLE_DRAWING_MAX_FILE_SIZE ((size_t)1 << 27)
/* The number of lines and arcs, once blocks are expanded. */
#define RETICLE_DRAWING_MAX_SEGMENTS 500000
/* The number of outlines and holes. */
#define RETICLE_DRAWING_MAX_CONTOURS 20000

/* A drawing never changes, so any number of threads may share it. */
typedef struct ReticleDrawing ReticleDrawing;

typedef enum {
    RETICLE_DRAWING_NONE,
    RETICLE_DRAWING_DXF,
    RETICLE_DRAWING_SVG,
    RETICLE_DRAWING_DWG, /* recognised only to say that it cannot be read */
} ReticleDrawingFormat;

/* Tells a file's format from its first 64 KiB. */
RETICLE_API ReticleDrawingFormat reticle_drawing_format(const void *bytes, size_t size);

/* Gives the millimetres of a unit such as "mm", "inch" or "px", or of a length such as "0.5mm". */
RETICLE_API bool reticle_drawing_parse_unit(const char *text, double *unit, ReticleError *error);

/* Reads the bytes of a DXF or SVG file. `layers` is NULL for all visible layers, or the names of
 * those to read, with commas between them. `unit` is the length of the drawing's unit in
 * millimetres, or 0 to take it from the file. Fails if the unit is unknown, if an outline is open,
 * or if there is none. */
RETICLE_API ReticleDrawing *reticle_drawing_read(const void *bytes, size_t size, const char *layers,
                                                 double unit, ReticleError *error);
RETICLE_API ReticleDrawing *reticle_drawing_copy(const ReticleDrawing *drawing,
                                                 ReticleError *error);
RETICLE_API void reticle_drawing_free(ReticleDrawing *drawing);

/* A part is one outline with its holes. A sheet for cutting may show many. */
RETICLE_API size_t reticle_drawing_n_parts(const ReticleDrawing *drawing);

/* Returns a new drawing of one part, counted from 0 in the order of the file. */
RETICLE_API ReticleDrawing *reticle_drawing_part(const ReticleDrawing *drawing, size_t part,
                                                 ReticleError *error);

/* Returns the length of the drawing's unit in millimetres. */
RETICLE_API double reticle_drawing_unit(const ReticleDrawing *drawing);

/* Gives the lowest x and y of the contours, and then the highest. */
RETICLE_API void reticle_drawing_bounds(const ReticleDrawing *drawing, double bounds[4]);

/* Contours are in the order of the file. Each runs with the material on its left: an outline
 * counter-clockwise, and a hole clockwise. */
RETICLE_API size_t reticle_drawing_n_contours(const ReticleDrawing *drawing);
RETICLE_API bool reticle_drawing_contour_is_hole(const ReticleDrawing *drawing, size_t contour);
RETICLE_API double reticle_drawing_contour_length(const ReticleDrawing *drawing, size_t contour);

/* Gives the point that lies `distance` along a contour, and the unit normal that points out of the
 * material there. The distance wraps round. */
RETICLE_API void reticle_drawing_contour_point(const ReticleDrawing *drawing, size_t contour,
                                               double distance, double point[2], double normal[2]);

/* Gives a vertex of a contour, or returns false past the last one. The four numbers are x, y, the
 * bulge of the segment that starts there, and the vertex's distance along the contour. A bulge is
 * the tangent of a quarter of the arc's angle: 0 for a line, and positive counter-clockwise. */
RETICLE_API bool reticle_drawing_contour_vertex(const ReticleDrawing *drawing, size_t contour,
                                                size_t index, double vertex[4]);

/* Gives the centre's x and y and the diameter of a contour that is a full circle, however it was
 * drawn. Returns false for any other contour. */
RETICLE_API bool reticle_drawing_contour_circle(const ReticleDrawing *drawing, size_t contour,
                                                double circle[3]);

/* Finds the point of the contours that is nearest to (x, y), and the outward normal there. Returns
 * the distance, which is negative inside the material. `point`, `normal` and `contour` may be NULL.
 * The time grows with the number of segments. */
RETICLE_API double reticle_drawing_nearest(const ReticleDrawing *drawing, double x, double y,
                                           double point[2], double normal[2], size_t *contour);
