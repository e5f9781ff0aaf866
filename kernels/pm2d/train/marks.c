/* A mark is a chain of edges that is too long to be noise, on a ground that is too plain to be
 * grain. */
#include "pm2d/train/marks.h"

#include "edges/chains.h"
#include "pm2d/train/tuning.h"

/* Appends the points of the chain that starts at `head` to `marks` if it is a mark. */
static void append_if_mark(const EdgeChains *chains, int head, const ReticleImage *grey,
                           EdgeContours *marks)
{
    float plainness = 0;
    int n = 0, point = head;
    do {
        marks->edges[marks->n + n++] = chains->edges[point];
        plainness += edge_plainness(grey, &chains->edges[point], MARK_PLAIN_RATIO);
        point = chains->next[point];
    } while (point >= 0 && point != head);
    if (plainness >= MARK_MIN_PLAINNESS * (float)n)
        marks->n += n;
}

bool pm2d_keep_marks(EdgeContours *contours, const ReticleImage *grey, ReticleError *error)
{
    EdgeChains chains = {0};
    EdgeContours marks = {.edges = reticle_alloc((size_t)contours->n, sizeof(Edge), error),
                          .min_slope = contours->min_slope};
    const bool linked =
        marks.edges && edge_link_chains(contours, grey->width, grey->height, &chains, error);
    for (int point = 0; linked && point < chains.n; point++)
        if (chains.chain[point].head == point && chains.chain[point].length >= MARK_MIN_LENGTH)
            append_if_mark(&chains, point, grey, &marks);
    edge_chains_clear(&chains);
    reticle_free(contours->edges);
    *contours = marks;
    return linked;
}
