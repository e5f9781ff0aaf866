/* What pm2doverlay needs of a pm2dmatch, to teach and explain without holding up its stream. */
#pragma once

#include <gst/gst.h>

#include "core/error.h"

/* Lets the stopped matcher `copy` start with the trained models of `original`, the taught ones
 * included, so that it reads no model file. */
void pm2d_match_share_models(GstElement *copy, GstElement *original);

/* Gives `original` the model `name` that `copy` was taught from its frame number `frame`. */
bool pm2d_match_adopt(GstElement *original, GstElement *copy, const char *name, guint64 frame,
                      ReticleError *error);
