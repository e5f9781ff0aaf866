/* The detector geometry of a stream's frames: from a PONI file, or else from the series'
 * metadata. */
#pragma once

#include "meta/layout.h"
#include "scattering/geometry.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReticleGeometry, reticle_geometry_free)

/* Reads a PONI file. Errors name the file. */
ReticleGeometry *frame_geometry_read_poni(const char *path, ReticleError *error);

/* Returns a new geometry for frames of `layout`.
 *
 * With `poni`, which was read from `poni_path`, it is a copy of that, and takes the series'
 * wavelength if the file has none. It is an error if the file is for another size of frame.
 *
 * Without `poni`, it has the series' beam centre, and as much of its distance, pixel size and
 * wavelength as is known: see reticle_geometry_check_unit(). The error is NOT_FOUND if the series
 * has no beam centre. `metadata` may be NULL. */
ReticleGeometry *frame_geometry_new(const ReticleGeometry *poni, const char *poni_path,
                                    const GstStructure *metadata, const GstReticleLayout *layout,
                                    ReticleError *error);
