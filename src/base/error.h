/* Errors and notes. */
#pragma once

#include <plait/plait.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

PRINTF_LIKE(3) void error_set(plait_error *error, bool bad_argument, const char *format, ...);
PRINTF_LIKE(2) void error_prefix(plait_error *error, const char *format, ...);

/* Each is false, so that a function can `return fail(...)`. Macros, so that analysers see that too. */
#define fail(error, ...) (error_set(error, false, __VA_ARGS__), false)
#define fail_argument(error, ...) (error_set(error, true, __VA_ARGS__), false)
/* Puts "context: " before the message of an error from below. */
#define fail_in(error, ...) (error_prefix(error, __VA_ARGS__), false)

/* An error for a word that is not among `known` (which ends with NULL), with the nearest that is. */
void error_unknown(plait_error *error, const char *what, const char *word, const char *const *known);

/* The index of `word` in `known`, or -1 and that error. */
int find_word(const char *what, const char *word, const char *const *known, plait_error *error);

PRINTF_LIKE(2) void note(const plait_notes *notes, const char *format, ...);

#ifdef __cplusplus
}
#endif

typedef struct word_list {
    char text[512];
} word_list;

/* With commas between them. The words end with NULL. */
word_list list_words(const char *const *words);
