/* The kernels of gst-reticle, for C and C++. They do not need GStreamer. The pkg-config name is
 * `reticle`.
 *
 * The headers below are the whole public interface, and each documents its functions. */
#pragma once

#include "bslz4/bslz4.h"
#include "bslz4/codecs.h"
#include "bslz4/gpu.h"
#include "bslz4/kindred.h"
#include "conv/conv.h"
#include "conv/gpu.h"
#include "core/api.h"
#include "core/cpu.h"
#include "core/error.h"
#include "core/gpu.h"
#include "core/image.h"
#include "core/memory.h"
#include "dnfr/dnfr.h"
#include "dnfr/gpu.h"
#include "fold/fold.h"
#include "fold/fused.h"
#include "fold/gpu.h"
#include "fold/projection.h"
#include "pm2d/gpu.h"
#include "pm2d/maps.h"
#include "pm2d/matcher.h"
#include "pm2d/model.h"
#include "pm2d/pyramid.h"
#include "pm2d/recipe.h"
#include "pm2d/score.h"
#include "pm2d/tracker.h"
#include "pm2d/world.h"
#include "shadow/shadow.h"
