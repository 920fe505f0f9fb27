#include "formats/obj_statements.h"

#include "base/file.h"
#include "base/parallel_try.h"
#include "base/text.h"
#include "formats/wavefront_text.h"

#include <stdlib.h>

enum {
    STRETCH_BYTES = 64 << 10,
    STRETCHES_PER_THREAD = 4,
};

/* Whole lines, and what they say. */
typedef struct stretch {
    ARRAY(char) text;
    ARRAY(obj_statement) statements;
    ARRAY(obj_corner) corners;
} stretch;

/* NULL if there is none. One that is too long for any list is cut down to one that is still too large. */
static char *take_index(char *text, int64_t *index)
{
    bool negative = *text == '-';
    char *digits = text + (negative | (*text == '+'));
    char *end = digits;
    int64_t magnitude = 0;
    for (; *end >= '0' && *end <= '9'; end++)
        magnitude = magnitude < INT64_MAX / 10 ? 10 * magnitude + (*end - '0') : INT64_MAX;
    *index = negative ? -magnitude : magnitude;
    return end > digits ? end : NULL;
}

static bool take_corner(char **line, obj_corner *corner)
{
    *corner = (obj_corner){{OBJ_NO_INDEX, OBJ_NO_INDEX, OBJ_NO_INDEX}};
    char *next = *line;
    for (int list = 0; list < OBJ_LIST_COUNT && (list == 0 || *next == '/'); list++) {
        next += list > 0;
        if (list > 0 && (uint8_t)*next <= '/' && *next != '-' && *next != '+')
            continue;
        *line = next;
        next = take_index(next, &corner->indices[list]);
        if (!next)
            return false;
    }
    *line = skip_blanks(next);
    return true;
}

static obj_kind take_kind(char **line)
{
    static const char *const keys[] = {"v", "vt", "vn", "f", "usemtl", "mtllib"};
    for (int kind = 0; kind < OBJ_OTHER; kind++) {
        char *end = *line;
        const char *key = keys[kind];
        for (; *key && *key == *end; key++)
            end++;
        if (!*key && (*end == ' ' || *end == '\t' || !*end)) {
            *line = skip_blanks(end);
            return (obj_kind)kind;
        }
    }
    return OBJ_OTHER;
}

static bool parse_stretch(void *stretches, int index, plait_error *error)
{
    /* A copy, because neighbours share cache lines. */
    stretch own = ((stretch *)stretches)[index];
    own.statements.count = own.corners.count = 0;
    bool done = true;
    for (char *next = own.text.items, *line; done && (line = take_line(&next));) {
        obj_statement read = {take_kind(&line)};
        if (read.kind < OBJ_LIST_COUNT)
            read.count = (size_t)take_numbers(&line, COUNT_OF(read.numbers), read.numbers);
        while (done && read.kind == OBJ_FACE && *line && *line != '#' && !read.is_broken) {
            done = array_reserve(&own.corners, own.corners.count + 1, error);
            read.is_broken = !done || !take_corner(&line, &own.corners.items[own.corners.count]);
            own.corners.count += !read.is_broken;
            read.count += !read.is_broken;
        }
        read.rest = line;
        done = done && array_push(&own.statements, read, error);
    }
    ((stretch *)stretches)[index] = own;
    return done;
}

/* Whether a line ends just before `place`, without a backslash that joins it to the next. */
static bool starts_line(const char *text, size_t place)
{
    const char *end = text + place - 1;
    if (*end != '\n' && (*end != '\r' || end[1] == '\n'))
        return false;
    end -= *end == '\n' && end[-1] == '\r';
    return end[-1] != '\\';
}

static bool fill_stretch(const input_file *file, size_t *offset, stretch *self, plait_error *error)
{
    size_t length = 0;
    for (size_t wanted = STRETCH_BYTES; length == 0; wanted *= 2) {
        size_t bytes = min_size(wanted, file->size - *offset);
        if (!array_reserve(&self->text, bytes + 1, error) || !file_read(file, *offset, self->text.items, bytes, error))
            return false;
        if (memchr(self->text.items, '\0', bytes))
            return fail(error, "it is not text in UTF-8, as an OBJ file is");
        length = *offset + bytes == file->size ? bytes : 0;
        for (size_t place = bytes - 1; length == 0 && place > 2; place--)
            length = starts_line(self->text.items, place) ? place : 0;
    }
    self->text.items[length] = '\0';
    if (*offset == 0)
        memset(self->text.items, ' ', byte_order_mark_bytes(self->text.items, length));
    *offset += length;
    return true;
}

bool obj_read_statements(const char *path, const plait_threads *threads, obj_receiver *receive, void *context,
                         plait_error *error)
{
    input_file file;
    if (!file_open(path, &file, error))
        return false;
    int most = STRETCHES_PER_THREAD * threads->count;
    stretch *stretches = allocate((size_t)most, sizeof *stretches, error);
    bool done = stretches != NULL;
    for (size_t offset = 0, line = 1; done && offset < file.size;) {
        int count = 0;
        while (done && count < most && offset < file.size)
            done = fill_stretch(&file, &offset, &stretches[count++], error);
        done = done && parallel_try(threads, count, parse_stretch, stretches, error);
        for (const stretch *next = stretches; done && next < stretches + count; next++)
            for (size_t index = 0, corner = 0; done && index < next->statements.count; index++, line++) {
                const obj_statement *statement = &next->statements.items[index];
                done = receive(context, statement, next->corners.items + corner) || fail_in(error, "line %zu", line);
                corner += statement->kind == OBJ_FACE ? statement->count : 0;
            }
    }
    for (int index = 0; stretches && index < most; index++) {
        free(stretches[index].text.items);
        free(stretches[index].statements.items);
        free(stretches[index].corners.items);
    }
    free(stretches);
    file_close(&file);
    return done;
}
