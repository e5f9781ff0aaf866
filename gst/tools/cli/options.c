/* Makes a command's options from its declaration and its elements' properties, and parses them.
 * GOptionContext cannot do the parsing, because it takes --track=false for --track. */
#include "options.h"

#include <getopt.h>
#include <gst/base/base.h>
#include <math.h>

#include "terminal.h"

/* getopt_long() returns an option's row plus this, which is above every letter. */
#define FIRST_ROW_CODE 256
/* A limit of at least this size only stands for "no limit", and is not shown. */
#define UNLIMITED 2e9

static const OwnOption help_option = {"help", 'h', OPTION_FLAG, NULL, "Show this help"};

struct Options {
    const Command *command;
    GPtrArray *table;
    GPtrArray *arguments; /* ends with NULL */
};

static bool is_listed(const char *names, const char *name)
{
    g_auto(GStrv) list = g_strsplit(names ? names : "", " ", 0);
    return g_strv_contains((const char *const *)list, name);
}

static Option *find(const Options *options, const char *name)
{
    for (guint i = 0; i < options->table->len; i++) {
        Option *option = options->table->pdata[i];
        if (g_str_equal(option->name, name))
            return option;
    }
    return NULL;
}

/* The table */

static void option_free(gpointer data)
{
    Option *option = data;
    g_param_spec_unref(option->spec);
    g_ptr_array_unref(option->texts);
    if (G_IS_VALUE(&option->value))
        g_value_unset(&option->value);
    g_free(option);
}

static GPtrArray *new_list(void)
{
    GPtrArray *list = g_ptr_array_new();
    g_ptr_array_add(list, NULL);
    return list;
}

static void append(GPtrArray *list, const char *text)
{
    g_ptr_array_insert(list, (gint)list->len - 1, (gpointer)text);
}

static void add_row(Options *options, GParamSpec *spec, const OwnOption *own,
                    const ElementOptions *element)
{
    Option *option = g_new(Option, 1);
    *option =
        (Option){spec->name, own, element, g_param_spec_ref_sink(spec), new_list(), G_VALUE_INIT};
    g_ptr_array_add(options->table, option);
}

static GParamSpec *spec_of(const OwnOption *own)
{
    switch (own->type) {
    case OPTION_FLAG:
        return g_param_spec_boolean(own->name, NULL, own->help, FALSE, 0);
    case OPTION_COUNT:
        return g_param_spec_uint64(own->name, NULL, own->help, 0, G_MAXINT64, 0, 0);
    case OPTION_NUMBER:
        return g_param_spec_double(own->name, NULL, own->help, -G_MAXDOUBLE, G_MAXDOUBLE, 0, 0);
    default:
        return g_param_spec_string(own->name, NULL, own->help, NULL, 0);
    }
}

/* Whether the property's class installed `name` no later than it. */
static bool is_at_or_after(const GParamSpec *spec, const char *name)
{
    guint n_specs;
    g_autofree GParamSpec **specs =
        g_object_class_list_properties(g_type_class_peek(spec->owner_type), &n_specs);
    for (guint i = 0; i < n_specs; i++)
        if (specs[i] == spec || g_str_equal(specs[i]->name, name))
            return g_str_equal(specs[i]->name, name);
    return false;
}

/* The properties of GStreamer's base classes are about the pipeline and not the job, and so is
 * post-messages. */
static bool is_option(const GParamSpec *spec, const ElementOptions *element)
{
    if (element->stop_at && is_at_or_after(spec, element->stop_at))
        return false;
    return spec->flags & G_PARAM_WRITABLE && !g_type_is_a(GST_TYPE_PUSH_SRC, spec->owner_type) &&
           !g_type_is_a(GST_TYPE_BASE_TRANSFORM, spec->owner_type) &&
           !g_type_is_a(GST_TYPE_BASE_SINK, spec->owner_type) &&
           !g_str_equal(spec->name, "post-messages") && !is_listed(element->omitted, spec->name);
}

/* Returns NULL if the element is not installed. The class is never freed. */
static GObjectClass *class_of(const char *name)
{
    g_autoptr(GstElementFactory) factory = gst_element_factory_find(name);
    g_autoptr(GstPluginFeature) loaded =
        factory ? gst_plugin_feature_load(GST_PLUGIN_FEATURE(factory)) : NULL;
    if (!loaded)
        return NULL;
    return g_type_class_ref(gst_element_factory_get_element_type(GST_ELEMENT_FACTORY(loaded)));
}

/* An element's own properties come first, and then those of each base class. */
static void add_properties(Options *options, const ElementOptions *element)
{
    GObjectClass *class = class_of(element->factory);
    if (!class)
        return;
    guint n_specs;
    g_autofree GParamSpec **specs = g_object_class_list_properties(class, &n_specs);
    for (GType type = G_TYPE_FROM_CLASS(class); type; type = g_type_parent(type))
        for (guint i = 0; i < n_specs; i++)
            if (specs[i]->owner_type == type && is_option(specs[i], element) &&
                !find(options, specs[i]->name))
                add_row(options, specs[i], NULL, element);
}

Options *options_new(const Command *command)
{
    Options *options = g_new(Options, 1);
    *options = (Options){command, g_ptr_array_new_with_free_func(option_free), new_list()};
    for (const OwnOption *own = command->options; own && own->name; own++)
        add_row(options, spec_of(own), own, NULL);
    add_row(options, spec_of(&help_option), &help_option, NULL);
    for (const ElementOptions *element = command->elements; element && element->factory; element++)
        add_properties(options, element);
    return options;
}

void options_free(Options *options)
{
    g_ptr_array_unref(options->table);
    g_ptr_array_unref(options->arguments);
    g_free(options);
}

const GPtrArray *options_table(const Options *options)
{
    return options->table;
}

/* Values */

/* Returns false unless the value is a single number. */
static bool get_range(GParamSpec *spec, double *low, double *high)
{
#define TRY_TYPE(TYPE)                                      \
    if (G_IS_PARAM_SPEC_##TYPE(spec)) {                     \
        *low = (double)G_PARAM_SPEC_##TYPE(spec)->minimum;  \
        *high = (double)G_PARAM_SPEC_##TYPE(spec)->maximum; \
        return true;                                        \
    }
    TRY_TYPE(DOUBLE)
    TRY_TYPE(INT)
    TRY_TYPE(UINT)
    TRY_TYPE(INT64)
    TRY_TYPE(UINT64)
#undef TRY_TYPE
    return false;
}

static void append_limit(GString *text, const char *word, double limit)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    if (fabs(limit) < UNLIMITED)
        g_string_append_printf(text, " %s %s", word,
                               g_ascii_formatd(number, sizeof number, "%.10g", limit));
}

char *option_describe_values(const Option *option)
{
    GParamSpec *spec = option->spec;
    GString *text = g_string_new(NULL);
    double low, high;
    if (get_range(spec, &low, &high)) {
        g_string_append(text, G_IS_PARAM_SPEC_DOUBLE(spec) ? "a number" : "a whole number");
        append_limit(text, "from", low);
        append_limit(text, fabs(low) < UNLIMITED ? "to" : "up to", high);
    } else if (G_IS_PARAM_SPEC_ENUM(spec)) {
        for (const GEnumValue *value = G_PARAM_SPEC_ENUM(spec)->enum_class->values;
             value->value_nick; value++)
            g_string_append_printf(text, "%s%s", text->len ? "|" : "", value->value_nick);
    } else if (G_IS_PARAM_SPEC_BOOLEAN(spec)) {
        g_string_append(text, "true|false");
    } else if (G_IS_PARAM_SPEC_STRING(spec)) {
        g_string_append(text, option->own ? "a text that is not empty" : "UTF-8 text");
    } else if (GST_IS_PARAM_SPEC_ARRAY_LIST(spec)) {
        g_string_append(text, "N,N,...");
    } else {
        g_string_append(text, GST_IS_PARAM_SPEC_FRACTION(spec) ? "N/N" : "VALUE");
    }
    return g_string_free(text, FALSE);
}

/* GStreamer would read 010 as octal, and wrap a number that its type cannot hold. */
static bool read_whole_number(GParamSpec *spec, const char *text, GValue *value)
{
    double low, high;
    g_auto(GValue) wide = G_VALUE_INIT;
    gint64 number;
    if (!get_range(spec, &low, &high) ||
        !g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, &number, NULL) ||
        (double)number < low || (double)number > high)
        return false;
    g_value_set_int64(g_value_init(&wide, G_TYPE_INT64), number);
    return g_value_transform(&wide, value);
}

static bool read_value(const Option *option, const char *text, GValue *value)
{
    if (G_VALUE_HOLDS_STRING(value)) {
        g_value_set_string(value, text);
        return option->own ? *text != '\0' : g_utf8_validate(text, -1, NULL);
    }
    if (G_VALUE_HOLDS_INT(value) || G_VALUE_HOLDS_UINT(value) || G_VALUE_HOLDS_INT64(value) ||
        G_VALUE_HOLDS_UINT64(value))
        return read_whole_number(option->spec, text, value);
    /* An array may be given without its angle brackets, which a shell would need quoted. */
    g_autofree char *serialised =
        g_strdup_printf(GST_VALUE_HOLDS_ARRAY(value) && *text != '<' ? "<%s>" : "%s", text);
    return *text && gst_value_deserialize(value, serialised) &&
           !g_param_value_validate(option->spec, value);
}

/* Parsing */

Status options_refuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *shown = g_utf8_make_valid(text, -1);
    return terminal_report(STATUS_USAGE, "%s. See %s --help", shown, g_get_prgname());
}

static Status store(Option *option, const char *text)
{
    if (G_IS_VALUE(&option->value))
        g_value_unset(&option->value);
    const bool repeats =
        option->own && (option->own->type == OPTION_INPUTS || option->own->type == OPTION_OUTPUTS);
    if (!repeats)
        g_ptr_array_remove_range(option->texts, 0, option->texts->len - 1);
    append(option->texts, text);
    if (read_value(option, text, g_value_init(&option->value, option->spec->value_type)))
        return STATUS_OK;
    g_autofree char *allowed = option_describe_values(option);
    return options_refuse("--%s cannot be \"%s\"; it takes %s", option->name, text, allowed);
}

/* What getopt_long() needs. A property that is a flag also has the form --no-NAME. */
typedef struct {
    GArray *longs; /* of struct option */
    GString *letters;
    GStringChunk *names;
} Syntax;

static void syntax_clear(Syntax *syntax)
{
    g_array_unref(syntax->longs);
    g_string_free(syntax->letters, TRUE);
    g_string_chunk_free(syntax->names);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Syntax, syntax_clear)

static Syntax syntax_of(const GPtrArray *table)
{
    /* The "-" keeps the arguments in their order, and the ":" reports a missing value. */
    Syntax syntax = {g_array_new(TRUE, TRUE, sizeof(struct option)), g_string_new("-:"),
                     g_string_chunk_new(256)};
    for (guint i = 0; i < table->len; i++) {
        const Option *option = table->pdata[i];
        const bool is_flag = G_IS_PARAM_SPEC_BOOLEAN(option->spec);
        struct option entry = {option->name, is_flag ? optional_argument : required_argument, NULL,
                               FIRST_ROW_CODE + (int)i};
        g_array_append_val(syntax.longs, entry);
        if (option->own && option->own->letter)
            g_string_append_printf(syntax.letters, is_flag ? "%c" : "%c:", option->own->letter);
        if (is_flag && !option->own) {
            g_autofree char *negated = g_strconcat("no-", option->name, NULL);
            entry.name = g_string_chunk_insert(syntax.names, negated);
            entry.has_arg = no_argument;
            g_array_append_val(syntax.longs, entry);
        }
    }
    return syntax;
}

static Option *option_of_code(const Options *options, int code)
{
    if (code >= FIRST_ROW_CODE)
        return options->table->pdata[code - FIRST_ROW_CODE];
    for (guint i = 0; i < options->table->len; i++) {
        Option *option = options->table->pdata[i];
        if (option->own && option->own->letter == code)
            return option;
    }
    return NULL;
}

/* getopt_long() also takes abbreviations. They are refused, because a new property could change
 * what one means. */
static Status take_option(Options *options, int code, const struct option *entry, const char *word)
{
    g_autofree char *typed = g_strndup(word, strcspn(word, "="));
    Option *option = option_of_code(options, code);
    if (code == ':')
        return options_refuse("%s needs a value", word);
    if (code == '?' && optopt >= FIRST_ROW_CODE)
        return options_refuse("%s takes no value", typed);
    if (!option)
        return options_refuse("there is no option %s", typed);
    if (entry && !g_str_equal(typed + strlen("--"), entry->name))
        return options_refuse("there is no option %s, but there is --%s", typed, entry->name);
    if (optarg)
        return store(option, optarg);
    return store(option, entry && entry->has_arg == no_argument ? "false" : "true");
}

bool options_parse(Options *options, char **words)
{
    g_auto(Syntax) syntax = syntax_of(options->table);
    const struct option *longs = (const struct option *)(void *)syntax.longs->data;
    const int n_words = (int)g_strv_length(words);
    while (optind < n_words) {
        const char *word = words[optind];
        int index = -1;
        const int code = getopt_long(n_words, words, syntax.letters->str, longs, &index);
        if (code == -1)
            break;
        if (code == 1)
            append(options->arguments, optarg);
        else if (take_option(options, code, index < 0 ? NULL : &longs[index], word) != STATUS_OK)
            return false;
    }
    /* The words after "--". */
    for (int i = optind; i < n_words; i++)
        append(options->arguments, words[i]);
    if (options->command->synopsis || options->arguments->len == 1)
        return true;
    options_refuse("%s takes no arguments", options->command->name);
    return false;
}

/* Results */

static const GValue *value_of(const Options *options, const char *name)
{
    const Option *option = find(options, name);
    return option && G_IS_VALUE(&option->value) ? &option->value : NULL;
}

char *const *options_arguments(const Options *options)
{
    return (char *const *)options->arguments->pdata;
}

bool options_given(const Options *options, const char *name)
{
    return value_of(options, name) != NULL;
}

bool options_flag(const Options *options, const char *name)
{
    const GValue *value = value_of(options, name);
    return value && g_value_get_boolean(value);
}

guint64 options_count(const Options *options, const char *name)
{
    const GValue *value = value_of(options, name);
    return value ? g_value_get_uint64(value) : 0;
}

double options_number(const Options *options, const char *name)
{
    const GValue *value = value_of(options, name);
    return value ? g_value_get_double(value) : 0;
}

const char *options_text(const Options *options, const char *name)
{
    const GValue *value = value_of(options, name);
    return value ? g_value_get_string(value) : NULL;
}

char *const *options_list(const Options *options, const char *name)
{
    return (char *const *)find(options, name)->texts->pdata;
}

const char *options_first_given(const Options *options, const char *names)
{
    for (guint i = 0; i < options->table->len; i++) {
        const Option *option = options->table->pdata[i];
        if (G_IS_VALUE(&option->value) && is_listed(names, option->name))
            return option->name;
    }
    return NULL;
}

/* Whether the option was given, and is for that element. */
static bool sets_property(const Options *options, const Option *option, const char *factory)
{
    if (option->own || !G_IS_VALUE(&option->value))
        return false;
    for (const ElementOptions *each = options->command->elements; each->factory; each++) {
        GObjectClass *class = g_str_equal(each->factory, factory) ? class_of(factory) : NULL;
        const GParamSpec *spec = class ? g_object_class_find_property(class, option->name) : NULL;
        if (spec && is_option(spec, each))
            return true;
    }
    return false;
}

const char *options_first_only_for(const Options *options, const char *factory, const char *other)
{
    for (guint i = 0; i < options->table->len; i++) {
        const Option *option = options->table->pdata[i];
        if (sets_property(options, option, factory) && !sets_property(options, option, other))
            return option->name;
    }
    return NULL;
}

void options_apply(const Options *options, GstElement *element)
{
    for (guint i = 0; element && i < options->table->len; i++) {
        const Option *option = options->table->pdata[i];
        if (sets_property(options, option, GST_OBJECT_NAME(gst_element_get_factory(element))))
            g_object_set_property(G_OBJECT(element), option->name, &option->value);
    }
}

/* Mistakes that the elements find */

static bool is_blamed(const Option *option, const char *message)
{
    if (!G_IS_VALUE(&option->value))
        return false;
    g_autofree char *pattern = g_strdup_printf("(^|--|[ (])%s($|[ :=,;)])", option->name);
    const bool is_text = G_VALUE_HOLDS_STRING(&option->value);
    const bool is_read =
        !option->own || option->own->type == OPTION_INPUT || option->own->type == OPTION_INPUTS;
    return g_regex_match_simple(pattern, message, G_REGEX_RAW, 0) &&
           !(is_text && is_read &&
             g_file_test(g_value_get_string(&option->value), G_FILE_TEST_EXISTS));
}

Status options_fail(const Options *options, const ReticleError *error)
{
    for (guint i = 0; error->code == RETICLE_ERROR_INVALID && i < options->table->len; i++)
        if (is_blamed(options->table->pdata[i], error->message))
            return options_refuse("%s", error->message);
    return terminal_fail(error);
}

void options_warn_without(const Options *options, const char *names, const char *needed)
{
    const char *name = options_first_given(options, names);
    if (name && !options_first_given(options, needed))
        terminal_report(STATUS_OK, "warning: --%s has no effect without --%.*s", name,
                        (int)strcspn(needed, " "), needed);
}
