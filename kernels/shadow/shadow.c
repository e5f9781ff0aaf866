/* The public functions of the shadow finder: they check the arguments, run the stages, and judge
 * the result. */
#include <stdio.h>
#include <string.h>

#include "core/memory.h"
#include "core/stats.h"
#include "shadow/regions.h"
#include "shadow/tuning.h"

/* The limit on each coordinate of the beam centre, in pixels. */
#define MAX_BEAM_COORDINATE 1e7
/* The limit on a given offset, on a given gain and on its inverse. Within it, they fit a float. */
#define MAX_RESPONSE 1e30

struct ReticleShadowFinder {
    double max_transmission, offset, gain; /* The offset and the gain are NaN if not set. */

    Position estimated_beam;
    Response response;
    unsigned doubts;
    char doubt_text[512];
};

static const ReticleShadowFinder default_finder = {
    .max_transmission = RETICLE_SHADOW_DEFAULT_MAX_TRANSMISSION, .offset = NAN, .gain = NAN};

ReticleShadowFinder *reticle_shadow_finder_new(ReticleError *error)
{
    ReticleShadowFinder *finder = reticle_alloc(1, sizeof *finder, error);
    if (finder)
        *finder = default_finder;
    return finder;
}

void reticle_shadow_finder_free(ReticleShadowFinder *finder)
{
    reticle_free(finder);
}

bool reticle_shadow_finder_set_max_transmission(ReticleShadowFinder *finder, double fraction,
                                                ReticleError *error)
{
    if (!(fraction >= 0 && fraction <= 1))
        return RETICLE_FAIL(error, INVALID, "max-transmission=%g: it must be from 0 to 1",
                            fraction);
    finder->max_transmission = fraction;
    return true;
}

bool reticle_shadow_finder_set_offset(ReticleShadowFinder *finder, double offset,
                                      ReticleError *error)
{
    if (fabs(offset) > MAX_RESPONSE)
        return RETICLE_FAIL(error, INVALID, "offset=%g: it must be from %g to %g", offset,
                            -MAX_RESPONSE, MAX_RESPONSE);
    finder->offset = offset;
    return true;
}

bool reticle_shadow_finder_set_gain(ReticleShadowFinder *finder, double gain, ReticleError *error)
{
    if (gain < 1 / MAX_RESPONSE || gain > MAX_RESPONSE)
        return RETICLE_FAIL(error, INVALID, "gain=%g: it must be from %g to %g", gain,
                            1 / MAX_RESPONSE, MAX_RESPONSE);
    finder->gain = gain;
    return true;
}

/* Adds a doubt, and returns where its words go. `*room` gets the bytes that are left there. */
static char *add_doubt(ReticleShadowFinder *finder, ReticleShadowDoubt doubt, size_t *room)
{
    size_t length = strlen(finder->doubt_text);
    if (length > 0)
        length +=
            (size_t)snprintf(finder->doubt_text + length, sizeof finder->doubt_text - length, "; ");
    finder->doubts |= doubt;
    *room = sizeof finder->doubt_text - length;
    return finder->doubt_text + length;
}

/* Allocates the planes of cells as one zeroed block, which starts at `context->ring_rate`. */
static bool allocate_planes(ShadowContext *context, ReticleError *error)
{
    const size_t n = grid_size(&context->cells), n_floats = 6 + N_ELEMENTS(context->scratch);
    float *block =
        reticle_alloc_zeroed(n, n_floats * sizeof *block + sizeof *context->queue + 3, error);
    if (!block)
        return false;
    context->ring_rate = block;
    context->ring_spread = block + n;
    context->radial = block + 2 * n;
    context->smooth_rate = block + 3 * n;
    context->smooth_exposure = block + 4 * n;
    context->background = block + 5 * n;
    for (size_t i = 0; i < N_ELEMENTS(context->scratch); i++)
        context->scratch[i] = block + (6 + i) * n;
    context->queue = (int32_t *)(block + n_floats * n);
    context->visited = (uint8_t *)(context->queue + n);
    context->dark = context->visited + n;
    context->candidate = context->dark + n;
    return true;
}

/* Fills the context as far as the cells, and allocates its planes. */
static bool read_projection(const ReticleShadowFinder *finder, ShadowContext *context,
                            ReticleError *error)
{
    const ReticleRect frame = shadow_frame(context);
    const double mean_side = sqrt((double)frame.width * frame.height);
    const int cell_size = max_int((int)lrint(mean_side / CELLS_PER_SIDE), MIN_CELL_SIZE);
    context->dead_rows = reticle_alloc((size_t)frame.height + (size_t)frame.width, 1, error);
    if (!context->dead_rows)
        return false;
    context->dead_columns = context->dead_rows + frame.height;
    shadow_find_dead_lines(context);
    return shadow_estimate_response(context, finder->offset, finder->gain, error) &&
           shadow_bin(context, frame, cell_size, &context->cells, error) &&
           allocate_planes(context, error);
}

/* Chooses between the given and the estimated beam centre, and finds the stop's rim round it. */
static bool locate_beam(ReticleShadowFinder *finder, ShadowContext *context,
                        const ReticleShadowHints *hints, ReticleError *error)
{
    const Position given = {(float)hints->beam_x, (float)hints->beam_y};
    CentreEstimate estimate;
    if (!shadow_estimate_centre(context, hints->has_beam ? &given : NULL, &estimate, error))
        return false;
    finder->estimated_beam = estimate.position;
    if (hints->has_beam) {
        context->beam_x = hints->beam_x;
        context->beam_y = hints->beam_y;
        if (!shadow_find_rim(context, context->beam_x, context->beam_y, &context->rim, error))
            return false;
        /* The mask suffers little while the centre lies behind the stop. */
        const bool is_in_stop =
            distance_between(given, estimate.position) < context->rim.outer_radius;
        if (estimate.relative_cost >=
            (is_in_stop ? CENTRE_BETTER_COST_IN_STOP : CENTRE_BETTER_COST))
            return true;
    }
    Rim rim;
    if (!shadow_find_rim(context, estimate.position.x, estimate.position.y, &rim, error))
        return false;
    if (rim.is_found || !context->rim.is_found) {
        context->beam_x = estimate.position.x;
        context->beam_y = estimate.position.y;
        context->rim = rim;
        context->is_beam_unsure = estimate.is_weak;
    }
    const float distance = distance_between(given, estimate.position);
    if (hints->has_beam && distance > DOUBT_CENTRE_CELLS * (float)context->cells.cell_size) {
        size_t room;
        char *text = add_doubt(finder, RETICLE_SHADOW_DOUBT_CENTRE, &room);
        snprintf(text, room,
                 "the given beam centre (%.0f, %.0f) is %.0f pixels from the centre of the pattern "
                 "(%.0f, %.0f)",
                 given.x, given.y, distance, estimate.position.x, estimate.position.y);
    }
    return true;
}

/* Returns the median photons in the background of a cell. The median is taken along the shadow, or
 * over the whole frame if there is none. */
static float typical_photons(const ShadowContext *context)
{
    const Grid *cells = &context->cells;
    float *photons = context->scratch[0];
    size_t n = 0;
    for (size_t i = 0; i < grid_size(cells); i++)
        if (cells->exposure[i] > 0 && regions_is_stop_or_holder(context, i))
            photons[n++] = shadow_background_photons(context, i);
    const bool has_shadow = n > 0;
    for (size_t i = 0; i < grid_size(cells) && !has_shadow; i++)
        if (cells->exposure[i] > 0)
            photons[n++] = shadow_background_photons(context, i);
    return n > 0 ? reticle_median(photons, n) : 0;
}

/* Returns whether the beam hits valid cells, and none near it is a candidate. */
static bool is_beam_unshadowed(const ShadowContext *context)
{
    const Grid *cells = &context->cells;
    const ReticleRect middle = {(int)floor(context->beam_x / cells->cell_size),
                                (int)floor(context->beam_y / cells->cell_size), 1, 1},
                      whole = {0, 0, cells->columns, cells->rows};
    if (!reticle_rect_contains(whole, middle.x, middle.y) ||
        cells->exposure[grid_index(cells, middle.x, middle.y)] == 0)
        return false;
    const ReticleRect near =
        reticle_rect_intersect(reticle_rect_grow(middle, DOUBT_CENTRE_CELLS), whole);
    for (int row = near.y; row < near.y + near.height; row++)
        if (memchr(context->candidate + grid_index(cells, near.x, row), 1, (size_t)near.width))
            return false;
    return true;
}

static void judge(ReticleShadowFinder *finder, const ShadowContext *context, double share)
{
    size_t room;
    if (typical_photons(context) < DOUBT_MIN_PHOTONS) {
        char *text = add_doubt(finder, RETICLE_SHADOW_DOUBT_COUNTS, &room);
        snprintf(text, room, "there are too few counts to outline a shadow");
    } else if (is_beam_unshadowed(context) || (share == 0 && context->is_beam_unsure)) {
        char *text = add_doubt(finder, RETICLE_SHADOW_DOUBT_SHARE, &room);
        snprintf(text, room, "nothing is masked at the beam centre");
    }
    if (share > DOUBT_MAX_SHARE) {
        char *text = add_doubt(finder, RETICLE_SHADOW_DOUBT_SHARE, &room);
        snprintf(text, room, "%.0f%% of the pixels are masked, which is much for a beam stop",
                 100 * share);
    }
}

/* The rim is found again, because the spots have raised the profile round it. */
static bool remove_crowded_spots(ShadowContext *context, ReticleError *error)
{
    return !shadow_remove_crowded_spots(context) ||
           shadow_find_rim(context, context->beam_x, context->beam_y, &context->rim, error);
}

static bool fit_background(const ReticleShadowFinder *finder, ShadowContext *context,
                           ReticleError *error)
{
    if (isnan(finder->offset))
        shadow_refine_offset(context);
    if (context->rim.inner_rate > context->max_transmission * context->rim.outer_rate)
        context->rim = (Rim){0};
    return shadow_fit_background(context, error);
}

/* The beam lies behind the stop. So if a weak estimate has no stop round it, the end of the nearest
 * shadow is a better one. */
static bool move_beam_to_shadow(ReticleShadowFinder *finder, ShadowContext *context,
                                ReticleError *error)
{
    if (!context->is_beam_unsure || context->rim.is_found ||
        distance_between(context->stop, shadow_beam(context)) == 0)
        return true;
    finder->estimated_beam = context->stop;
    context->beam_x = context->stop.x;
    context->beam_y = context->stop.y;
    return shadow_find_rim(context, context->beam_x, context->beam_y, &context->rim, error) &&
           fit_background(finder, context, error);
}

static bool run_stages(ReticleShadowFinder *finder, ShadowContext *context,
                       const ReticleShadowHints *hints, uint8_t *marks, ReticleError *error)
{
    if (!read_projection(finder, context, error) || !locate_beam(finder, context, hints, error) ||
        !remove_crowded_spots(context, error) || !fit_background(finder, context, error) ||
        !move_beam_to_shadow(finder, context, error) || !shadow_find_holders(context, error))
        return false;
    regions_select(context);
    shadow_correct_background(context);
    regions_trim(context);
    return shadow_mark_pixels(context, marks, error);
}

static uint64_t count_marks(const uint8_t *marks, ReticleRect frame)
{
    uint64_t total = 0;
    for (int y = 0; y < frame.height; y++, marks += frame.width) {
        uint32_t in_row = 0;
        for (int x = 0; x < frame.width; x++)
            in_row += marks[x];
        total += in_row;
    }
    return total;
}

bool reticle_shadow_finder_find(ReticleShadowFinder *finder, const ReticleProjection *projection,
                                const ReticleShadowHints *hints, uint8_t *marks,
                                ReticleShadow *shadow, int n_threads, ReticleError *error)
{
    if (!reticle_image_check_size(projection->width, projection->height, error))
        return false;
    if ((unsigned)projection->format >= RETICLE_N_FORMATS)
        return RETICLE_FAIL(error, INVALID, "the projection has an unknown pixel format");
    /* The comparison is negated so that NaN fails too. */
    if (hints->has_beam &&
        !(fabs(hints->beam_x) <= MAX_BEAM_COORDINATE && fabs(hints->beam_y) <= MAX_BEAM_COORDINATE))
        return RETICLE_FAIL(error, INVALID, "the beam centre (%g, %g) is over %g pixels away",
                            hints->beam_x, hints->beam_y, MAX_BEAM_COORDINATE);

    ReticleShadowFinder outcome = {.max_transmission = finder->max_transmission,
                                   .offset = finder->offset,
                                   .gain = finder->gain};
    ShadowContext context = {.projection = projection,
                             .pixel_mask = hints->pixel_mask,
                             .n_threads = n_threads,
                             .max_transmission = (float)finder->max_transmission};
    const bool succeeded = run_stages(&outcome, &context, hints, marks, error);
    if (succeeded) {
        *shadow = (ReticleShadow){count_marks(marks, shadow_frame(&context)),
                                  hints->has_beam ? hints->beam_x : context.beam_x,
                                  hints->has_beam ? hints->beam_y : context.beam_y};
        judge(&outcome, &context,
              (double)shadow->n_pixels / projection->width / projection->height);
        outcome.response = context.response;
        *finder = outcome;
    }
    reticle_free(context.dead_rows);
    reticle_free(context.cells.photons);
    reticle_free(context.ring_rate);
    return succeeded;
}

bool reticle_shadow_find(const ReticleProjection *projection, const ReticleShadowHints *hints,
                         uint8_t *marks, ReticleShadow *shadow, int n_threads, ReticleError *error)
{
    ReticleShadowFinder finder = default_finder;
    return reticle_shadow_finder_find(&finder, projection, hints, marks, shadow, n_threads, error);
}

void reticle_shadow_finder_get_estimated_beam(const ReticleShadowFinder *finder, double *x,
                                              double *y)
{
    *x = finder->estimated_beam.x;
    *y = finder->estimated_beam.y;
}

void reticle_shadow_finder_get_response(const ReticleShadowFinder *finder, double *offset,
                                        double *gain)
{
    *offset = finder->response.offset;
    *gain = finder->response.gain;
}

unsigned reticle_shadow_finder_get_doubts(const ReticleShadowFinder *finder)
{
    return finder->doubts;
}

const char *reticle_shadow_finder_describe_doubts(const ReticleShadowFinder *finder)
{
    return finder->doubts ? finder->doubt_text : NULL;
}

void reticle_shadow_to_mask(const uint32_t *pixel_mask, const uint8_t *marks, uint32_t *out,
                            size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = (pixel_mask ? ((const UnalignedU32 *)pixel_mask)[i] : 0) |
                 (marks && marks[i] ? RETICLE_MASK_USER : 0);
}
