/* The constants that change an inspection's result. core/tuning.h explains TUNED(). */
#pragma once

#include "core/tuning.h"

/* ---- The settings that are chosen: inspector.c ---- */

/* The edge tolerance of a drawing or a plain part, in pixels. If it is lower, a lens's
 * distortion rejects good parts that are measured with no calibration. If it is higher, small
 * chips pass. Origin: chosen. */
#define INSPECT_EDGE_TOLERANCE TUNED(INSPECT_EDGE_TOLERANCE, 1.0)

/* The edge tolerance of a printed part, as a fraction of its size. Such a part is found by its
 * print, which is never quite in register with its outline. If it is lower, good packages fail.
 * If it is higher, dents and tears pass. Origin: chosen. */
#define INSPECT_PRINTED_EDGE_TOLERANCE TUNED(INSPECT_PRINTED_EDGE_TOLERANCE, 0.015)

/* The smallest flaw, in pixels. If it is lower, single noisy pixels are flaws. If it is higher,
 * small chips pass. Origin: chosen. */
#define INSPECT_MIN_FLAW_SIZE TUNED(INSPECT_MIN_FLAW_SIZE, 2.0)

/* The smallest flaw of a printed part, as a fraction of its size. If it is lower, glints and the
 * grain of print are flaws. If it is higher, blots pass. Origin: chosen. */
#define INSPECT_PRINTED_MIN_FLAW_SIZE TUNED(INSPECT_PRINTED_MIN_FLAW_SIZE, 0.02)

/* The surface tolerance, as a fraction of the part's contrast. If it is lower, shading and
 * texture are flaws. If it is higher, faint stains pass. Origin: chosen. */
#define INSPECT_SURFACE_TOLERANCE TUNED(INSPECT_SURFACE_TOLERANCE, 0.2)

/* A difference stands out from noise at this many standard deviations. If it is lower, noise
 * makes flaws and edges. If it is higher, flaws pass in noisy frames. Origin: chosen. */
#define INSPECT_NOISE_FACTOR TUNED(INSPECT_NOISE_FACTOR, 5.0F)

/* The most that noise multiplies a chosen tolerance by. If it is lower, good parts fail in noisy
 * frames. If it is higher, a part that is rough all over sets its own tolerance. Origin: chosen. */
#define INSPECT_MAX_NOISE_ALLOWANCE TUNED(INSPECT_MAX_NOISE_ALLOWANCE, 2.5F)

/* How far a probe looks beyond the tolerance, in pixels. If it is lower, an edge within a
 * tolerance that noise has raised is not found. If it is higher, probes take longer, and meet
 * other edges. Origin: chosen. */
#define INSPECT_EXTRA_REACH TUNED(INSPECT_EXTRA_REACH, 2)

/* ---- Edges: loops.h, placement.c, contour.c, circles.c ---- */

/* Of the edges on a probe that have this fraction of the steepest one's slope, the nearest
 * counts. If it is lower, the faint trace of a chipped edge hides the chip. If it is higher, a
 * strong neighbour captures the probe. Origin: chosen. */
#define INSPECT_RIVAL_SLOPE TUNED(INSPECT_RIVAL_SLOPE, 0.6F)

/* From this variance of the blur on, in square pixels, a probe's step is the blur's standard
 * deviation and not one pixel. If it is lower, the neighbours of sharp edges disturb them. If it
 * is higher, soft edges are placed by noise. Origin: chosen. */
#define INSPECT_SOFT_VARIANCE TUNED(INSPECT_SOFT_VARIANCE, 1.5F)

/* The longest such step, in pixels. If it is lower, very soft edges are noisy. If it is higher,
 * a picture of shading gets probes that span its features. Origin: chosen. */
#define INSPECT_MAX_PITCH TUNED(INSPECT_MAX_PITCH, 3.0F)

/* How far inside the frame an edge must lie to be measured, in pixels. If it is lower, the
 * border bends the edge. If it is higher, more parts are not inspected. Origin: chosen. */
#define INSPECT_FRAME_MARGIN TUNED(INSPECT_FRAME_MARGIN, 2.0F)

/* The weakest edge that counts as found, as a fraction of the slope that is expected there. If
 * it is lower, texture stands in for an absent edge. If it is higher, an edge in a shadow is a
 * flaw. Origin: chosen. */
#define INSPECT_MIN_EDGE_SLOPE TUNED(INSPECT_MIN_EDGE_SLOPE, 0.25F)

/* The same for a printed part, which is lit from the front and casts shadows on its own outline.
 * If it is lower, the ground's texture stands in for a torn edge. If it is higher, a shadow that
 * the pictures did not show is a flaw. Origin: chosen. */
#define INSPECT_MIN_PRINTED_EDGE_SLOPE TUNED(INSPECT_MIN_PRINTED_EDGE_SLOPE, 0.1F)

/* A drawing's contour has the opposite contrast of the part as a whole if the evidence for that
 * is this fraction of the whole's. If it is lower, the far side of a thin wall is taken for its
 * edge. If it is higher, a hole that shows brighter than the face is absent. Origin: chosen. */
#define INSPECT_POLARITY_BIAS TUNED(INSPECT_POLARITY_BIAS, 0.3F)

/* The scatter of edge positions that a fit always accepts, in pixels. If it is lower, fits to
 * clean edges use few of them. If it is higher, small chips pull at a fit. Origin: chosen. */
#define INSPECT_EDGE_NOISE TUNED(INSPECT_EDGE_NOISE, 0.1F)

/* A flaw of the contour goes on over this many good points. If it is lower, one flaw is reported
 * as several. If it is higher, separate points of noise add up to a flaw. Origin: chosen. */
#define INSPECT_MAX_GOOD_GAP TUNED(INSPECT_MAX_GOOD_GAP, 2)

/* The same for points that are not checked, as at a corner. If it is lower, a broken corner is
 * reported twice. If it is higher, distant flaws merge. Origin: chosen. */
#define INSPECT_MAX_UNCHECKED_GAP TUNED(INSPECT_MAX_UNCHECKED_GAP, 8)

/* How far a circle's edge is sought from the model's, as a fraction of its radius. If it is
 * lower, a hole of the wrong size is reported as absent. If it is higher, probes meet the
 * neighbouring contours. Origin: chosen. */
#define INSPECT_CIRCLE_REACH TUNED(INSPECT_CIRCLE_REACH, 0.6)

/* The smallest circle that is measured, in standard deviations of the blur. If it is lower, the
 * diameter given is that of the blur. If it is higher, small holes are not inspected. Origin:
 * chosen. */
#define INSPECT_MIN_DIAMETER TUNED(INSPECT_MIN_DIAMETER, 4.2F)

/* The fraction of a circle's edge that must be found on one circle. If it is lower, texture is
 * measured as a hole. If it is higher, a hole with a large burr is absent. Origin: chosen. */
#define INSPECT_MIN_CIRCLE_FOUND TUNED(INSPECT_MIN_CIRCLE_FOUND, 0.6F)

/* ---- The reference: reference.c, exact.c, picture.c, silhouette.c ---- */

/* An edge is not checked if blur leaves it less than this fraction of a straight edge's slope.
 * If it is lower, the tips of sharp corners are flaws. If it is higher, thin features are not
 * checked. Origin: chosen. */
#define INSPECT_MIN_RESOLVED_SLOPE TUNED(INSPECT_MIN_RESOLVED_SLOPE, 0.4F)

/* The fraction of what blur does to an edge that is added to its tolerance, since the blur is
 * only estimated. If it is lower, corners are flaws. If it is higher, chipped corners pass.
 * Origin: chosen. */
#define INSPECT_BLUR_ALLOWANCE TUNED(INSPECT_BLUR_ALLOWANCE, 0.5F)

/* Good parts may differ from their mean by this many standard deviations. If it is lower, even
 * the pictures that were trained on fail. If it is higher, flaws pass where good parts vary.
 * Origin: chosen. */
#define INSPECT_SPREAD_FACTOR TUNED(INSPECT_SPREAD_FACTOR, 3.0F)

/* An edge is checked only if every picture shows it with this fraction of the mean's slope. If
 * it is lower, edges that come and go are flaws. If it is higher, less of the contour is
 * checked. Origin: chosen. */
#define INSPECT_MIN_SHARED_SLOPE TUNED(INSPECT_MIN_SHARED_SLOPE, 0.4F)

/* The shortest contour of a picture, in pixels. If it is lower, specks of dust become contours.
 * If it is higher, small holes are not measured. Origin: chosen. */
#define INSPECT_MIN_CHAIN_LENGTH TUNED(INSPECT_MIN_CHAIN_LENGTH, 12.0F)

/* How far from an edge the grey level of its side is read, in pixels. If it is lower, blur mixes
 * the sides. If it is higher, thin walls are crossed. Origin: chosen. */
#define INSPECT_LEVEL_DISTANCE TUNED(INSPECT_LEVEL_DISTANCE, 3.0F)

/* How far the sides of a plain part's edge may be from the usual two grey levels, as a fraction
 * of their difference. If it is lower, shading makes a plain part printed. If it is higher,
 * print counts as plain. Origin: chosen. */
#define INSPECT_LEVEL_TOLERANCE TUNED(INSPECT_LEVEL_TOLERANCE, 0.3F)

/* The fraction of such edges in a plain part. If it is lower, printed parts get tolerances that
 * they cannot hold. If it is higher, a few scratches widen the tolerances of a plain one.
 * Origin: chosen. */
#define INSPECT_MIN_PLAIN_EDGES TUNED(INSPECT_MIN_PLAIN_EDGES, 0.7F)

/* The quantile of the edges' grey steps that is a picture's contrast. If it is lower, the fine
 * strokes of print understate it. If it is higher, a glint sets it. Origin: chosen. */
#define INSPECT_CONTRAST_QUANTILE TUNED(INSPECT_CONTRAST_QUANTILE, 0.9F)

/* How far a picture's circle may be from round, as the RMS per radius. If it is lower, real
 * holes are not measured. If it is higher, polygons and ovals are circles. Origin: chosen. */
#define INSPECT_ROUNDNESS TUNED(INSPECT_ROUNDNESS, 0.02)

/* The radius of the smallest circle of a printed part, in pixels. If it is lower, dots of print
 * are measured. If it is higher, small holes are not. Origin: chosen. */
#define INSPECT_MIN_PRINTED_RADIUS TUNED(INSPECT_MIN_PRINTED_RADIUS, 6.0)

/* The widest stroke of print whose two sides are not taken for circles, in pixels. If it is
 * lower, letters are measured. If it is higher, a hole with a thin rim is not. Origin: chosen. */
#define INSPECT_STROKE_WIDTH TUNED(INSPECT_STROKE_WIDTH, 5)

/* The weakest edge of a printed part's outline that is checked, as a fraction of its contrast.
 * If it is lower, an outline that a shadow hides is a flaw. If it is higher, less of the outline
 * is checked. Origin: chosen. */
#define INSPECT_MIN_OUTLINE_STEP TUNED(INSPECT_MIN_OUTLINE_STEP, 0.4F)

/* The least spread of print, as a fraction of the range of grey levels round each pixel. If it
 * is lower, glints are flaws unless many pictures were trained on. If it is higher, faint flaws
 * among print pass. Origin: chosen. */
#define INSPECT_ASSUMED_SPREAD TUNED(INSPECT_ASSUMED_SPREAD, 0.3F)

/* The radius of that range, in pixels. If it is lower, a glint that has moved is a flaw. If it
 * is higher, the plain areas between strokes lose sensitivity. Origin: chosen. */
#define INSPECT_BUSY_RADIUS TUNED(INSPECT_BUSY_RADIUS, 3)

/* The slope that stops the ground, as a fraction of the weakest edge's. If it is lower, the
 * ground's own texture joins the part. If it is higher, the ground floods the part through a
 * faint stretch of its outline. Origin: chosen. */
#define INSPECT_OUTLINE_SLOPE_FRACTION TUNED(INSPECT_OUTLINE_SLOPE_FRACTION, 0.25F)

/* How far from an edge the ground is looked for, in pixels. If it is lower, the edge's own slope
 * is still there. If it is higher, edges inside a thin wall count as outline. Origin: chosen. */
#define INSPECT_GROUND_DISTANCE TUNED(INSPECT_GROUND_DISTANCE, 6.0F)

/* The fraction of a picture's edges that the silhouette must hold. If it is lower, one large
 * letter is taken for the part. If it is higher, a little clutter hides the silhouette. Origin:
 * chosen. */
#define INSPECT_MIN_OWN_EDGES TUNED(INSPECT_MIN_OWN_EDGES, 0.75F)

/* The fraction of its edges that may have ground on both sides. If it is lower, a part with thin
 * pins has no silhouette. If it is higher, a flooded face is not inspected. Origin: chosen. */
#define INSPECT_MAX_FLOODED_EDGES TUNED(INSPECT_MAX_FLOODED_EDGES, 0.1F)

/* With no silhouette, the surface reaches this fraction of the part's size beyond its edges. If
 * it is lower, the blank border of a label is not inspected. If it is higher, more of the ground
 * is. Origin: chosen. */
#define INSPECT_SURROUNDINGS TUNED(INSPECT_SURROUNDINGS, 0.1F)

/* ---- The surface: surface.c ---- */

/* The surface ends this many standard deviations of the blur before an edge's tolerance. If it
 * is lower, blurred edges are flaws. If it is higher, a wider band along the contour is not
 * compared. Origin: chosen. */
#define INSPECT_BLUR_REACH TUNED(INSPECT_BLUR_REACH, 2.0F)

/* How far print may lie from its place, in pixels. If it is lower, resampling makes flaws along
 * every stroke. If it is higher, flaws between strokes pass. Origin: chosen. */
#define INSPECT_SURFACE_SHIFT TUNED(INSPECT_SURFACE_SHIFT, 1)

/* A row of a plain face is compared in full if a pixel of every second row and column near it is
 * off by this fraction of the tolerance. If it is lower, noise makes the comparison slow. If it
 * is higher, thin scratches pass. Origin: chosen. */
#define INSPECT_TRACE TUNED(INSPECT_TRACE, 0.4F)

/* That shortcut needs a blur of this variance, in square pixels, under which a line keeps that
 * fraction of its contrast one pixel away. If it is lower, hairlines pass in sharp frames. If it
 * is higher, usual frames take longer. Origin: chosen. */
#define INSPECT_MIN_TRACE_VARIANCE TUNED(INSPECT_MIN_TRACE_VARIANCE, 0.55F)

/* Lighting is measured where good parts vary by less than this fraction of the contrast. If it
 * is lower, a textured part has no such place. If it is higher, edges disturb the fit. Origin:
 * chosen. */
#define INSPECT_FLAT_RANGE TUNED(INSPECT_FLAT_RANGE, 0.3F)

/* The scatter that this fit always accepts, as a fraction of the contrast. If it is lower, the
 * fit follows uneven light too slowly. If it is higher, stains pull at it. Origin: chosen. */
#define INSPECT_LIGHTING_NOISE TUNED(INSPECT_LIGHTING_NOISE, 0.02F)

/* ---- Gauges: gauges.c ---- */

/* How far a drawing's straight edge or arc may be from its fit, in pixels. If it is lower,
 * rounding ends it early. If it is higher, it runs on into the next segment. Origin: chosen. */
#define INSPECT_EXACT_FORM_ERROR TUNED(INSPECT_EXACT_FORM_ERROR, 0.02)

/* The same for a picture. If it is lower, noise ends an edge early. If it is higher, it runs
 * round corners. Origin: chosen. */
#define INSPECT_PICTURE_FORM_ERROR TUNED(INSPECT_PICTURE_FORM_ERROR, 0.5)

/* The shortest straight edge or arc, in pixels. If it is lower, angles are mostly noise. If it
 * is higher, small features have no gauge. Origin: chosen. */
#define INSPECT_MIN_LINE_LENGTH TUNED(INSPECT_MIN_LINE_LENGTH, 12)

/* The pixels at each end of a straight edge that are left out. If it is lower, rounded corners
 * tilt the line. If it is higher, short edges are noisy. Origin: chosen. */
#define INSPECT_CORNER_LENGTH TUNED(INSPECT_CORNER_LENGTH, 2)

/* A distance or a width averages an edge over this many pixels to each side. If it is lower,
 * values are noisy. If it is higher, a narrow neck is averaged away. Origin: chosen. */
#define INSPECT_JAW_REACH TUNED(INSPECT_JAW_REACH, 4)

/* The shortest arc whose diameter is measured, in degrees. If it is lower, the diameter is
 * mostly noise. If it is higher, shallow arcs have no gauge. Origin: chosen. */
#define INSPECT_MIN_ARC_ANGLE TUNED(INSPECT_MIN_ARC_ANGLE, 30.0)

/* The largest angle between the edges of a width, in degrees. If it is lower, a drafted wall has
 * no width. If it is higher, a misplaced point goes unnoticed. Origin: chosen. */
#define INSPECT_MAX_TAPER TUNED(INSPECT_MAX_TAPER, 20.0)

/* How far a gauge's point may lie from its feature, as a fraction of the part's size. If it is
 * lower, points must be exact. If it is higher, a point in the wrong units picks some edge.
 * Origin: chosen. */
#define INSPECT_MAX_GAUGE_MISS TUNED(INSPECT_MAX_GAUGE_MISS, 0.1F)
