/**
 * SECTION:element-shadowfind
 *
 * Finds the shadow of the beam stop and its holder in each projection, which passes on with the
 * pixels as GstReticleShadowMeta. Their number joins GstReticleProjectionMeta as `shadow`, and the
 * same fields go on the bus as a message named `shadowfind`.
 *
 * |[
 * gst-launch-1.0 hdf5src location=run_master.h5 ! framefold ! shadowfind ! \
 *     hdf5sink location=projection.h5
 * ]|
 */
#include <math.h>

#include "base/settings.h"
#include "base/transform.h"
#include "elements.h"
#include "meta/resultmeta.h"
#include "meta/series.h"
#include "shadow/shadow.h"

G_DECLARE_FINAL_TYPE(GstShadowFind, gst_shadow_find, GST, SHADOW_FIND, GstReticleTransform)

struct _GstShadowFind {
    GstReticleTransform parent;
    GstStructure *settings; /* under the object lock */
};

G_DEFINE_TYPE(GstShadowFind, gst_shadow_find, GST_TYPE_RETICLE_TRANSFORM)
GST_ELEMENT_REGISTER_DEFINE(shadowfind, "shadowfind", GST_RANK_NONE, gst_shadow_find_get_type())

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    gst_reticle_settings_set(object, GST_SHADOW_FIND(object)->settings, spec, value);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    gst_reticle_settings_get(object, GST_SHADOW_FIND(object)->settings, spec, value);
}

static void finalize(GObject *object)
{
    gst_structure_free(GST_SHADOW_FIND(object)->settings);
    G_OBJECT_CLASS(gst_shadow_find_parent_class)->finalize(object);
}

/* Each coordinate is the property's if that is set, and else the series'. */
static ReticleShadowHints hints_of(const GstStructure *settings, const GstStructure *facts)
{
    static const char *const names[] = {"beam-x", "beam-y"};
    double beam[2];
    for (size_t axis = 0; axis < G_N_ELEMENTS(beam); axis++) {
        gst_structure_get_double(settings, names[axis], &beam[axis]);
        if (isinf(beam[axis]) && facts)
            gst_structure_get_double(facts, names[axis], &beam[axis]);
    }
    return (ReticleShadowHints){isfinite(beam[0]) && isfinite(beam[1]) &&
                                    (beam[0] != 0 || beam[1] != 0),
                                beam[0], beam[1], NULL};
}

static bool attach_shadow(GstReticleTransform *self, GstBuffer *buffer,
                          const GstStructure *settings, ReticleError *error)
{
    g_autoptr(GstStructure) facts = gst_reticle_series_metadata(GST_BASE_TRANSFORM_SINK_PAD(self));
    g_autoptr(GstBuffer) marks =
        gst_reticle_transform_acquire(self, gst_reticle_layout_pixels(&self->in), error);
    g_auto(GstReticleBytes) held_marks = {0};
    g_auto(GstReticleBytes) held_mask = {0};
    g_auto(GstReticleFrame) frame = {0};
    ReticleShadowHints hints = hints_of(settings, facts);
    hints.pixel_mask =
        gst_reticle_bytes_map(&held_mask, gst_reticle_series_mask(facts, &self->in), GST_MAP_READ);
    ReticleShadow shadow;
    if (!gst_reticle_bytes_map(&held_marks, marks, GST_MAP_WRITE) ||
        !gst_reticle_transform_map(self, buffer, &frame, error) ||
        !reticle_shadow_find(&frame.projection, &hints, held_marks.map.data, &shadow,
                             self->n_threads, error))
        return false;

    if (!gst_reticle_meta_get(buffer, GST_RETICLE_META_PROJECTION)) {
        const GstReticleProjectionFacts own =
            gst_reticle_projection_facts(buffer, &frame.projection);
        gst_structure_free(
            gst_reticle_projection_describe(buffer, "shadowfind", self->frame, &own));
    }
    g_autoptr(GstStructure) fields =
        gst_structure_new("shadow", "pixels", G_TYPE_UINT64, shadow.n_pixels, NULL);
    if (!hints.has_beam)
        gst_structure_set(fields, "beam-x", G_TYPE_DOUBLE, round(shadow.beam_x * 10) / 10, "beam-y",
                          G_TYPE_DOUBLE, round(shadow.beam_y * 10) / 10, NULL);
    gst_structure_set(gst_reticle_meta_get(buffer, GST_RETICLE_META_PROJECTION), "shadow",
                      GST_TYPE_STRUCTURE, fields, NULL);
    gst_reticle_shadow_set(buffer, marks);
    return true;
}

static GstFlowReturn transform_ip(GstBaseTransform *base, GstBuffer *buffer)
{
    GstShadowFind *self = GST_SHADOW_FIND(base);
    g_autoptr(GstStructure) settings = gst_reticle_settings_copy(self, self->settings);
    ReticleError error;
    if (!attach_shadow(&self->parent, buffer, settings, &error))
        return gst_reticle_transform_fail(&self->parent, buffer, &error);
    if (gst_reticle_series_flag(settings, "post-messages")) {
        GstStructure *fields =
            gst_structure_copy(gst_reticle_meta_get(buffer, GST_RETICLE_META_PROJECTION));
        gst_structure_set_name(fields, "shadowfind");
        gst_element_post_message(GST_ELEMENT(self),
                                 gst_message_new_element(GST_OBJECT(self), fields));
    }
    return GST_FLOW_OK;
}

static void gst_shadow_find_class_init(GstShadowFindClass *klass)
{
    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    object_class->finalize = finalize;
    const GParamFlags flags = GST_RETICLE_PARAM_PLAYING;
    GParamSpec *specs[] = {
        NULL,
        g_param_spec_double("beam-x", "Beam x",
                            "The beam centre in pixels (inf = the series', or else estimated)",
                            -G_MAXDOUBLE, INFINITY, INFINITY, flags),
        g_param_spec_double("beam-y", "Beam y",
                            "The beam centre in pixels (inf = the series', or else estimated)",
                            -G_MAXDOUBLE, INFINITY, INFINITY, flags),
        g_param_spec_boolean("post-messages", "Post messages", "Announce each shadow on the bus",
                             TRUE, flags),
    };
    g_object_class_install_properties(object_class, G_N_ELEMENTS(specs), specs);

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Shadow finder", "Filter/Analyzer/Video",
        "Finds the beam stop's shadow in a projection", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SINK, GST_RETICLE_PROJECTION_CAPS,
                                    GST_RETICLE_PROJECTION_CAPS);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SRC, GST_RETICLE_PROJECTION_CAPS,
                                    GST_RETICLE_PROJECTION_CAPS);
    GST_BASE_TRANSFORM_CLASS(klass)->transform = NULL;
    GST_BASE_TRANSFORM_CLASS(klass)->transform_ip = transform_ip;
}

static void gst_shadow_find_init(GstShadowFind *self)
{
    self->settings = gst_structure_new_empty("settings");
}
