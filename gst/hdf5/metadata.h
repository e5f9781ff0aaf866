/* Reads what a NeXus master file says about its run. Callers hold the HDF5 lock. `root` is the
 * master's root group, and `paths` says which of its groups belong to the run. */
#pragma once

#include "meta/layout.h"
#include "nexus.h"

/* What the last leading dimension means in a dataset of four or more dimensions. */
typedef enum {
    AXIS_SCAN,    /* like the other leading dimensions, it counts frames */
    AXIS_CHANNEL, /* it counts channels, such as thresholds, of which one is read */
    AXIS_MODULE,  /* it counts the modules of one frame, as in NXmx's [nP, i, j, k] */
} AxisKind;

/* How the planes of a run's datasets make up its frames. */
typedef struct {
    AxisKind kind;
    guint64 length;     /* of that dimension in the first dataset; 1 if there is none */
    guint64 channel;    /* the index that is read, if `kind` is AXIS_CHANNEL */
    char *channel_name; /* NULL if the file names no channels */
} InnerAxis;

/* Finds what the leading dimensions of `frames`, the run's first dataset, mean. `channel` is a
 * name, an index, or NULL for the default. The caller frees `axis->channel_name`. A ReticleError is
 * appended to `warnings` if the file does not say. */
bool metadata_find_axis(const Node *root, const NexusPaths *paths, const Node *frames,
                        const char *channel, InnerAxis *axis, GArray *warnings,
                        ReticleError *error);

/* Returns the number of frames that the detector was set to take, or 0 if the file does not say. */
guint64 metadata_planned_frames(const Node *root, const NexusPaths *paths);

/* Returns the fields of a series' start event: the geometry, the times, the saturation value, and
 * the pixel mask for planes of `width` x `height`. A ReticleError is appended to `warnings` for
 * each field that the file has and that cannot be used. */
GstStructure *metadata_read(const Node *root, const NexusPaths *paths, const InnerAxis *axis,
                            int width, int height, int n_threads, GArray *warnings);
