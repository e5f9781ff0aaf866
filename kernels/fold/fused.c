/* Decodes and folds a batch of chunks block by block. With a vector tier, the blocks are folded as
 * bit planes (see bitsliced_dsp.h). Otherwise, and for floats and the variance, each block is
 * decoded to pixels and folded by the plain kernels. */
#include "fold/fused.h"

#include <assert.h>
#include <stdatomic.h>
#include <string.h>

#include "bslz4/bslz4_dsp.h"
#include "bslz4/index.h"
#include "config.h"
#include "core/cpu.h"
#include "core/parallel.h"
#include "core/util.h"
#include "fold/bitsliced_dsp.h"
#include "fold/fold_private.h"

/* The largest block, in pixels, that is folded bit-sliced. The accumulators take 20 bytes per
 * pixel, and those of a larger block would not stay in the cache. */
#define MAX_BITSLICED_PIXELS ((size_t)64 << 10)
/* While one frame's block is decompressed, the block of the frame this many further on is
 * prefetched. */
#define FRAMES_AHEAD 2
/* The bytes per pixel of a block's sum, count and maximum. The scratch memory holds that result
 * twice, as planes and as numbers, and the rows of the sum in between. */
#define RESULT_SIZE (sizeof(int64_t) + 2 * sizeof(uint32_t))
#define SPARE_BYTES_PER_PIXEL (sizeof(int64_t) + 2 * RESULT_SIZE)

_Static_assert(RETICLE_FUSED_MAX_CHUNKS <= BITSLICED_MAX_FRAMES,
               "a batch must fit the bit-sliced accumulators");

typedef struct {
    const uint8_t *bytes, *end;
    Bslz4Layout layout;
    ReticleScratch task_starts;
} Chunk;

struct ReticleFused {
    Chunk chunks[RETICLE_FUSED_MAX_CHUNKS];
    int n_chunks;
    ReticleScratch index, scratch;
};

ReticleFused *reticle_fused_new(ReticleError *error)
{
    return reticle_alloc_zeroed(1, sizeof(ReticleFused), error);
}

void reticle_fused_free(ReticleFused *batch)
{
    if (!batch)
        return;
    for (size_t i = 0; i < N_ELEMENTS(batch->chunks); i++)
        reticle_scratch_clear(&batch->chunks[i].task_starts);
    reticle_scratch_clear(&batch->index);
    reticle_scratch_clear(&batch->scratch);
    reticle_free(batch);
}

bool reticle_fused_add_indexed(ReticleFused *batch, const ReticleBslz4Index *index,
                               ReticleError *error)
{
    if (batch->n_chunks == RETICLE_FUSED_MAX_CHUNKS)
        return RETICLE_FAIL(error, TOO_LARGE, "a batch holds %d chunks at most",
                            RETICLE_FUSED_MAX_CHUNKS);
    Chunk *own = &batch->chunks[batch->n_chunks];
    own->layout = index->layout;
    size_t *starts =
        reticle_scratch_reserve(&own->task_starts, own->layout.n_tasks, sizeof *starts, error);
    if (!starts)
        return false;
    for (size_t task = 0; task < own->layout.n_tasks; task++)
        starts[task] = bslz4_index_find(index, task * own->layout.blocks_per_task);
    own->bytes = index->chunk;
    own->end = own->bytes + index->chunk_size;
    batch->n_chunks++;
    return true;
}

bool reticle_fused_add(ReticleFused *batch, const void *chunk, size_t chunk_size, size_t n_elements,
                       size_t element_size, ReticleError *error)
{
    const ReticleBslz4Index *index =
        bslz4_index_in(&batch->index, chunk, chunk_size, n_elements, element_size, error);
    return index && reticle_fused_add_indexed(batch, index, error);
}

void reticle_fused_empty(ReticleFused *batch)
{
    batch->n_chunks = 0;
}

/* Consecutive chunks of a batch that have the same block size, and so can be folded together. */
typedef struct {
    ReticleFold *fold;
    const Chunk *chunks;
    int n_chunks;
    Bslz4Dsp codec;
    const BitslicedDsp *bitsliced; /* NULL to decode each block and fold its pixels */
    uint8_t *scratch;
    size_t slot_size, columns_size;
    _Atomic uint64_t damage; /* the smallest (chunk << 32 | block) that is damaged */
} Group;

/* One thread's position in its run of blocks. */
typedef struct {
    Group *group;
    const uint8_t *next[RETICLE_FUSED_MAX_CHUNKS]; /* each chunk's next block */
    uint8_t *planes, *columns, *spare;
    size_t block, n; /* the current block, and its number of pixels */
} Cursor;

/* Decompresses the current block of chunk `index`, and returns the number of planes written. Only
 * the bit-sliced path can get fewer than all. A damaged block is recorded, and folded as
 * garbage. */
static int decompress(Cursor *cursor, int index)
{
    assert(cursor->next[index]);
    Group *group = cursor->group;
    const Chunk *chunk = &group->chunks[index];
    const uint8_t *in = cursor->next[index] + BSLZ4_LENGTH_SIZE;
    const size_t stored = bslz4_read_u32(cursor->next[index]),
                 size = cursor->n * chunk->layout.element_size;
    cursor->next[index] = in + stored;
    /* A batch reads more streams than the hardware prefetcher can follow. */
    const int later = index + FRAMES_AHEAD;
    const uintptr_t ahead =
        (uintptr_t)cursor->next[later < group->n_chunks ? later : later - group->n_chunks];
    for (size_t at = 0; at < stored + (size_t)2 * RETICLE_ALIGNMENT; at += RETICLE_ALIGNMENT)
        __builtin_prefetch((const void *)(ahead + at));
    const int all = 8 * (int)chunk->layout.element_size;
    int n_planes = 0;
    if (group->bitsliced)
        n_planes = group->codec.decompress_planes(in, stored, chunk->end, cursor->planes,
                                                  cursor->n / 8, all);
    else if (group->codec.decompress(in, stored, chunk->end, cursor->planes, size))
        n_planes = all;
    if (n_planes > 0)
        return n_planes;
    const uint64_t own = (uint64_t)index << 32 | cursor->block;
    for (uint64_t known = group->damage;
         own < known && !atomic_compare_exchange_weak(&group->damage, &known, own);) {
    }
    return all;
}

static FoldRun run_of(const Cursor *cursor)
{
    const Group *group = cursor->group;
    return fold_run_at(&group->fold->projection, group->fold->squares,
                       cursor->block * group->chunks->layout.block_elements);
}

/* The fold_* functions of one block return its number of overloads. */
static uint64_t fold_pixels(Cursor *cursor)
{
    const Group *group = cursor->group;
    const ReticleFold *fold = group->fold;
    const size_t element_size = group->chunks->layout.element_size;
    uint64_t n_overloads = 0;
    for (int index = 0; index < group->n_chunks; index++) {
        decompress(cursor, index);
        bslz4_unshuffle(&group->codec, cursor->planes, cursor->spare, cursor->planes, cursor->n,
                        element_size, false);
        const void *pixels = cursor->planes;
        n_overloads += fold_dsp_add(&fold->dsp, fold->projection.format, run_of(cursor), &pixels, 1,
                                    0, cursor->n, &fold->limits);
    }
    return n_overloads;
}

/* Converts the planes of `n_rows` bytes per pixel to `n` numbers of `number_size` bytes, with sign
 * extension. */
static void planes_to_numbers(const Bslz4Dsp *codec, const uint8_t *planes, size_t n_rows,
                              uint8_t *rows, void *numbers, size_t n, size_t number_size)
{
    assert(n_rows >= 1 && n_rows <= number_size);
    for (size_t row = 0; row < n_rows; row++)
        codec->planes_to_row(planes + row * n, rows + row * n, n);
    const int8_t *last = (const int8_t *)rows + (n_rows - 1) * n;
    uint8_t *restrict signs = rows + n_rows * n;
    for (size_t i = 0; n_rows < number_size && i < n; i++)
        signs[i] = last[i] < 0 ? UINT8_MAX : 0;
    for (size_t row = n_rows + 1; row < number_size; row++)
        memcpy(rows + row * n, signs, n);
    codec->rows_to_elements(rows, numbers, n, number_size, false);
}

/* Accumulates the block of every chunk. Nearly every series has an upper limit, and nearly no block
 * exceeds it. So if there is no other limit, the block is first folded with no comparisons, and
 * folded again with them only if its maximum turns out to be too large. */
static uint64_t accumulate_bit_planes(Cursor *cursor, const BitslicedBlock *block)
{
    const Group *group = cursor->group;
    const BitslicedDsp *dsp = group->bitsliced;
    if (!block->limits->has_lower && block->limits->highest >= 0) {
        const uint8_t *starts[RETICLE_FUSED_MAX_CHUNKS];
        memcpy(starts, cursor->next, sizeof starts);
        dsp->begin(block, group->n_chunks);
        for (int index = 0; index < group->n_chunks; index++)
            dsp->add(block, cursor->planes, decompress(cursor, index));
        if (!block->limits->has_upper || !dsp->may_have_overloads(block))
            return 0;
        memcpy(cursor->next, starts, sizeof starts);
    }
    uint64_t n_overloads = 0;
    dsp->begin(block, group->n_chunks);
    for (int index = 0; index < group->n_chunks; index++)
        n_overloads += dsp->add_limited(block, cursor->planes, decompress(cursor, index));
    return n_overloads;
}

static uint64_t fold_bit_planes(Cursor *cursor)
{
    const Group *group = cursor->group;
    const ReticleFormat format = group->fold->projection.format;
    const BitslicedBlock block = {cursor->columns, cursor->n / 8, format, &group->fold->limits};
    const uint64_t n_overloads = accumulate_bit_planes(cursor, &block);

    const size_t n = round_up(cursor->n, (size_t)8 * RETICLE_ALIGNMENT),
                 size = reticle_format_info(format)->size;
    uint8_t *rows = cursor->spare, *numbers = rows + sizeof(int64_t) * n,
            *planes = numbers + RESULT_SIZE * n;
    const BitslicedPlanes out = {planes, planes + 8 * n, planes + 12 * n, n / 8};
    const FoldRun result = {
        .sum = (int64_t *)numbers, .count = (uint32_t *)(numbers + 8 * n), .max = numbers + 12 * n};
    const size_t sum_size = group->bitsliced->end(&block, out);
    planes_to_numbers(&group->codec, out.sum, sum_size, rows, result.sum, n, sizeof *result.sum);
    planes_to_numbers(&group->codec, out.count, BITSLICED_COUNT_PLANES / 8, rows, result.count, n,
                      sizeof *result.count);
    planes_to_numbers(&group->codec, out.max, size, rows, result.max, n, size);
    group->fold->dsp.merge[format](run_of(cursor), result, 0, cursor->n);
    return n_overloads;
}

static void fold_blocks(void *context, size_t task, int slot)
{
    Group *group = context;
    const Bslz4Layout *layout = &group->chunks->layout;
    Cursor cursor = {.group = group, .planes = group->scratch + (size_t)slot * group->slot_size};
    cursor.columns = cursor.planes + layout->scratch_size;
    cursor.spare = cursor.columns + group->columns_size;
    for (int index = 0; index < group->n_chunks; index++)
        cursor.next[index] = group->chunks[index].bytes +
                             ((const size_t *)group->chunks[index].task_starts.data)[task];
    const size_t end = min_size((task + 1) * layout->blocks_per_task, layout->n_blocks);
    uint64_t n_overloads = 0;
    for (cursor.block = task * layout->blocks_per_task; cursor.block < end; cursor.block++) {
        cursor.n = bslz4_block_elements(layout, cursor.block);
        n_overloads += group->bitsliced ? fold_bit_planes(&cursor) : fold_pixels(&cursor);
    }
    group->fold->n_overloads += n_overloads;
}

static const BitslicedDsp *choose_bitsliced_dsp(void)
{
#if HAVE_X86
    if (reticle_cpu_flags() & RETICLE_CPU_AVX512)
        return &bitsliced_dsp_avx512;
    if (reticle_cpu_flags() & RETICLE_CPU_AVX2)
        return &bitsliced_dsp_avx2;
#elif HAVE_NEON
    if (reticle_cpu_flags() & RETICLE_CPU_NEON)
        return &bitsliced_dsp_neon;
#endif
    return NULL;
}

static bool fold_group(Group *group, ReticleScratch *scratch, int n_threads, ReticleError *error)
{
    const Bslz4Layout *layout = &group->chunks->layout;
    const size_t n = round_up(min_size(layout->block_elements, layout->n_elements),
                              (size_t)8 * RETICLE_ALIGNMENT);
    ReticleFold *fold = group->fold;
    const bool can_slice = n <= MAX_BITSLICED_PIXELS && !fold->squares &&
                           reticle_format_info(fold->projection.format)->is_integer;
    bslz4_dsp_init(&group->codec);
    group->bitsliced = can_slice ? choose_bitsliced_dsp() : NULL;
    group->columns_size =
        group->bitsliced ? round_up(group->bitsliced->size(n / 8), RETICLE_ALIGNMENT) : 0;
    group->slot_size = layout->scratch_size + group->columns_size +
                       n * (group->bitsliced ? SPARE_BYTES_PER_PIXEL : layout->element_size);
    group->scratch = reticle_scratch_reserve_zeroed(
        scratch,
        min_size((size_t)reticle_parallel_slots(n_threads), layout->n_tasks) * group->slot_size, 1,
        error);
    if (!group->scratch)
        return false;
    reticle_parallel_for(n_threads, layout->n_tasks, fold_blocks, group);

    const void *leftovers[RETICLE_FUSED_MAX_CHUNKS];
    for (int index = 0; index < group->n_chunks; index++)
        leftovers[index] = group->chunks[index].end - layout->leftover_size;
    const FoldRun run = fold_run_at(&fold->projection, fold->squares, layout->n_elements / 8 * 8);
    fold->n_overloads += fold_dsp_add(&fold_dsp_c, fold->projection.format, run, leftovers,
                                      group->n_chunks, 0, layout->n_elements % 8, &fold->limits);
    if (group->damage != UINT64_MAX)
        return bslz4_fail_block(layout, group->damage & UINT32_MAX, error);
    return true;
}

bool reticle_fused_fold(ReticleFused *batch, ReticleFold *fold, ReticleSentinel sentinel,
                        int n_threads, int *culprit, ReticleError *error)
{
    const Chunk *chunks = batch->chunks;
    const int n_chunks = batch->n_chunks;
    batch->n_chunks = 0;
    *culprit = -1;
    for (int i = 0; i < n_chunks; i++)
        if (chunks[i].layout.n_elements != fold->n_pixels ||
            chunks[i].layout.element_size != reticle_format_info(fold->projection.format)->size)
            return RETICLE_FAIL(error, INVALID, "chunk %d of the batch does not fit the projection",
                                i);
    if (!fold_prepare(fold, (uint64_t)n_chunks, sentinel, error))
        return false;
    for (int first = 0, end = 0; first < n_chunks; first = end) {
        while (end < n_chunks &&
               chunks[end].layout.block_elements == chunks[first].layout.block_elements)
            end++;
        Group group = {
            .fold = fold, .chunks = chunks + first, .n_chunks = end - first, .damage = UINT64_MAX};
        if (!fold_group(&group, &batch->scratch, n_threads, error)) {
            *culprit = group.damage == UINT64_MAX ? -1 : first + (int)(group.damage >> 32);
            return false;
        }
    }
    return true;
}
