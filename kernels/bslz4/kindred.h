/* Another name for codecs.h, which applications may include in its place. */
#pragma once

#include "codecs.h"
