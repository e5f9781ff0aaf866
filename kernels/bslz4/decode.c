/* Decodes a bitshuffle chunk. Runs of blocks are decoded in parallel, and each block stays in the
 * L1 cache from decompression to output. */
#include <stdatomic.h>
#include <string.h>
#include <zstd.h>

#include "bslz4/bslz4_dsp.h"
#include "bslz4/chunk.h"
#include "core/parallel.h"

/* A frame of this many bytes is evicted from the cache before anything reads it, so it is written
 * with non-temporal stores. */
#define BYPASS_CACHE_SIZE ((size_t)16 << 20)

typedef struct {
    Bslz4Dsp dsp;
    Bslz4Layout layout;
    const ReticleBslz4 *codec;
    const uint8_t *chunk, *chunk_end;
    uint8_t *elements; /* NULL to verify without decoding */
    bool zstd;
    atomic_size_t first_damaged; /* the index of a block, or SIZE_MAX */
} Decoding;

static void note_damage(Decoding *job, size_t block)
{
    size_t known = job->first_damaged;
    while (block < known && !atomic_compare_exchange_weak(&job->first_damaged, &known, block)) {
    }
}

static bool decompress(const Decoding *job, int slot, const uint8_t *in, size_t in_size,
                       uint8_t *out, size_t out_size)
{
    if (job->zstd)
        return ZSTD_decompressDCtx(job->codec->zstd[slot], out, out_size, in, in_size) == out_size;
    return job->dsp.decompress(in, in_size, job->chunk_end, out, out_size);
}

static void decode_blocks(void *context, size_t task, int slot)
{
    Decoding *job = context;
    const Bslz4Layout *layout = &job->layout;
    const size_t element_size = layout->element_size;
    const bool bypass_cache = layout->n_elements * element_size >= BYPASS_CACHE_SIZE;
    const Bslz4Task work = bslz4_task(job->codec, layout, task, slot);

    const uint8_t *in = job->chunk + ((const size_t *)job->codec->tasks.data)[task];
    for (size_t block = work.first; block < work.end; block++) {
        const size_t n = bslz4_block_elements(layout, block), stored = bslz4_read_u32(in);
        in += BSLZ4_LENGTH_SIZE;
        if (!decompress(job, slot, in, stored, work.planes, n * element_size)) {
            note_damage(job, block);
            break;
        }
        in += stored;
        if (job->elements)
            bslz4_unshuffle(&job->dsp, work.planes, work.rows,
                            job->elements + block * layout->block_elements * element_size, n,
                            element_size, bypass_cache);
    }
    job->dsp.fence();
}

static bool decode(ReticleBslz4 *codec, const void *chunk, size_t chunk_size, void *elements,
                   size_t n_elements, size_t element_size, bool zstd, int n_threads,
                   ReticleError *error)
{
    Decoding job = {.codec = codec,
                    .chunk = chunk,
                    .elements = elements,
                    .zstd = zstd,
                    .first_damaged = SIZE_MAX};
    const Bslz4Layout *layout = &job.layout;
    if (!bslz4_read_layout(chunk, chunk_size, n_elements, element_size, &job.layout, error) ||
        (!zstd && !bslz4_check_ratio(chunk_size, n_elements * element_size, error)) ||
        !bslz4_reserve(codec, layout, n_threads, error) ||
        !bslz4_walk(chunk, chunk_size, layout, codec->tasks.data, error))
        return false;

    job.chunk_end = job.chunk + chunk_size;
    bslz4_dsp_init(&job.dsp);
    reticle_parallel_for(n_threads, layout->n_tasks, decode_blocks, &job);
    if (job.first_damaged != SIZE_MAX)
        return bslz4_fail_block(layout, job.first_damaged, error);
    if (elements && layout->leftover_size)
        memcpy(job.elements + n_elements * element_size - layout->leftover_size,
               job.chunk_end - layout->leftover_size, layout->leftover_size);
    return true;
}

bool reticle_bslz4_decode(ReticleBslz4 *codec, const void *chunk, size_t chunk_size, void *elements,
                          size_t n_elements, size_t element_size, int n_threads,
                          ReticleError *error)
{
    return decode(codec, chunk, chunk_size, elements, n_elements, element_size, false, n_threads,
                  error);
}

bool reticle_bslz4_verify(ReticleBslz4 *codec, const void *chunk, size_t chunk_size,
                          size_t n_elements, size_t element_size, int n_threads,
                          ReticleError *error)
{
    return decode(codec, chunk, chunk_size, NULL, n_elements, element_size, false, n_threads,
                  error);
}

bool bslz4_decode_zstd(ReticleBslz4 *codec, const void *chunk, size_t chunk_size, void *elements,
                       size_t n_elements, size_t element_size, int n_threads, ReticleError *error)
{
    for (int slot = 0; slot < reticle_parallel_slots(n_threads); slot++) {
        if (!codec->zstd[slot])
            codec->zstd[slot] = ZSTD_createDCtx();
        if (!codec->zstd[slot])
            return RETICLE_FAIL(error, NO_MEMORY, "out of memory for zstd");
    }
    return decode(codec, chunk, chunk_size, elements, n_elements, element_size, true, n_threads,
                  error);
}
