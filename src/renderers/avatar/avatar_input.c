#include "renderers/avatar/avatar_input.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/rigid.h"
#include "remote/osc.h"
#include "remote/udp.h"

#include <poll.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_PORTS = 4,
    MOST_DATAGRAMS = 4096, /* at a time, so that a flood can't hold up a frame */
    SHORTEST_TOKEN = 16,
    LONGEST_TOKEN = 64,
    FACE_VERSION = 6,
    FACE_VALUES = 61,
};

#define LARGEST_NUMBER 1e4f

/* In the order of a Live Link Face packet. */
static const char face_names[] =
    "eyeBlinkLeft eyeLookDownLeft eyeLookInLeft eyeLookOutLeft eyeLookUpLeft eyeSquintLeft eyeWideLeft eyeBlinkRight "
    "eyeLookDownRight eyeLookInRight eyeLookOutRight eyeLookUpRight eyeSquintRight eyeWideRight jawForward jawLeft "
    "jawRight jawOpen mouthClose mouthFunnel mouthPucker mouthLeft mouthRight mouthSmileLeft mouthSmileRight "
    "mouthFrownLeft mouthFrownRight mouthDimpleLeft mouthDimpleRight mouthStretchLeft mouthStretchRight mouthRollLower "
    "mouthRollUpper mouthShrugLower mouthShrugUpper mouthPressLeft mouthPressRight mouthLowerDownLeft "
    "mouthLowerDownRight mouthUpperUpLeft mouthUpperUpRight browDownLeft browDownRight browInnerUp browOuterUpLeft "
    "browOuterUpRight cheekPuff cheekSquintLeft cheekSquintRight noseSneerLeft noseSneerRight tongueOut HeadYaw "
    "HeadPitch HeadRoll LeftEyeYaw LeftEyePitch LeftEyeRoll RightEyeYaw RightEyePitch RightEyeRoll";

typedef struct input_port {
    udp_address tracker; /* its host, with our port */
    bool is_named;       /* only that host is heard, and only with the token if there is one */
} input_port;

struct avatar_input {
    avatar_puppet puppet;
    int port_count;
    input_port ports[MOST_PORTS];
    struct pollfd sockets[MOST_PORTS];
    int face_slots[FACE_VALUES];
    float *pending; /* VMC's values until they are applied; NaN where there is none */
    bool changed;
    char token[LONGEST_TOKEN]; /* in lower case */
    size_t token_length;
    bool wants_token; /* of the datagram in hand */
    uint64_t refused;
    uint8_t datagram[UDP_MOST_BYTES];
};

/* "vmc", "livelink" or a port, and then "@HOST" for a tracker on another machine. */
static bool add_port(avatar_input *self, char *text, plait_error *error)
{
    if (self->port_count == MOST_PORTS)
        return fail(error, "there can be at most %d inputs", MOST_PORTS);
    text += strspn(text, " ");
    const char *port = strsep(&text, "@");
    port = strcasecmp(port, "vmc") == 0 ? "39539" : strcasecmp(port, "livelink") == 0 ? "11111" : port;
    if (!port[0] || port[strspn(port, "0123456789")])
        return fail(
            error,
            "\"%.100s\" is no input: give vmc, livelink or a port, and then @ADDRESS for a tracker on another machine",
            port);
    char address[256];
    snprintf(address, sizeof address, "%.200s%s%.10s", text ? text : "", text ? ":" : "", port);
    self->ports[self->port_count].is_named = text != NULL;
    self->sockets[self->port_count] = (struct pollfd){-1, POLLIN};
    udp_address *tracker = &self->ports[self->port_count++].tracker;
    return udp_parse(address, false, tracker, error) &&
           (udp_is_loopback(tracker) || self->token_length > 0 ||
            fail(error,
                 "%s is beyond loopback, so the tracker needs a token: make one with `openssl rand -hex 8 > "
                 "tracker.token`, give that file as \"token\" or --token, and set Live Link Face's subject name to its "
                 "text",
                 tracker->text));
}

/* Phones capitalise what is typed. */
static char lower_case(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? (char)(letter - 'A' + 'a') : letter;
}

static bool read_token(avatar_input *self, const char *path, plait_error *error)
{
    size_t size;
    char *text = file_read_all(path, 1024, &size, error);
    if (!text)
        return fail_in(error, "%s", path);
    for (size_t index = 0; index < size; index++)
        text[index] = lower_case(text[index]);
    size_t length = strspn(text, "0123456789abcdefghijklmnopqrstuvwxyz");
    bool valid =
        length >= SHORTEST_TOKEN && length <= LONGEST_TOKEN && length + strspn(text + length, " \t\r\n") == size;
    self->token_length = valid ? length : 0;
    memcpy(self->token, text, self->token_length);
    free(text);
    return valid ||
           fail(error, "%s: a token is %d to %d random letters and digits; make one with `openssl rand -hex 8`", path,
                SHORTEST_TOKEN, LONGEST_TOKEN);
}

/* Counts what is not the token. How long that takes says nothing of where they differ. */
static bool admit(avatar_input *self, const char *text, size_t length)
{
    char given[LONGEST_TOKEN];
    for (size_t index = 0; index < length && index < sizeof given; index++)
        given[index] = lower_case(text[index]);
    bool matches = length == self->token_length && sodium_memcmp(given, self->token, length) == 0;
    self->refused += !matches;
    return matches;
}

avatar_input *avatar_input_create(const char *list, const char *token_path, const avatar_rig *rig, plait_error *error)
{
    avatar_input *self = allocate(1, sizeof *self, error);
    char *copy = self ? copy_text(list, error) : NULL;
    bool done =
        copy && (!token_path || read_token(self, token_path, error)) && avatar_puppet_create(&self->puppet, rig, error);
    for (char *rest = copy; done && rest;)
        done = add_port(self, strsep(&rest, ","), error);
    free(copy);
    if (done)
        self->pending = allocate(self->puppet.value_count, sizeof(float), error);
    if (!done || !self->pending) {
        avatar_input_destroy(self);
        return NULL;
    }
    for (size_t slot = 0; slot < self->puppet.value_count; slot++)
        self->pending[slot] = NAN;
    char names[sizeof face_names];
    char *rest = memcpy(names, face_names, sizeof names);
    for (int index = 0; rest; index++)
        self->face_slots[index] = avatar_puppet_slot(&self->puppet, strsep(&rest, " "));
    return self;
}

void avatar_input_destroy(avatar_input *self)
{
    if (!self)
        return;
    for (int index = 0; index < self->port_count; index++)
        udp_close(self->sockets[index].fd);
    avatar_puppet_free(&self->puppet);
    free(self->pending);
    free(self);
}

static void take_face(avatar_input *self, const uint8_t *bytes, size_t size)
{
    size_t offset = 1;
    size_t name_length = 0;
    /* The device's name and the subject's, then four numbers about the frame. */
    for (int name = 0; name < 2 && offset + 4 <= size; name++) {
        name_length = big_endian(bytes + offset);
        offset += 4 + name_length;
    }
    size_t subject = offset - name_length;
    offset += 16;
    if (offset + 1 + 4 * FACE_VALUES > size || bytes[offset] != FACE_VALUES ||
        (self->wants_token && !admit(self, (const char *)bytes + subject, name_length)))
        return;
    for (int index = 0; index < FACE_VALUES; index++) {
        float value = plait_bits_float(big_endian(bytes + offset + 1 + 4 * index));
        if (self->face_slots[index] != MESH_NONE && fabsf(value) < LARGEST_NUMBER)
            self->puppet.values[self->face_slots[index]] = value;
    }
    self->changed = true;
}

/* From Unity's left-handed axes, by mirroring X. */
static void take_pose(avatar_input *self, const char *path, const char *name, const float numbers[7])
{
    puppet_pose pose = {true, {-numbers[0], numbers[1], numbers[2]}};
    turn_after((float[]){numbers[3], -numbers[4], -numbers[5], numbers[6]}, GLM_QUAT_IDENTITY, pose.rotation);
    if (strcmp(path, "Bone/Pos") == 0 && humanoid_role_named(name) >= 0)
        avatar_puppet_set_bone(&self->puppet, humanoid_role_named(name), pose);
    else if (strcmp(path, "Root/Pos") == 0)
        self->puppet.root = pose;
    else if (strcmp(path, "Hmd/Pos") == 0)
        avatar_puppet_set_device(&self->puppet, PUPPET_HEADSET, pose);
    else if (strcmp(path, "Con/Pos") == 0 && (strcasestr(name, "left") || strcasestr(name, "right")))
        avatar_puppet_set_device(&self->puppet, strcasestr(name, "left") ? PUPPET_LEFT_HAND : PUPPET_RIGHT_HAND, pose);
    else
        return;
    self->changed = true;
}

static void take_message(void *context, const osc_message *message)
{
    static const char prefix[] = "/VMC/Ext/";
    avatar_input *self = context;
    const char *path = message->path;
    if (self->wants_token) {
        path += path[0] == '/';
        size_t length = strcspn(path, "/");
        if (!admit(self, path, length))
            return;
        path += length;
    }
    if (strncmp(path, prefix, strlen(prefix)) != 0)
        return;
    path += strlen(prefix);
    for (int index = 0; index < message->number_count; index++)
        if (!(fabsf(message->numbers[index]) < LARGEST_NUMBER))
            return;
    if (strcmp(path, "Blend/Apply") == 0) {
        for (size_t slot = 0; slot < self->puppet.value_count; slot++) {
            self->puppet.values[slot] = isnan(self->pending[slot]) ? self->puppet.values[slot] : self->pending[slot];
            self->pending[slot] = NAN;
        }
        self->changed = true;
    } else if (strcmp(path, "Blend/Val") == 0 && message->number_count > 0) {
        int slot = avatar_puppet_slot(&self->puppet, message->name);
        if (slot != MESH_NONE)
            self->pending[slot] = message->numbers[0];
    } else if (message->number_count == OSC_MOST_NUMBERS) {
        take_pose(self, path, message->name, message->numbers);
    }
}

bool avatar_input_read(avatar_input *self, double until_ms, bool *changed, plait_error *error)
{
    for (int index = 0; index < self->port_count; index++) {
        const udp_address *tracker = &self->ports[index].tracker;
        if (self->sockets[index].fd < 0) {
            udp_address own = udp_is_loopback(tracker) ? *tracker : udp_any_host(tracker);
            self->sockets[index].fd = udp_listen(&own, error);
        }
        if (self->sockets[index].fd < 0)
            return false;
    }
    struct timespec wait = clock_timespec(fmax(until_ms - clock_ms(), 0.0));
    ppoll(self->sockets, (nfds_t)self->port_count, &wait, NULL);
    self->changed = false;
    for (int index = 0; index < self->port_count; index++) {
        size_t size;
        udp_address from;
        self->wants_token = self->ports[index].is_named && self->token_length > 0;
        for (int count = 0; count < MOST_DATAGRAMS &&
                            udp_receive(self->sockets[index].fd, self->datagram, sizeof self->datagram, &size, &from);
             count++) {
            if (size == 0 || (self->ports[index].is_named && !udp_same_host(&from, &self->ports[index].tracker)))
                continue;
            if (self->datagram[0] == FACE_VERSION)
                take_face(self, self->datagram, size);
            else
                osc_read(self->datagram, size, take_message, self);
        }
    }
    *changed |= self->changed;
    return true;
}

uint64_t avatar_input_refused(const avatar_input *self)
{
    return self->refused;
}

void avatar_input_signals(avatar_input *self, float *signals)
{
    avatar_puppet_signals(&self->puppet, signals);
}
