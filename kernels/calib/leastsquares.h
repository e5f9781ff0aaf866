/* Linear least squares with a few unknowns, by the normal equations. */
#pragma once

#include <stdbool.h>

#define LEAST_SQUARES_MAX_UNKNOWNS 15

/* To initialise one, zero it and set `n`. */
typedef struct {
    int n;                                                                 /* unknowns */
    double matrix[LEAST_SQUARES_MAX_UNKNOWNS][LEAST_SQUARES_MAX_UNKNOWNS]; /* its lower triangle */
    double right[LEAST_SQUARES_MAX_UNKNOWNS];
} LeastSquares;

/* Adds the equation `row` . unknowns = `value`. */
static inline void least_squares_add(LeastSquares *system, const double *row, double value)
{
    for (int i = 0; i < system->n; i++) {
        for (int j = 0; j <= i; j++)
            system->matrix[i][j] += row[i] * row[j];
        system->right[i] += row[i] * value;
    }
}

/* Solves the system with its diagonal multiplied by 1 + `damping`, as in Levenberg and Marquardt's
 * method. Returns false if the equations do not determine the unknowns. */
bool least_squares_solve(const LeastSquares *system, double damping, double *unknowns);
