/* Finds hot, stuck and noisy pixels, by comparing each pixel with its surroundings. */
#pragma once

#include "core/util.h"
#include "mask/mask.h"

#define N_MASK_CAUSES (RETICLE_MASKED_NOISY + 1)
#define DEFECTS_PADDING 4

typedef struct {
    const ReticleProjection *projection;
    const void *squares;            /* or NULL */
    const UnalignedU32 *pixel_mask; /* or NULL */
} DefectInput;

/* Sets `mask_row` to 1 at the defective pixels of row `y` where it is still 0, and adds them to
 * `counts`. `scratch` has room for `width` + DEFECTS_PADDING doubles. */
void defects_mark_row(const DefectInput *input, int y, uint8_t *mask_row, void *scratch,
                      uint64_t counts[N_MASK_CAUSES]);
