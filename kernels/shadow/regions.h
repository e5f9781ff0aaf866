/* The connected regions of cells that count far less than their background. */
#pragma once

#include "shadow/context.h"

/* Sets the cells of `plane` that reach within `margin` cells of the inside of the stop's rim. */
void regions_fill_stop(const ShadowContext *context, int margin, uint8_t *plane);

/* Fills `dark` from `background`, and `candidate` with the dark cells, their surroundings and the
 * inside of the stop's rim. */
void regions_find(ShadowContext *context);

/* Sets `transmission` and `stop`. */
void regions_measure(ShadowContext *context);

/* Narrows `dark` and `candidate` to the regions that are shadows, once the holders are known. */
void regions_select(ShadowContext *context);

/* Narrows `candidate` to the cells whose pixels are worth examining, once the background is final.
 */
void regions_trim(ShadowContext *context);

/* Returns whether regions_select() took a cell for the shadow of the stop or of a holder. */
bool regions_is_stop_or_holder(const ShadowContext *context, size_t cell);
