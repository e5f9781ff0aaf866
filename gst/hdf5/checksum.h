/* Verifies the checksums of a file. From format version 2 on, HDF5's own checksums cover all the
 * metadata of our files, and each chunk ends in the checksum of HDF5's Fletcher-32 filter. Callers
 * hold the HDF5 lock, and add the file name to errors. */
#pragma once

#include "h5.h"

/* The bytes that the Fletcher-32 filter appends to a chunk. */
#define CHECKSUM_SIZE 4

/* Returns the bit of the Fletcher-32 filter in a chunk's mask of skipped filters, or 0 unless that
 * is the last filter of the dataset with these creation properties. */
unsigned checksum_filter_bit(hid_t properties);

/* Checks a stored chunk that ends in its checksum, and takes the checksum off `*size`. */
bool checksum_verify_chunk(const void *bytes, size_t *size, ReticleError *error);

/* If the file is ours and has checksums, checks everything in it but the frames and projections.
 * Without this, a damaged field would look like an absent one. `*unfinished` becomes true if the
 * file's writer has not completed it. */
bool checksum_verify_file(hid_t file, bool *unfinished, ReticleError *error);

/* Reads plane `index` of a dataset of the shape [n, y, x] as values of `type`. If the plane is
 * stored as hdf5sink stores projections, it is checked and decoded without a filter plugin. */
bool checksum_read_plane(hid_t dataset, hsize_t index, hid_t type, void *values,
                         ReticleError *error);
