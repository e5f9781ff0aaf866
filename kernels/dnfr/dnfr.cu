/* The CUDA kernels of the graph gradient: the two passes of node.h with one thread per node, and
 * the per-pixel steps of the orientation. */
#include "core/cuda/device.cuh"

#include "dnfr/node.h"
#include "dnfr/orientation.h"

GPU_KERNEL(dnfr_nodes, DnfrJob)
{
    GPU_FOR (node, job.graph.n_nodes) {
        const GpuPosition at = gpu_position(node, job.out.width);
        dnfr_reference_node(&job, at.x, at.y);
    }
}

GPU_KERNEL(dnfr_results, DnfrJob)
{
    GPU_FOR (node, job.graph.n_nodes) {
        const GpuPosition at = gpu_position(node, job.out.width);
        dnfr_reference_result(&job, at.x, at.y);
    }
}

GPU_KERNEL(dnfr_convert_pairs, DnfrPairJob)
{
    GPU_FOR (i, job.n)
        dnfr_convert_pair(&job.x[i], &job.y[i], job.to_angle);
}
