/* A stack that stores its own pixels, contiguously or in chunks. */
#pragma once

#include "stack.h"

/* Completes a stack whose dataset is open and whose shape is known. `properties` is the dataset's
 * creation property list, and `path` its path in the file. */
bool plain_stack_init(Stack *stack, hid_t properties, const char *path, ReticleError *error);
