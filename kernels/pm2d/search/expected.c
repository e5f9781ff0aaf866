/* A partial search replaces the top level's stage. It makes peaks of the expected poses, and scores
 * only the strips along the borders at which parts enter. The later stages are unchanged. */
#include "pm2d/search/expected.h"

#include "pm2d/search/top.h"

/* Beyond any frame and any model, and small enough to add to, in pixels. */
#define FAR (8 * RETICLE_PM2D_MAX_SIDE)

typedef struct {
    size_t target;
    GeoPose pose;      /* of the anchor, in the searched pixels: the frame's or the top view's */
    GeoPoint in_frame; /* the anchor in the frame's pixels */
    GeoPoint origin;   /* in the frame's pixels */
} ExpectedPart;

static const ReticlePm2dModel *model_of(const Pm2dSearch *search, size_t target)
{
    return pm2d_first_plan(search, target)->model;
}

/* Returns where `travel` carries one of the last search's matches. */
static ExpectedPart carry(const ReticlePm2dMatcher *matcher, size_t index, GeoPoint travel)
{
    const ReticlePm2dMatch *match = (const ReticlePm2dMatch *)matcher->matches.data + index;
    const double *transform = reticle_pm2d_matcher_top_view_transform(matcher, index);
    const GeoPoint in_picture = model_of(&matcher->search, match->model)->anchor;
    GeoPoint anchor = geo_project(transform, in_picture);
    const GeoPoint along = geo_project(transform, (GeoPoint){in_picture.x + 1, in_picture.y});
    const double angle = atan2(anchor.y - along.y, along.x - anchor.x);

    if (matcher->view)
        reticle_top_view_to_frame(matcher->view, &anchor.x, &anchor.y);
    const GeoPoint in_frame = {anchor.x + travel.x, anchor.y + travel.y};
    anchor = in_frame;
    if (matcher->view)
        reticle_top_view_from_frame(matcher->view, &anchor.x, &anchor.y);
    return (ExpectedPart){match->model,
                          {anchor.x, anchor.y, angle, match->scale},
                          in_frame,
                          {match->x + travel.x, match->y + travel.y}};
}

bool reticle_pm2d_matcher_expect(ReticlePm2dMatcher *matcher, double dx, double dy,
                                 ReticleError *error)
{
    Pm2dExpectation *expectation = &matcher->expectation;
    expectation->n_parts = 0;
    if (!isfinite(dx) || !isfinite(dy))
        return RETICLE_FAIL(error, INVALID, "the expected travel (%g, %g) is not finite", dx, dy);
    /* A search that was cut short may have missed parts anywhere. */
    if (matcher->n_matches == 0 || matcher->search.timed_out || matcher->search.over_budget ||
        fmax(fabs(dx), fabs(dy)) > RETICLE_PM2D_MAX_SIDE)
        return true;
    ExpectedPart *parts =
        reticle_scratch_reserve(&expectation->parts, matcher->n_matches, sizeof *parts, error);
    if (!parts)
        return false;
    expectation->travel = (GeoPoint){dx, dy};
    for (; expectation->n_parts < matcher->n_matches; expectation->n_parts++)
        parts[expectation->n_parts] = carry(matcher, expectation->n_parts, expectation->travel);
    return true;
}

bool reticle_pm2d_matcher_was_partial(const ReticlePm2dMatcher *matcher)
{
    return matcher->expectation.was_partial;
}

/* ---- The borders at which parts enter and leave ---- */

/* Returns the part of the frame in which a target's parts are sought. */
static ReticleRect field_of_view(const ReticlePm2dMatcher *matcher, size_t target)
{
    const ReticlePm2dPyramidInfo *info = &matcher->search.pyramid->info;
    const ReticleRect frame = matcher->view ? reticle_top_view_frame(matcher->view)
                                            : (ReticleRect){0, 0, info->width, info->height},
                      region = matcher->demands[target].criteria.region;
    return reticle_rect_is_empty(region) ? frame : reticle_rect_intersect(region, frame);
}

/* Returns how far inside the field of view the anchor must lie for the part's edges and its origin
 * to be inside too, in pixels. */
static double reach_of(const ReticlePm2dModel *model, double scale)
{
    return scale * fmax(model->radius, hypot(model->origin.x, model->origin.y));
}

/* Returns the positions that lie beyond one border of `field`, or at most `depth` pixels inside it.
 * It is the border that a motion of `step` pixels along x or y leaves behind. The result is empty
 * if that motion is negligible. */
static ReticleRect strip_behind(ReticleRect field, bool along_y, double step, double depth)
{
    if (fabs(step) < EXPECTED_MIN_TRAVEL)
        return (ReticleRect){0};
    const int inside = (int)ceil(fmin(depth, RETICLE_PM2D_MAX_SIDE));
    const int low = along_y ? field.y : field.x,
              high = low + (along_y ? field.height : field.width);
    const int first = step > 0 ? low + inside - FAR : high - inside;
    return along_y ? (ReticleRect){-FAR, first, 2 * FAR, FAR}
                   : (ReticleRect){first, -FAR, FAR, 2 * FAR};
}

/* Returns whether the belt has begun to carry a part out of view. */
static bool is_leaving(const ReticlePm2dMatcher *matcher, const ExpectedPart *part)
{
    const GeoPoint travel = matcher->expectation.travel;
    const ReticleRect field = field_of_view(matcher, part->target);
    const double depth = reach_of(model_of(&matcher->search, part->target), part->pose.scale);
    const int x = (int)fmin(fmax(part->in_frame.x, -FAR), FAR),
              y = (int)fmin(fmax(part->in_frame.y, -FAR), FAR);
    return reticle_rect_contains(strip_behind(field, false, -travel.x, depth), x, y) ||
           reticle_rect_contains(strip_behind(field, true, -travel.y, depth), x, y);
}

/* Converts a strip of the frame to the pixels of a plan's top level. */
static ReticleRect on_top_level(const ReticlePm2dMatcher *matcher, const Pm2dPlan *plan,
                                ReticleRect strip)
{
    int margin = 1;
    if (matcher->view) {
        /* A lens's model holds only within the frame, and the anchor may lie outside it. */
        strip = reticle_top_view_cover(
            matcher->view, reticle_rect_intersect(strip, reticle_top_view_frame(matcher->view)));
        margin += pm2d_overhang(&matcher->search, plan);
    }
    return reticle_rect_grow((ReticleRect){strip.x >> plan->top, strip.y >> plan->top,
                                           strip.width >> plan->top, strip.height >> plan->top},
                             margin);
}

/* Scores the top level where parts enter along x or y. */
static bool find_entering(const ReticlePm2dMatcher *matcher, Pm2dSearch *search,
                          const Pm2dTopJob *whole, bool along_y, ReticleError *error)
{
    const Pm2dPlan *plan = whole->plan;
    const double step = along_y ? matcher->expectation.travel.y : matcher->expectation.travel.x;
    /* A part that the last frame did not show whole has come this far at most. */
    const double depth = reach_of(plan->model, pm2d_plan_scale(plan, plan->n_scales - 1)) +
                         fabs(step) + ldexp(EXPECTED_ENTRY_MARGIN, plan->top);
    const ReticleRect strip =
        strip_behind(field_of_view(matcher, plan->model_index), along_y, step, depth);
    if (reticle_rect_is_empty(strip))
        return true;
    Pm2dTopJob job = *whole;
    job.area = reticle_rect_intersect(whole->area, on_top_level(matcher, plan, strip));
    if (reticle_rect_is_empty(job.area))
        return true;
    job.window =
        reticle_rect_intersect(whole->window, reticle_rect_grow(job.area, plan->top_reach));
    return pm2d_find_top_peaks(search, &job, error);
}

/* ---- Peaks at the expected poses ---- */

/* Returns the same part's pose whose angle is nearest to the middle of the plan's grid, since the
 * grid of a symmetric model covers only one period. */
static GeoPose nearest_to_grid(const Pm2dPlan *plan, GeoPose pose)
{
    const int symmetry = plan->model->info.symmetry;
    const double offset =
        remainder(pose.angle - pm2d_plan_angle(plan, (plan->n_angles - 1) / 2.0), 2 * M_PI);
    double turn = 0;
    if (symmetry == RETICLE_PM2D_ROUND)
        turn = -offset;
    else if (symmetry > 1)
        turn = remainder(offset, 2 * M_PI / symmetry) - offset;
    const double angle = pm2d_plan_angle(plan, (plan->n_angles - 1) / 2.0) + offset + turn;
    pose = geo_rotate_about(pose, plan->model->rotations.axis, turn);
    pose.angle = angle;
    return pose;
}

/* Appends a 3x3 block of peaks round an expected part, two pixels apart. The descent looks one such
 * pixel to each side of a peak, so it finds a part that is up to three pixels off. */
static bool add_peaks(Pm2dSearch *search, const Pm2dTopJob *job, const ExpectedPart *part,
                      ReticleError *error)
{
    const Pm2dPlan *plan = job->plan;
    const GeoPose pose = nearest_to_grid(plan, part->pose);
    const double scale =
        plan->n_scales > 1 ? log(pose.scale / plan->first_scale) / log(plan->scale_ratio) : 0;
    const double angle =
        plan->n_angles > 1 ? (pose.angle - plan->first_angle) / plan->angle_step : 0;
    const double x = geo_to_level(pose.x, plan->top), y = geo_to_level(pose.y, plan->top);
    /* The scale may belong to another of the target's plans. The comparisons also refuse NaN. */
    if (!(scale > -2 && scale < plan->n_scales + 1 && fabs(x) < FAR && fabs(y) < FAR))
        return true;
    const int n_polarities = plan->range.polarity == RETICLE_PM2D_POLARITY_EITHER ? 2 : 1;
    Pm2dCandidate *peaks = reticle_scratch_extend(
        &search->peaks, search->n_peaks + 9 * (size_t)n_polarities, sizeof *peaks, error);
    if (!peaks)
        return false;
    for (int i = 0; i < 9 * n_polarities; i++) {
        const Pm2dCandidate peak = {.plan = plan,
                                    .cell = {clamp_int((int)lrint(angle), 0, plan->n_angles - 1),
                                             clamp_int((int)lrint(scale), 0, plan->n_scales - 1),
                                             i >= 9},
                                    .x = (int)lrint(x) + 2 * (i % 3 - 1),
                                    .y = (int)lrint(y) + 2 * (i / 3 % 3 - 1),
                                    .score = 1};
        if (reticle_rect_contains(job->area, peak.x, peak.y))
            peaks[search->n_peaks++] = peak;
    }
    return true;
}

/* The partial search's Pm2dStages.find_peaks. */
static bool find_expected_peaks(Pm2dSearch *search, const Pm2dTopJob *job, ReticleError *error)
{
    const ReticlePm2dMatcher *matcher = search->device;
    const ExpectedPart *parts = matcher->expectation.parts.data;
    for (size_t i = 0; i < matcher->expectation.n_parts; i++)
        if (parts[i].target == job->plan->model_index && !add_peaks(search, job, &parts[i], error))
            return false;
    return find_entering(matcher, search, job, false, error) &&
           find_entering(matcher, search, job, true, error);
}

/* ---- Whether the partial search is enough ---- */

static bool was_found(const ReticlePm2dMatcher *matcher, const ExpectedPart *part)
{
    const ReticlePm2dMatch *matches = matcher->matches.data;
    const double near = EXPECTED_SAME_PART_RADII * part->pose.scale *
                        model_of(&matcher->search, part->target)->radius;
    for (size_t i = 0; i < matcher->n_matches; i++)
        if (matches[i].model == part->target && fabs(matches[i].x - part->origin.x) <= near &&
            fabs(matches[i].y - part->origin.y) <= near)
            return true;
    return false;
}

/* Returns whether the result shows that the belt has moved as expected. */
static bool is_confirmed(const ReticlePm2dMatcher *matcher)
{
    const ExpectedPart *parts = matcher->expectation.parts.data;
    bool any_found = false;
    for (size_t i = 0; i < matcher->expectation.n_parts; i++) {
        const bool found = was_found(matcher, &parts[i]);
        if (!found && !is_leaving(matcher, &parts[i]))
            return false;
        any_found |= found;
    }
    return any_found;
}

bool pm2d_search_expected_first(ReticlePm2dMatcher *matcher, const ReticlePm2dPyramid *pyramid,
                                const ReticlePm2dOptions *options, ReticlePm2dResult *result,
                                ReticleError *error)
{
    Pm2dExpectation *expectation = &matcher->expectation;
    Pm2dSearch *search = &matcher->search;
    expectation->was_partial = false;
    if (expectation->n_parts == 0)
        return pm2d_search_run(matcher, pyramid, options, result, error);

    Pm2dStages stages = pm2d_cpu_stages;
    stages.find_peaks = find_expected_peaks;
    search->stages = &stages;
    search->device = matcher;
    const bool searched = pm2d_search_run(matcher, pyramid, options, result, error);
    search->stages = &pm2d_cpu_stages;
    expectation->was_partial = searched && (result->timed_out || is_confirmed(matcher));
    expectation->n_parts = 0;
    if (!searched || expectation->was_partial)
        return searched;

    /* The full search gets the rest of the time, but the whole work limit, so that its result is
     * the usual one. */
    const uint64_t deadline = search->deadline;
    pm2d_search_start(matcher, options, &pm2d_cpu_stages, NULL, search->n_threads);
    search->deadline = deadline;
    return pm2d_search_run(matcher, pyramid, options, result, error);
}
