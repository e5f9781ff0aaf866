/* The inputs of a command that are frame files, which one framesrc reads as one run. */
#pragma once

#include "tools/cli/pipeline.h"

/* Sets `*are_frames` to whether the inputs are frame files, templates or globs, and not HDF5 files.
 * Fails if there are both kinds. */
bool frame_files_recognise(char *const *inputs, bool *are_frames, ReticleError *error);

/* Adds the framesrc. `follows` says that it will wait for more files. */
GstElement *frame_files_add_source(Pipeline *pipeline, char *const *locations, bool follows);

/* Returns the inputs with the files that they match in place of templates and globs, for the check
 * that no output overwrites one. One that matches nothing stays. */
GStrv frame_files_expand(char *const *inputs);
