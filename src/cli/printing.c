#include "cli/cli.h"

#include <stdlib.h>
#include <string.h>

/* The bytes of the control character that the text starts with, or 0. A terminal would obey it. */
static int control_bytes(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] == 0xc2 && bytes[1] >= 0x80 && bytes[1] < 0xa0)
        return 2;
    return (bytes[0] < ' ' && bytes[0] != '\n') || bytes[0] == 0x7f;
}

void print_text(FILE *stream, const char *text)
{
    for (;;) {
        size_t length = 0;
        while (!control_bytes(text + length))
            length++;
        fwrite(text, 1, length, stream);
        if (!text[length])
            return;
        fputc('?', stream);
        text += length + (size_t)control_bytes(text + length);
    }
}

static void print_note(void *user, const char *text)
{
    (void)user;
    fputs("plait: ", stderr);
    print_text(stderr, text);
    fputc('\n', stderr);
}

const plait_notes printed_notes = {.receive = print_note};

void print_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(7));
    putchar('\n');
    json_decref(value);
}

int name_columns(const plait_frame *frame)
{
    size_t columns = 10;
    for (int index = 0; index < frame->device_count; index++)
        if (strlen(frame->devices[index].name) > columns)
            columns = strlen(frame->devices[index].name);
    return (int)columns;
}
