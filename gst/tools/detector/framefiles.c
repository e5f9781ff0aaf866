/* Tells frame files from HDF5 files among a command's inputs, and hands them to framesrc. */
#include "framefiles.h"

#include "frameio/filenames.h"
#include "frameio/framefile.h"
#include "tools/cli/paths.h"
#include "tools/cli/terminal.h"

bool frame_files_recognise(char *const *inputs, bool *are_frames, ReticleError *error)
{
    const char *frame = NULL, *hdf5 = NULL;
    for (; *inputs; inputs++) {
        if (path_has_extension(*inputs, "h5 hdf5 hdf nxs nx5")) {
            hdf5 = *inputs;
        } else if (!frame && (gst_reticle_location_kind(*inputs) != LOCATION_FILE ||
                              gst_reticle_frame_file_is_likely(*inputs))) {
            frame = *inputs;
        }
    }
    *are_frames = frame != NULL;
    if (frame && hdf5)
        return RETICLE_FAIL(error, INVALID,
                            "%s and %s cannot be read together: give either frame files or HDF5 "
                            "files",
                            frame, hdf5);
    return true;
}

GstElement *frame_files_add_source(Pipeline *pipeline, char *const *locations, bool follows)
{
    GstElement *source = pipeline_add(pipeline, "framesrc", NULL);
    if (!source)
        return NULL;
    g_auto(GStrv) sorted = g_strdupv((GStrv)locations);
    gst_reticle_file_names_sort_counters(sorted);
    g_auto(GValue) list = G_VALUE_INIT;
    const guint n = g_strv_length(sorted);
    gst_value_array_init(&list, n);
    for (guint i = 0; i < n; i++) {
        GValue item = G_VALUE_INIT;
        g_value_set_string(g_value_init(&item, G_TYPE_STRING), sorted[i]);
        gst_value_array_append_and_take_value(&list, &item);
    }
    g_object_set_property(G_OBJECT(source), "locations", &list);
    if (follows && gst_reticle_location_kind(sorted[n - 1]) == LOCATION_FILE &&
        g_file_test(sorted[n - 1], G_FILE_TEST_EXISTS))
        terminal_report(STATUS_OK,
                        "warning: --follow will find no files after %s; give a template, or quote "
                        "the glob so that the shell does not expand it",
                        sorted[n - 1]);
    return source;
}

GStrv frame_files_expand(char *const *inputs)
{
    g_autoptr(GStrvBuilder) files = g_strv_builder_new();
    for (; *inputs; inputs++) {
        g_auto(GStrv) matches = gst_reticle_location_kind(*inputs) == LOCATION_FILE
                                    ? NULL
                                    : gst_reticle_location_expand(*inputs, NULL);
        if (matches)
            g_strv_builder_addv(files, (const char **)matches);
        else
            g_strv_builder_add(files, *inputs);
    }
    return g_strv_builder_end(files);
}
