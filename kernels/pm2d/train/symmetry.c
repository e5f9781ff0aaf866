/* Symmetry analysis places the model on its own picture, rotated about a centre or translated along
 * an axis, and measures the overlap: the fraction of its edge points that land on edges.
 *
 * A model whose rotations overlap completely is symmetric. If a motion overlaps only mostly, the
 * edges that it leaves uncovered break the symmetry, and search/disambiguate.c looks for those to
 * choose among such poses. */
#include "pm2d/train/symmetry.h"

#include <assert.h>

#include "core/memory.h"
#include "pm2d/train/tuning.h"

typedef struct {
    Pm2dAlignment alignment;
    ReticlePm2dModel *model;
    Pm2dPlacement identity;      /* the model where it was trained */
    const Pm2dEdgeSet *contours; /* by level */
    Pm2dEdgeSet last_gap; /* the points that last disproved a symmetry; they are tested first */
} Analysis;

static Pm2dPlacement moved(const Analysis *analysis, const Pm2dAmbiguity *ambiguity, double motion)
{
    Pm2dPlacement at = analysis->identity;
    at.pose = pm2d_apply_motion(ambiguity, at.pose, motion);
    return at;
}

static float overlap_at(Analysis *analysis, const Pm2dAmbiguity *ambiguity, double motion,
                        int level)
{
    const Pm2dPlacement at = moved(analysis, ambiguity, motion);
    pm2d_measure(&analysis->alignment, &at, level, &analysis->contours[level],
                 SYMMETRY_SAMPLE_POINTS, ALIGN_REACH);
    return pm2d_found_fraction(&analysis->alignment, ALIGN_FOUND_TOLERANCE);
}

/* Returns the motion that moves the rim by one pixel of the level. */
static double motion_per_pixel(const Analysis *analysis, const Pm2dAmbiguity *ambiguity, int level)
{
    return (1 << level) / (ambiguity->is_rotation ? analysis->model->radius : 1.0);
}

/* Returns the largest motion that can be ambiguous. A longer translation leaves less than
 * SYMMETRY_MIN_OVERLAP of the model's length on itself. */
static double max_motion(const Analysis *analysis, const Pm2dAmbiguity *ambiguity)
{
    return ambiguity->is_rotation ? M_PI : 2 * (1 - SYMMETRY_MIN_OVERLAP) * analysis->model->radius;
}

/* Returns how much the top level resembles itself under the ambiguity's motions: the sum of their
 * overlaps above SYMMETRY_MIN_OVERLAP. `widest` gets the motion with the largest product of that
 * excess and its size, which determines the axis best. */
static float resemblance(Analysis *analysis, const Pm2dAmbiguity *ambiguity, double *widest)
{
    const int top = analysis->model->top;
    const double limit = max_motion(analysis, ambiguity),
                 unit = motion_per_pixel(analysis, ambiguity, top);
    const int n = (int)ceil(limit / unit);
    float total = 0, best = 0;
    for (int i = (int)ceil(SYMMETRY_MIN_MOTION); i <= n; i++) {
        const float excess =
            overlap_at(analysis, ambiguity, limit * i / n, top) - SYMMETRY_MIN_OVERLAP;
        total += max_float(excess, 0);
        if (excess * (float)i > best) {
            best = excess * (float)i;
            *widest = limit * i / n;
        }
    }
    return total;
}

/* Aligns the moved model level by level, until it falls back onto itself, and computes the centre
 * or the axis from the resulting pose. */
static void refine_axis(Analysis *analysis, Pm2dAmbiguity *ambiguity, double motion)
{
    Pm2dPlacement at = moved(analysis, ambiguity, motion);
    at.angle_held = !ambiguity->is_rotation;
    for (int level = analysis->model->top; level >= analysis->model->finest; level--) {
        pm2d_converge(&analysis->alignment, &at, level);
        const double x = at.pose.x - analysis->identity.pose.x,
                     y = at.pose.y - analysis->identity.pose.y;
        const double half = tan(at.pose.angle / 2);
        if (ambiguity->is_rotation ? fabs(half) < SYMMETRY_AXIS_MIN_TANGENT
                                   : hypot(x, y) < SYMMETRY_AXIS_MIN_TRAVEL * motion)
            return;
        /* The centre is the point that the rotation leaves in place, and the axis the direction of
         * the translation. */
        ambiguity->axis = ambiguity->is_rotation
                              ? (GeoPoint){(x + y / half) / 2, (y - x / half) / 2}
                              : (GeoPoint){x / hypot(x, y), y / hypot(x, y)};
    }
}

/* Gives the ambiguity the best of the guessed centres or axes. Returns false if the model resembles
 * itself under none of them. */
static bool choose_axis(Analysis *analysis, Pm2dAmbiguity *ambiguity, const GeoPoint *guesses,
                        size_t n)
{
    float best_total = 0;
    double motion = 0;
    for (size_t i = 0; i < n; i++) {
        double widest = 0;
        const float total = resemblance(
            analysis, &(Pm2dAmbiguity){.is_rotation = ambiguity->is_rotation, .axis = guesses[i]},
            &widest);
        if (total > best_total) {
            best_total = total;
            motion = widest;
            ambiguity->axis = guesses[i];
        }
    }
    if (best_total > 0)
        refine_axis(analysis, ambiguity, motion);
    return best_total > 0;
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

/* Returns the point that most edge normals pass near, by reweighted least squares from a first
 * guess. Returns the anchor if that point lies outside `radius`. */
static GeoPoint normals_centre(const Pm2dEdgeSet *set, GeoPoint centre, double radius)
{
    for (int iteration = 1; iteration <= SYMMETRY_CENTRE_ITERATIONS; iteration++) {
        const double width = radius / (1 << iteration);
        double xx = SYMMETRY_CENTRE_DAMPING, xy = 0, yy = SYMMETRY_CENTRE_DAMPING, x = 0, y = 0;
        for (int i = 0; i < set->n; i++) {
            const Edge *edge = &set->edges[i];
            const double miss = (edge->x - centre.x) * edge->ny - (edge->y - centre.y) * edge->nx;
            const double weight = 1 / (1 + miss * miss / (width * width));
            xx += weight * edge->ny * edge->ny;
            xy -= weight * edge->nx * edge->ny;
            yy += weight * edge->nx * edge->nx;
            x += weight * miss * edge->ny;
            y -= weight * miss * edge->nx;
        }
        centre.x += (yy * x - xy * y) / (xx * yy - xy * xy);
        centre.y += (xx * y - xy * x) / (xx * yy - xy * xy);
    }
    return hypot(centre.x, centre.y) < radius ? centre : (GeoPoint){0, 0};
}

/* Returns the principal axis of the edges' positions, or of their tangents. */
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

/* Measures the level's points from `first` on, as many as one set of probes holds. */
static void measure_from(Analysis *analysis, const Pm2dPlacement *at, int level, int first)
{
    const Pm2dEdgeSet *all = &analysis->contours[level];
    const Pm2dEdgeSet some = {all->edges + first, min_int(all->n - first, EDGE_MAX_PROBES)};
    pm2d_measure(&analysis->alignment, at, level, &some, EDGE_MAX_PROBES, ALIGN_REACH);
}

/* Returns whether a rotation leaves the whole model on itself. The two cheap tests come first. */
static bool is_symmetry(Analysis *analysis, double angle)
{
    const int level = analysis->model->finest;
    const Pm2dPlacement at = moved(analysis, &analysis->model->rotations, angle);
    const Pm2dEdgeSet *all = &analysis->contours[level];
    if (analysis->last_gap.n > 0) {
        pm2d_measure(&analysis->alignment, &at, level, &analysis->last_gap, SYMMETRY_GAP_POINTS,
                     ALIGN_REACH);
        if (pm2d_found_fraction(&analysis->alignment, SYMMETRY_EXACT_TOLERANCE) == 0)
            return false;
    }
    if (overlap_at(analysis, &analysis->model->rotations, angle, level) < SYMMETRY_MIN_OVERLAP)
        return false;
    int n_found = 0, gap = 0;
    for (int i = 0; i < all->n; i++) {
        if (i % EDGE_MAX_PROBES == 0)
            measure_from(analysis, &at, level, i);
        const bool found =
            pm2d_is_found(&analysis->alignment, i % EDGE_MAX_PROBES, SYMMETRY_EXACT_TOLERANCE);
        n_found += found;
        gap = found ? 0 : gap + 1;
        if (gap == SYMMETRY_GAP_POINTS) {
            analysis->last_gap =
                (Pm2dEdgeSet){all->edges + i + 1 - SYMMETRY_GAP_POINTS, SYMMETRY_GAP_POINTS};
            return false;
        }
    }
    return (float)n_found >= SYMMETRY_EXACT_FRACTION * (float)all->n;
}

/* Returns whether the period and its doublings are symmetries. The large multiples expose a period
 * that is only nearly right. */
static bool repeats_every(Analysis *analysis, double period)
{
    for (int times = 1 << ilogb(M_PI / period + 1e-6); times > 0; times /= 2)
        if (!is_symmetry(analysis, times * period))
            return false;
    return true;
}

/* Returns the model's order of rotational symmetry, or RETICLE_PM2D_ROUND. */
static int find_symmetry(Analysis *analysis)
{
    const double min_period =
        fmin(SYMMETRY_MIN_PERIOD *
                 motion_per_pixel(analysis, &analysis->model->rotations, analysis->model->finest),
             SYMMETRY_MAX_ROUND_ANGLE);
    if (repeats_every(analysis, min_period) &&
        repeats_every(analysis, min_period * SYMMETRY_ROUND_ANGLE_RATIO))
        return RETICLE_PM2D_ROUND;
    int order = min_int((int)(2 * M_PI / min_period), RETICLE_PM2D_MAX_SYMMETRY);
    while (order > 1 && !repeats_every(analysis, 2 * M_PI / order))
        order--;
    return order;
}

/* Lists the motions up to `limit` each way that overlap enough, in steps of one pixel at the
 * rim. */
static bool list_motions(Analysis *analysis, Pm2dAmbiguity *ambiguity, double limit,
                         ReticleError *error)
{
    const double unit = motion_per_pixel(analysis, ambiguity, ambiguity->level);
    const int n = (int)ceil(limit / unit);
    reticle_free(ambiguity->motions);
    ambiguity->n_motions = 0;
    ambiguity->motions = reticle_alloc(2 * (size_t)n + 1, sizeof *ambiguity->motions, error);
    for (int i = -n; ambiguity->motions && i <= n; i++)
        if (fabs((double)i) >= SYMMETRY_MIN_MOTION &&
            overlap_at(analysis, ambiguity, limit * i / n, ambiguity->level) >=
                SYMMETRY_MIN_LISTED_OVERLAP)
            ambiguity->motions[ambiguity->n_motions++] = (float)(limit * i / n);
    return ambiguity->motions != NULL;
}

/* Keeps, as symmetry-breaking edges, the points that a sample of the motions most often leaves
 * without an edge. */
static bool list_breaking_edges(Analysis *analysis, Pm2dAmbiguity *ambiguity, ReticleError *error)
{
    assert(ambiguity->n_motions > 0);
    const Pm2dEdgeSet *all = &analysis->contours[ambiguity->level];
    uint8_t *misses = reticle_alloc_zeroed((size_t)all->n, 1, error);
    if (!misses)
        return false;
    for (int k = 0; k < SYMMETRY_TRIED_MOTIONS; k++) {
        const Pm2dPlacement at = moved(
            analysis, ambiguity,
            ambiguity->motions[(int)(fmod(k * SYMMETRY_MOTION_STRIDE, 1) * ambiguity->n_motions)]);
        for (int i = 0; i < all->n; i++) {
            if (i % EDGE_MAX_PROBES == 0)
                measure_from(analysis, &at, ambiguity->level, i);
            misses[i] +=
                !pm2d_is_found(&analysis->alignment, i % EDGE_MAX_PROBES, ALIGN_FOUND_TOLERANCE);
        }
    }
    int min_misses = SYMMETRY_TRIED_MOTIONS + 1, n = 0;
    while (n < SYMMETRY_ENOUGH_BREAKING_EDGES &&
           min_misses > (int)(SYMMETRY_TRIED_MOTIONS * SYMMETRY_MIN_MISS_FRACTION)) {
        min_misses--;
        for (int i = 0; i < all->n; i++)
            n += misses[i] == min_misses;
    }
    Pm2dEdgeSet *kept = &ambiguity->breaking_edges;
    kept->n = 0;
    for (int i = 0, seen = 0; i < all->n; i++)
        if (misses[i] >= min_misses &&
            seen++ == edge_pick(kept->n, min_int(n, SYMMETRY_MAX_BREAKING_EDGES), n))
            kept->edges[kept->n++] = all->edges[i];
    reticle_free(misses);
    return true;
}

/* Lists an ambiguity's motions and symmetry-breaking edges, at the coarsest level that shows enough
 * such edges. */
static bool describe_ambiguity(Analysis *analysis, Pm2dAmbiguity *ambiguity, double limit,
                               ReticleError *error)
{
    ambiguity->breaking_edges.edges =
        reticle_alloc(SYMMETRY_MAX_BREAKING_EDGES, sizeof(Edge), error);
    if (!ambiguity->breaking_edges.edges)
        return false;
    for (ambiguity->level = analysis->model->scored;; ambiguity->level--) {
        if (!list_motions(analysis, ambiguity, limit, error) ||
            (ambiguity->n_motions > 0 && !list_breaking_edges(analysis, ambiguity, error)))
            return false;
        if (ambiguity->n_motions == 0 ||
            ambiguity->breaking_edges.n >= SYMMETRY_ENOUGH_BREAKING_EDGES ||
            ambiguity->level == analysis->model->finest)
            break;
    }
    if (ambiguity->breaking_edges.n < SYMMETRY_MIN_BREAKING_EDGES)
        ambiguity->n_motions = 0;
    return true;
}

bool pm2d_analyse_symmetry(ReticlePm2dModel *model, const Pm2dScene *scene, GeoPoint anchor,
                           const Pm2dEdgeSet *contours, ReticleError *error)
{
    assert(model->finest <= model->scored && model->scored <= model->top);
    assert(contours[model->top].n > 0 && contours[model->scored].n > 0);
    Analysis analysis = {
        .model = model,
        .contours = contours,
        .identity = {.model = model, .pose = {anchor.x, anchor.y, 0, 1}, .scale_held = true}};
    pm2d_alignment_start(&analysis.alignment, scene);
    const Pm2dEdgeSet *top = &contours[model->top];
    const GeoPoint centroid = centroid_of(&contours[model->scored]);
    const GeoPoint centres[] = {centroid, {0, 0}, normals_centre(top, centroid, model->radius)},
                   axes[] = {main_axis(top, false), main_axis(top, true)};

    model->rotations = (Pm2dAmbiguity){.is_rotation = true, .axis = centroid};
    const bool rotates = choose_axis(&analysis, &model->rotations, centres, N_ELEMENTS(centres));
    model->resembles_rotations = rotates;
    int *symmetry = &model->info.symmetry;
    if (*symmetry == 0)
        *symmetry = rotates ? find_symmetry(&analysis) : 1;
    model->has_periodic_rim =
        rotates && *symmetry != RETICLE_PM2D_ROUND &&
        overlap_at(&analysis, &model->rotations,
                   SYMMETRY_MIN_MOTION * motion_per_pixel(&analysis, &model->rotations, model->top),
                   model->top) >= SYMMETRY_MIN_OVERLAP;
    if (rotates && *symmetry != RETICLE_PM2D_ROUND &&
        !describe_ambiguity(&analysis, &model->rotations, M_PI / *symmetry, error))
        return false;
    return !choose_axis(&analysis, &model->translations, axes, N_ELEMENTS(axes)) ||
           describe_ambiguity(&analysis, &model->translations,
                              max_motion(&analysis, &model->translations), error);
}

/* Marks */

/* Drops the marks that lie outside the convex hull of the model's edges, on the picture's ground.
 * The hull is approximated by its tangents in a few directions. */
static void keep_on_part(Pm2dEdgeSet *marks, const Pm2dEdgeSet *outline, int level)
{
    for (int side = 0; side < MARK_HULL_SIDES; side++) {
        const GeoRotation rotation = geo_rotation(2 * M_PI * side / MARK_HULL_SIDES, 1);
        float reach = -INFINITY;
        for (const Edge *edge = outline->edges; edge < outline->edges + outline->n; edge++)
            reach = max_float(reach, geo_rotate_x(rotation, edge->x, edge->y));
        const int n = marks->n;
        marks->n = 0;
        for (const Edge *mark = marks->edges; mark < marks->edges + n; mark++)
            if (geo_rotate_x(rotation, mark->x, mark->y) < reach - (float)(1 << level))
                marks->edges[marks->n++] = *mark;
    }
}

/* Adds 1 to `misses` for each mark that a rotation puts where the picture has no edge of a like
 * contrast. Returns the longest run of such marks. */
static int miss_marks(Analysis *analysis, const Pm2dEdgeSet *marks, int level, double angle,
                      uint8_t *misses)
{
    const Pm2dPlacement at = moved(analysis, &analysis->model->rotations, angle);
    const Pm2dAlignment *alignment = &analysis->alignment;
    int run = 0, longest = 0;
    for (int i = 0; i < marks->n; i++) {
        const int point = i % EDGE_MAX_PROBES;
        if (point == 0) {
            const Pm2dEdgeSet some = {marks->edges + i, min_int(marks->n - i, EDGE_MAX_PROBES)};
            pm2d_measure(&analysis->alignment, &at, level, &some, EDGE_MAX_PROBES, MARK_REACH);
        }
        const bool found =
            alignment->probes.along[point] >= MARK_MIN_SLOPE_FRACTION * marks->edges[i].slope &&
            fabsf(alignment->probes.across[point]) <= alignment->probes.along[point];
        if (misses)
            misses[i] += !found;
        run = found ? 0 : run + 1;
        longest = max_int(longest, run);
    }
    return longest;
}

static bool keeps_marks(Analysis *analysis, const Pm2dEdgeSet *marks, int level, double angle)
{
    return miss_marks(analysis, marks, level, angle, NULL) < MARK_MIN_EDGES;
}

/* Returns the order of symmetry that the marks leave of the model's. */
static int symmetry_with_marks(Analysis *analysis, const Pm2dEdgeSet *marks, int level)
{
    const int own = analysis->model->info.symmetry;
    const bool is_round = own == RETICLE_PM2D_ROUND;
    if (is_round && keeps_marks(analysis, marks, level, 1) &&
        keeps_marks(analysis, marks, level, SYMMETRY_ROUND_ANGLE_RATIO))
        return RETICLE_PM2D_ROUND;
    for (int order = is_round ? MARK_MAX_ORDER : own; order > 1; order--) {
        /* A step of a high order may move a mark by less than its size, so half a turn's worth of
         * steps is tried too. */
        const double period = 2 * M_PI / order;
        const int n_steps = order / 2;
        if ((is_round || own % order == 0) && keeps_marks(analysis, marks, level, period) &&
            keeps_marks(analysis, marks, level, n_steps * period))
            return order;
    }
    return 1;
}

/* Keeps the marks that most of the ambiguity's motions leave without an edge, in runs that are too
 * long to be noise. */
static bool list_breaking_marks(Analysis *analysis, Pm2dAmbiguity *ambiguity, Pm2dEdgeSet *marks,
                                ReticleError *error)
{
    Pm2dEdgeSet *kept = &ambiguity->breaking_edges;
    uint8_t *misses = reticle_alloc_zeroed((size_t)marks->n, 1, error);
    kept->edges = misses ? reticle_alloc(SYMMETRY_MAX_BREAKING_EDGES, sizeof(Edge), error) : NULL;
    if (!kept->edges) {
        reticle_free(misses);
        return false;
    }
    for (int k = 0; k < SYMMETRY_TRIED_MOTIONS; k++)
        miss_marks(
            analysis, marks, ambiguity->level,
            ambiguity->motions[(int)(fmod(k * SYMMETRY_MOTION_STRIDE, 1) * ambiguity->n_motions)],
            misses);
    int n = 0, run = 0;
    for (int i = 0; i <= marks->n; i++) {
        if (i < marks->n && misses[i] >= SYMMETRY_TRIED_MOTIONS * MARK_MIN_MISS_FRACTION) {
            marks->edges[n + run++] = marks->edges[i];
            continue;
        }
        n += run >= MARK_MIN_EDGES ? run : 0;
        run = 0;
    }
    kept->n = min_int(n, SYMMETRY_MAX_BREAKING_EDGES);
    for (int i = 0; i < kept->n; i++)
        kept->edges[i] = marks->edges[edge_pick(i, kept->n, n)];
    reticle_free(misses);
    return true;
}

/* Drops the motions that are small because the model is long and thin, or round only in part. */
static void drop_small_motions(const Analysis *analysis, Pm2dAmbiguity *ambiguity)
{
    if (analysis->model->has_periodic_rim || analysis->model->info.symmetry == RETICLE_PM2D_ROUND)
        return;
    const int n = ambiguity->n_motions;
    ambiguity->n_motions = 0;
    for (int i = 0; i < n; i++)
        if (fabsf(ambiguity->motions[i]) >= MARK_MIN_ROTATION)
            ambiguity->motions[ambiguity->n_motions++] = ambiguity->motions[i];
}

bool pm2d_analyse_marks(ReticlePm2dModel *model, const ReticleImage *grey, GeoPoint anchor,
                        const Pm2dEdgeSet *contours, int level, Pm2dEdgeSet *marks,
                        float min_contrast, ReticleError *error)
{
    assert(model->resembles_rotations && model->marks.n_motions == 0);
    keep_on_part(marks, &contours[model->scored], model->scored);
    if (marks->n < MARK_MIN_EDGES)
        return true;
    float min_contrasts[RETICLE_PM2D_MAX_MODEL_LEVELS] = {0};
    min_contrasts[level] = min_contrast;
    const Pm2dScene scene = pm2d_scene(grey, min_contrasts);
    Analysis analysis = {
        .model = model,
        .contours = contours,
        .identity = {.model = model, .pose = {anchor.x, anchor.y, 0, 1}, .scale_held = true}};
    pm2d_alignment_start(&analysis.alignment, &scene);
    const int symmetry = symmetry_with_marks(&analysis, marks, level);
    if (symmetry == model->info.symmetry && symmetry != 1)
        return true;

    Pm2dAmbiguity found = {.is_rotation = true, .axis = model->rotations.axis, .level = level};
    bool done = list_motions(&analysis, &found, M_PI / symmetry, error);
    drop_small_motions(&analysis, &found);
    done = done && (found.n_motions == 0 || list_breaking_marks(&analysis, &found, marks, error));
    if (done && found.breaking_edges.n > 0) {
        model->marks = found;
        model->marks_overrule = symmetry == model->info.symmetry && !model->angle_matters;
        model->marks_overrule |= model->rotations.n_motions > 0;
        model->info.symmetry = symmetry;
        return true;
    }
    reticle_free(found.motions);
    reticle_free(found.breaking_edges.edges);
    return done;
}
