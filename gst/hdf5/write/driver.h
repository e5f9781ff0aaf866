/* An HDF5 file driver that changes the file only from one readable state to the next.
 *
 * HDF5 has no journal. It rewrites metadata in place and in any order, so a process that dies or
 * runs out of space during a flush leaves a file that cannot be read. SWMR (single writer, multiple
 * readers) orders those writes, but allows no new objects, and a killed SWMR writer leaves a file
 * that needs h5clear.
 *
 * This driver holds everything that HDF5 writes in memory. Only driver_commit() writes that to the
 * file, in this order:
 *
 * 1. The new blocks, to which nothing in the file points yet. Only this step needs more space.
 * 2. The superblock, which has the file's size.
 * 3. The changed chunks and chunk indexes. These have only gained rows and entries.
 * 4. The changed object headers, which have the links and the datasets' shapes.
 *
 * Space is never used twice, and each block is written in one step that a signal cannot divide.
 * HDF5 sees no failure from the disk, so it can always close the file. Errors do not name the
 * file. */
#pragma once

#include "../h5.h"

typedef struct Driver Driver;

/* `descriptor` is an empty file, open for reading and writing, and stays the caller's. */
Driver *driver_new(int descriptor);
/* HDF5 must have closed the file. What was not committed is dropped. */
void driver_free(Driver *driver);

/* Creates the HDF5 file. The caller holds the HDF5 lock. */
H5Id driver_create_file(Driver *driver, hid_t creation_properties, ReticleError *error);

/* A commit writes object headers in the order of their stages, which are 0 by default. This sets
 * the stage of the objects that are created from here on. */
void driver_set_stage(Driver *driver, int stage);

/* Says that chunks of at least `size` bytes in all come next. A file system that can allocate their
 * space at once then need not do so page by page. */
void driver_reserve(Driver *driver, size_t size);

/* Writes a chunk and its Fletcher-32 checksum to the end of the file, without the HDF5 lock and
 * without a copy. A failure leaves the file as it was, so a commit may follow. */
bool driver_write_chunk(Driver *driver, const void *bytes, size_t size, ReticleError *error);

/* Enters the chunk that was written last into a dataset's index. `skipped` is its mask of skipped
 * filters. The caller holds the HDF5 lock. */
bool driver_index_chunk(Driver *driver, hid_t dataset, const hsize_t *offset, uint32_t skipped,
                        ReticleError *error);

/* Writes what HDF5 has flushed. The caller need not hold the HDF5 lock. After a failure, the file
 * has at least the contents of the commit before. */
bool driver_commit(Driver *driver, ReticleError *error);
