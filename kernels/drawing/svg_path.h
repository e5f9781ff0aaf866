/* Reads the small languages of SVG's attributes: lists of numbers, transforms and path data. */
#pragma once

#include "core/text/text.h"
#include "drawing/sketch.h"

/* Takes a number, with the spaces and the comma before it. */
bool svg_take_number(Text *rest, double *number);

/* These return false if the text is malformed. */
bool svg_parse_transform(Text text, Affine *transform);
bool svg_add_path(Sketch *sketch, Text data);
