/* Fuzzes the chunk decoders. An input is one byte for the packing, one for the pixel format, two
 * for the number of pixels, and then the chunk. The best tier's decoder, the verifier and the fused
 * fold must all agree with the plain C decoder, which uses liblz4. */
#include <string.h>

#include "bslz4/codecs.h"
#include "core/cpu.h"
#include "fold/bitsliced_dsp.h"
#include "fold/fused.h"
#include "fuzz.h"

/* Decodes on the best tier up to `tier`, and returns whether the chunk is valid. */
static bool decode(const char *tier, const ReticlePacked *packed, const uint8_t *bytes, size_t size,
                   void *pixels)
{
    reticle_cpu_set_cap(tier, NULL);
    ReticleError error = {0};
    ReticleBslz4 *codec = reticle_bslz4_new(NULL);
    const bool valid =
        explained(reticle_packed_check(packed, bytes, size, &error) &&
                      reticle_packed_decode(codec, packed, bytes, size, pixels, 1, &error),
                  &error);
    if (packed->packing == RETICLE_PACKING_BSLZ4)
        require(valid == reticle_bslz4_verify(codec, bytes, size, packed->n_elements,
                                              packed->element_size, 1, NULL));
    reticle_bslz4_free(codec);
    return valid;
}

/* Enough copies of a chunk for a full pass of the bit-sliced fold, whose blocks are decompressed in
 * pairs, and one more that is decompressed alone. */
#define N_COPIES (BITSLICED_PASS_FRAMES + 1)

/* Compares the fused fold of copies of the chunk with the plain fold of its decoded `frame`, which
 * has no data if the chunk is damaged. */
static void compare_folds(const char *tier, const ReticleImage *frame, const uint8_t *bytes,
                          size_t size)
{
    reticle_cpu_set_cap(tier, NULL);
    const size_t n = (size_t)frame->width,
                 n_bytes = reticle_projection_size(frame->width, 1, frame->format);
    const ReticleSentinel sentinel = reticle_sentinel_default(frame->format);
    void *fused = calloc(n_bytes, 1), *plain = calloc(n_bytes, 1);
    ReticleFold *folds[] = {reticle_fold_new(fused, frame->width, 1, frame->format, NULL),
                            reticle_fold_new(plain, frame->width, 1, frame->format, NULL)};
    ReticleFused *batch = reticle_fused_new(NULL);
    int damaged;
    ReticleImage frames[N_COPIES];
    bool valid = true;
    for (int i = 0; i < N_COPIES; i++) {
        frames[i] = *frame;
        valid &= reticle_fused_add(batch, bytes, size, n, reticle_format_info(frame->format)->size,
                                   NULL);
    }
    valid = valid && reticle_fused_fold(batch, folds[0], sentinel, 1, &damaged, NULL);
    require(valid == (frame->data != NULL) &&
            (!valid || reticle_fold_add(folds[1], frames, N_COPIES, sentinel, 1, NULL)));
    reticle_fold_finish(folds[0]);
    reticle_fold_finish(folds[1]);
    require(!valid || memcmp(fused, plain, n_bytes) == 0);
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
    const size_t n_bytes = packed.n_elements * packed.element_size;
    void *reference = malloc(n_bytes), *pixels = malloc(n_bytes);
    const bool by_reference = decode("c", &packed, data + 4, size - 4, reference),
               valid = decode("avx512", &packed, data + 4, size - 4, pixels);
    /* One decoder may refuse what the other accepts, because they differ in how strictly they apply
     * LZ4's rules for the end of a block. */
    require(!valid || !by_reference || memcmp(reference, pixels, n_bytes) == 0);
    require(reticle_bslz4_measure(data + 4, size - 4, packed.n_elements, packed.element_size) <=
                size - 4 ||
            !valid || packed.packing != RETICLE_PACKING_BSLZ4);
    const ReticleImage frame =
        reticle_image_packed(valid ? pixels : NULL, (int)packed.n_elements, 1, format);
    if (packed.packing == RETICLE_PACKING_BSLZ4)
        compare_folds(size % 2 ? "avx2" : "avx512-nogfni", &frame, data + 4, size - 4);
    free(reference);
    free(pixels);
    return 0;
}
