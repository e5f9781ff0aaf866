/* Finds a model's rival poses from two sources. A generalised Hough transform of the model with
 * itself finds the translations of any lattice, such as rows of pins, at each quarter turn. The
 * ambiguities that training has listed add other rotations, and sliding along an axis. */
#include "pm2d/search/similarity.h"

#include <string.h>

#include "pm2d/search/explain.h"

/* Each point votes at most once for a translation, so a byte counts its votes. */
#define SAMPLE_POINTS 64
#define QUARTER_TURN (RETICLE_PM2D_DIRECTIONS / 4)

static bool are_same(const ReticlePm2dModel *model, GeoPose a, GeoPose b)
{
    return pm2d_pose_distance(model, a, b) <= 2 * RIVAL_MIN_DISTANCE * (1 << model->scored);
}

/* Inserts a rival in its place, unless the list has the same pose or is full of better ones. */
static void add_rival(const ReticlePm2dModel *model, Pm2dRivals *list, Pm2dRival rival)
{
    if (rival.overlap < RIVAL_MIN_OVERLAP || are_same(model, rival.motion, (GeoPose){0, 0, 0, 1}))
        return;
    for (int i = 0; i < list->n; i++)
        if (are_same(model, rival.motion, list->rivals[i].motion))
            return;
    int place = list->n;
    while (place > 0 && list->rivals[place - 1].overlap < rival.overlap)
        place--;
    if (place == RIVAL_MAX_COUNT)
        return;
    list->n = min_int(list->n + 1, RIVAL_MAX_COUNT);
    memmove(list->rivals + place + 1, list->rivals + place,
            (size_t)(list->n - place - 1) * sizeof rival);
    list->rivals[place] = rival;
}

static float overlap_of(const ReticlePm2dModel *model, GeoPose motion)
{
    const Pm2dPlacement unmoved = {.model = model, .pose = {0, 0, 0, 1}},
                        moved = {.model = model, .pose = motion};
    const Pm2dOverlap overlap = pm2d_overlap(&moved, &unmoved, model->scored);
    const Pm2dEdgeSet *points = &model->levels[model->scored].points;
    int n = 0;
    for (int i = 0; i < points->n; i++)
        n += pm2d_overlaps_at(&overlap, &points->edges[i]);
    return (float)n / (float)points->n;
}

/* An ambiguity's motions are listed about a pixel apart, in runs. The middle of each run stands for
 * it. Only the best two runs are kept, since the runs of a gear are all alike. */
static void add_ambiguity(const ReticlePm2dModel *model, const Pm2dAmbiguity *ambiguity,
                          Pm2dRivals *list)
{
    const float *motions = ambiguity->motions;
    const float pixel =
        (float)(1 << ambiguity->level) / (ambiguity->is_rotation ? model->radius : 1);
    Pm2dRivals runs = {0};
    for (int first = 0, last = 0; last < ambiguity->n_motions; last++) {
        if (last + 1 < ambiguity->n_motions && motions[last + 1] - motions[last] < 1.5F * pixel)
            continue;
        const GeoPose motion = pm2d_apply_motion(ambiguity, (GeoPose){0, 0, 0, 1},
                                                 (motions[first] + motions[last]) / 2);
        add_rival(model, &runs, (Pm2dRival){motion, overlap_of(model, motion)});
        first = last + 1;
    }
    for (int i = 0; i < min_int(runs.n, 2); i++)
        add_rival(model, list, runs.rivals[i]);
}

/* The votes for the translations after one rotation. Cell (x, y) stands for the translation that
 * takes the anchor to pixel (x, y) of the model's map of directions. */
typedef struct {
    const ReticlePm2dModel *model;
    const ReticleImage *map;
    uint8_t *votes;
    int n_points;
    GeoPoint anchor; /* in the map's pixels */
} Hough;

static void vote(const Hough *hough, int quarter_turns)
{
    const int width = hough->map->width, height = hough->map->height, level = hough->model->scored;
    const Pm2dEdgeSet *points = &hough->model->levels[level].points;
    const GeoRotation rotation = geo_rotation(quarter_turns * M_PI / 2, 1.0 / (1 << level));
    memset(hough->votes, 0, (size_t)width * (size_t)height);
    for (int i = 0; i < hough->n_points; i++) {
        const Edge *edge = &points->edges[edge_pick(i, hough->n_points, points->n)];
        const int dx = (int)lrintf(geo_rotate_x(rotation, edge->x, edge->y)),
                  dy = (int)lrintf(geo_rotate_y(rotation, edge->x, edge->y));
        const uint8_t lowest = (uint8_t)(pm2d_direction(edge->normal) -
                                         quarter_turns * QUARTER_TURN - RIVAL_MAX_DIRECTION_ERROR);
        const int left = max_int(-dx, 0), right = min_int(width - dx, width);
        for (int y = max_int(-dy, 0); y < min_int(height - dy, height); y++) {
            const uint8_t *directions = reticle_image_row(hough->map, y + dy);
            uint8_t *votes = hough->votes + (size_t)y * (size_t)width;
            for (int x = left; x < right; x++) {
                const uint8_t there = directions[x + dx];
                votes[x] +=
                    (uint8_t)((there < RETICLE_PM2D_DIRECTIONS) &
                              ((uint8_t)((there - lowest) & (RETICLE_PM2D_DIRECTIONS - 1)) <=
                               2 * RIVAL_MAX_DIRECTION_ERROR));
            }
        }
    }
}

/* Returns the mean votes of the 3x3 cells round one, since an edge is that wide in the map. */
static float votes_near(const Hough *hough, int x, int y)
{
    int sum = 0;
    for (int row = max_int(y - 1, 0); row <= min_int(y + 1, hough->map->height - 1); row++)
        for (int column = max_int(x - 1, 0); column <= min_int(x + 1, hough->map->width - 1);
             column++)
            sum += hough->votes[(size_t)row * (size_t)hough->map->width + (size_t)column];
    return (float)sum / 9;
}

static bool is_peak(const Hough *hough, int x, int y)
{
    const float own = votes_near(hough, x, y);
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            if (votes_near(hough, x + dx, y + dy) > own)
                return false;
    return true;
}

/* Returns whether the votes dip between the model's own pose and a peak. If they do not, the peak
 * lies on the ridge of a straight edge, and is no pose of its own. */
static bool is_past_a_dip(const Hough *hough, int x, int y)
{
    const double dx = hough->anchor.x - x, dy = hough->anchor.y - y, length = hypot(dx, dy);
    const float low = votes_near(hough, x, y) - RIVAL_MIN_DIP * (float)hough->n_points;
    for (int step = 1; step < length; step++)
        if (votes_near(hough, (int)lrint(x + dx * step / length),
                       (int)lrint(y + dy * step / length)) < low)
            return true;
    return false;
}

static void add_peaks(const Hough *hough, int quarter_turns, Pm2dRivals *list)
{
    const int factor = 1 << hough->model->scored;
    const float min_votes = RIVAL_MIN_OVERLAP * (float)hough->n_points;
    Pm2dRivals peaks = {0};
    for (int y = 0; y < hough->map->height; y++) {
        for (int x = 0; x < hough->map->width; x++) {
            if ((float)hough->votes[(size_t)y * (size_t)hough->map->width + (size_t)x] <
                    min_votes ||
                !is_peak(hough, x, y) || (quarter_turns == 0 && !is_past_a_dip(hough, x, y)))
                continue;
            const GeoPose motion = {(x - hough->anchor.x) * factor, (y - hough->anchor.y) * factor,
                                    quarter_turns * M_PI / 2, 1};
            add_rival(hough->model, &peaks, (Pm2dRival){motion, overlap_of(hough->model, motion)});
        }
    }
    list->is_periodic |= quarter_turns == 0 && peaks.n > 0;
    /* Four translations span a lattice, and they reach the neighbours of a rotated pose. */
    for (int i = 0; i < min_int(peaks.n, quarter_turns == 0 ? 4 : 1); i++)
        add_rival(hough->model, list, peaks.rivals[i]);
}

bool pm2d_find_rivals(const ReticlePm2dModel *model, Pm2dRivals *rivals, ReticleError *error)
{
    const Pm2dModelLevel *level = &model->levels[model->scored];
    const Hough hough = {
        .model = model,
        .map = &level->directions,
        .votes =
            reticle_alloc((size_t)level->directions.width, (size_t)level->directions.height, error),
        .n_points = min_int(level->points.n, SAMPLE_POINTS),
        .anchor = {geo_to_level(model->anchor.x, model->scored) + PM2D_MAP_MARGIN,
                   geo_to_level(model->anchor.y, model->scored) + PM2D_MAP_MARGIN},
    };
    if (!hough.votes)
        return false;
    *rivals = (Pm2dRivals){0};
    add_ambiguity(model, &model->rotations, rivals);
    const int symmetry = model->info.symmetry;
    for (int quarter_turns = 0; quarter_turns < 4; quarter_turns++) {
        /* A rotation by a whole period or more repeats a smaller one. */
        if (quarter_turns > 0 && (symmetry == RETICLE_PM2D_ROUND || quarter_turns * symmetry >= 4))
            break;
        /* The listed rotations include the quarter turns, unless a lattice gives them many centres.
         */
        if (quarter_turns > 0 && model->rotations.n_motions > 0 && !rivals->is_periodic)
            break;
        vote(&hough, quarter_turns);
        add_peaks(&hough, quarter_turns, rivals);
    }
    add_ambiguity(model, &model->translations, rivals);
    reticle_free(hough.votes);
    return true;
}
