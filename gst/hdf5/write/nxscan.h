/* How the fields of a source relate to its frames. NeXus does not mark the fields that have a value
 * for each frame, so these functions work that out. Callers hold the HDF5 lock. */
#pragma once

#include "../links.h"
#include "nxtree.h"

typedef struct {
    int width, height; /* of the source's images */
    int n_modules;     /* the images in one frame */
    guint64 n_frames, n_planned;
    bool is_growing;    /* the source is being followed, so its number of frames is not final */
    bool is_later_part; /* the frames are some of those that the source describes, but not the first
                         */

    /* nx_scan_read_shape() sets these. */
    const Node *data; /* the group that holds the frames; it may be closed */
    int rank;         /* of the dimensions that count frames; a raster scan has several */
    hsize_t shape[H5S_MAX_RANK];
} NxScan;

/* Finds the leading dimensions of the frames in `data` whose product is the number of frames. */
void nx_scan_read_shape(NxScan *scan, const Node *data);

/* Whether the field is a stack with an image for each frame, such as a link back to the frames. */
bool nx_scan_holds_frames(const NxScan *scan, const Node *field);

/* If the group's field `name` has a row for each frame, sets `*n_frame_axes` to the number of its
 * leading dimensions that count frames. If it has a row for each step along one dimension of a
 * raster scan, also sets `*frames_per_row` (nxtree.h). Fails for an axis whose rows cannot
 * be matched with the frames. */
bool nx_scan_classify(const NxScan *scan, const Node *group, const Node *field, const char *name,
                      int *n_frame_axes, guint64 *frames_per_row, ReticleError *error);

/* Fits a field's value to the copy's frames, which have the shape [n, y, x]. */
void nx_scan_reshape(const NxScan *scan, const char *name, int n_frame_axes, NxValue *value);

/* Whether the field gives the positions of an axis. NeXus defines those per frame. */
bool nx_is_axis(const Node *group, const Node *field);

/* Whether `name` is AXIS_start or the like, in which DECTRIS's files sum up an axis. A reader could
 * work out a frame's angle from those fields and the frame's index. */
bool nx_sums_up_an_axis(const Node *group, const char *name);
