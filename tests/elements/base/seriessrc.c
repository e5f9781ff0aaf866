/* The base classes of detector sources, each through a small source that exists only here. */
#include "base/runsrc.h"
#include "memory/pool.h"
#include "support.h"

/* Returns a frame of one row, whose pixels all have `value`. */
static GstBuffer *make_frame(GstReticleSeriesSrc *source, int width, guint8 value,
                             GstReticleLayout *layout, ReticleError *error)
{
    *layout = (GstReticleLayout){.media = GST_RETICLE_MEDIA_SCALAR,
                                 .format = RETICLE_FORMAT_U8,
                                 .width = width,
                                 .height = 1,
                                 .channels = 1,
                                 .sentinel = reticle_sentinel_default(RETICLE_FORMAT_U8)};
    GstBuffer *buffer = gst_reticle_pool_acquire(&source->pool, (gsize)width, error);
    gst_buffer_memset(buffer, 0, value, (gsize)width);
    return buffer;
}

static void describe_element(gpointer klass)
{
    gst_element_class_set_static_metadata(klass, "Test source", "Source", "For tests", "Tests");
    gst_reticle_add_pad_template(klass, GST_PAD_SRC, "video/x-scalar");
}

/* scriptsrc derives from GstReticleSeriesSrc, and acts on one character of `script` in each read():
 *
 *     1 to 9  a frame of that width      [ and ]  a series begins, and ends
 *     x       a damaged frame            - and +  a frame is missing, and arrives late
 *     !       an error that ends reading */
typedef struct {
    GstReticleSeriesSrcSettings parent;
    const char *script;
} ScriptSettings;

typedef struct {
    GstReticleSeriesSrc parent;
    const char *next;
} ScriptSrc;

typedef GstReticleSeriesSrcClass ScriptSrcClass;
GType script_src_get_type(void);
G_DEFINE_TYPE(ScriptSrc, script_src, GST_TYPE_RETICLE_SERIES_SRC)

static bool script_open(GstReticleSeriesSrc *base, ReticleError *error)
{
    const ScriptSettings *settings = base->settings;
    if (!settings->script)
        return RETICLE_FAIL(error, INVALID, "there is no script");
    ((ScriptSrc *)base)->next = settings->script;
    return true;
}

static GstFlowReturn script_read(GstReticleSeriesSrc *base, GstReticleSeriesFrame *frame,
                                 ReticleError *error)
{
    ScriptSrc *self = (ScriptSrc *)base;
    if (!*self->next)
        return GST_FLOW_EOS;
    const char action = *self->next++;
    switch (action) {
    case '[':
        gst_reticle_series_src_begin(
            base, "caf\xe9.raw",
            gst_structure_new(GST_RETICLE_SERIES_START, "frame-time", G_TYPE_DOUBLE, 0.02, NULL));
        return GST_FLOW_OK;
    case ']':
        gst_reticle_series_src_end(base);
        return GST_FLOW_OK;
    case '-':
    case '+':
        gst_reticle_series_src_add_missing(base, action == '-' ? 1 : -1);
        return GST_FLOW_OK;
    case 'x':
    case '!':
        reticle_error_set(error, RETICLE_ERROR_DAMAGED, "frame %d is bad", (int)frame->number);
        return action == 'x' ? GST_RETICLE_FLOW_DAMAGED : GST_FLOW_ERROR;
    default:
        frame->buffer = make_frame(base, action - '0', 0, &frame->layout, error);
        return GST_FLOW_OK;
    }
}

static void script_src_class_init(ScriptSrcClass *klass)
{
    const GstReticleProperty properties[] = {
        {g_param_spec_string("script", NULL, NULL, NULL, GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(ScriptSettings, script)},
        {0},
    };
    gst_reticle_properties_install(klass, &(GstReticlePropertyTable){.size = sizeof(ScriptSettings),
                                                                     .properties = properties});
    describe_element(klass);
    klass->open = script_open;
    klass->read = script_read;
}

static void script_src_init(ScriptSrc *self)
{
}

/* memorysrc derives from GstReticleRunSrc, and reads this run, which each test sets up. */
static struct {
    guint64 n_written, n_planned;
    guint64 growth;  /* the frames that are written between one opening and the next */
    guint64 damaged; /* bit n says that frame n is damaged */
} run;

typedef GstReticleRunSrc MemorySrc;
typedef GstReticleRunSrcClass MemorySrcClass;
GType memory_src_get_type(void);
G_DEFINE_TYPE(MemorySrc, memory_src, GST_TYPE_RETICLE_RUN_SRC)

static bool memory_open(GstReticleRunSrc *self, GstReticleRunInfo *info, ReticleError *error)
{
    info->location = "memory";
    info->n_frames = run.n_written;
    info->n_missing = run.n_planned - run.n_written;
    if (info->n_missing > 0)
        reticle_error_set(&info->warning, RETICLE_ERROR_NOT_FOUND, "the run ends early");
    run.n_written = MIN(run.n_written + run.growth, run.n_planned);
    if (info->n_frames == 0)
        return RETICLE_FAIL(error, NOT_FOUND, "the run has no frames");
    return true;
}

static GstBuffer *memory_read(GstReticleRunSrc *self, guint64 number, GstReticleLayout *layout,
                              ReticleError *error)
{
    if (run.damaged >> number & 1) {
        reticle_error_set(error, RETICLE_ERROR_DAMAGED, "frame %d is bad", (int)number);
        return NULL;
    }
    return make_frame(&self->parent, 2, (guint8)number, layout, error);
}

static void memory_src_class_init(MemorySrcClass *klass)
{
    describe_element(klass);
    klass->open_run = memory_open;
    klass->read_frame = memory_read;
}

static void memory_src_init(MemorySrc *self)
{
}

static void set_run(guint64 n_written, guint64 n_planned, guint64 growth, guint64 damaged)
{
    run.n_written = n_written;
    run.n_planned = n_planned;
    run.growth = growth;
    run.damaged = damaged;
}

/* Appends a word for each buffer and each event of a series. A buffer is NUMBER, or NUMBER@MS if it
 * has a timestamp. */
static GstPadProbeReturn record(GstPad *pad, GstPadProbeInfo *info, gpointer trace)
{
    if (info->type & GST_PAD_PROBE_TYPE_BUFFER) {
        GstBuffer *buffer = GST_PAD_PROBE_INFO_BUFFER(info);
        g_string_append_printf(trace, " %d",
                               (int)field_of(buffer, GST_RETICLE_META_FRAME, "frame-id"));
        /* GstBaseSrc gives a first buffer with no timestamp the segment's start. */
        if (GST_BUFFER_DURATION_IS_VALID(buffer))
            g_string_append_printf(trace, "@%d", (int)(GST_BUFFER_PTS(buffer) / GST_MSECOND));
        return GST_PAD_PROBE_OK;
    }
    GstEvent *event = GST_PAD_PROBE_INFO_EVENT(info);
    gint64 gap;
    guint64 missing;
    if (GST_EVENT_TYPE(event) == GST_EVENT_CAPS) {
        GstCaps *caps;
        int width = 0;
        gst_event_parse_caps(event, &caps);
        gst_structure_get_int(gst_caps_get_structure(caps, 0), "width", &width);
        g_string_append_printf(trace, " width=%d", width);
    } else if (gst_event_has_name(event, GST_RETICLE_SERIES_START)) {
        g_string_append(trace, " start");
    } else if (gst_reticle_frames_missing_parse(event, &gap)) {
        g_string_append_printf(trace, " gap=%d", (int)gap);
    } else if (gst_reticle_series_end_parse(event, &missing)) {
        g_string_append_printf(trace, " end=%d", (int)missing);
    }
    return GST_PAD_PROBE_OK;
}

/* Returns the pipeline `source` ! fakesink, which appends its stream to `trace`. */
static Pipeline *traced(const char *source, GString *trace)
{
    g_autofree char *launch = g_strconcat(source, " name=source ! fakesink", NULL);
    Pipeline *pipeline = pipeline_new(launch);
    g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(pipeline), "source");
    gst_pad_add_probe(element->srcpads->data, GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM, record, trace,
                      NULL);
    return pipeline;
}

static void assert_stream(const char *source, const char *expected)
{
    g_autoptr(GString) trace = g_string_new(NULL);
    g_autoptr(Pipeline) pipeline = traced(source, trace);
    assert_plays(pipeline);
    fail_unless_equals_string(trace->str + 1, expected);
}

GST_START_TEST(frames_alone_make_one_series_whose_caps_follow_them)
{
    assert_stream("scriptsrc script=2232", "width=2 start 0 1 width=3 2 width=2 3 end=0");
}
GST_END_TEST

GST_START_TEST(each_series_has_its_events_and_its_frame_time)
{
    assert_stream("scriptsrc script=\"[22][][3\"",
                  "width=2 start 0@0 1@20 end=0 width=3 start 2@40 end=0");
}
GST_END_TEST

GST_START_TEST(missing_frames_are_reported_before_the_next_frame_or_at_the_end)
{
    assert_stream("scriptsrc script=--2-2+2---", "width=2 start gap=2 0 gap=1 1 gap=-1 2 end=3");
    assert_stream("scriptsrc script=-2+", "width=2 start gap=1 0 gap=-1 end=0");
}
GST_END_TEST

GST_START_TEST(a_damaged_frame_is_an_error_or_a_counted_skip)
{
    assert_fails("scriptsrc script=2x2 ! fakesink", "frame 1 is bad");
    assert_stream("scriptsrc script=2xx2x skip-damaged=true", "width=2 start 0 gap=2 3 end=1");
    assert_fails("scriptsrc script=\"2x!2\" skip-damaged=true ! fakesink", "frame 2 is bad");
}
GST_END_TEST

GST_START_TEST(errors_of_opening_and_of_caps_are_posted_with_their_cause)
{
    assert_fails("scriptsrc ! fakesink", "there is no script");
    assert_fails("scriptsrc script=\"[23\" ! video/x-scalar,width=2 ! fakesink",
                 ".raw: the next element does not take its frames");
}
GST_END_TEST

GST_START_TEST(a_restart_begins_afresh)
{
    g_autoptr(GString) trace = g_string_new(NULL);
    g_autoptr(Pipeline) pipeline = traced("scriptsrc script=22 num-buffers=1", trace);
    assert_plays(pipeline);
    gst_element_set_state(pipeline, GST_STATE_READY);
    assert_plays(pipeline);
    fail_unless_equals_string(trace->str, " width=2 start 0 width=2 start 0");
}
GST_END_TEST

GST_START_TEST(a_run_is_stepped_and_sharded)
{
    set_run(12, 12, 0, 0);
    assert_stream("memorysrc first-frame=10", "width=2 start 10@0 11@100 end=0");
    assert_stream("memorysrc first-frame=1 frame-step=2 shard=1/2",
                  "width=2 start 3@0 7@400 11@800 end=0");
    assert_fails("memorysrc first-frame=12 ! fakesink", "memory: first-frame 12 is past");
    assert_fails("memorysrc shard=2/2 ! fakesink", "shard \"2/2\" is neither");
}
GST_END_TEST

GST_START_TEST(each_shard_counts_its_own_damaged_and_unwritten_frames)
{
    set_run(5, 9, 0, 1 << 2);
    assert_stream("memorysrc shard=0/2 skip-damaged=true", "width=2 start 0@0 gap=1 4@400 end=2");
    assert_stream("memorysrc shard=1/2", "width=2 start 1@0 3@200 end=2");
}
GST_END_TEST

GST_START_TEST(a_shard_with_no_sound_frame_still_has_a_series)
{
    set_run(2, 2, 0, 1 << 0);
    assert_stream("memorysrc shard=2/3", "width=2 start end=0");
    assert_stream("memorysrc shard=0/3 skip-damaged=true", "width=2 start gap=1 end=0");
    set_run(2, 2, 0, 3);
    assert_fails("memorysrc skip-damaged=true ! fakesink", "frame 1 is bad");
}
GST_END_TEST

GST_START_TEST(following_waits_for_the_run_and_its_frames_until_the_timeout)
{
    set_run(0, 3, 1, 0);
    assert_stream("memorysrc follow=true follow-timeout=0", "width=2 start 0@0 1@100 2@200 end=0");
    set_run(1, 3, 0, 0);
    assert_stream("memorysrc follow=true follow-timeout=1", "width=2 start 0@0 end=2");
    set_run(0, 3, 0, 0);
    assert_fails("memorysrc follow=true follow-timeout=1 ! fakesink", "the run has no frames");
}
GST_END_TEST

GST_START_TEST(a_seek_starts_a_new_series)
{
    set_run(4, 6, 0, 0);
    g_autoptr(GString) trace = g_string_new(NULL);
    g_autoptr(Pipeline) pipeline = traced("memorysrc", trace);
    assert_plays(pipeline);
    g_string_truncate(trace, 0);
    fail_unless(
        gst_element_seek_simple(pipeline, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, 200 * GST_MSECOND));
    assert_plays(pipeline);
    fail_unless_equals_string(trace->str, " start 2@200 3@300 end=2");
}
GST_END_TEST

GST_START_TEST(a_malformed_shard_is_refused_while_running)
{
    set_run(4, 4, 0, 0);
    g_autoptr(Pipeline) pipeline = pipeline_new("memorysrc name=source shard=1/2 ! fakesink");
    g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(pipeline), "source");
    gst_element_set_state(pipeline, GST_STATE_PAUSED);
    g_object_set(source, "shard", "half", NULL);
    assert_posted(pipeline, GST_MESSAGE_WARNING, "shard \"half\" is neither");
    g_autofree char *shard = NULL;
    g_object_get(source, "shard", &shard, NULL);
    fail_unless_equals_string(shard, "1/2");
    assert_plays(pipeline);
}
GST_END_TEST

static Suite *seriessrc_suite(void)
{
    gst_element_register(NULL, "scriptsrc", GST_RANK_NONE, script_src_get_type());
    gst_element_register(NULL, "memorysrc", GST_RANK_NONE, memory_src_get_type());
    TCase *tests;
    Suite *suite = make_suite("seriessrc", &tests);
    tcase_add_test(tests, frames_alone_make_one_series_whose_caps_follow_them);
    tcase_add_test(tests, each_series_has_its_events_and_its_frame_time);
    tcase_add_test(tests, missing_frames_are_reported_before_the_next_frame_or_at_the_end);
    tcase_add_test(tests, a_damaged_frame_is_an_error_or_a_counted_skip);
    tcase_add_test(tests, errors_of_opening_and_of_caps_are_posted_with_their_cause);
    tcase_add_test(tests, a_restart_begins_afresh);
    tcase_add_test(tests, a_run_is_stepped_and_sharded);
    tcase_add_test(tests, each_shard_counts_its_own_damaged_and_unwritten_frames);
    tcase_add_test(tests, a_shard_with_no_sound_frame_still_has_a_series);
    tcase_add_test(tests, following_waits_for_the_run_and_its_frames_until_the_timeout);
    tcase_add_test(tests, a_seek_starts_a_new_series);
    tcase_add_test(tests, a_malformed_shard_is_refused_while_running);
    return suite;
}

GST_CHECK_MAIN(seriessrc)
