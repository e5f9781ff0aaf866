/* The plots of `reticle scan`: spots against frame, a grid scan's heat map, and a radial profile.
 * The memory that a plot takes does not depend on the number of frames. */
#pragma once

#include "meta/frameresults.h"

/* The most columns or rows of a grid. */
#define GRID_MAX_SIDE 1000000

/* The frames of a grid scan fill it row by row, from the top left. */
typedef struct {
    guint columns, rows; /* 0 if the scan is no grid */
    bool snakes;         /* every second row runs from right to left */
} Grid;

typedef struct SpotPlot SpotPlot;

SpotPlot *spot_plot_new(Grid grid);
void spot_plot_free(SpotPlot *plot);

/* Frames may come in any order. Returns false if the frame lies past the end of the grid. */
bool spot_plot_add(SpotPlot *plot, guint64 frame, guint64 n_spots, bool is_hit);

/* These return the picture as raw video, or NULL if there is no memory for it. At least one frame
 * must have been added. */
GstSample *spot_plot_draw(const SpotPlot *plot);
GstSample *profile_plot_draw(const GstReticleMeanProfile *mean);
