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
#include "elements.h"
#include "run.h"

typedef struct {
    GstReticleRunSrcSettings parent;
    const char *location, *dataset, *channel;
} Settings;

G_DECLARE_FINAL_TYPE(GstHdf5Src, gst_hdf5_src, GST, HDF5_SRC, GstReticleRunSrc)

struct _GstHdf5Src {
    GstReticleRunSrc parent;
    Run *run;
    Reader reader; /* outlives `run`, which is reopened often while following */
};

GST_RETICLE_ELEMENT_DEFINE(hdf5src, GstHdf5Src, gst_hdf5_src, GST_TYPE_RETICLE_RUN_SRC)
GST_DEBUG_CATEGORY(hdf5src_debug);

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
    return self->run != NULL;
}

static void close_run(GstReticleRunSrc *base)
{
    g_clear_pointer(&GST_HDF5_SRC(base)->run, run_free);
}

/* The warnings are collected first, so that none is posted with the HDF5 lock held. */
static GstStructure *read_metadata(GstReticleRunSrc *base)
{
    g_autoptr(GArray) warnings = g_array_new(FALSE, FALSE, sizeof(ReticleError));
    GstStructure *metadata =
        run_read_metadata(GST_HDF5_SRC(base)->run, base->series_index, warnings);
    if (base->following)
        gst_structure_set(metadata, "nexus-followed", G_TYPE_BOOLEAN, TRUE, NULL);
    for (guint i = 0; i < warnings->len; i++)
        gst_reticle_post_warning(base, &g_array_index(warnings, ReticleError, i));
    return metadata;
}

static GstBuffer *read_frame(GstReticleRunSrc *base, guint64 number, GstReticleLayout *layout,
                             ReticleError *error)
{
    GstHdf5Src *self = GST_HDF5_SRC(base);
    return run_read(self->run, number, &self->reader, layout, error);
}

static void prefetch(GstReticleRunSrc *base, guint64 number, bool sequential)
{
    run_prefetch(GST_HDF5_SRC(base)->run, number, sequential);
}

static void close_source(GstReticleSeriesSrc *base)
{
    GST_RETICLE_SERIES_SRC_CLASS(gst_hdf5_src_parent_class)->close(base);
    reader_clear(&GST_HDF5_SRC(base)->reader);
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
}

static void gst_hdf5_src_init(GstHdf5Src *self)
{
    self->reader.frame_pool = &GST_RETICLE_SERIES_SRC(self)->pool;
}
