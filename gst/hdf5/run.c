#include "run.h"

#include "facts.h"
#include "locate.h"
#include "projectionfile.h"
#include "virtual.h"

static Place *place_at(const Run *run, guint index)
{
    return &g_array_index(run->places, Place, index);
}

/* An aborted run's master links to files that were never written. Any other hole is an error. */
static bool accept_aborted(Run *run, guint first_missing)
{
    const guint n_places = run->places->len;
    for (guint i = first_missing; i < n_places; i++)
        if (g_file_test(place_at(run, i)->file, G_FILE_TEST_EXISTS))
            return false;
    const bool several = n_places - first_missing > 1;
    reticle_error_set(&run->warning, RETICLE_ERROR_NOT_FOUND, "%s%s%s %s missing",
                      place_at(run, first_missing)->file, several ? " to " : "",
                      several ? place_at(run, n_places - 1)->file : "", several ? "are" : "is");
    return run->n_frames > 0;
}

static bool add_stack(Run *run, const RunRequest *request, Stack *stack, bool is_last,
                      ReticleError *error)
{
    if (run->channel >= stack->size[CHANNEL])
        return RETICLE_FAIL(error, INVALID,
                            "channel %" G_GUINT64_FORMAT
                            " is past its %llu channels, which count from 0",
                            run->channel, (unsigned long long)stack->size[CHANNEL]);
    Presence presence;
    if (!virtual_presence(stack, run->channel, &presence, error))
        return false;
    guint64 n = stack->size[FRAME];
    if (presence.first_absent < n) {
        const bool at_end =
            is_last && presence.end <= presence.first_absent && run->n_frames + presence.end > 0;
        if (!at_end && !request->growing && !(request->allow_holes && presence.end > 0)) {
            *error = presence.cause;
            return false;
        }
        n = request->growing ? presence.first_absent : is_last ? presence.end : n;
        run->n_missing = stack->size[FRAME] - n;
        run->warning = run->n_missing ? presence.cause : run->warning;
    }
    if (n > H5_MAX_FRAMES - run->n_frames)
        return RETICLE_FAIL(error, TOO_LARGE, "it announces over %" G_GUINT64_FORMAT " frames",
                            H5_MAX_FRAMES);
    if (run->n_frames == 0)
        run->shape = stack->layout;
    run->n_frames += n;
    run->being_written = presence.being_written;
    run->may_grow = !stack->mappings && !g_str_equal(stack->file_name, run->location);
    run->may_grow |= stack->extendible;
    return true;
}

/* Opens every data file once, so that a bad one is reported before the work starts. */
static bool count_frames(Run *run, const RunRequest *request, ReticleError *error)
{
    guint n_usable = 0;
    /* Frames have no numbers yet behind a file that still grows. */
    while (n_usable < run->places->len && !run->n_missing &&
           !(request->growing && run->being_written)) {
        Place *place = place_at(run, n_usable);
        place->first_frame = run->n_frames;
        g_auto(Stack) stack = {0};
        if (stack_open(&stack, place->file, place->path, 0, error) &&
            add_stack(run, request, &stack, n_usable + 1 == run->places->len, error)) {
            n_usable++;
            continue;
        }
        const bool absent = error->code == RETICLE_ERROR_NOT_FOUND;
        if (!g_str_equal(place->file, run->location))
            reticle_error_prefix(error, "data file %s", place->file);
        if (request->growing && run->n_frames > 0 &&
            (absent || error->code == RETICLE_ERROR_DAMAGED))
            run->warning = *error;
        else if (!absent || !accept_aborted(run, n_usable))
            return false;
        break;
    }
    g_array_set_size(run->places, n_usable);
    return run->n_frames > 0 || RETICLE_FAIL(error, NOT_FOUND, "it holds no frames");
}

static void compare_with_plan(Run *run, guint64 planned)
{
    /* A virtual dataset may be meant to show only some of the frames. */
    const bool cut_short = run->warning.code != RETICLE_ERROR_NONE || run->may_grow;
    run->may_grow &= planned == 0;
    if (cut_short && planned > run->n_frames && !run->n_missing) {
        run->n_missing = planned - run->n_frames;
        if (run->warning.code == RETICLE_ERROR_NONE)
            reticle_error_set(&run->warning, RETICLE_ERROR_NOT_FOUND,
                              "no more of the planned %" G_GUINT64_FORMAT " were written", planned);
    }
    if (run->warning.code != RETICLE_ERROR_NONE)
        reticle_error_prefix(&run->warning, "%s: the run ends after %" G_GUINT64_FORMAT " frames",
                             run->location, run->n_frames);
}

Run *run_open(const RunRequest *request, ReticleError *error)
{
    H5_LOCK_SCOPE;
    g_auto(H5Id) master = h5_open_file(request->location, NULL, error);
    Run *run = g_new0(Run, 1);
    run->location = g_strdup(request->location);
    run->has_projections = master && !request->dataset && projection_file_is(master);
    if (master && projection_file_check(master, error) &&
        facts_find_channel(master, request->channel, &run->channel, &run->channel_name, error))
        run->places =
            locate_frames(master, run->location,
                          run->has_projections ? PROJECTION_FILE_DATASET : request->dataset, error);
    if (!run->places || !count_frames(run, request, error)) {
        reticle_error_prefix(error, "%s", run->location);
        run_free(run);
        return NULL;
    }
    compare_with_plan(run, request->dataset ? 0 : facts_planned_frames(master));
    return run;
}

void run_free(Run *run)
{
    H5_LOCK_SCOPE;
    stack_close(&run->reading.stack);
    stack_close(&run->fetching.stack);
    g_clear_pointer(&run->places, g_array_unref);
    g_free(run->location);
    g_free(run->channel_name);
    g_free(run);
}

GstStructure *run_facts(const Run *run, ReticleError *warning)
{
    H5_LOCK_SCOPE;
    g_auto(H5Id) master = h5_open_file(run->location, NULL, NULL);
    return facts_read(run->location, master, run->channel_name, run->shape.width, run->shape.height,
                      warning);
}

/* Makes `stack` that of the frame. */
static bool turn_to(const Run *run, guint64 frame, guint *place, Stack *stack, ReticleError *error)
{
    guint index = place_at(run, *place)->first_frame <= frame ? *place : 0;
    while (index + 1 < run->places->len && place_at(run, index + 1)->first_frame <= frame)
        index++;
    if (index != *place)
        stack_close(stack);
    *place = index;
    return stack->file ||
           stack_open(stack, place_at(run, index)->file, place_at(run, index)->path, 0, error);
}

GstBuffer *run_read(Run *run, guint64 frame, Reader *reader, GstReticleLayout *layout,
                    ReticleError *error)
{
    H5_LOCK_SCOPE;
    Stack *stack = &run->reading.stack;
    const bool open = turn_to(run, frame, &run->reading.place, stack, error);
    const Place *place = place_at(run, run->reading.place);
    GstBuffer *buffer = !open ? NULL
                        : run->has_projections
                            ? projection_file_read(stack, frame, reader, layout, error)
                            : stack_read(stack, (Plane){frame - place->first_frame, run->channel},
                                         reader, layout, error);
    if (!buffer)
        reticle_error_prefix(error, "%s: frame %" G_GUINT64_FORMAT, place->file, frame);
    return buffer;
}

void run_fetch(Run *run, guint64 frame, bool in_order)
{
    H5_LOCK_SCOPE;
    if (frame < run->n_frames && !run->has_projections &&
        turn_to(run, frame, &run->fetching.place, &run->fetching.stack, &(ReticleError){0}))
        stack_fetch(&run->fetching.stack,
                    (Plane){frame - place_at(run, run->fetching.place)->first_frame, run->channel},
                    in_order);
}
