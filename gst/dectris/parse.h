/* Parses a message of either version of the SIMPLON stream. */
#pragma once

#include "message.h"

/* `parts` holds the GBytes of one ZeroMQ message. `channel` is a name, an index, or NULL for the
 * first channel. After a failure, `message` holds what was read up to there, and must still be
 * cleared. */
bool message_parse(Message *message, const GPtrArray *parts, const char *channel,
                   ReticleError *error);
