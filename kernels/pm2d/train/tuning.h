/* The constants that change which edges a model has. core/tuning.h explains TUNED(), and
 * pm2d/tuning.h holds the constants of the search. This header is not installed.
 *
 * A pixel is one of the pyramid level in use, unless an entry names another. The rim is the model's
 * edge point farthest from its anchor. */
#pragma once

#include "core/tuning.h"

/* ---- Training: train.c ---- */

/* The weakest slope of a model's edge, in standard deviations of the slope's noise. If it is lower,
 * noise in the picture becomes edges that no frame shows. If it is higher, faint contours of a
 * noisy picture are lost. Origin: each of 3 and 5 loses 1 part. */
#define TRAIN_NOISE_FACTOR TUNED(TRAIN_NOISE_FACTOR, 4.0F)

/* The weakest slope of a model's edge in a picture without noise, in 8-bit grey levels per pixel.
 * If it is lower, the steps of quantised shading become edges. If it is higher, a faint picture
 * cannot be trained. Origin: 0.75 and 1.25 were identical; on constructed inputs, 0 loses parts
 * whose pictures are faint and shaded. */
#define TRAIN_MIN_SLOPE TUNED(TRAIN_MIN_SLOPE, 1.0F)

/* A pyramid level is tried only if the picture's longer side has at least this many pixels there.
 * If it is lower, levels are built that cannot hold enough edges. If it is higher, small parts get
 * a finer top level and a slower search. Origin: 8 and 12 passed. */
#define TRAIN_MIN_LONG_SIDE TUNED(TRAIN_MIN_LONG_SIDE, 10)

/* A pyramid level is tried only if the picture's shorter side has at least this many pixels there.
 * If it is lower, the two sides of a thin part merge at the top level. If it is higher, thin parts
 * get a finer top level and a slower search. Origin: 2 passed; 4 was identical. */
#define TRAIN_MIN_SHORT_SIDE TUNED(TRAIN_MIN_SHORT_SIDE, 3)

/* The fewest edge pixels with which a level is usable at all; at least 4. If it is lower, models
 * are accepted that match almost anywhere. If it is higher, very small parts cannot be trained.
 * Origin: equal to RETICLE_PM2D_MIN_TOP_FEATURES; 9 and 15 were identical; on constructed inputs, 4
 * loses tiny faint parts and adds false matches. */
#define TRAIN_MIN_EDGES TUNED(TRAIN_MIN_EDGES, 12)

/* An edge that lies away from those of the finer level needs this fraction of their mean slope. If
 * it is lower, dust and shading round a small part fill its coarse levels. If it is higher, a
 * blurred outline round sharp print is lost. Origin: not measured. */
#define TRAIN_MIN_OUTSIDE_SLOPE TUNED(TRAIN_MIN_OUTSIDE_SLOPE, 0.25F)

/* The fewest edge pixels of an automatically chosen top level. If it is lower, the top level cannot
 * tell the part from clutter, and passes many candidates. If it is higher, the top level is finer
 * and the search slower. Origin: 30 loses 3 parts; 50 raises the RMS of the photos by 33%. */
#define TRAIN_MIN_TOP_EDGES TUNED(TRAIN_MIN_TOP_EDGES, 40)

/* The smallest fraction of a top level's edges that must keep their direction when the pixel grid
 * shifts by half a pixel. If it is lower, an aliased level is chosen, and parts are missed at some
 * positions. If it is higher, the top level is finer and the search slower. Origin: 0.525 was
 * identical; 0.875 loses 12 parts. */
#define TRAIN_MIN_STABLE_FRACTION TUNED(TRAIN_MIN_STABLE_FRACTION, 0.7F)

/* An edge keeps its direction under that shift if the cosine between its two gradients is above
 * this value, about 32 degrees. If it is lower, edges that aliasing made stay in the model. If it
 * is higher, corners and tight curves are dropped. Origin: 0.6375 loses 2 parts; 0.925 loses 15
 * parts and raises the RMS of the hard searches by 78%. */
#define TRAIN_MIN_STABLE_COSINE TUNED(TRAIN_MIN_STABLE_COSINE, 0.85F)

/* The number of levels below the top at which a match gets its score. If it is lower, similar parts
 * cannot be told apart. If it is higher, the fit starts too far from the pose for its probes, and
 * blur lowers the score. Origin: 1 loses 7 parts, adds 7 false matches and raises the RMS of the
 * suites by 128%; 3 loses 68 parts, adds 7 false matches and raises the RMS of the photos by
 * 31%. */
#define TRAIN_SCORE_DEPTH TUNED(TRAIN_SCORE_DEPTH, 2)

/* An edge whose grey step rises over at least this many pixels is soft: it counts as found wherever
 * its slope has the right direction. If it is lower, sharp edges lose their check of position. If
 * it is higher, shaded edges, which have no exact position, are missed. Origin: an even ramp
 * measures 4, the distance between the samples of the step; 2.475 loses 7 parts, adds 157 false
 * matches and raises the RMS of the photos by 26%; 4.125 loses 1 part. */
#define TRAIN_MIN_SOFT_WIDTH TUNED(TRAIN_MIN_SOFT_WIDTH, 3.3F)

/* If more than this fraction of the scoring level's edges are soft, matches are scored one level
 * coarser. If it is lower, sharp models are scored too coarsely. If it is higher, a blurred model
 * is scored on edges that check no position. Origin: 0.375 and 0.625 were identical; on constructed
 * inputs, 1 loses parts whose pictures are blurred. */
#define TRAIN_MAX_SOFT_FRACTION TUNED(TRAIN_MAX_SOFT_FRACTION, 0.5)

/* The most edge points that training keeps per level, for the outline and the symmetry analysis. If
 * it is lower, a small feature of a large part falls between the points. If it is higher, training
 * takes longer. Origin: 3072 and 5120 passed. */
#define TRAIN_MAX_EDGES TUNED(TRAIN_MAX_EDGES, 4096)

/* How many times a model's edge is moved to where a probe finds it. If it is lower, the model keeps
 * a bias relative to the search's measurements. If it is higher, training takes longer and soft
 * edges drift. Origin: 2 and 4 passed. */
#define TRAIN_PROBE_ITERATIONS TUNED(TRAIN_PROBE_ITERATIONS, 3)

/* Two measurements of an edge on shifted pixel grids are averaged if they lie closer than this many
 * pixels. If it is lower, edges along the grid keep their bias. If it is higher, measurements of
 * different edges are averaged. Origin: 0.375 and 0.625 passed. */
#define TRAIN_MAX_GRID_ERROR TUNED(TRAIN_MAX_GRID_ERROR, 0.5F)

/* The weakest gradient in a model's map of directions and in its symmetry analysis, as a fraction
 * of the threshold for its edges, so that the flanks of an edge count too. If it is lower, the
 * picture's noise explains edges of the frame. If it is higher, the part's own edges count as
 * clutter, and duplicates survive. Origin: 0.375 and 0.625 passed. */
#define TRAIN_FLANK_FRACTION TUNED(TRAIN_FLANK_FRACTION, 0.5F)

/* The automatic number of features per variant at the top level; at most
 * RETICLE_PM2D_MAX_TOP_FEATURES. If it is lower, more chance peaks pass and occluded parts are
 * missed. If it is higher, the top level takes longer. Origin: the bit-sliced counter adds 64
 * features per pass; 48 loses 5 parts; 80 loses 4 parts and raises the RMS of the hard searches by
 * 46%. */
#define TRAIN_TOP_FEATURES TUNED(TRAIN_TOP_FEATURES, 64)

/* ---- Contours and texture: saliency.c ---- */

/* A chain of this many pixels is a contour beyond doubt, and has a saliency of 1. If it is lower,
 * grain stays in the model. If it is higher, contours that grain interrupts are lost. Origin: not
 * measured. */
#define SALIENCY_SURE_LENGTH TUNED(SALIENCY_SURE_LENGTH, 50.0F)

/* That length is at most this fraction of the picture's longer side, for small parts and coarse
 * levels. If it is lower, glints and grain stay in small models. If it is higher, such models keep
 * only their outline. Origin: not measured. */
#define SALIENCY_SURE_FRACTION TUNED(SALIENCY_SURE_FRACTION, 0.5F)

/* The factor on the saliency of a closed chain. If it is lower, small holes in a grainy face are
 * lost. If it is higher, glints stay in the model. Origin: not measured. */
#define SALIENCY_CLOSED_GAIN TUNED(SALIENCY_CLOSED_GAIN, 1.5F)

/* The factor on the saliency of a chain on a plain ground. If it is lower, small print is lost. If
 * it is higher, specks and glints on a plain face stay in the model. Origin: not measured. */
#define SALIENCY_PLAIN_GAIN TUNED(SALIENCY_PLAIN_GAIN, 5.0F)

/* A pixel near an edge is plain if the edge's slope is this many times its own. If it is lower,
 * grain counts as print. If it is higher, print in a noisy picture counts as grain. Origin: not
 * measured. */
#define SALIENCY_PLAIN_RATIO TUNED(SALIENCY_PLAIN_RATIO, 12.0F)

/* The fraction of plain pixels round a chain above which its saliency rises. At twice this fraction
 * it has the whole gain. If it is lower, the calm spots of grain count. If it is higher, dense
 * print is lost. Origin: not measured. */
#define SALIENCY_MIN_PLAINNESS TUNED(SALIENCY_MIN_PLAINNESS, 0.15F)

/* The most saliency that one point passes on to a coarser level; at least 1. If it is lower, a
 * coarse chain must follow contours all the way. If it is higher, touching a contour is enough.
 * Origin: not measured. */
#define SALIENCY_MAX_INHERITED TUNED(SALIENCY_MAX_INHERITED, 1.5F)

/* A level takes the coarser level's saliencies if it has fewer than this many sure edges for each
 * of that level's; a sharp contour has 2. If it is lower, a blurred contour loses its fine levels.
 * If it is higher, grain near contours returns. Origin: not measured. */
#define SALIENCY_MIN_FINER_RATIO TUNED(SALIENCY_MIN_FINER_RATIO, 1.4F)

/* Less salient chains are added until the model has this many edge pixels per pixel of the part's
 * longer side. If it is lower, a few arcs match other round things. If it is higher, texture
 * returns. A circle has 2.8. Origin: not measured. */
#define SALIENCY_WANTED_SPANS TUNED(SALIENCY_WANTED_SPANS, 3.0F)

/* The least saliency of a chain that is added in that way. If it is lower, a thin part's model
 * fills up with grain. If it is higher, a part with broken contours keeps too few. Origin: not
 * measured. */
#define SALIENCY_MIN_KEPT TUNED(SALIENCY_MIN_KEPT, 0.4F)

/* A level keeps all its edges if no more than this fraction would be dropped. If it is lower, clean
 * parts lose their smallest features. If it is higher, specks lower every score by that much.
 * Origin: not measured. */
#define SALIENCY_HARMLESS_FRACTION TUNED(SALIENCY_HARMLESS_FRACTION, 0.15F)

/* The part's brightest grey is this quantile of the greys on the bright side of its long chains; a
 * fraction below 1. If it is lower, the part's own bright areas count as glints. If it is higher, a
 * glint that touches the outline hides the others. Origin: not measured. */
#define SALIENCY_BRIGHT_QUANTILE TUNED(SALIENCY_BRIGHT_QUANTILE, 0.9F)

/* An area that is this many times as bright as that is a glint. If it is lower, uneven light makes
 * glints of the part's features. If it is higher, weak glints stay in the model. Origin: not
 * measured. */
#define SALIENCY_HIGHLIGHT_RATIO TUNED(SALIENCY_HIGHLIGHT_RATIO, 1.15F)

/* If the edges of such areas outnumber this fraction of those of the long chains, they are print.
 * If it is lower, a part with many glints keeps them all. If it is higher, white print on a grey
 * part is lost. Origin: not measured. */
#define SALIENCY_MAX_HIGHLIGHTS TUNED(SALIENCY_MAX_HIGHLIGHTS, 0.5F)

/* The factor on the saliency of a glint, which gets no other gain. If it is lower, a long
 * reflection along the part's rim is lost. If it is higher, large glints stay in the model. Origin:
 * not measured. */
#define SALIENCY_HIGHLIGHT_GAIN TUNED(SALIENCY_HIGHLIGHT_GAIN, 0.4F)

/* A picture may be all texture if at most this fraction of its edges are beyond doubt. If it is
 * lower, a textured part keeps only a few chance chains. If it is higher, a small part keeps the
 * grain round it. Origin: not measured. */
#define SALIENCY_MAX_CHANCE_FRACTION TUNED(SALIENCY_MAX_CHANCE_FRACTION, 0.08F)

/* It is all texture, and keeps every edge, if its longest chain is also at most this many times as
 * long as chance makes one. If it is lower, a textured part keeps only a few chance chains. If it
 * is higher, a small part keeps the grain round it. Origin: not measured. */
#define SALIENCY_CHANCE_FACTOR TUNED(SALIENCY_CHANCE_FACTOR, 1.5F)

/* With several pictures, the length that is beyond doubt is divided by their number, up to this. If
 * it is lower, small shared features are lost. If it is higher, grain that agrees by chance stays.
 * Origin: not measured. */
#define SALIENCY_MAX_EVIDENCE TUNED(SALIENCY_MAX_EVIDENCE, 4.0F)

/* ---- Ragged outlines: roughness.c ---- */

/* The distance between the points of the smooth curve that a contour is compared with, in points.
 * If it is lower, slow wiggles go unseen. If it is higher, small features count as roughness.
 * Origin: not measured. */
#define ROUGHNESS_STRIDE TUNED(ROUGHNESS_STRIDE, 3)

/* The shortest chain whose roughness is measured, in pixels. If it is lower, print counts as
 * ragged. If it is higher, a ragged outline that is broken is overlooked. Origin: not measured. */
#define ROUGHNESS_MIN_LENGTH TUNED(ROUGHNESS_MIN_LENGTH, 20.0F)

/* The fraction of a level's points that must lie well within such chains. If it is lower, a few
 * rough contours among print decide. If it is higher, a ragged outline that is broken is
 * overlooked. Origin: not measured. */
#define ROUGHNESS_MIN_MEASURED TUNED(ROUGHNESS_MIN_MEASURED, 0.25F)

/* A point is rough if it lies this many pixels off the smooth curve. If it is lower, the steps of
 * any thresholded outline count. If it is higher, ragged parts score near min-score. Origin: not
 * measured. */
#define ROUGHNESS_MIN_DISTANCE TUNED(ROUGHNESS_MIN_DISTANCE, 0.4F)

/* A model is ragged if more than this fraction of the measured points are rough. If it is lower,
 * parts with many corners are scored too coarsely. If it is higher, ragged parts are missed.
 * Origin: not measured. */
#define ROUGHNESS_MIN_FRACTION TUNED(ROUGHNESS_MIN_FRACTION, 0.45F)

/* Roughness with an autocorrelation of this much is that of teeth. If it is lower, ragged outlines
 * pass for teeth by chance. If it is higher, gears are scored too coarsely to tell them apart.
 * Origin: not measured. */
#define ROUGHNESS_MAX_PERIODICITY TUNED(ROUGHNESS_MAX_PERIODICITY, 0.55F)

/* The longest period of such teeth, in points. If it is lower, coarse teeth count as ragged. If it
 * is higher, chance correlations are more likely. Origin: not measured. */
#define ROUGHNESS_MAX_PERIOD TUNED(ROUGHNESS_MAX_PERIOD, 40)

/* ---- Transparency: cutout.c ---- */

/* The weakest slope that counts as an edge when a cut-out is told from a mask, in grey levels per
 * pixel. If it is lower, shading counts. If it is higher, a faint part inside a loose selection is
 * overlooked. Origin: not measured. */
#define CUTOUT_MIN_SLOPE TUNED(CUTOUT_MIN_SLOPE, 4.0F)

/* A cut-out has inner edges if they are longer than this fraction of its outline. If it is lower, a
 * speck calls for the slower polarity=any. If it is higher, a part on a reversed ground scores
 * less. Origin: not measured. */
#define CUTOUT_MAX_PLAIN_FRACTION TUNED(CUTOUT_MAX_PLAIN_FRACTION, 0.1)

/* A selection is loose only if the picture, hidden pixels included, has an edge on less than this
 * fraction of its border. If it is lower, a loose selection through clutter becomes an outline. If
 * it is higher, a faint part loses its outline. Origin: not measured. */
#define CUTOUT_MAX_LOOSE_STEPS TUNED(CUTOUT_MAX_LOOSE_STEPS, 0.25)

/* A selection is loose only if the edges inside it are longer than this fraction of its border. If
 * it is lower, a cut-out with some print loses its outline. If it is higher, a wide selection
 * becomes an outline. Origin: not measured. */
#define CUTOUT_MIN_LOOSE_EDGES TUNED(CUTOUT_MIN_LOOSE_EDGES, 0.5)

/* ---- Ideal shapes: shapes.c ---- */

/* The standard deviation of the blur of a drawn shape, in pixels. If it is lower, the pixel grid
 * biases the edges. If it is higher, small circles and corners shrink more than in a frame. Origin:
 * a sharp lens with a blur of 0.7, and a pixel's own 0.29, in quadrature. */
#define SHAPE_BLUR TUNED(SHAPE_BLUR, 0.75)

/* ---- Several pictures: registration.c, levels.c ---- */

/* How much larger or smaller the part may be in another picture than in the first. If it is lower,
 * pictures from another distance are refused. If it is higher, other parts fit by chance. Origin:
 * not measured. */
#define REGISTRATION_MAX_SCALE TUNED(REGISTRATION_MAX_SCALE, 1.25)

/* The lowest score with which the first picture's model is sought in another. If it is lower,
 * unrelated pictures are aligned. If it is higher, a first picture with much beside the part is
 * refused. Origin: not measured. */
#define REGISTRATION_MIN_SCORE TUNED(REGISTRATION_MIN_SCORE, 0.25)

/* A match of the first picture's model with this score is the part. If it is lower, other parts
 * pass by chance. If it is higher, more pictures need the slower search and the control. Origin:
 * not measured. */
#define REGISTRATION_SURE_SCORE TUNED(REGISTRATION_SURE_SCORE, 0.5)

/* The largest scale of the control, as a fraction of the smallest that the part may have. If it is
 * lower, a tiny model fits anywhere, and true matches are refused. If it is higher, the control
 * finds the part itself. Origin: not measured. */
#define REGISTRATION_CONTROL_SCALE TUNED(REGISTRATION_CONTROL_SCALE, 0.9)

/* A lower score counts only if it is this many times the control's. If it is lower, unrelated
 * pictures are aligned. If it is higher, a first picture with much beside the part is refused.
 * Origin: not measured. */
#define REGISTRATION_CHANCE_FACTOR TUNED(REGISTRATION_CHANCE_FACTOR, 1.75)

/* The work-limit of that search. If it is lower, the part is missed in a busy picture. If it is
 * higher, an unrelated picture takes longer to refuse. Origin: not measured. */
#define REGISTRATION_WORK_LIMIT TUNED(REGISTRATION_WORK_LIMIT, 500.0)

/* The shared edges must be at least this fraction of those of the first picture's own model. If it
 * is lower, unrelated pictures give a model. If it is higher, a first picture with much beside the
 * part is refused. Origin: not measured. */
#define REGISTRATION_MIN_SHARED TUNED(REGISTRATION_MIN_SHARED, 0.15)

/* A picture shares an edge of the mean if its own lies within this many pixels. If it is lower,
 * parts that differ a little lose their outline. If it is higher, grain agrees by chance. Origin:
 * not measured. */
#define SHARED_MAX_OFFSET TUNED(SHARED_MAX_OFFSET, 1.0F)

/* That edge must have at least this fraction of the mean's slope. If it is lower, noise confirms a
 * mark that one picture has. If it is higher, edges are lost where the light differs. Origin: not
 * measured. */
#define SHARED_MIN_SLOPE_FRACTION TUNED(SHARED_MIN_SLOPE_FRACTION, 0.35F)

/* An edge may be missing from this fraction of the pictures, rounded down. If it is lower, each
 * further picture wears the model down. If it is higher, what a few pictures have in common stays.
 * Origin: not measured. */
#define SHARED_MAX_MISSING_FRACTION TUNED(SHARED_MAX_MISSING_FRACTION, 0.25)

/* ---- Symmetry analysis: symmetry.c ---- */

/* A rotation or translation can be mistaken for none if it leaves at least this fraction of the
 * model's edges on edges. If it is lower, ordinary parts pay for pose disambiguation. If it is
 * higher, nearly symmetric parts are reported in a wrong pose. Origin: 0.51 and 0.85 passed. */
#define SYMMETRY_MIN_OVERLAP TUNED(SYMMETRY_MIN_OVERLAP, 0.68F)

/* The fraction of edges that a motion must leave on edges to be tried in pose disambiguation. It is
 * below SYMMETRY_MIN_OVERLAP because a sample gives the fraction only roughly. If it is lower,
 * disambiguation tries more motions. If it is higher, the right motion may not be among them.
 * Origin: 0.4125 and 0.6875 passed. */
#define SYMMETRY_MIN_LISTED_OVERLAP TUNED(SYMMETRY_MIN_LISTED_OVERLAP, 0.55F)

/* The number of edge points from which the overlap of a motion is estimated. If it is lower, the
 * estimate is noisy and ambiguous motions are missed. If it is higher, training takes longer.
 * Origin: 36 and 60 passed. */
#define SYMMETRY_SAMPLE_POINTS TUNED(SYMMETRY_SAMPLE_POINTS, 48)

/* The smallest motion that is analysed, in pixels at the rim; the fit corrects smaller ones. If it
 * is lower, every part resembles itself, because the motion is within a probe's reach. If it is
 * higher, a pose that is one fine tooth off is not corrected. Origin: a probe reaches 1.5 pixels;
 * 1.875 and 3.125 passed. */
#define SYMMETRY_MIN_MOTION TUNED(SYMMETRY_MIN_MOTION, 2.5)

/* The iterations of the search for the point that most edge normals pass through. Each halves the
 * width of the weights, from half the model's radius. If it is lower, a tab or a keyway pulls the
 * centre aside. If it is higher, too few normals carry weight. Origin: 3 and 5 passed. */
#define SYMMETRY_CENTRE_ITERATIONS TUNED(SYMMETRY_CENTRE_ITERATIONS, 4)

/* The damping of that search, in units of one edge's weight. If it is lower, the centre of a part
 * with parallel edges is ill-conditioned. If it is higher, the centre stays near the centroid.
 * Origin: any value far below one edge's weight serves; 0.00075 and 0.00125 passed. */
#define SYMMETRY_CENTRE_DAMPING TUNED(SYMMETRY_CENTRE_DAMPING, 1e-3)

/* A centre is computed only from a rotation whose half angle has at least this tangent, about 23
 * degrees of rotation. If it is lower, the alignment's error is magnified in the centre. If it is
 * higher, the centre stays a guess more often. Origin: the centre's error is inversely proportional
 * to this tangent; 0.15 and 0.25 were identical; on constructed inputs, 0 changes some outputs and
 * loses no part. */
#define SYMMETRY_AXIS_MIN_TANGENT TUNED(SYMMETRY_AXIS_MIN_TANGENT, 0.2)

/* An axis is computed only if alignment leaves at least this fraction of the trial translation. If
 * it is lower, a model that slid back gives a direction that is mostly error. If it is higher, the
 * axis stays a guess more often. Origin: 0.375 and 0.625 were identical; on constructed inputs, 0
 * changes some outputs and loses no part. */
#define SYMMETRY_AXIS_MIN_TRAVEL TUNED(SYMMETRY_AXIS_MIN_TRAVEL, 0.5)

/* A rotation is a symmetry only if it leaves at least this fraction of all edges within
 * SYMMETRY_EXACT_TOLERANCE of an edge. If it is lower, nearly symmetric parts lose their true
 * angle. If it is higher, noise hides a true symmetry. Origin: 0.6375 and 0.925 were identical; on
 * constructed inputs, 0 gives tiny parts a wrong angle. */
#define SYMMETRY_EXACT_FRACTION TUNED(SYMMETRY_EXACT_FRACTION, 0.85F)

/* The distance within which an edge lies on another under a symmetry, in pixels of the finest
 * level. If it is lower, perspective and noise hide a true symmetry. If it is higher, shallow
 * features are overlooked, and a polygon counts as round. Origin: 0.45 was identical; 0.75
 * passed. */
#define SYMMETRY_EXACT_TOLERANCE TUNED(SYMMETRY_EXACT_TOLERANCE, 0.6F)

/* A rotation is no symmetry if this many consecutive edge points find no edge. If it is lower, a
 * speck hides a true symmetry. If it is higher, a small notch is overlooked. Origin: 3 and 5 were
 * identical; on constructed inputs, removing the limit gives keyed and notched parts a wrong
 * angle. */
#define SYMMETRY_GAP_POINTS TUNED(SYMMETRY_GAP_POINTS, 4)

/* The shortest period of a symmetry, in pixels at the rim of the finest level. A part that repeats
 * within it is round. If it is lower, training tests more orders, at periods that a probe cannot
 * resolve. If it is higher, fine teeth get a wrong order. Origin: 2.25 and 3.75 were identical. */
#define SYMMETRY_MIN_PERIOD TUNED(SYMMETRY_MIN_PERIOD, 3.0)

/* The upper bound of that shortest period for very small parts, in radians. If it is lower, orders
 * are tested that such a part cannot show. If it is higher, a small polygon's order is never
 * tested. Origin: 0.375 and 0.625 were identical; on constructed inputs, removing the bound changes
 * only tiny parts, and loses none. */
#define SYMMETRY_MAX_ROUND_ANGLE TUNED(SYMMETRY_MAX_ROUND_ANGLE, 0.5)

/* A round part must also repeat at this fraction of the shortest period. If it is lower or higher,
 * near a ratio of small whole numbers, a gear can pass both tests. Origin: the golden ratio, which
 * fractions approximate worst; 0.4635 and 0.7725 were identical. */
#define SYMMETRY_ROUND_ANGLE_RATIO TUNED(SYMMETRY_ROUND_ANGLE_RATIO, 0.618)

/* The number of ambiguous motions at which each edge is tested for breaking the symmetry; at most
 * 255. If it is lower, edges are chosen by chance. If it is higher, training takes longer. Origin:
 * 12 and 20 were identical; on constructed inputs, 2 gives keyed gears a wrong angle. */
#define SYMMETRY_TRIED_MOTIONS TUNED(SYMMETRY_TRIED_MOTIONS, 16)

/* The stride from one tested motion to the next, as a fraction of the list of motions. If it is
 * lower or higher, near a ratio of small whole numbers, the tests repeat or lock onto a gear's
 * teeth. Origin: the golden ratio, which fractions approximate worst; 0.4635 was identical; 0.7725
 * passed. */
#define SYMMETRY_MOTION_STRIDE TUNED(SYMMETRY_MOTION_STRIDE, 0.618034)

/* An edge breaks the symmetry only if at least this fraction of the tested motions leave it without
 * an edge. If it is lower, edges are chosen that also fit wrong poses. If it is higher, a part with
 * repeated features gets too few. Origin: 0.4688 loses 23 parts and adds 23 false matches; 0.7812
 * was identical. */
#define SYMMETRY_MIN_MISS_FRACTION TUNED(SYMMETRY_MIN_MISS_FRACTION, 0.625)

/* With fewer symmetry-breaking edges than this, poses are not disambiguated; at least 1. If it is
 * lower, one noisy edge decides the pose. If it is higher, a very small mark is ignored. Origin: 1
 * and 3 were identical. */
#define SYMMETRY_MIN_BREAKING_EDGES TUNED(SYMMETRY_MIN_BREAKING_EDGES, 2)

/* The number of symmetry-breaking edges at which training looks no further, neither at weaker edges
 * nor at finer levels. If it is lower, clutter can decide the pose. If it is higher, disambiguation
 * runs at a finer level, with more motions. Origin: 6 was identical; 10 passed. */
#define SYMMETRY_ENOUGH_BREAKING_EDGES TUNED(SYMMETRY_ENOUGH_BREAKING_EDGES, 8)

/* The most symmetry-breaking edges that are kept. If it is lower, their support is noisier. If it
 * is higher, each motion takes longer to try. Origin: 48 and 80 were identical; so was 512 on
 * constructed inputs. */
#define SYMMETRY_MAX_BREAKING_EDGES TUNED(SYMMETRY_MAX_BREAKING_EDGES, 64)

/* ---- Marks: marks.c, symmetry.c ---- */

/* Marks are sought down to this many levels below the scoring level. If it is lower, a small mark
 * on a large part is missed. If it is higher, large models take longer to train, and dust counts.
 * Origin: not measured. */
#define MARK_MAX_DEPTH TUNED(MARK_MAX_DEPTH, 3)

/* The shortest chain of a mark, in pixels. If it is lower, noise and dust count. If it is higher,
 * small dots are missed. Origin: not measured. */
#define MARK_MIN_LENGTH TUNED(MARK_MIN_LENGTH, 7.0F)

/* A pixel near a mark is plain if the mark's slope is this many times its own. If it is lower,
 * grain counts as marks. If it is higher, marks near the noise are missed. Origin: not measured. */
#define MARK_PLAIN_RATIO TUNED(MARK_PLAIN_RATIO, 3.0F)

/* The fraction of the pixels round a mark that must be plain. If it is lower, grain counts as
 * marks. If it is higher, a mark beside the part's outline is missed. Origin: not measured. */
#define MARK_MIN_PLAINNESS TUNED(MARK_MIN_PLAINNESS, 0.4F)

/* The number of sides of the polygon round the part, outside which nothing is a mark. If it is
 * lower, specks beside the part count. If it is higher, training takes longer. Origin: not
 * measured. */
#define MARK_HULL_SIDES TUNED(MARK_HULL_SIDES, 16)

/* How far a rotated mark may lie from its counterpart, in whole pixels; 1 to EDGE_MAX_REACH. If it
 * is lower, perspective makes symmetric features into marks. If it is higher, other edges stand in
 * for a mark. Origin: not measured. */
#define MARK_REACH TUNED(MARK_REACH, 2)

/* That counterpart must have at least this fraction of the mark's slope. If it is lower, noise
 * stands in for a faint mark. If it is higher, uneven light makes symmetric features into marks.
 * Origin: not measured. */
#define MARK_MIN_SLOPE_FRACTION TUNED(MARK_MIN_SLOPE_FRACTION, 0.4F)

/* A mark breaks a symmetry if this many of its consecutive points have no counterpart. If it is
 * lower, noise breaks symmetries. If it is higher, small dots are missed. Origin: not measured. */
#define MARK_MIN_EDGES TUNED(MARK_MIN_EDGES, 5)

/* The highest order of symmetry that is tried for the marks of a round part. If it is lower, a
 * dial's ticks leave no symmetry. If it is higher, training takes longer. Origin: not measured. */
#define MARK_MAX_ORDER TUNED(MARK_MAX_ORDER, 24)

/* A point of a mark is kept if this fraction of the tested rotations leave it without a
 * counterpart. If it is lower, points are kept that also fit wrong poses. If it is higher, a part
 * with repeated marks gets too few. Origin: not measured. */
#define MARK_MIN_MISS_FRACTION TUNED(MARK_MIN_MISS_FRACTION, 0.6)

/* The smallest rotation that marks decide on a part that is not round, in radians. If it is lower,
 * a mark competes with the fit. If it is higher, a pose that is one tooth off stays. Origin: not
 * measured. */
#define MARK_MIN_ROTATION TUNED(MARK_MIN_ROTATION, 0.15F)
