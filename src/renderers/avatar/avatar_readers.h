/* Where avatars and takes come from. Each fills a zeroed result, which the caller frees even after a failure. Errors
 * give the cause without `path`. */
#pragma once

#include "formats/splat_cloud.h"
#include "renderers/avatar/avatar_model.h"

#define AVATAR_FILE_VERSION 1
#define AVATAR_DEFAULT_COUNT 200000

/* Whether it is a LAM zip or an avatar file. A model is not, though it can be made into an avatar. */
bool avatar_file_accepts(const char *path);
/* Any of the three below. Without `relit`, materials may be left out. */
bool avatar_read(const char *path, bool relit, const plait_threads *threads, avatar_model *model, plait_error *error);
/* The same outside a scene, with threads of its own. Its errors name the path. */
bool avatar_read_alone(const char *path, bool relit, avatar_model *model, plait_error *error);
bool avatar_check_output(const char *path, const char *input, plait_error *error);

bool avatar_lam_accepts(const char *path);
bool avatar_lam_read(const char *path, bool relit, const plait_threads *threads, avatar_model *model,
                     plait_error *error);

bool avatar_file_read(const char *path, avatar_model *model, plait_error *error);
bool avatar_file_write(const char *path, const avatar_model *model, plait_error *error);

/* Covers a model with about `count` Gaussians, and at least one for each triangle. */
bool avatar_make(const char *path, size_t count, bool relit, const plait_threads *threads, avatar_model *model,
                 plait_error *error);
/* Puts a capture's Gaussians in place of the model's. Each is bound and lit as the nearest of those was. */
bool avatar_wear(avatar_model *model, const splat_cloud *cloud, plait_error *error);

/* An expression file, a Live Link Face take, a glTF clip or an .npy of codes, which alone needs no rig. `fps` is for
 * files that state no rate; 0 means the usual one. */
bool avatar_take_read(const char *path, const avatar_rig *rig, int code_length, double fps, avatar_take *take,
                      plait_error *error);

/* With the colour of its first harmonic. */
avatar_gaussian avatar_gaussian_from(const splat_cloud *cloud, size_t index);
