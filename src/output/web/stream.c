/* Pictures as JPEG, at the quality that each client's link has time for. */
#include "output/web/web.h"

#include "base/geometry.h"

/* What a picture may add to a round trip: above the first the quality falls, and long enough below the second it rises.
 */
#define SLOW_MS 55.0
#define QUICK_MS 30.0

enum {
    QUICK_FRAMES = 12,
    LEVELS_AT_FULL_SIZE = 5,
};

/* It comes before the JPEG; stage.js reads it. */
typedef struct picture_header {
    uint32_t serial;
    uint32_t width;
    uint32_t height;
    float position[3];
    float rotation[4];
    float tangents[4];
} picture_header;

static uint32_t average(uint32_t a, uint32_t b)
{
    return (a & b) + ((a ^ b) >> 1 & 0x7f7f7f7fu);
}

static bool halve(web_server *self, viewer_picture *picture)
{
    size_t pitch = (size_t)picture->width;
    size_t width = pitch / 2;
    size_t height = (size_t)picture->height / 2;
    if (width * height == 0)
        return true;
    if (!array_resize(&self->halved, width * height, NULL))
        return false;
    for (size_t y = 0; y < height; y++) {
        const uint32_t *top = picture->pixels + 2 * y * pitch;
        uint32_t *restrict row = self->halved.items + y * width;
        for (size_t x = 0; x < width; x++)
            row[x] = average(average(top[2 * x], top[2 * x + 1]), average(top[pitch + 2 * x], top[pitch + 2 * x + 1]));
    }
    *picture = (viewer_picture){self->halved.items, (int)width, (int)height};
    return true;
}

const web_message *web_encode(web_server *self, int level)
{
    static const int qualities[LEVEL_COUNT] = {95, 85, 75, 60, 45, 65, 40};
    web_message *message = &self->encoded[level];
    if (message->number == self->held.number)
        return message;
    viewer_picture picture = self->held.picture;
    picture_header header = {picture.serial, (uint32_t)picture.width, (uint32_t)picture.height};
    memcpy(header.position, picture.view.position, sizeof header.position);
    memcpy(header.rotation, picture.view.rotation, sizeof header.rotation);
    memcpy(header.tangents, picture.view.tangents, sizeof header.tangents);
    if (level >= LEVELS_AT_FULL_SIZE && !halve(self, &picture))
        return NULL;
    int sampling = level == 0 ? TJSAMP_444 : TJSAMP_420;
    unsigned long size = tjBufSize(picture.width, picture.height, sampling);
    if (!array_reserve(&message->bytes, LWS_PRE + sizeof header + size, NULL))
        return NULL;
    uint8_t *jpeg = message->bytes.items + LWS_PRE + sizeof header;
    memcpy(jpeg - sizeof header, &header, sizeof header);
    if (tjCompress2(self->encoder, (const uint8_t *)picture.pixels, picture.width, 0, picture.height, TJPF_RGBX, &jpeg,
                    &size, sampling, qualities[level], TJFLAG_NOREALLOC | (level ? TJFLAG_FASTDCT : 0)) != 0)
        return NULL;
    message->bytes.count = LWS_PRE + sizeof header + size;
    message->number = self->held.number;
    return message;
}

void pacing_sent(pacing *self, double now_ms, bool final)
{
    self->finals[self->in_flight] = final;
    self->sent_ms[self->in_flight++] = now_ms;
}

bool pacing_has_room(const pacing *self)
{
    /* A second picture on its way hides a long round trip, but on a narrow link it would only wait. */
    return self->in_flight < (self->level == 1 || self->round_trip_ms > QUICK_MS / 2.0 ? MOST_IN_FLIGHT : 1);
}

void pacing_acknowledged(pacing *self, double now_ms)
{
    if (self->in_flight == 0)
        return;
    double taken_ms = now_ms - fmax(self->sent_ms[0] + self->round_trip_ms, self->acknowledged_ms);
    bool final = self->finals[0];
    self->acknowledged_ms = now_ms;
    self->in_flight--;
    memmove(self->sent_ms, self->sent_ms + 1, sizeof self->sent_ms - sizeof *self->sent_ms);
    memmove(self->finals, self->finals + 1, sizeof self->finals - sizeof *self->finals);
    if (final)
        return;
    self->quick_count = taken_ms < QUICK_MS ? self->quick_count + 1 : 0;
    if (taken_ms > SLOW_MS)
        self->level = min_int(self->level + (taken_ms > 2.0 * SLOW_MS ? 2 : 1), LEVEL_COUNT - 1);
    if (self->quick_count == QUICK_FRAMES) {
        self->level = max_int(self->level - 1, 1);
        self->quick_count = 0;
    }
}
