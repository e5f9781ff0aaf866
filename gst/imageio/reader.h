/* Reads the picture files of models, masks and scenes. A picture comes out upright, whatever its
 * depth and layout in the file. Errors leave the file's name to the caller. */
#pragma once

#include "imageio/picture.h"

/* An open picture file. Only a TIFF file can have more than one page. */
typedef struct PictureFile PictureFile;

PictureFile *picture_file_open(const char *path, ReticleError *error);
void picture_file_close(PictureFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PictureFile, picture_file_close)

unsigned picture_file_count_pages(const PictureFile *file);

/* Reads a page, counted from 0, into a zeroed `picture`. Clear that even after a failure. */
bool picture_file_read(PictureFile *file, unsigned page, Picture *picture, ReticleError *error);

/* Does the same for the first page of the file at `path`. */
bool picture_read(const char *path, Picture *picture, ReticleError *error);

/* Reads a picture's luma into `grey`, as U8 or U16. `mask` is its alpha, and has no data if it has
 * none. Zero both images first, and reticle_free() their
 * data afterwards, even on failure. */
bool picture_read_grey(const char *path, ReticleImage *grey, ReticleImage *mask,
                       ReticleError *error);
