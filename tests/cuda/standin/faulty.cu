/* A kernel that makes, on request, one mistake of each kind that the stand-in has to catch. */
#include "core/cuda/device.cuh"

#include "faulty.h"

GPU_KERNEL(faulty, FaultyJob)
{
    __shared__ uint32_t shared[GPU_THREADS];
    const uint32_t own = threadIdx.x, next = (own + 1) % GPU_THREADS;
    if (job.fault != FAULT_UNWRITTEN)
        shared[own] = own;
    if (job.fault == FAULT_SPLIT_BARRIER && own >= GPU_WARP)
        return;
    if (job.fault == FAULT_SPLIT_WARP && own == 0)
        __syncwarp();
    __syncthreads();
    const uint32_t value = shared[next];
    if (job.fault == FAULT_RACE)
        shared[own] = 0;
    uint8_t *words = reinterpret_cast<uint8_t *>(job.words) + (job.fault == FAULT_MISALIGNED);
    reinterpret_cast<uint32_t *>(words)[own + (job.fault == FAULT_PAST_THE_END)] = value;
}
