/* The start-up test of a link, on pretended GPUs whose copies can be made to go wrong. */
#include "support/testing.h"

#include "device/link.h"

static struct {
    const char *display_memory[8];
    int allocation_count;
    bool peers_corrupt;
    bool host_corrupts;
    const device *entered;
    char note[2048];
} machine;

static bool enter(const device *self, plait_error *error)
{
    (void)error;
    machine.entered = self;
    return true;
}

static bool is_display(const device *self)
{
    return strcmp(self->name, "display") == 0;
}

static void *allocate_on_device(size_t bytes, plait_error *error)
{
    char *memory = cpu_backend.allocate(bytes, error);
    if (is_display(machine.entered))
        machine.display_memory[machine.allocation_count++] = memory;
    return memory;
}

static void release(void *memory)
{
    for (int index = 0; index < machine.allocation_count; index++)
        if (machine.display_memory[index] == memory)
            machine.display_memory[index] = NULL;
    free(memory);
}

static bool reach_peer(const device *self, const device *other)
{
    return self != other;
}

static bool copy(const device *self, void *to, const void *from, size_t bytes, plait_error *error)
{
    cpu_backend.copy(self, to, from, bytes, error);
    for (int index = 0; index < machine.allocation_count; index++)
        if (machine.display_memory[index] == to && (is_display(self) ? machine.host_corrupts : machine.peers_corrupt))
            ((char *)to)[bytes - 5] ^= 4;
    return true;
}

static bool copy_rows(const device *self, row_copy rows, plait_error *error)
{
    return copy(self, rows.to, rows.from, rows.width * rows.height, error);
}

static void keep_note(void *user, const char *text)
{
    (void)user;
    snprintf(machine.note, sizeof machine.note, "%s", text);
}

static bool open_link(bool peers_corrupt, bool host_corrupts, link_kind *kind, plait_error *error)
{
    memset(&machine, 0, sizeof machine);
    machine.peers_corrupt = peers_corrupt;
    machine.host_corrupts = host_corrupts;
    device_backend backend = cpu_backend;
    backend.enter = enter;
    backend.allocate = allocate_on_device;
    backend.release = release;
    backend.reach_peer = reach_peer;
    backend.copy = copy;
    backend.copy_rows = copy_rows;
    device *display = device_create(&backend, PLAIT_DEVICE_CUDA, "display", 1, error);
    device *sender = device_create(&backend, PLAIT_DEVICE_CUDA, "sender", 1, error);
    device_link link;
    bool done = link_open(&link, sender, display, NULL, &(plait_notes){keep_note}, error);
    *kind = link.kind;
    link_close(&link);
    device_close(sender);
    device_close(display);
    return done;
}

static void test_links_are_tested_and_fall_back(void **state)
{
    (void)state;
    plait_error error;
    link_kind kind;
    assert_ok(open_link(false, false, &kind, &error), error);
    assert_int_equal(kind, LINK_PEER);
    assert_string_equal(machine.note, "");

    assert_ok(open_link(true, false, &kind, &error), error);
    assert_int_equal(kind, LINK_HOST);
    assert_contains(machine.note, "peer copies from sender to display don't work");

    assert_false(open_link(true, true, &kind, &error));
    assert_contains(error.message, "a test pattern arrived damaged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_links_are_tested_and_fall_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
