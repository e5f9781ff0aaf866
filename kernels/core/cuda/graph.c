/* Queues kernels, fills and copies, one by one or as a CUDA graph.
 *
 * Graphs are built node by node. Stream capture would be shorter, but another thread's use of the
 * default stream, or its wait for the whole context, breaks a capture. */
#include <string.h>

#include "core/cuda/driver.h"
#include "core/memory.h"

/* The number of graphs that are kept, and of those that differ only in their kernels' arguments.
 * Such variants arise because frames take turns in the blocks of a pool. */
#define MAX_GRAPHS 16
#define MAX_VARIANTS 4

/* A list of steps. A kernel's `from` is unused: its arguments follow those of the kernel before it
 * in `arguments`. */
typedef struct {
    ReticleScratch steps, arguments;
    size_t n_steps, arguments_size;
} Steps;

typedef struct {
    Steps steps;
    ReticleScratch nodes; /* a CUgraphNode for each step */
    CUgraph graph;        /* owns the nodes, by which the kernels of `exec` are updated */
    CUgraphExec exec;
    uint64_t last_use; /* 0 for an empty slot */
} Graph;

struct GpuRecorder {
    int depth;
    Steps recorded;
    Graph graphs[MAX_GRAPHS];
    uint64_t n_replays;
};

static void (*report_kernel)(const char *kernel, double milliseconds);

void reticle_gpu_time_kernels(void (*report)(const char *kernel, double milliseconds))
{
    report_kernel = report;
}

/* ---- One step at a time ---- */

static void launch(ReticleGpu *gpu, const GpuStep *step)
{
    (void)GPU_CALL(gpu, cuLaunchKernel, step->function, step->n_blocks, 1, 1, GPU_THREADS, 1, 1, 0,
                   gpu->work.handle, (void *[]){(void *)step->from}, NULL);
}

static void launch_timed(ReticleGpu *gpu, const GpuStep *step)
{
    CUevent start, end;
    float milliseconds;
    if (!GPU_CALL(gpu, cuEventCreate, &start, CU_EVENT_DEFAULT))
        return;
    if (GPU_CALL(gpu, cuEventCreate, &end, CU_EVENT_DEFAULT)) {
        (void)GPU_CALL(gpu, cuEventRecord, start, gpu->work.handle);
        launch(gpu, step);
        if (GPU_CALL(gpu, cuEventRecord, end, gpu->work.handle) &&
            GPU_CALL(gpu, cuEventSynchronize, end) &&
            GPU_CALL(gpu, cuEventElapsedTime, &milliseconds, start, end))
            report_kernel(step->name, milliseconds);
        gpu_driver.cuEventDestroy(end);
    }
    gpu_driver.cuEventDestroy(start);
}

static void queue(ReticleGpu *gpu, const GpuStep *step)
{
    const CUdeviceptr to = (CUdeviceptr)step->to, from = (CUdeviceptr)step->from;
    CUstream stream = gpu->work.handle;
    gpu_stream_note_work(&gpu->work);
    switch (step->kind) {
    case GPU_STEP_KERNEL:
        (report_kernel ? launch_timed : launch)(gpu, step);
        break;
    case GPU_STEP_FILL:
        (void)GPU_CALL(gpu, cuMemsetD8Async, to, step->value, step->size, stream);
        break;
    case GPU_STEP_COPY:
        (void)GPU_CALL(gpu, cuMemcpyDtoDAsync, to, from, step->size, stream);
        break;
    case GPU_STEP_UPLOAD:
        (void)GPU_CALL(gpu, cuMemcpyHtoDAsync, to, step->from, step->size, stream);
        break;
    case GPU_STEP_DOWNLOAD:
        (void)GPU_CALL(gpu, cuMemcpyDtoHAsync, step->to, from, step->size, stream);
        break;
    }
}

/* ---- Lists of steps ---- */

static GpuStep *step_at(const Steps *steps, size_t index)
{
    return (GpuStep *)steps->steps.data + index;
}

/* The room that a step takes in `arguments`. */
static size_t room_of(const GpuStep *step)
{
    return step->kind == GPU_STEP_KERNEL ? round_up(step->size, sizeof(max_align_t)) : 0;
}

/* Returns step `index` with its arguments, which start at `*offset`, and moves `*offset` on. */
static GpuStep next_step(const Steps *steps, size_t index, size_t *offset)
{
    GpuStep step = *step_at(steps, index);
    if (step.kind == GPU_STEP_KERNEL)
        step.from = (const uint8_t *)steps->arguments.data + *offset;
    *offset += room_of(&step);
    return step;
}

static bool append(Steps *steps, const GpuStep *step, ReticleError *error)
{
    const size_t end = steps->arguments_size + room_of(step);
    if (!reticle_scratch_extend(&steps->steps, steps->n_steps + 1, sizeof *step, error) ||
        !reticle_scratch_extend(&steps->arguments, end + 1, 1, error))
        return false;
    if (step->kind == GPU_STEP_KERNEL)
        memcpy((uint8_t *)steps->arguments.data + steps->arguments_size, step->from, step->size);
    *step_at(steps, steps->n_steps++) = *step;
    steps->arguments_size = end;
    return true;
}

static void clear_steps(Steps *steps)
{
    reticle_scratch_clear(&steps->steps);
    reticle_scratch_clear(&steps->arguments);
}

void gpu_submit(ReticleGpu *gpu, const GpuStep *step)
{
    if (step->size == 0 || !reticle_gpu_is_sound(gpu, NULL))
        return;
    if (gpu->recorder && gpu->recorder->depth > 0 && !report_kernel &&
        append(&gpu->recorder->recorded, step, NULL))
        return;
    if (gpu_enter(gpu)) {
        gpu_flush(gpu);
        queue(gpu, step);
        gpu_leave(gpu);
    }
}

bool gpu_has_recorded(const ReticleGpu *gpu)
{
    return gpu->recorder && gpu->recorder->recorded.n_steps > 0;
}

void gpu_flush(ReticleGpu *gpu)
{
    if (!gpu_has_recorded(gpu))
        return;
    Steps *recorded = &gpu->recorder->recorded;
    for (size_t i = 0, offset = 0; i < recorded->n_steps; i++) {
        const GpuStep step = next_step(recorded, i, &offset);
        queue(gpu, &step);
    }
    recorded->n_steps = recorded->arguments_size = 0;
}

/* ---- Graphs ---- */

/* Whether a node that was made for one step can be updated to do the other. */
static bool is_compatible(const GpuStep *a, const GpuStep *b)
{
    if (a->kind != b->kind || a->size != b->size)
        return false;
    if (a->kind == GPU_STEP_KERNEL)
        return a->function == b->function;
    return a->to == b->to && a->from == b->from && a->value == b->value;
}

static bool needs_update(const GpuStep *a, const GpuStep *b)
{
    return a->kind == GPU_STEP_KERNEL &&
           (a->n_blocks != b->n_blocks || memcmp(a->from, b->from, a->size) != 0);
}

/* Returns the number of updates that turn one list into the other, or -1 if none do. */
static int count_updates(const Steps *a, const Steps *b)
{
    if (a->n_steps != b->n_steps)
        return -1;
    int n_updates = 0;
    for (size_t i = 0, offset_a = 0, offset_b = 0; i < a->n_steps; i++) {
        const GpuStep step_a = next_step(a, i, &offset_a), step_b = next_step(b, i, &offset_b);
        if (!is_compatible(&step_a, &step_b))
            return -1;
        n_updates += needs_update(&step_a, &step_b);
    }
    return n_updates;
}

/* The result points into `step`. */
static CUDA_KERNEL_NODE_PARAMS kernel_node(const GpuStep *step)
{
    return (CUDA_KERNEL_NODE_PARAMS){.func = step->function,
                                     .gridDimX = step->n_blocks,
                                     .gridDimY = 1,
                                     .gridDimZ = 1,
                                     .blockDimX = GPU_THREADS,
                                     .blockDimY = 1,
                                     .blockDimZ = 1,
                                     .kernelParams = (void **)&step->from};
}

static CUDA_MEMCPY3D copy_node(const GpuStep *step)
{
    CUDA_MEMCPY3D copy = {.srcPitch = step->size,
                          .srcHeight = 1,
                          .dstPitch = step->size,
                          .dstHeight = 1,
                          .WidthInBytes = step->size,
                          .Height = 1,
                          .Depth = 1};
    if (step->kind == GPU_STEP_UPLOAD) {
        copy.srcMemoryType = CU_MEMORYTYPE_HOST;
        copy.srcHost = step->from;
    } else {
        copy.srcMemoryType = CU_MEMORYTYPE_DEVICE;
        copy.srcDevice = (CUdeviceptr)step->from;
    }
    if (step->kind == GPU_STEP_DOWNLOAD) {
        copy.dstMemoryType = CU_MEMORYTYPE_HOST;
        copy.dstHost = step->to;
    } else {
        copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
        copy.dstDevice = (CUdeviceptr)step->to;
    }
    return copy;
}

/* `before` is the node that the new one follows, or NULL. */
static bool add_node(ReticleGpu *gpu, CUgraph graph, CUgraphNode *node, const CUgraphNode *before,
                     const GpuStep *step)
{
    const size_t n_before = before != NULL;
    if (step->kind == GPU_STEP_KERNEL) {
        const CUDA_KERNEL_NODE_PARAMS kernel = kernel_node(step);
        return GPU_CALL(gpu, cuGraphAddKernelNode, node, graph, before, n_before, &kernel);
    }
    if (step->kind == GPU_STEP_FILL) {
        const CUDA_MEMSET_NODE_PARAMS fill = {.dst = (CUdeviceptr)step->to,
                                              .value = step->value,
                                              .elementSize = 1,
                                              .width = step->size,
                                              .height = 1};
        return GPU_CALL(gpu, cuGraphAddMemsetNode, node, graph, before, n_before, &fill,
                        gpu->context);
    }
    const CUDA_MEMCPY3D copy = copy_node(step);
    return GPU_CALL(gpu, cuGraphAddMemcpyNode, node, graph, before, n_before, &copy, gpu->context);
}

/* The driver lets a launch of the graph that is under way finish. */
static void clear_graph(Graph *graph)
{
    if (graph->exec)
        gpu_driver.cuGraphExecDestroy(graph->exec);
    if (graph->graph)
        gpu_driver.cuGraphDestroy(graph->graph);
    clear_steps(&graph->steps);
    reticle_scratch_clear(&graph->nodes);
    *graph = (Graph){0};
}

static bool build(ReticleGpu *gpu, Graph *graph, const Steps *steps)
{
    clear_graph(graph);
    CUgraphNode *nodes =
        reticle_scratch_reserve(&graph->nodes, steps->n_steps, sizeof(CUgraphNode), &gpu->failure);
    CUgraph created;
    if (!nodes || !GPU_CALL(gpu, cuGraphCreate, &created, 0))
        return false;
    graph->graph = created;
    for (size_t i = 0, offset = 0; i < steps->n_steps; i++) {
        const GpuStep step = next_step(steps, i, &offset);
        if (!add_node(gpu, created, &nodes[i], i > 0 ? &nodes[i - 1] : NULL, &step))
            return false;
    }
    CUgraphExec exec;
    if (!GPU_CALL(gpu, cuGraphInstantiate, &exec, created, 0))
        return false;
    graph->exec = exec;
    return true;
}

static bool update(ReticleGpu *gpu, const Graph *graph, const Steps *steps)
{
    const CUgraphNode *nodes = graph->nodes.data;
    for (size_t i = 0, old_offset = 0, offset = 0; i < steps->n_steps; i++) {
        const GpuStep old = next_step(&graph->steps, i, &old_offset),
                      step = next_step(steps, i, &offset);
        const CUDA_KERNEL_NODE_PARAMS kernel = kernel_node(&step);
        if (needs_update(&old, &step) &&
            !GPU_CALL(gpu, cuGraphExecKernelNodeSetParams, graph->exec, nodes[i], &kernel))
            return false;
    }
    return true;
}

/* Returns a graph that does the recorded steps, or NULL on failure. */
static Graph *graph_for_recorded(ReticleGpu *gpu)
{
    GpuRecorder *recorder = gpu->recorder;
    Graph *nearest = NULL, *oldest = recorder->graphs;
    int fewest_updates = 0, n_variants = 0;
    for (Graph *graph = recorder->graphs; graph < recorder->graphs + MAX_GRAPHS; graph++) {
        const int n_updates = count_updates(&graph->steps, &recorder->recorded);
        if (n_updates == 0)
            return graph;
        if (n_updates > 0 && (n_variants++ == 0 || n_updates < fewest_updates)) {
            nearest = graph;
            fewest_updates = n_updates;
        }
        if (graph->last_use < oldest->last_use)
            oldest = graph;
    }
    const bool builds = n_variants < MAX_VARIANTS;
    Graph *graph = builds ? oldest : nearest;
    if (!(builds ? build(gpu, graph, &recorder->recorded)
                 : update(gpu, graph, &recorder->recorded))) {
        clear_graph(graph);
        return NULL;
    }
    const Steps spare = graph->steps;
    graph->steps = recorder->recorded;
    recorder->recorded = spare;
    return graph;
}

void gpu_record(ReticleGpu *gpu)
{
    if (!gpu->recorder && reticle_gpu_is_sound(gpu, NULL))
        gpu->recorder = reticle_alloc_zeroed(1, sizeof *gpu->recorder, &gpu->failure);
    if (gpu->recorder)
        gpu->recorder->depth++;
}

void gpu_replay(ReticleGpu *gpu)
{
    GpuRecorder *recorder = gpu->recorder;
    if (!recorder || recorder->depth == 0 || --recorder->depth > 0)
        return;
    if (gpu_has_recorded(gpu) && gpu_enter(gpu)) {
        Graph *graph = recorder->recorded.n_steps > 1 ? graph_for_recorded(gpu) : NULL;
        if (graph) {
            graph->last_use = ++recorder->n_replays;
            gpu_stream_note_work(&gpu->work);
            (void)GPU_CALL(gpu, cuGraphLaunch, graph->exec, gpu->work.handle);
        } else {
            gpu_flush(gpu);
        }
        gpu_leave(gpu);
    }
    recorder->recorded.n_steps = recorder->recorded.arguments_size = 0;
}

void gpu_forget_graphs(ReticleGpu *gpu)
{
    for (int i = 0; gpu->recorder && i < MAX_GRAPHS; i++)
        clear_graph(&gpu->recorder->graphs[i]);
}

void gpu_free_recorder(ReticleGpu *gpu)
{
    gpu_forget_graphs(gpu);
    if (gpu->recorder)
        clear_steps(&gpu->recorder->recorded);
    reticle_free(gpu->recorder);
}
