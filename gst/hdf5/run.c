/* Counts a run's frames across its datasets, works out which of the planned ones are missing, and
 * reads frames and projections by number. */
#include "run.h"

#include "checksum.h"
#include "datasets.h"
#include "elements.h"
#include "fold/variance.h"
#include "memory/pool.h"
#include "meta/projectionmeta.h"
#include "meta/resultmeta.h"
#include "meta/series.h"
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
    Node root; /* of the master, which stays open in case a writer occupies it later */
    NexusPaths paths;
    bool is_later_part; /* `dataset` names one of a master's data files, and not the first */
    InnerAxis axis;
    int width, height; /* of the first dataset's planes */
    GArray *warnings;  /* of ReticleError: the doubts about what the file means */
    GArray *datasets;  /* of DatasetEntry */
    /* Prefetching runs ahead of reading, and so may have reached the next data file. */
    Cursor reading, prefetching;
    Provenance provenance;
};

static DatasetEntry *dataset_at(const Run *run, guint index)
{
    return &g_array_index(run->datasets, DatasetEntry, index);
}

/* Where a stack has its frames: frame f is the `n_planes` planes from `f * period + offset` on. */
typedef struct {
    guint64 period, offset, n_planes;
} FramePlanes;

static FramePlanes frame_planes(const Run *run, const Stack *stack)
{
    const guint64 length = stack->rank > 3 ? stack->size[stack->rank - 3] : 1;
    switch (run->axis.kind) {
    case AXIS_CHANNEL:
        return (FramePlanes){length, run->axis.channel, 1};
    case AXIS_MODULE:
        return (FramePlanes){run->axis.length, 0, run->axis.length};
    default:
        return (FramePlanes){1, 0, 1};
    }
}

/* Returns the number of frames whose planes are all below `end`. */
static guint64 frames_below(FramePlanes planes, guint64 end)
{
    const guint64 first_end = planes.offset + planes.n_planes;
    return end < first_end ? 0 : (end - first_end) / planes.period + 1;
}

static bool check_axis(const Run *run, const Stack *stack, ReticleError *error)
{
    const guint64 length = stack->rank > 3 ? stack->size[stack->rank - 3] : 1;
    if (run->axis.kind == AXIS_CHANNEL && run->axis.channel >= length)
        return RETICLE_FAIL(error, INVALID,
                            "channel %" G_GUINT64_FORMAT " is past its %" G_GUINT64_FORMAT
                            " channels, which count from 0",
                            run->axis.channel, length);
    if (run->axis.kind != AXIS_MODULE)
        return true;
    if (length == 0 || length != run->axis.length)
        return RETICLE_FAIL(error, DAMAGED, "it has no modules, or not as many as the first file");
    return reticle_image_check_size(stack->layout.width,
                                    stack->layout.height * (int64_t)MIN(length, G_MAXINT), error);
}

/* The state of count_frames(). The frames so far are the run's `n_frames` and `n_missing`, and the
 * run's warning says why the first of the latter is missing. */
typedef struct {
    const RunOptions *options;
    bool lacks_source; /* as in Presence, for the missing frames */
    bool is_virtual;   /* the last stack is, and so says how many frames the run should have */
} Count;

/* Appends a stack's frames to the run. Frames that are absent are missing if none follows them.
 * Otherwise they are holes, which fail when they are read, or here if a whole source is absent. */
static bool add_stack(Run *run, Count *count, Stack *stack, ReticleError *error)
{
    GstReticleRunInfo *info = &run->info;
    const bool has_channels = run->axis.kind == AXIS_CHANNEL && stack->rank > 3;
    Presence presence;
    if (!check_axis(run, stack, error) ||
        !stack_find_presence(stack, has_channels ? run->axis.channel : ALL_CHANNELS, &presence,
                             error))
        return false;
    /* A projection stands for many frames, so one that is absent is an error when it is read. */
    if (info->has_projections)
        presence.first_absent = presence.end = stack->n_planes;
    const FramePlanes planes = frame_planes(run, stack);
    const guint64 n_planned = frames_below(planes, stack->n_planes);
    const guint64 first_absent = frames_below(planes, presence.first_absent);
    const guint64 end =
        count->options->following ? first_absent : frames_below(planes, presence.end);
    const guint64 n_before = info->n_frames + info->n_missing;
    if (n_planned > GST_RETICLE_RUN_MAX_FRAMES - n_before)
        return RETICLE_FAIL(error, TOO_LARGE, "it announces over %" G_GUINT64_FORMAT " frames",
                            GST_RETICLE_RUN_MAX_FRAMES);
    if (end > 0) {
        const bool follows_gap = info->n_missing > 0 && count->lacks_source;
        if ((follows_gap || (first_absent < end && presence.lacks_source)) &&
            !count->options->allow_holes) {
            *error = follows_gap ? info->warning : presence.cause;
            return false;
        }
        if (info->n_frames == 0) {
            run->width = stack->layout.width;
            run->height = stack->layout.height;
        }
        info->n_frames = n_before + end;
        info->n_missing = 0;
        info->warning.code = RETICLE_ERROR_NONE;
    }
    if (end < n_planned && info->n_missing == 0) {
        info->warning = presence.cause;
        count->lacks_source = presence.lacks_source;
    }
    info->n_missing += n_planned - end;
    info->being_written = presence.being_written;
    /* A master may gain a link to another data file, and an extendible dataset more frames. */
    const bool is_data_file = !stack->is_virtual && !g_str_equal(stack->file_name, run->location);
    info->may_grow = is_data_file || stack->extendible;
    count->is_virtual = stack->is_virtual;
    return true;
}

/* The master of an aborted run links to data files that were never written. Returns true, and sets
 * the run's warning, if that is the case here: some frames exist, and no file from index
 * `first_missing` on does. */
static bool accept_aborted_run(Run *run, guint first_missing)
{
    const guint n_datasets = run->datasets->len;
    for (guint i = first_missing; i < n_datasets; i++)
        if (!datasets_file_is_absent(dataset_at(run, i)))
            return false;
    const char *first = dataset_at(run, first_missing)->file;
    if (n_datasets - first_missing > 1)
        reticle_error_set(&run->info.warning, RETICLE_ERROR_NOT_FOUND, "%s to %s are missing",
                          first, dataset_at(run, n_datasets - 1)->file);
    else
        reticle_error_set(&run->info.warning, RETICLE_ERROR_NOT_FOUND, "%s is missing", first);
    return run->info.n_frames > 0;
}

/* Opens every data file once, so that a bad one is reported before the work starts. The datasets
 * after the last usable one are dropped from the run. */
static bool count_frames(Run *run, Count *count, ReticleError *error)
{
    GstReticleRunInfo *info = &run->info;
    const bool following = count->options->following;
    guint n_usable = 0;
    /* The frames that follow an incomplete or still growing file cannot be numbered yet. */
    while (n_usable < run->datasets->len &&
           !(following && (info->n_missing > 0 || info->being_written))) {
        DatasetEntry *dataset = dataset_at(run, n_usable);
        dataset->first_frame = info->n_frames + info->n_missing;
        g_auto(Stack) stack = {0};
        if (datasets_open(&stack, dataset->file, dataset->path, (StackOptions){0}, error) &&
            add_stack(run, count, &stack, error)) {
            n_usable++;
            continue;
        }
        const bool absent = error->code == RETICLE_ERROR_NOT_FOUND;
        if (!g_str_equal(dataset->file, run->location))
            reticle_error_prefix(error, "data file %s", dataset->file);
        if (following && info->n_frames > 0 && (absent || error->code == RETICLE_ERROR_DAMAGED))
            info->warning = *error;
        else if (!absent || !accept_aborted_run(run, n_usable))
            return false;
        break;
    }
    count->is_virtual &= n_usable == run->datasets->len;
    g_array_set_size(run->datasets, n_usable);
    if (info->n_frames > 0)
        return true;
    if (info->n_missing == 0)
        return RETICLE_FAIL(error, NOT_FOUND, "it holds no frames");
    *error = info->warning;
    return false;
}

/* `planned` is the number of frames that the detector was set to take, or 0 if that is unknown. */
static void compare_with_plan(Run *run, const Count *count, guint64 planned)
{
    GstReticleRunInfo *info = &run->info;
    /* Having fewer frames than planned is no fault in itself, because a virtual dataset may be
     * meant to show only some of them. */
    const bool may_be_cut_short = info->warning.code != RETICLE_ERROR_NONE || info->may_grow;
    const bool has_own_plan = count->is_virtual && info->n_missing > 0;
    if (planned > 0)
        info->may_grow = false;
    if (may_be_cut_short && !has_own_plan && planned > info->n_frames + info->n_missing) {
        info->n_missing = planned - info->n_frames;
        if (info->warning.code == RETICLE_ERROR_NONE)
            reticle_error_set(&info->warning, RETICLE_ERROR_NOT_FOUND,
                              "no more of the planned %" G_GUINT64_FORMAT " were written", planned);
    }
    if (info->warning.code != RETICLE_ERROR_NONE)
        reticle_error_prefix(&info->warning, "%s: the run ends after %" G_GUINT64_FORMAT " frames",
                             run->location, info->n_frames);
}

static bool has_projections(const Node *root)
{
    g_auto(Node) data = {0};
    node_open_at(&data, root, "/entry/data", NULL);
    return node_has_link(&data, "sum") && node_has_link(&data, "count") &&
           node_has_link(&data, "max");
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

/* Finds the run's datasets, the groups that describe them, and what their dimensions mean. */
static bool find_frames(Run *run, const Node *root, const char *dataset, const char *channel,
                        ReticleError *error)
{
    g_autofree char *first_path = NULL;
    run->datasets = datasets_find(root, dataset, &first_path, run->warnings, error);
    if (!run->datasets)
        return false;
    run->is_later_part =
        dataset && g_regex_match_simple("(^|/)data_(?!0*1$)[0-9]*[1-9][0-9]*$", dataset, 0, 0);
    /* If the first dataset cannot be opened, count_frames() says why. */
    g_auto(Node) frames = {0};
    node_open_at(&frames, root, first_path, NULL);
    ReticleError warning;
    if (!nexus_find_paths(&run->paths, root, first_path, &frames, &warning)) {
        reticle_error_prefix(&warning, "%s", run->location);
        g_array_append_val(run->warnings, warning);
    }
    return metadata_find_axis(root, &run->paths, &frames, channel, &run->axis, run->warnings,
                              error);
}

static bool scan_files(Run *run, const RunOptions *options, ReticleError *error)
{
    const Node *root = &run->root;
    if (!node_open(&run->root, run->location, "/", error))
        return false;
    const hid_t master = root->file;
    bool unfinished;
    if (!h5_check_no_writer(master, error) || !check_format_version(master, error) ||
        !checksum_verify_file(master, &unfinished, error))
        return false;
    run->info.has_projections = !options->dataset && has_projections(root);
    const char *dataset = run->info.has_projections ? PROJECTION_STACK : options->dataset;
    Count count = {.options = options};
    if (!find_frames(run, root, dataset, options->channel, error) ||
        !count_frames(run, &count, error))
        return false;
    compare_with_plan(run, &count,
                      options->dataset ? 0 : metadata_planned_frames(root, &run->paths));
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
    run->warnings = g_array_new(FALSE, FALSE, sizeof(ReticleError));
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
    g_free(run->axis.channel_name);
    nexus_paths_clear(&run->paths);
    node_close(&run->root);
    g_array_unref(run->warnings);
    g_free(run);
}

/* Adds the shadow of the projection in `row`, if the file has one. A damaged shadow is reported
 * when its projection is read. */
static void add_stored_shadow(const Run *run, guint64 row, GstStructure *metadata)
{
    g_auto(Stack) stack = {0};
    ReticleError ignored;
    if (!datasets_open(&stack, run->location, "/entry/data/shadow", (StackOptions){0}, &ignored) ||
        stack.is_virtual || stack.layout.format != RETICLE_FORMAT_U8 || row >= stack.n_planes)
        return;
    const size_t size = gst_reticle_layout_pixels(&stack.layout);
    void *marks = reticle_alloc(size, 1, NULL);
    if (!marks)
        return;
    g_autoptr(GstBuffer) shadow =
        gst_buffer_new_wrapped_full(0, marks, size, 0, size, marks, reticle_free);
    GstBufferPool *pool = NULL;
    Reader reader = {.frame_pool = &pool};
    if (stack_read_pixels(&stack, row, &reader, marks, &ignored))
        gst_structure_set(metadata, GST_RETICLE_STORED_SHADOW, GST_TYPE_BUFFER, shadow, NULL);
    reader_clear(&reader);
    gst_reticle_pool_clear(&pool);
}

/* Adds what hdf5sink needs to find each frame's values in the description of the experiment. */
static void describe_storage(const Run *run, guint series, GstStructure *metadata)
{
    const GstReticleRunInfo *info = &run->info;
    guint64 first_row = 0, end = info->n_frames;
    if (info->first_rows && series < info->first_rows->len)
        first_row = MIN(g_array_index(info->first_rows, guint64, series), end);
    if (info->first_rows && series + 1 < info->first_rows->len)
        end = CLAMP(g_array_index(info->first_rows, guint64, series + 1), first_row, end);
    const int n_modules = run->axis.kind == AXIS_MODULE ? (int)run->axis.length : 1;
    gst_structure_set(metadata, "nexus-width", G_TYPE_INT, run->width, "nexus-height", G_TYPE_INT,
                      run->height, "nexus-modules", G_TYPE_INT, n_modules, "nexus-frames",
                      G_TYPE_UINT64, end - first_row, "nexus-planned", G_TYPE_UINT64,
                      end - first_row + info->n_missing, "nexus-series", G_TYPE_UINT, series, NULL);
    if (info->has_projections && end > first_row)
        add_stored_shadow(run, end - 1, metadata);
    if (run->is_later_part)
        gst_structure_set(metadata, "nexus-later-part", G_TYPE_BOOLEAN, TRUE, NULL);
    if (info->recording)
        gst_structure_set(metadata, "nexus-first-row", G_TYPE_UINT64, first_row, NULL);
    if (run->axis.channel_name && g_utf8_validate(run->axis.channel_name, -1, NULL))
        gst_structure_set(metadata, "nexus-channel", G_TYPE_STRING, run->axis.channel_name, NULL);
}

GstStructure *run_read_metadata(const Run *run, guint series, int n_threads, GArray *warnings)
{
    H5_LOCK_SCOPE;
    g_array_append_vals(warnings, run->warnings->data, run->warnings->len);
    const Node *root = &run->root;
    g_auto(NexusPaths) own = {0};
    const bool has_own = run->info.first_rows && nexus_find_series(&own, root, series);
    const NexusPaths *paths = has_own ? &own : &run->paths;
    GstStructure *metadata =
        metadata_read(root, paths, &run->axis, run->width, run->height, n_threads, warnings);
    /* The limits of one frame do not hold for a plane of projections that is read as frames. */
    if (!run->info.has_projections && has_projections(root))
        gst_structure_remove_fields(metadata, "saturation-value", "underload-value", NULL);
    nexus_set_origin(metadata, run->location, paths);
    describe_storage(run, series, metadata);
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
    const hsize_t *wanted = max->size;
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

static bool has_field(const Stack *max, const char *name)
{
    g_autofree char *path = g_strconcat("/entry/data/", name, NULL);
    return H5Lexists(max->file, path, H5P_DEFAULT) > 0;
}

/* Reads the projection's plane of bytes `name`, if the file has it, and gives it to `attach`. */
static bool read_marks(const Stack *max, const char *name, guint64 index, Reader *reader,
                       GstBuffer *projection, void (*attach)(GstBuffer *, GstBuffer *),
                       ReticleError *error)
{
    if (!has_field(max, name))
        return true;
    g_autoptr(GstBuffer) marks = gst_reticle_pool_acquire(
        &reader->small_pool, gst_reticle_layout_pixels(&max->layout), error);
    g_auto(GstReticleBytes) mapped = {0};
    if (!marks || !gst_reticle_bytes_map_or_fail(&mapped, marks, GST_MAP_WRITE, error) ||
        !read_projection_field(max, name, 3, index, H5T_NATIVE_UINT8, mapped.map.data, error))
        return false;
    attach(projection, marks);
    return true;
}

/* Attaches the projection's squares to its buffer, if the file has a variance. */
static bool read_squares(const Stack *max, guint64 index, GstBuffer *projection,
                         ReticleError *error)
{
    const GstReticleLayout *layout = &max->layout;
    const bool is_integer = reticle_format_info(layout->format)->is_integer;
    const char *name = is_integer ? NEXUS_SQUARES : NEXUS_DEVIATIONS;
    if (!has_field(max, name))
        return true;
    const size_t size = reticle_squares_size(layout->width, layout->height, layout->format),
                 n_pixels = gst_reticle_layout_pixels(layout);
    uint64_t *planes = reticle_alloc(size, 1, error);
    if (!planes)
        return false;
    g_autoptr(GstBuffer) squares =
        gst_buffer_new_wrapped_full(0, planes, size, 0, size, planes, reticle_free);
    const hid_t type = is_integer ? H5T_NATIVE_UINT64 : H5T_NATIVE_DOUBLE;
    if (!read_projection_field(max, name, 3, index, type, planes, error) ||
        (size > n_pixels * sizeof *planes &&
         !read_projection_field(max, NEXUS_UPPER_SQUARES, 3, index, type, planes + n_pixels,
                                error)))
        return false;
    gst_reticle_squares_set(projection, squares);
    return true;
}

/* Attaches the projection's numbers of frames and of overloads to its buffer. */
static bool read_frame_counts(const Stack *max, guint64 index, GstBuffer *projection,
                              ReticleError *error)
{
    GstReticleProjectionFacts facts = {.final = TRUE};
    if (!read_projection_field(max, "frames", 1, index, H5T_NATIVE_UINT64, &facts.frames, error))
        return false;
    if (has_field(max, "missing") &&
        !read_projection_field(max, "missing", 1, index, H5T_NATIVE_UINT64, &facts.missing, error))
        return false;
    guint64 n_overloads = 0;
    if (has_field(max, "overloads") &&
        !read_projection_field(max, "overloads", 1, index, H5T_NATIVE_UINT64, &n_overloads, error))
        return false;
    gst_reticle_projection_set_facts(projection, &facts, n_overloads);
    return true;
}

/* `max` is the file's PROJECTION_STACK. */
static GstBuffer *read_projection(Stack *max, guint64 index, Reader *reader,
                                  GstReticleLayout *layout, ReticleError *error)
{
    *layout = max->layout;
    layout->media = GST_RETICLE_MEDIA_PROJECTION;
    if (max->is_virtual || max->rank != 3) {
        reticle_error_set(error, RETICLE_ERROR_DAMAGED,
                          PROJECTION_STACK " is no plain [n, y, x] dataset");
        return NULL;
    }
    g_autoptr(GstBuffer) buffer =
        gst_reticle_pool_acquire(reader->frame_pool, gst_reticle_layout_size(layout), error);
    g_auto(GstReticleFrame) frame = {0};
    if (!buffer || !gst_reticle_frame_map(&frame, layout, buffer, GST_MAP_WRITE, NULL, error))
        return NULL;
    const ReticleProjection *planes = &frame.projection;
    const hid_t sum_type =
        reticle_format_info(layout->format)->is_integer ? H5T_NATIVE_INT64 : H5T_NATIVE_DOUBLE;
    reticle_projection_clear_gaps(planes);
    if (!stack_read_pixels(max, index, reader, planes->max, error) ||
        !read_projection_field(max, "sum", 3, index, sum_type, planes->sum, error) ||
        !read_projection_field(max, "count", 3, index, H5T_NATIVE_UINT32, planes->count, error) ||
        !read_frame_counts(max, index, buffer, error) ||
        !read_marks(max, "shadow", index, reader, buffer, gst_reticle_shadow_set, error) ||
        !read_marks(max, "mask", index, reader, buffer, gst_reticle_mask_set, error) ||
        !read_squares(max, index, buffer, error))
        return NULL;
    return g_steal_pointer(&buffer);
}

/* Moves the cursor to the dataset that holds `frame`, and sets `*position` to the frame's position
 * in that dataset. The cursor has moved even if the dataset cannot be opened. */
static bool seek_cursor(const Run *run, Cursor *cursor, guint64 frame, guint64 *position,
                        ReticleError *error)
{
    guint index = dataset_at(run, cursor->index)->first_frame <= frame ? cursor->index : 0;
    while (index + 1 < run->datasets->len && dataset_at(run, index + 1)->first_frame <= frame)
        index++;
    if (index != cursor->index)
        stack_close(&cursor->stack);
    cursor->index = index;
    const DatasetEntry *dataset = dataset_at(run, index);
    *position = frame - dataset->first_frame;
    if (cursor->stack.file)
        return true;
    if (cursor == &run->reading)
        GST_INFO("reading %s in %s from frame %" G_GUINT64_FORMAT, dataset->path, dataset->file,
                 frame);
    if (datasets_open(&cursor->stack, dataset->file, dataset->path, (StackOptions){0}, error) &&
        check_axis(run, &cursor->stack, error))
        return true;
    stack_close(&cursor->stack);
    return false;
}

/* A frame of several modules is one image, with each module below the one before. */
static GstBuffer *read_frame(Stack *stack, FramePlanes planes, guint64 position, Reader *reader,
                             GstReticleLayout *layout, ReticleError *error)
{
    const guint64 first = position * planes.period + planes.offset;
    if (planes.n_planes == 1)
        return stack_read(stack, first, reader, layout, error);
    const Area module = {0, 0, stack->layout.width, stack->layout.height};
    const int n_modules = (int)planes.n_planes;
    g_auto(Mosaic) mosaic = {0};
    for (int i = 0; i < n_modules; i++) {
        g_autoptr(GstBuffer) tile = stack_read(stack, first + (guint64)i, reader, layout, error);
        if (!tile ||
            (i == 0 && !mosaic_start(&mosaic, layout, module.width, n_modules * module.height,
                                     reader, error)) ||
            !mosaic_add(&mosaic, tile, layout, module, 0, i * module.height, reader, error)) {
            reticle_error_prefix(error, "module %d", i);
            return NULL;
        }
    }
    *layout = mosaic.layout;
    return gst_buffer_ref(mosaic.buffer);
}

GstBuffer *run_read(Run *run, guint64 frame, Reader *reader, GstReticleLayout *layout,
                    ReticleError *error)
{
    H5_LOCK_SCOPE;
    Cursor *cursor = &run->reading;
    GstBuffer *buffer = NULL;
    guint64 position;
    if (seek_cursor(run, cursor, frame, &position, error)) {
        if (run->info.has_projections)
            buffer = read_projection(&cursor->stack, frame, reader, layout, error);
        else
            buffer = read_frame(&cursor->stack, frame_planes(run, &cursor->stack), position, reader,
                                layout, error);
    }
    if (buffer)
        provenance_attach(&run->provenance, frame, buffer);
    else
        reticle_error_prefix(error, "%s: frame %" G_GUINT64_FORMAT,
                             dataset_at(run, cursor->index)->file, frame);
    return buffer;
}

static bool start_chunk_read(Run *run, guint64 frame, Reader *reader, ChunkRead *read)
{
    H5_LOCK_SCOPE;
    guint64 position;
    ReticleError ignored;
    if (run->info.has_projections || !seek_cursor(run, &run->reading, frame, &position, &ignored))
        return false;
    Stack *stack = &run->reading.stack;
    const FramePlanes planes = frame_planes(run, stack);
    return planes.n_planes == 1 &&
           stack_start_chunk_read(stack, position * planes.period + planes.offset, reader, read);
}

GstBuffer *run_read_chunk(Run *run, guint64 frame, Reader *reader, GstReticleLayout *layout)
{
    g_auto(ChunkRead) read = {0};
    if (!start_chunk_read(run, frame, reader, &read))
        return NULL;
    *layout = read.layout;
    return chunk_read_finish(&read);
}

void run_prefetch(Run *run, guint64 frame, bool sequential)
{
    if (run->info.has_projections)
        return;
    H5_LOCK_SCOPE;
    guint64 position;
    ReticleError ignored;
    if (!seek_cursor(run, &run->prefetching, frame, &position, &ignored))
        return;
    Stack *stack = &run->prefetching.stack;
    const FramePlanes planes = frame_planes(run, stack);
    for (guint64 i = 0; i < planes.n_planes; i++)
        stack_prefetch(stack, position * planes.period + planes.offset + i,
                       sequential && planes.n_planes == planes.period);
}
