/* The constants by which reticle_convert_to_8bit() tells glints from the rest of a frame.
 * core/tuning.h explains TUNED(). A tile's contrast is the width of its range of values. */
#pragma once

#include "core/tuning.h"

/* A tile has an edge if its contrast is this many times that of the frame's quieter tiles. With
 * less, noise counts as edges. With more, a faint part does not. Origin: noise spans about 3.5
 * standard deviations of a tile, and the faintest edge that is found adds as much again. */
#define GLINT_EDGE_OVER_NOISE TUNED(GLINT_EDGE_OVER_NOISE, 2)

/* Edges of up to this many times the contrast of the frame's fainter edges are ordinary. With less,
 * a part's own edges are taken for glints. With more, a glint's halo widens the range. Origin: set
 * by design. */
#define GLINT_ORDINARY_CONTRAST TUNED(GLINT_ORDINARY_CONTRAST, 4)

/* Glints are compressed only if they make the range this many times wider. With less, a small
 * bright part loses accuracy. With more, glints cost more contrast. Origin: the ordinary edges keep
 * at least 32 of the 255 grey levels. */
#define GLINT_MIN_WIDENING TUNED(GLINT_MIN_WIDENING, 8)

/* The fraction of the tiles that glints may touch. With less, many glints cost contrast. With more,
 * a bright part on a dusty ground is taken for one. Origin: less than a part of 200 pixels covers
 * in a frame of a megapixel. */
#define GLINT_MAX_FRACTION TUNED(GLINT_MAX_FRACTION, 0.025F)

/* The number of tiles that glints may touch in any frame. Origin: three glints that each straddle
 * four tiles. */
#define GLINT_MAX_TILES_ALWAYS TUNED(GLINT_MAX_TILES_ALWAYS, 12)

/* The grey levels that are left for the values beyond each end of the ordinary ones. With fewer, a
 * small bright part loses its inner edges. With more, glints cost more contrast. Origin: an eighth
 * of the levels. */
#define GLINT_TAIL_LEVELS TUNED(GLINT_TAIL_LEVELS, 32)
