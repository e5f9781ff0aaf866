/* Reads the frames of one input of `reticle match`: a picture, a video, a URI or a camera. */
#pragma once

#include "imageio/reader.h"
#include "tools/cli/pipeline.h"

/* To initialise one, zero it. */
typedef struct {
    PictureFile *picture; /* NULL for any other input */
    unsigned n_pages_read;
    Pipeline pipeline; /* decodes any other input; its `error` also serves a picture */
    bool is_live;
    int pipe;         /* the descriptor of a named pipe, or 0 */
    guint64 n_frames; /* returned so far; stays 0 for a picture of one page */
} Input;

/* Returns the arguments, with each folder replaced by the pictures in it. Those are sorted by name,
 * with numbers in numerical order. */
GStrv input_list(char *const *arguments, ReticleError *error);

/* Whether the name has the extension of a picture. */
bool input_names_picture(const char *name);

/* Checks a launch line, and returns the files that its elements have as their `location`. */
GStrv input_list_launch_line(const char *line, ReticleError *error);

/* Opens a file, a URI or a camera, or with `is_launch_line` the source elements that `name`
 * describes. A failure, now or later, is recorded in `pipeline.error`. */
void input_open(Input *input, const char *name, bool is_launch_line);
void input_clear(Input *input);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Input, input_clear)

/* Returns the next frame, or NULL at the end, after a failure and after Ctrl-C. */
GstSample *input_next(Input *input);

/* Returns the number of pages, or estimates the number of frames from the duration of one. Returns
 * 0 if it is unknown. */
guint64 input_length(const Input *input, GstSample *frame);

/* Makes a frame of a picture, and may take over its planes. */
GstSample *input_frame_of(Picture *picture, ReticleError *error);
