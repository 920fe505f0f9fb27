/* Datagrams, between marks. Each goes to a tracker's port (OSC and Live Link Face) as it is, and to a call's reader and
 * jitter buffer both as it is and sealed with the right key. */
#include "sandbox.h"

#include "base/thread_pool.h"
#include "remote/jitter_buffer.h"
#include "renderers/avatar/avatar_input.h"
#include "renderers/avatar/avatar_readers.h"

#include <sanitizer/asan_interface.h>
#include <sodium.h>

#define TOKEN "0123456789abcdef"

enum {
    MAGIC_BYTES = 4,
    HEADER_BYTES = 25,
};

static const char person_text[] =
    "{\"asset\": {\"version\": \"2.0\"}, \"buffers\": [{\"uri\": \"triangle\"}], \"bufferViews\": [{\"buffer\":"
    " 0, \"byteLength\": 36}], \"accessors\": [{\"bufferView\": 0, \"componentType\": 5126, \"type\": "
    "\"VEC3\", \"count\": 3}], \"meshes\": [{\"primitives\": [{\"attributes\": {\"POSITION\": 0}, "
    "\"targets\": [{\"POSITION\": 0}]}], \"extras\": {\"targetNames\": [\"jawOpen\"]}}], \"nodes\": "
    "[{\"name\": \"Hips\", \"translation\": [0, 1, 0], \"children\": [1, 3]}, {\"name\": \"Neck\", "
    "\"translation\": [0, 0.5, 0], \"children\": [2]}, {\"name\": \"Head\", \"translation\": [0, 0.1, 0],"
    " \"mesh\": 0}, {\"name\": \"LeftArm\", \"translation\": [0.2, 0.4, 0], \"children\": [4]}, {\"name\": "
    "\"LeftForeArm\", \"translation\": [0.3, 0, 0], \"children\": [5]}, {\"name\": \"LeftHand\", "
    "\"translation\": [0.3, 0, 0], \"mesh\": 0}]}";

static const uint8_t *waiting;
static size_t waiting_size;

bool receive_waiting(int socket, void *bytes, size_t capacity, size_t *size, udp_address *from) REPLACES(udp_receive);

bool receive_waiting(int socket, void *bytes, size_t capacity, size_t *size, udp_address *from)
{
    (void)socket;
    ASAN_UNPOISON_MEMORY_REGION(bytes, capacity);
    if (!waiting)
        return false;
    *size = waiting_size < capacity ? waiting_size : capacity;
    memcpy(bytes, waiting, *size);
    ASAN_POISON_MEMORY_REGION((char *)bytes + *size, capacity - *size);
    waiting = NULL;
    return udp_parse("1", false, from, NULL);
}

static const avatar_rig *person(void)
{
    static avatar_model model;
    if (model.gaussians.count == 0) {
        sandbox_reset();
        sandbox_write("person.gltf", person_text, strlen(person_text));
        sandbox_write("triangle", (float[9]){[3] = 1, [7] = 1}, 9 * sizeof(float));
        plait_threads *threads = thread_pool_create(1, NULL);
        REQUIRE(avatar_make("person.gltf", 8, false, threads, &model, NULL));
        thread_pool_destroy(threads);
        sandbox_write("token", TOKEN, strlen(TOKEN));
    }
    return &model.rig;
}

static void require_finite(const float *numbers, int count)
{
    for (int index = 0; index < count; index++)
        REQUIRE(isfinite(numbers[index]));
}

static void track(avatar_input *input, const uint8_t *bytes, size_t size)
{
    float signals[1024];
    REQUIRE(avatar_signal_count(person()) <= COUNT_OF(signals));
    waiting = bytes;
    waiting_size = size;
    REQUIRE(avatar_input_read(input, 0.0, &(bool){false}, NULL));
    avatar_input_signals(input, signals);
    require_finite(signals, avatar_signal_count(person()));
}

static void call(jitter_buffer *buffer, const uint8_t *bytes, size_t size, double now_ms)
{
    const packet_key key = {0};
    code_packet packet;
    packet_open(bytes, size, &key, &packet);
    if (size < HEADER_BYTES)
        return;
    uint8_t nonce[crypto_aead_xchacha20poly1305_ietf_NPUBBYTES] = {0};
    memcpy(nonce, bytes + MAGIC_BYTES, HEADER_BYTES - MAGIC_BYTES);
    size_t sealed_size = size + crypto_aead_xchacha20poly1305_ietf_ABYTES;
    uint8_t *sealed = memcpy(malloc(sealed_size), bytes, HEADER_BYTES);
    crypto_aead_xchacha20poly1305_ietf_encrypt(sealed + HEADER_BYTES, NULL, bytes + HEADER_BYTES, size - HEADER_BYTES,
                                               bytes, HEADER_BYTES, NULL, nonce, key.bytes);
    packet_verdict verdict = packet_open(sealed, sealed_size, &key, &packet);
    REQUIRE(verdict != PACKET_FORGED);
    if (verdict == PACKET_AUTHENTIC && packet.kind == PACKET_CODE)
        jitter_add(buffer, &packet, now_ms);
    float code[PLAIT_MAX_CODE] = {0};
    jitter_play(buffer, now_ms + 1.0, code, 32);
    require_finite(code, 32);
    free(sealed);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    REQUIRE(sodium_init() >= 0);
    bool has_token = memmem(bytes, size, TOKEN, strlen(TOKEN) / 2) != NULL;
    const avatar_rig *rig = person();
    avatar_input *input = avatar_input_create("vmc@localhost", has_token ? "token" : NULL, rig, NULL);
    static jitter_buffer buffer;
    memset(&buffer, 0, sizeof buffer);
    REQUIRE(input);
    double now_ms = 0.0;
    size_t length;
    for (uint8_t *datagram; (datagram = take_part(&bytes, &size, "\n@@", &length)); free(datagram)) {
        track(input, datagram, length);
        now_ms += 14.0;
        call(&buffer, datagram, length, now_ms);
    }
    avatar_input_destroy(input);
    return 0;
}
