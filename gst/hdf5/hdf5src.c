/**
 * SECTION:element-hdf5src
 *
 * Reads detector frames from an HDF5 file, or from the data files that a master file links or maps
 * to. It needs no HDF5 filter plugin. Frames stored with bitshuffle + LZ4 are output still
 * compressed, and all others decoded. The whole run is one series. It also reads the projections
 * that hdf5sink writes.
 *
 * |[
 * gst-launch-1.0 hdf5src location=run_master.h5 ! framefold ! hdf5sink location=projection.h5
 * ]|
 */
#include "base/errors.h"
#include "base/runsrc.h"
#include "base/transform.h"
#include "core/parallel.h"
#include "elements.h"
#include "memory/pinned.h"
#include "readqueue.h"
#include "run.h"

/* A smaller chunk is read in less time than it takes to hand it over from another thread. */
#define MIN_QUEUED_SIZE ((gsize)256 << 10)
/* After this many small frames in a row, the streaming thread reads them itself. After this many
 * uncompressed ones, no chunks are sought at all: looking ahead into the next data file would drop
 * the decoded chunks of this one. */
#define STREAK 4

typedef struct {
    GstReticleRunSrcSettings parent;
    const char *location, *dataset, *channel;
    guint n_threads;
} Settings;

G_DECLARE_FINAL_TYPE(GstHdf5Src, gst_hdf5_src, GST, HDF5_SRC, GstReticleRunSrc)

struct _GstHdf5Src {
    GstReticleRunSrc parent;
    Run *run;
    Reader reader; /* outlives `run`, which is reopened often while following */
    bool is_prepared;
    ReadQueue *queue;            /* NULL if the streaming thread reads all frames itself */
    guint64 n_frames;            /* of `run` */
    int n_small, n_uncompressed; /* among the latest frames in a row, up to STREAK */
};

GST_RETICLE_ELEMENT_DEFINE(hdf5src, GstHdf5Src, gst_hdf5_src, GST_TYPE_RETICLE_RUN_SRC)
GST_DEBUG_CATEGORY(hdf5src_debug);
#define GST_CAT_DEFAULT debug_category

static bool check_settings(GstElement *element, void *data, const void *previous,
                           ReticleError *error)
{
    const Settings *settings = data;
    if (!settings->location)
        return RETICLE_FAIL(error, INVALID, "no file: set location");
    return true;
}

static bool open_run(GstReticleRunSrc *base, GstReticleRunInfo *info, ReticleError *error)
{
    GstHdf5Src *self = GST_HDF5_SRC(base);
    const Settings *settings = base->parent.settings;
    const RunOptions options = {.location = settings->location,
                                .dataset = settings->dataset,
                                .channel = settings->channel,
                                .following = base->following,
                                .allow_holes = settings->parent.parent.skip_damaged};
    self->run = run_open(&options, info, error);
    self->n_frames = info->n_frames;
    return self->run != NULL;
}

static void close_run(GstReticleRunSrc *base)
{
    GstHdf5Src *self = GST_HDF5_SRC(base);
    if (self->queue)
        read_queue_empty(self->queue);
    g_clear_pointer(&self->run, run_free);
}

static int count_threads(GstHdf5Src *self)
{
    guint n_threads = ((const Settings *)self->parent.parent.settings)->n_threads;
    if (n_threads == 0)
        n_threads = gst_reticle_query_threads(GST_BASE_SRC_PAD(self));
    return (int)MIN(n_threads, RETICLE_MAX_THREADS);
}

/* The warnings are collected first, so that none is posted with the HDF5 lock held. */
static GstStructure *read_metadata(GstReticleRunSrc *base)
{
    GstHdf5Src *self = GST_HDF5_SRC(base);
    g_autoptr(GArray) warnings = g_array_new(FALSE, FALSE, sizeof(ReticleError));
    GstStructure *metadata =
        run_read_metadata(self->run, base->series_index, count_threads(self), warnings);
    if (base->following)
        gst_structure_set(metadata, "nexus-followed", G_TYPE_BOOLEAN, TRUE, NULL);
    for (guint i = 0; i < warnings->len; i++)
        gst_reticle_post_warning(base, &g_array_index(warnings, ReticleError, i));
    return metadata;
}

/* A ReadFunc. */
static GstBuffer *read_chunk(void *element, guint64 number, GstReticleLayout *layout)
{
    GstHdf5Src *self = element;
    GstBuffer *buffer = run_read_chunk(self->run, number, &self->reader, layout);
    if (buffer)
        GST_LOG_OBJECT(self, "read and indexed frame %" G_GUINT64_FORMAT, number);
    return buffer;
}

/* Asks downstream for its memory and its threads. That waits for the first frame, because the
 * element may be started before it is linked. */
static void prepare_reading(GstHdf5Src *self)
{
    g_autoptr(GstCaps) caps = gst_caps_new_empty_simple("video/x-bslz4");
    g_autoptr(GstQuery) allocation = gst_query_new_allocation(caps, FALSE);
    if (gst_pad_peer_query(GST_BASE_SRC_PAD(self), allocation))
        self->reader.pinned = gst_reticle_pinned_offered(allocation);
    self->reader.n_threads = count_threads(self);
    self->queue = read_queue_new(self->reader.n_threads, read_chunk, self);
    self->is_prepared = true;
}

static GstBuffer *take_chunk(GstHdf5Src *self, guint64 number, GstReticleLayout *layout)
{
    if (!self->is_prepared)
        prepare_reading(self);
    if (!self->queue || self->n_small == STREAK)
        return read_chunk(self, number, layout);
    guint64 numbers[READ_QUEUE_MAX_LENGTH] = {number};
    int n = 1;
    for (; n < read_queue_length(self->queue); n++) {
        numbers[n] = gst_reticle_run_src_upcoming(&self->parent, (guint)n);
        if (numbers[n] >= self->n_frames)
            break;
    }
    return read_queue_take(self->queue, numbers, n, layout);
}

static GstBuffer *read_frame(GstReticleRunSrc *base, guint64 number, GstReticleLayout *layout,
                             ReticleError *error)
{
    GstHdf5Src *self = GST_HDF5_SRC(base);
    GstBuffer *buffer = self->n_uncompressed < STREAK ? take_chunk(self, number, layout) : NULL;
    if (!buffer)
        buffer = run_read(self->run, number, &self->reader, layout, error);
    if (!buffer)
        return NULL;
    const bool is_small = gst_buffer_get_size(buffer) < MIN_QUEUED_SIZE,
               is_compressed = layout->media == GST_RETICLE_MEDIA_BSLZ4;
    self->n_small = is_small ? MIN(self->n_small + 1, STREAK) : 0;
    self->n_uncompressed = is_compressed ? 0 : MIN(self->n_uncompressed + 1, STREAK);
    return buffer;
}

static void release_memory(GstReticleRunSrc *base)
{
    GstHdf5Src *self = GST_HDF5_SRC(base);
    if (self->queue)
        read_queue_empty(self->queue);
    reader_clear(&self->reader);
}

static void prefetch(GstReticleRunSrc *base, guint64 number, bool sequential)
{
    run_prefetch(GST_HDF5_SRC(base)->run, number, sequential);
}

static void close_source(GstReticleSeriesSrc *base)
{
    GstHdf5Src *self = GST_HDF5_SRC(base);
    GST_RETICLE_SERIES_SRC_CLASS(gst_hdf5_src_parent_class)->close(base);
    g_clear_pointer(&self->queue, read_queue_free);
    self->is_prepared = false;
    self->n_small = self->n_uncompressed = 0;
    gst_clear_object(&self->reader.pinned);
    reader_clear(&self->reader);
}

static void gst_hdf5_src_class_init(GstHdf5SrcClass *klass)
{
    hdf5src_debug = debug_category;
    const GParamFlags flags = GST_RETICLE_PARAM_READY;
    const GstReticleProperty properties[] = {
        {g_param_spec_string("location", "Location",
                             "A master file, a data file or a file of projections", NULL, flags),
         GST_RETICLE_MEMBER(Settings, location)},
        {g_param_spec_string("dataset", "Dataset",
                             "The path of the frames inside the file (default: search for them)",
                             NULL, flags),
         GST_RETICLE_MEMBER(Settings, dataset)},
        {g_param_spec_string("channel", "Channel",
                             "The name or the index of the channel to read (default: the first)",
                             NULL, flags),
         GST_RETICLE_MEMBER(Settings, channel)},
        {g_param_spec_uint("n-threads", "Threads",
                           "The most threads to use (0 = as the next element, or all cores)", 0,
                           G_MAXUINT, 0, flags),
         GST_RETICLE_MEMBER(Settings, n_threads)},
        {0},
    };
    gst_reticle_properties_install(klass, &(GstReticlePropertyTable){.size = sizeof(Settings),
                                                                     .properties = properties,
                                                                     .check = check_settings});

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "HDF5 source", "Source/File/Video",
        "Reads detector frames from NeXus and HDF5 files", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template(klass, GST_PAD_SRC,
                                 GST_RETICLE_BSLZ4_CAPS "; " GST_RETICLE_PLANE_CAPS(
                                     GST_RETICLE_ALL_FORMATS) "; " GST_RETICLE_PROJECTION_CAPS);

    GST_RETICLE_SERIES_SRC_CLASS(klass)->close = close_source;
    GstReticleRunSrcClass *run_class = GST_RETICLE_RUN_SRC_CLASS(klass);
    run_class->open_run = open_run;
    run_class->close_run = close_run;
    run_class->read_metadata = read_metadata;
    run_class->read_frame = read_frame;
    run_class->prefetch = prefetch;
    run_class->release_memory = release_memory;
}

static void gst_hdf5_src_init(GstHdf5Src *self)
{
    self->reader.frame_pool = &GST_RETICLE_SERIES_SRC(self)->pool;
}
