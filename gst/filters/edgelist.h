/* Reads a directed graph from an edge list: a text file with a source node and a target node in
 * each row. docs/filters.md lists the forms that the file may take. */
#pragma once

#include <glib.h>

#include "dnfr/dnfr.h"

/* The edges of one file. A list is reference-counted and never changes. */
typedef struct EdgeList EdgeList;

/* Reads and checks the whole file. An error names the file and the line. */
EdgeList *edge_list_read(const char *path, ReticleError *error);
EdgeList *edge_list_ref(EdgeList *list);
void edge_list_unref(EdgeList *list);

/* Returns the number of edges. */
size_t edge_list_size(const EdgeList *list);

/* Returns true, and fills `warning`, if the file has no edges, or has a line that could have been
 * meant otherwise than it was read. Only the first such line is named. */
bool edge_list_get_warning(const EdgeList *list, ReticleError *warning);

/* Fails if a node is outside a frame of `n_nodes` pixels. The error names the file and the line. */
bool edge_list_check(const EdgeList *list, size_t n_nodes, ReticleError *error);

/* Makes that check, and builds the graph. With `symmetric`, each edge also counts in reverse. */
ReticleDnfr *edge_list_graph(const EdgeList *list, size_t n_nodes, bool symmetric,
                             ReticleError *error);
