/* Links edge points into chains: curves with no branch, along which the direction turns smoothly
 * and the same side stays bright. */
#pragma once

#include "edges/edges.h"

/* A chain, as each of its points knows it. */
typedef struct {
    int head;     /* the index of its first point, which identifies the chain */
    float length; /* in pixels */
    bool is_closed;
} EdgeChain;

typedef struct {
    const Edge *edges;
    int n;
    int width, height;
    int *grid;        /* by pixel: the index of the point that lies in it, or -1 */
    int *next;        /* by point: the index of the one after it, or -1 */
    EdgeChain *chain; /* by point */
} EdgeChains;

/* Links the points of `contours`, which lie in an image of the given size and must outlive
 * `chains`. The caller clears `chains`, even after a failure. */
bool edge_link_chains(const EdgeContours *contours, int width, int height, EdgeChains *chains,
                      ReticleError *error);
void edge_chains_clear(EdgeChains *chains);

/* Returns the index of the nearest point that lies within `radius` pixels of (x, y) and whose
 * normal agrees with that of `like`, or -1. */
int edge_chains_find(const EdgeChains *chains, float x, float y, float radius, const Edge *like);
