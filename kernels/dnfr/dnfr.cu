/* The two passes of node.h, a thread for each node. */
#include "core/cuda/device.cuh"

#include "dnfr/node.h"
#include "dnfr/orientation.h"

GPU_KERNEL(dnfr_nodes, DnfrJob)
{
    GPU_FOR (node, job.graph.n_nodes) {
        const GpuPosition at = gpu_position(node, job.out.width);
        dnfr_define_node(&job, at.x, at.y);
    }
}

GPU_KERNEL(dnfr_results, DnfrJob)
{
    GPU_FOR (node, job.graph.n_nodes) {
        const GpuPosition at = gpu_position(node, job.out.width);
        dnfr_define_result(&job, at.x, at.y);
    }
}

GPU_KERNEL(dnfr_convert_pairs, DnfrPairJob)
{
    GPU_FOR (i, job.n)
        dnfr_convert_pair(&job.x[i], &job.y[i], job.to_angle);
}
