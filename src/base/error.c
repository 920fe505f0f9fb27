#include "base/error.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    LONGEST_WORD = 64
};

void error_set(plait_error *error, bool bad_argument, const char *format, ...)
{
    if (!error)
        return;
    /* Libraries that decode files report a lack of memory as damage. */
    bool lacked_memory = errno == ENOMEM && !bad_argument;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    size_t length = strlen(error->message);
    if (lacked_memory && !strstr(error->message, "memory"))
        snprintf(error->message + length, sizeof error->message - length, " (or else memory ran out)");
    errno = lacked_memory ? 0 : errno;
    error->bad_argument = bad_argument;
}

void error_prefix(plait_error *error, const char *format, ...)
{
    if (!error)
        return;
    plait_error inner = *error;
    char context[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    error_set(error, inner.bad_argument, "%s: %s", context, inner.message);
}

/* Levenshtein's, ignoring case. */
static size_t edit_distance(const char *typed, const char *known)
{
    size_t length = strnlen(typed, LONGEST_WORD);
    size_t row[LONGEST_WORD + 1];
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *known; known++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t replace = diagonal + (tolower((unsigned char)typed[i - 1]) != tolower((unsigned char)*known));
            size_t skip = (row[i] < row[i - 1] ? row[i] : row[i - 1]) + 1;
            diagonal = row[i];
            row[i] = replace < skip ? replace : skip;
        }
    }
    return row[length];
}

word_list list_words(const char *const *words)
{
    word_list list = {""};
    for (size_t used = 0; *words; used = strlen(list.text))
        snprintf(list.text + used, sizeof list.text - used, "%s%s", used ? ", " : "", *words++);
    return list;
}

void error_unknown(plait_error *error, const char *what, const char *word, const char *const *known)
{
    if (!known[0]) {
        error_set(error, false, "unknown %s \"%.64s\"; it takes none", what, word);
        return;
    }
    const char *nearest = known[0];
    word_list list = list_words(known);
    for (const char *const *candidate = known; *candidate; candidate++)
        if (edit_distance(word, *candidate) < edit_distance(word, nearest))
            nearest = *candidate;
    if (2 * edit_distance(word, nearest) > strlen(nearest) + 1)
        error_set(error, false, "unknown %s \"%.64s\" (known: %s)", what, word, list.text);
    else
        error_set(error, false, "unknown %s \"%.64s\"; did you mean \"%s\"? (known: %s)", what, word, nearest,
                  list.text);
}

int find_word(const char *what, const char *word, const char *const *known, plait_error *error)
{
    for (int index = 0; known[index]; index++)
        if (strcmp(word, known[index]) == 0)
            return index;
    error_unknown(error, what, word, known);
    return -1;
}

void note(const plait_notes *notes, const char *format, ...)
{
    if (!notes || !notes->receive)
        return;
    plait_error text;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text.message, sizeof text.message, format, arguments);
    va_end(arguments);
    notes->receive(notes->user, text.message);
}
