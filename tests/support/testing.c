#include "support/testing.h"

#include <ftw.h>

static char scratch_folder[256];

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status;
    (void)type;
    (void)position;
    return remove(path);
}

static void remove_scratch(void)
{
    nftw(scratch_folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

test_path scratch_path(const char *name)
{
    if (!scratch_folder[0]) {
        /* The space and the accent make every test check that such paths work. */
        snprintf(scratch_folder, sizeof scratch_folder, "%s/plait tést XXXXXX", P_tmpdir);
        assert_non_null(mkdtemp(scratch_folder));
        atexit(remove_scratch);
    }
    test_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", scratch_folder, name);
    return path;
}

test_path scratch_file(const char *name, const void *bytes, size_t size)
{
    test_path path = scratch_path(name);
    FILE *file = fopen(path.text, "wb");
    if (!file)
        fail_msg("can't create %s", path.text);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    return path;
}

test_path data_path(const char *name)
{
    const char *folder = getenv("PLAIT_TEST_DATA");
    if (!folder || !folder[0]) {
        print_message("skipped: PLAIT_TEST_DATA is not set\n");
        skip();
    }
    test_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

/* SplitMix64. */
uint32_t random_bits(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return (uint32_t)((bits ^ bits >> 31) >> 32);
}

float random_between(uint64_t *state, float low, float high)
{
    return low + (high - low) * (float)(random_bits(state) >> 8) * 0x1p-24f;
}
