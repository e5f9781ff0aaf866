/**
 * SECTION:element-framesrc
 *
 * Reads a run of one file per frame: CBF, TIFF, EDF, SMV, MarCCD or NumPy's .npy, also compressed
 * with gzip or bzip2. The whole run is one series, whose geometry comes from the header of its
 * first file. A gap in the files' numbers counts as missing frames.
 *
 * |[
 * gst-launch-1.0 framesrc location=run_####.cbf ! framefold ! hdf5sink location=projection.h5
 * ]|
 */
#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/runsrc.h"
#include "core/parallel.h"
#include "elements.h"
#include "filelist.h"
#include "readahead.h"

/* The series is described by the first file with a sound header among this many. */
#define MAX_PROBED_FILES 64
/* In a followed run that has later files, a file that is absent, or unfinished and unchanged, is
 * waited for this long. Detectors and copying programs work on several files at once. */
#define GRACE_PERIOD (5 * G_TIME_SPAN_SECOND)
/* Smaller changes of the geometry within a run are the jitter of a motor's or a monochromator's
 * readout: a fraction of the distance and of the wavelength, and a shift of the centre in pixels.
 */
#define MAX_RELATIVE_JITTER 1e-3
#define MAX_CENTRE_JITTER 0.5

typedef struct {
    GstReticleRunSrcSettings parent;
    const char *location;
    const GValue *locations;
    bool ignore_md5;
    guint n_threads;
} Settings;

G_DECLARE_FINAL_TYPE(GstFrameSrc, gst_frame_src, GST, FRAME_SRC, GstReticleRunSrc)

/* All of this outlives the run, which is reopened often while following. */
typedef struct {
    FileList *files;
    char *name; /* of the run, in messages */

    /* Of the file that describes the series. The header's spans point nowhere. */
    const char *first_path;
    FrameHeader first;
    char *first_text;

    ReadAhead batch;
    ReadAhead single; /* for a frame that is read out of turn, and must not end the batch */
    bool warned_of_gaps, warned_of_geometry;

    /* The file that is being waited for, as it was when it was last seen to change. */
    struct {
        const char *path;
        struct stat status;
        gint64 since; /* monotonic time in microseconds */
    } awaited;
} State;

struct _GstFrameSrc {
    GstReticleRunSrc parent;
    State state;
};

GST_RETICLE_ELEMENT_DEFINE(framesrc, GstFrameSrc, gst_frame_src, GST_TYPE_RETICLE_RUN_SRC)

static State *state_of(gpointer self)
{
    return &GST_FRAME_SRC(self)->state;
}

static guint count_locations(const Settings *settings)
{
    return settings->locations ? gst_value_array_get_size(settings->locations) : 0;
}

static bool check_settings(GstElement *element, void *data, const void *previous,
                           ReticleError *error)
{
    const Settings *settings = data;
    if (!settings->location && count_locations(settings) == 0)
        return RETICLE_FAIL(error, INVALID, "no files: set location or locations");
    if (settings->location && count_locations(settings) > 0)
        return RETICLE_FAIL(error, INVALID, "set either location or locations, not both");
    for (guint i = 0; i < count_locations(settings); i++) {
        const GValue *item = gst_value_array_get_value(settings->locations, i);
        if (!G_VALUE_HOLDS_STRING(item) || !g_value_get_string(item) || !*g_value_get_string(item))
            return RETICLE_FAIL(error, INVALID, "item %u of locations is not a file's name", i + 1);
    }
    return true;
}

static bool open_source(GstReticleSeriesSrc *base, ReticleError *error)
{
    State *state = state_of(base);
    const Settings *settings = base->settings;
    const guint n = MAX(count_locations(settings), 1);
    g_autofree const char **locations = g_new0(const char *, n + 1);
    for (guint i = 0; i < n; i++)
        locations[i] = settings->location
                           ? settings->location
                           : g_value_get_string(gst_value_array_get_value(settings->locations, i));
    state->files = file_list_new((char *const *)locations);
    state->name =
        n == 1 ? g_strdup(locations[0]) : g_strconcat(locations[0], " to ", locations[n - 1], NULL);
    state->batch = state->single =
        (ReadAhead){.pool = &base->pool,
                    .n_threads = (int)MIN(settings->n_threads, RETICLE_MAX_THREADS),
                    .ignore_md5 = settings->ignore_md5,
                    .first = &state->first};
    return GST_RETICLE_SERIES_SRC_CLASS(gst_frame_src_parent_class)->open(base, error);
}

static void close_source(GstReticleSeriesSrc *base)
{
    GST_RETICLE_SERIES_SRC_CLASS(gst_frame_src_parent_class)->close(base);
    State *state = state_of(base);
    read_ahead_clear(&state->batch);
    read_ahead_clear(&state->single);
    g_clear_pointer(&state->files, file_list_free);
    g_free(state->name);
    g_free(state->first_text);
    *state = (State){0};
}

/* A damaged file is passed over here, and reported when its turn comes. If no file is sound, the
 * error is that of the first. */
static bool read_first_header(State *state, ReticleError *error)
{
    g_auto(FrameFile) file = {0};
    const ListedFile *listed = file_list_from(state->files, 0);
    for (int i = 0; listed && i < MAX_PROBED_FILES; i++) {
        ReticleError cause;
        if (gst_reticle_frame_file_load(&file, listed->path, &cause)) {
            state->first = file.header;
            state->first_text =
                gst_reticle_byte_span_to_text(file.header.text, file.header.text.size);
            state->first_path = state->batch.first_path = state->single.first_path = listed->path;
            return true;
        }
        if (i == 0) {
            *error = cause;
            reticle_error_prefix(error, "%s", listed->path);
        }
        listed = file_list_from(state->files, listed->number + 1);
    }
    return false;
}

static bool may_get_files(const GstReticleRunSrc *self, const State *state)
{
    return self->following && file_list_may_grow(state->files);
}

static bool open_run(GstReticleRunSrc *self, GstReticleRunInfo *info, ReticleError *error)
{
    State *state = state_of(self);
    if (!file_list_update(state->files, error) ||
        (!state->first_path && !read_first_header(state, error)))
        return false;
    ReticleError warning;
    if (!may_get_files(self, state) && !state->warned_of_gaps &&
        file_list_describe_gaps(state->files, &warning)) {
        gst_reticle_post_warning(self, &warning);
        state->warned_of_gaps = true;
    }
    info->location = state->name;
    info->n_frames = file_list_n_frames(state->files);
    info->identifiers = state->first_text;
    /* No file says how long its run is, so the length is no part of the run's identity. A followed
     * list of names ends with its last. */
    info->may_grow = !self->following || may_get_files(self, state);
    return true;
}

static GstStructure *read_metadata(GstReticleRunSrc *self)
{
    const State *state = state_of(self);
    const FrameHeader *header = &state->first;
    const struct {
        const char *field;
        double value;
    } quantities[] = {
        {"beam-x", header->beam_x},
        {"beam-y", header->beam_y},
        {"distance", header->distance},
        {"pixel-size-x", header->pixel_size_x},
        {"pixel-size-y", header->pixel_size_y},
        {"wavelength", header->wavelength},
        {"count-time", header->count_time},
        {"frame-time", header->frame_time},
        {"saturation-value", header->saturation_value},
        {"underload-value", header->underload_value},
    };
    GstStructure *metadata = gst_structure_new_empty(GST_RETICLE_SERIES_START);
    for (size_t i = 0; i < G_N_ELEMENTS(quantities); i++)
        if (isfinite(quantities[i].value))
            gst_structure_set(metadata, quantities[i].field, G_TYPE_DOUBLE, quantities[i].value,
                              NULL);
    if (header->warning.code != RETICLE_ERROR_NONE) {
        ReticleError warning = header->warning;
        reticle_error_prefix(&warning, "%s", state->first_path);
        gst_reticle_post_warning(self, &warning);
    }
    return metadata;
}

/* Returns the name of a quantity that both headers give and in which they differ, or NULL. */
static const char *find_change(const FrameHeader *a, const FrameHeader *b)
{
    if (hypot(a->beam_x - b->beam_x, a->beam_y - b->beam_y) > MAX_CENTRE_JITTER)
        return "beam centre";
    if (fabs(a->distance - b->distance) > MAX_RELATIVE_JITTER * fabs(a->distance))
        return "distance";
    if (fabs(a->wavelength - b->wavelength) > MAX_RELATIVE_JITTER * fabs(a->wavelength))
        return "wavelength";
    return NULL;
}

static void warn_of_geometry(GstReticleRunSrc *self, const char *path, const FrameHeader *header)
{
    State *state = state_of(self);
    const char *change = find_change(&state->first, header);
    if (!change || state->warned_of_geometry)
        return;
    ReticleError warning;
    reticle_error_set(&warning, RETICLE_ERROR_INVALID,
                      "%s: its %s differs from that of %s, which is used for the whole run", path,
                      change, state->first_path);
    gst_reticle_post_warning(self, &warning);
    state->warned_of_geometry = true;
}

/* Loads the file of the frame that is due, and those of the frames that are selected after it. */
static void load_batch(GstReticleRunSrc *self, State *state)
{
    const char *paths[READ_AHEAD_MAX_FILES] = {0};
    const int size = read_ahead_batch_size(&state->batch);
    int n = 0;
    for (int ahead = 0; n < size && ahead < 2 * READ_AHEAD_MAX_FILES; ahead++) {
        paths[n] = file_list_path(state->files, gst_reticle_run_src_upcoming(self, (guint)ahead));
        if (paths[n])
            n++;
    }
    GST_LOG_OBJECT(self, "loading %d files, from %s", n, paths[0]);
    read_ahead_load(&state->batch, paths, n);
}

static GstBuffer *read_frame(GstReticleRunSrc *self, guint64 number, GstReticleLayout *layout,
                             ReticleError *error)
{
    State *state = state_of(self);
    const char *path = file_list_path(state->files, number);
    if (!path) {
        reticle_error_set(error, RETICLE_ERROR_NOT_FOUND,
                          "%s: frame %" G_GUINT64_FORMAT " has no file", state->name, number);
        return NULL;
    }
    const bool is_due = number == gst_reticle_run_src_upcoming(self, 0);
    if (!is_due)
        read_ahead_load(&state->single, &path, 1);
    else if (!read_ahead_is_next(&state->batch, path, self->following))
        load_batch(self, state);
    const FrameHeader *header, *first = &state->first;
    GstBuffer *buffer = read_ahead_take(is_due ? &state->batch : &state->single, &header, error);
    if (!buffer)
        return NULL;
    if (is_due)
        warn_of_geometry(self, path, header);
    *layout = (GstReticleLayout){.media = GST_RETICLE_MEDIA_SCALAR,
                                 .format = first->format,
                                 .width = first->width,
                                 .height = first->height,
                                 .channels = 1,
                                 .sentinel = first->has_sentinel
                                                 ? first->sentinel
                                                 : reticle_sentinel_default(first->format)};
    return buffer;
}

static guint64 skip_gap(GstReticleRunSrc *self, guint64 number)
{
    State *state = state_of(self);
    const ListedFile *next = file_list_from(state->files, number);
    if (next->number == number ||
        (may_get_files(self, state) && file_list_age(state->files, next) < GRACE_PERIOD))
        return number;
    file_list_give_up_before(state->files, next->number);
    return next->number;
}

static bool same_status(const struct stat *a, const struct stat *b)
{
    return a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static GstReticleFrameOutlook get_outlook(GstReticleRunSrc *self, guint64 number)
{
    State *state = state_of(self);
    const char *path = file_list_path(state->files, number);
    if (!path)
        return GST_RETICLE_FRAME_AWAITED; /* skip_gap() ends this wait */
    struct stat status;
    if (stat(path, &status) != 0)
        status = (struct stat){0};
    const gint64 now = g_get_monotonic_time();
    if (path != state->awaited.path || !same_status(&status, &state->awaited.status)) {
        state->awaited.path = path;
        state->awaited.status = status;
        state->awaited.since = now;
        return GST_RETICLE_FRAME_GROWING;
    }
    const ListedFile *next = file_list_from(state->files, number + 1);
    if (next && g_file_test(next->path, G_FILE_TEST_EXISTS) &&
        now - state->awaited.since >= GRACE_PERIOD)
        return GST_RETICLE_FRAME_LOST;
    return GST_RETICLE_FRAME_AWAITED;
}

static void prefetch(GstReticleRunSrc *self, guint64 number, bool sequential)
{
    const char *path = file_list_path(state_of(self)->files, number);
    /* Without O_NONBLOCK, opening a pipe would wait for its writer. */
    const int descriptor = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (descriptor < 0)
        return;
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_WILLNEED);
    close(descriptor);
}

static void gst_frame_src_class_init(GstFrameSrcClass *klass)
{
    const GParamFlags flags = GST_RETICLE_PARAM_READY;
    const GstReticleProperty properties[] = {
        {g_param_spec_string("location", "Location",
                             "A file, a template such as run_####.cbf, or a glob such as run_*.cbf",
                             NULL, flags),
         GST_RETICLE_MEMBER(Settings, location)},
        {gst_param_spec_array("locations", "Locations",
                              "Several files, templates or globs in place of location, as "
                              "<a.cbf,b.cbf>, which are read in that order",
                              g_param_spec_string("item", "Item", "A location", NULL, flags),
                              flags),
         GST_RETICLE_MEMBER(Settings, locations)},
        {g_param_spec_boolean("ignore-md5", "Ignore MD5",
                              "Do not check the data of a CBF against the MD5 in its header", FALSE,
                              flags),
         GST_RETICLE_MEMBER(Settings, ignore_md5)},
        {g_param_spec_uint("n-threads", "Threads", "The most threads to use (0 = all cores)", 0,
                           G_MAXUINT, 0, flags),
         GST_RETICLE_MEMBER(Settings, n_threads)},
        {0},
    };
    gst_reticle_properties_install(klass, &(GstReticlePropertyTable){.size = sizeof(Settings),
                                                                     .properties = properties,
                                                                     .check = check_settings});

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Frame file source", "Source/File/Video",
        "Reads detector frames from CBF, TIFF, EDF, SMV and MarCCD files", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template(klass, GST_PAD_SRC,
                                 GST_RETICLE_PLANE_CAPS(GST_RETICLE_ALL_FORMATS));

    GstReticleSeriesSrcClass *series_class = GST_RETICLE_SERIES_SRC_CLASS(klass);
    series_class->open = open_source;
    series_class->close = close_source;
    GstReticleRunSrcClass *run_class = GST_RETICLE_RUN_SRC_CLASS(klass);
    run_class->open_run = open_run;
    run_class->read_metadata = read_metadata;
    run_class->read_frame = read_frame;
    run_class->skip_gap = skip_gap;
    run_class->get_outlook = get_outlook;
    run_class->prefetch = prefetch;
}

static void gst_frame_src_init(GstFrameSrc *self)
{
}
