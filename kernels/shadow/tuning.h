/* The constants that change the result of the shadow finder, by stage. docs/tuning.md explains the
 * origins, and how to change a value. */
#pragma once

#include "core/tuning.h"

/* ---- Cells (shadow.c, cells.c, pixels.h) ---- */

/* The number of cells along the side of a square detector. With fewer, a thin holder is diluted in
 * its cells. With more, each cell has fewer photons and the search is slower. Origin: most holders
 * are at least a hundredth of the detector wide, which is 2.5 cells. */
#define CELLS_PER_SIDE TUNED(CELLS_PER_SIDE, 256)

/* The smallest side of a cell, in pixels. Lower, the cells of a small detector are single noisy
 * pixels. Higher, a thin holder on such a detector is missed. Origin: chosen. */
#define MIN_CELL_SIZE TUNED(MIN_CELL_SIZE, 2)

/* The number of fine cells along the side of a cell. With fewer, edges are coarse on a large
 * detector. With more, they take longer to fit. Origin: a fine cell is one pixel on detectors of up
 * to 2 megapixels. */
#define FINE_CELLS TUNED(FINE_CELLS, 4)

/* A pixel's brightest frame is left out as a Bragg spot if it exceeds the mean of the other frames
 * by SPOT_PHOTONS plus this many standard deviations. Lower, ordinary noise is cut off and the
 * rates are too low. Higher, weak spots stay in. Origin: chosen. */
#define SPOT_DEVIATIONS TUNED(SPOT_DEVIATIONS, 4.0F)

/* The fixed part of that margin, in photons, which matters where the mean is near 0. Lower, single
 * photons are taken for spots. Higher, weak spots stay in. Origin: chosen. */
#define SPOT_PHOTONS TUNED(SPOT_PHOTONS, 4.0F)

/* The fewest frames in which a pixel is tested for a spot. Lower, the mean of the other frames
 * rests on a single reading. Higher, spots stay in short runs. Origin: chosen. */
#define SPOT_MIN_FRAMES TUNED(SPOT_MIN_FRAMES, 3)

/* ---- Offset and gain (response.c) ---- */

/* About this many patches are measured. With fewer, none lies behind the beam stop. With more, it
 * is slower. Origin: a stop that covers 0.25% of the frame gets MIN_DARK_PATCHES of them. */
#define N_PATCHES TUNED(N_PATCHES, 2000)

/* A patch is left out if its variance is over this multiple of the median. Lower, noise is cut off
 * and the gain is too low. Higher, spots and edges raise the gain. Origin: a variance from 16
 * differences passes 3 times its median by chance in under 1 of 1000 patches. */
#define PATCH_MAX_VARIANCE TUNED(PATCH_MAX_VARIANCE, 3.0)

/* Readings are photon counts if their variance is within this factor of their mean. Lower, a
 * counting detector with uneven pixels gets a gain. Higher, a CCD's gain is missed. Origin:
 * chosen. */
#define COUNTER_TOLERANCE TUNED(COUNTER_TOLERANCE, 1.4)

/* The dark patches must agree, but for an offset of this fraction of the typical mean. Lower, their
 * noise gives a counting detector an offset. Higher, a CCD's offset is missed. Origin: chosen. */
#define COUNTER_MAX_OFFSET TUNED(COUNTER_MAX_OFFSET, 0.05)

/* The dark patches' variance counts as at most this fraction of the typical one. Lower, the offset
 * is too high. Higher, read noise puts it far too low. Origin: chosen. */
#define MAX_VARIANCE_RATIO TUNED(MAX_VARIANCE_RATIO, 0.75)

/* The fewest patches that make the dark end of the line. With fewer, it is noisy. With more, it
 * takes in the edge of a small stop. Origin: chosen. */
#define MIN_DARK_PATCHES TUNED(MIN_DARK_PATCHES, 5)

/* Further patches are dark if they lie within this fraction of the way to the typical mean. Lower,
 * the dark end is noisy. Higher, the line is short and its slope unsure. Origin: chosen. */
#define DARK_PATCH_RANGE TUNED(DARK_PATCH_RANGE, 0.15)

/* If a stop seems to pass more than this fraction, the offset is raised. Lower, air scatter is
 * taken for an offset. Higher, opaque holders look half-clear. Origin: chosen. */
#define STOP_TRANSMISSION TUNED(STOP_TRANSMISSION, 0.15F)

/* The same fraction for readings that look like photon counts, which seldom have an offset. Lower,
 * a leaky stop gives one. Higher, a CCD whose read noise mimics counts keeps its offset. Origin:
 * chosen. */
#define COUNTER_STOP_TRANSMISSION TUNED(COUNTER_STOP_TRANSMISSION, 0.4F)

/* Such readings also need this many photons in a cell behind the stop. Lower, noise in a weak
 * exposure gives an offset. Higher, a small offset stays. Origin: chosen. */
#define OFFSET_MIN_PHOTONS TUNED(OFFSET_MIN_PHOTONS, 20.0F)

/* The offset is raised no further than the rate below which this fraction of the cells lie. Lower,
 * dead pixels limit it. Higher, the dimmest open cells become negative. Origin: chosen. */
#define OFFSET_QUANTILE TUNED(OFFSET_QUANTILE, 0.02F)

/* ---- Beam centre (centre.c) ---- */

/* Cells are averaged until a typical one has this many photons. Lower, noise hides the pattern.
 * Higher, rings are blurred. Origin: chosen. */
#define CENTRE_PHOTONS TUNED(CENTRE_PHOTONS, 10.0F)

/* The largest radius of that average, in cells. Lower, the weakest exposures stay noisy. Higher,
 * they take longer. Origin: chosen. */
#define CENTRE_MAX_SMOOTHING TUNED(CENTRE_MAX_SMOOTHING, 3)

/* Cells below this fraction of the upper quartile are left out. Lower, the edge of a flight tube
 * draws the centre to its own. Higher, the valleys between rings are lost. Origin: chosen. */
#define CENTRE_DARK_RATIO TUNED(CENTRE_DARK_RATIO, 0.2F)

/* About this many blocks serve the coarse search. With fewer, rings are blurred away. With more,
 * the search is slower. Origin: chosen. */
#define CENTRE_BLOCKS TUNED(CENTRE_BLOCKS, 1500)

/* The number of cells in the fine search. With fewer, the centre is less exact. With more, the
 * search is slower. Origin: chosen. */
#define CENTRE_SAMPLES TUNED(CENTRE_SAMPLES, 8192)

/* The number of steps across a square detector in the grid of centres. With fewer, the search can
 * start in the wrong minimum. The time grows with the square of this number. Origin: chosen. */
#define CENTRE_GRID_STEPS TUNED(CENTRE_GRID_STEPS, 10)

/* The most moves of one compass search. With fewer, it stops short of a distant centre. With more,
 * a featureless frame takes longer. Origin: chosen. */
#define CENTRE_MAX_MOVES TUNED(CENTRE_MAX_MOVES, 40)

/* The compass search ends when its step is below this, in pixels. Lower, it takes longer for no
 * gain. Higher, the centre is less exact. Origin: chosen. */
#define CENTRE_MIN_STEP TUNED(CENTRE_MIN_STEP, 0.25F)

/* Symmetry through the centre is tried if the radial profile leaves over this fraction of the
 * blocks' spread. Lower, it is tried needlessly. Higher, fibre patterns miss it. Origin: chosen. */
#define CENTRE_POOR_FIT TUNED(CENTRE_POOR_FIT, 0.25F)

/* That symmetry needs a cell opposite for this fraction of the samples. Lower, a corner that is
 * symmetric by chance wins. Higher, a centre near the edge is missed. Origin: chosen. */
#define CENTRE_MIN_OVERLAP TUNED(CENTRE_MIN_OVERLAP, 0.25F)

/* It is used if its cost is below this fraction of the radial one. Lower, fibre patterns get a
 * wrong centre. Higher, it replaces the more exact radial estimate. Origin: chosen. */
#define CENTRE_MIRROR_COST TUNED(CENTRE_MIRROR_COST, 0.7F)

/* An estimate is weak if the profile leaves over this fraction of the samples' spread. Lower, a
 * good centre is moved to a nearby shadow. Higher, a wrong one stays. Origin: chosen. */
#define CENTRE_WEAK_FIT TUNED(CENTRE_WEAK_FIT, 0.6F)

/* The estimate disagrees with a given centre if its cost is below this fraction of that centre's.
 * Lower, a wrong header goes unnoticed. Higher, an uneven background raises doubts. Origin:
 * chosen. */
#define CENTRE_BETTER_COST TUNED(CENTRE_BETTER_COST, 0.9F)

/* The same fraction if both centres lie behind the stop. Lower, a slightly wrong header goes
 * unnoticed. Higher, an uneven background raises doubts. Origin: chosen. */
#define CENTRE_BETTER_COST_IN_STOP TUNED(CENTRE_BETTER_COST_IN_STOP, 0.55F)

/* ---- Crowded spots (crowding.c) ---- */

/* A spot is taken out if a square that reaches this many cells to each side does not fit in it.
 * Lower, large spots stay. Higher, the bright halo round a stop is cut. Origin: chosen. */
#define CROWD_RADIUS TUNED(CROWD_RADIUS, 2)

/* A cell holds a spot if it exceeds the rate between the spots by this factor. Lower, uneven pixels
 * count as spots. Higher, the spots' tails raise the background. Origin: chosen. */
#define CROWD_RATIO TUNED(CROWD_RATIO, 1.3F)

/* It must also exceed that rate by this many standard deviations. Lower, noise counts as spots.
 * Higher, weak spots stay. Origin: an opening lies about 1.5 deviations below the mean, and noise
 * seldom passes 3.5 above it. */
#define CROWD_DEVIATIONS TUNED(CROWD_DEVIATIONS, 5.0F)

/* Spots are counted out to this fraction of the detector's side from the beam. Lower, the stop and
 * its halo decide. Higher, the empty outer part hides a crowded middle. Origin: chosen. */
#define CROWD_REACH TUNED(CROWD_REACH, 0.25F)

/* The frame is crowded if this fraction of those cells hold a spot. Lower, the few spots of any
 * crystal count, and soft stops shrink a little. Higher, spots raise the rings' medians. Origin:
 * simulated frames failed at about 0.5, and real frames with sharp rings also gain from 0.14 on. */
#define CROWD_MIN_SHARE TUNED(CROWD_MIN_SHARE, 0.12F)

/* ---- Rings (rings.c) ---- */

/* The most cells that a ring's median is taken from. With fewer, the profile is noisy. With more,
 * it is slower. Origin: chosen. */
#define RING_MAX_SAMPLES TUNED(RING_MAX_SAMPLES, 192)

/* A ring is measured if this fraction of its cells is unshadowed. Lower, the bright fringe of a
 * stop sets the rate of the rings behind it. Higher, a ring that is mostly shadowed is not
 * measured. Origin: chosen. */
#define RING_MIN_FRACTION TUNED(RING_MIN_FRACTION, 0.2F)

/* A ring's mean takes the cells within this many standard deviations of its median. Lower, single
 * photons are cut off in weak exposures. Higher, spots and shadows move it. Origin: chosen. */
#define RING_DEVIATIONS TUNED(RING_DEVIATIONS, 3.0F)

/* ---- The stop's rim (rim.c) ---- */

/* Out to this many cells, the profile is measured in fine cells. Lower, a small stop's rim is
 * blurred. Higher, it is slower. Origin: chosen. */
#define RIM_FINE_RADIUS TUNED(RIM_FINE_RADIUS, 12)

/* The largest radius of a stop, as a fraction of the detector's side. Lower, a large stop is
 * missed. Higher, the inner side of a solvent ring may be taken for one. Origin: chosen. */
#define RIM_MAX_RADIUS TUNED(RIM_MAX_RADIUS, 0.25F)

/* Rates are compared over windows of this fraction of the radius. Lower, a rise is lost in noise.
 * Higher, a leak or a ring falls into the window. Origin: chosen. */
#define RIM_WINDOW TUNED(RIM_WINDOW, 0.3F)

/* A point whose noise is over this fraction of its rate is averaged with its neighbours. Lower,
 * sharp rims are blurred. Higher, noise ends a rise early. Origin: chosen. */
#define RIM_MAX_NOISE TUNED(RIM_MAX_NOISE, 0.1F)

/* The profile rises if the inner window is below this fraction of the outer one. Lower, a stop is
 * missed under an offset that was set too low. Higher, ripples are examined. Origin: chosen. */
#define RIM_MAX_TRANSMISSION TUNED(RIM_MAX_TRANSMISSION, 0.9F)

/* The rise must also be this many standard deviations. Lower, noise makes rims. Higher, they are
 * missed in weak exposures. Origin: about 100 radii are tried, and Gaussian noise passes 4.5
 * deviations at 3 in a million. */
#define RIM_DEVIATIONS TUNED(RIM_DEVIATIONS, 4.5F)

/* A rise ends where its slope is below this fraction of its steepest. Lower, it runs on into the
 * pattern. Higher, a soft stop is too small. Origin: chosen. */
#define RIM_END_SLOPE TUNED(RIM_END_SLOPE, 0.2F)

/* It must by then have covered this fraction of the way to the rate that lasts. Lower, a step in a
 * soft edge ends it. Higher, it runs on into the pattern. Origin: chosen. */
#define RIM_MIN_CLIMB TUNED(RIM_MIN_CLIMB, 0.75F)

/* Beyond a rim, the profile keeps this fraction of the rise. Lower, a ring may be taken for a rim.
 * Higher, a half-clear stop in falling scattering is missed. Origin: chosen. */
#define RIM_LASTING TUNED(RIM_LASTING, 0.15F)

/* A rim is sharp if the middle half of its rise is within this fraction of its radius. Lower, a
 * leaky stop in steep scattering is missed. Higher, a broad ring passes for sharp. Origin: a
 * Gaussian ring that is narrow enough to pass has fallen again within the stretch that is
 * checked. */
#define RIM_SHARP_WIDTH TUNED(RIM_SHARP_WIDTH, 0.1F)

/* A sharp rim need only keep this fraction of its rise for half of its radius. Lower, a band of
 * powder rings may be taken for a rim. Higher, a stop with air scatter behind it is missed in
 * falling scattering. Origin: chosen. */
#define RIM_SHARP_LASTING TUNED(RIM_SHARP_LASTING, 0.4F)

/* The widest middle half of a rim's rise, as a fraction of the radius. Lower, a stop near the
 * sample is missed. Higher, a gradual fall towards the beam is masked. Origin: the softest stop of
 * the real frames has about 0.45. */
#define RIM_MAX_WIDTH TUNED(RIM_MAX_WIDTH, 0.6F)

/* A soft rise that is further out than this fraction of the detector's side may be a ring. Lower,
 * soft stops are missed. Higher, a frame with no stop is masked inside its first ring. Origin:
 * chosen. */
#define RIM_LARGE_RADIUS TUNED(RIM_LARGE_RADIUS, 0.04F)

/* It is no ring if the inside is below this fraction of the outside. Lower, large, soft stops are
 * missed. Higher, rings with a dark middle are masked. Origin: chosen. */
#define RIM_OPAQUE TUNED(RIM_OPAQUE, 0.02F)

/* ---- Background (background.c) ---- */

/* Near the stop, the background is at most this multiple of the rate at its rim. Lower, a soft stop
 * shrinks. Higher, the gap between the stop and a bright ring is masked. Origin: below 2, so that
 * the rate at the rim is never marked. */
#define RIM_MAX_BACKGROUND TUNED(RIM_MAX_BACKGROUND, 1.4F)

/* Rings are averaged until they have this many photons. Lower, the profile is noisy. Higher, it is
 * blurred. Origin: chosen. */
#define PROFILE_PHOTONS TUNED(PROFILE_PHOTONS, 200.0F)

/* The most rings to each side that are averaged, or allowed for a tilt. Lower, weak profiles are
 * noisy. Higher, broad rings are flattened. Origin: chosen. */
#define PROFILE_MAX_SMOOTHING TUNED(PROFILE_MAX_SMOOTHING, 8)

/* Peaks of up to twice this many rings are removed from the profile. Lower, gaps in a grainy ring
 * look dark. Higher, a holder is too narrow where it crosses a broad ring. Origin: chosen. */
#define PROFILE_OPENING TUNED(PROFILE_OPENING, 2)

/* A ring may lie this fraction of its radius out of place. Lower, the flanks of tilted rings look
 * dark. Higher, the background is too low on a slope. Origin: a tilt of 2 degrees moves the ring at
 * 30 degrees by 0.02 of its radius. */
#define PROFILE_TILT TUNED(PROFILE_TILT, 0.02F)

/* Cells are averaged over a box in which the background has this many photons. Lower, no cell of a
 * weak exposure is significantly dark. Higher, small shadows are blurred away. Origin: a wholly
 * dark box needs over 25 expected photons to pass SEED_DEVIATIONS. */
#define SMOOTHING_PHOTONS TUNED(SMOOTHING_PHOTONS, 30.0F)

/* The largest radius of that box, in cells. Lower, the shadow is missed in the weakest exposures.
 * Higher, the box is wider than the beam stop. Origin: chosen. */
#define SMOOTHING_MAX_RADIUS TUNED(SMOOTHING_MAX_RADIUS, 6)

/* The radius of the box filter that averages the local correction, in cells. Lower, the correction
 * is noisy and follows the soft edge of a shadow. Higher, it cannot follow a module's gain or a
 * lobe. Origin: chosen. */
#define LOCAL_RADIUS TUNED(LOCAL_RADIUS, 4)

/* The weight of the uncorrected profile, as a fraction of the weight of a wholly unshadowed
 * neighbourhood. It must be above 0. Lower, a few distant cells set the background inside a shadow.
 * Higher, the correction is too weak beside a shadow. Origin: chosen. */
#define LOCAL_PRIOR_WEIGHT TUNED(LOCAL_PRIOR_WEIGHT, 0.005F)

/* A cell's photons are clipped at this multiple of its expected photons, plus the next two margins.
 * Lower, the correction cannot raise the background. Higher, spots and streaks raise it, and their
 * surroundings look dark. Origin: chosen. */
#define LOCAL_CLIP_RATIO TUNED(LOCAL_CLIP_RATIO, 1.2F)

/* The margin of that clip for noise, in standard deviations. Lower, noise is cut off and the
 * background is too low. Higher, weak spots raise the background. Origin: chosen. */
#define LOCAL_CLIP_DEVIATIONS TUNED(LOCAL_CLIP_DEVIATIONS, 3.0F)

/* The fixed margin of that clip, in photons. Lower, single photons are cut off where a cell expects
 * almost none. Higher, weak spots raise the background there. Origin: chosen. */
#define LOCAL_CLIP_PHOTONS TUNED(LOCAL_CLIP_PHOTONS, 1.0F)

/* ---- Dark regions (regions.c) ---- */

/* A seed counts less than this fraction of its background, and so does whatever is called opaque.
 * Lower, a shadow that leaks is missed. Higher, weak modules are marked. Origin: chosen. */
#define SEED_RATIO TUNED(SEED_RATIO, 0.3F)

/* A seed also lies this many standard deviations below its background. Lower, noise makes seeds.
 * Higher, the shadow is missed in weak exposures. Origin: Gaussian noise passes 5 deviations in
 * 0.02 of the 65536 cells of a frame. */
#define SEED_DEVIATIONS TUNED(SEED_DEVIATIONS, 5.0F)

/* A region grows through cells that count less than this fraction of their background. Lower, the
 * region stops short of the outline. Higher, it spreads into dim areas that are not shadow. Origin:
 * just above OUTLINE_LEVEL, so that a region holds the outline. */
#define DARK_RATIO TUNED(DARK_RATIO, 0.55F)

/* Those cells also lie this many standard deviations below their background. Lower, a region
 * spreads through noise. Higher, it breaks up where the background is weak. Origin: chosen. */
#define DARK_DEVIATIONS TUNED(DARK_DEVIATIONS, 2.0F)

/* The fewest seeds in a region. With fewer, a few dead pixels make one. With more, a small beam
 * stop is missed. Origin: chosen. */
#define REGION_MIN_SEEDS TUNED(REGION_MIN_SEEDS, 3)

/* The fewest cells in a region that joins neither the stop nor a holder. With fewer, clusters of
 * dead pixels are marked. With more, small obstructions are missed. Origin: chosen. */
#define REGION_MIN_CELLS TUNED(REGION_MIN_CELLS, 12)

/* The background is measured no nearer to a region than this many cells. Lower, the penumbra lowers
 * it. Higher, it is less local, and separate regions join. Origin: chosen. */
#define REGION_MARGIN TUNED(REGION_MARGIN, 2)

/* The end of a shadow is the middle of its cells within this many cells of its tip. Lower, it lies
 * on the shadow's edge. Higher, it lies along the holder. Origin: chosen. */
#define TIP_RADIUS TUNED(TIP_RADIUS, 4)

/* An edge is measured from this many cells inside to this many outside. Lower, a penumbra is not
 * sharp. Higher, the flank of a lobe is. Origin: chosen. */
#define EDGE_REACH TUNED(EDGE_REACH, 2)

/* It is sharp if the inside is below this fraction of the outside. Lower, leaky shadows are missed.
 * Higher, the flank of a lobe is sharp. Origin: chosen. */
#define EDGE_RATIO TUNED(EDGE_RATIO, 0.45F)

/* The fraction of a shadow's edge that is sharp. Lower, the dim sectors of a pattern are marked.
 * Higher, shadows in weak exposures are missed. Origin: the dim sectors of the simulated fibre
 * patterns have about 0.3. */
#define EDGE_SHARP_SHARE TUNED(EDGE_SHARP_SHARE, 0.55F)

/* The same fraction for a region that is also dark across the beam. Lower, the lanes between arcs
 * are marked. Higher, the ends of a long stop are missed. Origin: chosen. */
#define EDGE_SHARP_SHARE_SYMMETRIC TUNED(EDGE_SHARP_SHARE_SYMMETRIC, 0.85F)

/* An obstruction is marked to this many cells inside its edge. Lower, open pixels along it are
 * marked. Higher, more of its shadow is left. Origin: chosen. */
#define OBSTRUCTION_INSET TUNED(OBSTRUCTION_INSET, 2)

/* ---- Tracing holders (holders.c) ---- */

/* The depth of a band, in cells. Lower, a band has too few photons. Higher, a slanting holder is
 * smeared. Origin: chosen. */
#define HOLDER_BAND_DEPTH TUNED(HOLDER_BAND_DEPTH, 6)

/* The fewest bands in a holder. It must be at least 2. With fewer, a blemish between the stop and a
 * near edge is a holder. With more, a short holder is not traced. Origin: chosen. */
#define HOLDER_MIN_BANDS TUNED(HOLDER_MIN_BANDS, 3)

/* The least error of a contrast, as a fraction of the ring's rate. Lower, a detector's own
 * unevenness scores in strong exposures. Higher, faint holders are missed. Origin: chosen. */
#define HOLDER_UNEVENNESS TUNED(HOLDER_UNEVENNESS, 0.01F)

/* A contrast is clipped at this fraction above its ring, plus the next margin. Lower, the bright
 * sides of a polarised pattern are flattened. Higher, spots make their surroundings look dark.
 * Origin: chosen. */
#define HOLDER_CLIP_RATIO TUNED(HOLDER_CLIP_RATIO, 0.3F)

/* The margin of that clip for noise, in standard deviations. Lower, noise is cut off. Higher, weak
 * spots count. Origin: chosen. */
#define HOLDER_CLIP_DEVIATIONS TUNED(HOLDER_CLIP_DEVIATIONS, 2.5F)

/* A clipped cell keeps this fraction of its weight. Lower, a bright flank counts for nothing.
 * Higher, spots push a holder's edges about. Origin: chosen. */
#define HOLDER_CLIPPED_WEIGHT TUNED(HOLDER_CLIPPED_WEIGHT, 0.25F)

/* What each band costs a path, in standard deviations. Lower, paths through noise score. Higher,
 * holders are missed in weak exposures. Origin: chosen. */
#define HOLDER_BAND_COST TUNED(HOLDER_BAND_COST, 0.6F)

/* The most that a band scores. Lower, the widths are not told apart. Higher, one dark patch makes a
 * path. Origin: chosen. */
#define HOLDER_BAND_SCORE TUNED(HOLDER_BAND_SCORE, 6.0F)

/* What moving one cell sideways costs a path. Lower, it wanders through noise. Higher, it loses a
 * bent holder. Origin: chosen. */
#define HOLDER_TURN_COST TUNED(HOLDER_TURN_COST, 0.4F)

/* The lowest score of a path whose edges are fitted. Lower, time goes on paths through noise.
 * Higher, short and faint holders are missed. Origin: chosen. */
#define HOLDER_MIN_SCORE TUNED(HOLDER_MIN_SCORE, 6.0F)

/* ---- A holder's edges (strip.c) ---- */

/* How often the edges are found and smoothed. With fewer, they stay near the path's width. More
 * passes take longer. Origin: chosen. */
#define STRIP_PASSES TUNED(STRIP_PASSES, 4)

/* The expected change of the levels along a strip, as a fraction of its depth. Lower, the edges
 * drift where the holder thins. Higher, they follow noise. Origin: chosen. */
#define STRIP_LEVEL_CHANGE TUNED(STRIP_LEVEL_CHANGE, 0.2F)

/* The least error of an edge at one knot, in cells. Lower, spots bend the strip. Higher, it cuts
 * corners. Origin: chosen. */
#define STRIP_EDGE_ERROR TUNED(STRIP_EDGE_ERROR, 0.15F)

/* The expected second difference of the strip's middle between knots, in cells. Lower, it cuts the
 * corners of a bent holder. Higher, it wanders in weak exposures. Origin: chosen. */
#define STRIP_BEND TUNED(STRIP_BEND, 0.2F)

/* The same for its half-width. Lower, it can only taper evenly. Higher, its width follows noise.
 * Origin: chosen. */
#define STRIP_WIDTH_BEND TUNED(STRIP_WIDTH_BEND, 0.03F)

/* With fewer photons than this in a cell, the edges lie at the next level. Lower, weak holders are
 * too wide. Higher, more holders are a little narrow. Origin: chosen. */
#define STRIP_WEAK_PHOTONS TUNED(STRIP_WEAK_PHOTONS, 10.0F)

/* That level, as a fraction of the way from inside to outside. Lower, the penumbra is left open.
 * Higher, dim patches beside the holder widen it. Origin: on the weakest real frame, 0.5 gave an
 * overlap of 0.74 and 0.38 one of 0.85. */
#define STRIP_WEAK_LEVEL TUNED(STRIP_WEAK_LEVEL, 0.38F)

/* A holder's mean depth is at least this many standard deviations. Lower, the best of many paths
 * through noise passes. Higher, holders are missed in weak exposures. Origin: chosen. */
#define STRIP_DEVIATIONS TUNED(STRIP_DEVIATIONS, 7.0F)

/* Its two flanks differ by less than this fraction of its depth. Lower, a holder on a slope is
 * refused. Higher, the edge of a dim area passes. Origin: chosen. */
#define STRIP_MAX_STEP TUNED(STRIP_MAX_STEP, 0.7F)

/* Beyond the flanks, the rate rises by less than this fraction of the depth. Lower, soft holders
 * are refused. Higher, the valley between two lobes passes. Origin: chosen. */
#define STRIP_MAX_RISE TUNED(STRIP_MAX_RISE, 0.18F)

/* Measured from beyond the flanks, it keeps this fraction of its depth. Lower, the lane between two
 * streaks passes. Higher, a holder along a bright lobe is refused. Origin: chosen. */
#define STRIP_MIN_FAR_DEPTH TUNED(STRIP_MIN_FAR_DEPTH, 0.75F)

/* The fraction of its knots that show it. Lower, separate dim patches join into a holder. Higher, a
 * partly hidden holder is refused. Origin: chosen. */
#define STRIP_MIN_SEEN TUNED(STRIP_MIN_SEEN, 0.75F)

/* A knot is not marked if its depth is this many standard deviations below half of the usual one.
 * Lower, noise breaks a holder. Higher, the strip is marked where it cuts a corner. Origin:
 * chosen. */
#define STRIP_ABSENT_DEVIATIONS TUNED(STRIP_ABSENT_DEVIATIONS, 4.0F)

/* One end of a faint holder is at most this many times as wide as the other, and twice that for a
 * dark one. Lower, tapering holders are refused. Higher, faint wedges pass. Origin: chosen. */
#define STRIP_MAX_TAPER TUNED(STRIP_MAX_TAPER, 2.0F)

/* A faint holder absorbs at least this fraction of the background for each cell of its width.
 * Lower, the uneven response of a flat panel passes. Higher, wide, half-clear holders are refused.
 * Origin: the faintest holder of the real frames has 0.015, and a false one had 0.001. */
#define STRIP_DEPTH_PER_WIDTH TUNED(STRIP_DEPTH_PER_WIDTH, 0.006F)

/* A strip of fewer pixels than this may be a seam between tiles. Lower, seams are marked. Higher,
 * more holders that follow a row are missed. Origin: chosen. */
#define SEAM_MAX_WIDTH TUNED(SEAM_MAX_WIDTH, 4.0F)

/* It is one if it keeps to its row or column within this many pixels. Lower, noise in the fit lets
 * seams pass. Higher, nearly upright wires are missed. Origin: chosen. */
#define SEAM_MAX_DRIFT TUNED(SEAM_MAX_DRIFT, 1.0F)

/* ---- Outline (outline.c) ---- */

/* The outline lies at this fraction of the way from the rate in the shadow to the background.
 * Lower, the shadow shrinks. Higher, it grows. Origin: the definition of the shadow in shadow.h. */
#define OUTLINE_LEVEL TUNED(OUTLINE_LEVEL, 0.5F)

/* With fewer photons than this in a cell, a holder's fitted edge replaces the outline. Lower, the
 * outline is ragged. Higher, bumps on a holder are missed. Origin: chosen. */
#define OUTLINE_HOLDER_PHOTONS TUNED(OUTLINE_HOLDER_PHOTONS, 60.0F)

/* The side of a tile, in cells. Lower, more time goes on the margins of the tiles. Higher, one
 * Gaussian has to serve both bright and dim areas. Origin: chosen. */
#define TILE_CELLS TUNED(TILE_CELLS, 12)

/* The Gaussian averages about this many photons per pixel of a cell's side. Lower, the outline is
 * ragged. Higher, corners are rounded off. Origin: chosen. */
#define OUTLINE_PHOTONS TUNED(OUTLINE_PHOTONS, 220.0F)

/* The smallest standard deviation of the Gaussian, in pixels. Lower, single pixels make specks and
 * holes. Higher, corners are rounded off. Origin: chosen. */
#define OUTLINE_MIN_SIGMA TUNED(OUTLINE_MIN_SIGMA, 1.2F)

/* Its largest standard deviation, in cells. Lower, the outline is ragged in weak exposures. Higher,
 * narrow shadows are blurred away. Origin: chosen. */
#define OUTLINE_MAX_SIGMA TUNED(OUTLINE_MAX_SIGMA, 1.2F)

/* Its largest standard deviation as a fraction of the stop's radius. Lower, a small stop is ragged.
 * Higher, it shrinks. Origin: a Gaussian shrinks a disc's radius by half the square of this
 * fraction, which is 1%. */
#define OUTLINE_STOP_SIGMA TUNED(OUTLINE_STOP_SIGMA, 0.15F)

/* The Gaussian is cut off at this many standard deviations. Lower, it smooths less than intended.
 * Higher, it is slower. Origin: 2.5 deviations hold 98.8% of the weight along each axis. */
#define OUTLINE_RADIUS_SIGMAS TUNED(OUTLINE_RADIUS_SIGMAS, 2.5F)

/* The Gaussian is also cut off at this many pixels. Lower, it smooths less than intended on a large
 * detector. Higher, such a detector takes longer. Origin: chosen. */
#define OUTLINE_MAX_RADIUS TUNED(OUTLINE_MAX_RADIUS, 32)

/* A pixel's photons are clipped at its background plus this many standard deviations, plus the next
 * margin. Lower, noise is cut off and the shadow grows. Higher, a spot or a hot pixel makes a hole
 * in the shadow. Origin: chosen. */
#define OUTLINE_CLIP_DEVIATIONS TUNED(OUTLINE_CLIP_DEVIATIONS, 2.0F)

/* The fixed margin of that clip, in photons. Lower, single photons are cut off in weak exposures,
 * and the shadow grows. Higher, a hot pixel makes a hole there. Origin: chosen. */
#define OUTLINE_CLIP_PHOTONS TUNED(OUTLINE_CLIP_PHOTONS, 1.0F)

/* ---- Doubts (shadow.c) ---- */

/* There are too few counts if a cell along the shadow has fewer photons than this. Lower, rough
 * outlines pass unremarked. Higher, good ones are doubted. Origin: on simulated frames, the overlap
 * falls to about 0.9 below it. */
#define DOUBT_MIN_PHOTONS TUNED(DOUBT_MIN_PHOTONS, 5.0F)

/* Centres disagree only if they are over this many cells apart, and a stop is expected this near to
 * the beam. Lower, tilted detectors raise doubts. Higher, wrong headers pass. Origin: chosen. */
#define DOUBT_CENTRE_CELLS TUNED(DOUBT_CENTRE_CELLS, 3)

/* The largest plausible fraction of the frame in shadow. Lower, large obstructions raise doubts.
 * Higher, gross errors pass. Origin: chosen. */
#define DOUBT_MAX_SHARE TUNED(DOUBT_MAX_SHARE, 0.25)
