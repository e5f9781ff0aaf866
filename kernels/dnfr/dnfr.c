/* Runs the graph gradient on the CPU. With a vector tier, a grid is processed in tiles and in one
 * pass. A general graph, and the C reference, take the two passes of node.h. */
#include <assert.h>
#include <string.h>

#include "core/parallel.h"
#include "core/tiers.h"
#include "dnfr/dnfr_dsp.h"

/* Runs of DNFR_RUN nodes per task of the parallel-for: enough to outweigh the cost of
 * scheduling. */
#define RUNS_PER_TASK 32
/* The rows per tile of a grid. Each tile also prepares two rows of its neighbours, so it should be
 * tall. */
#define TILE_ROWS 128

typedef struct Work {
    DnfrJob job;
    const DnfrDsp *dsp;
    size_t runs_per_row;
    void (*do_run)(const struct Work *work, int x, int y, int n);
} Work;

/* Returns NULL for the C reference. */
static const DnfrDsp *choose_dsp(void)
{
    return CPU_HIGHEST_TIER(reticle_cpu_flags(), &dnfr_dsp, NULL);
}

static void reference_nodes(const Work *work, int x, int y, int n)
{
    for (int i = 0; i < n; i++)
        dnfr_reference_node(&work->job, x + i, y);
}

static void reference_results(const Work *work, int x, int y, int n)
{
    for (int i = 0; i < n; i++)
        dnfr_reference_result(&work->job, x + i, y);
}

static size_t node_at(const DnfrJob *job, int x, int y)
{
    return (size_t)y * (size_t)job->out.width + (size_t)x;
}

static void prepare_nodes(const Work *work, int x, int y, int n)
{
    const DnfrJob *job = &work->job;
    const uint32_t *starts = job->graph.starts + node_at(job, x, y);
    DnfrNode *nodes = job->nodes + node_at(job, x, y);
    DnfrRun run;
    for (int i = 0; i < n; i++)
        run.degree[i] = starts[i + 1] - starts[i];
    work->dsp->prepare(job, x, y, &run, 0, n);
    for (int i = 0; i < n; i++)
        nodes[i] = (DnfrNode){run.sine[i], run.cosine[i], run.linear[i], run.angle[i]};
}

static void gather_results(const Work *work, int x, int y, int n)
{
    DnfrRun sums, own;
    work->dsp->sum_on_graph(&work->job, node_at(&work->job, x, y), &sums, &own, n);
    work->dsp->read(&work->job.vf, x, y, own.vf, n);
    work->dsp->finish(&work->job, x, y, &sums, &own, 0, n);
}

static void do_runs(void *context, size_t task, int slot)
{
    const Work *work = context;
    const ReticleImage *out = &work->job.out;
    const size_t end =
        min_size((task + 1) * RUNS_PER_TASK, work->runs_per_row * (size_t)out->height);
    for (size_t run = task * RUNS_PER_TASK; run < end; run++) {
        const int x = (int)(run % work->runs_per_row) * DNFR_RUN;
        work->do_run(work, x, (int)(run / work->runs_per_row), min_int(DNFR_RUN, out->width - x));
    }
}

static void run_pass(Work *work, void (*do_run)(const Work *, int, int, int), int n_threads)
{
    work->do_run = do_run;
    reticle_parallel_for(
        n_threads, divide_up(work->runs_per_row * (size_t)work->job.out.height, RUNS_PER_TASK),
        do_runs, work);
}

/* Prepares `n` nodes of row `y` from column `left` on, and one more on each side. Nodes outside the
 * frame are zeros. */
static void prepare_row(const Work *work, int left, int n, int y, bool has_degrees, DnfrRun *run)
{
    assert(n >= 1 && n <= DNFR_RUN);
    const DnfrGraph *grid = &work->job.graph;
    if (y < 0 || y >= grid->height) {
        memset(run, 0, sizeof *run);
        return;
    }
    const int first = DNFR_MARGIN - (left > 0), end = DNFR_MARGIN + n + (left + n < grid->width);
    for (int i = first; !has_degrees && i < end; i++)
        run->degree[i] = dnfr_grid_degree(grid, left + i - DNFR_MARGIN, y);
    for (int i = DNFR_MARGIN - 1; i <= DNFR_MARGIN + n; i += n + 1)
        run->sine[i] = run->cosine[i] = run->linear[i] = 0;
    work->dsp->prepare(&work->job, left + first - DNFR_MARGIN, y, run, first, end);
}

/* A tile keeps a ring of three prepared rows in the cache, so the nodes are never stored for the
 * whole frame. */
static void do_tile(void *context, size_t task, int slot)
{
    const Work *work = context;
    const DnfrGraph *grid = &work->job.graph;
    const int left = (int)(task % work->runs_per_row) * DNFR_RUN,
              n = min_int(DNFR_RUN, grid->width - left),
              top = (int)(task / work->runs_per_row) * TILE_ROWS;
    DnfrRun ring[3], sums;
    for (int y = top - 1; y <= min_int(top + TILE_ROWS, grid->height); y++) {
        /* All inner rows have the same degrees, so those that the ring already holds can be
         * kept. */
        const bool has_degrees = y - 3 >= max_int(top - 1, 1) && y < grid->height - 1;
        prepare_row(work, left, n, y, has_degrees, &ring[(y + 3) % 3]);
        if (y <= top)
            continue;
        const DnfrRun *const rows[3] = {&ring[(y + 1) % 3], &ring[(y + 2) % 3], &ring[y % 3]};
        work->dsp->sum_on_grid(rows, grid->connectivity == 8, &sums, DNFR_MARGIN, DNFR_MARGIN + n);
        work->dsp->finish(&work->job, left, y - 1, &sums, rows[1], DNFR_MARGIN, DNFR_MARGIN + n);
    }
}

bool reticle_dnfr_apply(ReticleDnfr *graph, const ReticleDnfrState *state,
                        const ReticleDnfrWeights *weights, const ReticleImage *out, int n_threads,
                        ReticleError *error)
{
    Work work = {.dsp = choose_dsp()};
    if (!dnfr_job_init(&work.job, &graph->graph, state, weights, out, error))
        return false;
    work.runs_per_row = divide_up((size_t)work.job.out.width, DNFR_RUN);
    if (work.dsp && !graph->graph.starts) {
        reticle_parallel_for(n_threads,
                             work.runs_per_row * divide_up((size_t)out->height, TILE_ROWS), do_tile,
                             &work);
        return true;
    }
    work.job.nodes =
        reticle_scratch_reserve(&graph->nodes, graph->graph.n_nodes, sizeof(DnfrNode), error);
    if (!work.job.nodes)
        return false;
    run_pass(&work, work.dsp ? prepare_nodes : reference_nodes, n_threads);
    run_pass(&work, work.dsp ? gather_results : reference_results, n_threads);
    return true;
}
