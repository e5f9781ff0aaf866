/* The reference: defines the graph gradient node by node, for every tier and for the GPU.
 *
 * The first pass computes what a node contributes to its neighbours: the sine and cosine of its
 * phase, and the three linear terms weighted and added into one number. The second pass sums those
 * over each node's neighbours. */
#pragma once

#include "core/pixel.h"
#include "dnfr/angles.h"
#include "dnfr/dnfr.h"

/* One image of the state. A node's value is its pixel times `factor`. */
typedef struct {
    ReticleImage image; /* without data, every node has the value `factor` */
    double factor;      /* converts the phase to units of pi radians */
    double sentinel;    /* NaN if there is none */
} DnfrChannel;

typedef struct {
    int width, height, connectivity; /* of a grid; all 0 for a general graph */
    size_t n_nodes;
    /* The neighbours of node v are sources[starts[v]] up to, but not including,
     * sources[starts[v + 1]]. Both pointers are NULL for a grid. */
    const uint32_t *starts, *sources;
} DnfrGraph;

typedef struct __attribute__((aligned(32))) {
    double sine, cosine, linear, angle;
} DnfrNode;

typedef struct {
    DnfrGraph graph;
    DnfrChannel phase, epi, vf;
    ReticleDnfrWeights weights;
    ReticleImage out;
    DnfrNode *nodes;
} DnfrJob;

ALWAYS_INLINE double dnfr_value(double raw, double factor, double sentinel)
{
    return raw == sentinel ? (double)NAN : raw * factor;
}

RETICLE_INLINE double dnfr_read(const DnfrChannel *channel, int x, int y)
{
    const ReticleImage *image = &channel->image;
    return image->data ? dnfr_value(pixel_read(image->format, reticle_image_row(image, y), x),
                                    channel->factor, channel->sentinel)
                       : channel->factor;
}

ALWAYS_INLINE DnfrNode dnfr_node(ReticleDnfrWeights weights, double phase, double epi, double vf,
                                 double degree)
{
    DnfrNode node;
    node.angle = dnfr_wrap(phase);
    dnfr_sincos(node.angle, &node.sine, &node.cosine);
    /* A phase or epi whose weight is 0 is never read, so it cannot be NaN here. vf can, because
     * scale_by_vf reads it in any case. */
    node.linear =
        weights.epi * epi + (weights.vf != 0 ? weights.vf * vf : 0) + weights.topo * degree;
    return node;
}

/* `sum` holds the sums over the neighbours, and the angle of the summed sine and cosine. */
ALWAYS_INLINE double dnfr_result(ReticleDnfrWeights weights, DnfrNode sum, double angle,
                                 double linear, double degree, double vf)
{
    const double result =
        weights.phase * dnfr_wrap(sum.angle - angle) + (sum.linear / degree - linear);
    return degree > 0 ? result * (weights.scale_by_vf ? vf : 1) : 0;
}

/* Sums a grid node's neighbours, from three rows that hold zeros outside the frame. */
ALWAYS_INLINE double dnfr_stencil(const double *above, const double *row, const double *below,
                                  bool diagonals)
{
    const double cross = (row[-1] + row[1]) + (above[0] + below[0]);
    return diagonals ? cross + ((above[-1] + above[1]) + (below[-1] + below[1])) : cross;
}

RETICLE_INLINE int dnfr_grid_degree(const DnfrGraph *graph, int x, int y)
{
    const int across = (x > 0) + (x < graph->width - 1), down = (y > 0) + (y < graph->height - 1);
    return across + down + (graph->connectivity == 8 ? across * down : 0);
}

RETICLE_INLINE double dnfr_degree(const DnfrJob *job, int x, int y)
{
    const size_t node = (size_t)y * (size_t)job->out.width + (size_t)x;
    return job->graph.starts ? (double)(job->graph.starts[node + 1] - job->graph.starts[node])
                             : (double)dnfr_grid_degree(&job->graph, x, y);
}

/* The first pass: fills the node's entry of `job->nodes`. */
RETICLE_INLINE void dnfr_reference_node(const DnfrJob *job, int x, int y)
{
    job->nodes[(size_t)y * (size_t)job->out.width + (size_t)x] =
        dnfr_node(job->weights, dnfr_read(&job->phase, x, y), dnfr_read(&job->epi, x, y),
                  dnfr_read(&job->vf, x, y), dnfr_degree(job, x, y));
}

RETICLE_INLINE DnfrNode dnfr_sum_on_grid(const DnfrJob *job, int x, int y)
{
    const bool diagonals = job->graph.connectivity == 8;
    double sines[3][3], cosines[3][3], linears[3][3];
    for (int i = 0; i < 9; i++) {
        const int column = x + i % 3 - 1, row = y + i / 3 - 1;
        DnfrNode node = {0, 0, 0, 0};
        if ((i % 2 == 1 || (diagonals && i != 4)) &&
            reticle_rect_contains(reticle_image_bounds(&job->out), column, row))
            node = job->nodes[(size_t)row * (size_t)job->out.width + (size_t)column];
        sines[i / 3][i % 3] = node.sine;
        cosines[i / 3][i % 3] = node.cosine;
        linears[i / 3][i % 3] = node.linear;
    }
    return (DnfrNode){dnfr_stencil(sines[0] + 1, sines[1] + 1, sines[2] + 1, diagonals),
                      dnfr_stencil(cosines[0] + 1, cosines[1] + 1, cosines[2] + 1, diagonals),
                      dnfr_stencil(linears[0] + 1, linears[1] + 1, linears[2] + 1, diagonals), 0};
}

RETICLE_INLINE DnfrNode dnfr_sum_on_graph(const DnfrJob *job, size_t node)
{
    DnfrNode sum = {0, 0, 0, 0};
    for (uint32_t edge = job->graph.starts[node]; edge < job->graph.starts[node + 1]; edge++) {
        const DnfrNode other = job->nodes[job->graph.sources[edge]];
        sum.sine += other.sine;
        sum.cosine += other.cosine;
        sum.linear += other.linear;
    }
    return sum;
}

/* The second pass: computes and stores the node's result. */
RETICLE_INLINE void dnfr_reference_result(const DnfrJob *job, int x, int y)
{
    const size_t node = (size_t)y * (size_t)job->out.width + (size_t)x;
    DnfrNode sum = job->graph.starts ? dnfr_sum_on_graph(job, node) : dnfr_sum_on_grid(job, x, y);
    sum.angle = dnfr_atan2(sum.sine, sum.cosine);
    const double result =
        dnfr_result(job->weights, sum, job->nodes[node].angle, job->nodes[node].linear,
                    dnfr_degree(job, x, y), dnfr_read(&job->vf, x, y));
    void *row = reticle_image_row(&job->out, y);
    if (job->out.format == RETICLE_FORMAT_F64)
        ((UnalignedF64 *)row)[x] = result;
    else
        ((UnalignedF32 *)row)[x] = (float)result;
}
