/* Writes the NeXus tree with the frames or projections under /entry/data, and decides when the file
 * is committed. */
#include "writer.h"

#include "../nexus.h"
#include "../table/table.h"
#include "accounting.h"
#include "base/masks.h"
#include "config.h"
#include "core/convert.h"
#include "description.h"
#include "fold/variance.h"
#include "memory/codec.h"
#include "meta/projectionmeta.h"
#include "meta/series.h"

/* The microseconds from a change to its commit. This leaves the other half of the second that the
 * manual promises to a slow disk and to the frame that is being written. */
#define COMMIT_DELAY (G_USEC_PER_SEC / 2)

/* The stacks, in the order in which a commit makes them grow. hdf5src counts projections by the
 * last, so the others are never shorter. */
typedef enum {
    DATA,
    SHADOW,
    MASK,
    VARIANCE,
    SQUARES,
    UPPER_SQUARES,
    COUNT,
    SUM,
    MAXIMUM,
    N_STACKS,
} StackName;

struct Writer {
    GstReticleLayout layout;
    GstStructure *metadata; /* of the current series */
    bool compress;
    ReticleBslz4 *codec;
    ReticleScratch pixels; /* a frame after decoding it or removing the padding of its rows */
    GThread *timer;

    /* The lock guards the rest, and is taken before the HDF5 lock. */
    GMutex lock;
    GCond changed; /* signals `commit_time` and `closing` */
    Output *output;
    Accounting *accounting;
    Description *description; /* NULL in a file with no pixels */
    Table *table;
    Chunked stacks[N_STACKS];
    guint64 n_added, n_committed;
    gint64 commit_time; /* monotonic, in microseconds; 0 if nothing waits for a commit */
    bool closing;
    ReticleError failure; /* the first one; its code is RETICLE_ERROR_NONE until then */
    bool is_half_written; /* the failure came in the middle of a change, so no commit may follow */
};

#define LOCK_SCOPE(writer) \
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&(writer)->lock)

static bool has_integers(const Writer *writer)
{
    return reticle_format_info(writer->layout.format)->is_integer;
}

static bool add_stack(Writer *writer, StackName name, const char *path, hid_t type,
                      ReticleError *error)
{
    const bool compressed =
        name == DATA ? writer->layout.media == GST_RETICLE_MEDIA_BSLZ4 : writer->compress;
    const ChunkedOptions options = {
        .type = type,
        .rank = 2,
        .shape = (hsize_t[]){(hsize_t)writer->layout.height, (hsize_t)writer->layout.width},
        .is_stack = true,
        .stage = 1 + (int)name,
        .whole_planes = name == DATA,
        .compression = compressed ? COMPRESSION_BSLZ4 : COMPRESSION_NONE,
    };
    return output_add_chunked(writer->output, path, &options, &writer->stacks[name], error);
}

/* The sentinel is recorded so that hdf5src restores it. A camera's frames have none, and their
 * largest value would otherwise be taken for the default sentinel. */
static bool add_stacks(Writer *writer, ReticleError *error)
{
    Output *output = writer->output;
    const hid_t pixel_type = h5_type_of(writer->layout.format),
                sum_type = has_integers(writer) ? H5T_STD_I64LE : H5T_IEEE_F64LE;
    if (writer->layout.media == GST_RETICLE_MEDIA_PROJECTION)
        return output_write_text_attribute(output, "/entry/data", "signal", "sum", error) &&
               add_stack(writer, SUM, "/entry/data/sum", sum_type, error) &&
               add_stack(writer, MAXIMUM, "/entry/data/max", pixel_type, error) &&
               add_stack(writer, COUNT, "/entry/data/count", H5T_STD_U32LE, error) &&
               add_stack(writer, MASK, "/entry/data/mask", H5T_STD_U8LE, error);
    g_autofree char *sentinel = gst_reticle_sentinel_to_string(writer->layout.sentinel);
    return output_write_text_attribute(output, "/entry/data", "signal", "data", error) &&
           add_stack(writer, DATA, "/entry/data/data", pixel_type, error) &&
           output_write_text_attribute(output, "/entry/data/data", H5_SENTINEL_ATTRIBUTE, sentinel,
                                       error);
}

static bool write_root_number(Writer *writer, const char *name, int value, ReticleError *error)
{
    H5_LOCK_SCOPE;
    return output_write_attribute(writer->output, "/", name, H5T_NATIVE_INT, 0, NULL, &value,
                                  error);
}

static bool add_data_group(Writer *writer, ReticleError *error)
{
    Output *output = writer->output;
    if (!output_write_text_attribute(output, "/entry", "default", "data", error) ||
        !output_add_group(output, "/entry/data", "NXdata", error) || !add_stacks(writer, error))
        return false;
    writer->description =
        description_new(output, &writer->layout, writer->metadata, writer->compress);
    return true;
}

static bool create_tree(Writer *writer, ReticleError *error)
{
    H5_LOCK_SCOPE;
    Output *output = writer->output;
    if (!write_root_number(writer, H5_VERSION_ATTRIBUTE, H5_FORMAT_VERSION, error) ||
        !write_root_number(writer, H5_COMPLETE_ATTRIBUTE, 0, error) ||
        !output_write_text_attribute(output, "/", "creator", PACKAGE " " VERSION, error) ||
        !output_write_text_attribute(output, "/", "default", "entry", error) ||
        !output_add_group(output, "/entry", "NXentry", error))
        return false;
    const bool has_pixels = writer->layout.media != GST_RETICLE_MEDIA_NONE;
    if (has_pixels && !add_data_group(writer, error))
        return false;
    writer->table = table_new(output, !has_pixels);
    writer->accounting = accounting_new(output, &writer->layout, writer->metadata, error);
    return writer->accounting != NULL;
}

/* Records a failure, and returns false. */
static bool fail(Writer *writer, bool is_half_written, const ReticleError *error)
{
    if (writer->failure.code == RETICLE_ERROR_NONE)
        writer->failure = *error;
    writer->is_half_written |= is_half_written;
    writer->commit_time = 0;
    return false;
}

/* Repeats an earlier failure, such as that of a commit by the timer. */
static bool check_usable(const Writer *writer, ReticleError *error)
{
    if (writer->failure.code == RETICLE_ERROR_NONE)
        return true;
    *error = writer->failure;
    return false;
}

static bool commit(Writer *writer, ReticleError *error)
{
    writer->commit_time = 0;
    if (!output_commit(writer->output, error))
        return fail(writer, true, error);
    writer->n_committed = writer->n_added;
    return true;
}

/* The first frame is committed at once, because the file is no HDF5 file until then. A commit that
 * is due is made here, because the timer may not get the lock while frames pour in. */
static bool commit_soon(Writer *writer, ReticleError *error)
{
    const gint64 now = g_get_monotonic_time();
    if (writer->n_committed == 0 || (writer->commit_time != 0 && now >= writer->commit_time))
        return commit(writer, error);
    if (writer->commit_time == 0) {
        writer->commit_time = now + COMMIT_DELAY;
        g_cond_signal(&writer->changed);
    }
    return true;
}

static gpointer commit_when_due(gpointer data)
{
    Writer *writer = data;
    LOCK_SCOPE(writer);
    while (!writer->closing) {
        ReticleError error;
        if (writer->commit_time == 0)
            g_cond_wait(&writer->changed, &writer->lock);
        else if (g_get_monotonic_time() < writer->commit_time)
            g_cond_wait_until(&writer->changed, &writer->lock, writer->commit_time);
        else
            commit(writer, &error);
    }
    return NULL;
}

static void stop_timer(Writer *writer)
{
    g_mutex_lock(&writer->lock);
    writer->closing = true;
    g_cond_signal(&writer->changed);
    g_mutex_unlock(&writer->lock);
    g_clear_pointer(&writer->timer, g_thread_join);
}

static void close_datasets(Writer *writer)
{
    H5_LOCK_SCOPE;
    g_clear_pointer(&writer->accounting, accounting_free);
    g_clear_pointer(&writer->description, description_free);
    g_clear_pointer(&writer->table, table_free);
    for (int name = 0; name < N_STACKS; name++)
        chunked_close(&writer->stacks[name]);
}

static void writer_free(Writer *writer)
{
    close_datasets(writer);
    g_clear_pointer(&writer->output, output_free);
    reticle_bslz4_free(writer->codec);
    reticle_scratch_clear(&writer->pixels);
    gst_clear_structure(&writer->metadata);
    g_mutex_clear(&writer->lock);
    g_cond_clear(&writer->changed);
    g_free(writer);
}

static bool start_timer(Writer *writer, ReticleError *error)
{
    g_autoptr(GError) cause = NULL;
    writer->timer = g_thread_try_new("commit", commit_when_due, writer, &cause);
    if (!writer->timer)
        return RETICLE_FAIL(error, NO_MEMORY, "%s", cause->message);
    return true;
}

Writer *writer_new(int descriptor, const GstReticleLayout *layout, const GstStructure *metadata,
                   bool compress, ReticleError *error)
{
    Writer *writer = g_new0(Writer, 1);
    g_mutex_init(&writer->lock);
    g_cond_init(&writer->changed);
    writer->layout = *layout;
    writer->compress = compress && layout->media == GST_RETICLE_MEDIA_PROJECTION;
    writer->metadata =
        metadata ? gst_structure_copy(metadata) : gst_structure_new_empty(GST_RETICLE_SERIES_START);
    writer->output = output_new(descriptor, error);
    if (writer->output && create_tree(writer, error) && start_timer(writer, error))
        return writer;
    writer_free(writer);
    return NULL;
}

bool writer_accepts(const Writer *writer, const GstReticleLayout *layout)
{
    return gst_reticle_layout_same_shape(&writer->layout, layout) &&
           reticle_sentinel_equal(writer->layout.sentinel, layout->sentinel) &&
           (writer->layout.media == GST_RETICLE_MEDIA_PROJECTION) ==
               (layout->media == GST_RETICLE_MEDIA_PROJECTION);
}

/* Returns the frame's pixels, decoded and with no padding between rows, or NULL on failure. */
static const void *packed_pixels(Writer *writer, const GstReticleLayout *layout,
                                 const GstReticleFrame *frame, ReticleError *error)
{
    const size_t n_pixels = gst_reticle_layout_pixels(layout),
                 pixel_size = gst_reticle_layout_pixel_size(layout);
    if (layout->media != GST_RETICLE_MEDIA_BSLZ4 &&
        frame->image.stride == (ptrdiff_t)pixel_size * layout->width)
        return frame->image.data;
    void *pixels = reticle_scratch_reserve(&writer->pixels, n_pixels, pixel_size, error);
    if (!pixels)
        return NULL;
    if (layout->media != GST_RETICLE_MEDIA_BSLZ4) {
        const ReticleImage packed =
            reticle_image_packed(pixels, layout->width, layout->height, layout->format);
        reticle_convert_copy(&frame->image, &packed);
        return pixels;
    }
    if (!gst_reticle_codec_ensure(&writer->codec, error) ||
        !reticle_bslz4_decode(writer->codec, frame->map.data, frame->map.size, pixels, n_pixels,
                              pixel_size, 1, error))
        return NULL;
    return pixels;
}

static bool account_for_frame(Writer *writer, GstBuffer *buffer, ReticleError *error)
{
    H5_LOCK_SCOPE;
    return accounting_add_frame(writer->accounting, buffer, error);
}

bool writer_add_results(Writer *writer, GstBuffer *buffer, ReticleError *error)
{
    LOCK_SCOPE(writer);
    if (!check_usable(writer, error))
        return false;
    if (!account_for_frame(writer, buffer, error) ||
        !table_add(writer->table, buffer, writer->n_added, error))
        return fail(writer, true, error);
    writer->n_added++;
    return commit_soon(writer, error);
}

/* The file's first frame decides whether the dataset is compressed. */
bool writer_add_frame(Writer *writer, const GstReticleLayout *layout, const GstReticleFrame *frame,
                      ReticleError *error)
{
    const size_t n_pixels = gst_reticle_layout_pixels(layout),
                 pixel_size = gst_reticle_layout_pixel_size(layout);
    const bool compressed_file = writer->layout.media == GST_RETICLE_MEDIA_BSLZ4;
    const bool stays_compressed = compressed_file && layout->media == GST_RETICLE_MEDIA_BSLZ4;
    const void *bytes = frame->map.data;
    size_t size = frame->map.size;
    if (stays_compressed) {
        if (!reticle_bslz4_check(bytes, size, n_pixels, pixel_size, error))
            return false;
    } else {
        bytes = packed_pixels(writer, layout, frame, error);
        size = n_pixels * pixel_size;
        if (!bytes)
            return false;
    }

    LOCK_SCOPE(writer);
    if (!check_usable(writer, error))
        return false;
    Chunked *stack = &writer->stacks[DATA];
    const bool written = compressed_file
                             ? chunked_append_chunk(stack, bytes, size, stays_compressed, error)
                             : chunked_write(stack, bytes, error);
    if (!written)
        return fail(writer, stack->n_planes != writer->n_added, error);
    if (!account_for_frame(writer, frame->buffer, error) ||
        !table_add(writer->table, frame->buffer, writer->n_added, error) ||
        !description_add_row(writer->description, layout, frame->buffer, 1, error))
        return fail(writer, true, error);
    writer->n_added++;
    return commit_soon(writer, error);
}

static bool add_shadow_stack(Writer *writer, ReticleError *error)
{
    H5_LOCK_SCOPE;
    return add_stack(writer, SHADOW, "/entry/data/shadow", H5T_STD_U8LE, error);
}

/* The dataset is created with the first shadow, and has a plane of zeros for each projection that
 * has none. */
static bool add_shadow(Writer *writer, GstBuffer *projection, ReticleError *error)
{
    GstBuffer *shadow =
        gst_reticle_shadow_get(projection, gst_reticle_layout_pixels(&writer->layout));
    g_auto(GstReticleBytes) mapped = {0};
    const void *marks = gst_reticle_bytes_map(&mapped, shadow, GST_MAP_READ);
    Chunked *stack = &writer->stacks[SHADOW];
    if (!marks)
        return stack->dataset <= 0 || chunked_write(stack, NULL, error);
    if (stack->dataset <= 0 && !add_shadow_stack(writer, error))
        return false;
    while (stack->n_planes < writer->n_added)
        if (!chunked_write(stack, NULL, error))
            return false;
    return chunked_write(stack, marks, error);
}

static bool add_mask(Writer *writer, GstBuffer *projection, ReticleError *error)
{
    g_autoptr(GstBuffer) mask =
        gst_reticle_mask_get_or_make(projection, &writer->layout, writer->metadata, error);
    g_auto(GstReticleBytes) mapped = {0};
    return mask && gst_reticle_bytes_map_or_fail(&mapped, mask, GST_MAP_READ, error) &&
           chunked_write(&writer->stacks[MASK], mapped.map.data, error);
}

static bool has_upper_squares(const Writer *writer)
{
    return reticle_squares_size(1, 1, writer->layout.format) > sizeof(uint64_t);
}

static bool add_variance_stacks(Writer *writer, ReticleError *error)
{
    H5_LOCK_SCOPE;
    if (!add_stack(writer, VARIANCE, "/entry/data/variance", H5T_IEEE_F64LE, error))
        return false;
    if (!has_integers(writer))
        return add_stack(writer, SQUARES, "/entry/data/" NEXUS_DEVIATIONS, H5T_IEEE_F64LE, error);
    return add_stack(writer, SQUARES, "/entry/data/" NEXUS_SQUARES, H5T_STD_U64LE, error) &&
           (!has_upper_squares(writer) ||
            add_stack(writer, UPPER_SQUARES, "/entry/data/" NEXUS_UPPER_SQUARES, H5T_STD_U64LE,
                      error));
}

/* The variance is computed band by band, to save memory. */
static bool write_variance(Writer *writer, const ReticleProjection *projection, const void *squares,
                           ReticleError *error)
{
    Chunked *stack = &writer->stacks[VARIANCE];
    const size_t width = (size_t)projection->width, height = (size_t)projection->height;
    double *band =
        reticle_scratch_reserve(&writer->pixels, stack->band_rows * width, sizeof *band, error);
    bool written = band != NULL;
    for (size_t row = 0; written && row < height; row += stack->band_rows) {
        reticle_projection_variances(projection, squares, row * width,
                                     MIN(stack->band_rows, height - row) * width, band);
        written = chunked_write_band(stack, row, band, error);
    }
    return written;
}

/* The squares are stored beside the variance, so that files of shards merge exactly. */
static bool add_variance(Writer *writer, const GstReticleFrame *frame, ReticleError *error)
{
    g_auto(GstReticleBytes) mapped = {0};
    const uint64_t *squares = gst_reticle_bytes_map(
        &mapped, gst_reticle_squares_get(frame->buffer, &writer->layout), GST_MAP_READ);
    if (!squares)
        return true;
    if (writer->n_added == 0 && !add_variance_stacks(writer, error))
        return false;
    return write_variance(writer, &frame->projection, squares, error) &&
           chunked_write(&writer->stacks[SQUARES], squares, error) &&
           (!has_upper_squares(writer) ||
            chunked_write(&writer->stacks[UPPER_SQUARES],
                          squares + gst_reticle_layout_pixels(&writer->layout), error));
}

static bool account_for_projection(Writer *writer, GstBuffer *buffer,
                                   const GstReticleProjectionFacts *facts, ReticleError *error)
{
    H5_LOCK_SCOPE;
    return accounting_add_projection(writer->accounting, buffer, facts, error);
}

bool writer_add_projection(Writer *writer, const GstReticleFrame *frame,
                           const GstReticleProjectionFacts *facts, ReticleError *error)
{
    LOCK_SCOPE(writer);
    if (!check_usable(writer, error))
        return false;
    const bool has_variance = gst_reticle_squares_get(frame->buffer, &writer->layout) != NULL;
    if (writer->n_added > 0 && has_variance != (writer->stacks[VARIANCE].dataset > 0))
        return RETICLE_FAIL(error, INVALID,
                            "projections with and without a variance cannot share a file");
    const ReticleProjection *projection = &frame->projection;
    if (!chunked_write(&writer->stacks[SUM], projection->sum, error) ||
        !chunked_write(&writer->stacks[MAXIMUM], projection->max, error) ||
        !chunked_write(&writer->stacks[COUNT], projection->count, error) ||
        !add_shadow(writer, frame->buffer, error) || !add_mask(writer, frame->buffer, error) ||
        !add_variance(writer, frame, error) ||
        !account_for_projection(writer, frame->buffer, facts, error) ||
        !description_add_row(writer->description, &writer->layout, frame->buffer, facts->frames,
                             error) ||
        !table_add(writer->table, frame->buffer, writer->n_added, error))
        return fail(writer, true, error);
    writer->n_added++;
    return commit(writer, error);
}

static bool account_for_event(Writer *writer, GstEvent *event, ReticleError *error)
{
    H5_LOCK_SCOPE;
    return accounting_add_event(writer->accounting, event, error);
}

bool writer_add_event(Writer *writer, GstEvent *event, ReticleError *error)
{
    LOCK_SCOPE(writer);
    if (!check_usable(writer, error))
        return false;
    if (gst_event_has_name(event, GST_RETICLE_SERIES_START)) {
        gst_structure_free(writer->metadata);
        writer->metadata = gst_structure_copy(gst_event_get_structure(event));
    }
    if (!account_for_event(writer, event, error) ||
        (writer->description && !description_add_event(writer->description, event, error)))
        return fail(writer, true, error);
    return writer->n_added == 0 || commit_soon(writer, error);
}

void writer_take_warnings(Writer *writer, GArray *warnings)
{
    if (writer->description)
        description_take_warnings(writer->description, warnings);
}

static bool finish_accounting(Writer *writer, bool run_complete, ReticleError *error)
{
    H5_LOCK_SCOPE;
    return accounting_finish(writer->accounting, run_complete, error);
}

/* There are three commits. The frames go first, in case the disk has no room for the rest, and the
 * mark goes last, so that a file which has it has everything. */
static bool commit_all(Writer *writer, bool run_complete, ReticleError *error)
{
    if (!writer->is_half_written && writer->n_added > 0)
        commit(writer, error);
    if (!check_usable(writer, error))
        return false;
    if (writer->n_added == 0)
        return RETICLE_FAIL(error, WRITE, "nothing was written");
    if (!finish_accounting(writer, run_complete, error) ||
        (writer->description && !description_finish(writer->description, error)) ||
        !commit(writer, error))
        return false;
    if (!run_complete)
        return true;
    return write_root_number(writer, H5_COMPLETE_ATTRIBUTE, 1, error) && commit(writer, error);
}

bool writer_finish(Writer *writer, bool run_complete, guint64 *n_stored, GArray *warnings,
                   ReticleError *error)
{
    stop_timer(writer);
    const bool finished = commit_all(writer, run_complete, error);
    *n_stored = writer->n_committed;
    writer_take_warnings(writer, warnings);
    writer_free(writer);
    return finished;
}
