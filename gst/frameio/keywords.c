/* Splits text headers into names and values, and reads numbers and their units. */
#include "frameio/keywords.h"

#include <math.h>

static guint hash_name(gconstpointer name)
{
    guint hash = 0;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (guchar)g_ascii_tolower(*at);
    return hash;
}

static gboolean names_equal(gconstpointer a, gconstpointer b)
{
    return g_ascii_strcasecmp(a, b) == 0;
}

Keywords *keywords_new(void)
{
    return g_hash_table_new_full(hash_name, names_equal, g_free, g_free);
}

void keywords_add(Keywords *keywords, const char *text, char separator, const char *terminators)
{
    for (const char *entry = text; *entry; entry += strspn(entry, terminators)) {
        const char *end = entry + strcspn(entry, terminators);
        const char *middle = memchr(entry, separator, (size_t)(end - entry));
        if (middle) {
            /* The name starts after any line before it that has no value. */
            const char *line = memrchr(entry, '\n', (size_t)(middle - entry));
            char *name = g_strndup(line ? line : entry, (gsize)(middle - (line ? line : entry)));
            char *value = g_strndup(middle + 1, (gsize)(end - middle - 1));
            g_hash_table_replace(keywords, g_strstrip(name), g_strstrip(value));
        }
        entry = end;
    }
}

const char *keywords_get(const Keywords *keywords, const char *name)
{
    return g_hash_table_lookup((Keywords *)keywords, name);
}

bool keywords_is(const Keywords *keywords, const char *name, const char *wanted)
{
    const char *value = keywords_get(keywords, name);
    return value && names_equal(value, wanted);
}

bool keywords_get_count(const Keywords *keywords, const char *name, int64_t *count,
                        ReticleError *error)
{
    const char *text = keywords_get(keywords, name);
    if (!text)
        return true;
    /* Some programs write every number with a decimal point. Up to 2^53, a double is exact. */
    char *end;
    const double value = g_ascii_strtod(text, &end);
    if (end == text || *end || !(value >= 0 && value <= 0x1p53) || value != floor(value))
        return RETICLE_FAIL(error, DAMAGED, "its header's %s is \"%.40s\", not a whole number",
                            name, text);
    *count = (int64_t)value;
    return true;
}

bool keywords_require_count(const Keywords *keywords, const char *name, int64_t *count,
                            ReticleError *error)
{
    if (!keywords_get(keywords, name))
        return RETICLE_FAIL(error, DAMAGED, "its header has no %s", name);
    return keywords_get_count(keywords, name, count, error);
}

typedef struct {
    const char *name, *base;
    double size; /* in the base unit */
} Unit;

static const Unit *find_unit(const char *name)
{
    static const Unit units[] = {
        {"m", "m", 1},
        {"cm", "m", 1e-2},
        {"mm", "m", 1e-3},
        {"um", "m", 1e-6},
        {"nm", "m", 1e-9},
        {"A", "m", 1e-10},
        {"Angstrom", "m", 1e-10},
        {"Angstroms", "m", 1e-10},
        {"s", "s", 1},
        {"sec", "s", 1},
        {"seconds", "s", 1},
        {"ms", "s", 1e-3},
        {"us", "s", 1e-6},
        {"deg", "deg", 1},
        {"deg.", "deg", 1},
        {"pixels", "pixel", 1},
        {"pixel", "pixel", 1},
        {"counts", "counts", 1},
    };
    for (size_t i = 0; name && i < G_N_ELEMENTS(units); i++)
        if (names_equal(name, units[i].name))
            return &units[i];
    return NULL;
}

static bool says_not_set(const char *text)
{
    static const char *const words[] = {".", "?", "nil", "(nil)", "none", "unknown", "n/a", "na"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (names_equal(text, words[i]))
            return true;
    return !*text || g_ascii_strncasecmp(text, "not ", 4) == 0;
}

double quantity_parse(const char *text, const char *name, const char *unit, FrameHeader *header)
{
    if (!text || says_not_set(text))
        return NAN;
    char *end;
    const double value = g_ascii_strtod(text, &end);
    if (!isfinite(value))
        return NAN;
    /* EDF joins a unit to its number with an underscore, and may add a remark in brackets. */
    const char *start = end + strspn(end, " \t_");
    g_autofree char *suffix = g_strndup(start, strcspn(start, "("));
    g_strchomp(suffix);
    if (end != text && !*suffix)
        return value;
    const Unit *given = find_unit(suffix), *wanted = find_unit(unit);
    if (end != text && given && wanted && g_str_equal(given->base, wanted->base))
        return given == wanted ? value : value * (given->size / wanted->size);
    frame_header_warn(header,
                      "its header's %s, \"%.40s\", is not a number in a known unit, and is "
                      "not used",
                      name, text);
    return NAN;
}

double keywords_get_quantity(const Keywords *keywords, const char *name, const char *unit,
                             FrameHeader *header)
{
    return quantity_parse(keywords_get(keywords, name), name, unit, header);
}

int numbers_parse(const char *text, double *numbers, int max)
{
    int n = 0;
    for (char *end; text && n < max; text = end) {
        const double value = g_ascii_strtod(text, &end);
        if (end == text || (*end && !g_ascii_isspace(*end)))
            break;
        numbers[n++] = value;
    }
    return n;
}

bool pixel_type_parse(const PixelType *types, const char *name, FrameHeader *header,
                      ReticleError *error)
{
    for (; types->name; types++)
        if (names_equal(name, types->name))
            return frame_header_set_format(header, types->kind, (size_t)types->size);
    return RETICLE_FAIL(error, UNSUPPORTED, "pixels of the type \"%.60s\" cannot be read", name);
}
