/* The constants that change the result of the shadow finder, by stage. docs/tuning.md explains the
 * origins, and how to change a value. */
#pragma once

#include "core/tuning.h"

/* ---- Cells (shadow.c, cells.c) ---- */

/* The number of cells along the side of a square detector. With fewer, a thin holder fills no whole
 * cell and is missed. With more, each cell has fewer photons and the search is slower. Origin: a
 * holder is at least a hundredth of the detector wide, which is 2.5 cells; 192 passed; 320 lowers
 * the overlap by 0.03 and adds 19% more false pixels on real frames. */
#define CELLS_PER_SIDE TUNED(CELLS_PER_SIDE, 256)

/* The smallest side of a cell, in pixels. Lower, the cells of a small detector are single noisy
 * pixels. Higher, a thin holder on such a detector is missed. Origin: 1 adds 113% more false pixels
 * on simulated frames; 3 lowers the overlap by 0.05 and adds 634% more false pixels on simulated
 * frames. */
#define MIN_CELL_SIZE TUNED(MIN_CELL_SIZE, 2)

/* A pixel's brightest frame is left out as a Bragg spot if it exceeds the mean of the other frames
 * by SPOT_PHOTONS plus this many standard deviations. Lower, ordinary noise is cut off and the
 * rates are too low. Higher, weak spots stay in. Origin: 3 and 5 passed. */
#define SPOT_DEVIATIONS TUNED(SPOT_DEVIATIONS, 4.0F)

/* The fixed part of that margin, in photons, which matters where the mean is near 0. Lower, single
 * photons are taken for spots. Higher, weak spots stay in. Origin: 3 passed; 5 adds 40% more false
 * pixels on simulated frames. */
#define SPOT_PHOTONS TUNED(SPOT_PHOTONS, 4.0F)

/* The fewest frames in which a pixel is tested for a spot. Lower, the mean of the other frames
 * rests on a single reading. Higher, spots stay in short runs. Origin: 2 and 4 passed; never
 * testing for spots lowers the overlap by over 0.1 on simulated frames. */
#define SPOT_MIN_FRAMES TUNED(SPOT_MIN_FRAMES, 3)

/* ---- Beam centre (centre.c) ---- */

/* The most samples along each side of the detector. With fewer, narrow rings are blurred and the
 * centre is less exact. With more, the samples are noisier and the search is slower. Origin: 36
 * lowers the overlap by 0.01 and adds 143% more false pixels on simulated frames, and lowers the
 * overlap by 0.03 on real frames; 60 adds 10% more false pixels on real frames. */
#define CENTRE_SAMPLES_PER_SIDE TUNED(CENTRE_SAMPLES_PER_SIDE, 48)

/* The most cells that one sample reads. Lower, a sample describes only the top of its block.
 * Higher, it costs only stack space. Origin: a block of a square detector has about 6 by 6 cells;
 * 48 and 80 were identical; only a very elongated detector has larger blocks. */
#define SAMPLE_MAX_CELLS TUNED(SAMPLE_MAX_CELLS, 64)

/* The fraction of a block's cells that must be valid for it to give a sample. Lower, a block at a
 * module gap is measured away from its middle. Higher, few samples are left near the gaps. Origin:
 * 0.375 passed; 0.625 was identical. */
#define SAMPLE_MIN_VALID_FRACTION TUNED(SAMPLE_MIN_VALID_FRACTION, 0.5F)

/* The quantile of a block's rates that stands for its unshadowed rate, as a fraction below 1.
 * Lower, a holder that crosses the block darkens the sample. Higher, a hot pixel brightens it.
 * Origin: 0.5625 lowers the overlap by 0.04 and adds 14% more false pixels on real frames; 0.9375
 * lowers the overlap by 0.02 and adds 451% more false pixels on simulated frames, and lowers the
 * overlap by 0.01 on real frames. */
#define SAMPLE_QUANTILE TUNED(SAMPLE_QUANTILE, 0.75F)

/* Cells below this fraction of that quantile are left out of the sample. Lower, half-shadowed cells
 * darken the sample. Higher, noise is cut off on one side, which brightens it. Origin: 0.3 and 0.5
 * passed. */
#define SAMPLE_LOW_RATIO TUNED(SAMPLE_LOW_RATIO, 0.4F)

/* Cells above this multiple of that quantile are left out of the sample. It must be at least 1.
 * Lower, the crest of a narrow ring is cut off. Higher, spots and hot pixels brighten the sample.
 * Origin: 1.5 and 2.5 passed. */
#define SAMPLE_HIGH_RATIO TUNED(SAMPLE_HIGH_RATIO, 2.0F)

/* The number of rings in the radial profile, which spans the detector's diagonal. With fewer, the
 * profile cannot follow steep scattering. With more, a ring has so few samples that any centre
 * fits. Origin: 72 adds 172% more false pixels on simulated frames, and lowers the overlap by 0.02
 * on real frames; 120 adds 179% more false pixels on simulated frames. */
#define CENTRE_RINGS TUNED(CENTRE_RINGS, 96)

/* The number of steps across the detector in the grid search. With fewer, the compass search can
 * start in the wrong minimum. The time grows with the square of this number. Origin: 9 lowers the
 * overlap by 0.01 on real frames; 15 passed. */
#define CENTRE_GRID_STEPS TUNED(CENTRE_GRID_STEPS, 12)

/* The grid search uses one sample in this many. Lower, it is slower. Higher, its cost is noisy and
 * it can choose the wrong minimum. Origin: 5 passed; 9 adds 287% more false pixels on simulated
 * frames. */
#define CENTRE_GRID_STRIDE TUNED(CENTRE_GRID_STRIDE, 7)

/* The grid search uses every sample unless the stride leaves it more than this many. Lower, a
 * detector with few valid cells has too few samples in a ring. Higher, the search is slower.
 * Origin: 75 and 125 were identical; on constructed inputs, 0 loses the centre of a 30-pixel frame
 * and of a mostly masked one. */
#define CENTRE_GRID_MIN_SAMPLES TUNED(CENTRE_GRID_MIN_SAMPLES, 100)

/* The compass search ends when its step is below this, in pixels. Lower, it takes more iterations
 * for no gain. Higher, the centre is less exact. Origin: 0.375 and 0.625 passed. */
#define CENTRE_MIN_STEP TUNED(CENTRE_MIN_STEP, 0.5F)

/* ---- Smoothing of the cells (regions.c) ---- */

/* Cells are averaged over a box in which a typical cell has this many photons. Lower, no cell of a
 * weak exposure is significantly dark. Higher, a thin holder is blurred away. Origin: a wholly dark
 * box needs over 25 expected photons to pass SEED_DEVIATIONS; 22.5 adds 27% more false pixels on
 * simulated frames; 37.5 lowers the overlap by 0.01 on real frames. */
#define SMOOTHING_PHOTONS TUNED(SMOOTHING_PHOTONS, 30.0F)

/* The largest radius of that box, in cells. Lower, the shadow is missed in the weakest exposures.
 * Higher, the box is wider than the beam stop and blurs it away. Origin: 4 and 8 were identical;
 * without a limit, the radius never stops growing if the typical cell has no photons. */
#define SMOOTHING_MAX_RADIUS TUNED(SMOOTHING_MAX_RADIUS, 6)

/* The photons of a typical cell are the median over about this many cells. With fewer, the median
 * is noisy. With more, it is slower. Origin: 1536 was identical; 2560 passed. */
#define SMOOTHING_SAMPLES TUNED(SMOOTHING_SAMPLES, 2048)

/* ---- Radial profile of the background (regions.c) ---- */

/* The most cells that a ring's median is taken from. With fewer, the profile is noisy. With more,
 * it is slower. Origin: 144 and 240 passed. */
#define RING_MAX_SAMPLES TUNED(RING_MAX_SAMPLES, 192)

/* A ring with fewer unshadowed cells than this takes the rate of the next ring out. It must be at
 * least 1. Lower, a few stray cells set a ring's rate. Higher, the small rings near the beam are
 * not measured. Origin: 4 and 8 passed. */
#define RING_MIN_SAMPLES TUNED(RING_MIN_SAMPLES, 6)

/* A ring also takes the rate of the next ring out if less than this fraction of its sampled cells
 * is unshadowed. Lower, the bright fringe of a beam stop sets the rate of the rings behind it.
 * Higher, a ring that is mostly shadowed is not measured. Origin: 0.15 and 0.25 passed. */
#define RING_MIN_FRACTION TUNED(RING_MIN_FRACTION, 0.2F)

/* A cell below this fraction of the rate just outside its ring is taken as shadowed, and is left
 * out of the ring's median. Lower, a centred beam stop becomes part of the background and is
 * missed. Higher, a true fall of the scattering towards the centre is marked as shadow. Origin:
 * 0.375 passed; 0.625 lowers the overlap by 0.05 and adds 1233% more false pixels on simulated
 * frames, and adds 22% more false pixels on real frames. */
#define RING_MIN_RATIO TUNED(RING_MIN_RATIO, 0.5F)

/* The rate just outside a ring is the median of this many rings. With fewer, a sharp powder ring
 * raises it, and the inside of that ring is marked. With more, it lags behind scattering that rises
 * steeply towards the beam. Origin: 8 adds 29% more false pixels on real frames; 12 passed. */
#define OUTER_RINGS TUNED(OUTER_RINGS, 10)

/* How often the profile is measured and the regions are found. It must be at least 1. With fewer,
 * the edge of the shadow lowers the profile. More passes take longer. Origin: 1 lowers the overlap
 * by 0.01 on real frames; 3 lowers the overlap by 0.01 and adds 21% more false pixels on real
 * frames. */
#define PROFILE_PASSES TUNED(PROFILE_PASSES, 2)

/* ---- Local correction of the background (regions.c) ---- */

/* The radius of the box filter that averages the correction, in cells. Lower, the correction is
 * noisy and follows the soft edge of a shadow. Higher, it cannot follow a module's gain or a wrong
 * centre. Origin: 4 and 6 passed. */
#define LOCAL_RADIUS TUNED(LOCAL_RADIUS, 5)

/* How often that box filter is applied. With fewer, the correction has steps and does not reach
 * into a wide shadow. With more, it is less local. Origin: two passes make a triangular filter; 1
 * adds 11% more false pixels on simulated frames; 3 passed. */
#define LOCAL_BOX_PASSES TUNED(LOCAL_BOX_PASSES, 2)

/* The weight of the uncorrected profile, as a fraction of the weight of a wholly unshadowed
 * neighbourhood. It must be above 0. Lower, a few distant cells set the background inside a shadow.
 * Higher, the correction is too weak beside a shadow. Origin: 0.015 and 0.025 passed. */
#define LOCAL_PRIOR_WEIGHT TUNED(LOCAL_PRIOR_WEIGHT, 0.02F)

/* In the correction, a cell's photons are clipped at this multiple of its expected photons, plus
 * the next two margins. Lower, the correction cannot raise the background. Higher, spots and
 * streaks raise it, and their surroundings look dark. Origin: 0.9 and 1.5 passed. */
#define LOCAL_CLIP_RATIO TUNED(LOCAL_CLIP_RATIO, 1.2F)

/* The margin of that clip for photon noise, in standard deviations. Lower, noise is cut off and the
 * background is too low. Higher, weak spots raise the background. Origin: 2.25 and 3.75 passed. */
#define LOCAL_CLIP_DEVIATIONS TUNED(LOCAL_CLIP_DEVIATIONS, 3.0F)

/* The fixed margin of that clip, in photons. Lower, single photons are cut off where a cell expects
 * almost none. Higher, weak spots raise the background there. Origin: 0.75 and 1.25 passed. */
#define LOCAL_CLIP_PHOTONS TUNED(LOCAL_CLIP_PHOTONS, 1.0F)

/* ---- Dark regions (regions.c) ---- */

/* A seed counts less than this fraction of its background. Lower, a beam stop that leaks is missed.
 * Higher, weak modules and translucent objects are marked. Origin: 0.225 passed; 0.375 adds 44%
 * more false pixels on simulated frames, and lowers the overlap by 0.05 and adds 52% more false
 * pixels on real frames. */
#define SEED_RATIO TUNED(SEED_RATIO, 0.3F)

/* A seed also lies this many standard deviations below its background. Lower, noise makes seeds.
 * Higher, the shadow is missed in weak exposures. Origin: Gaussian noise passes 5 deviations in
 * 0.02 of the 65536 cells of a frame; 3.75 adds 42% more false pixels on simulated frames; 6.25
 * lowers the overlap by 0.02 on real frames. */
#define SEED_DEVIATIONS TUNED(SEED_DEVIATIONS, 5.0F)

/* A region grows through cells that count less than this fraction of their background. Lower, the
 * region stops short of a thin holder. Higher, it spreads into dim areas that are not shadow.
 * Origin: just above OUTLINE_LEVEL, so that a region holds the outline; 0.4125 passed; 0.6875
 * lowers the overlap by 0.02 and adds 64% more false pixels on simulated frames, and lowers the
 * overlap by 0.02 on real frames. */
#define DARK_RATIO TUNED(DARK_RATIO, 0.55F)

/* Those cells also lie this many standard deviations below their background. Lower, a region
 * spreads through noise. Higher, a holder breaks up where the background is weak. Origin: 1.5 and
 * 2.5 passed. */
#define DARK_DEVIATIONS TUNED(DARK_DEVIATIONS, 2.0F)

/* The fewest seeds in a region. With fewer, a cluster of dead pixels is marked. With more, a small
 * beam stop is missed. Origin: 2 adds 15% more false pixels on simulated frames; 4 passed. */
#define REGION_MIN_SEEDS TUNED(REGION_MIN_SEEDS, 3)

/* Regions are dilated by this many cells, to take in the penumbra. Lower, the outline is cut off
 * and the penumbra lowers the background. Higher, the background is measured further from the
 * shadow, and more pixels must be decided. Origin: 1 passed; 3 adds 19% more false pixels on
 * simulated frames. */
#define REGION_MARGIN TUNED(REGION_MARGIN, 2)

/* ---- Outline (outline.c) ---- */

/* The outline lies at this fraction of the way from the rate behind the beam stop to the
 * background. Lower, the shadow shrinks. Higher, it grows. Origin: the definition of the shadow in
 * shadow.h; 0.375 lowers the overlap by 0.03 on simulated frames; 0.625 lowers the overlap by 0.05
 * and adds 173% more false pixels on simulated frames, and lowers the overlap by 0.10 and adds 14%
 * more false pixels on real frames. */
#define OUTLINE_LEVEL TUNED(OUTLINE_LEVEL, 0.5F)

/* The side of a tile, in cells. Lower, more time goes on the margins of the tiles. Higher, one
 * Gaussian has to serve both bright and dim areas. Origin: 9 and 15 passed. */
#define TILE_CELLS TUNED(TILE_CELLS, 12)

/* The Gaussian averages about this many photons per pixel of a cell's side. Lower, the outline is
 * ragged. Higher, corners and thin holders are rounded off. Origin: 165 and 275 passed. */
#define OUTLINE_PHOTONS TUNED(OUTLINE_PHOTONS, 220.0F)

/* The smallest standard deviation of the Gaussian, in pixels. Lower, single pixels make specks and
 * holes. Higher, the thinnest holders are rounded off. Origin: 0.9 and 1.5 passed. */
#define OUTLINE_MIN_SIGMA TUNED(OUTLINE_MIN_SIGMA, 1.2F)

/* The largest standard deviation of the Gaussian, in cells. Lower, the outline is ragged in weak
 * exposures. Higher, a holder of two or three cells is blurred away. Origin: 0.525 adds 11% more
 * false pixels on simulated frames; 0.875 passed. */
#define OUTLINE_MAX_SIGMA TUNED(OUTLINE_MAX_SIGMA, 0.7F)

/* The Gaussian is cut off at this many standard deviations. Lower, it smooths less than intended.
 * Higher, it is slower. Origin: 2.5 deviations hold 98.8% of the weight along each axis; 1.875 and
 * 3.125 passed. */
#define OUTLINE_RADIUS_SIGMAS TUNED(OUTLINE_RADIUS_SIGMAS, 2.5F)

/* The Gaussian is also cut off at this many pixels, which only a detector of over 22 megapixels
 * reaches. Lower, it smooths less than intended. Higher, such a detector takes longer. Origin: 24
 * and 40 were identical; on a constructed frame of 36 megapixels, lifting the limit left the
 * overlap at 0.97. */
#define OUTLINE_MAX_RADIUS TUNED(OUTLINE_MAX_RADIUS, 32)

/* A pixel's photons are clipped at its background plus this many standard deviations, plus the next
 * margin. Lower, noise is cut off and the shadow grows. Higher, a spot or a hot pixel makes a hole
 * in the shadow. Origin: 1.5 and 2.5 passed. */
#define OUTLINE_CLIP_DEVIATIONS TUNED(OUTLINE_CLIP_DEVIATIONS, 2.0F)

/* The fixed margin of that clip, in photons. Lower, single photons are cut off in weak exposures,
 * and the shadow grows. Higher, a hot pixel makes a hole there. Origin: 0.75 and 1.25 passed. */
#define OUTLINE_CLIP_PHOTONS TUNED(OUTLINE_CLIP_PHOTONS, 1.0F)
