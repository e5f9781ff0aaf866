/* What a master file says about its run. Callers hold the HDF5 lock. */
#pragma once

#include "stack.h"

/* The channel that a name or an index stands for, and its name in `*name`, if the file has one. */
bool facts_find_channel(hid_t master, const char *asked, guint64 *index, char **name,
                        ReticleError *error);

/* nimages times ntrigger, or 0. */
guint64 facts_planned_frames(hid_t master);

/* The fields of a series' start: geometry, saturation value and pixel mask. A mask that is there
 * and cannot be used sets `warning`. */
GstStructure *facts_read(const char *location, hid_t master, const char *channel_name, int width,
                         int height, ReticleError *warning);
