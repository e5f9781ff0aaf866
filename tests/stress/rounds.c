/* Takes every element through rounds of state changes, flushes, seeks and new caps, while another
 * thread sets and reads its properties. GStreamer's leak tracer fails the test if anything leaks.
 */
#include "sender.h"
#include "support.h"

/* RETICLE_TEST_ROUNDS sets another number. */
#define N_ROUNDS 500

static const struct {
    const char *launch;  /* a launch line whose last element is named `end` */
    const char *caps[3]; /* caps to switch between, in the capsfilter named `caps` */
    const char *changes; /* element:property=value, separated by spaces */
    bool seeks;
} scenarios[] = {
    {"pm2dtestsrc name=a fill=1 part-size=40 ! capsfilter name=caps ! pm2dspread name=b ! queue "
     "max-size-buffers=2 ! "
     "pm2dmatch name=c model=small.png ! pm2dinspect name=e ! pm2doverlay name=d ! resultjson ! "
     "fakesink name=end",
     {"video/x-raw,width=128,height=96", "video/x-raw,width=97,height=101",
      "video/x-raw,width=160,height=64,framerate=100/1"},
     "a:noise=3 a:seed=2 a:seed=3 b:spread-radius=1 b:spread-radius=-1 b:min-contrast=9 "
     "c:model=small.png "
     "c:models=<small.png> c:models=<> c:min-score=0.7 c:polarity=any c:polarity=same "
     "c:angle-max=90 a:flawed=0.5 e:edge-tolerance=2 e:edge-tolerance=0 "
     "e:gauges=<[distance,from=<5,25>,to=<35,25>]> e:gauges=<> "
     "c:track=true c:track=false c:n-threads=1 c:n-threads=0 d:orientations=true "
     "d:orientations=false d:labels=false d:labels=true",
     true},
    {"detectortestsrc name=a ! capsfilter name=caps ! bslz4encode ! queue max-size-buffers=2 ! "
     "bslz4decode name=b ! "
     "framefold name=c frames=2 ! shadowfind name=d ! scalarview name=e ! fakesink name=end",
     {"video/x-scalar,format=U32,width=67,height=45",
      "video/x-scalar,format=U16,width=40,height=40",
      "video/x-scalar,format=U8,width=128,height=9"},
     "a:background=2 a:seed=5 b:skip-damaged=true b:n-threads=1 c:frames=1 c:frames=3 c:batch=2 "
     "c:sentinel=none "
     "c:sentinel=auto c:running-frames=1 c:running-frames=0 d:beam-x=20 d:beam-y=5 e:plane=max "
     "e:plane=mean e:scale=log e:colormap=inferno",
     true},
    {"detectortestsrc distance=0.01 ! capsfilter name=caps ! radialprofile name=a bins=9 min=0 "
     "max=50 ! "
     "queue max-size-buffers=2 ! profilesink name=end location=profile.dat",
     {"video/x-bslz4,format=U32,width=30,height=20", "video/x-scalar,format=U16,width=9,height=9",
      "video/x-scalar,format=U8,width=70,height=9"},
     "a:polarization=1 a:polarization=inf a:solid-angle=false a:wavelength=2 a:wavelength=1",
     true},
    {"detectortestsrc distance=0.005 ! capsfilter name=caps ! spotfind name=a ! "
     "queue max-size-buffers=2 ! spotfind name=b ! fakesink name=end",
     {"video/x-bslz4,format=U32,width=30,height=20", "video/x-scalar,format=S16,width=9,height=9",
      "video/x-bslz4,format=U8,width=70,height=9"},
     "a:list-spots=true a:kernel-radius=1 b:d-min=1 b:d-min=0 b:gain=2 a:kernel-radius=3",
     true},
    {"videotestsrc ! capsfilter name=caps ! conv3x3 name=a ! queue max-size-buffers=2 ! dnfr "
     "name=b ! fakesink name=end",
     {"video/x-raw,format=GRAY8,width=70,height=20",
      "video/x-raw,format=GRAY16_LE,width=9,height=9",
      "video/x-raw,format=I420,width=32,height=32"},
     "a:kernel=blur a:kernel=box,sobel-x,laplace a:border=replicate a:offset=3 b:input=orientation "
     "b:input=phase b:smoothing=1 b:w-epi=2",
     true},
    {"hdf5src location=run.h5 ! queue max-size-buffers=2 ! framefold name=a frames=3 ! hdf5sink "
     "name=end location=out.h5",
     {NULL},
     "a:frames=2 a:frames=4 a:batch=1 a:batch=0 a:skip-damaged=true a:skip-damaged=false",
     true},
    {"framesrc location=frame_##.edf ! queue max-size-buffers=2 ! framefold name=a frames=3 ! "
     "fakesink name=end",
     {NULL},
     "a:frames=2 a:frames=4 a:batch=1 a:batch=0",
     true},
    {"dectrissrc uri=@ ! queue max-size-buffers=2 ! framefold name=a ! fakesink name=end",
     {NULL},
     "a:frames=2 a:frames=0 a:running-frames=1 a:running-frames=0",
     false},
    {"detectortestsrc ! capsfilter name=caps ! framefold name=a frames=2 ! mpireduce ! fakesink "
     "name=end",
     {"video/x-bslz4,format=U32,width=30,height=20", "video/x-bslz4,format=U16,width=9,height=9",
      "video/x-scalar,format=U32,width=30,height=20"},
     "a:frames=1 a:frames=3",
     true},
};

typedef struct {
    Pipeline *pipeline;
    const char *changes;
    gint stopping;
} PropertyChanger;

static void read_properties(GstElement *element)
{
    guint n;
    g_autofree GParamSpec **specs = g_object_class_list_properties(G_OBJECT_GET_CLASS(element), &n);
    for (guint i = 0; i < n; i++) {
        g_auto(GValue) value = G_VALUE_INIT;
        g_object_get_property(G_OBJECT(element), specs[i]->name, &value);
    }
}

static gpointer change_properties(gpointer data)
{
    PropertyChanger *changer = data;
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_auto(GStrv) changes = g_strsplit(changer->changes, " ", 0);
    while (!g_atomic_int_get(&changer->stopping)) {
        g_auto(GStrv) words = g_strsplit_set(
            changes[g_rand_int_range(random, 0, (int)g_strv_length(changes))], ":=", 3);
        g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(changer->pipeline), words[0]);
        gst_util_set_object_arg(G_OBJECT(element), words[1], words[2]);
        for (const GList *child = GST_BIN_CHILDREN(changer->pipeline); child; child = child->next)
            if (g_rand_int_range(random, 0, 4) == 0 &&
                !g_str_equal(G_OBJECT_TYPE_NAME(child->data), "GstFakeSink"))
                read_properties(child->data);
        gst_element_query_duration(changer->pipeline, GST_FORMAT_TIME, NULL);
        g_usleep((gulong)g_rand_int_range(random, 0, 2000));
    }
    return NULL;
}

static void set_caps(Pipeline *pipeline, const char *caps)
{
    g_autoptr(GstElement) filter = gst_bin_get_by_name(GST_BIN(pipeline), "caps");
    if (filter)
        gst_util_set_object_arg(G_OBJECT(filter), "caps", caps);
}

/* A source that cannot seek is flushed instead. */
static void seek(Pipeline *pipeline, bool seeks, GRand *random)
{
    if (seeks) {
        fail_unless(gst_element_seek_simple(pipeline, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                                            g_rand_int_range(random, 0, 100) * GST_MSECOND));
    } else {
        gst_element_send_event(pipeline, gst_event_new_flush_start());
        gst_element_send_event(pipeline, gst_event_new_flush_stop(FALSE));
    }
}

/* If the pipeline hangs, the failure names each element's state and the one that it is going to. */
static void wait_for_preroll(Pipeline *pipeline)
{
    if (gst_element_get_state(pipeline, NULL, NULL, 60 * GST_SECOND) != GST_STATE_CHANGE_ASYNC)
        return;
    g_autoptr(GString) states = g_string_new(NULL);
    for (const GList *child = GST_BIN_CHILDREN(pipeline); child; child = child->next)
        g_string_append_printf(states, "; %s is %s, pending %s", G_OBJECT_TYPE_NAME(child->data),
                               gst_element_state_get_name(GST_STATE(child->data)),
                               gst_element_state_get_name(GST_STATE_PENDING(child->data)));
    ck_abort_msg("the pipeline does not preroll%s", states->str);
}

static void play_round(Pipeline *pipeline, int scenario, GRand *random)
{
    const int draw = g_rand_int_range(random, GST_STATE_NULL, GST_STATE_PLAYING + 3);
    const GstState state = (GstState)MIN(draw, GST_STATE_PLAYING);
    /* GstBin can lose a change to a higher state that is requested just as a preroll ends. */
    if (state >= GST_STATE_PAUSED)
        wait_for_preroll(pipeline);
    fail_if(gst_element_set_state(pipeline, state) == GST_STATE_CHANGE_FAILURE);
    if (g_rand_boolean(random))
        set_caps(pipeline, scenarios[scenario].caps[g_rand_int_range(random, 0, 3)]);
    if (state >= GST_STATE_PAUSED && g_rand_boolean(random)) {
        wait_for_preroll(pipeline);
        seek(pipeline, scenarios[scenario].seeks, random);
    }
    g_usleep((gulong)g_rand_int_range(random, 0, 3000));
    /* Stopping in mid-negotiation makes GStreamer itself post flow errors now and then. */
    if (state >= GST_STATE_PAUSED)
        assert_no_error(pipeline);
    gst_bus_set_flushing(GST_ELEMENT_BUS(pipeline), TRUE);
    gst_bus_set_flushing(GST_ELEMENT_BUS(pipeline), FALSE);
}

static GstPadProbeReturn count(GstPad *pad, GstPadProbeInfo *info, gpointer n)
{
    g_atomic_int_inc((gint *)n);
    return GST_PAD_PROBE_OK;
}

/* The run has a gap after every sixth file. */
static void write_frame_files(void)
{
    static const char edf[] = "{\nDim_1 = 4 ;\nDim_2 = 2 ;\nDataType = UnsignedByte ;\n}\n8 pixels";
    for (int i = 0; i < 40; i++) {
        g_autofree char *name = g_strdup_printf("frame_%02d.edf", i + i / 6);
        fail_unless(g_file_set_contents_full(name, edf, -1, G_FILE_SET_CONTENTS_NONE, 0644, NULL));
    }
}

GST_START_TEST(a_pipeline_survives_random_changes)
{
    assert_runs("pm2dtestsrc pattern=model part-size=40 num-buffers=1 ! pngenc ! filesink "
                "location=small.png");
    assert_runs("detectortestsrc num-buffers=40 ! video/x-bslz4,width=50,height=40 ! hdf5sink "
                "location=run.h5");
    write_frame_files();
    Sender *sender = sender_start(NULL, (SenderPlan){.period = 300});
    g_autoptr(GString) launch = g_string_new(scenarios[__i__].launch);
    g_string_replace(launch, "@", sender_uri(sender), 1);
    g_autoptr(Pipeline) pipeline = pipeline_new(launch->str);
    g_autoptr(GstElement) end = gst_bin_get_by_name(GST_BIN(pipeline), "end");
    g_autoptr(GstElement) filter = gst_bin_get_by_name(GST_BIN(pipeline), "caps");
    if (filter)
        gst_util_set_object_arg(G_OBJECT(filter), "caps-change-mode", "delayed");
    gint n_results = 0;
    gst_pad_add_probe(end->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, count, &n_results, NULL);
    set_caps(pipeline, scenarios[__i__].caps[0]);

    PropertyChanger changer = {pipeline, scenarios[__i__].changes, FALSE};
    GThread *thread = g_thread_new("changer", change_properties, &changer);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    const char *asked = g_getenv("RETICLE_TEST_ROUNDS");
    for (guint64 left = asked ? g_ascii_strtoull(asked, NULL, 10) : N_ROUNDS; left > 0; left--)
        play_round(pipeline, __i__, random);
    g_atomic_int_set(&changer.stopping, TRUE);
    g_thread_join(thread);

    /* The pipeline must still produce results. If it does not, the test times out. */
    gst_element_set_state(pipeline, GST_STATE_NULL);
    fail_unless(n_results > 0);
    n_results = 0;
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    while (g_atomic_int_get(&n_results) < 5)
        g_usleep(1000);
    assert_no_error(pipeline);
    gst_element_set_state(pipeline, GST_STATE_NULL);
    sender_finish(sender);
}
GST_END_TEST

static Suite *rounds_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("rounds", &tests);
    tcase_set_timeout(tests, 300);
    tcase_add_loop_test(tests, a_pipeline_survives_random_changes, 0, G_N_ELEMENTS(scenarios));
    return suite;
}

GST_CHECK_MAIN(rounds)
