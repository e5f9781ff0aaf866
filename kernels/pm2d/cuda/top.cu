/* The CUDA kernels of the top level: the density, the background, all variants' scores, and the
 * peaks among them. The search stores no score map. top_cuda.h describes the layout. */
#include "core/cuda/device.cuh"

#include "pm2d/cuda/top_cuda.h"
#include "pm2d/dsp/pm2d_dsp.h"
#include "pm2d/search/decisions.h"
#include "pm2d/search/nms.h"

RETICLE_INLINE uint32_t *word_at(const Pm2dCudaLevel &level, int bin, int x, int y)
{
    return level.planes + (size_t(bin) * level.n_words + (x + level.margin) / 32) * level.n_rows +
           y + level.margin;
}

RETICLE_INLINE uint32_t &integral_at(const Pm2dCudaLevel &level, int x, int y)
{
    return level.integral[size_t(y) * (level.window.width + 1) + x];
}

RETICLE_INLINE uint32_t bits_at(const Pm2dCudaLevel &level, const ReticleImage &spread, int x,
                                int y)
{
    const int column = x + level.window.x, row = y + level.window.y;
    if (x >= level.window.width ||
        !reticle_rect_contains(reticle_image_bounds(&spread), column, row))
        return 0;
    return level.n_bins == 8 ? gpu_pixel<uint8_t>(spread, column, row)
                             : gpu_pixel<uint16_t>(spread, column, row);
}

/* Writes one row's share of the planes' margins, and of the integral's first row and column. */
RETICLE_INLINE void write_margins(const Pm2dCudaLevel &level, int y)
{
    const bool is_inside = y >= 0 && y < level.window.height;
    for (int i = gpu_lane(); i < level.n_bins * level.n_words; i += GPU_WARP) {
        const int x = 32 * (i % level.n_words) - level.margin;
        if (!is_inside || x < 0 || x >= level.window.width)
            *word_at(level, i / level.n_words, x, y) = 0;
    }
    for (int x = gpu_lane(); y == -1 && x <= level.window.width; x += GPU_WARP)
        integral_at(level, x, 0) = 0;
    if (is_inside && gpu_lane() == 0)
        integral_at(level, 0, y + 1) = 0;
}

/* A warp per row of the planes slices the row into words, and computes the running sums of its
 * density. */
GPU_KERNEL(pm2d_slice, Pm2dCudaLevel)
{
    const int y = int(gpu_warp_index()) - job.margin, lane = gpu_lane();
    if (y < job.window.height + job.margin)
        write_margins(job, y);
    if (y < 0 || y >= job.window.height)
        return;
    const ReticleImage spread = *job.spread;
    uint32_t total = 0;
    for (int first = 0; first < job.window.width; first += GPU_WARP) {
        const uint32_t bits = bits_at(job, spread, first + lane, y);
        uint32_t running = total;
        for (int bin = 0; bin < job.n_bins; bin++) {
            const uint32_t word = __ballot_sync(GPU_ALL_LANES, bits >> bin & 1);
            if (lane == bin)
                *word_at(job, bin, first, y) = word;
            running += __popc(word << (GPU_WARP - 1 - lane));
            total += __popc(word);
        }
        if (first + lane < job.window.width)
            integral_at(job, first + lane + 1, y + 1) = running;
    }
}

/* Completes the summed-area table down the columns. Loading eight rows at a time hides the
 * latency. */
GPU_KERNEL(pm2d_integrate, Pm2dCudaLevel)
{
    GPU_FOR (column, size_t(job.window.width)) {
        const int x = int(column) + 1;
        uint32_t total = 0;
        for (int first = 1; first <= job.window.height; first += 8) {
            uint32_t rows[8];
#pragma unroll
            for (int i = 0; i < 8; i++)
                rows[i] = integral_at(job, x, min_int(first + i, job.window.height));
#pragma unroll
            for (int i = 0; i < 8; i++)
                if (first + i <= job.window.height)
                    integral_at(job, x, first + i) = total += rows[i];
        }
    }
}

RETICLE_INLINE float background_at(const Pm2dCudaLevel &level, ReticlePm2dBox box, int x, int y)
{
    const int left = max_int(x - box.width / 2, 0), top = max_int(y - box.height / 2, 0),
              right = min_int(x - box.width / 2 + box.width, level.window.width),
              bottom = min_int(y - box.height / 2 + box.height, level.window.height);
    const uint32_t sum = integral_at(level, right, bottom) - integral_at(level, left, bottom) -
                         integral_at(level, right, top) + integral_at(level, left, top);
    return float(int32_t(sum)) / (float(box.width) * float(box.height) * float(level.n_bins));
}

/* The bit-sliced hit counts of 32 positions: one word per binary digit. */
template <int n_digits> struct Counts {
    uint32_t digit[n_digits] = {};

    RETICLE_PORTABLE Counts(const Pm2dCudaLevel &level, const Pm2dCudaFeature *features, int n,
                            int x, int y)
    {
        add_features(level, features, n, x, y);
    }

    /* Counts the hits of the 32 positions from (x, y) on. Carry-save adders combine four features
     * for each carry that ripples through the higher digits. */
    RETICLE_PORTABLE void add_features(const Pm2dCudaLevel &level, const Pm2dCudaFeature *features,
                                       int n, int x, int y)
    {
        const auto hits_of = [&](int i) -> uint32_t {
            if (i >= n)
                return 0;
            const Pm2dCudaFeature feature = features[i];
            const uint32_t *word = word_at(level, feature.bin, x + feature.dx, y + feature.dy);
            return __funnelshift_r(word[0], word[level.n_rows], x + feature.dx + level.margin);
        };
        for (int i = 0; i < n; i += 4) {
            const uint32_t first = add(0, hits_of(i), hits_of(i + 1));
            uint32_t carry = add(1, first, add(0, hits_of(i + 2), hits_of(i + 3)));
#pragma unroll
            for (int k = 2; k < n_digits; k++)
                carry = add(k, carry, 0);
        }
    }

    /* Adds two bits to digit k in every position, and returns the carry. */
    RETICLE_PORTABLE uint32_t add(int k, uint32_t a, uint32_t b)
    {
        const uint32_t carry = (a & b) | (digit[k] & (a ^ b));
        digit[k] ^= a ^ b;
        return carry;
    }

    RETICLE_PORTABLE int at(int bit) const
    {
        int hits = 0;
#pragma unroll
        for (int k = 0; k < n_digits; k++)
            hits |= int(digit[k] >> bit & 1) << k;
        return hits;
    }

    /* Returns the mask of the positions whose count is at least `hits`. */
    RETICLE_PORTABLE uint32_t at_least(int hits) const
    {
        uint32_t enough = ~0U;
#pragma unroll
        for (int k = 0; k < n_digits; k++)
            enough = hits >> k & 1 ? enough & digit[k] : enough | digit[k];
        return enough;
    }
};

GPU_KERNEL(pm2d_score_map, Pm2dScoreJob)
{
    const ReticleRect window = job.level.window;
    GPU_FOR (item, divide_up(window.width, 32) * window.height) {
        const GpuPosition at = gpu_position(item, window.height);
        const int first = 32 * at.y, y = at.x;
        const Counts<PM2D_MAX_DIGITS> counts(job.level, job.features, job.n_features, first, y);
        for (int x = first; x < min_int(first + 32, window.width); x++) {
            const float score = float(counts.at(x - first)) / float(max_int(job.n_features, 1));
            gpu_pixel<float>(job.scores, x, y) =
                job.box.width ? pm2d_rescore(score, background_at(job.level, job.box, x, y))
                              : score;
        }
    }
}

constexpr int top_digits = 9;
static_assert(RETICLE_PM2D_MAX_TOP_FEATURES < 1 << top_digits, "a count fits");

using Scores = float[32][GPU_THREADS];

/* Returns the mask of the 32 positions from (first, y) on that pass the thresholds, and writes
 * their scores to the thread's column of `scores`. */
RETICLE_INLINE uint32_t find_passing(const Pm2dPeaksJob &job, int variant, int first, int y,
                                     Scores scores)
{
    const int n = job.variants.n_features;
    const Pm2dCudaFeature *features = job.variants.features + size_t(variant) * n;
    const int n_screened = job.screen.n_features;
    Counts<top_digits> counts(job.level, features, n_screened, first, y);
    const uint32_t screened = counts.at_least(job.screen.min_hits);
    if (!screened)
        return 0;
    counts.add_features(job.level, features + n_screened, n - n_screened, first, y);
    uint32_t passing = 0;
    for (uint32_t left = screened & counts.at_least(max_int(int(job.min_score * float(n)) - 1, 1));
         left; left &= left - 1) {
        const int bit = lowest_bit(left), x = first + bit;
        const float score = float(counts.at(bit)) / float(n);
        if (x < 0 || x >= job.level.window.width || score < job.min_score)
            continue;
        const float rescored =
            pm2d_rescore(score, background_at(job.level, job.variants.boxes[variant], x, y));
        scores[bit][threadIdx.x] = rescored;
        passing |= uint32_t(rescored > 0 && rescored >= job.min_rescored) << bit;
    }
    return passing;
}

/* Returns whether no passing neighbour beats a position. A tie goes to the first in row order. */
RETICLE_INLINE bool is_maximum(const Scores scores, const uint32_t *passing, int bit)
{
    const int row = threadIdx.x;
    for (int i = 0; i < 9; i++) {
        const int other_bit = bit + i % 3 - 1, other_row = row + i / 3 - 1;
        if (passing[other_row] >> other_bit & 1 &&
            (i < 4 ? scores[other_bit][other_row] >= scores[bit][row]
                   : scores[other_bit][other_row] > scores[bit][row]))
            return false;
    }
    return true;
}

/* Finds each variant's local maxima over position. Consecutive threads take consecutive rows of a
 * strip that is PM2D_CUDA_COLUMNS wide, with one idle thread between two strips. */
GPU_KERNEL(pm2d_peaks, Pm2dPeaksJob)
{
    __shared__ Scores scores;
    __shared__ uint32_t passing[GPU_THREADS];
    const ReticleRect window = job.level.window;
    const int variant = blockIdx.x / job.blocks_per_variant;
    if (job.done_in[variant])
        return;
    const GpuPosition at = gpu_position(
        blockIdx.x % job.blocks_per_variant * PM2D_CUDA_ROWS + threadIdx.x, window.height + 1);
    const int first = PM2D_CUDA_COLUMNS * at.y - 1, y = at.x - 1;
    passing[threadIdx.x] =
        y >= 0 && first + 1 < window.width ? find_passing(job, variant, first, y, scores) : 0;
    __syncthreads();

    uint32_t own = passing[threadIdx.x] & ((1U << PM2D_CUDA_COLUMNS) - 1) << 1;
    if (threadIdx.x == 0 || threadIdx.x > PM2D_CUDA_ROWS || own == 0 ||
        atomicAdd(&job.n_passing[variant], uint32_t(__popc(own))) > job.max_passing)
        return;
    for (; own; own &= own - 1) {
        const int bit = lowest_bit(own);
        if (!is_maximum(scores, passing, bit))
            continue;
        const uint32_t index = atomicAdd(&job.counters->n_found, 1U);
        if (index < job.capacity) {
            job.found[index] = {variant, uint32_t(y) * window.width + (first + bit),
                                scores[bit][threadIdx.x]};
            job.found_in[index] = uint8_t(job.round);
        }
    }
}

/* Marks the variants that this round completed. A variant with too many passing positions is left
 * for the next round. The hash table gets its next stamp. */
GPU_KERNEL(pm2d_close_round, Pm2dPeaksJob)
{
    if (blockIdx.x == 0 && threadIdx.x == 0)
        ++*job.stamp;
    GPU_FOR (variant, size_t(job.variants.n)) {
        if (job.done_in[variant])
            continue;
        const uint32_t n = job.n_passing[variant];
        job.n_passing[variant] = 0;
        atomicAdd(reinterpret_cast<unsigned long long *>(&job.counters->n_passed),
                  static_cast<unsigned long long>(min_size(n, job.max_passing)));
        if (n <= job.max_passing)
            job.done_in[variant] = job.round + 1;
        else
            atomicAdd(&job.counters->n_given_up[job.round], 1U);
    }
}

/* Calls `visit(peak, angle, entry)` for each peak from the round that completed its variant. Does
 * nothing if another round is to come, or if the lists overflowed. */
template <class Visit> RETICLE_INLINE void for_peaks(const Pm2dPeaksJob &job, Visit visit)
{
    if (job.counters->n_found > job.capacity ||
        (job.counters->n_given_up[job.round] > 0 && job.round + 1 < PM2D_PEAK_ROUNDS))
        return;
    GPU_FOR (i, size_t(job.counters->n_found)) {
        const Pm2dCudaPeak peak = job.found[i];
        if (job.done_in[peak.variant] == job.found_in[i] + 1U)
            visit(peak, peak.variant / (job.variants.n / job.variants.n_angles),
                  pm2d_nms_entry(job.variants.cells[peak.variant], peak.score));
    }
}

constexpr int stamp_shift = 48;
static_assert(360 / RETICLE_PM2D_MIN_ANGLE_STEP < 60000, "an angle's index fits 16 bits");

RETICLE_INLINE uint64_t key_of(uint64_t stamp, int angle, uint32_t position)
{
    return stamp << stamp_shift | uint64_t(angle) << 32 | position;
}

RETICLE_INLINE Pm2dCudaSlot &slot_of(const Pm2dPeaksJob &job, uint64_t key, uint32_t attempt)
{
    return job
        .table[(uint32_t(key * 0x9e3779b97f4a7c15ULL >> 32) + attempt) & (2 * job.capacity - 1)];
}

/* Enters the peaks in the hash table, with linear probing. A free slot changes only once, so an
 * exchange that fails shows the key that has taken it. */
GPU_KERNEL(pm2d_enter_peaks, Pm2dPeaksJob)
{
    const unsigned long long stamp = *job.stamp;
    for_peaks(job, [&](Pm2dCudaPeak peak, int angle, uint32_t entry) {
        const unsigned long long key = key_of(stamp, angle, peak.position);
        for (uint32_t attempt = 0;; attempt++) {
            Pm2dCudaSlot &slot = slot_of(job, key, attempt);
            unsigned long long there = atomicOr(&slot.key, 0ULL);
            if (there >> stamp_shift != stamp)
                there = atomicCAS(&slot.key, there, key);
            if (there >> stamp_shift != stamp || there == key) {
                atomicMax(&slot.entry, stamp << stamp_shift | entry);
                return;
            }
        }
    });
}

/* Returns the best entry within one pixel of a position. `angle` may lie one step past either end
 * of the grid. */
RETICLE_INLINE uint32_t best_near(const Pm2dPeaksJob &job, int angle, GpuPosition at)
{
    const int n_angles = job.variants.n_angles;
    const ReticleRect inside = {0, 0, job.level.window.width, job.level.window.height};
    if (job.variants.wraps)
        angle = (angle + n_angles) % n_angles;
    const uint64_t stamp = *job.stamp;
    uint32_t best = 0;
    for (int i = 0; i < 9 && angle >= 0; i++) {
        const int x = at.x + i % 3 - 1, y = at.y + i / 3 - 1;
        const uint64_t key = key_of(stamp, angle, uint32_t(y) * inside.width + x);
        for (uint32_t attempt = 0; reticle_rect_contains(inside, x, y); attempt++) {
            const Pm2dCudaSlot slot = slot_of(job, key, attempt);
            if (slot.key == key && uint32_t(slot.entry) > best)
                best = uint32_t(slot.entry);
            if (slot.key == key || slot.key >> stamp_shift != stamp)
                break;
        }
    }
    return best;
}

RETICLE_INLINE void add_to_list(const Pm2dPeaksJob &job, Pm2dCudaPeak peak, int x, int y)
{
    static_assert(WAVE_SCORE_CLASSES <= 1 << (32 - PM2D_CUDA_VARIANT_BITS), "a class fits a key");
    const uint32_t index = atomicAdd(&job.list.summary->n_peaks, 1U);
    if (index >= job.list.capacity)
        return;
    const Pm2dCandidate candidate = {
        &job.plans[job.plan], job.variants.cells[peak.variant], x, y, 0, peak.score};
    const uint64_t major =
        pm2d_score_class(peak.score) << PM2D_CUDA_VARIANT_BITS | (job.first_variant + peak.variant);
    job.list.seeds[index] = pm2d_seed_of(&candidate, job.plans);
    job.list.keys[index] = major << 32 | peak.position;
}

/* Keeps the local maxima over position, angle and scale that lie in the job's area. */
GPU_KERNEL(pm2d_keep_maxima, Pm2dPeaksJob)
{
    if (job.list.seeds && blockIdx.x == 0 && threadIdx.x == 0) {
        job.list.summary->work += job.counters->n_passed * WORK_PER_PASSING_POSITION;
        if (job.counters->n_found > job.capacity || job.counters->n_given_up[0] > 0)
            job.list.summary->lacks_peaks = true;
    }
    for_peaks(job, [&](Pm2dCudaPeak peak, int angle, uint32_t entry) {
        const ReticleRect window = job.level.window;
        const GpuPosition at = gpu_position(peak.position, window.width);
        if (!reticle_rect_contains(job.area, at.x + window.x, at.y + window.y) ||
            pm2d_is_beaten(entry, angle, best_near(job, angle - 1, at), best_near(job, angle, at),
                           best_near(job, angle + 1, at)))
            return;
        if (job.list.seeds)
            add_to_list(job, peak, at.x + window.x, at.y + window.y);
        else
            job.kept[atomicAdd(&job.counters->n_kept, 1U)] = peak;
    });
}
