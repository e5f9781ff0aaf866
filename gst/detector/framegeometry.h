/* The detector geometry of a stream's frames, and the properties that give it. It comes from a PONI
 * file, or else from the series' metadata, whose values the properties replace one by one. */
#pragma once

#include "base/properties.h"
#include "meta/layout.h"
#include "scattering/geometry.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReticleGeometry, reticle_geometry_free)

/* A member of an element's settings struct. */
typedef struct {
    const char *poni;
    double beam_x, beam_y;                   /* infinite if not set */
    double distance, pixel_size, wavelength; /* 0 if not set */

    ReticleGeometry *calibration; /* derived: the content of `poni`, or NULL */
} FrameGeometrySettings;

/* The entries for an element's property table, whose settings struct `Type` has the member
 * `geometry`. */
#define FRAME_GEOMETRY_PROPERTIES(Type)                                                     \
    {frame_geometry_spec("poni"), GST_RETICLE_MEMBER(Type, geometry.poni)},                 \
        {frame_geometry_spec("beam-x"), GST_RETICLE_MEMBER(Type, geometry.beam_x)},         \
        {frame_geometry_spec("beam-y"), GST_RETICLE_MEMBER(Type, geometry.beam_y)},         \
        {frame_geometry_spec("distance"), GST_RETICLE_MEMBER(Type, geometry.distance)},     \
        {frame_geometry_spec("pixel-size"), GST_RETICLE_MEMBER(Type, geometry.pixel_size)}, \
    {                                                                                       \
        frame_geometry_spec("wavelength"), GST_RETICLE_MEMBER(Type, geometry.wavelength)    \
    }
GParamSpec *frame_geometry_spec(const char *name);

/* For the property table's `check` and `clear`. `settings` is a member of `snapshot`, and
 * `previous` is the same member of the previous snapshot, or NULL. The PONI file is read when the
 * element starts, and whenever `poni` is set. */
bool frame_geometry_check(const void *snapshot, FrameGeometrySettings *settings,
                          const FrameGeometrySettings *previous, ReticleError *error);
void frame_geometry_clear(FrameGeometrySettings *settings);

/* Returns a new geometry for frames of `layout`. `metadata` may be NULL.
 *
 * It is an error if the PONI file is for another size of frame. With no such file, the error is
 * NOT_FOUND if the beam centre is not known. The geometry may lack any other value: see
 * reticle_geometry_check_unit(). */
ReticleGeometry *frame_geometry_new(const FrameGeometrySettings *settings,
                                    const GstStructure *metadata, const GstReticleLayout *layout,
                                    ReticleError *error);
