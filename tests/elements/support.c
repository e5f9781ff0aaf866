/* What the element tests share: suites, harnesses, pipelines and assertions on them. */
#include "support.h"

#include <glib/gstdio.h>

/* GLib allocates a table of quarks while it is loaded, and leaks it on purpose when it grows. A
 * suppression could name that leak only with full stack traces, which double the tests' time. So
 * LeakSanitizer, if it is there, ignores what is allocated before this program's constructors run.
 */
__attribute__((weak)) void __lsan_disable(void);
__attribute__((weak)) void __lsan_enable(void);

static void ignore_leaks(void)
{
    if (__lsan_disable)
        __lsan_disable();
}
__attribute__((used,
               section(".preinit_array"))) static void (*before_libraries)(void) = ignore_leaks;

__attribute__((constructor)) static void detect_leaks(void)
{
    if (__lsan_enable)
        __lsan_enable();
}

static char *folder;

static void enter_folder(void)
{
    folder = g_dir_make_tmp("reticle-XXXXXX", NULL);
    fail_unless(folder && g_chdir(folder) == 0);
    assert_runs("pm2dtestsrc pattern=model num-buffers=1 ! pngenc ! filesink location=part.png");
}

static void remove_folder(void)
{
    g_autoptr(GDir) files = g_dir_open(".", 0, NULL);
    for (const char *name; (name = g_dir_read_name(files));)
        g_remove(name);
    g_rmdir(folder);
    g_free(folder);
}

Suite *make_suite(const char *name, TCase **tests)
{
    Suite *suite = suite_create(name);
    *tests = tcase_create("general");
    tcase_set_timeout(*tests, 120);
    tcase_add_checked_fixture(*tests, enter_folder, remove_folder);
    suite_add_tcase(suite, *tests);
    return suite;
}

GstHarness *harness_for(const char *launch, const char *caps)
{
    GError *error = NULL;
    g_autoptr(GstElement) element = gst_object_ref_sink(gst_parse_bin_from_description_full(
        launch, TRUE, NULL, GST_PARSE_FLAG_NO_SINGLE_ELEMENT_BINS | GST_PARSE_FLAG_FATAL_ERRORS,
        &error));
    fail_if(error, "%s", error ? error->message : "");
    g_autoptr(GstBus) bus = gst_bus_new();
    gst_element_set_bus(element, bus);
    GstHarness *harness =
        gst_harness_new_with_element(element, "sink", element->numsrcpads ? "src" : NULL);
    if (caps)
        gst_harness_set_src_caps_str(harness, caps);
    return harness;
}

void harness_free(GstHarness *harness)
{
    /* Flushing breaks a reference cycle: messages refer to the element, and the element to the bus.
     */
    gst_bus_set_flushing(GST_ELEMENT_BUS(harness->element), TRUE);
    gst_harness_teardown(harness);
}

char *text_of(GstMessage *message)
{
    g_autoptr(GError) error = NULL;
    (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR
         ? gst_message_parse_error
         : gst_message_parse_warning)(message, &error, NULL);
    return g_strdup(error->message);
}

void assert_posted(GstElement *element, GstMessageType type, const char *text)
{
    g_autoptr(GstMessage) message = gst_bus_pop_filtered(GST_ELEMENT_BUS(element), type);
    g_autofree char *posted = message ? text_of(message) : g_strdup("nothing");
    fail_unless(strstr(posted, text), "expected \"%s\" in: %s", text, posted);
}

void assert_no_error(GstElement *element)
{
    g_autoptr(GstMessage) message =
        gst_bus_pop_filtered(GST_ELEMENT_BUS(element), GST_MESSAGE_ERROR);
    g_autofree char *text = message ? text_of(message) : NULL;
    fail_if(text, "%s: %s", message ? GST_MESSAGE_SRC_NAME(message) : "", text ? text : "");
}

void assert_refuses(GstElement *element, const char *name, const char *value, const char *text)
{
    g_auto(GValue) before = G_VALUE_INIT;
    g_auto(GValue) after = G_VALUE_INIT;
    g_object_get_property(G_OBJECT(element), name, &before);
    gst_util_set_object_arg(G_OBJECT(element), name, value);
    assert_posted(element, GST_MESSAGE_WARNING, text);
    g_object_get_property(G_OBJECT(element), name, &after);
    fail_unless(gst_value_compare(&before, &after) == GST_VALUE_EQUAL, "%s was stored", name);
}

Pipeline *pipeline_new(const char *launch)
{
    GError *error = NULL;
    Pipeline *pipeline = gst_parse_launch(launch, &error);
    fail_if(error, "%s", error ? error->message : "");
    return gst_object_ref_sink(pipeline);
}

void pipeline_free(Pipeline *pipeline)
{
    gst_element_set_state(pipeline, GST_STATE_NULL);
    gst_bus_set_flushing(GST_ELEMENT_BUS(pipeline), TRUE);
    gst_object_unref(pipeline);
}

char *play(Pipeline *pipeline)
{
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    g_autoptr(GstMessage) message = gst_bus_timed_pop_filtered(
        GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
    return GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR ? text_of(message) : NULL;
}

void assert_plays(Pipeline *pipeline)
{
    g_autofree char *error = play(pipeline);
    fail_if(error, "%s", error ? error : "");
}

void assert_runs(const char *launch)
{
    g_autoptr(Pipeline) pipeline = pipeline_new(launch);
    assert_plays(pipeline);
}

void assert_fails(const char *launch, const char *text)
{
    g_autoptr(Pipeline) pipeline = pipeline_new(launch);
    g_autofree char *error = play(pipeline);
    fail_unless(error && strstr(error, text), "expected \"%s\" in: %s", text,
                error ? error : "no error");
}

static GstPadProbeReturn keep_buffer(GstPad *pad, GstPadProbeInfo *info, gpointer kept)
{
    g_ptr_array_add(kept, gst_buffer_ref(GST_PAD_PROBE_INFO_BUFFER(info)));
    return GST_PAD_PROBE_OK;
}

GPtrArray *collect_at(Pipeline *pipeline, const char *name)
{
    GPtrArray *kept = g_ptr_array_new_with_free_func((GDestroyNotify)gst_mini_object_unref);
    g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(pipeline), name);
    gst_pad_add_probe(element->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, keep_buffer,
                      g_ptr_array_ref(kept), (GDestroyNotify)g_ptr_array_unref);
    return kept;
}

GPtrArray *output_of(const char *launch)
{
    g_autofree char *whole = g_strconcat(launch, " ! fakesink name=end", NULL);
    g_autoptr(Pipeline) pipeline = pipeline_new(whole);
    GPtrArray *kept = collect_at(pipeline, "end");
    assert_plays(pipeline);
    return kept;
}

GPtrArray *output_after_error(const char *launch)
{
    g_autoptr(Pipeline) pipeline = pipeline_new(launch);
    GPtrArray *kept = collect_at(pipeline, "end");
    g_autofree char *error = play(pipeline);
    fail_unless(error);
    gst_message_unref(gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE,
                                                 GST_MESSAGE_EOS));
    return kept;
}

void assert_same_bytes(GstBuffer *a, GstBuffer *b)
{
    GstMapInfo map;
    fail_unless(gst_buffer_map(a, &map, GST_MAP_READ));
    fail_unless_equals_uint64(gst_buffer_get_size(b), map.size);
    fail_unless(gst_buffer_memcmp(b, 0, map.data, map.size) == 0);
    gst_buffer_unmap(a, &map);
}

guint64 field_of(GstBuffer *buffer, GstReticleMetaKind kind, const char *name)
{
    guint64 value = 0;
    const GstStructure *fields = gst_reticle_meta_get(buffer, kind);
    fail_unless(fields && gst_structure_get_uint64(fields, name, &value), "no field %s", name);
    return value;
}
