/* Parses conv3x3's `kernel` property, and holds the taps of its presets. */
#include "kernelbank.h"

#include <math.h>
#include <string.h>

#include "conv/conv.h"

static const struct {
    const char *name, *alias;
    int divisor, taps[RETICLE_CONV_TAPS];
} presets[] = {
    {"identity", "", 1, {0, 0, 0, 0, 1, 0, 0, 0, 0}},
    {"blur", "gaussian", 16, {1, 2, 1, 2, 4, 2, 1, 2, 1}},
    {"box", "", 9, {1, 1, 1, 1, 1, 1, 1, 1, 1}},
    {"sharpen", "", 1, {0, -1, 0, -1, 5, -1, 0, -1, 0}},
    {"sobel-x", "sobel", 1, {-1, 0, 1, -2, 0, 2, -1, 0, 1}},
    {"sobel-y", "", 1, {-1, -2, -1, 0, 0, 0, 1, 2, 1}},
    {"scharr-x", "scharr", 1, {-3, 0, 3, -10, 0, 10, -3, 0, 3}},
    {"scharr-y", "", 1, {-3, -10, -3, 0, 0, 0, 3, 10, 3}},
    {"laplace", "laplacian", 1, {0, 1, 0, 1, -4, 1, 0, 1, 0}},
};

static bool append_preset(GArray *taps, const char *word)
{
    for (size_t i = 0; i < G_N_ELEMENTS(presets); i++) {
        if (g_ascii_strcasecmp(word, presets[i].name) != 0 &&
            g_ascii_strcasecmp(word, presets[i].alias) != 0)
            continue;
        for (int k = 0; k < RETICLE_CONV_TAPS; k++)
            g_array_append_vals(taps, &(double){(double)presets[i].taps[k] / presets[i].divisor},
                                1);
        return true;
    }
    return false;
}

/* Appends the taps of a preset's name, or a single number. */
static bool append_word(GArray *taps, const char *word, ReticleError *error)
{
    const guint n_incomplete = taps->len % RETICLE_CONV_TAPS;
    if (append_preset(taps, word)) {
        if (n_incomplete > 0)
            return RETICLE_FAIL(error, INVALID,
                                "kernel: %s follows %u numbers, which are not a multiple of nine",
                                word, n_incomplete);
        return true;
    }
    char *end;
    const double tap = g_ascii_strtod(word, &end);
    if (*end || !isfinite(tap))
        return RETICLE_FAIL(error, INVALID,
                            "kernel: \"%s\" is not a finite number, nor one of " KERNEL_PRESETS,
                            word);
    g_array_append_val(taps, tap);
    return true;
}

GArray *kernel_bank_parse(const char *text, ReticleError *error)
{
    /* An application may set a GstValueArray, which arrives here in its serialised form, such as
     * "< (int)1, (int)2 >". The type names and all punctuation count as separators. */
    g_autofree char *valid = g_utf8_make_valid(text ? text : "", -1);
    g_auto(GStrv) words = g_regex_split_simple(
        "\\((?:g?u?int|g?double|g?float|string)\\)|[][<>{}(),;\"\\s]", valid, 0, 0);
    g_autoptr(GArray) taps = g_array_new(FALSE, FALSE, sizeof(double));
    for (char **word = words; *word; word++)
        if (**word && !append_word(taps, *word, error))
            return NULL;
    if (taps->len > 0 && taps->len % RETICLE_CONV_TAPS == 0)
        return g_steal_pointer(&taps);
    reticle_error_set(error, RETICLE_ERROR_INVALID,
                      "kernel has %u numbers, but needs nine or a multiple of nine", taps->len);
    return NULL;
}
