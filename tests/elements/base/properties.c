/* Every property of every element that may change while playing, with values meant to break it. */
#include "config.h"
#include "support.h"

#define CAMERA "pm2dtestsrc part-size=32 ! video/x-raw,width=64,height=48"
#define DETECTOR(media) "detectortestsrc ! " media ",width=32,height=32"

/* In each line, the element under test is named `tested`. */
static const char *const launches[] = {
    "pm2dtestsrc name=tested ! video/x-raw,width=64,height=48",
    CAMERA " ! pm2dspread name=tested ! pm2dmatch model=small.png",
    CAMERA " ! pm2dmatch name=tested model=small.png",
    CAMERA " ! pm2dmatch name=tested allow-no-model=true",
    CAMERA " ! pm2dmatch model=small.png ! pm2doverlay name=tested",
    CAMERA " ! pm2dmatch model=small.png ! pm2dinspect name=tested",
    CAMERA " ! conv3x3 name=tested",
#if HAVE_BLAS
    CAMERA " ! conv3x3 name=tested method=im2col ! video/x-raw",
#endif
    CAMERA " ! dnfr name=tested",
    CAMERA " ! dnfr name=tested input=orientation",
    "detectortestsrc name=tested ! video/x-scalar,width=32,height=32",
    DETECTOR("video/x-scalar") " ! bslz4encode name=tested",
    DETECTOR("video/x-bslz4") " ! bslz4decode name=tested",
    DETECTOR("video/x-bslz4") " ! framefold name=tested running-frames=1",
    DETECTOR("video/x-scalar") " ! framefold frames=1 ! shadowfind name=tested",
    DETECTOR("video/x-bslz4") " ! radialprofile name=tested bins=8 beam-x=9 beam-y=9 distance=0.1 "
                              "pixel-size=1e-4 wavelength=1",
    DETECTOR("video/x-bslz4") " ! spotfind name=tested",
    DETECTOR("video/x-scalar") " ! scalarview name=tested",
};

static gpointer spelled(gint64 number)
{
    return g_strdup_printf("%" G_GINT64_FORMAT, number);
}

static void add_double(GPtrArray *values, double number)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_ptr_array_add(values, g_strdup(g_ascii_dtostr(text, sizeof text, number)));
}

/* Values that GObject accepts for the property: the ends of its range, and all kinds of text. */
static GPtrArray *awkward_values(const GParamSpec *spec)
{
    static const char *const texts[] = {"", "-1", "1e99", "absent.png", "/", "sobel-x,sobel-y"};
    static const char *const arrays[] = {"<1>",
                                         "<a,b>",
                                         "<0,0>",
                                         "<0,0,0,0>",
                                         "<9999,9999,9,9>",
                                         "<0,0,0,0,0,0,0,0,0>",
                                         "<[a,min-score=7]>"};
    GPtrArray *values = g_ptr_array_new_with_free_func(g_free);
    if (G_IS_PARAM_SPEC_DOUBLE(spec)) {
        const GParamSpecDouble *range = G_PARAM_SPEC_DOUBLE(spec);
        add_double(values, range->minimum);
        add_double(values, CLAMP(1e-300, range->minimum, range->maximum));
        add_double(values, CLAMP(0, range->minimum, range->maximum));
        add_double(values, range->maximum);
    } else if (G_IS_PARAM_SPEC_INT(spec)) {
        g_ptr_array_add(values, spelled(G_PARAM_SPEC_INT(spec)->minimum));
        g_ptr_array_add(values, spelled(G_PARAM_SPEC_INT(spec)->maximum));
    } else if (G_IS_PARAM_SPEC_UINT(spec)) {
        g_ptr_array_add(values, spelled(G_PARAM_SPEC_UINT(spec)->minimum));
        g_ptr_array_add(values, spelled(G_PARAM_SPEC_UINT(spec)->maximum));
    } else if (G_IS_PARAM_SPEC_INT64(spec) || G_IS_PARAM_SPEC_UINT64(spec)) {
        g_ptr_array_add(values, spelled(1));
        g_ptr_array_add(values, spelled(G_MAXINT64));
    } else if (G_IS_PARAM_SPEC_BOOLEAN(spec)) {
        g_ptr_array_add(values, g_strdup("true"));
        g_ptr_array_add(values, g_strdup("false"));
    } else if (G_IS_PARAM_SPEC_ENUM(spec)) {
        for (const GEnumValue *value = G_PARAM_SPEC_ENUM(spec)->enum_class->values;
             value->value_nick; value++)
            g_ptr_array_add(values, g_strdup(value->value_nick));
    } else if (GST_IS_PARAM_SPEC_FRACTION(spec)) {
        g_ptr_array_add(values, g_strdup("1/1000"));
        g_ptr_array_add(values, g_strdup("1/8"));
        g_ptr_array_add(values, g_strdup("8/1"));
    } else if (G_IS_PARAM_SPEC_STRING(spec)) {
        for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
            g_ptr_array_add(values, g_strdup(texts[i]));
    } else {
        fail_unless(GST_IS_PARAM_SPEC_ARRAY_LIST(spec), "no values for %s", spec->name);
        for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
            g_ptr_array_add(values, g_strdup(arrays[i]));
    }
    return values;
}

/* Lets the stream run one frame at a time, by holding each frame at the source. */
typedef struct {
    GAsyncQueue *permits, *arrivals;
} Gate;

static GstPadProbeReturn wait_for_permit(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    Gate *gate = data;
    g_async_queue_push(gate->arrivals, gate);
    return g_async_queue_pop(gate->permits) == gate ? GST_PAD_PROBE_OK : GST_PAD_PROBE_REMOVE;
}

/* Lets two frames through, since the source has drawn the first one before the change. */
static void step(Pipeline *pipeline, Gate *gate, const char *name, const char *value)
{
    for (int i = 0; i < 2; i++) {
        g_async_queue_push(gate->permits, gate);
        while (!g_async_queue_timeout_pop(gate->arrivals, 10000)) {
            g_autoptr(GstMessage) message =
                gst_bus_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_MESSAGE_ERROR);
            g_autofree char *text = message ? text_of(message) : NULL;
            fail_if(text, "%s=%s ended the run: %s", name, value, text ? text : "");
        }
    }
}

static void try_values(Pipeline *pipeline, Gate *gate, GstElement *element, const GParamSpec *spec)
{
    g_auto(GValue) original = G_VALUE_INIT;
    g_object_get_property(G_OBJECT(element), spec->name, &original);
    g_autoptr(GPtrArray) values = awkward_values(spec);
    for (guint i = 0; i < values->len; i++) {
        gst_util_set_object_arg(G_OBJECT(element), spec->name, values->pdata[i]);
        step(pipeline, gate, spec->name, values->pdata[i]);
        /* Whatever became of that value, the property can be put back. */
        g_auto(GValue) restored = G_VALUE_INIT;
        g_object_set_property(G_OBJECT(element), spec->name, &original);
        g_object_get_property(G_OBJECT(element), spec->name, &restored);
        fail_unless(gst_value_compare(&original, &restored) == GST_VALUE_EQUAL,
                    "after %s=%s, the old value is refused", spec->name, (char *)values->pdata[i]);
    }
}

GST_START_TEST(no_value_ends_a_running_pipeline)
{
    assert_runs("pm2dtestsrc pattern=model part-size=32 num-buffers=1 ! pngenc ! filesink "
                "location=small.png");
    g_autofree char *launch =
        g_strconcat(launches[__i__], " ! fakesink sync=false async=false", NULL);
    Pipeline *pipeline = pipeline_new(launch);
    g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(pipeline), "tested");
    g_autoptr(GstIterator) sources = gst_bin_iterate_sources(GST_BIN(pipeline));
    g_auto(GValue) source = G_VALUE_INIT;
    fail_unless_equals_int(gst_iterator_next(sources, &source), GST_ITERATOR_OK);
    g_autoptr(GstPad) pad = gst_element_get_static_pad(g_value_get_object(&source), "src");
    Gate gate = {g_async_queue_new(), g_async_queue_new()};
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, wait_for_permit, &gate, NULL);
    fail_if(gst_element_set_state(pipeline, GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE);
    g_async_queue_pop(gate.arrivals);
    step(pipeline, &gate, "nothing", "");

    guint n_specs, n_tried = 0;
    g_autofree GParamSpec **specs =
        g_object_class_list_properties(G_OBJECT_GET_CLASS(element), &n_specs);
    for (guint i = 0; i < n_specs; i++) {
        if (specs[i]->flags & GST_PARAM_MUTABLE_PLAYING) {
            try_values(pipeline, &gate, element, specs[i]);
            n_tried++;
        }
    }
    fail_unless(n_tried > 0);

    g_async_queue_push(gate.permits, pipeline); /* any other pointer opens the gate for good */
    pipeline_free(pipeline);
    g_async_queue_unref(gate.permits);
    g_async_queue_unref(gate.arrivals);
}
GST_END_TEST

GST_START_TEST(every_element_has_a_debug_category_of_its_name)
{
    GList *factories = gst_registry_get_feature_list(gst_registry_get(), GST_TYPE_ELEMENT_FACTORY);
    int n_elements = 0;
    for (const GList *item = factories; item; item = item->next) {
        const char *plugin = gst_plugin_feature_get_plugin_name(item->data);
        if (!plugin || !g_str_has_prefix(plugin, "reticle"))
            continue;
        gst_object_unref(gst_object_ref_sink(gst_element_factory_create(item->data, NULL)));
        GstDebugCategory *category = NULL;
        GST_DEBUG_CATEGORY_GET(category, GST_OBJECT_NAME(item->data));
        fail_unless(category, "%s has no category", GST_OBJECT_NAME(item->data));
        n_elements++;
    }
    gst_plugin_feature_list_free(factories);
    fail_unless(n_elements >= 13);
}
GST_END_TEST

static Suite *properties_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("properties", &tests);
    tcase_add_loop_test(tests, no_value_ends_a_running_pipeline, 0, G_N_ELEMENTS(launches));
    tcase_add_test(tests, every_element_has_a_debug_category_of_its_name);
    return suite;
}

GST_CHECK_MAIN(properties)
