/**
 * SECTION:element-conv3x3
 *
 * Convolves each frame with a 3x3 kernel, or with a bank of them, which gives a channel for each.
 * The output has the input's type, or F32 if downstream asks for that.
 *
 * |[
 * gst-launch-1.0 pm2dtestsrc num-buffers=1 ! conv3x3 kernel=sobel-x offset=128 ! pngenc ! \
 *     filesink location=edges.png
 * ]|
 */
#include "base/errors.h"
#include "base/settings.h"
#include "base/transform.h"
#include "conv/gpu.h"
#include "core/convert.h"
#include "elements.h"
#include "kernelbank.h"

#define SCALAR_CAPS GST_RETICLE_SCALAR_CAPS(GST_RETICLE_ALL_FORMATS)

G_DECLARE_FINAL_TYPE(GstConv3x3, gst_conv3x3, GST, CONV3X3, GstReticleTransform)

struct _GstConv3x3 {
    GstReticleTransform parent;
    /* Under the object lock. */
    GstStructure *settings;
    bool changed;
    int n_kernels; /* that the caps go by; 0 until it has started */
    ReticleConvMethod chosen;

    /* For the streaming thread. */
    GArray *taps;
    ReticleConv conv;
};

G_DEFINE_TYPE(GstConv3x3, gst_conv3x3, GST_TYPE_RETICLE_TRANSFORM)
GST_ELEMENT_REGISTER_DEFINE(conv3x3, "conv3x3", GST_RANK_NONE, gst_conv3x3_get_type())
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_conv3x3_parent_class)

enum {
    PROP_CHOSEN_METHOD = 1,
};

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    gst_reticle_settings_set(object, GST_CONV3X3(object)->settings, spec, value);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    GstConv3x3 *self = GST_CONV3X3(object);
    if (id != PROP_CHOSEN_METHOD) {
        gst_reticle_settings_get(self, self->settings, spec, value);
        return;
    }
    GST_OBJECT_LOCK(self);
    g_value_set_enum(value, (int)self->chosen);
    GST_OBJECT_UNLOCK(self);
}

/* It runs once for all the properties of a g_object_set(), so they change together. */
static void dispatch_properties_changed(GObject *object, guint n, GParamSpec **specs)
{
    GST_OBJECT_LOCK(object);
    GST_CONV3X3(object)->changed |= n > 1 || specs[0]->flags & G_PARAM_WRITABLE;
    GST_OBJECT_UNLOCK(object);
    G_OBJECT_CLASS(gst_conv3x3_parent_class)->dispatch_properties_changed(object, n, specs);
}

static void finalize(GObject *object)
{
    gst_structure_free(GST_CONV3X3(object)->settings);
    g_clear_pointer(&GST_CONV3X3(object)->taps, g_array_unref);
    G_OBJECT_CLASS(gst_conv3x3_parent_class)->finalize(object);
}

/* On failure, the last settings stay. */
static bool take_up_settings(GstConv3x3 *self, ReticleError *error)
{
    g_autoptr(GstStructure) settings = gst_reticle_settings_copy(self, self->settings);
    g_autoptr(GArray) taps =
        kernel_bank_parse(gst_reticle_settings_text(settings, "kernel"), error);
    if (!taps)
        return false;
    ReticleConv conv = {
        .kernels = (const double *)taps->data,
        .n_kernels = (int)(taps->len / RETICLE_CONV_TAPS),
        .border.replicate = g_value_get_enum(gst_structure_get_value(settings, "border")),
        .method = (ReticleConvMethod)g_value_get_enum(gst_structure_get_value(settings, "method")),
        .memory_budget = g_value_get_uint64(gst_structure_get_value(settings, "memory-budget")),
    };
    gst_structure_get(settings, "divisor", G_TYPE_DOUBLE, &conv.divisor, "offset", G_TYPE_DOUBLE,
                      &conv.offset, NULL);
    if (!reticle_conv_check(&conv, error))
        return false;
    g_clear_pointer(&self->taps, g_array_unref);
    self->taps = g_steal_pointer(&taps);
    if (conv.n_kernels != self->conv.n_kernels)
        gst_base_transform_reconfigure_src(GST_BASE_TRANSFORM(self));
    self->conv = conv;
    GST_OBJECT_LOCK(self);
    self->n_kernels = conv.n_kernels;
    GST_OBJECT_UNLOCK(self);
    return true;
}

static bool has_changed(GstConv3x3 *self)
{
    GST_OBJECT_LOCK(self);
    const bool changed = self->changed;
    self->changed = false;
    GST_OBJECT_UNLOCK(self);
    return changed;
}

static gboolean start(GstBaseTransform *base)
{
    ReticleError error;
    has_changed(GST_CONV3X3(base));
    if (take_up_settings(GST_CONV3X3(base), &error))
        return PARENT_CLASS->start(base);
    gst_reticle_post_error(base, &error);
    return FALSE;
}

static gboolean stop(GstBaseTransform *base)
{
    GST_OBJECT_LOCK(base);
    GST_CONV3X3(base)->n_kernels = 0;
    GST_OBJECT_UNLOCK(base);
    return PARENT_CLASS->stop(base);
}

static GstFlowReturn submit_input_buffer(GstBaseTransform *base, gboolean discont,
                                         GstBuffer *buffer)
{
    ReticleError error;
    if (has_changed(GST_CONV3X3(base)) && !take_up_settings(GST_CONV3X3(base), &error)) {
        reticle_error_prefix(&error, "keeping the previous settings");
        gst_reticle_post_warning(base, &error);
    }
    return PARENT_CLASS->submit_input_buffer(base, discont, buffer);
}

/* The input itself if there is one result, then its type as scalar frames, then F32. */
static GstCaps *outputs_for(GstReticleTransform *base, const GstStructure *input,
                            const GstReticleLayout *in)
{
    GST_OBJECT_LOCK(base);
    const int n_kernels = GST_CONV3X3(base)->n_kernels;
    GST_OBJECT_UNLOCK(base);
    if (n_kernels == 0)
        return NULL;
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

static bool process(GstReticleTransform *base, const GstReticleFrame *in, GstReticleFrame *out,
                    ReticleError *error)
{
    GstConv3x3 *self = GST_CONV3X3(base);
    ReticleConv conv = self->conv;
    conv.border.sentinel = base->in.sentinel;
    if (base->out.channels != (gint64)base->in.channels * conv.n_kernels)
        return RETICLE_FAIL(error, INVALID,
                            "downstream takes %d channels, but kernel has %d kernels",
                            base->out.channels, conv.n_kernels);
    if (!reticle_conv_choose(&conv, base->in.width, base->in.height, base->in.format, base->gpu,
                             &conv.method, error))
        return false;
    GST_OBJECT_LOCK(self);
    const bool is_news = self->chosen != conv.method;
    self->chosen = conv.method;
    GST_OBJECT_UNLOCK(self);
    if (is_news)
        g_object_notify(G_OBJECT(self), "chosen-method");

    for (int channel = 0; channel < base->in.channels; channel++) {
        const ReticleImage from = gst_reticle_frame_channel(in, channel),
                           to = gst_reticle_frame_channel(out, channel * conv.n_kernels);
        if (!(base->gpu ? reticle_gpu_conv_apply(base->gpu, &conv, &from, &to, error)
                        : reticle_conv_apply(&conv, &from, &to, base->n_threads, error)))
            return false;
    }
    if (GST_VIDEO_INFO_FORMAT(&base->out.video) == GST_VIDEO_FORMAT_GRAY16_BE)
        reticle_convert_swap16(&out->image, &out->image);
    return true;
}

static void install_properties(GObjectClass *object_class)
{
    static const GEnumValue methods[] = {
        {RETICLE_CONV_AUTO, "The faster one", "auto"},
        {RETICLE_CONV_DIRECT, "Each patch in place", "direct"},
        {RETICLE_CONV_IM2COL, "The patches as a matrix, through a gemm", "im2col"},
        {0},
    };
    static const GEnumValue borders[] = {
        {false, "Zeros", "zero"},
        {true, "The nearest pixel", "replicate"},
        {0},
    };
    const GType method = gst_reticle_enum("GstConv3x3Method", methods);
    const GParamFlags flags = GST_RETICLE_PARAM_PLAYING;
    GParamSpec *specs[] = {
        NULL,
        g_param_spec_enum("chosen-method", "Chosen method", "That of the last frame", method,
                          RETICLE_CONV_AUTO, G_PARAM_READABLE | G_PARAM_STATIC_STRINGS),
        g_param_spec_string("kernel", "Kernel",
                            "A list of kernels, each nine numbers in row order or " KERNEL_PRESETS,
                            "identity", flags),
        g_param_spec_double("divisor", "Divisor", "The taps are divided by it", -G_MAXDOUBLE,
                            G_MAXDOUBLE, 1, flags),
        g_param_spec_double("offset", "Offset", "It is added to each result", -G_MAXDOUBLE,
                            G_MAXDOUBLE, 0, flags),
        g_param_spec_enum("border", "Border", "What lies outside the frame",
                          gst_reticle_enum("GstConv3x3Border", borders), false, flags),
        g_param_spec_enum("method", "Method", "How the sums are made", method, RETICLE_CONV_AUTO,
                          flags),
        g_param_spec_uint64("memory-budget", "Memory budget",
                            "The most bytes for the strips of im2col", 0, G_MAXUINT64,
                            RETICLE_CONV_DEFAULT_BUDGET, flags),
    };
    g_object_class_install_properties(object_class, G_N_ELEMENTS(specs), specs);
}

static void gst_conv3x3_class_init(GstConv3x3Class *klass)
{
    static const char *const kept_fields[] = {"width", "height", NULL};
    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    object_class->dispatch_properties_changed = dispatch_properties_changed;
    object_class->finalize = finalize;
    install_properties(object_class);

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
    GST_BASE_TRANSFORM_CLASS(klass)->submit_input_buffer = submit_input_buffer;
    GstReticleTransformClass *own_class = GST_RETICLE_TRANSFORM_CLASS(klass);
    own_class->kept_fields = kept_fields;
    own_class->outputs_for = outputs_for;
    own_class->check_gpu = reticle_gpu_conv_check;
    own_class->uploads = true;
    own_class->process = process;
}

static void gst_conv3x3_init(GstConv3x3 *self)
{
    self->settings = gst_structure_new_empty("settings");
}
