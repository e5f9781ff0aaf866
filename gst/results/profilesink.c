/**
 * SECTION:element-profilesink
 *
 * Writes radial profiles as the text that SAXS and powder programs read: a few lines that start
 * with #, and then the position, the intensity and its error in three columns. Empty bins are left
 * out.
 *
 * With %d in `location`, each frame gets a file with its number. Otherwise the mean of all profiles
 * is written when the stream ends. Only a file that this element wrote is ever replaced.
 *
 * |[
 * gst-launch-1.0 detectortestsrc num-buffers=1 powder=lab6 ! radialprofile ! \
 *     profilesink location=profile.dat
 * ]|
 */
#include <gst/base/gstbasesink.h>
#include <math.h>

#include "base/errors.h"
#include "base/files.h"
#include "base/plugin.h"
#include "base/properties.h"
#include "elements.h"
#include "meta/frameresults.h"
#include "meta/series.h"

/* Every file starts with this, which is how one of ours is recognised. */
#define SIGNATURE "# Radial profile from " PACKAGE

typedef struct {
    const char *location;
    bool numbered;
    bool file_per_frame; /* derived: `location` has a %d that stands for the frame's number */
} Settings;

G_DECLARE_FINAL_TYPE(GstProfileSink, gst_profile_sink, GST, PROFILE_SINK, GstBaseSink)

struct _GstProfileSink {
    GstBaseSink parent;

    /* These last from start() to stop(). */
    const Settings *settings;
    GstReticleWatch watch;
    GstReticleMeanProfile mean;
    guint64 first_number; /* the file number of the current series' frame 0 */
    guint64 next_number;  /* one past the highest file number so far */
    bool has_failed, expects_profiles;
};

GST_RETICLE_ELEMENT_DEFINE(profilesink, GstProfileSink, gst_profile_sink, GST_TYPE_BASE_SINK)
#define GST_CAT_DEFAULT debug_category

static bool check_target(const char *name, ReticleError *error)
{
    g_autofree char *path = gst_reticle_follow_links(name);
    if (!gst_reticle_check_writable(path, 0, error))
        return RETICLE_FAIL_IN(error, "%s", name);
    struct stat status;
    if (stat(path, &status) != 0 || status.st_size == 0)
        return true;
    g_autoptr(FILE) file = fopen(path, "re");
    char start[sizeof SIGNATURE] = "";
    if (!file || !fgets(start, sizeof start, file) || !g_str_equal(start, SIGNATURE))
        return RETICLE_FAIL(error, WRITE,
                            "%s: it exists and is not a profile that profilesink wrote; choose "
                            "another name, or delete it",
                            name);
    return true;
}

static void append_number(GString *text, double value, char after)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append_printf(text, "%15s%c", g_ascii_formatd(digits, sizeof digits, "%.8e", value),
                           after);
}

/* A bin whose sum is negative has no counting error. Programs that read these files need a number,
 * so it gets 0. */
static bool write_profile(const char *name, const GstReticleProfile *profile, const char *origin,
                          ReticleError *error)
{
    const GstReticleUnitNames *unit = gst_reticle_unit_names(profile->bins.unit);
    g_autoptr(GString) text = g_string_new(SIGNATURE "\n");
    g_string_append_printf(text, "# %s\n# %s (%s)  intensity  sigma\n", origin, unit->quantity,
                           unit->units);
    for (guint bin = 0; bin < profile->bins.n_bins; bin++) {
        if (isnan(profile->intensity[bin]))
            continue;
        append_number(text, gst_reticle_bin_centre(profile->bins, bin), ' ');
        append_number(text, profile->intensity[bin], ' ');
        append_number(text, isnan(profile->sigma[bin]) ? 0 : profile->sigma[bin], '\n');
    }
    if (!check_target(name, error))
        return false;
    if (!gst_reticle_write_file(name, text->str, text->len, error))
        return RETICLE_FAIL_IN(error, "%s", name);
    return true;
}

/* A later series goes on after the numbers of the one before, so that it replaces none of them. */
static bool write_numbered(GstProfileSink *self, GstBuffer *buffer,
                           const GstReticleProfile *profile, ReticleError *error)
{
    const guint64 frame =
        gst_reticle_series_frame_number(buffer, self->next_number - self->first_number);
    const guint64 number = self->first_number + frame;
    self->next_number = MAX(self->next_number, number + 1);
    g_autofree char *name = gst_reticle_numbered_name(self->settings->location, number);
    g_autofree char *origin = g_strdup_printf("Frame %" G_GUINT64_FORMAT, frame);
    return write_profile(name, profile, origin, error);
}

static bool take_profile(GstProfileSink *self, GstBuffer *buffer, ReticleError *error)
{
    g_auto(GstReticleProfile) profile = {0};
    if (!gst_reticle_profile_get(buffer, &profile))
        return RETICLE_FAIL(error, INVALID,
                            "a buffer has no profile; put radialprofile before profilesink");
    self->expects_profiles = false;
    if (self->settings->file_per_frame)
        return write_numbered(self, buffer, &profile, error);
    if (!gst_reticle_mean_profile_add(&self->mean, &profile, error))
        return RETICLE_FAIL_IN(error, "%s", self->settings->location);
    return true;
}

static GstFlowReturn render(GstBaseSink *base, GstBuffer *buffer)
{
    GstProfileSink *self = GST_PROFILE_SINK(base);
    ReticleError error;
    if (!gst_reticle_is_final(buffer) || take_profile(self, buffer, &error))
        return GST_FLOW_OK;
    self->has_failed = true;
    return gst_reticle_post_error(self, &error);
}

/* The mean of a run that has failed is not written, because it would pass for the whole. */
static bool end_stream(GstProfileSink *self)
{
    ReticleError error;
    if (self->has_failed || gst_reticle_watch_failed(&self->watch))
        return true;
    if (self->expects_profiles) {
        reticle_error_set(&error, RETICLE_ERROR_WRITE,
                          "%s was not written, because the stream was empty",
                          self->settings->location);
        gst_reticle_post_warning(self, &error);
    }
    const guint64 n = self->mean.n_profiles;
    g_autofree char *origin =
        g_strdup_printf("The mean of %" G_GUINT64_FORMAT " profile%s", n, n == 1 ? "" : "s");
    if (n == 0 || write_profile(self->settings->location, &self->mean.mean, origin, &error))
        return true;
    gst_reticle_post_error(self, &error);
    return false;
}

static gboolean event(GstBaseSink *base, GstEvent *event)
{
    GstProfileSink *self = GST_PROFILE_SINK(base);
    gst_reticle_watch_event(&self->watch, event);
    if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP) {
        gst_reticle_mean_profile_clear(&self->mean);
        self->has_failed = false;
    } else if (gst_event_has_name(event, GST_RETICLE_SERIES_START)) {
        self->first_number = self->next_number;
    } else if (gst_event_has_name(event, GST_RETICLE_ELSEWHERE)) {
        self->expects_profiles = false;
    } else if (GST_EVENT_TYPE(event) == GST_EVENT_EOS && !end_stream(self)) {
        gst_event_unref(event);
        return FALSE;
    }
    return GST_BASE_SINK_CLASS(gst_profile_sink_parent_class)->event(base, event);
}

static bool check_settings(GstElement *element, void *data, const void *previous,
                           ReticleError *error)
{
    Settings *settings = data;
    if (!settings->location)
        return RETICLE_FAIL(error, INVALID, "no file: set location");
    settings->file_per_frame =
        settings->numbered && gst_reticle_name_has_number(settings->location);
    g_autofree char *first = gst_reticle_numbered_name(settings->location, 0);
    return previous || check_target(settings->file_per_frame ? first : settings->location, error);
}

static bool start(GstProfileSink *self, ReticleError *error)
{
    if (!gst_reticle_settings_start(self, error))
        return false;
    self->settings = gst_reticle_settings_get_snapshot(self);
    self->first_number = self->next_number = 0;
    self->has_failed = false;
    self->expects_profiles = true;
    gst_reticle_watch_start(&self->watch, GST_BASE_SINK_PAD(self));
    return true;
}

static void stop(GstProfileSink *self)
{
    gst_reticle_watch_stop(&self->watch);
    gst_reticle_mean_profile_clear(&self->mean);
    gst_reticle_settings_unref(g_steal_pointer(&self->settings));
    gst_reticle_settings_stop(self);
}

/* Each step from READY to PAUSED begins a new run, which GstBaseSink's own start() would miss. */
static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition)
{
    GstProfileSink *self = GST_PROFILE_SINK(element);
    ReticleError error;
    if (transition == GST_STATE_CHANGE_READY_TO_PAUSED && !start(self, &error)) {
        gst_reticle_post_error(self, &error);
        stop(self);
        return GST_STATE_CHANGE_FAILURE;
    }
    const GstStateChangeReturn result =
        GST_ELEMENT_CLASS(gst_profile_sink_parent_class)->change_state(element, transition);
    if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
        stop(self);
    return result;
}

static void gst_profile_sink_class_init(GstProfileSinkClass *klass)
{
    const GstReticleProperty properties[] = {
        {g_param_spec_string("location", "Location",
                             "The file for the mean profile; with %d, one file for each frame",
                             NULL, GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(Settings, location)},
        {g_param_spec_boolean("numbered", "Numbered",
                              "Replace a %d in location by the frame's number", TRUE,
                              GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(Settings, numbered)},
        {0},
    };
    gst_reticle_properties_install(klass, &(GstReticlePropertyTable){.size = sizeof(Settings),
                                                                     .properties = properties,
                                                                     .check = check_settings});
    gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(klass), "Profile sink", "Sink/File",
                                          "Writes radial profiles as three columns of text",
                                          GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template(klass, GST_PAD_SINK, "ANY");
    GST_ELEMENT_CLASS(klass)->change_state = change_state;
    GST_BASE_SINK_CLASS(klass)->event = event;
    GST_BASE_SINK_CLASS(klass)->render = render;
}

static void gst_profile_sink_init(GstProfileSink *self)
{
    gst_base_sink_set_sync(GST_BASE_SINK(self), FALSE);
    gst_base_sink_set_last_sample_enabled(GST_BASE_SINK(self), FALSE);
}
