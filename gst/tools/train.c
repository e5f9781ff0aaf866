/* reticle train: a matcher that starts trains its model, and saves it. */
#include "draw.h"
#include "footage.h"
#include "options.h"
#include "paths.h"
#include "terminal.h"

/* The model, as it is found in its own picture. */
static bool draw_model(Chain *trainer, const char *picture, const char *path, ReticleError *error)
{
    g_auto(Chain) painter = {0};
    g_autoptr(GstSample) frame = footage_read_picture(picture, error);
    if (!frame)
        return RETICLE_FAIL_IN(error, "--draw: %s", picture);
    g_autoptr(GstSample) found = chain_convert(trainer, frame);
    return found ? draw_sample(&painter, DRAW_MATCHES, found, path, error)
                 : RETICLE_FAIL(error, READ, "--draw: %s", trainer->error.message);
}

static bool print_choices(GstElement *matcher, const char *output, ReticleError *error)
{
    g_autoptr(GstStructure) chosen = NULL;
    g_object_get(matcher, "chosen", &chosen, NULL);
    json_t *line =
        results_value(gst_value_array_get_value(gst_structure_get_value(chosen, "models"), 0));
    json_object_set_new(line, "file", results_text(output));
    return terminal_print(line, RESULTS_JSON_STYLE, error);
}

Status command_train(char **arguments)
{
    g_autofree char *output = NULL;
    g_autofree char *draw = NULL;
    const GOptionEntry own[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
         "The model file (default: the picture's name with .pm2d, in this folder)", "FILE"},
        {"draw", 'd', 0, G_OPTION_ARG_FILENAME, &draw,
         "Draw the model's edges on its picture, into a .png or .jpg file", "FILE"},
        {0},
    };
    g_autoptr(Options) options = options_new(
        "PICTURE", "Makes a model file of a picture, and prints what training chose as JSON.",
        "  reticle train part.png --draw edges.png\n"
        "  reticle train scene.png --model-rect 410,220,200,160 --origin 500,300 --output "
        "lever.pm2d\n",
        own);
    options_offer(options, "pm2dmatch",
                  "model-rect mask origin model-contrast levels features symmetry");
    g_auto(GStrv) pictures = NULL;
    if (!options_parse(options, arguments, &pictures))
        return STATUS_USAGE;
    if (g_strv_length(pictures) != 1)
        return terminal_say(STATUS_USAGE, "train needs one picture. See reticle train --help");
    g_autofree char *stem = path_stem(pictures[0]);
    output = output ? output : g_strconcat(stem, ".pm2d", NULL);
    ReticleError error;
    if (!path_check_names((char *[]){pictures[0], output, NULL}, &error) ||
        (draw && !draw_check(draw, pictures, &error)))
        return terminal_fail(&error);

    g_auto(Chain) trainer = {0};
    g_autofree char *name = path_stem(output);
    chain_add(&trainer, "appsrc", "format", GST_FORMAT_TIME, NULL);
    GstElement *matcher = chain_add(&trainer, "pm2dmatch", "model", pictures[0], "save-model",
                                    output, "model-name", name, "min-score", 0.9, NULL);
    if (chain_add(&trainer, "appsink", "sync", FALSE, NULL)) {
        gst_util_set_object_arg(G_OBJECT(matcher), "backend", "cpu");
        options_apply(options, matcher);
    }
    if (!chain_play(&trainer))
        return terminal_fail(&trainer.error);
    return print_choices(matcher, output, &error) &&
                   (!draw || draw_model(&trainer, pictures[0], draw, &error))
               ? STATUS_OK
               : terminal_fail(&error);
}
