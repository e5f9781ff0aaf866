#include "mousejob.h"

#include "../pm2dmatch.h"
#include "base/errors.h"
#include "base/transform.h"
#include "explaindrawing.h"
#include "meta/resultmeta.h"

struct Pm2dJob {
    GstElement *overlay; /* which frees the job before it stops */
    Pm2dHeldFrame held;
    Pm2dJobRequest request; /* with copies of its texts */
    GThread *thread;
    gint is_done;
    Pm2dJobOutcome outcome;
};

/* The copy of the matcher */

/* The copy searches one frame, in its own time, on the CPU, and gives no ids. */
static const char *const uncopied_properties[] = {
    "backend", "max-lateness", "post-messages", "explain", "track", "count-line", NULL};

static GstElement *copy_matcher(GstElement *original)
{
    GstElement *copy = gst_object_ref_sink(g_object_new(G_OBJECT_TYPE(original), NULL));
    GST_RETICLE_AUTO_SETTINGS const void *settings = gst_reticle_settings_get_snapshot(original);
    guint n;
    g_autofree GParamSpec **specs = g_object_class_list_properties(G_OBJECT_GET_CLASS(copy), &n);
    for (guint i = 0; i < n; i++) {
        const char *name = specs[i]->name;
        /* A property that is set overrides a model file's setting, even with its default. */
        if (!g_type_is_a(specs[i]->owner_type, GST_TYPE_RETICLE_TRANSFORM) ||
            !(specs[i]->flags & G_PARAM_WRITABLE) || g_strv_contains(uncopied_properties, name) ||
            !gst_reticle_settings_is_set(settings, name))
            continue;
        g_auto(GValue) value = G_VALUE_INIT;
        g_object_get_property(G_OBJECT(original), name, &value);
        g_object_set_property(G_OBJECT(copy), name, &value);
    }
    g_object_set(copy, "backend", GST_RETICLE_BACKEND_CPU, "max-lateness", (gint64)-1,
                 "post-messages", FALSE, NULL);
    pm2d_match_share_models(copy, original);
    g_autoptr(GstBus) bus = gst_bus_new();
    gst_element_set_bus(copy, bus);
    return copy;
}

static GstPadProbeReturn keep_result(GstPad *pad, GstPadProbeInfo *info, gpointer result)
{
    *(GstBuffer **)result = GST_PAD_PROBE_INFO_BUFFER(info);
    return GST_PAD_PROBE_HANDLED;
}

/* Returns the frame with its results, or NULL after an error. The caller stops the element. */
static GstBuffer *run_once(GstElement *matcher, GstSample *frame)
{
    GstPad *sink = GST_BASE_TRANSFORM_SINK_PAD(matcher);
    GstBuffer *result = NULL;
    gst_pad_add_probe(GST_BASE_TRANSFORM_SRC_PAD(matcher), GST_PAD_PROBE_TYPE_BUFFER, keep_result,
                      (gpointer)&result, NULL);
    if (gst_element_set_state(matcher, GST_STATE_PAUSED) == GST_STATE_CHANGE_FAILURE)
        return NULL;
    /* A frame in GPU memory can be mapped on the host. */
    g_autoptr(GstCaps) caps = gst_caps_copy(gst_sample_get_caps(frame));
    gst_caps_set_features(caps, 0, NULL);
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    gst_pad_send_event(sink, gst_event_new_stream_start("held-frame"));
    gst_pad_send_event(sink, gst_event_new_caps(caps));
    gst_pad_send_event(sink, gst_event_new_segment(&segment));
    gst_pad_chain(sink, gst_buffer_ref(gst_sample_get_buffer(frame)));
    return result;
}

/* Fails with the text of an error or a warning, which may be NULL. */
static bool fail_as(GstMessage *message, ReticleError *error)
{
    g_autoptr(GError) cause = NULL;
    if (message && GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR)
        gst_message_parse_error(message, &cause, NULL);
    else if (message)
        gst_message_parse_warning(message, &cause, NULL);
    return RETICLE_FAIL(error, INVALID, "%s", cause ? cause->message : "the search failed");
}

/* The same for the first message of that type on the element's own bus. */
static bool fail_as_posted(GstElement *element, GstMessageType type, ReticleError *error)
{
    g_autoptr(GstMessage) message = gst_bus_pop_filtered(GST_ELEMENT_BUS(element), type);
    return fail_as(message, error);
}

static bool search(Pm2dJob *job, GstElement *copy, ReticleError *error)
{
    job->outcome.results = run_once(copy, job->held.sample);
    return job->outcome.results || fail_as_posted(copy, GST_MESSAGE_ERROR, error);
}

/* The jobs */

static void post(const Pm2dJob *job, GstStructure *fields)
{
    gst_structure_set(fields, "frame", G_TYPE_UINT64, job->held.frame, NULL);
    gst_element_post_message(job->overlay,
                             gst_message_new_element(GST_OBJECT(job->overlay), fields));
}

static void drop_messages(GstElement *element)
{
    gst_bus_set_flushing(GST_ELEMENT_BUS(element), TRUE);
    gst_bus_set_flushing(GST_ELEMENT_BUS(element), FALSE);
}

static bool teach(Pm2dJob *job, GstElement *copy, ReticleError *error)
{
    const Pm2dJobRequest *request = &job->request;
    const ReticleRect rect = request->rect;
    gboolean succeeded;
    g_signal_emit_by_name(copy, "teach", request->name, rect.x, rect.y, rect.width, rect.height,
                          &succeeded);
    if (!search(job, copy, error))
        return false;
    /* Teaching comes before the search, so its message or its warning is the first. */
    g_autoptr(GstMessage) first =
        gst_bus_pop_filtered(GST_ELEMENT_BUS(copy), GST_MESSAGE_ELEMENT | GST_MESSAGE_WARNING);
    if (!first || GST_MESSAGE_TYPE(first) == GST_MESSAGE_WARNING)
        return fail_as(first, error);
    job->outcome.has_model =
        pm2d_match_adopt(job->held.matcher, copy, request->name, job->held.frame, error);
    if (!job->outcome.has_model)
        return false;
    drop_messages(copy);
    if (request->save_path)
        g_signal_emit_by_name(copy, "save", request->name, request->save_path, &succeeded);
    if (!succeeded)
        return fail_as_posted(copy, GST_MESSAGE_WARNING, error);
    post(job, gst_structure_new("pm2doverlay-taught", "model", G_TYPE_STRING, request->name, "x",
                                G_TYPE_INT, rect.x, "y", G_TYPE_INT, rect.y, "width", G_TYPE_INT,
                                rect.width, "height", G_TYPE_INT, rect.height, NULL));
    return true;
}

static bool explain(Pm2dJob *job, GstElement *copy, ReticleError *error)
{
    g_auto(GValue) point = G_VALUE_INIT;
    gst_value_array_init(&point, 2);
    for (int axis = 0; axis < 2; axis++) {
        GValue number = G_VALUE_INIT;
        g_value_set_double(g_value_init(&number, G_TYPE_DOUBLE),
                           axis ? job->request.y : job->request.x);
        gst_value_array_append_and_take_value(&point, &number);
    }
    g_object_set_property(G_OBJECT(copy), "explain", &point);
    if (!search(job, copy, error))
        return false;
    post(job, gst_structure_new("pm2doverlay-explained", "explanation", GST_TYPE_STRUCTURE,
                                pm2d_explanation_of(job->outcome.results), NULL));
    return true;
}

static bool perform(Pm2dJob *job, GstElement *copy, ReticleError *error)
{
    switch (job->request.kind) {
    case PM2D_JOB_TEACH:
        return teach(job, copy, error);
    case PM2D_JOB_EXPLAIN:
        return explain(job, copy, error);
    default:
        return search(job, copy, error);
    }
}

static gpointer run(gpointer data)
{
    Pm2dJob *job = data;
    Pm2dJobOutcome *outcome = &job->outcome;
    gboolean forgotten = TRUE;
    if (job->request.kind == PM2D_JOB_FORGET)
        g_signal_emit_by_name(job->held.matcher, "forget", job->request.name, &forgotten);
    g_autoptr(GstElement) copy = copy_matcher(job->held.matcher);
    if (!forgotten)
        reticle_error_set(&outcome->error, RETICLE_ERROR_INVALID, "cannot forget \"%s\"",
                          job->request.name);
    else if (!perform(job, copy, &outcome->error))
        gst_reticle_post_warning(job->overlay, &outcome->error);
    gst_element_set_state(copy, GST_STATE_NULL);
    /* Its messages hold references to the copy. */
    gst_bus_set_flushing(GST_ELEMENT_BUS(copy), TRUE);
    if (outcome->results) {
        outcome->results = gst_buffer_make_writable(outcome->results);
        gst_reticle_result_move(outcome->results, gst_reticle_result_type(GST_RETICLE_META_MATCH),
                                &job->held.to_picture);
    }
    g_atomic_int_set(&job->is_done, TRUE);
    return NULL;
}

Pm2dJob *pm2d_job_start(GstElement *overlay, const Pm2dHeldFrame *held, Pm2dJobRequest request)
{
    Pm2dJob *job = g_new0(Pm2dJob, 1);
    job->overlay = overlay;
    job->held = *held;
    gst_object_ref(held->matcher);
    gst_sample_ref(held->sample);
    job->request = request;
    job->request.name = g_strdup(request.name);
    job->request.save_path = g_strdup(request.save_path);
    job->outcome.kind = request.kind;
    job->thread = g_thread_new("pm2doverlay", run, job);
    return job;
}

const Pm2dJobOutcome *pm2d_job_outcome(const Pm2dJob *job)
{
    return g_atomic_int_get(&job->is_done) ? &job->outcome : NULL;
}

void pm2d_job_free(Pm2dJob *job)
{
    g_thread_join(job->thread);
    pm2d_held_frame_clear(&job->held);
    g_free((char *)job->request.name);
    g_free((char *)job->request.save_path);
    gst_clear_buffer(&job->outcome.results);
    g_free(job);
}
