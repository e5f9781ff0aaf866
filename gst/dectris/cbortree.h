/* Reads CBOR into a tree of Jansson values, so that both stream versions use the same accessors.
 * libcbor's own tree is not used: it copies byte strings, which hold the pixels, and has no limit
 * on its depth. */
#pragma once

#include "message.h"

/* Sets `*complete` to whether the bytes were exactly one valid item. If they were not, sets `error`
 * and returns the part of the tree that was read, or NULL. */
json_t *cbor_tree_read(GBytes *bytes, bool *complete, ReticleError *error);

/* If `value` is a tagged item, returns its content and sets `*tag`. Otherwise returns NULL and sets
 * `*tag` to 0. */
const json_t *cbor_tree_untag(const json_t *value, gint64 *tag);

/* If `value` is a byte string, returns it as a slice of `bytes`, from which the tree was read,
 * or as a copy if it is in chunks. Otherwise returns NULL. */
GBytes *cbor_tree_bytes(const json_t *value, GBytes *bytes);
