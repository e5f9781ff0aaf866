#include "base/errors.h"

#include "base/plugin.h"
#include "meta/toplevel.h"

/* An application's synchronous bus handler can hide messages from the watch, so our own elements
 * also announce an error downstream, with an event of this name. */
#define FAILURE_EVENT "GstReticleFailure"
/* The most pads that the walk upstream visits. It ends the walk in a graph with a loop. */
#define MAX_PADS 4096
/* How long a main loop gets to react to an error before the error is repeated. */
#define REPEAT_DELAY_MS 250
#define REPEAT_KEY "GstReticleErrorRepeat"

static void post(gpointer element, GstMessageType type, const ReticleError *error)
{
    static const struct {
        GQuark (*domain)(void);
        int code;
    } kinds[] = {
        [RETICLE_ERROR_NONE] = {gst_core_error_quark, GST_CORE_ERROR_FAILED},
        [RETICLE_ERROR_INVALID] = {gst_resource_error_quark, GST_RESOURCE_ERROR_SETTINGS},
        [RETICLE_ERROR_TOO_LARGE] = {gst_stream_error_quark, GST_STREAM_ERROR_FORMAT},
        [RETICLE_ERROR_NO_MEMORY] = {gst_resource_error_quark, GST_RESOURCE_ERROR_FAILED},
        [RETICLE_ERROR_DAMAGED] = {gst_stream_error_quark, GST_STREAM_ERROR_DECODE},
        [RETICLE_ERROR_UNSUPPORTED] = {gst_stream_error_quark, GST_STREAM_ERROR_NOT_IMPLEMENTED},
        [RETICLE_ERROR_NOT_FOUND] = {gst_resource_error_quark, GST_RESOURCE_ERROR_NOT_FOUND},
        [RETICLE_ERROR_READ] = {gst_resource_error_quark, GST_RESOURCE_ERROR_READ},
        [RETICLE_ERROR_WRITE] = {gst_resource_error_quark, GST_RESOURCE_ERROR_WRITE},
        [RETICLE_ERROR_DEVICE] = {gst_library_error_quark, GST_LIBRARY_ERROR_FAILED},
    };
    const char *file = "unknown", *function = "unknown";
    const int line = reticle_error_origin(error, &file, &function);
    gst_debug_log(gst_reticle_debug_category(element), GST_LEVEL_WARNING, file, function, line,
                  element, "%s", error->message);
    gst_element_message_full(element, type, kinds[error->code].domain(), kinds[error->code].code,
                             g_utf8_make_valid(error->message, -1), NULL, file, function, line);
}

typedef struct {
    GWeakRef element;
    ReticleError error;
} Repeat;

static gboolean repeat_error(gpointer data)
{
    Repeat *repeat = data;
    g_autoptr(GstElement) element = g_weak_ref_get(&repeat->element);
    if (!element)
        return G_SOURCE_REMOVE;
    GST_OBJECT_LOCK(element);
    const bool still_runs = GST_STATE_TARGET(element) >= GST_STATE_PAUSED;
    GST_OBJECT_UNLOCK(element);
    if (still_runs)
        post(element, GST_MESSAGE_ERROR, &repeat->error);
    return G_SOURCE_REMOVE;
}

static void repeat_free(gpointer repeat)
{
    g_weak_ref_clear(&((Repeat *)repeat)->element);
    g_free(repeat);
}

static void cancel_source(gpointer source)
{
    g_source_destroy(source);
    g_source_unref(source);
}

/* A program may react to an error by quitting its main loop from a synchronous bus handler, as
 * gst-launch-1.0 does. If that loop has not started yet, the request is lost and the program waits
 * for ever. So an error that comes while no main loop runs is posted once more if a loop starts
 * later and leaves the element running. */
static void repeat_once_main_loop_runs(gpointer element, const ReticleError *error)
{
    if (g_main_context_is_owner(NULL) || !g_main_context_acquire(NULL))
        return;
    g_main_context_release(NULL);
    Repeat *repeat = g_new0(Repeat, 1);
    g_weak_ref_init(&repeat->element, element);
    repeat->error = *error;
    GSource *source = g_timeout_source_new(REPEAT_DELAY_MS);
    g_source_set_priority(source, G_PRIORITY_LOW); /* below a bus watch */
    g_source_set_callback(source, repeat_error, repeat, repeat_free);
    g_source_attach(source, NULL);
    g_object_set_data_full(element, REPEAT_KEY, source, cancel_source);
}

void gst_reticle_forget_error(gpointer element)
{
    g_object_set_data(element, REPEAT_KEY, NULL);
}

GstFlowReturn gst_reticle_post_error(gpointer element, const ReticleError *error)
{
    repeat_once_main_loop_runs(element, error);
    post(element, GST_MESSAGE_ERROR, error);
    g_autoptr(GstPad) srcpad = gst_element_get_static_pad(element, "src");
    if (srcpad)
        gst_pad_push_event(srcpad, gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM,
                                                        gst_structure_new_empty(FAILURE_EVENT)));
    return GST_FLOW_ERROR;
}

void gst_reticle_post_warning(gpointer element, const ReticleError *error)
{
    post(element, GST_MESSAGE_WARNING, error);
}

static void append_pad(const GValue *pad, gpointer pads)
{
    g_ptr_array_add(pads, g_value_dup_object(pad));
}

/* Whether `source` is the element of `sinkpad`, or an element upstream of it. */
static bool is_upstream(GstPad *sinkpad, GstObject *source)
{
    if (GST_OBJECT_PARENT(sinkpad) == source)
        return true;
    g_autoptr(GPtrArray) sinkpads = g_ptr_array_new_with_free_func(gst_object_unref);
    g_ptr_array_add(sinkpads, gst_object_ref(sinkpad));
    for (guint i = 0; i < sinkpads->len && i < MAX_PADS; i++) {
        g_autoptr(GstPad) srcpad = gst_pad_get_peer(sinkpads->pdata[i]);
        if (!srcpad)
            continue;
        g_autoptr(GstElement) element = gst_pad_get_parent_element(srcpad);
        if (element && gst_object_has_as_ancestor(source, GST_OBJECT(element)))
            return true;
        GstIterator *inputs = gst_pad_iterate_internal_links(srcpad);
        if (inputs) {
            gst_iterator_foreach(inputs, append_pad, sinkpads);
            gst_iterator_free(inputs);
        }
    }
    return false;
}

typedef struct {
    GstPad *sinkpad;
    gint *failed;
} Listener;

static void on_error(GstBus *bus, GstMessage *message, Listener *listener)
{
    if (GST_MESSAGE_SRC(message) && is_upstream(listener->sinkpad, GST_MESSAGE_SRC(message)))
        g_atomic_int_set(listener->failed, TRUE);
}

static void listener_free(gpointer data, GClosure *closure)
{
    Listener *listener = data;
    gst_object_unref(listener->sinkpad);
    g_atomic_rc_box_release(listener->failed);
    g_free(listener);
}

static GstBus *outermost_bus(GstPad *pad)
{
    g_autoptr(GstObject) top = gst_reticle_get_toplevel(pad);
    return gst_element_get_bus(GST_ELEMENT(top));
}

void gst_reticle_watch_start(GstReticleWatch *watch, GstPad *sinkpad)
{
    *watch = (GstReticleWatch){.bus = outermost_bus(sinkpad), .failed = g_atomic_rc_box_new0(gint)};
    if (!watch->bus)
        return;
    Listener *listener = g_new(Listener, 1);
    *listener = (Listener){gst_object_ref(sinkpad), g_atomic_rc_box_acquire(watch->failed)};
    /* The handler is synchronous, so that the error is known before the EOS that follows it. */
    gst_bus_enable_sync_message_emission(watch->bus);
    watch->handler = g_signal_connect_data(watch->bus, "sync-message::error", G_CALLBACK(on_error),
                                           listener, listener_free, 0);
}

void gst_reticle_watch_stop(GstReticleWatch *watch)
{
    if (watch->bus) {
        g_signal_handler_disconnect(watch->bus, watch->handler);
        gst_bus_disable_sync_message_emission(watch->bus);
    }
    gst_clear_object(&watch->bus);
    g_clear_pointer(&watch->failed, g_atomic_rc_box_release);
}

void gst_reticle_watch_event(GstReticleWatch *watch, GstEvent *event)
{
    if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP && watch->failed)
        g_atomic_int_set(watch->failed, FALSE);
    else if (gst_event_has_name(event, FAILURE_EVENT) && watch->failed)
        g_atomic_int_set(watch->failed, TRUE);
}

bool gst_reticle_watch_failed(const GstReticleWatch *watch)
{
    return watch->failed && g_atomic_int_get(watch->failed);
}
