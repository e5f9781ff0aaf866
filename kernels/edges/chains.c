/* Links each edge point to the best one ahead of it along the edge, if that choice is mutual. */
#include "edges/chains.h"

#include <math.h>
#include <string.h>

#include "core/util.h"
#include "edges/tuning.h"

/* The second round links the points whose first choice preferred another. */
#define LINK_ROUNDS 2

void edge_chains_clear(EdgeChains *chains)
{
    reticle_free(chains->grid);
    reticle_free(chains->next);
    reticle_free(chains->chain);
    *chains = (EdgeChains){0};
}

/* Returns the pixels that can hold a point within `radius` of (x, y). */
static ReticleRect pixels_near(const EdgeChains *chains, float x, float y, float radius)
{
    const int left = (int)lrintf(x - radius), top = (int)lrintf(y - radius);
    return reticle_rect_intersect((ReticleRect){left, top, (int)lrintf(x + radius) - left + 1,
                                                (int)lrintf(y + radius) - top + 1},
                                  (ReticleRect){0, 0, chains->width, chains->height});
}

static int *cell_at(const EdgeChains *chains, int x, int y)
{
    return &chains->grid[(size_t)y * (size_t)chains->width + (size_t)x];
}

static float distance_between(const Edge *edge, float x, float y)
{
    return sqrtf((edge->x - x) * (edge->x - x) + (edge->y - y) * (edge->y - y));
}

static bool normals_agree(const Edge *a, const Edge *b)
{
    return a->nx * b->nx + a->ny * b->ny >= CHAIN_MIN_COSINE;
}

int edge_chains_find(const EdgeChains *chains, float x, float y, float radius, const Edge *like)
{
    const ReticleRect near = pixels_near(chains, x, y, radius);
    int best = -1;
    for (int row = near.y; row < near.y + near.height; row++) {
        for (int column = near.x; column < near.x + near.width; column++) {
            const int index = *cell_at(chains, column, row);
            if (index < 0 || !normals_agree(&chains->edges[index], like))
                continue;
            const float distance = distance_between(&chains->edges[index], x, y);
            if (distance <= radius) {
                radius = distance;
                best = index;
            }
        }
    }
    return best;
}

/* Returns the cost of a link, in pixels, or infinity unless `to` lies ahead of `from` on one edge.
 * Ahead is the direction that has the bright side on its left on screen. */
static float link_cost(const Edge *from, const Edge *to)
{
    if (!normals_agree(from, to) || distance_between(from, to->x, to->y) > CHAIN_MAX_GAP)
        return INFINITY;
    const float nx = from->nx + to->nx, ny = from->ny + to->ny, norm = sqrtf(nx * nx + ny * ny);
    const float dx = to->x - from->x, dy = to->y - from->y;
    const float along = (nx * dy - ny * dx) / norm, across = fabsf(nx * dx + ny * dy) / norm;
    /* Two pixels of a diagonal edge can give the same point, and their order then decides. */
    const bool is_ahead = along > 0 || (along == 0 && from < to);
    if (!is_ahead || across > max_float(CHAIN_MAX_SLANT * along, CHAIN_MIN_JITTER))
        return INFINITY;
    return along + CHAIN_ACROSS_COST * across;
}

/* Returns the point with the cheapest link ahead of `point` or behind it, or -1. `taken` is not
 * negative for the points that have such a link already. */
static int best_neighbour(const EdgeChains *chains, int point, bool ahead, const int *taken)
{
    const Edge *edge = &chains->edges[point];
    const ReticleRect near = pixels_near(chains, edge->x, edge->y, CHAIN_MAX_GAP);
    float best_cost = INFINITY;
    int best = -1;
    for (int row = near.y; row < near.y + near.height; row++) {
        for (int column = near.x; column < near.x + near.width; column++) {
            const int index = *cell_at(chains, column, row);
            if (index < 0 || taken[index] >= 0)
                continue;
            const Edge *other = &chains->edges[index];
            const float cost = ahead ? link_cost(edge, other) : link_cost(other, edge);
            if (cost < best_cost) {
                best_cost = cost;
                best = index;
            }
        }
    }
    return best;
}

static void link_points(EdgeChains *chains, int *previous)
{
    for (int round = 0; round < LINK_ROUNDS; round++) {
        for (int point = 0; point < chains->n; point++) {
            if (chains->next[point] >= 0)
                continue;
            const int ahead = best_neighbour(chains, point, true, previous);
            if (ahead >= 0 && best_neighbour(chains, ahead, false, chains->next) == point) {
                chains->next[point] = ahead;
                previous[ahead] = point;
            }
        }
    }
}

/* Measures the chain that starts at `head`, and describes it at each of its points. */
static void describe_chain(EdgeChains *chains, int head)
{
    EdgeChain chain = {.head = head};
    for (int point = head; chains->next[point] >= 0 && !chain.is_closed;) {
        const Edge *from = &chains->edges[point];
        point = chains->next[point];
        chain.length += distance_between(&chains->edges[point], from->x, from->y);
        chain.is_closed = point == head;
    }
    for (int point = head; point >= 0 && chains->chain[point].head < 0; point = chains->next[point])
        chains->chain[point] = chain;
}

bool edge_link_chains(const EdgeContours *contours, int width, int height, EdgeChains *chains,
                      ReticleError *error)
{
    const size_t n = (size_t)contours->n, n_cells = (size_t)width * (size_t)height;
    *chains = (EdgeChains){contours->edges,
                           contours->n,
                           width,
                           height,
                           reticle_alloc(n_cells, sizeof *chains->grid, error),
                           reticle_alloc(n, sizeof *chains->next, error),
                           reticle_alloc(n, sizeof *chains->chain, error)};
    int *previous = reticle_alloc(n, sizeof *previous, error);
    if (!chains->grid || !chains->next || !chains->chain || !previous) {
        reticle_free(previous);
        return false;
    }
    memset(chains->grid, -1, n_cells * sizeof *chains->grid);
    for (int point = 0; point < chains->n; point++) {
        const Edge *edge = &chains->edges[point];
        *cell_at(chains, clamp_int((int)lrintf(edge->x), 0, width - 1),
                 clamp_int((int)lrintf(edge->y), 0, height - 1)) = point;
        chains->next[point] = previous[point] = chains->chain[point].head = -1;
    }
    link_points(chains, previous);
    for (int point = 0; point < chains->n; point++)
        if (previous[point] < 0)
            describe_chain(chains, point);
    /* The points that are left lie on closed chains. */
    for (int point = 0; point < chains->n; point++)
        if (chains->chain[point].head < 0)
            describe_chain(chains, point);
    reticle_free(previous);
    return true;
}
