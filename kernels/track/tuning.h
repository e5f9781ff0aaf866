/* The constants that change which id a part gets. core/tuning.h explains TUNED(). */
#pragma once

#include "core/tuning.h"

/* The automatic gate, within which a sighting may continue a track, as a fraction of the part's
 * size. Where the belt's travel does not predict the parts, their speed is added to it. If it is
 * lower, a part that jerks gets a new id. If it is higher, a new part can take the id of a
 * neighbour that was missed. Origin: round parts that touch lie one size apart, so half a size is
 * the boundary between them; 0.375 and 0.625 were identical. */
#define TRACK_GATE_FRACTION TUNED(TRACK_GATE_FRACTION, 0.5)

/* The automatic gate while no motion has been measured yet, in sizes of the part. If it is lower,
 * tracking never starts on a fast belt. If it is higher, unrelated parts are paired in the first
 * frames, which gives a wrong velocity. Origin: 1.5 and 2.5 were identical. */
#define TRACK_FIRST_GATE_FACTOR TUNED(TRACK_FIRST_GATE_FACTOR, 2.0)

/* The number of nearest tracks that each sighting may be paired with, which keeps the work linear
 * in the number of parts. If it is lower, a part in a crowd gets a new id when its nearest tracks
 * are taken. If it is higher, more pairs are sorted. Origin: 3 and 5 were identical. */
#define TRACK_MAX_PAIRS TUNED(TRACK_MAX_PAIRS, 4)

/* The shortest time that a velocity is computed over, in frames. If it is lower, two frames with
 * the same time give an enormous velocity. If it is higher, velocities are too low for a caller
 * whose time rises in smaller steps. Origin: any small number serves, since time rises by 1 per
 * frame. */
#define TRACK_MIN_ELAPSED TUNED(TRACK_MIN_ELAPSED, 1e-3)

/* The most that a part may turn and still count as lying still on the belt, in degrees. If it is
 * lower, noise hides parts from the measurement of the travel. If it is higher, more parts look
 * alike. Origin: several times the angle error of a small part. */
#define TRACK_SAME_ANGLE TUNED(TRACK_SAME_ANGLE, 5.0)

/* How far such a part may lie from where the belt has carried it, as a fraction of its size. If it
 * is lower, parts that rattle give no travel. If it is higher, nearly even spacing passes for
 * even. Origin: well above the position error, and well below the gate. */
#define TRACK_TOLERANCE_FRACTION TUNED(TRACK_TOLERANCE_FRACTION, 0.1)

/* This fraction of the travel is added to that tolerance. If it is lower, perspective or an
 * encoder's scale error splits the parts of one belt. If it is higher, wrong travels fit after a
 * gap. Origin: a camera that is tilted by 10 degrees changes the scale by about that much from the
 * view's centre to its edge. */
#define TRACK_TOLERANCE_TRAVEL TUNED(TRACK_TOLERANCE_TRAVEL, 0.05)

/* A part is sure to be in view at this distance from the frame's border, in its sizes. If it is
 * lower, parts that are cut off count as missed. If it is higher, less of the view gives evidence.
 * Origin: half the diagonal of a square part. */
#define TRACK_FRAME_BORDER TUNED(TRACK_FRAME_BORDER, 0.75)

/* The same for the distance along the belt from the outermost sightings so far. Origin: a part is
 * found when half of it to all of it is inside the frame. */
#define TRACK_BOX_BORDER TUNED(TRACK_BOX_BORDER, 0.5)

/* The automatic max-jog, in lengths of the view. If it is lower, parts count twice after a long
 * jog. If it is higher, each frame takes longer. Origin: a choice, which the manual states. */
#define TRACK_MAX_JOG_VIEWS TUNED(TRACK_MAX_JOG_VIEWS, 10.0)

/* A frame without parts is dark below this fraction of the brightness of frames with parts. If it
 * is lower, a dim belt passes for an empty one. If it is higher, flicker passes for darkness.
 * Origin: one stop of exposure. */
#define TRACK_DARK_FRACTION TUNED(TRACK_DARK_FRACTION, 0.5)

/* A belt whose brightness is below this many grey levels is never called dark. If it is lower,
 * noise makes a black belt dark. If it is higher, darkness goes unnoticed on a dim belt. Origin:
 * the black level of video. */
#define TRACK_MIN_BRIGHTNESS TUNED(TRACK_MIN_BRIGHTNESS, 16.0)

/* The standard deviation of a steady belt's travel, in sizes of a part. If it is lower, vibration
 * counts as a change of speed. If it is higher, a change is taken for steady motion among evenly
 * spaced parts. Origin: a third of TRACK_TOLERANCE_FRACTION. */
#define TRAVEL_JITTER TUNED(TRAVEL_JITTER, 0.03)

/* This fraction of one frame's travel is added to that deviation, with the same effects. Origin: a
 * ramp from rest over 16 frames. */
#define TRAVEL_SPEED_JITTER TUNED(TRAVEL_SPEED_JITTER, 0.06)

/* This fraction of the whole predicted travel is added too, with the same effects after a gap.
 * Origin: an error of 0.3 pixels in a velocity of 15. */
#define TRAVEL_SPEED_ERROR TUNED(TRAVEL_SPEED_ERROR, 0.02)

/* The mean speed that is assumed for a belt that has not moved yet, in sizes of a part per frame.
 * If it is lower, a fast belt needs more parts to be recognised. If it is higher, the start of
 * evenly spaced parts is more often in doubt. Origin: a choice. */
#define TRAVEL_TYPICAL_SPEED TUNED(TRAVEL_TYPICAL_SPEED, 0.4)

/* The number of frames over which the belt's top speed and its rate of changes are averaged. If it
 * is lower, a rest makes the tracker forget that the belt indexes. If it is higher, it learns that
 * slowly. Origin: several cycles of an indexing belt. */
#define TRAVEL_HISTORY TUNED(TRAVEL_HISTORY, 50.0)

/* The lowest probability per frame that the belt changes its speed. If it is lower, the first stop
 * of a steady belt needs more evidence. If it is higher, a missed part among evenly spaced ones
 * passes for a change. Origin: two changes in TRAVEL_HISTORY frames. */
#define TRAVEL_MIN_CHANGE_RATE TUNED(TRAVEL_MIN_CHANGE_RATE, 0.04)

/* The cost of running backwards. This cost and those below are natural logarithms of odds. If it
 * is lower, evenly spaced parts seem to run backwards. If it is higher, a jog is taken for a fast
 * run forwards. Origin: odds of about 3 to 1. */
#define TRAVEL_BACKWARDS_COST TUNED(TRAVEL_BACKWARDS_COST, 1.0)

/* The highest cost of moving across the belt's direction. If it is lower, a part is confused with
 * one in the next lane. If it is higher, a table that moves along two axes needs more parts to be
 * followed. Origin: the evidence of one part, which is the sum of the three costs below. */
#define TRAVEL_SIDEWAYS_COST TUNED(TRAVEL_SIDEWAYS_COST, 9.0)

/* The cost of a part that should be in view and is not found. If it is lower, gaps in a row of
 * parts tell less. If it is higher, missed parts mislead. Origin: one part in seven is missed. */
#define TRAVEL_VANISHED_COST TUNED(TRAVEL_VANISHED_COST, 2.0)

/* The cost of a new part on a stretch of belt that was in view before, with the same effects.
 * Origin: odds of 20 to 1. */
#define TRAVEL_APPEARED_COST TUNED(TRAVEL_APPEARED_COST, 3.0)

/* The gain of a sighting that lies on a track. If it is lower, parts count again after a stop in
 * the dark. If it is higher, a new part is taken for a similar one that has left. Origin: one part
 * in 50 fits by chance. */
#define TRAVEL_INLIER_GAIN TUNED(TRAVEL_INLIER_GAIN, 4.0)

/* The cost of a frame in which every part is new. If it is lower, a single part that jumps counts
 * again. If it is higher, the next part takes its id. Origin: odds of about 3 to 1. */
#define TRAVEL_ALL_NEW_COST TUNED(TRAVEL_ALL_NEW_COST, 1.0)

/* The cost of a travel that contradicts the application's. If it is lower, missed parts overrule a
 * good encoder. If it is higher, a stuck encoder goes unnoticed. Origin: the evidence of one part.
 * */
#define TRAVEL_OVERRULE_COST TUNED(TRAVEL_OVERRULE_COST, 9.0)

/* The travel is in doubt if another one costs less than this much more. If it is lower, wrong
 * counts go unreported. If it is higher, right ones are doubted. Origin: odds of about 5 to 1. */
#define TRAVEL_DOUBT_MARGIN TUNED(TRAVEL_DOUBT_MARGIN, 1.5)

/* The same after frames in which the camera was blind. Origin: about the prior cost of an unseen
 * stop, which is therefore never ruled out by the prior alone. */
#define TRAVEL_BLIND_DOUBT_MARGIN TUNED(TRAVEL_BLIND_DOUBT_MARGIN, 6.0)

/* The most hypotheses that one sighting gives. If it is lower, a sudden start among crowded round
 * parts is not found. If it is higher, such frames take longer. Origin: the touching round parts
 * within three sizes. */
#define TRAVEL_HYPOTHESES TUNED(TRAVEL_HYPOTHESES, 32)

/* The same after empty or dropped frames, with the same effects. Origin: the touching round parts
 * within eight sizes. */
#define TRAVEL_HYPOTHESES_AFTER_GAP TUNED(TRAVEL_HYPOTHESES_AFTER_GAP, 256)

/* A hypothesis is dropped once this many more parts have appeared than it has inliers. If it is
 * lower, the right one is dropped when many parts are put on the belt at once. If it is higher,
 * crowded frames take longer. Origin: a choice. */
#define TRAVEL_HOPELESS TUNED(TRAVEL_HOPELESS, 12)

/* The weight of vanished and appeared parts among evenly spaced ones, where a gap may as well be a
 * part that was missed. If it is lower, real gaps do not settle the travel. If it is higher, missed
 * parts shift the ids by one place. Origin: the two causes are taken as equally likely. */
#define TRAVEL_PERIODIC_WEIGHT TUNED(TRAVEL_PERIODIC_WEIGHT, 0.5)

/* The scale of an inlier's distance from its track, as a fraction of the tolerance. The distance is
 * taken to have a Cauchy distribution. If it is lower, parts that rattle prove nothing. If it is
 * higher, a rough fit counts as much as an exact one. Origin: an inlier at the tolerance then keeps
 * a third of its gain. */
#define TRAVEL_TYPICAL_ERROR TUNED(TRAVEL_TYPICAL_ERROR, 0.25)

/* The most that a moving belt is taken to gain over its top speed, in sizes of a part per frame. If
 * it is lower, a sudden fast run is not followed. If it is higher, each frame takes longer. Origin:
 * twice TRACK_FIRST_GATE_FACTOR. */
#define TRAVEL_MAX_SPEED_GAIN TUNED(TRAVEL_MAX_SPEED_GAIN, 4.0)

/* With this many inliers, a hypothesis rules out unlikely motions untested. If it is lower, a
 * chance fit hides the right travel. If it is higher, more frames test every hypothesis. Origin:
 * their gain is then well above the cost of any change of speed. */
#define TRAVEL_CONVINCING_INLIERS TUNED(TRAVEL_CONVINCING_INLIERS, 6)
