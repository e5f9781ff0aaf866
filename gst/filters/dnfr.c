/**
 * SECTION:element-dnfr
 *
 * Computes the graph gradient: how far each node's phase and values differ from the mean of its
 * neighbours. The nodes are the frame's pixels. Their neighbours are the adjacent pixels, or come
 * from the edge list in `edges`. A frame with three channels holds each node's phase, value (epi)
 * and frequency (vf). For a frame with one channel, `input` says what that channel is.
 *
 * |[
 * gst-launch-1.0 videotestsrc pattern=circular num-buffers=1 ! dnfr input=orientation ! \
 *     scalarview ! pngenc ! filesink location=bends.png
 * ]|
 */
#include "base/errors.h"
#include "base/transform.h"
#include "dnfr/gpu.h"
#include "edgelist.h"
#include "elements.h"

#define IN_CAPS GST_RETICLE_SCALAR_CAPS(GST_RETICLE_ALL_FORMATS)
#define OUT_CAPS GST_RETICLE_PLANE_CAPS("format = (string) { F32, F64 }")

typedef enum {
    INPUT_PHASE,
    INPUT_EPI,
    INPUT_ORIENTATION,
} Input;

typedef struct {
    GstReticleTransformSettings parent;
    int connectivity; /* 4 or 8 */
    const char *edges_path;
    bool symmetric;
    Input input;
    double smoothing;
    ReticleDnfrWeights weights;

    /* Derived by check_settings(). */
    EdgeList *edges;  /* NULL for a grid */
    bool has_weights; /* at least one weight was set */
} Settings;

G_DECLARE_FINAL_TYPE(GstDnfr, gst_dnfr, GST, DNFR, GstReticleTransform)

struct _GstDnfr {
    GstReticleTransform parent;

    /* For the streaming thread. The graph is built at the first frame that needs it. */
    ReticleDnfr *graph;
    ReticleGpuDnfr *graph_on_gpu;
    int width, height; /* of the frames that the graph was built for */
    /* Working memory for input=orientation. */
    ReticleScratch planes;
    ReticleGpuBlock planes_on_gpu;
};

GST_RETICLE_ELEMENT_DEFINE(dnfr, GstDnfr, gst_dnfr, GST_TYPE_RETICLE_TRANSFORM)
#define GST_CAT_DEFAULT debug_category
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_dnfr_parent_class)

static bool check_settings(GstElement *element, void *data, const void *previous,
                           ReticleError *error)
{
    Settings *settings = data;
    settings->has_weights = gst_reticle_settings_is_set(settings, "w-phase") ||
                            gst_reticle_settings_is_set(settings, "w-epi") ||
                            gst_reticle_settings_is_set(settings, "w-vf") ||
                            gst_reticle_settings_is_set(settings, "w-topo");
    if (!settings->edges_path)
        return true;
    if (previous && !gst_reticle_settings_changed(settings, "edges")) {
        settings->edges = edge_list_ref(((const Settings *)previous)->edges);
        return true;
    }
    settings->edges = edge_list_read(settings->edges_path, error);
    if (!settings->edges)
        return false;
    GST_INFO_OBJECT(element, "read %zu edges from %s", edge_list_size(settings->edges),
                    settings->edges_path);
    const GstReticleLayout in = gst_reticle_transform_input_layout(element);
    return in.media == GST_RETICLE_MEDIA_NONE ||
           edge_list_check(settings->edges, gst_reticle_layout_pixels(&in), error);
}

static void clear_settings(void *settings)
{
    g_clear_pointer(&((Settings *)settings)->edges, edge_list_unref);
}

static void post_file_warning(gpointer element, const Settings *settings)
{
    ReticleError warning;
    if (settings->edges && edge_list_get_warning(settings->edges, &warning))
        gst_reticle_post_warning(element, &warning);
}

static void on_settings_stored(GstElement *element, const void *settings)
{
    if (gst_reticle_settings_changed(settings, "edges"))
        post_file_warning(element, settings);
}

static void drop_graph(GstDnfr *self)
{
    g_clear_pointer(&self->graph_on_gpu, reticle_gpu_dnfr_free);
    g_clear_pointer(&self->graph, reticle_dnfr_free);
}

static void settings_changed(GstReticleTransform *base, const void *previous)
{
    const Settings *old = previous, *settings = base->settings;
    if (settings->edges != old->edges || settings->symmetric != old->symmetric ||
        settings->connectivity != old->connectivity)
        drop_graph(GST_DNFR(base));
}

static gboolean start(GstBaseTransform *base)
{
    if (!PARENT_CLASS->start(base))
        return FALSE;
    post_file_warning(base, GST_RETICLE_TRANSFORM(base)->settings);
    return TRUE;
}

static gboolean stop(GstBaseTransform *base)
{
    GstDnfr *self = GST_DNFR(base);
    drop_graph(self);
    reticle_scratch_clear(&self->planes);
    if (self->parent.device.gpu)
        reticle_gpu_release(self->parent.device.gpu, &self->planes_on_gpu);
    return PARENT_CLASS->stop(base);
}

/* The output is one channel of F32. For F64 input, F64 is offered first. */
static GstCaps *outputs_for(GstReticleTransform *base, const GstStructure *input,
                            const GstReticleLayout *in)
{
    GstReticleLayout out = *in;
    out.media = GST_RETICLE_MEDIA_SCALAR;
    out.channels = 1;
    out.sentinel.enabled = false;
    out.format = RETICLE_FORMAT_F64;
    GstCaps *outputs =
        in->format == RETICLE_FORMAT_F64 ? gst_reticle_layout_to_caps(&out) : gst_caps_new_empty();
    out.format = RETICLE_FORMAT_F32;
    return gst_caps_merge(outputs, gst_reticle_layout_to_caps(&out));
}

static ReticleDnfr *build_graph(GstDnfr *self, const Settings *settings, ReticleError *error)
{
    const GstReticleLayout *in = &self->parent.in;
    const size_t n_nodes = gst_reticle_layout_pixels(in);
    if (settings->edges) {
        GST_INFO_OBJECT(self, "building a graph of %zu nodes and %zu edges", n_nodes,
                        edge_list_size(settings->edges));
        return edge_list_graph(settings->edges, n_nodes, settings->symmetric, error);
    }
    GST_INFO_OBJECT(self, "using a %dx%d grid with %d neighbours", in->width, in->height,
                    settings->connectivity);
    return reticle_dnfr_new_grid(in->width, in->height, settings->connectivity, error);
}

static bool prepare_graph(GstDnfr *self, const Settings *settings, ReticleError *error)
{
    const GstReticleLayout *in = &self->parent.in;
    if (self->width != in->width || self->height != in->height)
        drop_graph(self);
    self->width = in->width;
    self->height = in->height;
    if (!self->graph)
        self->graph = build_graph(self, settings, error);
    if (!self->graph)
        return false;
    if (!self->parent.gpu || self->graph_on_gpu)
        return true;
    GST_DEBUG_OBJECT(self, "uploading the graph");
    self->graph_on_gpu = reticle_gpu_dnfr_new(self->parent.gpu, self->graph, error);
    return self->graph_on_gpu != NULL;
}

/* If no weight was set, the input's own term gets a weight of 1. */
static ReticleDnfrWeights weights_for(const Settings *settings, Input input)
{
    ReticleDnfrWeights weights = settings->weights;
    if (settings->has_weights)
        return weights;
    if (input == INPUT_EPI)
        weights.epi = 1;
    else
        weights.phase = 1;
    return weights;
}

/* Sets the state's phase to the local orientation of a grey picture. */
static bool compute_orientation(GstDnfr *self, const ReticleImage *grey, double smoothing,
                                ReticleDnfrState *state, ReticleError *error)
{
    const GstReticleTransform *base = &self->parent;
    const size_t size = reticle_dnfr_orientation_size(grey->width, grey->height);
    state->sentinel.enabled = false;
    if (!base->gpu)
        return reticle_scratch_reserve(&self->planes, size, 1, error) &&
               reticle_dnfr_orientation(grey, base->in.sentinel, smoothing, self->planes.data,
                                        &state->phase, base->n_threads, error);
    reticle_gpu_reserve(base->gpu, &self->planes_on_gpu, size, 1);
    return reticle_gpu_is_sound(base->gpu, error) &&
           reticle_gpu_dnfr_orientation(base->gpu, grey, base->in.sentinel, smoothing,
                                        self->planes_on_gpu.data, &state->phase, error);
}

static bool process(GstReticleTransform *base, const GstReticleFrame *in, GstReticleFrame *out,
                    ReticleError *error)
{
    GstDnfr *self = GST_DNFR(base);
    const Settings *settings = base->settings;
    if (base->in.channels != 1 && base->in.channels != 3)
        return RETICLE_FAIL(
            error, INVALID,
            "the frames have %d channels; dnfr takes one, or three: phase, epi and vf",
            base->in.channels);
    if (!prepare_graph(self, settings, error))
        return false;

    ReticleDnfrState state = {.sentinel = base->in.sentinel};
    Input input = settings->input;
    if (base->in.channels == 3) {
        input = INPUT_PHASE;
        state.epi = gst_reticle_frame_channel(in, 1);
        state.vf = gst_reticle_frame_channel(in, 2);
    }
    switch (input) {
    case INPUT_PHASE:
        state.phase = in->image;
        break;
    case INPUT_EPI:
        state.epi = in->image;
        break;
    case INPUT_ORIENTATION:
        if (!compute_orientation(self, &in->image, settings->smoothing, &state, error))
            return false;
        break;
    }

    const ReticleDnfrWeights weights = weights_for(settings, input);
    GST_LOG_OBJECT(self, "frame %" G_GUINT64_FORMAT ": weights phase %g, epi %g, vf %g, topo %g",
                   base->frame, weights.phase, weights.epi, weights.vf, weights.topo);
    if (base->gpu)
        return reticle_gpu_dnfr_apply(self->graph_on_gpu, &state, &weights, &out->image, error);
    return reticle_dnfr_apply(self->graph, &state, &weights, &out->image, base->n_threads, error);
}

static GParamSpec *weight_spec(const char *name, const char *nick, const char *blurb)
{
    return g_param_spec_double(name, nick, blurb, -G_MAXDOUBLE, G_MAXDOUBLE, 0,
                               GST_RETICLE_PARAM_PLAYING);
}

static void install_properties(GstDnfrClass *klass)
{
    static const GEnumValue grids[] = {
        {4, "The four pixels that share a side", "grid4"},
        {8, "The eight surrounding pixels", "grid8"},
        {0},
    };
    static const GEnumValue inputs[] = {
        {INPUT_PHASE, "A phase: radians, or 360 degrees over an integer type's range", "phase"},
        {INPUT_EPI, "Plain values", "epi"},
        {INPUT_ORIENTATION, "A grey picture; the phase is twice its gradient's angle",
         "orientation"},
        {0},
    };
    const GParamFlags flags = GST_RETICLE_PARAM_PLAYING;
    const GstReticleProperty properties[] = {
        {g_param_spec_enum("graph", "Graph", "Each pixel's neighbours, if edges is not set",
                           gst_reticle_enum("GstDnfrGraph", grids), 4, GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(Settings, connectivity)},
        {g_param_spec_string("edges", "Edges",
                             "A text file with a source and a target on each line", NULL,
                             GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(Settings, edges_path)},
        {g_param_spec_boolean("symmetric", "Symmetric",
                              "Count each of the file's edges in both directions", FALSE,
                              GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(Settings, symmetric)},
        {g_param_spec_enum("input", "Input", "What a frame with one channel holds",
                           gst_reticle_enum("GstDnfrInput", inputs), INPUT_PHASE, flags),
         GST_RETICLE_MEMBER(Settings, input)},
        {g_param_spec_double("smoothing", "Smoothing",
                             "Standard deviation of the blur for input=orientation, in pixels", 0,
                             RETICLE_DNFR_MAX_SMOOTHING, 2, flags),
         GST_RETICLE_MEMBER(Settings, smoothing)},
        {weight_spec(
             "w-phase", "Phase weight",
             "Weight of the phase term. If no weight is set, the input's own term has weight 1"),
         GST_RETICLE_MEMBER(Settings, weights.phase)},
        {weight_spec("w-epi", "Epi weight", "Weight of the value (epi) term"),
         GST_RETICLE_MEMBER(Settings, weights.epi)},
        {weight_spec("w-vf", "Vf weight", "Weight of the frequency (vf) term"),
         GST_RETICLE_MEMBER(Settings, weights.vf)},
        {weight_spec("w-topo", "Topology weight", "Weight of the term that compares node degrees"),
         GST_RETICLE_MEMBER(Settings, weights.topo)},
        {g_param_spec_boolean("scale-by-vf", "Scale by vf", "Multiply each result by the node's vf",
                              FALSE, flags),
         GST_RETICLE_MEMBER(Settings, weights.scale_by_vf)},
        {0},
    };
    gst_reticle_properties_install(klass,
                                   &(GstReticlePropertyTable){.size = sizeof(Settings),
                                                              .properties = properties,
                                                              .check = check_settings,
                                                              .clear = clear_settings,
                                                              .changed = on_settings_stored});
}

static void gst_dnfr_class_init(GstDnfrClass *klass)
{
    static const char *const kept_fields[] = {"width", "height", NULL};
    install_properties(klass);

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Graph gradient", "Filter/Analyzer/Video",
        "Compares each node's phase and values with those of its neighbours", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SINK, GST_RETICLE_GREY_CAPS "; " IN_CAPS,
                                    GST_RETICLE_DEVICE_GREY_CAPS "; " IN_CAPS);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SRC, OUT_CAPS, OUT_CAPS);
    GST_BASE_TRANSFORM_CLASS(klass)->start = start;
    GST_BASE_TRANSFORM_CLASS(klass)->stop = stop;
    GstReticleTransformClass *own_class = GST_RETICLE_TRANSFORM_CLASS(klass);
    own_class->kept_fields = kept_fields;
    own_class->outputs_for = outputs_for;
    own_class->check_gpu = reticle_gpu_dnfr_check;
    own_class->uploads = true;
    own_class->settings_changed = settings_changed;
    own_class->process = process;
}

static void gst_dnfr_init(GstDnfr *self)
{
}
