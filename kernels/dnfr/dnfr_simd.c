/* The row kernels of the graph gradient, as plain loops that the compiler vectorises for NEON, AVX2
 * and AVX-512.
 *
 * A DnfrRun has one array of doubles per field, so a vector holds one field of adjacent nodes. Only
 * the sum over a general graph's edges uses the other layout: there, a vector is the four fields of
 * one DnfrNode. */
#include <assert.h>

#include "core/simd.h"
#include "dnfr/dnfr_dsp.h"

/* A neighbour is prefetched this many edges before it is added. It affects only speed. */
#define EDGES_AHEAD 48
/* The nodes that are computed between two rounds of prefetches. */
#define STEP 32

typedef double Fields __attribute__((vector_size(sizeof(DnfrNode)), may_alias));

static void read_channel(const DnfrChannel *channel, int x, int y, double *restrict values, int n)
{
    const double factor = channel->factor, sentinel = channel->sentinel;
    if (!channel->image.data) {
        for (int i = 0; i < n; i++)
            values[i] = factor;
        return;
    }
    const void *row = reticle_image_row(&channel->image, y);
    WITH_FORMAT(channel->image.format, for (int i = 0; i < n; i++) values[i] = dnfr_value(
                                           (double)((const Pixel *)row + x)[i], factor, sentinel))
}

/* A tile's next run is one row further down, which the hardware prefetcher does not predict. That
 * row is prefetched STEP pixels at a time between the arithmetic, because a whole run's requests at
 * once would stall it. */
typedef struct {
    const uint8_t *next;
    size_t step_size;
} NextRow;

ALWAYS_INLINE NextRow next_row(const ReticleImage *image, int x, int y)
{
    if (!image->data || y + 1 >= image->height)
        return (NextRow){0};
    const size_t size = reticle_format_info(image->format)->size;
    return (NextRow){(const uint8_t *)reticle_image_row(image, y + 1) + (size_t)x * size,
                     STEP * size};
}

ALWAYS_INLINE void prefetch_step(NextRow row, size_t step)
{
    for (size_t at = 0; at < row.step_size; at += RETICLE_ALIGNMENT)
        __builtin_prefetch(row.next + step * row.step_size + at);
}

ALWAYS_INLINE void prepare_some(ReticleDnfrWeights weights, DnfrRun *run, ptrdiff_t first,
                                ptrdiff_t n)
{
    for (ptrdiff_t i = first; i < first + n; i++) {
        const DnfrNode node =
            dnfr_node(weights, run->angle[i], run->linear[i], run->vf[i], run->degree[i]);
        run->sine[i] = node.sine;
        run->cosine[i] = node.cosine;
        run->linear[i] = node.linear;
        run->angle[i] = node.angle;
    }
}

static void prepare(const DnfrJob *job, int x, int y, DnfrRun *run, int first, int end)
{
    assert(first >= 0 && first < end && (size_t)end <= N_ELEMENTS(run->angle));
    const ReticleDnfrWeights weights = job->weights;
    const NextRow phase = next_row(&job->phase.image, x, y), epi = next_row(&job->epi.image, x, y),
                  vf = next_row(&job->vf.image, x, y);
    read_channel(&job->phase, x, y, run->angle + first, end - first);
    read_channel(&job->epi, x, y, run->linear + first, end - first);
    read_channel(&job->vf, x, y, run->vf + first, end - first);
    /* A grid's left neighbour is prepared on its own, so that the rest of the run is aligned. */
    if (first % DNFR_MARGIN)
        prepare_some(weights, run, first++, 1);
    for (size_t step = 0; first + STEP <= end; step++, first += STEP) {
        prefetch_step(phase, step);
        prefetch_step(epi, step);
        prefetch_step(vf, step);
        prepare_some(weights, run, first, STEP);
    }
    prepare_some(weights, run, first, end - first);
}

ALWAYS_INLINE void stencil(const DnfrRun *above, const DnfrRun *row, const DnfrRun *below,
                           bool diagonals, DnfrRun *restrict sums, int first, int end)
{
    INDEPENDENT_ITERATIONS
    for (ptrdiff_t i = first; i < end; i++) {
        sums->angle[i] = dnfr_atan2(
            dnfr_stencil(above->sine + i, row->sine + i, below->sine + i, diagonals),
            dnfr_stencil(above->cosine + i, row->cosine + i, below->cosine + i, diagonals));
        sums->linear[i] =
            dnfr_stencil(above->linear + i, row->linear + i, below->linear + i, diagonals);
    }
}

static void sum_on_grid(const DnfrRun *const rows[3], bool diagonals, DnfrRun *sums, int first,
                        int end)
{
    assert(first >= 1 && (size_t)end < N_ELEMENTS(sums->angle));
    if (diagonals)
        stencil(rows[0], rows[1], rows[2], true, sums, first, end);
    else
        stencil(rows[0], rows[1], rows[2], false, sums, first, end);
}

/* Each edge costs one vector load and one vector addition. */
static void sum_on_graph(const DnfrJob *job, size_t node, DnfrRun *sums, DnfrRun *own, int end)
{
    assert(job->graph.starts && end <= DNFR_RUN && node + (size_t)end <= job->graph.n_nodes);
    const uint32_t *starts = job->graph.starts + node, *sources = job->graph.sources;
    const size_t last = job->graph.starts[job->graph.n_nodes] - (size_t)1;
    const DnfrNode *nodes = job->nodes;
    for (int i = 0; i < end; i++) {
        Fields sum = {0};
        for (size_t edge = starts[i]; edge < starts[i + 1]; edge++) {
            __builtin_prefetch(&nodes[sources[min_size(edge + EDGES_AHEAD, last)]]);
            sum += *(const Fields *)&nodes[sources[edge]];
        }
        sums->sine[i] = sum[0];
        sums->cosine[i] = sum[1];
        sums->linear[i] = sum[2];
        own->angle[i] = nodes[node + (size_t)i].angle;
        own->linear[i] = nodes[node + (size_t)i].linear;
        own->degree[i] = starts[i + 1] - starts[i];
    }
    for (int i = 0; i < end; i++)
        sums->angle[i] = dnfr_atan2(sums->sine[i], sums->cosine[i]);
}

ALWAYS_INLINE void finish_as(ReticleFormat format, ReticleDnfrWeights weights, void *row,
                             const DnfrRun *sums, const DnfrRun *own, int first, int end)
{
    INDEPENDENT_ITERATIONS
    for (ptrdiff_t i = first; i < end; i++) {
        const DnfrNode sum = {.linear = sums->linear[i], .angle = sums->angle[i]};
        const double result =
            dnfr_result(weights, sum, own->angle[i], own->linear[i], own->degree[i], own->vf[i]);
        WITH_FORMAT(format, ((Pixel *)row)[i - first] = (Pixel)result)
    }
}

static void finish(const DnfrJob *job, int x, int y, const DnfrRun *sums, const DnfrRun *own,
                   int first, int end)
{
    assert(x + end - first <= job->out.width);
    void *row = reticle_image_row(&job->out, y);
    const NextRow out = next_row(&job->out, x, y);
    const ReticleDnfrWeights weights = job->weights;
    for (size_t step = 0; first < end; step++, first += STEP, x += STEP) {
        const int last = min_int(first + STEP, end);
        prefetch_step(out, step);
        if (job->out.format == RETICLE_FORMAT_F64)
            finish_as(RETICLE_FORMAT_F64, weights, (UnalignedF64 *)row + x, sums, own, first, last);
        else
            finish_as(RETICLE_FORMAT_F32, weights, (UnalignedF32 *)row + x, sums, own, first, last);
    }
}

const DnfrDsp TIER(dnfr_dsp) = {prepare, sum_on_grid, sum_on_graph, read_channel, finish};
