/* The constants that change which id a part gets. core/tuning.h explains TUNED(). */
#pragma once

#include "core/tuning.h"

/* The automatic gate, within which a sighting may continue a track, as a fraction of the part's
 * size. One frame's travel is added to it. If it is lower, a part that jerks gets a new id. If it
 * is higher, a new part can take the id of a neighbour that was missed. Origin: round parts that
 * touch lie one size apart, so half a size is the boundary between them; 0.375 adds 2082 id errors;
 * 0.625 adds id errors on one belt and removes them on another. */
#define TRACK_GATE_FRACTION TUNED(TRACK_GATE_FRACTION, 0.5)

/* The automatic gate while no motion has been measured yet, in sizes of the part. If it is lower,
 * tracking never starts on a fast belt. If it is higher, unrelated parts are paired in the first
 * frames, which gives a wrong velocity. Origin: 1.5 adds 1449 id errors; 2.5 adds 5 id errors. */
#define TRACK_FIRST_GATE_FACTOR TUNED(TRACK_FIRST_GATE_FACTOR, 2.0)

/* The number of nearest tracks that each sighting may be paired with, which keeps the work linear
 * in the number of parts. If it is lower, a part in a crowd gets a new id when its nearest tracks
 * are taken. If it is higher, more pairs are sorted. Origin: 3 passed; 5 was identical. */
#define TRACK_MAX_PAIRS TUNED(TRACK_MAX_PAIRS, 4)

/* The shortest time that a velocity is computed over, in frames. If it is lower, two frames with
 * the same time give an enormous velocity. If it is higher, velocities are too low for a caller
 * whose time rises in smaller steps. Origin: any small number serves, since time rises by 1 per
 * frame; 0.00075 and 0.00125 were identical. */
#define TRACK_MIN_ELAPSED TUNED(TRACK_MIN_ELAPSED, 1e-3)
