/* Tests of sets of frame numbers, against arrays of flags, and of the ids of runs. */
#include "meta/frameset.h"
#include "meta/runid.h"
#include "support.h"

#define N_NUMBERS 300
#define N_ROUNDS 1500

typedef struct {
    bool has[N_NUMBERS];
} Model;

/* The set's numbers are `offset + i * scale`, so that the same model also tests huge ones. */
typedef struct {
    guint64 offset, scale;
} Axis;

static void fill_at_random(GRand *random, Axis axis, GstReticleFrameSet *set, Model *model)
{
    const bool has_singles = g_rand_boolean(random);
    for (int n = g_rand_int_range(random, 0, has_singles ? 200 : 6); n > 0; n--) {
        const guint64 first = (guint64)g_rand_int_range(random, 0, N_NUMBERS),
                      step = (guint64)g_rand_int_range(random, 1, has_singles ? 3 : 13),
                      end =
                          has_singles ? first + 1 : (guint64)g_rand_int_range(random, 0, N_NUMBERS);
        const guint64 count = gst_reticle_frame_range(first, end, step).count;
        gst_reticle_frame_set_add(set, (GstReticleFrameRange){axis.offset + first * axis.scale,
                                                              step * axis.scale, count});
        for (guint64 i = first; i < end; i += step)
            model->has[i] = true;
    }
}

static void assert_same(const GstReticleFrameSet *set, const Model *model, Axis axis, int round)
{
    json_auto_t *json = gst_reticle_frame_set_to_json(set);
    g_auto(GstReticleFrameSet) parsed = {0};
    fail_unless(gst_reticle_frame_set_from_json(&parsed, json, NULL), "round %d", round);
    guint64 count = 0;
    bool same = true;
    for (guint64 i = 0; i < N_NUMBERS; i++) {
        const guint64 number = axis.offset + i * axis.scale;
        same &= gst_reticle_frame_set_contains(set, number) == model->has[i] &&
                gst_reticle_frame_set_contains(&parsed, number) == model->has[i];
        count += model->has[i];
    }
    fail_unless(same && gst_reticle_frame_set_count(set) == count &&
                    gst_reticle_frame_set_count(&parsed) == count && !set->overflowed,
                "round %d", round);
}

GST_START_TEST(every_operation_agrees_with_an_array_of_flags)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < N_ROUNDS; round++) {
        const Axis axis = round % 2 ? (Axis){0, 1} : (Axis){(guint64)1 << 61, 7000000000000001};
        g_auto(GstReticleFrameSet) a = {0};
        g_auto(GstReticleFrameSet) b = {0};
        Model in_a = {0}, in_b = {0}, in_both, in_either, only_in_a;
        fill_at_random(random, axis, &a, &in_a);
        fill_at_random(random, axis, &b, &in_b);
        assert_same(&a, &in_a, axis, round);
        for (int i = 0; i < N_NUMBERS; i++) {
            in_both.has[i] = in_a.has[i] && in_b.has[i];
            in_either.has[i] = in_a.has[i] || in_b.has[i];
            only_in_a.has[i] = in_a.has[i] && !in_b.has[i];
        }
        g_auto(GstReticleFrameSet) both = gst_reticle_frame_set_intersect(&a, &b);
        assert_same(&both, &in_both, axis, round);
        gst_reticle_frame_set_subtract(&a, &b);
        assert_same(&a, &only_in_a, axis, round);
        gst_reticle_frame_set_unite(&b, &both);
        gst_reticle_frame_set_unite(&b, &a);
        assert_same(&b, &in_either, axis, round);
    }
}
GST_END_TEST

static void assert_described(const GstReticleFrameSet *set, const char *expected)
{
    g_autofree char *text = gst_reticle_frame_set_describe(set);
    fail_unless_equals_string(text, expected);
}

GST_START_TEST(regular_frames_take_one_range_in_whatever_order_they_come)
{
    g_auto(GstReticleFrameSet) swapped = {0};
    g_auto(GstReticleFrameSet) alternate = {0};
    g_auto(GstReticleFrameSet) shards = {0};
    for (guint64 i = 0; i < 10000; i++) {
        gst_reticle_frame_set_add(&swapped, (GstReticleFrameRange){i ^ 5, 1, 1});
        gst_reticle_frame_set_add(&alternate, (GstReticleFrameRange){2 * i, 1, 1});
    }
    fail_unless(swapped.ranges->len < 100 && alternate.ranges->len < 100);
    assert_described(&swapped, "frames 0 to 9999");
    assert_described(&alternate, "frames 0 to 19998 in steps of 2");
    for (guint64 shard = 0; shard < 100; shard++)
        gst_reticle_frame_set_add(&shards,
                                  gst_reticle_frame_range(shard * 37 % 100, 1000000000007, 100));
    assert_described(&shards, "frames 0 to 1000000000006");
}
GST_END_TEST

GST_START_TEST(two_of_three_shards_take_two_ranges_even_if_merged_frame_by_frame)
{
    g_auto(GstReticleFrameSet) set = {0};
    for (guint64 i = 0; i < 3000; i++) {
        g_auto(GstReticleFrameSet) frame = {0};
        gst_reticle_frame_set_add(&frame, (GstReticleFrameRange){i, 3, i % 3 != 2});
        gst_reticle_frame_set_unite(&set, &frame);
    }
    assert_described(&set, "frames 0 to 2997 in steps of 3, 1 to 2998 in steps of 3");
}
GST_END_TEST

GST_START_TEST(sets_of_many_irregular_ranges_stay_within_the_limit_of_work)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_auto(GstReticleFrameSet) rest = {0};
    GstReticleFrameSet parts[4] = {0};
    const guint64 n_frames = 150000;
    for (guint64 i = 0; i < n_frames; i++)
        gst_reticle_frame_set_add(&parts[i % 2 * 2 + g_rand_boolean(random)],
                                  (GstReticleFrameRange){i, 2, 1});
    gst_reticle_frame_set_add(&rest, gst_reticle_frame_range(0, n_frames + 1, 1));
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        gst_reticle_frame_set_subtract(&rest, &parts[i]);
        gst_reticle_frame_set_clear(&parts[i]);
    }
    fail_if(rest.overflowed);
    assert_described(&rest, "frame 150000");
}
GST_END_TEST

GST_START_TEST(a_difference_too_large_to_store_is_flagged)
{
    g_auto(GstReticleFrameSet) all = {0};
    g_auto(GstReticleFrameSet) few = {0};
    gst_reticle_frame_set_add(&all, (GstReticleFrameRange){0, 1, (guint64)1 << 60});
    gst_reticle_frame_set_add(&few, (GstReticleFrameRange){0, 1 << 30, 1 << 30});
    gst_reticle_frame_set_subtract(&all, &few);
    fail_unless(all.overflowed);
}
GST_END_TEST

GST_START_TEST(malformed_and_overlapping_ranges_are_refused)
{
    static const char *const texts[] = {"{}",          "[[0,5]]",           "[[5,5,1]]",
                                        "[[-1,5,1]]",  "[[0,5,0]]",         "[[0,5,1,1]]",
                                        "[[0,5.0,1]]", "[[0,99,6],[1,9,1]]"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        json_auto_t *json = json_loads(texts[i], 0, NULL);
        g_auto(GstReticleFrameSet) set = {0};
        fail_if(gst_reticle_frame_set_from_json(&set, json, NULL), "%s", texts[i]);
    }
}
GST_END_TEST

GST_START_TEST(fingerprints_match_if_they_share_a_word_and_none_conflicts)
{
    const char *whole = "fingerprint:aa 0=b 19=c frames=20";
    fail_unless(gst_reticle_same_run(whole, "fingerprint:aa 0=b"));
    fail_unless(gst_reticle_same_run("fingerprint:aa 0=b 9=d", whole));
    fail_unless(gst_reticle_same_run("fingerprint:aa 1=e 19=c", whole));
    fail_if(gst_reticle_same_run(whole, "fingerprint:ab 0=b 19=c frames=20"));
    fail_if(gst_reticle_same_run(whole, "fingerprint:aa 0=b 19=cc"));
    fail_if(gst_reticle_same_run(whole, "fingerprint:aa 0=b 9=d frames=10"));
    fail_if(gst_reticle_same_run(whole, "fingerprint:aa 9=c"));
    fail_if(gst_reticle_same_run("stream 0=b", "stream 0=b 1=c"));
}
GST_END_TEST

static Suite *frameset_suite(void)
{
    TCase *tests;
    Suite *suite = make_suite("frameset", &tests);
    tcase_add_test(tests, every_operation_agrees_with_an_array_of_flags);
    tcase_add_test(tests, regular_frames_take_one_range_in_whatever_order_they_come);
    tcase_add_test(tests, two_of_three_shards_take_two_ranges_even_if_merged_frame_by_frame);
    tcase_add_test(tests, sets_of_many_irregular_ranges_stay_within_the_limit_of_work);
    tcase_add_test(tests, a_difference_too_large_to_store_is_flagged);
    tcase_add_test(tests, malformed_and_overlapping_ranges_are_refused);
    tcase_add_test(tests, fingerprints_match_if_they_share_a_word_and_none_conflicts);
    return suite;
}

GST_CHECK_MAIN(frameset)
