/* What reading and writing an avatar file share. docs/avatars.md describes it. */
#pragma once

#include "formats/safetensors.h"
#include "renderers/avatar/avatar_readers.h"

#define AVATAR_FORMAT_NAME "plait-avatar"
#define AVATAR_REST_NUMBERS 10

static const avatar_field avatar_material_fields[] = {{"albedos", AVATAR_ALBEDO, 3},
                                                      {"normals", AVATAR_NORMAL, 3},
                                                      {"transfer", AVATAR_TRANSFER, ENVIRONMENT_TERMS},
                                                      {"roughness", AVATAR_ROUGHNESS, 1},
                                                      {"specular", AVATAR_SPECULAR, 1},
                                                      {"metallic", AVATAR_METALLIC, 1}};

_Static_assert(sizeof(mesh_placement) == AVATAR_REST_NUMBERS * sizeof(float), "a bone's rest is stored as it is");
