/* Prepares a graph, and checks a job on it. */
#include <inttypes.h>

#include "dnfr/dnfr_dsp.h"

ReticleDnfr *reticle_dnfr_new_grid(int width, int height, int connectivity, ReticleError *error)
{
    if (connectivity != 4 && connectivity != 8) {
        reticle_error_set(error, RETICLE_ERROR_INVALID, "a grid's pixels have 4 or 8 neighbours");
        return NULL;
    }
    ReticleDnfr *own = reticle_image_check_size(width, height, error)
                           ? reticle_alloc_zeroed(1, sizeof *own, error)
                           : NULL;
    if (own)
        own->graph =
            (DnfrGraph){width, height, connectivity, (size_t)width * (size_t)height, NULL, NULL};
    return own;
}

static bool check_edges(size_t n_nodes, const ReticleDnfrEdge *edges, size_t n_edges,
                        bool symmetric, ReticleError *error)
{
    if (n_nodes < 1 || n_nodes > RETICLE_MAX_PIXELS ||
        n_edges > RETICLE_DNFR_MAX_EDGES >> symmetric)
        return RETICLE_FAIL(error, TOO_LARGE,
                            "a graph has 1 to 2^30 nodes, and under 2^32 directed edges");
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
    ReticleDnfr *own = check_edges(n_nodes, edges, n_edges, symmetric, error)
                           ? reticle_alloc_zeroed(1, sizeof *own, error)
                           : NULL;
    if (!own)
        return NULL;
    uint32_t *starts = reticle_alloc_zeroed(n_nodes + 2, sizeof *starts, error),
             *sources = reticle_alloc(n_edges << symmetric, sizeof *sources, error);
    own->graph = (DnfrGraph){.n_nodes = n_nodes, .starts = starts, .sources = sources};
    if (!starts || !sources) {
        reticle_dnfr_free(own);
        return NULL;
    }
    /* A counting sort. Filling moves each node's start into place from one further on. */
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
    return own;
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
    return image->data && is_used
               ? (DnfrChannel){*image, 1, sentinel.enabled ? (double)sentinel.value : NAN}
               : (DnfrChannel){.factor = constant};
}

/* So that short rows of a graph's nodes still make long runs. */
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
    if (reticle_format_info(out->format)->is_integer || out->width < 1 ||
        (size_t)out->width * (size_t)out->height != graph->n_nodes ||
        (!graph->starts && out->width != graph->width))
        return RETICLE_FAIL(
            error, INVALID,
            "the output is F32 or F64, with a pixel for each of the graph's %zu nodes",
            graph->n_nodes);
    const ReticleImage *images[] = {&state->phase, &state->epi, &state->vf};
    for (size_t i = 0; i < N_ELEMENTS(images); i++)
        if (images[i]->data && (images[i]->width != out->width || images[i]->height != out->height))
            return RETICLE_FAIL(error, INVALID, "the state's images have the output's size");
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
