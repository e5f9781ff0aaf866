/* The three renderings of the table of options. */
#include "manual.h"

#include "config.h"
#include "options.h"

/* In columns of the terminal. */
#define HELP_WIDTH 100
#define HELP_INDENT 30

static const struct {
    const char *code, *meaning;
} exit_codes[] = {
    {"0", "Success, even if no part was found or some frames were missing"},
    {"1", "Failure"},
    {"2", "A mistake in the command line"},
    {"3", "Fewer matches or frames than --expect asks for"},
    {"4", "A part did not pass --inspect, or a frame had no part to inspect"},
    {"129, 130, 143", "Interrupted by a hang-up, Ctrl-C or SIGTERM"},
};

/* An option in words */

/* A flag is shown in the form that changes its default. */
static char *name_of(const Option *option)
{
    const bool is_on =
        G_IS_PARAM_SPEC_BOOLEAN(option->spec) && G_PARAM_SPEC_BOOLEAN(option->spec)->default_value;
    return g_strconcat(is_on ? "--no-" : "--", option->name, NULL);
}

static char *placeholder_of(const Option *option)
{
    if (option->own)
        return g_strdup(option->own->placeholder);
    switch (G_TYPE_FUNDAMENTAL(option->spec->value_type)) {
    case G_TYPE_BOOLEAN:
        return NULL;
    case G_TYPE_STRING:
        return g_strdup("TEXT");
    case G_TYPE_INT:
    case G_TYPE_UINT:
    case G_TYPE_INT64:
    case G_TYPE_UINT64:
    case G_TYPE_DOUBLE:
        return g_strdup("N");
    default:
        return option_describe_values(option);
    }
}

/* Such as "-o, --output=FILE". */
static char *form_of(const Option *option)
{
    g_autofree char *name = name_of(option), *placeholder = placeholder_of(option);
    GString *form = g_string_new(NULL);
    if (option->own && option->own->letter)
        g_string_append_printf(form, "-%c, ", option->own->letter);
    g_string_append(form, name);
    if (placeholder)
        g_string_append_printf(form, "=%s", placeholder);
    return g_string_free(form, FALSE);
}

/* Returns NULL for a default that says nothing, such as 0 or an empty text. */
static char *default_of(GParamSpec *spec)
{
    const GValue *value = g_param_spec_get_default_value(spec);
    if (G_VALUE_HOLDS_ENUM(value))
        return g_strdup(
            g_enum_get_value(G_PARAM_SPEC_ENUM(spec)->enum_class, g_value_get_enum(value))
                ->value_nick);
    if (G_VALUE_HOLDS_STRING(value))
        return g_value_dup_string(value);
    g_auto(GValue) number = G_VALUE_INIT;
    if (!g_value_transform(value, g_value_init(&number, G_TYPE_DOUBLE)) ||
        g_value_get_double(&number) == 0 || ABS(g_value_get_double(&number)) >= G_MAXFLOAT)
        return NULL;
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    return g_strdup(g_ascii_formatd(text, sizeof text, "%.15g", g_value_get_double(&number)));
}

static char *help_of(const Option *option)
{
    const char *blurb = g_param_spec_get_blurb(option->spec);
    if (G_IS_PARAM_SPEC_BOOLEAN(option->spec))
        return g_strconcat(G_PARAM_SPEC_BOOLEAN(option->spec)->default_value ? "Turn off: " : "",
                           blurb, NULL);
    g_autofree char *shown = strstr(blurb, "default") ? NULL : default_of(option->spec);
    return shown && *shown ? g_strdup_printf("%s (default: %s)", blurb, shown) : g_strdup(blurb);
}

/* Returns the heading that comes before a row, or NULL if the row goes on under the last one. */
static const char *heading_before(const GPtrArray *table, guint row)
{
    const Option *option = table->pdata[row];
    if (row == 0)
        return "Options";
    const Option *previous = table->pdata[row - 1];
    return option->element == previous->element ? NULL : option->element->title;
}

/* --help */

void manual_print_commands(const Command *const *commands, FILE *stream)
{
    fputs("Usage: reticle COMMAND [OPTION...]\n\n", stream);
    for (; *commands; commands++)
        fprintf(stream, "  %-10s %s\n", (*commands)->name, (*commands)->summary);
    fputs("\nResults are JSON on standard output. See reticle COMMAND --help, or man reticle.\n",
          stream);
}

/* Prints a paragraph that starts at the cursor, which is in column `indent`. */
static void print_wrapped(const char *text, int indent)
{
    g_auto(GStrv) words = g_strsplit(text, " ", 0);
    int column = indent;
    for (char **word = words; *word; word++) {
        const int width = (int)g_utf8_strlen(*word, -1);
        if (column > indent && column + 1 + width > HELP_WIDTH)
            column = printf("\n%*s", indent, "") - 1;
        else if (column > indent)
            column += printf(" ");
        fputs(*word, stdout);
        column += width;
    }
    putchar('\n');
}

static void print_item(const char *term, const char *text)
{
    if (printf("  %-*s ", HELP_INDENT - 3, term) > HELP_INDENT)
        printf("\n%*s", HELP_INDENT, "");
    print_wrapped(text, HELP_INDENT);
}

void manual_print_help(const Command *command)
{
    printf("Usage: reticle %s [OPTION...] %s\n\n", command->name,
           command->synopsis ? command->synopsis : "");
    print_wrapped(command->description, 0);
    puts("\nExamples:");
    g_auto(GStrv) examples = g_strsplit(command->examples, "\n", 0);
    for (char **example = examples; *example && **example; example++)
        printf("  %s\n", *example);
    g_autoptr(Options) options = options_new(command);
    const GPtrArray *table = options_table(options);
    for (guint i = 0; i < table->len; i++) {
        if (heading_before(table, i))
            printf("\n%s:\n", heading_before(table, i));
        g_autofree char *form = form_of(table->pdata[i]), *help = help_of(table->pdata[i]);
        print_item(form, help);
    }
    puts("\nExit codes:");
    for (size_t i = 0; i < G_N_ELEMENTS(exit_codes); i++)
        print_item(exit_codes[i].code, exit_codes[i].meaning);
}

/* The man page */

/* Prints a request, and then the text on a line of its own with roff's special characters escaped.
 */
static void print_roff(const char *request, const char *text)
{
    printf("%s\n\\&", request);
    for (const char *next = text; *next; next = g_utf8_next_char(next)) {
        const gunichar character = g_utf8_get_char(next);
        if (character == '-')
            fputs("\\-", stdout);
        else if (character == '\\')
            fputs("\\e", stdout);
        else if (character == '|' || character == ',')
            printf("%c\\:", (int)character); /* a long list may break here */
        else if (character == '\'')
            fputs("\\(aq", stdout);
        else if (character > 127)
            printf("\\[u%04X]", character);
        else
            putchar((int)character);
    }
    putchar('\n');
}

static void print_man_section(const Command *command)
{
    g_autofree char *title = g_ascii_strup(command->name, -1);
    g_autofree char *usage = g_strdup_printf("reticle %s [OPTION...] %s", command->name,
                                             command->synopsis ? command->synopsis : "");
    printf(".SH RETICLE %s\n", title);
    print_roff(".B", g_strchomp(usage));
    print_roff(".PP", command->description);
    g_autofree char *examples = g_strchomp(g_strdup(command->examples));
    print_roff(".SS Examples\n.EX", examples);
    puts(".EE");
    g_autoptr(Options) options = options_new(command);
    const GPtrArray *table = options_table(options);
    for (guint i = 0; i < table->len; i++) {
        if (heading_before(table, i))
            print_roff(".SS", heading_before(table, i));
        g_autofree char *form = form_of(table->pdata[i]), *help = help_of(table->pdata[i]);
        print_roff(".TP\n.B", form);
        print_roff(".", help);
    }
}

void manual_print_man_page(const Command *const *commands)
{
    puts(".TH RETICLE 1 \"\" \"gst-reticle " VERSION "\" \"User Commands\"\n.nh\n.ad l\n"
         ".SH NAME\nreticle \\- find parts in pictures, and reduce X-ray detector frames");
    print_roff(".SH SYNOPSIS\n.B", "reticle COMMAND [OPTION...] [INPUT...]");
    print_roff(".SH DESCRIPTION",
               "reticle does the common jobs of the gst-reticle plugins for GStreamer. It prints "
               "results as JSON on standard output, and warnings and errors on standard error. "
               "Most options set the element property of the same name. A flag can be turned off "
               "as --NAME=false.");
    for (const Command *const *command = commands; *command; command++) {
        print_roff(".TP\n.B", (*command)->name);
        print_roff(".", (*command)->summary);
    }
    for (const Command *const *command = commands; *command; command++)
        print_man_section(*command);
    puts(".SH EXIT STATUS");
    for (size_t i = 0; i < G_N_ELEMENTS(exit_codes); i++) {
        print_roff(".TP\n.B", exit_codes[i].code);
        print_roff(".", exit_codes[i].meaning);
    }
    puts(".SH SEE ALSO\n.BR gst\\-launch\\-1.0 (1),\n.BR gst\\-inspect\\-1.0 (1)");
}

/* The bash completion */

/* Where the script offers nothing, bash completes file names. Bash splits --fit=r into three words.
 */
#define COMPLETION_START                                               \
    "# Bash completion for reticle(1).\n"                              \
    "_reticle() {\n"                                                   \
    "    local word=$2 option=$3 words=\n"                             \
    "    [[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}\n" \
    "    [[ $word != = ]] || word=\n"                                  \
    "    case $COMP_CWORD:${COMP_WORDS[1]}:$option:$word in\n"
#define COMPLETION_END                                                   \
    "    esac\n"                                                         \
    "    [[ -z $words ]] || compopt +o default 2>/dev/null\n"            \
    "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n" \
    "}\n"                                                                \
    "complete -o default -F _reticle reticle\n"

static void print_completion_cases(const Command *command)
{
    g_autoptr(Options) options = options_new(command);
    const GPtrArray *table = options_table(options);
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < table->len; i++) {
        const Option *option = table->pdata[i];
        g_autofree char *name = name_of(option), *values = option_describe_values(option);
        g_string_append_printf(names, " %s", name);
        if (G_IS_PARAM_SPEC_ENUM(option->spec))
            printf("    *:%s:%s:*) words='%s' ;;\n", command->name, name,
                   g_strdelimit(values, "|", ' '));
    }
    printf("    *:%s:*:-*) words='%s' ;;\n", command->name, names->str + 1);
}

void manual_print_completion(const Command *const *commands)
{
    fputs(COMPLETION_START "    1:* | 2:help:*) words='--help --version help", stdout);
    for (const Command *const *command = commands; *command; command++)
        printf(" %s", (*command)->name);
    puts("' ;;");
    for (const Command *const *command = commands; *command; command++)
        print_completion_cases(*command);
    fputs(COMPLETION_END, stdout);
}
