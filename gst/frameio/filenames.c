/* Expands templates and globs, and compares the names of frame files. */
#include "frameio/filenames.h"

#include <glob.h>

#define DIGITS "0123456789"
/* A number with no leading zero and more digits than this is more likely a time than a counter. */
#define MAX_UNPADDED_DIGITS 5
/* A number of more digits than this could overflow. */
#define MAX_DIGITS 18

/* Where the counter goes in a template, as offsets in it, and the least number of its digits. */
typedef struct {
    size_t start, end, width;
} Placeholder;

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool find_placeholder(const char *location, Placeholder *placeholder)
{
    const char *name = base_name(location), *last = strrchr(name, '#');
    if (last) {
        const char *first = last;
        while (first > name && first[-1] == '#')
            first--;
        *placeholder = (Placeholder){(size_t)(first - location), (size_t)(last + 1 - location),
                                     (size_t)(last + 1 - first)};
        return true;
    }
    const char *percent = strrchr(name, '%');
    const size_t n_digits = percent ? strspn(percent + 1, DIGITS) : 0;
    if (!percent || n_digits > 2 || percent[1 + n_digits] != 'd')
        return false;
    const size_t start = (size_t)(percent - location);
    *placeholder =
        (Placeholder){start, start + n_digits + 2, MAX(g_ascii_strtoull(percent + 1, NULL, 10), 1)};
    return true;
}

LocationKind gst_reticle_location_kind(const char *location)
{
    Placeholder placeholder;
    const bool is_template = find_placeholder(location, &placeholder);
    if ((!is_template && !strpbrk(location, "*?[")) || g_file_test(location, G_FILE_TEST_EXISTS))
        return LOCATION_FILE;
    return is_template ? LOCATION_TEMPLATE : LOCATION_GLOB;
}

size_t gst_reticle_file_name_uncompressed_length(const char *name)
{
    if (g_str_has_suffix(name, ".gz") || g_str_has_suffix(name, ".bz2"))
        return (size_t)(strrchr(name, '.') - name);
    return strlen(name);
}

static bool matches_template(const char *path, const char *location, Placeholder placeholder)
{
    if (strncmp(path, location, placeholder.start) != 0)
        return false;
    const char *counter = path + placeholder.start, *suffix = location + placeholder.end;
    /* The suffix may itself start with digits. */
    const size_t n_digits = strspn(counter, DIGITS), n_fixed = strspn(suffix, DIGITS);
    if (n_digits < placeholder.width + n_fixed ||
        (n_digits > placeholder.width + n_fixed && counter[0] == '0'))
        return false;
    const char *rest = counter + n_digits - n_fixed;
    return g_str_equal(rest, suffix) ||
           (g_str_has_prefix(rest, suffix) &&
            gst_reticle_file_name_uncompressed_length(rest) == strlen(suffix));
}

static bool expand_template(const char *location, Placeholder placeholder, GPtrArray *paths,
                            ReticleError *error)
{
    g_autofree char *folder = g_strndup(location, (gsize)(base_name(location) - location));
    g_autoptr(GError) cause = NULL;
    g_autoptr(GDir) directory = g_dir_open(*folder ? folder : ".", 0, &cause);
    if (!directory) {
        reticle_error_set(
            error, cause->code == G_FILE_ERROR_NOENT ? RETICLE_ERROR_NOT_FOUND : RETICLE_ERROR_READ,
            "%s: no file matches it: %s", location, cause->message);
        return false;
    }
    for (const char *name; (name = g_dir_read_name(directory));) {
        g_autofree char *path = g_strconcat(folder, name, NULL);
        if (matches_template(path, location, placeholder))
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
    if (paths->len == 0)
        return RETICLE_FAIL(error, NOT_FOUND, "%s: no file matches it with a number of %zu digit%s",
                            location, placeholder.width, placeholder.width > 1 ? "s" : "");
    return true;
}

static bool expand_glob(const char *location, GPtrArray *paths, ReticleError *error)
{
    glob_t found = {0};
    /* GLOB_MARK appends a slash to each folder, and those are left out. */
    const int result = glob(location, GLOB_NOSORT | GLOB_MARK, NULL, &found);
    for (size_t i = 0; result == 0 && i < found.gl_pathc; i++)
        if (!g_str_has_suffix(found.gl_pathv[i], "/"))
            g_ptr_array_add(paths, g_strdup(found.gl_pathv[i]));
    globfree(&found);
    if (result == GLOB_NOSPACE)
        return RETICLE_FAIL(error, NO_MEMORY, "%s: out of memory", location);
    if (paths->len == 0)
        return RETICLE_FAIL(error, NOT_FOUND, "%s: no file matches it", location);
    return true;
}

int gst_reticle_file_name_compare(const char *name, const char *other)
{
    return strverscmp(name, other);
}

static int compare_items(const void *a, const void *b)
{
    return gst_reticle_file_name_compare(*(char *const *)a, *(char *const *)b);
}

GStrv gst_reticle_location_expand(const char *location, ReticleError *error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    Placeholder placeholder;
    if (find_placeholder(location, &placeholder)
            ? !expand_template(location, placeholder, paths, error)
            : !expand_glob(location, paths, error))
        return NULL;
    g_ptr_array_sort(paths, compare_items);
    g_ptr_array_add(paths, NULL);
    return (GStrv)g_ptr_array_steal(paths, NULL);
}

/* `number` has `length` digits, and the name without any ".gz" or ".bz2" ends at `end`. */
static bool is_counter(const char *number, size_t length, const char *end)
{
    const char *rest = number + length;
    if (length > 1 && number[0] == '0')
        return true;
    const bool ends_stem =
        rest == end || (*rest == '.' && !memchr(rest + 1, '.', (size_t)(end - rest - 1)));
    return ends_stem && length <= MAX_UNPADDED_DIGITS;
}

gint64 gst_reticle_file_name_counter_step(const char *previous, const char *name, bool any_number)
{
    const char *previous_end = previous + gst_reticle_file_name_uncompressed_length(previous),
               *end = name + gst_reticle_file_name_uncompressed_length(name);
    size_t start = 0;
    while (previous + start < previous_end && name + start < end && previous[start] == name[start])
        start++;
    while (start > 0 && g_ascii_isdigit(name[start - 1]))
        start--;
    const char *first = previous + start, *second = name + start;
    const size_t first_length = strspn(first, DIGITS), second_length = strspn(second, DIGITS);
    const size_t n_after = (size_t)(end - second) - second_length;
    if (second < base_name(name) || MIN(first_length, second_length) == 0 ||
        MAX(first_length, second_length) > MAX_DIGITS ||
        (size_t)(previous_end - first) - first_length != n_after ||
        memcmp(first + first_length, second + second_length, n_after) != 0)
        return 0;
    if (!any_number && !is_counter(first, first_length, previous_end) &&
        !is_counter(second, second_length, end))
        return 0;
    return g_ascii_strtoll(second, NULL, 10) - g_ascii_strtoll(first, NULL, 10);
}

void gst_reticle_file_names_sort_counters(char **names)
{
    while (*names) {
        size_t length = 1;
        while (names[length] &&
               gst_reticle_file_name_counter_step(names[length - 1], names[length], true) != 0)
            length++;
        qsort(names, length, sizeof *names, compare_items);
        names += length;
    }
}
