/* The identity of a run: the field `run-id` of a series' metadata.
 *
 * A stream supplies an id, and a recording keeps it. Any other run on disk is identified by a
 * fingerprint of its content, so that its path, its name and its times do not matter:
 *
 *     fingerprint:HASH 0=HASH 3599=HASH frames=3600
 *
 * The first hash is of the identifiers that the file states, such as its start time. Each word
 * after it is the hash of the frame with that number, or the length of a run that is complete. */
#pragma once

#include "meta/layout.h"

/* Starts a fingerprint. `identifiers` is any text, or NULL. */
RETICLE_API GString *gst_reticle_fingerprint_new(const char *identifiers);

RETICLE_API void gst_reticle_fingerprint_add_frame(GString *fingerprint, guint64 number,
                                                   GstBuffer *frame,
                                                   const GstReticleLayout *layout);
RETICLE_API void gst_reticle_fingerprint_add_length(GString *fingerprint, guint64 n_frames);

/* Whether two ids stand for the same run. They do if they are equal. Two fingerprints also do if
 * they share a word and contradict each other in none, so that a run is still recognised after it
 * has grown or lost a data file. */
RETICLE_API bool gst_reticle_same_run(const char *id, const char *other_id);
