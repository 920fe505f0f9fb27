#include "formats/splat_batch.h"

#include "base/memory.h"
#include "base/parallel_try.h"

/* Threads that fill the same huge page wait for each other's faults, so a large run is dealt in long stretches. */
enum {
    TASKS_PER_THREAD = 16
};

typedef struct decoding {
    splat_cloud *cloud;
    splat_run run;
    splat_decoder *decoder;
    const void *source;
    size_t splats_per_task;
    plait_simd simd;
} decoding;

static size_t values_per_splat(const splat_cloud *cloud)
{
    return (size_t)splat_term_count(cloud->degree) * 3;
}

static bool decode_stretch(void *context, int task, plait_error *error)
{
    const decoding *work = context;
    splat_cloud *cloud = work->cloud;
    size_t start = (size_t)task * work->splats_per_task;
    splat_batch batch;
    batch.terms = splat_term_count(cloud->degree);
    for (size_t done = start; done < start + work->splats_per_task && done < work->run.count;
         done += SPLAT_BATCH_SIZE) {
        size_t left = work->run.count - done;
        batch.first = work->run.first + done;
        batch.count = left < SPLAT_BATCH_SIZE ? (int)left : SPLAT_BATCH_SIZE;
        if (!work->decoder(work->source, &batch, error))
            return false;
        size_t place = work->run.destination + done;
        uint16_t *harmonics = cloud->harmonics + place * values_per_splat(cloud);
        int dropped = SIMD_PICK(splat_finish, work->simd)(&batch, cloud->splats + place, harmonics);
        if (dropped > 0)
            __atomic_fetch_add(&cloud->dropped, (size_t)dropped, __ATOMIC_RELAXED);
    }
    return true;
}

bool splat_cloud_begin(splat_cloud *cloud, size_t count, int file_degree, plait_error *error)
{
    *cloud = (splat_cloud){0};
    if (!splat_cloud_allocate(cloud, count, file_degree < SPLAT_MAX_DEGREE ? file_degree : SPLAT_MAX_DEGREE, error))
        return false;
    cloud->file_degree = file_degree;
    cloud->up = PLAIT_UP_MINUS_Y;
    return true;
}

bool splat_decode_run(splat_cloud *cloud, splat_run run, splat_decoder *decoder, const void *source,
                      const plait_threads *threads, plait_error *error)
{
    size_t per_task = round_up(run.count / ((size_t)threads->count * TASKS_PER_THREAD) + 1, SPLAT_BATCH_SIZE);
    decoding work = {cloud, run, decoder, source, per_task, simd_detect()};
    return parallel_try(threads, (int)(round_up(run.count, per_task) / per_task), decode_stretch, &work, error);
}

void splat_cloud_compact(splat_cloud *cloud)
{
    if (cloud->dropped == 0)
        return;
    size_t values = values_per_splat(cloud);
    size_t kept = 0;
    for (size_t index = 0; index < cloud->count; index++) {
        if (cloud->splats[index].opacity == SPLAT_DROPPED)
            continue;
        cloud->splats[kept] = cloud->splats[index];
        memmove(cloud->harmonics + kept * values, cloud->harmonics + index * values, values * sizeof(uint16_t));
        kept++;
    }
    cloud->count = kept;
}

bool splat_decode_all(splat_cloud *cloud, size_t count, int file_degree, splat_decoder *decoder, const void *source,
                      const plait_threads *threads, plait_error *error)
{
    if (!splat_cloud_begin(cloud, count, file_degree, error))
        return false;
    if (!splat_decode_run(cloud, (splat_run){.count = count}, decoder, source, threads, error)) {
        splat_cloud_free(cloud);
        return false;
    }
    splat_cloud_compact(cloud);
    return true;
}
