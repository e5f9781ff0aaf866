/* Solves normal equations by Cholesky's decomposition. */
#include "calib/leastsquares.h"

#include <math.h>

/* A pivot below this fraction of its diagonal entry is rounding error. */
#define MIN_PIVOT 1e-12

bool least_squares_solve(const LeastSquares *system, double damping, double *unknowns)
{
    const int n = system->n;
    double lower[LEAST_SQUARES_MAX_UNKNOWNS][LEAST_SQUARES_MAX_UNKNOWNS] = {0};
    for (int i = 0; i < n; i++) {
        double pivot = system->matrix[i][i] * (1 + damping), right = system->right[i];
        for (int j = 0; j < i; j++) {
            double sum = system->matrix[i][j];
            for (int k = 0; k < j; k++)
                sum -= lower[i][k] * lower[j][k];
            lower[i][j] = sum / lower[j][j];
            pivot -= lower[i][j] * lower[i][j];
            right -= lower[i][j] * unknowns[j];
        }
        if (!(pivot > MIN_PIVOT * system->matrix[i][i]))
            return false;
        lower[i][i] = sqrt(pivot);
        unknowns[i] = right / lower[i][i];
    }
    for (int i = n - 1; i >= 0; i--) {
        for (int k = i + 1; k < n; k++)
            unknowns[i] -= lower[k][i] * unknowns[k];
        unknowns[i] /= lower[i][i];
    }
    return true;
}
