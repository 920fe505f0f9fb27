#include "support/sog_writer.h"

#include "base/file.h"

#include <sys/stat.h>
#include <unistd.h>

static void reads_every_version_and_degree(void **state)
{
    (void)state;
    for (int version = 1; version <= 3; version++)
        for (int degree = 0; degree <= 4; degree++)
            assert_reads_samples(sog_folder("versions", (sog_style){version, 300, degree}), 300, degree, SOG_TOLERANCE);
}

static void reads_every_packaging(void **state)
{
    (void)state;
    test_path folder = sog_folder("packaging", (sog_style){2, 30, 1});
    edit_text(path_inside(folder, "meta.json"), "low.webp", "./low.webp");
    const test_path paths[] = {
        path_inside(folder, ""),
        path_inside(folder, "meta.json"),
        zip_folder("stored.sog", folder, "", false),
        zip_folder("enclosed.SOG", folder, "a long folder name/", true),
        zip_folder("windows.zip", folder, "capture\\", true),
    };
    for (int index = 0; index < COUNT_OF(paths); index++)
        assert_reads_samples(paths[index], 30, 1, SOG_TOLERANCE);

    test_path previous;
    assert_non_null(getcwd(previous.text, sizeof previous.text));
    assert_int_equal(chdir(folder.text), 0);
    assert_reads_samples((test_path){"meta.json"}, 30, 1, SOG_TOLERANCE);
    assert_int_equal(chdir(previous.text), 0);
}

static void heeds_the_model(void **state)
{
    (void)state;
    for (int discs = 0; discs < 2; discs++) {
        splat_cloud cloud =
            read_splats(sog_folder("model", (sog_style){2, 1, .model = discs ? "2dgs" : "antialiased"}));
        splat_sample expected = make_sample(0);
        expected.scale[2] *= !discs;
        assert_splat(&cloud, 0, &expected, SOG_TOLERANCE);
        assert_near(cloud.antialias_variance, discs ? 0 : 0.3f, 0);
        assert_int_equal(cloud.up, PLAIT_UP_MINUS_Y);
        splat_cloud_free(&cloud);
    }
}

static void drops_a_splat_with_no_rotation(void **state)
{
    (void)state;
    test_path folder = sog_folder("rotations", (sog_style){2, 2});
    write_webp(path_inside(folder, "rotations.webp"), (uint8_t[]){9, 9, 9, 251, 128, 128, 128, 252}, 2, 1);
    splat_cloud cloud = read_splats(folder);
    assert_int_equal(cloud.count, 1);
    assert_int_equal(cloud.dropped, 1);
    assert_near(cloud.splats[0].position[0], make_sample(1).position[0], 1e-4);
    splat_cloud_free(&cloud);
}

/* The finest level is samples 0 to 299, then 300 to 309 as an environment of a lower degree. */
static test_path levels_folder(void)
{
    static const char index[] =
        "{\"lodLevels\": 2, \"filenames\": [\"absent/meta.json\", \"b/meta.json\", \"a/meta.json\"],\n"
        "\"environment\": \"sky/meta.json\", \"tree\": {\"children\": [\n"
        "{\"lods\": {\"0\": {\"file\": 2, \"offset\": 0, \"count\": 7}, \"1\": {\"file\": 0, \"offset\": 0, \"count\": "
        "3}}},\n"
        "{\"children\": [{\"lods\": {\"1\": {\"file\": 0, \"offset\": 3, \"count\": 3}}},\n"
        "{\"children\": [{\"lods\": {\"0\": {\"file\": 2, \"offset\": 7, \"count\": 273}}},\n"
        "{\"lods\": {\"0\": {\"file\": 1, \"offset\": 5, \"count\": 20}}}]}]}]}}";
    test_path folder = scratch_path("levels");
    mkdir(folder.text, 0700);
    sog_folder("levels/a", (sog_style){2, 290, 2});
    sog_folder("levels/b", (sog_style){2, 30, 2, .first_sample = 275});
    sog_folder("levels/sky", (sog_style){2, 10, 1, .first_sample = 300});
    scratch_file("levels/lod-meta.json", index, strlen(index));
    return folder;
}

static void reads_the_finest_level(void **state)
{
    (void)state;
    test_path folder = levels_folder();
    const test_path paths[] = {folder, path_inside(folder, "lod-meta.json"),
                               zip_folder("levels.zip", folder, "x/", true)};
    for (int path = 0; path < COUNT_OF(paths); path++) {
        splat_cloud cloud = read_splats(paths[path]);
        assert_int_equal(cloud.count, 310);
        assert_int_equal(cloud.degree, 2);
        for (size_t index = 0; index < cloud.count; index++) {
            splat_sample expected = make_sample(index);
            if (index >= 300)
                memset(expected.harmonics + 4, 0, 5 * sizeof expected.harmonics[0]);
            assert_splat(&cloud, index, &expected, SOG_TOLERANCE);
        }
        splat_cloud_free(&cloud);
    }
}

typedef struct bad_edit {
    const char *before;
    const char *after;
    const char *cause;
} bad_edit;

static void assert_edits_refused(test_path folder, const char *name, const bad_edit *edits, int count)
{
    for (const bad_edit *edit = edits; edit < edits + count; edit++) {
        edit_text(path_inside(folder, name), edit->before, edit->after);
        assert_refused(folder, edit->cause);
        assert_refused(zip_folder("edited.sog", folder, "inner/", false), edit->cause);
        edit_text(path_inside(folder, name), edit->after, edit->before);
    }
}

static void names_the_cause_of_a_refusal(void **state)
{
    (void)state;
    static const bad_edit edits[] = {
        {"\"version\": 2", "\"version\": 4", "\"version\" must be a whole number from 1 to 3"},
        {"\"count\": 70", "\"count\": 400000000", "too few for the count of 400000000"},
        {"\"count\": 70", "\"count\": -70", "\"count\" must be"},
        {"\"bands\": 1", "\"bands\": 2", "centroids.webp: its width of 192"},
        {"\"means\"", "\"other\"", "does not describe a SOG"},
        {"\"codebook\"", "\"other\"", "\"scales.codebook\" must hold 256 numbers"},
        {"\"quats\"", "quats", "meta.json: line 2"},
        {"\"high.webp\"", "\"absent.webp\"", "absent.webp: "},
        {"\"high.webp\"", "\"meta.json\"", "no WebP"},
        {"\"high.webp\"", "\"../bad/high.webp\"", "out of the folder"},
        {"\"high.webp\"", "\"a/../../bad/high.webp\"", "out of the folder"},
        {"\"high.webp\"", "\"/high.webp\"", "out of the folder"},
        {"\"labels.webp\"", "\"./low.webp\"", "there are only 128"},
    };
    test_path folder = sog_folder("bad", (sog_style){2, 70, 1});
    assert_edits_refused(folder, "meta.json", edits, COUNT_OF(edits));
    assert_int_equal(remove(path_inside(folder, "meta.json").text), 0);
    assert_refused(folder, "holds no meta.json");
    assert_false(splat_file_accepts(zip_folder("other.zip", folder, "", false).text));
    assert_refused(scratch_file("other.sog", "a file of some other kind", 25), "no zip");

    static const bad_edit level_edits[] = {
        {"\"file\": 1", "\"file\": 3", "\"file\" must be a whole number from 0 to 2"},
        {"\"count\": 20", "\"count\": 26", "more than its 30 splats"},
        {"\"count\": 7}", "\"count\": 18}", "more than its 290 splats"},
        {"b/meta.json", "../levels/b/meta.json", "out of the folder"},
        {"absent/meta.json", "a/meta.json", "each only once"},
        {"sky/", "gone/", "gone/meta.json: "},
    };
    folder = levels_folder();
    assert_edits_refused(folder, "lod-meta.json", level_edits, COUNT_OF(level_edits));
    edit_text(path_inside(folder, "lod-meta.json"), "sky/", "./a/");
    assert_refused(zip_folder("overlap.zip", folder, "", true), "overlap");
}

/* Changes the size that a zip states for a member, in its own header and in the directory. */
static void misstate_size(test_path zip, const char *name, uint32_t stated)
{
    size_t size;
    char *bytes = file_read_all(zip.text, SIZE_MAX / 2, &size, NULL);
    for (size_t place = 46; place + strlen(name) < size; place++) {
        if (memcmp(bytes + place, name, strlen(name)) != 0)
            continue;
        if (memcmp(bytes + place - 30, "PK\3\4", 4) == 0)
            patch_file(zip, (long)place - 8, stated, 4);
        if (memcmp(bytes + place - 46, "PK\1\2", 4) == 0)
            patch_file(zip, (long)place - 22, stated, 4);
    }
    free(bytes);
}

static void refuses_bombs(void **state)
{
    (void)state;
    /* Only sizes are stated here, so the messages show that nothing was inflated first. */
    test_path folder = sog_folder("bomb", (sog_style){2, 70});
    test_path zip = zip_folder("bomb.sog", folder, "", true);
    misstate_size(zip, "low.webp", 1000000000);
    assert_refused(zip, "past the limit of 256 MiB");
    misstate_size(zip, "meta.json", 100000000);
    assert_refused(zip, "past the limit of 4194304");
    misstate_size(zip, "meta.json", 100);
    assert_refused(zip, "does not inflate to the size");

    /* A lossless WebP gives its width and height, less one, in 14 bits each. */
    patch_file(path_inside(folder, "low.webp"), 21, 16000 | 16000 << 14, 4);
    assert_refused(folder, "past the limit of 256 MiB");
}

static void survives_damage(void **state)
{
    (void)state;
    test_path folder = sog_folder("damage", (sog_style){3, 12, 1});
    test_path zip = zip_folder("damage.sog", folder, "", true);
    assert_survives_damage(zip, zip, 0);
    static const char *const parts[] = {"meta.json", "labels.webp", "centroids.webp"};
    for (int part = 0; part < COUNT_OF(parts); part++)
        assert_survives_damage(folder, path_inside(folder, parts[part]), 0);
    folder = sog_folder("damage", (sog_style){1, 12, 1});
    assert_survives_damage(folder, path_inside(folder, "meta.json"), 0);
    folder = levels_folder();
    assert_survives_damage(folder, path_inside(folder, "lod-meta.json"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_every_version_and_degree),
        cmocka_unit_test(reads_every_packaging),
        cmocka_unit_test(heeds_the_model),
        cmocka_unit_test(drops_a_splat_with_no_rotation),
        cmocka_unit_test(reads_the_finest_level),
        cmocka_unit_test(names_the_cause_of_a_refusal),
        cmocka_unit_test(refuses_bombs),
        cmocka_unit_test(survives_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
