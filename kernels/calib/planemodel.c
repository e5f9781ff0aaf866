/* Fits a homography and a lens by Levenberg and Marquardt's method. */
#include "calib/planemodel.h"

#include "calib/leastsquares.h"
#include "calib/lens.h"

#define MAX_ITERATIONS 100
#define DERIVATIVE_STEP 1e-7
#define FIRST_DAMPING 1e-6
#define MAX_DAMPING 1e6
/* The fit ends with a step that lowers the squared errors by less than this fraction. */
#define MIN_GAIN 1e-8

static GeoPoint scaled(PlaneScale scale, GeoPoint point)
{
    return (GeoPoint){(point.x - scale.centre.x) / scale.size,
                      (point.y - scale.centre.y) / scale.size};
}

static GeoPoint pixel_of(const PlaneModel *model, ReticlePointPair pair)
{
    const double *h = model->homography;
    const GeoPoint from = scaled(model->world, (GeoPoint){pair.world_x, pair.world_y});
    if (!(h[6] * from.x + h[7] * from.y + h[8] > 0))
        return (GeoPoint){INFINITY, INFINITY};
    const GeoPoint to = geo_project(h, from);
    const PlaneScale scale = model->pixels;
    return lens_distort(&model->lens, (GeoPoint){scale.centre.x + scale.size * to.x,
                                                 scale.centre.y + scale.size * to.y});
}

double plane_model_error(const PlaneModel *model, ReticlePointPair pair)
{
    const GeoPoint at = pixel_of(model, pair);
    const double error = hypot(at.x - pair.pixel_x, at.y - pair.pixel_y);
    return isnan(error) ? INFINITY : error;
}

bool plane_model_start(PlaneModel *model, const ReticlePointPair *pairs, size_t n)
{
    LeastSquares system = {.n = PLANE_HOMOGRAPHY_TERMS};
    for (size_t i = 0; i < n; i++) {
        const GeoPoint seen = {pairs[i].pixel_x, pairs[i].pixel_y};
        const GeoPoint p = scaled(model->world, (GeoPoint){pairs[i].world_x, pairs[i].world_y}),
                       q = scaled(model->pixels, lens_undistort(&model->lens, seen));
        if (isnan(q.x))
            continue;
        const double rows[2][LEAST_SQUARES_MAX_UNKNOWNS] = {
            {p.x, p.y, 1, 0, 0, 0, -q.x * p.x, -q.x * p.y},
            {0, 0, 0, p.x, p.y, 1, -q.y * p.x, -q.y * p.y},
        };
        least_squares_add(&system, rows[0], q.x);
        least_squares_add(&system, rows[1], q.y);
    }
    model->homography[8] = 1;
    return least_squares_solve(&system, 0, model->homography);
}

static double *term_of(PlaneModel *model, int index)
{
    if (index < PLANE_HOMOGRAPHY_TERMS)
        return &model->homography[index];
    double *d = model->lens.distortion;
    double *terms[PLANE_MAX_LENS_TERMS] = {&d[0],           &d[2],           &d[3], &d[1],
                                           &model->lens.cx, &model->lens.cy, &d[4]};
    return terms[index - PLANE_HOMOGRAPHY_TERMS];
}

static double sum_squares(const PlaneModel *model, const ReticlePointPair *pairs, size_t n)
{
    double sum = 0;
    for (size_t i = 0; i < n; i++) {
        const double error = plane_model_error(model, pairs[i]);
        sum += error * error;
    }
    return sum;
}

static LeastSquares linearise(const PlaneModel *model, const ReticlePointPair *pairs, size_t n)
{
    LeastSquares system = {.n = PLANE_HOMOGRAPHY_TERMS + model->n_lens_terms};
    PlaneModel moved[LEAST_SQUARES_MAX_UNKNOWNS];
    for (int k = 0; k < system.n; k++) {
        moved[k] = *model;
        *term_of(&moved[k], k) += DERIVATIVE_STEP;
    }
    for (size_t i = 0; i < n; i++) {
        const GeoPoint at = pixel_of(model, pairs[i]);
        double dx[LEAST_SQUARES_MAX_UNKNOWNS], dy[LEAST_SQUARES_MAX_UNKNOWNS];
        for (int k = 0; k < system.n; k++) {
            const GeoPoint near = pixel_of(&moved[k], pairs[i]);
            dx[k] = (near.x - at.x) / DERIVATIVE_STEP;
            dy[k] = (near.y - at.y) / DERIVATIVE_STEP;
        }
        least_squares_add(&system, dx, pairs[i].pixel_x - at.x);
        least_squares_add(&system, dy, pairs[i].pixel_y - at.y);
    }
    return system;
}

double plane_model_refine(PlaneModel *model, const ReticlePointPair *pairs, size_t n)
{
    double squares = sum_squares(model, pairs, n), damping = FIRST_DAMPING;
    LeastSquares system = linearise(model, pairs, n);
    for (int iteration = 0; iteration < MAX_ITERATIONS && damping < MAX_DAMPING; iteration++) {
        double step[LEAST_SQUARES_MAX_UNKNOWNS];
        if (!least_squares_solve(&system, damping, step)) {
            damping *= 10;
            continue;
        }
        PlaneModel next = *model;
        for (int k = 0; k < system.n; k++)
            *term_of(&next, k) += step[k];
        const double next_squares = sum_squares(&next, pairs, n);
        if (!(next_squares < squares)) {
            damping *= 10;
            continue;
        }
        *model = next;
        if (next_squares > (1 - MIN_GAIN) * squares)
            return next_squares;
        squares = next_squares;
        damping /= 10;
        system = linearise(model, pairs, n);
    }
    return squares;
}

static void unscaling_matrix(PlaneScale scale, double matrix[9])
{
    const double values[9] = {scale.size, 0, scale.centre.x, 0, scale.size, scale.centre.y, 0,
                              0,          1};
    for (int k = 0; k < 9; k++)
        matrix[k] = values[k];
}

void plane_model_to_world(const PlaneModel *model, double homography[9])
{
    double world[9], pixels[9], to_pixels[9], from_pixels[9];
    unscaling_matrix(model->world, world);
    unscaling_matrix(model->pixels, pixels);
    geo_multiply(pixels, model->homography, to_pixels);
    geo_invert(to_pixels, from_pixels);
    geo_multiply(world, from_pixels, homography);
}
