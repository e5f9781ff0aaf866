#include "chain.h"

#include "terminal.h"

#define MOMENT (20 * GST_MSECOND)

void chain_clear(Chain *chain)
{
    if (chain->pipeline) {
        gst_element_set_state(chain->pipeline, GST_STATE_NULL);
        gst_object_unref(chain->pipeline);
    }
    *chain = (Chain){0};
}

/* A decoder gets its pads once it knows the file. Those that do not fit, such as sound, stay loose.
 */
static void on_pad_added(GstElement *decoder, GstPad *pad, GstElement *next)
{
    g_autoptr(GstPad) sink = gst_element_get_static_pad(next, "sink");
    gst_pad_link(pad, sink);
}

GstElement *chain_append(Chain *chain, GstElement *element)
{
    if (!chain->pipeline)
        chain->pipeline = gst_object_ref_sink(gst_pipeline_new(NULL));
    gst_bin_add(GST_BIN(chain->pipeline), element);
    if (!chain->last)
        chain->first = element;
    else if (chain->last->numsrcpads == 0)
        g_signal_connect(chain->last, "pad-added", G_CALLBACK(on_pad_added), element);
    else if (!gst_element_link(chain->last, element))
        reticle_error_set(&chain->error, RETICLE_ERROR_INVALID, "%s cannot take what %s gives",
                          GST_ELEMENT_NAME(element), GST_ELEMENT_NAME(chain->last));
    return chain->last = element;
}

GstElement *chain_add(Chain *chain, const char *factory, const char *property, ...)
{
    if (chain_failed(chain))
        return NULL;
    va_list values;
    va_start(values, property);
    GstElement *element = gst_element_factory_make_valist(factory, property, values);
    va_end(values);
    if (element)
        return chain_append(chain, element);
    reticle_error_set(&chain->error, RETICLE_ERROR_UNSUPPORTED,
                      "the GStreamer element %s is not installed", factory);
    return NULL;
}

static void take_note(Chain *chain, GstMessage *message)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *details = NULL;
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_EOS) {
        chain->ended = true;
    } else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING) {
        gst_message_parse_warning(message, &cause, NULL);
        terminal_say(STATUS_OK, "warning: %s", cause->message);
    } else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR && !chain_failed(chain)) {
        gst_message_parse_error(message, &cause, &details);
        /* Stock elements put the cause on the second line of their details. */
        const char *more = details ? strchr(details, '\n') : NULL;
        reticle_error_set(&chain->error, RETICLE_ERROR_READ, "%s%s", cause->message,
                          more ? g_strdelimit((char *)more, "\n", ' ') : "");
    }
}

bool chain_poll(Chain *chain, bool wait)
{
    bool called = false;
    for (GstMessage *message;
         chain->pipeline &&
         (message = gst_bus_timed_pop(GST_ELEMENT_BUS(chain->pipeline), wait ? MOMENT : 0));
         wait = false) {
        called |= GST_MESSAGE_TYPE(message) == GST_MESSAGE_APPLICATION;
        take_note(chain, message);
        gst_message_unref(message);
    }
    return called;
}

bool chain_play(Chain *chain)
{
    if (chain_failed(chain))
        return false;
    const bool plays =
        gst_element_set_state(chain->pipeline, GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE;
    if (!plays)
        chain_poll(chain, false);
    if (!plays && !chain_failed(chain))
        reticle_error_set(&chain->error, RETICLE_ERROR_INVALID, "%s does not start",
                          GST_ELEMENT_NAME(chain->first));
    return plays;
}

GstSample *chain_pull(Chain *chain, bool heeds_signals)
{
    GstSample *sample = NULL;
    while (!sample && !chain_failed(chain) && !(heeds_signals && terminal_interruption())) {
        const bool had_ended = chain->ended;
        g_signal_emit_by_name(chain->last, "try-pull-sample", (GstClockTime)MOMENT, &sample);
        chain_poll(chain, false);
        if (had_ended)
            break;
    }
    return sample;
}

GstSample *chain_convert(Chain *chain, GstSample *sample)
{
    GstFlowReturn flow;
    if (!chain_failed(chain))
        g_signal_emit_by_name(chain->first, "push-sample", sample, &flow);
    return chain_pull(chain, false);
}
