/* Makes command-line options of element properties, and checks the user's file names. */
#include "arguments.h"

#include <sys/stat.h>

#include "terminal.h"

#define EXIT_CODES \
    "Exit codes: 0 done, 1 failed, 2 bad usage, 3 fewer than --expect, 130 interrupted.\n"

struct Options {
    GOptionContext *context;
    GOptionGroup *group;
    GHashTable *specs;    /* the GParamSpec of each property option, by name */
    GstStructure *values; /* of the property options that were given */
    GStringChunk *texts;  /* help texts, which GOptionEntry does not copy */
};

Options *options_new(const char *synopsis, const char *summary, const char *examples,
                     const GOptionEntry *own)
{
    Options *options = g_new(Options, 1);
    *options =
        (Options){g_option_context_new(synopsis), g_option_group_new("", "", "", options, NULL),
                  g_hash_table_new(g_str_hash, g_str_equal), gst_structure_new_empty("values"),
                  g_string_chunk_new(1024)};
    g_autofree char *end = g_strconcat("Examples:\n", examples, "\n" EXIT_CODES, NULL);
    g_option_context_set_summary(options->context, summary);
    g_option_context_set_description(options->context, end);
    g_option_context_set_main_group(options->context, options->group);
    g_option_group_add_entries(options->group, own);
    return options;
}

void options_free(Options *options)
{
    g_option_context_free(options->context);
    g_hash_table_unref(options->specs);
    gst_structure_free(options->values);
    g_string_chunk_free(options->texts);
    g_free(options);
}

/* Returns the text that stands for an option's value in the help. */
static char *placeholder_of(GParamSpec *spec)
{
    if (G_IS_PARAM_SPEC_STRING(spec))
        return g_strdup("TEXT");
    if (GST_IS_PARAM_SPEC_ARRAY_LIST(spec))
        return g_strdup("N,N,...");
    if (!G_IS_PARAM_SPEC_ENUM(spec))
        return g_strdup("N");
    GString *nicks = g_string_new(NULL);
    for (const GEnumValue *value = G_PARAM_SPEC_ENUM(spec)->enum_class->values; value->value_nick;
         value++)
        g_string_append_printf(nicks, "%s%s", nicks->len ? "|" : "", value->value_nick);
    return g_string_free(nicks, FALSE);
}

static bool read_value(GParamSpec *spec, const char *text, GValue *value)
{
    if (G_VALUE_HOLDS_BOOLEAN(value)) {
        g_value_set_boolean(value, TRUE);
        return true;
    }
    if (G_VALUE_HOLDS_STRING(value)) {
        g_value_set_string(value, text);
        return g_utf8_validate(text, -1, NULL);
    }
    /* GStreamer would wrap a negative number into an unsigned one. */
    const bool is_unsigned = G_VALUE_HOLDS_UINT(value) || G_VALUE_HOLDS_UINT64(value);
    if (!*text || (is_unsigned && *text == '-'))
        return false;
    /* An array may be given without its angle brackets, which a shell would need quoted. */
    g_autofree char *serialised =
        g_strdup_printf(GST_VALUE_HOLDS_ARRAY(value) && *text != '<' ? "<%s>" : "%s", text);
    return gst_value_deserialize(value, serialised) && !g_param_value_validate(spec, value);
}

/* Describes the values that an option accepts, for an error message. */
static char *describe_values(GParamSpec *spec)
{
    if (G_IS_PARAM_SPEC_DOUBLE(spec))
        return g_strdup_printf("a number from %g to %g", G_PARAM_SPEC_DOUBLE(spec)->minimum,
                               G_PARAM_SPEC_DOUBLE(spec)->maximum);
    if (G_IS_PARAM_SPEC_STRING(spec))
        return g_strdup("UTF-8 text");
    if (G_IS_PARAM_SPEC_ENUM(spec) || GST_IS_PARAM_SPEC_ARRAY_LIST(spec))
        return placeholder_of(spec);
    return g_strdup("a whole number within its range");
}

static gboolean on_option(const char *option, const char *text, gpointer data, GError **error)
{
    Options *options = data;
    GParamSpec *spec = g_hash_table_lookup(options->specs, option + strlen("--"));
    g_auto(GValue) value = G_VALUE_INIT;
    if (read_value(spec, text, g_value_init(&value, spec->value_type))) {
        gst_structure_set_value(options->values, spec->name, &value);
        return TRUE;
    }
    g_autofree char *shown = g_utf8_make_valid(text, -1);
    g_autofree char *allowed = describe_values(spec);
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "%s cannot be \"%s\"; it takes %s",
                option, shown, allowed);
    return FALSE;
}

static void add_property(Options *options, GParamSpec *spec)
{
    const GValue *default_value = g_param_spec_get_default_value(spec);
    g_autofree char *placeholder = placeholder_of(spec);
    g_autoptr(GString) help = g_string_new(g_param_spec_get_blurb(spec));
    if (G_VALUE_HOLDS_DOUBLE(default_value) && g_value_get_double(default_value) != 0) {
        char number[G_ASCII_DTOSTR_BUF_SIZE];
        g_string_append_printf(
            help, " (default: %s)",
            g_ascii_formatd(number, sizeof number, "%g", g_value_get_double(default_value)));
    }
    const bool is_flag = G_IS_PARAM_SPEC_BOOLEAN(spec);
    const GOptionEntry entries[] = {
        {spec->name, 0, is_flag ? G_OPTION_FLAG_NO_ARG : G_OPTION_FLAG_FILENAME,
         G_OPTION_ARG_CALLBACK, on_option, g_string_chunk_insert(options->texts, help->str),
         is_flag ? NULL : g_string_chunk_insert(options->texts, placeholder)},
        {0},
    };
    g_hash_table_insert(options->specs, (gpointer)spec->name, spec);
    g_option_group_add_entries(options->group, entries);
}

void options_add_properties(Options *options, const char *factory, const char *names)
{
    GstElement *element = gst_element_factory_make(factory, NULL);
    if (!element)
        return;
    g_auto(GStrv) list = g_strsplit(names, " ", 0);
    for (char **name = list; *name; name++)
        add_property(options, g_object_class_find_property(G_OBJECT_GET_CLASS(element), *name));
    gst_object_unref(gst_object_ref_sink(element));
}

bool options_parse(Options *options, char **arguments, GStrv *rest)
{
    const GOptionEntry remaining[] = {
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, rest, NULL, NULL}, {0}};
    g_option_group_add_entries(options->group, remaining);
    g_auto(GStrv) copy = g_strdupv(arguments);
    g_autoptr(GError) error = NULL;
    if (!g_option_context_parse_strv(options->context, &copy, &error)) {
        terminal_report(STATUS_USAGE, "%s. See %s --help", error->message, g_get_prgname());
        return false;
    }
    if (!*rest)
        *rest = g_new0(char *, 1);
    return true;
}

bool options_given(const Options *options, const char *name)
{
    return gst_structure_has_field(options->values, name);
}

static gboolean set_if_present(GQuark field, const GValue *value, gpointer element)
{
    if (g_object_class_find_property(G_OBJECT_GET_CLASS(element), g_quark_to_string(field)))
        g_object_set_property(element, g_quark_to_string(field), value);
    return TRUE;
}

void options_apply(const Options *options, GstElement *element)
{
    gst_structure_foreach(options->values, set_if_present, element);
}

bool path_has_extension(const char *path, const char *extensions)
{
    const char *dot = strrchr(path, '.');
    g_autofree char *own = g_ascii_strdown(dot ? dot + 1 : "", -1);
    g_auto(GStrv) list = g_strsplit(extensions, " ", 0);
    return g_strv_contains((const char *const *)list, own);
}

bool path_check_output(const char *path, char *const *inputs, ReticleError *error)
{
    struct stat output, input;
    if (stat(path, &output) != 0)
        return true;
    for (; inputs && *inputs; inputs++)
        if (stat(*inputs, &input) == 0 && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            return RETICLE_FAIL(error, WRITE, "%s is an input, and would be overwritten", path);
    return true;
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
