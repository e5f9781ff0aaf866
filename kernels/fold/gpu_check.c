/* A known case: one frame folded once as it is, and once as a chunk. */
#include <string.h>

#include "bslz4/bslz4.h"
#include "core/cuda/launch.h"
#include "fold/gpu.h"

#define WIDTH 19
#define HEIGHT 11
#define PIXELS ((size_t)WIDTH * HEIGHT)
#define FORMAT RETICLE_FORMAT_S16
/* Of 64-bit words: room for the projection. */
#define WORDS (2 * PIXELS)

static void *provide(void *memory, ReticleError *error)
{
    return memory;
}

static bool fold_there(ReticleGpu *gpu, const ReticleImage *frame, void *result, size_t size,
                       ReticleError *error)
{
    uint64_t *memory = gpu_scratch(gpu, 2 * WORDS * sizeof *memory);
    if (!memory)
        return reticle_gpu_is_sound(gpu, error);
    const ReticleImage copy = reticle_image_packed(memory + WORDS, WIDTH, HEIGHT, FORMAT);
    reticle_gpu_upload_image(gpu, &copy, frame);
    const ReticleSentinel sentinel = reticle_sentinel_default(FORMAT);
    uint8_t chunk[4 * PIXELS];
    ReticleBslz4 *codec = reticle_bslz4_new(error);
    ReticleGpuFold *fold = codec ? reticle_gpu_fold_new(gpu, error) : NULL;
    const size_t chunk_size =
        fold ? reticle_bslz4_encode(codec, frame->data, PIXELS, 2, 128, chunk, 1, error) : 0;
    const bool ran = chunk_size > 0 &&
                     reticle_gpu_fold_begin(fold, WIDTH, HEIGHT, FORMAT, provide, memory, error) &&
                     reticle_gpu_fold_add(fold, &copy, 1, sentinel, error) &&
                     reticle_gpu_fold_add_chunk(fold, chunk, chunk_size, 0, 1, sentinel, error) &&
                     reticle_gpu_fold_settle(fold, error) &&
                     reticle_gpu_download(gpu, result, memory, size, error);
    reticle_gpu_fold_free(fold);
    reticle_bslz4_free(codec);
    return ran;
}

bool reticle_gpu_fold_check(ReticleGpu *gpu, ReticleError *error)
{
    int16_t pixels[PIXELS];
    for (size_t i = 0; i < PIXELS; i++)
        pixels[i] = (int16_t)(i % 17 ? (int)(i * i % 23) - 3 : INT16_MIN);
    const ReticleImage frame = reticle_image_packed(pixels, WIDTH, HEIGHT, FORMAT);
    uint64_t here[WORDS], there[WORDS];
    const size_t size = reticle_projection_size(WIDTH, HEIGHT, FORMAT);
    ReticleFold *fold = reticle_fold_new(here, WIDTH, HEIGHT, FORMAT, error);
    const bool folded = fold && reticle_fold_add(fold, (ReticleImage[]){frame, frame}, 2,
                                                 reticle_sentinel_default(FORMAT), 1, error);
    reticle_fold_finish(fold);
    return folded && fold_there(gpu, &frame, there, size, error) &&
           gpu_verdict(memcmp(here, there, size) == 0, "folding", error);
}
