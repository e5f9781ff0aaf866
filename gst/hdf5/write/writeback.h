/* Sends a growing file to the disk in the background, so that its final sync has little to do. */
#pragma once

#include <sys/types.h>

typedef struct Writeback Writeback;

/* `descriptor` must stay open until writeback_free(). */
Writeback *writeback_new(int descriptor);
void writeback_free(Writeback *writeback);

/* Says that the file has grown to `size` bytes. It never waits for the disk. */
void writeback_extend(Writeback *writeback, off_t size);
