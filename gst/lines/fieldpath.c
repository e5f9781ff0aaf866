#include "lines/fieldpath.h"

#define MAX_STEPS 16

/* The fields that a result has only when they apply, whatever the settings. */
static const char *const occasional_fields[] = {
    "count-doubt", "crossed",        "doubt",     "doubtful",     "mirrored",
    "overloads",   "partial-search", "timed-out", "work-limited", NULL};

static void path_clear(gpointer data)
{
    FieldPath *path = data;
    g_free(path->text);
    g_strfreev(path->steps);
}

GArray *field_paths_new(void)
{
    GArray *paths = g_array_new(FALSE, FALSE, sizeof(FieldPath));
    g_array_set_clear_func(paths, path_clear);
    return paths;
}

bool field_paths_add(GArray *paths, const char *text, ReticleError *error)
{
    if (!g_utf8_validate(text, -1, NULL))
        return RETICLE_FAIL(error, INVALID, "a field's name is not UTF-8");
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    g_auto(GStrv) steps = g_strsplit(trimmed, ".", MAX_STEPS + 1);
    if (!*steps || g_strv_length(steps) > MAX_STEPS ||
        g_strv_contains((const char *const *)steps, "") || strpbrk(trimmed, "{}[]*:|\"\r\n"))
        return RETICLE_FAIL(error, INVALID,
                            "\"%s\" is no field; write a name such as x, world.x or corners.0.1",
                            trimmed);
    const FieldPath path = {g_steal_pointer(&trimmed), g_steal_pointer(&steps)};
    g_array_append_val(paths, path);
    return true;
}

bool field_paths_add_list(GArray *paths, const char *list, ReticleError *error)
{
    /* The angle brackets are those in which a launch line has other lists. */
    g_auto(GStrv) items = g_strsplit_set(list, ",;<>", 0);
    const guint n_before = paths->len;
    for (char **item = items; *item; item++)
        if (*g_strstrip(*item) && !field_paths_add(paths, *item, error))
            return false;
    if (paths->len == n_before)
        return RETICLE_FAIL(error, INVALID, "the list is empty; write names such as frame,x,y");
    return true;
}

/* Whether `step` picks one value from the list. If so, `*picked` is a new reference to it, or NULL
 * for an index past the end. */
static bool pick(json_t *list, const char *step, json_t **picked)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *item = json_array_get(list, i);
        if (g_strcmp0(json_string_value(json_object_get(item, "name")), step) == 0) {
            *picked = json_incref(item);
            return true;
        }
    }
    guint64 index;
    if (g_str_equal(step, "length"))
        *picked = json_integer((json_int_t)json_array_size(list));
    else if (g_ascii_string_to_unsigned(step, 10, 0, G_MAXSIZE, &index, NULL))
        *picked = json_incref(json_array_get(list, index));
    else
        return false;
    return true;
}

static bool picks(json_t *list, const char *step)
{
    g_autoptr(json_t) picked = NULL;
    return json_is_array(list) && step && pick(list, step, &picked);
}

/* Returns the object in which the path starts, and its steps from there in `*steps`. Returns NULL
 * for a field of a match if there is no match. */
static json_t *start_of(const FieldPath *path, const LineSubject *subject, char ***steps)
{
    *steps = path->steps;
    json_t *first = json_object_get(subject->frame, path->steps[0]);
    if (!first)
        return json_object_get(subject->frame, "matches") ? subject->match : subject->frame;
    if (!g_str_equal(path->steps[0], "matches") || !path->steps[1] || picks(first, path->steps[1]))
        return subject->frame;
    *steps = path->steps + 1;
    return subject->match;
}

/* NOLINTBEGIN(misc-no-recursion): the depth is that of the result. */

static json_t *follow(json_t *value, char **steps)
{
    if (!value || !*steps)
        return json_incref(value);
    if (!json_is_array(value))
        return follow(json_object_get(value, *steps), steps + 1);
    g_autoptr(json_t) picked = NULL;
    if (pick(value, *steps, &picked))
        return follow(picked, steps + 1);
    g_autoptr(json_t) list = json_array();
    bool has_any = json_array_size(value) == 0 && !steps[1];
    for (size_t i = 0; i < json_array_size(value); i++) {
        json_t *item = follow(json_array_get(value, i), steps);
        has_any = has_any || item;
        json_array_append_new(list, item ? item : json_null());
    }
    return has_any ? g_steal_pointer(&list) : NULL;
}

static void select_in(json_t *from, char **steps, json_t *to);

/* Selects the steps in each item of the list `from`, into the list at `key` of `to`. */
static void select_in_items(json_t *from, char **steps, json_t *to, const char *key)
{
    if (!json_object_get(to, key))
        json_object_set_new(to, key, json_array());
    json_t *list = json_object_get(to, key);
    for (size_t i = 0; i < json_array_size(from); i++) {
        if (i == json_array_size(list))
            json_array_append_new(list, json_object());
        select_in(json_array_get(from, i), steps, json_array_get(list, i));
    }
}

static void select_in(json_t *from, char **steps, json_t *to)
{
    json_t *value = json_object_get(from, *steps);
    if (!value)
        return;
    if (picks(value, steps[1])) {
        g_autofree char *key = g_strjoinv(".", steps);
        g_autoptr(json_t) picked = follow(value, steps + 1);
        json_object_set_new(to, key, picked ? json_deep_copy(picked) : json_null());
    } else if (!steps[1] || json_is_null(value)) {
        json_object_set_new(to, *steps, json_deep_copy(value));
    } else if (json_is_array(value)) {
        select_in_items(value, steps + 1, to, *steps);
    } else if (json_is_object(value)) {
        if (!json_object_get(to, *steps))
            json_object_set_new(to, *steps, json_object());
        select_in(value, steps + 1, json_object_get(to, *steps));
    }
}

static void append_keys(GString *names, json_t *object)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", json_object_iter_key(at));
}

/* Returns the first step that `value` cannot take, or NULL. `names` gets the steps that it can. */
static const char *find_wrong_step(json_t *value, char **steps, GString *names)
{
    if (!value || !*steps || json_is_null(value) || g_strv_contains(occasional_fields, *steps))
        return NULL;
    if (json_is_array(value)) {
        g_autoptr(json_t) picked = NULL;
        if (pick(value, *steps, &picked))
            return find_wrong_step(picked, steps + 1, names);
        const char *wrong = find_wrong_step(json_array_get(value, 0), steps, names);
        for (size_t i = 0; wrong == *steps && i < json_array_size(value); i++) {
            const char *name = json_string_value(json_object_get(json_array_get(value, i), "name"));
            if (name)
                g_string_append_printf(names, ", %s", name);
        }
        return wrong;
    }
    if (json_object_get(value, *steps))
        return find_wrong_step(json_object_get(value, *steps), steps + 1, names);
    append_keys(names, value);
    return *steps;
}

/* NOLINTEND(misc-no-recursion) */

json_t *field_path_get(const FieldPath *path, const LineSubject *subject)
{
    char **steps;
    json_t *start = start_of(path, subject, &steps);
    return follow(start, steps);
}

void field_path_select(const FieldPath *path, const LineSubject *subject, json_t *line)
{
    char **steps;
    json_t *start = start_of(path, subject, &steps);
    if (subject->is_whole && start != subject->frame)
        select_in_items(json_object_get(subject->frame, "matches"), steps, line, "matches");
    else
        select_in(start, steps, line);
}

bool field_path_check(const FieldPath *path, const LineSubject *subject, ReticleError *error)
{
    char **steps;
    json_t *start = start_of(path, subject, &steps);
    g_autoptr(GString) names = g_string_new(NULL);
    const char *wrong = find_wrong_step(start, steps, names);
    if (!wrong)
        return true;
    if (wrong == path->steps[0] && start != subject->frame)
        append_keys(names, subject->frame);
    return RETICLE_FAIL(error, NOT_FOUND,
                        "the result has no field \"%s\": in place of \"%s\", %s%s", path->text,
                        wrong, names->len ? "there are " : "the path must end", names->str);
}
