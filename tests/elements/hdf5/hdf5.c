/* Tests hdf5src and hdf5sink on files that hdf5sink writes. The tests in tests/pipelines/detector
 * read the files of other writers. */
#include <stdio.h>

#include "bslz4/bslz4.h"
#include "meta/series.h"
#include "support.h"

#define SHAPE "format=S16,width=53,height=31,framerate=100/1"
#define SCALAR "video/x-scalar,channels=1," SHAPE
#define BSLZ4 "video/x-bslz4," SHAPE
#define LIVE_DETECTOR "detectortestsrc is-live=true num-buffers=10 ! "
#define DETECTOR "detectortestsrc num-buffers=10 ! "
#define CAMERA \
    "videotestsrc num-buffers=3 pattern=white ! video/x-raw,format=GRAY8,width=33,height=9 ! "

static int count_files(const char *pattern)
{
    g_autoptr(GDir) folder = g_dir_open(".", 0, NULL);
    int n = 0;
    for (const char *name; (name = g_dir_read_name(folder));)
        n += g_pattern_match_simple(pattern, name);
    return n;
}

/* Asserts that `read` holds `n` simulated frames: those numbered `start`, `start + step` and so on.
 */
static void assert_frames(const GPtrArray *read, guint start, guint step, guint n)
{
    g_autoptr(GPtrArray) frames = output_of(DETECTOR SCALAR);
    fail_unless_equals_int(read->len, n);
    for (guint i = 0; i < n; i++) {
        assert_same_bytes(read->pdata[i], frames->pdata[start + i * step]);
        fail_unless_equals_uint64(field_of(read->pdata[i], GST_RETICLE_META_FRAME, "frame-id"),
                                  start + i * step);
    }
}

GST_START_TEST(frames_come_back_as_they_were_written)
{
    assert_runs(DETECTOR SCALAR " ! hdf5sink location=plain.h5");
    assert_runs(DETECTOR BSLZ4 " ! hdf5sink location=packed.h5");
    g_autoptr(GPtrArray) plain = output_of("hdf5src location=plain.h5 ! " SCALAR);
    g_autoptr(GPtrArray) packed = output_of(
        "hdf5src location=packed.h5 first-frame=2 frame-step=3 ! video/x-bslz4 ! bslz4decode");
    assert_frames(plain, 0, 1, 10);
    assert_frames(packed, 2, 3, 3);
    fail_unless_equals_uint64(GST_BUFFER_PTS(packed->pdata[2]), 60 * GST_MSECOND);
    fail_unless_equals_int(count_files("*.partial"), 0);
    assert_fails("hdf5src location=plain.h5 first-frame=10 ! fakesink",
                 "first-frame 10 is past its 10 frames");
    assert_fails("hdf5src location=packed.h5 ! scalarview ! fakesink",
                 "put bslz4decode after the source");
}
GST_END_TEST

GST_START_TEST(one_file_takes_mixed_compressions)
{
    g_autoptr(GPtrArray) frames = output_of(DETECTOR SCALAR);
    g_autoptr(GPtrArray) chunks = output_of(DETECTOR BSLZ4);
    for (guint start = 0; start < 2; start++) {
        g_autoptr(GstHarness) harness = harness_for("hdf5sink location=mixed.h5", NULL);
        for (guint i = 0; i < 10; i++) {
            gst_harness_set_src_caps_str(harness, (i + start) % 2 ? BSLZ4 : SCALAR);
            fail_unless_equals_int(
                gst_harness_push(harness,
                                 gst_buffer_ref(((i + start) % 2 ? chunks : frames)->pdata[i])),
                GST_FLOW_OK);
        }
        gst_harness_push_event(harness, gst_event_new_eos());
        g_autoptr(GPtrArray) read = output_of("hdf5src location=mixed.h5 ! bslz4decode");
        assert_frames(read, 0, 1, 10);
    }
}
GST_END_TEST

GST_START_TEST(a_cameras_frames_fold_the_same_from_a_file)
{
    assert_runs(CAMERA "hdf5sink location=camera.h5");
    g_autoptr(GPtrArray) live = output_of(CAMERA "framefold");
    g_autoptr(GPtrArray) filed = output_of("hdf5src location=camera.h5 ! framefold");
    assert_same_bytes(live->pdata[0], filed->pdata[0]);
}
GST_END_TEST

static GstPadProbeReturn damage_first_length(GstPad *pad, GstPadProbeInfo *info, gpointer unused)
{
    info->data = gst_buffer_make_writable(GST_PAD_PROBE_INFO_BUFFER(info));
    gst_buffer_memset(info->data, RETICLE_BSLZ4_HEADER_SIZE, 0x7f, 1);
    return GST_PAD_PROBE_OK;
}

GST_START_TEST(a_frame_that_is_changed_after_its_source_indexed_it_is_checked_again)
{
    assert_runs(DETECTOR BSLZ4 " ! hdf5sink location=run.h5");
    g_autoptr(Pipeline) pipeline =
        pipeline_new("hdf5src name=source location=run.h5 ! framefold ! fakesink");
    g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(pipeline), "source");
    gst_pad_add_probe(source->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, damage_first_length, NULL,
                      NULL);
    g_autofree char *text = play(pipeline);
    fail_unless(text && strstr(text, "frame 0: the chunk is cut off or damaged: block 0 of 1"));
}
GST_END_TEST

GST_START_TEST(the_source_seeks_and_knows_its_duration)
{
    assert_runs(DETECTOR BSLZ4 " ! hdf5sink location=run.h5");
    g_autoptr(Pipeline) pipeline =
        pipeline_new("hdf5src location=run.h5 ! bslz4decode ! fakesink name=end");
    g_autoptr(GPtrArray) read = collect_at(pipeline, "end");
    assert_plays(pipeline);
    gint64 time, frames;
    fail_unless(gst_element_query_duration(pipeline, GST_FORMAT_TIME, &time) &&
                time == 100 * GST_MSECOND);
    fail_unless(gst_element_query_duration(pipeline, GST_FORMAT_DEFAULT, &frames) && frames == 10);
    g_ptr_array_set_size(read, 0);
    fail_unless(gst_element_seek(pipeline, 1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                                 GST_SEEK_TYPE_SET, 40 * GST_MSECOND, GST_SEEK_TYPE_SET,
                                 70 * GST_MSECOND));
    assert_plays(pipeline);
    assert_frames(read, 4, 1, 3);
}
GST_END_TEST

/* The frames are large enough to be read ahead, so the seek finds some of them on their way. */
GST_START_TEST(a_seek_drops_the_frames_that_were_read_ahead)
{
    g_autoptr(Pipeline) writer =
        pipeline_new(DETECTOR "video/x-bslz4,width=1200,height=1000,framerate=100/1 ! "
                              "hdf5sink name=end location=run.h5");
    g_autoptr(GPtrArray) written = collect_at(writer, "end");
    assert_plays(writer);
    fail_unless(gst_buffer_get_size(written->pdata[0]) > 300000);
    g_autoptr(Pipeline) pipeline = pipeline_new("hdf5src location=run.h5 ! fakesink name=end");
    g_autoptr(GPtrArray) read = collect_at(pipeline, "end");
    gst_element_set_state(pipeline, GST_STATE_PAUSED);
    gst_element_get_state(pipeline, NULL, NULL, GST_CLOCK_TIME_NONE);
    fail_unless(
        gst_element_seek_simple(pipeline, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, 40 * GST_MSECOND));
    assert_plays(pipeline);
    fail_unless_equals_int(read->len, 7);
    for (guint i = 0; i < read->len; i++)
        assert_same_bytes(read->pdata[i], written->pdata[i == 0 ? 0 : i + 3]);
}
GST_END_TEST

GST_START_TEST(a_refused_seek_loses_no_frame)
{
    assert_runs(DETECTOR BSLZ4 " ! hdf5sink location=run.h5");
    g_autoptr(Pipeline) pipeline =
        pipeline_new("hdf5src name=source location=run.h5 ! bslz4decode ! fakesink name=end");
    g_autoptr(GPtrArray) read = collect_at(pipeline, "end");
    gst_element_set_state(pipeline, GST_STATE_PAUSED);
    gst_element_get_state(pipeline, NULL, NULL, GST_CLOCK_TIME_NONE);
    g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(pipeline), "source");
    GstElement *const targets[] = {pipeline, source};
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
        fail_if(gst_element_seek(targets[i], -1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                                 GST_SEEK_TYPE_SET, 0, GST_SEEK_TYPE_SET, 50 * GST_MSECOND));
        fail_if(gst_element_seek(targets[i], 1, GST_FORMAT_BYTES, GST_SEEK_FLAG_FLUSH,
                                 GST_SEEK_TYPE_END, -100, GST_SEEK_TYPE_NONE, 0));
        /* The run lasts 100 ms, so this seek starts after its stop. */
        fail_if(gst_element_seek(targets[i], 1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                                 GST_SEEK_TYPE_SET, 80 * GST_MSECOND, GST_SEEK_TYPE_END,
                                 -50 * GST_MSECOND));
    }
    assert_plays(pipeline);
    assert_frames(read, 0, 1, 10);
}
GST_END_TEST

GST_START_TEST(each_series_gets_a_numbered_file)
{
    g_autoptr(GPtrArray) frames = output_of(DETECTOR SCALAR);
    g_autoptr(GstHarness) harness = harness_for("hdf5sink location=100%s-%03d.h5", SCALAR);
    for (guint i = 0; i < 5; i++) {
        gst_harness_push(harness, gst_buffer_ref(frames->pdata[i]));
        if (i == 1)
            gst_harness_push_event(harness, gst_reticle_series_end_new(0));
    }
    fail_unless(count_files("100%s-000.h5") == 1 && count_files("100%s-001.h5") == 0);
    gst_harness_set_src_caps_str(harness, "video/x-scalar,format=U8,width=2,height=2");
    gst_harness_push(harness, gst_buffer_new_memdup("1234", 4));
    gst_harness_push_event(harness, gst_event_new_eos());
    g_autoptr(GPtrArray) later = output_of("hdf5src location=100%s-001.h5");
    fail_unless(later->len == 3 && count_files("*.h5") == 3);
}
GST_END_TEST

GST_START_TEST(another_shape_in_one_file_is_an_error)
{
    g_autoptr(GstHarness) harness =
        harness_for("hdf5sink location=out.h5", "video/x-scalar,format=U8,width=2,height=2");
    gst_harness_push(harness, gst_buffer_new_memdup("1234", 4));
    gst_harness_set_src_caps_str(harness, "video/x-scalar,format=U8,width=4,height=1");
    fail_unless_equals_int(gst_harness_push(harness, gst_buffer_new_memdup("1234", 4)),
                           GST_FLOW_ERROR);
    assert_posted(harness->element, GST_MESSAGE_ERROR, "put %d in location");
    gst_harness_push_event(harness, gst_event_new_eos());
    fail_unless(count_files("out.h5") == 0 && count_files("out.h5.*.partial") == 1);
}
GST_END_TEST

static void write_old_file(const char *stage)
{
    g_autofree char *launch =
        g_strdup_printf(DETECTOR SCALAR " ! %s ! hdf5sink location=out.h5", stage);
    assert_runs(launch);
    g_autofree char *contents = NULL;
    gsize size;
    fail_unless(g_file_get_contents("out.h5", &contents, &size, NULL));
    fail_unless(g_file_set_contents("copy.h5", contents, (gssize)size, NULL));
}

static void assert_old_file_is_intact(void)
{
    g_autofree char *contents = NULL, *copy = NULL;
    gsize size, copy_size;
    fail_unless(g_file_get_contents("out.h5", &contents, &size, NULL));
    fail_unless(g_file_get_contents("copy.h5", &copy, &copy_size, NULL));
    fail_unless(size == copy_size && memcmp(contents, copy, size) == 0);
    fail_unless(remove("out.h5") == 0);
}

GST_START_TEST(a_stopped_run_keeps_the_old_file_and_its_own_frames)
{
    write_old_file("identity");
    g_autoptr(GstHarness) harness =
        harness_for("hdf5sink location=out.h5", "video/x-scalar,format=U8,width=2,height=2");
    gst_harness_push(harness, gst_buffer_new_memdup("1234", 4));
    gst_element_set_state(harness->element, GST_STATE_READY);
    assert_posted(harness->element, GST_MESSAGE_WARNING, ".partial");
    assert_old_file_is_intact();
    fail_unless_equals_int(count_files("out.h5.*.partial"), 1);
}
GST_END_TEST

GST_START_TEST(the_eos_after_an_error_does_not_make_a_file_whole)
{
    write_old_file("framefold");
    g_ptr_array_unref(output_after_error(
        LIVE_DETECTOR SCALAR
        " ! identity error-after=4 ! framefold ! hdf5sink location=out.h5 name=end async=false"));
    fail_unless_equals_int(count_files("*.partial"), 0);
    assert_old_file_is_intact();
    write_old_file("identity");
    g_ptr_array_unref(output_after_error(
        LIVE_DETECTOR SCALAR
        " ! identity error-after=4 ! queue ! hdf5sink location=out.h5 name=end async=false"));
    fail_unless_equals_int(count_files("*.partial"), 1);
    assert_old_file_is_intact();
}
GST_END_TEST

static GstBusSyncReply swallow(GstBus *bus, GstMessage *message, gpointer unused)
{
    gst_message_unref(message);
    return GST_BUS_DROP;
}

GST_START_TEST(our_own_errors_count_even_if_the_application_swallows_them)
{
    g_autoptr(GPtrArray) chunks = output_of(DETECTOR BSLZ4);
    g_autoptr(GstHarness) harness =
        harness_for("bslz4decode ! hdf5sink location=out.h5 async=false", BSLZ4);
    gst_bus_set_sync_handler(GST_ELEMENT_BUS(harness->element), swallow, NULL, NULL);
    gst_harness_push(harness, gst_buffer_ref(chunks->pdata[0]));
    gst_harness_push(harness, gst_buffer_new_memdup("bad", 3));
    gst_harness_push_event(harness, gst_event_new_eos());
    fail_unless(count_files("out.h5") == 0 && count_files("*.partial") == 1);
}
GST_END_TEST

GST_START_TEST(an_error_elsewhere_in_the_pipeline_does_not_count)
{
    g_ptr_array_unref(output_after_error(
        "fakesrc is-live=true ! identity error-after=2 ! fakesink async=false  " LIVE_DETECTOR
            SCALAR " ! hdf5sink location=out.h5 name=end async=false"));
    fail_unless_equals_int(count_files("out.h5"), 1);
}
GST_END_TEST

GST_START_TEST(an_unusable_location_is_refused_before_the_run)
{
    assert_fails(DETECTOR "hdf5sink", "set location");
    assert_fails(DETECTOR "hdf5sink location=nowhere/out.h5",
                 "nowhere/out.h5: its folder cannot be written");
    assert_fails(DETECTOR "hdf5sink location=.", "not a regular file");
    assert_fails("hdf5src ! fakesink", "set location");
}
GST_END_TEST

static void assert_plays_with_location(const char *launch, const char *location)
{
    g_autoptr(Pipeline) pipeline = pipeline_new(launch);
    g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(pipeline), "file");
    g_object_set(element, "location", location, NULL);
    assert_plays(pipeline);
}

GST_START_TEST(a_file_name_need_not_be_utf8)
{
    assert_plays_with_location(DETECTOR BSLZ4 " ! hdf5sink name=file", "caf\xe9-%d.h5");
    assert_plays_with_location("hdf5src name=file ! hdf5sink location=copy.h5", "caf\xe9-0.h5");
    g_autoptr(GPtrArray) read = output_of("hdf5src location=copy.h5 ! bslz4decode");
    assert_frames(read, 0, 1, 10);
}
GST_END_TEST

static Suite *hdf5_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("hdf5", &tests);
    tcase_add_test(tests, frames_come_back_as_they_were_written);
    tcase_add_test(tests, one_file_takes_mixed_compressions);
    tcase_add_test(tests, a_cameras_frames_fold_the_same_from_a_file);
    tcase_add_test(tests, a_frame_that_is_changed_after_its_source_indexed_it_is_checked_again);
    tcase_add_test(tests, the_source_seeks_and_knows_its_duration);
    tcase_add_test(tests, a_seek_drops_the_frames_that_were_read_ahead);
    tcase_add_test(tests, a_refused_seek_loses_no_frame);
    tcase_add_test(tests, each_series_gets_a_numbered_file);
    tcase_add_test(tests, another_shape_in_one_file_is_an_error);
    tcase_add_test(tests, a_stopped_run_keeps_the_old_file_and_its_own_frames);
    tcase_add_test(tests, the_eos_after_an_error_does_not_make_a_file_whole);
    tcase_add_test(tests, our_own_errors_count_even_if_the_application_swallows_them);
    tcase_add_test(tests, an_error_elsewhere_in_the_pipeline_does_not_count);
    tcase_add_test(tests, an_unusable_location_is_refused_before_the_run);
    tcase_add_test(tests, a_file_name_need_not_be_utf8);
    return suite;
}

GST_CHECK_MAIN(hdf5)
