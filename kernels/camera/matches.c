/* Takes the matches in a converter's grey frame back to the camera's own pixels. */
#include <math.h>

#include "camera/camera.h"
#include "geometry/geometry.h"

static GeoPoint to_frame(const ReticleConverter *converter, double x, double y)
{
    reticle_converter_to_frame(converter, &x, &y);
    return (GeoPoint){x, y};
}

void reticle_converter_match_to_frame(const ReticleConverter *converter, ReticlePm2dMatch *match)
{
    const GeoPoint origin = to_frame(converter, match->x, match->y);
    /* The angle is that of a step along the model's x axis. */
    const double angle = geo_radians(match->angle);
    const GeoPoint ahead = to_frame(converter, match->x + cos(angle), match->y - sin(angle));
    match->angle = geo_degrees(atan2(origin.y - ahead.y, ahead.x - origin.x));
    match->x = origin.x;
    match->y = origin.y;
    for (int corner = 0; corner < 4; corner++)
        reticle_converter_to_frame(converter, &match->corners[corner][0],
                                   &match->corners[corner][1]);
}

/* Both maps have the form x' = gain * x + shift. The frame's acts on the rows of the matrix, and
 * the picture's on its columns. */
void reticle_converter_transform_to_frame(const ReticleConverter *converter, double picture_aspect,
                                          double transform[9])
{
    const double shift = to_frame(converter, 0, 0).x, gain = to_frame(converter, 1, 0).x - shift;
    for (int column = 0; column < 3; column++)
        transform[column] = gain * transform[column] + shift * transform[6 + column];
    const double aspect = picture_aspect > 0 ? picture_aspect : 1;
    for (int first = 0; first < 9; first += 3) {
        transform[first + 2] += transform[first] * (aspect - 1) / 2;
        transform[first] *= aspect;
    }
    const double last = transform[8];
    for (int i = 0; i < 9; i++)
        transform[i] /= last;
}
