/**
 * SECTION:element-conv3x3
 *
 * Convolves each frame with a 3x3 kernel. With a bank of several kernels, the output has one
 * channel for each kernel. The output has the input's pixel format, or F32 if downstream asks for
 * that.
 *
 * |[
 * gst-launch-1.0 pm2dtestsrc num-buffers=1 ! conv3x3 kernel=sobel-x offset=128 ! pngenc ! \
 *     filesink location=edges.png
 * ]|
 */
#include "base/transform.h"
#include "conv/gpu.h"
#include "core/convert.h"
#include "elements.h"
#include "kernelbank.h"
#include "memory/cuda.h"

#define SCALAR_CAPS GST_RETICLE_SCALAR_CAPS(GST_RETICLE_ALL_FORMATS)

typedef struct {
    GstReticleTransformSettings parent;
    const char *kernel;
    /* check_settings() parses `kernel` into `taps`, and points `conv.kernels` at them. */
    ReticleConv conv;
    GArray *taps;
} Settings;

G_DECLARE_FINAL_TYPE(GstConv3x3, gst_conv3x3, GST, CONV3X3, GstReticleTransform)

struct _GstConv3x3 {
    GstReticleTransform parent;

    /* The streaming thread writes these under the object lock. */
    int n_kernels; /* the bank size that caps are negotiated for; 0 while stopped */
    bool on_gpu;   /* the GPU does the work for the present caps */
    ReticleConvMethod chosen_method;
};

GST_RETICLE_ELEMENT_DEFINE(conv3x3, GstConv3x3, gst_conv3x3, GST_TYPE_RETICLE_TRANSFORM)
#define GST_CAT_DEFAULT debug_category
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_conv3x3_parent_class)

/* Lists the possible outputs, best first: grey video if the input is video and there is one kernel,
 * then scalar frames in the input's format, then F32. */
static GstCaps *list_outputs(const GstStructure *input, const GstReticleLayout *in, int n_kernels)
{
    GstCaps *outputs = gst_caps_new_empty();
    if (in->media == GST_RETICLE_MEDIA_VIDEO && n_kernels == 1) {
        GstStructure *grey = gst_structure_copy(input);
        if (!GST_VIDEO_INFO_IS_GRAY(&in->video)) {
            gst_structure_set(grey, "format", G_TYPE_STRING, "GRAY8", NULL);
            gst_structure_remove_fields(grey, "colorimetry", "chroma-site", NULL);
        }
        gst_caps_append_structure(outputs, grey);
    }
    GstReticleLayout out = *in;
    out.media = GST_RETICLE_MEDIA_SCALAR;
    out.channels = (int)MIN((gint64)in->channels * n_kernels, G_MAXINT);
    if (reticle_format_info(in->format)->is_integer)
        gst_caps_append(outputs, gst_reticle_layout_to_caps(&out));
    out.sentinel.enabled = false;
    if (in->format == RETICLE_FORMAT_F64)
        gst_caps_append(outputs, gst_reticle_layout_to_caps(&out));
    out.format = RETICLE_FORMAT_F32;
    gst_caps_append(outputs, gst_reticle_layout_to_caps(&out));
    return outputs;
}

static GstCaps *outputs_for(GstReticleTransform *base, const GstStructure *input,
                            const GstReticleLayout *in)
{
    GST_OBJECT_LOCK(base);
    const int n_kernels = GST_CONV3X3(base)->n_kernels;
    GST_OBJECT_UNLOCK(base);
    return n_kernels > 0 ? list_outputs(input, in, n_kernels) : NULL;
}

/* A bank of another size changes the number of output channels. If that output cannot be
 * negotiated the stream ends, so downstream is asked before the bank is accepted. */
static bool check_new_output(GstElement *element, const Settings *settings, ReticleError *error)
{
    g_autoptr(GstCaps) input = gst_pad_get_current_caps(GST_BASE_TRANSFORM_SINK_PAD(element));
    GstReticleLayout in, out;
    if (!input || !gst_reticle_layout_from_caps(&in, input, NULL))
        return true;
    const int n_kernels = settings->conv.n_kernels;
    g_autoptr(GstCaps) outputs = list_outputs(gst_caps_get_structure(input, 0), &in, n_kernels);
    gst_caps_set_features_simple(outputs, gst_caps_features_new_any());
    g_autoptr(GstCaps) allowed = gst_pad_peer_query_caps(GST_BASE_TRANSFORM_SRC_PAD(element), NULL);
    for (guint i = 0; i < gst_caps_get_size(outputs); i++) {
        g_autoptr(GstCaps) output = gst_caps_copy_nth(outputs, i);
        if (!gst_caps_can_intersect(output, allowed))
            continue;
        gst_caps_set_features(output, 0, NULL);
        if (!gst_reticle_layout_from_caps(&out, output, error))
            return RETICLE_FAIL_IN(error, "the results of %d kernels together", n_kernels);
        if (settings->parent.backend == GST_RETICLE_BACKEND_CUDA &&
            gst_reticle_layout_size(&out) > GST_RETICLE_CUDA_MAX_SIZE)
            return RETICLE_FAIL(
                error, TOO_LARGE,
                "backend=cuda: the results of %d kernels are past the GPU's limit of 2 GiB",
                n_kernels);
        return true;
    }
    return RETICLE_FAIL(error, INVALID, "kernel: downstream cannot take the channels of %d kernels",
                        n_kernels);
}

static bool check_settings(GstElement *element, void *data, const void *previous,
                           ReticleError *error)
{
    Settings *settings = data;
    ReticleConv *conv = &settings->conv;
    settings->taps = kernel_bank_parse(settings->kernel, error);
    if (!settings->taps)
        return false;
    conv->kernels = (const double *)settings->taps->data;
    conv->n_kernels = (int)(settings->taps->len / RETICLE_CONV_TAPS);
    if (!reticle_conv_check(conv, error))
        return false;

    const GstReticleLayout in = gst_reticle_transform_input_layout(element);
    if (!previous || in.media == GST_RETICLE_MEDIA_NONE)
        return true;
    GST_OBJECT_LOCK(element);
    const bool on_gpu = GST_CONV3X3(element)->on_gpu;
    GST_OBJECT_UNLOCK(element);
    ReticleConvMethod method;
    if (!reticle_conv_choose(conv, in.width, in.height, in.format, on_gpu, &method, error))
        return false;
    return conv->n_kernels == ((const Settings *)previous)->conv.n_kernels ||
           check_new_output(element, settings, error);
}

static void clear_settings(void *settings)
{
    g_clear_pointer(&((Settings *)settings)->taps, g_array_unref);
}

static void get_status(GstElement *element, const GParamSpec *spec, GValue *value)
{
    GST_OBJECT_LOCK(element);
    g_value_set_enum(value, (int)GST_CONV3X3(element)->chosen_method);
    GST_OBJECT_UNLOCK(element);
}

static void set_bank_size(GstConv3x3 *self, int n_kernels)
{
    GST_OBJECT_LOCK(self);
    self->n_kernels = n_kernels;
    GST_OBJECT_UNLOCK(self);
}

/* Has the output renegotiated if the current snapshot's bank has another size. */
static void follow_bank_size(GstConv3x3 *self)
{
    const int n_kernels = ((const Settings *)self->parent.settings)->conv.n_kernels;
    if (n_kernels == self->n_kernels)
        return;
    GST_DEBUG_OBJECT(self, "negotiating an output for %d kernels", n_kernels);
    set_bank_size(self, n_kernels);
    gst_base_transform_reconfigure_src(GST_BASE_TRANSFORM(self));
}

static void settings_changed(GstReticleTransform *base, const void *previous)
{
    follow_bank_size(GST_CONV3X3(base));
}

static gboolean start(GstBaseTransform *base)
{
    if (!PARENT_CLASS->start(base))
        return FALSE;
    follow_bank_size(GST_CONV3X3(base));
    return TRUE;
}

static gboolean stop(GstBaseTransform *base)
{
    set_bank_size(GST_CONV3X3(base), 0);
    return PARENT_CLASS->stop(base);
}

static gboolean set_caps(GstBaseTransform *base, GstCaps *in, GstCaps *out)
{
    GstConv3x3 *self = GST_CONV3X3(base);
    if (!PARENT_CLASS->set_caps(base, in, out))
        return FALSE;
    GST_OBJECT_LOCK(self);
    self->on_gpu = self->parent.gpu != NULL;
    GST_OBJECT_UNLOCK(self);
    return TRUE;
}

static void report_method(GstConv3x3 *self, const ReticleConv *conv)
{
    if (self->chosen_method == conv->method)
        return;
    GST_INFO_OBJECT(self, "using the %s method for %d kernels",
                    conv->method == RETICLE_CONV_IM2COL ? "im2col" : "direct", conv->n_kernels);
    GST_OBJECT_LOCK(self);
    self->chosen_method = conv->method;
    GST_OBJECT_UNLOCK(self);
    g_object_notify(G_OBJECT(self), "chosen-method");
}

static bool process(GstReticleTransform *base, const GstReticleFrame *in, GstReticleFrame *out,
                    ReticleError *error)
{
    GstConv3x3 *self = GST_CONV3X3(base);
    ReticleConv conv = ((const Settings *)base->settings)->conv;
    conv.border.sentinel = base->in.sentinel;
    if (base->out.channels != (gint64)base->in.channels * conv.n_kernels)
        return RETICLE_FAIL(error, INVALID,
                            "downstream takes %d channels, but kernel has %d kernels",
                            base->out.channels, conv.n_kernels);
    if (!reticle_conv_choose(&conv, base->in.width, base->in.height, base->in.format, base->gpu,
                             &conv.method, error))
        return false;
    report_method(self, &conv);
    GST_LOG_OBJECT(self, "frame %" G_GUINT64_FORMAT ": %d channels, %d kernels", base->frame,
                   base->in.channels, conv.n_kernels);

    for (int channel = 0; channel < base->in.channels; channel++) {
        const ReticleImage from = gst_reticle_frame_channel(in, channel),
                           to = gst_reticle_frame_channel(out, channel * conv.n_kernels);
        const bool done = base->gpu ? reticle_gpu_conv_apply(base->gpu, &conv, &from, &to, error)
                                    : reticle_conv_apply(&conv, &from, &to, base->n_threads, error);
        if (!done)
            return false;
    }
    if (GST_VIDEO_INFO_FORMAT(&base->out.video) == GST_VIDEO_FORMAT_GRAY16_BE)
        reticle_convert_swap16(&out->image, &out->image);
    return true;
}

static void install_properties(GstConv3x3Class *klass)
{
    static const GEnumValue methods[] = {
        {RETICLE_CONV_AUTO, "The faster method for the frame and the bank", "auto"},
        {RETICLE_CONV_DIRECT, "Sum each 3x3 patch in place", "direct"},
        {RETICLE_CONV_IM2COL, "Copy the patches into a matrix and multiply it", "im2col"},
        {0},
    };
    static const GEnumValue borders[] = {
        {false, "Zeros", "zero"},
        {true, "The nearest pixel", "replicate"},
        {0},
    };
    const GType method = gst_reticle_enum("GstConv3x3Method", methods);
    const GParamFlags flags = GST_RETICLE_PARAM_PLAYING;
    /* im2col needs a budget that holds one row, so the two are valid only together. */
    enum {
        METHOD_GROUP = 1
    };
    const GstReticleProperty properties[] = {
        {.spec = g_param_spec_enum("chosen-method", "Chosen method",
                                   "The method used for the last frame", method, RETICLE_CONV_AUTO,
                                   GST_RETICLE_PARAM_STATUS)},
        {g_param_spec_string(
             "kernel", "Kernel",
             "A list of kernels, each nine numbers in row order or " RETICLE_CONV_PRESETS,
             "identity", flags),
         GST_RETICLE_MEMBER(Settings, kernel)},
        {g_param_spec_double("divisor", "Divisor", "Divides every tap", -G_MAXDOUBLE, G_MAXDOUBLE,
                             1, flags),
         GST_RETICLE_MEMBER(Settings, conv.divisor)},
        {g_param_spec_double("offset", "Offset", "Is added to every result", -G_MAXDOUBLE,
                             G_MAXDOUBLE, 0, flags),
         GST_RETICLE_MEMBER(Settings, conv.offset)},
        {g_param_spec_enum("border", "Border", "The value of pixels outside the frame",
                           gst_reticle_enum("GstConv3x3Border", borders), false, flags),
         GST_RETICLE_MEMBER(Settings, conv.border.replicate)},
        {g_param_spec_enum("method", "Method", "How the convolution is computed", method,
                           RETICLE_CONV_AUTO, flags),
         GST_RETICLE_MEMBER(Settings, conv.method), .group = METHOD_GROUP},
        {g_param_spec_uint64("memory-budget", "Memory budget",
                             "Memory limit for im2col's matrices, in bytes", 0, G_MAXUINT64,
                             RETICLE_CONV_DEFAULT_BUDGET, flags),
         GST_RETICLE_MEMBER(Settings, conv.memory_budget), .group = METHOD_GROUP},
        {0},
    };
    gst_reticle_properties_install(klass, &(GstReticlePropertyTable){.size = sizeof(Settings),
                                                                     .properties = properties,
                                                                     .check = check_settings,
                                                                     .clear = clear_settings,
                                                                     .get_status = get_status});
}

static void gst_conv3x3_class_init(GstConv3x3Class *klass)
{
    static const char *const kept_fields[] = {"width", "height", NULL};
    install_properties(klass);

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "3x3 convolution", "Filter/Effect/Video",
        "Convolves frames with a bank of 3x3 kernels", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SINK, GST_RETICLE_GREY_CAPS "; " SCALAR_CAPS,
                                    GST_RETICLE_DEVICE_GREY_CAPS "; " SCALAR_CAPS);
    gst_reticle_add_pad_template_on(
        klass, GST_PAD_SRC, GST_RETICLE_VIDEO_CAPS("GRAY8, GRAY16_LE, GRAY16_BE") "; " SCALAR_CAPS,
        GST_RETICLE_VIDEO_CAPS("GRAY8, GRAY16_LE") "; " SCALAR_CAPS);
    GST_BASE_TRANSFORM_CLASS(klass)->start = start;
    GST_BASE_TRANSFORM_CLASS(klass)->stop = stop;
    GST_BASE_TRANSFORM_CLASS(klass)->set_caps = set_caps;
    GstReticleTransformClass *own_class = GST_RETICLE_TRANSFORM_CLASS(klass);
    own_class->kept_fields = kept_fields;
    own_class->outputs_for = outputs_for;
    own_class->check_gpu = reticle_gpu_conv_check;
    own_class->uploads = true;
    own_class->settings_changed = settings_changed;
    own_class->process = process;
}

static void gst_conv3x3_init(GstConv3x3 *self)
{
}
