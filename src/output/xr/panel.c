/* The timing panel, and the dot that marks a hand. Colours are greys and a green, the same in either byte order. */
#include "output/xr/headset.h"

#include "base/geometry.h"

#define BACKGROUND 0xe6141414u
#define TRACK 0xff303030u
#define INK 0xfff0f0f0u
#define BUSY 0xff60d060u

enum {
    MARGIN = 10,
    DOT_SIZE = 3, /* of a glyph's dots */
    LINE_PIXELS = 7 * DOT_SIZE,
};

static void fill_rect(uint32_t *pixels, plait_rect rect, uint32_t color)
{
    rect = rect_intersect(rect, (plait_rect){0, 0, PANEL_WIDTH, PANEL_HEIGHT});
    for (int y = rect.y; y < rect.y + rect.height; y++)
        for (int x = rect.x; x < rect.x + rect.width; x++)
            pixels[y * PANEL_WIDTH + x] = color;
}

/* Three dots by five: an octal digit for each row, from the top. */
static void write_line(uint32_t *pixels, int line, const char *text)
{
    static const char letters[] = "0123456789.%AEFILMPQRSTUY";
    static const int glyphs[] = {075557, 026227, 071747, 071717, 055711, 074717, 074757, 071111, 075757,
                                 075717, 000002, 051245, 025755, 074647, 074644, 072227, 044447, 057755,
                                 065644, 025573, 065655, 034216, 072222, 055557, 055222};
    for (int index = 0; text[index]; index++) {
        const char *found = strchr(letters, text[index]);
        for (int dot = 0; found && dot < 15; dot++)
            if (glyphs[found - letters] >> (14 - dot) & 1)
                fill_rect(pixels,
                          (plait_rect){MARGIN + DOT_SIZE * (4 * index + dot % 3),
                                       MARGIN + LINE_PIXELS * line + DOT_SIZE * (dot / 3), DOT_SIZE, DOT_SIZE},
                          INK);
    }
}

/* Premultiplied in linear light. */
static void draw_dot(uint32_t *pixels)
{
    for (int y = 0; y < DOT_PIXELS; y++)
        for (int x = 0; x < PANEL_WIDTH; x++) {
            float middle = (DOT_PIXELS - 1) / 2.0f;
            float cover = glm_clamp(middle - 1.0f - hypotf((float)x - middle, (float)y - middle), 0.0f, 1.0f);
            pixels[y * PANEL_WIDTH + x] =
                plait_to_byte(cover) << 24 | plait_to_byte(plait_srgb_encode(cover)) * 0x010101u;
        }
}

void panel_draw(const headset *self, double passed_ms, uint32_t *pixels)
{
    const plait_frame *frame = &self->viewer->frame;
    char text[64];
    fill_rect(pixels, (plait_rect){0, 0, PANEL_WIDTH, PANEL_HEIGHT}, BACKGROUND);
    snprintf(text, sizeof text, "%.0f FPS  %.1f MS", 1e3 * self->frame_count / passed_ms, frame->frame_ms);
    write_line(pixels, 0, text);
    snprintf(text, sizeof text, "LATE %d%%", 100 * self->late_count / max_int(self->frame_count, 1));
    write_line(pixels, 1, text);
    snprintf(text, sizeof text, "QUALITY %.0f%%", 100.0f * frame->quality);
    write_line(pixels, 2, text);
    snprintf(text, sizeof text, "RES %.0f%%", 100.0f * frame->resolution);
    write_line(pixels, 3, text);

    /* A bar for each device, which is full when it takes the whole budget. */
    int top = MARGIN + 4 * LINE_PIXELS;
    int step = max_int(min_int((PANEL_HEIGHT - MARGIN - top) / frame->device_count, 14), 2);
    for (int index = 0; index < frame->device_count; index++) {
        plait_rect bar = {MARGIN, top + step * index, PANEL_WIDTH - 2 * MARGIN, step - step / 4 - 1};
        fill_rect(pixels, bar, TRACK);
        bar.width = (int)(bar.width * fmin(frame->devices[index].busy_ms / self->viewer->budget_ms, 1.0));
        fill_rect(pixels, bar, BUSY);
    }
    draw_dot(pixels + PANEL_WIDTH * PANEL_HEIGHT);
}
