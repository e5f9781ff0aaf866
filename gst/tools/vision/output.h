/* Prints the results of `reticle match` as chosen fields, CSV or templated lines. */
#pragma once

#include "lines/lines.h"
#include "tools/cli/options.h"

/* Reads --format and the options that are properties of resultjson, resultcsv and resulttext. It
 * fails for a mistake in them. `*lines` stays NULL if none is given. */
bool output_open(const Options *options, GstReticleLines **lines, ReticleError *error);

/* Whether those options need the matcher to track. */
bool output_needs_tracking(const Options *options);

/* Prints the lines of one frame, after any header if `frame` is 0. */
bool output_print(GstReticleLines *lines, GstBuffer *buffer, guint64 frame, const char *source,
                  ReticleError *error);
