/* Chooses the map from 16 to 8 bits for a frame. The CPU and the CUDA kernels share this code.
 *
 * The map is normally linear over the frame's range of values. But a glint, or a cluster of hot or
 * dead pixels, can make that range so wide that the parts are left with a few grey levels. So the
 * frame is measured in tiles. If the tiles with ordinary edges span little of the range, and few
 * tiles reach beyond them, their span gets most of the levels. The values beyond it are compressed
 * and not clipped, because they may be a small bright part. */
#pragma once

#include <string.h>

#include "core/convert/narrow_dsp.h"
#include "core/convert/tuning.h"

#define NARROW_MAX_TILES_A_SIDE 64
#define NARROW_MAX_TILES (NARROW_MAX_TILES_A_SIDE * NARROW_MAX_TILES_A_SIDE)
/* In pixels. */
#define NARROW_MIN_TILE_SIDE 16
/* Contrasts are counted in bins of a quarter of an octave. */
#define NARROW_CONTRAST_BINS 64

RETICLE_INLINE int narrow_count_tiles(int side)
{
    return clamp_int(side / NARROW_MIN_TILE_SIDE, 1, NARROW_MAX_TILES_A_SIDE);
}

/* Returns the first pixels of the pairs that a tile is measured on. Only every second row of the
 * rectangle is read. Neighbouring tiles overlap, so that no edge falls between them. */
RETICLE_INLINE ReticleRect narrow_tile(const ReticleImage *frame, int column, int row)
{
    const int64_t n_pairs = max_int(frame->width - 1, 1), n_rows = (frame->height + 1) / 2;
    const int across = narrow_count_tiles(frame->width), down = narrow_count_tiles(frame->height);
    const int left = (int)(n_pairs * column / across), top = (int)(n_rows * row / down);
    const int right = min_int((int)(n_pairs * (column + 1) / across) + 1, (int)n_pairs),
              bottom = min_int((int)(n_rows * (row + 1) / down) + 1, (int)n_rows);
    return RETICLE_VALUE(ReticleRect, left, 2 * top, right - left, 2 * (bottom - top) - 1);
}

RETICLE_INLINE int narrow_contrast(NarrowRange range)
{
    return max_int(range.max - range.min, 0);
}

RETICLE_INLINE NarrowRange narrow_union(NarrowRange a, NarrowRange b)
{
    return RETICLE_VALUE(NarrowRange, (uint16_t)min_int(a.min, b.min),
                         (uint16_t)max_int(a.max, b.max));
}

/* Returns a contrast that a quarter of the tiles with more than `least` do not exceed. */
RETICLE_INLINE int narrow_lower_quartile(const NarrowRange *tiles, int n_tiles, int least)
{
    int counts[NARROW_CONTRAST_BINS] = {0}, n = 0;
    for (int i = 0; i < n_tiles; i++) {
        if (narrow_contrast(tiles[i]) <= least)
            continue;
        /* A float's exponent and its first two bits of mantissa are the bin. */
        const float contrast = (float)max_int(narrow_contrast(tiles[i]), 1);
        uint32_t bits;
        memcpy(&bits, &contrast, sizeof bits);
        counts[(bits >> 21) - 4 * 127]++;
        n++;
    }
    int bin = 0;
    for (int n_below = counts[0]; 4 * n_below < n;)
        n_below += counts[++bin];
    return (5 + bin % 4) << bin / 4 >> 2;
}

/* Returns the range of the tiles that have ordinary edges. It is empty if there are none. */
RETICLE_INLINE NarrowRange narrow_ordinary_range(const NarrowRange *tiles, int n_tiles)
{
    const int noise = GLINT_EDGE_OVER_NOISE * narrow_lower_quartile(tiles, n_tiles, -1);
    const int strongest = GLINT_ORDINARY_CONTRAST * narrow_lower_quartile(tiles, n_tiles, noise);
    NarrowRange range = {UINT16_MAX, 0};
    for (int i = 0; i < n_tiles; i++)
        if (narrow_contrast(tiles[i]) > noise && narrow_contrast(tiles[i]) <= strongest)
            range = narrow_union(range, tiles[i]);
    return range;
}

RETICLE_INLINE NarrowCurve narrow_curve_for(const NarrowRange *tiles, int n_tiles)
{
    NarrowRange whole = {UINT16_MAX, 0};
    for (int i = 0; i < n_tiles; i++)
        whole = narrow_union(whole, tiles[i]);
    NarrowCurve curve = {1, {narrowing_for(whole, UINT8_MAX)}};
    const NarrowRange ordinary = narrow_ordinary_range(tiles, n_tiles);
    const int span = narrow_contrast(ordinary);
    if (span == 0 || narrow_contrast(whole) <= UINT8_MAX)
        return curve;

    /* Tiles that stay near the ordinary range, such as those of shading, join it. */
    NarrowRange kept = ordinary;
    int n_beyond = 0;
    for (int i = 0; i < n_tiles; i++) {
        if (tiles[i].min >= ordinary.min - span && tiles[i].max <= ordinary.max + span)
            kept = narrow_union(kept, tiles[i]);
        else
            n_beyond++;
    }
    if (narrow_contrast(whole) < GLINT_MIN_WIDENING * narrow_contrast(kept) ||
        n_beyond > max_int((int)(GLINT_MAX_FRACTION * (float)n_tiles), GLINT_MAX_TILES_ALWAYS))
        return curve;
    if (whole.min < kept.min)
        curve.pieces[curve.n_pieces++] =
            narrowing_for(RETICLE_VALUE(NarrowRange, whole.min, kept.min), GLINT_TAIL_LEVELS);
    if (whole.max > kept.max)
        curve.pieces[curve.n_pieces++] =
            narrowing_for(RETICLE_VALUE(NarrowRange, kept.max, whole.max), GLINT_TAIL_LEVELS);
    curve.pieces[0] = narrowing_for(kept, UINT8_MAX - (curve.n_pieces - 1) * GLINT_TAIL_LEVELS);
    return curve;
}
