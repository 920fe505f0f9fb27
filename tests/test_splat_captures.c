/* Files that other programs wrote. */
#include "support/splat_samples.h"

static void opens_real_captures(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        size_t count;
        int degree;
    } captures[] = {
        {"splats/angel.compressed.ply", 71377, 0}, {"splats/minimal.v2.spz", 4, 0},
        {"splats/narcissus.sog", 101275, 0},       {"splats/plant.splat", 113648, 0},
        {"splats/playbot_lod0", 500000, 2},        {"splats/train_3_points.ply", 3, 3},
    };
    for (int index = 0; index < COUNT_OF(captures); index++) {
        splat_cloud cloud = read_splats(data_path(captures[index].name));
        assert_int_equal(cloud.count, captures[index].count);
        assert_int_equal(cloud.degree, captures[index].degree);
        splat_cloud_free(&cloud);
    }
}

/* From right-down-forward to right-up-back, up to degree 2. */
static splat_sample half_turn_about_x(splat_sample sample)
{
    static const int odd_terms[] = {1, 2, 4, 7};
    for (int axis = 1; axis < 3; axis++) {
        sample.position[axis] *= -1;
        sample.rotation[1 + axis] *= -1;
    }
    for (int index = 0; index < COUNT_OF(odd_terms); index++)
        for (int channel = 0; channel < 3; channel++)
            sample.harmonics[odd_terms[index]][channel] *= -1;
    return sample;
}

static void spz_matches_the_sog_that_it_came_from(void **state)
{
    (void)state;
    splat_cloud sog = read_splats(data_path("splats/playbot_lod5/meta.json"));
    assert_int_equal(sog.count, 3000);
    static const char *const names[] = {"splats/playbot_lod5.v3.spz", "splats/playbot_lod5.v4.spz"};
    for (int name = 0; name < COUNT_OF(names); name++) {
        splat_cloud spz = read_splats(data_path(names[name]));
        assert_int_equal(spz.degree, sog.degree);
        for (size_t index = 0; index < sog.count; index++) {
            splat_sample expected = half_turn_about_x(sample_in_cloud(&sog, index));
            /* spz clips scales and harmonics, and keeps four bits of the second band. */
            for (int axis = 0; axis < 3; axis++) {
                expected.scale[axis] = fmax(expected.scale[axis], exp(-10));
                for (int term = 0; term < splat_term_count(sog.degree); term++) {
                    double limit = term == 0 ? 0.5 / 0.15 : 1.0;
                    expected.harmonics[term][axis] = fmax(fmin(expected.harmonics[term][axis], limit), -limit);
                }
            }
            assert_splat(&spz, index, &expected, (splat_tolerance){1.3e-4, 0.032, 0.003, 0.002, 0.07});
        }
        splat_cloud_free(&spz);
    }
    splat_cloud_free(&sog);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(opens_real_captures),
        cmocka_unit_test(spz_matches_the_sog_that_it_came_from),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
