/* A point whose place is known both in the frame and in the world. */
#pragma once

/* The installed headers take an array of these as plain doubles. */
typedef struct {
    double pixel_x, pixel_y, world_x, world_y;
} ReticlePointPair;
