/* Finds the rim of the beam stop in the radial profile.
 *
 * A stop that lies round the beam darkens whole rings, so no comparison within a ring shows it. Its
 * rim is the first rise of the profile, from the centre outwards, that is steep and that lasts. A
 * diffraction ring also makes the profile rise, but beyond it the profile falls back. */
#include "core/memory.h"
#include "shadow/rings.h"
#include "shadow/tuning.h"

typedef struct {
    float radius; /* In pixels. */
    float rate, exposure;
} ProfilePoint;

/* The measured rings, from the centre outwards. The inner ones come from fine cells. */
typedef struct {
    const ShadowContext *context;
    float side; /* The side of a square of the frame's area, in pixels. */
    ProfilePoint *points;
    int n_points;
} Profile;

/* Appends the rings of `grid` whose radius is at least `from` and below `to`, in pixels. */
static bool append_rings(Profile *profile, const Grid *grid, double x, double y, float from,
                         float to, ReticleError *error)
{
    Rings rings;
    if (!rings_init(&rings, grid, x, y, error))
        return false;
    const float size = (float)grid->cell_size;
    rings.n_rings = (int)clamp_float(to / size - rings.first_radius + 1, 0, (float)rings.n_rings);
    rings_measure(profile->context, &rings, NULL);
    for (int ring = 0; ring < rings.n_rings; ring++) {
        const float radius = (rings.first_radius + (float)ring) * size;
        if (rings.exposure[ring] > 0 && radius >= from && radius < to)
            profile->points[profile->n_points++] =
                (ProfilePoint){radius, rings.rate[ring], rings.exposure[ring]};
    }
    rings_clear(&rings);
    return true;
}

/* Averages point `index` with its neighbours whose radius is from `from` to `to` times its own. */
static ProfilePoint pool(const Profile *profile, int index, float from, float to)
{
    const ProfilePoint *points = profile->points;
    const float radius = points[index].radius;
    ProfilePoint total = {0};
    int first = index;
    while (first > 0 && points[first - 1].radius >= from * radius)
        first--;
    for (int i = first; i < profile->n_points && (i <= index || points[i].radius <= to * radius);
         i++) {
        total.radius += points[i].radius * points[i].exposure;
        total.rate += points[i].rate * points[i].exposure;
        total.exposure += points[i].exposure;
    }
    total.radius /= total.exposure;
    total.rate /= total.exposure;
    return total;
}

/* Returns the standard deviation of a point's rate, if the true rate is `rate`. */
static float noise_of(const Profile *profile, ProfilePoint point, float rate)
{
    return sqrtf(shadow_variance(profile->context, rate, point.exposure) + 1) / point.exposure;
}

static bool is_noisy(const Profile *profile, int index)
{
    const ProfilePoint point = profile->points[index];
    return noise_of(profile, point, point.rate) >= RIM_MAX_NOISE * point.rate;
}

/* Returns a point's rate, averaged with its neighbours if it has few photons. */
static float smooth_rate(const Profile *profile, int index)
{
    if (!is_noisy(profile, index))
        return profile->points[index].rate;
    return pool(profile, index, 1 - RIM_WINDOW / 2, 1 + RIM_WINDOW / 2).rate;
}

/* Returns the lowest rate from point `first` out to `radius`, or infinity if there is no point. */
static float lowest_rate(const Profile *profile, int first, float radius)
{
    float lowest = INFINITY;
    for (int i = first; i < profile->n_points && profile->points[i].radius <= radius; i++)
        lowest = min_float(lowest, smooth_rate(profile, i));
    return lowest;
}

/* Returns whether the profile is significantly higher after point `foot` than up to it, in windows
 * of `window` times the radius. `*inner` and `*outer` get the two rates. */
static bool rises_after(const Profile *profile, int foot, float window, float *inner_rate,
                        float *outer_rate)
{
    const ProfilePoint inner = pool(profile, foot, 1 - window, 1),
                       outer = pool(profile, foot + 1, 1, 1 + window);
    const float mean = (inner.rate * inner.exposure + outer.rate * outer.exposure) /
                       (inner.exposure + outer.exposure),
                noise = hypotf(noise_of(profile, inner, mean), noise_of(profile, outer, mean));
    *inner_rate = inner.rate;
    *outer_rate = outer.rate;
    return inner.rate < RIM_MAX_TRANSMISSION * outer.rate &&
           outer.rate - inner.rate > RIM_DEVIATIONS * noise;
}

/* Finds the next rise at or after point `*foot`, and moves `*foot` to where it starts. */
static bool find_rise(const Profile *profile, float max_radius, int *foot, float *inner_rate)
{
    for (; *foot + 1 < profile->n_points && profile->points[*foot].radius <= max_radius; ++*foot) {
        /* The wide windows are for weak exposures. */
        float outer_rate;
        if (!rises_after(profile, *foot, RIM_WINDOW, inner_rate, &outer_rate) &&
            !(is_noisy(profile, *foot + 1) &&
              rises_after(profile, *foot, 1, inner_rate, &outer_rate)))
            continue;
        const float start = *inner_rate + RIM_END_SLOPE * (outer_rate - *inner_rate);
        while (*foot + 2 < profile->n_points && smooth_rate(profile, *foot + 1) < start)
            ++*foot;
        return true;
    }
    return false;
}

/* Returns the lowest rate in a stretch that starts a little beyond point `index`. */
static float lasting_rate(const Profile *profile, int index)
{
    const float cell = (float)profile->context->cells.cell_size,
                radius = profile->points[index].radius;
    int first = index;
    while (first + 1 < profile->n_points &&
           profile->points[first].radius < (1 + RIM_WINDOW) * radius + cell)
        first++;
    return lowest_rate(profile, first,
                       max_float(2 * (radius + cell), profile->points[first].radius));
}

/* Returns the point at which the rise after `foot` ends, at a crest or where it levels off. */
static int climb(const Profile *profile, int foot)
{
    const float foot_rate = smooth_rate(profile, foot);
    float steepest = 0;
    int top = foot;
    for (; top + 1 < profile->n_points; top++) {
        /* The slope is taken over a window, so that noise does not end a gradual rise. */
        const ProfilePoint ahead = pool(profile, top + 1, 1, 1 + RIM_WINDOW / 2);
        const float rate = smooth_rate(profile, top),
                    slope = (ahead.rate - rate) / (ahead.radius - profile->points[top].radius);
        steepest = max_float(steepest, slope);
        /* A rise that stalls has not ended if much of it is still to come. */
        if (top > foot && slope <= RIM_END_SLOPE * steepest &&
            rate - foot_rate >= RIM_MIN_CLIMB * (lasting_rate(profile, top) - foot_rate))
            break;
    }
    return top;
}

/* Returns the radius between the points `foot` and `top` at which the profile reaches `rate`. */
static float crossing(const Profile *profile, int foot, int top, float rate)
{
    const ProfilePoint *points = profile->points;
    int i = top;
    while (i > foot && smooth_rate(profile, i - 1) >= rate)
        i--;
    if (i == foot)
        return points[foot].radius;
    const float below = smooth_rate(profile, i - 1), above = smooth_rate(profile, i);
    const float share = above > below ? min_float((rate - below) / (above - below), 1) : 1;
    return points[i - 1].radius + share * (points[i].radius - points[i - 1].radius);
}

/* Measures the rise from `foot` to `top`, and decides whether it is a rim. */
static Rim judge_rise(const Profile *profile, int foot, int top, float inner_rate)
{
    const float outer_rate = smooth_rate(profile, top), rise = outer_rate - inner_rate;
    Rim rim = {.radius = crossing(profile, foot, top, inner_rate + rise / 2),
               .outer_radius = profile->points[top].radius,
               .inner_rate = inner_rate,
               .outer_rate = outer_rate};
    /* Binning widens even a sharp edge by the distance between two points. */
    const float blur = profile->points[top].radius - profile->points[top - 1].radius;
    const float width = crossing(profile, foot, top, inner_rate + 0.75F * rise) -
                        crossing(profile, foot, top, inner_rate + 0.25F * rise) - blur;
    const float near_rate = lowest_rate(profile, top, rim.outer_radius + rim.radius / 2),
                far_rate = lowest_rate(profile, top, rim.outer_radius + 2 * rim.radius);
    const bool is_deep = inner_rate < DARK_RATIO * outer_rate,
               is_sharp = width <= RIM_SHARP_WIDTH * rim.radius;
    /* Steep scattering soon falls below the rate behind a leaky stop, so a sharp edge need not last
     * as far. */
    if (is_sharp && (inner_rate < SEED_RATIO * near_rate ||
                     inner_rate + RIM_SHARP_LASTING * rise < near_rate)) {
        rim.is_found = true;
        return rim;
    }
    const bool lasts =
        inner_rate < DARK_RATIO * far_rate || inner_rate + RIM_LASTING * rise < far_rate;
    /* A soft rise to a crest, far from the beam, is the inner side of a broad ring. */
    const float large = RIM_LARGE_RADIUS * profile->side;
    const bool is_far = rim.radius > 2 * large ||
                        (rim.radius > large && near_rate < DARK_RATIO * outer_rate),
               is_ring = !is_sharp && is_far && inner_rate > RIM_OPAQUE * outer_rate;
    rim.is_found =
        outer_rate > 0 && lasts && !is_ring &&
        width <= (is_deep || rim.radius < large ? RIM_MAX_WIDTH : RIM_MAX_WIDTH / 2) * rim.radius;
    return rim;
}

static Rim search_profile(const Profile *profile, float max_radius)
{
    Rim rim = {0};
    float inner_rate, earlier = 0; /* How far the earlier rises have lifted the profile for good. */
    for (int foot = 1; find_rise(profile, max_radius, &foot, &inner_rate);) {
        const int top = climb(profile, foot);
        const Rim next = judge_rise(profile, foot, top, inner_rate);
        /* What shines through a stop can make a small rise inside the true rim. A later rise counts
         * only if it dwarfs the earlier ones, and the more so if it is soft. */
        const bool is_sharp = profile->points[foot].radius > (1 - RIM_WINDOW) * next.radius;
        const float ratio = is_sharp ? SEED_RATIO : SEED_RATIO * SEED_RATIO;
        const float lift = min_float(lasting_rate(profile, top), next.outer_rate) - inner_rate;
        const bool is_first = !rim.is_found && earlier == 0;
        if (next.is_found && next.radius <= max_radius && (is_first || earlier < ratio * lift))
            rim = next;
        earlier += max_float(lift, 0);
        foot = top;
    }
    return rim;
}

bool shadow_find_rim(ShadowContext *context, double beam_x, double beam_y, Rim *rim,
                     ReticleError *error)
{
    const Grid *cells = &context->cells;
    const int reach = RIM_FINE_RADIUS * cells->cell_size;
    const float side = sqrtf((float)grid_size(cells)) * (float)cells->cell_size,
                max_radius = RIM_MAX_RADIUS * side;
    const ReticleRect middle = {(int)beam_x, (int)beam_y, 1, 1};
    const size_t capacity = (size_t)reach + (size_t)(3 * max_radius) / (size_t)cells->cell_size + 4;
    Profile profile = {context, side, reticle_alloc(capacity, sizeof *profile.points, error), 0};
    Grid fine = {0};
    const bool succeeded =
        profile.points &&
        shadow_bin(context, reticle_rect_grow(middle, reach + cells->cell_size),
                   shadow_fine_cell_size(context), &fine, error) &&
        append_rings(&profile, &fine, beam_x, beam_y, 0, (float)reach, error) &&
        append_rings(&profile, cells, beam_x, beam_y, (float)reach, 3 * max_radius, error);
    if (succeeded)
        *rim = search_profile(&profile, max_radius);
    reticle_free(fine.photons);
    reticle_free(profile.points);
    return succeeded;
}
