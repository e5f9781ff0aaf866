/* The spot finder on a GPU, and its self-test. */
#include "spots/gpu.h"

#include <string.h>

#include "spots/finder.h"
#include "spots/spots_cuda.h"
#include "spots/threshold.h"

/* The strong pixels come down in pieces of this many, which bounds the host's memory. */
#define DOWNLOAD_PIXELS ((size_t)1 << 16)

struct ReticleGpuSpots {
    ReticleGpu *gpu;
    uint64_t plan_id; /* of the finder whose mask and probes are on the device */
    ReticleGpuBlock mask, probes;
    ReticleGpuBlock counts; /* a SpotGpuCounts, then the rows' starts, then the bitmap */
    ReticleGpuBlock strong;
    ReticleScratch downloaded;
};

ReticleGpuSpots *reticle_gpu_spots_new(ReticleGpu *gpu, ReticleError *error)
{
    ReticleGpuSpots *spots = reticle_alloc_zeroed(1, sizeof *spots, error);
    if (spots)
        spots->gpu = gpu;
    return spots;
}

void reticle_gpu_spots_free(ReticleGpuSpots *spots)
{
    if (!spots)
        return;
    reticle_gpu_release(spots->gpu, &spots->mask);
    reticle_gpu_release(spots->gpu, &spots->probes);
    reticle_gpu_release(spots->gpu, &spots->counts);
    reticle_gpu_release(spots->gpu, &spots->strong);
    reticle_scratch_clear(&spots->downloaded);
    reticle_free(spots);
}

static void upload(ReticleGpu *gpu, ReticleGpuBlock *block, const void *data, size_t size)
{
    if (size > 0 && reticle_gpu_reserve(gpu, block, size, 1))
        reticle_gpu_upload(gpu, block->data, data, size);
}

/* Uploads the mask and the ice probes, unless the device has them already. */
static void upload_plan(ReticleGpuSpots *spots, const ReticleSpotFinder *finder)
{
    if (spots->plan_id == finder->plan_id)
        return;
    upload(spots->gpu, &spots->mask, finder->mask,
           finder->mask ? (size_t)finder->width * (size_t)finder->height : 0);
    upload(spots->gpu, &spots->probes, finder->probes.memory.data,
           finder->probes.length * sizeof(IceProbe));
    spots->plan_id = finder->plan_id;
}

static bool threshold(ReticleGpuSpots *spots, SpotGpuJob *job, SpotGpuCounts *counts,
                      ReticleError *error)
{
    ReticleGpu *gpu = spots->gpu;
    const size_t width = (size_t)job->frame.image.width, height = (size_t)job->frame.image.height;
    job->stride = (uint32_t)divide_up(width, 32);
    const size_t size = sizeof *counts + height * (1 + job->stride) * sizeof(uint32_t);
    job->counts = reticle_gpu_reserve(gpu, &spots->counts, size, 1);
    if (!reticle_gpu_is_sound(gpu, error))
        return false;
    job->row_starts = (uint32_t *)(job->counts + 1);
    job->bitmap = job->row_starts + height;
    reticle_gpu_fill(gpu, job->counts, 0, size);

    const size_t n_blocks = divide_up(width, (size_t)spot_gpu_strip_width(job->frame.radius)) *
                            divide_up(height, SPOT_GPU_BAND_HEIGHT);
    GPU_LAUNCH(gpu, spots, spots_threshold_bands, n_blocks, job);
    GPU_LAUNCH(gpu, spots, spots_ice_votes,
               gpu_blocks_for((size_t)job->n_probes * ICE_CIRCLES * ICE_SIDES), job);
    GPU_LAUNCH(gpu, spots, spots_scan_rows, 1, job);
    return reticle_gpu_download(gpu, counts, job->counts, sizeof *counts, error);
}

/* Downloads the strong pixels into the finder's labeller and bitmap. */
static bool label_strong_pixels(ReticleGpuSpots *spots, SpotGpuJob *job, size_t n_strong,
                                ReticleSpotFinder *finder, ReticleError *error)
{
    ReticleGpu *gpu = spots->gpu;
    const uint32_t width = (uint32_t)finder->width;
    const size_t stride = spot_bitmap_stride(finder->width);
    uint64_t *bitmap = finder->bitmap.data;
    memset(bitmap, 0, (size_t)finder->height * stride * sizeof *bitmap);
    if (n_strong == 0)
        return true;
    /* Allocating stalls the device, so the list grows in large steps. */
    size_t capacity = DOWNLOAD_PIXELS;
    while (capacity < n_strong)
        capacity *= 2;
    job->strong = reticle_gpu_reserve(gpu, &spots->strong, capacity, sizeof *job->strong);
    SpotGpuPixel *pixels =
        reticle_scratch_reserve(&spots->downloaded, DOWNLOAD_PIXELS, sizeof *pixels, error);
    if (!pixels || !reticle_gpu_is_sound(gpu, error))
        return false;
    GPU_LAUNCH(gpu, spots, spots_list_pixels, divide_up((size_t)finder->height, GPU_THREADS), job);

    for (size_t first = 0; first < n_strong; first += DOWNLOAD_PIXELS) {
        const size_t n = min_size(DOWNLOAD_PIXELS, n_strong - first);
        if (!reticle_gpu_download(gpu, pixels, job->strong + first, n * sizeof *pixels, error))
            return false;
        for (size_t i = 0; i < n; i++) {
            const uint32_t x = pixels[i].pixel % width, y = pixels[i].pixel / width;
            double value;
            memcpy(&value, pixels[i].value_bits, sizeof value);
            bitmap[y * stride + x / SPOT_TILE_WIDTH] |= (uint64_t)1 << x % SPOT_TILE_WIDTH;
            spot_labeller_add(&finder->labeller, (int)x, (int)y, value);
        }
    }
    return true;
}

bool reticle_gpu_spots_find(ReticleGpuSpots *spots, ReticleSpotFinder *finder,
                            const ReticleImage *frame, ReticleError *error)
{
    SpotGpuJob job = {0};
    if (!spot_finder_begin(finder, frame, &job.frame, 1, error))
        return false;
    upload_plan(spots, finder);
    job.frame.mask = finder->mask ? spots->mask.data : NULL;
    job.probes = spots->probes.data;
    job.n_probes = (uint32_t)finder->probes.length;
    SpotGpuCounts counts;
    return threshold(spots, &job, &counts, error) &&
           label_strong_pixels(spots, &job, counts.n_strong, finder, error) &&
           spot_finder_end(finder, &counts.totals, &counts.votes, counts.n_strong, error);
}

/* The self-test */

#define SIDE 24

typedef struct {
    size_t count, n_strong;
    int64_t total;
    double x, y;
} KnownCase;

static KnownCase results_of(const ReticleSpotFinder *finder)
{
    KnownCase results = {.count = reticle_spot_finder_count(finder),
                         .n_strong = reticle_spot_finder_strong_pixels(finder),
                         .total = reticle_spot_finder_total(finder)};
    reticle_spot_finder_spot(finder, 0, &results.x, &results.y, NULL, NULL);
    return results;
}

static bool compare_known_case(ReticleGpuSpots *spots, ReticleSpotFinder *finder,
                               ReticleGpuBlock *block, ReticleError *error)
{
    /* A rough background has a square of two by two bright pixels in every eleventh row and column.
     */
    uint16_t pixels[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++)
        pixels[i] = (uint16_t)(i * i % 3 + (i % SIDE % 11 < 2 && i / SIDE % 11 < 2 ? 40 + i : 0));
    ReticleImage image = reticle_image_packed(pixels, SIDE, SIDE, RETICLE_FORMAT_U16);
    if (!reticle_spot_finder_find(finder, &image, 1, error))
        return false;
    const KnownCase on_cpu = results_of(finder);

    upload(spots->gpu, block, pixels, sizeof pixels);
    image.data = block->data;
    if (!reticle_gpu_is_sound(spots->gpu, error) ||
        !reticle_gpu_spots_find(spots, finder, &image, error))
        return false;
    const KnownCase on_gpu = results_of(finder);
    return gpu_check_agreement(on_cpu.count == on_gpu.count && on_cpu.n_strong == on_gpu.n_strong &&
                                   on_cpu.total == on_gpu.total && on_cpu.x == on_gpu.x &&
                                   on_cpu.y == on_gpu.y,
                               "spot finding", error);
}

bool reticle_gpu_spots_check(ReticleGpu *gpu, ReticleError *error)
{
    ReticleGpuBlock block = {0};
    ReticleSpotFinder *finder = reticle_spot_finder_new(error);
    ReticleGpuSpots *spots = finder ? reticle_gpu_spots_new(gpu, error) : NULL;
    const bool agrees = spots && compare_known_case(spots, finder, &block, error);
    reticle_gpu_release(gpu, &block);
    reticle_gpu_spots_free(spots);
    reticle_spot_finder_free(finder);
    return agrees;
}
