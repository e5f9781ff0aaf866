/* A holder as a smooth strip: fitting its edges, and marking its pixels. */
#pragma once

#include "shadow/context.h"

/* How much darker or brighter than its ring a cell is. */
typedef struct {
    float value;  /* The difference, as a fraction of the ring's rate. */
    float weight; /* The inverse of its variance, or 0 if the cell tells nothing. */
} Contrast;

/* Returns the contrast of `photons` in `exposure`, which is all or part of the frame's `cell`. */
Contrast strip_contrast(const ShadowContext *context, size_t cell, float photons, float exposure);

/* Fits the edges of a holder whose middle and width are roughly known. `*is_holder` gets whether
 * the strip has the two sharp edges and the even depth of a holder. */
bool strip_fit(const ShadowContext *context, Holder *holder, bool *is_holder, ReticleError *error);

/* Returns how far `position` lies outside the strip, in pixels. It is negative inside. */
float strip_distance(const Holder *holder, Position position);

/* Sets the strip's pixels in `marks` to 1. */
void strip_mark(const ShadowContext *context, const Holder *holder, uint8_t *marks);
