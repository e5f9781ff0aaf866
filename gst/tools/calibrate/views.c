/* Reads the pictures, and gives them to the calibrator. */
#include "views.h"

#include "base/files.h"
#include "camera/mix.h"
#include "core/memory.h"
#include "imageio/reader.h"
#include "opencv.h"
#include "tools/cli/terminal.h"

typedef struct {
    Outcome *outcome;
    guint n_pages;
} Search;

static bool add_page(Search *search, PictureFile *file, unsigned page, const char *name,
                     bool is_plane, ReticleError *error)
{
    g_auto(Picture) picture = {0};
    ReticleImage grey;
    if (!picture_file_read(file, page, &picture, error) ||
        !reticle_camera_picture(picture.planes, reticle_mix_of_channel(RETICLE_CHANNEL_LUMA), 0,
                                &grey, error))
        return false;
    const bool is_added =
        reticle_calibrator_add_view(search->outcome->calibrator, &grey, name, is_plane, error);
    reticle_free(grey.data);
    return is_added;
}

static bool add_plane(Search *search, const char *path, ReticleError *error)
{
    g_autoptr(PictureFile) file = picture_file_open(path, error);
    if (!file || !add_page(search, file, 0, path, true, error))
        return RETICLE_FAIL_IN(error, "--plane %s", path);
    return true;
}

/* Fails only for what would fail every file. */
static bool add_file(Search *search, const char *path, ReticleError *error)
{
    if (!gst_reticle_check_regular_file(path, NULL, error))
        return RETICLE_FAIL_IN(error, "%s", path);
    g_autoptr(PictureFile) file = picture_file_open(path, error);
    if (!file) {
        outcome_leave_out(search->outcome, path, 0, error->message);
        return true;
    }
    const unsigned n_pages = picture_file_count_pages(file);
    search->n_pages += n_pages;
    if (search->n_pages > RETICLE_CALIBRATOR_MAX_VIEWS)
        return RETICLE_FAIL(error, TOO_LARGE, "there are over %d views; 15 to 30 are enough",
                            RETICLE_CALIBRATOR_MAX_VIEWS);
    for (unsigned page = 0; page < n_pages; page++) {
        g_autofree char *name =
            n_pages > 1 ? g_strdup_printf("%s, page %u", path, page + 1) : g_strdup(path);
        if (add_page(search, file, page, name, false, error))
            continue;
        if (opencv_is_missing(error))
            return false;
        outcome_leave_out(search->outcome, name, 0, error->message);
    }
    return true;
}

bool views_add(const char *plane, char *const *paths, Outcome *outcome, ReticleError *error)
{
    Search search = {.outcome = outcome};
    if (plane && !add_plane(&search, plane, error))
        return false;
    const guint n_paths = g_strv_length((char **)paths);
    for (guint i = 0; i < n_paths; i++) {
        terminal_progress(i, n_paths, "views");
        if (!(plane && gst_reticle_is_same_file(plane, paths[i])) &&
            !add_file(&search, paths[i], error))
            return false;
    }
    terminal_end_progress();
    return true;
}
