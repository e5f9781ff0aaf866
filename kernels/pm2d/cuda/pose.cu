/* The CUDA kernels of the stages in search/pose.h, compiled from the same source files as on the
 * CPU. A warp descends from each peak. A thread block handles each fit, with a few edge points per
 * thread. */
#include "core/cuda/device.cuh"

#include "edges/probe.h"
#include "pm2d/cuda/pose_cuda.h"
#include "pm2d/dsp/pixels.h"

RETICLE_INLINE void pm2d_normal_equations(const float *weights, Pm2dJacobian rows, int n,
                                          Pm2dSystem system)
{
    const auto for_entries = [](auto visit) {
        int k = 0;
#pragma unroll
        for (int row = 0; row < PM2D_UNKNOWNS; row++)
#pragma unroll
            for (int column = row; column <= PM2D_UNKNOWNS; column++)
                visit(k++, row, column);
    };
    constexpr int n_entries = PM2D_UNKNOWNS * (PM2D_UNKNOWNS + 3) / 2;
    float sums[n_entries] = {};
    for (int i = 0; i < n; i++)
        for_entries([&](int k, int row, int column) {
            sums[k] += weights[i] * rows[row][i] * rows[column][i];
        });
    thread_block_sums(sums, n_entries);
    for_entries([&](int k, int row, int column) { system[row][column] = sums[k]; });
}

/* The block sums one row at a time, because all entries together exceed THREAD_BLOCK_MAX_SUMS. */
RETICLE_INLINE void pm2d_nonrigid_equations(const float *weights, Pm2dNonrigidJacobian rows, int n,
                                            Pm2dNonrigidSystem system)
{
    constexpr int n_rows = PM2D_NONRIGID_UNKNOWNS + 1;
    for (int row = 0; row < n_rows; row++) {
        float sums[n_rows] = {};
        for (int i = 0; i < n; i++)
            for (int column = row; column < n_rows; column++)
                sums[column] += weights[i] * rows[row][i] * rows[column][i];
        thread_block_sums(sums + row, n_rows - row);
        for (int column = row; column < n_rows; column++)
            system[row][column] = sums[column];
    }
}

/* Two lanes of the warp share each of the 16 positions, and each takes every second feature. */
RETICLE_PORTABLE int pm2d_rank_window(const Pm2dContext *context, const Pm2dPlan *plan,
                                      size_t first, uint8_t reversal, int x, int y)
{
    constexpr uint8_t agreement[16] = DESCENT_AGREEMENT;
    uint64_t nibbles = 0;
#pragma unroll
    for (int i = 0; i < 16; i++)
        nibbles |= uint64_t(agreement[i]) << 4 * i;

    const ReticleImage directions = context->directions[plan->middle];
    const int16_t *dx = plan->middle_dx + first, *dy = plan->middle_dy + first;
    const uint8_t *expected = plan->middle_directions + first;
    const int position = gpu_lane() % 16, mask = pm2d_plan_direction_mask(plan), n = plan->n_middle;
    int sum = 0;
    for (int i = gpu_lane() / 16; i < n; i += 2) {
        const int column = x + position / 4 + dx[i], row = y + position % 4 + dy[i];
        const int found = reticle_rect_contains(reticle_image_bounds(&directions), column, row)
                              ? gpu_pixel<uint8_t>(directions, column, row)
                              : RETICLE_PM2D_NO_EDGE;
        const int difference = (found - expected[i] - reversal + PM2D_AGREEMENT_CENTRE) & mask;
        sum += found & RETICLE_PM2D_NO_EDGE ? 0 : int(nibbles >> 4 * min_int(difference, 15) & 15);
    }
    sum += __shfl_xor_sync(GPU_ALL_LANES, sum, 16);
    return gpu_warp_reduce(sum << 4 | position, max_int);
}

#include "pm2d/model/align.c"
#include "pm2d/model/nonrigid.c"
#include "pm2d/search/descend.c"
#include "pm2d/search/disambiguate.c"
#include "pm2d/search/fit.c"
#include "pm2d/search/rate.c"
#include "pm2d/search/refine.c"
#include "pm2d/search/report.c"
#include "pm2d/search/rivals.c"

/* A warp per peak. */
GPU_KERNEL(pm2d_descend_all, Pm2dPoseJob)
{
    const uint32_t index = uint32_t(gpu_warp_index());
    if (index >= job.n)
        return;
    Pm2dCandidate candidate =
        pm2d_candidate_of(static_cast<Pm2dCudaSeed *>(job.in)[index], job.plans);
    const uint64_t steps = pm2d_descend(&job.context, &candidate);
    if (gpu_lane() > 0)
        return;
    job.counters[1 + index] = uint32_t(steps);
    if (candidate.score >= 0)
        static_cast<Pm2dCudaDescended *>(job.out)[atomicAdd(job.counters, 1U)] = {
            index, pm2d_seed_of(&candidate, job.plans), candidate.angle_shift, candidate.score};
}

/* A thread block per candidate. */
GPU_KERNEL(pm2d_fit_all, Pm2dPoseJob)
{
    Pm2dFit fit;
    const uint64_t steps =
        pm2d_fit_candidate(&job.context, static_cast<Pm2dCandidate *>(job.in) + blockIdx.x, &fit);
    if (thread_block_rank() > 0)
        return;
    job.counters[1 + blockIdx.x] = uint32_t(steps);
    if (fit.score >= 0)
        static_cast<Pm2dCudaFitted *>(job.out)[atomicAdd(job.counters, 1U)] = {blockIdx.x, fit};
}

/* A thread block per fit. */
GPU_KERNEL(pm2d_disambiguate_all, Pm2dPoseJob)
{
    Pm2dFit fit = static_cast<Pm2dFit *>(job.in)[blockIdx.x];
    const uint64_t steps = pm2d_disambiguate(&job.context, &fit, job.may_scan);
    if (thread_block_rank() > 0)
        return;
    job.counters[1 + blockIdx.x] = uint32_t(steps);
    static_cast<Pm2dFit *>(job.out)[blockIdx.x] = fit;
}

/* A thread block per fit. */
GPU_KERNEL(pm2d_finish_all, Pm2dPoseJob)
{
    Pm2dReport report;
    const uint64_t steps =
        pm2d_finish(&job.context, static_cast<Pm2dFit *>(job.in) + blockIdx.x, &report);
    if (thread_block_rank() > 0)
        return;
    job.counters[1 + blockIdx.x] = uint32_t(steps);
    static_cast<Pm2dReport *>(job.out)[blockIdx.x] = report;
}
