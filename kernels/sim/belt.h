/* A simulated camera above a belt that carries brackets and washers from left to right. The
 * brackets are the parts to find, and the washers are clutter.
 *
 * Shapes are signed distance functions that are evaluated at each pose, so the true poses are
 * exact. A frame depends only on the settings, its size and its number. */
#pragma once

#include "core/image.h"

typedef struct {
    uint64_t seed;
    int part_size; /* the side of the model picture, in pixels */
    double fill;   /* the fraction of the belt's cells that hold a part */
    double speed;  /* pixels per frame */
    double noise;  /* standard deviation, in grey levels */
    double flawed; /* the fraction of the parts that have a flaw */
} ReticleBelt;

typedef enum {
    RETICLE_BELT_NO_FLAW,
    RETICLE_BELT_CHIP,    /* a half disc is missing from the outline */
    RETICLE_BELT_BURR,    /* or is added to it */
    RETICLE_BELT_SPOT,    /* a dark disc lies on the face */
    RETICLE_BELT_PLUGGED, /* the round hole was not drilled */
} ReticleBeltFlawKind;

typedef struct {
    ReticleBeltFlawKind kind;
    float x, y, size; /* the disc's centre and diameter */
} ReticleBeltFlaw;

/* A part's true pose, in the coordinates and units of ReticlePm2dMatch. */
typedef struct {
    double x, y, angle;
    double visible;       /* the fraction of the part's area that is inside the frame */
    ReticleBeltFlaw flaw; /* in the pixels of the model picture */
} ReticleBeltPart;

typedef void (*ReticleBeltVisitor)(void *context, const ReticleBeltPart *part);

/* Draws a U8 frame. */
RETICLE_API void reticle_belt_draw(const ReticleBelt *belt, uint64_t frame,
                                   const ReticleImage *image, int n_threads);

/* Draws one unrotated part at the centre of a plain U8 picture, for training a model. */
RETICLE_API void reticle_belt_draw_model(const ReticleBelt *belt, const ReticleImage *image);

/* Calls `visit` for each part that is wholly or partly inside a frame. */
RETICLE_API void reticle_belt_parts(const ReticleBelt *belt, uint64_t frame, int width, int height,
                                    ReticleBeltVisitor visit, void *context);
