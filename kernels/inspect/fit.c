#include "inspect/fit.h"

#include <assert.h>

#include "core/stats.h"
#include "core/util.h"
#include "edges/edges.h"

/* The standard deviation of a normal distribution, per median of its magnitudes. */
#define SIGMA_PER_MEDIAN 1.4826F
/* Tukey's usual cut-off, in standard deviations. */
#define TUKEY_LIMIT 4.685F
/* Added to the normal equations' diagonal, per unit of weight. Terms are about 1 in size. */
#define DAMPING 1e-3

/* Solves symmetric, positive definite equations in place. Only the upper triangle is read. */
static void solve(double matrix[][INSPECT_MAX_TERMS], double *vector, int n)
{
    for (int pivot = 0; pivot < n; pivot++) {
        for (int row = pivot + 1; row < n; row++) {
            const double factor = matrix[pivot][row] / matrix[pivot][pivot];
            for (int column = row; column < n; column++)
                matrix[row][column] -= factor * matrix[pivot][column];
            vector[row] -= factor * vector[pivot];
        }
    }
    for (int row = n - 1; row >= 0; row--) {
        for (int column = row + 1; column < n; column++)
            vector[row] -= matrix[row][column] * vector[column];
        vector[row] /= matrix[row][row];
    }
}

/* Does one round, for a constant number of terms. */
ALWAYS_INLINE float improve(const InspectSystem *system, int n_terms, float noise,
                            double *coefficients)
{
    float residuals[INSPECT_MAX_ROWS], sizes[INSPECT_MAX_ROWS];
    for (int i = 0; i < system->n_rows; i++) {
        double residual = system->values[i];
        for (int k = 0; k < n_terms; k++)
            residual -= coefficients[k] * system->terms[i][k];
        residuals[i] = (float)residual;
        sizes[i] = fabsf(residuals[i]);
    }
    const float spread = SIGMA_PER_MEDIAN * reticle_median(sizes, (size_t)system->n_rows),
                per_limit = 1 / (TUKEY_LIMIT * max_float(spread, noise));
    double matrix[INSPECT_MAX_TERMS][INSPECT_MAX_TERMS] = {0}, step[INSPECT_MAX_TERMS] = {0};
    double total = 1;
    for (int i = 0; i < system->n_rows; i++) {
        const float ratio = residuals[i] * per_limit, root = max_float(1 - ratio * ratio, 0);
        total += root * root;
        UNROLLED
        for (int row = 0; row < n_terms; row++) {
            const double weighted = root * root * system->terms[i][row];
            step[row] += weighted * residuals[i];
            UNROLLED
            for (int column = row; column < n_terms; column++)
                matrix[row][column] += weighted * system->terms[i][column];
        }
    }
    for (int k = 0; k < n_terms; k++)
        matrix[k][k] += DAMPING * total;
    solve(matrix, step, n_terms);
    for (int k = 0; k < n_terms; k++)
        coefficients[k] += step[k];
    return spread;
}

float inspect_fit(const InspectSystem *system, float noise, int n_rounds, double *coefficients)
{
    assert(system->n_terms == 3 || system->n_terms == 6 || system->n_terms == INSPECT_MAX_TERMS);
    assert(system->n_rows <= INSPECT_MAX_ROWS && noise > 0);
    float spread = 0;
    for (int round = 0; round < n_rounds && system->n_rows > 0; round++) {
        if (system->n_terms == 3)
            spread = improve(system, 3, noise, coefficients);
        else if (system->n_terms == 6)
            spread = improve(system, 6, noise, coefficients);
        else
            spread = improve(system, INSPECT_MAX_TERMS, noise, coefficients);
    }
    return spread;
}

void inspect_fit_circle(const GeoPoint *points, int n, float noise, InspectCircle *circle)
{
    InspectSystem system;
    system.n_rows = min_int(n, INSPECT_MAX_ROWS);
    system.n_terms = 3;
    /* Each pass is one step of Gauss and Newton's method. */
    for (int pass = 0; pass < 2; pass++) {
        for (int row = 0; row < system.n_rows; row++) {
            const GeoPoint point = points[edge_pick(row, system.n_rows, n)];
            const double distance = inspect_circle_distance(*circle, point),
                         per_length = 1 / fmax(distance + circle->radius, 1e-9);
            system.terms[row][0] = (float)((point.x - circle->x) * per_length);
            system.terms[row][1] = (float)((point.y - circle->y) * per_length);
            system.terms[row][2] = 1;
            system.values[row] = (float)distance;
        }
        double step[3] = {0};
        inspect_fit(&system, noise, 2, step);
        *circle =
            (InspectCircle){circle->x + step[0], circle->y + step[1], circle->radius + step[2]};
    }
}

/* The means of the powers of the points' distances from their centroid. `r` is x^2 + y^2. */
typedef struct {
    GeoPoint centre;
    double xx, xy, yy, xr, yr;
} Moments;

static Moments moments_of(const GeoPoint *points, int n)
{
    Moments sums = {0};
    for (int i = 0; i < n; i++) {
        sums.centre.x += points[i].x / n;
        sums.centre.y += points[i].y / n;
    }
    for (int i = 0; i < n; i++) {
        const double x = points[i].x - sums.centre.x, y = points[i].y - sums.centre.y;
        sums.xx += x * x / n;
        sums.xy += x * y / n;
        sums.yy += y * y / n;
        sums.xr += x * (x * x + y * y) / n;
        sums.yr += y * (x * x + y * y) / n;
    }
    return sums;
}

/* This is Kasa's algebraic fit. */
bool inspect_guess_circle(const GeoPoint *points, int n, InspectCircle *circle)
{
    const Moments m = moments_of(points, n);
    const double determinant = m.xx * m.yy - m.xy * m.xy;
    if (!(determinant > 1e-9 * (m.xx + m.yy) * (m.xx + m.yy)))
        return false;
    const double x = (m.xr * m.yy - m.yr * m.xy) / (2 * determinant),
                 y = (m.yr * m.xx - m.xr * m.xy) / (2 * determinant);
    *circle = (InspectCircle){m.centre.x + x, m.centre.y + y, sqrt(x * x + y * y + m.xx + m.yy)};
    return true;
}

InspectLine inspect_fit_line(const GeoPoint *points, int n)
{
    const Moments m = moments_of(points, n);
    const double angle = atan2(2 * m.xy, m.xx - m.yy) / 2;
    return (InspectLine){m.centre, {-sin(angle), cos(angle)}};
}
