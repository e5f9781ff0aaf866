/* Property tests of the accounting of frames. Random series are recorded, replayed, split into
 * shards and merged, and each projection is compared with a model that keeps one bit per frame.
 *
 * Each round draws from its own seed, which a failure names. RETICLE_TEST_ROUNDS sets the number of
 * rounds, and RETICLE_TEST_SEED the first seed. */
#include <glib/gstdio.h>

#include "meta/series.h"
#include "support.h"

#define MAX_FRAMES 32
#define MAX_SERIES 3
/* Frame n of series s has a 1 in the pixel s * MAX_FRAMES + n and 0 elsewhere, so a sum shows how
 * often each frame was folded. */
#define WIDTH (MAX_SERIES * MAX_FRAMES)
#define CAPS "video/x-scalar,format=U8,channels=1,height=1,width=96"

typedef guint64 Frames; /* bit n stands for frame n */

typedef struct {
    int index; /* chooses the pixels */
    int n_planned, n_received;
    int order[MAX_FRAMES];
    Frames received;
} Series;

typedef struct {
    int first, step, shard, n_shards;
} Selection;

static guint32 seed;

static guint32 setting(const char *name, guint32 fallback)
{
    const char *text = g_getenv(name);
    return text ? (guint32)g_ascii_strtoull(text, NULL, 10) : fallback;
}

static void run_rounds(void (*round)(GRand *random), guint32 n_rounds)
{
    const guint32 first = setting("RETICLE_TEST_SEED", 0);
    if (g_getenv("RETICLE_TEST_BRIEF"))
        n_rounds /= 4;
    for (seed = first; seed - first < setting("RETICLE_TEST_ROUNDS", n_rounds); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        round(random);
    }
}

static bool one_in(GRand *random, int n)
{
    return g_rand_int_range(random, 0, n) == 0;
}

static int count_of(Frames frames)
{
    return __builtin_popcountll(frames);
}

static Frames frame_bit(int number)
{
    return (Frames)1 << number;
}

/* Returns the selected frames of a series, before which the file has `offset` planned frames. */
static Frames select_frames(Selection selection, int offset, int n_planned)
{
    Frames frames = 0;
    for (int n = 0; n < n_planned; n++) {
        const int distance = offset + n - selection.first;
        if (distance >= 0 && distance % selection.step == 0 &&
            distance / selection.step % selection.n_shards == selection.shard)
            frames |= frame_bit(n);
    }
    return frames;
}

static char *to_properties(Selection selection)
{
    return g_strdup_printf("first-frame=%d frame-step=%d shard=%d/%d", selection.first,
                           selection.step, selection.shard, selection.n_shards);
}

/* The live stream */

static Series draw_series(GRand *random, int index, bool may_reorder)
{
    Series series = {.index = index, .n_planned = g_rand_int_range(random, 1, MAX_FRAMES + 1)};
    const bool loses = g_rand_boolean(random);
    for (int n = 0; n < series.n_planned; n++) {
        if (loses && one_in(random, 4) && (series.n_received > 0 || n + 1 < series.n_planned))
            continue;
        series.order[series.n_received++] = n;
        series.received |= frame_bit(n);
    }
    for (int n = may_reorder ? g_rand_int_range(random, 0, 6) : 0; n > 0; n--) {
        int *a = &series.order[g_rand_int_range(random, 0, series.n_received)],
            *b = &series.order[g_rand_int_range(random, 0, series.n_received)];
        const int swapped = *a;
        *a = *b;
        *b = swapped;
    }
    return series;
}

/* Sends a series with the events that a detector's source sends. */
static void send_series(GstHarness *harness, const Series *series)
{
    g_autofree char *id = g_strdup_printf("run %d", series->index);
    gst_harness_push_event(
        harness, gst_reticle_series_start_new(
                     gst_structure_new(GST_RETICLE_SERIES_START, "run-id", G_TYPE_STRING, id,
                                       "frames", G_TYPE_UINT64, (guint64)series->n_planned, NULL)));
    int end = 0;
    for (int i = 0; i < series->n_received; i++) {
        const int number = series->order[i];
        if (number != end)
            gst_harness_push_event(harness, gst_reticle_frames_missing_new(MAX(number - end, -1)));
        end = MAX(end, number + 1);
        guint8 pixels[WIDTH] = {0};
        pixels[series->index * MAX_FRAMES + number] = 1;
        GstBuffer *buffer = gst_buffer_new_memdup(pixels, sizeof pixels);
        gst_reticle_series_set_frame_number(buffer, (guint64)number);
        fail_unless_equals_int(gst_harness_push(harness, buffer), GST_FLOW_OK);
    }
    gst_harness_push_event(harness, gst_reticle_series_end_new((guint64)(series->n_planned - end)));
}

/* Returns the buffers that come out of `launch` for the series. */
static GPtrArray *stream_through(const char *launch, const Series *series, int n_series)
{
    g_autoptr(GstHarness) harness = harness_for(launch, CAPS);
    for (int i = 0; i < n_series; i++)
        send_series(harness, &series[i]);
    gst_harness_push_event(harness, gst_event_new_eos());
    GPtrArray *output = g_ptr_array_new_with_free_func((GDestroyNotify)gst_buffer_unref);
    while (gst_harness_buffers_in_queue(harness) > 0)
        g_ptr_array_add(output, gst_harness_pull(harness));
    return output;
}

static void record(const char *name, const Series *series, int n_series)
{
    g_autofree char *launch = g_strdup_printf("hdf5sink async=false location=%s", name);
    g_unlink(name);
    g_ptr_array_unref(stream_through(launch, series, n_series));
}

/* Checking projections */

static void assert_holds(GstBuffer *projection, const Frames frames[MAX_SERIES], int n_missing)
{
    gint64 sum[WIDTH];
    gst_buffer_extract(projection, 0, sum, sizeof sum);
    guint64 n_frames = 0;
    bool same = true;
    for (int i = 0; i < WIDTH; i++) {
        same &= sum[i] == (gint64)(frames[i / MAX_FRAMES] >> i % MAX_FRAMES & 1);
        n_frames += (guint64)sum[i];
    }
    const GstReticleProjectionFacts facts = gst_reticle_projection_facts(projection, NULL);
    fail_unless(same && facts.frames == n_frames, "seed %u: the frames differ", seed);
    fail_unless(facts.missing == (guint64)n_missing, "seed %u: %d are missing, not %d", seed,
                (int)facts.missing, n_missing);
}

static void assert_same_projections(const GPtrArray *a, const GPtrArray *b)
{
    fail_unless(a->len == b->len, "seed %u: %u and %u projections", seed, a->len, b->len);
    for (guint i = 0; i < a->len; i++) {
        gint64 sum[WIDTH];
        gst_buffer_extract(a->pdata[i], 0, sum, sizeof sum);
        const GstReticleProjectionFacts in_a = gst_reticle_projection_facts(a->pdata[i], NULL),
                                        in_b = gst_reticle_projection_facts(b->pdata[i], NULL);
        fail_unless(gst_buffer_memcmp(b->pdata[i], 0, sum, sizeof sum) == 0 &&
                        in_a.frames == in_b.frames && in_a.missing == in_b.missing,
                    "seed %u: projection %u differs", seed, i);
    }
}

/* Recording and replaying */

static void check_numbers(const char *name, const Series *series, int n_series)
{
    g_autofree char *launch = g_strdup_printf("hdf5src location=%s", name);
    g_autoptr(GPtrArray) frames = output_of(launch);
    guint row = 0;
    for (int i = 0; i < n_series; i++)
        for (int k = 0; k < series[i].n_received; k++)
            fail_unless(row < frames->len && field_of(frames->pdata[row++], GST_RETICLE_META_FRAME,
                                                      "frame-id") == (guint64)series[i].order[k],
                        "seed %u: row %u has another number", seed, row);
    fail_unless_equals_int(frames->len, row);
}

static void check_selection(GRand *random, const char *name, const Series *series, int n_series)
{
    int n_planned = 0;
    for (int i = 0; i < n_series; i++)
        n_planned += series[i].n_planned;
    Selection selection = {one_in(random, 2) ? g_rand_int_range(random, 0, n_planned) : 0,
                           g_rand_int_range(random, 1, 4), 0, g_rand_int_range(random, 1, 5)};
    const Selection all_shards = {selection.first, selection.step, 0, 1};
    selection.shard = g_rand_int_range(random, 0, selection.n_shards);
    g_autofree char *properties = to_properties(selection);
    g_autofree char *launch =
        g_strdup_printf("hdf5src location=%s %s ! framefold", name, properties);
    g_autoptr(GPtrArray) projections = output_of(launch);
    guint n_seen = 0;
    for (int i = 0, offset = 0; i < n_series; offset += series[i++].n_planned) {
        if (!select_frames(all_shards, offset, series[i].n_planned))
            continue;
        const Frames selected = select_frames(selection, offset, series[i].n_planned);
        Frames held[MAX_SERIES] = {0};
        held[i] = selected & series[i].received;
        fail_unless(n_seen < projections->len, "seed %u: series %d gives nothing", seed, i);
        assert_holds(projections->pdata[n_seen++], held, count_of(selected & ~held[i]));
    }
    fail_unless(n_seen == projections->len, "seed %u: there are too many projections", seed);
}

static void replay_round(GRand *random)
{
    Series series[MAX_SERIES] = {0};
    const int n_series = g_rand_int_range(random, 1, MAX_SERIES + 1);
    for (int i = 0; i < n_series; i++)
        series[i] = draw_series(random, i, true);
    record("live.h5", series, n_series);
    const char *name = "live.h5";
    if (one_in(random, 3)) {
        assert_runs("hdf5src location=live.h5 ! hdf5sink location=copy.h5");
        name = "copy.h5";
    }
    check_numbers(name, series, n_series);

    g_autofree char *fold = g_strdup_printf("framefold frames=%d", g_rand_int_range(random, 0, 9));
    g_autofree char *launch = g_strdup_printf("hdf5src location=%s ! %s", name, fold);
    g_autoptr(GPtrArray) live = stream_through(fold, series, n_series);
    g_autoptr(GPtrArray) replayed = output_of(launch);
    assert_same_projections(live, replayed);
    check_selection(random, name, series, n_series);
    g_unlink("copy.h5");
}

GST_START_TEST(a_recording_folds_as_the_live_stream_does)
{
    run_rounds(replay_round, 32);
}
GST_END_TEST

/* Splitting and merging */

/* A file of projections. */
typedef struct {
    char name[32];
    Frames held[MAX_SERIES];
} Part;

typedef struct {
    GRand *random;
    GArray *parts; /* of Part */
    int n_files;

    /* Of the run that is being split. */
    Series run;
    bool is_in_order;
    bool has_whole_shard; /* a shard is among the parts, with no frames left out */
    Frames left_out;      /* on purpose */
} Job;

static void name_file(Job *job, char name[32])
{
    g_snprintf(name, 32, "%d.h5", job->n_files++);
    g_unlink(name);
}

/* Folds a shard into a part. `source` is the launch line that reads it. */
static void fold_shard(Job *job, const char *source, Selection shard)
{
    const Frames selected = select_frames(shard, 0, job->run.n_planned);
    Part part = {0};
    Frames *held = &part.held[job->run.index];
    *held = selected & job->run.received;
    int n_buffers = -1;
    if (job->is_in_order && job->has_whole_shard && count_of(*held) > 1 && one_in(job->random, 4)) {
        n_buffers = g_rand_int_range(job->random, 1, count_of(*held));
        int stop = 0;
        while (count_of(*held & (frame_bit(stop + 1) - 1)) <= n_buffers)
            stop++;
        job->left_out |= selected & ~(frame_bit(stop) - 1);
        *held &= frame_bit(stop) - 1;
    }
    job->has_whole_shard = true;
    name_file(job, part.name);
    g_autofree char *launch = g_strdup_printf(
        "%s num-buffers=%d ! framefold frames=%d ! hdf5sink location=%s", source, n_buffers,
        one_in(job->random, 3) ? g_rand_int_range(job->random, 1, 5) : 0, part.name);
    assert_runs(launch);
    g_array_append_val(job->parts, part);
}

/* Drops a shard, folds it, or splits it further, either directly or through a recording of it.
 * `in_file` selects the shard in `file`, and `in_run` selects it in the whole run. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void split(Job *job, const char *file, Selection in_file, Selection in_run, int depth)
{
    g_autofree char *properties = to_properties(in_file);
    g_autofree char *source = g_strdup_printf("hdf5src location=%s %s", file, properties);
    if (depth == 3 || one_in(job->random, depth == 0 ? 8 : 2) || (depth == 2 && job->n_files > 5)) {
        if (!one_in(job->random, 5))
            fold_shard(job, source, in_run);
        return;
    }
    char recording[32];
    if ((select_frames(in_run, 0, job->run.n_planned) & job->run.received) &&
        one_in(job->random, 3)) {
        name_file(job, recording);
        g_autofree char *launch = g_strdup_printf("%s ! hdf5sink location=%s", source, recording);
        assert_runs(launch);
        file = recording;
        in_file = (Selection){0, 1, 0, 1};
    }
    const int n = g_rand_int_range(job->random, 2, 4);
    for (int i = 0; i < n; i++) {
        Selection of_file = in_file, of_run = in_run;
        of_file.shard += i * in_file.n_shards;
        of_file.n_shards *= n;
        of_run.shard += i * in_run.n_shards;
        of_run.n_shards *= n;
        split(job, file, of_file, of_run, depth + 1);
    }
}

static char *merge_line(const Part *parts, guint n_parts, const char *sink)
{
    GString *line = g_string_new(NULL);
    g_string_printf(line, "concat name=all ! framefold ! %s", sink);
    for (guint i = 0; i < n_parts; i++)
        g_string_append_printf(line, " hdf5src location=%s ! all.", parts[i].name);
    return g_string_free(line, FALSE);
}

/* Replaces some of the parts by their merge. */
static void merge_some(Job *job)
{
    const guint first = (guint)g_rand_int_range(job->random, 0, (int)job->parts->len),
                n = (guint)g_rand_int_range(job->random, 1, (int)(job->parts->len - first) + 1);
    const Part *parts = &g_array_index(job->parts, Part, first);
    Part merged = {0};
    name_file(job, merged.name);
    for (guint i = 0; i < n; i++)
        for (int k = 0; k < MAX_SERIES; k++)
            merged.held[k] |= parts[i].held[k];
    g_autofree char *sink = g_strconcat("hdf5sink location=", merged.name, NULL);
    g_autofree char *launch = merge_line(parts, n, sink);
    assert_runs(launch);
    g_array_remove_range(job->parts, first, n);
    g_array_prepend_val(job->parts, merged);
}

/* Splits a new run into parts, and returns the number of its frames that their merge lacks. */
static int add_run(Job *job, int index, Frames *held)
{
    job->is_in_order = g_rand_boolean(job->random);
    job->run = draw_series(job->random, index, !job->is_in_order);
    job->has_whole_shard = false;
    job->left_out = 0;
    record("run.h5", &job->run, 1);
    const int first = one_in(job->random, 3) ? g_rand_int_range(job->random, 0, 8) : 0;
    const Selection all = {first % job->run.n_planned, one_in(job->random, 3) ? 2 : 1, 0, 1};
    split(job, "run.h5", all, all, 0);
    for (guint i = 0; i < job->parts->len; i++)
        *held |= g_array_index(job->parts, Part, i).held[index];
    if (!job->has_whole_shard)
        return 0;
    return count_of(select_frames(all, 0, job->run.n_planned) & ~*held & ~job->left_out);
}

static void merge_round(GRand *random)
{
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(Part));
    Job job = {.random = random, .parts = parts};
    Frames held[MAX_SERIES] = {0};
    int n_missing = add_run(&job, 0, &held[0]);
    if (one_in(random, 3))
        n_missing += add_run(&job, 1, &held[1]);
    if (parts->len == 0)
        return;
    const Part repeated = g_array_index(parts, Part, g_rand_int_range(random, 0, (int)parts->len));
    while (one_in(random, 2))
        merge_some(&job);

    g_autofree char *launch = merge_line((Part *)parts->data, parts->len, "fakesink name=end");
    g_autoptr(Pipeline) pipeline = pipeline_new(launch);
    g_autoptr(GPtrArray) projections = collect_at(pipeline, "end");
    assert_plays(pipeline);
    fail_unless(projections->len == 1, "seed %u: %u projections", seed, projections->len);
    assert_holds(projections->pdata[0], held, n_missing);

    if (!(repeated.held[0] | repeated.held[1]))
        return;
    g_array_insert_val(parts, (guint)g_rand_int_range(random, 0, (int)parts->len + 1), repeated);
    g_autofree char *twice = merge_line((Part *)parts->data, parts->len, "fakesink");
    g_autoptr(Pipeline) refused = pipeline_new(twice);
    g_autofree char *error = play(refused);
    fail_unless(error && strstr(error, "both hold") && strstr(error, repeated.name), "seed %u: %s",
                seed, error ? error : "a repeat is accepted");
}

GST_START_TEST(a_merge_counts_absent_shards_and_refuses_repeated_ones)
{
    run_rounds(merge_round, 24);
}
GST_END_TEST

static Suite *accounting_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("accounting", &tests);
    /* The rounds wait for hundreds of syncs, which a busy disk makes slow. */
    tcase_set_timeout(tests, 900);
    tcase_add_test(tests, a_recording_folds_as_the_live_stream_does);
    tcase_add_test(tests, a_merge_counts_absent_shards_and_refuses_repeated_ones);
    return suite;
}

GST_CHECK_MAIN(accounting)
