/* Records which frames a file holds, and which were missing. writer.c calls these functions in the
 * order of the stream, one at a time and with the HDF5 lock held. */
#pragma once

#include "memory/frame.h"
#include "meta/resultmeta.h"
#include "output.h"

typedef struct Accounting Accounting;

/* Runs once for each file, after the description of the experiment is written. `metadata` is that
 * of the series (meta/series.h). Returns NULL on failure. */
Accounting *accounting_new(Output *output, const GstReticleLayout *layout,
                           const GstStructure *metadata, ReticleError *error);
void accounting_free(Accounting *accounting);

/* These run just after the buffer's pixels were appended. */
bool accounting_add_frame(Accounting *accounting, GstBuffer *buffer, ReticleError *error);
bool accounting_add_projection(Accounting *accounting, GstBuffer *buffer,
                               const GstReticleProjectionFacts *facts, ReticleError *error);

/* Runs for each custom downstream event, such as a series' start, gap or end. A file is created
 * with its first buffer; the events from its series' start up to that buffer are passed first. */
bool accounting_add_event(Accounting *accounting, GstEvent *event, ReticleError *error);

/* Runs before the file is closed, unless writing has failed or the process dies. `complete` is
 * false if the run failed or was stopped. */
bool accounting_finish(Accounting *accounting, bool complete, ReticleError *error);
