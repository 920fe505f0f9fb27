/* The lines and words of OBJ and MTL files. They are cut in place. */
#pragma once

#include "formats/decimal.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

static inline char *skip_blanks(char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

/* Joins lines that end in a backslash, but for comments, where that ends a Windows folder. Trims the result, which is
 * NULL at the end. */
static inline char *take_line(char **text)
{
    char *line = *text;
    char *end = line;
    if (!*line)
        return NULL;
    for (;;) {
        end += strcspn(end, "\r\n");
        *text = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        if (end == line || end[-1] != '\\' || *skip_blanks(line) == '#')
            break;
        memset(end - 1, ' ', (size_t)(*text - end + 1));
    }
    while (end > line && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    *end = '\0';
    return skip_blanks(line);
}

static inline char *take_word(char **line)
{
    char *word = *line;
    char *end = word + strcspn(word, " \t");
    *line = skip_blanks(end);
    *end = '\0';
    return word;
}

/* As many finite numbers as there are, up to `most`. */
static inline int take_numbers(char **line, int most, float *values)
{
    int count = 0;
    for (; count < most; count++) {
        double value;
        const char *end = decimal_parse(*line, &value);
        if (!end || (*end != ' ' && *end && *end != '\t' && *end != '#') || !isfinite((float)value))
            break;
        values[count] = (float)value;
        *line = skip_blanks(*line + (end - *line));
    }
    return count;
}
