/* The constants that change which pixels are masked. docs/tuning.md explains the origins, and how
 * to change a value. Readings are taken to be in photons or ADU, so that 1 is a small step. */
#pragma once

#include "core/tuning.h"

/* ---- Gaps of zeros (mask.c) ---- */

/* Rows or columns of zeros are a gap if the lines beside them have this many pixels that are not 0.
 * Lower, the lines of a weak exposure are masked. Higher, its gaps are missed. Origin: a line that
 * expects 25 such pixels has none with a probability of 1e-11; not measured. */
#define GAP_MIN_NEIGHBOURS TUNED(GAP_MIN_NEIGHBOURS, 25)

/* ---- Hot pixels (defects.c) ---- */

/* The fewest frames in which a pixel can be found hot or stuck. Lower, a spot that lasts for a few
 * frames is masked. Higher, short runs keep their hot pixels. Origin: a reflection of a coarsely
 * sliced sweep lasts for up to three frames; not measured. */
#define HOT_MIN_FRAMES TUNED(HOT_MIN_FRAMES, 4)

/* A hot pixel's mean is this many standard errors above its surroundings. Lower, weak spots whose
 * shoulders are lost in the noise are masked. Higher, warm pixels are missed. Origin: a spot with
 * half as many counts in its four sides as in its peak then just fails SHOULDER_DEVIATIONS; not
 * measured. */
#define HOT_DEVIATIONS TUNED(HOT_DEVIATIONS, 15.0)

/* A pixel belongs to a spot if its four side neighbours, or its four corner neighbours, are
 * together this many standard errors above the surroundings. Lower, noise hides hot pixels. Higher,
 * weak spots are masked. Origin: noise reaches it beside one hot pixel in a thousand; not measured.
 */
#define SHOULDER_DEVIATIONS TUNED(SHOULDER_DEVIATIONS, 3.5)

/* Those neighbours must also have this fraction of the pixel's own excess. Lower, a very hot pixel
 * on a curved background is missed. Higher, sharp spots are masked. Origin: the sides of a Gaussian
 * spot with a sigma of 0.3 pixels have 1.5% of its peak; not measured. */
#define SHOULDER_FRACTION TUNED(SHOULDER_FRACTION, 0.01)

/* A pixel lies on a ring if two others in its window have this fraction of its excess. Lower, hot
 * pixels near spots are missed. Higher, rings thinner than a pixel are masked. Origin: a line
 * passes within a quarter of a pixel of another pixel's centre on either side; not measured. */
#define RING_FRACTION TUNED(RING_FRACTION, 0.3)

/* A hot pixel's readings may vary by this fraction of its excess, besides counting noise. Lower,
 * unsteady hot pixels are missed. Higher, passing spots are masked. Origin: a spot that is present
 * in two thirds of the frames has its largest reading this far above its mean; not measured. */
#define HOT_VARIATION TUNED(HOT_VARIATION, 0.5)

/* The largest of n normal readings is about sqrt(2 ln n) standard deviations above their mean. A
 * hot pixel's may be this many more. Lower, hot pixels with few counts are missed. Higher, passing
 * spots are masked. Origin: it covers the skew of counts with a mean of 0.5; not measured. */
#define HOT_PEAK_DEVIATIONS TUNED(HOT_PEAK_DEVIATIONS, 1.5)

/* ---- Stuck and noisy pixels (defects.c) ---- */

/* A pixel is stuck if a neighbour's readings would all be equal with a probability below e to the
 * minus this. Lower, quiet pixels are masked. Higher, more frames are needed. Origin: that is one
 * false pixel in 4,000 masks of 18 million pixels; not measured. */
#define STUCK_EVIDENCE TUNED(STUCK_EVIDENCE, 25.0)

/* The fewest frames in which a pixel can be found noisy. Lower, ordinary pixels are masked. Higher,
 * short runs keep their noisy pixels. Origin: see NOISY_RATIO; not measured. */
#define NOISY_MIN_FRAMES TUNED(NOISY_MIN_FRAMES, 10)

/* How many times the variance of its surroundings a noisy pixel has. Lower, ordinary pixels are
 * masked. Higher, noisy ones are missed. Origin: ten normal readings reach it with a probability
 * of about 1e-11; not measured. */
#define NOISY_RATIO TUNED(NOISY_RATIO, 10.0)

/* A pixel whose readings only rise above the background has a variance of at most its excess times
 * the distance from its mean to its maximum (the Bhatia-Davis inequality). If that product is below
 * this fraction of the variance, the pixel also falls below the background, as no spot does. Lower,
 * noisy pixels are missed. Higher, passing spots are masked. Origin: the background's own noise
 * lowers a spot's fraction to 0.9 at NOISY_RATIO; not measured. */
#define TWO_SIDED_FRACTION TUNED(TWO_SIDED_FRACTION, 0.7)
