#include "hdf5/run.h"

#include "hdf5/locate.h"

#define DETECTOR "/entry/instrument/detector/"
/* Far above any real run, and low enough that no sum or product of frame numbers overflows. */
#define MAX_FRAMES ((guint64)1 << 40)

static Place *place_at(const Run *run, guint index)
{
    return &g_array_index(run->places, Place, index);
}

static guint64 planned_frames(hid_t master)
{
    double images, triggers = 1;
    h5_read_number(master, DETECTOR "detectorSpecific/ntrigger", &triggers);
    if (!h5_read_number(master, DETECTOR "detectorSpecific/nimages", &images) ||
        !(images * triggers >= 0 && images * triggers <= (double)MAX_FRAMES))
        return 0;
    return (guint64)(images * triggers);
}

/* An aborted run's master links to files that were never written. Any other hole is an error. */
static bool accept_aborted(Run *run, hid_t master, const char *location, guint first_missing)
{
    const guint n_places = run->places->len;
    for (guint i = first_missing; i < n_places; i++)
        if (g_file_test(place_at(run, i)->file, G_FILE_TEST_EXISTS))
            return false;
    if (run->n_frames == 0)
        return false;
    const guint64 planned = planned_frames(master);
    run->n_missing = planned > run->n_frames ? planned - run->n_frames : 0;
    const bool several = n_places - first_missing > 1;
    reticle_error_set(
        &run->warning, RETICLE_ERROR_NOT_FOUND,
        "%s: the run ends after %" G_GUINT64_FORMAT " frames, because %s%s%s %s missing", location,
        run->n_frames, place_at(run, first_missing)->file, several ? " to " : "",
        several ? place_at(run, n_places - 1)->file : "", several ? "are" : "is");
    g_array_set_size(run->places, first_missing);
    return true;
}

/* Opens every data file once, so that a bad one is reported before the work starts. */
static bool count_frames(Run *run, hid_t master, const char *location, ReticleError *error)
{
    for (guint i = 0; i < run->places->len; i++) {
        Place *place = place_at(run, i);
        g_auto(Stack) stack = {0};
        if (!stack_open(&stack, place->file, place->path, error)) {
            if (error->code == RETICLE_ERROR_NOT_FOUND && accept_aborted(run, master, location, i))
                return true;
            return g_str_equal(place->file, location)
                       ? false
                       : RETICLE_FAIL_IN(error, "data file %s", place->file);
        }
        if (stack.n_frames > MAX_FRAMES - run->n_frames)
            return RETICLE_FAIL(error, TOO_LARGE, "it announces over %" G_GUINT64_FORMAT " frames",
                                MAX_FRAMES);
        place->first_frame = run->n_frames;
        run->n_frames += stack.n_frames;
    }
    return run->n_frames > 0 || RETICLE_FAIL(error, NOT_FOUND, "it holds no frames");
}

static void read_facts(Run *run, hid_t master)
{
    if (!h5_read_number(master, DETECTOR "frame_time", &run->frame_time))
        run->frame_time = 0;
    /* (0, 0) means that nobody set it. */
    run->has_beam = h5_read_number(master, DETECTOR "beam_center_x", &run->beam_x) &&
                    h5_read_number(master, DETECTOR "beam_center_y", &run->beam_y) &&
                    (run->beam_x != 0 || run->beam_y != 0);
}

Run *run_open(const char *location, const char *dataset, ReticleError *error)
{
    H5_LOCK_SCOPE;
    g_auto(H5Id) master = h5_open_file(location, error);
    Run *run = g_new0(Run, 1);
    run->places = master ? locate_frames(master, location, dataset, error) : NULL;
    if (!run->places || !count_frames(run, master, location, error)) {
        reticle_error_prefix(error, "%s", location);
        run_free(run);
        return NULL;
    }
    read_facts(run, master);
    return run;
}

void run_free(Run *run)
{
    H5_LOCK_SCOPE;
    stack_close(&run->stack);
    g_clear_pointer(&run->places, g_array_unref);
    g_free(run);
}

GstBuffer *run_read(Run *run, guint64 frame, GstBufferPool **pool, GstReticleLayout *layout,
                    ReticleError *error)
{
    H5_LOCK_SCOPE;
    guint index = place_at(run, run->current)->first_frame <= frame ? run->current : 0;
    while (index + 1 < run->places->len && place_at(run, index + 1)->first_frame <= frame)
        index++;
    if (index != run->current)
        stack_close(&run->stack);
    run->current = index;

    const Place *place = place_at(run, index);
    GstBuffer *buffer = NULL;
    if (run->stack.file || stack_open(&run->stack, place->file, place->path, error)) {
        *layout = run->stack.layout;
        buffer = stack_read(&run->stack, frame - place->first_frame, pool, &layout->media, error);
    }
    if (!buffer)
        reticle_error_prefix(error, "%s: frame %" G_GUINT64_FORMAT, place->file, frame);
    return buffer;
}
