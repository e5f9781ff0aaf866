/* Draws the frames of the simulated detector. The numbers here describe the scenery, and no
 * kernel's result depends on them. */
#include "sim/diffraction.h"

#include <assert.h>
#include <math.h>

#include "core/parallel.h"
#include "core/random.h"
#include "core/util.h"

/* EIGER2 modules and gaps, in pixels. */
#define MODULE_WIDTH 1028
#define MODULE_HEIGHT 512
#define GAP_WIDTH 12
#define GAP_HEIGHT 38
/* On average, one pixel in this many is dead. */
#define PIXELS_PER_DEAD_PIXEL 20000
/* The fraction of the photons that reaches the pixels in the beam stop's shadow. */
#define STOP_TRANSMISSION 0.02F
/* A Bragg spot is drawn out to this many pixels from its centre. */
#define SPOT_RADIUS 4
/* A powder ring's profile is a Gaussian with this standard deviation in pixels, which is drawn out
 * to RING_HALF_WIDTH pixels. */
#define RING_SIGMA 1.5F
#define RING_HALF_WIDTH 7

typedef ReticleBraggSpot Spot;

typedef struct {
    const ReticleDiffraction *settings;
    const ReticleImage *image;
    float beam_x, beam_y, half_size;
    float stop_radius, arm_x, arm_y; /* the arm's unit direction */
    ReticleRandom defects, photons;
    int n_spots, n_rings;
    Spot spots[RETICLE_DIFFRACTION_MAX_SPOTS];
    float ring_radii[RETICLE_DIFFRACTION_MAX_RINGS], ring_heights[RETICLE_DIFFRACTION_MAX_RINGS];
} Exposure;

const ReticlePowderRing *reticle_powder_rings(ReticlePowder powder)
{
    /* The spacings are those of hexagonal ice at 100 K, of a cubic cell of 4.15683 angstrom, and of
     * the orders of a period of 58.38 angstrom. The heights are only roughly those of real rings.
     */
    /* clang-format off */
    static const ReticlePowderRing rings[][RETICLE_DIFFRACTION_MAX_RINGS + 1] = {
        [RETICLE_POWDER_ICE] = {
            {3.897, 5}, {3.669, 4}, {3.441, 3}, {2.671, 1}, {2.249, 3}, {2.072, 2}, {1.948, 0.5},
            {1.918, 1.5}, {1.883, 0.4}, {1.721, 0.3}},
        [RETICLE_POWDER_LAB6] = {
            {4.15683, 12}, {2.93932, 20}, {2.39995, 9}, {2.07842, 5}, {1.85899, 11}, {1.69702, 6},
            {1.46966, 2}, {1.38561, 6}, {1.31451, 4}, {1.25333, 3}},
        [RETICLE_POWDER_SILVER_BEHENATE] = {
            {58.38, 40}, {29.19, 20}, {19.46, 12}, {14.595, 4}, {11.676, 3}, {9.73, 2}, {8.34, 1}},
    };
    /* clang-format on */
    return rings[powder];
}

/* Returns the tangent of the scattering angle. It is not positive for a ring that never meets the
 * detector's plane. */
static double ring_slope(double spacing, double wavelength)
{
    const double sine = wavelength / (2 * spacing);
    return sine < M_SQRT1_2 ? tan(2 * asin(sine)) : 0;
}

double reticle_powder_distance(ReticlePowder powder, double wavelength, int width, int height)
{
    /* The fifth ring is as wide as the frame's shorter side. */
    assert(powder != RETICLE_POWDER_NONE);
    const double slope = ring_slope(reticle_powder_rings(powder)[4].spacing, wavelength),
                 half_size = min_int(width, height) * RETICLE_DIFFRACTION_PIXEL_SIZE / 2;
    return slope > 0 ? half_size / slope : half_size;
}

void reticle_diffraction_beam(const ReticleDiffraction *settings, int width, int height, double *x,
                              double *y)
{
    ReticleRandom random = {settings->seed};
    *x = width * reticle_random_uniform(&random, 0.46, 0.54);
    /* The beam is above the middle, because an even number of module rows puts a gap there. */
    *y = height * reticle_random_uniform(&random, 0.38, 0.43);
}

int reticle_diffraction_spots(const ReticleDiffraction *settings, uint64_t frame, int width,
                              int height, ReticleBraggSpot spots[RETICLE_DIFFRACTION_MAX_SPOTS])
{
    assert(settings->n_spots <= RETICLE_DIFFRACTION_MAX_SPOTS);
    const ReticleRandom run = {settings->seed};
    ReticleRandom random = reticle_random_fork(reticle_random_fork(run, 1), frame),
                  hits = reticle_random_fork(reticle_random_fork(run, 4), frame);
    if (reticle_random_uniform(&hits, 0, 1) >= settings->hit_rate)
        return 0;
    double beam_x, beam_y;
    reticle_diffraction_beam(settings, width, height, &beam_x, &beam_y);
    const double half_size = min_int(width, height) / 2.0;
    for (int i = 0; i < settings->n_spots; i++) {
        const double r = reticle_random_uniform(&random, 0.1, 1.1),
                     angle = reticle_random_uniform(&random, 0, 2 * M_PI);
        spots[i] = (Spot){(float)(beam_x + r * half_size * cos(angle)),
                          (float)(beam_y + r * half_size * sin(angle)),
                          (float)exp(6 + 1.5 * reticle_random_normal(&random) - 2 * r)};
    }
    return settings->n_spots;
}

/* Returns the powder's part of a pixel's expected count, as a multiple of the background. */
static float powder_at(const Exposure *exposure, float dx, float dy)
{
    const float radius = hypotf(dx + 0.5F, dy + 0.5F);
    float height = 0;
    for (int i = 0; i < exposure->n_rings; i++) {
        const float offset = radius - exposure->ring_radii[i];
        if (fabsf(offset) <= RING_HALF_WIDTH)
            height += exposure->ring_heights[i] *
                      expf(-0.5F * offset * offset / (RING_SIGMA * RING_SIGMA));
    }
    return height;
}

/* Returns the fraction of photons that passes the beam stop and its arm, at an offset from the
 * beam. The shadow's edge is two pixels wide. */
static float transmission(const Exposure *exposure, float dx, float dy, float radius)
{
    const float along = dx * exposure->arm_x + dy * exposure->arm_y,
                across = fabsf(dy * exposure->arm_x - dx * exposure->arm_y);
    const float outside = min_float(radius - exposure->stop_radius,
                                    max_float(across - 0.35F * exposure->stop_radius, -along));
    return STOP_TRANSMISSION +
           (1 - STOP_TRANSMISSION) * min_float(max_float(0.5F + outside / 2, 0), 1);
}

/* Returns a pixel's expected count. The scatter falls off from the beam, and the solvent ring lies
 * at 0.6 of half the frame's shorter side. */
static float mean_at(const Exposure *exposure, int x, int y, const Spot *spots, int n_spots)
{
    const float dx = (float)x - exposure->beam_x, dy = (float)y - exposure->beam_y;
    const float radius = sqrtf(dx * dx + dy * dy), r = radius / exposure->half_size,
                off_ring = (r - 0.6F) / 0.07F;
    float mean = (float)exposure->settings->background *
                 (2.6F / (1 + 5 * r * r) + 1.2F / (1 + off_ring * off_ring));
    if (exposure->n_rings > 0)
        mean += (float)exposure->settings->background * powder_at(exposure, dx, dy);
    for (int i = 0; i < n_spots; i++) {
        const float sx = (float)x - spots[i].x, sy = (float)y - spots[i].y;
        if (fabsf(sx) <= SPOT_RADIUS)
            mean += spots[i].photons * expf(-0.5F * (sx * sx + sy * sy)) / (2 * (float)M_PI);
    }
    return exposure->settings->beam_stop ? mean * transmission(exposure, dx, dy, radius) : mean;
}

/* Draws a Poisson number: by inverting the distribution for a small mean, and from the normal
 * approximation above 20. */
static int64_t poisson(ReticleRandom *random, float mean)
{
    if (mean > 20)
        return (int64_t)max_float(mean + sqrtf(mean) * reticle_random_normal(random) + 0.5F, 0);
    float chance = expf(-mean), left = (float)reticle_random_uniform(random, 0, 1);
    int count = 0;
    while ((left -= chance) > 0 && chance > 1e-9F * (float)count)
        chance *= mean / (float)++count;
    return count;
}

static void draw_row(void *context, size_t row, int slot)
{
    const Exposure *exposure = context;
    const ReticleImage *image = exposure->image;
    const ReticleFormatInfo *info = reticle_format_info(image->format);
    const int64_t sentinel = reticle_sentinel_default(image->format).value;
    const int y = (int)row;
    ReticleRandom defects = reticle_random_fork(exposure->defects, row),
                  photons = reticle_random_fork(exposure->photons, row);
    Spot spots[RETICLE_DIFFRACTION_MAX_SPOTS];
    int n_spots = 0;
    for (int i = 0; i < exposure->n_spots; i++)
        if (fabsf(exposure->spots[i].y - (float)y) <= SPOT_RADIUS)
            spots[n_spots++] = exposure->spots[i];

    uint8_t *out = reticle_image_row(image, y);
    const bool gap_row = y % (MODULE_HEIGHT + GAP_HEIGHT) >= MODULE_HEIGHT;
    for (int x = 0; x < image->width; x++, out += info->size) {
        int64_t value = sentinel;
        if (!gap_row && x % (MODULE_WIDTH + GAP_WIDTH) < MODULE_WIDTH &&
            reticle_random_bits(&defects) % PIXELS_PER_DEAD_PIXEL != 0) {
            value = poisson(&photons, mean_at(exposure, x, y, spots, n_spots));
            value = value < info->highest ? value : info->highest - 1;
        }
        for (size_t byte = 0; byte < info->size; byte++)
            out[byte] = (uint8_t)((uint64_t)value >> 8 * byte);
    }
}

void reticle_diffraction_draw(const ReticleDiffraction *settings, uint64_t frame,
                              const ReticleImage *image, int n_threads)
{
    assert(reticle_format_info(image->format)->is_integer);
    const ReticleRandom run = {settings->seed};
    ReticleRandom geometry = reticle_random_fork(run, 0);
    double beam_x, beam_y;
    reticle_diffraction_beam(settings, image->width, image->height, &beam_x, &beam_y);
    const double half_size = min_int(image->width, image->height) / 2.0,
                 arm = reticle_random_uniform(&geometry, 0, 2 * M_PI);
    Exposure exposure = {
        .settings = settings,
        .image = image,
        .beam_x = (float)beam_x,
        .beam_y = (float)beam_y,
        .half_size = (float)half_size,
        .stop_radius = (float)(half_size * reticle_random_uniform(&geometry, 0.06, 0.09)),
        .arm_x = (float)cos(arm),
        .arm_y = (float)sin(arm),
        .defects = reticle_random_fork(run, 2),
        .photons = reticle_random_fork(reticle_random_fork(run, 3), frame),
    };
    exposure.n_spots =
        reticle_diffraction_spots(settings, frame, image->width, image->height, exposure.spots);
    for (const ReticlePowderRing *ring = reticle_powder_rings(settings->powder); ring->spacing > 0;
         ring++) {
        const double slope = ring_slope(ring->spacing, settings->wavelength);
        if (slope <= 0)
            break;
        exposure.ring_radii[exposure.n_rings] =
            (float)(settings->distance * slope / RETICLE_DIFFRACTION_PIXEL_SIZE);
        exposure.ring_heights[exposure.n_rings++] = (float)ring->height;
    }
    reticle_parallel_for(n_threads, (size_t)image->height, draw_row, &exposure);
}
