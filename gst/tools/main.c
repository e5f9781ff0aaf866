/* The entry point of the `reticle` command: starts GStreamer and runs one subcommand. */
#include <locale.h>
#include <stdio.h>

#include "config.h"
#include "tools/cli/manual.h"
#include "tools/cli/paths.h"
#include "tools/cli/terminal.h"

static const Command *const commands[] = {
    &calibrate_command, &train_command, &teach_command, &match_command,
    &fold_command,      &scan_command,  &info_command,  NULL,
};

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

static void start_gstreamer(void)
{
    gst_init(NULL, NULL);
    find_plugins();
}

static Status run(const Command *command, char **words)
{
    g_autofree char *name = g_strconcat("reticle ", command->name, NULL);
    g_set_prgname(name);
    start_gstreamer();
    g_autoptr(Options) options = options_new(command);
    if (!options_parse(options, words))
        return STATUS_USAGE;
    if (options_flag(options, "help")) {
        manual_print_help(command);
        return STATUS_OK;
    }
    ReticleError error;
    if (!paths_check_outputs(options, NULL, &error))
        return terminal_fail(&error);
    return command->run(options);
}

static const Command *find_command(const char *name)
{
    for (const Command *const *command = commands; *command; command++)
        if (g_str_equal(name, (*command)->name))
            return *command;
    return NULL;
}

static Status refuse_command(const char *name)
{
    if (name)
        terminal_report(STATUS_USAGE, "there is no command \"%s\"", name);
    manual_print_commands(commands, stderr);
    return STATUS_USAGE;
}

/* `reticle help [TOPIC]`. The build makes the man page and the completion with it. */
static Status help(const char *topic)
{
    if (!topic) {
        manual_print_commands(commands, stdout);
        return STATUS_OK;
    }
    start_gstreamer();
    if (g_str_equal(topic, "--man-page"))
        manual_print_man_page(commands);
    else if (g_str_equal(topic, "--bash-completion"))
        manual_print_completion(commands);
    else if (find_command(topic))
        manual_print_help(find_command(topic));
    else
        return refuse_command(topic);
    return STATUS_OK;
}

static Status dispatch(char **words)
{
    if (!*words)
        return refuse_command(NULL);
    if (g_str_equal(*words, "--version"))
        return puts("reticle " VERSION) < 0 ? STATUS_FAILED : STATUS_OK;
    if (g_strv_contains((const char *const[]){"--help", "-h", "help", NULL}, *words))
        return help(words[1]);
    const Command *command = find_command(*words);
    return command ? run(command, words) : refuse_command(*words);
}

int main(int argc, char **argv)
{
    setlocale(LC_ALL, "");
    terminal_init();
    terminal_catch_memory_shortage();
    const Status status = dispatch(argv + 1);
    terminal_end_progress();
    return (int)status;
}
