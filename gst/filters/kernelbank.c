/* Parses conv3x3's `kernel` property. */
#include "kernelbank.h"

#include <math.h>

#include "conv/conv.h"

static bool append_preset(GArray *taps, const char *word)
{
    g_autofree char *name = g_ascii_strdown(word, -1);
    double preset[RETICLE_CONV_TAPS];
    if (!reticle_conv_preset(name, preset))
        return false;
    g_array_append_vals(taps, preset, RETICLE_CONV_TAPS);
    return true;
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
        return RETICLE_FAIL(
            error, INVALID,
            "kernel: \"%s\" is not a finite number, nor one of " RETICLE_CONV_PRESETS, word);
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
