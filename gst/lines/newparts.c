#include "lines/newparts.h"

/* A part is remembered until at least this many others have been seen since. */
#define N_REMEMBERED 100000

typedef struct {
    gint64 id;    /* the key */
    gint64 frame; /* that gave its line */
} Part;

void new_parts_clear(NewParts *parts)
{
    g_clear_pointer(&parts->recent, g_hash_table_unref);
    g_clear_pointer(&parts->older, g_hash_table_unref);
}

static void remember(NewParts *parts, Part part)
{
    if (!parts->recent || g_hash_table_size(parts->recent) >= N_REMEMBERED) {
        g_clear_pointer(&parts->older, g_hash_table_unref);
        parts->older = parts->recent;
        parts->recent = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    }
    g_hash_table_add(parts->recent, g_memdup2(&part, sizeof part));
}

bool new_parts_take(NewParts *parts, const LineSubject *subject, guint64 min_age)
{
    const json_t *id = json_object_get(subject->match, "id");
    const guint64 age = (guint64)json_integer_value(json_object_get(subject->match, "age"));
    if (!id || age < min_age)
        return false;
    const Part seen = {json_integer_value(id),
                       json_integer_value(json_object_get(subject->frame, "frame"))};
    const Part *known = parts->recent ? g_hash_table_lookup(parts->recent, &seen) : NULL;
    if (!known && parts->older)
        known = g_hash_table_lookup(parts->older, &seen);
    /* A part has each age in one frame only. A known id at that age in another frame is therefore
     * another part, of a matcher that was restarted. */
    const bool is_new = !known || (age == min_age && known->frame != seen.frame);
    remember(parts, is_new ? seen : *known);
    return is_new;
}
