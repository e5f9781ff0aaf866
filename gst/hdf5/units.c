/* Parses units with UDUNITS-2, whose spellings the NeXus standard recommends.
 *
 * That library keeps global state with no lock, prints its errors on stderr, and reads numbers in
 * the current locale, so every call to it is made in parse_with_udunits(), which sees to all three.
 * Loading its XML database takes about 25 million instructions, so the database is loaded once, and
 * only when a file has a unit that parse_without_database() does not know. */
#include "units.h"

#include <locale.h>
#include <math.h>
#include <udunits2.h>

#define ANGSTROM 1e-10 /* metres */

static GMutex udunits_lock;

/* Recognises the units in which a series' metadata is kept, which nearly all files use too, in the
 * spellings found at beamlines. UDUNITS-2 has no pixel, knows few of the spellings of ångström, and
 * takes "A" for the ampere. `name` is in lower case. */
static bool parse_without_database(const char *name, Unit *unit)
{
    static const struct {
        const char *pattern; /* a glob */
        Unit unit;
    } spellings[] = {
        {"m", {UNIT_LENGTH, 1}},
        {"s", {UNIT_TIME, 1}},
        {"a", {UNIT_LENGTH, ANGSTROM}},
        {"aa", {UNIT_LENGTH, ANGSTROM}},
        {"å", {UNIT_LENGTH, ANGSTROM}},
        {"?ng", {UNIT_LENGTH, ANGSTROM}},
        {"?ngs", {UNIT_LENGTH, ANGSTROM}},
        {"?ngstr*", {UNIT_LENGTH, ANGSTROM}},
        {"aangstr*", {UNIT_LENGTH, ANGSTROM}},
        {"pix*", {UNIT_PIXEL, 1}},
        {"px*", {UNIT_PIXEL, 1}},
        {"", {UNIT_UNSPECIFIED, 1}},
        {"none", {UNIT_UNSPECIFIED, 1}},
        {"unknown", {UNIT_UNSPECIFIED, 1}},
        {"nx_*", {UNIT_UNSPECIFIED, 1}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        if (g_pattern_match_simple(spellings[i].pattern, name)) {
            *unit = spellings[i].unit;
            return true;
        }
    }
    return false;
}

/* Returns the size of `unit` in the base unit with that symbol, or 0 if it has another dimension.
 */
static double size_in(ut_system *system, ut_unit *unit, const char *symbol)
{
    ut_unit *base = ut_get_unit_by_symbol(system, symbol);
    cv_converter *converter = base ? ut_get_converter(unit, base) : NULL;
    double size = 0;
    /* UDUNITS-2 also converts a unit to its reciprocal, such as Hz to s, which maps 0 to infinity.
     */
    if (converter && cv_convert_double(converter, 0) == 0)
        size = cv_convert_double(converter, 1);
    if (converter)
        cv_free(converter);
    ut_free(base);
    return size;
}

static Unit classify(ut_system *system, ut_unit *unit)
{
    const double metres = size_in(system, unit, "m");
    if (metres > 0)
        return (Unit){UNIT_LENGTH, metres};
    const double seconds = size_in(system, unit, "s");
    if (seconds > 0)
        return (Unit){UNIT_TIME, seconds};
    return (Unit){UNIT_OTHER, 1};
}

/* Returns the unit database, which lasts as long as the process, or NULL if it cannot be read. */
static ut_system *get_database(void)
{
    static ut_system *system;
    static bool tried;
    if (!tried)
        system = ut_read_xml(NULL);
    tried = true;
    return system;
}

/* The lower-case spelling is tried first, because a file that says "MM" or "Mm" means millimetres
 * and not megametres. */
static bool look_up(const char *lower_case, const char *name, Unit *unit, ReticleError *error)
{
    ut_system *system = get_database();
    if (!system) {
        ut_status status;
        return RETICLE_FAIL(error, NOT_FOUND, "the unit database of UDUNITS-2, %s, cannot be read",
                            ut_get_path_xml(NULL, &status));
    }
    ut_unit *parsed = ut_parse(system, lower_case, UT_UTF8);
    if (!parsed)
        parsed = ut_parse(system, name, UT_UTF8);
    if (!parsed)
        return RETICLE_FAIL(error, UNSUPPORTED, "the unit is unknown");
    *unit = classify(system, parsed);
    ut_free(parsed);
    return true;
}

static bool parse_with_udunits(const char *lower_case, const char *name, Unit *unit,
                               ReticleError *error)
{
    const locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!c_locale)
        return RETICLE_FAIL(error, NO_MEMORY, "out of memory: cannot create the C locale");
    g_mutex_lock(&udunits_lock);
    const locale_t thread_locale = uselocale(c_locale);
    const ut_error_message_handler handler = ut_set_error_message_handler(ut_ignore);

    const bool parsed = look_up(lower_case, name, unit, error);

    ut_set_error_message_handler(handler);
    uselocale(thread_locale);
    g_mutex_unlock(&udunits_lock);
    freelocale(c_locale);
    return parsed;
}

static bool is_word(const char *text)
{
    for (; *text; text = g_utf8_next_char(text))
        if (*text != '_' && !g_unichar_isalpha(g_utf8_get_char(text)))
            return false;
    return true;
}

/* Returns the text as composed UTF-8, with no brackets and no surrounding space. Text that is not
 * valid UTF-8 is taken as Latin-1, in which older files write µ and Å. */
static char *normalise(const char *text)
{
    g_autoptr(GString) utf8 = g_string_new(NULL);
    if (g_utf8_validate(text, -1, NULL))
        g_string_append(utf8, text);
    else
        for (const guchar *byte = (const guchar *)text; *byte; byte++)
            g_string_append_unichar(utf8, *byte);
    char *composed = g_utf8_normalize(utf8->str, -1, G_NORMALIZE_NFC);
    return g_strstrip(g_strdelimit(composed, "[]()", ' '));
}

bool unit_parse(const char *text, Unit *unit, ReticleError *error)
{
    g_autofree char *normal = normalise(text ? text : "");
    char *name = normal;
    const double factor = g_ascii_isdigit(*normal) ? g_ascii_strtod(normal, &name) : 1;
    if (!(factor > 0 && isfinite(factor)))
        return RETICLE_FAIL(error, UNSUPPORTED, "the unit is unknown");
    name += strspn(name, " *");
    g_autofree char *lower_case = g_utf8_strdown(name, -1);
    if (!parse_without_database(lower_case, unit)) {
        /* Only single words reach UDUNITS-2, because some expressions that its grammar allows, such
         * as powers of "s since 2000-01-01", fail an assertion in it and abort the process. */
        if (!is_word(name))
            return RETICLE_FAIL(error, UNSUPPORTED, "the unit is unknown");
        if (!parse_with_udunits(lower_case, name, unit, error))
            return false;
    }
    if (factor != 1 && unit->kind != UNIT_LENGTH && unit->kind != UNIT_TIME)
        unit->kind = UNIT_OTHER;
    unit->size *= factor;
    return true;
}
