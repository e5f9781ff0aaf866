/* The CUDA kernels between the stages: they order candidates and fits, and remove the duplicates
 * that search.c and suppress.c would remove.
 *
 * The host takes the items best first, and compares each with those that it has kept. Here the
 * whole GPU first ranks the items, and lists for each the earlier ones that could make it a
 * duplicate. One thread block then decides in rounds, each item as soon as enough of those earlier
 * ones are decided. No result depends on the order in which a list was filled. */
#include "core/cuda/device.cuh"

#include "pm2d/cuda/lists_cuda.h"
#include "pm2d/search/decisions.h"

RETICLE_INLINE uint32_t n_items(const Pm2dCudaSelection &list)
{
    return pm2d_length(list.n_in, list.max_in);
}

/* Returns how many indices below `n` meet a condition. The whole warp calls it. */
template <class Condition> RETICLE_INLINE uint32_t warp_count(uint32_t n, Condition holds)
{
    uint32_t count = 0;
    for (uint32_t i = gpu_lane(); i < n; i += GPU_WARP)
        count += holds(i);
    return gpu_warp_reduce(count, [](uint32_t a, uint32_t b) { return a + b; });
}

/* Ranks each item, and pairs it with the earlier items that `bear_on(earlier, later)` accepts. A
 * warp takes an item. */
template <class Precedes, class BearOn>
RETICLE_INLINE void make_pairs(const Pm2dCudaSelection &list, Precedes precedes, BearOn bear_on)
{
    const uint32_t n = n_items(list);
    GPU_FOR_WARPS (own, n) {
        const auto is_paired = [&](uint32_t i) { return precedes(i, own) && bear_on(i, own); };
        Pm2dCudaPlace place = {warp_count(n, [&](uint32_t i) { return precedes(i, own); }), 0,
                               warp_count(n, is_paired)};
        if (gpu_lane() == 0) {
            place.first_pair = atomicAdd(list.n_pairs, place.n_pairs);
            list.places[own] = place;
        }
        uint32_t next =
            gpu_warp_reduce(place.first_pair, [](uint32_t a, uint32_t b) { return a | b; });
        const uint32_t end = next + place.n_pairs;
        for (uint32_t i = gpu_lane(); next < end && end <= list.max_pairs; i += GPU_WARP) {
            const bool paired = i < n && is_paired(i);
            const uint32_t votes = __ballot_sync(GPU_ALL_LANES, paired);
            if (paired)
                list.pairs[next + __popc(votes & ((1U << gpu_lane()) - 1))] = {uint16_t(i),
                                                                               uint16_t(own)};
            next += __popc(votes);
        }
    }
}

/* The decisions of one thread block, in shared memory. Item i belongs to thread i % GPU_THREADS,
 * and has bit i / GPU_THREADS of that thread's words. */
struct Decisions {
    uint32_t decided[GPU_THREADS], kept[GPU_THREADS];
    uint32_t kept_ranks[PM2D_CUDA_MAX_ITEMS / 32]; /* bit r % 32 of word r / 32 is for rank r */

    RETICLE_PORTABLE bool is_kept(uint32_t item) const
    {
        return kept[item % GPU_THREADS] >> item / GPU_THREADS & 1;
    }

    RETICLE_PORTABLE bool are_earlier_decided(const Pm2dCudaSelection &list, uint32_t item) const
    {
        const Pm2dCudaPlace place = list.places[item];
        for (uint32_t k = place.first_pair; k < place.first_pair + place.n_pairs; k++) {
            const uint32_t other = list.pairs[k].earlier;
            if (!(decided[other % GPU_THREADS] >> other / GPU_THREADS & 1))
                return false;
        }
        return true;
    }

    /* Returns the index in the output of a kept item of this rank. */
    RETICLE_PORTABLE uint32_t n_kept_before(uint32_t rank) const
    {
        uint32_t n = 0;
        for (uint32_t word = 0; word < rank / 32; word++)
            n += __popc(kept_ranks[word]);
        return rank % 32 ? n + __popc(kept_ranks[rank / 32] << (32 - rank % 32)) : n;
    }

    /* Decides on all items, and returns their number. `is_duplicate(item)` goes by the items that
     * are kept so far, and must stay true as more are kept. Every round decides at least the first
     * of the items that are left. The bound on the rounds only keeps a NaN, which has no place in
     * the order, from hanging the GPU. */
    template <class IsDuplicate>
    RETICLE_PORTABLE uint32_t make(const Pm2dCudaSelection &list, IsDuplicate is_duplicate)
    {
        const uint32_t n = *list.n_pairs <= list.max_pairs ? n_items(list) : 0;
        uint32_t own_decided = 0, own_kept = 0;
        kept_ranks[threadIdx.x] = 0;
        bool is_done = false;
        for (uint32_t round = 0;; round++) {
            decided[threadIdx.x] = own_decided;
            kept[threadIdx.x] = own_kept;
            if (__syncthreads_and(is_done || round == n))
                break;
            is_done = true;
            for (uint32_t item = threadIdx.x, bit = 1; item < n; item += GPU_THREADS, bit <<= 1) {
                if (own_decided & bit)
                    continue;
                if (is_duplicate(item)) {
                    own_decided |= bit;
                } else if (are_earlier_decided(list, item)) {
                    own_decided |= bit;
                    own_kept |= bit;
                    const uint32_t rank = list.places[item].rank;
                    atomicOr(&kept_ranks[rank / 32], 1U << rank % 32);
                } else {
                    is_done = false;
                }
            }
            __syncthreads();
        }
        if (threadIdx.x == 0)
            *list.n_out = n_kept_before(n);
        return n;
    }
};

/* ---- Candidates ---- */

/* Makes a candidate of each peak that passed the descent, and finds the wave in which the host
 * would follow that peak. A warp takes a candidate. */
GPU_KERNEL(pm2d_assign_waves, Pm2dSiftJob)
{
    GPU_FOR_WARPS (own, n_items(job.list)) {
        const Pm2dCudaDescended descended = job.descended[own];
        const uint64_t key = job.peak_keys[descended.index];
        size_t rank = warp_count(*job.n_peaks, [&](uint32_t i) { return job.peak_keys[i] < key; });
        uint32_t wave = 0;
        for (size_t size = 0; rank >= (size = pm2d_next_wave_size(size, job.megapixels)); wave++)
            rank -= size;
        if (gpu_lane() == 0) {
            job.waves[own] = wave;
            static_cast<Pm2dCandidate *>(job.list.in)[own] =
                pm2d_descended_candidate(&descended, job.plans);
        }
    }
}

GPU_KERNEL(pm2d_pair_candidates, Pm2dSiftJob)
{
    const auto *candidates = static_cast<const Pm2dCandidate *>(job.list.in);
    make_pairs(
        job.list,
        [&](uint32_t a, uint32_t b) {
            if (job.waves[a] != job.waves[b])
                return job.waves[a] < job.waves[b];
            /* Two peaks can lead to the same candidate, and either may then be the first. */
            const int order = pm2d_compare_candidates(&candidates[a], &candidates[b]);
            return order ? order < 0 : a < b;
        },
        [&](uint32_t a, uint32_t b) { return pm2d_covers(&candidates[a], &candidates[b]); });
}

/* Keeps the candidates that no kept one covers. Launch it with one thread block. */
GPU_KERNEL(pm2d_sift, Pm2dSiftJob)
{
    __shared__ Decisions decisions;
    const Pm2dCudaSelection &list = job.list;
    const uint32_t n = decisions.make(list, [&](uint32_t item) {
        const Pm2dCudaPlace place = list.places[item];
        for (uint32_t k = place.first_pair; k < place.first_pair + place.n_pairs; k++)
            if (decisions.is_kept(list.pairs[k].earlier))
                return true;
        return false;
    });
    for (uint32_t item = threadIdx.x; item < n; item += GPU_THREADS)
        if (decisions.is_kept(item))
            static_cast<Pm2dCandidate *>(
                list.out)[decisions.n_kept_before(list.places[item].rank)] =
                static_cast<const Pm2dCandidate *>(list.in)[item];
}

/* ---- Fits ---- */

RETICLE_INLINE const Pm2dFit *fit_at(const Pm2dSuppressJob &job, uint32_t item)
{
    return static_cast<const Pm2dFit *>(job.list.in) + item;
}

RETICLE_INLINE Pm2dProximity proximity_of(const Pm2dSuppressJob &job, uint32_t earlier,
                                          uint32_t later)
{
    const Pm2dFit *fit = fit_at(job, later);
    return pm2d_proximity(pm2d_criteria(job.context, fit->plan), fit, fit_at(job, earlier),
                          job.across_models);
}

/* A fit that pose disambiguation has rejected ranks last, and gets no pairs. */
GPU_KERNEL(pm2d_pair_fits, Pm2dSuppressJob)
{
    make_pairs(
        job.list,
        [&](uint32_t a, uint32_t b) {
            return pm2d_compare_priorities(fit_at(job, a), fit_at(job, b)) < 0;
        },
        [&](uint32_t a, uint32_t b) {
            return fit_at(job, b)->score >= 0 && proximity_of(job, a, b) != PM2D_APART;
        });
}

/* Finds the edges that the two fits of each pair share. A warp takes a pair. */
GPU_KERNEL(pm2d_relate_fits, Pm2dSuppressJob)
{
    GPU_FOR_WARPS (index, pm2d_length(job.list.n_pairs, job.list.max_pairs)) {
        const Pm2dCudaPair pair = job.list.pairs[index];
        const Pm2dFit *match = fit_at(job, pair.earlier), *fit = fit_at(job, pair.later);
        Pm2dCudaRelation relation = {{},
                                     proximity_of(job, pair.earlier, pair.later) ==
                                         PM2D_WITHIN_RADIUS,
                                     pm2d_is_other_pose(match, fit)};
        if (!relation.is_within_radius) {
            const Pm2dOverlap overlap = pm2d_overlap(&fit->at, &match->at, match->evidence.level);
            for (int first = 0; first < PM2D_SCORE_POINTS; first += GPU_WARP) {
                const int point = first + gpu_lane();
                const bool is_shared = fit->evidence.found[point / 64] >> point % 64 & 1 &&
                                       pm2d_overlaps_at(&overlap, pm2d_evidence_edge(fit, point));
                relation.explained[first / 64] |= uint64_t(__ballot_sync(GPU_ALL_LANES, is_shared))
                                                  << first % 64;
            }
        }
        if (gpu_lane() == 0)
            job.relations[index] = relation;
    }
}

/* Returns the pair of an item whose earlier fit is the last kept one before rank `end`, or -1. */
RETICLE_INLINE int last_match_before(const Pm2dCudaSelection &list, const Decisions &decisions,
                                     Pm2dCudaPlace place, uint32_t end)
{
    int best = -1, best_rank = -1;
    for (uint32_t k = place.first_pair; k < place.first_pair + place.n_pairs; k++) {
        const uint32_t other = list.pairs[k].earlier;
        if (!decisions.is_kept(other))
            continue;
        const uint32_t rank = list.places[other].rank;
        if (rank<end &&int(rank)> best_rank) {
            best = int(k);
            best_rank = int(rank);
        }
    }
    return best;
}

/* Follows is_duplicate() of suppress.c, and calls `note_rival(rank)` for each match whose rival the
 * fit is. */
template <class NoteRival>
RETICLE_INLINE bool is_duplicate_fit(const Pm2dSuppressJob &job, const Decisions &decisions,
                                     uint32_t item, NoteRival note_rival)
{
    const Pm2dFit *fit = fit_at(job, item);
    const Pm2dCudaPlace place = job.list.places[item];
    ReticlePm2dEvidence own = fit->evidence;
    const int n_found = pm2d_count_found(&own);
    uint32_t rank = place.rank;
    for (int k, n_own = n_found; (k = last_match_before(job.list, decisions, place, rank)) >= 0;) {
        const Pm2dCudaRelation &relation = job.relations[k];
        rank = job.list.places[job.list.pairs[k].earlier].rank;
        for (int word = 0; word < PM2D_EVIDENCE_WORDS; word++)
            own.found[word] &= ~relation.explained[word];
        const int n_before = n_own;
        n_own = pm2d_count_found(&own);
        if (relation.is_other_pose &&
            (relation.is_within_radius || pm2d_explains_most(n_before - n_own, n_found)))
            note_rival(rank);
        if (relation.is_within_radius ||
            pm2d_shares_too_much(pm2d_criteria(job.context, fit->plan), fit, n_own, n_found))
            return true;
    }
    return fit->score < 0;
}

/* Keeps the fits that are no duplicates, and then gives them their rivals' scores. Launch it with
 * one thread block. */
GPU_KERNEL(pm2d_suppress_fits, Pm2dSuppressJob)
{
    __shared__ Decisions decisions;
    auto *matches = static_cast<Pm2dFit *>(job.list.out);
    const uint32_t n = decisions.make(job.list, [&](uint32_t item) {
        return is_duplicate_fit(job, decisions, item, [](uint32_t) {});
    });
    for (uint32_t item = threadIdx.x; item < n; item += GPU_THREADS) {
        if (!decisions.is_kept(item))
            continue;
        const uint32_t index = decisions.n_kept_before(job.list.places[item].rank);
        matches[index] = *fit_at(job, item);
        matches[index].rank = index;
        atomicMax(reinterpret_cast<unsigned long long *>(job.max_scan_work),
                  static_cast<unsigned long long>(pm2d_scan_work(fit_at(job, item))));
    }
    __syncthreads();
    /* Scores are not negative, so their bits are in the same order as their values. */
    for (uint32_t item = threadIdx.x; item < n; item += GPU_THREADS)
        is_duplicate_fit(job, decisions, item, [&](uint32_t rank) {
            atomicMax(reinterpret_cast<int *>(&matches[decisions.n_kept_before(rank)].rival_score),
                      __builtin_bit_cast(int, fit_at(job, item)->score));
        });
}
