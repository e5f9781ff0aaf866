/* A projection's provenance: which frames of which runs it holds, and which it lacks.
 *
 * The provenance lets a merge refuse a frame that it already holds, and count the frames of an
 * absent shard as missing. It has one form as text, the JSON of docs/formats.md, which travels in
 * GstReticleProvenanceMeta, in projection files and between MPI ranks. */
#pragma once

#include <gst/gst.h>

#include "meta/frameset.h"
#include "meta/series.h"

typedef struct GstReticleProvenance GstReticleProvenance;
/* The part of a provenance that describes one run. The provenance owns it. */
typedef struct GstReticleRunFrames GstReticleRunFrames;

/* Says which frames of other shards count as missing if the projection does not hold them. */
typedef enum {
    GST_RETICLE_SCOPE_OWN,    /* none: the projection is a shard's own, still to be merged */
    GST_RETICLE_SCOPE_ROUND,  /* those of absent shards; the others may send theirs later */
    GST_RETICLE_SCOPE_MERGED, /* all, except those that their shard left out on purpose */
} GstReticleScope;

RETICLE_API GstReticleProvenance *gst_reticle_provenance_new(void);
RETICLE_API void gst_reticle_provenance_free(GstReticleProvenance *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstReticleProvenance, gst_reticle_provenance_free)

/* Building a provenance from frames */

/* Returns the run with that `run-id`, and adds it if it is new. `source` names it in messages. */
RETICLE_API GstReticleRunFrames *gst_reticle_provenance_run(GstReticleProvenance *self,
                                                            const char *id, const char *source);

/* Records that the frames were to be folded. Those that are not added count as missing. */
RETICLE_API void gst_reticle_run_frames_expect(GstReticleRunFrames *run,
                                               GstReticleFrameRange frames);

/* Records that the projection comes from the shard `selection`, and that a merge with the other
 * shards is to hold the selected frames from `first` up to, but not including, `end`. */
RETICLE_API void gst_reticle_run_frames_add_shard(GstReticleRunFrames *run,
                                                  const GstReticleSelection *selection,
                                                  guint64 first, guint64 end);

/* Records that the shard `selection` has left these frames out on purpose. */
RETICLE_API void gst_reticle_run_frames_leave_out(GstReticleRunFrames *run,
                                                  const GstReticleSelection *selection,
                                                  GstReticleFrameRange frames);

/* Adds one expected frame from the file or URI `input`, or fails if the run holds it already.
 * `step` is the distance to the input's next frame. */
RETICLE_API bool gst_reticle_run_frames_add(GstReticleRunFrames *run, const char *input,
                                            guint64 number, guint64 step, ReticleError *error);

/* Counts missing frames whose numbers are not known. A negative number takes some back. */
RETICLE_API void gst_reticle_provenance_add_missing(GstReticleProvenance *self, gint64 n_frames);

/* Merging */

/* Merges the provenance of a projection from `input`, such as a file name. If both hold the same
 * frame, it fails and changes nothing, and the error names the frames and both inputs. */
RETICLE_API bool gst_reticle_provenance_merge(GstReticleProvenance *self,
                                              const GstReticleProvenance *added, const char *input,
                                              ReticleError *error);

/* Takes from `other` only that its shards are not absent. */
RETICLE_API void gst_reticle_provenance_merge_shards(GstReticleProvenance *self,
                                                     const GstReticleProvenance *other);

/* Widens the scope, unless it is that wide already. A merge has the widest scope of its inputs. */
RETICLE_API void gst_reticle_provenance_widen(GstReticleProvenance *self, GstReticleScope scope);

/* Counts the missing frames of a projection that holds `n_frames`. If no input lists the frames of
 * some shard, `warning` names them, and otherwise its code is RETICLE_ERROR_NONE. */
RETICLE_API bool gst_reticle_provenance_count_missing(const GstReticleProvenance *self,
                                                      guint64 n_frames, guint64 *n_missing,
                                                      ReticleError *warning, ReticleError *error);

/* Text and meta */

/* Returns one line of JSON, with no newline. */
RETICLE_API char *gst_reticle_provenance_to_text(const GstReticleProvenance *self);

/* Parses the provenance of a projection that holds `n_frames`. */
RETICLE_API GstReticleProvenance *gst_reticle_provenance_parse(const char *text, guint64 n_frames,
                                                               ReticleError *error);

/* These two handle the text in a buffer's meta. The getter returns NULL if there is no meta. */
RETICLE_API const char *gst_reticle_provenance_get_text(GstBuffer *projection);
RETICLE_API void gst_reticle_provenance_set_text(GstBuffer *projection, const char *text);

/* Parses a projection's meta. For a projection with none, such as one from a file of version 1,
 * the result lists no runs and only counts `n_missing`. */
RETICLE_API GstReticleProvenance *gst_reticle_provenance_from_buffer(GstBuffer *projection,
                                                                     guint64 n_frames,
                                                                     guint64 n_missing,
                                                                     ReticleError *error);
