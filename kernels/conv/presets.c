/* The kernels that have names. */
#include <string.h>

#include "conv/conv.h"
#include "core/util.h"

static const struct {
    const char *name, *alias;
    int divisor, taps[RETICLE_CONV_TAPS];
} presets[] = {
    {"identity", NULL, 1, {0, 0, 0, 0, 1, 0, 0, 0, 0}},
    {"blur", "gaussian", 16, {1, 2, 1, 2, 4, 2, 1, 2, 1}},
    {"box", NULL, 9, {1, 1, 1, 1, 1, 1, 1, 1, 1}},
    {"sharpen", NULL, 1, {0, -1, 0, -1, 5, -1, 0, -1, 0}},
    {"sobel-x", "sobel", 1, {-1, 0, 1, -2, 0, 2, -1, 0, 1}},
    {"sobel-y", NULL, 1, {-1, -2, -1, 0, 0, 0, 1, 2, 1}},
    {"scharr-x", "scharr", 1, {-3, 0, 3, -10, 0, 10, -3, 0, 3}},
    {"scharr-y", NULL, 1, {-3, -10, -3, 0, 0, 0, 3, 10, 3}},
    {"laplace", "laplacian", 1, {0, 1, 0, 1, -4, 1, 0, 1, 0}},
};

bool reticle_conv_preset(const char *name, double taps[RETICLE_CONV_TAPS])
{
    for (size_t i = 0; name && i < N_ELEMENTS(presets); i++) {
        const char *alias = presets[i].alias;
        if (strcmp(name, presets[i].name) != 0 && (!alias || strcmp(name, alias) != 0))
            continue;
        for (int k = 0; k < RETICLE_CONV_TAPS; k++)
            taps[k] = (double)presets[i].taps[k] / presets[i].divisor;
        return true;
    }
    return false;
}
