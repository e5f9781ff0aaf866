/* The state of pm2dmatch that outlasts a frame and that any thread may change: its settings, the
 * models that it was taught, and the setup that they come to. */
#pragma once

#include "matchsetup.h"

typedef struct Pm2dStore Pm2dStore;

Pm2dStore *pm2d_store_new(void);
void pm2d_store_free(Pm2dStore *store);

/* A change takes effect at the next pm2d_store_refresh(). Setting `model` or `models` has the files
 * read again, and forgets what was taught. */
void pm2d_store_set(Pm2dStore *store, const char *name, const GValue *value);
void pm2d_store_get(Pm2dStore *store, const char *name, GValue *value);

/* There is a setup between these two. */
bool pm2d_store_start(Pm2dStore *store, ReticleError *error);
void pm2d_store_stop(Pm2dStore *store);

/* Makes a new setup if there is one. On failure, that one stays. */
bool pm2d_store_refresh(Pm2dStore *store, ReticleError *error);

/* A reference, or NULL. It never waits for a model to load. */
Pm2dSetup *pm2d_store_setup(Pm2dStore *store);

/* Asks for a model from a rectangle of the next frame. */
void pm2d_store_request(Pm2dStore *store, const char *name, ReticleRect rect);

bool pm2d_store_has_requests(Pm2dStore *store);

/* Serves the oldest request. Returns its name, or NULL if there is none; `taught` says how it went.
 */
char *pm2d_store_teach(Pm2dStore *store, const ReticleImage *frame, bool *taught,
                       ReticleError *error);

bool pm2d_store_forget(Pm2dStore *store, const char *name, ReticleError *error);
bool pm2d_store_save(Pm2dStore *store, const char *name, const char *path, ReticleError *error);
