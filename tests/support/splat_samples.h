/* Known Gaussians for the tests of the splat readers to encode, and checks on what comes back. */
#pragma once

#include "support/testing.h"

#include "formats/splat_cloud.h"

#define SAMPLE_HARMONIC_0 0.28209479177

typedef struct splat_sample {
    double position[3]; /* within 2 of the origin */
    double scale[3];    /* e^-5 to e^-1 */
    double rotation[4]; /* w x y z, of unit length */
    double opacity;
    double harmonics[25][3]; /* within 0.9 of zero */
} splat_sample;

/* How far an encoding may move each value. That of the scale is relative. */
typedef struct splat_tolerance {
    double position;
    double scale;
    double rotation;
    double opacity;
    double harmonics;
} splat_tolerance;

/* What floats, and half floats for harmonics, keep. */
#define FLOAT_TOLERANCE ((splat_tolerance){1e-6, 1e-5, 1e-6, 1e-6, 5e-4})

/* A stream into memory. After fclose, `bytes` is the caller's to free. */
typedef struct written {
    FILE *stream;
    char *bytes;
    size_t size;
} written;

void start_writing(written *output);
void put_little_endian(FILE *stream, uint64_t value, int bytes);
/* Closes the stream and moves the bytes to a scratch file. */
test_path finish_writing(written *output, const char *name);
/* Overwrites part of a file. */
void patch_file(test_path path, long offset, uint64_t value, int bytes);

/* Always the same for an index. */
splat_sample make_sample(size_t index);
splat_sample sample_in_cloud(const splat_cloud *cloud, size_t index);
/* The nearest of steps + 1 even levels from low to high. */
uint32_t quantize(double value, double low, double high, uint32_t steps);
/* Returns the index of the largest component, and gives the others with the sign that makes it positive. */
int split_quaternion(const double quaternion[4], double others[3]);

/* These read on three threads. */
splat_cloud read_splats(test_path path);
/* It must fail within a second, with this in its message. */
void assert_refused(test_path path, const char *cause);

void assert_splat(const splat_cloud *cloud, size_t index, const splat_sample *expected, splat_tolerance tolerance);
/* The file must hold exactly the first `count` samples. */
void assert_reads_samples(test_path path, size_t count, int file_degree, splat_tolerance tolerance);

/* Cuts `part` short, which must be refused unless only its last spare_bytes go, and changes its bytes at random, which
 * must give an error or valid splats. `path` is what is opened. Restores the file. */
void assert_survives_damage(test_path path, test_path part, size_t spare_bytes);
