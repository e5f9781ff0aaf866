/* The CUDA kernels of the stages in search/pose.h, compiled from the same source files as on the
 * CPU. A warp descends from each peak. A thread block handles each fit, with a few edge points per
 * thread. */
#include "core/cuda/device.cuh"

#include "edges/probe.h"
#include "pm2d/cuda/pose_cuda.h"
#include "pm2d/dsp/pixels.h"
#include "pm2d/search/decisions.h"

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

RETICLE_INLINE uint32_t n_items(const Pm2dPoseJob &job)
{
    return job.length ? pm2d_length(job.length, job.n) : job.n;
}

RETICLE_INLINE void note_work(const Pm2dPoseJob &job, uint32_t index, uint64_t steps)
{
    job.steps[index] = uint32_t(steps);
    if (job.work)
        atomicAdd(reinterpret_cast<unsigned long long *>(job.work),
                  static_cast<unsigned long long>(steps));
}

/* Stores a fit, ready for suppression. */
RETICLE_INLINE void put_fit(const Pm2dPoseJob &job, uint32_t place, Pm2dFit &fit, uint32_t index)
{
    fit.rank = index;
    fit.priority = pm2d_priority(&fit);
    static_cast<Pm2dFit *>(job.out)[place] = fit;
}

/* A warp per peak. */
GPU_KERNEL(pm2d_descend_all, Pm2dPoseJob)
{
    GPU_FOR_WARPS (index, n_items(job)) {
        Pm2dCandidate candidate =
            pm2d_candidate_of(static_cast<const Pm2dCudaSeed *>(job.in)[index], job.plans);
        const uint64_t steps = pm2d_descend(job.context, &candidate);
        if (gpu_lane() > 0)
            continue;
        note_work(job, index, steps);
        if (candidate.score >= 0)
            static_cast<Pm2dCudaDescended *>(job.out)[atomicAdd(job.n_passed, 1U)] = {
                index, pm2d_seed_of(&candidate, job.plans), candidate.angle_shift, candidate.score};
    }
}

/* A thread block per candidate. */
GPU_KERNEL(pm2d_fit_all, Pm2dPoseJob)
{
    for (uint32_t index = blockIdx.x; index < n_items(job); index += gridDim.x) {
        Pm2dFit fit;
        const uint64_t steps = pm2d_fit_candidate(
            job.context, static_cast<const Pm2dCandidate *>(job.in) + index, &fit);
        if (thread_block_rank() > 0)
            continue;
        note_work(job, index, steps);
        if (fit.score >= 0)
            put_fit(job, atomicAdd(job.n_passed, 1U), fit, index);
    }
}

/* A thread block per fit. This kernel has no registers to spare for a loop over the fits, so it
 * needs a block for each fit that the list can hold. */
GPU_KERNEL(pm2d_disambiguate_all, Pm2dPoseJob)
{
    const uint32_t index = blockIdx.x;
    if (index >= n_items(job))
        return;
    Pm2dFit fit = static_cast<const Pm2dFit *>(job.in)[index];
    const uint64_t steps = pm2d_disambiguate(job.context, &fit, job.may_scan);
    if (thread_block_rank() > 0)
        return;
    note_work(job, index, steps);
    put_fit(job, index, fit, index);
}

/* A thread block per fit, likewise. */
GPU_KERNEL(pm2d_finish_all, Pm2dPoseJob)
{
    const uint32_t index = blockIdx.x;
    if (index >= n_items(job))
        return;
    const Pm2dFit *fit = static_cast<const Pm2dFit *>(job.in) + index;
    Pm2dReport report;
    const uint64_t steps = pm2d_finish(job.context, fit, &report);
    if (thread_block_rank() > 0)
        return;
    note_work(job, index, steps);
    Pm2dCudaFinished &finished = static_cast<Pm2dCudaFinished *>(job.out)[index];
    finished.fit = *fit;
    finished.report = report;
}
