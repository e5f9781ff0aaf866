/* Finds a checkerboard's corner as a centre of symmetry.
 *
 * A checkerboard looks the same after half a turn about a corner, and it still does when it is
 * blurred, overexposed or printed with too much ink. So the picture is sampled in pairs of points
 * that lie opposite each other on the board, and the corner is moved until each pair agrees. The
 * samples follow the four edges that meet in the corner, through the perspective and the lens's
 * curvature. They leave out the middle of the squares, where some boards have markers. */
#include "calib/corner.h"

#include "calib/leastsquares.h"
#include "calib/tuning.h"
#include "core/util.h"

/* The unknowns are the corner's shift in x and y, and the slope of the light along u and v. */
#define N_UNKNOWNS 4
#define MAX_SAMPLES_ALONG 48
#define MAX_SAMPLES_ACROSS 12 /* on each side of an edge */

typedef struct {
    double value, dx, dy;
} Sample;

/* The sums over the pairs of samples. */
typedef struct {
    LeastSquares system;
    int n_pairs, n_outside;
    double values, squares, differences; /* of the pairs' means, of their squares, and squared */
    double contrast;                     /* one colour's means less the other's */
    int balance;                         /* one colour's pairs less the other's */
} Sums;

static double interpolate(const ReticleImage *picture, int x, int y, double right, double down)
{
    double rows[2];
    for (int k = 0; k < 2; k++) {
        const void *row = reticle_image_row(picture, y + k);
        const uint8_t *bytes = row;
        const UnalignedU16 *words = row;
        const bool is_deep = picture->format == RETICLE_FORMAT_U16;
        const double first = is_deep ? words[x] : bytes[x],
                     second = is_deep ? words[x + 1] : bytes[x + 1];
        rows[k] = first + right * (second - first);
    }
    return rows[0] + down * (rows[1] - rows[0]);
}

/* Returns false if the point is too near the picture's border. */
static bool take_sample(const ReticleImage *picture, const CornerMap *map, double u, double v,
                        Sample *sample)
{
    const double x = map->at.x + u * (map->du.x + u * map->duu.x + v * map->duv.x) +
                     v * (map->dv.x + v * map->dvv.x),
                 y = map->at.y + u * (map->du.y + u * map->duu.y + v * map->duv.y) +
                     v * (map->dv.y + v * map->dvv.y);
    if (!(x >= 1 && y >= 1 && x < picture->width - 2 && y < picture->height - 2))
        return false;
    const int column = (int)x, row = (int)y;
    const double right = x - column, down = y - row;
    sample->value = interpolate(picture, column, row, right, down);
    sample->dx = (interpolate(picture, column + 1, row, right, down) -
                  interpolate(picture, column - 1, row, right, down)) /
                 2;
    sample->dy = (interpolate(picture, column, row + 1, right, down) -
                  interpolate(picture, column, row - 1, right, down)) /
                 2;
    return true;
}

static void add_pair(const ReticleImage *picture, const CornerMap *map, double u, double v,
                     Sums *sums)
{
    Sample one, other;
    if (!take_sample(picture, map, u, v, &one) || !take_sample(picture, map, -u, -v, &other)) {
        sums->n_outside++;
        return;
    }
    const double mean = (one.value + other.value) / 2, difference = one.value - other.value;
    const double row[LEAST_SQUARES_MAX_UNKNOWNS] = {other.dx - one.dx, other.dy - one.dy, u * mean,
                                                    v * mean};
    least_squares_add(&sums->system, row, difference);
    const int colour = u * v > 0 ? 1 : -1;
    sums->n_pairs++;
    sums->values += mean;
    sums->squares += mean * mean;
    sums->differences += difference * difference;
    sums->contrast += colour * mean;
    sums->balance += colour;
}

/* Samples a band along each of the two lines through the corner, for `reach` squares each way. */
static Sums add_bands(const ReticleImage *picture, const CornerMap *map, double reach)
{
    Sums sums = {.system.n = N_UNKNOWNS};
    const double area = fabs(map->du.x * map->dv.y - map->du.y * map->dv.x);
    for (int axis = 0; axis < 2; axis++) {
        const GeoPoint side = axis == 0 ? map->du : map->dv;
        const double length = hypot(side.x, side.y), height = area / length; /* of a square */
        const double half_width = fmin(fmax(CORNER_BAND, CORNER_MIN_BAND / height), reach);
        const int n_along = (int)fmin(ceil(reach * length), MAX_SAMPLES_ALONG),
                  n_across = (int)fmin(ceil(half_width * height), MAX_SAMPLES_ACROSS);
        for (int i = 0; i < n_along; i++)
            for (int j = -n_across; j < n_across; j++) {
                const double along = (i + 0.5) / n_along * reach,
                             across = (j + 0.5) / n_across * half_width;
                add_pair(picture, map, axis == 0 ? along : across, axis == 0 ? across : along,
                         &sums);
            }
    }
    return sums;
}

/* Returns whether the samples show two colours in opposite quarters, and whether the pairs differ
 * by no more than `max_asymmetry` times the samples' standard deviation, once the `step` is made.
 */
static bool is_corner(const Sums *sums, const double *step, double max_asymmetry)
{
    const double n = sums->n_pairs, mean = sums->values / n;
    const double deviation = sqrt(sums->squares / n - mean * mean);
    double differences = sums->differences;
    for (int k = 0; k < N_UNKNOWNS; k++)
        differences -= step[k] * sums->system.right[k];
    return fabs(sums->contrast - sums->balance * mean) / n > CORNER_MIN_CONTRAST * deviation &&
           sqrt(fmax(differences, 0) / n) < max_asymmetry * deviation;
}

static bool measure_within(const ReticleImage *picture, CornerMap *map, double reach,
                           double max_asymmetry)
{
    CornerMap moved = *map;
    const double side = fmin(hypot(map->du.x, map->du.y), hypot(map->dv.x, map->dv.y));
    for (int iteration = 0; iteration < CORNER_MAX_ITERATIONS; iteration++) {
        const Sums sums = add_bands(picture, &moved, reach);
        double step[LEAST_SQUARES_MAX_UNKNOWNS];
        if (sums.n_outside > sums.n_pairs || !least_squares_solve(&sums.system, 0, step))
            return false;
        moved.at.x += step[0];
        moved.at.y += step[1];
        if (!(hypot(moved.at.x - map->at.x, moved.at.y - map->at.y) < CORNER_MAX_SHIFT * side))
            return false;
        if (hypot(step[0], step[1]) < CORNER_TOLERANCE) {
            if (!is_corner(&sums, step, max_asymmetry))
                return false;
            *map = moved;
            map->is_light = sums.contrast > sums.balance * sums.values / sums.n_pairs;
            return true;
        }
    }
    return false;
}

/* A board's outer squares may be cut short, so a corner that fails gets a second, shorter try. */
bool corner_measure(const ReticleImage *picture, CornerMap *map)
{
    if (!(fabs(map->du.x * map->dv.y - map->du.y * map->dv.x) > CORNER_MIN_SQUARE_AREA))
        return false;
    return measure_within(picture, map, CORNER_REACH, CORNER_MAX_ASYMMETRY) ||
           measure_within(picture, map, CORNER_REACH / 2, 2 * CORNER_MAX_ASYMMETRY);
}
