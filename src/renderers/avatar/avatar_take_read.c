/* Recorded motion, from the files that "drive" takes. */
#include "renderers/avatar/avatar_readers.h"

#include "base/json_values.h"
#include "formats/decimal.h"
#include "formats/npy_array.h"
#include "renderers/avatar/avatar_binding.h"
#include "renderers/avatar/avatar_puppet.h"

#include <stdlib.h>

#define MOST_BYTES ((size_t)1 << 30)
#define USUAL_FPS 30.0
#define USUAL_FACE_FPS 60.0
#define DAY_SECONDS 86400.0
#define LARGEST_NUMBER 1e4

/* Columns of named numbers. */
typedef struct table {
    avatar_puppet puppet;
    ARRAY(int) slots;
    bool moves; /* some column is of use */
    avatar_take *take;
} table;

static bool add_column(table *self, const char *name, plait_error *error)
{
    int slot = name ? avatar_puppet_slot(&self->puppet, name) : MESH_NONE;
    self->moves |= slot != MESH_NONE;
    return array_push(&self->slots, slot, error);
}

static bool set_cell(table *self, size_t column, double value, plait_error *error)
{
    if (!(fabs(value) < LARGEST_NUMBER))
        return fail(error, "its value %zu is no number, or is out of range", column + 1);
    if (self->slots.items[column] != MESH_NONE)
        self->puppet.values[self->slots.items[column]] = (float)value;
    return true;
}

static bool end_row(table *self, double seconds, plait_error *error)
{
    avatar_take *take = self->take;
    if (!(fabs(seconds) < 1e12) || (take->times.count && seconds < take->times.items[take->times.count - 1]))
        return fail(error, "its time is before the last one, or is out of range");
    float *signals = avatar_take_append(take, seconds, error);
    if (signals)
        avatar_puppet_signals(&self->puppet, signals);
    return signals != NULL;
}

static bool read_expression(table *self, const json_t *frame, double usual_seconds, plait_error *error)
{
    const json_t *weights = json_object_get(frame, "weights");
    if (json_array_size(weights) != self->slots.count)
        return fail(error, "it has %zu \"weights\" for %zu \"names\"", json_array_size(weights), self->slots.count);
    for (size_t column = 0; column < self->slots.count; column++) {
        const json_t *weight = json_array_get(weights, column);
        if (!set_cell(self, column, json_is_number(weight) ? json_number_value(weight) : NAN, error))
            return false;
    }
    const json_t *time = json_object_get(frame, "time");
    return end_row(self, json_is_number(time) ? json_number_value(time) : usual_seconds, error);
}

static bool read_expressions(table *self, const char *text, size_t size, double fps, plait_error *error)
{
    json_t *root = parse_json(text, size, error);
    const json_t *names = json_object_get(root, "names");
    const json_t *frames = json_object_get(root, "frames");
    bool done = root && ((json_is_array(names) && json_is_array(frames)) ||
                         fail(error, "an expression file has lists of \"names\" and \"frames\""));
    for (size_t column = 0; done && column < json_array_size(names); column++)
        done = add_column(self, json_string_value(json_array_get(names, column)), error);
    for (size_t row = 0; done && row < json_array_size(frames); row++)
        done = read_expression(self, json_array_get(frames, row), (double)row / fps, error) ||
               fail_in(error, "frames[%zu]", row);
    json_decref(root);
    return done;
}

static char *next_cell(char **line)
{
    char *cell = strsep(line, ",");
    cell += strspn(cell, " \t\"");
    cell[strcspn(cell, " \t\"")] = '\0';
    return cell;
}

/* A spreadsheet fills short rows, and empty ones, with commas. */
static char *next_row(char **text)
{
    char *line = strsep(text, "\r\n");
    for (char *end = line + strlen(line); end > line && strchr(" \t,", end[-1]); end--)
        end[-1] = '\0';
    return line;
}

/* HH:MM:SS:FF.fff, as whole seconds and frames. */
static bool parse_timecode(const char *text, double *seconds, double *frames)
{
    *seconds = 0.0;
    for (int field = 0; field < 3; field++) {
        double value;
        text = decimal_parse(text, &value);
        if (!text || (*text != ':' && *text != ';'))
            return false;
        *seconds = 60.0 * *seconds + value;
        text++;
    }
    text = decimal_parse(text, frames);
    return text && (!*text || *text == ',');
}

/* A take states no rate, but its frame numbers run up to that in every second. */
static double find_face_rate(const char *text)
{
    double highest = 0.0;
    double first = NAN;
    double seconds = 0.0;
    for (double frames; text; text = strpbrk(text, "\r\n"))
        if (parse_timecode(text += strspn(text, "\r\n"), &seconds, &frames)) {
            first = isnan(first) ? seconds : first;
            highest = fmax(floor(frames), highest);
        }
    return fabs(seconds - first) > 0.0 || highest >= USUAL_FACE_FPS ? highest + 1.0 : USUAL_FACE_FPS;
}

static bool read_face_row(table *self, char *line, double fps, plait_error *error)
{
    double seconds;
    double frames;
    if (!parse_timecode(next_cell(&line), &seconds, &frames))
        return fail(error, "it starts with no timecode, such as 12:30:05:17.250");
    size_t column = 0;
    for (double value; line && column < self->slots.count; column++)
        if (!set_cell(self, column, decimal_parse(next_cell(&line), &value) ? value : NAN, error))
            return false;
    seconds += frames / fps;
    /* It is the time of day, so a take may pass midnight. */
    const avatar_take *take = self->take;
    seconds += take->times.count && seconds < take->times.items[0] - 0.5 * DAY_SECONDS ? DAY_SECONDS : 0.0;
    /* Where the face was lost, a row has only its count, of 0. */
    return column <= 1 ||
           ((column == self->slots.count || fail(error, "it has too few values")) && end_row(self, seconds, error));
}

static bool read_face_take(table *self, char *text, double fps, plait_error *error)
{
    fps = fps > 0.0 ? fps : find_face_rate(text);
    char *header = next_row(&text);
    if (!strcasestr(next_cell(&header), "Timecode"))
        return fail(error, "a Live Link Face take starts with the header \"Timecode,BlendShapeCount,...\"");
    while (header)
        if (!add_column(self, next_cell(&header), error))
            return false;
    for (size_t row = 1; text;) {
        char *line = next_row(&text);
        if (line[0] && !read_face_row(self, line, fps, error))
            return fail_in(error, "row %zu", row);
        row += line[0] != '\0';
    }
    return true;
}

static bool read_table(const char *path, const avatar_rig *rig, double fps, avatar_take *take, plait_error *error)
{
    size_t size;
    table self = {.take = take};
    take->width = avatar_signal_count(rig);
    char *text = file_read_all(path, MOST_BYTES, &size, error);
    bool done =
        text && avatar_puppet_create(&self.puppet, rig, error) &&
        (path_ends_with(path, ".csv") ? read_face_take(&self, text, fps, error)
                                      : read_expressions(&self, text, size, fps > 0.0 ? fps : USUAL_FPS, error)) &&
        (self.moves || fail(error, "it names none of the avatar's %zu blend shapes", rig->shapes.count));
    avatar_puppet_free(&self.puppet);
    free(self.slots.items);
    free(text);
    return done;
}

static bool read_codes(const input_file *file, double fps, avatar_take *take, plait_error *error)
{
    npy_header header;
    if (!npy_read_header(file, "a code", &header, error))
        return false;
    long long rows = header.axis_count == 2 ? header.shape[0] : 1;
    long long columns = header.axis_count == 1 || header.axis_count == 2 ? header.shape[header.axis_count - 1] : 0;
    if (rows < 0 || columns < 1 || columns > take->width)
        return fail(error, "its shape is %s, and this avatar's codes are (frames, %d), or narrower", header.shape_text,
                    take->width);
    size_t bytes = (size_t)rows * (size_t)columns * header.item_bytes;
    unsigned char *items = npy_check_size(file, &header, error) ? allocate_bulk(bytes + 1, 1, error) : NULL;
    bool done = items && file_read(file, header.data_offset, items, bytes, error);
    for (long long row = 0; done && row < rows; row++) {
        float *code = avatar_take_append(take, (double)row / fps, error);
        done = code != NULL;
        for (long long column = 0; done && column < columns; column++) {
            size_t place = (size_t)(header.by_columns ? column * rows + row : row * columns + column);
            code[column] = npy_item_value(&header, items + place * header.item_bytes);
            done = isfinite(code[column]) || fail(error, "its row %lld holds a number that is not finite", row);
        }
    }
    free(items);
    return done;
}

static bool read_clip(const char *path, const avatar_rig *rig, avatar_take *take, plait_error *error)
{
    gltf_file file;
    mesh_model model = {0};
    bool done =
        gltf_open(path, &file, error) && gltf_read_nodes(&file, &model, error) && gltf_read_clips(&file, &model, error);
    bool moves = false;
    for (size_t index = 0; done && model.clips.count && index < model.clips.items->channel_count; index++)
        moves |= avatar_find_bone(rig, model.nodes.items[model.channels.items[index].node].name) != MESH_NONE;
    done = done && (moves || fail(error, "it has no clip that moves a bone of the avatar; bones go by their names")) &&
           avatar_sample_clip(rig, &model, model.clips.items, NULL, take, error);
    mesh_model_free(&model);
    gltf_close(&file);
    return done;
}

bool avatar_take_read(const char *path, const avatar_rig *rig, int code_length, double fps, avatar_take *take,
                      plait_error *error)
{
    bool done;
    if (path_ends_with(path, ".npy")) {
        input_file file;
        *take = (avatar_take){.width = code_length, .holds_codes = true};
        done = file_open(path, &file, error) && read_codes(&file, fps > 0.0 ? fps : USUAL_FPS, take, error);
        file_close(&file);
    } else if (!rig) {
        return fail(error, "a decoder of your own is driven by an .npy of codes");
    } else if (gltf_names_file(path)) {
        done = read_clip(path, rig, take, error);
    } else if (path_ends_with(path, ".json") || path_ends_with(path, ".csv")) {
        done = read_table(path, rig, fps, take, error);
    } else {
        return fail(
            error,
            "an avatar is driven by an expression .json, a Live Link Face .csv, a glTF clip or an .npy of codes");
    }
    return done && (take->times.count > 0 || fail(error, "it has no frames"));
}
