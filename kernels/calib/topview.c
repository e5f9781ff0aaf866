/* Lays out the top view of a calibration's plane, and maps points between it and the frame. */
#include <string.h>

#include "calib/lens.h"
#include "calib/topview_private.h"
#include "calib/tuning.h"
#include "core/memory.h"

/* The number of steps along each side of a frame or a rectangle at which it is sampled. */
#define SAMPLES_PER_SIDE 64

/* The derivatives of the world's coordinates by the frame's. */
typedef struct {
    double xx, xy, yx, yy;
} Jacobian;

static GeoPoint world_of(const ReticleCalibration *calibration, double x, double y)
{
    reticle_calibration_to_world(calibration, &x, &y);
    return (GeoPoint){x, y};
}

static Jacobian jacobian_at(const ReticleCalibration *calibration, double x, double y)
{
    const GeoPoint at = world_of(calibration, x, y), right = world_of(calibration, x + 1, y),
                   down = world_of(calibration, x, y + 1);
    return (Jacobian){right.x - at.x, down.x - at.x, right.y - at.y, down.y - at.y};
}

static double determinant_of(Jacobian j)
{
    return j.xx * j.yy - j.xy * j.yx;
}

/* Gives the top view its pixel size and its axes, with its origin at the frame's centre. The axes
 * are the orthogonal factor of the Jacobian there, so the top view is never a mirror image. */
static bool choose_axes(ReticleTopView *view, ReticleError *error)
{
    const double x = (view->frame_width - 1) / 2.0, y = (view->frame_height - 1) / 2.0;
    const GeoPoint centre = world_of(view->calibration, x, y);
    const Jacobian j = jacobian_at(view->calibration, x, y);
    view->pixel_size = sqrt(fabs(determinant_of(j)));
    if (!(view->pixel_size > 0 && isfinite(view->pixel_size)))
        return RETICLE_FAIL(error, INVALID,
                            "the calibration puts the centre of the frame nowhere on its plane; "
                            "check that it is this camera's");
    const double sign = copysign(1, determinant_of(j));
    const double angle = atan2(j.yx - sign * j.xy, j.xx + sign * j.yy);
    const double cosine = view->pixel_size * cos(angle), sine = view->pixel_size * sin(angle);
    const double to_world[9] = {cosine, -sign * sine, centre.x, sine, sign * cosine, centre.y, 0, 0,
                                1};
    double from_world[9];
    geo_invert(reticle_calibration_world(view->calibration)->homography, from_world);
    geo_multiply(from_world, to_world, view->to_undistorted);
    /* Points in front of the camera then have a positive third coordinate. */
    for (int k = 0; k < 9; k++)
        view->to_undistorted[k] /= view->to_undistorted[8];
    geo_invert(view->to_undistorted, view->from_undistorted);
    return true;
}

typedef struct {
    double left, top, right, bottom;
} Box;

static void add_to_box(Box *box, GeoPoint point)
{
    /* fmin() and fmax() pass over NaN. */
    *box = (Box){fmin(box->left, point.x), fmin(box->top, point.y), fmax(box->right, point.x),
                 fmax(box->bottom, point.y)};
}

/* Returns a sample of a rectangle's area, with its outer edges included. */
static GeoPoint sample_of(ReticleRect rect, int column, int row)
{
    return (GeoPoint){rect.x - 0.5 + (double)rect.width * column / SAMPLES_PER_SIDE,
                      rect.y - 0.5 + (double)rect.height * row / SAMPLES_PER_SIDE};
}

/* Returns the box of the frame's usable part in the top view, and finds the lens's radius. */
static Box survey_frame(ReticleTopView *view)
{
    const ReticlePm2dWorld *world = reticle_calibration_world(view->calibration);
    const ReticleRect frame = {0, 0, view->frame_width, view->frame_height};
    const double area = determinant_of(
        jacobian_at(view->calibration, (frame.width - 1) / 2.0, (frame.height - 1) / 2.0));
    Box box = {0, 0, 0, 0};
    view->lens_centre = (GeoPoint){world->cx, world->cy};
    for (int row = 0; row <= SAMPLES_PER_SIDE; row++) {
        for (int column = 0; column <= SAMPLES_PER_SIDE; column++) {
            const GeoPoint pixel = sample_of(frame, column, row);
            /* Beyond the horizon, the ratio is negative. */
            const double ratio =
                determinant_of(jacobian_at(view->calibration, pixel.x, pixel.y)) / area;
            if (!(ratio > 0 && ratio <= TOP_VIEW_MAX_AREA_RATIO))
                continue;
            const GeoPoint undistorted = lens_undistort(world, pixel);
            add_to_box(&box, geo_project(view->from_undistorted, undistorted));
            view->lens_radius = fmax(view->lens_radius,
                                     hypot(undistorted.x - world->cx, undistorted.y - world->cy));
        }
    }
    return box;
}

static bool choose_bounds(ReticleTopView *view, ReticleError *error)
{
    const Box box = survey_frame(view);
    const double left = floor(box.left + 0.5), top = floor(box.top + 0.5);
    const double width = ceil(box.right + 0.5) - left, height = ceil(box.bottom + 0.5) - top;
    if (fmax(width, height) > TOP_VIEW_MAX_SIDE ||
        width * height > TOP_VIEW_MAX_AREA_RATIO * view->frame_width * view->frame_height)
        return RETICLE_FAIL(error, TOO_LARGE,
                            "the calibration spreads the frame over %.0fx%.0f pixels of its plane, "
                            "which is too many; point the camera more steeply at the plane",
                            width, height);
    view->width = (int)width;
    view->height = (int)height;
    double centred[9];
    memcpy(centred, view->to_undistorted, sizeof centred);
    geo_multiply(centred, (const double[9]){1, 0, left, 0, 1, top, 0, 0, 1}, view->to_undistorted);
    geo_invert(view->to_undistorted, view->from_undistorted);
    return true;
}

void reticle_top_view_to_frame(const ReticleTopView *view, double *x, double *y)
{
    const double *m = view->to_undistorted;
    /* A point behind the camera is put far outside the frame. */
    const double w = fmax(m[6] * *x + m[7] * *y + m[8], 1e-3);
    const GeoPoint centre = view->lens_centre,
                   from_centre = {(m[0] * *x + m[1] * *y + m[2]) / w - centre.x,
                                  (m[3] * *x + m[4] * *y + m[5]) / w - centre.y};
    /* The lens's polynomial may fold back outside the frame, so it ends at the frame's corners.
     * Beyond them, points move on in a straight line. */
    const double within = fmin(view->lens_radius / hypot(from_centre.x, from_centre.y), 1);
    const GeoPoint at = lens_distort(
        reticle_calibration_world(view->calibration),
        (GeoPoint){centre.x + within * from_centre.x, centre.y + within * from_centre.y});
    *x = at.x + (1 - within) * from_centre.x;
    *y = at.y + (1 - within) * from_centre.y;
}

void reticle_top_view_from_frame(const ReticleTopView *view, double *x, double *y)
{
    const GeoPoint at = geo_project(
        view->from_undistorted,
        lens_undistort(reticle_calibration_world(view->calibration), (GeoPoint){*x, *y}));
    *x = at.x;
    *y = at.y;
}

ReticlePm2dPlace reticle_top_view_place(const ReticleTopView *view, ReticlePm2dPlace pose)
{
    /* The top view is a world of its own: a similarity with no lens. */
    ReticlePm2dWorld flat;
    double to_world[9];
    geo_multiply(reticle_calibration_world(view->calibration)->homography, view->to_undistorted,
                 to_world);
    if (!reticle_pm2d_world_init(&flat, (ReticleNumbers){to_world, 9}, (ReticleNumbers){0},
                                 (ReticleNumbers){0}, NULL))
        return (ReticlePm2dPlace){NAN, NAN, NAN};
    return reticle_pm2d_world_place(&flat, pose);
}

static bool make_grid(const ReticleTopView *view, int level, TopViewGrid *grid, ReticleError *error)
{
    grid->n_columns = (view->width >> level) / EDGE_WARP_CELL + 2;
    grid->n_rows = (view->height >> level) / EDGE_WARP_CELL + 2;
    const size_t n = (size_t)grid->n_columns * (size_t)grid->n_rows;
    grid->x = reticle_alloc(n, sizeof *grid->x, error);
    grid->y = reticle_alloc(n, sizeof *grid->y, error);
    if (!grid->x || !grid->y)
        return false;
    for (size_t i = 0; i < n; i++) {
        const size_t column = i % (size_t)grid->n_columns, row = i / (size_t)grid->n_columns;
        double x = geo_from_level((double)(column * EDGE_WARP_CELL), level),
               y = geo_from_level((double)(row * EDGE_WARP_CELL), level);
        reticle_top_view_to_frame(view, &x, &y);
        /* The bounds keep the probes' coordinates finite. fmax() turns NaN into the lower one. */
        grid->x[i] = (float)fmin(fmax(geo_to_level(x, level), -1e6), 1e6);
        grid->y[i] = (float)fmin(fmax(geo_to_level(y, level), -1e6), 1e6);
    }
    return true;
}

ReticleTopView *reticle_top_view_new(const ReticleCalibration *calibration, int width, int height,
                                     ReticleError *error)
{
    if (!reticle_image_check_size(width, height, error) ||
        !reticle_calibration_check_size(calibration, width, height, error))
        return NULL;
    ReticleTopView *view = reticle_alloc_zeroed(1, sizeof *view, error);
    if (!view)
        return NULL;
    view->frame_width = width;
    view->frame_height = height;
    view->calibration = reticle_calibration_copy(calibration, error);
    if (view->calibration && choose_axes(view, error) && choose_bounds(view, error) &&
        make_grid(view, 0, &view->grids[0], error) && make_grid(view, 1, &view->grids[1], error))
        return view;
    reticle_top_view_free(view);
    return NULL;
}

void reticle_top_view_free(ReticleTopView *view)
{
    if (!view)
        return;
    for (size_t level = 0; level < N_ELEMENTS(view->grids); level++) {
        reticle_free(view->grids[level].x);
        reticle_free(view->grids[level].y);
    }
    reticle_calibration_free(view->calibration);
    reticle_free(view);
}

const ReticleCalibration *reticle_top_view_calibration(const ReticleTopView *view)
{
    return view->calibration;
}

ReticleRect reticle_top_view_bounds(const ReticleTopView *view)
{
    return (ReticleRect){0, 0, view->width, view->height};
}

ReticleRect reticle_top_view_frame(const ReticleTopView *view)
{
    return (ReticleRect){0, 0, view->frame_width, view->frame_height};
}

double reticle_top_view_pixel_size(const ReticleTopView *view)
{
    return view->pixel_size;
}

bool top_view_check_frame(const ReticleTopView *view, int width, int height, ReticleError *error)
{
    if (width == view->frame_width && height == view->frame_height)
        return true;
    return RETICLE_FAIL(error, INVALID,
                        "the top view is for frames of %dx%d, and this one is %dx%d",
                        view->frame_width, view->frame_height, width, height);
}

ReticleRect reticle_top_view_cover(const ReticleTopView *view, ReticleRect in_frame)
{
    const ReticleRect frame = {0, 0, view->frame_width, view->frame_height};
    const ReticleRect within = reticle_rect_intersect(in_frame, frame);
    if (reticle_rect_is_empty(within))
        return (ReticleRect){0};
    Box box = {INFINITY, INFINITY, -INFINITY, -INFINITY};
    for (int i = 0; i <= SAMPLES_PER_SIDE; i++) {
        const GeoPoint border[] = {sample_of(within, i, 0), sample_of(within, i, SAMPLES_PER_SIDE),
                                   sample_of(within, 0, i), sample_of(within, SAMPLES_PER_SIDE, i)};
        for (size_t side = 0; side < N_ELEMENTS(border); side++) {
            GeoPoint point = border[side];
            reticle_top_view_from_frame(view, &point.x, &point.y);
            add_to_box(&box, point);
        }
    }
    const int left = (int)fmin(fmax(floor(box.left + 0.5), 0), view->width),
              top = (int)fmin(fmax(floor(box.top + 0.5), 0), view->height);
    return (ReticleRect){left, top,
                         (int)fmin(fmax(ceil(box.right + 0.5), left), view->width) - left,
                         (int)fmin(fmax(ceil(box.bottom + 0.5), top), view->height) - top};
}
