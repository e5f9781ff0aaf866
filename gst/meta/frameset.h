/* Sets of frame numbers, stored as arithmetic progressions.
 *
 * A whole run is one progression, and so is a shard of it, so the size of a set depends on how
 * irregular it is and not on how many frames it has. */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "core/error.h"

/* Every number and step is below this limit, so that no sum of two overflows. */
#define GST_RETICLE_FRAME_NUMBER_LIMIT ((guint64)1 << 62)

/* The `count` numbers `first`, `first + step` and so on. The step is at least 1. */
typedef struct {
    guint64 first, step, count;
} GstReticleFrameRange;

/* A set that is all zeros is empty. The members are private, except for `overflowed`. */
typedef struct {
    GArray *ranges; /* of GstReticleFrameRange; they share no number */
    guint64 end;    /* one past the largest number */
    guint n_compacted;
    /* An operation needed over four million ranges and gave up, so the content is meaningless.
     * Each operation passes the flag on from its operands to its result. */
    bool overflowed;
} GstReticleFrameSet;

RETICLE_API void gst_reticle_frame_set_clear(GstReticleFrameSet *set);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GstReticleFrameSet, gst_reticle_frame_set_clear)

/* Returns the range from `first` up to, but not including, `end`. It is empty if `end` is not past
 * `first`. */
static inline GstReticleFrameRange gst_reticle_frame_range(guint64 first, guint64 end, guint64 step)
{
    return (GstReticleFrameRange){first, step, end > first ? (end - first - 1) / step + 1 : 0};
}

RETICLE_API guint64 gst_reticle_frame_set_count(const GstReticleFrameSet *set);
RETICLE_API bool gst_reticle_frame_set_contains(const GstReticleFrameSet *set, guint64 number);

/* Adds numbers, which the set may already have. That takes constant time if they are above all of
 * the set's. A range of one number should have the step at which the next one is expected. */
RETICLE_API void gst_reticle_frame_set_add(GstReticleFrameSet *set, GstReticleFrameRange range);

/* These replace `set` by its union with `other`, and by its difference from `other`. */
RETICLE_API void gst_reticle_frame_set_unite(GstReticleFrameSet *set,
                                             const GstReticleFrameSet *other);
RETICLE_API void gst_reticle_frame_set_subtract(GstReticleFrameSet *set,
                                                const GstReticleFrameSet *other);

/* Returns the numbers that are in both sets. The caller clears the result. */
RETICLE_API GstReticleFrameSet gst_reticle_frame_set_intersect(const GstReticleFrameSet *a,
                                                               const GstReticleFrameSet *b);

/* Describes a set for a message, as in "frames 0 to 18 in steps of 3, 22". The text of an
 * irregular set is cut short. */
RETICLE_API char *gst_reticle_frame_set_describe(const GstReticleFrameSet *set);

/* In JSON, a set is an array of [start, stop, step], each of which is read like Python's range().
 * The parser replaces `*set`, and refuses ranges that overlap. */
RETICLE_API json_t *gst_reticle_frame_set_to_json(const GstReticleFrameSet *set);
RETICLE_API bool gst_reticle_frame_set_from_json(GstReticleFrameSet *set, const json_t *json,
                                                 ReticleError *error);
