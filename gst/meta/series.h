/* The events that delimit a detector series, and the metadata that its start event carries.
 *
 * A series is the frames of one exposure run. On a pad it appears as a start event, the frames,
 * an event for each gap among them, and an end event. docs/formats.md lists the events' fields.
 * "Metadata" below is the structure of the start event: the geometry, the pixel mask and so on. */
#pragma once

#include "meta/frameset.h"
#include "meta/layout.h"

#define GST_RETICLE_SERIES_START "GstReticleSeriesStart"
#define GST_RETICLE_SERIES_END "GstReticleSeriesEnd"
#define GST_RETICLE_FRAMES_MISSING "GstReticleFramesMissing"
/* This event says that another process, such as MPI rank 0, outputs the stream's results. A sink
 * that has seen it does not warn that the stream was empty. */
#define GST_RETICLE_ELSEWHERE "GstReticleElsewhere"
/* These two have the fields of a start and of an end event. framefold takes them as it does those,
 * but keeps its projection open and does not pass them on. */
#define GST_RETICLE_JOINED_START "GstReticleJoinedStart"
#define GST_RETICLE_JOINED_END "GstReticleJoinedEnd"

/* In a series of stored projections, this field of the metadata is a buffer with the marks of the
 * shadow that hdf5sink has added to the `pixel-mask`. */
#define GST_RETICLE_STORED_SHADOW "nexus-stored-shadow"

/* A numeric field of the metadata, and its names in files and streams. Its value is a double. */
typedef struct {
    const char *field;
    const char *nexus;           /* the NeXus path, relative to /entry/instrument */
    const char *units;           /* of the field's value; NULL for a count */
    const char *stream_names[2]; /* the key in a SIMPLON stream of version 1, and of version 2 */
} GstReticleQuantity;

/* Returns all numeric fields, as an array that ends with an entry whose `field` is NULL. */
RETICLE_API const GstReticleQuantity *gst_reticle_quantities(void);

/* Creates a start event, and takes ownership of `metadata`, which is named
 * GST_RETICLE_SERIES_START. Detectors report 0 for a value that was never configured, so a beam
 * centre of (0, 0) and any other quantity that is not positive are removed. Only
 * `underload-value` may be 0 or negative. */
RETICLE_API GstEvent *gst_reticle_series_start_new(GstStructure *metadata);

/* Creates an end event. `missing` counts the planned frames that never arrived and that no
 * frames-missing event has reported. */
RETICLE_API GstEvent *gst_reticle_series_end_new(guint64 missing);

/* Creates an event that reports a gap of `missing` frames at this point of the stream. A negative
 * number corrects an earlier report, for frames that arrived out of order. */
RETICLE_API GstEvent *gst_reticle_frames_missing_new(gint64 missing);

/* These two return false for any other kind of event. `missing` may be NULL. */
RETICLE_API bool gst_reticle_series_end_parse(GstEvent *event, guint64 *missing);
RETICLE_API bool gst_reticle_frames_missing_parse(GstEvent *event, gint64 *missing);

/* Returns a copy of the metadata of the last series that started on `pad`, or NULL. */
RETICLE_API GstStructure *gst_reticle_series_metadata(GstPad *pad);

/* Returns a boolean field, or false if the field is absent or `metadata` is NULL. */
RETICLE_API bool gst_reticle_series_flag(const GstStructure *metadata, const char *field);

/* Fails if two series both know their beam centre, distance or wavelength, and differ in it. */
RETICLE_API bool gst_reticle_series_check_same_geometry(const GstStructure *metadata,
                                                        const GstStructure *other,
                                                        ReticleError *error);

/* Returns the `pixel-mask` field, which `metadata` still owns. Returns NULL if `metadata` is NULL,
 * or has no mask with one uint32 for each pixel of `layout`. */
RETICLE_API GstBuffer *gst_reticle_series_mask(const GstStructure *metadata,
                                               const GstReticleLayout *layout);

/* Attaches the frame's number in its run or series to a buffer. */
RETICLE_API void gst_reticle_series_set_frame_number(GstBuffer *buffer, guint64 number);

/* Returns the number that the source attached, or `fallback` if it attached none or `buffer` is
 * NULL. */
RETICLE_API guint64 gst_reticle_series_frame_number(GstBuffer *buffer, guint64 fallback);

/* These two do the same for the index at which the frame is stored in its run. That differs from
 * the frame's number in a recording, which has gaps and several series. */
RETICLE_API void gst_reticle_series_set_frame_row(GstBuffer *buffer, guint64 row);
RETICLE_API guint64 gst_reticle_series_frame_row(GstBuffer *buffer, guint64 fallback);

/* Prefixes an error with "SOURCE: frame N". SOURCE is the file or URI of the series on `pad`, if
 * that is known, and N is gst_reticle_series_frame_number(buffer, fallback). */
RETICLE_API void gst_reticle_series_prefix_error(ReticleError *error, GstPad *pad,
                                                 GstBuffer *buffer, guint64 fallback);

/* Which frames of its run a series has: the metadata's field `selection`. All members but the
 * shard's two are frame numbers, up to GST_RETICLE_FRAME_NUMBER_LIMIT. */
typedef struct {
    /* All shards together read the frames `first + i * step` that are below `end`. `end` is the
     * limit if the run's length is not known. */
    guint64 first, step, end;
    guint64 shard, n_shards; /* this series has those for which i % n_shards is `shard` */
    guint64 start, stop;     /* a seek or `num-buffers` leaves out those outside of [start, stop) */
} GstReticleSelection;

/* Whether the members are in range, so that no function here overflows on them. */
RETICLE_API bool gst_reticle_selection_is_valid(const GstReticleSelection *selection);

RETICLE_API void gst_reticle_series_set_selection(GstStructure *metadata,
                                                  const GstReticleSelection *selection);

/* Returns the selection of every frame if `metadata` is NULL or has no valid selection. */
RETICLE_API GstReticleSelection gst_reticle_series_selection(const GstStructure *metadata);

/* Returns the shard's frames from `low` up to, but not including, `high`, whatever the selection's
 * `end`, `start` and `stop` are. Even an empty result starts at the shard's next frame. */
RETICLE_API GstReticleFrameRange gst_reticle_selection_range(const GstReticleSelection *selection,
                                                             guint64 low, guint64 high);
