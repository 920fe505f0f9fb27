/* Binary records of one size are found by arithmetic. Text and lists are first scanned once, without converting
 * numbers, and marked at intervals, so that threads can start anywhere in those too. */
#include "formats/decimal.h"
#include "formats/ply.h"

enum {
    LONGEST_TOKEN = 512,
    SCAN_BYTES = 128,
};

_Static_assert(PLY_MAX_PROPERTIES * sizeof(double) <= PLY_WINDOW_BYTES, "a record without lists fits in the window");

static size_t position(const ply_cursor *cursor)
{
    return cursor->window_offset + cursor->used;
}

static size_t available(const ply_cursor *cursor)
{
    return cursor->filled - cursor->used;
}

static void move_to(ply_cursor *cursor, size_t offset)
{
    cursor->window_offset = offset;
    cursor->used = 0;
    cursor->filled = 0;
}

static bool refill(ply_cursor *cursor, plait_error *error)
{
    move_to(cursor, position(cursor));
    size_t left = cursor->end_offset - cursor->window_offset;
    cursor->filled = left < PLY_WINDOW_BYTES ? left : PLY_WINDOW_BYTES;
    /* So that every token ends inside the window. */
    cursor->window[cursor->filled] = '\n';
    return byte_source_read(&cursor->ply->source, cursor->window_offset, cursor->window, cursor->filled, error);
}

/* Brings this many bytes into the window, or all that are left. */
static inline bool look_ahead(ply_cursor *cursor, size_t bytes, plait_error *error)
{
    return available(cursor) >= bytes || cursor->window_offset + cursor->filled == cursor->end_offset ||
           refill(cursor, error);
}

static bool cut_off(const ply_cursor *cursor, plait_error *error)
{
    return fail(error,
                "the file is cut off, or its header is wrong: it ends before the last of %zu \"%.64s\" records%s",
                cursor->element->count, cursor->element->name, COPY_AGAIN);
}

/* NULL on failure. */
static inline const uint8_t *take_bytes(ply_cursor *cursor, size_t bytes, plait_error *error)
{
    if (!look_ahead(cursor, bytes, error) || (available(cursor) < bytes && !cut_off(cursor, error)))
        return NULL;
    cursor->used += bytes;
    return cursor->window + cursor->used - bytes;
}

static bool is_space(uint8_t letter)
{
    return letter <= ' ';
}

static inline bool find_token(ply_cursor *cursor, plait_error *error)
{
    for (;; cursor->used++) {
        if (!look_ahead(cursor, LONGEST_TOKEN, error))
            return false;
        if (available(cursor) == 0)
            return cut_off(cursor, error);
        if (!is_space(cursor->window[cursor->used]))
            return true;
    }
}

static bool not_a_number(const ply_cursor *cursor, plait_error *error)
{
    const char *token = (const char *)cursor->window + cursor->used;
    int length = 0;
    while (length < 32 && !is_space((uint8_t)token[length]))
        length++;
    return fail(error, "\"%.64s\" record %zu holds \"%.*s\", which is not a number%s", cursor->element->name,
                cursor->record + 1, length, token,
                memchr(token, ',', (size_t)length) ? "; write decimal points, and spaces between values" : "");
}

static inline bool read_token(ply_cursor *cursor, double *value, plait_error *error)
{
    if (!find_token(cursor, error))
        return false;
    const char *token = (const char *)cursor->window + cursor->used;
    const char *end = decimal_parse(token, value);
    if (!end || !is_space((uint8_t)*end) || end - token >= LONGEST_TOKEN)
        return not_a_number(cursor, error);
    cursor->used += (size_t)(end - token);
    return true;
}

static bool ends_token(const uint8_t *text)
{
    return !is_space(text[0]) & is_space(text[1]);
}

static bool skip_tokens(ply_cursor *cursor, size_t count, plait_error *error)
{
    while (count > 0) {
        if (!look_ahead(cursor, SCAN_BYTES + 1, error))
            return false;
        if (available(cursor) == 0)
            return cut_off(cursor, error);
        const uint8_t *text = cursor->window + cursor->used;
        if (available(cursor) > SCAN_BYTES && count > SCAN_BYTES / 2) {
            /* No block holds that many tokens, so it can be counted whole, with vectors. */
            uint8_t ends = 0;
            for (int index = 0; index < SCAN_BYTES; index++)
                ends += ends_token(text + index);
            count -= ends;
            cursor->used += SCAN_BYTES;
        } else {
            count -= ends_token(text);
            cursor->used++;
        }
    }
    return true;
}

static inline double binary_value(const uint8_t *bytes, ply_type type, bool big_endian)
{
    union {
        uint16_t bits16;
        uint32_t bits32;
        uint64_t bits64;
        float single;
        double twice;
    } word;
    switch (type) {
    case PLY_INT8:
        return (int8_t)bytes[0];
    case PLY_UINT8:
        return bytes[0];
    case PLY_INT16:
    case PLY_UINT16:
        memcpy(&word, bytes, 2);
        word.bits16 = big_endian ? __builtin_bswap16(word.bits16) : word.bits16;
        return type == PLY_INT16 ? (int16_t)word.bits16 : word.bits16;
    case PLY_FLOAT64:
        memcpy(&word, bytes, 8);
        word.bits64 = big_endian ? __builtin_bswap64(word.bits64) : word.bits64;
        return word.twice;
    default:
        memcpy(&word, bytes, 4);
        word.bits32 = big_endian ? __builtin_bswap32(word.bits32) : word.bits32;
        return type == PLY_FLOAT32 ? word.single : type == PLY_INT32 ? (double)(int32_t)word.bits32 : word.bits32;
    }
}

bool ply_read_value(ply_cursor *cursor, ply_type type, double *value, plait_error *error)
{
    if (cursor->ply->encoding == PLY_ASCII)
        return read_token(cursor, value, error);
    const uint8_t *bytes = take_bytes(cursor, ply_type_bytes(type), error);
    if (bytes)
        *value = binary_value(bytes, type, cursor->ply->encoding == PLY_BIG_ENDIAN);
    return bytes != NULL;
}

bool ply_read_values(ply_cursor *cursor, ply_type type, size_t count, double *values, plait_error *error)
{
    size_t size = ply_type_bytes(type);
    if (cursor->ply->encoding == PLY_LITTLE_ENDIAN && type >= PLY_INT32 && count * size <= available(cursor)) {
        for (size_t index = 0; index < count; index++)
            values[index] = binary_value(cursor->window + cursor->used + index * size, type, false);
        cursor->used += count * size;
        return true;
    }
    for (size_t index = 0; index < count; index++)
        if (!ply_read_value(cursor, type, &values[index], error))
            return false;
    return true;
}

static bool skip_list(ply_cursor *cursor, const ply_property *list, double length, plait_error *error)
{
    if (!(length >= 0.0 && length <= UINT32_MAX) || length != (uint32_t)length)
        return fail(error, "\"%.64s\" record %zu has a list \"%.64s\" of impossible length", cursor->element->name,
                    cursor->record + 1, list->name);
    if (cursor->ply->encoding == PLY_ASCII)
        return skip_tokens(cursor, (size_t)length, error);
    size_t bytes = (size_t)length * ply_type_bytes(list->type);
    if (bytes > cursor->end_offset - position(cursor))
        return cut_off(cursor, error);
    if (bytes <= available(cursor))
        cursor->used += bytes;
    else
        move_to(cursor, position(cursor) + bytes);
    return true;
}

static bool read_varying_record(ply_cursor *cursor, double *values, plait_error *error)
{
    for (size_t index = 0; index < cursor->element->properties.count; index++) {
        const ply_property *property = &cursor->element->properties.items[index];
        if (!ply_read_value(cursor, property->is_list ? property->length_type : property->type, &values[index], error))
            return false;
        if (property->is_list && !skip_list(cursor, property, values[index], error))
            return false;
    }
    return true;
}

static bool read_fixed_record(ply_cursor *cursor, double *restrict values, plait_error *error)
{
    const ply_element *element = cursor->element;
    const uint8_t *bytes = take_bytes(cursor, element->record_bytes, error);
    if (!bytes)
        return false;
    size_t count = element->properties.count;
    if (element->native_floats) {
        for (size_t index = 0; index < count; index++)
            values[index] = binary_value(bytes + index * sizeof(float), PLY_FLOAT32, false);
        return true;
    }
    for (size_t index = 0; index < count; index++) {
        ply_type type = element->properties.items[index].type;
        values[index] = binary_value(bytes, type, cursor->ply->encoding == PLY_BIG_ENDIAN);
        bytes += ply_type_bytes(type);
    }
    return true;
}

bool ply_read_record(ply_cursor *cursor, double *values, plait_error *error)
{
    bool done = (cursor->element->marks ? read_varying_record : read_fixed_record)(cursor, values, error);
    cursor->record++;
    return done;
}

const uint8_t *ply_take_record(ply_cursor *cursor, plait_error *error)
{
    cursor->record++;
    return take_bytes(cursor, cursor->element->record_bytes, error);
}

/* Only for elements with marks. */
static bool skip_to_record(ply_cursor *cursor, size_t record, plait_error *error)
{
    if (!cursor->element->has_lists) {
        size_t tokens = (record - cursor->record) * cursor->element->properties.count;
        cursor->record = record;
        return skip_tokens(cursor, tokens, error);
    }
    /* Most meshes' faces are only a byte and that many indices. */
    const ply_property *list = cursor->element->properties.items;
    if (cursor->ply->encoding != PLY_ASCII && cursor->element->properties.count == 1 && list->length_type == PLY_UINT8)
        for (size_t size = ply_type_bytes(list->type); cursor->record < record && available(cursor) > UINT8_MAX * size;
             cursor->record++)
            cursor->used += 1 + cursor->window[cursor->used] * size;
    double values[PLY_MAX_PROPERTIES];
    while (cursor->record < record)
        if (!ply_read_record(cursor, values, error))
            return false;
    return true;
}

bool ply_seek(ply_cursor *cursor, const ply_file *ply, const ply_element *element, size_t first, size_t count,
              plait_error *error)
{
    cursor->ply = ply;
    cursor->element = element;
    if (!element->marks) {
        cursor->record = first;
        cursor->end_offset = element->offset + (first + count) * element->record_bytes;
        move_to(cursor, element->offset + first * element->record_bytes);
        return true;
    }
    cursor->record = first - first % PLY_RECORDS_PER_MARK;
    cursor->end_offset = element->marks[round_up(first + count, PLY_RECORDS_PER_MARK) / PLY_RECORDS_PER_MARK];
    move_to(cursor, element->marks[first / PLY_RECORDS_PER_MARK]);
    return skip_to_record(cursor, first, error);
}

static void measure_record(ply_element *element, ply_encoding encoding)
{
    element->plain_bytes = encoding != PLY_ASCII;
    element->native_floats = encoding == PLY_LITTLE_ENDIAN;
    for (size_t index = 0; index < element->properties.count; index++) {
        const ply_property *property = &element->properties.items[index];
        element->has_lists |= property->is_list;
        element->native_floats &= !property->is_list && property->type == PLY_FLOAT32;
        element->plain_bytes &= !property->is_list && property->type == PLY_UINT8;
        /* In text, a value takes at least a space and a digit. */
        element->record_bytes +=
            encoding == PLY_ASCII ? 2 : ply_type_bytes(property->is_list ? property->length_type : property->type);
    }
}

static bool mark_records(ply_cursor *cursor, ply_element *element, plait_error *error)
{
    size_t intervals = round_up(element->count, PLY_RECORDS_PER_MARK) / PLY_RECORDS_PER_MARK;
    element->marks = allocate(intervals + 1, sizeof *element->marks, error);
    if (!element->marks)
        return false;
    for (size_t mark = 0; mark <= intervals; mark++) {
        if (!skip_to_record(cursor, mark < intervals ? mark * PLY_RECORDS_PER_MARK : element->count, error))
            return false;
        element->marks[mark] = position(cursor);
    }
    return true;
}

static bool locate_element(ply_cursor *cursor, ply_element *element, plait_error *error)
{
    bool text = cursor->ply->encoding == PLY_ASCII;
    measure_record(element, cursor->ply->encoding);
    element->offset = position(cursor);
    cursor->element = element;
    cursor->record = 0;
    if (element->record_bytes == 0)
        return true;
    /* The first value of a text has no space before it. */
    size_t room = (cursor->end_offset - element->offset + text) / element->record_bytes;
    if (element->count > room)
        return fail(error,
                    "the file is cut off, or its header is wrong: it promises %zu \"%.64s\" records and has room for "
                    "only %zu" COPY_AGAIN,
                    element->count, element->name, room);
    if (text || element->has_lists)
        return mark_records(cursor, element, error);
    move_to(cursor, element->offset + element->count * element->record_bytes);
    return true;
}

bool ply_locate(ply_file *ply, plait_error *error)
{
    ply_cursor cursor = {.ply = ply, .window_offset = ply->body_offset, .end_offset = ply->source.size};
    for (size_t index = 0; index < ply->elements.count; index++)
        if (!locate_element(&cursor, &ply->elements.items[index], error))
            return false;
    /* Rows longer than the header says would shift every later value into the wrong property. */
    double surplus;
    if (ply->encoding == PLY_ASCII && cursor.element && read_token(&cursor, &surplus, NULL))
        return fail(error, "it has more values than its header declares; correct the header's counts or properties");
    return true;
}

bool ply_find_white(const ply_file *ply, const ply_element *element, const int columns[3], float *white,
                    plait_error *error)
{
    const size_t sample_count = 256;
    /* Trained colours stray above 1, but not this far. */
    const double most_unit_color = 8.0;
    ply_type type = element->properties.items[columns[0]].type;
    *white = type >= PLY_FLOAT32 ? 1.0f : type == PLY_UINT16 ? UINT16_MAX : UINT8_MAX;
    ply_cursor cursor = {0};
    double values[PLY_MAX_PROPERTIES] = {0};
    for (size_t record = 0; *white == 1.0f && record < element->count; record += element->count / sample_count + 1) {
        if (!ply_seek(&cursor, ply, element, record, 1, error) || !ply_read_record(&cursor, values, error))
            return false;
        for (int channel = 0; channel < 3; channel++)
            if (values[columns[channel]] > most_unit_color && values[columns[channel]] <= UINT8_MAX)
                *white = UINT8_MAX;
    }
    return true;
}
