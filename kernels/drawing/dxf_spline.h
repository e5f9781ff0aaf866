/* Reads DXF's SPLINE entity. */
#pragma once

#include "drawing/dxf_groups.h"

/* Adds the spline to the sketch as a path. */
void dxf_add_spline(const DxfRecord *record);
