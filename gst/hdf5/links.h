/* Follows paths through HDF5's hard, soft and external links, and keeps track of the file in which
 * each step ends.
 *
 * HDF5 can follow links itself, but it does not say which file of a chain is absent, and it ends
 * its search for a file in the current folder, where another run may have a file of the same name.
 * Callers hold the HDF5 lock. */
#pragma once

#include "h5.h"

/* An open group or dataset. A node that is all zeros is closed. */
typedef struct {
    H5Id id, file;
    char *file_name; /* of the file that holds the object */
    char *path;      /* of the object in that file: absolute, and through hard links only */
    /* NULL, or a set that gets the name of each file that a path from this node leads through. */
    GHashTable *files_seen;
} Node;

void node_close(Node *node);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Node, node_close)

/* Opens the object at `path` in the file `file_name`. The error names any other file that is at
 * fault, but not `file_name`. Its code is RETICLE_ERROR_NOT_FOUND if a file or a link is absent.
 *
 * After a failure, `node->id` is 0 and `node->file_name` is the file at which the path broke off.
 * The caller closes the node in either case, and also after the next two functions. */
bool node_open(Node *node, const char *file_name, const char *path, ReticleError *error);

/* Like node_open(), for a path that starts at `parent`, or at its file's root if it is absolute.
 * `parent` may be closed, in which case nothing is found. */
bool node_open_at(Node *node, const Node *parent, const char *path, ReticleError *error);

/* Like node_open_at(), but stops at the first external link without opening the file that it
 * names. Sets only `file_name` and `path`, with which node_open() finds the object. */
bool node_locate(Node *node, const Node *parent, const char *path, ReticleError *error);

bool node_is_group(const Node *node);

/* Sets `size` to a dataset's dimensions, and returns their number. Returns -1 for anything else.
 * `size` may be NULL. */
int node_shape(const Node *node, hsize_t size[H5S_MAX_RANK]);

/* Whether a group has a link of that name, whether or not the link leads anywhere. */
bool node_has_link(const Node *group, const char *name);

/* Returns the names of a group's links in alphabetical order, or NULL if its list is damaged. A
 * node that is no group has none. */
GStrv node_list(const Node *group);

/* Returns a string that is equal for two open nodes exactly if they are the same object. */
char *node_identity(const Node *node);

/* Returns the path of the file that the virtual dataset in the file `referrer` calls `name`. The
 * file need not exist. */
char *links_resolve_source(const char *referrer, const char *name);

/* Returns the name of a virtual dataset's source with %b replaced by `block` and %% by %. Sets
 * `*has_block` to true if there is a %b. */
char *links_expand_name(const char *name, hsize_t block, bool *has_block);

/* Returns the name of the file or of the dataset of a virtual dataset's mapping. `get` is
 * H5Pget_virtual_filename() or H5Pget_virtual_dsetname(). */
char *links_source_name(ssize_t (*get)(hid_t, size_t, char *, size_t), hid_t properties,
                        size_t index);

/* Returns the path of the `index`-th raw file of a dataset with external storage, and the range of
 * bytes that the dataset may use in it. Returns NULL on failure. */
char *links_raw_file(hid_t dataset, unsigned index, guint64 *offset, guint64 *size);

/* Returns the path of every file that reading `location` may open: that file itself, the files
 * that it links to, the sources of its virtual datasets, the raw files of its datasets, and so on
 * from each object that those lead to. Files that are named and do not exist yet are included. Of a
 * series of sources with %b in its name, only the first absent one is. Takes the HDF5 lock. */
GStrv links_list_files(const char *location);
