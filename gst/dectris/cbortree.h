/* CBOR as a tree of JSON values, in which byte strings stay where they are. libcbor's own tree
 * would copy them, and has no limit on its depth. */
#pragma once

#include "message.h"

/* After a failure it returns the maps and arrays that were begun, or NULL, and `*whole` is false.
 */
json_t *cbor_tree_read(GBytes *bytes, bool *whole, ReticleError *error);

/* What a tag holds, and its number in `*tag`. For any other value, NULL. */
const json_t *cbor_tree_untag(const json_t *value, gint64 *tag);

/* A byte string as a part of the bytes that were read. For any other value, NULL. */
GBytes *cbor_tree_bytes(const json_t *value, GBytes *bytes);
