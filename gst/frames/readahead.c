/* Loads, checks and decodes batches of frame files. */
#include "readahead.h"

#include "core/parallel.h"
#include "memory/pool.h"

/* The files of a batch hold no more than about this many bytes, and so do its decoded frames. */
#define MAX_BATCH_BYTES ((size_t)512 << 20)

static void drop_batch(ReadAhead *self)
{
    for (int i = 0; i < self->length; i++)
        gst_clear_buffer(&self->files[i].buffer);
    self->length = self->n_taken = self->n_decoded = 0;
}

void read_ahead_clear(ReadAhead *self)
{
    drop_batch(self);
    for (int i = 0; i < self->capacity; i++)
        gst_reticle_frame_file_clear(&self->files[i].file);
    g_free(self->files);
    *self = (ReadAhead){0};
}

static size_t frame_size(const FrameHeader *header)
{
    return (size_t)header->width * (size_t)header->height *
           reticle_format_info(header->format)->size;
}

static int limit_by_size(int n, size_t size)
{
    return (int)CLAMP(MAX_BATCH_BYTES / MAX(size, 1), 1, (size_t)MIN(n, READ_AHEAD_MAX_FILES));
}

int read_ahead_batch_size(const ReadAhead *self)
{
    int n = reticle_parallel_slots(self->n_threads);
    if (self->first->has_md5 && !self->ignore_md5)
        n = (n + RETICLE_MD5_LANES - 1) / RETICLE_MD5_LANES * RETICLE_MD5_LANES;
    return limit_by_size(n, self->first->data.size);
}

static bool check_shape(const ReadAhead *self, const FrameHeader *header, ReticleError *error)
{
    const FrameHeader *first = self->first;
    if (header->width == first->width && header->height == first->height &&
        header->format == first->format)
        return true;
    return RETICLE_FAIL(error, INVALID, "it has %dx%d pixels of %s, but %s has %dx%d of %s",
                        header->width, header->height, reticle_format_info(header->format)->name,
                        self->first_path, first->width, first->height,
                        reticle_format_info(first->format)->name);
}

static void load_file(void *context, size_t index, int slot)
{
    const ReadAhead *self = context;
    ReadAheadFile *item = &self->files[index];
    item->error.code = item->md5_error.code = RETICLE_ERROR_NONE;
    item->is_loaded = gst_reticle_frame_file_load(&item->file, item->path, &item->error) &&
                      check_shape(self, &item->file.header, &item->error);
}

static void check_md5(const ReadAhead *self, int first)
{
    const FrameFile *files[RETICLE_MD5_LANES];
    ReticleError *errors[RETICLE_MD5_LANES];
    int n = 0;
    for (int i = first; i < MIN(first + RETICLE_MD5_LANES, self->length); i++) {
        ReadAheadFile *item = &self->files[i];
        if (item->is_loaded && item->file.header.has_md5) {
            files[n] = &item->file;
            errors[n++] = &item->md5_error;
        }
    }
    gst_reticle_frame_files_check_md5(files, errors, n);
}

/* The MD5s of a batch are computed while its first frames are decoded. Those tasks are the longest,
 * and so come first. */
typedef struct {
    const ReadAhead *self;
    int n_md5_tasks;
} Decoding;

static void run_task(void *context, size_t task, int slot)
{
    const Decoding *decoding = context;
    const ReadAhead *self = decoding->self;
    if ((int)task < decoding->n_md5_tasks) {
        check_md5(self, (int)task * RETICLE_MD5_LANES);
        return;
    }
    ReadAheadFile *item = &self->files[self->n_decoded + (int)task - decoding->n_md5_tasks];
    if (item->buffer)
        gst_reticle_frame_file_decode(&item->file, item->map.data, &item->error);
}

static void acquire_buffer(const ReadAhead *self, ReadAheadFile *item)
{
    item->buffer = gst_reticle_pool_acquire(self->pool, frame_size(self->first), &item->error);
    if (item->buffer && !gst_buffer_map(item->buffer, &item->map, GST_MAP_WRITE)) {
        reticle_error_set(&item->error, RETICLE_ERROR_NO_MEMORY, "cannot map a buffer");
        gst_clear_buffer(&item->buffer);
    }
}

/* Returns the batch's next file, after decoding it and those that the other threads can take. */
static ReadAheadFile *decode_next(ReadAhead *self)
{
    g_assert(self->n_taken < self->length);
    if (self->n_taken < self->n_decoded)
        return &self->files[self->n_taken];
    const int n =
        limit_by_size(MIN(reticle_parallel_slots(self->n_threads), self->length - self->n_decoded),
                      frame_size(self->first));
    ReadAheadFile *items = self->files + self->n_decoded;
    for (int i = 0; i < n; i++)
        if (items[i].is_loaded)
            acquire_buffer(self, &items[i]);
    Decoding decoding = {self, 0};
    if (self->n_decoded == 0 && !self->ignore_md5)
        decoding.n_md5_tasks = (self->length + RETICLE_MD5_LANES - 1) / RETICLE_MD5_LANES;
    reticle_parallel_for(self->n_threads, (size_t)decoding.n_md5_tasks + (size_t)n, run_task,
                         &decoding);
    for (int i = 0; i < n; i++) {
        if (items[i].buffer)
            gst_buffer_unmap(items[i].buffer, &items[i].map);
        /* A wrong digest explains whatever the decoder has found. */
        if (items[i].md5_error.code != RETICLE_ERROR_NONE)
            reticle_error_set(&items[i].error, items[i].md5_error.code,
                              "%s (ignore-md5 turns this check off)", items[i].md5_error.message);
        if (items[i].error.code != RETICLE_ERROR_NONE)
            gst_clear_buffer(&items[i].buffer);
    }
    self->n_decoded += n;
    return items;
}

void read_ahead_load(ReadAhead *self, const char *const *paths, int n_paths)
{
    drop_batch(self);
    if (n_paths > self->capacity) {
        self->files = g_renew(ReadAheadFile, self->files, (gsize)n_paths);
        while (self->capacity < n_paths)
            self->files[self->capacity++] = (ReadAheadFile){0};
    }
    self->length = n_paths;
    for (int i = 0; i < n_paths; i++)
        self->files[i].path = paths[i];
    reticle_parallel_for(self->n_threads, (size_t)n_paths, load_file, self);
}

bool read_ahead_is_next(ReadAhead *self, const char *path, bool must_be_sound)
{
    if (self->n_taken == self->length || self->files[self->n_taken].path != path)
        return false;
    return !must_be_sound || decode_next(self)->buffer;
}

GstBuffer *read_ahead_take(ReadAhead *self, const FrameHeader **header, ReticleError *error)
{
    ReadAheadFile *item = decode_next(self);
    self->n_taken++;
    *header = &item->file.header;
    if (!item->buffer) {
        *error = item->error;
        reticle_error_prefix(error, "%s", item->path);
    }
    return g_steal_pointer(&item->buffer);
}
