/* Packets and the jitter buffer, under a simulated clock and network. */
#include "support/testing.h"

#include "remote/jitter_buffer.h"

#define PERIOD_MS (1e3 / 72.0)
#define CLOCK_OFFSET_MS 7.7e6
#define PACKETS 1440

static void codes_come_back_to_within_half_a_step(void **state)
{
    (void)state;
    plait_error error;
    udp_address loopback;
    packet_key key;
    assert_ok(udp_parse("1", false, &loopback, &error) && packet_key_read(NULL, &loopback, &key, &error), error);
    uint64_t seed = 1;
    for (int length = 1; length <= PLAIT_MAX_CODE; length += 73) {
        code_packet sent = {PACKET_CODE, packet_random(), packet_random(), 9, 77, 1ull << 40, 1.0f / 64.0f, length};
        for (int index = 0; index < length; index++)
            sent.code[index] = random_between(&seed, -1.0f, 1.0f) * ldexpf(1.0f, index / 8 % 27 - 10);
        uint8_t bytes[PACKET_MOST_BYTES];
        code_packet got;
        assert_int_equal(packet_open(bytes, packet_seal(&sent, &key, bytes), &key, &got), PACKET_AUTHENTIC);
        assert_true(got.session == sent.session && got.ticket == sent.ticket && got.time_us == sent.time_us);
        assert_int_equal(got.length, length);
        for (int index = 0; index < length; index++)
            assert_near(got.code[index], sent.code[index], 0.5 * sent.step);

        for (int index = 0; index < length; index++)
            sent.code[index] = index % 3 ? (index % 3 == 1 ? INFINITY : -1e30f) : NAN;
        assert_int_equal(packet_open(bytes, packet_seal(&sent, &key, bytes), &key, &got), PACKET_AUTHENTIC);
        for (int index = 0; index < length; index++)
            assert_true(isfinite(got.code[index]));
    }
}

typedef struct arrival {
    double time_ms;
    uint32_t sequence;
} arrival;

typedef struct playback {
    double mean_age_ms;
    double last_age_ms;
    int uneven_count; /* of frames that stood still, went back or jumped */
    int seen_count;
    uint64_t lost_count;
    int dropped_count;
} playback;

static int compare_arrivals(const void *a, const void *b)
{
    return (((const arrival *)a)->time_ms > ((const arrival *)b)->time_ms) -
           (((const arrival *)a)->time_ms < ((const arrival *)b)->time_ms);
}

/* The code is the time at which it was sent, so what is shown tells its own age. Every fifth packet comes twice. */
static playback play(float loss, float jitter_ms, int bad_count)
{
    static arrival arrivals[2 * PACKETS];
    playback result = {0};
    uint64_t seed = 5;
    int count = 0;
    for (int sequence = 0; sequence < PACKETS; sequence++) {
        bool is_bad = sequence > 0 && sequence < bad_count - 1;
        bool is_lost = is_bad && random_between(&seed, 0.0f, 1.0f) < loss;
        result.dropped_count += is_lost;
        for (int copy = 0; !is_lost && copy < 1 + (sequence % 5 == 0); copy++)
            arrivals[count++] = (arrival){sequence * PERIOD_MS + random_between(&seed, 0.0f, is_bad ? jitter_ms : 0.2f),
                                          (uint32_t)sequence};
    }
    qsort(arrivals, (size_t)count, sizeof *arrivals, compare_arrivals);
    jitter_buffer *buffer = allocate(1, sizeof *buffer, NULL);
    assert_non_null(buffer);
    float before = 0.0f;
    for (int frame = 0, next = 0; frame < PACKETS + 3; frame++) {
        double now_ms = frame * PERIOD_MS + 1.0;
        for (; next < count && arrivals[next].time_ms <= now_ms; next++) {
            double sent_ms = arrivals[next].sequence * PERIOD_MS;
            code_packet packet = {.sequence = arrivals[next].sequence,
                                  .time_us = (uint64_t)(sent_ms * 1e3),
                                  .length = 1,
                                  .code = {(float)sent_ms}};
            result.seen_count += jitter_add(buffer, &packet, arrivals[next].time_ms + CLOCK_OFFSET_MS) == JITTER_SEEN;
        }
        float shown;
        jitter_play(buffer, now_ms + CLOCK_OFFSET_MS, &shown, 1);
        assert_true(shown >= before);
        if (frame >= 72 && frame < PACKETS) {
            result.uneven_count += fabs((shown - before) / PERIOD_MS - 1.0) > 0.3;
            result.last_age_ms = now_ms - shown;
            result.mean_age_ms += result.last_age_ms / (PACKETS - 72);
        }
        before = shown;
    }
    result.seen_count -= count - (PACKETS - result.dropped_count);
    result.lost_count = jitter_lost(buffer);
    free(buffer);
    return result;
}

static void a_clean_link_adds_no_delay(void **state)
{
    (void)state;
    playback clean = play(0.0f, 0.0f, 0);
    assert_near(clean.mean_age_ms, 1.0, 0.01);
    assert_int_equal(clean.uneven_count, 0);
    assert_int_equal(clean.seen_count, 0);
}

static void loss_jitter_and_duplicates_stay_smooth(void **state)
{
    (void)state;
    playback bad = play(0.1f, 30.0f, PACKETS);
    assert_in_range(bad.uneven_count, 0, PACKETS / 100);
    assert_in_range(bad.mean_age_ms, 30, 90);
    assert_int_equal(bad.seen_count, 0);
    assert_int_equal(bad.lost_count, bad.dropped_count);
}

static void the_delay_goes_when_the_link_recovers(void **state)
{
    (void)state;
    playback mended = play(0.3f, 80.0f, PACKETS / 3);
    assert_true(mended.mean_age_ms > 30.0);
    assert_near(mended.last_age_ms, 1.0, 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(codes_come_back_to_within_half_a_step),
        cmocka_unit_test(a_clean_link_adds_no_delay),
        cmocka_unit_test(loss_jitter_and_duplicates_stay_smooth),
        cmocka_unit_test(the_delay_goes_when_the_link_recovers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
