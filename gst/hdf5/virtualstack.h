/* A stack that is an HDF5 virtual dataset: its planes are mapped to other datasets, its sources. */
#pragma once

#include "stack.h"

/* Opens the dataset at `path` in `file` as a stack of either kind. */
typedef bool (*StackOpenFunc)(Stack *stack, const char *file, const char *path,
                              StackOptions options, ReticleError *error);

/* Completes a stack whose dataset is open and whose shape is known. `properties` is the dataset's
 * creation property list. Sources are opened later, with `open_source`, when they are needed, and
 * errors in them name the source's file. */
bool virtual_stack_init(Stack *stack, hid_t properties, StackOpenFunc open_source,
                        ReticleError *error);
