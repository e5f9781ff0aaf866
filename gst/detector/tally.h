/* Keeps the provenance of framefold's open projection, from the frames and events that arrive.
 *
 * A frames-missing event only counts frames. The tally gives them numbers: they are the selected
 * frames just before the next one that arrives, or after the last one at the end of a series. A gap
 * in the numbers that no event has reported is taken to be on purpose, and is not missing. */
#pragma once

#include "meta/provenance.h"

/* A tally that is all zeros is empty. The members are private. */
typedef struct {
    /* Of the open projection; NULL until they are needed. */
    GstReticleProvenance *provenance;
    GstReticleRunFrames *run; /* the current series' part of it */
    bool merges_files;        /* it has merged a stored projection */

    bool was_split; /* the last projection ended because it was full */

    /* Of the current series. */
    char *run_id, *source; /* NULL if the metadata lacks them */
    bool is_partial;
    GstReticleSelection selection;
    guint64 next;                /* one past the highest number so far */
    gint64 n_reported;           /* missing frames that have no numbers yet */
    GstReticleFrameSet expected; /* in any of the series' projections */

    /* Frames with no run or no number are listed under a random id, in their order of arrival. */
    char *anonymous_id;
    guint64 n_anonymous;
} Tally;

void tally_clear(Tally *self);

/* Starts a series with that metadata. The open projection stays open. */
void tally_start_series(Tally *self, const GstStructure *metadata);

/* Gives numbers to the missing frames that no frame has followed. `has_end_event` says that the
 * source has reported all of its missing frames, so that any others were left out on purpose. */
void tally_end_series(Tally *self, bool has_end_event);

/* Takes the count of a frames-missing or series-end event. */
void tally_report_missing(Tally *self, gint64 n_frames);

/* These two fail if the open projection already holds a frame of the buffer. */
bool tally_add_frame(Tally *self, GstBuffer *frame, ReticleError *error);
bool tally_add_projection(Tally *self, GstBuffer *projection, ReticleError *error);

/* Counts a damaged frame as missing. */
void tally_skip_frame(Tally *self, GstBuffer *frame);

/* Says that the open projection gets no more input. If it has merged stored projections, the frames
 * of absent shards then count as missing, unless `frames` has spread the input over several
 * projections. `is_full` says that this one has reached that limit. */
void tally_complete_projection(Tally *self, bool is_full);

/* Returns the open projection's provenance, which the tally owns. */
const GstReticleProvenance *tally_provenance(Tally *self);

/* Forgets the open projection. The series goes on. */
void tally_close_projection(Tally *self);
