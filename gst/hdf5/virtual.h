/* Virtual datasets, followed to their sources. HDF5 would read a missing source as the fill value
 * with no error, convert the pixels to the declared type, and decompress them. */
#pragma once

#include "stack.h"

bool virtual_open(Stack *stack, hid_t properties, ReticleError *error);

/* As stack_read() and stack_fetch(). Errors name the source's file. */
GstBuffer *virtual_read(Stack *stack, Plane plane, Reader *reader, GstReticleLayout *layout,
                        ReticleError *error);
void virtual_fetch(Stack *stack, Plane plane, bool in_order);

/* How much of a stack its files really hold. */
typedef struct {
    guint64 first_absent; /* the stack's size if all is there */
    guint64 end;          /* past the last frame that is there */
    ReticleError cause;   /* of the first absent one */
    bool being_written;
} Presence;

/* Opens each source of a channel once. Fails for one that is there and unusable. */
bool virtual_presence(Stack *stack, guint64 channel, Presence *presence, ReticleError *error);
