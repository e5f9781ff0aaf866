/* Converts HDF5's regular and irregular hyperslab selections to sets of planes. */
#include "selection.h"

#include "base/runsrc.h"

/* This limit replaces H5S_UNLIMITED, and keeps every product of indices within 64 bits. */
#define MAX_INDEX GST_RETICLE_RUN_MAX_FRAMES
/* The most pieces of an irregular selection. */
#define MAX_SPANS (1 << 22)

/* Consecutive planes of a bounding box, which are numbered within that box. */
typedef struct {
    guint64 first, n;
    guint64 k; /* the number of selected planes before `first` */
} Span;

void selection_clear(Selection *selection)
{
    g_clear_pointer(&selection->axes, g_free);
    g_clear_pointer(&selection->spans, g_array_unref);
}

static hsize_t selected_index(Hyperslab slab, guint64 k)
{
    return slab.start + k / slab.block * slab.stride + k % slab.block;
}

/* Returns the number of selected indices that are below `end`. */
static guint64 n_selected_below(Hyperslab slab, guint64 end)
{
    const guint64 length = end > slab.start ? end - slab.start : 0;
    return MIN(length / slab.stride * slab.block + MIN(length % slab.stride, slab.block), slab.n);
}

void selection_of_stack(Selection *selection, const Stack *stack)
{
    *selection = (Selection){.n_axes = stack->rank - 2,
                             .axes = g_new(Hyperslab, (gsize)stack->rank),
                             .n_planes = stack->n_planes,
                             .area = {0, 0, stack->layout.width, stack->layout.height}};
    for (int i = 0; i < selection->n_axes; i++)
        selection->axes[i] = (Hyperslab){0, 1, 1, stack->size[i]};
}

static bool make_hyperslab(hsize_t start, hsize_t stride, hsize_t count, hsize_t block,
                           bool may_be_unlimited, Hyperslab *slab)
{
    if (!may_be_unlimited && (count == H5S_UNLIMITED || block == H5S_UNLIMITED))
        return false;
    block = MIN(block, MAX_INDEX);
    stride = count == 1 ? block : MIN(stride, MAX_INDEX);
    if (start > MAX_INDEX || block == 0 || count == 0 || stride < block)
        return false;
    *slab = (Hyperslab){start, stride, block, MIN(count, MAX_INDEX / stride) * block};
    return true;
}

static bool read_regular(Selection *selection, hid_t space)
{
    hsize_t start[H5S_MAX_RANK], stride[H5S_MAX_RANK], count[H5S_MAX_RANK], block[H5S_MAX_RANK];
    if (H5Sget_regular_hyperslab(space, start, stride, count, block) < 0)
        return false;
    for (int i = 0; i < selection->n_axes + 2; i++)
        if (!make_hyperslab(start[i], stride[i], count[i], block[i],
                            i == 0 && selection->n_axes > 0, &selection->axes[i]))
            return false;
    return true;
}

static bool read_bounds(Selection *selection, hid_t space)
{
    hsize_t first[H5S_MAX_RANK], last[H5S_MAX_RANK];
    if (H5Sget_select_bounds(space, first, last) < 0)
        return false;
    for (int i = 0; i < selection->n_axes + 2; i++)
        if (!make_hyperslab(first[i], 1, 1, last[i] - first[i] + 1, false, &selection->axes[i]))
            return false;
    return true;
}

/* Sets the area and the number of planes from the hyperslabs of all dimensions. */
static bool measure(Selection *selection, hsize_t limit)
{
    const Hyperslab rows = selection->axes[selection->n_axes];
    const Hyperslab columns = selection->axes[selection->n_axes + 1];
    if (rows.stride != rows.block || columns.stride != columns.block ||
        rows.start + rows.n > G_MAXINT || columns.start + columns.n > G_MAXINT)
        return false;
    selection->area = (Area){(int)columns.start, (int)rows.start, (int)columns.n, (int)rows.n};
    guint64 n = 1;
    for (int i = selection->n_axes - 1; i >= 0; i--) {
        Hyperslab *axis = &selection->axes[i];
        if (i == 0)
            axis->n = MIN(n_selected_below(*axis, limit), MAX_INDEX / n);
        if (!g_uint64_checked_mul(&n, n, axis->n) || n > MAX_INDEX)
            return false;
    }
    selection->n_planes = n;
    return true;
}

/* Like selection_find(), but takes no notice of the spans. */
static bool find_in_box(const Selection *selection, const hsize_t *coordinates, guint64 *k)
{
    *k = 0;
    for (int i = 0; i < selection->n_axes; i++) {
        const Hyperslab axis = selection->axes[i];
        const guint64 before = n_selected_below(axis, coordinates[i]);
        if (n_selected_below(axis, coordinates[i] + 1) == before)
            return false;
        *k = *k * axis.n + before;
    }
    return true;
}

/* Adds the planes of the block whose opposite corners are `first` and `last`. */
static bool add_block(Selection *selection, const hsize_t *first, const hsize_t *last)
{
    const int n_axes = selection->n_axes;
    for (int i = n_axes; i < n_axes + 2; i++)
        if (first[i] != selection->axes[i].start || last[i] - first[i] + 1 != selection->axes[i].n)
            return false;
    hsize_t at[H5S_MAX_RANK];
    memcpy(at, first, (size_t)n_axes * sizeof *at);
    for (;;) {
        Span span = {.n = last[n_axes - 1] - first[n_axes - 1] + 1};
        if (!find_in_box(selection, at, &span.first) || selection->spans->len == MAX_SPANS)
            return false;
        g_array_append_val(selection->spans, span);
        int i = n_axes - 2;
        for (; i >= 0 && at[i] == last[i]; i--)
            at[i] = first[i];
        if (i < 0)
            return true;
        at[i]++;
    }
}

static int compare_spans(const void *first, const void *second)
{
    const Span *a = first, *b = second;
    return (a->first > b->first) - (a->first < b->first);
}

static bool read_spans(Selection *selection, hid_t space)
{
    const hssize_t n_blocks = H5Sget_select_hyper_nblocks(space);
    if (selection->n_axes == 0 || n_blocks <= 0 || n_blocks > MAX_SPANS)
        return false;
    const size_t rank = (size_t)selection->n_axes + 2;
    g_autofree hsize_t *corners = g_new(hsize_t, 2 * rank * (size_t)n_blocks);
    if (H5Sget_select_hyper_blocklist(space, 0, (hsize_t)n_blocks, corners) < 0)
        return false;
    selection->spans = g_array_new(FALSE, FALSE, sizeof(Span));
    for (size_t i = 0; i < (size_t)n_blocks; i++)
        if (!add_block(selection, corners + 2 * i * rank, corners + (2 * i + 1) * rank))
            return false;
    g_array_sort(selection->spans, compare_spans);
    const guint64 n_in_box = selection->n_planes;
    selection->n_planes = 0;
    for (guint i = 0; i < selection->spans->len; i++) {
        Span *span = &g_array_index(selection->spans, Span, i);
        if (span->n > n_in_box - span->first)
            return false;
        span->k = selection->n_planes;
        selection->n_planes += span->n;
    }
    return true;
}

bool selection_read(Selection *selection, hid_t space, hsize_t limit)
{
    *selection = (Selection){0};
    const int rank = H5Sget_simple_extent_ndims(space);
    if (rank < 2 || H5Sget_select_type(space) != H5S_SEL_HYPERSLABS)
        return false;
    selection->n_axes = rank - 2;
    selection->axes = g_new0(Hyperslab, (gsize)rank);
    if (H5Sis_regular_hyperslab(space) > 0)
        return read_regular(selection, space) && measure(selection, limit);
    return read_bounds(selection, space) && measure(selection, limit) &&
           read_spans(selection, space);
}

/* Returns the last span whose `k`, or else whose `first`, is at most `value`, or the first span if
 * there is none. */
static const Span *find_span(const GArray *spans, guint64 value, bool by_k)
{
    guint low = 0, high = spans->len;
    while (high - low > 1) {
        const guint middle = low + (high - low) / 2;
        const Span *span = &g_array_index(spans, Span, middle);
        if ((by_k ? span->k : span->first) <= value)
            low = middle;
        else
            high = middle;
    }
    return &g_array_index(spans, Span, low);
}

bool selection_find(const Selection *selection, const hsize_t *coordinates, guint64 *k)
{
    if (!find_in_box(selection, coordinates, k))
        return false;
    if (!selection->spans)
        return true;
    const Span *span = find_span(selection->spans, *k, false);
    if (*k < span->first || *k - span->first >= span->n)
        return false;
    *k = span->k + (*k - span->first);
    return true;
}

void selection_coordinates(const Selection *selection, guint64 k, hsize_t *coordinates)
{
    if (selection->spans) {
        const Span *span = find_span(selection->spans, k, true);
        k = span->first + (k - span->k);
    }
    for (int i = selection->n_axes - 1; i >= 0; i--) {
        const Hyperslab axis = selection->axes[i];
        coordinates[i] = selected_index(axis, k % axis.n);
        k /= axis.n;
    }
}

guint64 selection_planes_per_block(const Selection *selection)
{
    if (selection->n_axes == 0 || selection->n_planes == 0 || selection->spans)
        return MAX(selection->n_planes, 1);
    const Hyperslab first = selection->axes[0];
    return selection->n_planes / first.n * MIN(first.block, first.n);
}

bool selection_fits(const Selection *selection, const Stack *stack)
{
    const Area area = selection->area;
    if (selection->n_axes != stack->rank - 2 || area.x + area.width > stack->layout.width ||
        area.y + area.height > stack->layout.height)
        return false;
    for (int i = 1; i < selection->n_axes && selection->n_planes > 0; i++)
        if (selected_index(selection->axes[i], selection->axes[i].n - 1) >= stack->size[i])
            return false;
    return true;
}
