/* Checks the file names on a command line. */
#include "paths.h"

#include "base/files.h"

/* An HDF5 file starts with its signature, or has it after a user block of 512, 1024, ... bytes. */
#define HDF5_SIGNATURE "\x89HDF\r\n\x1a\n"
#define HDF5_MIN_USER_BLOCK 512

bool path_has_extension(const char *path, const char *extensions)
{
    const char *dot = strrchr(path, '.');
    g_autofree char *own = g_ascii_strdown(dot ? dot + 1 : "", -1);
    g_auto(GStrv) list = g_strsplit(extensions, " ", 0);
    return g_strv_contains((const char *const *)list, own);
}

/* Returns NULL unless the path leads to a regular file. */
static char *identity_of(const char *path)
{
    struct stat status;
    if (!gst_reticle_check_regular_file(path, &status, NULL))
        return NULL;
    return g_strdup_printf("%" G_GUINT64_FORMAT ":%" G_GUINT64_FORMAT, (guint64)status.st_dev,
                           (guint64)status.st_ino);
}

static void add_inputs(InputFiles *files, char *const *paths)
{
    for (; paths && *paths; paths++) {
        char *identity = identity_of(*paths);
        if (identity)
            g_hash_table_add(files, identity);
    }
}

static bool is_output(const Option *option)
{
    return option->own &&
           (option->own->type == OPTION_OUTPUT || option->own->type == OPTION_OUTPUTS);
}

/* A property does not say whether its text is a file's name, so every text counts as one. */
InputFiles *input_files_new(const Options *options, char *const *more)
{
    InputFiles *files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    add_inputs(files, options_arguments(options));
    add_inputs(files, more);
    const GPtrArray *table = options_table(options);
    for (guint i = 0; i < table->len; i++) {
        const Option *option = table->pdata[i];
        if (G_IS_PARAM_SPEC_STRING(option->spec) && !is_output(option))
            add_inputs(files, options_list(options, option->name));
    }
    return files;
}

void input_files_free(InputFiles *files)
{
    g_hash_table_unref(files);
}

bool input_files_check_output(InputFiles *files, const char *path, ReticleError *error)
{
    g_autofree char *identity = identity_of(path);
    if (identity && g_hash_table_contains(files, identity))
        return RETICLE_FAIL(error, WRITE, "%s is an input, and would be overwritten", path);
    return true;
}

typedef struct {
    const char *path, *option;
} Output;

static bool check_distinct(const GArray *earlier, Output output, ReticleError *error)
{
    for (guint i = 0; i < earlier->len; i++) {
        const Output other = g_array_index(earlier, Output, i);
        if (!gst_reticle_is_same_file(other.path, output.path))
            continue;
        if (other.option == output.option)
            return RETICLE_FAIL(error, WRITE, "%s is given for two outputs", output.path);
        return RETICLE_FAIL(error, WRITE, "%s is both --%s and --%s", output.path, other.option,
                            output.option);
    }
    return true;
}

bool paths_check_outputs(const Options *options, char *const *more, ReticleError *error)
{
    g_autoptr(InputFiles) inputs = input_files_new(options, more);
    g_autoptr(GArray) outputs = g_array_new(FALSE, FALSE, sizeof(Output));
    const GPtrArray *table = options_table(options);
    for (guint i = 0; i < table->len; i++) {
        const Option *option = table->pdata[i];
        if (!is_output(option))
            continue;
        for (char *const *path = options_list(options, option->name); *path; path++) {
            const Output output = {*path, option->name};
            if (!input_files_check_output(inputs, *path, error) ||
                !check_distinct(outputs, output, error))
                return false;
            g_array_append_val(outputs, output);
        }
    }
    return true;
}

bool path_is_hdf5(const char *path)
{
    g_autoptr(FILE) file = fopen(path, "rbe");
    char start[sizeof HDF5_SIGNATURE - 1];
    for (off_t offset = 0;
         file && fseeko(file, offset, SEEK_SET) == 0 && fread(start, sizeof start, 1, file) == 1;
         offset = MAX(2 * offset, HDF5_MIN_USER_BLOCK))
        if (memcmp(start, HDF5_SIGNATURE, sizeof start) == 0)
            return true;
    return false;
}

bool path_check_utf8(char *const *paths, ReticleError *error)
{
    for (; paths && *paths; paths++)
        if (!g_utf8_validate(*paths, -1, NULL))
            return RETICLE_FAIL(error, INVALID,
                                "%s: the name is not UTF-8; rename the file, or link to it",
                                *paths);
    return true;
}
