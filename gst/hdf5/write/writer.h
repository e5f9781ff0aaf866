/* Writes frames or projections of one shape to a NeXus file, in the layout of docs/formats.md.
 *
 * A projection is committed to the file at once, and a frame within half a second, even if no other
 * follows it. Whatever happens to the process after that, it can be read. Every function takes the
 * HDF5 lock itself. Errors do not name the file. */
#pragma once

#include "memory/frame.h"
#include "meta/resultmeta.h"

typedef struct Writer Writer;

/* `descriptor` is an empty file, open for reading and writing, and stays the caller's. `metadata`
 * is that of the series (meta/series.h), or NULL; it is copied. `compress` is for projections.
 * A layout of all zeros gives a file with no pixels, which takes only writer_add_results(). */
Writer *writer_new(int descriptor, const GstReticleLayout *layout, const GstStructure *metadata,
                   bool compress, ReticleError *error);

/* Whether buffers of that layout can be added. Compressed and decoded frames can share a file. */
bool writer_accepts(const Writer *writer, const GstReticleLayout *layout);

/* After any of these four has failed, only writer_finish() may follow. */
bool writer_add_frame(Writer *writer, const GstReticleLayout *layout, const GstReticleFrame *frame,
                      ReticleError *error);
bool writer_add_projection(Writer *writer, const GstReticleFrame *frame,
                           const GstReticleProjectionFacts *facts, ReticleError *error);
bool writer_add_results(Writer *writer, GstBuffer *buffer, ReticleError *error);
/* Records a custom downstream event, such as a gap in the series. */
bool writer_add_event(Writer *writer, GstEvent *event, ReticleError *error);

/* Moves to `warnings` a ReticleError for each part of the source's description that the file lacks.
 */
void writer_take_warnings(Writer *writer, GArray *warnings);

/* Closes the file and frees the writer. The file is marked as complete only if `run_complete`.
 * Returns false if anything failed to reach the file. In any case, `*n_stored` gets the number of
 * frames or projections that the file is sure to hold, and `warnings` those that were not yet
 * taken. */
bool writer_finish(Writer *writer, bool run_complete, guint64 *n_stored, GArray *warnings,
                   ReticleError *error);
