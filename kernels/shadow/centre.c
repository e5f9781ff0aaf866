/* The beam centre is the point round which the counts vary least within rings. */
#include <math.h>

#include "shadow/survey.h"

/* The cells are pooled into so many samples a side, and the first look takes every few. */
#define SAMPLES_A_SIDE 48
#define FIRST_STRIDE 7
#define FIRST_GRID 12
#define N_RINGS 96
#define MAX_POOLED 64
/* In pixels. */
#define FINEST_STEP 0.5F

typedef struct {
    float x[SAMPLES_A_SIDE * SAMPLES_A_SIDE], y[SAMPLES_A_SIDE * SAMPLES_A_SIDE],
        value[SAMPLES_A_SIDE * SAMPLES_A_SIDE];
    int n;
    float per_ring;
} Samples;

/* The mean of the cells near their upper quartile, which neither a holder nor a hot pixel moves. */
static bool pool(const Survey *survey, int left, int top, int right, int bottom, float *value)
{
    float rates[MAX_POOLED], total = 0;
    size_t n = 0, n_near = 0;
    for (int row = top; row < bottom; row++) {
        for (size_t i = (size_t)row * (size_t)survey->columns + (size_t)left,
                    end = i + (size_t)(right - left);
             i < end && n < MAX_POOLED; i++)
            if (survey->exposure[i] > 0)
                rates[n++] = survey->counts[i] / survey->exposure[i];
    }
    if (2 * n < min_size((size_t)(right - left) * (size_t)(bottom - top), MAX_POOLED) || n == 0)
        return false;
    const float typical = shadow_select(rates, n, 3 * n / 4);
    for (size_t i = 0; i < n; i++) {
        const bool near = rates[i] >= 0.4F * typical && rates[i] <= 2 * typical;
        total += near ? rates[i] : 0;
        n_near += near;
    }
    /* The root makes the noise the same at any count. */
    *value = sqrtf(total / (float)n_near);
    return true;
}

static void take_samples(const Survey *survey, Samples *samples)
{
    const int across = (int)divide_up((size_t)survey->columns, SAMPLES_A_SIDE),
              down = (int)divide_up((size_t)survey->rows, SAMPLES_A_SIDE);
    samples->n = 0;
    samples->per_ring =
        (N_RINGS - 2) / hypotf((float)survey->projection->width, (float)survey->projection->height);
    for (int top = 0; top < survey->rows; top += down) {
        for (int left = 0; left < survey->columns; left += across) {
            const int right = min_int(left + across, survey->columns),
                      bottom = min_int(top + down, survey->rows);
            samples->x[samples->n] =
                (survey_middle(survey, left) + survey_middle(survey, right - 1)) / 2;
            samples->y[samples->n] =
                (survey_middle(survey, top) + survey_middle(survey, bottom - 1)) / 2;
            samples->n += pool(survey, left, top, right, bottom, &samples->value[samples->n]);
        }
    }
}

/* The samples' total distance from the means of their rings. */
static float unevenness(const Samples *samples, int stride, float x, float y)
{
    float radii[SAMPLES_A_SIDE * SAMPLES_A_SIDE],
        sums[N_RINGS + 1] = {0}, weights[N_RINGS + 1] = {0}, total = 0;
    for (int i = 0; i < samples->n; i += stride) {
        const float dx = samples->x[i] - x, dy = samples->y[i] - y;
        radii[i] = min_float(sqrtf(dx * dx + dy * dy) * samples->per_ring, N_RINGS - 1);
        const int ring = (int)radii[i];
        const float outer = radii[i] - (float)ring;
        sums[ring] += (1 - outer) * samples->value[i];
        weights[ring] += 1 - outer;
        sums[ring + 1] += outer * samples->value[i];
        weights[ring + 1] += outer;
    }
    for (int ring = 0; ring <= N_RINGS; ring++)
        sums[ring] = weights[ring] > 0 ? sums[ring] / weights[ring] : 0;
    for (int i = 0; i < samples->n; i += stride) {
        const int ring = (int)radii[i];
        total += fabsf(samples->value[i] - sums[ring] -
                       (radii[i] - (float)ring) * (sums[ring + 1] - sums[ring]));
    }
    return total;
}

void shadow_estimate_centre(Survey *survey)
{
    Samples samples;
    take_samples(survey, &samples);
    const float width = (float)survey->projection->width,
                height = (float)survey->projection->height;
    const int stride = samples.n > 100 * FIRST_STRIDE ? FIRST_STRIDE : 1;
    float x = (width - 1) / 2, y = (height - 1) / 2, least = unevenness(&samples, stride, x, y);
    for (int row = 0; row <= FIRST_GRID; row++) {
        for (int column = 0; column <= FIRST_GRID; column++) {
            const float there_x = width * (float)column / FIRST_GRID,
                        there_y = height * (float)row / FIRST_GRID,
                        there = unevenness(&samples, stride, there_x, there_y);
            if (there < least) {
                least = there;
                x = there_x;
                y = there_y;
            }
        }
    }
    least = unevenness(&samples, 1, x, y);
    float step = max_float(width, height) / (2 * FIRST_GRID);
    for (int n_moves = 0; step >= FINEST_STEP && n_moves < 8 * FIRST_GRID; n_moves++) {
        const float before = least,
                    moves[4][2] = {{x - step, y}, {x + step, y}, {x, y - step}, {x, y + step}};
        for (int i = 0; i < 4; i++) {
            const float there = unevenness(&samples, 1, moves[i][0], moves[i][1]);
            if (there < least) {
                least = there;
                x = moves[i][0];
                y = moves[i][1];
            }
        }
        step /= least < before ? 1 : 2;
    }
    survey->beam_x = x;
    survey->beam_y = y;
}
