/* A stack that stores its own pixels, contiguously or in chunks. */
#pragma once

#include "stack.h"

/* Completes a stack whose dataset is open and whose shape is known. `properties` is the dataset's
 * creation property list. */
bool plain_stack_init(Stack *stack, hid_t properties, ReticleError *error);
