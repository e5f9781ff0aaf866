/* The probe kernel with NEON, AVX2 and AVX-512. Each lane is one point, and does the reference's
 * arithmetic in the same order.
 *
 * Sampling has three steps: vectors locate the samples, scalar code copies each sample's 2x2 pixels
 * into one word, and vectors interpolate. One loop does all three, each on another vector of
 * samples, so that the scalar and the vector units work at the same time. That takes a fraction of
 * the time of AMD's gather instructions. */
#include <assert.h>

#include "core/simd.h"
#include "edges/probe.h"

/* The probes that are sampled together. */
#define BLOCK 256
#define VECTORS (BLOCK / VEC_32)

/* How many turns of the loop each step lags behind the first. A load of a whole vector has to wait
 * until the scalar stores have left the core. */
#define COPY_LAG 2
#define INTERPOLATION_LAG 5
#define RING 8

typedef int32_t VecI __attribute__((vector_size(VEC_BYTES), may_alias));
typedef uint32_t VecU __attribute__((vector_size(VEC_BYTES), may_alias));

/* A request for sample `t` of both profiles, for one vector of a block's probes. */
typedef struct {
    uint8_t vector, t;
    bool near_border;
} Request;

typedef struct {
    int first, centre; /* the block's first probe, and the index of the sample at the point */
    int n_requests;
    Request requests[VECTORS * EDGE_MAX_SAMPLES];
    /* The sum and the difference of the two profiles. */
    VecF sum[VECTORS][EDGE_MAX_SAMPLES], difference[VECTORS][EDGE_MAX_SAMPLES];
} Block;

/* A request on its way through the steps. Each array has an item for each profile. */
typedef struct {
    VecI offsets[2]; /* of the top left pixels, in bytes; negative if the stride is */
    VecF fx[2], fy[2];
    VecU pixels[2];
} Samples;

ALWAYS_INLINE void locate(const ReticleImage *grey, VecF x, VecF y, bool near_border,
                          Samples *samples, int side)
{
    const VecF right = vec_setf((float)(grey->width - 1)),
               bottom = vec_setf((float)(grey->height - 1));
    if (near_border) {
        x = vec_minf(vec_maxf(x, vec_setf(0)), right);
        y = vec_minf(vec_maxf(y, vec_setf(0)), bottom);
    }
    const VecI left = __builtin_convertvector(near_border ? vec_minf(x, right - 1.0F) : x, VecI),
               top = __builtin_convertvector(near_border ? vec_minf(y, bottom - 1.0F) : y, VecI);
    samples->offsets[side] = top * (int32_t)grey->stride + left;
    samples->fx[side] = x - __builtin_convertvector(left, VecF);
    samples->fy[side] = y - __builtin_convertvector(top, VecF);
}

ALWAYS_INLINE void locate_both(const ReticleImage *grey, const EdgeProbes *probes, int i, int along,
                               bool near_border, Samples *samples)
{
    static const float distances[] = {-5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5};
    _Static_assert(N_ELEMENTS(distances) == EDGE_MAX_SAMPLES, "a distance for each sample");
    const float distance = distances[along + EDGE_MAX_SAMPLES / 2];
    const VecF nx = vec_loadf(probes->nx + i), ny = vec_loadf(probes->ny + i);
    const VecF x = vec_loadf(probes->x + i) + distance * nx,
               y = vec_loadf(probes->y + i) + distance * ny;
    locate(grey, x - PROBE_SIDE_OFFSET * ny, y + PROBE_SIDE_OFFSET * nx, near_border, samples, 0);
    locate(grey, x + PROBE_SIDE_OFFSET * ny, y - PROBE_SIDE_OFFSET * nx, near_border, samples, 1);
}

/* Returns two pixels of one row in the low half, and those of the next row in the high half. */
ALWAYS_INLINE uint32_t load_square(const uint8_t *above, const uint8_t *below, ptrdiff_t offset)
{
    const UnalignedU16 *upper = (const UnalignedU16 *)(above + offset),
                       *lower = (const UnalignedU16 *)(below + offset);
    uint32_t square = (uint32_t)lower[0] << 16;
#ifdef __x86_64__
    /* A load into half a register saves an instruction. */
    __asm__("movw %1, %w0" : "+r"(square) : "m"(*upper));
#else
    square |= *upper;
#endif
    return square;
}

ALWAYS_INLINE void copy_pixels(const uint8_t *above, const uint8_t *below, Samples *samples)
{
    const UnalignedU64 *offsets = (const UnalignedU64 *)samples->offsets;
    UnalignedU32 *pixels = (UnalignedU32 *)samples->pixels;
    UNROLLED
    for (size_t i = 0; i < VEC_32; i++) {
        const int64_t two = (int64_t)offsets[i];
        pixels[2 * i] = load_square(above, below, (int32_t)two);
        pixels[2 * i + 1] = load_square(above, below, two >> 32);
    }
}

ALWAYS_INLINE VecF byte_of(VecU words, int byte)
{
    return __builtin_convertvector((VecI)(words >> 8 * byte & 0xff), VecF);
}

ALWAYS_INLINE VecF interpolate(const Samples *samples, int side)
{
    const VecU pixels = samples->pixels[side];
    const VecF a = byte_of(pixels, 0), b = byte_of(pixels, 1), c = byte_of(pixels, 2),
               d = byte_of(pixels, 3), fx = samples->fx[side];
    const VecF above = a + fx * (b - a), below = c + fx * (d - c);
    return above + samples->fy[side] * (below - above);
}

/* Takes the samples that the block has requests for. */
static void sample(const ReticleImage *grey, const EdgeProbes *probes, Block *block)
{
    const ReticleImage image = *grey; /* a local copy, which the compiler can keep in registers */
    const uint8_t *above = image.data, *below = reticle_image_row(&image, 1);
    const unsigned n = (unsigned)block->n_requests;
    const int first = block->first, centre = block->centre;
    Samples ring[RING];
    for (unsigned turn = 0; turn < n + INTERPOLATION_LAG; turn++) {
        if (turn < n) {
            const Request request = block->requests[turn];
            const int i = first + request.vector * VEC_32;
            if (request.near_border)
                locate_both(&image, probes, i, request.t - centre, true, &ring[turn % RING]);
            else
                locate_both(&image, probes, i, request.t - centre, false, &ring[turn % RING]);
        }
        if (turn - COPY_LAG < n)
            copy_pixels(above, below, &ring[(turn - COPY_LAG) % RING]);
        if (turn >= INTERPOLATION_LAG) {
            const Request request = block->requests[turn - INTERPOLATION_LAG];
            const Samples *samples = &ring[(turn - INTERPOLATION_LAG) % RING];
            const VecF a = interpolate(samples, 0), b = interpolate(samples, 1);
            block->sum[request.vector][request.t] = a + b;
            block->difference[request.vector][request.t] = a - b;
        }
    }
    block->n_requests = 0;
}

ALWAYS_INLINE VecF rise_at(const EdgeProbes *probes, const VecF *sum, int t)
{
    const VecF rise = sum[t + 1] - sum[t - 1];
    return probes->either_sign ? vec_absf(rise) : rise;
}

ALWAYS_INLINE VecF across_at(const VecF *difference, int t)
{
    return difference[t - 1] + 2.0F * difference[t] + difference[t + 1];
}

/* Writes the results of one vector, from the slope's local maxima within `reach` of the centre. */
ALWAYS_INLINE void find_edges(EdgeProbes *probes, const Block *block, int vector, int reach)
{
    const float weights[] = {1, PROBE_WEIGHT_AT_1, PROBE_WEIGHT_AT_2, PROBE_WEIGHT_AT_3};
    const VecF *sum = block->sum[vector] + block->centre,
               *difference = block->difference[vector] + block->centre;
    VecF best = vec_setf(0), along = rise_at(probes, sum, 0), across = across_at(difference, 0);
    VecF position = vec_setf(EDGE_NO_PEAK), left = vec_setf(1), right = left;
    for (int t = -reach; t <= reach; t++) {
        const VecF before = rise_at(probes, sum, t - 1), rise = rise_at(probes, sum, t),
                   after = rise_at(probes, sum, t + 1);
        const VecF merit = rise * weights[t < 0 ? -t : t];
        const Vec better =
            ~vec_greaterf(before, rise) & vec_greaterf(rise, after) & vec_greaterf(merit, best);
        best = vec_selectf(better, merit, best);
        position = vec_selectf(better, vec_setf((float)t), position);
        left = vec_selectf(better, rise - before, left);
        right = vec_selectf(better, rise - after, right);
        along = vec_selectf(better, rise, along);
        across = vec_selectf(better, across_at(difference, t), across);
    }
    const int i = block->first + vector * VEC_32;
    vec_storef(probes->offset + i, position + 0.5F * (left - right) / (left + right));
    vec_storef(probes->along + i, along * 0.25F);
    vec_storef(probes->across + i, across * (0.125F / PROBE_SIDE_OFFSET));
    vec_storef(probes->step + i, (sum[PROBE_STEP_DISTANCE] - sum[-PROBE_STEP_DISTANCE]) * 0.5F);
}

/* Returns whether any probe of a vector may sample a point whose 2x2 pixels are not all inside the
 * image. */
static bool is_near_border(const ReticleImage *grey, const EdgeProbes *probes, int i)
{
    const float margin = (float)probes->reach + 4;
    const VecF x = vec_loadf(probes->x + i), y = vec_loadf(probes->y + i);
    return vec_any(vec_greaterf(vec_setf(margin), vec_minf(x, y)) |
                   vec_greaterf(x, vec_setf((float)grey->width - margin - 2)) |
                   vec_greaterf(y, vec_setf((float)grey->height - margin - 2)));
}

/* The outermost sample on either side is needed only where the slope rises towards that side, which
 * is rare once a pose has converged. Any value stands in for it elsewhere. */
static void probe_block(const ReticleImage *grey, EdgeProbes *probes, int first)
{
    const int reach = probes->reach, centre = reach + 2, last = 2 * centre;
    const int n = (min_int(probes->n - first, BLOCK) + VEC_32 - 1) / VEC_32;
    const bool needs_all = PROBE_STEP_DISTANCE >= centre;
    Block block;
    block.first = first;
    block.centre = centre;
    bool near_border[VECTORS];
    int k = 0;
    for (int v = 0; v < n; v++) {
        near_border[v] = is_near_border(grey, probes, first + v * VEC_32);
        for (int t = 1; t < last; t++)
            block.requests[k++] = (Request){(uint8_t)v, (uint8_t)t, near_border[v]};
    }
    block.n_requests = k;
    sample(grey, probes, &block);

    k = 0;
    for (int v = 0; v < n; v++) {
        VecF *sum = block.sum[v];
        sum[0] = sum[last] = vec_setf(0);
        block.requests[k] = (Request){(uint8_t)v, 0, near_border[v]};
        k += needs_all | vec_any(vec_greaterf(rise_at(probes, sum, 2), rise_at(probes, sum, 3)));
        block.requests[k] = (Request){(uint8_t)v, (uint8_t)last, near_border[v]};
        k += needs_all |
             vec_any(~vec_greaterf(rise_at(probes, sum, last - 3), rise_at(probes, sum, last - 2)));
    }
    block.n_requests = k;
    sample(grey, probes, &block);
    for (int v = 0; v < n; v++) {
        if (reach == 1)
            find_edges(probes, &block, v, 1);
        else
            find_edges(probes, &block, v, reach);
    }
}

static void probe(const ReticleImage *grey, EdgeProbes *probes)
{
    assert(probes->n <= EDGE_MAX_PROBES && probes->reach <= EDGE_MAX_REACH);
    if (grey->width < 2 || grey->height < 2) {
        edge_dsp_c.probe(grey, probes);
        return;
    }
    for (int first = 0; first < probes->n; first += BLOCK)
        probe_block(grey, probes, first);
}

void TIER(edge_dsp_init)(EdgeDsp *dsp)
{
    dsp->probe = probe;
}
