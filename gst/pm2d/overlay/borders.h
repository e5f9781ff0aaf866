/* Corrects the pointer's position for the borders that videoscale adds.
 *
 * When a window has another shape than the picture, videoscale puts black borders beside the
 * picture. It still scales navigation events as if the picture filled its output. */
#pragma once

#include <gst/gst.h>

/* Adds the correction to each scaler downstream of a source pad that does not have it yet. */
void pm2d_correct_borders(GstPad *srcpad);
