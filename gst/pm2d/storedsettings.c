/* Converts between a model's search properties and the texts that a trainer stores. */
#include "storedsettings.h"

/* Returns the text of a property that is a number or an enum, which no locale changes. */
static char *text_of(const Pm2dModelSettings *model, const char *name)
{
    const GstReticleProperty *property = pm2d_settings_find_model_property(name);
    const void *member =
        (const char *)model + property->member.offset - offsetof(Pm2dSettings, model);
    if (G_IS_PARAM_SPEC_ENUM(property->spec))
        return g_strdup(
            g_enum_get_value(G_PARAM_SPEC_ENUM(property->spec)->enum_class, *(const int *)member)
                ->value_nick);
    if (G_IS_PARAM_SPEC_INT(property->spec))
        return g_strdup_printf("%d", *(const int *)member);
    g_assert(G_IS_PARAM_SPEC_DOUBLE(property->spec) && property->member.size == sizeof(double));
    /* 15 digits give back what a person typed, and 17 any number. */
    const double number = *(const double *)member;
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.15g", number), NULL) != number)
        g_ascii_dtostr(text, sizeof text, number);
    return g_strdup(text);
}

bool pm2d_stored_settings_apply(const ReticlePm2dTrainer *trainer, Pm2dModelSettings *model,
                                ReticleError *error)
{
    const char *name, *text;
    for (size_t i = 0; reticle_pm2d_trainer_search_setting(trainer, i, &name, &text); i++) {
        const guint32 bit = pm2d_storable_bit(name);
        if (bit == 0)
            return RETICLE_FAIL(error, UNSUPPORTED,
                                "the model file keeps the setting \"%s\", which this release does "
                                "not have; upgrade gst-reticle, or save the model anew",
                                name);
        if (!(model->given & bit) && !pm2d_model_settings_set(model, name, text, error))
            return RETICLE_FAIL_IN(error, "the model file's settings");
    }
    return true;
}

bool pm2d_stored_settings_keep(ReticlePm2dTrainer *trainer, const Pm2dModelSettings *model,
                               ReticleError *error)
{
    for (const char *const *name = pm2d_storable_names; *name; name++) {
        if (!(model->given & pm2d_storable_bit(*name)))
            continue;
        g_autofree char *text = text_of(model, *name);
        if (!reticle_pm2d_trainer_set_search_setting(trainer, *name, text, error))
            return false;
    }
    return true;
}

char *pm2d_stored_settings_describe(const ReticlePm2dTrainer *trainer,
                                    const Pm2dModelSettings *model)
{
    guint32 bits = model->given;
    const char *stored, *value;
    for (size_t i = 0; reticle_pm2d_trainer_search_setting(trainer, i, &stored, &value); i++)
        bits |= pm2d_storable_bit(stored);
    GString *line = g_string_new(NULL);
    for (const char *const *name = pm2d_storable_names; *name; name++) {
        g_autofree char *text = bits & pm2d_storable_bit(*name) ? text_of(model, *name) : NULL;
        if (text)
            g_string_append_printf(line, "%s%s=%s", line->len ? " " : "", *name, text);
    }
    return g_string_free(line, FALSE);
}
