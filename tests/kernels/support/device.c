/* Device memory for a round of a GPU case. */
#include <string.h>

#include "check.h"

static ReticleGpuBlock blocks[64];
static size_t n_blocks;

void *check_gpu_alloc(Check *check, size_t size)
{
    CHECK(n_blocks < N_ELEMENTS(blocks));
    uint8_t *block = reticle_gpu_reserve(check->gpu, &blocks[n_blocks++], size, 1);
    CHECK(block);
    /* At the end, as far as the kernels' alignment allows. */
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

void *check_gpu_fetch(Check *check, const void *there, size_t size)
{
    ReticleError error;
    void *here = check_alloc(check, size);
    CHECK_THAT(reticle_gpu_download(check->gpu, here, there, size, &error), "%s", error.message);
    return here;
}

bool check_gpu_equals(Check *check, const void *there, const void *here, size_t size)
{
    return memcmp(check_gpu_fetch(check, there, size), here, size) == 0;
}

bool check_gpu_same_image(Check *check, const ReticleImage *there, const ReticleImage *here)
{
    if (!there->data || !here->data)
        return there->data == here->data;
    ReticleImage copy = *there;
    copy.data = check_gpu_fetch(check, there->data, span_of(there));
    bool same = true;
    for (int y = 0; y < here->height; y++)
        same &=
            memcmp(reticle_image_row(&copy, y), reticle_image_row(here, y), row_size(here)) == 0;
    return same;
}
