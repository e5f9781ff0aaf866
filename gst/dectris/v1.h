/* Parses version 1 of the SIMPLON stream. */
#pragma once

#include "message.h"

/* Fills a message that message_parse() has initialised. */
bool v1_parse(Message *message, const GPtrArray *parts, ReticleError *error);
