/* Reads, checks and writes the framing of a chunk, and owns the codec's scratch memory. */
#include "bslz4/chunk.h"

#include <assert.h>
#include <inttypes.h>
#include <zstd.h>

#include "bslz4/bslz4_dsp.h"
#include "core/parallel.h"
#include "core/util.h"

/* The format's default block: about this many bytes, but at least this many elements. */
#define DEFAULT_BLOCK_SIZE 8192
#define MIN_DEFAULT_BLOCK_ELEMENTS 128
/* If compressed blocks average fewer bytes than SHORT_BLOCK_SIZE, bslz4_walk() prefetches the next
 * PREFETCH_SIZE bytes. Both affect only speed. */
#define SHORT_BLOCK_SIZE 2048
#define PREFETCH_SIZE 4096
/* LZ4 cannot compress by more than this: one byte of match length stands for at most 255 bytes. */
#define MAX_LZ4_RATIO 255
/* Decoded bytes per task of the parallel-for: enough to outweigh the cost of scheduling a task. */
#define TASK_SIZE ((size_t)256 << 10)

ReticleBslz4 *reticle_bslz4_new(ReticleError *error)
{
    return reticle_alloc_zeroed(1, sizeof(ReticleBslz4), error);
}

void reticle_bslz4_free(ReticleBslz4 *codec)
{
    if (!codec)
        return;
    reticle_scratch_clear(&codec->tasks);
    reticle_scratch_clear(&codec->blocks);
    reticle_scratch_clear(&codec->shuffled);
    for (int slot = 0; slot < RETICLE_MAX_THREADS; slot++)
        ZSTD_freeDCtx(codec->zstd[slot]);
    reticle_free(codec);
}

bool bslz4_reserve(ReticleBslz4 *codec, const Bslz4Layout *layout, int n_threads,
                   ReticleError *error)
{
    const size_t n_slots = min_size((size_t)reticle_parallel_slots(n_threads), layout->n_tasks);
    return reticle_scratch_reserve(&codec->tasks, layout->n_tasks, sizeof(size_t), error) &&
           reticle_scratch_reserve(&codec->blocks, 2 * n_slots, layout->scratch_size, error);
}

Bslz4Task bslz4_task(const ReticleBslz4 *codec, const Bslz4Layout *layout, size_t index, int slot)
{
    assert(index < layout->n_tasks);
    assert(2 * ((size_t)slot + 1) * layout->scratch_size <= codec->blocks.capacity);
    const size_t first = index * layout->blocks_per_task;
    uint8_t *planes = (uint8_t *)codec->blocks.data + 2 * (size_t)slot * layout->scratch_size;
    return (Bslz4Task){first, min_size(first + layout->blocks_per_task, layout->n_blocks), planes,
                       planes + layout->scratch_size};
}

static bool check_sizes(size_t n_elements, size_t element_size, ReticleError *error)
{
    if (element_size == 0)
        return RETICLE_FAIL(error, INVALID, "the element size is 0");
    /* The factor of 16 keeps the size of an incompressible chunk from overflowing too. */
    if (n_elements > SIZE_MAX / 16 / element_size)
        return RETICLE_FAIL(error, TOO_LARGE,
                            "%zu elements of %zu bytes do not fit the address space", n_elements,
                            element_size);
    return true;
}

bool bslz4_layout_init(Bslz4Layout *layout, size_t n_elements, size_t element_size,
                       size_t block_elements, ReticleError *error)
{
    if (!check_sizes(n_elements, element_size, error))
        return false;
    if (block_elements == 0) {
        block_elements = DEFAULT_BLOCK_SIZE / element_size / 8 * 8;
        if (block_elements < MIN_DEFAULT_BLOCK_ELEMENTS)
            block_elements = MIN_DEFAULT_BLOCK_ELEMENTS;
    }
    if (block_elements % 8 != 0)
        return RETICLE_FAIL(error, INVALID, "a block of %zu elements is not a multiple of 8",
                            block_elements);
    if (block_elements > RETICLE_BSLZ4_MAX_BLOCK_SIZE / element_size)
        return RETICLE_FAIL(error, TOO_LARGE,
                            "a block of %zu elements is past the limit of %zu bytes",
                            block_elements, RETICLE_BSLZ4_MAX_BLOCK_SIZE);

    const size_t shuffled = n_elements / 8 * 8;
    *layout = (Bslz4Layout){
        .n_elements = n_elements,
        .element_size = element_size,
        .block_elements = block_elements,
        .n_blocks = divide_up(shuffled, block_elements),
        .leftover_size = n_elements % 8 * element_size,
        .blocks_per_task = divide_up(TASK_SIZE, block_elements * element_size),
        .scratch_size = round_up(min_size(block_elements, shuffled) * element_size + BSLZ4_SLACK,
                                 RETICLE_ALIGNMENT),
    };
    layout->n_tasks = divide_up(layout->n_blocks, layout->blocks_per_task);
    return true;
}

size_t bslz4_block_elements(const Bslz4Layout *layout, size_t block)
{
    return min_size(layout->block_elements,
                    layout->n_elements / 8 * 8 - block * layout->block_elements);
}

bool bslz4_check_ratio(size_t stored_size, size_t decoded_size, ReticleError *error)
{
    if (decoded_size / MAX_LZ4_RATIO > stored_size)
        return RETICLE_FAIL(
            error, DAMAGED,
            "the chunk is cut off or damaged: its %zu bytes cannot hold the announced %zu",
            stored_size, decoded_size);
    return true;
}

bool bslz4_fail_block(const Bslz4Layout *layout, size_t block, ReticleError *error)
{
    return RETICLE_FAIL(
        error, DAMAGED,
        "the chunk is damaged: block %zu of %zu does not inflate to the announced size", block,
        layout->n_blocks);
}

bool bslz4_check_announced(const uint8_t *chunk, size_t chunk_size, size_t n_elements,
                           size_t element_size, ReticleError *error)
{
    if (!check_sizes(n_elements, element_size, error))
        return false;
    if (chunk_size < RETICLE_BSLZ4_HEADER_SIZE)
        return RETICLE_FAIL(error, DAMAGED,
                            "the chunk is cut off: %zu bytes do not hold its header", chunk_size);
    const uint64_t decoded_size = (uint64_t)bslz4_read_u32(chunk) << 32 | bslz4_read_u32(chunk + 4);
    if (decoded_size != n_elements * element_size)
        return RETICLE_FAIL(error, DAMAGED,
                            "the chunk's header announces %" PRIu64
                            " decoded bytes, but %zu pixels of %zu bytes take %zu",
                            decoded_size, n_elements, element_size, n_elements * element_size);
    return true;
}

bool bslz4_read_layout(const uint8_t *chunk, size_t chunk_size, size_t n_elements,
                       size_t element_size, Bslz4Layout *layout, ReticleError *error)
{
    if (!bslz4_check_announced(chunk, chunk_size, n_elements, element_size, error))
        return false;
    /* As in the reference HDF5 filter, a block size of 0 means the default. */
    const size_t block_size = bslz4_read_u32(chunk + 8);
    if (block_size % element_size != 0 ||
        !bslz4_layout_init(layout, n_elements, element_size, block_size / element_size, NULL))
        return RETICLE_FAIL(error, DAMAGED,
                            "the chunk's header announces blocks of %zu bytes, which is not a "
                            "multiple of 8 pixels of %zu bytes, or is over %zu",
                            block_size, element_size, RETICLE_BSLZ4_MAX_BLOCK_SIZE);
    return true;
}

bool bslz4_read_header(const uint8_t *chunk, size_t chunk_size, size_t n_elements,
                       size_t element_size, Bslz4Layout *layout, ReticleError *error)
{
    return bslz4_read_layout(chunk, chunk_size, n_elements, element_size, layout, error) &&
           bslz4_check_ratio(chunk_size, n_elements * element_size, error);
}

void bslz4_write_header(uint8_t *chunk, const Bslz4Layout *layout)
{
    const uint64_t decoded_size = layout->n_elements * layout->element_size;
    bslz4_write_u32(chunk, (uint32_t)(decoded_size >> 32));
    bslz4_write_u32(chunk + 4, (uint32_t)decoded_size);
    bslz4_write_u32(chunk + 8, (uint32_t)(layout->block_elements * layout->element_size));
}

bool bslz4_walk(const uint8_t *chunk, size_t chunk_size, const Bslz4Layout *layout,
                size_t *task_starts, ReticleError *error)
{
    assert(chunk_size >= RETICLE_BSLZ4_HEADER_SIZE);
    size_t at = RETICLE_BSLZ4_HEADER_SIZE, fetched = 0;
    /* Each length depends on the one before it, so every block costs a cache miss. If the blocks
     * are short, prefetching every cache line is cheaper. */
    const bool prefetch = chunk_size / SHORT_BLOCK_SIZE < layout->n_blocks;
    for (size_t block = 0, next_task = 0; block < layout->n_blocks; block++) {
        if (task_starts && block == next_task) {
            *task_starts++ = at;
            next_task += layout->blocks_per_task;
        }
        for (; prefetch && fetched < min_size(at + PREFETCH_SIZE, chunk_size); fetched += 64)
            __builtin_prefetch(chunk + fetched);
        const size_t left = chunk_size - at;
        if (left < BSLZ4_LENGTH_SIZE || bslz4_read_u32(chunk + at) > left - BSLZ4_LENGTH_SIZE)
            return RETICLE_FAIL(
                error, DAMAGED,
                "the chunk is cut off or damaged: block %zu of %zu runs past its %zu bytes", block,
                layout->n_blocks, chunk_size);
        at += BSLZ4_LENGTH_SIZE + (size_t)bslz4_read_u32(chunk + at);
    }
    if (chunk_size - at != layout->leftover_size)
        return RETICLE_FAIL(error, DAMAGED,
                            "the chunk is %s: %zu bytes follow its last block, where %zu belong",
                            chunk_size - at < layout->leftover_size ? "cut off" : "too long",
                            chunk_size - at, layout->leftover_size);
    return true;
}

bool reticle_bslz4_check(const void *chunk, size_t chunk_size, size_t n_elements,
                         size_t element_size, ReticleError *error)
{
    Bslz4Layout layout;
    return bslz4_read_header(chunk, chunk_size, n_elements, element_size, &layout, error) &&
           bslz4_walk(chunk, chunk_size, &layout, NULL, error);
}

size_t reticle_bslz4_measure(const void *bytes, size_t available, size_t n_elements,
                             size_t element_size)
{
    Bslz4Layout layout;
    if (available < RETICLE_BSLZ4_HEADER_SIZE)
        return 0;
    if (!bslz4_read_layout(bytes, available, n_elements, element_size, &layout, NULL))
        return available;
    size_t at = RETICLE_BSLZ4_HEADER_SIZE;
    for (size_t block = 0; block < layout.n_blocks; block++) {
        if (at + BSLZ4_LENGTH_SIZE > available)
            return 0;
        const size_t stored = bslz4_read_u32((const uint8_t *)bytes + at);
        if (stored > 2 * layout.scratch_size) /* far beyond LZ4's worst expansion */
            return available;
        at += BSLZ4_LENGTH_SIZE + stored;
    }
    return at + layout.leftover_size <= available ? at + layout.leftover_size : 0;
}
