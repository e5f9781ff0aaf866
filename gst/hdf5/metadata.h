/* Reads what a NeXus master file says about its run. Callers hold the HDF5 lock. */
#pragma once

#include "h5.h"
#include "meta/layout.h"

/* Finds the channel that `requested` stands for: a name, an index, or NULL for the first. `*name`
 * gets a copy of the channel's name, or NULL if the file names none. */
bool metadata_find_channel(hid_t master, const char *requested, guint64 *index, char **name,
                           ReticleError *error);

/* Returns the number of frames that the detector was set to take, or 0 if the file does not say. */
guint64 metadata_planned_frames(hid_t master);

/* Returns the fields of a series' start event: the geometry, the times, the saturation value, and
 * the pixel mask for frames of `width` x `height`. `location` is the master's path, and
 * `channel_name` may be NULL. A ReticleError is appended to `warnings` for each field that the file
 * has and that cannot be used. */
GstStructure *metadata_read(const char *location, hid_t master, const char *channel_name, int width,
                            int height, GArray *warnings);
