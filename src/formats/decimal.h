/* Numbers in text. strtod is several times slower, and takes its decimal point from the locale. */
#pragma once

/* Reads the number that `text` starts with, or nan or inf in any of the ways that C libraries print them. Returns what
 * follows it, or NULL if there is none. The value may be off in a double's last bits, far below a float's. The text
 * must end in white space or a NUL. */
const char *decimal_parse(const char *text, double *value);
