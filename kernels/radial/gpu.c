/* The radial profile on a GPU, and its self-test. */
#include "radial/gpu.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "radial/radial_cuda.h"
#include "radial/radial_private.h"

struct ReticleGpuRadial {
    ReticleGpu *gpu;
    uint64_t serial; /* of the preparation whose bins and weights the device has */
    ReticleGpuBlock bins, weights, totals;
    ReticleScratch host_totals;
};

ReticleGpuRadial *reticle_gpu_radial_new(ReticleGpu *gpu, ReticleError *error)
{
    ReticleGpuRadial *device = reticle_alloc_zeroed(1, sizeof *device, error);
    if (device)
        device->gpu = gpu;
    return device;
}

void reticle_gpu_radial_free(ReticleGpuRadial *device)
{
    if (!device)
        return;
    reticle_gpu_release(device->gpu, &device->bins);
    reticle_gpu_release(device->gpu, &device->weights);
    reticle_gpu_release(device->gpu, &device->totals);
    reticle_scratch_clear(&device->host_totals);
    reticle_free(device);
}

static bool upload_bins(ReticleGpuRadial *device, const ReticleRadial *radial, ReticleError *error)
{
    ReticleGpu *gpu = device->gpu;
    const RadialBins *map = &radial->map;
    const size_t n_pixels = (size_t)map->width * (size_t)map->height;
    if (device->serial == radial->serial)
        return reticle_gpu_is_sound(gpu, error);
    void *bins = reticle_gpu_reserve(gpu, &device->bins, n_pixels, sizeof *map->bins);
    void *weights = reticle_gpu_reserve(gpu, &device->weights, n_pixels, sizeof *map->weights);
    reticle_gpu_reserve(gpu, &device->totals, (size_t)map->n_bins, sizeof(RadialTotal));
    if (!reticle_gpu_is_sound(gpu, error))
        return false;
    reticle_gpu_upload(gpu, bins, map->bins, n_pixels * sizeof *map->bins);
    reticle_gpu_upload(gpu, weights, map->weights, n_pixels * sizeof *map->weights);
    device->serial = radial->serial;
    return true;
}

bool reticle_gpu_radial_integrate(ReticleGpuRadial *device, ReticleRadial *radial,
                                  const ReticleImage *frame, double min_valid, double max_valid,
                                  ReticleSentinel sentinel, ReticleError *error)
{
    const ReticleValidRange range = {min_valid, max_valid, sentinel};
    RadialLimits limits;
    bool has_values;
    if (!radial_check_frame(radial, frame, range, &limits, &has_values, error))
        return false;
    if (!reticle_format_info(frame->format)->is_integer)
        return RETICLE_FAIL(error, UNSUPPORTED, "the GPU takes only integer frames, not %s",
                            reticle_format_info(frame->format)->name);
    const size_t n_bins = (size_t)radial->map.n_bins, size = n_bins * sizeof(RadialTotal);
    RadialTotal *totals = reticle_scratch_reserve(&device->host_totals, size, 1, error);
    if (!totals || !upload_bins(device, radial, error))
        return false;

    const RadialTileJob job = {
        .frame = *frame,
        .lowest = limits.lowest,
        .highest = limits.highest,
        .sentinel = range.sentinel,
        .bins = device->bins.data,
        .weights = device->weights.data,
        .totals = device->totals.data,
        .tiles_across = (int)divide_up((size_t)frame->width, GPU_THREADS),
    };
    const size_t n_tiles =
        (size_t)job.tiles_across * divide_up((size_t)frame->height, RADIAL_TILE_ROWS);
    reticle_gpu_fill(device->gpu, job.totals, 0, size);
    GPU_LAUNCH(device->gpu, radial, radial_tiles, has_values ? n_tiles : 0, &job);
    if (!reticle_gpu_download(device->gpu, totals, job.totals, size, error))
        return false;
    for (int bin = 0; bin < radial->map.n_bins; bin++)
        radial_finish_bin(radial, bin, (double)(int64_t)totals[bin].sum,
                          (double)totals[bin].weight);
    return true;
}

#define SIDE 13
#define N_BINS 7

static bool compare_with_cpu(ReticleGpuRadial *device, ReticleRadial *radial, ReticleError *error)
{
    int16_t pixels[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++)
        pixels[i] = (int16_t)(i * i % 23 - 3);
    const ReticleValidRange range = {-2, 14, {true, 1}};
    ReticleImage frame = reticle_image_packed(pixels, SIDE, SIDE, RETICLE_FORMAT_S16);
    if (!reticle_radial_integrate(radial, &frame, range.min, range.max, range.sentinel, 1, error))
        return false;
    double on_cpu[N_BINS];
    memcpy(on_cpu, radial->intensity, sizeof on_cpu);

    ReticleGpuBlock block = {0};
    frame.data = reticle_gpu_reserve(device->gpu, &block, sizeof pixels, 1);
    reticle_gpu_upload(device->gpu, frame.data, pixels, sizeof pixels);
    const bool has_run = reticle_gpu_is_sound(device->gpu, error) &&
                         reticle_gpu_radial_integrate(device, radial, &frame, range.min, range.max,
                                                      range.sentinel, error);
    reticle_gpu_release(device->gpu, &block);
    bool same = true;
    for (int bin = 0; bin < N_BINS; bin++)
        same &= on_cpu[bin] == radial->intensity[bin];
    return has_run && gpu_check_agreement(same, "the radial profile", error);
}

bool reticle_gpu_radial_check(ReticleGpu *gpu, ReticleError *error)
{
    ReticleGeometry *geometry = reticle_geometry_new(5, 6, 0.01, 1e-3, 1e-3, 1, error);
    ReticleRadial *radial = reticle_radial_new(error);
    ReticleGpuRadial *device = reticle_gpu_radial_new(gpu, error);
    const bool same =
        geometry && radial && device &&
        reticle_radial_set_bins(radial, RETICLE_RADIAL_Q_NM, N_BINS, NAN, NAN, error) &&
        reticle_radial_prepare(radial, geometry, SIDE, SIDE, NULL, 1, error) &&
        compare_with_cpu(device, radial, error);
    reticle_gpu_radial_free(device);
    reticle_radial_free(radial);
    reticle_geometry_free(geometry);
    return same;
}
