/* The parsers of the frame formats, for framefile.c.
 *
 * Each takes the whole file, which starts as its format does, and fills a header that has been
 * initialised. It checks that the file holds the pixels, as far as it can without decoding them.
 * `error` is never NULL, and its message leaves the file's name to the caller. A file that may only
 * be unfinished gives RETICLE_ERROR_DAMAGED. */
#pragma once

#include "frameio/header.h"

bool cbf_parse(ByteSpan file, FrameHeader *header, ReticleError *error);
bool edf_parse(ByteSpan file, FrameHeader *header, ReticleError *error);
bool npy_parse(ByteSpan file, FrameHeader *header, ReticleError *error);
bool smv_parse(ByteSpan file, FrameHeader *header, ReticleError *error);
bool tiff_parse(ByteSpan file, FrameHeader *header, ReticleError *error);

/* Decodes a file that tiff_parse() has accepted into a packed image. */
bool tiff_decode(const FrameHeader *header, const ReticleImage *image, ReticleError *error);

/* Reads the "# Name value" lines that a PILATUS or an EIGER puts in its CBF and TIFF files. The
 * header's format must be set. */
void pilatus_read_header(const char *text, FrameHeader *header);

#define SEVERAL_FRAMES "it holds more than one frame, and only files of one frame can be read"
