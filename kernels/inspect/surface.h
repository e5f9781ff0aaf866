/* Compares a part's surface with the grey levels that good parts have there. */
#pragma once

#include "inspect/part.h"

typedef struct InspectSurface InspectSurface;

/* The reference must outlive the surface. */
InspectSurface *inspect_surface_new(const InspectReference *reference, ReticleError *error);
void inspect_surface_free(InspectSurface *surface);

/* Adds the surface's flaws to a part whose contours have been inspected. */
bool inspect_surface(InspectSurface *surface, InspectPart *part, ReticleError *error);
