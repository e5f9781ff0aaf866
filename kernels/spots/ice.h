/* Looks for the powder rings of water ice, which are smooth if its crystallites are small and
 * spotty if they are large.
 *
 * A smooth ring is found by a sign test: at many azimuths, is the pixel on the ring brighter or
 * darker than one inside it, and than one outside it? That test needs neither the gain nor the
 * pedestal, and neither Bragg spots nor shadows can sway it. */
#pragma once

#include "core/memory.h"
#include "scattering/geometry.h"
#include "spots/dispersion.h"

/* The strong rings, which are tested, are the first of all the rings whose spots count as ice. */
#define ICE_TESTED_RINGS 6
#define ICE_RINGS 10
/* The circles on which one ring is looked for. */
#define ICE_CIRCLES 3
#define ICE_SIDES 2

typedef struct {
    int x, y;
} IcePixel;

/* The pixels of one ring at one azimuth. */
typedef struct {
    int ring;
    IcePixel on_ring[ICE_CIRCLES], background[ICE_SIDES];
} IceProbe;

/* How often each circle of each ring was darker (0) and brighter (1) than each side. */
typedef struct {
    uint32_t counts[ICE_TESTED_RINGS][ICE_CIRCLES][ICE_SIDES][2];
} IceVotes;

/* The spots on each ring, and beside it. */
typedef struct {
    size_t on_ring[ICE_TESTED_RINGS], background[ICE_TESTED_RINGS];
} IceSpots;

/* A struct of all zeros has no probes. */
typedef struct {
    ReticleScratch memory; /* of IceProbe */
    size_t length;
    bool is_conclusive; /* the frame has enough of the rings to tell whether there is ice */
} IceProbes;

/* Returns the count in `votes` that one comparison of a probe adds to. Returns NULL for a tie, and
 * if either pixel is not valid. */
ALWAYS_INLINE uint32_t *ice_vote(const SpotFrame *frame, ReticleFormat format,
                                 const IceProbe *probe, int circle, int side, IceVotes *votes)
{
    const IcePixel on = probe->on_ring[circle], off = probe->background[side];
    const SpotWindow ring = spot_pixel(frame, format, on.x, on.y),
                     background = spot_pixel(frame, format, off.x, off.y);
    if (ring.n == 0 || background.n == 0 || ring.sum == background.sum)
        return NULL;
    return &votes->counts[probe->ring][circle][side][ring.sum > background.sum];
}

/* Places the probes on a frame, where its `mask`, which may be NULL, leaves the rings open. */
bool ice_place_probes(IceProbes *probes, const ReticleGeometry *geometry, const uint8_t *mask,
                      int width, int height, ReticleError *error);

void ice_count_votes(const IceProbes *probes, const SpotFrame *frame, IceVotes *votes);

/* Counts a spot whose resolution is 1 / `inverse_d`. Returns whether it is on any ring. */
bool ice_add_spot(IceSpots *spots, double inverse_d);

bool ice_is_present(const IceVotes *votes, const IceSpots *spots);
