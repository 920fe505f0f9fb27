#include "formats/ply.h"

#include "base/text.h"

#include <stdlib.h>

#define SPACES " \t\r"

/* Cuts the next word out of the line, in lower case. It is empty at the end of the line. */
static char *take_word(char **line)
{
    char *word = *line + strspn(*line, SPACES);
    *line = word + strcspn(word, SPACES);
    if (**line)
        *(*line)++ = '\0';
    text_lower_case(word);
    return word;
}

static bool parse_type(const char *word, ply_type *type, plait_error *error)
{
    static const char *const names[] = {"char",  "uchar",  "short",   "ushort",  "int",   "uint",
                                        "float", "double", "int8",    "uint8",   "int16", "uint16",
                                        "int32", "uint32", "float32", "float64", NULL};
    int index = find_word("type", word, names, error);
    if (index >= 0)
        *type = (ply_type)(index % (PLY_FLOAT64 + 1));
    return index >= 0;
}

static bool parse_element(ply_file *ply, char *line, plait_error *error)
{
    ply_element element = {.name = take_word(&line)};
    const char *count = take_word(&line);
    if (!count[0] || count[strspn(count, "0123456789")])
        return fail(error, "the count of \"%.64s\" is \"%.64s\", not a whole number", element.name, count);
    /* This saturates, and ply_locate refuses what the file can't hold. */
    element.count = strtoull(count, NULL, 10);
    return array_push(&ply->elements, element, error);
}

static bool parse_property(ply_file *ply, char *line, plait_error *error)
{
    if (ply->elements.count == 0)
        return fail(error, "a property comes before any element");
    ply_element *element = &ply->elements.items[ply->elements.count - 1];
    if (element->properties.count == PLY_MAX_PROPERTIES)
        return fail(error, "\"%.64s\" has more properties than the limit of %d", element->name, PLY_MAX_PROPERTIES);
    const char *word = take_word(&line);
    ply_property property = {.is_list = strcmp(word, "list") == 0};
    if (property.is_list && !parse_type(take_word(&line), &property.length_type, error))
        return false;
    if (!parse_type(property.is_list ? take_word(&line) : word, &property.type, error))
        return false;
    property.name = take_word(&line);
    if (!property.name[0])
        return fail(error, "a property has no name");
    return array_push(&element->properties, property, error);
}

static bool parse_line(ply_file *ply, const char *keyword, char *rest, plait_error *error)
{
    enum {
        FORMAT,
        ELEMENT,
        PROPERTY,
        COMMENT,
        OBJECT_INFO,
    };
    static const char *const keywords[] = {"format", "element", "property", "comment", "obj_info", "end_header", NULL};
    static const char *const encodings[] = {"ascii", "binary_little_endian", "binary_big_endian", NULL};
    switch (find_word("keyword", keyword, keywords, error)) {
    case FORMAT: {
        int encoding = find_word("format", take_word(&rest), encodings, error);
        ply->encoding = (ply_encoding)encoding;
        return encoding >= 0;
    }
    case ELEMENT:
        return parse_element(ply, rest, error);
    case PROPERTY:
        return parse_property(ply, rest, error);
    case COMMENT:
    case OBJECT_INFO:
        rest[strcspn(rest, "\r")] = '\0';
        return array_push(&ply->comments, rest + strspn(rest, SPACES), error);
    default:
        return false;
    }
}

static bool parse_header(ply_file *ply, size_t size, plait_error *error)
{
    char *line = ply->header + byte_order_mark_bytes(ply->header, size);
    bool has_format = false;
    for (int number = 1;; number++) {
        char *end = memchr(line, '\n', (size_t)(ply->header + size - line));
        if (end)
            *end = '\0';
        const char *keyword = take_word(&line);
        if (number == 1 && strcmp(keyword, "ply") != 0)
            return fail(error, "it is not a PLY file: its first line is not \"ply\"");
        if (number == 1 && strchr(line, '\r') && strstr(line, "format"))
            return fail(error, "its lines end in CR alone; save it with LF or CRLF line ends");
        if (!end && size < ply->source.size)
            return fail(error, "its header is longer than the limit of %d bytes", PLY_MAX_HEADER_BYTES);
        if (!end)
            return fail(error, "the file is cut off before the end of its header" COPY_AGAIN);
        if (strcmp(keyword, "end_header") == 0) {
            ply->body_offset = (size_t)(end + 1 - ply->header);
            return has_format || fail(error, "its header has no \"format\" line");
        }
        if (number > 1 && keyword[0] && !parse_line(ply, keyword, line, error))
            return fail_in(error, "line %d", number);
        has_format |= strcmp(keyword, "format") == 0;
        line = end + 1;
    }
}

bool ply_open(byte_source source, ply_file *ply, plait_error *error)
{
    *ply = (ply_file){.source = source};
    if (source.size == 0)
        return fail(error, "the file is empty" COPY_AGAIN);
    size_t size = source.size < PLY_MAX_HEADER_BYTES ? source.size : PLY_MAX_HEADER_BYTES;
    ply->header = allocate(size + 1, 1, error);
    if (ply->header && byte_source_read(&source, 0, ply->header, size, error) && parse_header(ply, size, error))
        return true;
    ply_close(ply);
    return false;
}

void ply_close(ply_file *ply)
{
    for (size_t index = 0; index < ply->elements.count; index++) {
        free(ply->elements.items[index].properties.items);
        free(ply->elements.items[index].marks);
    }
    free(ply->elements.items);
    free(ply->comments.items);
    free(ply->header);
    *ply = (ply_file){0};
}

const ply_element *ply_find_element(const ply_file *ply, const char *name)
{
    for (size_t index = 0; index < ply->elements.count; index++)
        if (strcmp(ply->elements.items[index].name, name) == 0)
            return &ply->elements.items[index];
    return NULL;
}

int ply_find_property(const ply_element *element, const char *name)
{
    for (size_t index = 0; index < element->properties.count; index++)
        if (!element->properties.items[index].is_list && strcmp(element->properties.items[index].name, name) == 0)
            return (int)index;
    return -1;
}

bool ply_require_properties(const ply_element *element, const char *const *names, int *indices, plait_error *error)
{
    for (; *names; names++, indices++) {
        *indices = ply_find_property(element, *names);
        if (*indices < 0)
            return fail(error, "its \"%s\" element lacks the property \"%s\"", element->name, *names);
    }
    return true;
}

bool ply_find_colors(const ply_element *element, int columns[3])
{
    static const char *const names[][4] = {
        {"red", "green", "blue"}, {"diffuse_red", "diffuse_green", "diffuse_blue"}, {"r", "g", "b"}};
    for (int index = 0; index < COUNT_OF(names); index++)
        if (ply_require_properties(element, names[index], columns, NULL))
            return true;
    return false;
}

size_t ply_face_count(const ply_file *ply)
{
    const ply_element *faces = ply_find_element(ply, "face");
    return faces ? faces->count : 0;
}

bool ply_is_mesh(const char *path)
{
    input_file file;
    if (!file_open(path, &file, NULL))
        return false;
    ply_file ply;
    bool mesh = ply_open(bytes_of_file(&file), &ply, NULL) && ply_face_count(&ply) > 0;
    ply_close(&ply);
    file_close(&file);
    return mesh;
}
