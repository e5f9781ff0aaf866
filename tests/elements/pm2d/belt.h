/* A still belt of six parts, and checks on the matches in it. */
#pragma once

#include <math.h>

#include "support.h"

#define WIDTH 691
#define HEIGHT 463
#define SIZE "width=691,height=463"
#define GREY "video/x-raw,format=GRAY8," SIZE ",framerate=30/1"
#define CAMERA(n) "pm2dtestsrc fill=1 speed=0 num-buffers=" #n " ! " GREY
#define MATCH "pm2dmatch model=part.png"
#define N_PARTS 6

static inline const GValue *poses_of(GstBuffer *buffer, GstReticleMetaKind kind)
{
    const GstStructure *fields = gst_reticle_meta_get(buffer, kind);
    fail_unless(fields);
    return gst_structure_get_value(fields, kind == GST_RETICLE_META_MATCH ? "matches" : "truth");
}

static inline guint n_matches(GstBuffer *buffer)
{
    return gst_value_array_get_size(poses_of(buffer, GST_RETICLE_META_MATCH));
}

/* Each true pose of `scene` has its match in `result`, in a frame `zoom` times the size. */
static inline void assert_found(GstBuffer *result, GstBuffer *scene, double zoom)
{
    const GValue *truth = poses_of(scene, GST_RETICLE_META_TRUTH);
    fail_unless_equals_int(gst_value_array_get_size(truth), N_PARTS);
    fail_unless_equals_int(n_matches(result), N_PARTS);
    for (guint part = 0; part < N_PARTS; part++) {
        ReticlePm2dMatch true_pose, match;
        gst_reticle_matches_get(truth, part, &true_pose);
        int n = 0;
        for (guint i = 0; i < N_PARTS; i++) {
            gst_reticle_matches_get(poses_of(result, GST_RETICLE_META_MATCH), i, &match);
            n += hypot((match.x + 0.5) / zoom - 0.5 - true_pose.x,
                       (match.y + 0.5) / zoom - 0.5 - true_pose.y) < 0.06 &&
                 fabs(remainder(match.angle - true_pose.angle, 360)) < 0.06 &&
                 fabs(match.scale - zoom) < 1e-6;
        }
        fail_unless_equals_int(n, 1);
    }
}

static inline void assert_same_matches(GstBuffer *a, GstBuffer *b)
{
    g_autofree char *one = gst_value_serialize(poses_of(a, GST_RETICLE_META_MATCH));
    g_autofree char *other = gst_value_serialize(poses_of(b, GST_RETICLE_META_MATCH));
    fail_unless_equals_string(one, other);
}

static inline GstBuffer *first_of(const char *launch)
{
    g_autoptr(GPtrArray) output = output_of(launch);
    fail_unless(output->len > 0);
    return gst_buffer_ref(output->pdata[0]);
}

static inline int count_named(GstBuffer *buffer, const char *name)
{
    ReticlePm2dMatch match;
    int n = 0;
    for (guint i = 0; i < n_matches(buffer); i++)
        n += g_str_equal(
            gst_reticle_matches_get(poses_of(buffer, GST_RETICLE_META_MATCH), i, &match), name);
    return n;
}
