/* Replays a recording: a file of frames that keeps each frame's number, its series and what was
 * missing. docs/formats.md defines the table of frames and the log of series that this parses.
 *
 * `first-frame`, `frame-step` and `shard` count the frames that the recorded series were to have,
 * missing ones included, so they select the same frames as they would in a run that lost none. The
 * selected frames keep the order in which they were recorded. */
#pragma once

#include "meta/series.h"

/* One row of the table of frames, as it is stored. */
typedef struct {
    gint64 number, series;
    gint64 missing_before; /* the sum of the frames-missing events since the frame before */
} GstReticleRecordedFrame;

typedef struct GstReticleRecording GstReticleRecording;

/* `frames` are the rows of the frames that the file holds. A last line of `log` that has no newline
 * is ignored, because the writer may have been killed in the middle of it. */
RETICLE_API GstReticleRecording *gst_reticle_recording_parse(const char *log, gsize log_size,
                                                             const GstReticleRecordedFrame *frames,
                                                             guint64 n_frames, ReticleError *error);
RETICLE_API void gst_reticle_recording_free(GstReticleRecording *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstReticleRecording, gst_reticle_recording_free)

/* Whether the writer has added its last frame. */
RETICLE_API bool gst_reticle_recording_is_closed(const GstReticleRecording *self);

/* Whether the last series has no end, because the writer failed, was stopped or is still at work.
 * The rest of the frames that were planned for that series then count as missing. */
RETICLE_API bool gst_reticle_recording_is_cut_off(const GstReticleRecording *self);

/* Returns the number of frames that the selection counts, which includes the missing ones. */
RETICLE_API guint64 gst_reticle_recording_length(const GstReticleRecording *self);

/* One frame to replay. */
typedef struct {
    guint64 row; /* its position in the file */
    guint64 number;
    guint series;
    gint64 missing_before; /* of the selected frames */
} GstReticleReplayFrame;

typedef struct {
    bool is_selected;       /* some shard replays the series */
    GstStructure *metadata; /* `run-id`, `series-id`, `frames` and `selection` */
    gint64 missing_at_end;
} GstReticleReplaySeries;

/* What one source replays of a recording. A struct that is all zeros holds nothing. */
typedef struct {
    GArray *frames; /* of GstReticleReplayFrame */
    GArray *series; /* of GstReticleReplaySeries, one for each of the recording's */
} GstReticleReplay;

/* Fills an empty replay. Of `selection`, it uses `first`, `step`, `shard` and `n_shards`. */
RETICLE_API bool gst_reticle_replay_init(GstReticleReplay *replay,
                                         const GstReticleRecording *recording,
                                         const GstReticleSelection *selection, ReticleError *error);
RETICLE_API void gst_reticle_replay_clear(GstReticleReplay *replay);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GstReticleReplay, gst_reticle_replay_clear)

/* Returns the frame with that index, or NULL if it is past the last. */
static inline const GstReticleReplayFrame *gst_reticle_replay_frame(const GstReticleReplay *replay,
                                                                    guint64 index)
{
    if (!replay->frames || index >= replay->frames->len)
        return NULL;
    return &g_array_index(replay->frames, GstReticleReplayFrame, index);
}

static inline const GstReticleReplaySeries *
gst_reticle_replay_series(const GstReticleReplay *replay, guint index)
{
    return &g_array_index(replay->series, GstReticleReplaySeries, index);
}
