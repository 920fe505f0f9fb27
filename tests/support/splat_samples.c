#include "support/splat_samples.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/thread_pool.h"

#include <plait/pixel.h>

enum {
    CUTS = 100,
    MUTATIONS = 400,
    HEADER_BYTES = 400,
};

void start_writing(written *output)
{
    output->stream = open_memstream(&output->bytes, &output->size);
    assert_non_null(output->stream);
}

void put_little_endian(FILE *stream, uint64_t value, int bytes)
{
    for (int index = 0; index < bytes; index++)
        fputc((int)(value >> 8 * index & 255), stream);
}

test_path finish_writing(written *output, const char *name)
{
    fclose(output->stream);
    test_path path = scratch_file(name, output->bytes, output->size);
    free(output->bytes);
    return path;
}

void patch_file(test_path path, long offset, uint64_t value, int bytes)
{
    FILE *file = fopen(path.text, "r+b");
    assert_non_null(file);
    assert_int_equal(fseek(file, offset, offset < 0 ? SEEK_END : SEEK_SET), 0);
    put_little_endian(file, value, bytes);
    fclose(file);
}

splat_sample make_sample(size_t index)
{
    uint64_t seed = index;
    splat_sample sample = {.opacity = random_between(&seed, 0.05f, 0.95f)};
    for (int axis = 0; axis < 3; axis++) {
        sample.position[axis] = random_between(&seed, -2.0f, 2.0f);
        sample.scale[axis] = expf(random_between(&seed, -5.0f, -1.0f));
        for (int term = 0; term < 25; term++)
            sample.harmonics[term][axis] = random_between(&seed, -0.9f, 0.9f);
    }
    double length = 0.0;
    for (int component = 0; component < 4; component++) {
        double sign = random_bits(&seed) & 1 ? 1.0 : -1.0;
        sample.rotation[component] = sign * random_between(&seed, 0.3f, 1.0f);
        length = hypot(length, sample.rotation[component]);
    }
    for (int component = 0; component < 4; component++)
        sample.rotation[component] /= length;
    return sample;
}

splat_sample sample_in_cloud(const splat_cloud *cloud, size_t index)
{
    assert_true(index < cloud->count);
    const splat *stored = &cloud->splats[index];
    splat_sample sample = {.opacity = stored->opacity};
    size_t terms = (size_t)splat_term_count(cloud->degree);
    for (size_t axis = 0; axis < 3; axis++) {
        sample.position[axis] = stored->position[axis];
        sample.scale[axis] = stored->scale[axis];
        for (size_t term = 0; term < terms; term++) {
            uint16_t half = cloud->harmonics[(index * terms + term) * 3 + axis];
            assert_int_not_equal(half & 0x7c00, 0x7c00);
            sample.harmonics[term][axis] = plait_from_half(half);
        }
    }
    for (int component = 0; component < 4; component++)
        sample.rotation[component] = stored->rotation[component];
    return sample;
}

uint32_t quantize(double value, double low, double high, uint32_t steps)
{
    assert_true(value >= low && value <= high);
    return (uint32_t)lround((value - low) / (high - low) * steps);
}

int split_quaternion(const double quaternion[4], double others[3])
{
    int largest = 0;
    for (int index = 1; index < 4; index++)
        if (fabs(quaternion[index]) > fabs(quaternion[largest]))
            largest = index;
    for (int index = 0; index < 4; index++)
        if (index != largest)
            *others++ = quaternion[largest] < 0.0 ? -quaternion[index] : quaternion[index];
    return largest;
}

static bool try_reading(const char *path, int thread_count, splat_cloud *cloud, plait_error *error)
{
    plait_threads *threads = thread_pool_create(thread_count, error);
    assert_ok(threads, *error);
    error->message[0] = '\0';
    bool done = splat_file_read(path, threads, cloud, error);
    thread_pool_destroy(threads);
    assert_true(done || error->message[0]);
    return done;
}

splat_cloud read_splats(test_path path)
{
    splat_cloud cloud;
    plait_error error;
    assert_true(splat_file_accepts(path.text));
    assert_ok(try_reading(path.text, 3, &cloud, &error), error);
    return cloud;
}

void assert_refused(test_path path, const char *cause)
{
    splat_cloud cloud;
    plait_error error;
    double start_ms = clock_ms();
    if (try_reading(path.text, 3, &cloud, &error))
        fail_msg("%s was read, and not refused with \"%s\"", path.text, cause);
    assert_true(clock_ms() - start_ms < 1000.0);
    assert_contains(error.message, cause);
    assert_null(cloud.splats);
}

void assert_splat(const splat_cloud *cloud, size_t index, const splat_sample *expected, splat_tolerance tolerance)
{
    splat_sample found = sample_in_cloud(cloud, index);
    for (int axis = 0; axis < 3; axis++) {
        assert_near(found.position[axis], expected->position[axis], tolerance.position);
        assert_near(found.scale[axis], expected->scale[axis], tolerance.scale * expected->scale[axis]);
        for (int term = 0; term < splat_term_count(cloud->degree); term++)
            assert_near(found.harmonics[term][axis], expected->harmonics[term][axis], tolerance.harmonics);
    }
    assert_near(found.opacity, expected->opacity, tolerance.opacity);
    /* A quaternion and its negative are one rotation. */
    double agreement = 0.0;
    for (int component = 0; component < 4; component++)
        agreement += found.rotation[component] * expected->rotation[component];
    for (int component = 0; component < 4; component++)
        assert_near(found.rotation[component], copysign(1.0, agreement) * expected->rotation[component],
                    tolerance.rotation);
}

void assert_reads_samples(test_path path, size_t count, int file_degree, splat_tolerance tolerance)
{
    splat_cloud cloud = read_splats(path);
    assert_int_equal(cloud.count, count);
    assert_int_equal(cloud.dropped, 0);
    assert_int_equal(cloud.file_degree, file_degree);
    assert_int_equal(cloud.degree, file_degree < 3 ? file_degree : 3);
    assert_false(cloud.points);
    for (size_t index = 0; index < count; index++) {
        splat_sample expected = make_sample(index);
        assert_splat(&cloud, index, &expected, tolerance);
    }
    splat_cloud_free(&cloud);
}

static void assert_valid(const splat_cloud *cloud)
{
    for (size_t index = 0; index < cloud->count; index++) {
        splat_sample sample = sample_in_cloud(cloud, index);
        for (int axis = 0; axis < 3; axis++)
            assert_true(isfinite(sample.position[axis]) && isfinite(sample.scale[axis]) && sample.scale[axis] >= 0.0);
        assert_true(sample.opacity >= 0.0 && sample.opacity <= 1.0);
        const double *rotation = sample.rotation;
        assert_near(hypot(hypot(rotation[0], rotation[1]), hypot(rotation[2], rotation[3])), 1.0, 1e-5);
    }
}

static void rewrite(const test_path *path, const uint8_t *bytes, size_t size)
{
    /* Some file systems write a file through to the disk when it is truncated and filled again. */
    remove(path->text);
    FILE *file = fopen(path->text, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    fclose(file);
}

void assert_survives_damage(test_path path, test_path part, size_t spare_bytes)
{
    plait_error error;
    size_t size;
    uint8_t *original = file_read_all(part.text, SIZE_MAX / 2, &size, &error);
    assert_ok(original, error);
    uint8_t *changed = malloc(size);
    uint64_t seed = size;
    splat_cloud cloud = read_splats(path);
    splat_cloud_free(&cloud);
    for (size_t cut = 0; cut < CUTS && spare_bytes < size; cut++) {
        size_t longest = size - spare_bytes - 1;
        size_t length = cut == 0 ? longest : cut <= 40 && cut <= longest ? cut - 1 : random_bits(&seed) % (longest + 1);
        rewrite(&part, original, length);
        if (try_reading(path.text, 1, &cloud, &error))
            fail_msg("%s was read with only %zu of its %zu bytes", part.text, length, size);
    }
    for (int mutation = 0; mutation < MUTATIONS; mutation++) {
        memcpy(changed, original, size);
        /* The ends are where formats keep their sizes and offsets. */
        for (int count = 0; count <= mutation % 4; count++) {
            size_t place = random_bits(&seed) % (mutation % 3 == 0 || size < HEADER_BYTES ? size : HEADER_BYTES);
            uint32_t bits = random_bits(&seed);
            changed[mutation % 3 == 1 ? size - 1 - place : place] = (uint8_t)(bits >> 31 ? bits : '0' + bits % 10);
        }
        rewrite(&part, changed, size);
        if (try_reading(path.text, 1, &cloud, &error)) {
            assert_valid(&cloud);
            splat_cloud_free(&cloud);
        }
    }
    rewrite(&part, original, size);
    free(original);
    free(changed);
}
