#include "cli/cli.h"

#include <stdlib.h>
#include <string.h>

void print_text(FILE *stream, const char *text)
{
    for (const unsigned char *next = (const unsigned char *)text; *next; next++) {
        bool is_wide_control = next[0] == 0xc2 && next[1] >= 0x80 && next[1] < 0xa0;
        fputc(is_wide_control || (*next < ' ' && *next != '\n') || *next == 0x7f ? '?' : *next, stream);
        next += is_wide_control;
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
