/* Encodes a bitshuffle + LZ4 chunk. Each run of blocks is written at its worst-case offset, so that
 * threads need not wait for each other. The gaps are closed afterwards. */
#include <assert.h>
#include <lz4.h>
#include <string.h>

#include "bslz4/bslz4_dsp.h"
#include "bslz4/chunk.h"
#include "core/parallel.h"

typedef struct {
    Bslz4Dsp dsp;
    Bslz4Layout layout;
    const ReticleBslz4 *codec;
    const uint8_t *elements;
    uint8_t *chunk;
} Encoding;

static size_t worst_block_size(const Bslz4Layout *layout)
{
    const size_t decoded = bslz4_block_elements(layout, 0) * layout->element_size;
    return BSLZ4_LENGTH_SIZE + (size_t)LZ4_compressBound((int)decoded);
}

static uint8_t *task_output(const Encoding *job, size_t task)
{
    return job->chunk + RETICLE_BSLZ4_HEADER_SIZE +
           task * job->layout.blocks_per_task * worst_block_size(&job->layout);
}

static void encode_blocks(void *context, size_t task, int slot)
{
    const Encoding *job = context;
    const Bslz4Layout *layout = &job->layout;
    const size_t element_size = layout->element_size;
    const Bslz4Task work = bslz4_task(job->codec, layout, task, slot);

    uint8_t *const start = task_output(job, task);
    uint8_t *out = start;
    for (size_t block = work.first; block < work.end; block++) {
        const size_t n = bslz4_block_elements(layout, block);
        job->dsp.elements_to_rows(job->elements + block * layout->block_elements * element_size,
                                  work.rows, n, element_size);
        for (size_t byte = 0; byte < element_size; byte++)
            job->dsp.row_to_planes(work.rows + byte * n, work.planes + byte * n, n);
        /* Compression cannot fail when the output has room for LZ4_compressBound(). */
        const int size = (int)(n * element_size);
        const int stored =
            LZ4_compress_default((const char *)work.planes, (char *)out + BSLZ4_LENGTH_SIZE, size,
                                 LZ4_compressBound(size));
        assert(stored > 0);
        bslz4_write_u32(out, (uint32_t)stored);
        out += BSLZ4_LENGTH_SIZE + stored;
    }
    ((size_t *)job->codec->tasks.data)[task] = (size_t)(out - start);
}

size_t reticle_bslz4_bound(size_t n_elements, size_t element_size, size_t block_elements)
{
    Bslz4Layout layout;
    if (!bslz4_layout_init(&layout, n_elements, element_size, block_elements, NULL))
        return 0;
    return RETICLE_BSLZ4_HEADER_SIZE + layout.n_blocks * worst_block_size(&layout) +
           layout.leftover_size;
}

size_t reticle_bslz4_encode(ReticleBslz4 *codec, const void *elements, size_t n_elements,
                            size_t element_size, size_t block_elements, void *chunk, int n_threads,
                            ReticleError *error)
{
    Encoding job = {.codec = codec, .elements = elements, .chunk = chunk};
    const Bslz4Layout *layout = &job.layout;
    if (!bslz4_layout_init(&job.layout, n_elements, element_size, block_elements, error) ||
        !bslz4_reserve(codec, layout, n_threads, error))
        return 0;

    bslz4_dsp_init(&job.dsp);
    bslz4_write_header(chunk, layout);
    reticle_parallel_for(n_threads, layout->n_tasks, encode_blocks, &job);

    const size_t *written = codec->tasks.data;
    size_t size = RETICLE_BSLZ4_HEADER_SIZE;
    for (size_t task = 0; task < layout->n_tasks; task++) {
        memmove(job.chunk + size, task_output(&job, task), written[task]);
        size += written[task];
    }
    if (layout->leftover_size)
        memcpy(job.chunk + size, job.elements + n_elements * element_size - layout->leftover_size,
               layout->leftover_size);
    return size + layout->leftover_size;
}
