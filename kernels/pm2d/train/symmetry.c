/* The model is laid on its own picture, turned about a centre or slid along an axis.
 *
 * If some such motions leave all of it on itself, it is symmetric. If they leave most of it, the
 * edges that they do not are the telltales, which sweep.c looks for at each of those motions. */
#include "pm2d/train/symmetry.h"

#include "core/memory.h"

typedef struct {
    ReticlePm2dModel *model;
    Pm2dAlignment alignment;
    Pm2dPlacement home;
    const Pm2dEdgeSet *contours;
    Pm2dEdgeSet witness; /* the stretch that last disproved a symmetry */
} Study;

static Pm2dPlacement moved(const Study *study, const Pm2dAmbiguity *sweep, double motion)
{
    Pm2dPlacement at = study->home;
    at.pose = pm2d_apply_motion(sweep, at.pose, motion);
    return at;
}

static float share_at(Study *study, const Pm2dAmbiguity *sweep, double motion, int level)
{
    const Pm2dPlacement at = moved(study, sweep, motion);
    pm2d_measure(&study->alignment, &at, level, &study->contours[level], SYMMETRY_SAMPLE_POINTS,
                 ALIGN_REACH);
    return pm2d_found_fraction(&study->alignment, ALIGN_FOUND_TOLERANCE);
}

/* The motion that moves the rim by one pixel of the level. */
static double unit_of(const Study *study, const Pm2dAmbiguity *sweep, int level)
{
    return (1 << level) / (sweep->is_rotation ? study->model->radius : 1.0);
}

static double widest_motion(const Study *study, const Pm2dAmbiguity *sweep)
{
    return sweep->is_rotation ? M_PI : 2 * (1 - SYMMETRY_MIN_OVERLAP) * study->model->radius;
}

/* How much the top level resembles itself along the sweep's axis. `widest` gets the widest motion
 * among those at which it does so most. */
static float resemblance(Study *study, const Pm2dAmbiguity *sweep, double *widest)
{
    const int top = study->model->top;
    const double limit = widest_motion(study, sweep), unit = unit_of(study, sweep, top);
    const int n = (int)ceil(limit / unit);
    float total = 0, most = 0;
    for (int i = (int)ceil(SYMMETRY_MIN_MOTION); i <= n; i++) {
        const float excess = share_at(study, sweep, limit * i / n, top) - SYMMETRY_MIN_OVERLAP;
        total += max_float(excess, 0);
        if (excess * (float)i > most) {
            most = excess * (float)i;
            *widest = limit * i / n;
        }
    }
    return total;
}

/* Aligns the moved model as finely as it will, and takes the axis from where it came to rest. */
static void refine_axis(Study *study, Pm2dAmbiguity *sweep, double motion)
{
    Pm2dPlacement at = moved(study, sweep, motion);
    at.angle_held = !sweep->is_rotation;
    for (int level = study->model->top; level >= study->model->finest; level--) {
        pm2d_converge(&study->alignment, &at, level);
        const double x = at.pose.x - study->home.pose.x, y = at.pose.y - study->home.pose.y;
        const double half = tan(at.pose.angle / 2);
        if (pm2d_found_fraction(&study->alignment, ALIGN_FOUND_TOLERANCE) <
                SYMMETRY_AXIS_OVERLAP_FRACTION * SYMMETRY_MIN_OVERLAP ||
            (sweep->is_rotation ? fabs(half) < SYMMETRY_AXIS_MIN_TANGENT
                                : hypot(x, y) < SYMMETRY_AXIS_MIN_TRAVEL * motion))
            return;
        /* The point that a turn leaves in place, or the direction of a slide. */
        sweep->axis = sweep->is_rotation ? (GeoPoint){(x + y / half) / 2, (y - x / half) / 2}
                                         : (GeoPoint){x / hypot(x, y), y / hypot(x, y)};
    }
}

/* Gives the sweep the best of the guessed axes. False if the model resembles itself along none. */
static bool choose_axis(Study *study, Pm2dAmbiguity *sweep, const GeoPoint *guesses, size_t n)
{
    float most = 0;
    double motion = 0;
    for (size_t i = 0; i < n; i++) {
        double widest = 0;
        const float total = resemblance(
            study, &(Pm2dAmbiguity){.is_rotation = sweep->is_rotation, .axis = guesses[i]},
            &widest);
        if (total > most) {
            most = total;
            motion = widest;
            sweep->axis = guesses[i];
        }
    }
    if (most > 0)
        refine_axis(study, sweep, motion);
    return most > 0;
}

static GeoPoint centroid_of(const Pm2dEdgeSet *set)
{
    GeoPoint sum = {0};
    for (int i = 0; i < set->n; i++) {
        sum.x += set->edges[i].x;
        sum.y += set->edges[i].y;
    }
    return (GeoPoint){sum.x / set->n, sum.y / set->n};
}

/* The point that most normals pass near, by reweighted least squares. */
static GeoPoint hub_of(const Pm2dEdgeSet *set, GeoPoint hub, double radius)
{
    for (int round = 1; round <= SYMMETRY_CENTRE_ITERATIONS; round++) {
        const double width = radius / (1 << round);
        double xx = SYMMETRY_CENTRE_DAMPING, xy = 0, yy = SYMMETRY_CENTRE_DAMPING, x = 0, y = 0;
        for (int i = 0; i < set->n; i++) {
            const Edge *edge = &set->edges[i];
            const double miss = (edge->x - hub.x) * edge->ny - (edge->y - hub.y) * edge->nx;
            const double weight = 1 / (1 + miss * miss / (width * width));
            xx += weight * edge->ny * edge->ny;
            xy -= weight * edge->nx * edge->ny;
            yy += weight * edge->nx * edge->nx;
            x += weight * miss * edge->ny;
            y -= weight * miss * edge->nx;
        }
        hub.x += (yy * x - xy * y) / (xx * yy - xy * xy);
        hub.y += (xx * y - xy * x) / (xx * yy - xy * xy);
    }
    return hypot(hub.x, hub.y) < radius ? hub : (GeoPoint){0, 0};
}

/* The main direction of the edges' places, or of their tangents. */
static GeoPoint main_axis(const Pm2dEdgeSet *set, bool of_tangents)
{
    const GeoPoint centre = centroid_of(set);
    double cosines = 0, sines = 0;
    for (int i = 0; i < set->n; i++) {
        const Edge *edge = &set->edges[i];
        const double x = of_tangents ? -edge->ny : edge->x - centre.x,
                     y = of_tangents ? edge->nx : edge->y - centre.y;
        cosines += x * x - y * y;
        sines += 2 * x * y;
    }
    const double angle = atan2(sines, cosines) / 2;
    return (GeoPoint){cos(angle), sin(angle)};
}

/* Measures the contour's points from `first` on, as many as fit. */
static void measure_from(Study *study, const Pm2dPlacement *at, int level, int first)
{
    const Pm2dEdgeSet *all = &study->contours[level];
    const Pm2dEdgeSet some = {all->edges + first, min_int(all->n - first, EDGE_MAX_PROBES)};
    pm2d_measure(&study->alignment, at, level, &some, EDGE_MAX_PROBES, ALIGN_REACH);
}

static bool keeps_everything(Study *study, double angle)
{
    const int level = study->model->finest;
    const Pm2dPlacement at = moved(study, &study->model->rotations, angle);
    const Pm2dEdgeSet *all = &study->contours[level];
    if (study->witness.n > 0) {
        pm2d_measure(&study->alignment, &at, level, &study->witness, SYMMETRY_GAP_POINTS,
                     ALIGN_REACH);
        if (pm2d_found_fraction(&study->alignment, SYMMETRY_EXACT_TOLERANCE) == 0)
            return false;
    }
    if (share_at(study, &study->model->rotations, angle, level) < SYMMETRY_MIN_OVERLAP)
        return false;
    int n_found = 0, stretch = 0;
    for (int i = 0; i < all->n; i++) {
        if (i % EDGE_MAX_PROBES == 0)
            measure_from(study, &at, level, i);
        const bool found =
            pm2d_is_found(&study->alignment, i % EDGE_MAX_PROBES, SYMMETRY_EXACT_TOLERANCE);
        n_found += found;
        stretch = found ? 0 : stretch + 1;
        if (stretch == SYMMETRY_GAP_POINTS) {
            study->witness =
                (Pm2dEdgeSet){all->edges + i + 1 - SYMMETRY_GAP_POINTS, SYMMETRY_GAP_POINTS};
            return false;
        }
    }
    return (float)n_found >= SYMMETRY_EXACT_FRACTION * (float)all->n;
}

/* Doubling the angle shows up a period that is only nearly right. */
static bool repeats_every(Study *study, double period)
{
    for (int times = 1 << ilogb(M_PI / period + 1e-6); times > 0; times /= 2)
        if (!keeps_everything(study, times * period))
            return false;
    return true;
}

static int find_symmetry(Study *study)
{
    const double least =
        fmin(SYMMETRY_MIN_PERIOD * unit_of(study, &study->model->rotations, study->model->finest),
             SYMMETRY_MAX_ROUND_ANGLE);
    if (repeats_every(study, least) && repeats_every(study, least * SYMMETRY_ROUND_ANGLE_RATIO))
        return RETICLE_PM2D_ROUND;
    int order = min_int((int)(2 * M_PI / least), RETICLE_PM2D_MAX_SYMMETRY);
    while (order > 1 && !repeats_every(study, 2 * M_PI / order))
        order--;
    return order;
}

static bool list_motions(Study *study, Pm2dAmbiguity *sweep, double limit, ReticleError *error)
{
    const double unit = unit_of(study, sweep, sweep->level);
    const int n = (int)ceil(limit / unit);
    reticle_free(sweep->motions);
    sweep->n_motions = 0;
    sweep->motions = reticle_alloc(2 * (size_t)n + 1, sizeof *sweep->motions, error);
    for (int i = -n; sweep->motions && i <= n; i++)
        if (fabs((double)i) >= SYMMETRY_MIN_MOTION &&
            share_at(study, sweep, limit * i / n, sweep->level) >= SYMMETRY_MIN_LISTED_OVERLAP)
            sweep->motions[sweep->n_motions++] = (float)(limit * i / n);
    return sweep->motions != NULL;
}

/* Keeps the points that the most of the tried motions leave without an edge. */
static bool list_telltales(Study *study, Pm2dAmbiguity *sweep, ReticleError *error)
{
    const Pm2dEdgeSet *all = &study->contours[sweep->level];
    uint8_t *misses = reticle_alloc_zeroed((size_t)all->n, 1, error);
    if (!misses)
        return false;
    for (int k = 0; k < SYMMETRY_TRIED_MOTIONS; k++) {
        /* The golden ratio does not lock onto a gear's teeth. */
        const Pm2dPlacement at =
            moved(study, sweep,
                  sweep->motions[(int)(fmod(k * SYMMETRY_MOTION_STRIDE, 1) * sweep->n_motions)]);
        for (int i = 0; i < all->n; i++) {
            if (i % EDGE_MAX_PROBES == 0)
                measure_from(study, &at, sweep->level, i);
            misses[i] +=
                !pm2d_is_found(&study->alignment, i % EDGE_MAX_PROBES, ALIGN_FOUND_TOLERANCE);
        }
    }
    int least = SYMMETRY_TRIED_MOTIONS + 1, n = 0;
    while (n < SYMMETRY_ENOUGH_BREAKING_EDGES &&
           least > (int)(SYMMETRY_TRIED_MOTIONS * SYMMETRY_MIN_MISS_FRACTION)) {
        least--;
        for (int i = 0; i < all->n; i++)
            n += misses[i] == least;
    }
    Pm2dEdgeSet *kept = &sweep->breaking_edges;
    kept->n = 0;
    for (int i = 0, seen = 0; i < all->n; i++)
        if (misses[i] >= least &&
            seen++ == edge_pick(kept->n, min_int(n, SYMMETRY_MAX_BREAKING_EDGES), n))
            kept->edges[kept->n++] = all->edges[i];
    reticle_free(misses);
    return true;
}

/* At the coarsest level that shows enough telltales. */
static bool make_sweep(Study *study, Pm2dAmbiguity *sweep, double limit, ReticleError *error)
{
    sweep->breaking_edges.edges = reticle_alloc(SYMMETRY_MAX_BREAKING_EDGES, sizeof(Edge), error);
    if (!sweep->breaking_edges.edges)
        return false;
    for (sweep->level = study->model->scored;; sweep->level--) {
        if (!list_motions(study, sweep, limit, error) ||
            (sweep->n_motions > 0 && !list_telltales(study, sweep, error)))
            return false;
        if (sweep->n_motions == 0 || sweep->breaking_edges.n >= SYMMETRY_ENOUGH_BREAKING_EDGES ||
            sweep->level == study->model->finest)
            break;
    }
    if (sweep->breaking_edges.n < SYMMETRY_MIN_BREAKING_EDGES)
        sweep->n_motions = 0;
    return true;
}

bool pm2d_analyse_symmetry(ReticlePm2dModel *model, const Pm2dScene *scene, GeoPoint anchor,
                           const Pm2dEdgeSet *contours, ReticleError *error)
{
    Study study = {
        .model = model,
        .contours = contours,
        .home = {.model = model, .pose = {anchor.x, anchor.y, 0, 1}, .scale_held = true}};
    pm2d_alignment_start(&study.alignment, scene);
    const Pm2dEdgeSet *top = &contours[model->top];
    const GeoPoint centroid = centroid_of(&contours[model->scored]);
    const GeoPoint centres[] = {centroid, {0, 0}, hub_of(top, centroid, model->radius)},
                   axes[] = {main_axis(top, false), main_axis(top, true)};

    model->rotations = (Pm2dAmbiguity){.is_rotation = true, .axis = centroid};
    const bool rotations = choose_axis(&study, &model->rotations, centres, N_ELEMENTS(centres));
    int *symmetry = &model->info.symmetry;
    if (*symmetry == 0)
        *symmetry = rotations ? find_symmetry(&study) : 1;
    model->has_periodic_rim =
        rotations && *symmetry != RETICLE_PM2D_ROUND &&
        share_at(&study, &model->rotations,
                 SYMMETRY_MIN_MOTION * unit_of(&study, &model->rotations, model->top),
                 model->top) >= SYMMETRY_MIN_OVERLAP;
    if (rotations && *symmetry != RETICLE_PM2D_ROUND &&
        !make_sweep(&study, &model->rotations, M_PI / *symmetry, error))
        return false;
    return !choose_axis(&study, &model->translations, axes, N_ELEMENTS(axes)) ||
           make_sweep(&study, &model->translations, widest_motion(&study, &model->translations),
                      error);
}
