/* The graph gradient on a GPU, and its self-test. */
#include "dnfr/gpu.h"

#include "core/cuda/launch.h"
#include "dnfr/dnfr_dsp.h"

struct ReticleGpuDnfr {
    ReticleGpu *gpu;
    DnfrGraph graph;
    ReticleGpuBlock starts, sources, nodes;
};

static const uint32_t *upload_array(ReticleGpu *gpu, ReticleGpuBlock *block,
                                    const uint32_t *numbers, size_t n)
{
    reticle_gpu_upload(gpu, reticle_gpu_reserve(gpu, block, n, sizeof *numbers), numbers,
                       n * sizeof *numbers);
    return block->data;
}

ReticleGpuDnfr *reticle_gpu_dnfr_new(ReticleGpu *gpu, const ReticleDnfr *graph, ReticleError *error)
{
    const DnfrGraph *host = &graph->graph;
    ReticleGpuDnfr *copy = reticle_alloc_zeroed(1, sizeof *copy, error);
    if (!copy)
        return NULL;
    copy->gpu = gpu;
    copy->graph = *host;
    reticle_gpu_reserve(gpu, &copy->nodes, host->n_nodes, sizeof(DnfrNode));
    if (host->starts) {
        copy->graph.starts = upload_array(gpu, &copy->starts, host->starts, host->n_nodes + 1);
        copy->graph.sources =
            upload_array(gpu, &copy->sources, host->sources, host->starts[host->n_nodes]);
    }
    if (reticle_gpu_is_sound(gpu, error))
        return copy;
    reticle_gpu_dnfr_free(copy);
    return NULL;
}

void reticle_gpu_dnfr_free(ReticleGpuDnfr *graph)
{
    if (!graph)
        return;
    reticle_gpu_release(graph->gpu, &graph->starts);
    reticle_gpu_release(graph->gpu, &graph->sources);
    reticle_gpu_release(graph->gpu, &graph->nodes);
    reticle_free(graph);
}

bool reticle_gpu_dnfr_apply(ReticleGpuDnfr *graph, const ReticleDnfrState *state,
                            const ReticleDnfrWeights *weights, const ReticleImage *out,
                            ReticleError *error)
{
    DnfrJob job;
    if (!reticle_gpu_is_sound(graph->gpu, error) ||
        !dnfr_job_init(&job, &graph->graph, state, weights, out, error))
        return false;
    job.nodes = graph->nodes.data;
    GPU_LAUNCH(graph->gpu, dnfr, dnfr_nodes, gpu_blocks_for(job.graph.n_nodes), &job);
    GPU_LAUNCH(graph->gpu, dnfr, dnfr_results, gpu_blocks_for(job.graph.n_nodes), &job);
    return reticle_gpu_is_sound(graph->gpu, error);
}

#define SIDE 7
#define NODES (SIDE * SIDE)

bool reticle_gpu_dnfr_check(ReticleGpu *gpu, ReticleError *error)
{
    float values[NODES], on_cpu[NODES], on_gpu[NODES];
    for (int i = 0; i < NODES; i++)
        values[i] = (float)(i * i % 23);
    const ReticleDnfrWeights weights = {0.5, 0.3, 0.15, 0.05, true};
    ReticleImage in = reticle_image_packed(values, SIDE, SIDE, RETICLE_FORMAT_F32), out = in;
    out.data = on_cpu;
    ReticleDnfr *grid = reticle_dnfr_new_grid(SIDE, SIDE, 8, error);
    bool same = grid && reticle_dnfr_apply(grid, &(ReticleDnfrState){in, in, in, {0}}, &weights,
                                           &out, 1, error);

    ReticleGpuBlock blocks[2] = {0};
    in.data = reticle_gpu_reserve(gpu, &blocks[0], sizeof values, 1);
    out.data = reticle_gpu_reserve(gpu, &blocks[1], sizeof values, 1);
    reticle_gpu_upload(gpu, in.data, values, sizeof values);
    ReticleGpuDnfr *gpu_grid = same ? reticle_gpu_dnfr_new(gpu, grid, error) : NULL;
    same = gpu_grid &&
           reticle_gpu_dnfr_apply(gpu_grid, &(ReticleDnfrState){in, in, in, {0}}, &weights, &out,
                                  error) &&
           reticle_gpu_download(gpu, on_gpu, out.data, sizeof on_gpu, error);
    for (int i = 0; same && i < NODES; i++)
        same =
            gpu_check_agreement(fabsf(on_cpu[i] - on_gpu[i]) < 1e-4F, "the graph gradient", error);
    reticle_gpu_dnfr_free(gpu_grid);
    reticle_dnfr_free(grid);
    reticle_gpu_release(gpu, &blocks[0]);
    reticle_gpu_release(gpu, &blocks[1]);
    return same;
}
