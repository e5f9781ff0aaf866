/* Reads a graph's edges from a text file: a line for each, with its source and its target. */
#pragma once

#include <glib.h>

#include "dnfr/dnfr.h"

typedef struct EdgeList EdgeList;

/* Its errors, like those of the next, name the file and the line. */
EdgeList *edge_list_read(const char *path, ReticleError *error);
void edge_list_free(EdgeList *list);
size_t edge_list_size(const EdgeList *list);

ReticleDnfr *edge_list_graph(const EdgeList *list, size_t n_nodes, bool symmetric,
                             ReticleError *error);
