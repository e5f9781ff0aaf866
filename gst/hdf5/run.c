/* Counts a run's frames across its datasets, works out which of the planned ones are missing, and
 * reads frames and projections by number. */
#include "run.h"

#include "checksum.h"
#include "datasets.h"
#include "elements.h"
#include "memory/pool.h"
#include "meta/projectionmeta.h"
#include "meta/resultmeta.h"
#include "metadata.h"
#include "nexus.h"
#include "provenance.h"

#define GST_CAT_DEFAULT hdf5src_debug

/* A file of projections is opened as this stack, which has the projections' size and format. */
#define PROJECTION_STACK "/entry/data/max"

/* One of the run's datasets, held open. */
typedef struct {
    guint index; /* in `datasets` */
    Stack stack;
} Cursor;

struct Run {
    GstReticleRunInfo info;
    char *location;
    guint64 channel;
    char *channel_name; /* NULL if the file names no channels */
    int width, height;  /* of the first dataset's frames */
    GArray *datasets;   /* of DatasetEntry */
    /* Prefetching runs ahead of reading, and so may have reached the next data file. */
    Cursor reading, prefetching;
    Provenance provenance;
};

static DatasetEntry *dataset_at(const Run *run, guint index)
{
    return &g_array_index(run->datasets, DatasetEntry, index);
}

/* The master of an aborted run links to data files that were never written. Returns true, and sets
 * the run's warning, if that is the case here: some frames exist, and no file from index
 * `first_missing` on does. */
static bool accept_aborted_run(Run *run, guint first_missing)
{
    const guint n_datasets = run->datasets->len;
    for (guint i = first_missing; i < n_datasets; i++)
        if (g_file_test(dataset_at(run, i)->file, G_FILE_TEST_EXISTS))
            return false;
    const char *first = dataset_at(run, first_missing)->file;
    if (n_datasets - first_missing > 1)
        reticle_error_set(&run->info.warning, RETICLE_ERROR_NOT_FOUND, "%s to %s are missing",
                          first, dataset_at(run, n_datasets - 1)->file);
    else
        reticle_error_set(&run->info.warning, RETICLE_ERROR_NOT_FOUND, "%s is missing", first);
    return run->info.n_frames > 0;
}

/* Decides how many frames a virtual stack with absent sources contributes to the run. */
static bool count_incomplete_stack(const Run *run, const RunOptions *options, const Stack *stack,
                                   const Presence *presence, bool is_last, guint64 *n_frames,
                                   ReticleError *error)
{
    if (options->following) {
        *n_frames = presence->first_absent;
        return true;
    }
    const bool only_end_absent = is_last && presence->end <= presence->first_absent &&
                                 run->info.n_frames + presence->end > 0;
    if (!only_end_absent && !(options->allow_holes && presence->end > 0)) {
        *error = presence->cause;
        return false;
    }
    *n_frames = is_last ? presence->end : stack->size[FRAME];
    return true;
}

/* Appends a stack's frames to the run. `is_last` says that no dataset follows this one. */
static bool add_stack(Run *run, const RunOptions *options, Stack *stack, bool is_last,
                      ReticleError *error)
{
    GstReticleRunInfo *info = &run->info;
    if (run->channel >= stack->size[CHANNEL])
        return RETICLE_FAIL(error, INVALID,
                            "channel %" G_GUINT64_FORMAT
                            " is past its %llu channels, which count from 0",
                            run->channel, (unsigned long long)stack->size[CHANNEL]);
    Presence presence;
    if (!stack_find_presence(stack, run->channel, &presence, error))
        return false;
    guint64 n_frames = stack->size[FRAME];
    if (presence.first_absent < n_frames) {
        if (!count_incomplete_stack(run, options, stack, &presence, is_last, &n_frames, error))
            return false;
        info->n_missing = stack->size[FRAME] - n_frames;
        if (info->n_missing > 0)
            info->warning = presence.cause;
    }
    if (n_frames > GST_RETICLE_RUN_MAX_FRAMES - info->n_frames)
        return RETICLE_FAIL(error, TOO_LARGE, "it announces over %" G_GUINT64_FORMAT " frames",
                            GST_RETICLE_RUN_MAX_FRAMES);
    if (info->n_frames == 0) {
        run->width = stack->layout.width;
        run->height = stack->layout.height;
    }
    info->n_frames += n_frames;
    info->being_written = presence.being_written;
    /* A master may gain a link to another data file, and an extendible dataset more frames. */
    const bool is_data_file = !stack->is_virtual && !g_str_equal(stack->file_name, run->location);
    info->may_grow = is_data_file || stack->extendible;
    return true;
}

/* Opens every data file once, so that a bad one is reported before the work starts. The datasets
 * after the last usable one are dropped from the run. */
static bool count_frames(Run *run, const RunOptions *options, ReticleError *error)
{
    GstReticleRunInfo *info = &run->info;
    guint n_usable = 0;
    /* The frames that follow an incomplete or still growing file cannot be numbered yet. */
    while (n_usable < run->datasets->len && info->n_missing == 0 &&
           !(options->following && info->being_written)) {
        DatasetEntry *dataset = dataset_at(run, n_usable);
        dataset->first_frame = info->n_frames;
        g_auto(Stack) stack = {0};
        if (datasets_open(&stack, dataset->file, dataset->path, 0, error) &&
            add_stack(run, options, &stack, n_usable + 1 == run->datasets->len, error)) {
            n_usable++;
            continue;
        }
        const bool absent = error->code == RETICLE_ERROR_NOT_FOUND;
        if (!g_str_equal(dataset->file, run->location))
            reticle_error_prefix(error, "data file %s", dataset->file);
        if (options->following && info->n_frames > 0 &&
            (absent || error->code == RETICLE_ERROR_DAMAGED))
            info->warning = *error;
        else if (!absent || !accept_aborted_run(run, n_usable))
            return false;
        break;
    }
    g_array_set_size(run->datasets, n_usable);
    if (info->n_frames == 0)
        return RETICLE_FAIL(error, NOT_FOUND, "it holds no frames");
    return true;
}

/* `planned` is the number of frames that the detector was set to take, or 0 if that is unknown. */
static void compare_with_plan(Run *run, guint64 planned)
{
    GstReticleRunInfo *info = &run->info;
    /* Having fewer frames than planned is no fault in itself, because a virtual dataset may be
     * meant to show only some of them. */
    const bool may_be_cut_short = info->warning.code != RETICLE_ERROR_NONE || info->may_grow;
    if (planned > 0)
        info->may_grow = false;
    if (may_be_cut_short && planned > info->n_frames && info->n_missing == 0) {
        info->n_missing = planned - info->n_frames;
        if (info->warning.code == RETICLE_ERROR_NONE)
            reticle_error_set(&info->warning, RETICLE_ERROR_NOT_FOUND,
                              "no more of the planned %" G_GUINT64_FORMAT " were written", planned);
    }
    if (info->warning.code != RETICLE_ERROR_NONE)
        reticle_error_prefix(&info->warning, "%s: the run ends after %" G_GUINT64_FORMAT " frames",
                             run->location, info->n_frames);
}

static bool has_projections(hid_t file)
{
    return H5Lexists(file, "/entry/data/sum", H5P_DEFAULT) > 0 &&
           H5Lexists(file, "/entry/data/count", H5P_DEFAULT) > 0 &&
           H5Lexists(file, PROJECTION_STACK, H5P_DEFAULT) > 0;
}

/* Refuses a file that a later release of hdf5sink wrote in a newer layout. */
static bool check_format_version(hid_t file, ReticleError *error)
{
    const int version = h5_read_int_attribute(file, H5_VERSION_ATTRIBUTE, 0);
    if (version > H5_FORMAT_VERSION)
        return RETICLE_FAIL(
            error, UNSUPPORTED,
            "it has format version %d, and this release reads up to %d; upgrade gst-reticle",
            version, H5_FORMAT_VERSION);
    return true;
}

static bool scan_files(Run *run, const RunOptions *options, ReticleError *error)
{
    g_auto(H5Id) master = h5_open_file(run->location, NULL, error);
    bool unfinished;
    if (!master || !check_format_version(master, error) ||
        !checksum_verify_file(master, &unfinished, error) ||
        !metadata_find_channel(master, options->channel, &run->channel, &run->channel_name, error))
        return false;
    run->info.has_projections = !options->dataset && has_projections(master);
    const char *dataset = run->info.has_projections ? PROJECTION_STACK : options->dataset;
    run->datasets = datasets_find(master, run->location, dataset, error);
    if (!run->datasets || !count_frames(run, options, error))
        return false;
    compare_with_plan(run, options->dataset ? 0 : metadata_planned_frames(master));
    if (!provenance_read(&run->provenance, master, !options->dataset, options->following,
                         &run->info, error))
        return false;
    if (unfinished && run->info.warning.code == RETICLE_ERROR_NONE)
        reticle_error_set(&run->info.warning, RETICLE_ERROR_NOT_FOUND,
                          "%s is unfinished: its writer was interrupted, or is still at work",
                          run->location);
    return true;
}

Run *run_open(const RunOptions *options, GstReticleRunInfo *info, ReticleError *error)
{
    H5_LOCK_SCOPE;
    Run *run = g_new0(Run, 1);
    run->info.location = run->location = g_strdup(options->location);
    if (!scan_files(run, options, error)) {
        reticle_error_prefix(error, "%s", run->location);
        run_free(run);
        return NULL;
    }
    *info = run->info;
    return run;
}

void run_free(Run *run)
{
    H5_LOCK_SCOPE;
    stack_close(&run->reading.stack);
    stack_close(&run->prefetching.stack);
    g_clear_pointer(&run->datasets, g_array_unref);
    provenance_clear(&run->provenance);
    g_free(run->location);
    g_free(run->channel_name);
    g_free(run);
}

GstStructure *run_read_metadata(const Run *run, GArray *warnings)
{
    H5_LOCK_SCOPE;
    g_auto(H5Id) master = h5_open_file(run->location, NULL, NULL);
    GstStructure *metadata =
        metadata_read(run->location, master, run->channel_name, run->width, run->height, warnings);
    g_auto(Node) root = {0};
    g_auto(NexusPaths) paths = {0};
    if (node_open(&root, run->location, "/", NULL))
        nexus_find_paths(&paths, &root, "/entry/data/data", &(Node){0}, NULL);
    nexus_set_origin(metadata, run->location, &paths);
    return metadata;
}

/* Reads projection `index` from the dataset /entry/data/`name`, which must have the shape
 * [n, y, x] of the stack `max` if `rank` is 3, and the shape [n] if `rank` is 1. */
static bool read_projection_field(const Stack *max, const char *name, int rank, guint64 index,
                                  hid_t type, void *values, ReticleError *error)
{
    g_autofree char *path = g_strconcat("/entry/data/", name, NULL);
    g_auto(H5Id) dataset = H5Dopen2(max->file, path, H5P_DEFAULT);
    g_auto(H5Id) space = H5Dget_space(dataset);
    const hsize_t wanted[3] = {max->size[FRAME], max->size[ROW], max->size[COLUMN]};
    hsize_t size[H5S_MAX_RANK];
    /* An interrupted writer may have left this dataset longer than `max`. */
    if (H5Sget_simple_extent_dims(space, size, NULL) != rank || size[0] < wanted[0] ||
        memcmp(size + 1, wanted + 1, (size_t)(rank - 1) * sizeof *size) != 0)
        return RETICLE_FAIL(error, DAMAGED, "%s is absent, or differs in shape from max", path);
    const bool was_read =
        rank == 3 ? checksum_read_plane(dataset, index, type, values, error)
                  : h5_read_block(dataset, (hsize_t[]){index}, (hsize_t[]){1}, type, values, error);
    if (!was_read)
        return RETICLE_FAIL_IN(error, "%s", path);
    return true;
}

/* Attaches the projection's shadow mask to its buffer, if the file has shadows. */
static bool read_shadow(const Stack *max, guint64 index, Reader *reader, GstBuffer *projection,
                        ReticleError *error)
{
    if (H5Lexists(max->file, "/entry/data/shadow", H5P_DEFAULT) <= 0)
        return true;
    g_autoptr(GstBuffer) mask = gst_reticle_pool_acquire(
        &reader->small_pool, gst_reticle_layout_pixels(&max->layout), error);
    g_auto(GstReticleBytes) mapped = {0};
    if (!mask || !gst_reticle_bytes_map_or_fail(&mapped, mask, GST_MAP_WRITE, error) ||
        !read_projection_field(max, "shadow", 3, index, H5T_NATIVE_UINT8, mapped.map.data, error))
        return false;
    gst_reticle_shadow_set(projection, mask);
    return true;
}

/* Attaches the projection's numbers of folded and of missing frames to its buffer. */
static bool read_frame_counts(const Stack *max, guint64 index, GstBuffer *projection,
                              ReticleError *error)
{
    GstReticleProjectionFacts facts = {.final = TRUE};
    if (!read_projection_field(max, "frames", 1, index, H5T_NATIVE_UINT64, &facts.frames, error))
        return false;
    if (H5Lexists(max->file, "/entry/data/missing", H5P_DEFAULT) > 0 &&
        !read_projection_field(max, "missing", 1, index, H5T_NATIVE_UINT64, &facts.missing, error))
        return false;
    g_autoptr(GstStructure) fields = gst_structure_new_empty("hdf5src");
    gst_reticle_result_set_projection(fields, &facts);
    gst_reticle_meta_set(projection, GST_RETICLE_META_PROJECTION, fields);
    return true;
}

/* `max` is the file's PROJECTION_STACK. */
static GstBuffer *read_projection(Stack *max, guint64 index, Reader *reader,
                                  GstReticleLayout *layout, ReticleError *error)
{
    *layout = max->layout;
    layout->media = GST_RETICLE_MEDIA_PROJECTION;
    if (max->is_virtual || !reticle_format_info(layout->format)->is_integer) {
        reticle_error_set(error, RETICLE_ERROR_DAMAGED,
                          PROJECTION_STACK " is no plain dataset of integers");
        return NULL;
    }
    g_autoptr(GstBuffer) buffer =
        gst_reticle_pool_acquire(reader->frame_pool, gst_reticle_layout_size(layout), error);
    g_auto(GstReticleFrame) frame = {0};
    if (!buffer || !gst_reticle_frame_map(&frame, layout, buffer, GST_MAP_WRITE, NULL, error))
        return NULL;
    const ReticleProjection *planes = &frame.projection;
    reticle_projection_clear_gaps(planes);
    if (!stack_read_pixels(max, (Plane){index, 0}, reader, planes->max, error) ||
        !read_projection_field(max, "sum", 3, index, H5T_NATIVE_INT64, planes->sum, error) ||
        !read_projection_field(max, "count", 3, index, H5T_NATIVE_UINT32, planes->count, error) ||
        !read_frame_counts(max, index, buffer, error) ||
        !read_shadow(max, index, reader, buffer, error))
        return NULL;
    return g_steal_pointer(&buffer);
}

/* Moves the cursor to the dataset that holds `frame`, and sets `*plane` to the frame's position in
 * that dataset. The cursor has moved even if the dataset cannot be opened. */
static bool seek_cursor(const Run *run, Cursor *cursor, guint64 frame, Plane *plane,
                        ReticleError *error)
{
    guint index = dataset_at(run, cursor->index)->first_frame <= frame ? cursor->index : 0;
    while (index + 1 < run->datasets->len && dataset_at(run, index + 1)->first_frame <= frame)
        index++;
    if (index != cursor->index)
        stack_close(&cursor->stack);
    cursor->index = index;
    const DatasetEntry *dataset = dataset_at(run, index);
    *plane = (Plane){frame - dataset->first_frame, run->channel};
    if (cursor->stack.file)
        return true;
    if (cursor == &run->reading)
        GST_INFO("reading %s in %s from frame %" G_GUINT64_FORMAT, dataset->path, dataset->file,
                 frame);
    return datasets_open(&cursor->stack, dataset->file, dataset->path, 0, error);
}

GstBuffer *run_read(Run *run, guint64 frame, Reader *reader, GstReticleLayout *layout,
                    ReticleError *error)
{
    H5_LOCK_SCOPE;
    Cursor *cursor = &run->reading;
    GstBuffer *buffer = NULL;
    Plane plane;
    if (seek_cursor(run, cursor, frame, &plane, error)) {
        if (run->info.has_projections)
            buffer = read_projection(&cursor->stack, frame, reader, layout, error);
        else
            buffer = stack_read(&cursor->stack, plane, reader, layout, error);
    }
    if (buffer)
        provenance_attach(&run->provenance, frame, buffer);
    else
        reticle_error_prefix(error, "%s: frame %" G_GUINT64_FORMAT,
                             dataset_at(run, cursor->index)->file, frame);
    return buffer;
}

void run_prefetch(Run *run, guint64 frame, bool sequential)
{
    if (run->info.has_projections)
        return;
    H5_LOCK_SCOPE;
    Plane plane;
    ReticleError ignored;
    if (seek_cursor(run, &run->prefetching, frame, &plane, &ignored))
        stack_prefetch(&run->prefetching.stack, plane, sequential);
}
