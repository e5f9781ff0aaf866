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
/* The Bragg spots per frame. Each is a Gaussian with a standard deviation of one pixel, which is
 * drawn out to SPOT_RADIUS pixels. */
#define N_SPOTS 40
#define SPOT_RADIUS 4

typedef struct {
    float x, y, photons;
} Spot;

typedef struct {
    const ReticleDiffraction *settings;
    const ReticleImage *image;
    float beam_x, beam_y, half_size;
    float stop_radius, arm_x, arm_y; /* the arm's unit direction */
    ReticleRandom defects, photons;
    Spot spots[N_SPOTS];
} Exposure;

void reticle_diffraction_beam(const ReticleDiffraction *settings, int width, int height, double *x,
                              double *y)
{
    ReticleRandom random = {settings->seed};
    *x = width * reticle_random_uniform(&random, 0.46, 0.54);
    /* The beam is above the middle, because an even number of module rows puts a gap there. */
    *y = height * reticle_random_uniform(&random, 0.38, 0.43);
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
    Spot spots[N_SPOTS];
    int n_spots = 0;
    for (int i = 0; i < N_SPOTS; i++)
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
    ReticleRandom geometry = reticle_random_fork(run, 0),
                  spots = reticle_random_fork(reticle_random_fork(run, 1), frame);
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
    for (int i = 0; i < N_SPOTS; i++) {
        const double r = reticle_random_uniform(&spots, 0.1, 1.1),
                     angle = reticle_random_uniform(&spots, 0, 2 * M_PI);
        exposure.spots[i] = (Spot){(float)(beam_x + r * half_size * cos(angle)),
                                   (float)(beam_y + r * half_size * sin(angle)),
                                   (float)exp(6 + 1.5 * reticle_random_normal(&spots) - 2 * r)};
    }
    reticle_parallel_for(n_threads, (size_t)image->height, draw_row, &exposure);
}
