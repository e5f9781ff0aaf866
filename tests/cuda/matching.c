/* Counts what a frame of `pm2dspread ! pm2dmatch` costs on the stand-in, and takes its memory away.
 */
#include <math.h>

#include "support.h"

/* The graphs and the pools are complete after these frames. */
#define WARM_UP 4
#define N_FRAMES (WARM_UP + 1)
#define WIDTH 1280
#define HEIGHT 1024
#define PART_SIZE 120

/* Writes part.png, a larger large.png, and washer.pgm, the belt's round clutter. */
static void write_models(void)
{
    assert_runs("pm2dtestsrc pattern=model part-size=" G_STRINGIFY(
        PART_SIZE) " num-buffers=1 ! pngenc ! filesink location=part.png");
    assert_runs("pm2dtestsrc pattern=model part-size=160 num-buffers=1 ! pngenc ! "
                "filesink location=large.png");
    const double radius = PART_SIZE / 2.0;
    g_autoptr(GString) washer = g_string_new("P5 80 80 255\n");
    for (int y = 0; y < 80; y++) {
        for (int x = 0; x < 80; x++) {
            const double depth = 0.14 * radius - fabs(hypot(x - 39.5, y - 39.5) - 0.4 * radius);
            g_string_append_c(washer, (char)(int)(130 + 60 * fmin(fmax(depth / 1.5, -1), 1)));
        }
    }
    fail_unless(g_file_set_contents("washer.pgm", washer->str, (gssize)washer->len, NULL));
}

static guint count_matches(GstBuffer *buffer)
{
    return gst_value_array_get_size(
        gst_structure_get_value(gst_reticle_meta_get(buffer, GST_RETICLE_META_MATCH), "matches"));
}

typedef struct {
    StandinCounts after[N_FRAMES];
    guint n_frames, n_matches;
} Log;

static void log_frame(GstElement *sink, GstBuffer *buffer, GstPad *pad, Log *log)
{
    log->after[log->n_frames++] = DRIVER(standin_counts)();
    log->n_matches = count_matches(buffer);
}

static const struct {
    const char *belt, *settings;
    guint min_matches;
} scenes[] = {
    {"fill=0.05", "model=part.png", 1},
    {"fill=0.9 noise=12", "model=part.png", 50},
    {"fill=0.1", "models=<part.png,large.png> angle-min=-60 angle-max=60", 1},
    {"fill=0.1", "model=part.png scale-min=0.9 scale-max=1.1 angle-min=-60 angle-max=60", 1},
    {"fill=0.1", "model=washer.pgm", 5},
};

GST_START_TEST(a_frame_costs_one_wait_and_ten_calls)
{
    write_models();
    g_autofree char *launch = g_strdup_printf(
        "pm2dtestsrc num-buffers=%d part-size=%d %s ! video/x-raw,width=%d,height=%d ! "
        "pm2dspread backend=cuda ! pm2dmatch backend=cuda %s ! "
        "fakesink name=x signal-handoffs=true",
        N_FRAMES, PART_SIZE, scenes[__i__].belt, WIDTH, HEIGHT, scenes[__i__].settings);
    Log log = {0};
    g_autoptr(Pipeline) pipeline = pipeline_new(launch);
    g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "x");
    g_signal_connect(sink, "handoff", G_CALLBACK(log_frame), &log);
    assert_plays(pipeline);
    fail_unless_equals_int(log.n_frames, N_FRAMES);
    ck_assert_uint_ge(log.n_matches, scenes[__i__].min_matches);

#define SPENT(count) (log.after[WARM_UP].count - log.after[WARM_UP - 1].count)
    g_print("# %s: %u matches, %d waits, %d calls, %d bytes cleared, %d staged\n",
            scenes[__i__].settings, log.n_matches, (int)SPENT(waits), (int)SPENT(calls),
            (int)SPENT(cleared_bytes), (int)SPENT(staged_bytes));
    ck_assert_uint_eq(SPENT(waits), 1);
    ck_assert_uint_le(SPENT(calls), 10);
    ck_assert_uint_eq(SPENT(null_stream_calls), 0);
    ck_assert_uint_le(SPENT(cleared_bytes), 250000);
    ck_assert_uint_eq(SPENT(staged_bytes), 0);
    ck_assert_uint_eq(SPENT(h2d_bytes) / WIDTH / HEIGHT, 1);
    ck_assert_uint_eq(SPENT(allocations), 0);
}
GST_END_TEST

/* The limit begins with the first frame, after the elements have checked the GPU. */
static GstPadProbeReturn limit_memory(GstPad *pad, GstPadProbeInfo *info, gpointer bytes)
{
    DRIVER(standin_limit_memory)(GPOINTER_TO_UINT(bytes));
    return GST_PAD_PROBE_REMOVE;
}

static GstBusSyncReply note_fallback(GstBus *bus, GstMessage *message, gpointer names)
{
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING) {
        g_autofree char *text = text_of(message);
        g_string_append(names, strstr(text, "using the CPU") ? GST_MESSAGE_SRC_NAME(message) : "?");
    }
    return GST_BUS_PASS;
}

#define SMALL_BELT                                                  \
    "pm2dtestsrc name=source num-buffers=3 fill=1 part-size=120 ! " \
    "video/x-raw,width=400,height=300 ! "

/* The limits make an allocation fail at each step from the frame's upload to the search's lists. */
static const struct {
    guint bytes;
    char first_to_fall_back; /* the element's name, or 0 */
} limits[] = {{1, 's'}, {150000, 's'}, {300000, 'm'}, {2000000, 'm'}, {7000000, 'm'}, {1 << 30, 0}};

GST_START_TEST(auto_goes_on_with_the_cpu_when_the_gpu_lacks_memory)
{
    write_models();
    g_autoptr(GPtrArray) expected =
        output_of(SMALL_BELT "pm2dspread backend=cpu ! pm2dmatch backend=cpu model=part.png");
    g_autoptr(GString) fallen_back = g_string_new("");
    g_autoptr(Pipeline) pipeline = pipeline_new(
        SMALL_BELT "pm2dspread name=s ! pm2dmatch name=m model=part.png ! fakesink name=x");
    g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(pipeline), "source");
    gst_pad_add_probe(source->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, limit_memory,
                      GUINT_TO_POINTER(limits[__i__].bytes), NULL);
    gst_bus_set_sync_handler(GST_ELEMENT_BUS(pipeline), note_fallback, fallen_back, NULL);
    g_autoptr(GPtrArray) frames = collect_at(pipeline, "x");
    assert_plays(pipeline);
    fail_unless(fallen_back->str[0] == limits[__i__].first_to_fall_back &&
                    !strchr(fallen_back->str, '?'),
                "the warnings are from \"%s\"", fallen_back->str);
    fail_unless_equals_int(frames->len, expected->len);
    for (guint i = 0; i < frames->len; i++) {
        assert_same_bytes(frames->pdata[i], expected->pdata[i]);
        assert_same_matches(frames->pdata[i], expected->pdata[i]);
    }
}
GST_END_TEST

static Suite *matching_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("matching", &tests);
    tcase_add_loop_test(tests, a_frame_costs_one_wait_and_ten_calls, 0, G_N_ELEMENTS(scenes));
    tcase_add_loop_test(tests, auto_goes_on_with_the_cpu_when_the_gpu_lacks_memory, 0,
                        G_N_ELEMENTS(limits));
    return suite;
}

CUDA_CHECK_MAIN(matching, is_emulated())
