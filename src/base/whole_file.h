/* An output file that appears whole or not at all. Errors give the cause; the caller adds the file's name. */
#pragma once

#include "base/error.h"

#include <stdio.h>

typedef struct whole_file {
    FILE *stream;
    char *path;
    char *draft_path;
    bool named; /* the draft has a name already */
} whole_file;

bool whole_file_open(whole_file *file, const char *path, plait_error *error);
/* Whether it could be opened, so that a job can fail before its work. */
bool whole_file_check(const char *path, plait_error *error);
/* For JSON, which may have any name: a file that is there must be empty or have `key` near its start, since an input is
 * easily named by mistake. */
bool whole_file_check_kind(const char *path, const char *key, plait_error *error);
/* Puts the file in place if `keep` is true and every write worked, and otherwise leaves what was there. */
bool whole_file_close(whole_file *file, bool keep, plait_error *error);
