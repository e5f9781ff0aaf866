#include "mouse.h"

#include <gst/base/gstbasetransform.h>
#include <gst/video/navigation.h>
#include <math.h>

#include "borders.h"
#include "core/convert.h"
#include "core/memory.h"
#include "explaindrawing.h"
#include "meta/matchmeta.h"
#include "mousedrawing.h"
#include "mousejob.h"

/* How long the picture is held after the last input, and after a model was taught or forgotten. The
 * live picture always returns by itself, so that a stray click cannot leave a display stale. */
#define HOLD_TIME (15 * G_TIME_SPAN_SECOND)
#define SUCCESS_TIME (3 * G_TIME_SPAN_SECOND)
/* How much longer it is held for a job that has not ended. */
#define JOB_TIME (45 * G_TIME_SPAN_SECOND)
/* A press and a release are a click if they are closer than this fraction of the diagonal. */
#define CLICK_REACH 0.008
/* Inputs past this number are dropped, while no frames flow. */
#define MAX_INPUTS 64

typedef enum {
    INPUT_NONE,
    INPUT_PRESS,
    INPUT_MOVE,
    INPUT_RELEASE,
    INPUT_PAUSE,
    INPUT_CONFIRM,
    INPUT_FORGET,
    INPUT_CANCEL,
} InputKind;

typedef struct {
    InputKind kind;
    double x, y; /* in pixels from the picture's top left corner */
    gint64 time; /* of the monotonic clock, in microseconds, as are the times below */
} Input;

struct Pm2dMouse {
    GstElement *overlay;
    gint has_seen_links; /* nothing was linked downstream since the scalers were corrected */
    gint has_window;     /* a navigation event has come */
    GMutex lock;
    GQueue inputs; /* Input, under the lock */

    /* For the streaming thread. */
    Pm2dHeldFrame held;   /* all zeros while the picture is live */
    ReticleImage picture; /* the held one, in `memory` */
    ReticleScratch memory;
    GstBuffer *results; /* of the held picture */
    gint64 resume_time;
    bool is_dragging, awaits_confirmation;
    Pm2dJob *job;
    bool has_taught; /* the matcher has a model from this overlay */
    Pm2dMouseDrawing drawing;
};

/* Events */

static InputKind kind_of_key(const char *key)
{
    static const struct {
        const char *key;
        InputKind kind;
    } keys[] = {{"space", INPUT_PAUSE},      {" ", INPUT_PAUSE},       {"Return", INPUT_CONFIRM},
                {"KP_Enter", INPUT_CONFIRM}, {"Delete", INPUT_FORGET}, {"BackSpace", INPUT_FORGET},
                {"Escape", INPUT_CANCEL}};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (g_strcmp0(key, keys[i].key) == 0)
            return keys[i].kind;
    return INPUT_NONE;
}

/* A finger on a touch screen counts as the left button. */
static InputKind kind_of(GstEvent *event)
{
    const char *key = NULL;
    int button = 0;
    switch (gst_navigation_event_get_type(event)) {
    case GST_NAVIGATION_EVENT_KEY_PRESS:
        gst_navigation_event_parse_key_event(event, &key);
        return kind_of_key(key);
    case GST_NAVIGATION_EVENT_MOUSE_BUTTON_PRESS:
        gst_navigation_event_parse_mouse_button_event(event, &button, NULL, NULL);
        if (button == 3)
            return INPUT_CANCEL;
        return button == 1 ? INPUT_PRESS : INPUT_NONE;
    case GST_NAVIGATION_EVENT_MOUSE_BUTTON_RELEASE:
        gst_navigation_event_parse_mouse_button_event(event, &button, NULL, NULL);
        return button == 1 ? INPUT_RELEASE : INPUT_NONE;
    case GST_NAVIGATION_EVENT_TOUCH_DOWN:
        return INPUT_PRESS;
    case GST_NAVIGATION_EVENT_TOUCH_UP:
        return INPUT_RELEASE;
    case GST_NAVIGATION_EVENT_TOUCH_CANCEL:
        return INPUT_CANCEL;
    case GST_NAVIGATION_EVENT_MOUSE_MOVE:
    case GST_NAVIGATION_EVENT_TOUCH_MOTION:
        return INPUT_MOVE;
    default:
        return INPUT_NONE;
    }
}

static bool is_enabled(const Pm2dMouseSettings *settings)
{
    return settings->teach != PM2D_TEACH_OFF || settings->explain;
}

/* Returns false if there is no matcher upstream. */
static bool request_frame(const Pm2dMouse *mouse)
{
    return gst_pad_push_event(GST_BASE_TRANSFORM_SINK_PAD(mouse->overlay),
                              pm2d_held_frame_request_new());
}

void pm2d_mouse_event(Pm2dMouse *mouse, const Pm2dMouseSettings *settings, GstEvent *event)
{
    if (GST_EVENT_TYPE(event) == GST_EVENT_RECONFIGURE)
        g_atomic_int_set(&mouse->has_seen_links, FALSE);
    if (GST_EVENT_TYPE(event) != GST_EVENT_NAVIGATION || !is_enabled(settings))
        return;
    g_atomic_int_set(&mouse->has_window, TRUE);
    Input input = {.kind = kind_of(event), .time = g_get_monotonic_time()};
    if (input.kind == INPUT_NONE)
        return;
    if (input.kind <= INPUT_RELEASE &&
        (!gst_navigation_event_get_coordinates(event, &input.x, &input.y) ||
         !isfinite(input.x + input.y)))
        return;
    /* Asking at once gets the frame that is closest to the one on the screen. */
    if ((input.kind == INPUT_PRESS || input.kind == INPUT_PAUSE) && !request_frame(mouse))
        return;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mouse->lock);
    Input *last = g_queue_peek_tail(&mouse->inputs);
    if (last && last->kind == INPUT_MOVE && input.kind == INPUT_MOVE)
        *last = input;
    else if (mouse->inputs.length >= MAX_INPUTS)
        return;
    /* The X sinks send the latest motion before the presses that came earlier. */
    else if (last && last->kind == INPUT_MOVE && input.kind == INPUT_PRESS)
        g_queue_insert_before(&mouse->inputs, mouse->inputs.tail, g_memdup2(&input, sizeof input));
    else
        g_queue_push_tail(&mouse->inputs, g_memdup2(&input, sizeof input));
}

/* The held picture */

G_GNUC_PRINTF(3, 4) static void say(Pm2dMouse *mouse, Pm2dTone tone, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_free(mouse->drawing.message);
    mouse->drawing.message = g_utf8_make_valid(text, -1);
    mouse->drawing.tone = tone;
}

static void resume(Pm2dMouse *mouse)
{
    pm2d_held_frame_clear(&mouse->held);
    reticle_scratch_clear(&mouse->memory);
    gst_clear_buffer(&mouse->results);
    mouse->is_dragging = mouse->awaits_confirmation = false;
    g_free(mouse->drawing.message);
    mouse->drawing = (Pm2dMouseDrawing){0};
}

/* Holds this picture if it comes with the matcher's frame. */
static bool hold(Pm2dMouse *mouse, GstBuffer *buffer, const ReticleImage *picture,
                 ReticleError *error)
{
    if (!pm2d_held_frame_read(buffer, &mouse->held))
        return true;
    mouse->picture = *picture;
    mouse->picture.data = reticle_scratch_reserve(&mouse->memory, (size_t)picture->height,
                                                  (size_t)picture->stride, error);
    if (!mouse->picture.data) {
        resume(mouse);
        return false;
    }
    reticle_convert_copy(picture, &mouse->picture);
    mouse->results =
        gst_buffer_copy_region(buffer, GST_BUFFER_COPY_META, 0, gst_buffer_get_size(buffer));
    return true;
}

static guint count_models(GstBuffer *results)
{
    const GstReticleOutlineMeta *meta = gst_reticle_outlines_get(results);
    return meta ? meta->n_models : 0;
}

static void say_paused(Pm2dMouse *mouse)
{
    say(mouse, PM2D_TONE_PLAIN, "Paused. Esc shows the live picture");
}

/* Jobs */

static void start_job(Pm2dMouse *mouse, const Pm2dMouseSettings *settings, Pm2dJobRequest request)
{
    request.name = settings->model_name;
    request.save_path = settings->save_path;
    mouse->job = pm2d_job_start(mouse->overlay, &mouse->held, request);
    mouse->awaits_confirmation = false;
    say(mouse, PM2D_TONE_PLAIN, request.kind == PM2D_JOB_TEACH ? "Teaching..." : "Searching...");
}

/* The rectangle in the matcher's pixels, clipped to its frame. */
static ReticleRect rect_in_frame(const Pm2dMouse *mouse)
{
    const Pm2dHeldFrame *held = &mouse->held;
    int x[2], y[2];
    for (int end = 0; end < 2; end++) {
        /* Poses count from the first pixel's centre, and the pointer from its corner. */
        double u = mouse->drawing.x[end] - 0.5, v = mouse->drawing.y[end] - 0.5;
        pm2d_held_frame_locate(held, &u, &v);
        x[end] = (int)fmin(fmax(round(u + 0.5), 0), held->width);
        y[end] = (int)fmin(fmax(round(v + 0.5), 0), held->height);
    }
    return (ReticleRect){MIN(x[0], x[1]), MIN(y[0], y[1]), abs(x[1] - x[0]), abs(y[1] - y[0])};
}

static void teach(Pm2dMouse *mouse, const Pm2dMouseSettings *settings)
{
    start_job(mouse, settings, (Pm2dJobRequest){PM2D_JOB_TEACH, .rect = rect_in_frame(mouse)});
}

static void end_drag(Pm2dMouse *mouse, const Pm2dMouseSettings *settings)
{
    if (settings->teach == PM2D_TEACH_OFF || reticle_rect_is_empty(rect_in_frame(mouse))) {
        resume(mouse);
    } else if (settings->teach == PM2D_TEACH_AT_ONCE || count_models(mouse->results) == 0) {
        teach(mouse, settings);
    } else {
        mouse->awaits_confirmation = true;
        say(mouse, PM2D_TONE_PLAIN, "Paused. Enter teaches this rectangle as \"%s\". Esc cancels",
            settings->model_name);
    }
}

static void end_click(Pm2dMouse *mouse, const Pm2dMouseSettings *settings)
{
    mouse->drawing.has_rectangle = false;
    double x = mouse->drawing.x[0], y = mouse->drawing.y[0];
    pm2d_held_frame_locate(&mouse->held, &x, &y);
    const bool is_inside = x >= 0 && y >= 0 && x < mouse->held.width && y < mouse->held.height;
    if (!settings->explain || !is_inside || count_models(mouse->results) == 0)
        resume(mouse);
    else
        start_job(mouse, settings,
                  (Pm2dJobRequest){PM2D_JOB_EXPLAIN, .x = floor(x), .y = floor(y)});
}

static guint count_named(GstBuffer *results, const char *name)
{
    g_autoptr(GArray) matches = gst_reticle_matches_read(results);
    guint n = 0;
    for (guint i = 0; i < matches->len; i++)
        n += g_strcmp0(g_array_index(matches, GstReticleMatch, i).model, name) == 0;
    return n;
}

static void report_taught(Pm2dMouse *mouse, const Pm2dMouseSettings *settings, gint64 now)
{
    const guint n_found = count_named(mouse->results, settings->model_name);
    g_autofree char *saved =
        settings->save_path ? g_strconcat(" and saved it as ", settings->save_path, NULL) : NULL;
    say(mouse, n_found ? PM2D_TONE_GOOD : PM2D_TONE_BAD,
        "Taught \"%s\"%s. It finds %u part%s in this frame. Delete forgets it",
        settings->model_name, saved ? saved : "", n_found, n_found == 1 ? "" : "s");
    if (n_found)
        mouse->resume_time = now + SUCCESS_TIME;
}

static void report(Pm2dMouse *mouse, const Pm2dMouseSettings *settings,
                   const Pm2dJobOutcome *outcome, gint64 now)
{
    mouse->resume_time = now + HOLD_TIME;
    if (outcome->results)
        gst_buffer_replace(&mouse->results, outcome->results);
    if (outcome->error.code != RETICLE_ERROR_NONE) {
        say(mouse, PM2D_TONE_BAD, "Paused: %s", outcome->error.message);
    } else if (outcome->kind == PM2D_JOB_TEACH) {
        report_taught(mouse, settings, now);
    } else if (outcome->kind == PM2D_JOB_FORGET) {
        say(mouse, PM2D_TONE_GOOD, "Forgot the taught model");
        mouse->resume_time = now + SUCCESS_TIME;
    } else {
        say_paused(mouse);
    }
}

/* The live picture may have returned meanwhile, and then there is nothing to show. */
static void finish_job(Pm2dMouse *mouse, const Pm2dMouseSettings *settings, gint64 now)
{
    const Pm2dJobOutcome *outcome = mouse->job ? pm2d_job_outcome(mouse->job) : NULL;
    if (!outcome)
        return;
    mouse->has_taught =
        (mouse->has_taught || outcome->has_model) && outcome->kind != PM2D_JOB_FORGET;
    if (mouse->held.matcher)
        report(mouse, settings, outcome, now);
    g_clear_pointer(&mouse->job, pm2d_job_free);
}

/* Inputs */

static void move_corner(Pm2dMouse *mouse, const Pm2dMouseSettings *settings, const Input *input)
{
    Pm2dMouseDrawing *drawing = &mouse->drawing;
    drawing->x[1] = input->x;
    drawing->y[1] = input->y;
    const bool is_click = hypot(input->x - drawing->x[0], input->y - drawing->y[0]) <=
                          CLICK_REACH * hypot(mouse->picture.width, mouse->picture.height);
    drawing->has_rectangle = !is_click && settings->teach != PM2D_TEACH_OFF;
    if (input->kind == INPUT_MOVE)
        return;
    mouse->is_dragging = false;
    if (is_click)
        end_click(mouse, settings);
    else
        end_drag(mouse, settings);
}

/* Acts on an input while the picture is held. */
static void handle(Pm2dMouse *mouse, const Pm2dMouseSettings *settings, const Input *input,
                   bool was_held)
{
    switch (input->kind) {
    case INPUT_PRESS:
        mouse->is_dragging = true;
        mouse->awaits_confirmation = mouse->drawing.has_rectangle = false;
        mouse->drawing.x[0] = mouse->drawing.x[1] = input->x;
        mouse->drawing.y[0] = mouse->drawing.y[1] = input->y;
        say_paused(mouse);
        break;
    case INPUT_MOVE:
    case INPUT_RELEASE:
        move_corner(mouse, settings, input);
        break;
    case INPUT_PAUSE:
        if (was_held)
            resume(mouse);
        else
            say_paused(mouse);
        break;
    case INPUT_CONFIRM:
        teach(mouse, settings);
        break;
    case INPUT_FORGET:
        mouse->drawing.has_rectangle = mouse->is_dragging = false;
        start_job(mouse, settings, (Pm2dJobRequest){.kind = PM2D_JOB_FORGET});
        break;
    default:
        resume(mouse);
    }
}

/* Whether the input means anything in the present state. One that has waited while no frames flowed
 * is of a picture that is long gone. */
static bool applies(const Pm2dMouse *mouse, const Pm2dMouseSettings *settings, const Input *input,
                    gint64 now)
{
    if (now - input->time > HOLD_TIME)
        return false;
    switch (input->kind) {
    case INPUT_MOVE:
    case INPUT_RELEASE:
        return mouse->is_dragging;
    case INPUT_CONFIRM:
        return mouse->awaits_confirmation && settings->teach != PM2D_TEACH_OFF;
    case INPUT_FORGET:
        return mouse->has_taught && settings->teach != PM2D_TEACH_OFF;
    case INPUT_CANCEL:
        return mouse->held.matcher != NULL;
    default:
        return true;
    }
}

static Input *pop_input(Pm2dMouse *mouse)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mouse->lock);
    return g_queue_pop_head(&mouse->inputs);
}

static void put_back(Pm2dMouse *mouse, Input *input)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mouse->lock);
    g_queue_push_head(&mouse->inputs, input);
}

/* Drops the inputs up to the last that cancels, and returns whether there is one. */
static bool pop_cancel(Pm2dMouse *mouse)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mouse->lock);
    guint n_dropped = 0, position = 1;
    for (const GList *item = mouse->inputs.head; item; item = item->next, position++)
        if (((const Input *)item->data)->kind == INPUT_CANCEL)
            n_dropped = position;
    for (guint i = 0; i < n_dropped; i++)
        g_free(g_queue_pop_head(&mouse->inputs));
    return n_dropped > 0;
}

/* Inputs wait in their queue while a job runs, and until the matcher's frame has come. */
static bool handle_inputs(Pm2dMouse *mouse, const Pm2dMouseSettings *settings, GstBuffer *buffer,
                          const ReticleImage *picture, gint64 now, ReticleError *error)
{
    while (!mouse->job) {
        g_autofree Input *input = pop_input(mouse);
        if (!input)
            break;
        if (!applies(mouse, settings, input, now))
            continue;
        const bool was_held = mouse->held.matcher != NULL;
        if (!was_held && !hold(mouse, buffer, picture, error))
            return false;
        if (!mouse->held.matcher) {
            /* A leaky queue may have dropped the frame that was asked for. */
            if (request_frame(mouse))
                put_back(mouse, g_steal_pointer(&input));
            break;
        }
        mouse->resume_time = now + HOLD_TIME;
        handle(mouse, settings, input, was_held);
    }
    return true;
}

/* A matcher with no model finds nothing, so a window says how to give it one. */
static void update_hint(Pm2dMouse *mouse, const Pm2dMouseSettings *settings, GstBuffer *buffer)
{
    g_clear_pointer(&mouse->drawing.message, g_free);
    const bool is_wanted =
        settings->teach == PM2D_TEACH_AT_ONCE ||
        (settings->teach == PM2D_TEACH_CONFIRM && g_atomic_int_get(&mouse->has_window));
    if (is_wanted && gst_reticle_outlines_get(buffer) && count_models(buffer) == 0)
        say(mouse, PM2D_TONE_PLAIN, "Drag a rectangle around a part to teach it. Space pauses");
}

GstBuffer *pm2d_mouse_update(Pm2dMouse *mouse, const Pm2dMouseSettings *settings, GstBuffer *buffer,
                             const ReticleImage *picture, ReticleError *error)
{
    if (is_enabled(settings) &&
        g_atomic_int_compare_and_exchange(&mouse->has_seen_links, FALSE, TRUE))
        pm2d_correct_borders(GST_BASE_TRANSFORM_SRC_PAD(mouse->overlay));
    const gint64 now = g_get_monotonic_time();
    finish_job(mouse, settings, now);
    if (!handle_inputs(mouse, settings, buffer, picture, now, error))
        return NULL;
    const gint64 resume_time = mouse->resume_time + (mouse->job ? JOB_TIME : 0);
    if ((mouse->job && pop_cancel(mouse)) || (mouse->held.matcher && now > resume_time))
        resume(mouse);
    if (!mouse->held.matcher) {
        update_hint(mouse, settings, buffer);
        return buffer;
    }
    reticle_convert_copy(&mouse->picture, picture);
    return mouse->results;
}

void pm2d_mouse_draw(const Pm2dMouse *mouse, const ReticleImage *picture)
{
    if (mouse->drawing.message)
        pm2d_draw_mouse(&mouse->drawing,
                        mouse->results ? pm2d_explanation_of(mouse->results) : NULL, picture);
}

Pm2dMouse *pm2d_mouse_new(GstElement *overlay)
{
    Pm2dMouse *mouse = g_new0(Pm2dMouse, 1);
    mouse->overlay = overlay;
    g_mutex_init(&mouse->lock);
    return mouse;
}

void pm2d_mouse_reset(Pm2dMouse *mouse)
{
    g_clear_pointer(&mouse->job, pm2d_job_free);
    resume(mouse);
    g_atomic_int_set(&mouse->has_seen_links, FALSE);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mouse->lock);
    g_queue_clear_full(&mouse->inputs, g_free);
}

void pm2d_mouse_free(Pm2dMouse *mouse)
{
    pm2d_mouse_reset(mouse);
    g_mutex_clear(&mouse->lock);
    g_free(mouse);
}
