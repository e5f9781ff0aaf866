/* Fuzzes the reader of PONI files. A geometry that it accepts must give every pixel a number. */
#include <math.h>

#include "fuzz.h"
#include "scattering/geometry.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ReticleError error = {0};
    ReticleGeometry *geometry = reticle_geometry_new_from_poni((const char *)data, size, &error);
    if (!explained(geometry, &error))
        return 0;
    explained(reticle_geometry_set_frame_size(geometry, 487, 195, &error), &error);
    for (ReticleRadialUnit unit = RETICLE_RADIAL_Q_NM; unit <= RETICLE_RADIAL_PIXELS; unit++)
        if (explained(reticle_geometry_check_unit(geometry, unit, &error), &error))
            require(isfinite(reticle_geometry_radial(geometry, unit, 486, 0)));
    require(isfinite(reticle_geometry_solid_angle(geometry, 0, 194)));
    require(isfinite(reticle_geometry_polarization(geometry, 1, 0, 194)));
    reticle_geometry_free(geometry);
    return 0;
}
