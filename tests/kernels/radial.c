/* Tests of the radial profile. */
#include "check.h"
