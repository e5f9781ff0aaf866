/* `reticle train`: makes a model file. pm2dmatch trains and saves its model when it starts, so the
 * pipeline needs a frame only for --draw. */
#include "arguments.h"
#include "base/files.h"
#include "draw.h"
#include "input.h"
#include "terminal.h"

/* Draws the model's edges by finding the model in its own picture. */
static bool draw_model(Pipeline *trainer, const char *picture, const char *path,
                       ReticleError *error)
{
    g_auto(Pipeline) renderer = {0};
    g_autoptr(GstSample) frame = input_read_picture(picture, error);
    if (!frame)
        return RETICLE_FAIL_IN(error, "--draw: %s", picture);
    g_autoptr(GstSample) found = pipeline_convert(trainer, frame);
    if (!found)
        return RETICLE_FAIL(error, READ, "--draw: %s", trainer->error.message);
    return draw_sample(&renderer, DRAW_MATCHES, found, path, error);
}

/* Prints the settings that training chose, such as the number of levels. */
static bool print_choices(GstElement *matcher, const char *output, ReticleError *error)
{
    g_autoptr(GstStructure) chosen = NULL;
    g_object_get(matcher, "chosen", &chosen, NULL);
    json_t *line = gst_reticle_json_from_value(
        gst_value_array_get_value(gst_structure_get_value(chosen, "models"), 0));
    json_object_set_new(line, "file", gst_reticle_json_from_text(output));
    return terminal_print(line, GST_RETICLE_JSON_STYLE, error);
}

Status command_train(char **arguments)
{
    g_autofree char *output = NULL;
    g_autofree char *draw = NULL;
    const GOptionEntry own[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
         "The model file (default: the picture's name with .pm2d, in the current folder)", "FILE"},
        {"draw", 'd', 0, G_OPTION_ARG_FILENAME, &draw,
         "Draw the model's edges on its picture, into a .png or .jpg file", "FILE"},
        {0},
    };
    g_autoptr(Options) options = options_new(
        "PICTURE",
        "Makes a model file from a picture, and prints the settings that training chose as JSON.",
        "  reticle train part.png --draw edges.png\n"
        "  reticle train scene.png --model-rect 410,220,200,160 --origin 500,300 --output "
        "lever.pm2d\n",
        own);
    options_add_properties(options, "pm2dmatch",
                           "model-rect mask origin model-contrast levels features symmetry channel "
                           "model-pixel-aspect-ratio");
    g_auto(GStrv) pictures = NULL;
    if (!options_parse(options, arguments, &pictures))
        return STATUS_USAGE;
    if (g_strv_length(pictures) != 1)
        return terminal_report(STATUS_USAGE, "train needs one picture. See reticle train --help");
    g_autofree char *stem = gst_reticle_path_stem(pictures[0]);
    if (!output)
        output = g_strconcat(stem, ".pm2d", NULL);
    ReticleError error;
    if (!path_check_utf8((char *[]){pictures[0], output, NULL}, &error) ||
        (draw && !draw_check(draw, pictures, &error)))
        return terminal_fail(&error);

    g_auto(Pipeline) trainer = {0};
    g_autofree char *name = gst_reticle_path_stem(output);
    pipeline_add(&trainer, "appsrc", "format", GST_FORMAT_TIME, NULL);
    GstElement *matcher = pipeline_add(&trainer, "pm2dmatch", "model", pictures[0], "save-model",
                                       output, "model-name", name, "min-score", 0.9, NULL);
    if (pipeline_add(&trainer, "appsink", "sync", FALSE, NULL)) {
        gst_util_set_object_arg(G_OBJECT(matcher), "backend", "cpu");
        options_apply(options, matcher);
    }
    if (!pipeline_play(&trainer))
        return terminal_fail(&trainer.error);
    if (!print_choices(matcher, output, &error) ||
        (draw && !draw_model(&trainer, pictures[0], draw, &error)))
        return terminal_fail(&error);
    return STATUS_OK;
}
