/* Cuts the bytes of a file or a pipe into frames, so that `filesrc ! CAPS` and `fdsrc ! CAPS` need
 * neither a parser nor a block size.
 *
 * From any other source, each buffer is one frame. */
#pragma once

#include <gst/gst.h>

#include "core/api.h"

/* Wraps a sink pad's chain and event functions, for the pad's life. Bytes that are left over at EOS
 * go to the element as one buffer, so that it reports the incomplete frame. */
RETICLE_API void gst_reticle_framer_install(GstPad *sinkpad);
