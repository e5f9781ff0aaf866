/* The entry point of the `reticle` command: starts GStreamer and runs one subcommand. */
#include <locale.h>
#include <stdio.h>

#include "config.h"
#include "terminal.h"

static const struct {
    const char *name, *summary;
    Status (*run)(char **arguments);
} commands[] = {
    {"train", "Make a model file from a picture", command_train},
    {"match", "Find parts in pictures, folders, videos or a camera's frames", command_match},
    {"fold", "Fold a detector's files or stream into a projection, or merge projections",
     command_fold},
    {"scan", "Find the spots and the radial profile of each frame of a run or stream",
     command_scan},
    {"info", "Show the versions, and the instruction set and the GPU in use", command_info},
};

static void print_usage(FILE *stream)
{
    fputs("Usage: reticle COMMAND [OPTION...]\n\n", stream);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(stream, "  %-7s %s\n", commands[i].name, commands[i].summary);
    fputs("\nResults are JSON on standard output. See reticle COMMAND --help.\n", stream);
}

/* GStreamer looks for plugins only under its own prefix. If ours are not there, they are loaded
 * from the prefix that this program is installed in. */
static void find_plugins(void)
{
    g_autoptr(GstElementFactory) factory = gst_element_factory_find("pm2dmatch");
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    if (factory || !program)
        return;
    g_autofree char *folder = g_path_get_dirname(program);
    g_autofree char *plugins = g_canonicalize_filename(PLUGINS_FROM_PROGRAM, folder);
    gst_registry_scan_path(gst_registry_get(), plugins);
}

int main(int argc, char **argv)
{
    setlocale(LC_ALL, "");
    terminal_init();
    const char *word = argc > 1 ? argv[1] : "";
    if (g_str_equal(word, "--version"))
        return puts("reticle " VERSION) < 0;
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (!g_str_equal(word, commands[i].name))
            continue;
        g_autofree char *name = g_strconcat("reticle ", word, NULL);
        g_set_prgname(name);
        gst_init(NULL, NULL);
        find_plugins();
        const Status status = commands[i].run(argv + 1);
        terminal_end_progress();
        return (int)status;
    }
    const bool wants_help =
        g_strv_contains((const char *const[]){"--help", "-h", "help", NULL}, word);
    if (*word && !wants_help)
        terminal_report(STATUS_USAGE, "there is no command \"%s\"", word);
    print_usage(wants_help ? stdout : stderr);
    return wants_help ? STATUS_OK : STATUS_USAGE;
}
