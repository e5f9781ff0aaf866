/* The constants that change the results of shape matching, by stage. core/tuning.h explains
 * TUNED(), and search/search.h lists the stages of a search. This header is not installed.
 *
 * A pixel is one of the pyramid level in use, unless an entry names another. The rim is the model's
 * edge point farthest from its anchor. Numbers that the installed headers state as part of a
 * kernel's definition, such as the 64 directions, are not tunable and stay with those kernels. */
#pragma once

#include "core/tuning.h"

/* ---- The orientation pyramid: pyramid/, dsp/pixels.h ---- */

/* The approximate number of 2x2 blocks, along each side of a frame, from which its noise is
 * estimated. If it is lower, the estimate varies more from frame to frame, and so does the
 * automatic min-contrast. If it is higher, the estimate takes longer. Origin: 36 loses 1 part; 60
 * passed. */
#define NOISE_SAMPLES_PER_SIDE TUNED(NOISE_SAMPLES_PER_SIDE, 48)

/* The automatic min-contrast, in standard deviations of the gradient's noise. If it is lower, noise
 * gets directions, which adds candidates and time. If it is higher, faint parts in a noisy frame
 * are missed. Origin: 2.25 loses 1 part; 3.75 loses 3 parts. */
#define CONTRAST_NOISE_FACTOR TUNED(CONTRAST_NOISE_FACTOR, 3.0F)

/* The lowest automatic min-contrast, in 8-bit grey levels. If it is lower, rounding decides the
 * directions in smooth shading. If it is higher, faint parts in a clean frame are missed. Origin:
 * 1.5 passed; 2.5 raises the RMS of the hard searches by 18%. */
#define CONTRAST_MIN_AUTOMATIC TUNED(CONTRAST_MIN_AUTOMATIC, 2.0F)

/* The automatic spread-radius, in pixels. It cannot be lower, and the pyramid already widens each
 * edge. If it is higher, spreading adds mostly chance hits, and the descent searches more windows.
 * Origin: 1 loses 2 parts. */
#define SPREAD_AUTOMATIC_RADIUS TUNED(SPREAD_AUTOMATIC_RADIUS, 0)

/* ---- The grid of angles and scales: search/plan.c ---- */

/* The distance that one automatic step of angle or scale moves the rim, in pixels of the top level.
 * If it is lower, there are more variants to store and score. If it is higher, parts between two
 * steps are missed. Origin: 0.4875 loses 4 parts; 0.8125 loses 3 parts, adds 27 false matches and
 * raises the RMS of the hard searches by 40%. */
#define GRID_STEP TUNED(GRID_STEP, 0.65)

/* The largest automatic angle step, in degrees. If it is lower, small models get more variants. If
 * it is higher, their features' directions lie too far from the frame's. Origin: one direction is
 * 5.6 degrees wide; 3.75 and 6.25 passed. */
#define GRID_MAX_ANGLE_STEP TUNED(GRID_MAX_ANGLE_STEP, 5.0)

/* The number of angles in a full turn is multiplied by this before it is rounded up to a multiple
 * that includes the right angles. If it is lower, the steps are wider than GRID_STEP. If it is
 * higher, a count just past a multiple costs a whole further multiple. Origin: 0.7125 loses 1 part
 * and raises the RMS of the hard searches by 69%; 0.975 passed. */
#define GRID_FULL_TURN_FRACTION TUNED(GRID_FULL_TURN_FRACTION, 0.95)

/* The amount added to log2 of a plan's middle scale before it is rounded down to the plan's shift
 * in pyramid levels, in octaves. If it is lower, large scales are searched at a finer level, which
 * is slower. If it is higher, small scales are searched at a level that has lost their edges.
 * Origin: 0.5 would round to the nearest level; 0.3 and 0.5 were identical. */
#define GRID_OCTAVE_ROUNDING TUNED(GRID_OCTAVE_ROUNDING, 0.4)

/* The top level scores one scale in this many. If it is lower, the top level scores more variants.
 * If it is higher, parts between two scales are missed. The layout of the top variants is written
 * for 2. Origin: the top level's pixels are twice the size of the middle level's. */
#define GRID_TOP_SCALE_FACTOR 2

/* The number of features of a middle-level variant, per feature of a top-level one. It sizes
 * arrays. If it is lower, more false candidates reach the fit. If it is higher, the descent takes
 * longer. Origin: a contour has twice as many pixels at the middle level. */
#define GRID_MIDDLE_FEATURE_FACTOR 2

/* The number of directions in which the model is pushed over a straight border, to find how far
 * outside the frame its anchor can lie. If it is lower, that distance is underestimated, and parts
 * on the border are missed. If it is higher, planning takes longer. Origin: 18 and 30 were
 * identical. */
#define OVERHANG_DIRECTIONS TUNED(OVERHANG_DIRECTIONS, 24)

/* The number of visible fractions for which that distance is tabulated. It sizes an array. If it is
 * lower, a wider margin round the frame is searched. If it is higher, the table is larger. Origin:
 * not measured. */
#define OVERHANG_STEPS 20

/* ---- The top level: search/top.c ---- */

/* The top level and the descent treat a lower min-score as this one. If it is lower, they pass
 * candidates that are mostly chance. If it is higher, a low min-score does not find heavily
 * occluded parts. Origin: 0.15 and 0.25 were identical; on constructed inputs with a min-score down
 * to 0.1, 0 adds work and finds no further part. */
#define COARSE_MIN_SCORE TUNED(COARSE_MIN_SCORE, 0.2F)

/* The score that a top-level peak needs, as a fraction of min-score, which allows for rounding to
 * the grid. If it is lower, more candidates pass and the search is slower. If it is higher, parts
 * that score near min-score are missed. Origin: 0.57 and 0.95 passed. */
#define TOP_SCORE_FRACTION_SIGNED TUNED(TOP_SCORE_FRACTION_SIGNED, 0.76F)

/* The background-corrected score that a top-level peak needs, as a fraction of min-score. If it is
 * lower, texture gives more candidates. If it is higher, parts in dense clutter are missed. Origin:
 * on plain ground, TOP_SCORE_FRACTION_SIGNED asks for more. On constructed inputs with 572 parts
 * that are 38% to 50% hidden in clutter, 0.6 finds 499; 0.57 finds 501; 0.48 finds 503, and has
 * three times the peaks. */
#define TOP_RESCORED_FRACTION_SIGNED TUNED(TOP_RESCORED_FRACTION_SIGNED, 0.6F)

/* The score that a top-level peak needs with polarity=any, as a fraction of min-score. The unsigned
 * form sets no neighbouring bins, so fewer features hit. If it is lower, more candidates pass. If
 * it is higher, parts that score near min-score are missed. Origin: 0.375 was identical; 0.625
 * passed. */
#define TOP_SCORE_FRACTION_UNSIGNED TUNED(TOP_SCORE_FRACTION_UNSIGNED, 0.5F)

/* The background-corrected score that a top-level peak needs with polarity=any, as a fraction of
 * min-score. If it is lower, texture gives more candidates. If it is higher, parts in dense clutter
 * are missed. Origin: 0.255 and 0.425 passed. */
#define TOP_RESCORED_FRACTION_UNSIGNED TUNED(TOP_RESCORED_FRACTION_UNSIGNED, 0.34F)

/* A position is given up after half of the features, spread evenly, unless they reach this fraction
 * of the score that a peak needs; below 1. If it is lower, more positions are scored in full. If it
 * is higher, parts that score near min-score are missed. Origin: neighbouring features mostly hit
 * together; on those constructed inputs, 0.92 loses no part and 3% of the peaks. */
#define TOP_SCREEN_FRACTION TUNED(TOP_SCREEN_FRACTION, 0.92F)

/* No position is given up early if that half has fewer features than this. If it is lower, chance
 * decides whether a partly hidden part passes. If it is higher, small models take longer. Origin:
 * half of TRAIN_MIN_TOP_EDGES, in whole groups of eight. */
#define TOP_SCREEN_MIN_FEATURES TUNED(TOP_SCREEN_MIN_FEATURES, 24)

/* The margin round a search region, beyond the distance from the model's origin to its anchor, in
 * pixels of the top level. If it is lower, parts at the region's border are missed. If it is
 * higher, a larger area is scored. Origin: 3 and 5 were identical; on constructed inputs, 0 loses
 * parts in a region of 2 by 2 pixels. */
#define TOP_REGION_MARGIN TUNED(TOP_REGION_MARGIN, 4)

/* ---- The descent to the middle level: search/descend.c ---- */

/* The agreement of two directions, from 0 to 15, indexed by their difference plus 7, in 64ths of a
 * turn. It initialises the vector kernels' look-up tables. If it is lower away from the centre,
 * noise and the grid's rounding lose true parts. If it is higher there, texture scores as well as a
 * part. Origin: a parabola that reaches 0 at about 30 degrees, the fit's tolerance of direction. */
#define DESCENT_AGREEMENT                                     \
    {                                                         \
        0, 0, 2, 7, 10, 13, 14, 15, 14, 13, 10, 7, 2, 0, 0, 0 \
    }

/* The score that a candidate needs at the middle level, as a fraction of min-score, which allows
 * for rounding to the grid. If it is lower, more candidates are fitted. If it is higher, parts that
 * score near min-score are missed. Origin: 0.525 passed; 0.875 loses 1 part. */
#define DESCENT_SCORE_FRACTION TUNED(DESCENT_SCORE_FRACTION, 0.7F)

/* The fraction of its score that a part is assumed to keep one angle step off its pose. A candidate
 * below this fraction of the threshold is dropped at once. If it is lower, hopeless candidates are
 * climbed. If it is higher, parts between two angles are missed. Origin: 0.525 and 0.875 passed. */
#define DESCENT_NEXT_ANGLE_FRACTION TUNED(DESCENT_NEXT_ANGLE_FRACTION, 0.7F)

/* The fraction of its score that a part is assumed to keep one scale step off its pose. Below this
 * fraction of the threshold, no other scale is tried. If it is lower, hopeless candidates are
 * climbed. If it is higher, parts between two scales are missed. Origin: 0.6 and 0.9 passed. */
#define DESCENT_NEXT_SCALE_FRACTION TUNED(DESCENT_NEXT_SCALE_FRACTION, 0.8F)

/* The stride at which the angles that a peak stands for are first tried, in grid steps; at least 1.
 * If it is lower, more windows are scored. If it is higher, parts are missed when
 * coarse-angle-factor is large. Origin: every angle is then within one step of a tried one, as
 * DESCENT_NEXT_ANGLE_FRACTION assumes; 1 raises the RMS of the hard searches by 51%; 3 passed. */
#define DESCENT_ANGLE_STRIDE TUNED(DESCENT_ANGLE_STRIDE, 2)

/* The most grid steps of hill climbing, in angle and again in scale; at least 1. If it is lower,
 * the fit starts further from the pose. If it is higher, candidates on round contours wander and
 * cost more. Origin: 2 loses 1 part and raises the RMS of the hard searches by 23%; 4 raises the
 * RMS of the hard searches by 51%. */
#define DESCENT_MAX_STEPS TUNED(DESCENT_MAX_STEPS, 3)

/* A candidate is not fitted if one that scores as well lies within this many pixels, angle steps
 * and scale steps; at least 1. If it is lower, the same part is fitted several times. If it is
 * higher, a wrong candidate can displace the right one. Origin: the neighbouring point of the grid;
 * 0 fails an assertion; 2 passed. */
#define DESCENT_DUPLICATE_DISTANCE TUNED(DESCENT_DUPLICATE_DISTANCE, 1)

/* A candidate of a nearly round part stands for all its angles if it scores at least this. If it is
 * lower, the right angle of a part with a rich face is not fitted. If it is higher, each ring is
 * fitted many times. Origin: not measured. */
#define DESCENT_MIN_ROUND_SCORE TUNED(DESCENT_MIN_ROUND_SCORE, 0.8F)

/* ---- Alignment by robust least squares: model/align.c ---- */

/* How far a probe looks for its edge once the pose is close, in whole pixels; 1 to EDGE_MAX_REACH.
 * It cannot be lower. If it is higher, probes cost more and catch neighbouring edges. Origin: the
 * shortest probe that covers ALIGN_INLIER_TOLERANCE; 0 loses 14 parts, adds 1 false match and
 * raises the RMS of the photos by 33%; 2 loses 1 part and raises the RMS of the hard searches by
 * 56%. */
#define ALIGN_REACH TUNED(ALIGN_REACH, 1)

/* A model's edge counts as found if the frame's edge lies within this many pixels. If it is lower,
 * noise and small differences between parts lower the score. If it is higher, texture and similar
 * parts score well. Origin: 0.75 loses 2 parts, adds 5 false matches and raises the RMS of the
 * suites by 27%; 1.25 loses 2 parts, adds 6 false matches and raises the RMS of the hard searches
 * by 22%. */
#define ALIGN_FOUND_TOLERANCE TUNED(ALIGN_FOUND_TOLERANCE, 1.0F)

/* The final width of Tukey's biweight, beyond which a residual has no weight, in pixels. If it is
 * lower, good edges are ignored and the fit converges slowly. If it is higher, clutter beside the
 * part pulls the pose. Origin: 0.9375 loses 1 part; 1.562 loses 1 part and raises the RMS of the
 * hard searches by 62%. */
#define ALIGN_INLIER_TOLERANCE TUNED(ALIGN_INLIER_TOLERANCE, 1.25F)

/* The tangent of the largest angle between a model's edge and the frame's. If it is lower, noisy
 * edges and corners are not found. If it is higher, texture counts as edges. Origin: tan(30
 * degrees); 0.4328 loses 3 parts; 0.7213 loses 1 part, adds 40 false matches and raises the RMS of
 * the hard searches by 33%. */
#define ALIGN_MAX_DIRECTION_ERROR TUNED(ALIGN_MAX_DIRECTION_ERROR, 0.577F)

/* Within this many pixels of the frame's border, the repeated border pixels bias an edge inwards.
 * If it is lower, that bias reaches the pose. If it is higher, a part on the border is fitted on
 * fewer edges. Origin: a probe samples 2 pixels to each side of a slope peak; 1.5 and 2.5
 * passed. */
#define ALIGN_BORDER_MARGIN TUNED(ALIGN_BORDER_MARGIN, 2.0F)

/* The weight of an edge within that margin, where other edges have 1; above 0. If it is lower, a
 * part that fills the frame is held by the damping alone. If it is higher, the border's bias
 * reaches the pose. Origin: 0.0375 and 0.0625 passed. */
#define ALIGN_BORDER_WEIGHT TUNED(ALIGN_BORDER_WEIGHT, 0.05F)

/* The first width of the biweight, in multiples of the probes' reach. If it is lower, a pose that
 * starts far off ignores its true edges. If it is higher, outliers pull the first solution. Origin:
 * 1.5 loses 1 part; 2.5 loses 1 part and raises the RMS of the hard searches by 51%. */
#define ALIGN_FIRST_WIDTH_FACTOR TUNED(ALIGN_FIRST_WIDTH_FACTOR, 2.0F)

/* The number of weighted solutions per measurement. The widths are the first one, the geometric
 * mean, and then ALIGN_INLIER_TOLERANCE. If it is lower, the weights never narrow to that
 * tolerance. If it is higher, each fit takes longer. Origin: one for each of the three widths; 2
 * loses 2 parts and raises the RMS of the hard searches by 77%; 4 raises the RMS of the hard
 * searches by 50%. */
#define ALIGN_REWEIGHTINGS TUNED(ALIGN_REWEIGHTINGS, 3)

/* The width of the biweight in a tightening pass, in multiples of the RMS residual. If it is lower,
 * good edges are ignored and the pose is noisier. If it is higher, edges that touch a neighbouring
 * object bias the pose. Origin: 2.625 and 4.375 passed. */
#define ALIGN_TIGHT_WIDTH_FACTOR TUNED(ALIGN_TIGHT_WIDTH_FACTOR, 3.5F)

/* The narrowest width of the biweight in a tightening pass, in pixels. If it is lower, a clean
 * frame is fitted on a chance subset of its edges. If it is higher, small outliers bias the pose in
 * a clean frame. Origin: 0.1125 and 0.1875 passed. */
#define ALIGN_MIN_WIDTH TUNED(ALIGN_MIN_WIDTH, 0.15F)

/* The damping of the normal equations, as a fraction of the edges' total weight. It holds still
 * what the edges leave open, such as a ring's angle. If it is lower, noise moves such a pose. If it
 * is higher, weakly constrained poses converge slowly. Origin: 0.0015 raises the RMS of the hard
 * searches by 34%; 0.0025 passed. */
#define ALIGN_DAMPING TUNED(ALIGN_DAMPING, 2e-3)

/* The damping that is added whatever the edges' weight, in units of one edge's weight. If it is
 * lower, at 0, the equations are singular when no edge is found. If it is higher, a fit on few
 * edges converges slowly. Origin: any value far below one edge's weight serves; 0.00075 and 0.00125
 * passed. */
#define ALIGN_MIN_DAMPING TUNED(ALIGN_MIN_DAMPING, 1e-3)

/* One solution multiplies or divides the scale by at most 1 plus this fraction. If it is lower,
 * very small models need more iterations. If it is higher, a false candidate can collapse or grow
 * without bound. Origin: 0.1875 and 0.3125 passed. */
#define ALIGN_MAX_SCALE_CHANGE TUNED(ALIGN_MAX_SCALE_CHANGE, 0.25)

/* Alignment has converged when an iteration moves the rim by less than this many pixels. If it is
 * lower, each candidate takes more iterations. If it is higher, the score is taken before the edges
 * are within reach. Origin: 0.3 and 0.5 passed. */
#define ALIGN_CONVERGED_MOVE TUNED(ALIGN_CONVERGED_MOVE, 0.4F)

/* The most iterations of measuring and solving in one alignment; at least 1. If it is lower,
 * candidates that start far off are lost. If it is higher, false candidates take longer. Origin: 3
 * passed; 5 loses 1 part. */
#define ALIGN_MAX_ITERATIONS TUNED(ALIGN_MAX_ITERATIONS, 4)

/* ---- Non-rigid alignment: model/nonrigid.c ---- */

/* The pull of each term of a deformation towards 0, in units of one edge's weight per squared pixel
 * of the biweight's width. If it is lower, terms that the edges leave open follow the noise. If it
 * is higher, a true deformation is underestimated. Origin: not measured. */
#define NONRIGID_RIDGE TUNED(NONRIGID_RIDGE, 0.1)

/* The RMS residual that a sharp, rigid part leaves through the pixel grid alone, in pixels. Gains
 * below it do not count when terms are chosen. If it is lower, rigid parts get terms and a noisier
 * pose. If it is higher, a slight stretch biases the pose. Origin: not measured. */
#define NONRIGID_MIN_RMS TUNED(NONRIGID_MIN_RMS, 0.03F)

/* The fraction by which each further unknown must lower the mean squared residual. It
 * stands for errors that neighbouring edges share, which more edges do not average out. If it is
 * lower, rigid parts get terms. If it is higher, deformations in noisy frames go unfitted. Origin:
 * not measured. */
#define NONRIGID_PRICE TUNED(NONRIGID_PRICE, 0.08)

/* That price rises by this number divided by the number of edges found. If it is lower, small
 * models get terms by chance. If it is higher, their deformations go unfitted. Origin: not
 * measured. */
#define NONRIGID_PRICE_POINTS TUNED(NONRIGID_PRICE_POINTS, 10.0)

/* Perspective is fitted only if a move and a stretch leave this share of its squared effect on the
 * edges unexplained. If it is lower, a shadow on a round part moves its origin by pixels. If it is
 * higher, compact parts under a tilt get no perspective. Origin: the share is 0 for a circle, and
 * 0.25 for a square. */
#define NONRIGID_MIN_OWN_TILT TUNED(NONRIGID_MIN_OWN_TILT, 0.02)

/* The weighted solutions with which a rigid pose is fitted for comparison with a deformed one. If
 * it is lower, the rigid pose is still pulled by its outliers. If it is higher, deformed parts take
 * longer. Origin: not measured. */
#define NONRIGID_PLAIN_PASSES TUNED(NONRIGID_PLAIN_PASSES, 3)

/* At level 0, the deformed and the rigid pose are compared by the edges that each brings within
 * this fraction of the biweight's last width. If it is lower, noise decides. If it is higher,
 * slight deformations go unfitted. Origin: not measured. */
#define NONRIGID_INLIER_FRACTION TUNED(NONRIGID_INLIER_FRACTION, 0.6F)

/* The deformation is kept only if it gains more than this fraction of the edges there. If it is
 * lower, rigid parts bend towards their neighbours. If it is higher, the ends of a thin bar cannot
 * show that it is longer. Origin: not measured. */
#define NONRIGID_MIN_INLIER_GAIN TUNED(NONRIGID_MIN_INLIER_GAIN, 0.04F)

/* The most that one term of a deformation moves the rim, as a fraction of the rim's distance; below
 * 0.25, so that the transform stays invertible. If it is lower, steeply tilted parts are lost. If
 * it is higher, false candidates bend further. Origin: not measured. */
#define NONRIGID_MAX_TERM TUNED(NONRIGID_MAX_TERM, 0.2)

/* The most iterations of measuring and solving in one non-rigid alignment; at least 1. If it is
 * lower, strongly deformed parts are lost. If it is higher, false candidates take longer. Origin:
 * not measured. */
#define NONRIGID_MAX_ITERATIONS TUNED(NONRIGID_MAX_ITERATIONS, 5)

/* ---- The fit: search/fit.c ---- */

/* The number of edge points in a candidate's first, long-range measurement. If it is lower,
 * occluded parts are dropped by chance. If it is higher, false candidates take longer. Origin: 48
 * loses 1 part; 80 raises the RMS of the hard searches by 37%. */
#define CAPTURE_POINTS TUNED(CAPTURE_POINTS, 64)

/* The reach of that measurement if the fit runs at the middle level, in whole pixels; 1 to
 * EDGE_MAX_REACH, which is the reach at a finer level. If it is lower, candidates between grid
 * points are lost. If it is higher, neighbouring edges capture the fit. Origin: 1 passed; 3 loses 1
 * part. */
#define CAPTURE_REACH TUNED(CAPTURE_REACH, 2)

/* A candidate is dropped if its first measurement finds less than this fraction of min-score. If it
 * is lower, more false candidates get a full fit. If it is higher, parts that score near min-score
 * are missed. Origin: 0.525 and 0.875 passed. */
#define CAPTURE_SCORE_FRACTION TUNED(CAPTURE_SCORE_FRACTION, 0.7F)

/* The rigid and the non-rigid solution of that measurement are compared by the fraction of edges
 * that each brings within this many pixels. If it is lower, noise decides. If it is higher, a rigid
 * pose that is a compromise seems as good as the true deformation. Origin: not measured. */
#define CAPTURE_CLOSE_DISTANCE TUNED(CAPTURE_CLOSE_DISTANCE, 0.6F)

/* The non-rigid solution is followed up if its fraction is higher by this much. If it is lower,
 * false candidates get a second fit. If it is higher, deformed parts keep a rigid pose. Origin: not
 * measured. */
#define CAPTURE_MIN_NONRIGID_GAIN TUNED(CAPTURE_MIN_NONRIGID_GAIN, 0.1F)

/* A match that lacks more edges than this score allows is probed once more from one level coarser,
 * for edges that a deformation has moved out of reach. If it is lower, a thin bar that is too long
 * is placed by one end. If it is higher, whole parts take longer. Origin: not measured. */
#define WIDE_MAX_SCORE TUNED(WIDE_MAX_SCORE, 0.97F)

/* A deformation found that way is followed up if it brings this much larger a fraction of the edges
 * close, and is kept if it raises the score as much. If it is lower, hidden parts bend towards what
 * hides them. If it is higher, a thin bar that is too long is placed by one end. Origin: not
 * measured. */
#define WIDE_MIN_GAIN TUNED(WIDE_MIN_GAIN, 0.02F)

/* A non-rigid fit is tried only if at least this fraction of the edges is found. If it is lower,
 * false candidates get a second fit. If it is higher, deformed parts that are partly hidden are
 * lost. Origin: not measured. */
#define CAPTURE_MIN_NONRIGID_FRACTION TUNED(CAPTURE_MIN_NONRIGID_FRACTION, 0.5F)

/* A whole part whose RMS residual is below this many pixels is scored without trying a deformation.
 * If it is lower, good parts take longer. If it is higher, a slight deformation does not lower the
 * score. Origin: a residual of 0.1 lowers an edge's credit by less than a score's last digit. */
#define CAPTURE_CLOSE_RMS TUNED(CAPTURE_CLOSE_RMS, 0.1F)

/* On a periodic contour, such as a gear's, the fit can converge half a tooth off. Below this score
 * the fit is retried with the rim rotated each way; in refinement, below this fraction of the
 * match's score. If it is lower, gears are reported half a tooth off. If it is higher, good fits
 * are retried for nothing. Origin: 0.6375 and 0.925 passed. */
#define ANGLE_RETRY_SCORE TUNED(ANGLE_RETRY_SCORE, 0.85F)

/* The rotation of such a retry, in pixels at the rim. If it is lower, the fit falls back to the
 * same wrong angle. If it is higher, the retry skips past the right one. Origin: 1.65 and 2.75
 * passed. */
#define ANGLE_RETRY_PIXELS TUNED(ANGLE_RETRY_PIXELS, 2.2)

/* How far a pose may lie outside the range of angles, in degrees. If it is lower, noise pushes a
 * part at the range's end out of it. If it is higher, parts outside the range are reported. Origin:
 * 0.375 loses 4 parts; 0.625 was identical. */
#define RANGE_ANGLE_SLACK TUNED(RANGE_ANGLE_SLACK, 0.5)

/* How far a pose may lie outside the range of scales, as a fraction of the scale. If it is lower,
 * noise pushes a part at the range's end out of it. If it is higher, parts outside the range are
 * reported. Origin: 0.00375 loses 4 parts; 0.00625 was identical. */
#define RANGE_SCALE_SLACK TUNED(RANGE_SCALE_SLACK, 0.005)

/* A pose outside the range is held at the range's end, and kept if that loses less than this
 * fraction of its edge points. If it is lower, round parts whose angle drifted out are lost. If it
 * is higher, parts outside the range are reported at its end. Origin: 0.0375 and 0.0625 passed. */
#define RANGE_MAX_SCORE_LOSS TUNED(RANGE_MAX_SCORE_LOSS, 0.05F)

/* Such a pose is kept only if holding it also adds less than this many pixels to its RMS residual.
 * If it is lower, round parts whose angle drifted out are lost. If it is higher, parts outside the
 * range are reported at its end. Origin: 0.0375 and 0.0625 passed. */
#define RANGE_MAX_RMS_GAIN TUNED(RANGE_MAX_RMS_GAIN, 0.05F)

/* ---- The score: search/rate.c ---- */

/* An edge's share of the score reaches 0 at this many tolerances from the model's. If it is lower,
 * noise and small differences between parts lower the score. If it is higher, texture and similar
 * parts score well. Origin: not measured. */
#define SCORE_ZERO_DISTANCE TUNED(SCORE_ZERO_DISTANCE, 1.5F)

/* Long parts differ slightly from each other, so an edge also counts as found within this fraction
 * of its distance from the anchor. If it is lower, the ends of long parts are missed. If it is
 * higher, parts of a slightly different size score well. Origin: 0.009375 and 0.01563 passed; on a
 * constructed bent rod, 0 lowers the score. */
#define STRAIN_FRACTION TUNED(STRAIN_FRACTION, 0.0125F)

/* The reach of the probes that allow for strain, in whole pixels; 1 to EDGE_MAX_REACH. It bounds
 * that tolerance. If it is lower, the ends of very long parts are missed. If it is higher, clutter
 * near them counts as found. Origin: 1 passed; 3 was identical. */
#define STRAIN_REACH TUNED(STRAIN_REACH, 2)

/* An edge does not count if its slope is below this fraction of what the match's strong edges lead
 * one to expect. If it is lower, faint streaks complete a match round one strong edge. If it is
 * higher, a part on a ground of nearly its own grey loses score. Origin: not measured. */
#define SCORE_ZERO_CONTRAST TUNED(SCORE_ZERO_CONTRAST, 0.05F)

/* An edge counts in full from this fraction on; above SCORE_ZERO_CONTRAST. Its effects are those of
 * that constant. Origin: not measured. */
#define SCORE_FULL_CONTRAST TUNED(SCORE_FULL_CONTRAST, 0.12F)

/* For a deformed fit, the fraction of edges that is missing counts this much more. If it is lower,
 * the model bends onto clutter and similar parts. If it is higher, deformed parts that are partly
 * hidden are lost. Origin: not measured. */
#define SCORE_NONRIGID_DISCOUNT TUNED(SCORE_NONRIGID_DISCOUNT, 0.4F)

/* The change of size that halves the score, as a fraction. If it is lower, large parts that are
 * slightly off size are lost. If it is higher, the next size of a coin or a washer matches. Origin:
 * not measured. */
#define SCORE_MAX_SIZE TUNED(SCORE_MAX_SIZE, 0.03F)

/* The same with fit=affine or fit=perspective, where the user expects the part to change. If it is
 * lower, such parts are lost. If it is higher, the range of scales is not kept to. Origin: not
 * measured. */
#define SCORE_MAX_REQUIRED_SIZE TUNED(SCORE_MAX_REQUIRED_SIZE, 0.15F)

/* The edge growth that halves the score, as a fraction of the rim's distance from the anchor. If it
 * is lower, over-etched marks are lost. If it is higher, thicker and thinner parts match. Origin:
 * not measured. */
#define SCORE_MAX_GROWTH TUNED(SCORE_MAX_GROWTH, 0.06F)

/* The stretch along one axis that halves the score, as a fraction; a tilt of 33 degrees shortens a
 * part by as much. If it is lower, tilted parts are lost. If it is higher, longer and shorter parts
 * match. Origin: not measured. */
#define SCORE_MAX_STRETCH TUNED(SCORE_MAX_STRETCH, 0.16F)

/* The perspective that halves the score, as the change of magnification from the anchor to the rim.
 * If it is lower, tilted parts near the lens are lost. If it is higher, the model bends onto
 * similar parts. Origin: not measured. */
#define SCORE_MAX_TILT TUNED(SCORE_MAX_TILT, 0.15F)

/* Growth begins to count as a change of size if the two move a model's edges with a correlation
 * above this; for a disc it is 1. If it is lower, the growth of compact parts lowers their score.
 * If it is higher, the next size of a nearly round part matches. Origin: not measured. */
#define GROWTH_MIN_SIZE_CORRELATION TUNED(GROWTH_MIN_SIZE_CORRELATION, 0.9)

/* An edge that lies beyond the refinement's reach counts towards `residual` if its slope is at
 * least this fraction of the expected one. If it is lower, texture on whatever hides a part raises
 * the residual. If it is higher, a dent in shadow does not. Origin: not measured. */
#define RESIDUAL_MIN_CONTRAST TUNED(RESIDUAL_MIN_CONTRAST, 0.5F)

/* A tolerance above this many pixels moves the score to the next coarser level; at most 2.3, so
 * that the probes reach it. If it is lower, large tolerances are scored on coarser edges than need
 * be. If it is higher, the capture misses parts at the tolerance. Origin: not measured. */
#define TOLERANCE_MAX_PIXELS TUNED(TOLERANCE_MAX_PIXELS, 2.0)

/* The finest tolerance that the scoring level applies, in its pixels; refinement applies the rest.
 * If it is lower, that level's own error lowers the score. If it is higher, more fits are refined
 * only to be refused. Origin: not measured. */
#define TOLERANCE_MIN_PIXELS TUNED(TOLERANCE_MIN_PIXELS, 0.5)

/* With a tolerance above a pixel of the middle level, the top level and the descent take min-score
 * times this. If it is lower, the search is slower. If it is higher, parts at the tolerance are
 * missed. Origin: not measured. */
#define TOLERANCE_COARSE_FRACTION TUNED(TOLERANCE_COARSE_FRACTION, 0.7F)

/* Dense texture has an edge within reach of up to this fraction of any model's points. A fit below
 * it fails verification if its RMS residual is above CHANCE_MIN_RMS. If it is lower, texture
 * matches at a low min-score. If it is higher, noisy occluded parts are missed. Origin: 0.3375 adds
 * 26 false matches; 0.5625 loses 2 parts. */
#define CHANCE_MAX_SCORE TUNED(CHANCE_MAX_SCORE, 0.45F)

/* The RMS residual above which a low-scoring fit is taken for texture, in pixels. If it is lower,
 * noisy occluded parts are missed. If it is higher, texture matches at a low min-score. Origin:
 * residuals spread evenly over ALIGN_FOUND_TOLERANCE have an RMS of 0.58; 0.285 loses 1 part; 0.475
 * adds 17 false matches. */
#define CHANCE_MIN_RMS TUNED(CHANCE_MIN_RMS, 0.38F)

/* ---- Pose disambiguation: search/disambiguate.c ---- */

/* The support of a pose is the fraction of the symmetry-breaking edges that it finds, each weighted
 * by a parabola that reaches 0 at this residual, in pixels. If it is lower, the right pose gets
 * little support between two listed motions. If it is higher, neighbouring motions get equal
 * support. Origin: 1.5 and 2.5 passed. */
#define DISAMBIGUATION_SUPPORT_WIDTH TUNED(DISAMBIGUATION_SUPPORT_WIDTH, 2.0F)

/* A pose with at least this support is accepted without trying other motions. If it is lower,
 * clutter can confirm a wrong pose. If it is higher, right poses pay for trying all motions.
 * Origin: 0.5625 and 0.9375 were identical; on constructed inputs, never accepting early changes no
 * output and adds 5% work. */
#define DISAMBIGUATION_CERTAIN_SUPPORT TUNED(DISAMBIGUATION_CERTAIN_SUPPORT, 0.75F)

/* If no motion has this much support, the symmetry-breaking edges are taken to be absent from this
 * part. If it is lower, noise decides the angle. If it is higher, a partly hidden keyway is
 * ignored. Origin: 0.3 and 0.5 passed. */
#define DISAMBIGUATION_MIN_SUPPORT TUNED(DISAMBIGUATION_MIN_SUPPORT, 0.4F)

/* A part that can slide along an axis is dropped if its pose has less support than this, and no
 * other has enough. If it is lower, noise confirms a bare shaft. If it is higher, a bar with one
 * end hidden is lost. Origin: not measured. */
#define DISAMBIGUATION_MIN_POSITION_SUPPORT TUNED(DISAMBIGUATION_MIN_POSITION_SUPPORT, 0.2F)

/* The support that a rotation needs rises by this many times the mean support of all rotations, up
 * to the certain one. If it is lower, wobbles and glints give a round part a random angle. If it is
 * higher, a keyway on a grainy face is ignored. Origin: not measured. */
#define DISAMBIGUATION_CHANCE_FACTOR TUNED(DISAMBIGUATION_CHANCE_FACTOR, 5.0F)

/* That mean is used only if at least this many rotations were tried. If it is lower, the right
 * rotation and its neighbours raise the mean. If it is higher, small round parts get random angles.
 * Origin: not measured. */
#define DISAMBIGUATION_MIN_CHANCE_MOTIONS TUNED(DISAMBIGUATION_MIN_CHANCE_MOTIONS, 32)

/* The most that the score may fall when an undetermined angle is replaced by the smallest one, as a
 * fraction of the edge points. If it is lower, a real round part keeps the angle at which its
 * wobbles happen to fit. If it is higher, a part whose keyway is hidden is turned off its other
 * features. Origin: not measured. */
#define DISAMBIGUATION_MAX_UPRIGHT_LOSS TUNED(DISAMBIGUATION_MAX_UPRIGHT_LOSS, 0.1F)

/* Another motion replaces the pose only if its support is higher by more than this. If it is lower,
 * the pose jumps between equal alternatives from frame to frame. If it is higher, a wrong pose is
 * kept. Origin: 0.1125 and 0.1875 were identical. */
#define DISAMBIGUATION_MIN_GAIN TUNED(DISAMBIGUATION_MIN_GAIN, 0.15F)

/* The most that the score may fall when the pose is replaced, as a fraction of the edge points. If
 * it is lower, noise in the score rejects the right pose. If it is higher, a pose that fits worse
 * is accepted. Origin: 0.015 was identical; 0.025 passed. */
#define DISAMBIGUATION_MAX_SCORE_LOSS TUNED(DISAMBIGUATION_MAX_SCORE_LOSS, 0.02F)

/* ---- Rival poses: search/similarity.c, search/rivals.c ---- */

/* The most rival poses that a match is compared with. It sizes an array. If it is lower, a grid of
 * balls or pins is not compared in every direction. If it is higher, nearly symmetric parts take
 * longer. Origin: a grid's four neighbours, and three rotations. */
#define RIVAL_MAX_COUNT 7

/* A pose is a rival if it leaves at least this fraction of the model's edges on edges. If it is
 * lower, ordinary parts pay for the comparison. If it is higher, `margin` overlooks poses that
 * score well. Origin: not measured. */
#define RIVAL_MIN_OVERLAP TUNED(RIVAL_MIN_OVERLAP, 0.6F)

/* An edge votes for a rival if its direction is within this many 64ths of a turn. If it is lower,
 * rivals with curved edges are missed. If it is higher, more peaks are examined. Origin: not
 * measured. */
#define RIVAL_MAX_DIRECTION_ERROR TUNED(RIVAL_MAX_DIRECTION_ERROR, 4)

/* A translation is a rival only if a shorter one overlaps less by this fraction of the edges. If it
 * is lower, a straight edge's ridge of votes gives rivals. If it is higher, a few pins on a long
 * body give none. Origin: not measured. */
#define RIVAL_MIN_DIP TUNED(RIVAL_MIN_DIP, 0.08F)

/* A fit below min-score is still compared with its rivals if it scores at least this. For a
 * periodic model, the coarse levels also take no higher min-score. If it is lower, false candidates
 * take longer. If it is higher, a high min-score loses periodic parts. Origin: not measured. */
#define RIVAL_MIN_START_SCORE TUNED(RIVAL_MIN_START_SCORE, 0.5F)

/* Two poses differ if they lie more than this many pixels apart at the rim. If it is lower, the
 * same pose found twice gives a margin of 0. If it is higher, a pose one fine tooth along is
 * overlooked. Origin: not measured. */
#define RIVAL_MIN_DISTANCE TUNED(RIVAL_MIN_DISTANCE, 2.0)

/* A rival replaces the pose if it scores higher by more than this. If it is lower, the pose jumps
 * between equal alternatives from frame to frame. If it is higher, a chip stays one pin off.
 * Origin: not measured. */
#define RIVAL_MIN_GAIN TUNED(RIVAL_MIN_GAIN, 0.03F)

/* The most times that a rival replaces a match's pose. If it is lower, a pose several pins off is
 * not corrected. If it is higher, a match can take longer. Origin: not measured. */
#define RIVAL_MAX_MOVES TUNED(RIVAL_MAX_MOVES, 4)

/* ---- Suppression of duplicates: search/suppress.c, search/explain.h ---- */

/* The automatic nms-radius, as a fraction of the part's shorter side. If it is lower, more
 * duplicates are left to the test of shared edges. If it is higher, overlapping parts at similar
 * angles suppress each other. Origin: 0.1875 was identical; 0.3125 passed. */
#define SUPPRESS_RADIUS_FRACTION TUNED(SUPPRESS_RADIUS_FRACTION, 0.25)

/* Within the automatic radius, two matches are distinct parts if their angles differ by more than
 * this many degrees. If it is lower, more duplicates are left to the test of shared edges. If it is
 * higher, thin parts that cross suppress each other. Origin: 15 was identical; 25 loses 2 parts; on
 * constructed inputs, 180 loses crossed and heaped parts. */
#define SUPPRESS_CROSSING_ANGLE TUNED(SUPPRESS_CROSSING_ANGLE, 20.0)

/* Up to this max-overlap, a match that shares edges must reach min-score on its own edges alone. If
 * it is lower, false matches assembled from the edges of neighbouring parts survive. If it is
 * higher, a user who allows shared edges loses matches. Origin: the default of max-overlap; 0.375
 * adds 115 false matches; 0.625 was identical. */
#define SUPPRESS_STRICT_OVERLAP TUNED(SUPPRESS_STRICT_OVERLAP, 0.5)

/* A match explains an edge if its model has one there whose direction differs by at most this many
 * 64ths of a turn. If it is lower, duplicates survive and clutter is overstated. If it is higher, a
 * match claims the edges of a part that crosses it. Origin: 28 degrees, the nearest to the fit's
 * tolerance of 30; 4 and 6 passed. */
#define EXPLAIN_MAX_DIRECTION_ERROR TUNED(EXPLAIN_MAX_DIRECTION_ERROR, 5)

/* A match's edge growth is allowed for when it explains edges only above this many level-0 pixels.
 * If it is lower, clutter takes longer to count. If it is higher, a grown part's own edges count as
 * clutter. Origin: not measured. */
#define EXPLAIN_MIN_GROWTH TUNED(EXPLAIN_MIN_GROWTH, 0.25F)

/* ---- Refinement: search/refine.c ---- */

/* The number of edge points on which a match is refined at level 0. A model keeps at most
 * EDGE_MAX_PROBES, so a higher value changes nothing. If it is lower, the pose is noisier. Origin:
 * all the points that a model keeps; 384 passed; 640 was identical. */
#define REFINE_POINTS TUNED(REFINE_POINTS, 512)

/* Contours of up to this total length, in the frame's pixels, are refined on only as many points as
 * a score counts, unless the fit is noisy. If it is lower, small parts take longer. If it is
 * higher, some pixels along the contour are not read, and the pose is noisier. Origin: the points
 * then lie at most 2 pixels apart, and the two profiles of their probes still read every pixel
 * between them. On constructed inputs with clean parts of 100 to 125 pixels, 0 lowers the RMS by
 * 3%. */
#define REFINE_MAX_SHORT_CONTOUR TUNED(REFINE_MAX_SHORT_CONTOUR, 512)

/* The most iterations of refinement per level; at least 1. If it is lower, sharp edges along the
 * pixel grid, which yield only half of a small move per iteration, leave a bias. If it is higher,
 * noisy matches take longer. Origin: 3 and 5 passed. */
#define REFINE_MAX_ITERATIONS TUNED(REFINE_MAX_ITERATIONS, 4)

/* Refinement has converged when an iteration moves the rim by less than this many pixels and, at
 * level 0, by less than the RMS residual. If it is lower, noisy matches take more iterations. If it
 * is higher, refinement stops short of the pose. Origin: each of 0.1875 and 0.3125 raises the RMS
 * of the hard searches by 35%. */
#define REFINE_MAX_CONVERGED_MOVE TUNED(REFINE_MAX_CONVERGED_MOVE, 0.25F)

/* A move of the rim below this many pixels ends refinement however small the RMS residual is. If it
 * is lower, clean matches take more iterations. If it is higher, their poses are less exact.
 * Origin: 0.0075 passed; 0.0125 was identical. */
#define REFINE_MIN_CONVERGED_MOVE TUNED(REFINE_MIN_CONVERGED_MOVE, 0.01F)

/* The number of passes at level 0 that narrow the biweight to the residuals' own spread. If it is
 * lower, edges that touch a neighbouring object bias the pose. If it is higher, refinement takes
 * longer and uses fewer edges. Origin: 1 and 3 passed. */
#define REFINE_TIGHTENINGS TUNED(REFINE_TIGHTENINGS, 2)

/* A level whose RMS residual is above this many pixels shows noise and no edges, and is not used.
 * If it is lower, usable fine levels are skipped. If it is higher, noise moves a good pose. Origin:
 * residuals spread evenly over ALIGN_FOUND_TOLERANCE have an RMS of 0.58; 0.3375 raises the RMS of
 * the hard searches by 48%; 0.5625 raises the RMS of the suites by 28%. */
#define REFINE_MAX_RMS TUNED(REFINE_MAX_RMS, 0.45F)

/* Above this RMS residual, in pixels, a coarser level is tried, since it can measure a blurred,
 * noisy frame better. If it is lower, coarser levels are tried for nothing. If it is higher,
 * blurred, noisy frames get less exact poses. Origin: 0.1275 and 0.2125 passed. */
#define REFINE_COARSER_RMS TUNED(REFINE_COARSER_RMS, 0.17F)

/* No coarser level is tried if the next finer one lowers the RMS residual to this fraction. If it
 * is lower, a dented part is measured on a level that blurs the dent into its pose. If it is
 * higher, blurred, noisy frames get less exact poses. Origin: not measured. */
#define REFINE_SHARP_RMS_FRACTION TUNED(REFINE_SHARP_RMS_FRACTION, 0.5F)

/* A coarser level is used only if the fraction of edges that it finds is at least the match's score
 * divided by this. If it is lower, a coarser level that measures better is refused. If it is
 * higher, the pose can rest on a few edges. Origin: 1.5 and 2.5 were identical; on constructed
 * inputs, removing the threshold changes some outputs and loses no part. */
#define REFINE_COARSER_SCORE_DIVISOR TUNED(REFINE_COARSER_SCORE_DIVISOR, 2.0F)

/* A finer level is used only if the fraction of edges that it finds is at least the match's score
 * divided by this. If it is lower, parts whose fine texture differs from the model's keep a coarse
 * pose. If it is higher, the pose can rest on a few edges. Origin: 2.25 and 3.75 passed; on
 * constructed inputs, removing the threshold changes some outputs and loses no part. */
#define REFINE_FINER_SCORE_DIVISOR TUNED(REFINE_FINER_SCORE_DIVISOR, 3.0F)

/* ---- Clutter: search/report.c ---- */

/* An edge of the frame counts towards clutter if its slope is at least this fraction of the mean
 * slope of the part's own edges. If it is lower, surface texture counts as clutter. If it is
 * higher, faint foreign objects do not. Origin: 0.3 and 0.5 passed. */
#define CLUTTER_MIN_SLOPE_FRACTION TUNED(CLUTTER_MIN_SLOPE_FRACTION, 0.4F)

/* From this height of a match, in pixels of the middle level, clutter is counted on every second
 * row. If it is lower, the clutter of small parts is noisy. If it is higher, reporting takes
 * longer. Origin: a Sobel edge is at least two rows thick, so none is skipped; 30 and 50 passed. */
#define CLUTTER_SUBSAMPLE_HEIGHT TUNED(CLUTTER_SUBSAMPLE_HEIGHT, 40)

/* ---- Lookalikes: search/search.c ---- */

/* Clutter raises the score that a match needs only if the model has fewer edge points than this at
 * the scoring level. If it is lower, mid-sized plain models match lookalikes. If it is higher,
 * parts under textured occluders are lost. Origin: not measured. */
#define LOOKALIKE_MAX_POINTS TUNED(LOOKALIKE_MAX_POINTS, 160.0)

/* With this many points or fewer, the needed score rises in full: by the clutter times the rest of
 * the way to 1. Its effects are those of LOOKALIKE_MAX_POINTS. Origin: not measured. */
#define LOOKALIKE_FULL_POINTS TUNED(LOOKALIKE_FULL_POINTS, 100.0)

/* A match that scores this much is never taken for a lookalike. If it is lower, similar digits and
 * marks match. If it is higher, small parts among other objects are lost. Origin: not measured. */
#define LOOKALIKE_MAX_SCORE TUNED(LOOKALIKE_MAX_SCORE, 0.8)

/* ---- The partial search: search/expected.c ---- */

/* The least travel per frame along x or y for which a border is searched for entering parts, in the
 * frame's pixels. If it is lower, the jitter of a measured travel adds borders, and time. If it is
 * higher, the parts on a slow belt wait for the next full search. Origin: not measured. */
#define EXPECTED_MIN_TRAVEL 0.25

/* The extra depth of the strip in which entering parts are sought, in pixels of the top level. If
 * it is lower, a part that is first found when it is wholly in view may slip past the strip. If it
 * is higher, the search takes longer. Origin: a peak lies up to two such pixels from its part. */
#define EXPECTED_ENTRY_MARGIN 4

/* How far along x and y a match may lie from an expected part and count as that part, in radii of
 * the model. If it is lower, an uneven belt causes more full searches. If it is higher, a neighbour
 * may stand in for a missing part. Origin: not measured. */
#define EXPECTED_SAME_PART_RADII 0.5

/* ---- The work limit and the timeout: search/search.c ---- */

/* Work is counted in steps. This is the cost of one feature in one window of the descent. If it is
 * lower, the descent can overrun the time that work-limit stands for. If it is higher, searches
 * with many peaks are cut short early. Origin: the definition of a step; 0 and 2 passed. */
#define WORK_PER_WINDOW_FEATURE TUNED(WORK_PER_WINDOW_FEATURE, 1)

/* The cost of a top-level position that passes the thresholds, in steps; at least 1. If it is
 * lower, the top level can overrun the time that work-limit stands for. If it is higher, a busy
 * frame raises its thresholds early. Origin: 12 was identical; 20 passed. */
#define WORK_PER_PASSING_POSITION TUNED(WORK_PER_PASSING_POSITION, 16)

/* The cost of one edge probe with its part of the least squares, in steps. If it is lower, fitting
 * can overrun the time that work-limit stands for. If it is higher, frames with many parts are cut
 * short early. Origin: 36 and 60 passed. */
#define WORK_PER_PROBE TUNED(WORK_PER_PROBE, 48)

/* One unit of work-limit is a step per pixel of the frame, and at least this many steps. If it is
 * lower, small frames with many parts are cut short. If it is higher, work-limit bounds their time
 * less tightly. Origin: one megapixel, as pm2d/matcher.h states; 786432 and 1310720 passed. */
#define WORK_MIN_UNIT TUNED(WORK_MIN_UNIT, 1048576)

/* Each pass over the top level may spend the work limit divided by this, before it raises its
 * threshold and tries again. If it is lower, a busy frame leaves no work for the fits. If it is
 * higher, weak parts in a busy frame are lost at the top level. Origin: the five passes then spend
 * at most five sixths; 4 and 8 were identical. */
#define WORK_TOP_DIVISOR TUNED(WORK_TOP_DIVISOR, 6)

/* The number of passing positions that each variant is allowed on top of its part of the work
 * limit. If it is lower, a search with many variants loses parts at the top level. If it is higher,
 * such a search overruns its work limit. Origin: 48 and 80 were identical. */
#define WORK_MIN_PASSING_POSITIONS TUNED(WORK_MIN_PASSING_POSITIONS, 64)

/* The work that pose disambiguation may spend, as a fraction of the work limit, whatever the
 * earlier stages spent. If it is lower, matches in a busy frame keep an ambiguous pose. If it is
 * higher, frames with many nearly symmetric parts take longer. Origin: the poses of the matches are
 * given as much work as finding them; 0.75 and 1.25 were identical. */
#define WORK_DISAMBIGUATION_FRACTION TUNED(WORK_DISAMBIGUATION_FRACTION, 1.0)

/* The number of classes into which peaks are sorted by score; at most 1024. If it is lower, a
 * search that is cut short has not followed the best peaks. If it is higher, the peaks of a class
 * lie further apart in memory. Origin: 192 and 320 passed. */
#define WAVE_SCORE_CLASSES TUNED(WAVE_SCORE_CLASSES, 256)

/* The number of peaks in the first wave, per whole megapixel of the frame; each later wave has
 * twice as many. If it is lower, threads wait for each other more often. If it is higher, a search
 * that is cut short has spent more on the descent before its first fit. Origin: 192 and 320
 * passed. */
#define WAVE_FIRST_PEAKS TUNED(WAVE_FIRST_PEAKS, 256)

/* The most peaks in one wave, per whole megapixel of the frame. If it is lower, threads wait for
 * each other more often. If it is higher, the descent overshoots the work limit further. Origin:
 * 3072 and 5120 were identical; so was removing the limit, on constructed inputs. */
#define WAVE_MAX_PEAKS TUNED(WAVE_MAX_PEAKS, 4096)

/* The most candidates that are fitted, or matches that are disambiguated, between two checks of the
 * work limit. If it is lower, threads and GPUs are used less fully. If it is higher, the work limit
 * is overshot further. Origin: 96 was identical; 160 passed. */
#define FITS_PER_BATCH TUNED(FITS_PER_BATCH, 128)

/* The number of best peaks that the CPU still follows after the timeout. If it is lower, a late
 * search more often has no match. If it is higher, the timeout is overshot further. Origin: not
 * measured. */
#define LATE_PEAKS TUNED(LATE_PEAKS, 16)

/* The number of best candidates that are still fitted after the timeout, and of best matches that
 * are disambiguated past either limit. If it is lower, a search that is cut short more often has no
 * sure match. If it is higher, the limits are overshot further. Origin: not measured. */
#define LATE_FITS TUNED(LATE_FITS, 4)
