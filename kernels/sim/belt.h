/* A simulated camera above a belt that carries brackets and washers from left to right.
 *
 * Shapes are distance functions, drawn afresh at each pose, so the true poses are exact. A frame
 * depends only on the settings, its size and its number. */
#pragma once

#include "core/image.h"

typedef struct {
    uint64_t seed;
    int part_size; /* the side of the model picture, in pixels */
    double fill;   /* the share of the belt's places that hold a part */
    double speed;  /* pixels per frame */
    double noise;  /* standard deviation, in grey levels */
} ReticleBelt;

/* In the convention of ReticlePm2dMatch. */
typedef struct {
    double x, y, angle;
    double visible; /* the share of the part's area that is inside the frame */
} ReticleBeltPart;

typedef void (*ReticleBeltVisitor)(void *context, const ReticleBeltPart *part);

/* Draws a U8 frame. */
RETICLE_API void reticle_belt_draw(const ReticleBelt *belt, uint64_t frame,
                                   const ReticleImage *image, int n_threads);

/* Draws one upright part in the middle of a plain U8 picture, to train on. */
RETICLE_API void reticle_belt_draw_model(const ReticleBelt *belt, const ReticleImage *image);

/* Visits the parts that a frame shows, whole or cut by its edge. */
RETICLE_API void reticle_belt_parts(const ReticleBelt *belt, uint64_t frame, int width, int height,
                                    ReticleBeltVisitor visit, void *context);
