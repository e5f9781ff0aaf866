/* The files of a run, with the numbers of their frames.
 *
 * The first file holds frame 0. Each other file holds the frame after the one before it, or a later
 * one if the counter in its name leaves a gap. A file keeps its number while the list grows. */
#pragma once

#include <glib.h>

#include "core/error.h"

typedef struct {
    const char *path; /* valid as long as the list */
    guint64 number;
    gint64 listed_at; /* monotonic time in microseconds */
} ListedFile;

typedef struct FileList FileList;

/* Creates an empty list for one or more locations (frameio/filenames.h), which it copies. */
FileList *file_list_new(char *const *locations);
void file_list_free(FileList *list);

/* Adds the files that are not listed yet. Only the last location is searched more than once. */
bool file_list_update(FileList *list, ReticleError *error);

/* Whether the last location is a template or a glob, so that an update may add files. */
bool file_list_may_grow(const FileList *list);

/* The rest needs a list that was updated with no error. */

guint64 file_list_n_frames(const FileList *list);

/* Returns the file of the frame `number`, or else the next file, or NULL after the last. The result
 * is valid until the next update. */
const ListedFile *file_list_from(const FileList *list, guint64 number);

/* Returns NULL if the frame has no file. */
const char *file_list_path(const FileList *list, guint64 number);

/* Returns for how many microseconds before the last update the file has been listed. */
gint64 file_list_age(const FileList *list, const ListedFile *file);

/* Says that the frames without a file before `number` have been counted as missing. Their files are
 * ignored if they appear after all. */
void file_list_give_up_before(FileList *list, guint64 number);

/* Returns false if there are no gaps, and otherwise describes them in `warning`. */
bool file_list_describe_gaps(const FileList *list, ReticleError *warning);
