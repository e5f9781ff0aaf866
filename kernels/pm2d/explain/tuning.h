/* The constants that change an explanation. core/tuning.h explains TUNED(). `./run bench explain`
 * measures their effect; `./run bench tuning` does not reach them. */
#pragma once

#include "core/tuning.h"

/* The lowest score of a pose that is reported. If it is lower, more poses are chance. If it is
 * higher, parts that are mostly hidden get no pose. Origin: COARSE_MIN_SCORE, below which the
 * search examines no more candidates. */
#define EXPLAIN_MIN_SCORE TUNED(EXPLAIN_MIN_SCORE, 0.2)

/* A pose is doubtful if its score, less its deductions other than for its offset, is below this.
 * If it is lower, chance poses pass for parts. If it is higher, real parts are doubted. Origin: a
 * little below the default min-score. */
#define EXPLAIN_DOUBTFUL_SCORE TUNED(EXPLAIN_DOUBTFUL_SCORE, 0.4)

/* The work limit of each search round the point. If it is lower, a weak pose in texture is not
 * reached. If it is higher, explaining takes longer. Origin: a choice; the search covers only a
 * few times the part's area. */
#define EXPLAIN_WORK_LIMIT TUNED(EXPLAIN_WORK_LIMIT, 20.0)

/* A point this far outside a part's bounding box is still on the part, as a fraction of its longer
 * side. If it is lower, thin parts are hard to point at. If it is higher, neighbours compete.
 * Origin: a choice. */
#define EXPLAIN_BORDER TUNED(EXPLAIN_BORDER, 0.1)

/* How far from the point a part's centre is sought, in radii of the model. If it is lower, a point
 * near the rim misses the part. If it is higher, more is searched in vain. Origin: the radius, and
 * EXPLAIN_BORDER in both axes. */
#define EXPLAIN_REACH TUNED(EXPLAIN_REACH, 1.3)

/* No smaller part is sought outside the user's scales, in pixels along its longer side. If it is
 * lower, specks fit. If it is higher, small parts get no pose. Origin: about the smallest model
 * that can be trained. */
#define EXPLAIN_MIN_SIDE TUNED(EXPLAIN_MIN_SIDE, 14.0)

/* The deduction for a point at the border of a pose, which falls with the square of the distance
 * towards its centre. This deduction and those below are in units of the score. If it is lower, a
 * better neighbour is explained. If it is higher, a chance pose that is centred on the point is.
 * Origin: half the gap between a whole part and the default min-score. */
#define EXPLAIN_OFFSET_COST TUNED(EXPLAIN_OFFSET_COST, 0.25)

/* The same for a pose that the user's search found, with the same effects. Origin: a whole part
 * then ties at its border with a part just below the default min-score. */
#define EXPLAIN_FOUND_OFFSET_COST TUNED(EXPLAIN_FOUND_OFFSET_COST, 0.55)

/* The deduction for a pose's clutter, per unit. If it is lower, poses in dense texture win. If it
 * is higher, a real part on texture loses. Origin: lookalikes have about 0.3 more clutter than
 * parts. */
#define EXPLAIN_CLUTTER_COST TUNED(EXPLAIN_CLUTTER_COST, 0.2)

/* The deduction for any scale outside the user's range, and the bonus of the user's own matches.
 * If it is lower, noise in the score causes advice. If it is higher, a scale that is a little off
 * is blamed on the score. Origin: the score's noise between two fits. */
#define EXPLAIN_SCALE_COST TUNED(EXPLAIN_SCALE_COST, 0.02)

/* The deduction per octave below the user's scales. If it is lower, a shrunken model fits some
 * detail by chance. If it is higher, a small part loses to a chance pose. Origin: halving a model
 * raises its chance score by about that much. */
#define EXPLAIN_SMALLER_COST TUNED(EXPLAIN_SMALLER_COST, 0.15)

/* The same per octave above them, with the same effects. Origin: half of EXPLAIN_SMALLER_COST,
 * since a larger model fits less by chance. */
#define EXPLAIN_LARGER_COST TUNED(EXPLAIN_LARGER_COST, 0.08)

/* The deduction for a reversed part. If it is lower, chance causes that advice. If it is higher, a
 * reversed part loses to a chance pose. Origin: twice EXPLAIN_SCALE_COST. */
#define EXPLAIN_EITHER_COST TUNED(EXPLAIN_EITHER_COST, 0.04)

/* The deduction for ignoring the polarity of each edge, with the same effects. Origin: about what
 * that adds to the score of a chance pose. */
#define EXPLAIN_ANY_COST TUNED(EXPLAIN_ANY_COST, 0.15)

/* The deduction for a wide tolerance, a perspective fit, fainter edges or shared edges, with the
 * same effects. Origin: a choice, above EXPLAIN_ANY_COST. */
#define EXPLAIN_FREEDOM_COST TUNED(EXPLAIN_FREEDOM_COST, 0.2)

/* The wide tolerance, as a fraction of the part's longer side. If it is lower, it adds nothing to
 * the automatic one. If it is higher, anything fits. Origin: about twice the automatic tolerance.
 * */
#define EXPLAIN_WIDE_TOLERANCE TUNED(EXPLAIN_WIDE_TOLERANCE, 0.03)

/* The fraction of min-contrast at which faint edges are sought. If it is lower, noise gives edges
 * everywhere. If it is higher, little is gained. Origin: the automatic value is three times the
 * noise. */
#define EXPLAIN_FAINT_FRACTION TUNED(EXPLAIN_FAINT_FRACTION, 0.4)

/* Two poses are the same within this fraction of the part's longer side. If it is lower, two fits
 * of one part differ, and no advice is found. If it is higher, a pose that is one pin along passes
 * for the right one. Origin: twice the automatic tolerance. */
#define EXPLAIN_SAME_PLACE TUNED(EXPLAIN_SAME_PLACE, 0.04)

/* The least such distance, in pixels, with the same effects. Origin: twice the least automatic
 * tolerance. */
#define EXPLAIN_SAME_PIXELS TUNED(EXPLAIN_SAME_PIXELS, 2.0)

/* The same for the angle, in degrees. Origin: that moves the rim by about EXPLAIN_SAME_PLACE. */
#define EXPLAIN_SAME_ANGLE TUNED(EXPLAIN_SAME_ANGLE, 4.0)

/* The same for the scale, as a fraction. Origin: that moves the rim by EXPLAIN_SAME_PLACE. */
#define EXPLAIN_SAME_SCALE TUNED(EXPLAIN_SAME_SCALE, 0.08)

/* How much less a match of the user's search may score at another angle, and still be the pose. If
 * it is lower, a coin that was found is called lost. If it is higher, a part that was found the
 * wrong way round is not. Origin: a little over the score's noise between two fits. */
#define EXPLAIN_MAX_SCORE_LOSS TUNED(EXPLAIN_MAX_SCORE_LOSS, 0.05)

/* The same for a match that only the advice gives. If it is lower, a coin gets no advice. If it is
 * higher, the advice may give a wrong angle. Origin: the score of a photographed coin varies by
 * 0.15 with the angle. */
#define EXPLAIN_MAX_NEW_SCORE_LOSS TUNED(EXPLAIN_MAX_NEW_SCORE_LOSS, 0.2)

/* How far past the pose the advice moves an end of the angle range, in degrees. If it is lower,
 * the next frame misses the part again. If it is higher, the search is slower. Origin: a choice.
 * */
#define EXPLAIN_ANGLE_MARGIN TUNED(EXPLAIN_ANGLE_MARGIN, 3.0)

/* The same for the scale range, as a fraction. Origin: a choice. */
#define EXPLAIN_SCALE_MARGIN TUNED(EXPLAIN_SCALE_MARGIN, 0.02)

/* The same for min-score. A higher value also lets more false matches through. Origin: the score's
 * noise between two fits. */
#define EXPLAIN_SCORE_MARGIN TUNED(EXPLAIN_SCORE_MARGIN, 0.02)
