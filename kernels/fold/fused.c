/* Decodes and folds a batch of chunks block by block. With a vector tier, the blocks are folded as
 * bit planes (see bitsliced_dsp.h). Otherwise, and for floats and the variance, each block is
 * decoded to pixels and folded by the plain kernels. */
#include "fold/fused.h"

#include <assert.h>
#include <stdatomic.h>
#include <string.h>

#include "bslz4/bslz4_dsp.h"
#include "bslz4/index.h"
#include "core/parallel.h"
#include "core/tiers.h"
#include "core/util.h"
#include "fold/bitsliced_dsp.h"
#include "fold/fold_private.h"

/* The largest block, in pixels, that is folded bit-sliced. The accumulators take about 30 bytes per
 * pixel, and those of a larger block would not stay in the cache. */
#define MAX_BITSLICED_PIXELS ((size_t)64 << 10)
/* While one frame's block is decompressed, the block of the frame this many further on is
 * prefetched. */
#define FRAMES_AHEAD BITSLICED_PASS_FRAMES
/* The bytes per pixel of a block's result at most, and of the rows that convert its sum from planes
 * to numbers. */
#define SPARE_BYTES_PER_PIXEL (sizeof(int64_t) + sizeof(uint32_t) + 1 + sizeof(int64_t))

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

/* Returns the current block of chunk `index`, and steps past it. */
static Bslz4Block take_block(Cursor *cursor, int index, uint8_t *out)
{
    assert(cursor->next[index]);
    const Group *group = cursor->group;
    Bslz4Block block = {.in = cursor->next[index] + BSLZ4_LENGTH_SIZE,
                        .in_size = bslz4_read_u32(cursor->next[index]),
                        .readable_end = group->chunks[index].end,
                        .out = out};
    cursor->next[index] = block.in + block.in_size;
    /* A batch reads more streams than the hardware prefetcher can follow. */
    block.upcoming = cursor->next[(index + FRAMES_AHEAD) % group->n_chunks];
    return block;
}

/* A damaged block is recorded, and folded as garbage. */
static void note_damage(const Cursor *cursor, int index)
{
    Group *group = cursor->group;
    const uint64_t own = (uint64_t)index << 32 | cursor->block;
    for (uint64_t known = group->damage;
         own < known && !atomic_compare_exchange_weak(&group->damage, &known, own);) {
    }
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
        const Bslz4Block block = take_block(cursor, index, cursor->planes);
        for (size_t at = 0; at < block.in_size + RETICLE_ALIGNMENT; at += RETICLE_ALIGNMENT)
            __builtin_prefetch((const void *)((uintptr_t)block.upcoming + at));
        if (!group->codec.decompress(block.in, block.in_size, block.readable_end, block.out,
                                     cursor->n * element_size))
            note_damage(cursor, index);
        bslz4_unshuffle(&group->codec, cursor->planes, cursor->spare, cursor->planes, cursor->n,
                        element_size, false);
        const void *pixels = cursor->planes;
        n_overloads += fold_dsp_add(&fold->dsp, fold->projection.format, run_of(cursor), &pixels, 1,
                                    0, cursor->n, &fold->limits);
    }
    return n_overloads;
}

/* Decompresses the current block of the chunks of one pass, from chunk `first` on. */
static BitslicedPass decompress_pass(Cursor *cursor, int first)
{
    const Group *group = cursor->group;
    const Bslz4Layout *layout = &group->chunks->layout;
    BitslicedPass pass = {.planes = cursor->planes,
                          .stride = layout->scratch_size,
                          .first_frame = first,
                          .n_frames = min_int(group->n_chunks - first, BITSLICED_PASS_FRAMES)};
    Bslz4Block blocks[BITSLICED_PASS_FRAMES];
    for (int i = 0; i < pass.n_frames; i++)
        blocks[i] = take_block(cursor, first + i, pass.planes + (size_t)i * pass.stride);
    group->codec.decompress_planes(blocks, pass.n_frames, cursor->n / 8,
                                   8 * (int)layout->element_size, pass.n_planes);
    for (int i = 0; i < pass.n_frames; i++) {
        if (pass.n_planes[i] == 0) {
            note_damage(cursor, first + i);
            pass.n_planes[i] = 1;
        }
    }
    return pass;
}

/* Accumulates the block of every chunk, and returns the number of overloads if `is_limited`. */
static uint64_t accumulate(Cursor *cursor, const BitslicedBlock *block, bool is_limited)
{
    const BitslicedDsp *dsp = cursor->group->bitsliced;
    uint64_t n_overloads = 0;
    dsp->begin(block);
    for (int first = 0; first < cursor->group->n_chunks; first += BITSLICED_PASS_FRAMES) {
        const BitslicedPass pass = decompress_pass(cursor, first);
        if (is_limited)
            n_overloads += dsp->add_limited(block, &pass);
        else
            dsp->add(block, &pass);
    }
    return n_overloads;
}

/* Nearly every series has an upper limit, and nearly no block exceeds it. So if there is no other
 * limit, the block is first folded with no comparisons, and folded again with them only if its
 * maximum turns out to be too large. */
static uint64_t accumulate_within_limits(Cursor *cursor, const BitslicedBlock *block)
{
    if (!block->limits->has_lower && block->limits->highest >= 0) {
        const uint8_t *starts[RETICLE_FUSED_MAX_CHUNKS];
        memcpy(starts, cursor->next, sizeof starts);
        accumulate(cursor, block, false);
        if (!block->limits->has_upper || !cursor->group->bitsliced->may_have_overloads(block))
            return 0;
        memcpy(cursor->next, starts, sizeof starts);
    }
    return accumulate(cursor, block, true);
}

static uint64_t fold_bit_planes(Cursor *cursor)
{
    const Group *group = cursor->group;
    const BitslicedBlock block = {
        .columns = cursor->columns,
        .plane_size = cursor->n / 8,
        .format = group->fold->projection.format,
        .limits = &group->fold->limits,
        .n_frames = group->n_chunks,
        .run = run_of(cursor),
    };
    const uint64_t n_overloads = accumulate_within_limits(cursor, &block);

    const size_t n = round_up(cursor->n, (size_t)8 * RETICLE_ALIGNMENT);
    uint8_t *rows = cursor->spare;
    BitslicedResult result = {.sum = rows + sizeof(int64_t) * n};
    result.max = result.sum + sizeof(int64_t) * n;
    result.left_out = result.max + sizeof(uint32_t) * n;
    group->bitsliced->end(&block, &result, n / 8);
    bslz4_unshuffle(&group->codec, result.sum, rows, result.sum, n, result.sum_size, false);
    bslz4_unshuffle(&group->codec, result.max, rows, result.max, n, result.max_size, false);
    bslz4_unshuffle(&group->codec, result.left_out, rows, result.left_out, n, 1, false);
    group->bitsliced->merge(&block, &result);
    return n_overloads;
}

static void fold_blocks(void *context, size_t task, int slot)
{
    Group *group = context;
    const Bslz4Layout *layout = &group->chunks->layout;
    Cursor cursor = {.group = group, .planes = group->scratch + (size_t)slot * group->slot_size};
    cursor.columns = cursor.planes + BITSLICED_PASS_FRAMES * layout->scratch_size;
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

static const BitslicedDsp *choose_bitsliced_dsp(unsigned flags)
{
    return CPU_HIGHEST_TIER(flags, &bitsliced_dsp, NULL);
}

static bool fold_group(Group *group, ReticleScratch *scratch, int n_threads, ReticleError *error)
{
    const Bslz4Layout *layout = &group->chunks->layout;
    const size_t n = round_up(min_size(layout->block_elements, layout->n_elements),
                              (size_t)8 * RETICLE_ALIGNMENT);
    ReticleFold *fold = group->fold;
    const bool can_slice = n <= MAX_BITSLICED_PIXELS && !fold->squares &&
                           reticle_format_info(fold->projection.format)->is_integer;
    /* On bit planes, most of the time goes to LZ4's sequences. */
    const unsigned flags = can_slice ? cpu_flags_for_scalar_code() : reticle_cpu_flags();
    bslz4_dsp_init_for(&group->codec, flags);
    group->bitsliced = can_slice ? choose_bitsliced_dsp(flags) : NULL;
    group->columns_size =
        group->bitsliced ? round_up(group->bitsliced->size(n / 8), RETICLE_ALIGNMENT) : 0;
    group->slot_size = BITSLICED_PASS_FRAMES * layout->scratch_size + group->columns_size +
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
