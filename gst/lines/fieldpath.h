/* Paths that name a field of a result, such as `count`, `world.x` or `inspection.flaws.length`.
 *
 * A path is a list of steps with dots between them. A step into a list is an item's `name`, an
 * index from 0, or `length`. Any other step is taken in each item, and gives a list. */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "core/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

typedef struct {
    char *text;  /* as the user wrote it, without the spaces around it */
    GStrv steps; /* at least one */
} FieldPath;

/* What one line is about. A path that is no field of the frame's result is looked up in the match.
 */
typedef struct {
    json_t *frame; /* the results of a buffer */
    json_t *match; /* one of its matches, or NULL */
    bool is_whole; /* the line is the frame's, and `match` is only its best */
} LineSubject;

/* An empty array of FieldPath, which owns its items. */
GArray *field_paths_new(void);

/* Parses one path, and appends it to such an array. */
bool field_paths_add(GArray *paths, const char *text, ReticleError *error);

/* The same for each path of a list that is separated by commas or semicolons. */
bool field_paths_add_list(GArray *paths, const char *list, ReticleError *error);

/* A new reference to the value at the path, or NULL if there is none. */
json_t *field_path_get(const FieldPath *path, const LineSubject *subject);

/* Copies the value at the path into the object `line`, inside the same objects and lists as in the
 * result. A path that picks from a list becomes one key, such as "flaws.length". */
void field_path_select(const FieldPath *path, const LineSubject *subject, json_t *line);

/* Fails if the subject shows that the path is wrong, and names the fields that there are. An empty
 * list, a frame with no match and a field that results have only at times show nothing. */
bool field_path_check(const FieldPath *path, const LineSubject *subject, ReticleError *error);
