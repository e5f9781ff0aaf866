/* Parses version 2 of the SIMPLON stream. */
#pragma once

#include "message.h"

/* Fills a message that message_parse() has initialised. */
bool v2_parse(Message *message, GBytes *bytes, const char *channel, ReticleError *error);
