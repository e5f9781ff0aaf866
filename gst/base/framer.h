/* Cuts a file's bytes into frames, so that `filesrc ! CAPS` needs neither a parser nor a blocksize.
 *
 * It acts only in a byte segment from a source that knows its size. From anywhere else, each buffer
 * is one frame, and one of another size is an error. */
#pragma once

#include <gst/gst.h>

#include "core/api.h"

/* Puts it in front of a sink pad's chain and event functions, for the pad's life. Bytes that are
 * left at EOS go to the element as they are, for it to report. */
RETICLE_API void gst_reticle_framer_install(GstPad *sinkpad);
