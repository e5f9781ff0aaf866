/* The places of the ice rings on a frame, and the tests for their presence. */
#include "spots/ice.h"

#include <string.h>

#include "spots/tuning.h"

/* The azimuths at which each ring is probed. Each probe costs a few cache misses per frame. */
#define N_AZIMUTHS 512
/* A ring with fewer probes than this on the frame could hardly pass the sign test. */
#define MIN_PROBES 24

/* The lattice spacings of hexagonal ice at 100 K, in angstrom. Cubic ice has only the rings at
 * 3.669, 2.249 and 1.918, so the first of those is in every kind of ice. */
static const double spacings[ICE_RINGS] = {3.669, 3.897, 3.441, 2.249, 2.072,
                                           1.918, 2.671, 1.948, 1.883, 1.721};
#define COMMON_RING 0

typedef struct {
    const ReticleGeometry *geometry;
    const uint8_t *mask;
    int width, height;
} Detector;

/* Finds the pixel that is `offset` in 1/d from a ring. Returns false unless it is an open one. */
static bool locate(const Detector *detector, int ring, double offset, double azimuth,
                   IcePixel *pixel)
{
    double x, y;
    if (!reticle_geometry_ring_point(detector->geometry, 1 / (1 / spacings[ring] + offset), azimuth,
                                     &x, &y))
        return false;
    x = round(x);
    y = round(y);
    if (!(x >= 0 && y >= 0 && x < detector->width && y < detector->height))
        return false;
    *pixel = (IcePixel){(int)x, (int)y};
    return !detector->mask ||
           !detector->mask[(size_t)pixel->y * (size_t)detector->width + (size_t)pixel->x];
}

static bool locate_probe(const Detector *detector, int ring, double azimuth, IceProbe *probe)
{
    probe->ring = ring;
    for (int circle = 0; circle < ICE_CIRCLES; circle++) {
        const int steps = circle - ICE_CIRCLES / 2;
        if (!locate(detector, ring, steps * ICE_RING_STEP, azimuth, &probe->on_ring[circle]))
            return false;
    }
    return locate(detector, ring, -ICE_BACKGROUND_OFFSET, azimuth, &probe->background[0]) &&
           locate(detector, ring, ICE_BACKGROUND_OFFSET, azimuth, &probe->background[1]);
}

static bool same_pixel(IcePixel a, IcePixel b)
{
    return a.x == b.x && a.y == b.y;
}

/* On a small ring, neighbouring azimuths meet the same pixels, whose votes are not independent. */
static bool repeats_a_pixel(const IceProbe *probe, const IceProbe *previous)
{
    for (int circle = 0; circle < ICE_CIRCLES; circle++)
        if (same_pixel(probe->on_ring[circle], previous->on_ring[circle]))
            return true;
    return same_pixel(probe->background[0], previous->background[0]) ||
           same_pixel(probe->background[1], previous->background[1]);
}

/* Ice needs its common ring and one more, because the water ring or one ring of another powder can
 * lie at any single place. */
static bool is_enough(const bool rings[ICE_TESTED_RINGS])
{
    int n_rings = 0;
    for (int ring = 0; ring < ICE_TESTED_RINGS; ring++)
        n_rings += rings[ring];
    return rings[COMMON_RING] && n_rings >= 2;
}

bool ice_place_probes(IceProbes *probes, const ReticleGeometry *geometry, const uint8_t *mask,
                      int width, int height, ReticleError *error)
{
    probes->length = 0;
    probes->is_conclusive = false;
    if (!geometry)
        return true;
    IceProbe *list = reticle_scratch_reserve(&probes->memory, (size_t)ICE_TESTED_RINGS * N_AZIMUTHS,
                                             sizeof *list, error);
    if (!list)
        return false;
    const Detector detector = {geometry, mask, width, height};
    bool is_on_frame[ICE_TESTED_RINGS];
    size_t length = 0;
    for (int ring = 0; ring < ICE_TESTED_RINGS; ring++) {
        const size_t first = length;
        for (int i = 0; i < N_AZIMUTHS; i++)
            if (locate_probe(&detector, ring, 2 * M_PI * i / N_AZIMUTHS, &list[length]) &&
                (length == first || !repeats_a_pixel(&list[length], &list[length - 1])))
                length++;
        is_on_frame[ring] = length - first >= MIN_PROBES;
    }
    probes->is_conclusive = is_enough(is_on_frame);
    probes->length = probes->is_conclusive ? length : 0;
    return true;
}

/* The pixels of a probe that is this far ahead are fetched into the cache. */
#define PREFETCH_DISTANCE 8

ALWAYS_INLINE void prefetch_pixel(const SpotFrame *frame, size_t pixel_size, IcePixel pixel)
{
    __builtin_prefetch((const uint8_t *)reticle_image_row(&frame->image, pixel.y) +
                       (size_t)pixel.x * pixel_size);
}

ALWAYS_INLINE void count_votes(const IceProbes *probes, const SpotFrame *frame,
                               ReticleFormat format, size_t pixel_size, IceVotes *votes)
{
    const IceProbe *list = probes->memory.data;
    for (size_t i = 0; i < probes->length; i++) {
        const IceProbe *ahead = &list[min_size(i + PREFETCH_DISTANCE, probes->length - 1)];
        for (int side = 0; side < ICE_SIDES; side++)
            prefetch_pixel(frame, pixel_size, ahead->background[side]);
        for (int circle = 0; circle < ICE_CIRCLES; circle++) {
            prefetch_pixel(frame, pixel_size, ahead->on_ring[circle]);
            for (int side = 0; side < ICE_SIDES; side++) {
                uint32_t *count = ice_vote(frame, format, &list[i], circle, side, votes);
                if (count)
                    ++*count;
            }
        }
    }
}

void ice_count_votes(const IceProbes *probes, const SpotFrame *frame, IceVotes *votes)
{
    /* No probe lies on a masked pixel. */
    SpotFrame unmasked = *frame;
    unmasked.mask = NULL;
    memset(votes, 0, sizeof *votes);
    WITH_FORMAT(frame->image.format, count_votes(probes, &unmasked, FORMAT, sizeof(Pixel), votes))
}

bool ice_add_spot(IceSpots *spots, double inverse_d)
{
    bool is_on_a_ring = false;
    for (int ring = 0; ring < ICE_RINGS; ring++) {
        const bool is_on_ring = fabs(inverse_d - 1 / spacings[ring]) <= ICE_SPOT_BAND;
        if (is_on_ring && ring < ICE_TESTED_RINGS)
            spots->on_ring[ring]++;
        is_on_a_ring |= is_on_ring;
    }
    for (int ring = 0; ring < ICE_TESTED_RINGS && !is_on_a_ring; ring++)
        spots->background[ring] += fabs(inverse_d - 1 / spacings[ring]) <= ICE_SPOT_BACKGROUND;
    return is_on_a_ring;
}

/* Whether `successes` are significantly more than their `probability` gives, by the normal
 * approximation of the binomial distribution. */
static bool exceeds_chance(double successes, double failures, double probability)
{
    const double n = successes + failures;
    return successes - n * probability >
           ICE_SIGNIFICANCE * sqrt(n * probability * (1 - probability));
}

static bool has_smooth_ring(const IceVotes *votes, int ring)
{
    for (int circle = 0; circle < ICE_CIRCLES; circle++) {
        const uint32_t *inside = votes->counts[ring][circle][0],
                       *outside = votes->counts[ring][circle][1];
        if (exceeds_chance(inside[1], inside[0], 0.5) &&
            exceeds_chance(outside[1], outside[0], 0.5))
            return true;
    }
    return false;
}

bool ice_is_present(const IceVotes *votes, const IceSpots *spots)
{
    bool is_present[ICE_TESTED_RINGS];
    for (int ring = 0; ring < ICE_TESTED_RINGS; ring++)
        is_present[ring] =
            has_smooth_ring(votes, ring) ||
            exceeds_chance((double)spots->on_ring[ring], (double)spots->background[ring],
                           ICE_SPOT_BAND / ICE_SPOT_BACKGROUND);
    return is_enough(is_present);
}
