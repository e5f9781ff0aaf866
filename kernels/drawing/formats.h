/* The readers of each format. They fill a sketch, and set its unit unless it has one. */
#pragma once

#include "core/text/text.h"
#include "drawing/sketch.h"

void dxf_read(Sketch *sketch, Text file);

bool svg_is_file(Text file);
void svg_read(Sketch *sketch, Text file);
