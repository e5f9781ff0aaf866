/* Builds a graph's adjacency lists, and checks the arguments of a job on it. */
#include <inttypes.h>

#include "dnfr/dnfr_dsp.h"

ReticleDnfr *reticle_dnfr_new_grid(int width, int height, int connectivity, ReticleError *error)
{
    if (connectivity != 4 && connectivity != 8) {
        reticle_error_set(error, RETICLE_ERROR_INVALID, "a grid's pixels have 4 or 8 neighbours");
        return NULL;
    }
    if (!reticle_image_check_size(width, height, error))
        return NULL;
    ReticleDnfr *dnfr = reticle_alloc_zeroed(1, sizeof *dnfr, error);
    if (dnfr)
        dnfr->graph =
            (DnfrGraph){width, height, connectivity, (size_t)width * (size_t)height, NULL, NULL};
    return dnfr;
}

static bool check_edges(size_t n_nodes, const ReticleDnfrEdge *edges, size_t n_edges,
                        bool symmetric, ReticleError *error)
{
    if (n_nodes < 1 || n_nodes > RETICLE_MAX_PIXELS ||
        n_edges > RETICLE_DNFR_MAX_EDGES >> symmetric)
        return RETICLE_FAIL(error, TOO_LARGE,
                            "a graph has 1 to 2^30 nodes, and under 2^32 directed edges");
    if (!edges && n_edges > 0)
        return RETICLE_FAIL(error, INVALID, "the list of %zu edges is NULL", n_edges);
    for (size_t i = 0; i < n_edges; i++)
        if (edges[i].source >= n_nodes || edges[i].target >= n_nodes)
            return RETICLE_FAIL(error, INVALID,
                                "edge %zu, from %" PRIu32 " to %" PRIu32
                                ", is outside the %zu nodes",
                                i, edges[i].source, edges[i].target, n_nodes);
    return true;
}

ReticleDnfr *reticle_dnfr_new_graph(size_t n_nodes, const ReticleDnfrEdge *edges, size_t n_edges,
                                    bool symmetric, ReticleError *error)
{
    if (!check_edges(n_nodes, edges, n_edges, symmetric, error))
        return NULL;
    ReticleDnfr *dnfr = reticle_alloc_zeroed(1, sizeof *dnfr, error);
    if (!dnfr)
        return NULL;
    uint32_t *starts = reticle_alloc_zeroed(n_nodes + 2, sizeof *starts, error),
             *sources = reticle_alloc(n_edges << symmetric, sizeof *sources, error);
    dnfr->graph = (DnfrGraph){.n_nodes = n_nodes, .starts = starts, .sources = sources};
    if (!starts || !sources) {
        reticle_dnfr_free(dnfr);
        return NULL;
    }
    /* A counting sort by target. After the prefix sum, starts[v + 1] is where node v's list begins.
     * Filling the list advances it to the list's end, which is where node v + 1's begins. */
    for (size_t i = 0; i < n_edges; i++) {
        starts[edges[i].target + 2]++;
        starts[edges[i].source + 2] += symmetric;
    }
    for (size_t node = 0; node < n_nodes; node++)
        starts[node + 2] += starts[node + 1];
    for (size_t i = 0; i < n_edges; i++) {
        sources[starts[edges[i].target + 1]++] = edges[i].source;
        if (symmetric)
            sources[starts[edges[i].source + 1]++] = edges[i].target;
    }
    return dnfr;
}

void reticle_dnfr_free(ReticleDnfr *graph)
{
    if (!graph)
        return;
    reticle_free((void *)graph->graph.starts);
    reticle_free((void *)graph->graph.sources);
    reticle_scratch_clear(&graph->nodes);
    reticle_free(graph);
}

static DnfrChannel channel_of(const ReticleImage *image, bool is_used, double constant,
                              ReticleSentinel sentinel)
{
    if (!image->data || !is_used)
        return (DnfrChannel){.factor = constant};
    return (DnfrChannel){*image, 1, sentinel.enabled ? (double)sentinel.value : NAN};
}

/* If no image has padding, treats each as one long row, so that a narrow frame still gives full
 * runs. */
static void join_rows(DnfrJob *job)
{
    ReticleImage *images[] = {&job->phase.image, &job->epi.image, &job->vf.image, &job->out};
    for (size_t i = 0; i < N_ELEMENTS(images); i++)
        if (images[i]->data &&
            images[i]->stride !=
                images[i]->width * (ptrdiff_t)reticle_format_info(images[i]->format)->size)
            return;
    for (size_t i = 0; i < N_ELEMENTS(images); i++)
        *images[i] =
            reticle_image_packed(images[i]->data, (int)job->graph.n_nodes, 1, images[i]->format);
}

bool dnfr_job_init(DnfrJob *job, const DnfrGraph *graph, const ReticleDnfrState *state,
                   const ReticleDnfrWeights *weights, const ReticleImage *out, ReticleError *error)
{
    if (!pixel_check_image(out, error))
        return false;
    if (reticle_format_info(out->format)->is_integer ||
        (size_t)out->width * (size_t)out->height != graph->n_nodes ||
        (!graph->starts && out->width != graph->width))
        return RETICLE_FAIL(
            error, INVALID,
            "the output is F32 or F64, with a pixel for each of the graph's %zu nodes",
            graph->n_nodes);
    const ReticleImage *images[] = {&state->phase, &state->epi, &state->vf};
    for (size_t i = 0; i < N_ELEMENTS(images); i++) {
        if (!images[i]->data)
            continue;
        if (!pixel_check_format(images[i]->format, error))
            return false;
        if (images[i]->width != out->width || images[i]->height != out->height)
            return RETICLE_FAIL(error, INVALID, "the state's images have the output's size");
    }
    if (!isfinite(weights->phase) || !isfinite(weights->epi) || !isfinite(weights->vf) ||
        !isfinite(weights->topo))
        return RETICLE_FAIL(error, INVALID, "a weight is not finite");

    *job = (DnfrJob){
        *graph,
        channel_of(&state->phase, weights->phase != 0, 0, state->sentinel),
        channel_of(&state->epi, weights->epi != 0, 0, state->sentinel),
        channel_of(&state->vf, weights->vf != 0 || weights->scale_by_vf, 1, state->sentinel),
        *weights,
        *out,
        NULL};
    const ReticleFormatInfo *phase = reticle_format_info(job->phase.image.format);
    if (job->phase.image.data && phase->is_integer)
        job->phase =
            (DnfrChannel){state->phase, 2 / (double)(phase->highest - phase->lowest + 1), NAN};
    else if (job->phase.image.data)
        job->phase.factor = M_1_PI;
    if (graph->starts)
        join_rows(job);
    return true;
}
