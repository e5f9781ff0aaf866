#include "base/testsrc.h"

#include "base/errors.h"
#include "core/parallel.h"
#include "memory/pinned.h"
#include "memory/pool.h"
#include "meta/resultmeta.h"

G_DEFINE_ABSTRACT_TYPE(GstReticleTestSrc, gst_reticle_test_src, GST_TYPE_PUSH_SRC)

static void on_settings_changed(GstElement *element, const void *settings)
{
    if (gst_reticle_settings_changed(settings, "is-live"))
        gst_base_src_set_live(GST_BASE_SRC(element),
                              ((const GstReticleTestSrcSettings *)settings)->is_live);
}

GstCaps *gst_reticle_test_src_fixate(GstCaps *caps, const char *format, int width, int height,
                                     int rate)
{
    caps = gst_caps_make_writable(gst_caps_truncate(caps));
    GstStructure *fields = gst_caps_get_structure(caps, 0);
    gst_structure_fixate_field_string(fields, "format", format);
    gst_structure_fixate_field_nearest_int(fields, "width", width);
    gst_structure_fixate_field_nearest_int(fields, "height", height);
    gst_structure_fixate_field_nearest_fraction(fields, "framerate", rate, 1);
    if (gst_structure_has_field(fields, "pixel-aspect-ratio"))
        gst_structure_fixate_field_nearest_fraction(fields, "pixel-aspect-ratio", 1, 1);
    return gst_caps_fixate(caps);
}

static GstClockTime time_of(const GstReticleTestSrc *self, guint64 frame)
{
    return self->first_time +
           (self->layout.fps_n > 0
                ? gst_reticle_layout_time(&self->layout, frame - self->first_frame)
                : 0);
}

static gboolean set_caps(GstBaseSrc *base, GstCaps *caps)
{
    GstReticleTestSrc *self = GST_RETICLE_TEST_SRC(base);
    GstReticleLayout layout;
    ReticleError error;
    if (!gst_reticle_layout_from_caps(&layout, caps, &error)) {
        gst_reticle_post_error(self, &error);
        return FALSE;
    }
    self->first_time = time_of(self, self->next_frame);
    self->first_frame = self->next_frame;
    GST_OBJECT_LOCK(self);
    self->layout = layout;
    GST_OBJECT_UNLOCK(self);
    return TRUE;
}

static gboolean decide_allocation(GstBaseSrc *base, GstQuery *query)
{
    GstReticleTestSrc *self = GST_RETICLE_TEST_SRC(base);
    gst_clear_object(&self->pinned);
    self->pinned = gst_reticle_pinned_offered(query);
    return gst_reticle_pool_decline_offers(query);
}

static gboolean start(GstBaseSrc *base)
{
    ReticleError error;
    if (gst_reticle_settings_start(base, &error))
        return TRUE;
    gst_reticle_post_error(base, &error);
    return FALSE;
}

static gboolean stop(GstBaseSrc *base)
{
    GstReticleTestSrc *self = GST_RETICLE_TEST_SRC(base);
    gst_reticle_settings_stop(self);
    gst_reticle_pool_clear(&self->pool);
    gst_clear_object(&self->pinned);
    GST_OBJECT_LOCK(self);
    self->layout = (GstReticleLayout){0};
    GST_OBJECT_UNLOCK(self);
    return TRUE;
}

static gboolean is_seekable(GstBaseSrc *base)
{
    return !gst_base_src_is_live(base);
}

static gboolean do_seek(GstBaseSrc *base, GstSegment *segment)
{
    GstReticleTestSrc *self = GST_RETICLE_TEST_SRC(base);
    if (segment->rate < 0)
        return FALSE;
    segment->time = segment->start;
    self->first_frame = 0;
    self->first_time = self->layout.fps_n > 0 ? 0 : segment->position;
    self->next_frame = gst_reticle_layout_frame_at(&self->layout, segment->position);
    return TRUE;
}

static gboolean query(GstBaseSrc *base, GstQuery *query)
{
    GstReticleTestSrc *self = GST_RETICLE_TEST_SRC(base);
    if (GST_QUERY_TYPE(query) != GST_QUERY_LATENCY)
        return GST_BASE_SRC_CLASS(gst_reticle_test_src_parent_class)->query(base, query);
    GST_OBJECT_LOCK(self);
    const GstClockTime frame_time = gst_reticle_layout_time(&self->layout, 1);
    GST_OBJECT_UNLOCK(self);
    gst_query_set_latency(query, gst_base_src_is_live(base),
                          GST_CLOCK_TIME_IS_VALID(frame_time) ? frame_time : 0,
                          GST_CLOCK_TIME_NONE);
    return TRUE;
}

/* GstBaseSrc waits for the clock to reach `start`, which paces a live source. */
static void get_times(GstBaseSrc *base, GstBuffer *buffer, GstClockTime *start, GstClockTime *end)
{
    *start = gst_base_src_is_live(base) ? GST_BUFFER_PTS(buffer) : GST_CLOCK_TIME_NONE;
    *end = GST_CLOCK_TIME_NONE;
}

static GstFlowReturn create(GstPushSrc *push_src, GstBuffer **result)
{
    GstReticleTestSrc *self = GST_RETICLE_TEST_SRC(push_src);
    const GstClockTime time = time_of(self, self->next_frame);
    /* As with videotestsrc, a frame rate of 0 is a still picture. */
    if (time >= GST_BASE_SRC(self)->segment.stop ||
        (self->layout.fps_n == 0 && self->next_frame > self->first_frame))
        return GST_FLOW_EOS;
    GST_RETICLE_AUTO_SETTINGS const GstReticleTestSrcSettings *settings =
        gst_reticle_settings_get_snapshot(self);
    self->settings = settings;
    self->n_threads = (int)MIN(settings->n_threads, RETICLE_MAX_THREADS);

    ReticleError error;
    const gsize size = gst_reticle_layout_size(&self->layout);
    g_autoptr(GstBuffer) buffer =
        self->pinned ? gst_buffer_new_allocate(self->pinned, size, NULL) : NULL;
    if (!buffer)
        buffer = gst_reticle_pool_acquire(&self->pool, size, &error);
    g_auto(GstReticleFrame) frame = {0};
    if (!buffer ||
        !gst_reticle_frame_map(&frame, &self->layout, buffer, GST_MAP_WRITE, NULL, &error) ||
        !GST_RETICLE_TEST_SRC_CLASS(G_OBJECT_GET_CLASS(self))
             ->draw(self, self->next_frame, &frame, &error))
        return gst_reticle_post_error(self, &error);
    gst_reticle_layout_stamp(&self->layout, buffer, self->next_frame++);
    GST_BUFFER_PTS(buffer) = time;
    GST_CAT_LOG_OBJECT(gst_reticle_debug_category(self), self, "drew frame %" G_GUINT64_FORMAT,
                       GST_BUFFER_OFFSET(buffer));
    *result = g_steal_pointer(&buffer);
    return GST_FLOW_OK;
}

static void gst_reticle_test_src_class_init(GstReticleTestSrcClass *klass)
{
    gst_reticle_metas_init();
    const GstReticleProperty properties[] = {
        {g_param_spec_uint("seed", "Seed", "The same seed gives the same frames", 0, G_MAXUINT, 0,
                           GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(GstReticleTestSrcSettings, seed)},
        {g_param_spec_boolean("is-live", "Is live", "Deliver frames at the frame rate", FALSE,
                              GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(GstReticleTestSrcSettings, is_live)},
        {g_param_spec_uint("n-threads", "Threads", "The most threads to use (0 = all cores)", 0,
                           G_MAXUINT, 0, GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(GstReticleTestSrcSettings, n_threads)},
        {0},
    };
    gst_reticle_properties_install(
        klass, &(GstReticlePropertyTable){.size = sizeof(GstReticleTestSrcSettings),
                                          .properties = properties,
                                          .changed = on_settings_changed});

    GstBaseSrcClass *base_class = GST_BASE_SRC_CLASS(klass);
    base_class->set_caps = set_caps;
    base_class->decide_allocation = decide_allocation;
    base_class->start = start;
    base_class->stop = stop;
    base_class->is_seekable = is_seekable;
    base_class->do_seek = do_seek;
    base_class->query = query;
    base_class->get_times = get_times;
    GST_PUSH_SRC_CLASS(klass)->create = create;
}

static void gst_reticle_test_src_init(GstReticleTestSrc *self)
{
    gst_base_src_set_format(GST_BASE_SRC(self), GST_FORMAT_TIME);
}
