#include "core/tuning.h"

#include <stdlib.h>

double reticle_tuned_value(const char *name, double value)
{
    const char *text = getenv(name);
    return text ? strtod(text, NULL) : value;
}
