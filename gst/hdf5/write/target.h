/* The file that hdf5sink writes: which name it gets, what it may replace, and the partial file that
 * holds it until it is complete. Errors do not name the file; `name` below does. */
#pragma once

#include <gst/gst.h>

#include "core/error.h"

/* What a file of ours holds. A set of kinds is their bitwise or. */
typedef enum {
    KIND_FRAMES = 1,
    KIND_PROJECTIONS = 2,
    KIND_RESULTS = 4, /* a table of results, with no pixels */
} Kind;

/* All zeros is no target. */
typedef struct {
    char *name;         /* as the user gave it, for messages */
    char *path;         /* `name` with symbolic links followed */
    bool is_numbered;   /* a numbered file never replaces another */
    char *partial_path; /* NULL until the partial file is created */
    int descriptor;     /* of the partial file */
} Target;

/* Names the file. If `number` is not NULL, the first free number from `*number` on replaces the %d,
 * and is stored there. A number is free if it has neither a file nor a partial file. */
void target_choose(Target *target, const char *location, guint *number);

/* Checks that `sink` may write a file of one of these kinds under the target's name. A file that
 * has the name must be empty, or a complete file of ours of such a kind. Nothing else in the sink's
 * pipeline may read or write it, and no other process may be writing it. */
bool target_check(const Target *target, GstElement *sink, Kind kinds, ReticleError *error);

/* Like target_choose(), and creates the partial file. Of two writers that race for a number, only
 * one gets it. `*number` ends one past the number that was taken. */
bool target_create(Target *target, const char *location, guint *number, ReticleError *error);

/* Repeats the check, and gives the partial file its name. */
bool target_rename(const Target *target, GstElement *sink, Kind kind, ReticleError *error);

/* Closes the partial file, if there is one, and leaves it where it is. */
void target_clear(Target *target);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Target, target_clear)
