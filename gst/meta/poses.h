/* Writes and reads the arrays of poses in results: a matcher's `matches` and a simulator's `truth`.
 * Each entry is a structure with the fields that docs/formats.md lists. */
#pragma once

#include <reticle/gst.h>

#include "meta/videotransform.h"
#include "pm2d/details.h"

/* Appends an entry with the model's name, the pose and the score, and returns it so that the caller
 * can add fields. Numbers are rounded to well below their accuracy. */
RETICLE_API GstStructure *gst_reticle_matches_append(GValue *matches, const char *model,
                                                     const ReticlePm2dMatch *match);

/* Adds the fields that only a matcher measures, such as `visible`, `corners` and `transform`. */
RETICLE_API void gst_reticle_match_set_details(GstStructure *entry, const ReticlePm2dMatch *match,
                                               const ReticlePm2dDetails *details);

/* Reads an entry's `transform`, `growth` and `margin`. Returns false, with `details` all 0, if the
 * entry has no transform. */
RETICLE_API bool gst_reticle_match_get_details(const GstStructure *entry,
                                               ReticlePm2dDetails *details);

/* An angle in degrees, rounded as results give it, in (-180, 180]. */
RETICLE_API double gst_reticle_rounded_angle(double angle);

/* A score, rounded as results give it. */
RETICLE_API double gst_reticle_rounded_score(double score);

/* Reads an entry into `match`, and returns the model's name, which `matches` owns. */
RETICLE_API const char *gst_reticle_matches_get(const GValue *matches, guint index,
                                                ReticlePm2dMatch *match);

/* Initialises `merged` with the entries of two arrays, each of which is ordered by falling score or
 * NULL. Among equal scores, those of `first` come first. */
void gst_reticle_matches_merge(GValue *merged, const GValue *first, const GValue *second);

/* Moves the poses in a field of `result` to where `map` takes their pixels. */
void gst_reticle_matches_transform(GstStructure *result, const char *field,
                                   const GstReticleAffine *map);
