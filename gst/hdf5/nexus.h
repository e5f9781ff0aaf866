/* Finds the groups of a NeXus file by their class, and the field that an NXdata group plots. NeXus
 * fixes the classes of groups and leaves their names to the writer. Callers hold the HDF5 lock. */
#pragma once

#include <gst/gst.h>

#include "links.h"

/* These names are hdf5sink's own, and docs/formats.md defines them. */
#define NEXUS_SERIES_FIRST_ROWS "/entry/series_first_row"
#define NEXUS_FRAME_SATURATION "frame_saturation_value"
#define NEXUS_FRAME_UNDERLOAD "frame_underload_value"
#define NEXUS_SQUARES "sum_of_squares"
#define NEXUS_UPPER_SQUARES "sum_of_squares_upper"
#define NEXUS_DEVIATIONS "sum_of_squared_deviations"
#define NEXUS_OMITTED "reticle_omitted"

/* Whether the node is a group whose attribute NX_class is `nexus_class`. */
bool nexus_is_class(const Node *node, const char *nexus_class);

/* Returns the names of the parent's groups of a class, in alphabetical order. A group with several
 * links is listed once. `usual_name`, which may be NULL, comes first, and also counts if its group
 * has no class, as in files that only resemble NeXus, or if no group has the right one. */
GStrv nexus_find_groups(const Node *parent, const char *nexus_class, const char *usual_name);

/* Returns the name of the parent's group of a class: the one with `usual_name`, or else the only
 * one. Returns NULL if there is none or no way to choose. */
char *nexus_choose_group(const Node *parent, const char *nexus_class, const char *usual_name);

/* Opens that group. Returns false, and leaves `group` closed, if there is none. */
bool nexus_open_group(Node *group, const Node *parent, const char *nexus_class,
                      const char *usual_name);

/* Returns the path at which the chain of `default` attributes from the root ends, which is "/" if
 * the root has none. */
char *nexus_default_path(const Node *root);

/* Returns the name of the field that an NXdata group plots, or NULL if it names none. That is the
 * group's attribute `signal`, or in older files the field whose own attribute `signal` is 1. */
char *nexus_signal(const Node *data);

/* The groups that describe a run, as paths from the root of its master file. Each is NULL if the
 * file has no such group. */
typedef struct {
    char *entry;    /* the NXentry or NXsubentry */
    char *data;     /* the group that holds the frames or links to them */
    char *detector; /* the NXdetector that took the frames */
} NexusPaths;

void nexus_paths_clear(NexusPaths *paths);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NexusPaths, nexus_paths_clear)

/* Finds the groups that belong to the frames at `path`. `frames` is that dataset, or closed if it
 * cannot be opened. Returns false, with the other paths set, if the entry has several detectors
 * and nothing shows which of them took the frames. */
bool nexus_find_paths(NexusPaths *paths, const Node *root, const char *path, const Node *frames,
                      ReticleError *error);

/* Records in a series' metadata where its description is: the fields `nexus-file`, which is the
 * URI of the master file, `nexus-entry`, `nexus-data` and `nexus-detector`. */
void nexus_set_origin(GstStructure *metadata, const char *location, const NexusPaths *paths);

/* Opens the group that one of the last three fields names. Fails if the series did not come from a
 * file with such a group. The caller closes `group` in either case. */
bool nexus_open_origin(Node *group, const GstStructure *metadata, const char *field,
                       ReticleError *error);

/* Returns the path of the group that describes a series, in a file of ours that has several. */
char *nexus_series_entry(guint index);

/* Sets `paths` to the groups of a series in such a file. Returns false, and sets nothing, if the
 * series has no group of its own. */
bool nexus_find_series(NexusPaths *paths, const Node *root, guint index);
