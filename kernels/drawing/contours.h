/* Turns a sketch's paths into the closed contours of a drawing. */
#pragma once

#include "drawing/sketch.h"

/* Returns NULL after leaving the error in the sketch. */
ReticleDrawing *sketch_finish(Sketch *sketch);
