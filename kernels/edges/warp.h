/* Resamples a U8 image along a smooth mapping, bilinearly and in fixed point. */
#pragma once

#include "core/image.h"

/* A warp states the source of every so many pixels of a row, and interpolates between those. */
#define EDGE_WARP_CELL 8

/* Source coordinates have this many fractional bits, so that both weights of a pixel fit into 16
 * bits beside its value. */
#define EDGE_WARP_BITS 4
#define EDGE_WARP_ONE (1 << EDGE_WARP_BITS)

/* How far outside the image a node may lie, in pixels. */
#define EDGE_WARP_MARGIN 64

/* Fills `n` pixels. Pixel k * EDGE_WARP_CELL is sampled at the node (xs[k], ys[k]). The arrays
 * include the node that ends the last cell. Outside the image, its border pixels repeat. */
typedef void (*EdgeWarpRow)(const ReticleImage *grey, const int32_t *xs, const int32_t *ys,
                            uint8_t *out, int n);

/* The C reference. */
void edge_warp_row_c(const ReticleImage *grey, const int32_t *xs, const int32_t *ys, uint8_t *out,
                     int n);
void edge_warp_row_neon(const ReticleImage *grey, const int32_t *xs, const int32_t *ys,
                        uint8_t *out, int n);
void edge_warp_row_avx2(const ReticleImage *grey, const int32_t *xs, const int32_t *ys,
                        uint8_t *out, int n);
void edge_warp_row_avx512(const ReticleImage *grey, const int32_t *xs, const int32_t *ys,
                          uint8_t *out, int n);

/* Returns the version for this CPU. */
EdgeWarpRow edge_warp_row_choose(void);
