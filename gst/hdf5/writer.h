/* Writes frames or projections of one shape into a NeXus file; docs/formats.md has its layout.
 * Every function takes the HDF5 lock itself. Errors do not name the file. */
#pragma once

#include "memory/frame.h"
#include "meta/resultmeta.h"

typedef struct Writer Writer;

/* `series` is NULL, or the facts of meta/series.h. */
Writer *writer_new(const char *path, const GstReticleLayout *layout, const GstStructure *series,
                   ReticleError *error);

/* Whether buffers of that layout belong in this file. Compression may differ. */
bool writer_accepts(const Writer *writer, const GstReticleLayout *layout);

bool writer_add_frame(Writer *writer, const GstReticleLayout *layout, const GstReticleFrame *frame,
                      ReticleError *error);
bool writer_add_projection(Writer *writer, const GstReticleFrame *frame,
                           const GstReticleProjectionFacts *facts, ReticleError *error);

/* Describes the run, closes the file and frees the writer. Returns whether everything reached the
 * file. */
bool writer_finish(Writer *writer, ReticleError *error);
