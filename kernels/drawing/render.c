/* Renders a drawing as a camera with a Gaussian blur would see it, with no grid of samples.
 *
 * By Green's theorem, the blurred material is an integral along the contours. Each short piece of a
 * contour adds a blurred step to the rows that it crosses. The steps are stored as differences
 * along x, and a running sum of each row gives the picture. */
#include <assert.h>

#include "core/memory.h"
#include "drawing/drawing_private.h"
#include "drawing/segment.h"

/* The length of a piece, in pixels. It moves an edge by under 0.001 pixels. */
#define PIECE 0.2
/* The number of pixels along each axis that a piece changes. */
#define WINDOW 10
/* The ground on each side of the drawing, in pixels. It keeps every window inside the picture. */
#define MARGIN (WINDOW / 2 + 1)

/* The limits of a drawing's size, in pixels. A smaller one has no two separate edges. A larger one
 * fits no camera's frame, so its units are wrong. */
#define MIN_SIDE 5.0
#define MAX_SIDE 16000.0
#define MAX_AREA 1.5e8
/* The length of all contours, in pixels. It bounds the time that rendering takes. */
#define MAX_LENGTH 2e6

bool drawing_lay_out(const ReticleDrawing *drawing, double pixel_size, bool is_mirrored,
                     DrawingLayout *layout, ReticleError *error)
{
    if (!(pixel_size > 0 && isfinite(pixel_size)))
        return RETICLE_FAIL(error, INVALID, "the pixel size %g is not above 0", pixel_size);
    const double *bounds = drawing->bounds, scale = drawing->unit / pixel_size;
    const double width = (bounds[2] - bounds[0]) * scale, height = (bounds[3] - bounds[1]) * scale;
    const bool is_small = fmax(width, height) < MIN_SIDE;
    if (is_small || !(fmax(width, height) <= MAX_SIDE && width * height <= MAX_AREA))
        return RETICLE_FAIL(
            error, INVALID,
            "the drawing is %.5g x %.5g mm, which at %.4g mm a pixel is %.5g x %.5g "
            "pixels and too %s for a model; check drawing-units, and that "
            "pixel-size or the calibration is in millimetres",
            width * pixel_size, height * pixel_size, pixel_size, width, height,
            is_small ? "small" : "large");
    double length = 0;
    for (size_t i = 0; i < drawing->n_contours; i++)
        length += drawing->measures[i].length * scale;
    if (length > MAX_LENGTH)
        return RETICLE_FAIL(error, TOO_LARGE,
                            "the drawing's contours are %.0f pixels long, and the limit is %.0f",
                            length, MAX_LENGTH);
    const int columns = (int)ceil(width) + 2 * MARGIN, rows = (int)ceil(height) + 2 * MARGIN;
    const double y_scale = is_mirrored ? scale : -scale;
    *layout = (DrawingLayout){pixel_size,
                              is_mirrored,
                              columns,
                              rows,
                              {scale, 0, (columns - 1 - scale * (bounds[0] + bounds[2])) / 2, 0,
                               y_scale, (rows - 1 - y_scale * (bounds[1] + bounds[3])) / 2}};
    /* Far from the origin, the coordinates' rounding would exceed the margin. */
    if (!(hypot(layout->transform[2], layout->transform[5]) <= DRAWING_MAX_COORDINATE))
        return RETICLE_FAIL(error, INVALID, "the part lies too far from the drawing's origin");
    return true;
}

typedef struct {
    float *steps;
    int width;
    double sharpness; /* the argument of erf() per pixel */
} Canvas;

/* Returns the blurred value of a unit step, at a distance past it in pixels. */
static double blurred_step(const Canvas *canvas, double distance)
{
    if (fabs(distance) >= WINDOW / 2.0 - 1)
        return distance > 0;
    return 0.5 + 0.5 * erf(distance * canvas->sharpness);
}

/* Adds the piece of a contour from `start` through `middle` to `end`, in the picture's pixels. */
static void add_piece(const Canvas *canvas, Point start, Point middle, Point end)
{
    /* Simpson's rule gives the piece's mean x. */
    const double x = creal(start + 4 * middle + end) / 6;
    const int left = (int)ceil(x) - WINDOW / 2, top = (int)ceil(cimag(middle)) - WINDOW / 2;
    float rises[WINDOW];
    double before = 0;
    for (int i = 0; i < WINDOW; i++) {
        const double value = blurred_step(canvas, left + i - x);
        rises[i] = (float)(value - before);
        before = value;
    }
    for (int row = top; row < top + WINDOW; row++) {
        const float weight = (float)(blurred_step(canvas, cimag(start) - row) -
                                     blurred_step(canvas, cimag(end) - row));
        float *steps = canvas->steps + (size_t)row * (size_t)canvas->width + left;
        for (int i = 0; i < WINDOW; i++)
            steps[i] += weight * rises[i];
    }
}

static Point in_picture(const double *m, const DrawingVertex *vertex)
{
    return point_at(m[0] * vertex->x + m[2], m[4] * vertex->y + m[5]);
}

static void add_contours(const Canvas *canvas, const ReticleDrawing *drawing, const double *m)
{
    for (size_t contour = 0; contour < drawing->n_contours; contour++) {
        const DrawingVertex *vertices = drawing->vertices + drawing->measures[contour].first;
        const size_t n = drawing->contours[contour].n_vertices;
        for (size_t i = 0; i < n; i++) {
            Segment segment = {in_picture(m, &vertices[i]), in_picture(m, &vertices[(i + 1) % n]),
                               vertices[i].bulge};
            /* A mirror image has the material on the other side. */
            if (m[0] * m[4] < 0)
                segment = (Segment){segment.end, segment.start, segment.bulge};
            const int n_pieces = (int)ceil(segment_length(segment) / PIECE);
            Point start = segment.start;
            for (int k = 1; k <= n_pieces; k++) {
                const Point end = segment_point(segment, (double)k / n_pieces);
                add_piece(canvas, start, segment_point(segment, (k - 0.5) / n_pieces), end);
                start = end;
            }
        }
    }
}

/* Where contours cross, the sum counts the material twice, or takes away what is not there. */
static bool sum_rows(const Canvas *canvas, const double *m, const ReticleImage *picture,
                     ReticleError *error)
{
    for (int y = 0; y < picture->height; y++) {
        const float *steps = canvas->steps + (size_t)y * (size_t)canvas->width;
        uint8_t *row = reticle_image_row(picture, y);
        float sum = 0;
        for (int x = 0; x < picture->width; x++) {
            sum += steps[x];
            if (fabsf(sum - 0.5F) > 1)
                return RETICLE_FAIL(error, INVALID,
                                    "outlines cross each other near (%.6g, %.6g), so it is unclear "
                                    "where the material is; merge or trim them, or choose the "
                                    "part's layers with layers",
                                    (x - m[2]) / m[0], (y - m[5]) / m[4]);
            row[x] = (uint8_t)lrintf(UINT8_MAX * fminf(fmaxf(sum, 0), 1));
        }
    }
    return true;
}

bool drawing_render(const ReticleDrawing *drawing, const DrawingLayout *layout, double blur,
                    const ReticleImage *picture, ReticleError *error)
{
    assert(picture->format == RETICLE_FORMAT_U8 && picture->width == layout->width &&
           picture->height == layout->height);
    const Canvas canvas = {reticle_alloc_zeroed((size_t)picture->width * (size_t)picture->height,
                                                sizeof(float), error),
                           picture->width, 1 / (M_SQRT2 * blur)};
    if (!canvas.steps)
        return false;
    add_contours(&canvas, drawing, layout->transform);
    const bool summed = sum_rows(&canvas, layout->transform, picture, error);
    reticle_free(canvas.steps);
    return summed;
}
