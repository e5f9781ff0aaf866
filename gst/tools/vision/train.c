/* `reticle train`: makes a model file. pm2dmatch trains and saves its model when it starts, so the
 * pipeline needs a frame only for --draw. */
#include "base/files.h"
#include "input.h"
#include "pm2d/recipe.h"
#include "tools/cli/draw.h"
#include "tools/cli/paths.h"
#include "tools/cli/terminal.h"
#include <reticle/gst.h>

/* The scores that the model must reach in its picture to be drawn. One of several pictures may lack
 * some of the edges that the others share. */
#define DRAW_SCORE 0.9
#define DRAW_SCORE_OF_SEVERAL 0.5

/* Returns the picture that training made of a model file's shape or cut-out. */
static GstSample *read_composed(const char *model_file, ReticleError *error)
{
    g_autofree char *bytes = NULL;
    g_autoptr(GError) cause = NULL;
    gsize size;
    ReticlePm2dRecipe recipe;
    if (!g_file_get_contents(model_file, &bytes, &size, &cause)) {
        reticle_error_set(error, RETICLE_ERROR_READ, "%s", cause->message);
        return NULL;
    }
    if (!reticle_pm2d_recipe_read(bytes, size, &recipe, error))
        return NULL;
    g_auto(Picture) picture = {.planes = {recipe.picture}};
    recipe.picture.data = NULL;
    reticle_pm2d_recipe_clear(&recipe);
    return input_frame_of(&picture, error);
}

/* Searches the first picture. Returns NULL if that is no picture file or does not show the model,
 * as the hidden colours of a cut-out may not. */
static GstSample *search_first(Pipeline *trainer, const char *first)
{
    g_auto(Picture) picture = {0};
    if (!first || !picture_read(first, &picture, NULL))
        return NULL;
    g_autoptr(GstSample) frame = input_frame_of(&picture, NULL);
    g_autoptr(GstSample) found = frame ? pipeline_convert(trainer, frame) : NULL;
    if (!found || gst_reticle_match_count(gst_sample_get_buffer(found)) == 0)
        return NULL;
    return g_steal_pointer(&found);
}

/* Draws the model's edges by finding the model in its own picture. The file is already saved, so it
 * does not keep the settings of this search. */
static bool draw_model(Pipeline *trainer, GstElement *matcher, GStrv pictures,
                       const char *model_file, const char *path, ReticleError *error)
{
    const bool has_several = g_strv_length(pictures) > 1;
    g_object_set(matcher, "min-score", has_several ? DRAW_SCORE_OF_SEVERAL : DRAW_SCORE,
                 "max-matches", has_several ? 1U : 0U, "angle-min", -180.0, "angle-max", 180.0,
                 "scale-min", 1.0, "scale-max", 1.0, "max-clutter", 1.0, "max-residual", 0.0,
                 "min-visible", 0.5, NULL);
    g_auto(Pipeline) renderer = {0};
    g_autoptr(GstSample) found = search_first(trainer, pictures[0]);
    if (!found) {
        g_autoptr(GstSample) frame = read_composed(model_file, error);
        if (!frame)
            return RETICLE_FAIL_IN(error, "--draw");
        found = pipeline_convert(trainer, frame);
    }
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

static void set_pictures(GstElement *matcher, GStrv pictures)
{
    if (!*pictures)
        return;
    g_auto(GValue) extra = G_VALUE_INIT;
    g_value_init(&extra, GST_TYPE_ARRAY);
    for (char **picture = pictures + 1; *picture; picture++) {
        GValue item = G_VALUE_INIT;
        g_value_set_string(g_value_init(&item, G_TYPE_STRING), *picture);
        gst_value_array_append_and_take_value(&extra, &item);
    }
    g_object_set(matcher, "model", pictures[0], NULL);
    g_object_set_property(G_OBJECT(matcher), "extra-pictures", &extra);
}

/* `output` may be the default name, which no option has. */
static bool check_outputs(const Options *options, GStrv pictures, const char *output,
                          ReticleError *error)
{
    const char *draw = options_text(options, "draw");
    g_autoptr(InputFiles) inputs = input_files_new(options, pictures);
    return paths_check_outputs(options, pictures, error) &&
           input_files_check_output(inputs, output, error) && (!draw || draw_check(draw, error));
}

static Status train(const Options *options, GStrv pictures, const char *output, const char *draw)
{
    ReticleError error;
    if (!path_check_utf8(pictures, &error) ||
        !path_check_utf8((char *[]){(char *)output, NULL}, &error) ||
        !check_outputs(options, pictures, output, &error))
        return options_fail(options, &error);
    g_auto(Pipeline) trainer = {0};
    g_autofree char *name = gst_reticle_path_stem(output);
    pipeline_add(&trainer, "appsrc", "format", GST_FORMAT_TIME, NULL);
    GstElement *matcher =
        pipeline_add(&trainer, "pm2dmatch", "save-model", output, "model-name", name, NULL);
    if (pipeline_add(&trainer, "appsink", "sync", FALSE, NULL)) {
        gst_util_set_object_arg(G_OBJECT(matcher), "backend", "cpu");
        set_pictures(matcher, pictures);
        options_apply(options, matcher);
    }
    if (!pipeline_play(&trainer))
        return options_fail(options, &trainer.error);
    if (!print_choices(matcher, output, &error) ||
        (draw && !draw_model(&trainer, matcher, pictures, output, draw, &error)))
        return terminal_fail(&error);
    return STATUS_OK;
}

static Status run(const Options *options)
{
    const char *shape = options_first_given(options, "circle ring rectangle");
    if ((shape != NULL) == (*options_arguments(options) != NULL))
        return options_refuse("train needs either pictures, or --circle, --ring or --rectangle");
    ReticleError error;
    g_auto(GStrv) pictures = input_list(options_arguments(options), &error);
    if (!pictures)
        return terminal_fail(&error);
    g_autofree char *stem = shape ? g_strdup(shape) : gst_reticle_path_stem(pictures[0]);
    g_autofree char *output = options_given(options, "output")
                                  ? g_strdup(options_text(options, "output"))
                                  : g_strconcat(stem, ".pm2d", NULL);
    return train(options, pictures, output, options_text(options, "draw"));
}

static const OwnOption own_options[] = {
    {"output", 'o', OPTION_OUTPUT, "FILE",
     "The model file (default: the picture's name with .pm2d, in the current folder)"},
    {"draw", 'd', OPTION_OUTPUT, "FILE",
     "Draw the model's edges on its picture, into a .png or .jpg file"},
    {0},
};

/* From `models` on, the properties belong to the element and not to a model. */
static const ElementOptions elements[] = {
    {"pm2dmatch", .title = "The model, and the search settings that its file keeps",
     .omitted =
         "model extra-pictures model-name save-model max-matches region backend cuda-device-id",
     .stop_at = "models"},
    {0},
};

const Command train_command = {
    .name = "train",
    .summary = "Make a model file from a picture or a drawing",
    .synopsis = "PICTURE...",
    .description = "Makes a model file, and prints the settings that training chose as JSON. Of "
                   "several pictures, or a folder of them, the model keeps the edges that they "
                   "share. The file also keeps the search options that are given.",
    .examples =
        "reticle train part.png --draw edges.png\n"
        "reticle train scene.png --model-rect 410,220,200,160 --origin 500,300 --output "
        "lever.pm2d\n"
        "reticle train a.png b.png c.png --scale-min 0.9 --scale-max 1.1 --output part.pm2d\n"
        "reticle train part.dxf --pixel-size 0.17 --draw edges.png\n"
        "reticle train --circle 40 --output hole.pm2d\n",
    .options = own_options,
    .elements = elements,
    .run = run,
};
