#include "support/ply_writer.h"

#include <ctype.h>

typedef struct column {
    char name[24];
    const char *type;
    int bytes;
    double value;
} column;

typedef struct row {
    column columns[112];
    int count;
} row;

static void add_real(row *record, const ply_style *style, const char *name, int number, double value)
{
    column *next = &record->columns[record->count++];
    *next = (column){.type = style->doubles ? "float64" : "float", .bytes = style->doubles ? 8 : 4, .value = value};
    snprintf(next->name, sizeof next->name, number < 0 ? "%s" : "%s_%d", name, number);
}

static row make_row(const ply_style *style, size_t index)
{
    splat_sample sample = make_sample(index);
    row record = {0};
    static const char *const names[] = {"x", "y", "z", "nx", "ny", "nz"};
    for (int axis = 0; axis < 6; axis++)
        add_real(&record, style, names[axis], -1, axis < 3 ? sample.position[axis] : 0.0);
    for (int channel = 0; channel < 3; channel++)
        add_real(&record, style, "f_dc", channel, sample.harmonics[0][channel]);
    int number = 0;
    for (int channel = 0; channel < 3; channel++)
        for (int term = 1; term < splat_term_count(style->degree); term++)
            add_real(&record, style, "f_rest", number++, sample.harmonics[term][channel]);
    add_real(&record, style, "opacity", -1, log(sample.opacity / (1.0 - sample.opacity)));
    for (int axis = 0; axis < 3; axis++)
        add_real(&record, style, "scale", axis, log(sample.scale[axis]));
    for (int component = 0; component < 4; component++)
        add_real(&record, style, "rot", component, 2.5 * sample.rotation[component]);

    static const column extras[] = {{"red", "uchar", 1, 7}, {"green", "uint8", 1, 7}, {"blue", "char", 1, 7},
                                    {"a", "short", 2, 7},   {"b", "uint16", 2, 7},    {"c", "int", 4, 7},
                                    {"d", "uint32", 4, 7},  {"e", "double", 8, 7}};
    for (int extra = 0; style->extra_properties && extra < COUNT_OF(extras); extra++)
        record.columns[record.count++] = extras[extra];
    uint64_t seed = 1;
    for (int last = record.count - 1; style->shuffled && last > 0; last--) {
        column *other = &record.columns[random_bits(&seed) % (uint32_t)(last + 1)];
        column moved = *other;
        *other = record.columns[last];
        record.columns[last] = moved;
    }
    return record;
}

static void put_value(FILE *stream, const ply_style *style, const column *field)
{
    if (style->encoding == WRITE_ASCII) {
        fprintf(stream, "%.9g ", field->value);
        return;
    }
    uint64_t bits = 0;
    float single = (float)field->value;
    if (field->bytes == 8)
        memcpy(&bits, &field->value, 8);
    else if (field->type[0] == 'f')
        memcpy(&bits, &single, 4);
    else
        bits = (uint64_t)field->value;
    if (style->encoding == WRITE_BIG_ENDIAN)
        bits = __builtin_bswap64(bits) >> (64 - 8 * field->bytes);
    put_little_endian(stream, bits, field->bytes);
}

static void put_list(FILE *stream, const ply_style *style, size_t length)
{
    put_value(stream, style, &(column){"", "ushort", 2, (double)length});
    for (size_t item = 0; item < length; item++)
        put_value(stream, style, &(column){"", "int", 4, 99});
}

static void end_record(FILE *stream, const ply_style *style)
{
    if (style->encoding == WRITE_ASCII)
        fputs(style->windows_lines ? "\r\n" : "\n", stream);
}

static void put_header(FILE *stream, const ply_style *style)
{
    static const char *const formats[] = {"binary_little_endian", "binary_big_endian", "ascii"};
    written header;
    start_writing(&header);
    fprintf(header.stream, "ply\nformat %s 1.0\n", formats[style->encoding]);
    if (style->extra_elements)
        fputs("element track 2\nproperty list ushort int views\nobj_info end_header\n", header.stream);
    fprintf(header.stream, "element vertex %zu\n", style->count);
    row record = make_row(style, 0);
    for (int index = 0; index < record.count; index++) {
        if (style->lists && index == 2)
            fputs("property list ushort int neighbours\n", header.stream);
        fprintf(header.stream, "property %s %s\n", record.columns[index].type, record.columns[index].name);
    }
    if (style->extra_elements)
        fputs("element face 0\nproperty list uchar int vertex_indices\nelement version 1\nproperty uchar number\n",
              header.stream);
    if (style->comment)
        fprintf(header.stream, "comment %s\n", style->comment);
    fputs("end_header\n", header.stream);
    fclose(header.stream);
    for (const char *letter = header.bytes; *letter; letter++) {
        if (*letter == '\n' && style->windows_lines)
            fputc('\r', stream);
        fputc(style->upper_case ? toupper(*letter) : *letter, stream);
    }
    free(header.bytes);
}

void write_splat_ply(FILE *stream, ply_style style)
{
    put_header(stream, &style);
    /* The first list's length is stored as a line feed, and the second is longer than any buffer. */
    for (int track = 0; style.extra_elements && track < 2; track++) {
        put_list(stream, &style, track == 0 ? '\n' : 60 * style.count);
        end_record(stream, &style);
    }
    for (size_t index = 0; index < style.count; index++) {
        row record = make_row(&style, index);
        for (int place = 0; place < record.count; place++) {
            if (style.lists && place == 2)
                put_list(stream, &style, index % 5);
            put_value(stream, &style, &record.columns[place]);
        }
        end_record(stream, &style);
    }
    if (style.extra_elements) {
        put_value(stream, &style, &(column){"", "uchar", 1, 1});
        end_record(stream, &style);
    }
}

test_path splat_ply_file(ply_style style)
{
    written output;
    start_writing(&output);
    write_splat_ply(output.stream, style);
    return finish_writing(&output, style.upper_case ? "SPLATS.PLY" : "splats.ply");
}
