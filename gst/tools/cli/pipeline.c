/* Builds and runs linear pipelines, with no main loop: the caller polls the bus. */
#include "pipeline.h"

#include "terminal.h"

/* The longest wait before Ctrl-C or an error is noticed. */
#define POLL_INTERVAL (20 * GST_MSECOND)

void pipeline_clear(Pipeline *pipeline)
{
    if (pipeline->bin) {
        gst_element_set_state(pipeline->bin, GST_STATE_NULL);
        gst_object_unref(pipeline->bin);
    }
    *pipeline = (Pipeline){0};
}

/* A decoder adds its pads once it has identified the streams. A pad that the next element cannot
 * take, such as audio, stays unlinked. */
static void on_pad_added(GstElement *decoder, GstPad *pad, GstElement *next)
{
    g_autoptr(GstPad) sink = gst_element_get_static_pad(next, "sink");
    gst_pad_link(pad, sink);
}

/* A tee has no source pad either at first, but gives one on request. */
static bool adds_pads_later(GstElement *element)
{
    const GstPadTemplate *template = gst_element_get_pad_template(element, "src_%u");
    return element->numsrcpads == 0 && !(template && template->presence == GST_PAD_REQUEST);
}

GstElement *pipeline_append(Pipeline *pipeline, GstElement *element)
{
    if (!pipeline->bin)
        pipeline->bin = gst_object_ref_sink(gst_pipeline_new(NULL));
    gst_bin_add(GST_BIN(pipeline->bin), element);
    if (!pipeline->last)
        pipeline->first = element;
    else if (adds_pads_later(pipeline->last))
        g_signal_connect(pipeline->last, "pad-added", G_CALLBACK(on_pad_added), element);
    else if (!gst_element_link(pipeline->last, element))
        reticle_error_set(&pipeline->error, RETICLE_ERROR_INVALID, "%s cannot take what %s gives",
                          GST_ELEMENT_NAME(element), GST_ELEMENT_NAME(pipeline->last));
    return pipeline->last = element;
}

GstElement *pipeline_add(Pipeline *pipeline, const char *factory, const char *property, ...)
{
    if (pipeline_failed(pipeline))
        return NULL;
    va_list values;
    va_start(values, property);
    GstElement *element = gst_element_factory_make_valist(factory, property, values);
    va_end(values);
    /* A sink that waits for its first buffer needs another thread to start playing. If there is no
     * memory for one, it waits for ever and says nothing. After a decodebin, the sink must wait:
     * the bin's own late state change would deadlock with a sink that is already full. */
    if (element && g_str_equal(factory, "appsink") && pipeline->first &&
        g_str_equal(GST_OBJECT_NAME(gst_element_get_factory(pipeline->first)), "appsrc"))
        g_object_set(element, "async", FALSE, NULL);
    if (element)
        return pipeline_append(pipeline, element);
    reticle_error_set(&pipeline->error, RETICLE_ERROR_UNSUPPORTED,
                      "the GStreamer element %s is not installed", factory);
    return NULL;
}

static void handle_message(Pipeline *pipeline, GstMessage *message)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *details = NULL;
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_EOS) {
        pipeline->ended = true;
    } else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING) {
        gst_message_parse_warning(message, &cause, NULL);
        terminal_report(STATUS_OK, "warning: %s", cause->message);
    } else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR && !pipeline_failed(pipeline)) {
        gst_message_parse_error(message, &cause, &details);
        /* GStreamer's own elements put the cause on the second line of the debug text. */
        const char *more = details ? strchr(details, '\n') : NULL;
        const bool is_setting =
            g_error_matches(cause, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_SETTINGS);
        reticle_error_set(&pipeline->error, is_setting ? RETICLE_ERROR_INVALID : RETICLE_ERROR_READ,
                          "%s%s", cause->message,
                          more ? g_strdelimit((char *)more, "\n", ' ') : "");
    } else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR &&
               GST_MESSAGE_SRC(message) == GST_OBJECT(pipeline->first)) {
        /* Later errors mostly follow from the first. A source's failure to forward is a loss of its
         * own. */
        gst_message_parse_error(message, &cause, NULL);
        if (g_error_matches(cause, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_WRITE))
            terminal_report(STATUS_FAILED, "%s", cause->message);
    }
}

bool pipeline_poll(Pipeline *pipeline, bool wait)
{
    if (!pipeline->bin)
        return false;
    bool has_application_message = false;
    GstBus *bus = GST_ELEMENT_BUS(pipeline->bin);
    for (GstMessage *message = gst_bus_timed_pop(bus, wait ? POLL_INTERVAL : 0); message;
         message = gst_bus_pop(bus)) {
        has_application_message |= GST_MESSAGE_TYPE(message) == GST_MESSAGE_APPLICATION;
        handle_message(pipeline, message);
        gst_message_unref(message);
    }
    return has_application_message;
}

bool pipeline_play(Pipeline *pipeline)
{
    if (pipeline_failed(pipeline))
        return false;
    if (gst_element_set_state(pipeline->bin, GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE)
        return true;
    pipeline_poll(pipeline, false);
    if (!pipeline_failed(pipeline))
        reticle_error_set(&pipeline->error, RETICLE_ERROR_INVALID, "%s does not start",
                          GST_ELEMENT_NAME(pipeline->first));
    return false;
}

GstSample *pipeline_pull(Pipeline *pipeline, bool stop_on_signal)
{
    GstSample *sample = NULL;
    while (!sample && !pipeline_failed(pipeline) && !(stop_on_signal && terminal_interruption())) {
        /* One more pull after EOS collects a sample that arrived just before it. */
        const bool had_ended = pipeline->ended;
        g_signal_emit_by_name(pipeline->last, "try-pull-sample", (GstClockTime)POLL_INTERVAL,
                              &sample);
        pipeline_poll(pipeline, false);
        if (had_ended)
            break;
    }
    return sample;
}

GstSample *pipeline_convert(Pipeline *pipeline, GstSample *sample)
{
    GstFlowReturn flow;
    if (!pipeline_failed(pipeline))
        g_signal_emit_by_name(pipeline->first, "push-sample", sample, &flow);
    return pipeline_pull(pipeline, false);
}
