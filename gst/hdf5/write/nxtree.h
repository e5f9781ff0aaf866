/* A NeXus description in memory: the groups, fields and attributes that go under one entry.
 *
 * A tree is built from a source file (nxcopy.h) or from a stream's start message (nxstream.h), and
 * can be written under any entry of an output file. Paths in a tree are relative to the entry and
 * start with a slash, and the entry's own path is "". Callers hold the HDF5 lock. */
#pragma once

#include "output.h"

#define NX_INSTRUMENT "/instrument"
#define NX_BEAM NX_INSTRUMENT "/beam"
#define NX_DETECTOR NX_INSTRUMENT "/detector"
/* This attribute marks each field of our files that has one row for each frame. */
#define NX_PER_FRAME_ATTRIBUTE "reticle_per_frame"
/* The position of a frame that does not say where in its series it belongs. */
#define NX_UNKNOWN_POSITION G_MAXUINT64
/* A field of more bytes than this counts as large, as a flat field does. */
#define NX_LARGE_SIZE ((size_t)64 << 10)

/* Whether `text`, which may be NULL, matches any of the patterns, in which * stands for any text.
 */
#define NX_MATCHES(text, ...) nx_matches_any(text, (const char *const[]){__VA_ARGS__, NULL})
bool nx_matches_any(const char *text, const char *const *patterns);

/* The content of a field or an attribute. */
typedef struct {
    H5Id type; /* has a fixed size */
    int rank;
    hsize_t shape[H5S_MAX_RANK];
    GBytes *bytes;
    /* If this is set, the content is this path of the tree, which is written as an absolute one. */
    char *reference;
} NxValue;

void nx_value_clear(NxValue *value);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NxValue, nx_value_clear)

/* Each of these returns a new value. A `length` of 0 gives a scalar. */
NxValue nx_numbers(hid_t type, hsize_t length, const void *numbers);
NxValue nx_double(double number);
NxValue nx_text(const char *text);
NxValue nx_reference(const char *path);

/* Returns a copy of the value's text, or NULL unless the value is exactly one string. */
char *nx_value_text(const NxValue *value);

typedef enum {
    NX_GROUP,
    NX_LINK,      /* a second name for the item at `target` */
    NX_FIELD,     /* written as it is */
    NX_PER_FRAME, /* a field whose first dimension counts the frames of the source */
    NX_LINEAR,    /* a field that is `start + position * increment` for each frame */
} NxKind;

typedef struct {
    NxKind kind;
    char *path;
    GHashTable *attributes; /* from names to NxValue */
    NxValue value;          /* of NX_FIELD and NX_PER_FRAME */
    char *target;           /* of NX_LINK */
    /* NX_PER_FRAME: 0 if there is a row for each frame. An axis of a raster scan has fewer: each of
     * its rows serves this many frames in a row, and after its last row comes its first. */
    guint64 frames_per_row;
    double start, increment; /* of NX_LINEAR */
    bool whole_run_only;     /* the field is only true of all the source's frames, in order */

    /* Private. */
    bool is_removed, has_ended;
    char *written_at; /* where a large field is in the file, once its bytes have been freed */
} NxItem;

typedef struct {
    GPtrArray *items; /* a group comes before its members */
    GHashTable *by_path;
    GPtrArray *per_frame; /* the items that nx_tree_append() writes; nx_tree_write() fills it */
    guint64 n_frames;     /* the number of frames of the source, or 0 if that is not known */
} NxTree;

/* A new tree has the entry's group. */
NxTree *nx_tree_new(void);
void nx_tree_free(NxTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NxTree, nx_tree_free)

/* Returns the item at `path`, or NULL. */
NxItem *nx_tree_find(const NxTree *tree, const char *path);

/* Adds an empty item, in place of any that has that path. */
NxItem *nx_tree_add(NxTree *tree, const char *path, NxKind kind);

/* Returns the group at `path`, and adds it if it is absent. A group that has no class yet gets
 * `nexus_class`. */
NxItem *nx_tree_add_group(NxTree *tree, const char *path, const char *nexus_class);

/* Adds a field, and takes ownership of `value`. `units` may be NULL. */
NxItem *nx_tree_add_field(NxTree *tree, const char *path, NxValue value, const char *units);

/* Removes an item and all that is below it. The items stay allocated as long as the tree. */
void nx_tree_remove(NxTree *tree, NxItem *item);

/* Sets an attribute, and takes ownership of `value`. */
void nx_item_set(NxItem *item, const char *name, NxValue value);

/* Returns an attribute, or NULL. */
NxValue *nx_item_get(const NxItem *item, const char *name);

/* Writes the tree under the group `entry`, which must exist. Per-frame fields get no rows yet.
 * Large fields are freed, and become hard links if the tree is written again under another entry.
 */
bool nx_tree_write(NxTree *tree, Output *output, const char *entry, ReticleError *error);

/* Appends to each per-frame field the row of the source's frame at `position`. If a field has no
 * such row, `*lacking` gets its path. A field of real numbers then gets NaN, and any other ends. */
bool nx_tree_append(NxTree *tree, Output *output, const char *entry, guint64 position,
                    const char **lacking, ReticleError *error);

/* Whether a per-frame field of a tree that has been written is a rotation. */
bool nx_tree_has_rotation(const NxTree *tree);

/* Removes from the tree and from the file the fields that are only true of the whole run. */
bool nx_tree_drop_whole_run_fields(NxTree *tree, Output *output, const char *entry,
                                   ReticleError *error);

/* Removes from the file what nx_tree_write() wrote, except the groups `entry` and `entry`/data. */
bool nx_tree_erase(const NxTree *tree, Output *output, const char *entry, ReticleError *error);
