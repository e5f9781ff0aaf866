/**
 * SECTION:element-dnfr
 *
 * The fused graph gradient: how far each node's phase and values lie from those of its neighbours.
 * The nodes are the pixels, joined as a grid or by the edges of a file. Three channels are the
 * phase, epi and vf, and `input` says what a single one is.
 *
 * |[
 * gst-launch-1.0 videotestsrc pattern=circular num-buffers=1 ! dnfr input=orientation ! \
 *     scalarview ! pngenc ! filesink location=bends.png
 * ]|
 */
#include "base/errors.h"
#include "base/settings.h"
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

G_DECLARE_FINAL_TYPE(GstDnfr, gst_dnfr, GST, DNFR, GstReticleTransform)

struct _GstDnfr {
    GstReticleTransform parent;
    GstStructure *settings; /* under the object lock */

    /* From start to stop. */
    EdgeList *edges; /* NULL for a grid */
    int connectivity;
    gboolean symmetric;
    int width, height; /* of the graph */
    ReticleDnfr *graph;
    ReticleGpuDnfr *graph_on_gpu;
    ReticleScratch planes;
    ReticleGpuBlock planes_on_gpu;
};

G_DEFINE_TYPE(GstDnfr, gst_dnfr, GST_TYPE_RETICLE_TRANSFORM)
GST_ELEMENT_REGISTER_DEFINE(dnfr, "dnfr", GST_RANK_NONE, gst_dnfr_get_type())
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_dnfr_parent_class)

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    gst_reticle_settings_set(object, GST_DNFR(object)->settings, spec, value);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    gst_reticle_settings_get(object, GST_DNFR(object)->settings, spec, value);
}

static void finalize(GObject *object)
{
    gst_structure_free(GST_DNFR(object)->settings);
    G_OBJECT_CLASS(gst_dnfr_parent_class)->finalize(object);
}

static void drop_graph(GstDnfr *self)
{
    g_clear_pointer(&self->graph_on_gpu, reticle_gpu_dnfr_free);
    g_clear_pointer(&self->graph, reticle_dnfr_free);
}

static gboolean stop(GstBaseTransform *base)
{
    GstDnfr *self = GST_DNFR(base);
    drop_graph(self);
    g_clear_pointer(&self->edges, edge_list_free);
    reticle_scratch_clear(&self->planes);
    if (self->parent.device.gpu)
        reticle_gpu_release(self->parent.device.gpu, &self->planes_on_gpu);
    return PARENT_CLASS->stop(base);
}

static gboolean start(GstBaseTransform *base)
{
    GstDnfr *self = GST_DNFR(base);
    g_autofree char *path = NULL;
    g_object_get(self, "edges", &path, "graph", &self->connectivity, "symmetric", &self->symmetric,
                 NULL);
    ReticleError error;
    if (path && *path && !(self->edges = edge_list_read(path, &error))) {
        gst_reticle_post_error(self, &error);
        return FALSE;
    }
    if (self->edges && edge_list_size(self->edges) == 0) {
        reticle_error_set(&error, RETICLE_ERROR_INVALID,
                          "edges: %s has no edges, so every result is 0", path);
        gst_reticle_post_warning(self, &error);
    }
    if (PARENT_CLASS->start(base))
        return TRUE;
    stop(base);
    return FALSE;
}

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

static bool prepare_graph(GstDnfr *self, ReticleError *error)
{
    const GstReticleLayout *in = &self->parent.in;
    if (in->channels != 1 && in->channels != 3)
        return RETICLE_FAIL(
            error, INVALID,
            "the frames have %d channels; dnfr takes one, or three: phase, epi and vf",
            in->channels);
    if (self->width != in->width || self->height != in->height)
        drop_graph(self);
    self->width = in->width;
    self->height = in->height;
    if (!self->graph)
        self->graph = self->edges
                          ? edge_list_graph(self->edges, gst_reticle_layout_pixels(in),
                                            self->symmetric, error)
                          : reticle_dnfr_new_grid(in->width, in->height, self->connectivity, error);
    if (self->graph && self->parent.gpu && !self->graph_on_gpu)
        self->graph_on_gpu = reticle_gpu_dnfr_new(self->parent.gpu, self->graph, error);
    return self->graph && (!self->parent.gpu || self->graph_on_gpu);
}

/* The structure has only the weights that were set. */
static ReticleDnfrWeights weights_of(GstDnfr *self, Input input)
{
    ReticleDnfrWeights weights = {0};
    gboolean scale_by_vf = FALSE;
    GST_OBJECT_LOCK(self);
    const int n_set = gst_structure_get_double(self->settings, "w-phase", &weights.phase) +
                      gst_structure_get_double(self->settings, "w-epi", &weights.epi) +
                      gst_structure_get_double(self->settings, "w-vf", &weights.vf) +
                      gst_structure_get_double(self->settings, "w-topo", &weights.topo);
    gst_structure_get_boolean(self->settings, "scale-by-vf", &scale_by_vf);
    GST_OBJECT_UNLOCK(self);
    if (n_set == 0)
        *(input == INPUT_EPI ? &weights.epi : &weights.phase) = 1;
    weights.scale_by_vf = scale_by_vf;
    return weights;
}

static bool orient(GstDnfr *self, const ReticleImage *grey, double smoothing,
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
    Input input;
    double smoothing;
    g_object_get(self, "input", &input, "smoothing", &smoothing, NULL);
    if (!prepare_graph(self, error))
        return false;
    ReticleDnfrState state = {.sentinel = base->in.sentinel};
    if (base->in.channels == 3) {
        input = INPUT_PHASE;
        state.epi = gst_reticle_frame_channel(in, 1);
        state.vf = gst_reticle_frame_channel(in, 2);
    }
    *(input == INPUT_EPI ? &state.epi : &state.phase) = in->image;
    if (input == INPUT_ORIENTATION && !orient(self, &in->image, smoothing, &state, error))
        return false;
    const ReticleDnfrWeights weights = weights_of(self, input);
    return base->gpu
               ? reticle_gpu_dnfr_apply(self->graph_on_gpu, &state, &weights, &out->image, error)
               : reticle_dnfr_apply(self->graph, &state, &weights, &out->image, base->n_threads,
                                    error);
}

static GParamSpec *weight(const char *name, const char *nick, const char *blurb)
{
    return g_param_spec_double(name, nick, blurb, -G_MAXDOUBLE, G_MAXDOUBLE, 0,
                               GST_RETICLE_PARAM_PLAYING);
}

static void install_properties(GObjectClass *object_class)
{
    static const GEnumValue grids[] = {
        {4, "The four pixels beside each", "grid4"},
        {8, "The eight pixels round each", "grid8"},
        {0},
    };
    static const GEnumValue inputs[] = {
        {INPUT_PHASE, "Radians, or an integer type's range as one turn", "phase"},
        {INPUT_EPI, "Values", "epi"},
        {INPUT_ORIENTATION, "A grey picture, whose doubled gradient angle is the phase",
         "orientation"},
        {0},
    };
    GParamSpec *specs[] = {
        NULL,
        g_param_spec_enum("graph", "Graph", "The neighbours, unless there are edges",
                          gst_reticle_enum("GstDnfrGraph", grids), 4, GST_RETICLE_PARAM_READY),
        g_param_spec_string("edges", "Edges", "A text file with a source and a target on each line",
                            NULL, GST_RETICLE_PARAM_READY),
        g_param_spec_boolean("symmetric", "Symmetric",
                             "Each of the file's edges also counts the other way", FALSE,
                             GST_RETICLE_PARAM_READY),
        g_param_spec_enum("input", "Input", "What a single channel is",
                          gst_reticle_enum("GstDnfrInput", inputs), INPUT_PHASE,
                          GST_RETICLE_PARAM_PLAYING),
        g_param_spec_double("smoothing", "Smoothing",
                            "Of the orientation: a standard deviation in pixels", 0,
                            RETICLE_DNFR_MAX_SMOOTHING, 2, GST_RETICLE_PARAM_PLAYING),
        weight("w-phase", "Phase weight",
               "Of the phase term. With no weight set, the input's term has 1"),
        weight("w-epi", "Epi weight", "Of the epi term"),
        weight("w-vf", "Vf weight", "Of the vf term"),
        weight("w-topo", "Topology weight", "Of the term of the nodes' degrees"),
        g_param_spec_boolean("scale-by-vf", "Scale by vf", "Multiply each result by the node's vf",
                             FALSE, GST_RETICLE_PARAM_PLAYING),
    };
    g_object_class_install_properties(object_class, G_N_ELEMENTS(specs), specs);
}

static void gst_dnfr_class_init(GstDnfrClass *klass)
{
    static const char *const kept_fields[] = {"width", "height", NULL};
    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    object_class->finalize = finalize;
    install_properties(object_class);

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Graph gradient", "Filter/Analyzer/Video",
        "How far each node's phase and values lie from its neighbours'", GST_RETICLE_AUTHOR);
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
    own_class->process = process;
}

static void gst_dnfr_init(GstDnfr *self)
{
    self->settings = gst_structure_new_empty("settings");
}
