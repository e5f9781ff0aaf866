/* A byte for the packing, one for the format, two for the number of pixels, and the chunk. The fast
 * decoder, the check and the fused fold all have to agree with plain C on liblz4. */
#include <string.h>

#include "bslz4/kindred.h"
#include "core/cpu.h"
#include "fold/fused.h"
#include "fuzz.h"

static bool decode(const char *tier, const ReticlePacked *packed, const uint8_t *bytes, size_t size,
                   void *pixels)
{
    reticle_cpu_set_cap(tier, NULL);
    ReticleError error = {0};
    ReticleBslz4 *codec = reticle_bslz4_new(NULL);
    const bool sound =
        explained(reticle_packed_check(packed, bytes, size, &error) &&
                      reticle_packed_decode(codec, packed, bytes, size, pixels, 1, &error),
                  &error);
    if (packed->packing == RETICLE_PACKING_BSLZ4)
        require(sound == reticle_bslz4_verify(codec, bytes, size, packed->n_elements,
                                              packed->element_size, 1, NULL));
    reticle_bslz4_free(codec);
    return sound;
}

/* `frame` has no data if the chunk is damaged. */
static void compare_folds(const ReticleImage *frame, const uint8_t *bytes, size_t size)
{
    const size_t n = (size_t)frame->width,
                 room = reticle_projection_size(frame->width, 1, frame->format);
    const ReticleSentinel sentinel = reticle_sentinel_default(frame->format);
    void *fused = calloc(room, 1), *plain = calloc(room, 1);
    ReticleFold *folds[] = {reticle_fold_new(fused, frame->width, 1, frame->format, NULL),
                            reticle_fold_new(plain, frame->width, 1, frame->format, NULL)};
    ReticleFused *batch = reticle_fused_new(NULL);
    int culprit;
    const bool sound =
        reticle_fused_add(batch, bytes, size, n, reticle_format_info(frame->format)->size, NULL) &&
        reticle_fused_fold(batch, folds[0], sentinel, 1, &culprit, NULL);
    require(sound == (frame->data != NULL) &&
            (!sound || reticle_fold_add(folds[1], frame, 1, sentinel, 1, NULL)));
    reticle_fold_finish(folds[0]);
    reticle_fold_finish(folds[1]);
    require(!sound || memcmp(fused, plain, room) == 0);
    reticle_fused_free(batch);
    free(fused);
    free(plain);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 4)
        return 0;
    const ReticleFormat format = (ReticleFormat)(data[1] % RETICLE_N_INTEGER_FORMATS);
    const ReticlePacked packed = {(ReticlePacking)(data[0] % (RETICLE_PACKING_BARE_LZ4 + 1)),
                                  1 + (data[2] | (size_t)data[3] << 8),
                                  reticle_format_info(format)->size,
                                  0,
                                  false,
                                  false};
    const size_t room = packed.n_elements * packed.element_size;
    void *reference = malloc(room), *pixels = malloc(room);
    const bool by_reference = decode("c", &packed, data + 4, size - 4, reference),
               sound = decode("avx512", &packed, data + 4, size - 4, pixels);
    /* The two differ in how strictly they take the rules for the end of a block. */
    require(!sound || !by_reference || memcmp(reference, pixels, room) == 0);
    require(reticle_bslz4_measure(data + 4, size - 4, packed.n_elements, packed.element_size) <=
                size - 4 ||
            !sound || packed.packing != RETICLE_PACKING_BSLZ4);
    const ReticleImage frame =
        reticle_image_packed(sound ? pixels : NULL, (int)packed.n_elements, 1, format);
    if (packed.packing == RETICLE_PACKING_BSLZ4)
        compare_folds(&frame, data + 4, size - 4);
    free(reference);
    free(pixels);
    return 0;
}
