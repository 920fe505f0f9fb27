/* The text of an OBJ file, turned into numbers a stretch at a time on all threads. What they mean is for the caller. */
#pragma once

#include "base/memory.h"

#include <plait/renderer.h>

/* The first three also number the parts of a face's corner. */
typedef enum obj_kind {
    OBJ_POSITION,
    OBJ_COORDINATES,
    OBJ_NORMAL,
    OBJ_FACE,
    OBJ_MATERIAL,
    OBJ_LIBRARY,
    OBJ_OTHER,
} obj_kind;

#define OBJ_LIST_COUNT OBJ_FACE
#define OBJ_NO_INDEX INT64_MIN

typedef struct obj_corner {
    int64_t indices[OBJ_LIST_COUNT]; /* as written */
} obj_corner;

/* One line. */
typedef struct obj_statement {
    obj_kind kind;
    bool is_broken; /* a face has something else in place of an index */
    size_t count;   /* of its numbers or corners */
    char *rest;     /* the text after those */
    float numbers[6];
} obj_statement;

/* The corners are a face's. */
typedef bool obj_receiver(void *context, const obj_statement *statement, const obj_corner *corners);

/* Calls `receive` for each line in turn, until that fails and fills `error`, which then gets the line's number. */
bool obj_read_statements(const char *path, const plait_threads *threads, obj_receiver *receive, void *context,
                         plait_error *error);
