/* Device memory for the GPU cases, and comparisons of it with host memory. */
#include <string.h>

#include "check.h"

static ReticleGpuBlock blocks[64];
static size_t n_blocks;

void *check_gpu_alloc(Check *check, size_t size)
{
    CHECK(n_blocks < N_ELEMENTS(blocks));
    uint8_t *block = reticle_gpu_reserve(check->gpu, &blocks[n_blocks++], size, 1);
    CHECK(block);
    /* The memory ends as close to the end of the allocation as 16-byte alignment allows, so that
     * the stand-in catches an overrun. */
    return block + (blocks[n_blocks - 1].capacity - size) / 16 * 16;
}

void check_gpu_free_all(ReticleGpu *gpu)
{
    while (n_blocks > 0)
        reticle_gpu_release(gpu, &blocks[--n_blocks]);
}

static size_t row_size(const ReticleImage *image)
{
    return (size_t)image->width * reticle_format_info(image->format)->size;
}

static size_t span_of(const ReticleImage *image)
{
    return (size_t)image->stride * (size_t)(image->height - 1) + row_size(image);
}

ReticleImage check_gpu_image(Check *check, const ReticleImage *image)
{
    ReticleImage copy = *image;
    copy.stride = (ptrdiff_t)(row_size(image) + reticle_format_info(image->format)->size *
                                                    (size_t)check_int(check, 0, 2));
    copy.data = check_gpu_alloc(check, span_of(&copy));
    reticle_gpu_upload_image(check->gpu, &copy, image);
    return copy;
}

void *check_gpu_fetch(Check *check, const void *device, size_t size)
{
    ReticleError error;
    void *host = check_alloc(check, size);
    CHECK_THAT(reticle_gpu_download(check->gpu, host, device, size, &error), "%s", error.message);
    return host;
}

bool check_gpu_equals(Check *check, const void *device, const void *host, size_t size)
{
    return memcmp(check_gpu_fetch(check, device, size), host, size) == 0;
}

bool check_gpu_same_image(Check *check, const ReticleImage *device, const ReticleImage *host)
{
    if (!device->data || !host->data)
        return device->data == host->data;
    ReticleImage copy = *device;
    copy.data = check_gpu_fetch(check, device->data, span_of(device));
    bool same = true;
    for (int y = 0; y < host->height; y++)
        same &=
            memcmp(reticle_image_row(&copy, y), reticle_image_row(host, y), row_size(host)) == 0;
    return same;
}
