/* Reads frames ahead of the streaming thread, on the pool's workers and on one thread of its own.
 *
 * The queue reports no errors. If it gives no frame, the source reads that frame itself, so every
 * failure is found in its turn, and in the files as they are then. Only one thread at a time may
 * call these functions. */
#pragma once

#include <gst/gst.h>

#include "meta/layout.h"

#define READ_QUEUE_MAX_LENGTH 5

typedef struct ReadQueue ReadQueue;

/* Returns the frame `number` and sets its layout, or returns NULL. Several threads call it at once.
 */
typedef GstBuffer *(*ReadFunc)(void *context, guint64 number, GstReticleLayout *layout);

/* Returns NULL if `n_threads`, of which 0 means all cores, allows only one thread, or if the system
 * has no thread to give. */
ReadQueue *read_queue_new(int n_threads, ReadFunc read, void *context);
void read_queue_free(ReadQueue *queue);

/* Returns how many frames keep the queue's threads busy. */
int read_queue_length(const ReadQueue *queue);

/* Waits for the frame `numbers[0]`, and returns what `read` gave for it. The other numbers, up to
 * the queue's length, are those that will be taken next. All other frames are dropped. */
GstBuffer *read_queue_take(ReadQueue *queue, const guint64 *numbers, int n_numbers,
                           GstReticleLayout *layout);

/* Drops every frame. `read` is not running on return, and is not called until the next take. */
void read_queue_empty(ReadQueue *queue);
