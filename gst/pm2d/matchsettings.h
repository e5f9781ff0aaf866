/* The properties of pm2dmatch, and the settings of each model that follow from them. */
#pragma once

#include "base/analyzer.h"
#include "camera/mix.h"
#include "pm2d/details.h"
#include "pm2d/tracker.h"
#include "pm2d/trainer.h"
#include "pm2d/world.h"

/* Where one model comes from. An entry of `models` does not inherit these. */
typedef struct {
    const char *path, *name, *mask_path, *save_path;
    const GValue *rect, *origin;  /* arrays of numbers, or NULL */
    const GValue *extra_pictures; /* an array of file names, or NULL */
    double circle;
    const GValue *ring, *rectangle; /* arrays of numbers, or NULL */
} Pm2dModelSource;

/* How a DXF or SVG drawing becomes a model. */
typedef struct {
    double pixel_size; /* in millimetres, or 0 */
    const char *layers, *units;
    guint part; /* counted from 1, or 0 for all */
    bool mirror;
} Pm2dDrawingSettings;

/* All that an entry of `models` can set for itself. */
typedef struct {
    Pm2dModelSource source;
    Pm2dDrawingSettings drawing;
    ReticlePm2dTraining training;
    ReticlePm2dRange range;
    ReticlePm2dCriteria criteria;
    ReticlePm2dFitSettings fit;
    ReticleChannel channel;
    const GValue *pixel_aspect; /* of the picture, as a fraction; 0/1 leaves it to the file */
    const GValue *region;
    guint32 given; /* the pm2d_storable_bit() of each such property that the user has set */

    /* pm2d_model_settings_check() derives these, training's origin and criteria's region. */
    ReticleRect rect;       /* empty for the whole picture */
    ReticlePm2dShape shape; /* 0 unless the model is a circle, a ring or a rectangle */
    double shape_sizes[2];
    /* The side of a pixel at the frame's centre in world units, or 0 without a calibrated plane. */
    double calibrated_pixel_size;
} Pm2dModelSettings;

/* The properties that a model file can keep. The list ends with NULL. */
extern const char *const pm2d_storable_names[];

/* Returns the bit that stands for such a property, or 0 for any other name. */
guint32 pm2d_storable_bit(const char *name);

/* Returns what stands for the model in messages: its file, the name of its shape, or NULL if it has
 * neither. */
const char *pm2d_source_label(const Pm2dModelSource *source);

/* Returns the names of `extra-pictures`. */
GStrv pm2d_source_extra_pictures(const Pm2dModelSource *source);

/* The settings of counting, beyond those in ReticlePm2dTracking. */
typedef struct {
    const GValue *given_line, *given_travel; /* arrays of numbers, or NULL */
    double max_jog;
    guint full_search_interval; /* in searched frames */

    /* Derived from those arrays. */
    bool has_line, has_travel;
    double line[4], travel[2];
} Pm2dCounting;

typedef struct {
    GstReticleAnalyzerSettings parent;
    Pm2dModelSettings model; /* for the property `model`, and the defaults for all other models */
    const GValue *models, *homography, *camera_matrix, *distortion, *explain;
    const char *calibration_path;
    double part_height; /* in world units */
    ReticlePm2dOptions options;
    ReticlePm2dTracking tracking;
    Pm2dCounting counting;
    bool track, attach_boxes, allow_no_model;

    /* Derived when the settings are checked. */
    ReticleRect region; /* the property, which a model may override */
    bool has_explain_point;
    double explain_point[2];
    bool has_world;
    ReticlePm2dWorld world;
    struct Pm2dModelSet *model_set;
} Pm2dSettings;

/* Creates the list of properties, which ends with {0}. Call it once, from class_init. */
const GstReticleProperty *pm2d_settings_create_properties(void);

/* Checks the settings that concern no single model, and derives `world`. */
bool pm2d_settings_check(Pm2dSettings *settings, ReticleError *error);

/* The property of that name if an entry of `models` can have it, or NULL. */
const GstReticleProperty *pm2d_settings_find_model_property(const char *name);

/* Sets a property that is a number or an enum from its text. */
bool pm2d_model_settings_set(Pm2dModelSettings *model, const char *name, const char *text,
                             ReticleError *error);

/* Checks one model's settings, and parses its lists of numbers. It leaves out the range, which the
 * model's file may complete. */
bool pm2d_model_settings_check(Pm2dModelSettings *model, ReticleError *error);

/* The unchecked settings of a model that has no file, such as a taught one. */
Pm2dModelSettings pm2d_settings_model_defaults(const Pm2dSettings *settings);

/* The unchecked settings of `model` and of each entry of `models`. They point into the settings
 * snapshot and into `values`. */
typedef struct {
    GArray *models;    /* Pm2dModelSettings */
    GPtrArray *values; /* GValue: the entries' fields, converted to the properties' types */
} Pm2dModelList;

/* `list` starts as all zeros, and is cleared after a failure too. */
bool pm2d_settings_list_models(const Pm2dSettings *settings, Pm2dModelList *list,
                               ReticleError *error);
void pm2d_model_list_clear(Pm2dModelList *list);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pm2dModelList, pm2d_model_list_clear)

/* Returns model-pixel-aspect-ratio as a number, which is 0 unless it is set. */
double pm2d_model_settings_pixel_aspect(const Pm2dModelSettings *model);
