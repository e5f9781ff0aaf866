/* The field `explanation` of pm2dmatch's result, and the contour that the overlay draws for it. */
#pragma once

#include "finder.h"

/* If `explain` is set, explains the frame that was just searched, and adds the field to `result`.
 */
bool pm2d_report_explanation(GstElement *element, const Pm2dSearchedFrame *searched,
                             GstBuffer *buffer, GstStructure *result, ReticleError *error);

/* A short piece of the explained pose's contour, in the pixels of the searched frame. */
typedef struct {
    double x[2], y[2];
    bool found;
} Pm2dSegment;

typedef struct {
    double corners[4][2]; /* of the pose in that frame, which tell how it was moved since */
    size_t n_segments;
    Pm2dSegment segments[];
} Pm2dContour;

/* Registers the private meta that holds the contour. Call it from class_init. */
void pm2d_contour_register_meta(void);

/* Returns the contour of the buffer's explanation, which the buffer owns, or NULL. */
const Pm2dContour *pm2d_contour_get(GstBuffer *buffer);
