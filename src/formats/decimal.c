#include "formats/decimal.h"

#include "base/memory.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

/* Below this, another digit still fits in 63 bits. */
#define MANTISSA_ROOM 100000000000000000
#define EXPONENT_ROOM 100000

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static const char *parse_non_finite(const char *text, double *value)
{
    static const struct {
        const char *word;
        double value;
    } spellings[] = {{"infinity", INFINITY}, {"inf", INFINITY}, {"1.#inf", INFINITY}, {"nan(ind)", NAN},
                     {"nan(snan)", NAN},     {"nan", NAN},      {"1.#qnan", NAN},     {"1.#ind", NAN}};
    for (int index = 0; index < COUNT_OF(spellings); index++) {
        const char *word = spellings[index].word;
        const char *next = text;
        for (; *word && (*next == *word || (*word >= 'a' && *next == *word - 'a' + 'A')); word++)
            next++;
        if (*word)
            continue;
        /* Older Windows programs pad these to the width of a number. */
        while (*next == '0')
            next++;
        *value = spellings[index].value;
        return next;
    }
    return NULL;
}

static double times_power_of_ten(int64_t mantissa, int exponent)
{
    static const double exact[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                   1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (abs(exponent) >= COUNT_OF(exact))
        return mantissa == 0 ? 0.0 : (double)mantissa * pow(10.0, exponent);
    return exponent <= 0 ? (double)mantissa / exact[-exponent] : (double)mantissa * exact[exponent];
}

/* What follows the "e". */
static const char *parse_exponent(const char *text, int *exponent)
{
    bool negative = *text == '-';
    text += negative || *text == '+';
    if (!is_digit(*text))
        return NULL;
    int magnitude = 0;
    for (; is_digit(*text); text++)
        if (magnitude < EXPONENT_ROOM)
            magnitude = magnitude * 10 + (*text - '0');
    *exponent += negative ? -magnitude : magnitude;
    return text;
}

static const char *parse_magnitude(const char *text, double *value)
{
    const char *next = text;
    int64_t mantissa = 0;
    int exponent = 0;
    for (; is_digit(*next); next++)
        if (mantissa < MANTISSA_ROOM)
            mantissa = mantissa * 10 + (*next - '0');
        else
            exponent++;
    bool has_point = *next == '.';
    for (next += has_point; is_digit(*next); next++)
        if (mantissa < MANTISSA_ROOM) {
            mantissa = mantissa * 10 + (*next - '0');
            exponent--;
        }
    /* Anywhere but in "1.#INF" and the like, a '#' starts a comment. */
    if (next == text + has_point || (*next == '#' && next[-1] == '.'))
        return parse_non_finite(text, value);
    if (*next == 'e' || *next == 'E')
        next = parse_exponent(next + 1, &exponent);
    *value = times_power_of_ten(mantissa, exponent);
    return next;
}

const char *decimal_parse(const char *text, double *value)
{
    /* Signs come at random, so they must not cost a branch. */
    static const double signs[] = {1.0, -1.0};
    bool negative = *text == '-';
    double magnitude = 0.0;
    const char *end = parse_magnitude(text + (negative | (*text == '+')), &magnitude);
    *value = magnitude * signs[negative];
    return end;
}
