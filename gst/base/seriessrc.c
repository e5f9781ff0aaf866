#include "base/seriessrc.h"

#include "base/errors.h"

GParamSpec *gst_reticle_skip_damaged_spec(GParamFlags flags)
{
    return g_param_spec_boolean("skip-damaged", "Skip damaged frames",
                                "Warn of a damaged frame and count it as missing, instead of "
                                "failing. Set on a source, it holds downstream too",
                                FALSE, flags);
}

void gst_reticle_warn_of_skip(gpointer element, ReticleError *error)
{
    reticle_error_prefix(error, "skipped");
    gst_reticle_post_warning(element, error);
}

bool gst_reticle_source_announce(GstBaseSrc *source, GstReticleLayout *current,
                                 const GstReticleLayout *layout, ReticleError *error)
{
    if (layout->media == current->media && gst_reticle_layout_same_shape(layout, current) &&
        reticle_sentinel_equal(layout->sentinel, current->sentinel) &&
        layout->fps_n == current->fps_n && layout->fps_d == current->fps_d)
        return true;
    g_autoptr(GstCaps) own = gst_reticle_layout_to_caps(layout);
    /* A caps filter may add a sentinel. */
    g_autoptr(GstCaps) caps = gst_pad_peer_query_caps(GST_BASE_SRC_PAD(source), own);
    if (gst_caps_is_empty(caps)) {
        g_autofree char *text = gst_caps_to_string(own);
        return RETICLE_FAIL(
            error, UNSUPPORTED, "the next element does not take its frames%s: %s",
            layout->media == GST_RETICLE_MEDIA_BSLZ4 ? " (put bslz4decode after the source)" : "",
            text);
    }
    caps = gst_caps_fixate(caps);
    /* It fails while flushing, and then the next frame tries again. */
    if (gst_base_src_set_caps(source, caps))
        *current = *layout;
    return true;
}
